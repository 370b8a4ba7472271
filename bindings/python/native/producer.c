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
    const char *destination; /* NULL for the producer's own */
    outcome_t *outcome;      /* NULL unless the send is asynchronous */
} send_t;

static bool send_parse(send_t *self, PyObject *const *args, Py_ssize_t count)
{
    *self = (send_t){0};
    if (count != 4)
        return PyErr_BadArgument();
    size_t token = PyLong_AsSize_t(args[3]);
    return !PyErr_Occurred() && as_producer(args[0], &self->producer) && as_message(args[1], &self->message) &&
           (args[2] == Py_None || (self->destination = text_of(args[2], "a destination"))) &&
           (token == 0 || (self->outcome = outcome_new(token)));
}

static zjms_err_t set_destination(handle_t *producer, const char *text)
{
    if (text && producer->destination && strcmp(text, producer->destination) == 0)
        return ZJMS_OK;
    zjms_destination_t *destination = NULL;
    zjms_err_t err = text ? zjms_destination_new(text, &destination) : ZJMS_OK;
    if (err == ZJMS_OK)
        err = zjms_send_options_set_destination(producer->options, destination);
    zjms_destination_destroy(&destination);
    free(producer->destination);
    producer->destination = text && err == ZJMS_OK ? strdup(text) : NULL;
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

static PyObject *try_send(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t count)
{
    send_t self;
    if (!send_parse(&self, args, count))
        return NULL;
    pthread_mutex_t *lock = &self.producer->parent->lock;
    zjms_err_t err = ZJMS_ETIMEDOUT;
    if (pthread_mutex_trylock(lock) == 0) {
        err = send_with(&self, zjms_producer_try_send);
        pthread_mutex_unlock(lock);
    }
    if (outcome_hand_over(self.outcome, err) == ZJMS_ETIMEDOUT)
        Py_RETURN_FALSE;
    return check(err) ? Py_NewRef(Py_True) : NULL;
}

static PyObject *waiting_send(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t count)
{
    send_t self;
    if (!send_parse(&self, args, count))
        return NULL;
    zjms_err_t err = WITH_LOCK(self.producer->parent, send_with(&self, zjms_producer_send_with));
    return none_or_raise(outcome_hand_over(self.outcome, err));
}

PyMethodDef producer_functions[] = {{ENTRY(producer_new)},
                                    {ENTRY(producer_fd)},
                                    {"try_send", (PyCFunction)(void (*)(void))try_send, METH_FASTCALL, NULL},
                                    {"send", (PyCFunction)(void (*)(void))waiting_send, METH_FASTCALL, NULL},
                                    {0}};
