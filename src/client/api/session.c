#include "client/api/session.h"

#include <stdlib.h>

#include "base/pack.h"
#include "client/api/acknowledger.h"
#include "client/api/consumer.h"
#include "client/api/xa.h"
#include "client/receive/background_request.h"
#include "client/receive/settle.h"
#include "client/send/confirm.h"
#include "client/send/pending_send.h"
#include "client/txn/transaction.h"
#include "client/util/argument.h"

zjms_session_t *session_retain(zjms_session_t *self)
{
    self->references++;
    return self;
}

void session_release(zjms_session_t *self)
{
    if (--self->references > 0)
        return;
    block_release(self->acknowledger ? &self->acknowledger->life : NULL);
    xa_destroy(&self->xa);
    free(self->transaction.id);
    free(self->confirms.error);
    free(self->pending_sends.spare);
    buffer_free(&self->unacked.blocks);
    connection_release(self->connection);
    free(self);
}

zjms_err_t session_check(const zjms_session_t *self)
{
    if (!self)
        return error_set(ZJMS_EINVAL, "the session is NULL");
    if (connection_is_inherited(self->connection))
        return error_inherited();
    return self->guard.is_closed ? error_closed(self->connection, "session") : ZJMS_OK;
}

zjms_err_t session_check_domain(const zjms_session_t *self, bool is_queue)
{
    if (zjms_factory_domain(self->connection->factory) != (is_queue ? ZJMS_DOMAIN_TOPIC : ZJMS_DOMAIN_QUEUE))
        return ZJMS_OK;
    return error_set(ZJMS_ESTATE, "this session keeps to %s: make its connection from ConnectionFactory to use %s too",
                     is_queue ? "topics" : "queues", is_queue ? "queues" : "topics");
}

deadline_t session_deadline(zjms_session_t *self)
{
    deadline_t deadline = deadline_after(&self->guard, self->connection->settings->send_timeout_ms);
    return deadline_at_least(deadline, deadline.started_ms + REPLY_GRACE_MS);
}

void session_wake_consumers(zjms_session_t *self)
{
    condition_signal(&self->guard.changed);
    LIST_EACH (zjms_consumer_t, consumer, &self->consumers, link)
        consumer_wake(consumer);
}

static zjms_err_t open_session(zjms_connection_t *connection, zjms_session_mode_t mode, bool is_xa,
                               zjms_session_t **self_p)
{
    if ((unsigned)mode > ZJMS_INDIVIDUAL_ACKNOWLEDGE)
        return error_set(ZJMS_EINVAL, "%d is not a session mode", (int)mode);
    zjms_session_t *self = calloc(1, sizeof *self);
    if (!self)
        return error_no_memory();
    self->references = 1;
    self->connection = connection_retain(connection);
    self->number = ++connection->last_number;
    self->mode = mode;
    close_guard_init(&self->guard, connection->reactor, connection->settings->close_timeout_ms);
    self->guard.closing_since_ms = connection->guard.closing_since_ms;
    list_init(&self->children);
    list_init(&self->consumers);
    list_init(&self->listening);
    list_init(&self->runnable);
    list_init(&self->queue_sources);
    list_init(&self->background_requests);
    list_init(&self->pending_sends.list);
    self->acknowledger = acknowledger_new(self);
    self->xa = is_xa ? xa_new(self) : NULL;
    if (!self->acknowledger || (is_xa && !self->xa)) {
        session_release(self);
        return error_no_memory();
    }
    list_append(&connection->sessions, &session_retain(self)->link);
    *self_p = self;
    return ZJMS_OK;
}

static zjms_err_t new_session(zjms_connection_t *connection, zjms_session_mode_t mode, bool is_xa, bool is_first_action,
                              zjms_session_t **self_p)
{
    if (!self_p)
        return error_set(ZJMS_EINVAL, "the place for the session is NULL");
    *self_p = NULL;
    zjms_err_t err = connection_enter(connection);
    if (err != ZJMS_OK)
        return err;
    connection->is_used |= is_first_action;
    return connection_leave(connection, open_session(connection, mode, is_xa, self_p));
}

