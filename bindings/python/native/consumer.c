/* Consumers and browsers. */
#include "native.h"

typedef struct {
    zjms_destination_t *destination;
    const char *selector;
    const char *name;
    int is_durable, is_shared, no_local;
} subscription_t;

static zjms_err_t subscribe(zjms_session_t *session, const subscription_t *wanted, zjms_consumer_t **consumer_p)
{
    const zjms_destination_t *destination = wanted->destination;
    if (wanted->is_shared)
        return (wanted->is_durable ? zjms_consumer_new_shared_durable : zjms_consumer_new_shared)(
            session, destination, wanted->name, wanted->selector, consumer_p);
    if (wanted->is_durable)
        return zjms_consumer_new_durable(session, destination, wanted->name, wanted->selector, wanted->no_local,
                                         consumer_p);
    return (wanted->no_local ? zjms_consumer_new_no_local : zjms_consumer_new)(session, destination, wanted->selector,
                                                                               consumer_p);
}

FUNCTION(consumer_new)
{
    handle_t *session, *self;
    subscription_t wanted = {0};
    PyObject *result = NULL;
    if (PyArg_ParseTuple(args, "O&O&zzppp", as_session, &session, as_destination, &wanted.destination, &wanted.selector,
                         &wanted.name, &wanted.is_durable, &wanted.is_shared, &wanted.no_local) &&
        (self = handle_new(KIND_CONSUMER, session)))
        result = handle_result(WITH_LOCK(session, subscribe(session->session, &wanted, &self->consumer)), self);
    zjms_destination_destroy(&wanted.destination);
    return result;
}

/* The Python object is made first, so that nothing can fail once a message is taken. `none` means that there is none.
 */
static PyObject *message_result(zjms_err_t err, zjms_err_t none, message_t *message, handle_t *session)
{
    if (err == ZJMS_OK) {
        if (session && session->is_client_acknowledged)
            message->session = (handle_t *)Py_NewRef((PyObject *)session);
        return (PyObject *)message;
    }
    Py_DECREF(message);
    return none_or_raise(err == none ? ZJMS_OK : err);
}

PyObject *consumer_try_receive(PyObject *consumer, PyObject *message_class)
{
    handle_t *self;
    message_t *message;
    if (!as_consumer(consumer, &self) || !(message = message_allocate(message_class)))
        return NULL;
    /* A signal's handler must raise now, and not once a message has been taken. */
    if (PyErr_CheckSignals() != 0) {
        Py_DECREF(message);
        return NULL;
    }
    zjms_err_t err = zjms_consumer_try_receive(self->consumer, &message->message);
    return message_result(err, ZJMS_ETIMEDOUT, message, self->parent);
}

/* Asking the dispatcher may take a while, so it takes nothing itself. */
PyObject *consumer_poll_for(PyObject *consumer, PyObject *message_class)
{
    handle_t *self;
    if (!as_consumer(consumer, &self))
        return NULL;
    zjms_err_t err;
    while ((err = WITHOUT_GIL(zjms_consumer_wait(self->consumer, ZJMS_NO_WAIT))) == ZJMS_OK) {
        PyObject *message = consumer_try_receive(consumer, message_class);
        if (message != Py_None)
            return message;
        Py_DECREF(message);
    }
    return none_or_raise(err == ZJMS_ETIMEDOUT ? ZJMS_OK : err);
}

static PyObject *try_receive(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t count)
{
    return count == 2 ? consumer_try_receive(args[0], args[1])
                      : PyErr_Format(PyExc_TypeError, "try_receive takes a consumer and a class");
}

FUNCTION(consumer_poll)
{
    PyObject *consumer, *type;
    return PyArg_ParseTuple(args, "OO", &consumer, &type) ? consumer_poll_for(consumer, type) : NULL;
}

FUNCTION(consumer_poll_deferred)
{
    handle_t *self;
    PyObject *type;
    message_t *message;
    if (!PyArg_ParseTuple(args, "O&O", as_consumer, &self, &type) || !(message = message_allocate(type)))
        return NULL;
    zjms_err_t err = WITHOUT_GIL(zjms_consumer_receive_deferred(self->consumer, ZJMS_NO_WAIT, &message->message));
    return message_result(err, ZJMS_ETIMEDOUT, message, self->parent);
}

