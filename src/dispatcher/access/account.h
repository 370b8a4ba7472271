/* The users as the event loop knows them, copied from the directory's entries, and what each may do. It does no I/O. */
#ifndef DISPATCHER_ACCESS_ACCOUNT_H
#define DISPATCHER_ACCESS_ACCOUNT_H

#include <czmq.h>

#include "base/list.h"
#include "directory/users.h"
#include "dispatcher/access/crypto.h"
#include "queue/users.h"

/* It lasts as long as its table, even after its user is removed. */
typedef struct {
    uid_text_t id;
    char *name; /* NULL once it is removed, or while only its other entries have come */
    char *hash;
    zhashx_t *grants[RIGHT_COUNT]; /* sets of patterns */

    /* What it has on this host. */
    list_t logins;
    size_t login_count;
    client_usage_t usage;
    uint64_t pending_requests;
    uint64_t followed_count;
    uint64_t temporaries;
    zhashx_t *queues_made;          /* a set of names, some of which may have been deleted */
    crypto_digest_t accepted_login; /* of the last name and password that passed the slow check */
    int64_t no_quick_login_until_ms;
    int64_t queues_checked_ms;
} account_t;

typedef struct {
    zhashx_t *by_id;
    zhashx_t *by_name;
} accounts_t;

void accounts_init(accounts_t *self);
void accounts_free(accounts_t *self);

typedef enum { ACCOUNT_KEEPS_ALL, ACCOUNT_LOST_GRANT, ACCOUNT_LOST_PASSWORD } account_change_t;

/* Apply an ENTRY_USER, ENTRY_PASSWORD or ENTRY_GRANT, and say which account lost something by it. */
account_change_t accounts_learn(accounts_t *self, const entry_t *entry, account_t **account_p);
/* NULL unless the user exists and has a password. */
account_t *accounts_find(const accounts_t *self, slice_t name);
/* The rows of user.list. */
void accounts_pack_rows(const accounts_t *self, buffer_t *out);

/*
 * Whether one grant covers the destination, or every topic that a wildcard in it could match. No grant covers a
 * temporary destination. A dead-letter queue has the messages of a queue and of a topic, so it needs a grant that
 * starts with "queue:DLQ.", or else the right on all three.
 */
bool account_may(const account_t *self, right_t right, slice_t destination);
bool account_has_any_right(const account_t *self, slice_t destination);
bool account_has_grants(const account_t *self);
bool account_manages_system(const account_t *self);

#endif
