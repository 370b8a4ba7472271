#include "client/api/connection.h"

#include <stdlib.h>

#include "client/api/process.h"
#include "client/api/producer.h"
#include "client/api/temporary.h"
#include "client/rpc/credentials.h"
#include "client/send/confirm.h"
#include "client/util/argument.h"

zjms_connection_t *connection_retain(zjms_connection_t *self)
{
    block_retain(&self->scope.life);
    return self;
}

void connection_release(zjms_connection_t *self)
{
    block_release(&self->scope.life);
}

static void connection_free(block_t *life)
{
    zjms_connection_t *self = CONTAINER_OF(life, zjms_connection_t, scope.life);
    receivers_free(&self->receivers);
    send_routes_free(&self->routes);
    reactor_destroy(&self->scope.reactor);
    home_destroy(&self->scope.home);
    zjms_factory_destroy(&self->factory);
    credentials_free(&self->scope);
    free(self->scope.client_id);
    free(self);
}

zjms_err_t connection_enter(zjms_connection_t *self)
{
    if (!self)
        return error_set(ZJMS_EINVAL, "the connection is NULL");
    if (scope_is_inherited(&self->scope))
        return error_inherited();
    scope_lock(&self->scope);
    if (self->scope.guard.is_closed) {
        scope_unlock(&self->scope);
        return error_closed(self, "connection");
    }
    close_guard_enter(&self->scope.guard);
    return ZJMS_OK;
}

zjms_err_t connection_leave(zjms_connection_t *self, zjms_err_t err)
{
    close_guard_leave(&self->scope.guard);
    scope_unlock(&self->scope);
    return err;
}

void connection_wake(void *connection)
{
    zjms_connection_t *self = connection;
    condition_signal(&self->scope.guard.changed);
    LIST_EACH (zjms_session_t, session, &self->sessions, link)
        condition_signal(&session->guard.changed);
    producers_update_descriptors(self);
}

static void on_credit(void *user)
{
    producers_update_descriptors(user);
}

static void begin_closing(zjms_connection_t *self)
{
    LIST_EACH (zjms_session_t, session, &self->sessions, link)
        close_guard_begin_closing(&session->guard);
}

static void *close_in_background(void *user)
{
    zjms_connection_close(user);
    connection_release(user);
    return NULL;
}

bool connection_fail(void *connection, zjms_err_t err)
{
    zjms_connection_t *self = connection;
    if (close_guard_is_closing(&self->scope.guard))
        return true;
    if (!self->has_failed) {
        error_save(&self->failure, err);
        self->has_failed = true;
        exceptions_report(&self->scope, err);
        begin_closing(self);
    }
    if (worker_run_detached(close_in_background, connection_retain(self)) == ZJMS_OK)
        return true;
    connection_release(self);
    return false;
}

static zjms_err_t join_home(zjms_connection_t *self)
{
    scope_t *scope = &self->scope;
    zjms_err_t err = home_open(scope->settings->home, &scope->home);
    if (err == ZJMS_OK && scope->user && !dispatcher_is_running(scope->home))
        err = error_set(ZJMS_ESECURITY, "the password cannot be checked, because no dispatcher runs in %s",
                        scope->home->path);
    return err != ZJMS_OK ? err : lock_connection(scope->home, scope->id, &self->lock);
}

static zjms_err_t open_links(zjms_connection_t *self)
{
    scope_t *scope = &self->scope;
    bool is_network = scope->settings->url[0] != NULL;
    scope->transport = is_network ? &network_transport : &local_transport;
    zjms_err_t err = is_network ? ZJMS_OK : join_home(self);
    if (err == ZJMS_OK)
        err = reactor_new(&scope->reactor);
    if (err != ZJMS_OK)
        return err;
    close_guard_init(&scope->guard, scope->reactor, scope->settings->close_timeout_ms);
    scope_lock(scope);
    if (!is_network)
        err = publisher_new(scope->reactor, scope->home, scope->settings, scope->id, connection_wake, self,
                            &self->routes.publisher);
    if (err == ZJMS_OK && scope->user)
        err = rpc_connect_early(&scope->rpc);
    const char *client_id = zjms_factory_client_id(self->factory);
    if (err == ZJMS_OK && client_id)
        err = client_id_claim(&self->client_id_hold, client_id);
    if (err != ZJMS_OK) {
        failure_t failure;
        error_save(&failure, err);
        close_guard_begin_closing(&scope->guard);
        rpc_close(&scope->rpc);
        publisher_destroy(&self->routes.publisher);
        error_restore(&failure);
    }
    scope_unlock(scope);
    return err;
}

