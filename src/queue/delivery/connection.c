#include "queue/delivery/connection.h"

#include "base/utf8.h"
#include "queue/backlog/queue.h"
#include "queue/core/write_batch.h"
#include "queue/delivery/consumer.h"
#include "queue/delivery/prefetch.h"
#include "queue/delivery/state.h"

enum { DONE_LIMIT = 65536 };
/* A network client has this long to resend. */
enum { LONGEST_RESEND_WINDOW_MS = 10 * 60 * 1000 };

connection_t *connection_open(engine_t *engine, uid128_t id)
{
    connection_t *self = zhashx_lookup(engine->delivery->connections, uid_text(id).text);
    if (self)
        return self;
    self = NEW(connection_t);
    self->engine = engine;
    self->id = id;
    self->key = uid_text(id);
    self->absent_since_ms = NEVER;
    self->consumers_by_number = map_by_number();
    list_init(&self->consumers);
    engine->delivery->hooks->connection_new(self);
    list_append(&engine->delivery->absent_connections, &self->absent_link);
    zhashx_insert(engine->delivery->connections, self->key.text, self);
    return self;
}

void connection_destroy(connection_t *self)
{
    LIST_EACH (consumer_t, consumer, &self->consumers, connection_link)
        consumer_destroy(consumer);
    self->engine->delivery->hooks->connection_destroy(self);
    if (self->client)
        self->client->connection = NULL;
    timer_cancel(&self->engine->timers, &self->resume_timer);
    list_remove(&self->absent_link);
    list_remove(&self->record.link);
    zhashx_delete(self->engine->delivery->connections, self->key.text);
    zhashx_destroy(&self->consumers_by_number);
    ranges_free(&self->done);
    ranges_free(&self->temporary_queues);
    free(self->client_id);
    free(self);
}

void connection_detach(connection_t *self)
{
    self->engine->delivery->hooks->connection_detached(self);
    LIST_EACH (consumer_t, consumer, &self->consumers, connection_link)
        consumer_release(consumer);
    if (self->client)
        self->client->connection = NULL;
    self->client = NULL;
    list_append(&self->engine->delivery->absent_connections, &self->absent_link);
}

static void delete_temporary_queues(connection_t *self)
{
    for (uint32_t i = 0; i < ranges_count(&self->temporary_queues); i++) {
        range_t numbers = ranges_at(&self->temporary_queues, i);
        for (uint64_t number = numbers.from; number < numbers.to; number++)
            if (queue_find(self->engine, number))
                queue_delete(queue_find(self->engine, number));
    }
    ranges_free(&self->temporary_queues);
}

void connection_end(connection_t *self)
{
    connection_detach(self);
    delete_temporary_queues(self);
    if (self->has_record)
        write_batch_unset_record(self->engine, RECORD_CONNECTION, slice_of(self->key.text));
    self->has_ended = true;
    connection_destroy(self);
}

static int64_t resend_window_ms(const engine_t *engine)
{
    int64_t retention_ms = engine->config.outcome_retention_ms;
    return retention_ms == ZJMS_FOREVER ? LONGEST_RESEND_WINDOW_MS : MIN(retention_ms, LONGEST_RESEND_WINDOW_MS);
}

/* Let go of what an absent network client has had long enough to come back for. Returns whether anything is left. */
static bool awaits_network_client(connection_t *self)
{
    engine_t *engine = self->engine;
    self->absent_since_ms = MIN(self->absent_since_ms, engine->now_ms);
    int64_t absent_ms = engine->now_ms - self->absent_since_ms;
    if (absent_ms >= MIN(engine->config.resume_timeout_ms, engine->config.heartbeat_timeout_ms))
        LIST_EACH (consumer_t, consumer, &self->consumers, connection_link)
            consumer_release(consumer);
    if (absent_ms >= engine->config.heartbeat_timeout_ms)
        delete_temporary_queues(self);
    return !list_is_empty(&self->consumers) || !ranges_are_empty(&self->temporary_queues) ||
           (!ranges_are_empty(&self->done) && absent_ms < resend_window_ms(engine));
}

