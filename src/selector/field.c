/* What the names in a selector stand for. */
#include "base/numbers.h"
#include "message/codec.h"
#include "message/value.h"
#include "selector/tree.h"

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

static zjms_value_t header_value(const item_t *item, header_key_t key)
{
    scan_token_t header = item_header(item, key);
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
        return header_value(input->item, HEADER_CORRELATION_ID);
    case FIELD_TYPE:
        return header_value(input->item, HEADER_TYPE);
    case FIELD_DELIVERY_COUNT:
        return zjms_int((int32_t)MIN(input->delivery_count, INT32_MAX));
    default:
        return zjms_null();
    }
}

static void split_properties(evaluation_t *self)
{
    slice_t properties = self->input->item->properties;
    scan_t head = scan_of(properties);
    uint32_t count = properties.data ? codec_scan_map(&head) : 0;
    scan_t scan = head;
    uint32_t split = 0;
    while (split < MIN(count, EVALUATION_PAIRS) &&
           codec_scan_plain_pair(&scan, &self->pairs[split].name, &self->pairs[split].value))
        split++;
    self->is_split = true;
    self->pair_count = split;
    self->rest = scan_rest(&scan);
    self->rest_count = count - split;
}

static slice_t find_property(evaluation_t *self, slice_t name)
{
    if (!self->is_split)
        split_properties(self);
    for (uint32_t i = 0; i < self->pair_count; i++)
        if (codec_same_name(self->pairs[i].name, name))
            return self->pairs[i].value;
    return codec_find(self->rest, self->rest_count, name);
}

void field_read(field_t field, slice_t name, evaluation_t *evaluation, zjms_value_t *value)
{
    if (field != FIELD_PROPERTY) {
        *value = provided_value(field, evaluation);
        return;
    }
    scan_t scan = scan_of(find_property(evaluation, name));
    codec_scan(&scan, value);
}
