/*
 * Checks what became of each message of the reader that settles them one by one. A message must keep coming until the
 * reader acknowledges or rejects it, and each rejection must make exactly one dead letter.
 */
#ifndef TORTURE_SETTLEMENTS_H
#define TORTURE_SETTLEMENTS_H

#include <stdio.h>

#include "base/buffer.h"
#include "torture/board.h"

/* All zeros is an empty one. */
typedef struct {
    buffer_t messages;
    uint64_t owed; /* messages and dead letters that have yet to come */
    uint64_t counts[EVENT_KINDS];
} settlements_t;

/* Takes any event of that reader. */
void settlements_note(settlements_t *self, const event_t *event);
void settlements_note_dead_letter(settlements_t *self, const event_t *event);
/* Returns whether all is well. */
bool settlements_report(const settlements_t *self, FILE *out);
void settlements_free(settlements_t *self);

#endif
