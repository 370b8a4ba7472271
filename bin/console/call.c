#include "console/call.h"

#include <stdio.h>

#include "base/utf8.h"
#include "common/json_value.h"

static bool is_text(slice_t bytes)
{
    return utf8_is_valid(bytes) && !memchr(bytes.data, '\0', bytes.size);
}

zjms_err_t call_add_argument(call_t *self, slice_t name, slice_t value)
{
    if (!is_text(name) || !is_text(value))
        return error_set(ZJMS_EINVAL, "an argument is not UTF-8, or holds a NUL");
    json_t *key = json_of_text(name);
    bool is_new = !json_object_get(self->arguments, json_string_value(key));
    if (is_new)
        json_object_set_new(self->arguments, json_string_value(key), json_of_text(value));
    json_decref(key);
    return is_new ? ZJMS_OK : error_set(ZJMS_EINVAL, "the argument \"%.*s\" is given twice", SLICE_ARGS(name));
}

/* A null is refused and not passed over, since a purge without its selector deletes everything. */
static zjms_err_t add_member(call_t *self, const char *name, const json_t *value)
{
    char number[32];
    slice_t text = {json_string_value(value), json_string_length(value)};
    if (json_is_boolean(value)) {
        text = slice_of(json_is_true(value) ? "true" : "false");
    } else if (json_is_integer(value)) {
        snprintf(number, sizeof number, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
        text = slice_of(number);
    }
    return text.data ? call_add_argument(self, slice_of(name), text)
                     : error_set(ZJMS_EINVAL, "\"%.80s\" must be a string, a whole number, true or false", name);
}

zjms_err_t call_add_body_arguments(call_t *self)
{
    if (self->body.size == 0)
        return ZJMS_OK;
    json_error_t error;
    json_t *object = json_loadb(self->body.data, self->body.size, JSON_REJECT_DUPLICATES | JSON_DECODE_ANY, &error);
    zjms_err_t err = ZJMS_OK;
    if (!json_is_object(object))
        err =
            error_set(ZJMS_EINVAL, "the body must be a JSON object%s%s", object ? "" : ": ", object ? "" : error.text);
    for (void *at = json_object_iter(object); at && err == ZJMS_OK; at = json_object_iter_next(object, at))
        err = add_member(self, json_object_iter_key(at), json_object_iter_value(at));
    json_decref(object);
    return err;
}

const char *call_argument(const call_t *self, const char *name)
{
    return json_string_value(json_object_get(self->arguments, name));
}

zjms_err_t call_require(const call_t *self, const char *name, const char **value_p)
{
    *value_p = call_argument(self, name);
    return *value_p ? ZJMS_OK : error_set(ZJMS_EINVAL, "the argument \"%s\" is missing", name);
}

zjms_err_t call_reply(call_t *self, zjms_err_t err, json_t *json)
{
    if (err == ZJMS_OK)
        json_write(json, &self->reply);
    json_decref(json);
    return err;
}
