/*
 * Delivering messages to the application: the receive calls, and the steps that listeners and descriptors share with
 * them.
 */
#include "base/numbers.h"
#include "client/api/consumer.h"
#include "client/receive/settle.h"
#include "client/util/argument.h"

/* A shorter wait could end before a message that is already queued arrives, so it ends by asking the dispatcher. */
enum { SHORT_TIMEOUT_MS = 100 };

/* Given in place of a body kind: take any message, and defer its automatic acknowledgement. */
enum { ANY_BODY_DEFERRED = -2 };

#define error_null_consumer() error_set(ZJMS_EINVAL, "the consumer is NULL")

static bool can_deliver(const zjms_consumer_t *self)
{
    return self->session->connection->is_started && !close_guard_is_closing(&self->session->guard);
}

static void update_descriptor(zjms_consumer_t *self)
{
    source_t *source = self->source;
    if (self->is_closed || source->end) {
        readiness_set(&self->readiness, true);
        return;
    }
    bool is_open = can_deliver(self) && !self->listener;
    bool is_ready = is_open && source->ops->is_ready(source);
    readiness_set(&self->readiness, is_ready);
    if (!self->listener)
        source->ops->set_waiting(source, is_open && !is_ready);
}

void consumer_wake(zjms_consumer_t *self)
{
    zjms_session_t *session = self->session;
    if (list_is_linked(&self->listening) && !list_is_linked(&self->runnable))
        list_append(&session->runnable, &self->runnable);
    if (self->listener)
        condition_signal(&session->listener.work);
    if (self->calls > 0)
        condition_signal(&session->guard.changed);
    if (self->readiness.is_open)
        update_descriptor(self);
}

static bool has_body_of_kind(const zjms_message_t *message, int kind)
{
    zjms_body_kind_t actual = zjms_message_kind(message);
    return actual != ZJMS_BODY_STREAM && zjms_message_has_body(message) &&
           (kind == ZJMS_BODY_NONE || kind == (int)actual);
}

static zjms_err_t refuse_body(zjms_message_t **message_p)
{
    static const char *const kinds[] = {"no body", "a text", "bytes", "a map", "a stream", "an object"};
    size_t kind =
        zjms_message_has_body(*message_p) ? MIN((size_t)zjms_message_kind(*message_p), COUNT_OF(kinds) - 1) : 0;
    zjms_message_destroy(message_p);
    return error_set(ZJMS_EFORMAT, "the next message has %s, which is not the body that was asked for", kinds[kind]);
}

/* The message object is built before the claim, so that a failure leaves the message in the source. */
zjms_err_t consumer_take(zjms_consumer_t *self, int kind, bool is_deferred, zjms_message_t **message_p)
{
    bool is_automatic = session_is_automatic(self->session);
    bool is_done_with = is_automatic && !is_deferred;
    unacked_t *unacked = self->session->mode == ZJMS_INDIVIDUAL_ACKNOWLEDGE ? &self->session->receiver.unacked : NULL;
    source_t *source = self->source;
    for (;;) {
        arrival_t *arrival = source->ops->next(source);
        if (!arrival)
            return ZJMS_OK;
        if (unacked)
            arrival->tag = unacked_reserve(unacked);
        zjms_err_t err = unacked && arrival->tag == 0 ? error_no_memory() : message_new_received(arrival, message_p);
        bool is_wrong = err == ZJMS_OK && kind != ANY_BODY && !has_body_of_kind(*message_p, kind);
        if (err != ZJMS_OK || (is_wrong && (is_automatic || unacked))) {
            source->ops->put_back(source);
            return is_wrong ? refuse_body(message_p) : err;
        }
        if (self->filter && !self->filter(*message_p, self->filter_user)) {
            source->ops->put_back(source);
            zjms_message_destroy(message_p);
            return ZJMS_OK;
        }
        if (!source->ops->claim(source, is_done_with, unacked)) {
            zjms_message_destroy(message_p);
            continue;
        }
        return is_wrong ? refuse_body(message_p) : ZJMS_OK;
    }
}

/* Returns ZJMS_OK with `*message_p` NULL when no message is ready. */
static zjms_err_t try_receive(zjms_consumer_t *self, int kind, zjms_message_t **message_p)
{
    if (self->is_closed || close_guard_is_closing(&self->session->guard))
        return error_closed(self->session->connection, "consumer");
    if (self->listener)
        return error_set(ZJMS_ESTATE, "the consumer has a listener, which gets its messages: set it to NULL first");
    bool is_deferred = kind == ANY_BODY_DEFERRED;
    if (self->has_deferred && !is_deferred)
        return error_set(ZJMS_ESTATE, "the consumer has a deferred message: call zjms_consumer_settle first");
    zjms_err_t err = ZJMS_OK;
    if (self->session->connection->is_started)
        err = consumer_take(self, is_deferred ? ANY_BODY : kind, is_deferred, message_p);
    if (is_deferred && *message_p && session_is_automatic(self->session))
        self->has_deferred = true;
    if (err == ZJMS_OK && !*message_p && self->source->end)
        return error_restore(self->source->end);
    return err;
}

