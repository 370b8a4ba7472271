/* Encodes a message. The same code measures and writes it, so the size and the bytes cannot disagree. */
#include "message/pack.h"

#include <msgpack.h>

#include "base/pack.h"
#include "message/codec.h"
#include "message/state.h"

static inline int measure(void *size, const char *data, size_t more)
{
    (void)data;
    *(size_t *)size += more;
    return 0;
}

static inline void pack_body(msgpack_packer *packer, const zjms_message_t *self)
{
    const part_t *body = &self->body;
    if (self->kind == ZJMS_BODY_MAP)
        msgpack_pack_map(packer, body->count);
    else if (self->kind == ZJMS_BODY_STREAM)
        msgpack_pack_array(packer, body->count);
    else if (self->kind != ZJMS_BODY_BYTES && !body->data)
        msgpack_pack_nil(packer);
    else if (self->kind == ZJMS_BODY_TEXT)
        msgpack_pack_str(packer, body->size);
    else
        msgpack_pack_bin(packer, body->size);
    packer->callback(packer->data, body->data, body->size);
}

static inline void pack_encoded_message(msgpack_packer *packer, const zjms_message_t *self, slice_t headers)
{
    const part_t *properties = &self->properties;
    bool has_properties = properties->count > 0 || headers.data;
    msgpack_pack_array(packer, 2U + has_properties + (headers.data != NULL));
    msgpack_pack_uint8(packer, self->kind);
    pack_body(packer, self);
    if (has_properties) {
        msgpack_pack_map(packer, properties->count);
        packer->callback(packer->data, properties->data, properties->size);
        packer->callback(packer->data, headers.data, headers.size);
    }
}

static inline slice_t headers_of(const zjms_message_t *self)
{
    return self->headers_changed || self->arrival ? headers_encoded(self) : (slice_t){0};
}

/* Flattening turns the packer's calls through a pointer into plain additions here, and stores below. */
__attribute__((flatten)) size_t message_packed_size(const zjms_message_t *self)
{
    size_t size = 0;
    slice_t headers = headers_of(self);
    pack_encoded_message(&(msgpack_packer){&size, measure}, self, headers);
    return size;
}

__attribute__((flatten)) void message_pack(const zjms_message_t *self, buffer_t *out)
{
    if (!buffer_reserve(out, message_packed_size(self)))
        return;
    char *at = out->data + out->size;
    slice_t headers = headers_of(self);
    pack_encoded_message(&(msgpack_packer){(void *)&at, codec_write_at}, self, headers);
    out->size = (size_t)(at - out->data);
}

void message_pack_through(const zjms_message_t *self, message_write_fn *write, void *user)
{
    pack_encoded_message(&(msgpack_packer){user, write}, self, headers_of(self));
}

__attribute__((flatten)) void message_outline(const zjms_message_t *self, buffer_t *scratch, encoded_message_t *encoded)
{
    buffer_clear(scratch);
    pack_map(scratch, self->properties.count);
    buffer_append(scratch, self->properties.data, self->properties.size);
    encoded->kind = self->kind;
    encoded->body = encoded->whole = (slice_t){0};
    encoded->properties = buffer_slice(scratch);
    encoded->headers = headers_of(self);
}
