#include "queue/ingest/transaction.h"

#include "queue/core/write_batch.h"
#include "queue/delivery/settle.h"
#include "queue/ingest/commit_log.h"
#include "queue/ingest/send.h"
#include "queue/ingest/state.h"
#include "queue/ingest/xa.h"

enum { ID_SIZE = 160, ID_HOST_DIGITS = 8, CLOCK_SLACK_MS = 60 * 1000 };

void work_add_page(engine_t *engine, work_t *self, page_t *page, queue_t *queue)
{
    page->charged_queue = queue ? queue->number : 0;
    if (queue)
        queue->ingest->uncommitted_bytes += page->batch.messages.size;
    engine->ingest->transaction_bytes += page->memory;
    self->memory += page->memory;
    list_append(&self->pages, &page->link);
}

static page_t *take_page(engine_t *engine, work_t *self)
{
    page_t *page = LIST_FRONT(&self->pages, page_t, link);
    if (!page)
        return NULL;
    queue_t *queue = queue_find(engine, page->charged_queue);
    if (queue)
        queue->ingest->uncommitted_bytes -= page->batch.messages.size;
    engine->ingest->transaction_bytes -= page->memory;
    self->memory -= page->memory;
    list_remove(&page->link);
    return page;
}

static void drop_pages(engine_t *engine, work_t *self)
{
    for (page_t *page; (page = take_page(engine, self));)
        page_destroy(page);
}

static void drop_sends(engine_t *engine, work_t *self)
{
    drop_pages(engine, self);
    if (self->staging)
        staging_delete(self->staging);
    self->staging = NULL;
}

static void spill(engine_t *engine, work_t *self, const char *client_id, bool is_cached)
{
    self->staging = staging_new(engine, is_cached);
    for (page_t *page; (page = take_page(engine, self));)
        staging_add(self->staging, page, client_id);
}

void work_store(engine_t *engine, work_t *self, const char *client_id)
{
    if (self->staging)
        staging_save(self->staging);
    else if (!list_is_empty(&self->pages))
        spill(engine, self, client_id, engine->ingest->transaction_bytes <= engine->config.max_memory / 8);
}

uint64_t work_count_sends(const work_t *self)
{
    uint64_t count = self->staging ? staging_count(self->staging) : 0;
    LIST_EACH (page_t, page, &self->pages, link)
        count += page->batch.count;
    return count;
}

void work_fail(engine_t *engine, work_t *self, zjms_err_t err)
{
    drop_sends(engine, self);
    if (self->failure)
        return;
    self->failure = NEW(failure_t);
    error_save(self->failure, err);
}

zjms_err_t work_error(const work_t *self)
{
    zjms_err_t cause = self->failure->code;
    /* If trying again cannot help, return the cause's own code in place of ZJMS_EROLLEDBACK. */
    bool is_refusal = cause == ZJMS_ETOOLARGE || cause == ZJMS_EFULL;
    return error_set(is_refusal ? cause : ZJMS_EROLLEDBACK, "the transaction was rolled back: %s",
                     self->failure->detail);
}

static void apply(engine_t *engine, work_t *self, const char *client_id, bool must_sync)
{
    delivery_ranges_settle(engine, &self->unacked);
    for (page_t *page; (page = take_page(engine, self));)
        if (!staging_areas_divert(engine, page, client_id))
            send_enqueue(engine, page, client_id, must_sync);
}

staging_t *work_commit(engine_t *engine, work_t *self, const char *client_id)
{
    apply(engine, self, client_id, true);
    staging_t *staging = self->staging;
    self->staging = NULL;
    return staging ? staging_commit(staging) : NULL;
}

void work_roll_back(engine_t *engine, work_t *self, int64_t delay_ms)
{
    drop_sends(engine, self);
    delivery_ranges_retry(engine, &self->unacked, delay_ms);
}

void work_free(engine_t *engine, work_t *self)
{
    drop_pages(engine, self);
    delivery_ranges_free(engine, &self->unacked);
    free(self->failure);
    self->failure = NULL;
}

engine_transaction_t *transaction_find(const connection_t *connection, uint64_t number)
{
    return map_find_number(connection->ingest->transactions_by_number, number);
}

engine_transaction_t *transaction_open(connection_t *connection, uint64_t number)
{
    engine_transaction_t *self = transaction_find(connection, number);
    if (self)
        return self;
    self = NEW(engine_transaction_t);
    self->connection = connection;
    self->number = number;
    list_init(&self->work.pages);
    list_append(&connection->ingest->transactions, &self->link);
    zhashx_insert(connection->ingest->transactions_by_number, &self->number, self);
    return self;
}

