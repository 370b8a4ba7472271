/* A whole message as bytes, for bindings to other languages. */
#include "base/name.h"
#include "base/numbers.h"
#include "base/pack.h"
#include "message/codec.h"
#include "message/state.h"

enum {
    ENVELOPE_FIELDS = 12,
    MAX_ENVELOPE_SIZE = NAME_BUFFER_SIZE + UID_SIZE + (ENVELOPE_FIELDS + 1) * CODEC_MAX_HEAD_SIZE
};

/* A buffer over memory that is known to suffice, so that it never grows. */
static buffer_t buffer_over(void *memory, size_t capacity)
{
    return (buffer_t){.data = memory, .capacity = capacity};
}

__attribute__((flatten)) static void pack_envelope(const zjms_message_t *self, buffer_t *out)
{
    const envelope_t *envelope = &self->envelope;
    pack_array(out, ENVELOPE_FIELDS);
    if (self->has_id)
        pack_uid(out, envelope->origin);
    else
        pack_nil(out);
    pack_uint(out, envelope->sequence);
    pack_str(out, (slice_t){envelope->destination.data, MIN(envelope->destination.size, (size_t)NAME_BUFFER_SIZE)});
    pack_bool(out, envelope->persistent);
    pack_uint(out, envelope->priority);
    pack_int(out, envelope->timestamp_ms);
    pack_int(out, envelope->expiration_ms);
    pack_int(out, envelope->delivery_time_ms);
    pack_uint(out, self->arrival ? self->arrival->delivery_count : 0);
    pack_uint(out, zjms_message_missed(self));
    pack_bool(out, zjms_message_missed_unknown(self));
    pack_uint(out, zjms_message_delivery_tag(self));
}

zjms_err_t zjms_message_encode(const zjms_message_t *self, zjms_encoding_t parts, void *buffer, size_t capacity,
                               size_t *size_p)
{
    if (!self || !size_p || (!buffer && capacity > 0))
        return message_null_argument();
    *size_p = 0;
    if (parts < ZJMS_ENCODE_ENVELOPE || parts > ZJMS_ENCODE_ALL)
        return error_set(ZJMS_EINVAL, "%d does not name parts of a message", (int)parts);
    char room[MAX_ENVELOPE_SIZE];
    buffer_t envelope = buffer_over(room, sizeof room);
    if (parts & ZJMS_ENCODE_ENVELOPE)
        pack_envelope(self, &envelope);
    *size_p = envelope.size + (parts & ZJMS_ENCODE_CONTENT ? message_packed_size(self) : 0);
    if (*size_p > capacity)
        return error_set(ZJMS_ETOOLARGE, "the encoded message takes %zu bytes, and the buffer has %zu", *size_p,
                         capacity);
    buffer_t out = buffer_over(buffer, capacity);
    buffer_append(&out, room, envelope.size);
    if (parts & ZJMS_ENCODE_CONTENT)
        message_pack(self, &out);
    return ZJMS_OK;
}

/* The setters take texts that end with a NUL, so one with a NUL inside would be cut short. */
static zjms_err_t terminate(slice_t text, const char *what, buffer_t *out)
{
    if (memchr(text.data, '\0', text.size))
        return error_set(ZJMS_EINVAL, "%s cannot contain a NUL character", what);
    buffer_clear(out);
    buffer_append(out, text.data, text.size);
    buffer_append(out, "", 1);
    return out->failed ? error_no_memory() : ZJMS_OK;
}

typedef zjms_err_t pair_setter_t(zjms_message_t *self, const char *name, zjms_value_t value);

static zjms_err_t set_pairs(zjms_message_t *self, slice_t encoded, pair_setter_t *set, buffer_t *name)
{
    scan_t scan = scan_of(encoded);
    zjms_err_t err = ZJMS_OK;
    for (uint32_t count = scan_more(&scan) && !scan_nil(&scan) ? scan_map(&scan) : 0; count > 0 && err == ZJMS_OK;
         count--) {
        zjms_value_t value;
        err = terminate(codec_scan_name(&scan), "a name in a message", name);
        codec_scan(&scan, &value);
        if (err == ZJMS_OK)
            err = set(self, name->data, value);
    }
    return err;
}