/* It is dead here, but may be waiting on another machine to learn which of its requests were done. */
static bool awaits_other_home(connection_t *self)
{
    if (!self->may_be_elsewhere)
        return false;
    if (self->absent_since_ms == NEVER) {
        LIST_EACH (consumer_t, consumer, &self->consumers, connection_link)
            consumer_release(consumer);
        delete_temporary_queues(self);
    }
    return awaits_network_client(self);
}

size_t engine_reap_connections(engine_t *self, bool (*is_alive)(void *user, uid128_t connection), void *user)
{
    size_t remaining = 0;
    LIST_EACH (connection_t, connection, &self->delivery->absent_connections, absent_link) {
        if (connection->is_network ? awaits_network_client(connection)
                                   : is_alive(user, connection->id) || awaits_other_home(connection))
            remaining++;
        else
            connection_end(connection);
    }
    return remaining;
}

/* record = [id, done, is network] */
static void write_record(engine_record_t *record)
{
    connection_t *self = CONTAINER_OF(record, connection_t, record);
    buffer_t value = {0};
    pack_array(&value, 3);
    pack_uid(&value, self->id);
    ranges_pack(&value, &self->done);
    pack_bool(&value, self->is_network);
    write_batch_set_record(self->engine, RECORD_CONNECTION, slice_of(self->key.text), &value, NEVER);
    self->has_record = true;
}

zjms_err_t connection_restore(engine_t *engine, slice_t value)
{
    scan_t scan = scan_of(value);
    uint32_t more_fields = scan_fields(&scan, 2);
    connection_t *self = connection_open(engine, scan_uid(&scan));
    ranges_scan(&scan, &self->done);
    self->is_network = more_fields > 0 && scan_bool(&scan);
    self->may_be_elsewhere = engine->config.has_other_homes;
    self->has_record = true;
    return scan.failed ? error_set(ZJMS_ECORRUPT, "a connection's record cannot be read") : ZJMS_OK;
}

bool connection_has_done(connection_t *self, uint64_t request, uint64_t oldest_request)
{
    self->oldest_request = MAX(self->oldest_request, request != 0 ? MIN(oldest_request, request) : 0);
    ranges_remove(&self->done, 0, self->oldest_request);
    return ranges_contain(&self->done, request);
}

void connection_note_change(connection_t *self, sync_scope_t scope, uint64_t write_batch)
{
    self->write_batches[scope] = MAX(self->write_batches[scope], write_batch);
    self->write_batches[SYNC_ALL] = MAX(self->write_batches[SYNC_ALL], write_batch);
}

void connection_note_done(connection_t *self, uint64_t request)
{
    if (request == 0)
        return;
    ranges_add(&self->done, request, request + 1);
    /* This happens only if a client never raises its oldest open request. */
    if (ranges_count(&self->done) > DONE_LIMIT)
        ranges_remove(&self->done, 0, ranges_at(&self->done, 0).to);
    write_batch_touch_record(self->engine, &self->record, write_record);
    connection_note_change(self, SYNC_ALL, write_batch_pending(self->engine));
}

static void release_unclaimed(engine_timer_t *timer)
{
    connection_t *self = CONTAINER_OF(timer, connection_t, resume_timer);
    LIST_EACH (consumer_t, consumer, &self->consumers, connection_link)
        if (consumer->is_restored)
            consumer_release(consumer);
}

void connection_attach(connection_t *self, client_t *client)
{
    if (self->client)
        connection_detach(self);
    self->client = client;
    self->pid = client->pid;
    self->is_network = client->is_network;
    self->may_be_elsewhere = false;
    self->absent_since_ms = NEVER;
    client->connection = self;
    list_remove(&self->absent_link);
    if (!list_is_empty(&self->consumers))
        timer_set(&self->engine->timers, &self->resume_timer,
                  time_after(self->engine->now_ms, self->engine->config.resume_timeout_ms), release_unclaimed);
}