void transaction_destroy(engine_transaction_t *self)
{
    engine_t *engine = self->connection->engine;
    if (self->id)
        zhashx_delete(engine->ingest->named_transactions, self->id);
    drop_sends(engine, &self->work);
    work_free(engine, &self->work);
    list_remove(&self->link);
    zhashx_delete(self->connection->ingest->transactions_by_number, &self->number);
    free(self->id);
    free(self);
}

work_t *transaction_work(connection_t *connection, uint64_t number)
{
    engine_transaction_t *self = transaction_open(connection, number);
    return self->branch ? xa_work(self->branch) : &self->work;
}

zjms_err_t transaction_fail(connection_t *connection, uint64_t number, zjms_err_t err)
{
    work_fail(connection->engine, transaction_work(connection, number), err);
    return err;
}

/* One transaction may use only part of the memory, so that small ones stay fast beside a large one. */
static bool fits_in_memory(const engine_t *engine, const work_t *work, const page_t *page)
{
    return !work->staging && work->memory + page->memory <= write_batch_byte_limit(engine) / 2 &&
           engine->ingest->transaction_bytes + page->memory <= engine->config.max_memory / 4;
}

zjms_err_t transaction_add(connection_t *connection, uint64_t number, page_t *page, queue_t *queue)
{
    engine_t *engine = connection->engine;
    work_t *work = transaction_work(connection, number);
    bool fits = fits_in_memory(engine, work, page);
    if (!fits && engine->writes.free_space == 0)
        work_fail(engine, work, error_restore(&engine->writes.no_space));
    if (work->failure) {
        page_destroy(page);
        return error_restore(work->failure);
    }
    if (fits) {
        work_add_page(engine, work, page, queue);
        return ZJMS_OK;
    }
    if (!work->staging)
        spill(engine, work, connection->client_id, false);
    staging_add(work->staging, page, connection->client_id);
    connection->ingest->staged_write_batch = write_batch_next(engine);
    return ZJMS_OK;
}

void transactions_abandon(connection_t *connection)
{
    LIST_EACH (engine_transaction_t, transaction, &connection->ingest->transactions, link) {
        xa_abandon(transaction);
        transaction_destroy(transaction);
    }
}

void transactions_destroy(connection_t *connection)
{
    LIST_EACH (engine_transaction_t, transaction, &connection->ingest->transactions, link)
        transaction_destroy(transaction);
}

static void record_outcome(engine_t *engine, const char *id)
{
    buffer_t value = {0};
    pack_uint(&value, ZJMS_OUTCOME_COMMITTED);
    /*
     * Keep the record twice as long as promised. "Rolled back" is inferred from a missing record and the id's age by
     * the wall clock, so a committed one must not expire early.
     */
    int64_t retention_ms = engine->config.outcome_retention_ms;
    int64_t expires_ms = time_after(time_after(engine->now_ms + CLOCK_SLACK_MS, retention_ms), retention_ms);
    write_batch_set_record(engine, RECORD_OUTCOME, slice_of(id), &value, MIN(expires_ms, NEVER / 16));
}

static bool has_stored_sends(const work_t *work)
{
    LIST_EACH (const page_t, page, &work->pages, link)
        if (page->batch.envelope.persistent)
            return true;
    return work->staging != NULL;
}

zjms_err_t handle_commit(client_t *client, command_t *command)
{
    engine_t *engine = client->engine;
    connection_t *connection = client->connection;
    uint64_t oldest_request = scan_uint(&command->fields);
    uint64_t number = scan_uint(&command->fields);
    scan_t unacked = unacked_scan(&command->fields);
    uint64_t answered = scan_more(&command->fields) ? scan_uint(&command->fields) : 0;
    if (command->fields.failed || command->request == 0)
        return error_malformed();
    if (connection_has_done(connection, command->request, oldest_request))
        return confirm_when_synced(client, command);
    engine_transaction_t *self = transaction_open(connection, number);
    if (self->branch)
        return error_set(ZJMS_ETXINPROGRESS, "this work belongs to a global transaction");
    uint64_t write_batch;
    if (!unacked_collect(connection, unacked, &self->work.unacked, &write_batch))
        work_fail(
            engine, &self->work,
            error_set(ZJMS_EROLLEDBACK, "the dispatcher no longer holds the messages that the transaction received"));
    zjms_err_t err = ZJMS_OK;
    if (self->work.failure) {
        work_roll_back(engine, &self->work, DELAY_OF_QUEUE);
        unacked_retry(connection, unacked, DELAY_OF_QUEUE);
        err = work_error(&self->work);
    } else if (!self->id && engine_is_synced(engine, write_batch) && !has_stored_sends(&self->work) &&
               commit_log_add(connection, command->request, answered)) {
        apply(engine, &self->work, connection->client_id, false);
        reply_now(engine, reply_address_of(client, command), 0);
    } else {
        connection_note_done(connection, command->request);
        if (self->id)
            record_outcome(engine, self->id);
        staging_confirm(engine, work_commit(engine, &self->work, connection->client_id),
                        reply_address_of(client, command));
    }
    transaction_destroy(self);
    return err;
}

