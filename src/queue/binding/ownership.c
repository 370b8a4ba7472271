#include "queue/binding/ownership.h"

#include "queue/binding/state.h"

static zjms_err_t error_not_yours(const char *owner, const subscription_t *subscription)
{
    return error_set(
        ZJMS_ESECURITY,
        "user %.*s did not make subscription %.200s; use another name, or get a grant of manage on its topic",
        SLICE_ARGS(owner_name(owner)), subscription->definition.key.name);
}

zjms_err_t ownership_check(const client_t *client, const subscription_t *subscription)
{
    const client_user_t *user = client->user;
    if (!user || !subscription || text_equals(subscription->definition.user, user->owner) ||
        user->check(user->login, RIGHT_MANAGE, slice_of(subscription->definition.destination)) == ZJMS_OK)
        return ZJMS_OK;
    return error_not_yours(user->owner, subscription);
}

static zjms_err_t check_count(const client_t *client)
{
    uint64_t count = 0;
    LIST_EACH (subscription_t, subscription, &client->engine->binding->subscriptions, link)
        count += text_equals(subscription->definition.user, client->user->owner);
    return user_check_count(client->user, count, "subscriptions");
}

zjms_err_t ownership_claim(const client_t *client, definition_t *wants)
{
    if (client->host || !wants->key.name)
        return ZJMS_OK;
    const subscription_t *existing = client->user ? subscription_find(client->engine, &wants->key) : NULL;
    free(wants->user);
    wants->user = text_copy(slice_of(existing ? existing->definition.user : user_owner(client->user)));
    return existing || !client->user ? ownership_check(client, existing) : check_count(client);
}

zjms_err_t ownership_confirm(engine_t *engine, const definition_t *wants)
{
    const subscription_t *existing = wants->user ? subscription_find(engine, &wants->key) : NULL;
    return !existing || text_equals(existing->definition.user, wants->user) ? ZJMS_OK
                                                                            : error_not_yours(wants->user, existing);
}