zjms_err_t session_new(zjms_connection_t *connection, zjms_session_mode_t mode, bool is_xa, zjms_session_t **self_p)
{
    return new_session(connection, mode, is_xa, false, self_p);
}

zjms_err_t zjms_session_new(zjms_connection_t *connection, zjms_session_mode_t mode, zjms_session_t **self_p)
{
    return new_session(connection, mode, false, true, self_p);
}

zjms_err_t zjms_session_new_xa(zjms_connection_t *connection, zjms_session_t **self_p)
{
    return new_session(connection, ZJMS_SESSION_TRANSACTED, true, true, self_p);
}

zjms_err_t zjms_session_new_classic(zjms_connection_t *connection, bool transacted, zjms_session_mode_t mode,
                                    zjms_session_t **self_p)
{
    if (self_p && !transacted && mode == ZJMS_SESSION_TRANSACTED) {
        *self_p = NULL;
        return error_set(ZJMS_EINVAL, "a session that is not transacted needs a way to acknowledge");
    }
    return zjms_session_new(connection, transacted ? ZJMS_SESSION_TRANSACTED : mode, self_p);
}

static zjms_err_t shut(zjms_session_t *self, int64_t deadline_ms)
{
    zjms_connection_t *connection = self->connection;
    deadline_t deadline = {&self->guard, clock_boot_ms(), deadline_ms, NULL};
    /* Send callbacks have the use of the session too, so it stays open for those that are due. */
    pending_sends_drain(self, &deadline);
    LIST_EACH (child_t, child, &self->children, link)
        child->interrupt(child);
    close_guard_close(&self->guard);
    pending_sends_drain(self, &deadline);
    acknowledger_detach(self->acknowledger);
    worker_stop(&self->listener, connection->reactor);
    worker_stop(&self->pending_sends.worker, connection->reactor);

    if (self->is_in_branch)
        xa_leave_branch(self->xa, &deadline);
    if (self->mode == ZJMS_SESSION_TRANSACTED)
        transaction_roll_back(self, DEFAULT_DELAY);
    else
        settle_recover(self, DEFAULT_DELAY);
    for (child_t *child; (child = LIST_FRONT(&self->children, child_t, link));)
        child->shut(child);
    /* A closing connection confirms its live links once, for all its sessions. */
    zjms_err_t err = confirms_confirm(self, &deadline, !close_guard_is_closing(&connection->guard));
    background_requests_await(self, &deadline);
    background_requests_abandon(self);
    queue_sources_close(self);
    return err != ZJMS_OK ? err : confirms_take_error(self, false);
}

zjms_err_t session_shut(zjms_session_t *self, int64_t deadline_ms)
{
    zjms_err_t err = ZJMS_OK;
    session_retain(self);
    if (!self->is_shutting) {
        self->is_shutting = true;
        err = shut(self, deadline_ms);
        list_remove(&self->link);
        self->references--; /* the list's */
        self->guard.is_finished = true;
        condition_signal(&self->guard.changed);
    }
    while (!self->guard.is_finished)
        close_guard_wait(&self->guard);
    session_release(self);
    return err;
}

zjms_err_t zjms_session_close(zjms_session_t *self)
{
    if (!self)
        return argument_missing("the session");
    zjms_connection_t *connection = self->connection;
    if (connection_is_inherited(connection))
        return error_inherited();
    zjms_err_t err;
    connection_lock(connection);
    session_retain(self);
    if (session_is_calling_back(self)) {
        err = error_set(ZJMS_ESTATE, "a listener or send callback cannot close its own session");
    } else {
        close_guard_begin_closing(&self->guard);
        while (self->listener.is_in_callback)
            close_guard_wait(&self->guard);
        err = session_shut(self, time_after(clock_boot_ms(), connection->settings->close_timeout_ms));
    }
    connection_unlock(connection);
    session_release(self);
    return err;
}

