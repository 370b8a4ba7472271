#include "queue/core/write_batch.h"

/* Changes that nobody waits for, such as automatic acknowledgements, are collected up to this time or size. */
enum { LAZY_MS = 20, LAZY_BYTES = 256 * 1024 };

typedef struct {
    list_t link;
    uint64_t write_batch;
    on_sync_fn *call;
    uint64_t count; /* This many registrations share the callback. */
    buffer_t data;
} sync_callback_t;

typedef struct {
    list_t link;
    read_fn *done;
    uint64_t tag;
    buffer_t args;
} pending_read_t;

void write_batch_init(engine_t *engine)
{
    write_state_t *self = &engine->writes;
    list_init(&self->dirty_records);
    list_init(&self->callbacks);
    list_init(&self->reads);
    self->free_space = UINT64_MAX;
}

static void callback_destroy(sync_callback_t *callback)
{
    list_remove(&callback->link);
    buffer_free(&callback->data);
    free(callback);
}

static void read_destroy(pending_read_t *read)
{
    list_remove(&read->link);
    buffer_free(&read->args);
    free(read);
}

void write_batch_free(engine_t *engine)
{
    write_state_t *self = &engine->writes;
    LIST_EACH (sync_callback_t, callback, &self->callbacks, link)
        callback_destroy(callback);
    LIST_EACH (pending_read_t, read, &self->reads, link)
        read_destroy(read);
    buffer_free(&self->open.changes);
    buffer_free(&self->open.reads);
}

static bool has_changes(const write_state_t *self)
{
    return self->open.changes.size > 0 || !list_is_empty(&self->dirty_records);
}

buffer_t *write_batch_changes(engine_t *engine)
{
    if (!has_changes(&engine->writes))
        engine->writes.opened_ms = engine->now_ms;
    return &engine->writes.open.changes;
}

buffer_t *write_batch_change(engine_t *engine, change_t change, uint32_t field_count)
{
    buffer_t *out = write_batch_changes(engine);
    pack_array(out, 1 + field_count);
    pack_uint(out, change);
    return out;
}