zjms_err_t zjms_connection_new_as(const zjms_factory_t *factory, const char *user, const char *password,
                                  zjms_connection_t **self_p)
{
    if (!self_p)
        return argument_missing("the place for the result");
    *self_p = NULL;
    zjms_connection_t *self = calloc(1, sizeof *self);
    if (!self)
        return error_no_memory();
    block_init(&self->scope.life, connection_free);
    self->scope.fork_epoch = fork_epoch();
    self->client_id_hold = (client_id_hold_t){.scope = &self->scope};
    list_init(&self->scope.exceptions.reports);
    list_init(&self->sessions);
    list_init(&self->temporaries);
    list_init(&self->watched_producers);
    send_routes_init(&self->routes, &self->scope, on_credit, self);
    receivers_init(&self->receivers, &self->scope);
    branches_init(&self->branches, &self->receivers);
    rpc_init(&self->scope.rpc, &self->scope, &connection_rpc_handlers, self);
    zjms_err_t err = factory_copy(factory, &self->factory);
    if (err == ZJMS_OK) {
        self->scope.settings = factory_settings(self->factory);
        err = credentials_choose(&self->scope, user, password);
    }
    if (err == ZJMS_OK)
        err = open_links(self);
    if (err != ZJMS_OK) {
        lock_release(&self->lock);
        connection_release(self);
        return err;
    }
    process_add(self);
    *self_p = self;
    return ZJMS_OK;
}

zjms_err_t zjms_connection_new(const zjms_factory_t *factory, zjms_connection_t **self_p)
{
    return self_p ? zjms_connection_new_as(factory, NULL, NULL, self_p) : argument_missing("the place for the result");
}

static bool caller_is_own_listener(zjms_connection_t *self)
{
    LIST_EACH (zjms_session_t, session, &self->sessions, link) {
        if (worker_is_caller(&session->listener))
            return true;
    }
    return false;
}

static bool caller_is_own_callback(zjms_connection_t *self)
{
    LIST_EACH (zjms_session_t, session, &self->sessions, link) {
        if (session_is_calling_back(session))
            return true;
    }
    return false;
}

static bool has_running_listener(zjms_connection_t *self)
{
    LIST_EACH (zjms_session_t, session, &self->sessions, link) {
        if (session->listener.is_in_callback)
            return true;
    }
    return false;
}

void connection_say_bye(zjms_connection_t *self, const deadline_t *deadline)
{
    if (!self->scope.rpc.is_ready)
        return;
    request_t bye;
    request_begin(&bye, &self->scope.rpc, VERB_BYE, 0, ON_LOSS_FAIL);
    /*
     * The reply is optional: the sessions have already reported unconfirmed sends, and the dispatcher cleans up when
     * the connection's lock is released.
     */
    if (request_send(&bye) == ZJMS_OK && self->scope.rpc.is_needed)
        request_await(&bye, deadline);
    request_end(&bye);
}

static void keep_first(failure_t *first, zjms_err_t err)
{
    if (err != ZJMS_OK && first->code == ZJMS_OK)
        error_save(first, err);
}

static zjms_err_t shut(zjms_connection_t *self)
{
    close_guard_begin_closing(&self->scope.guard);
    begin_closing(self);
    while (has_running_listener(self))
        close_guard_wait(&self->scope.guard);

    failure_t first = {.code = ZJMS_OK};
    deadline_t deadline = deadline_after(&self->scope.guard, self->scope.settings->close_timeout_ms);
    deadline.is_cancelled = NULL;
    self->scope.guard.is_closed = true;
    condition_signal(&self->scope.guard.changed);
    while (!list_is_empty(&self->sessions))
        keep_first(&first, session_shut(LIST_FRONT(&self->sessions, zjms_session_t, link), deadline.at_ms));
    close_guard_close(&self->scope.guard);
    /* A commit in doubt may still succeed, and then needs the publisher for its live messages. */
    if (self->scope.rpc.is_ready && rpc_oldest_request(&self->scope.rpc) != self->scope.rpc.next_number)
        confirms_sync(&self->scope.rpc, &deadline);
    if (self->routes.publisher && !self->scope.is_exiting &&
        publisher_close(self->routes.publisher, deadline.at_ms) != ZJMS_OK)
        keep_first(&first, ZJMS_EINDOUBT);
    temporaries_close(self, &deadline);
    connection_say_bye(self, &deadline);
    rpc_close(&self->scope.rpc);
    reactor_stop_timer(&self->receivers.report_timer);
    branches_close(&self->branches);
    send_routes_close(&self->routes);
    publisher_destroy(&self->routes.publisher);
    client_id_release(&self->client_id_hold);
    lock_release(&self->lock);
    exceptions_stop(&self->scope);
    self->scope.guard.is_finished = true;
    condition_signal(&self->scope.guard.changed);
    return first.code == ZJMS_OK ? ZJMS_OK : error_restore(&first);
}

