#include "common/draft.h"

#include "base/error.h"
#include "base/nearest.h"
#include "base/numbers.h"
#include "common/foreign_name.h"
#include "common/input.h"
#include "common/json_value.h"
#include "common/typed.h"

zjms_err_t draft_new_message(slice_t body, zjms_message_t **message)
{
    zjms_err_t err = zjms_message_new_text_n(body.data, body.size, message);
    return err == ZJMS_EINVAL ? zjms_message_new_bytes(body.data, body.size, message) : err;
}

typedef struct {
    draft_t *draft;
    zjms_directory_t *directory;
    buffer_t scratch;
} reader_t;

/* Say where in the line a failure was. */
static zjms_err_t within(const char *key, zjms_err_t err)
{
    return err == ZJMS_OK ? err : error_set(err, "\"%.80s\": %s", key, zjms_error_detail());
}

static zjms_err_t read_members(reader_t *self, json_t *object,
                               zjms_err_t (*set)(zjms_message_t *message, const char *name, zjms_value_t value))
{
    if (!json_is_object(object))
        return error_set(ZJMS_EINVAL, "expected an object");
    for (void *member = json_object_iter(object); member; member = json_object_iter_next(object, member)) {
        const char *name = json_object_iter_key(member);
        zjms_value_t value;
        zjms_err_t err = json_read_value(json_object_iter_value(member), &self->scratch, &value);
        if (err == ZJMS_OK)
            err = set(self->draft->message, name, value);
        if (err != ZJMS_OK)
            return within(name, err);
    }
    return ZJMS_OK;
}

static zjms_err_t read_text(reader_t *self, json_t *json)
{
    if (!json_is_string(json) && !json_is_null(json))
        return error_set(ZJMS_EINVAL, "expected a string");
    return zjms_message_new_text_n(json_string_value(json), json_string_length(json), &self->draft->message);
}

static zjms_err_t read_bytes(reader_t *self, json_t *json)
{
    zjms_value_t body;
    zjms_err_t err = json_read_base64(json, &self->scratch, &body);
    return err != ZJMS_OK ? err : zjms_message_new_bytes(body.data, body.size, &self->draft->message);
}

static zjms_err_t read_object(reader_t *self, json_t *json)
{
    zjms_value_t body = zjms_null();
    zjms_err_t err = json_is_null(json) ? ZJMS_OK : json_read_base64(json, &self->scratch, &body);
    return err != ZJMS_OK ? err : zjms_message_new_object(body.data, body.size, &self->draft->message);
}

static zjms_err_t read_map(reader_t *self, json_t *json)
{
    zjms_err_t err = zjms_message_new_map(&self->draft->message);
    return err != ZJMS_OK ? err : read_members(self, json, zjms_message_set_entry);
}

static zjms_err_t read_stream(reader_t *self, json_t *json)
{
    if (!json_is_array(json))
        return error_set(ZJMS_EINVAL, "expected an array");
    zjms_err_t err = zjms_message_new_stream(&self->draft->message);
    for (size_t i = 0; err == ZJMS_OK && i < json_array_size(json); i++) {
        zjms_value_t value;
        err = json_read_value(json_array_get(json, i), &self->scratch, &value);
        if (err != ZJMS_OK)
            return error_set(err, "field %zu: %s", i + 1, zjms_error_detail());
        err = zjms_message_write(self->draft->message, value);
    }
    return err;
}

static zjms_err_t set_property(zjms_message_t *message, const char *name, zjms_value_t value)
{
    zjms_err_t err = zjms_message_set_property(message, name, value);
    return err == ZJMS_EINVAL && typed_check_name(name) != ZJMS_OK ? ZJMS_EINVAL : err;
}

static zjms_err_t read_properties(reader_t *self, json_t *json)
{
    return read_members(self, json, set_property);
}

