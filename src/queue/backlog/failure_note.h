/*
 * A failure note is what a consumer said when it released a message. It is kept in memory until it can be put on the
 * dead letter: by a local queue if that was the last delivery, and by a proxy until the owner has it.
 */
#ifndef QUEUE_BACKLOG_FAILURE_NOTE_H
#define QUEUE_BACKLOG_FAILURE_NOTE_H

#include "queue/backlog/queue.h"

typedef struct {
    slice_t reason;      /* This is empty if none was given. */
    int32_t exit_status; /* This may be NO_EXIT_STATUS. */
} delivery_failure_t;

typedef struct {
    uint64_t position;
    uint16_t delivery_count;
    delivery_failure_t failure;
} failure_note_t;

/* Read the reason and exit status that may end a command. Text that is too long or not UTF-8 fails the scan. */
delivery_failure_t delivery_failure_scan(scan_t *fields);
/* Pack those two fields. */
void delivery_failure_pack(buffer_t *out, delivery_failure_t failure);

/* Keep a copy of the note, if it says anything and may be needed. `queue` may be NULL. */
void failure_note_add(queue_t *queue, failure_note_t note);
/* Return the note on this delivery with the lowest position in the range, or NULL. It lasts until the notes change. */
const failure_note_t *failure_note_find(const queue_t *queue, range_t range, uint16_t delivery_count);
/* Forget the notes in the range, up to those on this delivery. */
void failure_notes_remove(queue_t *queue, range_t range, uint16_t delivery_count);
void failure_notes_free(queue_t *queue);

#endif
