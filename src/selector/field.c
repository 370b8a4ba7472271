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

void field_read(field_t field, slice_t name, evaluation_t *evaluation, zjms_value_t *value)
{
    if (field != FIELD_PROPERTY) {
        *value = provided_value(field, evaluation);
        return;
    }
    slice_t plain = evaluation_find_plain(evaluation, name);
    scan_t scan = scan_of(plain.data ? plain : codec_find(scan_rest(&evaluation->rest), evaluation->rest_count, name));
    codec_scan(&scan, value);
}
