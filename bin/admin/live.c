#include "admin/live.h"

#include "base/name.h"
#include "base/numbers.h"
#include "registry/names.h"
#include "registry/subscriber.h"
#include "registry/subscription.h"

typedef struct {
    const admin_t *admin;
    json_t *labels; /* by host id */
    json_t *rows;
} listing_t;

static zjms_err_t add_label(void *labels, const record_t *record)
{
    uid128_t host;
    member_t member;
    if (uid_parse(record->key, &host) && member_parse(record->value, &member))
        json_object_set_new(labels, uid_text(host).text, json_of_text(member.label));
    return ZJMS_OK;
}

static json_t *host_label(const listing_t *listing, uid128_t host)
{
    if (uid_is_none(host))
        return json_null();
    json_t *label = json_object_get(listing->labels, uid_text(host).text);
    return label ? json_incref(label) : json_string(uid_text(host).text);
}

static void add_counters(json_t *row, const home_t *home, const record_t *record, uid128_t subscriber)
{
    subscriber_counters_t counters;
    scan_t added = scan_of(record->value);
    scan_skip(&added, 1);
    bool is_local =
        home ? subscriber_counters_read(home, subscriber, &counters) : subscriber_counters_scan(&added, &counters);
    const struct {
        const char *column;
        uint64_t value;
    } stats[] = {
        {"publishers", counters.publishers},     {"waiting", counters.waiting}, {"received", counters.received},
        {"expired", counters.expired},           {"missed", counters.missed},   {"gaps", counters.gaps},
        {"unknown_gaps", counters.unknown_gaps},
    };
    for (size_t i = 0; i < COUNT_OF(stats); i++)
        json_object_set_new(row, stats[i].column, is_local ? json_integer((json_int_t)stats[i].value) : json_null());
    json_object_set_new(row, "relayed", is_local ? json_integer((json_int_t)counters.relayed) : json_null());
    /* A dispatcher sets it only to pass over its own publisher. */
    if (counters.relayed > 0)
        json_object_set_new(row, "no_local", json_false());
}

static zjms_err_t add_subscriber(void *user, const record_t *record)
{
    listing_t *listing = user;
    subscriber_record_t subscriber;
    if (!subscriber_record_parse(record, &subscriber))
        return ZJMS_OK; /* publishers pass over it too */
    json_t *row = json_object();
    json_object_set_new(row, "topic", json_of_text(name_bare(subscriber.topic)));
    json_object_set_new(row, "subscriber_id", json_string(uid_text(subscriber.id).text));
    json_object_set_new(row, "host", host_label(listing, subscriber.host));
    json_object_set_new(row, "pid", json_integer((json_int_t)subscriber.pid));
    json_object_set_new(row, "client_id", json_of_text(subscriber.client_id));
    json_object_set_new(row, "on_slow", json_string((const char *[]){"block", "drop", "conflate"}[subscriber.on_slow]));
    json_object_set_new(row, "no_local", json_boolean(subscriber.no_local));
    add_counters(row, listing->admin->home, record, subscriber.id);
    json_object_set_new(row, "selector", json_of_text(subscriber.selector));
    json_array_append_new(listing->rows, row);
    return ZJMS_OK;
}

zjms_err_t live_subscribers(admin_t *admin, json_t **rows_p)
{
    *rows_p = NULL;
    listing_t listing = {admin, json_object(), json_array()};
    zjms_err_t err = admin_each(admin, REGISTRY_MEMBERS, add_label, listing.labels);
    if (err == ZJMS_OK)
        err = admin_each(admin, REGISTRY_SUBSCRIBERS, add_subscriber, &listing);
    rows_sort(listing.rows, "topic", false);
    if (err == ZJMS_OK)
        *rows_p = json_incref(listing.rows);
    json_decref(listing.rows);
    json_decref(listing.labels);
    return err;
}

static const char *const SUMMED[] = {"waiting", "received", "missed", "gaps"};

/* `topics` is an object of rows by name. */
static json_t *topic_row(json_t *topics, slice_t bare_name)
{
    json_t *name = json_of_text(bare_name);
    json_t *row = json_object_get(topics, json_string_value(name));
    if (!row) {
        row = json_pack("{sO sb si si}", "name", name, "declared", false, "subscribers", 0, "subscriptions", 0);
        for (size_t i = 0; i < COUNT_OF(SUMMED); i++)
            json_object_set_new(row, SUMMED[i], json_integer(0));
        json_object_set_new(topics, json_string_value(name), row);
    }
    json_decref(name);
    return row;
}

static void add_to(json_t *row, const char *column, json_int_t amount)
{
    json_t *sum = json_object_get(row, column);
    json_integer_set(sum, json_integer_value(sum) + amount);
}

static zjms_err_t add_declared(void *topics, const record_t *record)
{
    if (name_is_topic(record->key))
        json_object_set_new(topic_row(topics, name_bare(record->key)), "declared", json_true());
    return ZJMS_OK;
}

static zjms_err_t add_subscription(void *topics, const record_t *record)
{
    subscription_record_t subscription;
    if (subscription_record_parse(record, &subscription))
        add_to(topic_row(topics, name_bare(subscription.topic)), "subscriptions", 1);
    return ZJMS_OK;
}

zjms_err_t live_topics(admin_t *admin, json_t **rows_p)
{
    json_t *topics = json_object();
    json_t *subscribers;
    json_t *row;
    *rows_p = NULL;
    zjms_err_t err = live_subscribers(admin, &subscribers);
    ROWS_EACH (row, subscribers) {
        json_t *topic = topic_row(topics, slice_of(row_text(row, "topic")));
        json_int_t relayed = json_integer_value(json_object_get(row, "relayed"));
        add_to(topic, "subscribers", MAX(relayed, 1));
        for (size_t i = 0; i < COUNT_OF(SUMMED); i++)
            add_to(topic, SUMMED[i], json_integer_value(json_object_get(row, SUMMED[i])));
    }
    if (err == ZJMS_OK)
        err = admin_each(admin, REGISTRY_TOPICS, add_declared, topics);
    if (err == ZJMS_OK)
        err = admin_each(admin, REGISTRY_SUBSCRIPTIONS, add_subscription, topics);
    if (err == ZJMS_OK) {
        const char *name;
        *rows_p = json_array();
        json_object_foreach (topics, name, row)
            json_array_append(*rows_p, row);
        rows_sort(*rows_p, "name", false);
    }
    json_decref(subscribers);
    json_decref(topics);
    return err;
}
