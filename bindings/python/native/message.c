/* The base class of messages. Only its one send changes the library's message, and nothing else has it until then. */
#include "native.h"

static const delivery_t USUAL_DELIVERY = {.is_persistent = true, .priority = 4};
static const char *const KINDS[] = {"none", "text", "bytes", "map", "stream", "object"};

static PyTypeObject *message_type;

message_t *message_allocate(PyObject *type)
{
    if (!PyType_Check(type) || !PyType_IsSubtype((PyTypeObject *)type, message_type))
        return (message_t *)PyErr_Format(PyExc_TypeError, "%R is not a class of messages", type);
    message_t *self = (message_t *)PyType_GenericAlloc((PyTypeObject *)type, 0);
    if (self)
        self->delivery = USUAL_DELIVERY;
    return self;
}

int as_message(PyObject *object, void *message_p)
{
    *(message_t **)message_p = (message_t *)object;
    if (PyObject_TypeCheck(object, message_type))
        return 1;
    PyErr_Format(PyExc_TypeError, "a message is needed, not %R", Py_TYPE(object));
    return 0;
}

static void message_dealloc(PyObject *object)
{
    message_t *self = (message_t *)object;
    zjms_message_destroy(&self->message);
    Py_XDECREF(self->body);
    Py_XDECREF(self->properties);
    Py_XDECREF((PyObject *)self->session);
    instance_free(object);
}

static PyObject *cached(PyObject **place, PyObject *(*make)(zjms_message_t *message), zjms_message_t *message)
{
    PyObject *made = *place ? NULL : make(message);
    /* Another thread may have made it meanwhile. */
    if (*place)
        Py_XDECREF(made);
    else
        *place = made;
    return PyErr_Occurred() ? NULL : Py_XNewRef(*place);
}

#define GETTER(name) static PyObject *get_##name(message_t *self, void *Py_UNUSED(closure))

GETTER(body)
{
    return cached(&self->body, body_of, self->message);
}

GETTER(properties)
{
    return cached(&self->properties, properties_of, self->message);
}

GETTER(correlation_id)
{
    const char *text;
    const void *data;
    size_t size;
    if (zjms_message_get_correlation_id(self->message, &text) == ZJMS_OK)
        return text_or_none(text);
    return check(zjms_message_get_correlation_id_bytes(self->message, &data, &size))
               ? PyBytes_FromStringAndSize(data, (Py_ssize_t)size)
               : NULL;
}

static PyObject *text_of_destination(const zjms_destination_t *destination)
{
    return text_or_none(zjms_destination_text(destination));
}

static PyObject *is_persistent(zjms_delivery_mode_t mode)
{
    return PyBool_FromLong(mode == ZJMS_PERSISTENT);
}

static PyObject *seconds_or_none(int64_t ms)
{
    return ms > 0 ? PyFloat_FromDouble((double)ms / 1000) : Py_NewRef(Py_None);
}

