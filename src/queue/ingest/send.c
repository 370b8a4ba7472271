#include "queue/ingest/send.h"

#include "queue/backlog/backlog.h"
#include "queue/backlog/queue.h"
#include "queue/backlog/state.h"
#include "queue/binding/subscription.h"
#include "queue/core/write_batch.h"
#include "queue/delivery/connection.h"
#include "queue/delivery/replacement.h"
#include "queue/hosts/state.h"
#include "queue/ingest/credit.h"
#include "queue/ingest/fanout.h"
#include "queue/ingest/flush.h"
#include "queue/ingest/staging.h"
#include "queue/ingest/state.h"
#include "queue/ingest/transaction.h"
#include "queue/values/last_values.h"
#include "queue/values/value.h"

/* Framing, headers and properties may add this much to a message of the largest size. */
enum { ENCODED_MESSAGE_ALLOWANCE = ENCODED_MESSAGE_MAX_PROPERTIES_SIZE + 4096 };

static void append(queue_t *queue, page_t *page, bool must_sync)
{
    queue->counters.enqueued += page->live;
    backlog_append(queue, page, must_sync);
}

void send_enqueue(engine_t *engine, page_t *page, const char *client_id, bool must_sync)
{
    slice_t destination = page->batch.envelope.destination;
    queue_t *queue;
    value_policy_t keeping = last_values_policy(engine, destination);
    if (keeping.property[0])
        last_values_keep(engine, &page->batch, &keeping, NULL);
    if (keeping.property[0] && must_sync)
        values_note_change(engine);
    if (name_is_topic(destination))
        fanout_publish(engine, page, client_id, must_sync);
    else if (queue_route(engine, destination, true, &queue) == ZJMS_OK)
        append(queue, page, must_sync);
    else
        page_destroy(page); /* Its temporary queue has been deleted. */
}

/* The connection's close will wait for the outbox to pass its messages on. */
static void note_outbox(const client_t *client, const queue_t *queue)
{
    ranges_t *outboxes = &client->connection->ingest->outboxes;
    if (queue && queue->ops->is_outbox && !ranges_contain(outboxes, queue->number))
        ranges_add_roughly(outboxes, queue->number, queue->number + 1);
}

static zjms_err_t admit_to_subscriptions(const client_t *client, const page_t *page)
{
    const envelope_t *envelope = &page->batch.envelope;
    if (client->engine->hosts->join_state == JOIN_STATE_JOINING && envelope->persistent &&
        !name_is_temporary(envelope->destination))
        return error_set(ZJMS_EUNREACHABLE,
                         "this host has not joined its group yet, so it takes no persistent publish; " JOINING_FORMAT,
                         client->engine->hosts->peers);
    const deque_t *subscribers = subscriptions_of(client->engine, page->batch.envelope.destination);
    zjms_err_t err = ZJMS_OK;
    for (uint32_t i = 0; i < subscribers->count && err == ZJMS_OK; i++) {
        subscription_t *subscription = *DEQUE_AT(subscription_t *, subscribers, i);
        queue_t *queue = subscription_route(subscription);
        note_outbox(client, queue);
        if (!queue || !queue_is_limited(queue))
            continue;
        /* The selector may be costly, so it runs here only if the answer depends on it. */
        size_t size = page->batch.messages.size;
        if (!credit_is_free(queue, size))
            size = fanout_size_for(subscription, page, client->connection->client_id);
        err = credit_use(queue, client->serial, size);
    }
    return err;
}

static zjms_err_t check_batch(client_t *client, const batch_t *batch)
{
    if (batch->messages.size > credit_max_message_size(client) + ENCODED_MESSAGE_ALLOWANCE)
        return error_set(ZJMS_ETOOLARGE, "the message has %zu bytes; the dispatcher's max_message_size is %" PRIu64,
                         batch->messages.size, client->engine->config.max_message_size);
    return name_check(batch->envelope.destination, false);
}

/* Check that the page can be accepted. `queue_p` gets its queue, or NULL for a topic. */
static zjms_err_t admit(client_t *client, const page_t *page, queue_t **queue_p)
{
    const batch_t *batch = &page->batch;
    engine_t *engine = client->engine;
    slice_t destination = batch->envelope.destination;
    *queue_p = NULL;
    zjms_err_t err = check_batch(client, batch);
    if (err != ZJMS_OK)
        return err;
    /* With the disk full, a client that ignores its credit could otherwise fill the memory. */
    if (engine->writes.free_space == 0 &&
        (batch->envelope.persistent || engine->backlog->cached_bytes > engine->config.max_memory))
        return error_restore(&engine->writes.no_space);
    if (name_is_topic(destination))
        return admit_to_subscriptions(client, page);
    err = queue_route(engine, destination, false, queue_p);
    if (err != ZJMS_OK)
        return err;
    note_outbox(client, *queue_p);
    return credit_use(*queue_p, client->serial, batch->messages.size);
}

static zjms_err_t error_too_many_keys(const engine_t *engine, slice_t destination)
{
    return error_set(ZJMS_EFULL,
                     "%.*s has no room for more keys: last values may take half of max_memory, which is %" PRIu64
                     " bytes; remove some keys, or raise max_memory",
                     SLICE_ARGS(destination), engine->config.max_memory / 2);
}

