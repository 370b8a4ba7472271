/* Producers. */
#include "native.h"

FUNCTION(producer_new)
{
    handle_t *session, *self = NULL;
    zjms_destination_t *destination = NULL;
    int64_t timeout_ms;
    int has_timeout;
    PyObject *result = NULL;
    if (PyArg_ParseTuple(args, "O&O&pO&", as_session, &session, as_destination, &destination, &has_timeout,
                         as_milliseconds, &timeout_ms) &&
        (self = handle_new(KIND_PRODUCER, session))) {
        self->has_own_destination = destination != NULL;
        /* With no destination there is nothing to wait for, and the caller may be an event loop. */
        zjms_err_t err = destination
                             ? WITH_LOCK(session, zjms_producer_new(session->session, destination, &self->producer))
                             : zjms_producer_new(session->session, NULL, &self->producer);
        if (err == ZJMS_OK && has_timeout)
            err = zjms_producer_set_send_timeout(self->producer, timeout_ms);
        result = handle_result(err == ZJMS_OK ? zjms_send_options_new(&self->options) : err, self);
    }
    zjms_destination_destroy(&destination);
    return result;
}

FUNCTION(producer_fd)
{
    handle_t *self;
    int fd;
    return PyArg_ParseTuple(args, "O&", as_producer, &self) && check(zjms_producer_fd(self->producer, &fd))
               ? PyLong_FromLong(fd)
               : NULL;
}

typedef struct {
    handle_t *producer;
    message_t *message;
    const char *destination; /* ignored by a producer that has its own */
    outcome_t *outcome;      /* NULL unless the send is asynchronous */
} send_t;

static bool send_prepare(send_t *self, PyObject *producer, PyObject *message, PyObject *destination, size_t token)
{
    self->outcome = NULL;
    return as_producer(producer, &self->producer) && as_message(message, &self->message) &&
           (self->destination = text_of(destination, "a destination")) &&
           (token == 0 || (self->outcome = outcome_new(token)));
}

static zjms_err_t set_destination(handle_t *producer, const char *text)
{
    if (producer->has_own_destination || (producer->destination && strcmp(text, producer->destination) == 0))
        return ZJMS_OK;
    zjms_destination_t *destination = NULL;
    zjms_err_t err = zjms_destination_new(text, &destination);
    if (err == ZJMS_OK)
        err = zjms_send_options_set_destination(producer->options, destination);
    zjms_destination_destroy(&destination);
    free(producer->destination);
    producer->destination = err == ZJMS_OK ? strdup(text) : NULL;
    return err;
}

typedef zjms_err_t (*send_function_t)(zjms_producer_t *, zjms_message_t *, const zjms_send_options_t *);

/* Needs the session's lock. */
static zjms_err_t send_with(const send_t *self, send_function_t send)
{
    zjms_send_options_t *options = self->producer->options;
    const delivery_t *delivery = &self->message->delivery;
    zjms_err_t err = set_destination(self->producer, self->destination);
    if (err == ZJMS_OK)
        err = zjms_send_options_set_delivery_mode(options,
                                                  delivery->is_persistent ? ZJMS_PERSISTENT : ZJMS_NON_PERSISTENT);
    if (err == ZJMS_OK)
        err = zjms_send_options_set_priority(options, delivery->priority);
    if (err == ZJMS_OK)
        err = zjms_send_options_set_time_to_live(options, delivery->ttl_ms);
    if (err == ZJMS_OK)
        err = zjms_send_options_set_delivery_delay(options, delivery->delay_ms);
    if (err == ZJMS_OK)
        err = zjms_send_options_set_completion(options, self->outcome ? outcome_on_sent : NULL, self->outcome);
    return err == ZJMS_OK ? send(self->producer->producer, self->message->message, options) : err;
}

static bool is_literal(const char *name)
{
    return strncmp(name, "queue:", strlen("queue:")) == 0 || strncmp(name, "topic:", strlen("topic:")) == 0;
}

PyObject *producer_try_send(PyObject *producer, PyObject *message, PyObject *destination, size_t token)
{
    send_t self;
    if (!send_prepare(&self, producer, message, destination, token))
        return NULL;
    pthread_mutex_t *lock = &self.producer->parent->lock;
    zjms_err_t err = ZJMS_ETIMEDOUT;
    if (is_literal(self.destination) && pthread_mutex_trylock(lock) == 0) {
        err = send_with(&self, zjms_producer_try_send);
        pthread_mutex_unlock(lock);
    }
    if (outcome_hand_over(self.outcome, err) == ZJMS_ETIMEDOUT)
        Py_RETURN_FALSE;
    return check(err) ? Py_NewRef(Py_True) : NULL;
}

static PyObject *try_send(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t count)
{
    if (count != 4)
        return PyErr_Format(PyExc_TypeError, "try_send takes a producer, a message, a destination and a token");
    size_t token = PyLong_AsSize_t(args[3]);
    return PyErr_Occurred() ? NULL : producer_try_send(args[0], args[1], args[2], token);
}

FUNCTION(producer_send)
{
    PyObject *producer, *message, *destination;
    Py_ssize_t token;
    send_t self;
    if (!PyArg_ParseTuple(args, "OOOn", &producer, &message, &destination, &token) ||
        !send_prepare(&self, producer, message, destination, (size_t)token))
        return NULL;
    zjms_err_t err = WITH_LOCK(self.producer->parent, send_with(&self, zjms_producer_send_with));
    return none_or_raise(outcome_hand_over(self.outcome, err));
}

PyMethodDef producer_functions[] = {{ENTRY(producer_new)},
                                    {ENTRY(producer_fd)},
                                    {ENTRY(producer_send)},
                                    {"try_send", METHOD(try_send), METH_FASTCALL, NULL},
                                    {0}};
