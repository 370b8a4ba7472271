/* The open batch of store changes and reads, and what waits for it to be synced. */
#ifndef QUEUE_JOURNAL_H
#define QUEUE_JOURNAL_H

#include "queue/core.h"

/* `data` is the journal's copy of what was given. */
typedef void sequel_fn(engine_t *engine, slice_t data);
typedef void read_fn(engine_t *engine, slice_t context, scan_t *results);

void journal_init(engine_t *engine);
void journal_free(engine_t *engine);

/* The buffer to pack a whole change into. It is stored soon, and at once if something waits for it. */
buffer_t *journal_changes(engine_t *engine);
/* The caller packs `field_count` fields next. */
buffer_t *journal_change(engine_t *engine, change_t change, uint32_t field_count);
/* The same for a read. Unless NULL, `context_p` gets a buffer for what `done` must know. */
buffer_t *journal_read(engine_t *engine, read_t read, uint32_t field_count, read_fn *done, buffer_t **context_p);

/* Takes `value` and frees it. */
void journal_set(engine_t *engine, record_kind_t kind, slice_t key, buffer_t *value, int64_t expires_ms);
void journal_unset(engine_t *engine, record_kind_t kind, slice_t key);
void journal_touch(engine_t *engine, record_t *record, void (*write)(record_t *record));

/* The batch by whose end all changes so far are synced. */
uint64_t journal_horizon(const engine_t *engine);
/* The same, and store it without delay. */
uint64_t journal_hurry(engine_t *engine);
/*
 * Once all changes so far are synced, and never from within this call, run `sequel` on what the caller now puts in
 * the returned buffer. Sequels run in order.
 */
buffer_t *journal_then(engine_t *engine, sequel_fn *sequel);
/* Whether a sequel that has yet to run, given by its buffer, can stand for a new one. If so, it now does. */
bool journal_join(engine_t *engine, buffer_t *data);
/* The buffer of the newest sequel that has yet to run, if that is a `sequel`. */
buffer_t *journal_newest(engine_t *engine, sequel_fn *sequel);
/* The same as journal_then, but it also waits for changes that the current event has yet to make. */
buffer_t *journal_after_write_batch(engine_t *engine, sequel_fn *sequel);
void journal_run_sequels(engine_t *engine);
int64_t journal_deadline(const engine_t *engine);

static inline uint64_t journal_backlog(const engine_t *engine)
{
    return engine->journal.open.changes.size + engine->journal.taken_size;
}

#endif
