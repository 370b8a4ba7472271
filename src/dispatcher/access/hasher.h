/* Makes and checks slow password hashes on a thread of its own, one at a time, so they take bounded memory. */
#ifndef DISPATCHER_ACCESS_HASHER_H
#define DISPATCHER_ACCESS_HASHER_H

#include "base/list.h"
#include "dispatcher/access/crypto.h"
#include "wire/login.h"

typedef struct hasher hasher_t;

/* Its caller embeds it, and leaves it alone from hasher_add until hasher_take returns it. */
typedef struct {
    list_t link;
    bool makes_hash; /* otherwise it checks `hash` */
    char password[LOGIN_PASSWORD_MOST];
    size_t password_size;
    char hash[CRYPTO_HASH_SIZE];
    zjms_err_t result;
} hasher_job_t;

/* The eventfd `wake_fd` is signalled after each job. */
zjms_err_t hasher_new(int wake_fd, hasher_t **self_p);
/* Waits for the job that is running, and forgets the others. */
void hasher_destroy(hasher_t **self_p);
/* Jobs that make a hash go first, so that a flood of logins does not hold up an administrator. */
void hasher_add(hasher_t *self, hasher_job_t *job, slice_t password);
/* A finished job, whose password has been wiped, or NULL. */
hasher_job_t *hasher_take(hasher_t *self);

#endif
