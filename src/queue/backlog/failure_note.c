#include "queue/backlog/failure_note.h"

#include "base/utf8.h"
#include "queue/core/write_batch.h"

/* Notes pile up only while the store or the owner is out of reach. Past this, a queue drops its first ones. */
enum { NOTE_BYTES_MOST = 4 << 20 };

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

/* note = [queue, position, delivery count, reason, exit status | nil] */
void failure_note_pack(buffer_t *out, const queue_t *queue, failure_note_t note)
{
    pack_array(out, 5);
    pack_uint(out, queue->number);
    pack_uint(out, note.position);
    pack_uint(out, note.delivery_count);
    delivery_failure_pack(out, note.failure);
}

queue_t *failure_note_scan(scan_t *scan, engine_t *engine, failure_note_t *note)
{
    uint32_t unknown_fields = scan_fields(scan, 5);
    queue_t *queue = queue_find(engine, scan_uint(scan));
    *note = (failure_note_t){.position = scan_uint_up_to(scan, level_start(LEVEL_DELAYED) - 1), .persistent = true};
    note->delivery_count = (uint16_t)scan_uint_up_to(scan, MARK_MAX);
    note->failure = delivery_failure_scan(scan);
    scan_skip(scan, unknown_fields);
    return queue;
}

static failure_note_t *note_at(const queue_t *queue, uint32_t index)
{
    return DEQUE_AT(failure_note_t, &queue->failure_notes, index);
}

static uint64_t end_at(const deque_t *notes, uint32_t index)
{
    return DEQUE_AT(failure_note_t, notes, index)->position + 1;
}

static uint32_t first_from(const queue_t *queue, uint64_t position)
{
    return deque_first_ending_after(&queue->failure_notes, position, end_at);
}

static bool is_below(const queue_t *queue, uint32_t index, uint64_t position)
{
    return index < queue->failure_notes.count && note_at(queue, index)->position < position;
}

static record_key_t key_of(const queue_t *queue, const failure_note_t *note)
{
    return record_key("%" PRIu64 "-%" PRIu64, queue->number, note->position);
}

static void insert(queue_t *queue, failure_note_t note)
{
    note.failure.reason = slice_of(text_copy(note.failure.reason));
    *DEQUE_INSERT(failure_note_t, &queue->failure_notes, first_from(queue, note.position)) = note;
    queue->failure_note_bytes += failure_note_size(&note);
}

static void erase(queue_t *queue, uint32_t index)
{
    const failure_note_t *note = note_at(queue, index);
    if (note->persistent)
        write_batch_unset_record(queue->engine, RECORD_FAILURE, slice_of(key_of(queue, note).text));
    queue->failure_note_bytes -= failure_note_size(note);
    free((char *)note->failure.reason.data);
    DEQUE_ERASE(failure_note_t, &queue->failure_notes, index, 1);
}

bool failure_note_is_needed(const queue_t *queue, failure_note_t note)
{
    return queue && (note.failure.reason.size > 0 || note.failure.exit_status != NO_EXIT_STATUS) &&
           (queue->role == ROLE_PROXY || queue_is_last_delivery(queue, note.delivery_count)) &&
           !ranges_contain(&queue->absent, note.position);
}

void failure_note_add(queue_t *queue, failure_note_t note)
{
    if (!failure_note_is_needed(queue, note))
        return;
    failure_notes_remove(queue, (range_t){note.position, note.position + 1}, note.delivery_count);
    if (is_below(queue, first_from(queue, note.position), note.position + 1))
        return; /* A later delivery has failed too. */
    while (queue->failure_note_bytes > NOTE_BYTES_MOST)
        erase(queue, 0);
    insert(queue, note);
    if (!note.persistent)
        return;
    buffer_t value = {0};
    failure_note_pack(&value, queue, note);
    write_batch_set_record(queue->engine, RECORD_FAILURE, slice_of(key_of(queue, &note).text), &value, NEVER);
}

zjms_err_t failure_note_restore(engine_t *engine, slice_t value)
{
    scan_t scan = scan_of(value);
    failure_note_t note;
    queue_t *queue = failure_note_scan(&scan, engine, &note);
    if (scan.failed)
        return error_set(ZJMS_ECORRUPT, "the record of a failed delivery cannot be read");
    if (queue)
        insert(queue, note);
    return ZJMS_OK;
}

void failure_notes_start(queue_t *queue)
{
    if (queue->role == ROLE_PROXY)
        return;
    if (queue->count == 0)
        failure_notes_clear(queue);
    for (uint32_t i = 0; i < queue->failure_notes.count; i++) {
        queue_recheck(queue, note_at(queue, i)->position, note_at(queue, i)->position + 1);
        queue_wake(queue);
    }
}

const failure_note_t *failure_note_of_first(const queue_t *queue, range_t *range, uint16_t delivery_count)
{
    for (uint32_t i = first_from(queue, range->from); is_below(queue, i, range->to); i++) {
        const failure_note_t *note = note_at(queue, i);
        if (note->delivery_count != delivery_count)
            continue;
        range->to = MAX(note->position, range->from + 1);
        return note->position == range->from ? note : NULL;
    }
    return NULL;
}

void failure_notes_remove(queue_t *queue, range_t range, uint16_t delivery_count)
{
    for (uint32_t i = first_from(queue, range.from); is_below(queue, i, range.to);) {
        if (note_at(queue, i)->delivery_count <= delivery_count)
            erase(queue, i);
        else
            i++;
    }
}

void failure_notes_clear(queue_t *queue)
{
    failure_notes_remove(queue, (range_t){0, UINT64_MAX}, MARK_MAX);
}

void failure_notes_free(queue_t *queue)
{
    for (uint32_t i = 0; i < queue->failure_notes.count; i++)
        free((char *)note_at(queue, i)->failure.reason.data);
    deque_free(&queue->failure_notes);
}
