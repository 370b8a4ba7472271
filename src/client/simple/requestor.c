/*
 * The public requestor class, which sends a request and waits for its reply.
 *
 * A blocking request has a reply destination to itself, so its reply needs no correlation id. When it fails, that
 * destination is deleted, so that a late reply cannot arrive. Extra replies to a request that succeeded, as from
 * several servers on a topic, are recognised by their correlation id and dropped. Requests that overlap share another
 * destination (in_flight.h).
 */
#include <errno.h>
#include <semaphore.h>
#include <stdlib.h>
#include <zjms.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "client/api/producer.h"
#include "client/simple/in_flight.h"
#include "client/simple/reply_consumer.h"
#include "client/util/argument.h"
#include "message/id.h"

struct zjms_requestor {
    zjms_session_t *session;
    zjms_producer_t *producer;
    atomic_bool requires_consumer;
    pthread_mutex_t busy; /* held by the blocking request that is using `replies` */
    reply_consumer_t replies;
    pthread_mutex_t sending;          /* held while the producer is in use; taken after `busy` */
    _Atomic(in_flight_t *) in_flight; /* NULL until requests first overlap */
};

static void requestor_free(zjms_requestor_t *self)
{
    in_flight_t *in_flight = self->in_flight;
    in_flight_destroy(&in_flight);
    reply_consumer_close(&self->replies);
    zjms_producer_destroy(&self->producer);
    session_release(self->session);
    pthread_mutex_destroy(&self->busy);
    pthread_mutex_destroy(&self->sending);
    free(self);
}

zjms_err_t zjms_requestor_new(zjms_session_t *session, const zjms_destination_t *destination, zjms_requestor_t **self_p)
{
    if (!self_p)
        return argument_missing("the place for the result");
    *self_p = NULL;
    zjms_err_t err = session_check(session);
    if (err != ZJMS_OK)
        return err;
    if (!destination)
        return error_set(ZJMS_EDESTINATION, "a requestor needs a destination");
    if (!session_is_automatic(session))
        return error_set(ZJMS_ESTATE, "a requestor needs a ZJMS_AUTO_ACKNOWLEDGE or ZJMS_DUPS_OK_ACKNOWLEDGE session");
    zjms_requestor_t *self = calloc(1, sizeof *self);
    if (!self)
        return error_no_memory();
    pthread_mutex_init(&self->busy, NULL);
    pthread_mutex_init(&self->sending, NULL);
    self->session = session_retain(session);
    err = zjms_producer_new(session, destination, &self->producer);
    if (err == ZJMS_OK) {
        self->replies = (reply_consumer_t){.session = session, .service = self->producer->destination};
        err = reply_consumer_explain(&self->replies, reply_consumer_open(&self->replies));
    }
    if (err == ZJMS_OK)
        *self_p = self;
    else
        requestor_free(self);
    return err;
}

zjms_err_t zjms_requestor_close(zjms_requestor_t *self)
{
    if (!self)
        return argument_missing("the requestor");
    zjms_err_t err = zjms_session_close(self->session);
    if (err != ZJMS_ESTATE && !scope_is_inherited(self->session->scope) && self->in_flight)
        in_flight_await_end(self->in_flight);
    return err;
}

static void await_release(pthread_mutex_t *mutex)
{
    pthread_mutex_lock(mutex);
    pthread_mutex_unlock(mutex);
}

void zjms_requestor_destroy(zjms_requestor_t **self_p)
{
    if (!self_p || !*self_p)
        return;
    zjms_requestor_t *self = *self_p;
    *self_p = NULL;
    if (scope_is_inherited(self->session->scope))
        return;
    session_dispose(self->session);
    await_release(&self->busy);
    await_release(&self->sending);
    requestor_free(self);
}

zjms_producer_t *zjms_requestor_producer(zjms_requestor_t *self)
{
    return self ? self->producer : NULL;
}

zjms_err_t zjms_requestor_set_require_consumer(zjms_requestor_t *self, bool require)
{
    zjms_err_t err = self ? session_check(self->session) : argument_missing("the requestor");
    if (err == ZJMS_OK)
        self->requires_consumer = require;
    return err;
}

static zjms_err_t check_request(zjms_requestor_t *self, const zjms_message_t *request, int64_t timeout_ms)
{
    if (!self || !request)
        return argument_missing("the requestor or the request");
    zjms_err_t err = argument_check_timeout("timeout", timeout_ms);
    if (err == ZJMS_OK)
        err = session_check(self->session);
    return reply_consumer_explain(&self->replies, err);
}

static zjms_err_t check_consumer(zjms_requestor_t *self)
{
    return self->requires_consumer ? zjms_session_check_consumer(self->session, self->replies.service) : ZJMS_OK;
}

/* A request expires with its timeout, unless the producer's time to live is shorter. */
static zjms_send_options_t options_for(const zjms_requestor_t *self, int64_t timeout_ms)
{
    int64_t ttl_ms = self->producer->delivery.ttl_ms;
    return (zjms_send_options_t){.has_ttl = timeout_ms != ZJMS_FOREVER && (ttl_ms <= 0 || timeout_ms < ttl_ms),
                                 .delivery.ttl_ms = MAX(timeout_ms, 1)};
}

