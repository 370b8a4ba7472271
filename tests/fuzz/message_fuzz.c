/* Any bytes, as a run or as bare items, are refused or give messages on which every getter is safe. */
#include <stdlib.h>

#include "base/utf8.h"
#include "message/message.h"
#include "wire/batch.h"

static void require(bool condition)
{
    if (!condition)
        abort();
}

static void look_at(zjms_err_t err, const zjms_value_t *value)
{
    const char *text = value->data;
    if (err == ZJMS_OK && value->type == ZJMS_STRING)
        require(utf8_is_valid((slice_t){text, value->size}) && text[value->size] == '\0');
}

static void read_headers(zjms_message_t *message)
{
    const char *text;
    const void *data;
    size_t size;
    int64_t time_ms;
    const zjms_destination_t *destination;
    zjms_message_get_id(message, &text);
    zjms_message_get_type(message, &text);
    zjms_message_get_correlation_id(message, &text);
    zjms_message_get_correlation_id_bytes(message, &data, &size);
    zjms_message_get_destination(message, &destination);
    zjms_message_get_reply_to(message, &destination);
    zjms_message_get_remaining_time_to_live(message, &time_ms);
    zjms_message_get_remaining_delay(message, &time_ms);
}

static void read_pairs(zjms_message_t *message, bool entries)
{
    size_t count = entries ? zjms_message_entry_count(message) : zjms_message_property_count(message);
    for (size_t i = 0; i < count; i++) {
        const char *name;
        zjms_value_t value;
        zjms_err_t err =
            (entries ? zjms_message_get_entry_at : zjms_message_get_property_at)(message, i, &name, &value);
        look_at(err, &value);
        for (zjms_type_t type = ZJMS_NULL; err == ZJMS_OK && type <= ZJMS_BYTES; type++)
            look_at((entries ? zjms_message_get_entry : zjms_message_get_property)(message, name, type, &value),
                    &value);
    }
}

static void read_body(zjms_message_t *message)
{
    zjms_value_t value;
    for (zjms_body_kind_t kind = ZJMS_BODY_NONE; kind <= ZJMS_BODY_OBJECT; kind++)
        look_at(zjms_message_get_body(message, kind, &value), &value);
    for (zjms_type_t first = ZJMS_ANY; first <= ZJMS_BYTES; first++) {
        zjms_message_reset(message);
        for (int step = 0; step < 8; step++) {
            char piece[3];
            look_at(zjms_message_read(message, step % 2 ? ZJMS_STRING : first, &value), &value);
            zjms_message_read_bytes(message, piece, sizeof piece, &(int64_t){0});
        }
    }
}

static void require_one_encoded_message(buffer_t *packed)
{
    encoded_message_t encoded;
    scan_t scan = scan_of(buffer_slice(packed));
    require(encoded_message_scan(&scan, &encoded) && !scan_more(&scan));
    buffer_free(packed);
}

static void exercise(const arrival_t *arrival)
{
    zjms_message_t *message;
    zjms_message_t *copy;
    require(message_new_received(arrival, &message) == ZJMS_OK);
    read_headers(message);
    read_pairs(message, false);
    read_pairs(message, true);
    read_body(message);

    buffer_t packed = {0};
    if (zjms_message_copy(message, &copy) == ZJMS_OK) {
        require(zjms_message_set_type(copy, "changed") == ZJMS_OK);
        message_pack(copy, &packed);
        require(packed.size == message_packed_size(copy));
        require_one_encoded_message(&packed);
    }
    encoded_message_repack(&arrival->encoded, "a", (slice_t){"\xa1n\x01", 3}, 1, &packed);
    require_one_encoded_message(&packed);
    zjms_message_destroy(&copy);
    zjms_message_destroy(&message);

    if (zjms_message_decode(arrival->encoded.whole.data, arrival->encoded.whole.size, &message) == ZJMS_OK) {
        message_pack(message, &packed);
        require_one_encoded_message(&packed);
    }
    zjms_message_destroy(&message);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    slice_t bytes;
    block_t *block = block_new_copy((slice_t){(const char *)data, size}, &bytes);
    scan_t scan = scan_of(bytes);
    batch_t batch;
    if (!batch_scan(&scan, &batch))
        batch = (batch_t){.envelope.destination = slice_of("queue:q"), .messages = bytes};
    arrival_t arrival = {.block = block,
                         .envelope = batch.envelope,
                         .delivery_count = 1,
                         .expires_ms = batch.expires_ms,
                         .due_ms = batch.due_ms};
    for (scan = scan_of(batch.messages); encoded_message_scan(&scan, &arrival.encoded); arrival.index++)
        exercise(&arrival);
    block_release(block);
    return 0;
}
