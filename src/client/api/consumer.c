/* Opening and closing a consumer, and its getters. Delivery is in receive.c and listener.c. */
#include "client/api/consumer.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/pack.h"
#include "base/utf8.h"
#include "client/api/temporary.h"
#include "client/receive/background_request.h"
#include "client/receive/live_source.h"
#include "client/receive/queue_source.h"
#include "client/util/argument.h"
#include "message/destination.h"
#include "selector/selector.h"

zjms_err_t consumer_check(const zjms_consumer_t *self)
{
    if (!self)
        return error_set(ZJMS_EINVAL, "the consumer is NULL");
    if (scope_is_inherited(self->session->scope))
        return error_inherited();
    return self->is_closed ? error_closed(self->session->connection, "consumer") : ZJMS_OK;
}

void consumer_unref(zjms_consumer_t *self)
{
    if (--self->references > 0)
        return;
    readiness_close(&self->readiness);
    zjms_destination_destroy(&self->destination);
    free(self->selector);
    session_release(self->session);
    free(self);
}

zjms_err_t selector_text_copy(const char *text, bool is_stored, char **copy_p)
{
    selector_t *selector = NULL;
    zjms_err_t err = (is_stored ? selector_compile : selector_compile_strictly)(slice_of(text), &selector);
    *copy_p = selector ? strdup(text) : NULL;
    if (selector && !*copy_p)
        err = error_no_memory();
    selector_destroy(&selector);
    return err;
}

static bool has_unknown_gap(source_t *source)
{
    live_source_t *live_source = live_source_of(source);
    return live_source && live_source_missed_unknown(live_source);
}

void consumer_shut(zjms_consumer_t *self)
{
    self->has_deferred = false;
    list_remove(&self->child.link);
    list_remove(&self->link);
    source_t *source = self->source;
    if (!source)
        return;
    if (self->readiness.is_open)
        source->ops->add_watchers(source, -1);
    self->missed = source->ops->missed(source);
    self->missed_unknown = has_unknown_gap(source);
    self->source = NULL;
    source->ops->close(source);
}

static void on_source_change(source_observer_t *observer)
{
    consumer_wake(CONTAINER_OF(observer, zjms_consumer_t, observer));
}

/* A consumer with a listener makes no call that could return the error, so the exception listener gets it. */
static void on_source_end(source_observer_t *observer, zjms_err_t err)
{
    zjms_consumer_t *self = CONTAINER_OF(observer, zjms_consumer_t, observer);
    if (self->listener)
        exceptions_report(self->session->scope, err);
}

/* A receive does not return it: programs take any error of a receive but a timeout for the end of their consumer. */
static void on_source_gap(source_observer_t *observer, uint64_t missed, bool is_unknown)
{
    zjms_consumer_t *self = CONTAINER_OF(observer, zjms_consumer_t, observer);
    const char *topic = zjms_destination_text(self->destination);
    failure_t last;
    error_save(&last, ZJMS_OK);
    if (is_unknown)
        error_record(0,
                     "a consumer of %s missed an unknown number of messages: a publisher ended without closing, a link "
                     "broke, or a host learnt late of the consumer",
                     topic);
    else
        error_record(0, "a consumer of %s missed %" PRIu64 " message%s", topic, missed, missed == 1 ? "" : "s");
    exceptions_report(self->session->scope, ZJMS_EGAP);
    error_restore(&last);
}

static void interrupt(child_t *child)
{
    zjms_consumer_t *self = CONTAINER_OF(child, zjms_consumer_t, child);
    self->is_closed = true;
    list_remove(&self->listening);
    list_remove(&self->runnable);
    consumer_wake(self);
}

static void shut(child_t *child)
{
    consumer_shut(CONTAINER_OF(child, zjms_consumer_t, child));
}

static zjms_err_t check_subscription(const zjms_session_t *session, slice_t topic, criteria_t criteria)
{
    slice_t name = slice_of(criteria.name);
    if (!name_is_topic(topic))
        return error_set(ZJMS_EDESTINATION, "a subscription needs a topic, and %.*s is a queue", SLICE_ARGS(topic));
    if (name_is_temporary(topic) && criteria.kind != SUBSCRIPTION_SHARED)
        return error_set(ZJMS_EDESTINATION, "a temporary topic cannot have a durable subscription");
    if (name.size == 0 || !utf8_is_printable(name))
        return error_set(ZJMS_EINVAL, "a subscription needs a name, in UTF-8 with no control characters");
    if (criteria.kind == SUBSCRIPTION_DURABLE && !session->scope->client_id)
        return error_set(ZJMS_ESTATE, "an unshared durable subscription needs a client id: set one on the connection, "
                                      "or make a shared durable subscription");
    return ZJMS_OK;
}

