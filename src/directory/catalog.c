/*
 * An entry is stored under its kind as a letter, then its key. The logical clock has a record of its own, because the
 * entry with the highest version may be deleted.
 */
#include "directory/catalog.h"

#include <czmq.h>

#include "base/list.h"
#include "base/numbers.h"
#include "base/pack.h"

#define CLOCK_KEY "#clock"

/* The limit for one incarnation. Without it, clones that link to different hosts would correct each other for ever. */
enum { CORRECTIONS_MOST = 16 };

typedef struct {
    list_t link;
    list_t changed_link;
    bool is_confirmed;
    bool is_marked;
    entry_t entry;
    char bytes[];
} catalog_node_t;

struct catalog {
    uid128_t host;
    uint64_t clock;
    unsigned corrections;
    zhashx_t *index; /* by the key in the store */
    list_t kinds[ENTRY_KIND_END];
    list_t changed;
    buffer_t swept; /* the records that remove swept tombstones */
    /*
     * The versions of the claims that were swept lately. Another host may still have such a tombstone, and would ignore
     * a new claim that counted from 1.
     */
    zhashx_t *swept_versions;
};

typedef struct {
    char text[1 + ENTRY_MAX_KEY_SIZE + 1];
} key_text_t;

static key_text_t key_text(entry_kind_t kind, slice_t key)
{
    key_text_t result;
    snprintf(result.text, sizeof result.text, "%c%.*s", 'A' + (int)kind, SLICE_ARGS(key));
    return result;
}

static catalog_node_t *find(const catalog_t *self, entry_kind_t kind, slice_t key)
{
    return zhashx_lookup(self->index, key_text(kind, key).text);
}

static void forget(catalog_t *self, catalog_node_t *node)
{
    zhashx_delete(self->index, key_text(node->entry.kind, node->entry.key).text);
    list_remove(&node->link);
    list_remove(&node->changed_link);
    free(node);
}

/*
 * The new node takes the old one's place in the list, so a walk does not meet it twice. `entry` may point into the old
 * one.
 */
static catalog_node_t *insert(catalog_t *self, const entry_t *entry)
{
    catalog_node_t *node = zmalloc(sizeof *node + entry->key.size + entry->value.size);
    node->entry = *entry;
    node->entry.key.data = memcpy(node->bytes, entry->key.data, entry->key.size);
    if (entry->value.data)
        node->entry.value.data = memcpy(node->bytes + entry->key.size, entry->value.data, entry->value.size);
    entry = &node->entry;
    catalog_node_t *replaced = find(self, entry->kind, entry->key);
    list_append(replaced ? &replaced->link : &self->kinds[entry->kind], &node->link);
    if (replaced)
        forget(self, replaced);
    zhashx_insert(self->index, key_text(entry->kind, entry->key).text, node);
    if (entry->kind != ENTRY_CLAIM)
        self->clock = MAX(self->clock, entry->version);
    return node;
}

catalog_t *catalog_new(uid128_t host)
{
    catalog_t *self = zmalloc(sizeof *self);
    self->host = host;
    self->index = zhashx_new();
    self->swept_versions = zhashx_new();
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
        LIST_EACH (catalog_node_t, node, &self->kinds[kind], link)
            free(node);
    zhashx_destroy(&self->index);
    zhashx_destroy(&self->swept_versions);
    buffer_free(&self->swept);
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
        insert(self, &entry);
    }
    return scan.failed ? error_set(ZJMS_ECORRUPT, "a record of the directory in the store cannot be read") : ZJMS_OK;
}

static bool is_written(const catalog_t *self, const catalog_node_t *node, slice_t value)
{
    if (!node || !value.data)
        return !value.data && (!node || !node->entry.value.data);
    return uid_equals(node->entry.writer, self->host) && slice_equals(node->entry.value, value);
}

static uint64_t swept_version(const catalog_t *self, slice_t claim_key)
{
    const uint64_t *version = zhashx_lookup(self->swept_versions, key_text(ENTRY_CLAIM, claim_key).text);
    return version ? *version : 0;
}

void catalog_write(catalog_t *self, entry_kind_t kind, slice_t key, slice_t value)
{
    catalog_node_t *node = find(self, kind, key);
    if (!is_written(self, node, value)) {
        uint64_t last = kind != ENTRY_CLAIM ? self->clock : node ? node->entry.version : swept_version(self, key);
        node = insert(self, &(entry_t){kind, key, self->host, last + 1, value});
        list_append(&self->changed, &node->changed_link);
    }
    if (node)
        node->is_confirmed = true;
}

