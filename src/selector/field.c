/* What the names in a selector stand for. */
#include "base/numbers.h"
#include "message/codec.h"
#include "message/value.h"
#include "selector/tree.h"

enum { SEARCHES_BEFORE_INDEX = 32 };

field_t field_named(slice_t name)
{
    static const struct {
        const char *name;
        field_t field;
    } fields[] = {{"JMSDeliveryMode", FIELD_DELIVERY_MODE},
                  {"JMSPriority", FIELD_PRIORITY},
                  {"JMSMessageID", FIELD_MESSAGE_ID},
                  {"JMSTimestamp", FIELD_TIMESTAMP},
                  {"JMSCorrelationID", FIELD_CORRELATION_ID},
                  {"JMSType", FIELD_TYPE},
                  {PROPERTY_DELIVERY_COUNT, FIELD_DELIVERY_COUNT},
                  {PROPERTY_USER, FIELD_USER},
                  {"JMSDestination", FIELD_UNUSABLE},
                  {"JMSReplyTo", FIELD_UNUSABLE},
                  {"JMSExpiration", FIELD_UNUSABLE},
                  {"JMSDeliveryTime", FIELD_UNUSABLE},
                  {"JMSRedelivered", FIELD_UNUSABLE}};
    if (slice_starts_with(name, "JMS"))
        for (size_t i = 0; i < COUNT_OF(fields); i++)
            if (slice_is(name, fields[i].name))
                return fields[i].field;
    return FIELD_PROPERTY;
}

static zjms_value_t header_value(const encoded_message_t *encoded, header_key_t key)
{
    scan_token_t header = encoded_message_header(encoded, key);
    return value_of_slice(header.type == SCAN_BIN ? ZJMS_BYTES : ZJMS_STRING, header.bytes);
}

static zjms_value_t provided_value(field_t field, evaluation_t *evaluation)
{
    const selector_input_t *input = evaluation->input;
    const envelope_t *envelope = input->envelope;
    switch (field) {
    case FIELD_DELIVERY_MODE:
        return zjms_string(envelope->persistent ? "PERSISTENT" : "NON_PERSISTENT");
    case FIELD_PRIORITY:
        return zjms_int(envelope->priority);
    case FIELD_MESSAGE_ID:
        return value_of_slice(ZJMS_STRING,
                              message_id_format(evaluation->id, envelope->origin, envelope->sequence + input->index));
    case FIELD_TIMESTAMP:
        return zjms_long(envelope->timestamp_ms);
    case FIELD_CORRELATION_ID:
        return header_value(input->encoded, HEADER_CORRELATION_ID);
    case FIELD_TYPE:
        return header_value(input->encoded, HEADER_TYPE);
    case FIELD_USER:
        return value_of_slice(ZJMS_STRING, envelope->user);
    case FIELD_DELIVERY_COUNT:
        return zjms_int((int32_t)MIN(input->delivery_count, INT32_MAX));
    default:
        return zjms_null();
    }
}

static void index_rest(evaluation_t *self)
{
    if (!(self->index = calloc(self->rest_count, sizeof *self->index)))
        return;
    scan_t scan = self->rest;
    for (uint32_t i = 0; i < self->rest_count; i++) {
        self->index[i] = codec_scan_name(&scan);
        codec_skip(&scan);
    }
    qsort(self->index, self->rest_count, sizeof *self->index, member_order);
}

/* Without the index, thousands of names among thousands of properties would take the product of the two. */
static slice_t find_in_rest(evaluation_t *self, slice_t name)
{
    slice_t rest = scan_rest(&self->rest);
    if (self->rest_count > 0 && ++self->searches == SEARCHES_BEFORE_INDEX)
        index_rest(self);
    if (!self->index)
        return codec_find(rest, self->rest_count, name);
    const slice_t *found = bsearch(&name, self->index, self->rest_count, sizeof *self->index, member_order);
    if (!found)
        return (slice_t){0};
    const char *value = found->data + found->size;
    return (slice_t){value, (size_t)(rest.data + rest.size - value)};
}

void field_read(field_t field, slice_t name, evaluation_t *evaluation, zjms_value_t *value)
{
    if (field != FIELD_PROPERTY) {
        *value = provided_value(field, evaluation);
        return;
    }
    slice_t plain = evaluation_find_plain(evaluation, name);
    scan_t scan = scan_of(plain.data ? plain : find_in_rest(evaluation, name));
    codec_scan(&scan, value);
}
