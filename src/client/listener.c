/* Message listeners, and the thread on which a session runs them. */
#include "client/argument.h"
#include "client/consumer.h"
#include "client/settle.h"

enum { RETRY_WITHOUT_MEMORY_MS = 10 };

static void set_waiting(zjms_session_t *session, bool is_waiting)
{
    LIST_EACH (zjms_consumer_t, consumer, &session->listening, listening) {
        if (consumer->feed)
            feed_set_waiting(consumer->feed, is_waiting);
    }
}

static void call_listener(zjms_consumer_t *self, zjms_message_t *message)
{
    zjms_session_t *session = self->session;
    zjms_connection_t *connection = session->connection;
    zjms_listener_t listener = self->listener;
    void *user = self->user;
    self->references++;
    session->listened = self;
    list_append(&session->listening, &self->listening);
    worker_begin_callback(&session->listener, connection->reactor);
    zjms_err_t result = listener(message, user);
    zjms_message_destroy(&message);
    worker_end_callback(&session->listener, connection->reactor);

    if (session_is_automatic(session) && result != ZJMS_OK)
        settle_recover(session, USUAL_DELAY);
    else if (session_is_automatic(session) && self->feed)
        feed_acknowledge(self->feed);
    else if (session_is_automatic(session) && self->tap)
        tap_acknowledge(self->tap, NULL);
    if (self->is_closed)
        consumer_shut(self);
    session->listened = NULL;
    consumer_let_go(self);
    condition_signal(&session->gate.changed);
    condition_signal(&connection->gate.changed);
}

/* Live subscribers that this thread does not read are read by the service thread. */
static reactor_socket_t *socket_to_read(zjms_session_t *session)
{
    zjms_consumer_t *first = LIST_FRONT(&session->listening, zjms_consumer_t, listening);
    bool is_alone = first && first->listening.next == &session->listening;
    LIST_EACH (zjms_consumer_t, consumer, &session->listening, listening) {
        if (consumer->feed || is_alone)
            return consumer_socket(consumer);
    }
    return NULL;
}

static zjms_err_t take_next(zjms_session_t *session, zjms_consumer_t **consumer_p, zjms_message_t **message_p)
{
    LIST_EACH (zjms_consumer_t, consumer, &session->listening, listening) {
        *consumer_p = consumer;
        zjms_err_t err = consumer_take(consumer, ANY_BODY, true, message_p);
        if (err != ZJMS_OK || *message_p)
            return err;
    }
    return ZJMS_OK;
}

static void *run(void *user)
{
    zjms_session_t *session = user;
    zjms_connection_t *connection = session->connection;
    bool is_idle = false;
    reactor_lock(connection->reactor);
    while (!session->listener.is_stopping) {
        bool can_deliver = connection->is_started && !gate_is_closing(&session->gate);
        zjms_consumer_t *consumer = NULL;
        zjms_message_t *message = NULL;
        zjms_err_t err = can_deliver ? take_next(session, &consumer, &message) : ZJMS_OK;
        if (message) {
            if (is_idle)
                set_waiting(session, false);
            is_idle = false;
            call_listener(consumer, message);
            continue;
        }
        set_waiting(session, can_deliver);
        is_idle = true;
        reactor_wait(connection->reactor, &session->listener.work, can_deliver ? socket_to_read(session) : NULL,
                     err == ZJMS_OK ? NEVER : clock_boot_ms() + RETRY_WITHOUT_MEMORY_MS);
    }
    reactor_unlock(connection->reactor);
    return NULL;
}

static zjms_err_t set_listener(zjms_consumer_t *self, zjms_listener_t listener, void *user)
{
    zjms_session_t *session = self->session;
    worker_t *worker = &session->listener;
    zjms_err_t err = consumer_check(self);
    if (err == ZJMS_OK && listener && self->feed && self->feed->has_ended)
        err = error_restore(&self->feed->end);
    if (err == ZJMS_OK && listener)
        err = worker_start(worker, "zjms-listener", run, session);
    if (err != ZJMS_OK)
        return err;
    self->listener = listener;
    self->user = user;
    if (listener)
        list_append(&session->listening, &self->listening);
    else
        list_remove(&self->listening);
    if (self->feed)
        feed_set_waiting(self->feed, false);
    consumer_wake(self);
    condition_signal(&worker->work);
    uint64_t running = worker->callbacks;
    while (session->listened == self && worker->callbacks == running && !worker_is_caller(worker))
        gate_wait(&session->gate);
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
    connection_lock(self->session->connection);
    *listener_p = self->listener;
    if (user_p)
        *user_p = self->user;
    connection_unlock(self->session->connection);
    return ZJMS_OK;
}
