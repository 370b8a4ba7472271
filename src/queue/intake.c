#include "queue/intake.h"

#include "queue/backlog.h"
#include "queue/connection.h"
#include "queue/room.h"
#include "queue/subscription.h"
#include "queue/transaction.h"

/* What the item's own framing and headers may add to a message of the largest size. */
enum { ITEM_ALLOWANCE = ITEM_MAX_PROPERTIES_SIZE + 4096 };

static void append(queue_t *queue, page_t *page, bool must_sync)
{
    queue->counters.enqueued += page->live;
    backlog_append(queue, page, must_sync);
}

static void copy_matches(subscription_t *subscription, page_t *page, bool must_sync)
{
    for (stretch_t stretch = {page, 0, 0}; stretch.index < page->run.count; stretch.index += stretch.count + 1) {
        stretch.count = 0;
        while (stretch.index + stretch.count < page->run.count &&
               page_matches(page, stretch.index + stretch.count, subscription->selector))
            stretch.count++;
        queue_t *queue = stretch.count > 0 ? subscription_route(subscription) : NULL;
        run_t run = stretch_run(stretch);
        if (queue)
            append(queue, must_have(page_new(&run, 0)), must_sync);
    }
}

void intake_place(engine_t *engine, page_t *page, const char *client_id, bool must_sync)
{
    slice_t destination = page->run.envelope.destination;
    queue_t *queue;
    if (name_is_topic(destination)) {
        const deque_t *audience = subscriptions_of(engine, destination);
        for (uint32_t i = 0; i < audience->count; i++) {
            subscription_t *subscription = *DEQUE_AT(subscription_t *, audience, i);
            const definition_t *definition = &subscription->definition;
            if (!definition->no_local || !text_equals(definition->key.client_id, client_id))
                copy_matches(subscription, page, must_sync);
        }
    } else if (queue_route(engine, destination, true, &queue) == ZJMS_OK) {
        append(queue, page, must_sync);
        return;
    }
    /* What was accepted for a temporary queue goes with that queue. */
    page_destroy(page);
}

size_t intake_size_of_copies(engine_t *engine, const page_t *page)
{
    const deque_t *audience = subscriptions_of(engine, page->run.envelope.destination);
    size_t count = 0;
    for (uint32_t i = 0; i < audience->count; i++) {
        const selector_t *selector = (*DEQUE_AT(subscription_t *, audience, i))->selector;
        for (uint32_t k = 0; selector && k < page->run.count; k++)
            count += page_matches(page, k, selector);
        count += selector ? 0 : page->run.count;
    }
    return count * page->memory / MAX(page->run.count, 1);
}

/* `queue_p` gets the queue, or NULL for a topic. */
static zjms_err_t admit(client_t *client, const run_t *run, queue_t **queue_p)
{
    engine_t *engine = client->engine;
    slice_t destination = run->envelope.destination;
    *queue_p = NULL;
    if (run->items.size > engine->config.max_message_size + ITEM_ALLOWANCE)
        return error_set(ZJMS_ETOOLARGE, "the message has %zu bytes; the dispatcher's max_message_size is %" PRIu64,
                         run->items.size, engine->config.max_message_size);
    /* With the disk full, nothing but memory holds the sends of a client that ignores its credit. */
    if (engine->journal.room == 0 && (run->envelope.persistent || engine->cached_bytes > engine->config.max_memory))
        return error_restore(&engine->journal.no_room);
    zjms_err_t err = name_check(destination, false);
    if (err != ZJMS_OK)
        return err;
    if (name_is_queue(destination)) {
        err = queue_route(engine, destination, false, queue_p);
        return err != ZJMS_OK ? err : room_use(*queue_p, client->serial, run->items.size);
    }
    const deque_t *audience = subscriptions_of(engine, destination);
    for (uint32_t i = 0; i < audience->count && err == ZJMS_OK; i++) {
        queue_t *queue = subscription_route(*DEQUE_AT(subscription_t *, audience, i));
        err = queue ? room_use(queue, client->serial, run->items.size) : ZJMS_OK;
    }
    return err;
}

zjms_err_t handle_send(client_t *client, command_t *command)
{
    connection_t *connection = client->connection;
    uint64_t floor = scan_uint(&command->fields);
    uint64_t transaction = scan_uint(&command->fields);
    run_t run;
    if (!run_scan(&command->fields, &run))
        return error_malformed();
    if (connection_has_done(connection, command->request, floor))
        return handle_sync(client, command);

    queue_t *queue;
    page_t *page = page_new(&run, 0);
    zjms_err_t err = page ? admit(client, &run, &queue)
                          : error_set(ZJMS_EPROTOCOL, "the run's items are malformed, or not as many as it says");
    if (err != ZJMS_OK && page)
        page_destroy(page);
    if (transaction != 0) {
        err = err == ZJMS_OK ? transaction_add(connection, transaction, page, queue)
                             : transaction_fail(connection, transaction, err);
        if (err == ZJMS_OK)
            reply_now(client->engine, asker_of(client, command), 0);
        return command->request != 0 ? err : ZJMS_OK;
    }
    if (err != ZJMS_OK && command->request == 0) {
        client_tell_refused(client, err, run.envelope.destination, run.count);
        return ZJMS_OK;
    }
    if (err != ZJMS_OK)
        return err;
    if (run.envelope.persistent)
        connection_note_done(connection, command->request);
    if (queue)
        append(queue, page, false);
    else
        intake_place(client->engine, page, connection->client_id, false);
    if (command->request != 0)
        (run.envelope.persistent ? reply_when_synced : reply_now)(client->engine, asker_of(client, command), 0);
    return ZJMS_OK;
}
