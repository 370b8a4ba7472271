#include "queue/users.h"

#include "queue/binding/ownership.h"
#include "queue/binding/state.h"
#include "queue/binding/subscription.h"
#include "queue/delivery/consumer.h"
#include "queue/ingest/state.h"
#include "queue/ingest/transaction.h"
#include "queue/ingest/xa.h"

void engine_client_set_user(client_t *client, const client_user_t *user)
{
    client->user = user;
}

client_usage_t engine_client_usage(const client_t *client)
{
    const connection_t *connection = client->connection;
    if (!connection)
        return (client_usage_t){0};
    return (client_usage_t){zhashx_size(connection->consumers_by_number) + client->relayed_count,
                            zhashx_size(connection->ingest->transactions_by_number)};
}

/* Whether it is a resend of a reject that was stored. */
static bool was_rejected(const client_t *client, const command_t *command)
{
    scan_t fields = command->fields;
    scan_skip(&fields, 1);
    return command->verb == VERB_SETTLE && client->connection && scan_uint(&fields) == SETTLE_REJECT &&
           connection_has_done(client->connection, command->request, scan_uint(&fields));
}

void engine_refuse(engine_t *self, client_t *client, command_t *command, zjms_err_t err)
{
    batch_t batch = {0};
    if (was_rejected(client, command)) {
        confirm_when_synced(client, command);
        return;
    }
    if (command->verb == VERB_SEND && client->connection) {
        uint64_t oldest_request = scan_uint(&command->fields);
        uint64_t transaction = scan_uint(&command->fields);
        if (!batch_scan(&command->fields, &batch))
            batch = (batch_t){0};
        /* A resend of what was stored while the user still had the right. */
        if (connection_has_done(client->connection, command->request, oldest_request)) {
            confirm_when_synced(client, command);
            return;
        }
        if (transaction != 0)
            transaction_fail(client->connection, transaction, err);
        if (transaction != 0 && command->request == 0)
            return;
    }
    if (command->request != 0)
        reply_error(self, reply_address_of(client, command), err);
    else
        client_tell_refused(client, err, batch.envelope.destination, batch.count);
}

static zjms_err_t check_sends(const client_user_t *user, const work_t *work)
{
    if (work->staging)
        return error_set(ZJMS_ESECURITY, "user %s lost a right while this large transaction was open", user->name);
    zjms_err_t err = ZJMS_OK;
    LIST_EACH (page_t, page, &work->pages, link)
        if (err == ZJMS_OK)
            err = user->check(user->login, RIGHT_SEND, page->batch.envelope.destination);
    return err;
}

void engine_review_rights(client_t *client)
{
    const client_user_t *user = client->user;
    connection_t *connection = client->connection;
    if (!connection)
        return;
    LIST_EACH (consumer_t, consumer, &connection->consumers, connection_link) {
        const char *source = consumer->binding->wants.destination;
        bool is_open = consumer_is_bound(consumer) || list_is_linked(&consumer->binding->unbound_link);
        zjms_err_t err = is_open && source ? user->check(user->login, RIGHT_RECEIVE, slice_of(source)) : ZJMS_OK;
        if (err == ZJMS_OK && is_open && consumer->binding->wants.key.name)
            err = ownership_check(client, subscription_find(client->engine, &consumer->binding->wants.key));
        if (err != ZJMS_OK)
            consumer_end(consumer, err);
    }
    LIST_EACH (engine_transaction_t, transaction, &connection->ingest->transactions, link) {
        zjms_err_t err = check_sends(user, transaction->branch ? xa_work(transaction->branch) : &transaction->work);
        if (err != ZJMS_OK)
            transaction_fail(connection, transaction->number, err);
    }
}

uint64_t engine_first_unsettled(const client_t *client, uint64_t consumer)
{
    consumer_t *self = client->connection ? consumer_find(client->connection, consumer) : NULL;
    if (!self || self->unacked.list.count == 0)
        return self ? self->delivered : UINT64_MAX;
    const delivery_range_t *oldest = delivery_ranges_at(&self->unacked, 0);
    return oldest->position + oldest->numbering;
}

bool engine_has_queue(engine_t *self, slice_t name)
{
    return queue_named(self, name) != NULL;
}

const char *engine_subscription_topic(engine_t *self, slice_t name, slice_t client_id)
{
    const char *topic = NULL;
    LIST_EACH (subscription_t, subscription, &self->binding->subscriptions, link) {
        const subscription_key_t *key = &subscription->definition.key;
        if (!slice_is(name, key->name) || (client_id.data && !slice_is(client_id, key->client_id)))
            continue;
        if (topic && strcmp(topic, subscription->definition.destination) != 0)
            return NULL;
        topic = subscription->definition.destination;
    }
    return topic;
}

bool engine_client_made_subscription(const client_t *client, slice_t name, slice_t client_id, bool is_durable)
{
    subscription_key_t key = {text_copy(name), text_copy(client_id), is_durable};
    const subscription_t *subscription = key.name ? subscription_find(client->engine, &key) : NULL;
    free(key.name);
    free(key.client_id);
    return subscription && client->user && text_equals(subscription->definition.user, client->user->owner);
}

zjms_err_t engine_check_client_id(engine_t *self, const client_t *client, slice_t client_id)
{
    LIST_EACH (subscription_t, subscription, &self->binding->subscriptions, link)
        if (subscription->definition.key.client_id && slice_is(client_id, subscription->definition.key.client_id) &&
            ownership_check(client, subscription) != ZJMS_OK)
            return error_set(ZJMS_ESECURITY,
                             "that client id has a subscription which user %s did not make; use another",
                             client->user->name);
    return ZJMS_OK;
}
