/*
 * A message has no id until it is sent, so its reply can arrive before the request is in the table. Replies that match
 * nothing are therefore kept while a send is in progress, and looked at again when it ends.
 *
 * When the reply destination ends, so do the requests in flight. The next sender makes a new one, since the thread may
 * be in a callback.
 */
#include "client/simple/in_flight.h"

#include <czmq.h>

#include "base/clock.h"
#include "base/containers/heap.h"
#include "base/numbers.h"
#include "base/thread.h"
#include "client/api/producer.h"
#include "client/simple/reply_consumer.h"

/* After this many replies in a row, timeouts and callbacks get their turn. */
enum { MOST_REPLIES_AT_ONCE = 4096 };

typedef struct {
    in_flight_t *owner;
    atomic_uint references; /* its sender, its send's completion and its callback */
    list_t link;            /* in `ended` */
    heap_node_t deadline;
    int64_t timeout_ms;
    char *keys[2]; /* its message id and its own correlation id, while they are in the table */
    uint64_t uncorrelated_before;
    zjms_reply_t on_reply;
    void *user;

    bool has_ended;
    zjms_err_t err;
    char *detail;
    zjms_message_t *reply;
} pending_t;

struct in_flight {
    atomic_uint references; /* the requestor, the thread and each request */
    zjms_destination_t *service;
    reply_consumer_t replies; /* its destination and consumer change only with the mutex held */
    pthread_t thread;
    sigset_t callback_mask;

    pthread_mutex_t mutex; /* guards the rest, and is taken before the connection's */
    pthread_cond_t changed;
    zhashx_t *by_key;
    heap_t deadlines;
    list_t ended; /* those whose callback has yet to run */
    bool is_sending;
    zlistx_t *early_replies;
    uint64_t sent_count;
    uint64_t uncorrelated; /* how many replies had no correlation id */
    int64_t waits_until_ms;
    bool is_receiving;     /* the thread is using the consumer without the mutex */
    zjms_err_t stop_cause; /* why no more replies can be received */
    bool is_stopped;       /* the last callback has run */
};

static void release(in_flight_t *self)
{
    if (--self->references > 0)
        return;
    session_release(self->replies.session);
    zjms_destination_destroy(&self->service);
    zhashx_destroy(&self->by_key);
    zlistx_destroy(&self->early_replies);
    heap_free(&self->deadlines);
    pthread_cond_destroy(&self->changed);
    pthread_mutex_destroy(&self->mutex);
    free(self);
}

static void pending_release(pending_t *pending, unsigned count)
{
    if (atomic_fetch_sub(&pending->references, count) > count)
        return;
    release(pending->owner);
    free(pending->keys[0]);
    free(pending->keys[1]);
    free(pending->detail);
    free(pending);
}

/* The message's correlation id as text, for the caller to free. It is NULL when there is none. */
static zjms_err_t correlation_key(zjms_message_t *message, char **key_p)
{
    const char *text = NULL;
    const void *bytes;
    size_t size;
    *key_p = NULL;
    if (zjms_message_get_correlation_id(message, &text) == ZJMS_OK)
        return !text || (*key_p = strdup(text)) ? ZJMS_OK : error_no_memory();
    zjms_err_t err = zjms_message_get_correlation_id_bytes(message, &bytes, &size);
    if (err != ZJMS_OK || !(*key_p = calloc(1, 2 * size + 2)))
        return err != ZJMS_OK ? err : error_no_memory();
    **key_p = '\xff'; /* no text starts so */
    for (size_t i = 0; i < size; i++)
        snprintf(*key_p + 1 + 2 * i, 3, "%02x", ((const uint8_t *)bytes)[i]);
    return ZJMS_OK;
}

/* Takes the reply over. A failure's detail is this thread's. */
static void end(in_flight_t *self, pending_t *pending, zjms_err_t err, zjms_message_t *reply)
{
    if (pending->deadline.slot != 0) {
        heap_remove(&self->deadlines, &pending->deadline);
        for (size_t i = 0; i < 2; i++)
            if (pending->keys[i] && zhashx_lookup(self->by_key, pending->keys[i]) == pending)
                zhashx_delete(self->by_key, pending->keys[i]);
    }
    pending->has_ended = true;
    pending->err = err;
    pending->detail = err != ZJMS_OK ? strdup(zjms_error_detail()) : NULL;
    pending->reply = reply;
    list_append(&self->ended, &pending->link);
}

