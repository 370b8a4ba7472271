/*
 * Users in the directory. A user, its password and each of its grants are separate entries, so a host that has missed a
 * change cannot undo it by making another. The last two are keyed by the user's id, which is never used again.
 *
 * A removal or a revocation is a value, not a tombstone. So it is never swept, and outlasts any backup.
 */
#ifndef DIRECTORY_USERS_H
#define DIRECTORY_USERS_H

#include "base/name.h"
#include "directory/catalog.h"
#include "wire/login.h"

/* In place of a pattern, for the acts that concern a whole host or group. Only RIGHT_MANAGE applies to it. */
#define GRANT_SYSTEM "system"

typedef struct {
    uid128_t user;
    right_t right;
    slice_t pattern;
    bool is_given;
} grant_t;

const char *right_name(right_t right);
zjms_err_t user_check_name(slice_t name);

/* The id in an ENTRY_USER, or none if the user was removed. */
uid128_t user_of(const entry_t *entry);
/* Read an ENTRY_GRANT. The result borrows from the entry. */
bool grant_of(const entry_t *entry, grant_t *grant);

/*
 *   user.add     name id hash       the dispatcher makes `id` and `hash`; no client can give them
 *   user.passwd  name hash
 *   user.remove  name
 *   user.grant   name right destination
 *   user.revoke  name right destination
 */
bool users_have_action(slice_t action);
/* As directory_act. */
zjms_err_t users_act(catalog_t *catalog, slice_t action, slice_t arguments);

#endif