/* `queue` is NULL for a topic. A commit cannot be refused, so a transaction's sends are added up. */
static zjms_err_t admit_keys(client_t *client, uint64_t transaction, const batch_t *batch, const queue_t *queue,
                             const value_policy_t *keeping)
{
    engine_t *engine = client->engine;
    uint64_t growth = queue                  ? replacement_growth(queue, batch)
                      : keeping->property[0] ? last_values_growth(engine, batch, keeping)
                                             : 0;
    if (growth == 0)
        return ZJMS_OK;
    if (transaction != 0)
        growth = transaction_work(client->connection, transaction)->key_growth += growth;
    return engine_keys_fit(engine, growth) ? ZJMS_OK : error_too_many_keys(engine, batch->envelope.destination);
}

/*
 * Live subscribers have these messages already, so as many as fit are kept, and no key is left with a stale value.
 * Returns true if that is all, as it is when there is no stored subscription. This is the usual path of a fast feed.
 */
static bool keep_unanswered(client_t *client, const batch_t *batch, const value_policy_t *keeping)
{
    slice_t destination = batch->envelope.destination;
    uint32_t refused = 0;
    if (!last_values_keep(client->engine, batch, keeping, &refused))
        return false;
    if (refused > 0)
        client_tell_refused(client, error_too_many_keys(client->engine, destination), destination, refused);
    return subscriptions_of(client->engine, destination)->count == 0;
}

static void publish_live(const client_t *client, const batch_t *batch)
{
    if (client->on_publish && name_is_topic(batch->envelope.destination))
        client->on_publish(client->relay_link, batch);
}

/* Return where the next command sends to, or an absent slice if it is no send. */
static slice_t destination_of_next(const command_t *command)
{
    scan_t next = scan_of(command->following);
    scan_array(&next);
    if (scan_uint(&next) != VERB_SEND)
        return (slice_t){0};
    /* These are its number, the oldest request and the transaction. */
    for (int i = 0; i < 3; i++)
        scan_uint(&next);
    scan_array(&next);
    return scan_str(&next);
}

zjms_err_t handle_send(client_t *client, command_t *command)
{
    connection_t *connection = client->connection;
    uint64_t oldest_request = scan_uint(&command->fields);
    uint64_t transaction = scan_uint(&command->fields);
    batch_t batch;
    if (!batch_scan(&command->fields, &batch))
        return error_malformed();
    if (queues_are_many(client->engine))
        queue_preload_for(client->engine, &batch, destination_of_next(command));
    batch.envelope.user = slice_of(user_name(client->user));
    if (connection_has_done(connection, command->request, oldest_request))
        return confirm_when_synced(client, command);

    if (client->is_network)
        clock_gauge_shift(&client->clock, &batch);
    value_policy_t keeping = last_values_policy(client->engine, batch.envelope.destination);
    if (keeping.property[0])
        flush_note_publisher(client, batch.envelope.destination);
    bool is_kept = keeping.property[0] && command->request == 0 && transaction == 0 && !batch.envelope.persistent &&
                   list_is_empty(&client->engine->ingest->staging_areas.committed) &&
                   check_batch(client, &batch) == ZJMS_OK;
    if (is_kept)
        publish_live(client, &batch);
    if (is_kept && keep_unanswered(client, &batch, &keeping))
        return ZJMS_OK;

    queue_t *queue;
    page_t *page = page_new(&batch, 0);
    zjms_err_t err = page ? admit(client, page, &queue)
                          : error_set(ZJMS_EPROTOCOL, "the batch's messages are malformed, or do not match its count");
    if (err == ZJMS_OK && !is_kept)
        err = admit_keys(client, transaction, &batch, queue, &keeping);
    if (err != ZJMS_OK && page)
        page_destroy(page);
    if (transaction != 0) {
        err = err == ZJMS_OK ? transaction_add(connection, transaction, page, queue)
                             : transaction_fail(connection, transaction, err);
        if (err == ZJMS_OK)
            reply_now(client->engine, reply_address_of(client, command), 0);
        return command->request != 0 ? err : ZJMS_OK;
    }
    if (err != ZJMS_OK && command->request == 0) {
        client_tell_refused(client, err, batch.envelope.destination, batch.count);
        return ZJMS_OK;
    }
    if (err != ZJMS_OK)
        return err;
    if (!is_kept)
        publish_live(client, &batch);
    if (batch.envelope.persistent)
        connection_note_done(connection, command->request);
    bool is_only_live = client->on_publish && !queue && !keeping.property[0] &&
                        subscriptions_of(client->engine, batch.envelope.destination)->count == 0;
    bool is_diverted = staging_areas_divert(client->engine, page, connection->client_id);
    if (!is_diverted && queue)
        append(queue, page, false);
    else if (is_kept)
        fanout_publish(client->engine, page, connection->client_id, false);
    else if (!is_diverted)
        send_enqueue(client->engine, page, connection->client_id, false);
    /* A publish that only live subscribers want has nothing to wait for. */
    if (is_only_live && !is_diverted) {
        if (command->request != 0)
            reply_now(client->engine, reply_address_of(client, command), 0);
        return ZJMS_OK;
    }
    /* Even a non-persistent message may be waiting behind a persistent one. */
    if (batch.envelope.persistent || is_diverted || (queue && queue->unoffered > 0))
        connection_note_change(connection, batch.envelope.persistent && command->request != 0 ? SYNC_ALL : SYNC_SENDS,
                               write_batch_pending(client->engine));
    if (is_diverted)
        connection->ingest->staged_write_batch = write_batch_pending(client->engine);
    if (command->request != 0)
        (batch.envelope.persistent ? reply_when_synced : reply_now)(client->engine, reply_address_of(client, command),
                                                                    0);
    return ZJMS_OK;
}
