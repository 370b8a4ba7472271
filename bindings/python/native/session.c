/* Connections and sessions. */
#include "native.h"

/* In place of a zjms_session_mode_t. */
enum { MODE_XA = -1 };

FUNCTION(connection_new)
{
    handle_t *factory, *self;
    const char *user, *password;
    Py_ssize_t token;
    if (!PyArg_ParseTuple(args, "O&zzn", as_factory, &factory, &user, &password, &token) ||
        !(self = handle_new(KIND_CONNECTION, NULL)))
        return NULL;
    zjms_err_t err = WITHOUT_GIL(zjms_connection_new_as(factory->factory, user, password, &self->connection));
    if (err == ZJMS_OK && token)
        err = zjms_connection_set_exception_listener(self->connection, outcome_on_exception, (void *)token);
    return handle_result(err, self);
}

FUNCTION(connection_set_started)
{
    handle_t *self;
    int is_started;
    if (!PyArg_ParseTuple(args, "O&p", as_connection, &self, &is_started))
        return NULL;
    return none_or_raise((is_started ? zjms_connection_start : zjms_connection_stop)(self->connection));
}

FUNCTION(connection_client_id)
{
    handle_t *self;
    const char *id;
    return PyArg_ParseTuple(args, "O&", as_connection, &self) &&
                   check(zjms_connection_get_client_id(self->connection, &id))
               ? text_or_none(id)
               : NULL;
}

FUNCTION(connection_delete_temporary)
{
    handle_t *self;
    zjms_destination_t *destination = NULL;
    PyObject *result = NULL;
    if (PyArg_ParseTuple(args, "O&O&", as_connection, &self, as_destination, &destination))
        result = none_or_raise(WITHOUT_GIL(zjms_connection_delete_temporary(self->connection, destination)));
    zjms_destination_destroy(&destination);
    return result;
}

FUNCTION(connection_outcome)
{
    handle_t *self;
    const char *id;
    zjms_outcome_t outcome;
    return PyArg_ParseTuple(args, "O&s", as_connection, &self, &id) &&
                   check(WITHOUT_GIL(zjms_connection_transaction_outcome(self->connection, id, &outcome)))
               ? PyLong_FromLong(outcome)
               : NULL;
}

FUNCTION(session_new)
{
    handle_t *connection, *self;
    int mode, on_slow;
    if (!PyArg_ParseTuple(args, "O&ii", as_connection, &connection, &mode, &on_slow) ||
        !(self = handle_new(KIND_SESSION, connection)))
        return NULL;
    self->is_client_acknowledged = mode == ZJMS_CLIENT_ACKNOWLEDGE;
    zjms_err_t err = mode == MODE_XA
                         ? zjms_session_new_xa(connection->connection, &self->session)
                         : zjms_session_new(connection->connection, (zjms_session_mode_t)mode, &self->session);
    if (err == ZJMS_OK && on_slow >= 0)
        err = zjms_session_set_on_slow(self->session, (zjms_on_slow_t)on_slow);
    return handle_result(err, self);
}

/* It does not wait for the outcome if it is given a token. */
static PyObject *settle(PyObject *args, zjms_err_t (*call)(zjms_session_t *),
                        zjms_err_t (*begin)(zjms_session_t *, zjms_done_t, void *))
{
    handle_t *self;
    Py_ssize_t token;
    outcome_t *outcome = NULL;
    if (!PyArg_ParseTuple(args, "O&n", as_session, &self, &token) || (token && !(outcome = outcome_new((size_t)token))))
        return NULL;
    zjms_err_t err = WITH_LOCK(self, outcome ? begin(self->session, outcome_on_done, outcome) : call(self->session));
    return none_or_raise(outcome_hand_over(outcome, err));
}

FUNCTION(session_acknowledge)
{
    return settle(args, zjms_session_acknowledge, zjms_session_acknowledge_async);
}

FUNCTION(session_commit)
{
    return settle(args, zjms_session_commit, zjms_session_commit_async);
}

static PyObject *give_back(PyObject *args, zjms_err_t (*call)(zjms_session_t *),
                           zjms_err_t (*after)(zjms_session_t *, int64_t))
{
    handle_t *self;
    int64_t delay_ms;
    if (!PyArg_ParseTuple(args, "O&O&", as_session, &self, as_milliseconds, &delay_ms))
        return NULL;
    return none_or_raise(WITH_LOCK(self, delay_ms < 0 ? call(self->session) : after(self->session, delay_ms)));
}

FUNCTION(session_recover)
{
    return give_back(args, zjms_session_recover, zjms_session_recover_after);
}

FUNCTION(session_rollback)
{
    return give_back(args, zjms_session_rollback, zjms_session_rollback_after);
}

/* The id is lent only until another thread names a transaction. */
static zjms_err_t copy_transaction_id(zjms_session_t *session, char **copy_p)
{
    const char *id;
    zjms_err_t err = zjms_session_transaction_id(session, &id);
    *copy_p = err == ZJMS_OK ? strdup(id) : NULL;
    return err;
}

FUNCTION(session_transaction_id)
{
    handle_t *self;
    char *id;
    if (!PyArg_ParseTuple(args, "O&", as_session, &self) ||
        !check(WITH_LOCK(self, copy_transaction_id(self->session, &id))))
        return NULL;
    PyObject *result = id ? PyUnicode_FromString(id) : PyErr_NoMemory();
    free(id);
    return result;
}

FUNCTION(session_flush)
{
    handle_t *self;
    uint64_t accepted;
    return PyArg_ParseTuple(args, "O&", as_session, &self) &&
                   check(WITH_LOCK(self, zjms_session_flush(self->session, &accepted)))
               ? PyLong_FromUnsignedLongLong(accepted)
               : NULL;
}

FUNCTION(session_new_temporary)
{
    handle_t *self;
    int is_queue;
    zjms_destination_t *destination = NULL;
    if (!PyArg_ParseTuple(args, "O&p", as_session, &self, &is_queue))
        return NULL;
    zjms_err_t err = WITH_LOCK(self, (is_queue ? zjms_session_new_temporary_queue
                                               : zjms_session_new_temporary_topic)(self->session, &destination));
    return destination_result(err, destination);
}

FUNCTION(session_check_consumer)
{
    handle_t *self;
    zjms_destination_t *destination = NULL;
    PyObject *result = NULL;
    if (PyArg_ParseTuple(args, "O&O&", as_session, &self, as_destination, &destination))
        result = none_or_raise(WITH_LOCK(self, zjms_session_check_consumer(self->session, destination)));
    zjms_destination_destroy(&destination);
    return result;
}

FUNCTION(session_unsubscribe)
{
    handle_t *self;
    const char *name;
    if (!PyArg_ParseTuple(args, "O&s", as_session, &self, &name))
        return NULL;
    return none_or_raise(WITH_LOCK(self, zjms_session_unsubscribe(self->session, name)));
}

PyMethodDef session_functions[] = {{ENTRY(connection_new)},         {ENTRY(connection_set_started)},
                                   {ENTRY(connection_client_id)},   {ENTRY(connection_delete_temporary)},
                                   {ENTRY(connection_outcome)},     {ENTRY(session_new)},
                                   {ENTRY(session_acknowledge)},    {ENTRY(session_commit)},
                                   {ENTRY(session_recover)},        {ENTRY(session_rollback)},
                                   {ENTRY(session_transaction_id)}, {ENTRY(session_flush)},
                                   {ENTRY(session_new_temporary)},  {ENTRY(session_check_consumer)},
                                   {ENTRY(session_unsubscribe)},    {0}};