static zjms_err_t subscribe(zjms_consumer_t *self, const zjms_destination_t *destination, criteria_t criteria)
{
    zjms_session_t *session = self->session;
    slice_t name = destination_slice(destination);
    bool is_queue = name_is_queue(name) && !criteria.is_stored;
    session->scope->is_used = true;
    zjms_err_t err = session_check_domain(session, is_queue);
    if (err == ZJMS_OK && !destination)
        err = error_set(ZJMS_EDESTINATION, "a consumer needs a destination");
    if (err == ZJMS_OK && criteria.is_stored)
        err = check_subscription(session, name, criteria);
    if (err == ZJMS_OK)
        err = temporaries_check_consumable(session->connection, name);
    if (err == ZJMS_OK)
        err = scope_check_topic(session->scope, name);
    if (err == ZJMS_OK)
        err = selector_text_copy(criteria.selector, criteria.is_stored, &self->selector);
    if (err == ZJMS_OK)
        err = zjms_destination_copy(destination, &self->destination);
    if (err != ZJMS_OK)
        return err;
    criteria.selector = self->selector;
    self->no_local = criteria.no_local && !is_queue;
    if (is_queue || criteria.is_stored)
        return queue_source_new(&session->receiver, &self->observer, name, criteria, &self->source);
    err = live_source_new(&session->receiver, &self->observer, name, criteria, &self->source);
    if (err == ZJMS_OK && (err = session_check(session)) != ZJMS_OK)
        consumer_shut(self);
    return err;
}

static zjms_err_t add_consumer(zjms_session_t *session, const zjms_destination_t *destination, criteria_t criteria,
                               zjms_consumer_t **self_p)
{
    zjms_consumer_t *self = calloc(1, sizeof *self);
    if (!self)
        return error_no_memory();
    self->references = 1;
    self->observer =
        (source_observer_t){.on_change = on_source_change, .on_end = on_source_end, .on_gap = on_source_gap};
    self->child = (child_t){.interrupt = interrupt, .shut = shut};
    self->session = session_retain(session);
    zjms_err_t err = subscribe(self, destination, criteria);
    if (err != ZJMS_OK) {
        consumer_unref(self);
        return err;
    }
    list_append(&session->children, &self->child.link);
    list_append(&session->consumers, &self->link);
    *self_p = self;
    return ZJMS_OK;
}

zjms_err_t consumer_open(zjms_session_t *session, const zjms_destination_t *destination, criteria_t criteria,
                         zjms_consumer_t **self_p)
{
    if (!self_p)
        return error_set(ZJMS_EINVAL, "the place for the consumer is NULL");
    *self_p = NULL;
    zjms_err_t err = session_enter(session);
    return err != ZJMS_OK ? err : session_leave(session, add_consumer(session, destination, criteria, self_p));
}

zjms_err_t zjms_consumer_new(zjms_session_t *session, const zjms_destination_t *destination, const char *selector,
                             zjms_consumer_t **self_p)
{
    return consumer_open(session, destination, (criteria_t){.selector = selector}, self_p);
}

zjms_err_t zjms_consumer_new_no_local(zjms_session_t *session, const zjms_destination_t *destination,
                                      const char *selector, zjms_consumer_t **self_p)
{
    return consumer_open(session, destination, (criteria_t){.selector = selector, .no_local = true}, self_p);
}

zjms_err_t zjms_consumer_new_durable(zjms_session_t *session, const zjms_destination_t *topic, const char *name,
                                     const char *selector, bool no_local, zjms_consumer_t **self_p)
{
    return consumer_open(session, topic, criteria_stored(SUBSCRIPTION_DURABLE, name, selector, no_local), self_p);
}

zjms_err_t zjms_consumer_new_shared(zjms_session_t *session, const zjms_destination_t *topic, const char *name,
                                    const char *selector, zjms_consumer_t **self_p)
{
    return consumer_open(session, topic, criteria_stored(SUBSCRIPTION_SHARED, name, selector, false), self_p);
}

zjms_err_t zjms_consumer_new_shared_durable(zjms_session_t *session, const zjms_destination_t *topic, const char *name,
                                            const char *selector, zjms_consumer_t **self_p)
{
    return consumer_open(session, topic, criteria_stored(SUBSCRIPTION_SHARED_DURABLE, name, selector, false), self_p);
}

static void close_consumer(zjms_consumer_t *self)
{
    zjms_session_t *session = self->session;
    bool is_own_listener = session->current_consumer == self && worker_is_caller(&session->listener);
    interrupt(&self->child);
    while (self->calls > 0 || (session->current_consumer == self && !is_own_listener))
        close_guard_wait(&session->guard);
    /*
     * The listener's thread or zjms_consumer_settle finishes the close, once it knows whether to acknowledge the last
     * message.
     */
    if ((is_own_listener || self->has_deferred) && session_is_automatic(session))
        return;
    consumer_shut(self);
    if (list_is_empty(&session->receiver.background_requests) || session->guard.is_closed)
        return;
    deadline_t deadline = deadline_after(&session->guard, session->scope->settings->close_timeout_ms);
    close_guard_enter(&session->guard);
    background_requests_await(&session->receiver, &deadline);
    close_guard_leave(&session->guard);
}

