#include "directory/users.h"

#include <stdio.h>

#include "base/nearest.h"
#include "base/numbers.h"
#include "base/pack.h"
#include "wire/arguments.h"
#include "wire/login.h"

#define PACKED_TRUE "\xc3"
#define PACKED_FALSE "\xc2"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-@"

static const char *const right_names[RIGHT_COUNT] = {"send", "receive", "manage"};

const char *right_name(right_t right)
{
    return right_names[right];
}

/* Names go into logs, settings files and JMSXUserID, so none may need quoting or look like another. */
zjms_err_t user_check_name(slice_t name)
{
    size_t size = 0;
    while (slice_has_at(name, size, NAME_CHARACTERS))
        size++;
    if (size > 0 && size == name.size && size <= LOGIN_NAME_MOST && !slice_has_at(name, 0, ".-@"))
        return ZJMS_OK;
    return error_set(
        ZJMS_EINVAL,
        "a user's name is 1 to %d ASCII letters, digits and the signs _ . - @, and starts with none of the "
        "last three",
        LOGIN_NAME_MOST);
}

uid128_t user_of(const entry_t *entry)
{
    scan_t scan = scan_of(entry ? entry->value : (slice_t){0});
    uid128_t id = scan_uid(&scan);
    return scan.failed ? (uid128_t){0} : id;
}

bool grant_of(const entry_t *entry, grant_t *grant)
{
    if (entry->key.size <= UID_TEXT_SIZE + 1 || !uid_parse((slice_t){entry->key.data, UID_TEXT_SIZE}, &grant->user))
        return false;
    unsigned right = (unsigned)(entry->key.data[UID_TEXT_SIZE] - '0');
    grant->right = (right_t)right;
    grant->pattern = slice_after(entry->key, UID_TEXT_SIZE + 1);
    grant->is_given = slice_is(entry->value, PACKED_TRUE);
    return right < RIGHT_COUNT;
}

static void offer_user(void *nearest, const entry_t *entry)
{
    if (!uid_is_none(user_of(entry)))
        nearest_offer(nearest, entry->key);
}

static zjms_err_t find_user(const catalog_t *catalog, slice_t name, uid128_t *id)
{
    *id = user_of(catalog_find(catalog, ENTRY_USER, name));
    if (!uid_is_none(*id))
        return ZJMS_OK;
    nearest_t nearest = {.typed = name};
    catalog_each(catalog, ENTRY_USER, offer_user, &nearest);
    if (nearest_is_close(&nearest))
        return error_set(ZJMS_ENOTFOUND, "there is no user %.*s; the nearest is %s", SLICE_ARGS(name), nearest.best);
    return error_set(ZJMS_ENOTFOUND, "there is no user %.*s; \"zjms-admin user list\" shows them", SLICE_ARGS(name));
}

static zjms_err_t change_password(catalog_t *catalog, slice_t name, slice_t arguments)
{
    uid128_t id;
    zjms_err_t err = find_user(catalog, name, &id);
    if (err == ZJMS_OK)
        catalog_write(catalog, ENTRY_PASSWORD, slice_of(uid_text(id).text), arguments_find(arguments, "hash"));
    return err;
}

static zjms_err_t add_user(catalog_t *catalog, slice_t name, slice_t arguments)
{
    if (!uid_is_none(user_of(catalog_find(catalog, ENTRY_USER, name))))
        return error_set(ZJMS_EEXISTS,
                         "there is a user %.*s already; \"zjms-admin user passwd\" gives it a new password",
                         SLICE_ARGS(name));
    catalog_write(catalog, ENTRY_USER, name, arguments_find(arguments, "id"));
    return change_password(catalog, name, arguments);
}

typedef struct {
    catalog_t *catalog;
    uid_text_t id;
} removal_t;

static void delete_if_users(void *user, const entry_t *entry)
{
    const removal_t *removal = user;
    if (slice_starts_with(entry->key, removal->id.text))
        catalog_write(removal->catalog, entry->kind, entry->key, (slice_t){0});
}

static zjms_err_t remove_user(catalog_t *catalog, slice_t name, slice_t arguments __attribute__((unused)))
{
    uid128_t id;
    zjms_err_t err = find_user(catalog, name, &id);
    if (err != ZJMS_OK)
        return err;
    removal_t removal = {catalog, uid_text(id)};
    catalog_write(catalog, ENTRY_USER, name, slice_of(PACKED_FALSE));
    catalog_each(catalog, ENTRY_PASSWORD, delete_if_users, &removal);
    catalog_each(catalog, ENTRY_GRANT, delete_if_users, &removal);
    return ZJMS_OK;
}

