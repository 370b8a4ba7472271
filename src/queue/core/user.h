/* The user that a client has logged in as. The driver owns it, and decides on its rights. */
#ifndef QUEUE_CORE_USER_H
#define QUEUE_CORE_USER_H

#include "wire/login.h"

typedef struct {
    char name[LOGIN_NAME_MOST + 1];
    uint64_t max_message_size;
    /* Sets the error detail. It must not call the engine. */
    zjms_err_t (*check)(void *login, right_t right, slice_t destination);
    void *login;
} client_user_t;

/* The name, or NULL for a client that has not logged in. */
static inline const char *user_name(const client_user_t *user)
{
    return user ? user->name : NULL;
}

#endif
