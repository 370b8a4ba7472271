#include "registry/names.h"

#include "base/config/foreign.h"
#include "base/name.h"
#include "base/pack.h"
#include "base/utf8.h"
#include "registry/subscription.h"

const char *const built_in_factories[] = {"ConnectionFactory", "QueueConnectionFactory", "TopicConnectionFactory"};

zjms_err_t binding_check_name(slice_t name, zjms_binding_kind_t kind)
{
    if (name.size == 0)
        return error_set(ZJMS_EINVAL, "the name is empty");
    if (name.size > NAME_MAX_SIZE)
        return error_set(ZJMS_ETOOLARGE, "the name has %zu bytes; the limit is %d", name.size, NAME_MAX_SIZE);
    if (!utf8_is_printable(name))
        return error_set(ZJMS_EINVAL, "a name must be UTF-8 with no control characters");
    if (name_is_queue(name) || name_is_topic(name))
        return error_set(ZJMS_EINVAL,
                         "%.*s is already a destination's own name; choose a name that does not start with "
                         "queue: or topic:",
                         SLICE_ARGS(name));
    for (size_t i = 0; i < BUILT_IN_FACTORY_COUNT; i++)
        if (kind != ZJMS_BINDING_FACTORY && slice_is(name, built_in_factories[i]))
            return error_set(ZJMS_EINVAL, "%s is reserved for a connection factory", built_in_factories[i]);
    return ZJMS_OK;
}

void binding_pack(buffer_t *out, const binding_t *binding)
{
    pack_array(out, 2);
    pack_uint(out, binding->kind);
    pack_str(out, binding->target.data ? binding->target : slice_of(""));
}

bool binding_parse(slice_t value, binding_t *binding)
{
    scan_t scan = scan_of(value);
    scan_fields(&scan, 2);
    binding->kind = (zjms_binding_kind_t)scan_uint_up_to(&scan, ZJMS_BINDING_FACTORY);
    binding->target = scan_str(&scan);
    return !scan.failed && binding->kind >= ZJMS_BINDING_DESTINATION;
}

void member_pack(buffer_t *out, const member_t *member)
{
    pack_array(out, 2);
    pack_str(out, member->label);
    pack_str(out, member->endpoint);
}

bool member_parse(slice_t value, member_t *member)
{
    scan_t scan = scan_of(value);
    scan_fields(&scan, 2);
    member->label = scan_str(&scan);
    member->endpoint = scan_str_or_nil(&scan);
    return !scan.failed;
}

static zjms_err_t stop_at_topic(void *topic, const record_t *record)
{
    subscription_record_t subscription;
    bool is_found =
        subscription_record_parse(record, &subscription) && slice_equals(subscription.topic, *(slice_t *)topic);
    return is_found ? ZJMS_EEXISTS : ZJMS_OK;
}

bool topic_exists(const home_t *home, slice_t topic)
{
    return record_exists(home, REGISTRY_TOPICS, topic) ||
           record_each(home, REGISTRY_SUBSCRIPTIONS, stop_at_topic, &topic) == ZJMS_EEXISTS;
}

zjms_err_t topic_check_declared(const home_t *home, slice_t topic)
{
    buffer_t storage = {0};
    record_t record;
    zjms_err_t err = record_get(home, REGISTRY_TOPICS, topic, &storage, &record);
    buffer_free(&storage);
    if (err != ZJMS_ENOTFOUND)
        return err;
    return error_set(ZJMS_EDESTINATION,
                     "%.*s does not exist and auto_create is false; make it with zjms-admin topic "
                     "create",
                     SLICE_ARGS(topic));
}

zjms_err_t topic_check(const home_t *home, const settings_t *settings, slice_t destination)
{
    if (!name_is_topic(destination) || name_is_temporary(destination))
        return ZJMS_OK;
    policy_t policy = settings_policy(settings, destination);
    if (!policy.literal_names && foreign_meaning(destination) && !topic_exists(home, destination))
        return foreign_check(destination);
    if (policy.auto_create || name_has_wildcards(destination))
        return ZJMS_OK;
    return topic_check_declared(home, destination);
}
