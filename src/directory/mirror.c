#include "directory/mirror.h"

#include <czmq.h>

#include "base/clock.h"
#include "base/list.h"
#include "base/numbers.h"
#include "base/pack.h"
#include "registry/digest.h"
#include "registry/joined.h"
#include "registry/lock.h"
#include "registry/subscriber.h"
#include "wire/topic.h"

static const registry_kind_t kinds[] = {REGISTRY_SUBSCRIBERS, REGISTRY_TEMPORARIES, REGISTRY_CLIENT_IDS,
                                        REGISTRY_END_RECORDS};

enum { KIND_COUNT = COUNT_OF(kinds), END_RECORD_REVIEW_MS = 10000, END_RECORD_REVIEWS = 30 };

typedef struct {
    list_t link;
    uid128_t connection;
    bool was_seen;
    unsigned reviews; /* of an end record, since its subscriber last timed out */
    slice_t key;
    slice_t value;
    char bytes[];
} local_record_t;

/* This host's records of one kind. */
typedef struct {
    registry_kind_t kind;
    uint64_t generation;
    list_t records;
    zhashx_t *by_digest;
    buffer_t *changes; /* during a scan */
} record_set_t;

struct mirror {
    const home_t *home;
    record_set_t record_sets[KIND_COUNT];
    int64_t review_ms;
};

mirror_t *mirror_new(const home_t *home)
{
    mirror_t *self = zmalloc(sizeof *self);
    self->home = home;
    for (size_t i = 0; i < KIND_COUNT; i++) {
        self->record_sets[i] = (record_set_t){.kind = kinds[i], .generation = UINT64_MAX, .by_digest = zhashx_new()};
        list_init(&self->record_sets[i].records);
    }
    return self;
}

void mirror_destroy(mirror_t **self_p)
{
    mirror_t *self = *self_p;
    for (size_t i = 0; self && i < KIND_COUNT; i++) {
        LIST_EACH (local_record_t, local, &self->record_sets[i].records, link)
            free(local);
        zhashx_destroy(&self->record_sets[i].by_digest);
    }
    free(self);
    *self_p = NULL;
}

static void pack_change(buffer_t *out, registry_kind_t kind, slice_t key, slice_t value)
{
    pack_uint(out, kind);
    pack_bin(out, key.data, key.size);
    if (value.data)
        pack_bin(out, value.data, value.size);
    else
        pack_nil(out);
}

static void forget(record_set_t *record_set, local_record_t *local)
{
    zhashx_delete(record_set->by_digest, digest_of(local->key).text);
    list_remove(&local->link);
    free(local);
}

static uid128_t addressee_of(slice_t end_record_key)
{
    uid128_t subscriber = {0};
    memcpy(subscriber.bytes, end_record_key.data, MIN(end_record_key.size, (size_t)UID_SIZE));
    return subscriber;
}

static zjms_err_t note_record(void *user, const record_t *record)
{
    record_set_t *record_set = user;
    /*
     * An end record names its subscriber's connection, so those for other hosts have none. Other kinds are the reverse.
     */
    if (uid_is_none(record->connection) != (record_set->kind == REGISTRY_END_RECORDS))
        return ZJMS_OK;
    local_record_t *local = zhashx_lookup(record_set->by_digest, digest_of(record->key).text);
    if (!local || !slice_equals(local->value, record->value)) {
        if (local)
            forget(record_set, local);
        local = zmalloc(sizeof *local + record->key.size + record->value.size);
        local->key = (slice_t){memcpy(local->bytes, record->key.data, record->key.size), record->key.size};
        local->value = (slice_t){memcpy(local->bytes + local->key.size, record->value.data, record->value.size),
                                 record->value.size};
        list_append(&record_set->records, &local->link);
        zhashx_insert(record_set->by_digest, digest_of(local->key).text, local);
        pack_change(record_set->changes, record_set->kind, local->key, local->value);
    }
    local->connection = record->connection;
    local->was_seen = true;
    return ZJMS_OK;
}

/* A process that dies changes no file, so its lock must be checked. */
static bool is_current(const home_t *home, const record_set_t *record_set)
{
    if (registry_generation(home, record_set->kind) != record_set->generation)
        return false;
    LIST_EACH (local_record_t, local, &record_set->records, link)
        if (record_set->kind != REGISTRY_END_RECORDS && !connection_is_alive(home, local->connection))
            return false;
    return true;
}

static void scan_record_set(const home_t *home, record_set_t *record_set)
{
    uint64_t generation = registry_generation(home, record_set->kind);
    LIST_EACH (local_record_t, local, &record_set->records, link)
        local->was_seen = false;
    /* A record that could not be read must not be reported as removed. */
    if (record_each(home, record_set->kind, note_record, record_set) != ZJMS_OK)
        return;
    record_set->generation = generation;
    LIST_EACH (local_record_t, local, &record_set->records, link) {
        if (local->was_seen)
            continue;
        pack_change(record_set->changes, record_set->kind, local->key, (slice_t){0});
        forget(record_set, local);
    }
}

/* No lock owns an end record. It is removed with its subscriber, or some minutes after that answers again. */
static void review_end_records(mirror_t *self, record_set_t *record_set)
{
    if (clock_boot_ms() < self->review_ms)
        return;
    self->review_ms = clock_boot_ms() + END_RECORD_REVIEW_MS;
    LIST_EACH (local_record_t, local, &record_set->records, link) {
        uid128_t subscriber = addressee_of(local->key);
        local->reviews = subscriber_unresponsive_read(self->home, subscriber) == NEVER ? local->reviews + 1 : 0;
        if (local->reviews > END_RECORD_REVIEWS || !subscriber_record_exists(self->home, subscriber))
            record_remove(self->home, REGISTRY_END_RECORDS, local->key);
    }
}