static bool answers_earlier_request(zjms_message_t *reply, zjms_message_t *request)
{
    const char *correlation_id = NULL;
    const char *request_id = NULL;
    const char *request_correlation_id = NULL;
    zjms_message_get_correlation_id(reply, &correlation_id);
    zjms_message_get_id(request, &request_id);
    zjms_message_get_correlation_id(request, &request_correlation_id);
    if (!correlation_id || slice_is(slice_of(request_correlation_id), correlation_id))
        return false;
    uid128_t answered_origin, origin;
    uint64_t answered_sequence, sequence;
    return message_id_parse(slice_of(correlation_id), &answered_origin, &answered_sequence) &&
           message_id_parse(slice_of(request_id), &origin, &sequence) && uid_equals(answered_origin, origin) &&
           answered_sequence < sequence;
}

static zjms_err_t await_reply(zjms_requestor_t *self, zjms_message_t *request, int64_t timeout_ms,
                              zjms_message_t **reply_p)
{
    int64_t deadline_ms = time_after(clock_boot_ms(), timeout_ms);
    for (int64_t left_ms = timeout_ms;;) {
        zjms_err_t err = zjms_consumer_receive(self->replies.consumer, left_ms, reply_p);
        if (err == ZJMS_ETIMEDOUT)
            return reply_consumer_explain_timeout(&self->replies, timeout_ms);
        if (err != ZJMS_OK)
            return reply_consumer_explain_receive(&self->replies, err);
        if (!answers_earlier_request(*reply_p, request))
            return ZJMS_OK;
        zjms_message_destroy(reply_p);
        if (deadline_ms != NEVER)
            left_ms = time_left_ms(deadline_ms);
    }
}

static zjms_err_t exchange(zjms_requestor_t *self, zjms_message_t *request, int64_t timeout_ms,
                           zjms_message_t **reply_p)
{
    zjms_err_t err = check_consumer(self);
    if (err == ZJMS_OK)
        err = reply_consumer_open(&self->replies);
    if (err == ZJMS_OK)
        err = zjms_message_set_reply_to(request, self->replies.reply_to);
    if (err != ZJMS_OK)
        return err;
    pthread_mutex_lock(&self->sending);
    zjms_send_options_t options = options_for(self, timeout_ms);
    err = zjms_producer_send_with(self->producer, request, &options);
    pthread_mutex_unlock(&self->sending);
    if (err == ZJMS_OK)
        err = await_reply(self, request, timeout_ms, reply_p);
    if (err != ZJMS_OK)
        reply_consumer_close(&self->replies);
    return err;
}

static zjms_err_t send_async(zjms_requestor_t *self, zjms_message_t *request, int64_t timeout_ms, zjms_reply_t on_reply,
                             void *user)
{
    pthread_mutex_lock(&self->sending);
    in_flight_t *in_flight = self->in_flight;
    zjms_err_t err = check_consumer(self);
    if (err == ZJMS_OK && !in_flight &&
        (err = in_flight_new(self->session, self->replies.service, &in_flight)) == ZJMS_OK)
        self->in_flight = in_flight;
    if (err == ZJMS_OK)
        err = in_flight_send(in_flight, self->producer, request, options_for(self, timeout_ms), timeout_ms, on_reply,
                             user);
    err = reply_consumer_explain(&self->replies, err);
    pthread_mutex_unlock(&self->sending);
    return err;
}

zjms_err_t zjms_requestor_request_async(zjms_requestor_t *self, zjms_message_t *request, int64_t timeout_ms,
                                        zjms_reply_t on_reply, void *user)
{
    zjms_err_t err = on_reply ? check_request(self, request, timeout_ms) : argument_missing("the callback");
    return err != ZJMS_OK ? err : send_async(self, request, timeout_ms, on_reply, user);
}

typedef struct {
    sem_t has_ended;
    zjms_message_t **reply_p;
    failure_t failure;
} waiter_t;

static void wake_waiter(zjms_message_t *reply, zjms_err_t err, const char *detail, void *user)
{
    waiter_t *waiter = user;
    *waiter->reply_p = reply;
    if (err != ZJMS_OK)
        error_save(&waiter->failure, error_set(err, "%s", detail));
    sem_post(&waiter->has_ended);
}

/* A blocking request while another thread has `replies`. */
static zjms_err_t exchange_beside_others(zjms_requestor_t *self, zjms_message_t *request, int64_t timeout_ms,
                                         zjms_message_t **reply_p)
{
    waiter_t waiter = {.reply_p = reply_p};
    sem_init(&waiter.has_ended, 0, 0);
    zjms_err_t err = send_async(self, request, timeout_ms, wake_waiter, &waiter);
    while (err == ZJMS_OK && sem_wait(&waiter.has_ended) != 0 && errno == EINTR)
        continue;
    sem_destroy(&waiter.has_ended);
    return err != ZJMS_OK || *reply_p ? err : error_restore(&waiter.failure);
}

zjms_err_t zjms_requestor_request(zjms_requestor_t *self, zjms_message_t *request, int64_t timeout_ms,
                                  zjms_message_t **reply_p)
{
    if (!reply_p)
        return argument_missing("the place for the result");
    *reply_p = NULL;
    zjms_err_t err = check_request(self, request, timeout_ms);
    if (err != ZJMS_OK)
        return err;
    if (self->in_flight && in_flight_is_calling_back(self->in_flight))
        return error_set(ZJMS_ESTATE, "a reply's callback cannot wait for a reply from %s; request asynchronously",
                         zjms_destination_text(self->replies.service));
    if (pthread_mutex_trylock(&self->busy) != 0)
        return exchange_beside_others(self, request, timeout_ms, reply_p);
    err = reply_consumer_explain(&self->replies, exchange(self, request, timeout_ms, reply_p));
    pthread_mutex_unlock(&self->busy);
    return err;
}
