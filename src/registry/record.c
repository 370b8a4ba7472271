#include "registry/record.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/pack.h"
#include "registry/digest.h"
#include "registry/lock.h"
#include "registry/subscriber.h"

enum { FILE_FIELDS = 3, BODY_FIELDS = 4, RECORD_NAME_SIZE = 96 };
/* The last of the generations counts the writes of records that can die. */
enum { WRITE_COUNTER = HOME_GENERATIONS - 1, WRITES_BETWEEN_SWEEPS = 128 };

static const struct {
    const char *folder;
    bool durable;
} kinds[REGISTRY_KIND_COUNT] = {
    [REGISTRY_SUBSCRIBERS] = {"registry/subscribers", false},
    [REGISTRY_SUBSCRIPTIONS] = {"registry/subscriptions", true},
    [REGISTRY_TEMPORARIES] = {"registry/temporaries", false},
    [REGISTRY_END_RECORDS] = {"registry/farewells", false},
    [REGISTRY_NAMES] = {"registry/names", true},
    [REGISTRY_TOPICS] = {"registry/topics", true},
    [REGISTRY_MEMBERS] = {"registry/members", false},
    [REGISTRY_CLIENT_IDS] = {"registry/client-ids", false},
    [REGISTRY_CAUGHT_UP] = {"registry/caught-up", false},
};

typedef struct {
    char text[RECORD_NAME_SIZE];
} record_name_t;

static record_name_t name_in(registry_kind_t kind, const char *file)
{
    record_name_t name;
    snprintf(name.text, sizeof name.text, "%s/%.*s", kinds[kind].folder, 2 * DIGEST_SIZE, file);
    return name;
}

static record_name_t name_of(registry_kind_t kind, slice_t key)
{
    return name_in(kind, digest_of(key).text);
}

void record_pack(buffer_t *out, const record_t *record)
{
    buffer_t body = {0};
    pack_array(&body, BODY_FIELDS);
    pack_bin(&body, record->key.data, record->key.size);
    pack_uid(&body, record->host);
    pack_uid(&body, record->connection);
    if (record->value.size == 0)
        pack_nil(&body);
    buffer_append(&body, record->value.data, record->value.size);

    pack_array(out, FILE_FIELDS);
    pack_uint(out, REGISTRY_VERSION);
    pack_bin(out, body.data, body.size);
    pack_bin(out, digest_of(buffer_slice(&body)).bytes, DIGEST_SIZE);
    out->failed |= body.failed;
    buffer_free(&body);
}

zjms_err_t record_parse(slice_t file, record_t *record)
{
    scan_t scan = scan_of(file);
    scan_fields(&scan, FILE_FIELDS);
    uint64_t version = scan_uint(&scan);
    slice_t body = scan_bin(&scan);
    slice_t checksum = scan_bin(&scan);
    if (scan.failed || version == 0 || !slice_equals(checksum, (slice_t){(char *)digest_of(body).bytes, DIGEST_SIZE}))
        return error_set(ZJMS_ECORRUPT, "the record is damaged");
    if (version > REGISTRY_VERSION)
        return error_set(ZJMS_EPROTOCOL, "the record has version %" PRIu64 ", which needs a newer zjms", version);
    scan = scan_of(body);
    scan_fields(&scan, BODY_FIELDS);
    record->key = scan_bin(&scan);
    record->host = scan_uid(&scan);
    record->connection = scan_uid(&scan);
    record->value = scan_skip(&scan, 1);
    return scan.failed ? error_set(ZJMS_ECORRUPT, "the record is malformed") : ZJMS_OK;
}

/* Returns the `outcome` of the change, unless readers cannot be told of it. */
static zjms_err_t announce_change(const home_t *home, registry_kind_t kind, zjms_err_t outcome)
{
    zjms_err_t err = home_raise_generation(home, kind);
    return err != ZJMS_OK ? err : outcome;
}

static void count_write(const home_t *home)
{
    if (home_raise_generation(home, WRITE_COUNTER) == ZJMS_OK &&
        atomic_load(&home->generations[WRITE_COUNTER]) % WRITES_BETWEEN_SWEEPS == 0)
        registry_sweep(home);
}

static zjms_err_t put(const home_t *home, registry_kind_t kind, const record_t *record, bool is_synced)
{
    buffer_t file = {0};
    record_pack(&file, record);
    zjms_err_t err = ZJMS_OK;
    if (file.failed)
        err = error_no_memory();
    else if (file.size > REGISTRY_MAX_RECORD_SIZE + (kind == REGISTRY_END_RECORDS ? REGISTRY_MAX_TAIL_SIZE : 0))
        err =
            error_set(ZJMS_ETOOLARGE, "the record has %zu bytes; the limit is %d", file.size, REGISTRY_MAX_RECORD_SIZE);
    else
        err = home_write_file(home, name_of(kind, record->key).text, buffer_slice(&file), is_synced);
    buffer_free(&file);
    /* Announce it even after a failure, since the file may have been replaced and only its sync failed. */
    err = announce_change(home, kind, err);
    if (err == ZJMS_OK && !kinds[kind].durable)
        count_write(home);
    return err;
}

zjms_err_t record_put(const home_t *home, registry_kind_t kind, const record_t *record)
{
    return put(home, kind, record, kinds[kind].durable);
}

zjms_err_t record_put_unsynced(const home_t *home, registry_kind_t kind, const record_t *record)
{
    return put(home, kind, record, false);
}

zjms_err_t record_remove_unsynced(const home_t *home, registry_kind_t kind, slice_t key)
{
    return announce_change(home, kind, home_remove_file(home, name_of(kind, key).text, false));
}

