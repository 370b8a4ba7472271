/* The user that a client has logged in as. The driver owns it, and decides on its rights. */
#ifndef QUEUE_CORE_USER_H
#define QUEUE_CORE_USER_H

#include <inttypes.h>

#include "wire/login.h"

typedef struct {
    char name[LOGIN_NAME_MOST + 1];
    /* NAME/ID, which marks its subscriptions and XA branches. A later user of the same name has another id. */
    char owner[LOGIN_NAME_MOST + 1 + UID_TEXT_SIZE + 1];
    uint64_t max_message_size; /* as the client is told; 0 for the engine's own */
    uint64_t max_objects;      /* of each kind */
    /* Sets the error detail. It must not call the engine. */
    zjms_err_t (*check)(void *login, right_t right, slice_t destination);
    void *login;
} client_user_t;

/* The name, or NULL for a client that has not logged in. */
static inline const char *user_name(const client_user_t *user)
{
    return user ? user->name : NULL;
}

static inline const char *user_owner(const client_user_t *user)
{
    return user ? user->owner : NULL;
}

/* The name in an owner, or an absent slice for NULL. */
static inline slice_t owner_name(const char *owner)
{
    return (slice_t){owner, owner ? strcspn(owner, "/") : 0};
}

static inline uint64_t user_message_size(const client_user_t *user, uint64_t engines)
{
    return user && user->max_message_size > 0 && user->max_message_size < engines ? user->max_message_size : engines;
}

/* Fail if the user, which may be NULL, has too many of `what` to make another. */
static inline zjms_err_t user_check_count(const client_user_t *user, uint64_t count, const char *what)
{
    if (!user || count < user->max_objects)
        return ZJMS_OK;
    return error_set(ZJMS_ERESOURCE, "user %s has %" PRIu64 " %s, which is this host's user_max_objects", user->name,
                     count, what);
}

#endif
