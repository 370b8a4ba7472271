#include "console/logins.h"

#include <stdlib.h>

#include "base/clock.h"
#include "console/secret.h"

/* So that one user cannot push the others out. */
enum { MAX_LOGINS_OF_USER = 16 };

/* Closing a connection may wait, so call this without the mutex. */
static void login_free(login_t *login)
{
    if (login->key)
        explicit_bzero(login->key, strlen(login->key));
    free(login->key);
    account_release(&login->account);
}

static login_t take_out(login_t *login)
{
    login_t taken = *login;
    *login = (login_t){0};
    return taken;
}

/* A free place has never been used, so it counts as the oldest. */
static login_t *choose_place(logins_t *self, const account_t *account)
{
    login_t *oldest = self->list;
    login_t *oldest_of_user = NULL;
    int count = 0;
    for (login_t *login = self->list; login < self->list + MAX_LOGINS; login++) {
        if (login->used_ms < oldest->used_ms)
            oldest = login;
        if (!login->key || !slice_equals(slice_of(login->account->user), slice_of(account->user)))
            continue;
        count++;
        if (!oldest_of_user || login->used_ms < oldest_of_user->used_ms)
            oldest_of_user = login;
    }
    return count >= MAX_LOGINS_OF_USER ? oldest_of_user : oldest;
}

zjms_err_t logins_add(logins_t *self, const char *key, account_t *account)
{
    char *copy = strdup(key);
    if (!copy)
        return error_no_memory();
    pthread_mutex_lock(&self->mutex);
    login_t *place = choose_place(self, account);
    login_t ended = take_out(place);
    *place = (login_t){copy, account_share(account), clock_boot_ms()};
    pthread_mutex_unlock(&self->mutex);
    login_free(&ended);
    return ZJMS_OK;
}

static login_t *find(logins_t *self, slice_t key)
{
    login_t *found = NULL;
    for (login_t *login = self->list; login < self->list + MAX_LOGINS; login++)
        if (login->key && secret_matches(slice_of(login->key), key))
            found = login;
    return found;
}

account_t *logins_find(logins_t *self, slice_t key)
{
    pthread_mutex_lock(&self->mutex);
    login_t *login = find(self, key);
    account_t *account = login ? account_share(login->account) : NULL;
    if (login)
        login->used_ms = clock_boot_ms();
    pthread_mutex_unlock(&self->mutex);
    return account;
}

void logins_remove(logins_t *self, slice_t key)
{
    pthread_mutex_lock(&self->mutex);
    login_t *login = find(self, key);
    login_t ended = login ? take_out(login) : (login_t){0};
    pthread_mutex_unlock(&self->mutex);
    login_free(&ended);
}

void logins_expire(logins_t *self, int64_t idle_ms)
{
    for (login_t *login = self->list; login < self->list + MAX_LOGINS; login++) {
        login_t ended = {0};
        pthread_mutex_lock(&self->mutex);
        if (clock_boot_ms() - login->used_ms >= idle_ms)
            ended = take_out(login);
        else if (login->key && login->account->user)
            account_tick(login->account);
        pthread_mutex_unlock(&self->mutex);
        login_free(&ended);
    }
}
