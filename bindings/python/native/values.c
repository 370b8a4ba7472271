/* Bodies and properties, to and from Python's values. */
#include "native.h"

static const char DELIVERY_COUNT[] = "JMSXDeliveryCount";

/* The classes of zjms._values, for the types that Python has no value of its own for. */
static PyObject *classes[ZJMS_BYTES + 1];
static PyObject *object_class;
static PyObject *mapping_class;

bool values_init(void)
{
    static const char *const names[] = {[ZJMS_BYTE] = "Byte",
                                        [ZJMS_SHORT] = "Short",
                                        [ZJMS_CHAR] = "Char",
                                        [ZJMS_LONG] = "Long",
                                        [ZJMS_FLOAT] = "Float"};
    PyObject *module = PyImport_ImportModule("zjms._values");
    bool is_ready = module && (object_class = PyObject_GetAttrString(module, "Object")) &&
                    (mapping_class = PyObject_GetAttrString(module, "Mapping"));
    for (size_t type = 0; is_ready && type < sizeof names / sizeof *names; type++)
        is_ready = !names[type] || (classes[type] = PyObject_GetAttrString(module, names[type]));
    Py_XDECREF(module);
    return is_ready;
}

static bool has_class(PyObject *object, zjms_type_t type)
{
    return PyObject_TypeCheck(object, (PyTypeObject *)classes[type]);
}

static bool fits_int(int64_t number)
{
    return number >= INT32_MIN && number <= INT32_MAX;
}

static bool is_binary(PyObject *object)
{
    return PyBytes_Check(object) || PyByteArray_Check(object) || PyMemoryView_Check(object);
}

/* The value borrows from the object, or from `*copy_p`, which the caller releases. */
static bool to_value(PyObject *object, zjms_value_t *value, PyObject **copy_p)
{
    Py_ssize_t size = 0;
    *value = zjms_null();
    if (PyBool_Check(object)) {
        *value = zjms_bool(object == Py_True);
    } else if (has_class(object, ZJMS_CHAR)) {
        *value = (zjms_value_t){.type = ZJMS_CHAR, .integer = PyUnicode_ReadChar(object, 0)};
    } else if (PyUnicode_Check(object)) {
        const char *text = PyUnicode_AsUTF8AndSize(object, &size);
        *value = zjms_string_n(text, (size_t)size);
    } else if (is_binary(object)) {
        *copy_p = PyBytes_Check(object) ? Py_NewRef(object) : PyBytes_FromObject(object);
        if (*copy_p)
            *value = zjms_bytes(PyBytes_AsString(*copy_p), (size_t)PyBytes_Size(*copy_p));
    } else if (PyFloat_Check(object)) {
        double real = PyFloat_AsDouble(object);
        *value = has_class(object, ZJMS_FLOAT) ? zjms_float((float)real) : zjms_double(real);
    } else if (PyIndex_Check(object)) {
        int overflow;
        value->integer = PyLong_AsLongLongAndOverflow(object, &overflow);
        value->type = has_class(object, ZJMS_BYTE)                                ? ZJMS_BYTE
                      : has_class(object, ZJMS_SHORT)                             ? ZJMS_SHORT
                      : has_class(object, ZJMS_LONG) || !fits_int(value->integer) ? ZJMS_LONG
                                                                                  : ZJMS_INT;
        if (overflow)
            PyErr_SetString(PyExc_OverflowError, "an int in a message must fit in 64 signed bits");
    } else if (object != Py_None) {
        PyErr_Format(PyExc_TypeError,
                     "a value in a message is None, a bool, int, float, str or bytes, not %R: JMS has no other or "
                     "nested values, so send those as text, such as JSON",
                     Py_TYPE(object));
    }
    return !PyErr_Occurred();
}

/* Takes over `plain`. */
static PyObject *with_class(PyObject *class, PyObject *plain)
{
    return PyObject_CallFunction(class, "(N)", plain);
}

