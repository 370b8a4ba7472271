#include "queue/admin/request.h"

#include "queue/binding/state.h"
#include "queue/binding/subscription.h"
#include "queue/hosts/relay.h"

enum { ON_BEHALF_SHOWN = 200 };

zjms_err_t request_scan(admin_request_t *self, client_t *client, command_t *command, slice_t *action_p)
{
    scan_t whole = command->fields;
    *self = (admin_request_t){.client = client,
                              .engine = client->engine,
                              .command = command,
                              .reply_to = reply_address_of(client, command),
                              .fields = scan_skip(&whole, 2)};
    *action_p = scan_str(&command->fields);
    self->arguments = scan_skip(&command->fields, 1);
    if (command->fields.failed)
        return error_malformed();
    slice_t principal = request_argument(self, "on_behalf_of");
    snprintf(self->who, sizeof self->who, "%s%s%.*s", client_who(client), principal.size > 0 ? ", on behalf of " : "",
             (int)MIN(principal.size, ON_BEHALF_SHOWN), principal.data ? principal.data : "");
    return ZJMS_OK;
}

slice_t request_argument(const admin_request_t *self, const char *key)
{
    scan_t scan = scan_of(self->arguments);
    for (uint32_t count = scan_map(&scan); count > 0; count--) {
        if (slice_is(scan_str(&scan), key))
            return scan_str(&scan);
        scan_skip(&scan, 1);
    }
    return (slice_t){0};
}

zjms_err_t request_check_texts(const admin_request_t *self)
{
    scan_t scan = scan_of(self->arguments);
    for (uint32_t count = scan_map(&scan); count > 0 && !scan.failed; count--) {
        scan_str(&scan);
        scan_str_or_nil(&scan);
    }
    return scan.failed ? error_set(ZJMS_EINVAL, "the arguments of this action must all be strings") : ZJMS_OK;
}

zjms_err_t request_destination_name(const admin_request_t *self, const char *key, char name[NAME_BUFFER_SIZE])
{
    slice_t given = request_argument(self, key);
    if (!given.data)
        return error_set(ZJMS_EINVAL, "the argument \"%s\" is missing", key);
    buffer_t full = {0};
    buffer_printf(&full, "%s", name_bare(given).size == given.size ? NAME_QUEUE : "");
    buffer_append(&full, given.data, given.size);
    zjms_err_t err = name_check(buffer_slice(&full), false);
    snprintf(name, NAME_BUFFER_SIZE, "%.*s", SLICE_ARGS(buffer_slice(&full)));
    buffer_free(&full);
    return err;
}

zjms_err_t request_queue_name(const admin_request_t *self, const char *key, char name[NAME_BUFFER_SIZE])
{
    zjms_err_t err = request_destination_name(self, key, name);
    return err != ZJMS_OK || name_is_queue(slice_of(name)) ? err
                                                           : error_set(ZJMS_EDESTINATION, "%s is not a queue", name);
}

zjms_err_t request_find_named(const admin_request_t *self, const char *name, queue_t **queue_p)
{
    host_t *owner = host_owning(self->engine, slice_of(name));
    *queue_p = owner ? NULL : queue_named(self->engine, slice_of(name));
    if (owner)
        return relay_command(self->client, self->command, self->fields, owner);
    return *queue_p ? ZJMS_OK
                    : error_set(ZJMS_ENOTFOUND, "there is no %s; \"zjms-admin queue list\" shows the queues", name);
}

zjms_err_t request_find_queue(const admin_request_t *self, const char *key, queue_t **queue_p)
{
    char name[NAME_BUFFER_SIZE];
    zjms_err_t err = request_queue_name(self, key, name);
    *queue_p = NULL;
    return err != ZJMS_OK ? err : request_find_named(self, name, queue_p);
}

zjms_err_t subscription_look_up(engine_t *engine, slice_t name, slice_t client_id, bool must_be_durable,
                                subscription_t **subscription_p)
{
    size_t count = 0;
    LIST_EACH (subscription_t, subscription, &engine->binding->subscriptions, link) {
        const subscription_key_t *key = &subscription->definition.key;
        if (!slice_is(name, key->name) || (client_id.data && !slice_is(client_id, key->client_id)))
            continue;
        if (key->is_durable ||
            (!must_be_durable && !subscription_find(engine, &(subscription_key_t){key->name, key->client_id, true}))) {
            *subscription_p = subscription;
            count++;
        }
    }
    if (count == 0)
        return error_set(ZJMS_ENOTFOUND, "there is no such %ssubscription; \"zjms-admin subscription list\" shows them",
                         must_be_durable ? "durable " : "");
    if (count > 1)
        return error_set(ZJMS_EINVAL, "%zu subscriptions have that name; give the client id, or an empty one for none",
                         count);
    return ZJMS_OK;
}

zjms_err_t request_find_subscription(const admin_request_t *self, bool must_be_durable, queue_t **queue_p)
{
    subscription_t *found;
    zjms_err_t err = subscription_look_up(self->engine, request_argument(self, "name"),
                                          request_argument(self, "client_id"), must_be_durable, &found);
    *queue_p = err == ZJMS_OK ? found->queue : NULL;
    if (err != ZJMS_OK || *queue_p)
        return err;
    return relay_command(self->client, self->command, self->fields, host_open(self->engine, found->owner));
}
