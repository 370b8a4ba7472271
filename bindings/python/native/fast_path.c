/*
 * Base classes whose send and receive do the common case without Python frames, which would double the cost.
 * All other sends go to the subclass's _send. A receive has the subclass do its waiting, but always takes the message
 * here: Python code that ran after that could raise KeyboardInterrupt, and so drop it.
 */
#include "native.h"

#include <structmember.h>

typedef struct {
    PyObject base;
    PyObject *handle; /* a producer or a consumer; None turns the fast path off */
    PyObject *message_class;
    PyObject *destination; /* only a producer's */
} fast_path_t;

static void fast_path_dealloc(PyObject *object)
{
    fast_path_t *self = (fast_path_t *)object;
    Py_XDECREF(self->handle);
    Py_XDECREF(self->message_class);
    Py_XDECREF(self->destination);
    instance_free(object);
}

static bool is_on(const fast_path_t *self)
{
    return self->handle && self->handle != Py_None && self->message_class;
}

/* The keywords' values follow the `count` positional arguments. The stable ABI of Python 3.10 has no vectorcall. */
static PyObject *call(PyObject *function, PyObject *const *args, Py_ssize_t count, PyObject *names)
{
    PyObject *tuple = PyTuple_New(count);
    PyObject *keywords = tuple ? PyDict_New() : NULL;
    for (Py_ssize_t i = 0; keywords && i < count; i++)
        PyTuple_SetItem(tuple, i, Py_NewRef(args[i]));
    for (Py_ssize_t i = 0; keywords && names && i < PyTuple_Size(names); i++) {
        if (PyDict_SetItem(keywords, PyTuple_GetItem(names, i), args[count + i]) != 0)
            Py_CLEAR(keywords);
    }
    PyObject *result = keywords ? PyObject_Call(function, tuple, keywords) : NULL;
    Py_XDECREF(tuple);
    Py_XDECREF(keywords);
    return result;
}

static PyObject *call_method(fast_path_t *self, const char *name, PyObject *const *args, Py_ssize_t count,
                             PyObject *names)
{
    PyObject *method = PyObject_GetAttrString((PyObject *)self, name);
    PyObject *result = method ? call(method, args, count, names) : NULL;
    Py_XDECREF(method);
    return result;
}

/* A reply_to may be a name that must be looked up. */
static bool has_reply_to(PyObject *names)
{
    for (Py_ssize_t i = 0; names && i < PyTuple_Size(names); i++) {
        if (PyUnicode_CompareWithASCIIString(PyTuple_GetItem(names, i), "reply_to") == 0)
            return true;
    }
    return false;
}

static PyObject *compose(PyObject *message_class, PyObject *const *body, PyObject *names)
{
    if (names || !body_is_plain(*body))
        return call(message_class, body, 1, names);
    message_t *message = message_allocate(message_class);
    if (message && !body_compose(*body, ZJMS_BODY_NONE, &message->message))
        Py_CLEAR(message);
    return (PyObject *)message;
}

static PyObject *fast_send(fast_path_t *self, PyObject *const *args, Py_ssize_t count, PyObject *names)
{
    if (count != (self->destination ? 1 : 2) || has_reply_to(names) || !is_on(self))
        return call_method(self, "_send", args, count, names);
    /* Composing may run Python code, which can change the members. */
    PyObject *handle = Py_NewRef(self->handle);
    PyObject *destination = Py_NewRef(self->destination ? self->destination : args[0]);
    PyObject *message = compose(self->message_class, &args[count - 1], names);
    PyObject *is_sent = message ? producer_try_send(handle, message, destination, 0) : NULL;
    if (is_sent == Py_False) {
        Py_DECREF(is_sent);
        is_sent = call_method(self, "_send_composed", (PyObject *[]){message, destination}, 2, NULL);
    }
    if (!is_sent)
        Py_CLEAR(message);
    Py_XDECREF(is_sent);
    Py_DECREF(destination);
    Py_DECREF(handle);
    return message;
}

static bool is_timeout(PyObject *object)
{
    int overflow;
    return object == Py_None || (PyFloat_CheckExact(object) && PyFloat_AsDouble(object) >= 0) ||
           (PyLong_CheckExact(object) && PyLong_AsLongAndOverflow(object, &overflow) >= 0);
}

static bool has_only_timeout(PyObject *const *args, Py_ssize_t count, PyObject *names)
{
    if (!names)
        return count == 0 || (count == 1 && is_timeout(args[0]));
    return count == 0 && PyTuple_Size(names) == 1 && is_timeout(args[0]) &&
           PyUnicode_CompareWithASCIIString(PyTuple_GetItem(names, 0), "timeout") == 0;
}

