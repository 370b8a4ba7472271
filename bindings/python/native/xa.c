/* The resource of an XA session. */
#include "native.h"

typedef struct {
    handle_t *session;
    zjms_xa_t *xa;
} resource_t;

static int as_resource(PyObject *object, void *resource_p)
{
    resource_t *self = resource_p;
    return as_session(object, &self->session) && check(zjms_session_get_xa(self->session->session, &self->xa));
}

/* As _Step in _xa.py. */
enum { STEP_START, STEP_END, STEP_PREPARE, STEP_COMMIT, STEP_ROLLBACK, STEP_FORGET };

static zjms_err_t take_step(zjms_xa_t *xa, int step, const zjms_xid_t *xid, int argument, bool *read_only_p)
{
    switch (step) {
    case STEP_START:
        return zjms_xa_start(xa, xid, (zjms_xa_flag_t)argument);
    case STEP_END:
        return zjms_xa_end(xa, xid, (zjms_xa_flag_t)argument);
    case STEP_PREPARE:
        return zjms_xa_prepare(xa, xid, read_only_p);
    case STEP_COMMIT:
        return zjms_xa_commit(xa, xid, argument);
    case STEP_ROLLBACK:
        return zjms_xa_rollback(xa, xid);
    default:
        return zjms_xa_forget(xa, xid);
    }
}

FUNCTION(xa_step)
{
    resource_t self;
    int step, format_id, argument;
    const char *global_id, *branch;
    Py_ssize_t global_id_size, branch_size;
    zjms_xid_t *xid = NULL;
    bool is_read_only = false;
    bool is_done =
        PyArg_ParseTuple(args, "O&iiy#y#i", as_resource, &self, &step, &format_id, &global_id, &global_id_size, &branch,
                         &branch_size, &argument) &&
        check(zjms_xid_new(format_id, global_id, (size_t)global_id_size, branch, (size_t)branch_size, &xid)) &&
        check(WITH_LOCK(self.session, take_step(self.xa, step, xid, argument, &is_read_only)));
    zjms_xid_destroy(&xid);
    return is_done ? PyBool_FromLong(is_read_only) : NULL;
}

static PyObject *tuple_of(const zjms_xid_t *xid)
{
    size_t global_id_size, branch_size;
    const char *global_id = zjms_xid_global_id(xid, &global_id_size);
    const char *branch = zjms_xid_branch(xid, &branch_size);
    return Py_BuildValue("iy#y#", (int)zjms_xid_format_id(xid), global_id, (Py_ssize_t)global_id_size,
                         branch ? branch : "", (Py_ssize_t)branch_size);
}

FUNCTION(xa_recover)
{
    resource_t self;
    const zjms_xid_t *const *xids;
    size_t count;
    if (!PyArg_ParseTuple(args, "O&", as_resource, &self))
        return NULL;
    /* The names are lent until the next listing, so the lock is kept while they are read. */
    call_begin(self.session);
    zjms_err_t err = call_end(NULL, zjms_xa_recover(self.xa, &xids, &count));
    PyObject *list = check(err) ? PyList_New(0) : NULL;
    for (size_t i = 0; list && i < count; i++) {
        PyObject *tuple = tuple_of(xids[i]);
        if (!tuple || PyList_Append(list, tuple) != 0)
            Py_CLEAR(list);
        Py_XDECREF(tuple);
    }
    pthread_mutex_unlock(&self.session->lock);
    return list;
}

FUNCTION(xa_set_timeout)
{
    resource_t self;
    int64_t timeout_ms;
    if (!PyArg_ParseTuple(args, "O&O&", as_resource, &self, as_milliseconds, &timeout_ms))
        return NULL;
    return none_or_raise(WITH_LOCK(self.session, zjms_xa_set_timeout(self.xa, timeout_ms)));
}

FUNCTION(xa_is_same_manager)
{
    resource_t self, other;
    if (!PyArg_ParseTuple(args, "O&O&", as_resource, &self, as_resource, &other))
        return NULL;
    return PyBool_FromLong(zjms_xa_is_same_manager(self.xa, other.xa));
}

PyMethodDef xa_functions[] = {
    {ENTRY(xa_step)}, {ENTRY(xa_recover)}, {ENTRY(xa_set_timeout)}, {ENTRY(xa_is_same_manager)}, {0}};