FUNCTION(consumer_wait)
{
    handle_t *self;
    int64_t timeout_ms;
    if (!PyArg_ParseTuple(args, "O&O&", as_consumer, &self, as_milliseconds, &timeout_ms))
        return NULL;
    zjms_err_t err = WITHOUT_GIL(zjms_consumer_wait(self->consumer, timeout_ms));
    return none_or_raise(err == ZJMS_ETIMEDOUT ? ZJMS_OK : err);
}

FUNCTION(consumer_wake)
{
    handle_t *self;
    return PyArg_ParseTuple(args, "O&", as_consumer, &self) ? none_or_raise(zjms_consumer_wake(self->consumer)) : NULL;
}

FUNCTION(consumer_settle)
{
    handle_t *self;
    int is_handled;
    if (!PyArg_ParseTuple(args, "O&p", as_consumer, &self, &is_handled))
        return NULL;
    return none_or_raise(WITHOUT_GIL(zjms_consumer_settle(self->consumer, is_handled)));
}

FUNCTION(consumer_fd)
{
    handle_t *self;
    int fd;
    return PyArg_ParseTuple(args, "O&", as_consumer, &self) && check(zjms_consumer_fd(self->consumer, &fd))
               ? PyLong_FromLong(fd)
               : NULL;
}

FUNCTION(consumer_missed)
{
    handle_t *self;
    return PyArg_ParseTuple(args, "O&", as_consumer, &self)
               ? PyLong_FromUnsignedLongLong(zjms_consumer_missed(self->consumer))
               : NULL;
}

FUNCTION(consumer_missed_unknown)
{
    handle_t *self;
    return PyArg_ParseTuple(args, "O&", as_consumer, &self)
               ? PyBool_FromLong(zjms_consumer_missed_unknown(self->consumer))
               : NULL;
}

FUNCTION(consumer_drained)
{
    handle_t *self;
    bool is_drained;
    return PyArg_ParseTuple(args, "O&", as_consumer, &self) &&
                   check(WITH_LOCK(self->parent, zjms_consumer_get_drained(self->consumer, &is_drained)))
               ? PyBool_FromLong(is_drained)
               : NULL;
}

FUNCTION(subscription_browser_new)
{
    handle_t *session, *self;
    const char *name, *client_id, *selector;
    int which;
    if (!PyArg_ParseTuple(args, "O&szzi", as_session, &session, &name, &client_id, &selector, &which) ||
        !(self = handle_new(KIND_BROWSER, session)))
        return NULL;
    return handle_result(WITH_LOCK(session, zjms_browser_new_subscription(session->session, name, client_id, selector,
                                                                          (zjms_browse_t)which, &self->browser)),
                         self);
}

FUNCTION(browser_new)
{
    handle_t *session, *self;
    zjms_destination_t *queue = NULL;
    const char *selector;
    int which;
    PyObject *result = NULL;
    if (PyArg_ParseTuple(args, "O&O&zi", as_session, &session, as_destination, &queue, &selector, &which) &&
        (self = handle_new(KIND_BROWSER, session)))
        result = handle_result(WITH_LOCK(session, zjms_browser_new_with(session->session, queue, selector,
                                                                        (zjms_browse_t)which, &self->browser)),
                               self);
    zjms_destination_destroy(&queue);
    return result;
}

FUNCTION(browser_next)
{
    handle_t *self;
    PyObject *type;
    message_t *message;
    if (!PyArg_ParseTuple(args, "O&O", as_browser, &self, &type) || !(message = message_allocate(type)))
        return NULL;
    zjms_err_t err = WITH_LOCK(self->parent, zjms_browser_next(self->browser, &message->message));
    return message_result(err, ZJMS_EEOF, message, NULL);
}

PyMethodDef consumer_functions[] = {{"try_receive", METHOD(try_receive), METH_FASTCALL, NULL},
                                    {ENTRY(consumer_new)},
                                    {ENTRY(consumer_poll)},
                                    {ENTRY(consumer_poll_deferred)},
                                    {ENTRY(consumer_wait)},
                                    {ENTRY(consumer_wake)},
                                    {ENTRY(consumer_settle)},
                                    {ENTRY(consumer_fd)},
                                    {ENTRY(consumer_missed)},
                                    {ENTRY(consumer_missed_unknown)},
                                    {ENTRY(consumer_drained)},
                                    {ENTRY(browser_new)},
                                    {ENTRY(subscription_browser_new)},
                                    {ENTRY(browser_next)},
                                    {0}};