static zjms_err_t write_fields(zjms_message_t *self, slice_t encoded)
{
    scan_t scan = scan_of(encoded);
    zjms_err_t err = ZJMS_OK;
    for (uint32_t count = scan_nil(&scan) ? 0 : scan_array(&scan); count > 0 && err == ZJMS_OK; count--) {
        zjms_value_t value;
        codec_scan(&scan, &value);
        err = zjms_message_write(self, value);
    }
    return err;
}

static zjms_err_t new_with_body(const encoded_message_t *encoded, buffer_t *scratch, zjms_message_t **self_p)
{
    scan_t scan = scan_of(encoded->body);
    slice_t bytes = scan_token(&scan).bytes;
    zjms_err_t err;
    switch (encoded->kind) {
    case ZJMS_BODY_TEXT:
        return zjms_message_new_text_n(bytes.data, bytes.size, self_p);
    case ZJMS_BODY_BYTES:
        return zjms_message_new_bytes(bytes.data, bytes.size, self_p);
    case ZJMS_BODY_OBJECT:
        return zjms_message_new_object(bytes.data, bytes.size, self_p);
    case ZJMS_BODY_MAP:
        err = zjms_message_new_map(self_p);
        return err != ZJMS_OK ? err : set_pairs(*self_p, encoded->body, zjms_message_set_entry, scratch);
    case ZJMS_BODY_STREAM:
        err = zjms_message_new_stream(self_p);
        return err != ZJMS_OK ? err : write_fields(*self_p, encoded->body);
    default:
        return zjms_message_new(self_p);
    }
}

static zjms_err_t set_reply_to(zjms_message_t *self, const char *text)
{
    zjms_destination_t *destination = NULL;
    zjms_err_t err = zjms_destination_new(text, &destination);
    if (err == ZJMS_OK)
        err = zjms_message_set_reply_to(self, destination);
    zjms_destination_destroy(&destination);
    return err;
}

static zjms_err_t set_header(zjms_message_t *self, header_key_t key, scan_token_t header, buffer_t *text)
{
    if (header.type == SCAN_NIL)
        return ZJMS_OK;
    if (header.type == SCAN_BIN)
        return zjms_message_set_correlation_id_bytes(self, header.bytes.data, header.bytes.size);
    zjms_err_t err = terminate(header.bytes, "a message's header", text);
    if (err != ZJMS_OK)
        return err;
    return key == HEADER_CORRELATION_ID ? zjms_message_set_correlation_id(self, text->data)
           : key == HEADER_TYPE         ? zjms_message_set_type(self, text->data)
                                        : set_reply_to(self, text->data);
}

zjms_err_t zjms_message_decode(const void *data, size_t size, zjms_message_t **self_p)
{
    if (self_p)
        *self_p = NULL;
    if (!data || !self_p)
        return message_null_argument();
    scan_t scan = scan_of((slice_t){data, size});
    encoded_message_t encoded;
    if (!encoded_message_scan(&scan, &encoded) || scan_more(&scan))
        return error_set(ZJMS_EFORMAT, "these %zu bytes are not the encoded content of one message", size);
    buffer_t scratch = {0};
    zjms_err_t err = new_with_body(&encoded, &scratch, self_p);
    if (err == ZJMS_OK)
        err = set_pairs(*self_p, encoded.properties, zjms_message_set_property, &scratch);
    for (header_key_t key = HEADER_CORRELATION_ID; encoded.headers.data && key <= HEADER_REPLY_TO && err == ZJMS_OK;
         key++)
        err = set_header(*self_p, key, encoded_message_header(&encoded, key), &scratch);
    buffer_free(&scratch);
    if (err != ZJMS_OK)
        zjms_message_destroy(self_p);
    return err;
}
