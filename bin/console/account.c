#include "console/account.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "console/user_factory.h"

/* Sampling takes about 1 part in COST_FACTOR of the time at most, and less while nobody looks. */
enum { COST_FACTOR = 10, IDLE_COST_FACTOR = 100, IDLE_MS = 60 * 1000, MAX_PERIOD_MS = 10 * 1000 };
enum { REFUSED_MS = 60 * 1000 };

static account_t *account_new(history_t *history, int64_t interval_ms)
{
    account_t *self = rows_allocate(sizeof *self);
    atomic_init(&self->references, 1);
    self->admin.json = true;
    self->admin.never_waits = true;
    self->history = history;
    self->interval_ms = interval_ms;
    self->read_ms = clock_boot_ms();
    pthread_mutex_init(&self->sampling, NULL);
    pthread_mutex_init(&self->mutex, NULL);
    return self;
}

static zjms_err_t keep_if_ok(zjms_err_t err, account_t **self_p)
{
    if (err == ZJMS_OK)
        err = zjms_connection_start((*self_p)->admin.connection);
    if (err == ZJMS_OK)
        return ZJMS_OK;
    failure_t failure;
    error_save(&failure, err);
    account_release(self_p);
    return error_restore(&failure);
}

zjms_err_t account_open_own(history_t *history, int64_t interval_ms, account_t **self_p)
{
    admin_t *admin = &(*self_p = account_new(history, interval_ms))->admin;
    zjms_err_t err = admin_open_directory(admin);
    if (err == ZJMS_OK && !admin_is_network(admin))
        err = admin_open_home(admin);
    if (err == ZJMS_OK)
        err = zjms_connection_new(admin->factory, &admin->connection);
    return keep_if_ok(err, self_p);
}

zjms_err_t account_open_as(account_t *own, const char *user, const char *password, account_t **self_p)
{
    account_t *self = *self_p = account_new(own->history, own->interval_ms);
    admin_t *admin = &self->admin;
    self->user = strdup(user);
    zjms_err_t err = self->user ? user_factory_new(&own->admin, user, password, &admin->factory) : error_no_memory();
    if (err == ZJMS_OK)
        err = zjms_connection_new(admin->factory, &admin->connection);
    /* The names in the console's own $ZJMS_JNDI are not this user's. */
    if (err == ZJMS_OK)
        err = zjms_directory_new_for(admin->factory, "", &admin->directory);
    return keep_if_ok(err, self_p);
}

bool account_has_ended(const account_t *self)
{
    const char *client_id;
    return self->user && zjms_connection_get_client_id(self->admin.connection, &client_id) != ZJMS_OK;
}

account_t *account_share(account_t *self)
{
    atomic_fetch_add(&self->references, 1);
    return self;
}

void account_release(account_t **self_p)
{
    account_t *self = *self_p;
    *self_p = NULL;
    if (!self || atomic_fetch_sub(&self->references, 1) > 1)
        return;
    sample_release(&self->sample);
    admin_close(&self->admin);
    pthread_mutex_destroy(&self->sampling);
    pthread_mutex_destroy(&self->mutex);
    free(self->user);
    free(self);
}

typedef enum { SAMPLE_FRESH, SAMPLE_OLD, SAMPLE_WRONG } sample_state_t;

static bool is_idle(const account_t *self)
{
    return clock_boot_ms() - self->read_ms > IDLE_MS;
}

/* Call with the mutex. A sample is old after `periods` periods, and wrong if it lacks one of the first `changes`. */
static sample_state_t state_of(const account_t *self, int periods, uint64_t changes)
{
    if (!self->sample || self->sampled_changes < changes)
        return SAMPLE_WRONG;
    int factor = is_idle(self) ? IDLE_COST_FACTOR : COST_FACTOR;
    int64_t period_ms = MAX(self->interval_ms, MIN(self->sample->cost_ms * factor, MAX_PERIOD_MS));
    return (clock_boot_ms() - self->sample->snapshot.taken_ms) / periods < period_ms ? SAMPLE_FRESH : SAMPLE_OLD;
}

/* The dispatcher logs each refusal, so a user who may not see its status seldom asks again. */
static sample_t *take_sample(account_t *self)
{
    admin_t admin = self->admin;
    bool asks_status = clock_boot_ms() >= self->status_due_ms;
    sample_t *sample =
        sample_take(&admin, asks_status ? SNAPSHOT_OF_GROUP : SNAPSHOT_WITHOUT_STATUS, self->history, !self->user);
    if (asks_status && sample->snapshot.queues && !sample->snapshot.status)
        self->status_due_ms = clock_boot_ms() + REFUSED_MS;
    return sample;
}

/* Call with the mutex, which is free meanwhile. An old sample will do while another thread takes the next. */
static void refresh(account_t *self, int periods)
{
    uint64_t changes = self->changes;
    sample_state_t state = state_of(self, periods, changes);
    if (state == SAMPLE_FRESH || (state == SAMPLE_OLD && pthread_mutex_trylock(&self->sampling) != 0))
        return;
    if (state == SAMPLE_WRONG) {
        pthread_mutex_unlock(&self->mutex);
        pthread_mutex_lock(&self->sampling);
        pthread_mutex_lock(&self->mutex);
    }
    if (state_of(self, periods, changes) != SAMPLE_FRESH) {
        changes = self->changes;
        pthread_mutex_unlock(&self->mutex);
        sample_t *sample = take_sample(self);
        pthread_mutex_lock(&self->mutex);
        sample_release(&self->sample);
        self->sample = sample;
        self->sampled_changes = changes;
    }
    pthread_mutex_unlock(&self->sampling);
}

sample_t *account_sample(account_t *self)
{
    pthread_mutex_lock(&self->mutex);
    self->read_ms = clock_boot_ms();
    refresh(self, self->user ? 1 : 2); /* account_tick keeps the own account's fresh */
    sample_t *sample = sample_share(self->sample);
    pthread_mutex_unlock(&self->mutex);
    return sample;
}

void account_note_change(account_t *self)
{
    pthread_mutex_lock(&self->mutex);
    self->changes++;
    pthread_mutex_unlock(&self->mutex);
}

void account_tick(account_t *self)
{
    pthread_mutex_lock(&self->mutex);
    if (!self->user)
        refresh(self, 1);
    else if (is_idle(self))
        sample_release(&self->sample);
    pthread_mutex_unlock(&self->mutex);
}