static void match(in_flight_t *self, zjms_message_t *reply)
{
    char *key;
    correlation_key(reply, &key);
    pending_t *pending = key ? zhashx_lookup(self->by_key, key) : NULL;
    self->uncorrelated += !key;
    if (pending)
        end(self, pending, ZJMS_OK, reply);
    else if (key && self->is_sending)
        zlistx_add_end(self->early_replies, reply);
    else
        zjms_message_destroy(&reply);
    free(key);
}

static pending_t *earliest(const in_flight_t *self)
{
    heap_node_t *node = heap_first(&self->deadlines);
    return node ? CONTAINER_OF(node, pending_t, deadline) : NULL;
}

/* When the thread next has work, apart from new replies. */
static int64_t next_work_ms(const in_flight_t *self)
{
    return !list_is_empty(&self->ended) ? 0 : earliest(self) ? earliest(self)->deadline.at_ms : NEVER;
}

static void time_out(in_flight_t *self, pending_t *pending)
{
    zjms_err_t err = reply_consumer_explain_timeout(&self->replies, pending->timeout_ms);
    if (self->uncorrelated > pending->uncorrelated_before)
        error_record(0, "%s; replies with no correlation id came, and cannot be matched to requests",
                     zjms_error_detail());
    end(self, pending, err, NULL);
}

static void end_all(in_flight_t *self, zjms_err_t cause)
{
    while (earliest(self))
        end(self, earliest(self), reply_consumer_explain_receive(&self->replies, cause), NULL);
}

/* Exchange the reply destination and its consumer for those of `other`. */
static void swap_replies(in_flight_t *self, reply_consumer_t *other)
{
    reply_consumer_t old = self->replies;
    self->replies.reply_to = other->reply_to;
    self->replies.consumer = other->consumer;
    *other = old;
}

/* The mutex is released meanwhile. Callbacks get the requester's signal mask, which their child processes inherit. */
static void run_callbacks(in_flight_t *self)
{
    if (list_is_empty(&self->ended))
        return;
    sigset_t idle_mask;
    pthread_sigmask(SIG_SETMASK, &self->callback_mask, &idle_mask);
    /* Those that end meanwhile wait for the next turn, so that the replies are read in between. */
    list_t due;
    list_init(&due);
    LIST_EACH (pending_t, pending, &self->ended, link)
        list_append(&due, &pending->link);
    pthread_mutex_unlock(&self->mutex);
    LIST_EACH (pending_t, pending, &due, link) {
        const char *no_detail = pending->err == ZJMS_OK ? "" : zjms_strerror(pending->err);
        pending->on_reply(pending->reply, pending->err, pending->detail ? pending->detail : no_detail, pending->user);
        pending_release(pending, 1);
    }
    pthread_sigmask(SIG_SETMASK, &idle_mask, NULL);
    pthread_mutex_lock(&self->mutex);
}

/* Wait for replies or the next deadline. The mutex is released meanwhile. */
static zjms_err_t receive_replies(in_flight_t *self)
{
    zjms_consumer_t *consumer = self->replies.consumer;
    int64_t until_ms = next_work_ms(self);
    self->waits_until_ms = until_ms;
    self->is_receiving = true;
    pthread_mutex_unlock(&self->mutex);
    /* With no time at all it would ask the dispatcher, which may be slow to answer. */
    int64_t left_ms = time_left_ms(until_ms);
    zjms_consumer_wait(consumer, until_ms == NEVER ? ZJMS_FOREVER : MAX(left_ms, 1));
    pthread_mutex_lock(&self->mutex);
    self->waits_until_ms = 0;
    self->is_receiving = false;
    pthread_cond_broadcast(&self->changed);
    for (int count = 0; count < MOST_REPLIES_AT_ONCE; count++) {
        zjms_message_t *reply;
        zjms_err_t err = zjms_consumer_try_receive(consumer, &reply);
        if (err != ZJMS_OK)
            return err == ZJMS_ETIMEDOUT ? ZJMS_OK : err;
        match(self, reply);
    }
    return ZJMS_OK;
}

