/* What all bodies share, and those that are used whole or by name: text, object and map. */
#include "base/numbers.h"
#include "base/utf8.h"
#include "message/pairs.h"
#include "message/state.h"
#include "message/value.h"

static const char *kind_name(zjms_body_kind_t kind)
{
    static const char *const names[] = {"a bodiless", "a text", "a bytes", "a map", "a stream", "an object"};
    return (size_t)kind < COUNT_OF(names) ? names[kind] : "an unknown kind of";
}

zjms_err_t body_check_kind(const zjms_message_t *self, zjms_body_kind_t kind)
{
    if (self->kind == kind)
        return ZJMS_OK;
    return error_set(ZJMS_EFORMAT, "this is %s message, not %s message", kind_name(self->kind), kind_name(kind));
}

zjms_err_t body_check_writable(const zjms_message_t *self, zjms_body_kind_t kind)
{
    zjms_err_t err = body_check_kind(self, kind);
    if (err == ZJMS_OK && self->body.read_only)
        return error_set(ZJMS_ENOTWRITEABLE,
                         "the body is read-only once received or reset: call zjms_message_clear_body first");
    return err;
}

zjms_body_kind_t zjms_message_kind(const zjms_message_t *self)
{
    return self ? self->kind : ZJMS_BODY_NONE;
}

bool zjms_message_has_body(const zjms_message_t *self)
{
    if (!self)
        return false;
    return self->kind == ZJMS_BODY_TEXT || self->kind == ZJMS_BODY_OBJECT ? self->body.data != NULL
                                                                          : self->body.size > 0;
}

bool zjms_message_is_body_assignable_to(const zjms_message_t *self, zjms_body_kind_t kind)
{
    return self && self->kind != ZJMS_BODY_STREAM && (self->kind == kind || !zjms_message_has_body(self));
}

static zjms_err_t check_assignable(const zjms_message_t *self, zjms_body_kind_t kind)
{
    if (zjms_message_is_body_assignable_to(self, kind))
        return ZJMS_OK;
    if (self->kind == ZJMS_BODY_STREAM)
        return error_set(ZJMS_EFORMAT, "this is a stream message, whose body only zjms_message_read can give");
    return body_check_kind(self, kind);
}

zjms_err_t zjms_message_get_body(zjms_message_t *self, zjms_body_kind_t kind, zjms_value_t *value_p)
{
    if (!self || !value_p)
        return message_null_argument();
    *value_p = zjms_null();
    zjms_err_t err = check_assignable(self, kind);
    if (err == ZJMS_OK && self->kind == ZJMS_BODY_BYTES && kind == ZJMS_BODY_BYTES)
        err = zjms_message_reset(self);
    if (err != ZJMS_OK || !zjms_message_has_body(self))
        return err;
    if (kind == ZJMS_BODY_TEXT)
        return part_lend_text(&self->body, value_p);
    *value_p = kind == ZJMS_BODY_MAP ? zjms_long(self->body.count) : zjms_bytes(self->body.data, self->body.size);
    return ZJMS_OK;
}

zjms_err_t zjms_message_clear_body(zjms_message_t *self)
{
    if (!self)
        return message_null_argument();
    part_clear(&self->body);
    self->read_offset = 0;
    self->field_state = FIELD_UNTOUCHED;
    return ZJMS_OK;
}

zjms_err_t zjms_message_get_text(zjms_message_t *self, const char **text_p, size_t *size_p)
{
    if (!self || !text_p)
        return message_null_argument();
    zjms_value_t text = zjms_null();
    zjms_err_t err = zjms_message_get_body(self, ZJMS_BODY_TEXT, &text);
    *text_p = text.data;
    if (size_p)
        *size_p = text.size;
    return err;
}

zjms_err_t zjms_message_set_text(zjms_message_t *self, const char *text)
{
    return zjms_message_set_text_n(self, text, slice_of(text).size);
}

