/* A whole message as bytes, for bindings to other languages. */
#include <endian.h>

#include "base/name.h"
#include "base/numbers.h"
#include "base/pack.h"
#include "message/codec.h"
#include "message/state.h"

enum {
    ENVELOPE_FIELDS = 12,
    MAX_ENVELOPE_SIZE = NAME_BUFFER_SIZE + UID_SIZE + (ENVELOPE_FIELDS + 1) * CODEC_MAX_HEAD_SIZE
};

enum { CODE_ARRAY = 0x90, CODE_FALSE = 0xc2, CODE_UINT64 = 0xcf, CODE_INT64 = 0xd3 };

/* Bindings pay for this with every message, and msgpack-c's packer would make a call through a pointer for each field.
 */
static char *write_integer(char *at, int wide_code, uint64_t bits)
{
    if (bits <= INT8_MAX) {
        *at = (char)bits;
        return at + 1;
    }
    uint64_t big_endian = htobe64(bits);
    *at = (char)wide_code;
    memcpy(at + 1, &big_endian, sizeof big_endian);
    return at + 1 + sizeof big_endian;
}

/* Returns its size. */
static size_t pack_envelope(const zjms_message_t *self, char out[MAX_ENVELOPE_SIZE])
{
    const envelope_t *envelope = &self->envelope;
    char *at = out;
    *at++ = (char)(CODE_ARRAY | ENVELOPE_FIELDS);
    zjms_value_t origin = value_of_slice(ZJMS_BYTES, self->has_id ? uid_slice(&envelope->origin) : (slice_t){0});
    at = codec_write(&origin, at);
    at = write_integer(at, CODE_UINT64, envelope->sequence);
    zjms_value_t destination = value_of_slice(ZJMS_STRING, envelope->destination);
    destination.size = MIN(destination.size, (size_t)NAME_BUFFER_SIZE);
    at = codec_write(&destination, at);
    *at++ = (char)(CODE_FALSE + envelope->persistent);
    at = write_integer(at, CODE_UINT64, envelope->priority);
    at = write_integer(at, CODE_INT64, (uint64_t)envelope->timestamp_ms);
    at = write_integer(at, CODE_INT64, (uint64_t)envelope->expiration_ms);
    at = write_integer(at, CODE_INT64, (uint64_t)envelope->delivery_time_ms);
    at = write_integer(at, CODE_UINT64, self->arrival ? self->arrival->delivery_count : 0);
    at = write_integer(at, CODE_UINT64, zjms_message_missed(self));
    *at++ = (char)(CODE_FALSE + zjms_message_missed_unknown(self));
    at = write_integer(at, CODE_UINT64, zjms_message_delivery_tag(self));
    return (size_t)(at - out);
}

zjms_err_t zjms_message_encode(const zjms_message_t *self, zjms_encoding_t parts, void *buffer, size_t capacity,
                               size_t *size_p)
{
    if (!self || !size_p || (!buffer && capacity > 0))
        return message_null_argument();
    *size_p = 0;
    if (parts < ZJMS_ENCODE_ENVELOPE || parts > ZJMS_ENCODE_ALL)
        return error_set(ZJMS_EINVAL, "%d does not name parts of a message", (int)parts);
    char envelope[MAX_ENVELOPE_SIZE];
    size_t envelope_size = parts & ZJMS_ENCODE_ENVELOPE ? pack_envelope(self, envelope) : 0;
    *size_p = envelope_size + (parts & ZJMS_ENCODE_CONTENT ? message_packed_size(self) : 0);
    if (*size_p > capacity)
        return error_set(ZJMS_ETOOLARGE, "the encoded message takes %zu bytes, and the buffer has %zu", *size_p,
                         capacity);
    /* The memory is known to suffice, so this never grows. */
    buffer_t out = {.data = buffer, .capacity = capacity};
    buffer_append(&out, envelope, envelope_size);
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