static zjms_err_t remove_file(const home_t *home, registry_kind_t kind, const record_name_t *name)
{
    return announce_change(home, kind, home_remove_file(home, name->text, kinds[kind].durable));
}

zjms_err_t record_remove(const home_t *home, registry_kind_t kind, slice_t key)
{
    record_name_t name = name_of(kind, key);
    return remove_file(home, kind, &name);
}

bool record_exists(const home_t *home, registry_kind_t kind, slice_t key)
{
    return faccessat(home->fd, name_of(kind, key).text, F_OK, 0) == 0 || errno != ENOENT;
}

static zjms_err_t load(const home_t *home, const record_name_t *name, buffer_t *storage, record_t *record)
{
    buffer_clear(storage);
    zjms_err_t err = home_read_file(home, name->text, REGISTRY_MAX_RECORD_SIZE + REGISTRY_MAX_TAIL_SIZE, storage);
    if (err != ZJMS_OK)
        return err == ZJMS_ETOOLARGE ? ZJMS_ECORRUPT : err;
    err = record_parse(buffer_slice(storage), record);
    return err == ZJMS_OK ? ZJMS_OK : error_set(err, "%s/%s: %s", home->path, name->text, zjms_error_detail());
}

static bool is_dead(const home_t *home, const record_t *record)
{
    return !uid_is_none(record->connection) && !connection_is_alive(home, record->connection);
}

zjms_err_t record_get(const home_t *home, registry_kind_t kind, slice_t key, buffer_t *storage, record_t *record)
{
    record_name_t name = name_of(kind, key);
    zjms_err_t err = load(home, &name, storage, record);
    if (err == ZJMS_OK && (!slice_equals(record->key, key) || is_dead(home, record)))
        return error_set(ZJMS_ENOTFOUND, "there is no such record in %s/%s", home->path, kinds[kind].folder);
    return err;
}

typedef struct {
    const home_t *home;
    registry_kind_t kind;
    bool (*is_known)(void *user, const char *file);
    record_visit_fn *visit;
    void *user;
    bool has_removed;
    buffer_t storage;
    failure_t unreadable;
} walk_t;

static zjms_err_t visit_file(void *user, const char *file)
{
    walk_t *walk = user;
    if (strlen(file) != (size_t)2 * DIGEST_SIZE || (walk->is_known && walk->is_known(walk->user, file)))
        return ZJMS_OK;
    record_name_t name = name_in(walk->kind, file);
    record_t record;
    zjms_err_t err = load(walk->home, &name, &walk->storage, &record);
    if (err == ZJMS_OK && !is_dead(walk->home, &record))
        return walk->visit ? walk->visit(walk->user, &record) : ZJMS_OK;

    uid128_t subscriber;
    if (err == ZJMS_OK && walk->kind == REGISTRY_SUBSCRIBERS && subscriber_id_of(&record, &subscriber))
        subscriber_record_remove(walk->home, subscriber);
    else if (err == ZJMS_OK || (err == ZJMS_ECORRUPT && !kinds[walk->kind].durable))
        remove_file(walk->home, walk->kind, &name);
    else if (err == ZJMS_ECORRUPT || err == ZJMS_EPROTOCOL)
        error_save(&walk->unreadable, err);
    else if (err != ZJMS_ENOTFOUND)
        return err;
    return ZJMS_OK;
}

static zjms_err_t walk_records(walk_t *walk)
{
    zjms_err_t err = home_each_file(walk->home, kinds[walk->kind].folder, visit_file, walk);
    buffer_free(&walk->storage);
    return err == ZJMS_OK && walk->unreadable.code != ZJMS_OK ? error_restore(&walk->unreadable) : err;
}

zjms_err_t record_each(const home_t *home, registry_kind_t kind, record_visit_fn *visit, void *user)
{
    return record_each_new(home, kind, NULL, visit, user);
}

zjms_err_t record_each_new(const home_t *home, registry_kind_t kind, bool (*is_known)(void *user, const char *file),
                           record_visit_fn *visit, void *user)
{
    return walk_records(&(walk_t){.home = home, .kind = kind, .is_known = is_known, .visit = visit, .user = user});
}

static zjms_err_t remove_if_empty(void *user, const char *file)
{
    walk_t *walk = user;
    record_name_t name = name_in(walk->kind, file);
    struct stat status;
    if (strlen(file) == (size_t)2 * DIGEST_SIZE && fstatat(walk->home->fd, name.text, &status, 0) == 0 &&
        status.st_size == 0)
        walk->has_removed |= remove_file(walk->home, walk->kind, &name) == ZJMS_OK;
    return ZJMS_OK;
}

bool record_remove_empty_files(const home_t *home, registry_kind_t kind)
{
    walk_t walk = {.home = home, .kind = kind};
    home_each_file(home, kinds[kind].folder, remove_if_empty, &walk);
    return walk.has_removed;
}

static zjms_err_t count_file(void *count, const char *file)
{
    *(size_t *)count += strlen(file) == (size_t)2 * DIGEST_SIZE;
    return ZJMS_OK;
}

size_t record_count_files(const home_t *home, registry_kind_t kind)
{
    size_t count = 0;
    home_each_file(home, kinds[kind].folder, count_file, &count);
    return count;
}

void registry_sweep(const home_t *home)
{
    for (registry_kind_t kind = 0; kind < REGISTRY_KIND_COUNT; kind++)
        if (!kinds[kind].durable)
            record_each(home, kind, NULL, NULL);
    subscriber_files_sweep(home);
}
