/*
 * Whom a request acts as: the console's own Unix user, for those who hold the token, or a zjms user. A zjms user's
 * account is a network connection under that name, so the dispatcher applies the rights and the console checks none.
 * Any thread may call.
 */
#ifndef CONSOLE_ACCOUNT_H
#define CONSOLE_ACCOUNT_H

#include <pthread.h>

#include "console/sample.h"

typedef struct {
    atomic_uint references;
    char *user;    /* NULL for the console's own account */
    admin_t admin; /* with every handle open; each request runs its command on a copy */
    history_t *history;
    int64_t interval_ms;

    pthread_mutex_t sampling; /* held while a sample is taken */
    int64_t status_due_ms;    /* guarded by `sampling` */
    pthread_mutex_t mutex;    /* guards the rest */
    sample_t *sample;
    uint64_t changes;
    uint64_t sampled_changes;
    int64_t read_ms;
} account_t;

zjms_err_t account_open_own(history_t *history, int64_t interval_ms, account_t **self_p);
/* Gives ZJMS_ESECURITY if the dispatcher refuses the name and password. */
zjms_err_t account_open_as(account_t *own, const char *user, const char *password, account_t **self_p);
/* Whether the dispatcher has ended the connection, as it does when the user is removed or gets a new password. */
bool account_has_ended(const account_t *self);
account_t *account_share(account_t *self);
void account_release(account_t **self_p);

/* A recent sample, for you to release. It shows every change that was noted before the call. */
sample_t *account_sample(account_t *self);
void account_note_change(account_t *self);
/* Call often. The own account takes the samples that make the history, and another frees one that nobody reads. */
void account_tick(account_t *self);

#endif