/* Call the subclass's _await_message until there is a message, or until that says that the deadline has passed. */
static PyObject *receive_by(fast_path_t *self, PyObject *handle, PyObject *type, PyObject *deadline, bool must_poll)
{
    for (;;) {
        PyObject *has_waited = call_method(self, "_await_message", &deadline, 1, NULL);
        if (!has_waited)
            return NULL;
        bool is_over = has_waited != Py_True;
        Py_DECREF(has_waited);
        if (is_over)
            return must_poll ? consumer_poll_for(handle, type) : Py_NewRef(Py_None);
        PyObject *message = consumer_try_receive(handle, type);
        if (message != Py_None)
            return message;
        Py_DECREF(message);
    }
}

static PyObject *receive_slowly(fast_path_t *self, PyObject *const *args, Py_ssize_t count, PyObject *names)
{
    PyObject *plan = call_method(self, "_plan_receive", args, count, names);
    PyObject *handle, *type, *deadline, *message = NULL;
    int must_poll;
    if (plan && PyArg_ParseTuple(plan, "OOOp", &handle, &type, &deadline, &must_poll))
        message = receive_by(self, handle, type, deadline, must_poll);
    Py_XDECREF(plan);
    return message;
}

static PyObject *fast_receive(fast_path_t *self, PyObject *const *args, Py_ssize_t count, PyObject *names)
{
    if (has_only_timeout(args, count, names) && is_on(self)) {
        PyObject *handle = Py_NewRef(self->handle);
        PyObject *message = consumer_try_receive(handle, self->message_class);
        Py_DECREF(handle);
        if (message != Py_None)
            return message;
        Py_DECREF(message);
    }
    return receive_slowly(self, args, count, names);
}

/* Giving NULL with no exception ends the loop. */
static PyObject *fast_next(fast_path_t *self)
{
    PyObject *message = fast_receive(self, NULL, 0, NULL);
    if (message)
        return message;
    PyObject *type, *error, *traceback;
    PyErr_Fetch(&type, &error, &traceback);
    PyObject *is_end = call_method(self, "_ends_iteration", &type, 1, NULL);
    if (is_end == Py_False) {
        PyErr_Restore(type, error, traceback);
    } else {
        Py_XDECREF(type);
        Py_XDECREF(error);
        Py_XDECREF(traceback);
    }
    Py_XDECREF(is_end);
    return NULL;
}

static bool add_class(PyObject *module, const char *name, PyMethodDef *methods, PyType_Slot more)
{
    static PyMemberDef members[] = {{"_fast_handle", T_OBJECT, offsetof(fast_path_t, handle), 0, NULL},
                                    {"_message_class", T_OBJECT, offsetof(fast_path_t, message_class), 0, NULL},
                                    {"_destination", T_OBJECT, offsetof(fast_path_t, destination), 0, NULL},
                                    {0}};
    PyType_Slot slots[] = {
        {Py_tp_dealloc, fast_path_dealloc}, {Py_tp_members, members}, {Py_tp_methods, methods}, more, {0}};
    PyType_Spec spec = {name, sizeof(fast_path_t), 0, Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots};
    PyObject *type = PyType_FromSpec(&spec);
    bool is_added = type && PyModule_AddType(module, (PyTypeObject *)type) == 0;
    Py_XDECREF(type);
    return is_added;
}

bool fast_paths_init(PyObject *module)
{
    static PyMethodDef sending[] = {
        {"send", METHOD(fast_send), METH_FASTCALL | METH_KEYWORDS,
         "send($self, /, destination, body=None, **options)\n--\n\n"
         "Send a str, bytes, dict, list or Message, and give what was sent, with its id. See SendOptions.\n\n"
         "A persistent send to a queue, outside a transaction, returns once the message is synced to disk."},
        {0}};
    static PyMethodDef producing[] = {{"send", METHOD(fast_send), METH_FASTCALL | METH_KEYWORDS,
                                       "send($self, /, body=None, **options)\n--\n\nSend as Session.send() does."},
                                      {0}};
    static PyMethodDef receiving[] = {
        {"receive", METHOD(fast_receive), METH_FASTCALL | METH_KEYWORDS,
         "receive($self, /, timeout=None)\n--\n\n"
         "Give the next message, or None if none came within `timeout` seconds. 0 finds any that is queued."},
        {0}};
    return add_class(module, "zjms._native.Sending", sending, (PyType_Slot){0}) &&
           add_class(module, "zjms._native.Producing", producing, (PyType_Slot){0}) &&
           add_class(module, "zjms._native.Receiving", receiving, (PyType_Slot){Py_tp_iternext, fast_next});
}