static void read_clock(client_t *client, scan_t *fields)
{
    int64_t clock_ms = (int64_t)scan_uint_up_to(fields, NEVER / 4);
    if (!fields->failed)
        clock_gauge_read(&client->clock, clock_ms, client->engine->now_ms);
}

zjms_err_t handle_ping(client_t *client, command_t *command)
{
    read_clock(client, &command->fields);
    if (command->fields.failed || command->request != 0)
        return error_malformed();
    if (!client->is_congested)
        clock_pack(client_outbox(client), client->engine->now_ms);
    return ZJMS_OK;
}

zjms_err_t handle_hello(client_t *client, command_t *command)
{
    engine_t *engine = client->engine;
    uint64_t version = scan_uint(&command->fields);
    if (!command->fields.failed && version < WIRE_VERSION)
        return error_set(ZJMS_EPROTOCOL, "the client speaks protocol version %" PRIu64 " and the dispatcher %d",
                         version, WIRE_VERSION);
    uid128_t id = scan_uid(&command->fields);
    slice_t client_id = scan_str_or_nil(&command->fields);
    if (client->is_network) {
        scan_skip(&command->fields, 1);
        read_clock(client, &command->fields);
    }
    if (command->fields.failed)
        return error_malformed();
    if (client_id.data && (client_id.size == 0 || client_id.size > NAME_MAX_SIZE || !utf8_is_printable(client_id)))
        return error_set(ZJMS_ECLIENTID, "a client id is 1 to %d bytes of UTF-8 with no control characters",
                         NAME_MAX_SIZE);
    connection_t *self = zhashx_lookup(engine->delivery->connections, uid_text(id).text);
    if (client->connection || (self && self->client && self->client->host))
        return error_set(ZJMS_EPROTOCOL, "HELLO was already sent on this socket");
    self = connection_open(engine, id);
    connection_attach(self, client);
    connection_set_client_id(self, client_id);

    bool tells_window = self->is_network || engine->config.has_other_homes;
    reply_address_t reply_to = reply_address_of(client, command);
    buffer_t *out = reply_after(engine, ranges_are_empty(&self->done) ? 0 : self->write_batches[SYNC_ALL], reply_to,
                                5 + 2 * self->is_network + tells_window);
    pack_uint(out, WIRE_VERSION);
    pack_uid(out, engine->config.host);
    pack_uid(out, engine->config.incarnation);
    pack_uint(out, user_message_size(client->user, engine->config.max_message_size));
    ranges_pack(out, &self->done);
    if (self->is_network) {
        pack_int(out, engine->now_ms);
        pack_int(out, engine->config.silence_limit_ms ? engine->config.silence_limit_ms
                                                      : engine->config.heartbeat_timeout_ms);
    }
    if (tells_window)
        pack_int(out, resend_window_ms(engine));
    return ZJMS_OK;
}

/*
 * The registry's record says whether a temporary queue exists. But a standby in another home has only the store, and a
 * network client's record dies with the dispatcher, which holds its lock.
 */
static bool temporaries_need_store(const connection_t *self)
{
    return self->engine->config.has_other_homes || self->is_network;
}

uint64_t connection_close(connection_t *self)
{
    engine_t *engine = self->engine;
    /* Giving its messages back may be its last change. */
    connection_detach(self);
    uint64_t write_batch = self->write_batches[SYNC_ALL];
    bool must_store = temporaries_need_store(self) && !ranges_are_empty(&self->temporary_queues);
    connection_end(self);
    return must_store ? write_batch_pending(engine) : write_batch;
}

zjms_err_t handle_sync(client_t *client, command_t *command)
{
    uint64_t scope = scan_more(&command->fields) ? scan_uint(&command->fields) : SYNC_ALL;
    if (command->fields.failed)
        return error_malformed();
    if (scope >= SYNC_SCOPE_COUNT)
        scope = SYNC_ALL;
    LIST_EACH (consumer_t, consumer, &client->connection->consumers, connection_link)
        if (consumer->mode == CONSUME_INDIVIDUAL)
            prefetch_flush_acks(consumer);
    return client->host ? confirm_when_synced(client, command)
                        : confirm_after(client, command, client->connection->write_batches[scope]);
}

