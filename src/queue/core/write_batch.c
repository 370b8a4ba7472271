#include "queue/core/write_batch.h"


/* Changes that nobody waits for, such as automatic acknowledgements, gather this long. */
enum { LAZY_MS = 20, LAZY_BYTES = 256 * 1024 };

typedef struct {
    list_t link;
    uint64_t write_batch;
    sequel_fn *call;
    uint64_t count; /* how many it stands for */
    buffer_t data;
} sequel_t;

typedef struct {
    list_t link;
    read_fn *done;
    uint64_t tag;
    buffer_t args;
} pending_read_t;

void journal_init(engine_t *engine)
{
    journal_t *self = &engine->journal;
    list_init(&self->dirty_records);
    list_init(&self->sequels);
    list_init(&self->reads);
    self->room = UINT64_MAX;
}

static void sequel_destroy(sequel_t *sequel)
{
    list_remove(&sequel->link);
    buffer_free(&sequel->data);
    free(sequel);
}

static void read_destroy(pending_read_t *read)
{
    list_remove(&read->link);
    buffer_free(&read->args);
    free(read);
}

void journal_free(engine_t *engine)
{
    journal_t *self = &engine->journal;
    LIST_EACH (sequel_t, sequel, &self->sequels, link)
        sequel_destroy(sequel);
    LIST_EACH (pending_read_t, read, &self->reads, link)
        read_destroy(read);
    buffer_free(&self->open.changes);
    buffer_free(&self->open.reads);
}

static bool has_changes(const journal_t *self)
{
    return self->open.changes.size > 0 || !list_is_empty(&self->dirty_records);
}

buffer_t *journal_changes(engine_t *engine)
{
    if (!has_changes(&engine->journal))
        engine->journal.opened_ms = engine->now_ms;
    return &engine->journal.open.changes;
}

buffer_t *journal_change(engine_t *engine, change_t change, uint32_t field_count)
{
    buffer_t *out = journal_changes(engine);
    pack_array(out, 1 + field_count);
    pack_uint(out, change);
    return out;
}

buffer_t *journal_read(engine_t *engine, read_t read, uint32_t field_count, read_fn *done, slice_t args)
{
    journal_t *self = &engine->journal;
    pending_read_t *pending = NEW(pending_read_t);
    pending->done = done;
    pending->tag = engine_serial(engine);
    args_copy(&pending->args, args);
    list_append(&self->reads, &pending->link);
    self->is_urgent = true;
    pack_array(&self->open.reads, 2 + field_count);
    pack_uint(&self->open.reads, read);
    pack_uint(&self->open.reads, pending->tag);
    return &self->open.reads;
}

void journal_set(engine_t *engine, record_kind_t kind, slice_t key, buffer_t *value, int64_t expires_ms)
{
    if (value->failed)
        abort();
    buffer_t *out = journal_change(engine, CHANGE_SET, 4);
    pack_uint(out, kind);
    pack_bin(out, key.data, key.size);
    pack_bin(out, value->data, value->size);
    if (expires_ms == NEVER)
        pack_nil(out);
    else
        pack_int(out, expires_ms);
    buffer_free(value);
}

void journal_unset(engine_t *engine, record_kind_t kind, slice_t key)
{
    buffer_t *out = journal_change(engine, CHANGE_UNSET, 2);
    pack_uint(out, kind);
    pack_bin(out, key.data, key.size);
}

void journal_touch(engine_t *engine, record_t *record, void (*write)(record_t *record))
{
    journal_changes(engine);
    record->write = write;
    list_append(&engine->journal.dirty_records, &record->link);
}

uint64_t journal_horizon(const engine_t *engine)
{
    return engine->journal.taken + has_changes(&engine->journal);
}

uint64_t journal_hurry(engine_t *engine)
{
    engine->journal.is_urgent |= has_changes(&engine->journal);
    return journal_horizon(engine);
}

bool engine_is_synced(const engine_t *self, uint64_t write_batch_number)
{
    return self->journal.synced >= write_batch_number;
}

buffer_t *journal_then(engine_t *engine, sequel_fn *sequel, slice_t args)
{
    sequel_t *pending = NEW(sequel_t);
    pending->write_batch = journal_hurry(engine);
    pending->call = sequel;
    pending->count = 1;
args_copy(&pending->data, args);
    list_append(&engine->journal.sequels, &pending->link);
    engine->journal.sequel_count++;
    return &pending->data;
}

