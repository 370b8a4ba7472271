#include "directory/projection.h"

#include "base/log.h"
#include "base/numbers.h"
#include "directory/mirror.h"
#include "registry/joined.h"
#include "registry/subscription.h"

/* Only dispatchers need claims and retirements, so those are not copied. */
static const struct {
    entry_kind_t entry;
    registry_kind_t registry;
} places[] = {
    {ENTRY_SUBSCRIPTION, REGISTRY_SUBSCRIPTIONS},
    {ENTRY_NAME, REGISTRY_NAMES},
    {ENTRY_TOPIC, REGISTRY_TOPICS},
    {ENTRY_MEMBER, REGISTRY_MEMBERS},
};

typedef struct {
    const home_t *home;
    const catalog_t *catalog;
    size_t place;
    zjms_err_t err;
} walk_t;

/* A non-durable subscription's record is not synced, so that a slow disk does not hold up the next one. */
static bool needs_sync(registry_kind_t kind, const record_t *record)
{
    subscription_record_t subscription;
    return kind != REGISTRY_SUBSCRIPTIONS || !subscription_record_parse(record, &subscription) ||
           subscription.kind != SUBSCRIPTION_SHARED;
}

static zjms_err_t project(const home_t *home, registry_kind_t kind, const entry_t *entry)
{
    buffer_t storage = {0};
    record_t old, record = {.key = entry->key, .host = entry->writer, .value = entry->value};
    bool has_old = record_get(home, kind, entry->key, &storage, &old) == ZJMS_OK;
    zjms_err_t err = ZJMS_OK;
    if (!entry->value.data)
        err = (!has_old || needs_sync(kind, &old) ? record_remove : record_remove_unsynced)(home, kind, entry->key);
    else if (!has_old || !uid_equals(old.host, record.host) || !slice_equals(old.value, record.value))
        err = (needs_sync(kind, &record) ? record_put : record_put_unsynced)(home, kind, &record);
    buffer_free(&storage);
    return err;
}

zjms_err_t project_ahead_of_store(const home_t *home, const entry_t *entry)
{
    bool existed = record_exists(home, REGISTRY_SUBSCRIPTIONS, entry->key);
    uint64_t others = less_or_zero(subscriptions_expected(home), existed);
    zjms_err_t err = entry->value.data ? ZJMS_OK : subscriptions_expect(home, others);
    if (err == ZJMS_OK)
        err = project(home, REGISTRY_SUBSCRIPTIONS, entry);
    return err == ZJMS_OK && entry->value.data ? subscriptions_expect(home, others + 1) : err;
}

/* A host that is gone has no live records. */
static zjms_err_t project_retirement(const home_t *home, const entry_t *entry)
{
    uid128_t host;
    if (entry->kind != ENTRY_RETIREMENT || !retirement_of(entry).is_gone || !uid_parse(entry->key, &host))
        return ZJMS_OK;
    return mirror_apply(home, host, true, slice_of(""));
}

static void count_entry(void *count, const entry_t *entry)
{
    *(size_t *)count += entry->value.data != NULL;
}

static size_t count_living(const catalog_t *catalog, entry_kind_t kind)
{
    size_t count = 0;
    catalog_each(catalog, kind, count_entry, &count);
    return count;
}

bool projection_lacks_files(const home_t *home, const catalog_t *catalog)
{
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        size_t others = record_exists(home, places[i].registry, slice_of(JOINING_SUBSCRIPTION_KEY)) &&
                        places[i].registry == REGISTRY_SUBSCRIPTIONS;
        if (record_count_files(home, places[i].registry) < count_living(catalog, places[i].entry) + others)
            return true;
    }
    return false;
}

zjms_err_t project_entries(const home_t *home, const catalog_t *catalog, slice_t entries)
{
    bool has_subscription = false;
    zjms_err_t err = ZJMS_OK;
    entry_t entry;
    for (scan_t scan = scan_of(entries); err == ZJMS_OK && scan_more(&scan) && entry_scan(&scan, &entry);) {
        err = project_retirement(home, &entry);
        for (size_t i = 0; i < COUNT_OF(places); i++)
            if (places[i].entry == entry.kind)
                err = project(home, places[i].registry, &entry);
        has_subscription |= entry.kind == ENTRY_SUBSCRIPTION;
    }
    if (err != ZJMS_OK || !has_subscription)
        return err;
    return subscriptions_expect(home, count_living(catalog, ENTRY_SUBSCRIPTION));
}

static void project_living(void *user, const entry_t *entry)
{
    walk_t *walk = user;
    if (walk->err == ZJMS_OK && entry->value.data)
        walk->err = project(walk->home, places[walk->place].registry, entry);
}

static zjms_err_t remove_stale(void *user, const record_t *record)
{
    const walk_t *walk = user;
    if (catalog_find(walk->catalog, places[walk->place].entry, record->key) ||
        (places[walk->place].entry == ENTRY_SUBSCRIPTION && slice_is(record->key, JOINING_SUBSCRIPTION_KEY)))
        return ZJMS_OK;
    return record_remove(walk->home, places[walk->place].registry, record->key);
}

zjms_err_t project_catalog(const home_t *home, const catalog_t *catalog)
{
    walk_t walk = {.home = home, .catalog = catalog};
    walk.err = subscriptions_expect(home, count_living(catalog, ENTRY_SUBSCRIPTION));
    for (; walk.place < COUNT_OF(places) && walk.err == ZJMS_OK; walk.place++) {
        catalog_each(catalog, places[walk.place].entry, project_living, &walk);
        if (walk.err == ZJMS_OK)
            walk.err = record_each(home, places[walk.place].registry, remove_stale, &walk);
        if (walk.err == ZJMS_ECORRUPT && places[walk.place].entry == ENTRY_SUBSCRIPTION &&
            record_remove_empty_files(home, REGISTRY_SUBSCRIPTIONS))
            walk.err = record_each(home, REGISTRY_SUBSCRIPTIONS, remove_stale, &walk);
        if (walk.err == ZJMS_ECORRUPT) {
            log_warning("%s; the store has no such record, so the file can be removed", zjms_error_detail());
            walk.err = ZJMS_OK;
        }
    }
    return walk.err;
}
