#include "unit/sample.h"

#include "base/clock.h"
#include "message/state.h"
#include "unit/seeded.h"

static zjms_message_t *receive_with(envelope_t envelope, slice_t encoded, acknowledger_t *acknowledger)
{
    envelope.destination = slice_of("queue:sample");
    envelope.origin.bytes[UID_SIZE - 1] = 0xab;
    envelope.sequence = 100;
    arrival_t arrival = {
        .envelope = envelope, .index = 7, .delivery_count = 1, .expires_ms = NEVER, .acknowledger = acknowledger};
    arrival.block = block_new_copy(encoded, &encoded);
    scan_t scan = scan_of(encoded);
    assert_quietly(encoded_message_scan(&scan, &arrival.encoded) && !scan_more(&scan), "the item is malformed");
    zjms_message_t *message;
    assert_quietly(message_new_received(&arrival, &message) == ZJMS_OK, "%s", zjms_error_detail());
    block_release(arrival.block);
    return message;
}

zjms_message_t *sample_receive_encoded_message(slice_t encoded, acknowledger_t *acknowledger)
{
    return receive_with((envelope_t){0}, encoded, acknowledger);
}

zjms_message_t *sample_receive(const zjms_message_t *sent)
{
    int priority = 0;
    zjms_delivery_mode_t mode = ZJMS_PERSISTENT;
    envelope_t envelope = {0};
    zjms_message_get_priority(sent, &priority);
    zjms_message_get_delivery_mode(sent, &mode);
    zjms_message_get_timestamp(sent, &envelope.timestamp_ms);
    envelope.priority = (uint8_t)priority;
    envelope.persistent = mode == ZJMS_PERSISTENT;
    buffer_t encoded = {0};
    message_pack(sent, &encoded);
    assert_quietly(encoded.size == message_packed_size(sent), "%zu bytes were packed, not %zu", encoded.size,
                   message_packed_size(sent));
    zjms_message_t *message = receive_with(envelope, buffer_slice(&encoded), NULL);
    buffer_free(&encoded);
    return message;
}

selector_input_t sample_input(const zjms_message_t *received)
{
    const arrival_t *arrival = received->arrival;
    return (selector_input_t){&arrival->envelope, arrival->index, &arrival->encoded, arrival->delivery_count};
}