static PyObject *from_value(zjms_value_t value)
{
    switch (value.type) {
    case ZJMS_BOOL:
        return PyBool_FromLong((long)value.integer);
    case ZJMS_BYTE:
    case ZJMS_SHORT:
    case ZJMS_INT:
    case ZJMS_LONG:
        if (value.type == ZJMS_INT || !fits_int(value.integer))
            return PyLong_FromLongLong(value.integer);
        return with_class(classes[value.type], PyLong_FromLongLong(value.integer));
    case ZJMS_CHAR:
        return with_class(classes[ZJMS_CHAR], PyUnicode_FromOrdinal((int)value.integer));
    case ZJMS_FLOAT:
        return with_class(classes[ZJMS_FLOAT], PyFloat_FromDouble(value.real));
    case ZJMS_DOUBLE:
        return PyFloat_FromDouble(value.real);
    case ZJMS_STRING:
        return PyUnicode_FromStringAndSize(value.data, (Py_ssize_t)value.size);
    case ZJMS_BYTES:
        return PyBytes_FromStringAndSize(value.data, (Py_ssize_t)value.size);
    default:
        return Py_NewRef(Py_None);
    }
}

typedef zjms_err_t (*setter_t)(zjms_message_t *message, const char *name, zjms_value_t value);

static zjms_err_t write_field(zjms_message_t *message, const char *Py_UNUSED(name), zjms_value_t value)
{
    return zjms_message_write(message, value);
}

static bool set_one(zjms_message_t *message, setter_t set, const char *name, PyObject *object)
{
    zjms_value_t value;
    PyObject *copy = NULL;
    bool is_set = to_value(object, &value, &copy) && check(set(message, name, value));
    Py_XDECREF(copy);
    return is_set;
}

/* Converting a value can run Python code, so this and the next work on a copy that nothing else can change. */
static bool set_each(zjms_message_t *message, setter_t set, PyObject *mapping)
{
    PyObject *copy = PyDict_New(), *key, *value;
    bool is_set = copy && PyDict_Update(copy, mapping) == 0;
    for (Py_ssize_t position = 0; is_set && PyDict_Next(copy, &position, &key, &value);) {
        const char *name = text_of(key, "the name of a property or of a map's entry");
        is_set = name && set_one(message, set, name, value);
    }
    Py_XDECREF(copy);
    return is_set;
}

static bool write_each(zjms_message_t *message, PyObject *sequence)
{
    PyObject *copy = PySequence_Tuple(sequence);
    bool is_set = copy != NULL;
    for (Py_ssize_t i = 0; is_set && i < PyTuple_Size(copy); i++)
        is_set = set_one(message, write_field, NULL, PyTuple_GetItem(copy, i));
    Py_XDECREF(copy);
    return is_set;
}

bool properties_set(zjms_message_t *message, PyObject *properties)
{
    if (PyDict_Check(properties) || PyObject_IsInstance(properties, mapping_class) > 0)
        return set_each(message, zjms_message_set_property, properties);
    PyErr_Format(PyExc_TypeError, "properties must be a dict, not %R", Py_TYPE(properties));
    return false;
}

static zjms_err_t new_empty(zjms_body_kind_t kind, zjms_message_t **message_p)
{
    switch (kind) {
    case ZJMS_BODY_TEXT:
        return zjms_message_new_text(NULL, message_p);
    case ZJMS_BODY_BYTES:
        return zjms_message_new_bytes(NULL, 0, message_p);
    case ZJMS_BODY_MAP:
        return zjms_message_new_map(message_p);
    case ZJMS_BODY_STREAM:
        return zjms_message_new_stream(message_p);
    case ZJMS_BODY_OBJECT:
        return zjms_message_new_object(NULL, 0, message_p);
    default:
        return zjms_message_new(message_p);
    }
}

static bool compose_binary(PyObject *body, zjms_message_t **message_p)
{
    zjms_value_t value;
    PyObject *copy = NULL;
    bool is_object = PyObject_TypeCheck(body, (PyTypeObject *)object_class);
    bool is_made =
        to_value(body, &value, &copy) &&
        check((is_object ? zjms_message_new_object : zjms_message_new_bytes)(value.data, value.size, message_p));
    Py_XDECREF(copy);
    return is_made;
}

