#include "dispatcher/access/account.h"

#include "base/pack.h"
#include "queue/util/memory.h"

void accounts_init(accounts_t *self)
{
    *self = (accounts_t){map_by_text(), map_by_text()};
}

void accounts_free(accounts_t *self)
{
    for (account_t *account; (account = zhashx_first(self->by_id));) {
        zhashx_delete(self->by_id, account->id.text);
        for (size_t right = 0; right < RIGHT_COUNT; right++)
            zhashx_destroy(&account->grants[right]);
        zhashx_destroy(&account->queues_made);
        free(account->name);
        free(account->hash);
        free(account);
    }
    zhashx_destroy(&self->by_id);
    zhashx_destroy(&self->by_name);
}

static account_t *open_account(accounts_t *self, uid128_t id)
{
    account_t *account = zhashx_lookup(self->by_id, uid_text(id).text);
    if (account)
        return account;
    account = NEW(account_t);
    account->id = uid_text(id);
    for (size_t right = 0; right < RIGHT_COUNT; right++)
        account->grants[right] = must_have(zhashx_new());
    account->queues_made = must_have(zhashx_new());
    list_init(&account->logins);
    zhashx_insert(self->by_id, account->id.text, account);
    return account;
}

static account_change_t learn_name(accounts_t *self, const entry_t *entry, account_t **old_p)
{
    account_t *old = *old_p = zhashx_lookup(self->by_name, entry_name(entry).text);
    account_t *current = uid_is_none(user_of(entry)) ? NULL : open_account(self, user_of(entry));
    if (current == old)
        return ACCOUNT_KEEPS_ALL;
    if (old) {
        zhashx_delete(self->by_name, old->name);
        free(old->name);
        old->name = NULL;
    }
    if (current && !current->name) {
        current->name = text_copy(entry->key);
        zhashx_insert(self->by_name, current->name, current);
    }
    return old ? ACCOUNT_LOST_PASSWORD : ACCOUNT_KEEPS_ALL;
}

static account_change_t learn_password(account_t *account, const entry_t *entry)
{
    scan_t value = scan_of(entry->value);
    char *old = account->hash;
    account->hash = text_copy(scan_str(&value));
    bool is_same = text_equals(old, account->hash);
    free(old);
    return is_same ? ACCOUNT_KEEPS_ALL : ACCOUNT_LOST_PASSWORD;
}

static account_change_t learn_grant(account_t *account, const grant_t *grant)
{
    char *pattern = text_copy(grant->pattern);
    if (grant->is_given)
        zhashx_update(account->grants[grant->right], pattern, account);
    else
        zhashx_delete(account->grants[grant->right], pattern);
    free(pattern);
    return grant->is_given ? ACCOUNT_KEEPS_ALL : ACCOUNT_LOST_GRANT;
}

account_change_t accounts_learn(accounts_t *self, const entry_t *entry, account_t **account_p)
{
    uid128_t id;
    grant_t grant;
    if (entry->kind == ENTRY_USER)
        return learn_name(self, entry, account_p);
    if (entry->kind == ENTRY_PASSWORD && uid_parse(entry->key, &id))
        return learn_password(*account_p = open_account(self, id), entry);
    if (entry->kind == ENTRY_GRANT && grant_of(entry, &grant))
        return learn_grant(*account_p = open_account(self, grant.user), &grant);
    return ACCOUNT_KEEPS_ALL;
}

account_t *accounts_find(const accounts_t *self, slice_t name)
{
    account_t *account = map_find_text(self->by_name, name);
    return account && account->hash ? account : NULL;
}

static int compare_texts(const void *a, const void *b)
{
    return strcmp(a, b);
}

static void pack_patterns(zhashx_t *grants, buffer_t *out)
{
    zlistx_t *patterns = must_have(zhashx_keys(grants));
    zlistx_set_comparator(patterns, compare_texts);
    zlistx_sort(patterns);
    pack_array(out, zlistx_size(patterns));
    for (const char *pattern = zlistx_first(patterns); pattern; pattern = zlistx_next(patterns))
        pack_text(out, pattern);
    zlistx_destroy(&patterns);
}

void accounts_pack_rows(const accounts_t *self, buffer_t *out)
{
    pack_array(out, zhashx_size(self->by_name));
    for (const account_t *account = zhashx_first(self->by_name); account; account = zhashx_next(self->by_name)) {
        pack_map(out, 2 + RIGHT_COUNT);
        pack_text(out, "name");
        pack_text(out, account->name);
        pack_text(out, "connections");
        pack_uint(out, account->login_count);
        for (right_t right = 0; right < RIGHT_COUNT; right++) {
            pack_text(out, right_name(right));
            pack_patterns(account->grants[right], out);
        }
    }
}

static bool ends_in_rest_wildcard(slice_t name)
{
    slice_t bare = name_bare(name);
    return slice_is(bare, ">") || (bare.size >= 2 && slice_is(slice_after(bare, bare.size - 2), ".>"));
}

/* name_matches takes a wildcard in the destination for a plain word. That is right, except that "*" cannot cover ">".
 */
static bool covers(slice_t pattern, slice_t destination)
{
    return name_is_topic(pattern) == name_is_topic(destination) && !slice_is(pattern, GRANT_SYSTEM) &&
           name_matches(pattern, destination) &&
           (ends_in_rest_wildcard(pattern) || !ends_in_rest_wildcard(destination));
}

static bool any_covers(zhashx_t *grants, slice_t destination, bool only_dead_letters)
{
    for (const void *item = zhashx_first(grants); item; item = zhashx_next(grants)) {
        slice_t pattern = slice_of(zhashx_cursor(grants));
        if (covers(pattern, destination) && (!only_dead_letters || name_is_dead_letters(pattern)))
            return true;
    }
    return false;
}

static bool covers_origins(zhashx_t *grants, slice_t dead_letters)
{
    slice_t origin = slice_after(dead_letters, strlen(NAME_QUEUE NAME_DEAD_LETTERS));
    char queue[NAME_BUFFER_SIZE], topic[NAME_BUFFER_SIZE];
    snprintf(queue, sizeof queue, NAME_QUEUE "%.*s", SLICE_ARGS(origin));
    snprintf(topic, sizeof topic, NAME_TOPIC "%.*s", SLICE_ARGS(origin));
    return any_covers(grants, slice_of(queue), false) && any_covers(grants, slice_of(topic), false);
}

bool account_may(const account_t *self, right_t right, slice_t destination)
{
    zhashx_t *grants = self->grants[right];
    if (!self->name || name_is_temporary(destination) || name_bare(destination).size == destination.size)
        return false;
    if (right == RIGHT_MANAGE && account_manages_system(self))
        return true;
    if (!name_is_dead_letters(destination))
        return any_covers(grants, destination, false);
    return any_covers(grants, destination, true) ||
           (any_covers(grants, destination, false) && covers_origins(grants, destination));
}

bool account_has_any_right(const account_t *self, slice_t destination)
{
    return account_may(self, RIGHT_SEND, destination) || account_may(self, RIGHT_RECEIVE, destination) ||
           account_may(self, RIGHT_MANAGE, destination);
}

bool account_has_grants(const account_t *self)
{
    size_t count = 0;
    for (size_t right = 0; right < RIGHT_COUNT; right++)
        count += zhashx_size(self->grants[right]);
    return self->name && count > 0;
}

bool account_manages_system(const account_t *self)
{
    return self->name && zhashx_lookup(self->grants[RIGHT_MANAGE], GRANT_SYSTEM);
}