static bool would_receive_at_once(zjms_consumer_t *self)
{
    return self->is_closed || close_guard_is_closing(&self->session->guard) || self->listener || self->source->end ||
           (can_deliver(self) && self->source->ops->is_ready(self->source));
}

/*
 * Pull until a message arrives or the dispatcher says that it has none, so that a short receive never misses a queued
 * message. If `message_p` is NULL, the message is left to be received.
 */
static zjms_err_t poll_dispatcher(zjms_consumer_t *self, int kind, zjms_message_t **message_p)
{
    zjms_session_t *session = self->session;
    rpc_channel_t *rpc = &session->scope->rpc;
    queue_source_t *queue_source = queue_source_of(self->source);
    /* A stuck dispatcher must not delay every poll, so the grace period counts from the pull that it is stuck on. */
    bool is_stuck = request_is_pending(&queue_source->pull) && rpc->last_answered < queue_source->pull.number;
    int64_t asked_ms = is_stuck ? queue_source->pulled_ms : clock_boot_ms();
    bool has_asked = false;
    for (bool has_time = true; has_time && can_deliver(self) && rpc->is_ready;) {
        if (!request_is_pending(&queue_source->pull) && queue_source->is_attached &&
            session->receiver.pending_releases == 0) {
            if (has_asked && queue_source->found_none)
                break;
            queue_source_pull(queue_source);
            has_asked = true;
        }
        has_time =
            reactor_wait(session->guard.reactor, &session->guard.changed, rpc_socket(rpc), asked_ms + REPLY_GRACE_MS);
        zjms_err_t err = message_p ? try_receive(self, kind, message_p) : ZJMS_OK;
        if (err != ZJMS_OK || (message_p ? *message_p != NULL : would_receive_at_once(self)))
            return err;
    }
    return ZJMS_OK;
}

/* The same for a live topic over the network. An event loop is spared the round trip, as its descriptor will tell it.
 */
static zjms_err_t poll_relay(zjms_consumer_t *self, int kind, zjms_message_t **message_p)
{
    relay_client_t *relay_client = live_source_of(self->source)->relay_client;
    if (!relay_client || self->readiness.is_open || !can_deliver(self))
        return ZJMS_OK;
    relay_client_poll(relay_client, &self->session->guard);
    return message_p ? try_receive(self, kind, message_p) : ZJMS_OK;
}

static zjms_err_t explain_timeout(const zjms_consumer_t *self, int64_t timeout_ms)
{
    const zjms_connection_t *connection = self->session->connection;
    const char *hint = !connection->is_started ? ": the connection is not started"
                       : queue_source_of(self->source) && !connection->scope.rpc.is_ready ? ": the dispatcher is away"
                                                                                          : "";
    return error_set(ZJMS_ETIMEDOUT, "no message came from %s within %lld ms%s",
                     zjms_destination_text(self->destination), (long long)timeout_ms, hint);
}

/* Add a millisecond, because the clock is rounded down and a wait must not end early. */
static int64_t end_of_wait(int64_t timeout_ms)
{
    return timeout_ms < 0 ? NEVER : timeout_ms == 0 ? 0 : time_after(clock_boot_ms() + 1, timeout_ms);
}

static zjms_err_t await_message(zjms_consumer_t *self, int kind, int64_t timeout_ms, zjms_message_t **message_p)
{
    close_guard_t *guard = &self->session->guard;
    int64_t deadline_ms = end_of_wait(timeout_ms);
    zjms_err_t err = ZJMS_OK;
    for (bool has_time = true; has_time && err == ZJMS_OK && !*message_p;) {
        if (self->is_woken && timeout_ms != ZJMS_NO_WAIT) {
            self->is_woken = false;
            err = error_set(ZJMS_ETIMEDOUT, "zjms_consumer_wake ended the receive from %s",
                            zjms_destination_text(self->destination));
            break;
        }
        if (timeout_ms != ZJMS_NO_WAIT)
            self->source->ops->set_waiting(self->source, can_deliver(self));
        has_time = reactor_wait(guard->reactor, &guard->changed, self->source->ops->socket(self->source), deadline_ms);
        err = try_receive(self, kind, message_p);
    }
    if (err == ZJMS_OK && !*message_p && timeout_ms < SHORT_TIMEOUT_MS)
        err = (queue_source_of(self->source) ? poll_dispatcher : poll_relay)(self, kind, message_p);
    if (self->source && !self->readiness.is_open)
        self->source->ops->set_waiting(self->source, false);
    return err == ZJMS_OK && !*message_p ? explain_timeout(self, timeout_ms) : err;
}

