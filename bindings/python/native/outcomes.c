/* The queue between the library's callbacks and the Python thread that acts on them. */
#include "native.h"

struct outcome {
    outcome_t *next;
    size_t token;
    zjms_err_t err;
    char *detail;
};

static struct queue {
    pthread_mutex_t mutex;
    pthread_cond_t filled;
    outcome_t *first;
    outcome_t **end;
} queue;

/* A forked child starts afresh, since what is queued is its parent's. */
static void reset(void)
{
    queue = (struct queue){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, NULL, &queue.first};
}

bool outcomes_init(void)
{
    reset();
    return pthread_atfork(NULL, NULL, reset) == 0 || PyErr_NoMemory();
}

static outcome_t *allocate(size_t token)
{
    outcome_t *self = calloc(1, sizeof *self);
    if (self)
        self->token = token;
    return self;
}

outcome_t *outcome_new(size_t token)
{
    outcome_t *self = allocate(token);
    if (!self)
        PyErr_NoMemory();
    return self;
}

zjms_err_t outcome_hand_over(outcome_t *self, zjms_err_t err)
{
    if (err != ZJMS_OK)
        free(self);
    return err;
}

void outcome_on_done(zjms_err_t err, const char *detail, void *outcome)
{
    outcome_t *self = outcome;
    self->err = err;
    self->detail = err == ZJMS_OK ? NULL : strdup(detail);
    pthread_mutex_lock(&queue.mutex);
    *queue.end = self;
    queue.end = &self->next;
    pthread_cond_signal(&queue.filled);
    pthread_mutex_unlock(&queue.mutex);
}

void outcome_on_sent(zjms_message_t *Py_UNUSED(message), zjms_err_t err, const char *detail, void *outcome)
{
    outcome_on_done(err, detail, outcome);
}

void outcome_on_exception(zjms_err_t err, const char *detail, void *token)
{
    outcome_t *self = allocate((size_t)token);
    if (self)
        outcome_on_done(err, detail, self);
}

static outcome_t *pop(bool may_wait)
{
    pthread_mutex_lock(&queue.mutex);
    while (!queue.first && may_wait)
        pthread_cond_wait(&queue.filled, &queue.mutex);
    outcome_t *self = queue.first;
    if (self && !(queue.first = self->next))
        queue.end = &queue.first;
    pthread_mutex_unlock(&queue.mutex);
    return self;
}

static PyObject *outcome_next(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(args))
{
    outcome_t *self = pop(false);
    while (!self)
        WITHOUT_GIL((self = pop(true), ZJMS_OK));
    PyObject *error = self->err == ZJMS_OK
                          ? Py_NewRef(Py_None)
                          : error_new(self->err, self->detail ? self->detail : zjms_strerror(self->err), 0);
    PyObject *result = Py_BuildValue("nN", (Py_ssize_t)self->token, error);
    free(self->detail);
    free(self);
    return result;
}

PyMethodDef outcome_functions[] = {{ENTRY(outcome_next)}, {0}};