static zjms_err_t read_priority(reader_t *self, json_t *json)
{
    int64_t *priority = &self->draft->delivery.priority;
    if (!json_read_whole_number(json, priority) || *priority < 0 || *priority > 9)
        return error_set(ZJMS_EINVAL, "expected a whole number from 0 to 9");
    return ZJMS_OK;
}

static zjms_err_t read_persistent(reader_t *self, json_t *json)
{
    self->draft->delivery.mode = json_is_true(json) ? ZJMS_PERSISTENT : ZJMS_NON_PERSISTENT;
    return json_is_boolean(json) ? ZJMS_OK : error_set(ZJMS_EINVAL, "expected true or false");
}

static zjms_err_t read_milliseconds(reader_t *self, json_t *json, int64_t *milliseconds)
{
    zjms_value_t value = zjms_long(0);
    bool is_whole = json_read_whole_number(json, &value.integer) ||
                    (json_read_value(json, &self->scratch, &value) == ZJMS_OK && value.type == ZJMS_LONG);
    if (!is_whole || value.integer < 0)
        return error_set(ZJMS_EINVAL, "expected a whole number of milliseconds, 0 or more");
    *milliseconds = value.integer;
    return ZJMS_OK;
}

static zjms_err_t read_ttl(reader_t *self, json_t *json)
{
    return read_milliseconds(self, json, &self->draft->delivery.ttl_ms);
}

static zjms_err_t read_delay(reader_t *self, json_t *json)
{
    return read_milliseconds(self, json, &self->draft->delivery.delay_ms);
}

static zjms_err_t check_header_text(const json_t *json)
{
    if (!json_is_string(json))
        return error_set(ZJMS_EINVAL, "expected a string");
    if (strlen(json_string_value(json)) != json_string_length(json))
        return error_set(ZJMS_EINVAL, "a header cannot hold \\u0000");
    return ZJMS_OK;
}

static zjms_err_t read_type(reader_t *self, json_t *json)
{
    zjms_err_t err = check_header_text(json);
    return err != ZJMS_OK ? err : zjms_message_set_type(self->draft->message, json_string_value(json));
}

static zjms_err_t read_correlation_id(reader_t *self, json_t *json)
{
    zjms_value_t id;
    zjms_err_t err = json_read_value(json, &self->scratch, &id);
    if (err != ZJMS_OK)
        return err;
    if (id.type == ZJMS_BYTES)
        return zjms_message_set_correlation_id_bytes(self->draft->message, id.data, id.size);
    err = check_header_text(json);
    return err != ZJMS_OK ? err : zjms_message_set_correlation_id(self->draft->message, json_string_value(json));
}

static zjms_err_t read_reply_to(reader_t *self, json_t *json)
{
    zjms_destination_t *reply_to = NULL;
    zjms_err_t err = check_header_text(json);
    if (err == ZJMS_OK)
        err = zjms_directory_lookup_destination(self->directory, json_string_value(json), &reply_to);
    if (err == ZJMS_OK)
        err = foreign_name_check(reply_to);
    if (err == ZJMS_OK)
        err = zjms_message_set_reply_to(self->draft->message, reply_to);
    zjms_destination_destroy(&reply_to);
    return err;
}

typedef struct {
    const char *name;
    zjms_err_t (*read)(reader_t *self, json_t *json); /* NULL for a key that is ignored */
    bool is_body;
} line_key_t;

static const line_key_t keys[] = {
    {"text", read_text, true},
    {"bytes", read_bytes, true},
    {"map", read_map, true},
    {"stream", read_stream, true},
    {"object", read_object, true},
    {"properties", read_properties, false},
    {"priority", read_priority, false},
    {"persistent", read_persistent, false},
    {"ttl", read_ttl, false},
    {"delay", read_delay, false},
    {"type", read_type, false},
    {"correlation_id", read_correlation_id, false},
    {"reply_to", read_reply_to, false},
    {"id", NULL, false},
    {"destination", NULL, false},
    {"timestamp", NULL, false},
    {"expiration", NULL, false},
    {"delivery_time", NULL, false},
    {"redelivered", NULL, false},
    {"delivery_count", NULL, false},
};

