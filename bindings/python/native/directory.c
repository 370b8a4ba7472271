/* Factories and the directory. A path is bytes or None. */
#include "native.h"

static int as_path(PyObject *bytes, void *path_p)
{
    *(char **)path_p = NULL;
    return bytes == Py_None || PyBytes_AsStringAndSize(bytes, path_p, NULL) == 0;
}

/* From a tuple of bytes. The caller frees the array, even after a failure. */
static int as_entries(PyObject *tuple, void *entries_p)
{
    Py_ssize_t count = PyTuple_Size(tuple);
    if (count < 0)
        return 0;
    char **entries = *(char ***)entries_p = calloc((size_t)count + 1, sizeof *entries);
    if (!entries)
        return PyErr_NoMemory() != NULL;
    for (Py_ssize_t i = 0; i < count; i++) {
        if (!as_path(PyTuple_GetItem(tuple, i), &entries[i]))
            return 0;
    }
    return 1;
}

FUNCTION(factory_new)
{
    handle_t *self;
    const char *path, **entries = NULL;
    PyObject *result = NULL;
    if (PyArg_ParseTuple(args, "O&O&", as_path, &path, as_entries, &entries) && (self = handle_new(KIND_FACTORY, NULL)))
        result = handle_result(zjms_factory_new_with(path, entries, &self->factory), self);
    free((void *)entries);
    return result;
}

FUNCTION(factory_set_client_id)
{
    handle_t *self;
    const char *id;
    if (!PyArg_ParseTuple(args, "O&s", as_factory, &self, &id))
        return NULL;
    return none_or_raise(zjms_factory_set_client_id(self->factory, id));
}

FUNCTION(factory_home)
{
    handle_t *self;
    return PyArg_ParseTuple(args, "O&", as_factory, &self) ? PyUnicode_DecodeFSDefault(zjms_factory_home(self->factory))
                                                           : NULL;
}

FUNCTION(directory_new)
{
    handle_t *factory, *self;
    const char *path, **entries = NULL;
    PyObject *result = NULL;
    if (PyArg_ParseTuple(args, "O&O&O&", as_factory, &factory, as_path, &path, as_entries, &entries) &&
        (self = handle_new(KIND_DIRECTORY, NULL)))
        result = handle_result(zjms_directory_new_with(factory->factory, path, entries, &self->directory), self);
    free((void *)entries);
    return result;
}

FUNCTION(directory_lookup)
{
    handle_t *self;
    PyObject *object;
    const char *name;
    zjms_destination_t *destination = NULL;
    if (!PyArg_ParseTuple(args, "O&O", as_directory, &self, &object) || !(name = text_of(object, "a destination")))
        return NULL;
    zjms_err_t err = WITHOUT_GIL(zjms_directory_lookup_destination(self->directory, name, &destination));
    return destination_result(err, destination);
}

FUNCTION(directory_lookup_factory)
{
    handle_t *self, *factory;
    const char *name;
    if (!PyArg_ParseTuple(args, "O&s", as_directory, &self, &name) || !(factory = handle_new(KIND_FACTORY, NULL)))
        return NULL;
    return handle_result(zjms_directory_lookup_factory(self->directory, name, &factory->factory), factory);
}

FUNCTION(directory_bind)
{
    handle_t *self;
    const char *name;
    zjms_destination_t *destination = NULL;
    int may_replace;
    PyObject *result = NULL;
    if (PyArg_ParseTuple(args, "O&sO&p", as_directory, &self, &name, as_destination, &destination, &may_replace))
        result = none_or_raise(
            WITHOUT_GIL((may_replace ? zjms_directory_rebind_destination
                                     : zjms_directory_bind_destination)(self->directory, name, destination)));
    zjms_destination_destroy(&destination);
    return result;
}

FUNCTION(directory_bind_factory)
{
    handle_t *self;
    const char *name, *path;
    int may_replace;
    if (!PyArg_ParseTuple(args, "O&sO&p", as_directory, &self, &name, as_path, &path, &may_replace))
        return NULL;
    return none_or_raise(WITHOUT_GIL(
        (may_replace ? zjms_directory_rebind_factory : zjms_directory_bind_factory)(self->directory, name, path)));
}

FUNCTION(directory_unbind)
{
    handle_t *self;
    const char *name;
    if (!PyArg_ParseTuple(args, "O&s", as_directory, &self, &name))
        return NULL;
    return none_or_raise(WITHOUT_GIL(zjms_directory_unbind(self->directory, name)));
}

static void add_binding(const char *name, zjms_binding_kind_t kind, const char *target, zjms_binding_source_t source,
                        void *list_p)
{
    PyObject **list = list_p;
    PyObject *binding =
        *list ? Py_BuildValue("siNi", name, (int)kind, PyUnicode_DecodeFSDefault(target), (int)source) : NULL;
    if (!binding || PyList_Append(*list, binding) != 0)
        Py_CLEAR(*list);
    Py_XDECREF(binding);
}

FUNCTION(directory_list)
{
    handle_t *self;
    const char *prefix;
    if (!PyArg_ParseTuple(args, "O&s", as_directory, &self, &prefix))
        return NULL;
    PyObject *list = PyList_New(0);
    zjms_err_t err = zjms_directory_list(self->directory, prefix, add_binding, &list);
    if (list && !check(err))
        Py_CLEAR(list);
    return list;
}

PyMethodDef directory_functions[] = {{ENTRY(factory_new)},
                                     {ENTRY(factory_set_client_id)},
                                     {ENTRY(factory_home)},
                                     {ENTRY(directory_new)},
                                     {ENTRY(directory_lookup)},
                                     {ENTRY(directory_lookup_factory)},
                                     {ENTRY(directory_bind)},
                                     {ENTRY(directory_bind_factory)},
                                     {ENTRY(directory_unbind)},
                                     {ENTRY(directory_list)},
                                     {0}};
