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
    block_retain(&self->life);
    return self;
}

void session_release(zjms_session_t *self)
{
    block_release(&self->life);
}

static void session_free(block_t *life)
{
    zjms_session_t *self = CONTAINER_OF(life, zjms_session_t, life);
    xa_destroy(&self->xa);
    transaction_free(&self->transaction);
    session_sender_free(&self->sender);
    session_receiver_free(&self->receiver);
    connection_release(self->connection);
    free(self);
}

zjms_err_t session_check(const zjms_session_t *self)
{
    if (!self)
        return error_set(ZJMS_EINVAL, "the session is NULL");
    if (scope_is_inherited(self->scope))
        return error_inherited();
    return self->guard.is_closed ? error_closed(self->connection, "session") : ZJMS_OK;
}

zjms_err_t session_check_domain(const zjms_session_t *self, bool is_queue)
{
    if (zjms_factory_domain(self->connection->factory) != (is_queue ? ZJMS_DOMAIN_TOPIC : ZJMS_DOMAIN_QUEUE))
        return ZJMS_OK;
    return error_set(
        ZJMS_ESTATE,
        "this session cannot use %s, because its connection factory allows only %s: use ConnectionFactory, "
        "which allows both",
        is_queue ? "queues" : "topics", is_queue ? "topics" : "queues");
}

static zjms_err_t open_session(zjms_connection_t *connection, zjms_session_mode_t mode, bool is_xa,
                               zjms_session_t **self_p)
{
    if ((unsigned)mode > ZJMS_INDIVIDUAL_ACKNOWLEDGE)
        return error_set(ZJMS_EINVAL, "%d is not a session mode", (int)mode);
    zjms_session_t *self = calloc(1, sizeof *self);
    if (!self)
        return error_no_memory();
    block_init(&self->life, session_free);
    self->connection = connection_retain(connection);
    self->scope = &connection->scope;
    self->mode = mode;
    close_guard_init(&self->guard, connection->scope.reactor, connection->scope.settings->close_timeout_ms);
    self->guard.closing_since_ms = connection->scope.guard.closing_since_ms;
    list_init(&self->children);
    list_init(&self->consumers);
    list_init(&self->listening);
    list_init(&self->runnable);
    session_sender_init(&self->sender, &connection->routes, &self->guard, ++connection->scope.last_number);
    session_receiver_init(&self->receiver, &connection->receivers, &self->guard, mode);
    transaction_init(&self->transaction, &self->sender, &self->receiver, &self->life);
    self->receiver.acknowledger = acknowledger_new(self);
    self->xa = is_xa ? xa_new(self) : NULL;
    if (!self->receiver.acknowledger || (is_xa && !self->xa)) {
        session_receiver_unlink(&self->receiver);
        session_release(self);
        return error_no_memory();
    }
    connection->scope.rpc.is_pinned |= is_xa && scope_is_network(&connection->scope);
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
    connection->scope.is_used |= is_first_action;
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
        return error_set(ZJMS_EINVAL,
                         "a session that is not transacted needs an acknowledge mode, such as ZJMS_AUTO_ACKNOWLEDGE");
    }
    return zjms_session_new(connection, transacted ? ZJMS_SESSION_TRANSACTED : mode, self_p);
}

static zjms_err_t shut(zjms_session_t *self, int64_t deadline_ms)
{
    zjms_connection_t *connection = self->connection;
    deadline_t deadline = {&self->guard, clock_boot_ms(), deadline_ms, NULL};
    /* Send callbacks may use the session, so it stays open until the pending ones have run. */
    pending_sends_drain(&self->sender, &deadline);
    LIST_EACH (child_t, child, &self->children, link)
        child->interrupt(child);
    close_guard_close(&self->guard);
    pending_sends_drain(&self->sender, &deadline);
    acknowledger_detach(self->receiver.acknowledger);
    worker_stop(&self->listener, connection->scope.reactor);
    worker_stop(&self->sender.pending_sends.worker, connection->scope.reactor);

    if (self->is_in_branch)
        xa_leave_branch(self->xa, &deadline);
    if (self->mode == ZJMS_SESSION_TRANSACTED)
        transaction_roll_back(&self->transaction, DEFAULT_DELAY);
    else
        settle_recover(&self->receiver, DEFAULT_DELAY);
    for (child_t *child; (child = LIST_FRONT(&self->children, child_t, link));)
        child->shut(child);
    /* A closing connection confirms the live publishes itself, once for all its sessions. */
    zjms_err_t err = confirms_confirm(&self->sender, &deadline, !close_guard_is_closing(&connection->scope.guard));
    background_requests_await(&self->receiver, &deadline);
    background_requests_abandon(&self->receiver);
    queue_sources_close(&self->receiver);
    return err != ZJMS_OK ? err : confirms_take_error(&self->sender, false);
}

