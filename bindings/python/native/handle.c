/* The one Python type that owns any of the library's objects but a message. */
#include "native.h"

static PyTypeObject *handle_type;
static unsigned fork_count;
static _Thread_local PyThreadState *thread_state;

static void count_fork(void)
{
    fork_count++;
}

/* Its locks may have been held by threads that the child does not have. */
static bool is_inherited(const handle_t *self)
{
    return self->fork_count != fork_count;
}

void call_begin(handle_t *session)
{
    thread_state = PyEval_SaveThread();
    if (session)
        pthread_mutex_lock(&session->lock);
}

zjms_err_t call_end(handle_t *session, zjms_err_t err)
{
    if (session)
        pthread_mutex_unlock(&session->lock);
    PyEval_RestoreThread(thread_state);
    return err;
}

handle_t *handle_new(kind_t kind, handle_t *parent)
{
    handle_t *self = (handle_t *)PyType_GenericAlloc(handle_type, 0);
    if (!self)
        return NULL;
    self->kind = kind;
    self->parent = (handle_t *)Py_XNewRef((PyObject *)parent);
    self->fork_count = fork_count;
    pthread_mutex_init(&self->lock, NULL);
    return self;
}

PyObject *handle_result(zjms_err_t err, handle_t *self)
{
    if (!check(err))
        Py_CLEAR(self);
    return (PyObject *)self;
}

static zjms_err_t destroy(handle_t *self)
{
    switch (self->kind) {
    case KIND_FACTORY:
        zjms_factory_destroy(&self->factory);
        break;
    case KIND_DIRECTORY:
        zjms_directory_destroy(&self->directory);
        break;
    case KIND_CONNECTION:
        zjms_connection_destroy(&self->connection);
        break;
    case KIND_SESSION:
        zjms_session_destroy(&self->session);
        break;
    case KIND_PRODUCER:
        zjms_producer_destroy(&self->producer);
        break;
    case KIND_CONSUMER:
        zjms_consumer_destroy(&self->consumer);
        break;
    case KIND_BROWSER:
        zjms_browser_destroy(&self->browser);
        break;
    }
    zjms_send_options_destroy(&self->options);
    free(self->destination);
    pthread_mutex_destroy(&self->lock);
    return ZJMS_OK;
}

static void handle_dealloc(PyObject *object)
{
    handle_t *self = (handle_t *)object;
    if (!is_inherited(self))
        WITHOUT_GIL(destroy(self));
    Py_XDECREF((PyObject *)self->parent);
    instance_free(object);
}

static handle_t *any_handle_of(PyObject *object)
{
    if (Py_IS_TYPE(object, handle_type))
        return (handle_t *)object;
    PyErr_SetString(PyExc_TypeError, "a handle is needed");
    return NULL;
}

handle_t *handle_of(PyObject *object, kind_t kind)
{
    handle_t *self = any_handle_of(object);
    if (!self || (self->kind == kind && !is_inherited(self)))
        return self;
    if (self->kind != kind) {
        PyErr_SetString(PyExc_TypeError, "another kind of handle is needed");
        return NULL;
    }
    PyObject *error = error_new(ZJMS_ECLOSED, "this was inherited through fork: call zjms.connect() in the child", 0);
    if (error)
        PyErr_SetObject((PyObject *)Py_TYPE(error), error);
    Py_XDECREF(error);
    return NULL;
}

#define CONVERTER(name, kind)                                              \
    int name(PyObject *object, void *handle_p)                             \
    {                                                                      \
        return (*(handle_t **)handle_p = handle_of(object, kind)) != NULL; \
    }

CONVERTER(as_factory, KIND_FACTORY)
CONVERTER(as_directory, KIND_DIRECTORY)
CONVERTER(as_connection, KIND_CONNECTION)
CONVERTER(as_session, KIND_SESSION)
CONVERTER(as_producer, KIND_PRODUCER)
CONVERTER(as_consumer, KIND_CONSUMER)
CONVERTER(as_browser, KIND_BROWSER)

static zjms_err_t close_object(handle_t *self)
{
    switch (self->kind) {
    case KIND_CONNECTION:
        return zjms_connection_close(self->connection);
    case KIND_SESSION:
        return zjms_session_close(self->session);
    case KIND_PRODUCER:
        return zjms_producer_close(self->producer);
    case KIND_CONSUMER:
        return zjms_consumer_close(self->consumer);
    case KIND_BROWSER:
        return zjms_browser_close(self->browser);
    default:
        return ZJMS_OK;
    }
}

static PyObject *handle_close(PyObject *object, PyObject *Py_UNUSED(args))
{
    handle_t *self = (handle_t *)object;
    return none_or_raise(is_inherited(self) ? ZJMS_OK : WITHOUT_GIL(close_object(self)));
}

static PyObject *get_inherited(PyObject *object, void *Py_UNUSED(closure))
{
    return PyBool_FromLong(is_inherited((handle_t *)object));
}

bool handles_init(PyObject *module)
{
    static PyMethodDef methods[] = {{"close", handle_close, METH_NOARGS, NULL}, {0}};
    static PyGetSetDef getters[] = {{.name = "inherited", .get = get_inherited}, {0}};
    static PyType_Slot slots[] = {
        {Py_tp_dealloc, handle_dealloc}, {Py_tp_methods, methods}, {Py_tp_getset, getters}, {0}};
    static PyType_Spec spec = {"zjms._native.Handle", sizeof(handle_t), 0,
                               Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION | Py_TPFLAGS_IMMUTABLETYPE,
                               slots};
    if (pthread_atfork(NULL, NULL, count_fork) != 0)
        return PyErr_NoMemory() != NULL;
    handle_type = (PyTypeObject *)PyType_FromSpec(&spec);
    return handle_type && PyModule_AddType(module, handle_type) == 0;
}