static void *close_after_callback(void *user)
{
    zjms_session_close(user);
    session_release(user);
    return NULL;
}

void session_dispose(zjms_session_t *self)
{
    failure_t last;
    error_save(&last, ZJMS_OK);
    if (zjms_session_close(self) == ZJMS_ESTATE) {
        connection_lock(self->connection);
        close_guard_begin_closing(&self->guard);
        connection_unlock(self->connection);
        /* With no thread to be had, it stays open until its connection closes. */
        if (worker_run_detached(close_after_callback, session_retain(self)) != ZJMS_OK)
            self->references--;
    }
    error_restore(&last);
}

void zjms_session_destroy(zjms_session_t **self_p)
{
    if (!self_p || !*self_p)
        return;
    zjms_session_t *self = *self_p;
    *self_p = NULL;
    if (connection_is_inherited(self->connection))
        return;
    session_dispose(self);
    session_release(self);
}

zjms_err_t zjms_session_get_mode(zjms_session_t *self, zjms_session_mode_t *mode_p)
{
    zjms_err_t err = mode_p ? session_check(self) : argument_missing("the place for the result");
    if (err == ZJMS_OK)
        *mode_p = self->mode;
    return err;
}

zjms_err_t zjms_session_set_on_slow(zjms_session_t *self, zjms_on_slow_t on_slow)
{
    if (on_slow != ZJMS_ON_SLOW_BLOCK && on_slow != ZJMS_ON_SLOW_DROP)
        return error_set(ZJMS_EINVAL, "%d is not a policy: use ZJMS_ON_SLOW_BLOCK or ZJMS_ON_SLOW_DROP", (int)on_slow);
    zjms_err_t err = session_enter(self);
    if (err != ZJMS_OK)
        return err;
    self->has_on_slow = true;
    self->on_slow = on_slow;
    return session_leave(self, ZJMS_OK);
}

static zjms_err_t flush(zjms_session_t *self)
{
    if (worker_is_caller(&self->pending_sends.worker))
        return error_set(ZJMS_ESTATE, "a send callback cannot flush its own session");
    deadline_t deadline = session_deadline(self);
    pending_sends_drain(self, &deadline);
    zjms_err_t err = settle_sync(self, &deadline);
    if (err == ZJMS_OK)
        err = confirms_confirm(self, &deadline, true);
    return err != ZJMS_OK ? err : confirms_take_error(self, true);
}

zjms_err_t zjms_session_flush(zjms_session_t *self, uint64_t *accepted_p)
{
    if (accepted_p)
        *accepted_p = 0;
    if (!self || connection_is_inherited(self->connection))
        return session_check(self);
    connection_lock(self->connection);
    close_guard_enter(&self->guard);
    zjms_err_t err = session_check(self);
    if (err == ZJMS_OK)
        err = flush(self);
    if (accepted_p)
        *accepted_p = self->confirms.accepted;
    return session_leave(self, err);
}

static zjms_err_t unsubscribe(zjms_session_t *self, const char *name)
{
    zjms_err_t err = session_check_domain(self, false);
    if (err != ZJMS_OK)
        return err;
    if (!name || !*name)
        return error_set(ZJMS_EDESTINATION, "the subscription's name is NULL or empty");
    request_t request;
    pack_text(request_begin(&request, &self->connection->rpc, VERB_UNSUBSCRIBE, 1, ON_LOSS_RESEND), name);
    err = request_call(&request, &self->guard);
    if (err == ZJMS_EDESTINATION && request.attempts > 1)
        err = ZJMS_OK; /* the first attempt did it */
    request_end(&request);
    return err;
}

zjms_err_t zjms_session_unsubscribe(zjms_session_t *self, const char *name)
{
    zjms_err_t err = session_enter(self);
    return err != ZJMS_OK ? err : session_leave(self, unsubscribe(self, name));
}