zjms_err_t handle_rollback(client_t *client, command_t *command)
{
    engine_transaction_t *self = transaction_find(client->connection, scan_uint(&command->fields));
    if (!command->fields.failed && self) {
        xa_abandon(self);
        transaction_destroy(self);
    }
    return handle_recover(client, command);
}

/* An id is "TX:<start of the host's id>-<unique>-<wall clock>". */
zjms_err_t handle_name(client_t *client, command_t *command)
{
    engine_t *engine = client->engine;
    uint64_t number = scan_uint(&command->fields);
    if (command->fields.failed)
        return error_malformed();
    engine_transaction_t *self = transaction_open(client->connection, number);
    if (!self->id) {
        char id[ID_SIZE];
        snprintf(id, sizeof id, "TX:%.*s-%s-%s%s%" PRId64, ID_HOST_DIGITS, uid_text(engine->config.host).text,
                 uid_text(engine_unique_id(engine)).text, client->user ? client->user->name : "",
                 client->user ? "-" : "", MAX(engine->wall_ms, 0));
        self->id = text_copy(slice_of(id));
        zhashx_insert(engine->ingest->named_transactions, self->id, self);
    }
    pack_text(reply_now(engine, reply_address_of(client, command), 1), self->id);
    return ZJMS_OK;
}

static zjms_outcome_t outcome_without_record(const engine_t *engine, const char *id)
{
    const char *last_dash = strrchr(id, '-');
    if (!last_dash || strncmp(id + strlen("TX:"), uid_text(engine->config.host).text, ID_HOST_DIGITS) != 0)
        return ZJMS_OUTCOME_UNKNOWN;
    int64_t named_ms = strtoll(last_dash + 1, NULL, 10);
    bool is_recent = engine->wall_ms <= time_after(named_ms, engine->config.outcome_retention_ms);
    return is_recent ? ZJMS_OUTCOME_ROLLED_BACK : ZJMS_OUTCOME_UNKNOWN;
}

typedef struct {
    reply_address_t reply_to;
    zjms_outcome_t without_record;
} outcome_args_t;

static void got_outcome(engine_t *engine, slice_t args, scan_t *results)
{
    outcome_args_t query = ARGS_AS(outcome_args_t, args);
    pack_uint(reply_now(engine, query.reply_to, 1), scan_nil(results) ? query.without_record : ZJMS_OUTCOME_COMMITTED);
}

/* An id has its user's name between the unique part and the time. */
static bool is_users(const char *id, const char *user)
{
    size_t start = strlen("TX:") + ID_HOST_DIGITS + 1 + UID_TEXT_SIZE + 1;
    const char *last_dash = strrchr(id, '-');
    return last_dash && (size_t)(last_dash - id) > start &&
           slice_is((slice_t){id + start, (size_t)(last_dash - id) - start}, user);
}

zjms_err_t handle_outcome(client_t *client, command_t *command)
{
    engine_t *engine = client->engine;
    slice_t given = scan_str(&command->fields);
    if (command->fields.failed)
        return error_malformed();
    if (!slice_starts_with(given, "TX:") || given.size >= ID_SIZE)
        return error_set(ZJMS_EINVAL, "that is not a transaction id; an id starts with TX:");
    char id[ID_SIZE];
    snprintf(id, sizeof id, "%.*s", SLICE_ARGS(given));
    if (client->user && !is_users(id, client->user->name))
        return error_set(ZJMS_ESECURITY, "that is not a transaction of user %s", client->user->name);
    if (zhashx_lookup(engine->ingest->named_transactions, id)) {
        pack_uint(reply_now(engine, reply_address_of(client, command), 1), ZJMS_OUTCOME_PENDING);
        return ZJMS_OK;
    }
    buffer_t *out =
        write_batch_read(engine, READ_RECORD, 2, got_outcome,
                         ARGS(outcome_args_t, reply_address_of(client, command), outcome_without_record(engine, id)));
    pack_uint(out, RECORD_OUTCOME);
    pack_bin(out, id, strlen(id));
    return ZJMS_OK;
}
