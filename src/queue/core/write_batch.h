/* The open batch of store changes and reads, and what waits for it to be synced. */
#ifndef QUEUE_CORE_WRITE_BATCH_H
#define QUEUE_CORE_WRITE_BATCH_H

#include "queue/core/core.h"

/* `args` is a copy of what was given when the callback was registered. */
typedef void on_sync_fn(engine_t *engine, slice_t args);
typedef void read_fn(engine_t *engine, slice_t args, scan_t *results);

void write_batch_init(engine_t *engine);
void write_batch_free(engine_t *engine);

/* The buffer to pack a whole change into. It is stored soon, and at once if something waits for it. */
buffer_t *write_batch_changes(engine_t *engine);
/* The caller packs `field_count` fields next. */
buffer_t *write_batch_change(engine_t *engine, change_t change, uint32_t field_count);
/* The same for a read. `done` gets a copy of `args`. */
buffer_t *write_batch_read(engine_t *engine, read_t read, uint32_t field_count, read_fn *done, slice_t args);

/* Takes `value` and frees it. */
void write_batch_set_record(engine_t *engine, record_kind_t kind, slice_t key, buffer_t *value, int64_t expires_ms);
void write_batch_unset_record(engine_t *engine, record_kind_t kind, slice_t key);
void write_batch_touch_record(engine_t *engine, engine_record_t *record, void (*write)(engine_record_t *record));

/* The batch by whose end all changes so far are synced. */
uint64_t write_batch_pending(const engine_t *engine);
/* The same, and store it without delay. */
uint64_t write_batch_expedite(engine_t *engine);
/*
 * Once all changes so far are synced, and never from within this call, run `sequel` on `args`, followed by what
 * the caller appends to the returned buffer. Sequels run in order.
 */
buffer_t *on_sync(engine_t *engine, on_sync_fn *callback, slice_t args);
/* Whether a sequel that has yet to run, given by its buffer, can stand for a new one. If so, it now does. */
bool on_sync_join(engine_t *engine, buffer_t *data);
/* The buffer of the newest sequel that has yet to run, if that is a `sequel`. */
buffer_t *on_sync_newest(engine_t *engine, on_sync_fn *callback);
/* The same as on_sync, but it also waits for changes that the current event has yet to make. */
buffer_t *on_next_sync(engine_t *engine, on_sync_fn *callback, slice_t args);
void on_sync_run(engine_t *engine);
int64_t write_batch_deadline(const engine_t *engine);

static inline uint64_t write_batch_unsynced_bytes(const engine_t *engine)
{
    return engine->writes.open.changes.size + engine->writes.submitted_size;
}

/* How many bytes may be on their way to the store before senders wait for it. */
static inline uint64_t write_batch_byte_limit(const engine_t *engine)
{
    return MIN(engine->config.max_memory / 8, 16 * MIB);
}

/* Whether the store is so far behind that senders should wait for it. */
bool write_batch_is_backed_up(const engine_t *engine);

#endif