zjms_err_t session_shut(zjms_session_t *self, int64_t deadline_ms)
{
    zjms_err_t err = ZJMS_OK;
    session_retain(self);
    if (!self->is_shutting) {
        self->is_shutting = true;
        err = shut(self, deadline_ms);
        list_remove(&self->link);
        session_receiver_unlink(&self->receiver);
        block_release(&self->life); /* the list's reference */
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
    if (scope_is_inherited(&connection->scope))
        return error_inherited();
    zjms_err_t err;
    scope_lock(&connection->scope);
    session_retain(self);
    if (session_is_calling_back(self)) {
        err = error_set(ZJMS_ESTATE, "a listener or send callback cannot close its own session");
    } else {
        close_guard_begin_closing(&self->guard);
        while (self->listener.is_in_callback)
            close_guard_wait(&self->guard);
        err = session_shut(self, time_after(clock_boot_ms(), connection->scope.settings->close_timeout_ms));
    }
    scope_unlock(&connection->scope);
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
        scope_lock(self->scope);
        close_guard_begin_closing(&self->guard);
        scope_unlock(self->scope);
        /* If no thread can be started, the session stays open until its connection closes. */
        if (worker_run_detached(close_after_callback, session_retain(self)) != ZJMS_OK)
            session_release(self);
    }
    error_restore(&last);
}

void zjms_session_destroy(zjms_session_t **self_p)
{
    if (!self_p || !*self_p)
        return;
    zjms_session_t *self = *self_p;
    *self_p = NULL;
    if (scope_is_inherited(self->scope))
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
    if ((unsigned)on_slow > ZJMS_ON_SLOW_CONFLATE)
        return error_set(ZJMS_EINVAL, "%d is not a policy: use ZJMS_ON_SLOW_BLOCK, _DROP or _CONFLATE", (int)on_slow);
    zjms_err_t err = session_enter(self);
    if (err != ZJMS_OK)
        return err;
    self->receiver.has_on_slow = true;
    self->receiver.on_slow = on_slow;
    return session_leave(self, ZJMS_OK);
}

static zjms_err_t flush(zjms_session_t *self)
{
    if (worker_is_caller(&self->sender.pending_sends.worker))
        return error_set(ZJMS_ESTATE, "a send callback cannot flush its own session");
    deadline_t deadline = session_deadline(self);
    pending_sends_drain(&self->sender, &deadline);
    zjms_err_t err = settle_sync(&self->receiver, &deadline);
    if (err == ZJMS_OK)
        err = confirms_confirm(&self->sender, &deadline, true);
    return err != ZJMS_OK ? err : confirms_take_error(&self->sender, true);
}

zjms_err_t zjms_session_flush(zjms_session_t *self, uint64_t *accepted_p)
{
    if (accepted_p)
        *accepted_p = 0;
    if (!self || scope_is_inherited(self->scope))
        return session_check(self);
    scope_lock(self->scope);
    close_guard_enter(&self->guard);
    zjms_err_t err = session_check(self);
    if (err == ZJMS_OK)
        err = flush(self);
    if (accepted_p)
        *accepted_p = self->sender.confirms.accepted;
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
    pack_text(request_begin(&request, &self->scope->rpc, VERB_UNSUBSCRIBE, 1, ON_LOSS_RESEND), name);
    err = request_call(&request, &self->guard);
    if (err == ZJMS_EDESTINATION && request.attempts > 1)
        err = ZJMS_OK; /* the first attempt had already deleted it */
    request_end(&request);
    return err;
}

zjms_err_t zjms_session_unsubscribe(zjms_session_t *self, const char *name)
{
    zjms_err_t err = session_enter(self);
    return err != ZJMS_OK ? err : session_leave(self, unsubscribe(self, name));
}