static zjms_err_t scan_own_temporary(client_t *client, command_t *command, slice_t *name)
{
    uid128_t host;
    uid128_t owner;
    *name = scan_str(&command->fields);
    if (command->fields.failed)
        return error_malformed();
    zjms_err_t err = name_check(*name, false);
    if (err != ZJMS_OK)
        return err;
    if (!name_is_queue(*name) || !name_parse_temporary(*name, &host, &owner) ||
        !uid_equals(owner, client->connection->id))
        return error_set(ZJMS_EDESTINATION, "%.*s is not a temporary queue of this connection", SLICE_ARGS(*name));
    return ZJMS_OK;
}

/* After a restart, only the connection's record says that the queue's owner has no lock to look for. */
static void create_temporary_queue(connection_t *self, slice_t name)
{
    if (!queue_named(self->engine, name))
        connection_add_temporary_queue(self, queue_new(self->engine, name, ROLE_LOCAL)->number);
    if (self->is_network)
        write_batch_touch_record(self->engine, &self->record, write_record);
}

void engine_restore_temporary_queue(engine_t *self, slice_t name)
{
    uid128_t host;
    uid128_t owner;
    if (name_check(name, false) != ZJMS_OK || !name_is_queue(name) || !name_parse_temporary(name, &host, &owner) ||
        !uid_equals(host, self->config.host) || queue_newest(self, name))
        return;
    create_temporary_queue(connection_open(self, owner), name);
}

static void delete_temporary_queue(connection_t *self, queue_t *queue)
{
    ranges_remove(&self->temporary_queues, queue->number, queue->number + 1);
    queue_delete(queue);
}

void engine_review_temporary_queues(engine_t *self, bool (*is_deleted)(const void *user, slice_t name),
                                    const void *user)
{
    LIST_EACH (queue_t, queue, &self->backlog->queues, link) {
        uid128_t host;
        uid128_t owner;
        if (queue->role != ROLE_LOCAL || !name_parse_temporary(queue->key, &host, &owner))
            continue;
        connection_t *connection = connection_open(self, owner);
        if (!temporaries_need_store(connection) && is_deleted(user, queue->key))
            delete_temporary_queue(connection, queue);
    }
}

static zjms_err_t confirm_temporary(client_t *client, const command_t *command)
{
    return confirm_after(client, command,
                         temporaries_need_store(client->connection) ? write_batch_pending(client->engine) : 0);
}

zjms_err_t handle_create(client_t *client, command_t *command)
{
    slice_t name;
    zjms_err_t err = scan_own_temporary(client, command, &name);
    if (err == ZJMS_OK && !queue_named(client->engine, name))
        err = queue_check_count(client->engine);
    if (err != ZJMS_OK)
        return err;
    create_temporary_queue(client->connection, name);
    return confirm_temporary(client, command);
}

zjms_err_t handle_delete(client_t *client, command_t *command)
{
    slice_t name;
    zjms_err_t err = scan_own_temporary(client, command, &name);
    if (err != ZJMS_OK)
        return err;
    queue_t *queue = queue_named(client->engine, name);
    if (queue && !list_is_empty(&queue->delivery->consumers))
        return error_set(ZJMS_EBUSY, "the temporary queue still has a consumer; close that first");
    if (queue)
        delete_temporary_queue(client->connection, queue);
    return confirm_temporary(client, command);
}

void connection_set_client_id(connection_t *self, slice_t client_id)
{
    free(self->client_id);
    self->client_id = text_copy(client_id);
}

void connection_add_temporary_queue(connection_t *self, uint64_t number)
{
    ranges_add(&self->temporary_queues, number, number + 1);
}
