#include "queue/backlog/failure_log.h"

#include "queue/core/write_batch.h"

/* The notes lie end to end in the place of a delivery log's entries, and `end_entry` counts their bytes. */
enum { CAPACITY = DELIVERY_LOG_ENTRIES * sizeof(delivery_log_entry_t) };

static bool begin_file(engine_t *engine)
{
    uid_text_t name;
    delivery_log_t *file = write_batch_new_log(engine, &name);
    if (!file)
        return false;
    file->mode = DELIVERY_LOG_OF_FAILURES;
    file->magic = DELIVERY_LOG_MAGIC;
    write_batch_discard_log(engine, name.text, file);
    engine->backlog->failure_log = (failure_log_t){.file = file, .write_batch = write_batch_next(engine)};
    return true;
}

static bool has_room(const engine_t *engine, size_t size)
{
    const failure_log_t *self = &engine->backlog->failure_log;
    return self->write_batch == write_batch_next(engine) && self->size + size <= CAPACITY;
}

void failure_log_add(queue_t *queue, failure_note_t note)
{
    if (!note.persistent || !failure_note_is_needed(queue, note))
        return;
    failure_log_t *self = &queue->engine->backlog->failure_log;
    buffer_t packed = {0};
    failure_note_pack(&packed, queue, note);
    if (!packed.failed && (has_room(queue->engine, packed.size) || begin_file(queue->engine))) {
        memcpy((char *)self->file->entries + self->size, packed.data, packed.size);
        self->size += packed.size;
        self->file->end_entry = self->size;
    }
    buffer_free(&packed);
}

void failure_log_restore(engine_t *engine, const char *name, delivery_log_t *file)
{
    uint64_t size = file->end_entry;
    for (scan_t scan = scan_of((slice_t){(const char *)file->entries, MIN(size, CAPACITY)}); scan_more(&scan);) {
        failure_note_t note;
        queue_t *queue = failure_note_scan(&scan, engine, &note);
        if (scan.failed)
            break;
        failure_note_add(queue, note);
    }
    write_batch_discard_log(engine, name, file);
}
