#include "unit/sample.h"

#include "base/clock.h"
#include "message/state.h"
#include "unit/seeded.h"

static zjms_message_t *receive_with(envelope_t envelope, slice_t item, acknowledger_t *acknowledger)
{
    envelope.destination = slice_of("queue:sample");
    envelope.origin.bytes[UID_SIZE - 1] = 0xab;
    envelope.sequence = 100;
    arrival_t arrival = {
        .envelope = envelope, .index = 7, .delivery_count = 1, .expires_ms = NEVER, .acknowledger = acknowledger};
    arrival.block = block_new_copy(item, &item);
    scan_t scan = scan_of(item);
    assert_quietly(item_scan(&scan, &arrival.item) && !scan_more(&scan), "the item is malformed");
    zjms_message_t *message;
    assert_quietly(message_new_received(&arrival, &message) == ZJMS_OK, "%s", zjms_error_detail());
    block_release(arrival.block);
    return message;
}

zjms_message_t *sample_receive_item(slice_t item, acknowledger_t *acknowledger)
{
    return receive_with((envelope_t){0}, item, acknowledger);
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
    buffer_t item = {0};
    message_pack(sent, &item);
    assert_quietly(item.size == message_packed_size(sent), "%zu bytes were packed, not %zu", item.size,
                   message_packed_size(sent));
    zjms_message_t *message = receive_with(envelope, buffer_slice(&item), NULL);
    buffer_free(&item);
    return message;
}

selector_input_t sample_input(const zjms_message_t *received)
{
    const arrival_t *arrival = received->arrival;
    return (selector_input_t){&arrival->envelope, arrival->index, &arrival->item, arrival->delivery_count};
}