static void *run(void *user)
{
    in_flight_t *self = user;
    zjms_err_t err;
    pthread_mutex_lock(&self->mutex);
    while ((err = receive_replies(self)) == ZJMS_OK || err == ZJMS_EDESTINATION) {
        if (err == ZJMS_EDESTINATION) {
            end_all(self, err);
            /* Until a sender has replaced the destination, or the requestor is closed. */
            if (list_is_empty(&self->ended))
                pthread_cond_wait(&self->changed, &self->mutex);
        }
        for (int64_t now_ms = clock_boot_ms(); earliest(self) && earliest(self)->deadline.at_ms <= now_ms;)
            time_out(self, earliest(self));
        run_callbacks(self);
    }
    self->stop_cause = err;
    /* A send in progress may yet succeed, and is then owed a callback. */
    while (self->is_sending || earliest(self) || !list_is_empty(&self->ended)) {
        end_all(self, err);
        if (list_is_empty(&self->ended))
            pthread_cond_wait(&self->changed, &self->mutex);
        run_callbacks(self);
    }
    reply_consumer_t last = {0};
    swap_replies(self, &last);
    pthread_mutex_unlock(&self->mutex);
    reply_consumer_close(&last);
    pthread_mutex_lock(&self->mutex);
    self->is_stopped = true;
    pthread_cond_broadcast(&self->changed);
    pthread_mutex_unlock(&self->mutex);
    release(self);
    return NULL;
}

zjms_err_t in_flight_new(zjms_session_t *session, const zjms_destination_t *service, in_flight_t **self_p)
{
    in_flight_t *self = malloc(sizeof *self);
    if (!self)
        return error_no_memory();
    *self = (in_flight_t){.references = 2,
                          .replies.session = session_retain(session),
                          .mutex = PTHREAD_MUTEX_INITIALIZER,
                          .changed = PTHREAD_COND_INITIALIZER,
                          .by_key = zhashx_new(),
                          .early_replies = zlistx_new()};
    list_init(&self->ended);
    pthread_sigmask(SIG_SETMASK, NULL, &self->callback_mask);
    zjms_err_t err = zjms_destination_copy(service, &self->service);
    self->replies.service = self->service;
    if (err == ZJMS_OK)
        err = reply_consumer_open(&self->replies);
    if (err == ZJMS_OK)
        err = thread_start("zjms-replies", run, self, &self->thread);
    if (err == ZJMS_OK) {
        *self_p = self;
        return ZJMS_OK;
    }
    reply_consumer_close(&self->replies);
    self->references = 1;
    release(self);
    return err;
}

bool in_flight_is_calling_back(const in_flight_t *self)
{
    return pthread_equal(self->thread, pthread_self());
}

void in_flight_await_end(in_flight_t *self)
{
    pthread_mutex_lock(&self->mutex);
    pthread_cond_broadcast(&self->changed);
    while (!self->is_stopped && !in_flight_is_calling_back(self))
        pthread_cond_wait(&self->changed, &self->mutex);
    pthread_mutex_unlock(&self->mutex);
}

void in_flight_destroy(in_flight_t **self_p)
{
    in_flight_t *self = *self_p;
    *self_p = NULL;
    if (!self)
        return;
    in_flight_await_end(self);
    if (in_flight_is_calling_back(self))
        pthread_detach(self->thread);
    else
        pthread_join(self->thread, NULL);
    release(self);
}

static void wake_if_needed(in_flight_t *self)
{
    int64_t due_ms = next_work_ms(self);
    pthread_cond_broadcast(&self->changed);
    if (due_ms < self->waits_until_ms) {
        self->waits_until_ms = due_ms;
        zjms_consumer_wake(self->replies.consumer);
    }
}

static void on_sent(zjms_message_t *message, zjms_err_t err, const char *detail, void *user)
{
    (void)message;
    pending_t *pending = user;
    in_flight_t *self = pending->owner;
    if (err != ZJMS_OK) {
        pthread_mutex_lock(&self->mutex);
        if (!pending->has_ended)
            end(self, pending, reply_consumer_explain(&self->replies, error_set(err, "%s", detail)), NULL);
        wake_if_needed(self);
        pthread_mutex_unlock(&self->mutex);
    }
    pending_release(pending, 1);
}

