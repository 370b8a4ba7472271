#include "common/json_value.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/utf8.h"
#include "common/base64.h"
#include "common/typed.h"

/* jq and JavaScript hold every number in a double, which is exact up to here. */
#define LARGEST_EXACT_INTEGER ((int64_t)1 << 53)

static void write_plain(const char *text, buffer_t *out)
{
    buffer_append(out, text, strlen(text));
}

static int append_dumped(const char *data, size_t size, void *out)
{
    buffer_append(out, data, size);
    return 0;
}

void json_write(const json_t *json, buffer_t *out)
{
    if (!json || json_dump_callback(json, append_dumped, out, JSON_COMPACT | JSON_ENCODE_ANY) != 0)
        out->failed = true;
}

static bool needs_escapes(slice_t text)
{
    for (size_t i = 0; i < text.size; i++)
        if ((unsigned char)text.data[i] < ' ' || text.data[i] == '"' || text.data[i] == '\\')
            return true;
    return false;
}

void json_write_text(slice_t text, buffer_t *out)
{
    if (!needs_escapes(text)) {
        write_plain("\"", out);
        buffer_append(out, text.data, text.size);
        write_plain("\"", out);
        return;
    }
    json_t *string = json_stringn_nocheck(text.data, text.size);
    json_write(string, out);
    json_decref(string);
}

void json_write_base64(slice_t bytes, buffer_t *out)
{
    if (!bytes.data) {
        write_plain("null", out);
        return;
    }
    write_plain("\"", out);
    base64_encode(bytes, out);
    write_plain("\"", out);
}

/* JSON has no NaN or infinity. jq prints -0.0 as -0 and 1e19 as twenty digits, and neither reads back. */
static bool real_needs_quotes(double real)
{
    return !isfinite(real) || (real == 0 && signbit(real)) || fabs(real) >= 0x1p63;
}

static void write_real(zjms_value_t value, buffer_t *out)
{
    char text[ZJMS_VALUE_TEXT_SIZE];
    zjms_value_t spelled;
    zjms_value_convert(value, ZJMS_STRING, text, &spelled);
    if (real_needs_quotes(value.real)) {
        json_write_text((slice_t){spelled.data, spelled.size}, out);
        return;
    }
    /* A reader rounds a float twice, to a double first, which can spoil its shortest spelling. */
    if (value.type == ZJMS_FLOAT && (float)strtod(spelled.data, NULL) != (float)value.real)
        buffer_printf(out, "%.*g", FLT_DECIMAL_DIG, value.real);
    else
        buffer_append(out, spelled.data, spelled.size);
}

static bool needs_wrapping(zjms_value_t value)
{
    switch (value.type) {
    case ZJMS_NULL:
    case ZJMS_BOOL:
    case ZJMS_STRING:
        return false;
    case ZJMS_LONG:
        return value.integer > LARGEST_EXACT_INTEGER || value.integer < -LARGEST_EXACT_INTEGER;
    case ZJMS_DOUBLE:
        return !isfinite(value.real) || value.real == trunc(value.real);
    default:
        return true;
    }
}

static void write_unwrapped(zjms_value_t value, buffer_t *out)
{
    char character[UTF8_MAX_SIZE];
    if (value.type == ZJMS_NULL)
        write_plain("null", out);
    else if (value.type == ZJMS_BOOL)
        write_plain(value.integer ? "true" : "false", out);
    else if (value.type == ZJMS_STRING)
        json_write_text((slice_t){value.data, value.size}, out);
    else if (value.type == ZJMS_BYTES)
        json_write_base64((slice_t){value.data, value.size}, out);
    else if (value.type == ZJMS_FLOAT || value.type == ZJMS_DOUBLE)
        write_real(value, out);
    else if (value.type == ZJMS_CHAR && !utf8_is_surrogate((uint32_t)value.integer))
        json_write_text((slice_t){character, utf8_encode((uint32_t)value.integer, character)}, out);
    else if (value.type == ZJMS_LONG && needs_wrapping(value))
        buffer_printf(out, "\"%" PRId64 "\"", value.integer);
    else
        buffer_printf(out, "%" PRId64, value.integer);
}

void json_write_value(zjms_value_t value, buffer_t *out)
{
    bool wrapped = needs_wrapping(value);
    if (wrapped)
        buffer_printf(out, "{\"%s\":", zjms_type_name(value.type));
    write_unwrapped(value, out);
    if (wrapped)
        write_plain("}", out);
}

