#include "message/value.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/error.h"
#include "base/numbers.h"
#include "base/utf8.h"
#include "message/identifier.h"
#include "message/number.h"

static const struct {
    const char *name;
    size_t width;
    int64_t least; /* this and the next bound `integer` */
    int64_t most;
} types[] = {
    [ZJMS_NULL] = {"null", 0, INT64_MIN, INT64_MAX},
    [ZJMS_BOOL] = {"bool", 1, 0, 1},
    [ZJMS_BYTE] = {"byte", 1, INT8_MIN, INT8_MAX},
    [ZJMS_SHORT] = {"short", 2, INT16_MIN, INT16_MAX},
    [ZJMS_CHAR] = {"char", 2, 0, UINT16_MAX},
    [ZJMS_INT] = {"int", 4, INT32_MIN, INT32_MAX},
    [ZJMS_LONG] = {"long", 8, INT64_MIN, INT64_MAX},
    [ZJMS_FLOAT] = {"float", 4, INT64_MIN, INT64_MAX},
    [ZJMS_DOUBLE] = {"double", 8, INT64_MIN, INT64_MAX},
    [ZJMS_STRING] = {"string", 0, INT64_MIN, INT64_MAX},
    [ZJMS_BYTES] = {"bytes", 0, INT64_MIN, INT64_MAX},
};

zjms_value_t zjms_null(void)
{
    return (zjms_value_t){0};
}

zjms_value_t zjms_bool(bool value)
{
    return (zjms_value_t){.type = ZJMS_BOOL, .integer = value};
}

zjms_value_t zjms_byte(int8_t value)
{
    return (zjms_value_t){.type = ZJMS_BYTE, .integer = value};
}

zjms_value_t zjms_short(int16_t value)
{
    return (zjms_value_t){.type = ZJMS_SHORT, .integer = value};
}

zjms_value_t zjms_char(uint16_t value)
{
    return (zjms_value_t){.type = ZJMS_CHAR, .integer = value};
}

zjms_value_t zjms_int(int32_t value)
{
    return (zjms_value_t){.type = ZJMS_INT, .integer = value};
}

zjms_value_t zjms_long(int64_t value)
{
    return (zjms_value_t){.type = ZJMS_LONG, .integer = value};
}

zjms_value_t zjms_float(float value)
{
    return (zjms_value_t){.type = ZJMS_FLOAT, .real = value};
}

zjms_value_t zjms_double(double value)
{
    return (zjms_value_t){.type = ZJMS_DOUBLE, .real = value};
}

zjms_value_t zjms_string(const char *text)
{
    return value_of_slice(ZJMS_STRING, slice_of(text));
}

zjms_value_t zjms_string_n(const char *text, size_t size)
{
    return value_of_slice(ZJMS_STRING, (slice_t){text, size});
}

zjms_value_t zjms_bytes(const void *data, size_t size)
{
    return value_of_slice(ZJMS_BYTES, (slice_t){data, size});
}

static bool is_type(int32_t type)
{
    return type >= 0 && (size_t)type < COUNT_OF(types);
}

const char *zjms_type_name(zjms_type_t type)
{
    return is_type(type) ? types[type].name : type == ZJMS_ANY ? "any" : "unknown";
}

size_t value_width(zjms_type_t type)
{
    return is_type(type) ? types[type].width : 0;
}

uint64_t value_bits(const zjms_value_t *value)
{
    if (value->type == ZJMS_FLOAT)
        return (float_bits_t){.real = (float)value->real}.bits;
    if (value->type == ZJMS_DOUBLE)
        return (double_bits_t){.real = value->real}.bits;
    return (uint64_t)value->integer;
}

zjms_value_t value_from_bits(zjms_type_t type, uint64_t bits)
{
    switch (type) {
    case ZJMS_BOOL:
        return zjms_bool(bits != 0);
    case ZJMS_BYTE:
        return zjms_byte((int8_t)bits);
    case ZJMS_SHORT:
        return zjms_short((int16_t)bits);
    case ZJMS_CHAR:
        return zjms_char((uint16_t)bits);
    case ZJMS_INT:
        return zjms_int((int32_t)bits);
    case ZJMS_FLOAT:
        return zjms_float((float_bits_t){.bits = (uint32_t)bits}.real);
    case ZJMS_DOUBLE:
        return zjms_double((double_bits_t){.bits = bits}.real);
    default:
        return zjms_long((int64_t)bits);
    }
}

static bool in_range(int32_t type, int64_t integer)
{
    return integer >= types[type].least && integer <= types[type].most;
}

static inline zjms_err_t check_shape(const zjms_value_t *value)
{
    if (!is_type(value->type))
        return error_set(ZJMS_EINVAL, "the value's type, %" PRId32 ", is not a zjms_type_t", value->type);
    if (!in_range(value->type, value->integer))
        return error_set(ZJMS_EINVAL, "%" PRId64 " is outside the range of type %s", value->integer,
                         types[value->type].name);
    if (value_has_data(value) && !value->data && value->size > 0)
        return error_set(ZJMS_EINVAL, "the value has a size but its data is NULL");
    return ZJMS_OK;
}

