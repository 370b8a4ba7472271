/*
 * An entry is stored under its kind as a letter and its key, with its writer's id in between where hosts write side by
 * side. The logical clock has a record of its own, because the entry with the highest version may be forgotten.
 */
#include "directory/catalog.h"

#include <czmq.h>

#include "base/list.h"
#include "base/numbers.h"
#include "base/pack.h"

#define CLOCK_KEY "#clock"

typedef struct held {
    list_t link;
    list_t changed_link;
    struct held *rival; /* the next with the same kind and key, from another writer */
    bool is_confirmed;
    entry_t entry;
    char bytes[];
} held_t;

struct catalog {
    uid128_t host;
    uint64_t clock;
    zhashx_t *index; /* kind and key -> the first of its rivals */
    list_t kinds[ENTRY_KIND_END];
    list_t changed;
};

typedef struct {
    char text[1 + UID_TEXT_SIZE + ENTRY_MAX_KEY_SIZE + 1];
} key_text_t;

static key_text_t key_text(entry_kind_t kind, const char *writer, slice_t key)
{
    key_text_t result;
    snprintf(result.text, sizeof result.text, "%c%s%.*s", 'A' + (int)kind, writer, SLICE_ARGS(key));
    return result;
}

static held_t *first_rival(const catalog_t *self, entry_kind_t kind, slice_t key)
{
    return zhashx_lookup(self->index, key_text(kind, "", key).text);
}

/* What `entry` would take the place of. */
static held_t *find_place(const catalog_t *self, const entry_t *entry)
{
    held_t *held = first_rival(self, entry->kind, entry->key);
    while (held && entry_kind_is_per_writer(entry->kind) && !uid_equals(held->entry.writer, entry->writer))
        held = held->rival;
    return held;
}

static void forget(catalog_t *self, held_t *held)
{
    key_text_t key = key_text(held->entry.kind, "", held->entry.key);
    held_t *first = zhashx_lookup(self->index, key.text), **link = &first;
    while (*link != held)
        link = &(*link)->rival;
    *link = held->rival;
    if (first)
        zhashx_update(self->index, key.text, first);
    else
        zhashx_delete(self->index, key.text);
    list_remove(&held->link);
    list_remove(&held->changed_link);
    free(held);
}

/* `entry` may borrow from `replaced`. */
static held_t *hold(catalog_t *self, const entry_t *entry, held_t *replaced)
{
    held_t *held = zmalloc(sizeof *held + entry->key.size + entry->value.size);
    held->entry = *entry;
    held->entry.key.data = memcpy(held->bytes, entry->key.data, entry->key.size);
    if (entry->value.data)
        held->entry.value.data = memcpy(held->bytes + entry->key.size, entry->value.data, entry->value.size);
    if (replaced)
        forget(self, replaced);
    entry = &held->entry;
    held->rival = first_rival(self, entry->kind, entry->key);
    zhashx_update(self->index, key_text(entry->kind, "", entry->key).text, held);
    list_append(&self->kinds[entry->kind], &held->link);
    self->clock = MAX(self->clock, entry->version);
    return held;
}

catalog_t *catalog_new(uid128_t host)
{
    catalog_t *self = zmalloc(sizeof *self);
    self->host = host;
    self->index = zhashx_new();
    for (size_t kind = 0; kind < ENTRY_KIND_END; kind++)
        list_init(&self->kinds[kind]);
    list_init(&self->changed);
    return self;
}

void catalog_destroy(catalog_t **self_p)
{
    catalog_t *self = *self_p;
    if (!self)
        return;
    for (size_t kind = 0; kind < ENTRY_KIND_END; kind++)
        LIST_EACH (held_t, held, &self->kinds[kind], link)
            free(held);
    zhashx_destroy(&self->index);
    free(self);
    *self_p = NULL;
}

uid128_t catalog_host(const catalog_t *self)
{
    return self->host;
}

zjms_err_t catalog_restore(catalog_t *self, slice_t key, slice_t value)
{
    scan_t scan = scan_of(value);
    entry_t entry;
    if (slice_is(key, CLOCK_KEY)) {
        uint64_t clock = scan_uint(&scan);
        self->clock = MAX(self->clock, clock);
    } else if (entry_scan(&scan, &entry)) {
        hold(self, &entry, find_place(self, &entry));
    }
    return scan.failed ? error_set(ZJMS_ECORRUPT, "a record of the directory in the store cannot be read") : ZJMS_OK;
}

void catalog_write(catalog_t *self, entry_kind_t kind, slice_t key, slice_t value)
{
    entry_t entry = {kind, key, self->host, self->clock + 1, value};
    held_t *held = find_place(self, &entry);
    if (!slice_equals(held ? held->entry.value : (slice_t){0}, value)) {
        held = hold(self, &entry, held);
        list_append(&self->changed, &held->changed_link);
    }
    if (held)
        held->is_confirmed = true;
}

bool catalog_merge(catalog_t *self, const entry_t *entry)
{
    held_t *held = find_place(self, entry);
    if (held && !entry_supersedes(entry, &held->entry))
        return false;
    list_append(&self->changed, &hold(self, entry, held)->changed_link);
    return true;
}

void catalog_delete_unconfirmed(catalog_t *self, entry_kind_t kind)
{
    LIST_EACH (held_t, held, &self->kinds[kind], link)
        if (!held->is_confirmed && uid_equals(held->entry.writer, self->host))
            catalog_write(self, kind, held->entry.key, (slice_t){0});
}

const entry_t *catalog_find(const catalog_t *self, entry_kind_t kind, slice_t key)
{
    const entry_t *best = NULL;
    for (const held_t *held = first_rival(self, kind, key); held; held = held->rival)
        if (held->entry.value.data && (!best || claim_beats(&held->entry, best)))
            best = &held->entry;
    return best;
}

void catalog_each(const catalog_t *self, entry_kind_t kind, void (*visit)(void *user, const entry_t *entry), void *user)
{
    LIST_EACH (held_t, held, &self->kinds[kind], link)
        visit(user, &held->entry);
}

static bool is_alone(const catalog_t *self)
{
    uid_text_t own_key = uid_text(self->host);
    LIST_EACH (held_t, member, &self->kinds[ENTRY_MEMBER], link)
        if (member->entry.value.data && !slice_is(member->entry.key, own_key.text))
            return false;
    return true;
}

static void pack_record(buffer_t *records, const char *key, const char *value, size_t size)
{
    pack_bin(records, key, strlen(key));
    if (value)
        pack_bin(records, value, size);
    else
        pack_nil(records);
}

void catalog_take_changes(catalog_t *self, buffer_t *records, buffer_t *entries)
{
    if (list_is_empty(&self->changed))
        return;
    bool keeps_tombstones = !is_alone(self);
    LIST_EACH (held_t, held, &self->changed, changed_link) {
        const entry_t *entry = &held->entry;
        size_t start = entries->size;
        entry_pack(entries, entry);
        bool is_kept = entry->value.data || keeps_tombstones;
        uid_text_t writer = entry_kind_is_per_writer(entry->kind) ? uid_text(entry->writer) : (uid_text_t){0};
        pack_record(records, key_text(entry->kind, writer.text, entry->key).text,
                    is_kept ? entries->data + start : NULL, entries->size - start);
        list_remove(&held->changed_link);
        if (!is_kept)
            forget(self, held);
    }
    buffer_t clock = {0};
    pack_uint(&clock, self->clock);
    pack_record(records, CLOCK_KEY, clock.data, clock.size);
    if (clock.failed || records->failed || entries->failed)
        abort();
    buffer_free(&clock);
}