static slice_t text_of(const json_t *json)
{
    return (slice_t){json_string_value(json), json_string_length(json)};
}

bool json_read_whole_number(const json_t *json, int64_t *number)
{
    double real = json_real_value(json);
    bool is_whole_real = json_is_real(json) && real == trunc(real) && fabs(real) < (double)LARGEST_EXACT_INTEGER;
    *number = is_whole_real ? (int64_t)real : json_integer_value(json);
    return is_whole_real || json_is_integer(json);
}

zjms_err_t json_read_base64(const json_t *json, buffer_t *scratch, zjms_value_t *value)
{
    buffer_clear(scratch);
    if (!json_is_string(json) || !base64_decode(text_of(json), scratch))
        return error_set(ZJMS_EINVAL, "expected a string of base64");
    *value = zjms_bytes(buffer_slice(scratch).data, scratch->size);
    return scratch->failed ? error_no_memory() : ZJMS_OK;
}

static zjms_err_t read_char(slice_t text, zjms_value_t *value)
{
    uint32_t code_point;
    if (text.size == 0 || utf8_decode(text, &code_point) != text.size || code_point > UINT16_MAX)
        return error_set(ZJMS_EINVAL, "a char is one character up to U+FFFF, or its number");
    *value = zjms_char((uint16_t)code_point);
    return ZJMS_OK;
}

static zjms_err_t read_number(const json_t *json, zjms_type_t type, zjms_value_t *value)
{
    double real = json_number_value(json);
    if (type == ZJMS_DOUBLE) {
        *value = zjms_double(real);
        return ZJMS_OK;
    }
    if (type == ZJMS_FLOAT) {
        *value = zjms_float((float)real);
        return isinf(value->real) ? error_set(ZJMS_EINVAL, "%g is too large for a float", real) : ZJMS_OK;
    }
    zjms_value_t whole = {.type = type};
    if (!json_read_whole_number(json, &whole.integer))
        return error_set(ZJMS_EINVAL, "\"%s\" needs a whole number", zjms_type_name(type));
    /* Converting a value to its own type checks its range. */
    return zjms_value_convert(whole, type, NULL, value);
}

static zjms_err_t read_wrapped(json_t *wrapper, buffer_t *scratch, zjms_value_t *value)
{
    void *member = json_object_iter(wrapper);
    zjms_type_t type =
        json_object_size(wrapper) == 1 ? typed_type_named(slice_of(json_object_iter_key(member))) : ZJMS_ANY;
    if (type == ZJMS_ANY)
        return error_set(ZJMS_EINVAL, "values do not nest: an object here has one key, which is bool, byte, short, "
                                      "char, int, long, float, double, string or bytes");

    const json_t *json = json_object_iter_value(member);
    if (type == ZJMS_BYTES)
        return json_read_base64(json, scratch, value);
    if (json_is_string(json))
        return type == ZJMS_CHAR ? read_char(text_of(json), value) : typed_parse(text_of(json), type, value);
    if (json_is_number(json) && type != ZJMS_BOOL && type != ZJMS_STRING)
        return read_number(json, type, value);
    if (!json_is_boolean(json) || type != ZJMS_BOOL)
        return error_set(ZJMS_EINVAL, "the value of \"%s\" is not of that type", zjms_type_name(type));
    *value = zjms_bool(json_is_true(json));
    return ZJMS_OK;
}

zjms_err_t json_read_value(json_t *json, buffer_t *scratch, zjms_value_t *value)
{
    switch (json_typeof(json)) {
    case JSON_OBJECT:
        return read_wrapped(json, scratch, value);
    case JSON_ARRAY:
        return error_set(ZJMS_EINVAL, "a value cannot be an array");
    case JSON_STRING:
        *value = zjms_string_n(json_string_value(json), json_string_length(json));
        break;
    case JSON_INTEGER:
        *value = zjms_long(json_integer_value(json));
        break;
    case JSON_REAL:
        *value = zjms_double(json_real_value(json));
        break;
    case JSON_TRUE:
    case JSON_FALSE:
        *value = zjms_bool(json_is_true(json));
        break;
    case JSON_NULL:
        *value = zjms_null();
        break;
    }
    return ZJMS_OK;
}
