#include "store/db/shared_bodies.h"

#include "store/util/checksum.h"

enum { CACHE_BITS = 12, ENTRY_OVERHEAD = 160 };

/* A damaged entry is never changed, so its body stays until the store is salvaged. */
typedef enum { ENTRY_MISSING, ENTRY_DAMAGED, ENTRY_SAVED, ENTRY_CHANGED } entry_state_t;

typedef struct {
    uint64_t id;
    int64_t references;
    int64_t body;
    uint32_t body_checksum;
    entry_state_t state;
} entry_t;

uint64_t shared_weight_of(const head_t *head)
{
    uint64_t weight = 0;
    for (uint32_t i = 0; i < head->part_count; i++) {
        uint64_t id = head_reference(head, i);
        weight += id != 0 ? id % 65521 + 1 : 0;
    }
    return weight;
}

uint32_t shared_body_checksum(uint64_t id, slice_t body)
{
    return checksum_bytes(checksum_numbers(0, &(int64_t){(int64_t)id}, 1), body);
}

static uint32_t entry_checksum(const entry_t *entry)
{
    const int64_t numbers[] = {(int64_t)entry->id, entry->references, entry->body, entry->body_checksum};
    return checksum_numbers(0, numbers, COUNT_OF(numbers));
}

static void save(database_t *database, entry_t *entry)
{
    if (entry->state != ENTRY_CHANGED)
        return;
    database_run(database, "REPLACE INTO shared VALUES (?, ?, ?, ?, ?)",
                 PARAMETERS(NUMBER(entry->id), NUMBER(entry->references), NUMBER(entry->body),
                            NUMBER(entry->body_checksum), NUMBER(entry_checksum(entry))));
    if (database_is_ok(database))
        entry->state = ENTRY_SAVED;
}

static entry_t load(database_t *database, uint64_t id)
{
    entry_t entry = {.id = id};
    sqlite3_stmt *row = database_query(database, "SELECT refs, body, body_checksum, checksum FROM shared WHERE id = ?",
                                       PARAMETERS(NUMBER(id)));
    if (database_step(database, row)) {
        entry.references = sqlite3_column_int64(row, 0);
        entry.body = sqlite3_column_int64(row, 1);
        entry.body_checksum = (uint32_t)sqlite3_column_int64(row, 2);
        entry.state = sqlite3_column_int64(row, 3) == entry_checksum(&entry) ? ENTRY_SAVED : ENTRY_DAMAGED;
        sqlite3_reset(row);
    }
    return entry;
}

/* Each id has one slot in the cache. Returns NULL if the database has failed. */
static entry_t *find(database_t *database, uint64_t id)
{
    buffer_t *cache = &database->shared;
    if (cache->size == 0) {
        if (!buffer_reserve(cache, sizeof(entry_t) << CACHE_BITS)) {
            database_fail(database, error_no_memory());
            return NULL;
        }
        cache->size = sizeof(entry_t) << CACHE_BITS;
        memset(cache->data, 0, cache->size);
    }
    entry_t *entry = (entry_t *)(void *)cache->data + (id * 0x9e3779b97f4a7c15U >> (64 - CACHE_BITS));
    if (entry->id != id && database_is_ok(database)) {
        save(database, entry);
        entry_t loaded = load(database, id);
        /* A reader may clear the failure and go on. A change that was not saved must then still be here. */
        if (database_is_ok(database))
            *entry = loaded;
    }
    return database_is_ok(database) ? entry : NULL;
}

bool shared_bodies_have(database_t *database, uint64_t id)
{
    const entry_t *entry = find(database, id);
    return entry && entry->state != ENTRY_MISSING;
}

uint64_t shared_bodies_references(database_t *database, uint64_t id)
{
    const entry_t *entry = find(database, id);
    return entry ? (uint64_t)entry->references : 0;
}

void shared_bodies_add(database_t *database, uint64_t id, slice_t body)
{
    entry_t *entry = find(database, id);
    database_run(database, "INSERT INTO bodies (run) VALUES (?1)", PARAMETERS(BLOB(body)));
    if (!entry || !database_is_ok(database))
        return;
    *entry =
        (entry_t){id, 0, sqlite3_last_insert_rowid(database->handle), shared_body_checksum(id, body), ENTRY_CHANGED};
    database->work += body.size + ENTRY_OVERHEAD;
}

slice_t shared_bodies_fetch(database_t *database, uint64_t id)
{
    const entry_t *entry = find(database, id);
    if (!entry || entry->state < ENTRY_SAVED)
        return (slice_t){0};
    sqlite3_stmt *row =
        database_query(database, "SELECT run FROM bodies WHERE id = ?1", PARAMETERS(NUMBER(entry->body)));
    slice_t body = database_step(database, row) ? column_blob(row, 0) : (slice_t){0};
    return body.data && shared_body_checksum(id, body) == entry->body_checksum ? body : (slice_t){0};
}

static void count_reference(void *user, uint64_t id, int change)
{
    database_t *database = user;
    entry_t *entry = find(database, id);
    if (!entry || entry->state < ENTRY_SAVED)
        return;
    entry->references += change;
    /* The body's overflow pages will be freed without being written. */
    database->work += entry->references == 0        ? DATABASE_PAGE_SIZE / 4
                      : entry->state == ENTRY_SAVED ? ENTRY_OVERHEAD
                                                    : 0;
    entry->state = ENTRY_CHANGED;
}

void shared_bodies_count(database_t *database, const head_t *head, live_t before, live_t after)
{
    head_compare_references(head, before, after, count_reference, database);
}

void shared_bodies_save(database_t *database)
{
    entry_t *entries = (entry_t *)(void *)database->shared.data;
    for (size_t i = 0; i < database->shared.size / sizeof *entries; i++)
        save(database, &entries[i]);
}

void shared_bodies_collect(database_t *database)
{
    if (database->shared.size == 0)
        return;
    shared_bodies_save(database);
    buffer_clear(&database->shared);
    database_run(database, "DELETE FROM bodies WHERE id IN (SELECT body FROM shared WHERE refs = 0)", NO_PARAMETERS);
    database_run(database, "DELETE FROM shared WHERE refs = 0", NO_PARAMETERS);
}
