#include "registry/subscription.h"

#include "base/pack.h"
#include "registry/subscriber.h"

enum { SUBSCRIPTION_FIELDS = 11, SUBSCRIPTION_LEAST_FIELDS = 8 };
/* The entry of the generations that holds the number of subscriptions. */
enum { EXPECTED_COUNT = HOME_GENERATIONS - 2 };

void subscription_record_pack(buffer_t *out, const subscription_record_t *subscription)
{
    pack_array(out, SUBSCRIPTION_FIELDS);
    pack_str(out, subscription->topic);
    pack_str(out, subscription->selector);
    pack_bool(out, subscription->no_local);
    pack_uint(out, subscription->kind);
    pack_str(out, subscription->name);
    pack_str(out, subscription->client_id);
    pack_uid(out, subscription->owner);
    pack_bool(out, subscription->is_reassigned);
    pack_bool(out, subscription->is_pending);
    pack_bool(out, subscription->has_late_hosts);
    pack_str(out, subscription->user);
}

bool subscription_record_parse(const record_t *record, subscription_record_t *subscription)
{
    scan_t scan = scan_of(record->value);
    subscription->key = record->key;
    uint32_t later_fields = scan_fields(&scan, SUBSCRIPTION_LEAST_FIELDS);
    subscription->topic = scan_str(&scan);
    subscription->selector = scan_str_or_nil(&scan);
    subscription->no_local = scan_bool(&scan);
    subscription->kind = (subscription_kind_t)scan_uint_up_to(&scan, SUBSCRIPTION_SHARED_DURABLE);
    subscription->name = scan_str_or_nil(&scan);
    subscription->client_id = scan_str_or_nil(&scan);
    subscription->owner = scan_uid(&scan);
    subscription->is_reassigned = scan_bool(&scan);
    subscription->is_pending = later_fields > 0 && scan_bool(&scan);
    subscription->has_late_hosts = later_fields > 1 && scan_bool(&scan);
    subscription->user = later_fields > 2 ? scan_str_or_nil(&scan) : (slice_t){0};
    return !scan.failed && topic_is_usable(subscription->topic);
}

uint64_t subscriptions_expected(const home_t *home)
{
    return atomic_load(&home->generations[EXPECTED_COUNT]);
}

zjms_err_t subscriptions_expect(const home_t *home, uint64_t count)
{
    if (count == subscriptions_expected(home))
        return ZJMS_OK;
    zjms_err_t err = home_set_generation(home, EXPECTED_COUNT, count);
    return err == ZJMS_OK ? home_raise_generation(home, REGISTRY_SUBSCRIPTIONS) : err;
}
