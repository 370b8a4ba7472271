/*
 * The write batch collects changes and reads for the store, and runs callbacks once the store has synced them. One
 * write batch is open while at most one other is with the store.
 */
#ifndef QUEUE_CORE_WRITE_BATCH_H
#define QUEUE_CORE_WRITE_BATCH_H

#include "queue/core/core.h"

/* `args` is a copy of what was given when the callback was registered. */
typedef void on_sync_fn(engine_t *engine, slice_t args);
typedef void read_fn(engine_t *engine, slice_t args, scan_t *results);

void write_batch_init(engine_t *engine);
void write_batch_free(engine_t *engine);

/* Return the buffer to pack a whole change into. It is stored soon, or at once if something waits for it. */
buffer_t *write_batch_changes(engine_t *engine);
/* Start a change. The caller packs `field_count` fields next. */
buffer_t *write_batch_change(engine_t *engine, change_t change, uint32_t field_count);
/* Start a read in the same way. `done` gets the results and a copy of `args`. */
buffer_t *write_batch_read(engine_t *engine, read_t read, uint32_t field_count, read_fn *done, slice_t args);

/* This frees `value`. */
void write_batch_set_record(engine_t *engine, record_kind_t kind, slice_t key, buffer_t *value, int64_t expires_ms);
void write_batch_unset_record(engine_t *engine, record_kind_t kind, slice_t key);
void write_batch_touch_record(engine_t *engine, engine_record_t *record, void (*write)(engine_record_t *record));

/* Return the number of the write batch whose sync will cover all changes so far. */
uint64_t write_batch_pending(const engine_t *engine);
/* Return the number of the write batch that will have the changes which the caller is about to make. */
static inline uint64_t write_batch_next(const engine_t *engine)
{
    return engine->writes.submitted + 1;
}

/* Like write_batch_pending, but also have that write batch stored without delay. */
uint64_t write_batch_expedite(engine_t *engine);
/*
 * Run `callback` once all changes so far are synced, and never from within this call. It gets `args`, followed by
 * whatever the caller appends to the returned buffer. Callbacks run in the order in which they were registered.
 */
buffer_t *on_sync(engine_t *engine, on_sync_fn *callback, slice_t args);
/*
 * Try to reuse a pending callback, given by its buffer, in place of a new one. This succeeds if it waits for the same
 * write batch as a new one would.
 */
bool on_sync_join(engine_t *engine, buffer_t *data);
/* Return the buffer of the newest pending callback if its function is `callback`, or else NULL. */
buffer_t *on_sync_newest(engine_t *engine, on_sync_fn *callback);
/* Like on_sync, but also wait for the changes that the current event has yet to make. */
buffer_t *on_next_sync(engine_t *engine, on_sync_fn *callback, slice_t args);
/* Make a file among the delivery logs, for what is confirmed ahead of the store. Returns NULL if there is no room. */
delivery_log_t *write_batch_new_log(engine_t *engine, uid_text_t *name);
/* Delete a file among the delivery logs, once the open write batch is synced. */
void write_batch_discard_log(engine_t *engine, const char *name, delivery_log_t *delivery_log);
void on_sync_run(engine_t *engine);
int64_t write_batch_deadline(const engine_t *engine);

/*
 * Return whether the next start would read the delivery logs and commit logs if this dispatcher crashed now. A standby
 * does not have them, and they are discarded if a new store has yet to sync its first write batch.
 */
static inline bool engine_can_rely_on_logs(const engine_t *engine)
{
    return !engine->config.has_other_homes && engine->writes.synced > 0;
}

/* Return when the store was given the write batch that it is busy with, or the present time if it has none. */
static inline int64_t write_batch_busy_since_ms(const engine_t *engine)
{
    return engine->writes.submitted != engine->writes.synced ? engine->writes.commit_delay.began_ms : engine->now_ms;
}

/* Note that a change costs the store as much as one that is `bytes` larger. */
static inline void write_batch_add_weight(engine_t *engine, size_t bytes)
{
    engine->writes.open_weight += bytes;
}

static inline uint64_t write_batch_unsynced_bytes(const engine_t *engine)
{
    return engine->writes.open.changes.size + engine->writes.open_weight + engine->writes.submitted_size;
}

/* Return how many bytes may be on their way to the store before senders must wait. */
static inline uint64_t write_batch_byte_limit(const engine_t *engine)
{
    return MIN(engine->config.max_memory / 8, 16 * MIB);
}

/* Return whether the store is so far behind that senders should wait. */
bool write_batch_is_backed_up(const engine_t *engine);

#endif
