/*
 * What the files of zjms._native share.
 *
 * Three rules keep the interpreter safe. A library object is destroyed only with its Python object, which every call
 * holds, so closing can race anything. No Python code runs on a thread of the library. The GIL is held only through
 * calls that never wait.
 */
#ifndef NATIVE_H
#define NATIVE_H

#define PY_SSIZE_T_CLEAN
#define Py_LIMITED_API 0x030A0000
#include <Python.h>

#include <pthread.h>
#include <zjms.h>

/* module.c */

/* False after a failure, which is raised with this thread's detail. */
bool check(zjms_err_t err);
PyObject *none_or_raise(zjms_err_t err);
PyObject *error_new(zjms_err_t err, const char *detail, int cause);
/* The last step of a base class's tp_dealloc. */
void instance_free(PyObject *object);
PyObject *text_or_none(const char *text);
/* Lends the UTF-8 of a str that has no NUL. */
const char *text_of(PyObject *object, const char *what);

/* Converters for "O&". Seconds become milliseconds, rounded up; None is ZJMS_FOREVER, or ZJMS_REDELIVERY_DELAY. */
int as_milliseconds(PyObject *seconds, void *ms_p);
/* The caller destroys the destination, even after a failure. None leaves it NULL. */
int as_destination(PyObject *text, void *destination_p);
/* Takes over the destination. */
PyObject *destination_result(zjms_err_t err, zjms_destination_t *destination);

/* handle.c */

typedef enum {
    KIND_FACTORY,
    KIND_DIRECTORY,
    KIND_CONNECTION,
    KIND_SESSION,
    KIND_PRODUCER,
    KIND_CONSUMER,
    KIND_BROWSER
} kind_t;

typedef struct handle {
    PyObject base;
    kind_t kind;
    union {
        zjms_factory_t *factory;
        zjms_directory_t *directory;
        zjms_connection_t *connection;
        zjms_session_t *session;
        zjms_producer_t *producer;
        zjms_consumer_t *consumer;
        zjms_browser_t *browser;
    };
    struct handle *parent;
    unsigned fork_count;
    /* A session's. One call at a time uses it and its children, apart from receiving and closing. */
    pthread_mutex_t lock;
    bool is_client_acknowledged;
    /* A producer's, under its session's lock. The destination is kept so that it is not parsed for every send. */
    zjms_send_options_t *options;
    char *destination;
    bool has_own_destination;
} handle_t;

bool handles_init(PyObject *module);
handle_t *handle_new(kind_t kind, handle_t *parent);
/* Takes over the handle. */
PyObject *handle_result(zjms_err_t err, handle_t *self);
/* NULL, with an exception, unless it is a handle of that kind which this process may use. */
handle_t *handle_of(PyObject *object, kind_t kind);

int as_factory(PyObject *object, void *handle_p);
int as_directory(PyObject *object, void *handle_p);
int as_connection(PyObject *object, void *handle_p);
int as_session(PyObject *object, void *handle_p);
int as_producer(PyObject *object, void *handle_p);
int as_consumer(PyObject *object, void *handle_p);
int as_browser(PyObject *object, void *handle_p);

/* `session` may be NULL. */
void call_begin(handle_t *session);
zjms_err_t call_end(handle_t *session, zjms_err_t err);

/* Make a call without the GIL, and for the second with a session's lock. Its arguments must not use Python. */
#define WITHOUT_GIL(call) WITH_LOCK(NULL, call)
#define WITH_LOCK(session, call) (call_begin(session), call_end(session, (call)))

/* values.c */

bool values_init(void);
/* `kind` is the kind that a body of None has. */
bool body_compose(PyObject *body, zjms_body_kind_t kind, zjms_message_t **message_p);
static inline bool body_is_plain(PyObject *body)
{
    return PyBytes_CheckExact(body) || PyUnicode_CheckExact(body);
}

bool properties_set(zjms_message_t *message, PyObject *properties);
PyObject *body_of(zjms_message_t *message);
PyObject *properties_of(zjms_message_t *message);

/* message.c */

typedef struct {
    int is_persistent;
    int priority;
    int64_t ttl_ms;
    int64_t delay_ms;
} delivery_t;

typedef struct {
    PyObject base;
    zjms_message_t *message;
    delivery_t delivery; /* how it is to be sent */
    PyObject *body;      /* made on first use, like the properties */
    PyObject *properties;
    handle_t *session; /* only if acknowledging it acknowledges the whole session */
} message_t;

bool messages_init(PyObject *module);
/* An instance of `type` that has no library message yet. */
message_t *message_allocate(PyObject *type);
int as_message(PyObject *object, void *message_p);

/* producer.c, consumer.c and fast_path.c */

/* False if it would have to wait, or if the destination is a name that must be looked up first. */
PyObject *producer_try_send(PyObject *producer, PyObject *message, PyObject *destination, size_t token);
PyObject *consumer_try_receive(PyObject *consumer, PyObject *message_class);
PyObject *consumer_poll_for(PyObject *consumer, PyObject *message_class);
bool fast_paths_init(PyObject *module);

/* outcomes.c: the library's callbacks only queue what they are told, for a Python thread to collect. */

typedef struct outcome outcome_t;

bool outcomes_init(void);
outcome_t *outcome_new(size_t token);
/* The callback owns the outcome, unless the call that was given it failed with `err`. */
zjms_err_t outcome_hand_over(outcome_t *self, zjms_err_t err);
void outcome_on_done(zjms_err_t err, const char *detail, void *outcome);
void outcome_on_sent(zjms_message_t *message, zjms_err_t err, const char *detail, void *outcome);
void outcome_on_exception(zjms_err_t err, const char *detail, void *token);

/* Each file's functions, which _native.pyi declares. */

#define FUNCTION(name) static PyObject *name(PyObject *Py_UNUSED(module), PyObject *args)
#define METHOD(function) ((PyCFunction)(void (*)(void))(function))
#define ENTRY(name) .ml_name = #name, .ml_meth = (name), .ml_flags = METH_VARARGS

extern PyMethodDef consumer_functions[], directory_functions[], message_functions[], outcome_functions[],
    producer_functions[], session_functions[], xa_functions[];

#endif