static zjms_err_t set_whole(zjms_message_t *self, zjms_body_kind_t kind, zjms_value_t value)
{
    zjms_err_t err = body_check_writable(self, kind);
    if (err == ZJMS_OK)
        err = value_check(&value);
    return err != ZJMS_OK ? err : part_assign(&self->body, value_slice(&value));
}

zjms_err_t zjms_message_set_text_n(zjms_message_t *self, const char *text, size_t size)
{
    return self ? set_whole(self, ZJMS_BODY_TEXT, zjms_string_n(text, size)) : message_null_argument();
}

zjms_err_t zjms_message_set_object(zjms_message_t *self, const void *data, size_t size)
{
    return self ? set_whole(self, ZJMS_BODY_OBJECT, zjms_bytes(data, size)) : message_null_argument();
}

static inline zjms_err_t get_whole(const zjms_message_t *self, zjms_body_kind_t kind, const void **data_p,
                                   size_t *size_p)
{
    if (self->kind != kind) {
        *data_p = NULL;
        *size_p = 0;
        return check_assignable(self, kind);
    }
    *data_p = kind == ZJMS_BODY_BYTES ? part_slice(&self->body).data : self->body.data;
    *size_p = self->body.size;
    return ZJMS_OK;
}

zjms_err_t zjms_message_get_bytes(const zjms_message_t *self, const void **data_p, size_t *size_p)
{
    return self && data_p && size_p ? get_whole(self, ZJMS_BODY_BYTES, data_p, size_p) : message_null_argument();
}

zjms_err_t zjms_message_get_object(const zjms_message_t *self, const void **data_p, size_t *size_p)
{
    return self && data_p && size_p ? get_whole(self, ZJMS_BODY_OBJECT, data_p, size_p) : message_null_argument();
}

zjms_err_t zjms_message_set_entry(zjms_message_t *self, const char *name, zjms_value_t value)
{
    if (!self)
        return message_null_argument();
    slice_t key = slice_of(name);
    if (key.size == 0 || !utf8_is_valid(key))
        return error_set(ZJMS_EINVAL, "the name of a map's entry must be UTF-8, and neither NULL nor empty");
    zjms_err_t err = body_check_writable(self, ZJMS_BODY_MAP);
    if (err == ZJMS_OK)
        err = value_check(&value);
    return err != ZJMS_OK ? err : pairs_set(&self->body, key, &value, PART_MAX_SIZE);
}

zjms_err_t zjms_message_get_entry(zjms_message_t *self, const char *name, zjms_type_t type, zjms_value_t *value_p)
{
    if (!self || !name || !value_p)
        return message_null_argument();
    *value_p = zjms_null();
    zjms_err_t err = body_check_kind(self, ZJMS_BODY_MAP);
    if (err != ZJMS_OK)
        return err;
    zjms_value_t value;
    pairs_find(&self->body, slice_of(name), &value);
    return part_lend(&self->body, value, type, value_p);
}

bool zjms_message_has_entry(zjms_message_t *self, const char *name)
{
    zjms_value_t value;
    return name && zjms_message_entry_count(self) > 0 && pairs_find(&self->body, slice_of(name), &value);
}

size_t zjms_message_entry_count(const zjms_message_t *self)
{
    return self && self->kind == ZJMS_BODY_MAP ? self->body.count : 0;
}

zjms_err_t zjms_message_get_entry_at(zjms_message_t *self, size_t index, const char **name_p, zjms_value_t *value_p)
{
    if (!self || !name_p)
        return message_null_argument();
    *name_p = NULL;
    if (value_p)
        *value_p = zjms_null();
    zjms_err_t err = body_check_kind(self, ZJMS_BODY_MAP);
    if (err != ZJMS_OK)
        return err;
    if (index >= self->body.count)
        return error_set(ZJMS_EEOF, "the map has no entry at index %zu", index);
    zjms_value_t value;
    err = pairs_at(&self->body, index, name_p, &value);
    return err != ZJMS_OK || !value_p ? err : part_lend(&self->body, value, ZJMS_ANY, value_p);
}