zjms_err_t zjms_connection_close(zjms_connection_t *self)
{
    if (!self)
        return argument_missing("the connection");
    if (scope_is_inherited(&self->scope))
        return error_inherited();
    zjms_err_t err = ZJMS_OK;
    scope_lock(&connection_retain(self)->scope);
    if (caller_is_own_callback(self)) {
        err = error_set(ZJMS_ESTATE, "a listener or send callback cannot close its own connection");
    } else if (!close_guard_is_closing(&self->scope.guard)) {
        err = shut(self);
    } else {
        /* Another thread is closing it. That thread waits for the exception listener, which must not wait for it. */
        while (!self->scope.guard.is_finished && !worker_is_caller(&self->scope.exceptions.worker))
            close_guard_wait(&self->scope.guard);
    }
    scope_unlock(&self->scope);
    if (err != ZJMS_ESTATE)
        process_remove(self);
    connection_release(self);
    return err;
}

void connection_await_close(zjms_connection_t *self)
{
    /* A callback must not wait here, because the closing thread may be waiting for that callback. */
    if (!self->scope.guard.is_closed || caller_is_own_callback(self) ||
        worker_is_caller(&self->scope.exceptions.worker))
        return;
    deadline_t deadline = deadline_after(&self->scope.guard, self->scope.settings->close_timeout_ms);
    while (!self->scope.guard.is_finished && deadline_wait(&deadline, NULL))
        ;
}

void connection_explain_closed(const zjms_connection_t *self, const char *what)
{
    if (self->has_failed)
        error_record(0, "the %s is closed, because %s", what, self->failure.detail);
    else
        error_record(0, "the %s is closed", what);
}

void connection_dispose(zjms_connection_t *self)
{
    failure_t last;
    error_save(&last, ZJMS_OK);
    if (zjms_connection_close(self) == ZJMS_ESTATE) {
        scope_lock(&self->scope);
        begin_closing(self);
        scope_unlock(&self->scope);
        /* If no thread can be started, the connection stays open until the process exits. */
        worker_run_detached(close_in_background, connection_retain(self));
    }
    error_restore(&last);
}

void zjms_connection_destroy(zjms_connection_t **self_p)
{
    if (!self_p || !*self_p)
        return;
    zjms_connection_t *self = *self_p;
    *self_p = NULL;
    if (scope_is_inherited(&self->scope))
        return;
    connection_dispose(self);
    connection_release(self);
}

static void set_started(zjms_connection_t *self, bool is_started)
{
    self->scope.is_used = true;
    self->is_started = is_started && !self->scope.is_exiting;
    LIST_EACH (zjms_session_t, session, &self->sessions, link)
        session_receiver_wake(&session->receiver);
}

zjms_err_t zjms_connection_start(zjms_connection_t *self)
{
    zjms_err_t err = connection_enter(self);
    if (err != ZJMS_OK)
        return err;
    set_started(self, true);
    return connection_leave(self, ZJMS_OK);
}

zjms_err_t zjms_connection_stop(zjms_connection_t *self)
{
    zjms_err_t err = connection_enter(self);
    if (err != ZJMS_OK)
        return err;
    if (caller_is_own_listener(self))
        return connection_leave(self, error_set(ZJMS_ESTATE, "a listener cannot stop its own connection"));
    set_started(self, false);
    while (!self->is_started && has_running_listener(self))
        close_guard_wait(&self->scope.guard);
    return connection_leave(self, ZJMS_OK);
}

zjms_err_t zjms_connection_set_client_id(zjms_connection_t *self, const char *client_id)
{
    zjms_err_t err = connection_enter(self);
    if (err != ZJMS_OK)
        return err;
    if (self->scope.client_id)
        err = error_set(ZJMS_ESTATE, "the connection already has the client id '%s'", self->scope.client_id);
    else if (self->scope.is_used)
        err = error_set(ZJMS_ESTATE, "it is too late to set a client id: that must be a connection's first action");
    else
        err = client_id_check(client_id);
    if (err == ZJMS_OK)
        err = client_id_claim(&self->client_id_hold, client_id);
    return connection_leave(self, err);
}

zjms_err_t zjms_connection_get_client_id(zjms_connection_t *self, const char **client_id_p)
{
    if (!client_id_p)
        return argument_missing("the place for the result");
    *client_id_p = NULL;
    zjms_err_t err = connection_enter(self);
    if (err != ZJMS_OK)
        return err;
    *client_id_p = self->scope.client_id;
    return connection_leave(self, ZJMS_OK);
}
