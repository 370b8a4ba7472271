/* Settings as text, with where each came from, and the changes between two sets of them. */
#ifndef BASE_CONFIG_LISTING_H
#define BASE_CONFIG_LISTING_H

#include "base/config/setting.h"

typedef struct {
    const setting_t *setting;
    const char *pattern; /* the destinations of a rule, such as "queue:orders.>"; otherwise NULL */
    char *key;           /* as it is written in a file */
    char *value;         /* less its secrets */
    char *secret_value;  /* only for comparing */
    const char *source;  /* "default", "FILE, line N" or "environment NAME" */
} listing_item_t;

typedef struct {
    listing_item_t *items;
    size_t count;
    listing_item_t **by_key;
} listing_t;

/*
 * List every setting and then every rule, in the file's order. With a `destination`, list only the settings that apply
 * to it. The settings must outlive the listing. Call listing_free even after a failure.
 */
zjms_err_t listing_make(listing_t *self, const settings_t *settings, slice_t destination);
void listing_free(listing_t *self);
/* The last item with that key, which is the one that counts, or NULL. */
const listing_item_t *listing_find(const listing_t *self, const char *key);

/* `before` is NULL for a rule that was added, and `after` for one that was removed. */
typedef void listing_change_fn(void *user, const listing_item_t *before, const listing_item_t *after);
void listing_each_change(const listing_t *before, const listing_t *after, listing_change_fn *visit, void *user);

/*
 * Pack the rows of config.show, as an array of maps. `pending`, which may be NULL, lists what the file says now: each
 * row then also says what its value would become.
 */
void listing_pack(const listing_t *self, const listing_t *pending, buffer_t *out);

#endif
