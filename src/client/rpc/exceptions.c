#include "client/rpc/exceptions.h"

#include <stdlib.h>

#include "client/rpc/scope.h"

/* A listener that is this far behind misses new reports. The sessions still record their own losses. */
enum { MAX_REPORTS = 1000 };

typedef struct {
    list_t link;
    failure_t failure;
} report_t;

bool exceptions_report(scope_t *scope, zjms_err_t err)
{
    exceptions_t *exceptions = &scope->exceptions;
    if (!exceptions->listener || exceptions->report_count >= MAX_REPORTS || close_guard_is_closing(&scope->guard))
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

static void tell_listener(scope_t *scope, const failure_t *failure)
{
    exceptions_t *self = &scope->exceptions;
    zjms_exception_listener_t listener = self->listener;
    void *user = self->user;
    if (!listener)
        return;
    worker_begin_callback(&self->worker, scope->reactor);
    listener(error_restore(failure), failure->detail, user);
    worker_end_callback(&self->worker, scope->reactor);
    condition_signal(&scope->guard.changed);
}

void exceptions_run(scope_t *scope)
{
    exceptions_t *self = &scope->exceptions;
    while (!self->worker.is_stopping || !list_is_empty(&self->reports)) {
        report_t *report = LIST_FRONT(&self->reports, report_t, link);
        if (!report) {
            worker_wait(&self->worker, scope->reactor, NULL, NEVER);
            continue;
        }
        list_remove(&report->link);
        self->report_count--;
        tell_listener(scope, &report->failure);
        free(report);
    }
}

void exceptions_stop(scope_t *scope)
{
    /*
     * If another thread closes the connection, the listener gets the queued reports first. If the listener itself
     * closes it, it must not be called again.
     */
    if (worker_is_caller(&scope->exceptions.worker))
        scope->exceptions.listener = NULL;
    worker_stop(&scope->exceptions.worker, scope->reactor);
}