#define HEADER(name, header, type, convert)                                                     \
    GETTER(name)                                                                                \
    {                                                                                           \
        type value;                                                                             \
        return check(zjms_message_get_##header(self->message, &value)) ? convert(value) : NULL; \
    }

HEADER(id, id, const char *, text_or_none)
HEADER(type, type, const char *, text_or_none)
HEADER(destination, destination, const zjms_destination_t *, text_of_destination)
HEADER(reply_to, reply_to, const zjms_destination_t *, text_of_destination)
HEADER(persistent, delivery_mode, zjms_delivery_mode_t, is_persistent)
HEADER(priority, priority, int, PyLong_FromLong)
HEADER(timestamp, timestamp, int64_t, seconds_or_none)
HEADER(expiration, expiration, int64_t, seconds_or_none)
HEADER(delivery_time, delivery_time, int64_t, seconds_or_none)
HEADER(remaining_ttl, remaining_time_to_live, int64_t, seconds_or_none)
HEADER(remaining_delay, remaining_delay, int64_t, seconds_or_none)
HEADER(redelivered, redelivered, bool, PyBool_FromLong)
HEADER(delivery_count, delivery_count, int, PyLong_FromLong)

GETTER(kind)
{
    return PyUnicode_FromString(KINDS[zjms_message_kind(self->message)]);
}

GETTER(missed)
{
    return PyLong_FromUnsignedLongLong(zjms_message_missed(self->message));
}

GETTER(missed_unknown)
{
    return PyBool_FromLong(zjms_message_missed_unknown(self->message));
}

GETTER(_acknowledge_waits)
{
    return PyBool_FromLong(self->session != NULL);
}

/* What a message is made from. Each object is NULL if it was not given. */
typedef struct {
    PyObject *body, *properties, *correlation_id, *type, *reply_to;
    zjms_body_kind_t kind;
} content_t;

static bool is_given(PyObject *object)
{
    return object && object != Py_None;
}

static bool set_correlation_id(zjms_message_t *message, PyObject *id)
{
    if (PyBytes_Check(id))
        return check(zjms_message_set_correlation_id_bytes(message, PyBytes_AsString(id), (size_t)PyBytes_Size(id)));
    const char *text = text_of(id, "a correlation id that is not bytes");
    return text && check(zjms_message_set_correlation_id(message, text));
}

static bool set_type(zjms_message_t *message, PyObject *type)
{
    const char *text = text_of(type, "a message's type");
    return text && check(zjms_message_set_type(message, text));
}

static bool set_reply_to(zjms_message_t *message, PyObject *text)
{
    zjms_destination_t *destination = NULL;
    bool is_set = as_destination(text, &destination) && check(zjms_message_set_reply_to(message, destination));
    zjms_destination_destroy(&destination);
    return is_set;
}

static bool compose(message_t *self, content_t content)
{
    return body_compose(content.body, content.kind, &self->message) &&
           (!is_given(content.properties) || properties_set(self->message, content.properties)) &&
           (!is_given(content.correlation_id) || set_correlation_id(self->message, content.correlation_id)) &&
           (!is_given(content.type) || set_type(self->message, content.type)) &&
           (!is_given(content.reply_to) || set_reply_to(self->message, content.reply_to)) &&
           check(zjms_message_set_priority(self->message, self->delivery.priority)) &&
           check(zjms_message_set_delivery_mode(self->message,
                                                self->delivery.is_persistent ? ZJMS_PERSISTENT : ZJMS_NON_PERSISTENT));
}

/* What is not given comes from `model`, as Python now sees it, so changes to its dicts and lists count. */
static bool compose_like(message_t *self, content_t given, message_t *model)
{
    content_t content = {.kind = zjms_message_kind(model->message)};
#define INHERIT(part) (content.part = given.part ? Py_NewRef(given.part) : get_##part(model, NULL))
    bool is_made = (content.body = get_body(model, NULL)) && INHERIT(properties) && INHERIT(correlation_id) &&
                   INHERIT(type) && INHERIT(reply_to) && compose(self, content);
    Py_XDECREF(content.body);
    Py_XDECREF(content.properties);
    Py_XDECREF(content.correlation_id);
    Py_XDECREF(content.type);
    Py_XDECREF(content.reply_to);
    return is_made;
}

static int as_kind(PyObject *name, void *kind_p)
{
    for (size_t kind = 0; PyUnicode_Check(name) && kind < sizeof KINDS / sizeof *KINDS; kind++) {
        if (PyUnicode_CompareWithASCIIString(name, KINDS[kind]) == 0) {
            *(zjms_body_kind_t *)kind_p = (zjms_body_kind_t)kind;
            return 1;
        }
    }
    PyErr_Format(PyExc_ValueError, "a kind is 'none', 'text', 'bytes', 'map', 'stream' or 'object', not %R", name);
    return 0;
}

static int as_delay(PyObject *seconds, void *ms_p)
{
    *(int64_t *)ms_p = 0;
    return seconds == Py_None || as_milliseconds(seconds, ms_p);
}

static bool compose_with_options(message_t *self, PyObject *args, PyObject *keywords)
{
    static const char *const names[] = {"",         "properties", "correlation_id", "type", "reply_to", "persistent",
                                        "priority", "ttl",        "delay",          "kind", NULL};
    content_t content = {.body = PyTuple_Size(args) > 0 ? PyTuple_GetItem(args, 0) : Py_None};
    message_t *model = PyObject_TypeCheck(content.body, message_type) ? (message_t *)content.body : NULL;
    delivery_t *delivery = &self->delivery;
    if (model)
        *delivery = model->delivery;
    bool is_made =
        PyArg_ParseTupleAndKeywords(args, keywords, "|O$OOOOpiO&O&O&:Message", (char **)names, &content.body,
                                    &content.properties, &content.correlation_id, &content.type, &content.reply_to,
                                    &delivery->is_persistent, &delivery->priority, as_milliseconds, &delivery->ttl_ms,
                                    as_delay, &delivery->delay_ms, as_kind, &content.kind) &&
        (model ? compose_like(self, content, model) : compose(self, content));
    if (is_made && content.kind != ZJMS_BODY_NONE && content.kind != zjms_message_kind(self->message))
        is_made = PyErr_Format(PyExc_TypeError, "this body makes a message of the kind '%s', not '%s'",
                               KINDS[zjms_message_kind(self->message)], KINDS[content.kind]) != NULL;
    return is_made;
}

static PyObject *message_new(PyTypeObject *type, PyObject *args, PyObject *keywords)
{
    message_t *self = message_allocate((PyObject *)type);
    PyObject *body = !keywords && PyTuple_Size(args) == 1 ? PyTuple_GetItem(args, 0) : NULL;
    bool is_plain = body && body_is_plain(body);
    if (self &&
        !(is_plain ? body_compose(body, ZJMS_BODY_NONE, &self->message) : compose_with_options(self, args, keywords)))
        Py_CLEAR(self);
    return (PyObject *)self;
}

/* Settling reads only how the message arrived, which no getter changes. */
FUNCTION(message_acknowledge)
{
    message_t *self;
    Py_ssize_t token;
    outcome_t *outcome = NULL;
    if (!PyArg_ParseTuple(args, "O&n", as_message, &self, &token) ||
        (self->session && !handle_of((PyObject *)self->session, KIND_SESSION)) ||
        (token && !(outcome = outcome_new((size_t)token))))
        return NULL;
    zjms_err_t err =
        WITH_LOCK(self->session, outcome ? zjms_message_acknowledge_async(self->message, outcome_on_done, outcome)
                                         : zjms_message_acknowledge(self->message));
    return none_or_raise(outcome_hand_over(outcome, err));
}

FUNCTION(message_release)
{
    message_t *self;
    int64_t delay_ms;
    const char *reason;
    if (!PyArg_ParseTuple(args, "O&O&z", as_message, &self, as_milliseconds, &delay_ms, &reason))
        return NULL;
    return none_or_raise(zjms_message_release_with_reason(self->message, delay_ms, reason));
}

FUNCTION(message_reject)
{
    message_t *self;
    const char *reason;
    if (!PyArg_ParseTuple(args, "O&z", as_message, &self, &reason))
        return NULL;
    return none_or_raise(WITHOUT_GIL(zjms_message_reject(self->message, reason)));
}

PyMethodDef message_functions[] = {
    {ENTRY(message_acknowledge)}, {ENTRY(message_release)}, {ENTRY(message_reject)}, {0}};

#define ATTRIBUTE(attribute, text) .name = #attribute, .get = (getter)get_##attribute, .doc = (text)

static PyGetSetDef attributes[] = {
    {ATTRIBUTE(body, "A str, bytes, dict, list, Object or None.")},
    {ATTRIBUTE(properties, "The values that selectors test, by name.")},
    {ATTRIBUTE(kind, "'none', 'text', 'bytes', 'map', 'stream' or 'object'.")},
    {ATTRIBUTE(id, "Unique to one send; None until then.")},
    {ATTRIBUTE(correlation_id, "Often the id of the request that this answers.")},
    {ATTRIBUTE(type, "A name whose meaning is up to the application.")},
    {ATTRIBUTE(destination, "Where it was sent.")},
    {ATTRIBUTE(reply_to, "Where a reply should go.")},
    {ATTRIBUTE(persistent, "Whether it outlives its dispatcher.")},
    {ATTRIBUTE(priority, "From 0, the lowest, to 9.")},
    {ATTRIBUTE(timestamp, "When it was sent, by the sender's time.time().")},
    {ATTRIBUTE(expiration, "When it expires, by the sender's time.time(); None for never.")},
    {ATTRIBUTE(delivery_time, "When it is due, by the sender's time.time().")},
    {ATTRIBUTE(remaining_ttl, "Seconds until it expires, whatever the hosts' clocks say; None for never.")},
    {ATTRIBUTE(remaining_delay, "Seconds until it is due; None once it is.")},
    {ATTRIBUTE(redelivered, "Whether it may have been delivered before.")},
    {ATTRIBUTE(delivery_count, "1 for a first delivery; 0 if it was not received.")},
    {ATTRIBUTE(missed, "How many messages of a live topic were missed just before this one.")},
    {ATTRIBUTE(missed_unknown, "Whether a gap of unknown size comes just before this one.")},
    {ATTRIBUTE(_acknowledge_waits, NULL)},
    {0}};

bool messages_init(PyObject *module)
{
    static PyType_Slot slots[] = {
        {Py_tp_new, message_new}, {Py_tp_dealloc, message_dealloc}, {Py_tp_getset, attributes}, {0}};
    static PyType_Spec spec = {"zjms._native.BaseMessage", sizeof(message_t), 0,
                               Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_IMMUTABLETYPE, slots};
    message_type = (PyTypeObject *)PyType_FromSpec(&spec);
    return message_type && PyModule_AddType(module, message_type) == 0;
}