bool body_compose(PyObject *body, zjms_body_kind_t kind, zjms_message_t **message_p)
{
    if (PyBytes_CheckExact(body))
        return check(zjms_message_new_bytes(PyBytes_AsString(body), (size_t)PyBytes_Size(body), message_p));
    if (PyUnicode_Check(body)) {
        Py_ssize_t size;
        const char *text = PyUnicode_AsUTF8AndSize(body, &size);
        return text && check(zjms_message_new_text_n(text, (size_t)size, message_p));
    }
    if (body == Py_None)
        return check(new_empty(kind, message_p));
    if (is_binary(body))
        return compose_binary(body, message_p);
    if (PyList_Check(body) || PyTuple_Check(body))
        return check(zjms_message_new_stream(message_p)) && write_each(*message_p, body);
    if (PyDict_Check(body) || PyObject_IsInstance(body, mapping_class) > 0)
        return check(zjms_message_new_map(message_p)) && set_each(*message_p, zjms_message_set_entry, body);
    PyErr_Format(PyExc_TypeError, "a body is a str, bytes, a dict, a list or None, not %R", Py_TYPE(body));
    return false;
}

typedef zjms_err_t (*getter_t)(zjms_message_t *message, size_t index, const char **name_p, zjms_value_t *value_p);

static PyObject *dict_of(zjms_message_t *message, getter_t get, const char *left_out)
{
    PyObject *dict = PyDict_New();
    for (size_t i = 0; dict; i++) {
        const char *name;
        zjms_value_t value;
        zjms_err_t err = get(message, i, &name, &value);
        if (err == ZJMS_EEOF)
            break;
        if (err == ZJMS_OK && left_out && strcmp(name, left_out) == 0)
            continue;
        PyObject *key = check(err) ? PyUnicode_FromString(name) : NULL;
        PyObject *item = key ? from_value(value) : NULL;
        if (!item || PyDict_SetItem(dict, key, item) != 0)
            Py_CLEAR(dict);
        Py_XDECREF(key);
        Py_XDECREF(item);
    }
    return dict;
}

/* Making a value can let another thread in, so the read position is that of a copy. */
static PyObject *list_of(const zjms_message_t *message)
{
    zjms_message_t *copy = NULL;
    PyObject *list = check(zjms_message_copy(message, &copy)) && check(zjms_message_reset(copy)) ? PyList_New(0) : NULL;
    zjms_value_t value;
    for (zjms_err_t err; list && (err = zjms_message_read(copy, ZJMS_ANY, &value)) != ZJMS_EEOF;) {
        PyObject *item = check(err) ? from_value(value) : NULL;
        if (!item || PyList_Append(list, item) != 0)
            Py_CLEAR(list);
        Py_XDECREF(item);
    }
    zjms_message_destroy(&copy);
    return list;
}

PyObject *body_of(zjms_message_t *message)
{
    const void *data;
    const char *text;
    size_t size;
    switch (zjms_message_kind(message)) {
    case ZJMS_BODY_TEXT:
        return check(zjms_message_get_text(message, &text, &size)) ? from_value(zjms_string_n(text, size)) : NULL;
    case ZJMS_BODY_BYTES:
        return check(zjms_message_get_bytes(message, &data, &size)) ? PyBytes_FromStringAndSize(data, (Py_ssize_t)size)
                                                                    : NULL;
    case ZJMS_BODY_MAP:
        return dict_of(message, zjms_message_get_entry_at, NULL);
    case ZJMS_BODY_STREAM:
        return list_of(message);
    case ZJMS_BODY_OBJECT:
        if (!check(zjms_message_get_object(message, &data, &size)))
            return NULL;
        return data ? with_class(object_class, from_value(zjms_bytes(data, size))) : Py_NewRef(Py_None);
    default:
        return Py_NewRef(Py_None);
    }
}

PyObject *properties_of(zjms_message_t *message)
{
    return dict_of(message, zjms_message_get_property_at, DELIVERY_COUNT);
}
