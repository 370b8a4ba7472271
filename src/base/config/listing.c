#include "base/config/listing.h"

#include <stdlib.h>

#include "base/config/settings_state.h"
#include "base/name.h"
#include "base/numbers.h"
#include "base/pack.h"

static bool add(listing_t *self, const setting_t *setting, const settings_t *values, const char *pattern,
                const char *source)
{
    buffer_t key = {0}, value = {0}, secret_value = {0};
    if (pattern)
        buffer_printf(&key, "%.*s.%s.", NAME_PREFIX_SIZE - 1, pattern, pattern + NAME_PREFIX_SIZE);
    buffer_printf(&key, "%s", setting->key);
    setting_print(setting, values, &value);
    setting_type_print(setting->type, (const char *)values + setting->offset, &secret_value);
    listing_item_t *item = self->by_key[self->count] = &self->items[self->count];
    *item = (listing_item_t){setting, pattern, key.data, value.data, secret_value.data, source ? source : "default"};
    self->count++;
    return !key.failed && !value.failed && !secret_value.failed;
}

static bool add_all(listing_t *self, const settings_t *settings)
{
    bool is_added = true;
    for (const setting_t *setting = setting_table; setting->key && is_added; setting++)
        if (setting->scope != SETTING_FOR_FACTORY || setting->offset == offsetof(settings_t, home))
            is_added = add(self, setting, settings, NULL, origin_of(settings, setting)->source);
    LIST_EACH (rule_t, rule, &loaded_of(settings)->rules, link)
        is_added =
            is_added && add(self, rule->setting, &(settings_t){.policy = rule->policy}, rule->pattern, rule->source);
    return is_added;
}

static bool add_for_destination(listing_t *self, const settings_t *settings, slice_t destination)
{
    const settings_t values = {.policy = settings_policy(settings, destination)};
    bool is_added = true;
    for (const setting_t *setting = setting_table; setting->key && is_added; setting++) {
        if (setting->scope != SETTING_FOR_DESTINATION)
            continue;
        const char *source = origin_of(settings, setting)->source;
        LIST_EACH (rule_t, rule, &loaded_of(settings)->rules, link)
            if (rule->setting == setting && name_matches(slice_of(rule->pattern), destination))
                source = rule->source;
        is_added = add(self, setting, &values, NULL, source);
    }
    return is_added;
}

static int compare_items(const void *left_p, const void *right_p)
{
    const listing_item_t *left = *(listing_item_t *const *)left_p, *right = *(listing_item_t *const *)right_p;
    int order = strcmp(left->key, right->key);
    return order != 0 ? order : (left > right) - (left < right);
}

zjms_err_t listing_make(listing_t *self, const settings_t *settings, slice_t destination)
{
    size_t most = setting_count;
    LIST_EACH (rule_t, rule, &loaded_of(settings)->rules, link)
        most++;
    *self = (listing_t){.items = calloc(most, sizeof(listing_item_t)), .by_key = calloc(most, sizeof(void *))};
    if (!self->items || !self->by_key ||
        !(destination.data ? add_for_destination(self, settings, destination) : add_all(self, settings)))
        return error_no_memory();
    qsort(self->by_key, self->count, sizeof(void *), compare_items);
    return ZJMS_OK;
}

void listing_free(listing_t *self)
{
    for (size_t i = 0; i < self->count; i++) {
        free(self->items[i].key);
        free(self->items[i].value);
        free(self->items[i].secret_value);
    }
    free(self->items);
    free(self->by_key);
    *self = (listing_t){0};
}

const listing_item_t *listing_find(const listing_t *self, const char *key)
{
    size_t low = 0, high = self->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(self->by_key[middle]->key, key) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low > 0 && strcmp(self->by_key[low - 1]->key, key) == 0 ? self->by_key[low - 1] : NULL;
}

static bool counts(const listing_t *self, const listing_item_t *item)
{
    return listing_find(self, item->key) == item;
}

static bool is_same(const listing_item_t *item, const listing_item_t *other)
{
    return other && strcmp(item->secret_value, other->secret_value) == 0;
}

static bool is_new(const listing_t *before, const listing_t *after, const listing_item_t *item)
{
    return counts(after, item) && !listing_find(before, item->key);
}

void listing_each_change(const listing_t *before, const listing_t *after, listing_change_fn *visit, void *user)
{
    for (const listing_item_t *item = before->items; item < before->items + before->count; item++) {
        const listing_item_t *other = listing_find(after, item->key);
        if (counts(before, item) && !is_same(item, other))
            visit(user, item, other);
    }
    for (const listing_item_t *item = after->items; item < after->items + after->count; item++)
        if (is_new(before, after, item))
            visit(user, NULL, item);
}

static void pack_row(buffer_t *out, const char *key, const char *value, const char *source, const char *pending)
{
    const char *const columns[][2] = {{"key", key}, {"value", value}, {"source", source}, {"pending", pending}};
    pack_map(out, COUNT_OF(columns));
    for (size_t i = 0; i < COUNT_OF(columns); i++) {
        pack_text(out, columns[i][0]);
        pack_text(out, columns[i][1]);
    }
}

void listing_pack(const listing_t *self, const listing_t *pending, buffer_t *out)
{
    if (!pending)
        pending = self;
    buffer_t rows = {0};
    size_t count = 0;
    for (const listing_item_t *item = self->items; item < self->items + self->count; item++) {
        if (!counts(self, item))
            continue;
        const listing_item_t *next = listing_find(pending, item->key);
        const char *next_value = next ? next->value : "(removed)";
        pack_row(&rows, item->key, item->value, item->source, is_same(item, next) ? NULL : next_value);
        count++;
    }
    for (const listing_item_t *item = pending->items; item < pending->items + pending->count; item++) {
        if (!is_new(self, pending, item))
            continue;
        pack_row(&rows, item->key, NULL, NULL, item->value);
        count++;
    }
    pack_array(out, count);
    buffer_append(out, rows.data, rows.size);
    out->failed |= rows.failed;
    buffer_free(&rows);
}