/* Whether a clone of this host overwrote this host's label and address before it was given a new identity. */
static bool was_written_by_clone(const catalog_t *self, const entry_t *entry, const entry_t *own)
{
    return entry->kind == ENTRY_MEMBER && slice_is(entry->key, uid_text(self->host).text) &&
           entry->version >= own->version && !slice_equals(entry->value, own->value);
}

bool catalog_merge(catalog_t *self, const entry_t *entry)
{
    const catalog_node_t *node = find(self, entry->kind, entry->key);
    entry_t correction;
    if (node && was_written_by_clone(self, entry, &node->entry) && self->corrections < CORRECTIONS_MOST) {
        self->corrections++;
        correction = node->entry;
        correction.version = MAX(self->clock, entry->version) + 1;
        entry = &correction;
    }
    if (node && !entry_supersedes(entry, &node->entry))
        return false;
    list_append(&self->changed, &insert(self, entry)->changed_link);
    return true;
}

void catalog_delete_unconfirmed(catalog_t *self, entry_kind_t kind)
{
    LIST_EACH (catalog_node_t, node, &self->kinds[kind], link)
        if (!node->is_confirmed && uid_equals(node->entry.writer, self->host))
            catalog_write(self, kind, node->entry.key, (slice_t){0});
}

const entry_t *catalog_find_any(const catalog_t *self, entry_kind_t kind, slice_t key)
{
    const catalog_node_t *node = find(self, kind, key);
    return node ? &node->entry : NULL;
}

const entry_t *catalog_find(const catalog_t *self, entry_kind_t kind, slice_t key)
{
    const entry_t *entry = catalog_find_any(self, kind, key);
    return entry && entry->value.data ? entry : NULL;
}

void catalog_each(const catalog_t *self, entry_kind_t kind, void (*visit)(void *user, const entry_t *entry), void *user)
{
    LIST_EACH (catalog_node_t, node, &self->kinds[kind], link)
        visit(user, &node->entry);
}

static bool is_alone(const catalog_t *self)
{
    uid_text_t own_key = uid_text(self->host);
    LIST_EACH (catalog_node_t, member, &self->kinds[ENTRY_MEMBER], link)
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

bool catalog_mark_tombstones(catalog_t *self)
{
    bool any = false;
    for (size_t kind = 0; kind < ENTRY_KIND_END; kind++)
        LIST_EACH (catalog_node_t, node, &self->kinds[kind], link)
            any |= node->is_marked = !node->entry.value.data;
    return any;
}

static void remember_version(catalog_t *self, const entry_t *claim)
{
    key_text_t key = key_text(ENTRY_CLAIM, claim->key);
    uint64_t *version = zmalloc(sizeof *version);
    *version = claim->version;
    zhashx_delete(self->swept_versions, key.text);
    zhashx_insert(self->swept_versions, key.text, version);
    zhashx_freefn(self->swept_versions, key.text, free);
}

void catalog_sweep_tombstones(catalog_t *self)
{
    enum { SWEPT_VERSIONS_KEPT = 4096 };
    if (zhashx_size(self->swept_versions) > SWEPT_VERSIONS_KEPT)
        zhashx_purge(self->swept_versions);
    for (size_t kind = 0; kind < ENTRY_KIND_END; kind++) {
        LIST_EACH (catalog_node_t, node, &self->kinds[kind], link) {
            if (!node->is_marked)
                continue;
            if (kind == ENTRY_CLAIM)
                remember_version(self, &node->entry);
            pack_record(&self->swept, key_text(node->entry.kind, node->entry.key).text, NULL, 0);
            forget(self, node);
        }
    }
}

void catalog_take_changes(catalog_t *self, buffer_t *records, buffer_t *entries)
{
    buffer_append(records, self->swept.data, self->swept.size);
    buffer_free(&self->swept);
    if (list_is_empty(&self->changed))
        return;
    bool keeps_tombstones = !is_alone(self);
    LIST_EACH (catalog_node_t, node, &self->changed, changed_link) {
        const entry_t *entry = &node->entry;
        size_t start = entries->size;
        entry_pack(entries, entry);
        bool is_kept = entry->value.data || keeps_tombstones;
        pack_record(records, key_text(entry->kind, entry->key).text, is_kept ? entries->data + start : NULL,
                    entries->size - start);
        list_remove(&node->changed_link);
        if (!is_kept)
            forget(self, node);
    }
    buffer_t clock = {0};
    pack_uint(&clock, self->clock);
    pack_record(records, CLOCK_KEY, clock.data, clock.size);
    if (clock.failed || records->failed || entries->failed)
        abort();
    buffer_free(&clock);
}
