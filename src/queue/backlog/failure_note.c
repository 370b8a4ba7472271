#include "queue/backlog/failure_note.h"

#include "base/utf8.h"

/* A note is usually used within one write batch. One whose message left in another way stays until it is the oldest. */
enum { NOTES_MOST = 1024 };

delivery_failure_t delivery_failure_scan(scan_t *fields)
{
    delivery_failure_t failure = {slice_of(""), NO_EXIT_STATUS};
    if (scan_more(fields))
        failure.reason = scan_str(fields);
    if (scan_more(fields) && !scan_nil(fields))
        failure.exit_status = (int32_t)scan_uint_up_to(fields, INT32_MAX);
    if (failure.reason.size > SETTLE_REASON_MOST || !utf8_is_valid(failure.reason) ||
        (failure.reason.size > 0 && memchr(failure.reason.data, 0, failure.reason.size)))
        scan_fail(fields);
    return failure;
}

void delivery_failure_pack(buffer_t *out, delivery_failure_t failure)
{
    pack_str(out, failure.reason);
    if (failure.exit_status == NO_EXIT_STATUS)
        pack_nil(out);
    else
        pack_int(out, failure.exit_status);
}

static failure_note_t *note_at(const queue_t *queue, uint32_t index)
{
    return DEQUE_AT(failure_note_t, &queue->failure_notes, index);
}

static void erase(queue_t *queue, uint32_t index)
{
    free((char *)note_at(queue, index)->failure.reason.data);
    DEQUE_ERASE(failure_note_t, &queue->failure_notes, index, 1);
}

void failure_note_add(queue_t *queue, failure_note_t note)
{
    if (!queue || (note.failure.reason.size == 0 && note.failure.exit_status == NO_EXIT_STATUS) ||
        (queue->role != ROLE_PROXY && !queue_is_last_delivery(queue, note.delivery_count)))
        return;
    if (queue->failure_notes.count == NOTES_MOST)
        erase(queue, 0);
    note.failure.reason = slice_of(text_copy(note.failure.reason));
    *DEQUE_INSERT(failure_note_t, &queue->failure_notes, queue->failure_notes.count) = note;
}

static bool is_in(const failure_note_t *note, range_t range)
{
    return range.from <= note->position && note->position < range.to;
}

const failure_note_t *failure_note_find(const queue_t *queue, range_t range, uint16_t delivery_count)
{
    const failure_note_t *found = NULL;
    for (uint32_t i = 0; i < queue->failure_notes.count; i++) {
        if (is_in(note_at(queue, i), range) && note_at(queue, i)->delivery_count == delivery_count) {
            found = note_at(queue, i);
            range.to = found->position;
        }
    }
    return found;
}

void failure_notes_remove(queue_t *queue, range_t range, uint16_t delivery_count)
{
    for (uint32_t i = queue->failure_notes.count; i-- > 0;)
        if (is_in(note_at(queue, i), range) && note_at(queue, i)->delivery_count <= delivery_count)
            erase(queue, i);
}

void failure_notes_free(queue_t *queue)
{
    failure_notes_remove(queue, (range_t){0, UINT64_MAX}, MARK_MAX);
    deque_free(&queue->failure_notes);
}