buffer_t *write_batch_read(engine_t *engine, read_t read, uint32_t field_count, read_fn *done, slice_t args)
{
    write_state_t *self = &engine->writes;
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

void write_batch_set_record(engine_t *engine, record_kind_t kind, slice_t key, buffer_t *value, int64_t expires_ms)
{
    if (value->failed)
        abort();
    buffer_t *out = write_batch_change(engine, CHANGE_SET, 4);
    pack_uint(out, kind);
    pack_bin(out, key.data, key.size);
    pack_bin(out, value->data, value->size);
    if (expires_ms == NEVER)
        pack_nil(out);
    else
        pack_int(out, expires_ms);
    buffer_free(value);
}

void write_batch_unset_record(engine_t *engine, record_kind_t kind, slice_t key)
{
    buffer_t *out = write_batch_change(engine, CHANGE_UNSET, 2);
    pack_uint(out, kind);
    pack_bin(out, key.data, key.size);
}

void write_batch_touch_record(engine_t *engine, engine_record_t *record, void (*write)(engine_record_t *record))
{
    write_batch_changes(engine);
    record->write = write;
    list_append(&engine->writes.dirty_records, &record->link);
}

uint64_t write_batch_pending(const engine_t *engine)
{
    return engine->writes.submitted + has_changes(&engine->writes);
}

uint64_t write_batch_expedite(engine_t *engine)
{
    engine->writes.is_urgent |= has_changes(&engine->writes);
    return write_batch_pending(engine);
}

bool engine_is_synced(const engine_t *self, uint64_t write_batch_number)
{
    return self->writes.synced >= write_batch_number;
}

buffer_t *on_sync(engine_t *engine, on_sync_fn *callback, slice_t args)
{
    sync_callback_t *pending = NEW(sync_callback_t);
    pending->write_batch = write_batch_expedite(engine);
    pending->call = callback;
    pending->count = 1;
    args_copy(&pending->data, args);
    list_append(&engine->writes.callbacks, &pending->link);
    engine->writes.callback_count++;
    return &pending->data;
}

bool on_sync_join(engine_t *engine, buffer_t *data)
{
    sync_callback_t *pending = CONTAINER_OF(data, sync_callback_t, data);
    if (engine_is_synced(engine, pending->write_batch) || pending->write_batch != write_batch_expedite(engine))
        return false;
    pending->count++;
    engine->writes.callback_count++;
    return true;
}

buffer_t *on_sync_newest(engine_t *engine, on_sync_fn *callback)
{
    list_t *callbacks = &engine->writes.callbacks;
    sync_callback_t *newest =
        list_is_empty(callbacks) ? NULL : CONTAINER_OF(callbacks->previous, sync_callback_t, link);
    return newest && newest->call == callback ? &newest->data : NULL;
}

buffer_t *on_next_sync(engine_t *engine, on_sync_fn *callback, slice_t args)
{
    engine_save(engine);
    return on_sync(engine, callback, args);
}

delivery_log_t *write_batch_new_log(engine_t *engine, uid_text_t *name)
{
    *name = uid_text(engine_unique_id(engine));
    delivery_log_t *file;
    /* What is left of a full disk is for consumers. */
    if (engine->writes.free_space == 0 ||
        engine->driver.delivery_log_new(engine->driver.user, name->text, &file) != ZJMS_OK)
        return NULL;
    return file;
}

/* The log's name follows this struct. */
typedef struct {
    delivery_log_t *delivery_log;
} discard_args_t;

static void destroy_delivery_log(engine_t *engine, slice_t args)
{
    engine->driver.delivery_log_destroy(engine->driver.user, ARGS_TAIL(discard_args_t, args).data,
                                        ARGS_AS(discard_args_t, args).delivery_log);
}

void write_batch_discard_log(engine_t *engine, const char *name, delivery_log_t *delivery_log)
{
    buffer_t *data = on_next_sync(engine, destroy_delivery_log, ARGS(discard_args_t, delivery_log));
    buffer_append(data, name, strlen(name) + 1);
}

static sync_callback_t *ready_callback(const engine_t *engine)
{
    sync_callback_t *callback = LIST_FRONT(&engine->writes.callbacks, sync_callback_t, link);
    return callback && engine_is_synced(engine, callback->write_batch) ? callback : NULL;
}

void on_sync_run(engine_t *engine)
{
    for (sync_callback_t *callback; (callback = ready_callback(engine));) {
        if (callback->data.failed)
            abort();
        callback->call(engine, buffer_slice(&callback->data));
        engine->writes.callback_count -= callback->count;
        callback_destroy(callback);
    }
}

static int64_t write_deadline(const engine_t *engine)
{
    const write_state_t *self = &engine->writes;
    if (self->submitted != self->synced)
        return NEVER;
    if (self->open.reads.size > 0 || self->open.changes.size >= LAZY_BYTES)
        return engine->now_ms;
    if (self->is_urgent)
        return engine->is_stopping ? engine->now_ms
                                   : commit_delay_deadline(&self->commit_delay, self->callback_count, engine->now_ms);
    if (!has_changes(self))
        return NEVER;
    return engine->is_stopping || !engine->is_started ? engine->now_ms : self->opened_ms + LAZY_MS;
}

int64_t write_batch_deadline(const engine_t *engine)
{
    return ready_callback(engine) ? engine->now_ms : write_deadline(engine);
}

bool engine_take_write_batch(engine_t *self, write_batch_t *write_batch)
{
    write_state_t *writes = &self->writes;
    *write_batch = (write_batch_t){0};
    if (write_deadline(self) > self->now_ms)
        return false;
    for (engine_record_t *record; (record = LIST_FRONT(&writes->dirty_records, engine_record_t, link));) {
        list_remove(&record->link);
        record->write(record);
    }
    if (writes->open.changes.failed || writes->open.reads.failed)
        abort();
    *write_batch = writes->open;
    writes->open = (write_batch_t){0};
    writes->submitted++;
    writes->submitted_size = write_batch->changes.size + writes->open_weight;
    writes->open_weight = 0;
    writes->is_urgent = false;
    commit_delay_begin_sync(&writes->commit_delay, writes->callback_count, self->now_ms);
    return true;
}

void engine_store_done(engine_t *self, slice_t results)
{
    write_state_t *writes = &self->writes;
    writes->synced = writes->submitted;
    writes->submitted_size = 0;
    commit_delay_end_sync(&writes->commit_delay, writes->callback_count, self->now_ms);
    for (scan_t scan = scan_of(results); scan_more(&scan);) {
        command_t result;
        pending_read_t *read = LIST_FRONT(&writes->reads, pending_read_t, link);
        if (!command_scan(&scan, &result) || !read || read->tag != result.request)
            abort();
        read->done(self, buffer_slice(&read->args), &result.fields);
        read_destroy(read);
    }
    on_sync_run(self);
}

void engine_set_free_space(engine_t *self, uint64_t bytes, zjms_err_t err, const char *cause)
{
    failure_t *no_space = &self->writes.no_space;
    self->writes.free_space = bytes;
    no_space->code = err != ZJMS_OK ? err : ZJMS_EFULL;
    snprintf(no_space->detail, sizeof no_space->detail, "%s",
             cause && *cause ? cause : "the dispatcher's disk, or its max_disk, is full");
}

void engine_store_returning_space(engine_t *self, uint64_t bytes)
{
    self->writes.returning_space = bytes;
}

uint64_t engine_put_directory_record(engine_t *self, slice_t key, slice_t value)
{
    if (value.data) {
        buffer_t copy = {0};
        buffer_append(&copy, value.data, value.size);
        write_batch_set_record(self, RECORD_DIRECTORY, key, &copy, NEVER);
    } else {
        write_batch_unset_record(self, RECORD_DIRECTORY, key);
    }
    return write_batch_expedite(self);
}

bool write_batch_is_backed_up(const engine_t *engine)
{
    return write_batch_unsynced_bytes(engine) > write_batch_byte_limit(engine);
}
