/* The public calls that set and get a connection's exception listener. */
#include "client/api/connection.h"
#include "client/util/argument.h"

static void *thread_main(void *user)
{
    zjms_connection_t *connection = user;
    reactor_lock(connection->scope.reactor);
    exceptions_run(&connection->scope);
    reactor_unlock(connection->scope.reactor);
    connection_release(connection);
    return NULL;
}

zjms_err_t zjms_connection_set_exception_listener(zjms_connection_t *self, zjms_exception_listener_t listener,
                                                  void *user)
{
    zjms_err_t err = connection_enter(self);
    if (err != ZJMS_OK)
        return err;
    worker_t *worker = &self->scope.exceptions.worker;
    if (listener && !worker->is_started) {
        err = worker_start(worker, "zjms-exceptions", thread_main, self);
        if (err != ZJMS_OK)
            return connection_leave(self, err);
        connection_retain(self); /* the listener may destroy the connection */
    }
    self->scope.is_used = true;
    self->scope.exceptions.listener = listener;
    self->scope.exceptions.user = user;
    uint64_t running = worker->callbacks;
    while (worker->is_in_callback && worker->callbacks == running && !worker_is_caller(worker) &&
           !close_guard_is_closing(&self->scope.guard))
        close_guard_wait(&self->scope.guard);
    return connection_leave(self, ZJMS_OK);
}

zjms_err_t zjms_connection_get_exception_listener(zjms_connection_t *self, zjms_exception_listener_t *listener_p,
                                                  void **user_p)
{
    zjms_err_t err = listener_p ? connection_enter(self) : argument_missing("the place for the result");
    if (err != ZJMS_OK)
        return err;
    *listener_p = self->scope.exceptions.listener;
    if (user_p)
        *user_p = self->scope.exceptions.user;
    return connection_leave(self, ZJMS_OK);
}
