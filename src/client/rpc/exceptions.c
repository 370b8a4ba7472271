/* The exception listener, and its thread. */
#include <stdlib.h>

#include "client/api/connection.h"
#include "client/util/argument.h"

/* Past this, a listener that is not keeping up misses the newest reports; the sessions still have what was lost. */
enum { MAX_REPORTS = 1000 };

typedef struct {
    list_t link;
    failure_t failure;
} report_t;

bool connection_report(zjms_connection_t *self, zjms_err_t err)
{
    exceptions_t *exceptions = &self->exceptions;
    if (!exceptions->listener || exceptions->report_count >= MAX_REPORTS || close_guard_is_closing(&self->guard))
        return false;
    report_t *report = calloc(1, sizeof *report);
    if (!report)
        return false;
    error_save(&report->failure, err);
    list_append(&exceptions->reports, &report->link);
    exceptions->report_count++;
    condition_signal(&exceptions->worker.work);
    return true;
}

static void tell_listener(zjms_connection_t *connection, const failure_t *failure)
{
    exceptions_t *self = &connection->exceptions;
    zjms_exception_listener_t listener = self->listener;
    void *user = self->user;
    if (!listener)
        return;
    worker_begin_callback(&self->worker, connection->reactor);
    listener(error_restore(failure), failure->detail, user);
    worker_end_callback(&self->worker, connection->reactor);
    condition_signal(&connection->guard.changed);
}

static void *thread_main(void *user)
{
    zjms_connection_t *connection = user;
    exceptions_t *self = &connection->exceptions;
    reactor_lock(connection->reactor);
    while (!self->worker.is_stopping || !list_is_empty(&self->reports)) {
        report_t *report = LIST_FRONT(&self->reports, report_t, link);
        if (!report) {
            worker_wait(&self->worker, connection->reactor, NULL, NEVER);
            continue;
        }
        list_remove(&report->link);
        self->report_count--;
        tell_listener(connection, &report->failure);
        free(report);
    }
    reactor_unlock(connection->reactor);
    connection_release(connection);
    return NULL;
}

void exceptions_stop(zjms_connection_t *connection)
{
    /* Another closer lets it hear what is queued; when it is the closer itself, it must not run again. */
    if (worker_is_caller(&connection->exceptions.worker))
        connection->exceptions.listener = NULL;
    worker_stop(&connection->exceptions.worker, connection->reactor);
}

zjms_err_t zjms_connection_set_exception_listener(zjms_connection_t *self, zjms_exception_listener_t listener,
                                                  void *user)
{
    zjms_err_t err = connection_enter(self);
    if (err != ZJMS_OK)
        return err;
    worker_t *worker = &self->exceptions.worker;
    if (listener && !worker->is_started) {
        err = worker_start(worker, "zjms-exceptions", thread_main, self);
        if (err != ZJMS_OK)
            return connection_leave(self, err);
        connection_retain(self); /* the listener may destroy the connection */
    }
    self->is_used = true;
    self->exceptions.listener = listener;
    self->exceptions.user = user;
    uint64_t running = worker->callbacks;
    while (worker->is_in_callback && worker->callbacks == running && !worker_is_caller(worker) &&
           !close_guard_is_closing(&self->guard))
        close_guard_wait(&self->guard);
    return connection_leave(self, ZJMS_OK);
}

zjms_err_t zjms_connection_get_exception_listener(zjms_connection_t *self, zjms_exception_listener_t *listener_p,
                                                  void **user_p)
{
    zjms_err_t err = listener_p ? connection_enter(self) : argument_missing("the place for the result");
    if (err != ZJMS_OK)
        return err;
    *listener_p = self->exceptions.listener;
    if (user_p)
        *user_p = self->exceptions.user;
    return connection_leave(self, ZJMS_OK);
}