zjms_err_t zjms_consumer_close(zjms_consumer_t *self)
{
    if (!self || scope_is_inherited(self->session->scope))
        return consumer_check(self);
    zjms_connection_t *connection = self->session->connection;
    scope_lock(&connection->scope);
    self->references++;
    close_consumer(self);
    scope_unlock(&connection->scope);
    consumer_unref(self);
    return ZJMS_OK;
}

void zjms_consumer_destroy(zjms_consumer_t **self_p)
{
    if (!self_p || !*self_p)
        return;
    zjms_consumer_t *self = *self_p;
    *self_p = NULL;
    if (scope_is_inherited(self->session->scope))
        return;
    failure_t last;
    error_save(&last, ZJMS_OK);
    zjms_consumer_close(self);
    /* Not by zjms_consumer_settle, which a closing session refuses while it still has this consumer in its lists. */
    scope_lock(self->session->scope);
    if (self->has_deferred) {
        consumer_settle(self, false);
        consumer_shut(self);
    }
    scope_unlock(self->session->scope);
    consumer_unref(self);
    error_restore(&last);
}

static zjms_err_t watch(zjms_consumer_t *self, int *fd_p)
{
    zjms_err_t err = consumer_check(self);
    if (err == ZJMS_OK && !self->readiness.is_open) {
        err = readiness_open(&self->readiness);
        if (err == ZJMS_OK)
            self->source->ops->add_watchers(self->source, 1);
        consumer_wake(self);
    }
    if (err == ZJMS_OK)
        *fd_p = self->readiness.fd;
    return err;
}

zjms_err_t zjms_consumer_fd(zjms_consumer_t *self, int *fd_p)
{
    if (!self || !fd_p)
        return argument_missing("the consumer or the place for the result");
    *fd_p = -1;
    zjms_err_t err = session_enter(self->session);
    return err != ZJMS_OK ? err : session_leave(self->session, watch(self, fd_p));
}

uint64_t zjms_consumer_missed(zjms_consumer_t *self)
{
    if (!self || scope_is_inherited(self->session->scope))
        return 0;
    scope_lock(self->session->scope);
    uint64_t missed = self->source ? self->source->ops->missed(self->source) : self->missed;
    scope_unlock(self->session->scope);
    return missed;
}

bool zjms_consumer_missed_unknown(zjms_consumer_t *self)
{
    if (!self || scope_is_inherited(self->session->scope))
        return false;
    scope_lock(self->session->scope);
    bool missed_unknown = self->source ? has_unknown_gap(self->source) : self->missed_unknown;
    scope_unlock(self->session->scope);
    return missed_unknown;
}

static zjms_err_t ask_drained(zjms_consumer_t *self, bool *drained_p)
{
    zjms_session_t *session = self->session;
    zjms_err_t err = consumer_check(self);
    if (err != ZJMS_OK)
        return err;
    queue_source_t *queue_source = queue_source_of(self->source);
    if (!queue_source)
        return error_set(ZJMS_EUNSUPPORTED,
                         "only a queue or a stored subscription can be drained; a live topic stores no messages");
    if (self->source->end)
        return error_restore(self->source->end);
    request_t request;
    pack_uint(request_begin(&request, &session->scope->rpc, VERB_DRAINED, 1, ON_LOSS_RESEND), queue_source->number);
    err = request_ask(&request, &session->guard);
    if (err == ZJMS_OK) {
        *drained_p = scan_bool(&request.results);
        err = request_check_results(&request);
    }
    request_end(&request);
    return err;
}

zjms_err_t zjms_consumer_get_drained(zjms_consumer_t *self, bool *drained_p)
{
    if (!self || !drained_p)
        return argument_missing("the consumer or the place for the result");
    *drained_p = false;
    zjms_session_t *session = self->session;
    zjms_err_t err = session_enter(session);
    return err != ZJMS_OK ? err : session_leave(session, ask_drained(self, drained_p));
}

zjms_err_t zjms_consumer_get_destination(zjms_consumer_t *self, const zjms_destination_t **destination_p)
{
    zjms_err_t err = destination_p ? consumer_check(self) : argument_missing("the place for the result");
    if (err == ZJMS_OK)
        *destination_p = self->destination;
    return err;
}

zjms_err_t zjms_consumer_get_selector(zjms_consumer_t *self, const char **selector_p)
{
    zjms_err_t err = selector_p ? consumer_check(self) : argument_missing("the place for the result");
    if (err == ZJMS_OK)
        *selector_p = self->selector;
    return err;
}

zjms_err_t zjms_consumer_get_no_local(zjms_consumer_t *self, bool *no_local_p)
{
    zjms_err_t err = no_local_p ? consumer_check(self) : argument_missing("the place for the result");
    if (err == ZJMS_OK)
        *no_local_p = self->no_local;
    return err;
}
