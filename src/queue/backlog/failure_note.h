/*
 * A failure note is what a consumer said when it released a message. It is kept until it can be put on the dead letter:
 * by the queue that has the message if that was the last delivery, and by a proxy until the owner has it. A note on a
 * persistent message is stored in the same write batch as the release.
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
    bool persistent;
    delivery_failure_t failure;
} failure_note_t;

/* Read the reason and exit status that may end a command. Text that is too long or not UTF-8 fails the scan. */
delivery_failure_t delivery_failure_scan(scan_t *fields);
/* Pack those two fields. */
void delivery_failure_pack(buffer_t *out, delivery_failure_t failure);

static inline size_t failure_note_size(const failure_note_t *note)
{
    return sizeof *note + note->failure.reason.size;
}

/* Pack and read a note on a persistent message. Reading returns its queue, or NULL if that is gone. */
void failure_note_pack(buffer_t *out, const queue_t *queue, failure_note_t note);
queue_t *failure_note_scan(scan_t *scan, engine_t *engine, failure_note_t *note);

/* Return whether the note says anything, and a dead letter may follow. `queue` may be NULL. */
bool failure_note_is_needed(const queue_t *queue, failure_note_t note);
/* Keep a copy of the note if it is needed. A message has at most one, which is on its latest delivery. */
void failure_note_add(queue_t *queue, failure_note_t note);
zjms_err_t failure_note_restore(engine_t *engine, slice_t value);
/* After a restart, have the dead letters made that the notes were waiting for. */
void failure_notes_start(queue_t *queue);
/*
 * Return the note on this delivery of the range's first message, or NULL. It lasts until the notes change. The range is
 * shortened to that message if it has one, and otherwise to the messages before the next note.
 */
const failure_note_t *failure_note_of_first(const queue_t *queue, range_t *range, uint16_t delivery_count);
/* Forget the notes in the range, up to those on this delivery. */
void failure_notes_remove(queue_t *queue, range_t range, uint16_t delivery_count);
void failure_notes_clear(queue_t *queue);
/* Free their memory and leave the store as it is. */
void failure_notes_free(queue_t *queue);

#endif