/* Put a request that has been sent in the table. */
static void await_reply(in_flight_t *self, pending_t *pending, zjms_message_t *message)
{
    const char *id;
    /* Add a millisecond, because the clock is rounded down and a wait must not end early. */
    pending->deadline =
        (heap_node_t){.at_ms = time_after(clock_boot_ms() + 1, pending->timeout_ms), .order = ++self->sent_count};
    if (zjms_message_get_id(message, &id) != ZJMS_OK || !(pending->keys[0] = strdup(id)) ||
        !heap_add(&self->deadlines, &pending->deadline)) {
        end(self, pending, error_no_memory(), NULL);
        return;
    }
    for (size_t i = 0; i < 2; i++)
        if (pending->keys[i])
            zhashx_insert(self->by_key, pending->keys[i], pending);
}

/* The mutex is released meanwhile. */
static zjms_err_t renew_replies(in_flight_t *self)
{
    reply_consumer_t other = {.session = self->replies.session, .service = self->service};
    pthread_mutex_unlock(&self->mutex);
    zjms_err_t err = reply_consumer_open(&other);
    pthread_mutex_lock(&self->mutex);
    /* This is brief, since a consumer that has ended does not wait. */
    while (self->is_receiving)
        pthread_cond_wait(&self->changed, &self->mutex);
    if (err == ZJMS_OK && self->stop_cause == ZJMS_OK) {
        end_all(self, ZJMS_EDESTINATION);
        swap_replies(self, &other);
        pthread_cond_broadcast(&self->changed);
    }
    pthread_mutex_unlock(&self->mutex);
    reply_consumer_close(&other);
    pthread_mutex_lock(&self->mutex);
    return err;
}

/* Sets the reply-to, and gives the correlation id that the message will be sent with. */
static zjms_err_t begin_sending(in_flight_t *self, zjms_producer_t *producer, zjms_message_t *message, char **key_p)
{
    if (self->stop_cause != ZJMS_OK)
        return reply_consumer_explain_receive(&self->replies, self->stop_cause);
    zjms_err_t err = producer->overrides ? producer_override(producer, message) : ZJMS_OK;
    if (err == ZJMS_OK)
        err = correlation_key(message, key_p);
    if (err == ZJMS_OK && *key_p && zhashx_lookup(self->by_key, *key_p))
        err = error_set(ZJMS_EEXISTS, "a request in flight has the same correlation id, so their replies could not be "
                                      "told apart; give each its own, or none");
    if (err == ZJMS_OK)
        err = zjms_message_set_reply_to(message, self->replies.reply_to);
    self->is_sending = err == ZJMS_OK;
    return err;
}

zjms_err_t in_flight_send(in_flight_t *self, zjms_producer_t *producer, zjms_message_t *message,
                          zjms_send_options_t options, int64_t timeout_ms, zjms_reply_t on_reply, void *user)
{
    pending_t *pending = malloc(sizeof *pending);
    if (!pending)
        return error_no_memory();
    *pending =
        (pending_t){.owner = self, .references = 3, .timeout_ms = timeout_ms, .on_reply = on_reply, .user = user};
    self->references++;
    options.completion = on_sent;
    options.user = pending;

    pthread_mutex_lock(&self->mutex);
    pending->uncorrelated_before = self->uncorrelated;
    zjms_err_t err = reply_consumer_has_ended(&self->replies) ? renew_replies(self) : ZJMS_OK;
    if (err == ZJMS_OK)
        err = begin_sending(self, producer, message, &pending->keys[1]);
    pthread_mutex_unlock(&self->mutex);
    if (err == ZJMS_OK)
        err = zjms_producer_send_with(producer, message, &options);
    failure_t failure;
    if (err != ZJMS_OK)
        error_save(&failure, err);

    pthread_mutex_lock(&self->mutex);
    self->is_sending = false;
    if (err == ZJMS_OK && !pending->has_ended)
        await_reply(self, pending, message);
    for (zjms_message_t *reply; (reply = zlistx_detach(self->early_replies, NULL));)
        match(self, reply);
    wake_if_needed(self);
    pthread_mutex_unlock(&self->mutex);
    pending_release(pending, err == ZJMS_OK ? 1 : 3);
    return err == ZJMS_OK ? ZJMS_OK : error_restore(&failure);
}
