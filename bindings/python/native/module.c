/* The module, its errors, and the arguments that all its functions share. */
#include "native.h"

#include <math.h>

/* Further off than this, a time is as good as never. */
#define MOST_MS 1e18

static PyObject *error_from_code;

PyObject *error_new(zjms_err_t err, const char *detail, int cause)
{
    return PyObject_CallFunction(error_from_code, "iNiN", (int)err,
                                 PyUnicode_DecodeUTF8(detail, (Py_ssize_t)strlen(detail), "backslashreplace"), cause,
                                 PyBool_FromLong(zjms_err_is_retriable(err)));
}

bool check(zjms_err_t err)
{
    PyObject *error = err == ZJMS_OK ? NULL : error_new(err, zjms_error_detail(), zjms_error_cause());
    if (error)
        PyErr_SetObject((PyObject *)Py_TYPE(error), error);
    Py_XDECREF(error);
    return err == ZJMS_OK;
}

PyObject *none_or_raise(zjms_err_t err)
{
    return check(err) ? Py_NewRef(Py_None) : NULL;
}

void instance_free(PyObject *object)
{
    PyTypeObject *type = Py_TYPE(object);
    ((freefunc)PyType_GetSlot(type, Py_tp_free))(object);
    Py_DECREF(type);
}

PyObject *text_or_none(const char *text)
{
    return text ? PyUnicode_FromString(text) : Py_NewRef(Py_None);
}

const char *text_of(PyObject *object, const char *what)
{
    if (!PyUnicode_Check(object)) {
        PyErr_Format(PyExc_TypeError, "%s must be a str, not %R", what, Py_TYPE(object));
        return NULL;
    }
    Py_ssize_t size;
    const char *text = PyUnicode_AsUTF8AndSize(object, &size);
    if (!text || strlen(text) == (size_t)size)
        return text;
    PyErr_Format(PyExc_ValueError, "%s cannot contain a NUL, as %R does", what, object);
    return NULL;
}

int as_milliseconds(PyObject *seconds, void *ms_p)
{
    double ms = seconds == Py_None ? INFINITY : ceil(PyFloat_AsDouble(seconds) * 1000);
    if (!(ms >= 0)) {
        if (!PyErr_Occurred())
            PyErr_Format(PyExc_ValueError, "a duration is None or a number of seconds from 0, not %R", seconds);
        return 0;
    }
    *(int64_t *)ms_p = ms < MOST_MS ? (int64_t)ms : ZJMS_FOREVER;
    return 1;
}

int as_destination(PyObject *text, void *destination_p)
{
    if (text == Py_None)
        return 1;
    const char *name = text_of(text, "a destination");
    return name && check(zjms_destination_new(name, destination_p));
}

PyObject *destination_result(zjms_err_t err, zjms_destination_t *destination)
{
    PyObject *text = check(err) ? text_or_none(zjms_destination_text(destination)) : NULL;
    zjms_destination_destroy(&destination);
    return text;
}

static bool errors_init(void)
{
    PyObject *errors = PyImport_ImportModule("zjms._errors");
    error_from_code = errors ? PyObject_GetAttrString(errors, "from_code") : NULL;
    Py_XDECREF(errors);
    return error_from_code != NULL;
}

PyMODINIT_FUNC PyInit__native(void);

PyMODINIT_FUNC PyInit__native(void)
{
    static PyModuleDef definition = {.m_base = PyModuleDef_HEAD_INIT, .m_name = "zjms._native", .m_size = -1};
    PyMethodDef *tables[] = {consumer_functions, directory_functions, message_functions, outcome_functions,
                             producer_functions, session_functions,   xa_functions};
    PyObject *module = PyModule_Create(&definition);
    bool is_ready = module && errors_init() && values_init() && outcomes_init() && handles_init(module) &&
                    messages_init(module) && fast_paths_init(module) &&
                    PyModule_AddStringConstant(module, "version", zjms_version()) == 0;
    for (size_t i = 0; is_ready && i < sizeof tables / sizeof *tables; i++)
        is_ready = PyModule_AddFunctions(module, tables[i]) == 0;
    if (!is_ready)
        Py_CLEAR(module);
    return module;
}