static zjms_err_t receive(zjms_consumer_t *self, int kind, int64_t timeout_ms, zjms_message_t **message_p)
{
    if (!message_p)
        return error_set(ZJMS_EINVAL, "the place for the message is NULL");
    *message_p = NULL;
    if (!self || timeout_ms < ZJMS_FOREVER)
        return self ? argument_check_timeout("timeout", timeout_ms) : error_null_consumer();
    zjms_session_t *session = self->session;
    zjms_err_t err = session_enter(session);
    if (err != ZJMS_OK)
        return err;
    err = try_receive(self, kind, message_p);
    if (err == ZJMS_OK && !*message_p) {
        self->calls++;
        err = await_message(self, kind, timeout_ms, message_p);
        self->calls--;
        if (self->is_closed)
            condition_signal(&session->guard.changed);
    }
    if (self->readiness.is_open)
        update_descriptor(self);
    return session_leave(session, err);
}

zjms_err_t zjms_consumer_receive(zjms_consumer_t *self, int64_t timeout_ms, zjms_message_t **message_p)
{
    return receive(self, ANY_BODY, timeout_ms, message_p);
}

zjms_err_t zjms_consumer_try_receive(zjms_consumer_t *self, zjms_message_t **message_p)
{
    if (!message_p)
        return argument_missing("the place for the message");
    *message_p = NULL;
    zjms_err_t err = self ? session_enter(self->session) : error_null_consumer();
    if (err != ZJMS_OK)
        return err;
    err = try_receive(self, ANY_BODY, message_p);
    if (err == ZJMS_OK && !*message_p)
        err = error_set(ZJMS_ETIMEDOUT, "no message has arrived");
    if (self->readiness.is_open)
        update_descriptor(self);
    return session_leave(self->session, err);
}

static bool wait_until_ready(zjms_consumer_t *self, int64_t timeout_ms)
{
    close_guard_t *guard = &self->session->guard;
    int64_t deadline_ms = end_of_wait(timeout_ms);
    for (bool has_time = true; !would_receive_at_once(self);) {
        if (self->is_woken || !has_time) {
            self->is_woken = false;
            return false;
        }
        self->source->ops->set_waiting(self->source, can_deliver(self));
        has_time = reactor_wait(guard->reactor, &guard->changed, self->source->ops->socket(self->source), deadline_ms);
    }
    return true;
}

static bool poll_until_ready(zjms_consumer_t *self)
{
    close_guard_t *guard = &self->session->guard;
    if (!would_receive_at_once(self))
        reactor_wait(guard->reactor, &guard->changed, self->source->ops->socket(self->source), 0);
    if (!would_receive_at_once(self))
        (queue_source_of(self->source) ? poll_dispatcher : poll_relay)(self, ANY_BODY, NULL);
    return would_receive_at_once(self);
}

zjms_err_t zjms_consumer_wait(zjms_consumer_t *self, int64_t timeout_ms)
{
    zjms_err_t err = self ? argument_check_timeout("timeout", timeout_ms) : error_null_consumer();
    if (err == ZJMS_OK)
        err = session_enter(self->session);
    if (err != ZJMS_OK)
        return err;
    self->calls++;
    if (!(timeout_ms == ZJMS_NO_WAIT ? poll_until_ready(self) : wait_until_ready(self, timeout_ms)))
        err = explain_timeout(self, timeout_ms);
    if (self->source && !self->readiness.is_open)
        self->source->ops->set_waiting(self->source, false);
    self->calls--;
    if (self->is_closed)
        condition_signal(&self->session->guard.changed);
    return session_leave(self->session, err);
}

zjms_err_t zjms_consumer_receive_body(zjms_consumer_t *self, zjms_body_kind_t kind, int64_t timeout_ms,
                                      zjms_message_t **message_p)
{
    if (message_p && (unsigned)kind > ZJMS_BODY_OBJECT) {
        *message_p = NULL;
        return error_set(ZJMS_EINVAL, "%d is not a kind of body", (int)kind);
    }
    return receive(self, (int)kind, timeout_ms, message_p);
}

zjms_err_t zjms_consumer_receive_deferred(zjms_consumer_t *self, int64_t timeout_ms, zjms_message_t **message_p)
{
    return receive(self, ANY_BODY_DEFERRED, timeout_ms, message_p);
}

void consumer_settle(zjms_consumer_t *self, bool is_handled)
{
    self->has_deferred = false;
    if (!session_is_automatic(self->session))
        return;
    if (!is_handled)
        settle_recover(&self->session->receiver, DEFAULT_DELAY);
    else if (self->source)
        self->source->ops->acknowledge(self->source);
}

zjms_err_t zjms_consumer_settle(zjms_consumer_t *self, bool is_handled)
{
    zjms_err_t err = self ? session_enter(self->session) : error_null_consumer();
    if (err != ZJMS_OK)
        return err;
    if (self->has_deferred) {
        consumer_settle(self, is_handled);
        if (self->is_closed && self->calls == 0)
            consumer_shut(self);
    }
    return session_leave(self->session, ZJMS_OK);
}

zjms_err_t zjms_consumer_wake(zjms_consumer_t *self)
{
    zjms_err_t err = self ? session_enter(self->session) : error_null_consumer();
    if (err != ZJMS_OK)
        return err;
    self->is_woken = true;
    condition_signal(&self->session->guard.changed);
    return session_leave(self->session, consumer_check(self));
}