bool journal_join(engine_t *engine, buffer_t *data)
{
    sequel_t *pending = CONTAINER_OF(data, sequel_t, data);
    if (engine_is_synced(engine, pending->write_batch) || pending->write_batch != journal_hurry(engine))
        return false;
    pending->count++;
    engine->journal.sequel_count++;
    return true;
}

buffer_t *journal_newest(engine_t *engine, sequel_fn *sequel)
{
    list_t *sequels = &engine->journal.sequels;
    sequel_t *newest = list_is_empty(sequels) ? NULL : CONTAINER_OF(sequels->previous, sequel_t, link);
    return newest && newest->call == sequel ? &newest->data : NULL;
}

buffer_t *journal_after_write_batch(engine_t *engine, sequel_fn *sequel, slice_t args)
{
    engine_save(engine);
    return journal_then(engine, sequel, args);
}

static sequel_t *ripe_sequel(const engine_t *engine)
{
    sequel_t *sequel = LIST_FRONT(&engine->journal.sequels, sequel_t, link);
    return sequel && engine_is_synced(engine, sequel->write_batch) ? sequel : NULL;
}

void journal_run_sequels(engine_t *engine)
{
    for (sequel_t *sequel; (sequel = ripe_sequel(engine));) {
        if (sequel->data.failed)
            abort();
        sequel->call(engine, buffer_slice(&sequel->data));
        engine->journal.sequel_count -= sequel->count;
        sequel_destroy(sequel);
    }
}

static int64_t write_deadline(const engine_t *engine)
{
    const journal_t *self = &engine->journal;
    if (self->taken != self->synced)
        return NEVER;
    if (self->open.reads.size > 0 || self->open.changes.size >= LAZY_BYTES)
        return engine->now_ms;
    if (self->is_urgent)
        return engine->is_stopping ? engine->now_ms
                                   : muster_deadline(&self->muster, self->sequel_count, engine->now_ms);
    if (!has_changes(self))
        return NEVER;
    return engine->is_stopping || !engine->is_started ? engine->now_ms : self->opened_ms + LAZY_MS;
}

int64_t journal_deadline(const engine_t *engine)
{
    return ripe_sequel(engine) ? engine->now_ms : write_deadline(engine);
}

bool engine_take_write_batch(engine_t *self, write_batch_t *write_batch)
{
    journal_t *journal = &self->journal;
    *write_batch = (write_batch_t){0};
    if (write_deadline(self) > self->now_ms)
        return false;
    for (record_t *record; (record = LIST_FRONT(&journal->dirty_records, record_t, link));) {
        list_remove(&record->link);
        record->write(record);
    }
    if (journal->open.changes.failed || journal->open.reads.failed)
        abort();
    *write_batch = journal->open;
    journal->open = (write_batch_t){0};
    journal->taken++;
    journal->taken_size = write_batch->changes.size;
    journal->is_urgent = false;
    muster_begin_sync(&journal->muster, journal->sequel_count, self->now_ms);
    return true;
}

void engine_store_done(engine_t *self, slice_t results)
{
    journal_t *journal = &self->journal;
    journal->synced = journal->taken;
    journal->taken_size = 0;
    muster_end_sync(&journal->muster, journal->sequel_count, self->now_ms);
    for (scan_t scan = scan_of(results); scan_more(&scan);) {
        command_t result;
        pending_read_t *read = LIST_FRONT(&journal->reads, pending_read_t, link);
        if (!command_scan(&scan, &result) || !read || read->tag != result.request)
            abort();
        read->done(self, buffer_slice(&read->args), &result.fields);
        read_destroy(read);
    }
    journal_run_sequels(self);
}

void engine_store_room(engine_t *self, uint64_t bytes, zjms_err_t err, const char *cause)
{
    failure_t *no_room = &self->journal.no_room;
    self->journal.room = bytes;
    no_room->code = err != ZJMS_OK ? err : ZJMS_EFULL;
    snprintf(no_room->detail, sizeof no_room->detail, "%s",
             cause && *cause ? cause : "the dispatcher's disk, or its max_disk, is full");
}

uint64_t engine_put_directory_record(engine_t *self, slice_t key, slice_t value)
{
    if (value.data) {
        buffer_t copy = {0};
        buffer_append(&copy, value.data, value.size);
        journal_set(self, RECORD_DIRECTORY, key, &copy, NEVER);
    } else {
        journal_unset(self, RECORD_DIRECTORY, key);
    }
    return journal_hurry(self);
}

bool room_is_backed_up(const engine_t *engine)
{
    return journal_backlog(engine) > room_backlog_limit(engine);
}
