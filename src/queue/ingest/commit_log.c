#include "queue/ingest/commit_log.h"

#include "queue/core/write_batch.h"
#include "queue/ingest/state.h"

static bool create(connection_t *connection)
{
    uid_text_t name;
    delivery_log_t *file = write_batch_new_log(connection->engine, &name);
    if (!file)
        return false;
    file->mode = DELIVERY_LOG_OF_COMMITS;
    file->connection = connection->id;
    file->magic = DELIVERY_LOG_MAGIC;
    connection->ingest->commit_log = (commit_log_t){file, text_copy(slice_of(name.text))};
    return true;
}

bool commit_log_add(connection_t *connection, uint64_t request, uint64_t answered)
{
    const commit_log_t *self = &connection->ingest->commit_log;
    /* A network client may outlive this machine. */
    if (connection->is_network || !engine_can_rely_on_logs(connection->engine) || (!self->file && !create(connection)))
        return false;
    for (delivery_log_entry_t *entry = self->file->entries; entry < self->file->entries + DELIVERY_LOG_ENTRIES;
         entry++) {
        if (entry->number != 0 && entry->number != answered && entry->number >= connection->oldest_request)
            continue;
        ranges_remove(&connection->done, entry->number, entry->number + 1);
        ranges_add(&connection->done, request, request + 1);
        entry->number = request;
        return true;
    }
    return false;
}

void commit_log_restore(engine_t *engine, const char *name, delivery_log_t *file)
{
    connection_t *connection = connection_open(engine, file->connection);
    if (connection->ingest->commit_log.file) {
        engine->driver.delivery_log_destroy(engine->driver.user, name, file);
        return;
    }
    connection->ingest->commit_log = (commit_log_t){file, text_copy(slice_of(name))};
    for (const delivery_log_entry_t *entry = file->entries; entry < file->entries + DELIVERY_LOG_ENTRIES; entry++)
        if (entry->number != 0)
            ranges_add(&connection->done, entry->number, entry->number + 1);
}

void commit_log_close(connection_t *connection)
{
    const commit_log_t *self = &connection->ingest->commit_log;
    const engine_driver_t *driver = &connection->engine->driver;
    if (self->file && connection->has_ended)
        driver->delivery_log_destroy(driver->user, self->name, self->file);
    else if (self->file && driver->delivery_log_unmap)
        driver->delivery_log_unmap(driver->user, self->file);
    free(self->name);
}
