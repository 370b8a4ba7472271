#include "common/render.h"

#include <assert.h>

#include "base/error.h"
#include "base/numbers.h"
#include "common/json_value.h"
#include "message/encoded_message.h"

static void add_header(headers_t *headers, const char *key, zjms_value_t value)
{
    assert(headers->count < COUNT_OF(headers->list));
    if (value.type != ZJMS_NULL)
        headers->list[headers->count++] = (header_t){key, value};
}

/* These getters fail only for a NULL argument. */
static void list_delivery_headers(const zjms_message_t *message, headers_t *headers)
{
    int64_t time_ms;
    zjms_message_get_timestamp(message, &time_ms);
    add_header(headers, "timestamp", zjms_long(time_ms));
    zjms_message_get_expiration(message, &time_ms);
    add_header(headers, "expiration", zjms_long(time_ms));
    zjms_message_get_delivery_time(message, &time_ms);
    add_header(headers, "delivery_time", zjms_long(time_ms));

    bool redelivered;
    int number;
    zjms_delivery_mode_t mode;
    zjms_message_get_redelivered(message, &redelivered);
    add_header(headers, "redelivered", zjms_bool(redelivered));
    zjms_message_get_delivery_count(message, &number);
    add_header(headers, "delivery_count", zjms_long(number));
    zjms_message_get_priority(message, &number);
    add_header(headers, "priority", zjms_long(number));
    zjms_message_get_delivery_mode(message, &mode);
    add_header(headers, "persistent", zjms_bool(mode == ZJMS_PERSISTENT));

    zjms_message_get_remaining_time_to_live(message, &time_ms);
    add_header(headers, "ttl", time_ms > 0 ? zjms_long(time_ms) : zjms_null());
    zjms_message_get_remaining_delay(message, &time_ms);
    add_header(headers, "delay", time_ms > 0 ? zjms_long(time_ms) : zjms_null());
}

static zjms_err_t get_correlation_id(zjms_message_t *message, zjms_value_t *value)
{
    const char *text = NULL;
    zjms_err_t err = zjms_message_get_correlation_id(message, &text);
    *value = zjms_string(text);
    if (err != ZJMS_EFORMAT)
        return err;
    *value = (zjms_value_t){.type = ZJMS_BYTES};
    return zjms_message_get_correlation_id_bytes(message, &value->data, &value->size);
}

zjms_err_t render_list_headers(zjms_message_t *message, headers_t *headers)
{
    const char *id;
    const char *type;
    const zjms_destination_t *destination;
    const zjms_destination_t *reply_to;
    zjms_value_t correlation_id;
    zjms_err_t err = zjms_message_get_id(message, &id);
    if (err == ZJMS_OK)
        err = zjms_message_get_destination(message, &destination);
    if (err == ZJMS_OK)
        err = zjms_message_get_type(message, &type);
    if (err == ZJMS_OK)
        err = get_correlation_id(message, &correlation_id);
    if (err == ZJMS_OK)
        err = zjms_message_get_reply_to(message, &reply_to);
    if (err != ZJMS_OK)
        return err;

    headers->count = 0;
    add_header(headers, "id", zjms_string(id));
    add_header(headers, "destination", zjms_string(zjms_destination_text(destination)));
    list_delivery_headers(message, headers);
    add_header(headers, "type", zjms_string(type));
    add_header(headers, "correlation_id", correlation_id);
    add_header(headers, "reply_to", zjms_string(zjms_destination_text(reply_to)));
    return ZJMS_OK;
}

/* Only the first member of an object or an array directly follows an opening bracket. */
static void write_comma(buffer_t *out)
{
    if (out->size > 0 && !strchr("{[", out->data[out->size - 1]))
        buffer_append(out, ",", 1);
}

static void write_key(const char *key, buffer_t *out)
{
    write_comma(out);
    json_write_text(slice_of(key), out);
    buffer_append(out, ":", 1);
}

