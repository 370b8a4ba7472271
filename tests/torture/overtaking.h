/*
 * Judges order where senders can move between members. A member forwards what it has stored by itself, so a message
 * that was sent after a move may overtake one from before it. Nothing else may.
 */
#ifndef TORTURE_OVERTAKING_H
#define TORTURE_OVERTAKING_H

#include <stdio.h>

#include "base/buffer.h"
#include "torture/board.h"

typedef struct {
    buffer_t fronts[SINKS][STREAMS]; /* for each path, the receipt with the highest number */
    buffer_t late;
    buffer_t moves; /* events */
} overtaking_t;

void overtaking_note_move(overtaking_t *self, const event_t *event);
void overtaking_note_receipt(overtaking_t *self, const role_t *reader, const event_t *event, bool is_new);
/* True if a move explains every message that came late. */
bool overtaking_report(const overtaking_t *self, FILE *out);
void overtaking_free(overtaking_t *self);

#endif