static const line_key_t *find_key(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (keys[i].name[0] == name[0] && strcmp(keys[i].name, name) == 0)
            return &keys[i];
    return NULL;
}

static zjms_err_t refuse_key(const char *name)
{
    nearest_t nearest = {.typed = slice_of(name)};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        nearest_offer(&nearest, slice_of(keys[i].name));
    if (nearest_is_close(&nearest))
        return error_set(ZJMS_EINVAL, "unknown key \"%.80s\"; did you mean \"%s\"?", name, nearest.best);
    return error_set(ZJMS_EINVAL, "unknown key \"%.80s\"; your own data goes in \"text\", \"map\" or \"properties\"",
                     name);
}

typedef struct {
    const line_key_t *key;
    json_t *value;
} line_member_t;

static zjms_err_t read_member(reader_t *self, line_member_t member)
{
    return within(member.key->name, member.key->read(self, member.value));
}

static zjms_err_t read_message(reader_t *self, json_t *object)
{
    if (!json_is_object(object))
        return error_set(ZJMS_EINVAL, "expected one JSON object a line, such as {\"text\":\"hello\"}%s",
                         json_is_array(object) ? "; jq -c '.[]' splits an array" : "");
    line_member_t body = {0};
    line_member_t others[COUNT_OF(keys)]; /* enough, as no key is repeated */
    size_t count = 0;
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        line_member_t member = {find_key(json_object_iter_key(at)), json_object_iter_value(at)};
        if (!member.key)
            return refuse_key(json_object_iter_key(at));
        if (member.key->is_body && body.key)
            return error_set(ZJMS_EINVAL, "a message has one body, not both \"%s\" and \"%s\"", body.key->name,
                             member.key->name);
        if (member.key->is_body)
            body = member;
        else if (member.key->read && !json_is_null(member.value))
            others[count++] = member;
    }
    /* The body decides the kind of message, so it is read before the rest, wherever it stands. */
    zjms_err_t err = body.key ? read_member(self, body) : zjms_message_new(&self->draft->message);
    for (size_t i = 0; i < count && err == ZJMS_OK; i++)
        err = read_member(self, others[i]);
    return err;
}

static zjms_err_t refuse_syntax(slice_t line, const json_error_t *error)
{
    if (json_error_code(error) == json_error_out_of_memory)
        return error_no_memory();
    if (input_check_encoding(line) != ZJMS_OK)
        return ZJMS_EINVAL;

    const char *advice = "";
    if (json_error_code(error) == json_error_invalid_utf8)
        advice = "; JSON must be UTF-8";
    else if (strstr(error->text, "'NaN'") || strstr(error->text, "'Infinity'"))
        advice = "; write such a number as {\"double\":\"NaN\"} or {\"double\":\"Infinity\"}";
    else if (json_error_code(error) == json_error_premature_end_of_input ||
             json_error_code(error) == json_error_end_of_input_expected)
        advice = "; each message must be one whole line, as jq -c writes it";
    return error_set(ZJMS_EINVAL, "bad JSON at column %d: %s%s", error->column, error->text, advice);
}

zjms_err_t draft_from_json(slice_t line, zjms_directory_t *directory, draft_t *self)
{
    *self = (draft_t){.delivery = DELIVERY_NOTHING_SET};
    json_error_t error;
    json_t *json = json_loadb(line.data, line.size, JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL | JSON_DECODE_ANY, &error);
    if (!json)
        return refuse_syntax(line, &error);

    reader_t reader = {.draft = self, .directory = directory};
    zjms_err_t err = read_message(&reader, json);
    buffer_free(&reader.scratch);
    json_decref(json);
    if (err != ZJMS_OK)
        zjms_message_destroy(&self->message);
    return err;
}
