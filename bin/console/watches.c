#include "console/watches.h"

#include <inttypes.h>

#include "base/clock.h"
#include "console/message_row.h"

enum { MAX_WATCHES_OF_USER = 8, NEWEST_KEPT = 50, MAX_READ_MS = 50 };

static zjms_err_t reserve(watches_t *self, account_t *account, watch_t **watch_p)
{
    int count = 0;
    *watch_p = NULL;
    pthread_mutex_lock(&self->mutex);
    for (watch_t *watch = self->list; watch < self->list + MAX_WATCHES; watch++) {
        if (!watch->account)
            *watch_p = watch;
        else
            count += slice_equals(slice_of(watch->account->user), slice_of(account->user));
    }
    bool has_room = *watch_p && count < MAX_WATCHES_OF_USER;
    if (has_room)
        **watch_p = (watch_t){.account = account_share(account), .is_in_use = true};
    pthread_mutex_unlock(&self->mutex);
    return has_room ? ZJMS_OK
                    : error_set(ZJMS_ERESOURCE, "a user may watch %d topics at once, and all users %d; stop one first",
                                MAX_WATCHES_OF_USER, MAX_WATCHES);
}

/* Gives the caller the use of a watch, until put_back or destroy. */
static zjms_err_t borrow(watches_t *self, const account_t *account, const char *id, watch_t **watch_p)
{
    zjms_err_t err = error_set(ZJMS_ENOTFOUND, "that watch has ended");
    pthread_mutex_lock(&self->mutex);
    for (watch_t *watch = self->list; watch < self->list + MAX_WATCHES; watch++) {
        if (watch->account != account || strcmp(watch->id.text, id) != 0)
            continue;
        err = watch->is_in_use ? error_set(ZJMS_EBUSY, "another request is reading that watch") : ZJMS_OK;
        watch->is_in_use = true;
        *watch_p = watch;
    }
    pthread_mutex_unlock(&self->mutex);
    return err;
}

static void put_back(watches_t *self, watch_t *watch, uid_text_t id)
{
    pthread_mutex_lock(&self->mutex);
    watch->id = id;
    watch->used_ms = clock_boot_ms();
    watch->is_in_use = false;
    pthread_mutex_unlock(&self->mutex);
}

/* Returns `err`, with its detail as it was. */
static zjms_err_t destroy(watches_t *self, watch_t *watch, zjms_err_t err)
{
    failure_t failure;
    error_save(&failure, err);
    account_t *account = watch->account;
    zjms_consumer_destroy(&watch->consumer);
    zjms_session_destroy(&watch->session);
    pthread_mutex_lock(&self->mutex);
    *watch = (watch_t){0};
    pthread_mutex_unlock(&self->mutex);
    account_release(&account);
    return error_restore(&failure);
}

zjms_err_t watches_start(watches_t *self, account_t *account, const zjms_destination_t *topic, const char *selector,
                         uid_text_t *id)
{
    if (!zjms_destination_is_topic(topic))
        return error_set(ZJMS_EDESTINATION, "%s is not a topic; browse it instead", zjms_destination_text(topic));
    watch_t *watch;
    uid128_t bits;
    zjms_err_t err = reserve(self, account, &watch);
    if (err != ZJMS_OK)
        return err;
    err = uid_random(&bits);
    if (err == ZJMS_OK)
        err = zjms_session_new(account->admin.connection, ZJMS_DUPS_OK_ACKNOWLEDGE, &watch->session);
    if (err == ZJMS_OK)
        err = zjms_session_set_on_slow(watch->session, ZJMS_ON_SLOW_DROP);
    if (err == ZJMS_OK)
        err = zjms_consumer_new(watch->session, topic, selector, &watch->consumer);
    if (err != ZJMS_OK)
        return destroy(self, watch, err);
    *id = uid_text(bits);
    put_back(self, watch, *id);
    return ZJMS_OK;
}

/* Only the messages that are shown get rendered, so that a fast topic costs little. */
static zjms_err_t read_newest(watch_t *watch, buffer_t *out)
{
    zjms_message_t *newest[NEWEST_KEPT] = {0};
    uint64_t count = 0;
    zjms_err_t err = ZJMS_OK;
    for (int64_t end_ms = clock_boot_ms() + MAX_READ_MS; err == ZJMS_OK && clock_boot_ms() < end_ms;) {
        zjms_message_t *message;
        if ((err = zjms_consumer_try_receive(watch->consumer, &message)) != ZJMS_OK)
            break;
        zjms_message_destroy(&newest[count % NEWEST_KEPT]);
        newest[count++ % NEWEST_KEPT] = message;
    }
    if (err == ZJMS_ETIMEDOUT)
        err = ZJMS_OK;
    uint64_t shown = 0;
    buffer_printf(out, "{\"rows\":[");
    for (; err == ZJMS_OK && shown < count && shown < NEWEST_KEPT && out->size < MESSAGE_ROWS_SIZE; shown++) {
        buffer_printf(out, shown > 0 ? "," : "");
        err = message_row_write(newest[(count - 1 - shown) % NEWEST_KEPT], false, out);
    }
    uint64_t missed = zjms_consumer_missed(watch->consumer);
    buffer_printf(out, "],\"skipped\":%" PRIu64 "}", count - shown + missed - watch->missed);
    watch->missed = missed;
    for (size_t i = 0; i < NEWEST_KEPT; i++)
        zjms_message_destroy(&newest[i]);
    return err;
}

zjms_err_t watches_read(watches_t *self, const account_t *account, const char *id, buffer_t *out)
{
    watch_t *watch = NULL;
    zjms_err_t err = borrow(self, account, id, &watch);
    if (err != ZJMS_OK)
        return err;
    if ((err = read_newest(watch, out)) != ZJMS_OK)
        return destroy(self, watch, err);
    put_back(self, watch, watch->id);
    return ZJMS_OK;
}

zjms_err_t watches_stop(watches_t *self, const account_t *account, const char *id)
{
    watch_t *watch = NULL;
    zjms_err_t err = borrow(self, account, id, &watch);
    return err != ZJMS_OK ? err : destroy(self, watch, ZJMS_OK);
}

void watches_expire(watches_t *self, int64_t idle_ms)
{
    for (watch_t *watch = self->list; watch < self->list + MAX_WATCHES; watch++) {
        pthread_mutex_lock(&self->mutex);
        bool is_idle = watch->account && !watch->is_in_use && clock_boot_ms() - watch->used_ms >= idle_ms;
        watch->is_in_use = watch->is_in_use || is_idle;
        pthread_mutex_unlock(&self->mutex);
        if (is_idle)
            destroy(self, watch, ZJMS_OK);
    }
}