void mirror_scan(mirror_t *self, buffer_t *records)
{
    for (size_t i = 0; i < KIND_COUNT; i++) {
        self->record_sets[i].changes = records;
        if (kinds[i] == REGISTRY_END_RECORDS)
            review_end_records(self, &self->record_sets[i]);
        if (!is_current(self->home, &self->record_sets[i]))
            scan_record_set(self->home, &self->record_sets[i]);
    }
}

void mirror_list(mirror_t *self, buffer_t *records)
{
    for (size_t i = 0; i < KIND_COUNT; i++)
        LIST_EACH (local_record_t, local, &self->record_sets[i].records, link)
            pack_change(records, kinds[i], local->key, local->value);
}

bool mirror_is_empty(const mirror_t *self)
{
    for (size_t i = 0; i < KIND_COUNT; i++)
        if (!list_is_empty(&self->record_sets[i].records))
            return false;
    return true;
}

/* Store it like a local end record, which its subscriber then reads and removes. A duplicate does no harm. */
static zjms_err_t deliver_end_record(const home_t *home, record_t end_record)
{
    uid128_t id = addressee_of(end_record.key);
    buffer_t storage = {0};
    record_t subscriber;
    if (end_record.value.data &&
        record_get(home, REGISTRY_SUBSCRIBERS, uid_slice(&id), &storage, &subscriber) == ZJMS_OK)
        end_record.connection = subscriber.connection;
    buffer_free(&storage);
    if (uid_is_none(end_record.connection))
        return ZJMS_OK;
    zjms_err_t err = record_put(home, REGISTRY_END_RECORDS, &end_record);
    subscriber_count_end_record(home, id);
    return err;
}

/* The subscriber's host did not know of this one, so it cannot tell that anything was missed. */
static zjms_err_t report_unjoined_publishes(const home_t *home, slice_t subscriber)
{
    const uid128_t key[] = {addressee_of(subscriber), home_host(home)};
    buffer_t mark = {0};
    topic_head_pack(&mark,
                    &(topic_head_t){.verb = TOPIC_MARK, .publisher = key[1], .ask = TOPIC_ASK_END, .is_remote = true});
    record_t record = {.key = {(const char *)key, sizeof key}, .value = buffer_slice(&mark)};
    zjms_err_t err = mark.failed ? error_no_memory() : record_put(home, REGISTRY_END_RECORDS, &record);
    buffer_free(&mark);
    return err;
}

static zjms_err_t apply_change(const home_t *home, registry_kind_t kind, const record_t *record)
{
    if (kind == REGISTRY_END_RECORDS)
        return deliver_end_record(home, *record);
    buffer_t storage = {0};
    record_t old;
    bool exists = record_get(home, kind, record->key, &storage, &old) == ZJMS_OK;
    bool is_local = exists && !uid_is_none(old.connection);
    bool is_theirs = exists && !is_local && uid_equals(old.host, record->host);
    bool is_same = is_theirs && slice_equals(old.value, record->value);
    buffer_free(&storage);
    if (!record->value.data)
        return is_theirs ? record_remove(home, kind, record->key) : ZJMS_OK;
    return is_local || is_same ? ZJMS_OK : record_put(home, kind, record);
}

typedef struct {
    const home_t *home;
    registry_kind_t kind;
    uid128_t origin;
    zhashx_t *kept; /* or NULL for none */
} pruning_t;

static zjms_err_t prune(void *user, const record_t *record)
{
    const pruning_t *pruning = user;
    if (!uid_is_none(record->connection) ||
        (!uid_is_none(pruning->origin) && !uid_equals(record->host, pruning->origin)) ||
        (pruning->kept && zhashx_lookup(pruning->kept, digest_of(record->key).text)))
        return ZJMS_OK;
    return record_remove(pruning->home, pruning->kind, record->key);
}

static zjms_err_t apply_kind(const home_t *home, registry_kind_t kind, uid128_t origin, bool whole, slice_t records)
{
    pruning_t pruning = {home, kind, origin, whole ? zhashx_new() : NULL};
    bool has_missed = whole && kind == REGISTRY_SUBSCRIBERS && home_has_unjoined_publishes(home);
    zjms_err_t err = ZJMS_OK;
    for (scan_t scan = scan_of(records); scan_more(&scan) && err == ZJMS_OK;) {
        bool is_wanted = scan_uint(&scan) == kind;
        record_t record = {.key = scan_bin(&scan), .host = origin};
        record.value = scan_nil(&scan) ? (slice_t){0} : scan_bin(&scan);
        if (scan.failed)
            err = error_set(ZJMS_EPROTOCOL, "another host's live records are malformed");
        else if (is_wanted && has_missed && !record_exists(home, kind, record.key))
            err = report_unjoined_publishes(home, record.key);
        if (is_wanted && err == ZJMS_OK)
            err = apply_change(home, kind, &record);
        if (is_wanted && whole && err == ZJMS_OK)
            zhashx_insert(pruning.kept, digest_of(record.key).text, &pruning);
    }
    if (whole && err == ZJMS_OK)
        err = record_each(home, kind, prune, &pruning);
    zhashx_destroy(&pruning.kept);
    return err;
}

zjms_err_t mirror_apply(const home_t *home, uid128_t origin, bool whole, slice_t records)
{
    zjms_err_t err = ZJMS_OK;
    for (size_t i = 0; i < KIND_COUNT && err == ZJMS_OK; i++)
        err = apply_kind(home, kinds[i], origin, whole, records);
    return err;
}

void mirror_drop_client_ids(const home_t *home, uid128_t origin)
{
    record_each(home, REGISTRY_CLIENT_IDS, prune, &(pruning_t){home, REGISTRY_CLIENT_IDS, origin, NULL});
}