static zjms_err_t check_pattern(right_t right, slice_t pattern)
{
    if (slice_is(pattern, GRANT_SYSTEM))
        return right == RIGHT_MANAGE ? ZJMS_OK : error_set(ZJMS_EINVAL, "only manage can be granted on " GRANT_SYSTEM);
    if (!name_is_queue(pattern) && !name_is_topic(pattern))
        return error_set(ZJMS_EDESTINATION, "write queue:PATTERN, topic:PATTERN or " GRANT_SYSTEM ", as in "
                                            "'queue:orders.>', with the quotes for a shell");
    if (name_is_temporary(pattern))
        return error_set(ZJMS_EDESTINATION, "a temporary destination takes no grant");
    if (!name_has_wildcards(pattern))
        return name_check(pattern, false);
    /* Only a topic's name passes the check with wildcards. */
    buffer_t topic = {0};
    buffer_printf(&topic, NAME_TOPIC);
    buffer_append(&topic, name_bare(pattern).data, name_bare(pattern).size);
    zjms_err_t err = name_check(buffer_slice(&topic), true);
    buffer_free(&topic);
    if (err == ZJMS_EDESTINATION)
        return error_set(err, "a pattern is UTF-8 with no control characters, and > may only be its last word");
    return err;
}

static zjms_err_t change_grant(catalog_t *catalog, slice_t name, slice_t arguments, bool is_given)
{
    slice_t pattern = arguments_text(arguments, "destination");
    right_t right = 0;
    while (right < RIGHT_COUNT && !slice_is(arguments_text(arguments, "right"), right_names[right]))
        right++;
    if (right == RIGHT_COUNT)
        return error_set(ZJMS_EINVAL, "a right is one of send, receive and manage");
    uid128_t id;
    zjms_err_t err = check_pattern(right, pattern);
    if (err == ZJMS_OK)
        err = find_user(catalog, name, &id);
    if (err != ZJMS_OK)
        return err;
    entry_name_t key;
    snprintf(key.text, sizeof key.text, "%s%d%.*s", uid_text(id).text, (int)right, SLICE_ARGS(pattern));
    const entry_t *old = catalog_find(catalog, ENTRY_GRANT, slice_of(key.text));
    bool was_given = old && slice_is(old->value, PACKED_TRUE);
    if (!is_given && !was_given)
        return error_set(ZJMS_ENOTFOUND,
                         "%.*s has no grant of %s on exactly %.*s, so nothing changed; \"zjms-admin user list\" shows "
                         "the grants",
                         SLICE_ARGS(name), right_names[right], SLICE_ARGS(pattern));
    /* Writing a grant again could undo a revocation that this host has yet to hear of. */
    if (is_given != was_given)
        catalog_write(catalog, ENTRY_GRANT, slice_of(key.text), slice_of(is_given ? PACKED_TRUE : PACKED_FALSE));
    return ZJMS_OK;
}

static zjms_err_t give_grant(catalog_t *catalog, slice_t name, slice_t arguments)
{
    return change_grant(catalog, name, arguments, true);
}

static zjms_err_t revoke_grant(catalog_t *catalog, slice_t name, slice_t arguments)
{
    return change_grant(catalog, name, arguments, false);
}

typedef zjms_err_t action_fn(catalog_t *catalog, slice_t name, slice_t arguments);

static action_fn *find_action(slice_t name)
{
    static const struct {
        const char *name;
        action_fn *run;
    } actions[] = {
        {"user.add", add_user},     {"user.passwd", change_password}, {"user.remove", remove_user},
        {"user.grant", give_grant}, {"user.revoke", revoke_grant},
    };
    for (size_t i = 0; i < COUNT_OF(actions); i++)
        if (slice_is(name, actions[i].name))
            return actions[i].run;
    return NULL;
}

bool users_have_action(slice_t action)
{
    return find_action(action) != NULL;
}

zjms_err_t users_act(catalog_t *catalog, slice_t action, slice_t arguments)
{
    slice_t name = arguments_text(arguments, "name");
    zjms_err_t err = user_check_name(name);
    return err != ZJMS_OK ? err : find_action(action)(catalog, name, arguments);
}