typedef zjms_err_t (*member_getter_t)(zjms_message_t *message, size_t index, const char **name, zjms_value_t *value);

static zjms_err_t write_members(zjms_message_t *message, member_getter_t get, size_t count, const char *left_out,
                                buffer_t *out)
{
    buffer_append(out, "{", 1);
    for (size_t i = 0; i < count; i++) {
        const char *name;
        zjms_value_t value;
        zjms_err_t err = get(message, i, &name, &value);
        if (err != ZJMS_OK)
            return err;
        if (left_out && strcmp(name, left_out) == 0)
            continue;
        write_key(name, out);
        json_write_value(value, out);
    }
    buffer_append(out, "}", 1);
    return ZJMS_OK;
}

static zjms_err_t write_stream(zjms_message_t *message, buffer_t *out)
{
    buffer_append(out, "[", 1);
    zjms_value_t value;
    zjms_err_t err = zjms_message_reset(message);
    while (err == ZJMS_OK && (err = zjms_message_read(message, ZJMS_ANY, &value)) == ZJMS_OK) {
        write_comma(out);
        json_write_value(value, out);
    }
    buffer_append(out, "]", 1);
    return err == ZJMS_EEOF ? ZJMS_OK : err;
}

static zjms_err_t write_body(zjms_message_t *message, bool as_json, buffer_t *out)
{
    zjms_body_kind_t kind = zjms_message_kind(message);
    if (kind == ZJMS_BODY_MAP)
        return write_members(message, zjms_message_get_entry_at, zjms_message_entry_count(message), NULL, out);
    if (kind == ZJMS_BODY_STREAM)
        return write_stream(message, out);

    zjms_value_t body;
    zjms_err_t err = zjms_message_get_body(message, kind, &body);
    if (err != ZJMS_OK)
        return err;
    if (!as_json)
        buffer_append(out, body.data, body.size);
    else if (kind == ZJMS_BODY_TEXT)
        json_write_value(body, out);
    else if (kind == ZJMS_BODY_BYTES && body.size == 0)
        json_write_base64(slice_of(""), out);
    else
        json_write_base64((slice_t){body.data, body.size}, out);
    return ZJMS_OK;
}

zjms_err_t render_body(zjms_message_t *message, buffer_t *out)
{
    zjms_err_t err = write_body(message, false, out);
    return out->failed ? error_no_memory() : err;
}

static zjms_err_t write_json(zjms_message_t *message, bool with_body, buffer_t *out)
{
    static const char *const body_keys[] = {[ZJMS_BODY_TEXT] = "text",
                                            [ZJMS_BODY_BYTES] = "bytes",
                                            [ZJMS_BODY_MAP] = "map",
                                            [ZJMS_BODY_STREAM] = "stream",
                                            [ZJMS_BODY_OBJECT] = "object"};
    headers_t headers;
    zjms_err_t err = render_list_headers(message, &headers);
    if (err != ZJMS_OK)
        return err;

    buffer_append(out, "{", 1);
    for (size_t i = 0; i < headers.count; i++) {
        write_key(headers.list[i].key, out);
        json_write_value(headers.list[i].value, out);
    }
    /* The delivery count has a key of its own, and must not be sent on as a property. */
    write_key("properties", out);
    err = write_members(message, zjms_message_get_property_at, zjms_message_property_count(message),
                        PROPERTY_DELIVERY_COUNT, out);

    const char *body_key = body_keys[zjms_message_kind(message)];
    if (err == ZJMS_OK && with_body && body_key) {
        write_key(body_key, out);
        err = write_body(message, true, out);
    }
    buffer_append(out, "}", 1);
    return out->failed ? error_no_memory() : err;
}

zjms_err_t render_json(zjms_message_t *message, buffer_t *out)
{
    return write_json(message, true, out);
}

zjms_err_t render_json_without_body(zjms_message_t *message, buffer_t *out)
{
    return write_json(message, false, out);
}
