/*
 * What hosts tell each other about themselves in CLUSTER_DESCRIBE: their version and their destination settings. Each
 * host applies its own settings to the messages that it holds, so a difference is rarely meant.
 */
#include "dispatcher/mesh/mesh_state.h"

#include "config.h"

#include "base/config/listing.h"
#include "base/log.h"
#include "base/numbers.h"
#include "base/pack.h"
#include "base/utf8.h"
#include "wire/cluster_command.h"

/* A destination setting as it travels. The default has no pattern, and comes before the rules. */
typedef struct {
    slice_t pattern;
    slice_t key;
    slice_t value;
} described_t;

typedef struct {
    described_t *items;
    uint32_t count;
} description_t;

static bool is_printable(const described_t *item)
{
    return (!item->pattern.data ||
            ((name_is_queue(item->pattern) || name_is_topic(item->pattern)) && utf8_is_printable(item->pattern))) &&
           utf8_is_printable(item->key) && utf8_is_printable(item->value);
}

/* One that is malformed is empty. */
static description_t description_scan(const buffer_t *packed)
{
    scan_t scan = scan_of(buffer_slice(packed));
    uint32_t count = scan_array(&scan);
    description_t self = {.count = count <= packed->size ? count : 0};
    self.items = zmalloc((self.count + (size_t)1) * sizeof *self.items);
    for (uint32_t i = 0; i < self.count; i++) {
        described_t *item = &self.items[i];
        uint32_t extra = scan_fields(&scan, 3);
        item->pattern = scan_str_or_nil(&scan);
        item->key = scan_str(&scan);
        item->value = scan_str(&scan);
        scan_skip(&scan, extra);
        if (scan.failed || !is_printable(item))
            self.count = 0;
    }
    return self;
}

/* The item that decides `subject`'s key for its destinations. NULL if the host's version has no such setting. */
static const described_t *find_deciding(const description_t *self, const described_t *subject)
{
    for (uint32_t i = self->count; i-- > 0;) {
        const described_t *item = &self->items[i];
        if (slice_equals(item->key, subject->key) &&
            (!item->pattern.data || (subject->pattern.data && name_matches(item->pattern, subject->pattern))))
            return item;
    }
    return NULL;
}

/* Compares what `subject`'s destinations get on each host, so rules that are only written differently agree. */
static void compare_item(mesh_member_t *member, const description_t sides[2], const described_t *subject,
                         zhashx_t *reported)
{
    const described_t *here = find_deciding(&sides[0], subject), *there = find_deciding(&sides[1], subject);
    if (!here || !there || slice_equals(here->value, there->value))
        return;
    slice_t pattern = subject->pattern;
    char *key = pattern.data ? zsys_sprintf("%.*s.%.*s.%.*s", NAME_PREFIX_SIZE - 1, pattern.data,
                                            SLICE_ARGS(name_bare(pattern)), SLICE_ARGS(subject->key))
                             : zsys_sprintf("%.*s", SLICE_ARGS(subject->key));
    if (zhashx_insert(reported, key, member) == 0) {
        const char *const names[] = {"host", "key", "here", "there"};
        const slice_t values[] = {{member->label, strlen(member->label)}, slice_of(key), here->value, there->value};
        pack_map(&member->differences, COUNT_OF(names));
        for (size_t i = 0; i < COUNT_OF(names); i++) {
            pack_text(&member->differences, names[i]);
            pack_str(&member->differences, values[i]);
        }
        member->difference_count++;
    }
    free(key);
}

static void compare(const mesh_t *mesh, mesh_member_t *member)
{
    buffer_t earlier = member->differences;
    member->differences = (buffer_t){0};
    member->difference_count = 0;
    if (!slice_equals(buffer_slice(&mesh->destination_settings), buffer_slice(&member->destination_settings))) {
        const description_t sides[2] = {description_scan(&mesh->destination_settings),
                                        description_scan(&member->destination_settings)};
        zhashx_t *reported = zhashx_new();
        for (int side = 0; side < 2; side++)
            for (uint32_t i = 0; i < sides[side].count; i++)
                compare_item(member, sides, &sides[side].items[i], reported);
        zhashx_destroy(&reported);
        free(sides[0].items);
        free(sides[1].items);
    }
    if (member->differences.failed)
        abort();
    if (member->difference_count > 0 && !slice_equals(buffer_slice(&earlier), buffer_slice(&member->differences)))
        log_warning("host %s has other destination settings than this host; zjms-admin status lists them",
                    member->label);
    else if (member->difference_count == 0 && earlier.size > 0)
        log_info("host %s now has the same destination settings as this host", member->label);
    buffer_free(&earlier);
}

void description_send(const mesh_t *mesh, host_link_t *link)
{
    buffer_t *out = peer_send_buffer(link->peer);
    command_pack(out, CLUSTER_DESCRIBE, 0, 2);
    pack_text(out, PACKAGE_VERSION);
    buffer_append(out, mesh->destination_settings.data, mesh->destination_settings.size);
}

void description_take(const mesh_t *mesh, mesh_member_t *member, scan_t *fields)
{
    slice_t version = scan_str(fields), packed = scan_skip(fields, 1);
    if (fields->failed || !utf8_is_printable(version))
        return;
    snprintf(member->version, sizeof member->version, "%.*s", SLICE_ARGS(version));
    buffer_clear(&member->destination_settings);
    buffer_append(&member->destination_settings, packed.data, packed.size);
    compare(mesh, member);
}

static void pack_destination_settings(const settings_t *settings, buffer_t *out)
{
    listing_t listing;
    if (listing_make(&listing, settings, (slice_t){0}) != ZJMS_OK)
        abort();
    size_t count = 0;
    for (size_t i = 0; i < listing.count; i++)
        count += listing.items[i].setting->scope == SETTING_FOR_DESTINATION;
    pack_array(out, count);
    for (const listing_item_t *item = listing.items; item < listing.items + listing.count; item++) {
        if (item->setting->scope != SETTING_FOR_DESTINATION)
            continue;
        pack_array(out, 3);
        pack_text(out, item->pattern);
        pack_text(out, item->setting->key);
        pack_text(out, item->value);
    }
    listing_free(&listing);
    if (out->failed)
        abort();
}

void mesh_set_settings(mesh_t *self, const settings_t *settings)
{
    buffer_clear(&self->destination_settings);
    pack_destination_settings(settings, &self->destination_settings);
    LIST_EACH (mesh_member_t, member, &self->members, link) {
        if (member->active_link)
            description_send(self, member->active_link);
        compare(self, member);
    }
}

uint32_t mesh_difference_count(const mesh_t *self)
{
    uint32_t count = 0;
    LIST_EACH (mesh_member_t, member, &self->members, link)
        count += member->is_gone ? 0 : member->difference_count;
    return count;
}

void mesh_pack_differences(const mesh_t *self, buffer_t *out)
{
    pack_array(out, mesh_difference_count(self));
    LIST_EACH (mesh_member_t, member, &self->members, link)
        if (!member->is_gone)
            buffer_append(out, member->differences.data, member->differences.size);
}
