/*
 * Who is logged in. A login has a secret key, which the page sends in a header. There are no cookies: a browser would
 * send one to every other server on the same machine, and along with requests that other sites make.
 */
#ifndef CONSOLE_LOGINS_H
#define CONSOLE_LOGINS_H

#include "console/account.h"

enum { MAX_LOGINS = 64 };

typedef struct {
    char *key; /* NULL for a free place */
    account_t *account;
    int64_t used_ms;
} login_t;

typedef struct {
    pthread_mutex_t mutex;
    login_t list[MAX_LOGINS];
} logins_t;

/* At a limit, this ends the login that has gone unused for longest. */
zjms_err_t logins_add(logins_t *self, const char *key, account_t *account);
/* The account is yours to release. NULL if no login has the key. */
account_t *logins_find(logins_t *self, slice_t key);
void logins_remove(logins_t *self, slice_t key);
/* Ends the logins that have not been used for `idle_ms`. */
void logins_expire(logins_t *self, int64_t idle_ms);

#endif
