#include "wire/last_value.h"

#include "base/name.h"
#include "base/pack.h"
#include "message/codec.h"
#include "message/identifier.h"

enum { VALUE_FIELDS = 4, LONGEST_INTEGER = 20 };

static bool read_property(const encoded_message_t *encoded, slice_t name, zjms_value_t *value)
{
    slice_t found = encoded_message_property(encoded, name);
    if (!found.data)
        return false;
    scan_t scan = scan_of(found);
    if (!codec_decode_common(found, value))
        codec_scan(&scan, value);
    return value->type != ZJMS_NULL;
}

/* This runs for every message, and printf would take longer than all the rest. */
static void append_integer(buffer_t *out, int64_t number)
{
    char digits[LONGEST_INTEGER];
    size_t at = sizeof digits;
    uint64_t rest = number < 0 ? -(uint64_t)number : (uint64_t)number;
    do
        digits[--at] = (char)('0' + rest % 10);
    while ((rest /= 10) > 0);
    if (number < 0)
        digits[--at] = '-';
    buffer_append(out, digits + at, sizeof digits - at);
}

bool message_key_append(buffer_t *out, slice_t destination, const encoded_message_t *encoded, slice_t property)
{
    zjms_value_t value;
    if (!read_property(encoded, property, &value))
        return false;
    buffer_append(out, destination.data, destination.size);
    buffer_append(out, "", 1);
    if (value_has_data(&value))
        buffer_append(out, value.data, value.size);
    else if (value.type == ZJMS_BOOL)
        buffer_printf(out, "%s", value.integer ? "true" : "false");
    else if (value_is_real(&value))
        buffer_printf(out, "%.17g", value.real);
    else
        append_integer(out, value.integer);
    return true;
}

bool message_removes_key(const encoded_message_t *encoded)
{
    zjms_value_t value;
    if (encoded->properties.size < sizeof PROPERTY_REMOVE_KEY ||
        !read_property(encoded, slice_of(PROPERTY_REMOVE_KEY), &value))
        return false;
    return value.type == ZJMS_BOOL ? value.integer != 0
                                   : value.type == ZJMS_STRING && identifier_is_word(value_slice(&value), "TRUE");
}

bool conflation_key_append(buffer_t *out, const batch_t *batch, const encoded_message_t *encoded, slice_t property)
{
    slice_t destination = batch->envelope.destination;
    if (batch->due_ms != BATCH_AT_ONCE)
        return false;
    if (property.size > 0)
        return message_key_append(out, destination, encoded, property);
    buffer_append(out, destination.data, destination.size);
    return true;
}

void last_value_pack(buffer_t *out, const last_value_t *value)
{
    pack_array(out, VALUE_FIELDS);
    pack_bin(out, value->key.data, value->key.size);
    pack_int(out, value->stamp_ms);
    if (value->batch.count > 0)
        batch_pack(out, &value->batch);
    else
        pack_nil(out);
    pack_str(out, value->property);
}

bool last_value_scan(scan_t *scan, last_value_t *value)
{
    uint32_t unknown_fields = scan_fields(scan, VALUE_FIELDS);
    value->key = scan_bin(scan);
    value->stamp_ms = scan_int(scan);
    value->batch = (batch_t){.expires_ms = NEVER, .due_ms = BATCH_AT_ONCE};
    if (!scan_nil(scan) && batch_scan(scan, &value->batch) && value->batch.count != 1)
        scan_fail(scan);
    value->property = scan_str_or_nil(scan);
    scan_skip(scan, unknown_fields);
    if (!scan->failed && (!name_is_topic(value->key) || key_destination(value->key).size >= NAME_BUFFER_SIZE))
        scan_fail(scan);
    return !scan->failed;
}

int batch_compare_sent(const batch_t *a, const batch_t *b)
{
    if (a->born_ms != b->born_ms)
        return a->born_ms < b->born_ms ? -1 : 1;
    return (a->envelope.sequence > b->envelope.sequence) - (a->envelope.sequence < b->envelope.sequence);
}