/* Most text is ASCII, which this shows with no branch for each character. */
static bool is_ascii(slice_t text)
{
    uint64_t seen = 0;
    size_t at = 0;
    for (uint64_t word; text.size - at >= sizeof word; at += sizeof word) {
        memcpy(&word, text.data + at, sizeof word);
        seen |= word;
    }
    for (; at < text.size; at++)
        seen |= (uint8_t)text.data[at];
    return (seen & 0x8080808080808080U) == 0;
}

bool value_is_utf8(const zjms_value_t *value)
{
    return is_ascii(value_slice(value)) || utf8_is_valid(value_slice(value));
}

zjms_err_t value_check(const zjms_value_t *value)
{
    zjms_err_t err = check_shape(value);
    if (err == ZJMS_OK && value->type == ZJMS_STRING && !value_is_utf8(value))
        return error_set(ZJMS_EINVAL, "the text is not UTF-8: convert it, or send it as bytes");
    return err;
}

static zjms_err_t mismatch(int32_t from, zjms_type_t to)
{
    return error_set(ZJMS_EFORMAT, "a value of type %s cannot be read as %s", types[from].name, types[to].name);
}

static zjms_err_t convert_null(zjms_type_t type, zjms_value_t *result)
{
    if (type == ZJMS_BOOL)
        *result = zjms_bool(false);
    else if (value_width(type) > 0)
        return error_set(value_is_integer(&(zjms_value_t){.type = type}) ? ZJMS_ENUMBERFORMAT : ZJMS_ENULLVALUE,
                         "the value is null or absent, so it cannot be read as %s", types[type].name);
    return ZJMS_OK;
}

static zjms_err_t not_a_number(slice_t text, zjms_type_t type)
{
    enum { LONGEST_QUOTED = 64 };
    if (text.size > LONGEST_QUOTED || !utf8_is_printable(text))
        return error_set(ZJMS_ENUMBERFORMAT, "the string is not a number of type %s", types[type].name);
    return error_set(ZJMS_ENUMBERFORMAT, "the string '%.*s' is not a number of type %s", SLICE_ARGS(text),
                     types[type].name);
}

static zjms_err_t convert_string(slice_t text, zjms_type_t type, zjms_value_t *result)
{
    zjms_value_t value = {.type = type};
    if (type == ZJMS_BOOL) {
        value.integer = identifier_is_word(text, "TRUE");
    } else if (value_is_integer(&value)) {
        if (!number_parse_integer(text, &value.integer) || !in_range(type, value.integer))
            return not_a_number(text, type);
    } else if (value_is_real(&value)) {
        zjms_err_t err = number_parse_real(text, type == ZJMS_FLOAT, &value.real);
        if (err != ZJMS_OK)
            return err == ZJMS_ENUMBERFORMAT ? not_a_number(text, type) : err;
    } else {
        return mismatch(ZJMS_STRING, type);
    }
    *result = value;
    return ZJMS_OK;
}

static void spell(const zjms_value_t *value, char text[ZJMS_VALUE_TEXT_SIZE], zjms_value_t *result)
{
    size_t size;
    if (value->type == ZJMS_CHAR) {
        uint32_t unit = (uint32_t)value->integer;
        size = utf8_encode(utf8_is_surrogate(unit) ? UTF8_REPLACEMENT : unit, text);
        text[size] = '\0';
    } else if (value->type == ZJMS_BOOL) {
        size = (size_t)snprintf(text, ZJMS_VALUE_TEXT_SIZE, "%s", value->integer ? "true" : "false");
    } else if (value_is_real(value)) {
        size = number_format_real(value->real, value->type == ZJMS_FLOAT, text);
    } else {
        size = (size_t)snprintf(text, ZJMS_VALUE_TEXT_SIZE, "%" PRId64, value->integer);
    }
    *result = zjms_string_n(text, size);
}

static bool widens(const zjms_value_t *value, zjms_type_t type)
{
    const zjms_value_t wanted = {.type = type};
    bool same_family =
        value_is_integer(value) ? value_is_integer(&wanted) : value_is_real(value) && value_is_real(&wanted);
    return same_family && types[type].width > types[value->type].width;
}

zjms_err_t zjms_value_convert(zjms_value_t value, zjms_type_t type, char *text, zjms_value_t *result_p)
{
    if (!result_p)
        return error_set(ZJMS_EINVAL, "the pointer that should receive the value is NULL");
    *result_p = zjms_null();
    zjms_err_t err = check_shape(&value);
    if (err != ZJMS_OK)
        return err;
    if (type != ZJMS_ANY && !is_type(type))
        return error_set(ZJMS_EINVAL, "the type asked for, %d, is not a zjms_type_t", (int)type);
    if (type == ZJMS_ANY || type == value.type || widens(&value, type)) {
        *result_p = value;
        result_p->type = type == ZJMS_ANY ? value.type : type;
        return ZJMS_OK;
    }
    if (value.type == ZJMS_NULL)
        return convert_null(type, result_p);
    if (value.type == ZJMS_STRING)
        return convert_string(value_slice(&value), type, result_p);
    if (type != ZJMS_STRING || value.type == ZJMS_BYTES)
        return mismatch(value.type, type);
    if (!text)
        return error_set(ZJMS_EINVAL, "converting a value to a string needs a buffer for the text");
    spell(&value, text, result_p);
    return ZJMS_OK;
}
