/* Message listeners, and the thread on which a session runs them. */
#include "client/api/consumer.h"
#include "client/receive/queue_source.h"
#include "client/util/argument.h"

/*
 * When the thread becomes busy, it tells the dispatcher so for only this many listeners. Telling it for all would make
 * each message cost more as listeners are added. The price is that a message for one of the rest may wait for this
 * session while a competing consumer is idle.
 */
enum { RETRY_WITHOUT_MEMORY_MS = 10, FEW_LISTENERS = 16 };

/*
 * Mark up to `most` consumers as not waiting. Each becomes runnable, so that it is marked as waiting again when it next
 * finds no message.
 */
static void stop_waiting(zjms_session_t *session, size_t most)
{
    LIST_EACH (zjms_consumer_t, consumer, &session->listening, listening) {
        if (most-- == 0)
            return;
        if (consumer->source->is_waiting) {
            consumer->source->ops->set_waiting(consumer->source, false);
            list_append(&session->runnable, &consumer->runnable);
        }
    }
}

static void call_listener(zjms_consumer_t *self, zjms_message_t *message)
{
    zjms_session_t *session = self->session;
    zjms_connection_t *connection = session->connection;
    zjms_listener_t listener = self->listener;
    void *user = self->user;
    self->references++;
    session->current_consumer = self;
    list_append(&session->runnable, &self->runnable);
    worker_begin_callback(&session->listener, connection->scope.reactor);
    zjms_err_t result = listener(message, user);
    zjms_message_destroy(&message);
    worker_end_callback(&session->listener, connection->scope.reactor);

    consumer_settle(self, result == ZJMS_OK);
    if (self->is_closed)
        consumer_shut(self);
    session->current_consumer = NULL;
    consumer_unref(self);
    condition_signal(&session->guard.changed);
    condition_signal(&connection->scope.guard.changed);
}

/* Choose the one socket that this thread reads while it is idle. The reactor's service thread reads the others. */
static reactor_socket_t *socket_to_read(zjms_session_t *session)
{
    zjms_consumer_t *first = LIST_FRONT(&session->listening, zjms_consumer_t, listening);
    bool is_alone = first && first->listening.next == &session->listening;
    LIST_EACH (zjms_consumer_t, consumer, &session->listening, listening) {
        if (queue_source_of(consumer->source) || is_alone)
            return consumer->source->ops->socket(consumer->source);
    }
    return NULL;
}

static zjms_err_t take_next(zjms_session_t *session, zjms_consumer_t **consumer_p, zjms_message_t **message_p)
{
    for (zjms_consumer_t *consumer; (consumer = LIST_FRONT(&session->runnable, zjms_consumer_t, runnable));) {
        *consumer_p = consumer;
        queue_source_t *queue_source = queue_source_of(consumer->source);
        if (queue_source && !list_is_empty(&queue_source->buffered))
            queue_source_set_waiting(queue_source, false);
        zjms_err_t err = consumer_take(consumer, ANY_BODY, true, message_p);
        if (err != ZJMS_OK || *message_p)
            return err;
        list_remove(&consumer->runnable);
        consumer->source->ops->set_waiting(consumer->source, true);
    }
    return ZJMS_OK;
}

static void *thread_main(void *user)
{
    zjms_session_t *session = user;
    zjms_connection_t *connection = session->connection;
    bool is_idle = false;
    bool could_deliver = false;
    reactor_lock(connection->scope.reactor);
    while (!session->listener.is_stopping) {
        bool can_deliver = connection->is_started && !close_guard_is_closing(&session->guard);
        if (could_deliver && !can_deliver)
            stop_waiting(session, SIZE_MAX);
        could_deliver = can_deliver;
        zjms_consumer_t *consumer = NULL;
        zjms_message_t *message = NULL;
        zjms_err_t err = can_deliver ? take_next(session, &consumer, &message) : ZJMS_OK;
        if (message) {
            if (is_idle)
                stop_waiting(session, FEW_LISTENERS);
            is_idle = false;
            call_listener(consumer, message);
            continue;
        }
        is_idle = true;
        worker_wait(&session->listener, connection->scope.reactor, can_deliver ? socket_to_read(session) : NULL,
                    err == ZJMS_OK ? NEVER : clock_boot_ms() + RETRY_WITHOUT_MEMORY_MS);
    }
    reactor_unlock(connection->scope.reactor);
    return NULL;
}

static zjms_err_t set_listener(zjms_consumer_t *self, zjms_listener_t listener, void *user)
{
    zjms_session_t *session = self->session;
    worker_t *worker = &session->listener;
    zjms_err_t err = consumer_check(self);
    if (err == ZJMS_OK && listener && self->source->end)
        err = error_restore(self->source->end);
    if (err == ZJMS_OK && listener && self->has_deferred)
        err = error_set(ZJMS_ESTATE, "the consumer has a deferred message: call zjms_consumer_settle first");
    if (err == ZJMS_OK && listener)
        err = worker_start(worker, "zjms-listener", thread_main, session);
    if (err != ZJMS_OK)
        return err;
    self->listener = listener;
    self->user = user;
    list_remove(&self->listening);
    list_remove(&self->runnable);
    if (listener)
        list_append(&session->listening, &self->listening);
    self->source->ops->set_waiting(self->source, false);
    consumer_wake(self);
    condition_signal(&worker->work);
    uint64_t running = worker->callbacks;
    while (session->current_consumer == self && worker->callbacks == running && !worker_is_caller(worker))
        close_guard_wait(&session->guard);
    return ZJMS_OK;
}

zjms_err_t zjms_consumer_set_listener(zjms_consumer_t *self, zjms_listener_t listener, void *user)
{
    if (!self)
        return argument_missing("the consumer");
    zjms_session_t *session = self->session;
    zjms_err_t err = session_enter(session);
    return err != ZJMS_OK ? err : session_leave(session, set_listener(self, listener, user));
}

zjms_err_t zjms_consumer_get_listener(zjms_consumer_t *self, zjms_listener_t *listener_p, void **user_p)
{
    zjms_err_t err = listener_p ? consumer_check(self) : argument_missing("the place for the result");
    if (err != ZJMS_OK)
        return err;
    scope_lock(self->session->scope);
    *listener_p = self->listener;
    if (user_p)
        *user_p = self->user;
    scope_unlock(self->session->scope);
    return ZJMS_OK;
}
