/* Making, copying and freeing messages. This is on the path of every send and receive. */
#include "message/codec.h"
#include "message/state.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/list.h"
#include "message/value.h"

/* Enough for a handful of short properties, so that setting them allocates nothing. */
enum { INLINE_PROPERTY_SIZE = 112 };

typedef struct {
    zjms_message_t message;
    arrival_t arrival;
} received_t;

/* Member by member, since clearing the whole struct would take a slow string instruction. */
static inline void init(zjms_message_t *self, uint8_t kind)
{
    self->kind = kind;
    self->field_state = FIELD_UNTOUCHED;
    self->has_id = self->redelivered = self->headers_changed = false;
    self->read_offset = self->field_left = 0;
    self->arrival = NULL;
    self->cache = NULL;
    self->body = (part_t){0};
    self->properties = (part_t){0};
}

/* The same goes for this struct. */
static inline void init_envelope(envelope_t *envelope)
{
    envelope->destination = envelope->user = (slice_t){0};
    envelope->origin = (uid128_t){0};
    envelope->sequence = 0;
    envelope->priority = PRIORITY_DEFAULT;
    envelope->persistent = true;
    envelope->timestamp_ms = envelope->expiration_ms = envelope->delivery_time_ms = 0;
}

static inline zjms_message_t *allocate_new(uint8_t kind, uint32_t body_room)
{
    zjms_message_t *self = malloc(sizeof *self + INLINE_PROPERTY_SIZE + body_room);
    if (!self)
        return NULL;
    init(self, kind);
    init_envelope(&self->envelope);
    self->expires_ms = NEVER;
    self->due_ms = INT64_MIN;
    self->properties.data = (char *)(self + 1);
    self->properties.capacity = INLINE_PROPERTY_SIZE;
    self->body.data = body_room > 0 ? self->properties.data + INLINE_PROPERTY_SIZE : NULL;
    self->body.capacity = body_room;
    return self;
}

static inline zjms_err_t new_message(zjms_body_kind_t kind, slice_t body, zjms_message_t **self_p)
{
    if (!self_p)
        return error_set(ZJMS_EINVAL, "the pointer that should receive the message is NULL");
    *self_p = NULL;
    if (!body.data && body.size > 0 && kind == ZJMS_BODY_BYTES)
        return error_set(ZJMS_EINVAL, "the body has a size but its data is NULL");
    if (body.data && body.size > PART_MAX_SIZE)
        return part_too_large();
    zjms_message_t *self = allocate_new((uint8_t)kind, body.data ? (uint32_t)body.size + 1 : 0);
    if (!self)
        return error_no_memory();
    if (body.data) {
        self->body.size = (uint32_t)body.size;
        self->body.data[body.size] = '\0';
        memcpy(self->body.data, body.data, body.size);
    }
    *self_p = self;
    return ZJMS_OK;
}

zjms_err_t zjms_message_new(zjms_message_t **self_p)
{
    return new_message(ZJMS_BODY_NONE, (slice_t){0}, self_p);
}

zjms_err_t zjms_message_new_text(const char *text, zjms_message_t **self_p)
{
    return zjms_message_new_text_n(text, slice_of(text).size, self_p);
}

zjms_err_t zjms_message_new_text_n(const char *text, size_t size, zjms_message_t **self_p)
{
    zjms_err_t err = new_message(ZJMS_BODY_TEXT, (slice_t){text, size}, self_p);
    zjms_value_t value = zjms_string_n(text, size);
    if (err == ZJMS_OK && (err = value_check(&value)) != ZJMS_OK)
        zjms_message_destroy(self_p);
    return err;
}

zjms_err_t zjms_message_new_bytes(const void *data, size_t size, zjms_message_t **self_p)
{
    return new_message(ZJMS_BODY_BYTES, (slice_t){data, size}, self_p);
}

zjms_err_t zjms_message_new_map(zjms_message_t **self_p)
{
    return new_message(ZJMS_BODY_MAP, (slice_t){0}, self_p);
}

zjms_err_t zjms_message_new_stream(zjms_message_t **self_p)
{
    return new_message(ZJMS_BODY_STREAM, (slice_t){0}, self_p);
}

zjms_err_t zjms_message_new_object(const void *data, size_t size, zjms_message_t **self_p)
{
    return new_message(ZJMS_BODY_OBJECT, (slice_t){data, size}, self_p);
}

/* Point a part at the content of a str, bin, array or map that encoded_message_scan has accepted. */
static inline void borrow(part_t *part, slice_t encoded)
{
    part->read_only = true;
    if (encoded.size == 0)
        return;
    uint8_t code = (uint8_t)encoded.data[0];
    slice_t content;
    if (code == 0xc4 || code == 0xd9) {
        content = (slice_t){encoded.data + 2, encoded.size - 2};
    } else if ((code & 0xe0) == 0x80) {
        part->count = code & 0x0f;
        content = (slice_t){encoded.data + 1, encoded.size - 1};
    } else {
        scan_t scan = scan_of(encoded);
        scan_token_t token = scan_token(&scan);
        part->count = (uint32_t)token.number;
        content = token.type == SCAN_MAP || token.type == SCAN_ARRAY ? scan_rest(&scan) : token.bytes;
    }
    part->data = (char *)content.data;
    part->size = (uint32_t)content.size;
}

static inline zjms_message_t *allocate_received(const arrival_t *arrival)
{
    received_t *received = malloc(sizeof *received);
    if (!received)
        return NULL;
    received->arrival = *arrival;
    init(&received->message, arrival->encoded.kind);
    received->message.arrival = &received->arrival;
    block_retain(arrival->block);
    if (arrival->acknowledger)
        block_retain(&arrival->acknowledger->life);
    return &received->message;
}

/* Nearly always the first search settles it. */
static inline bool may_claim_user(slice_t properties)
{
    return properties.data && memchr(properties.data, 'X', properties.size) &&
           memmem(properties.data, properties.size, PROPERTY_USER, strlen(PROPERTY_USER));
}

/* Give the message properties of its own, in which JMSXUserID is the envelope's. Every reader then gets that one. */
static zjms_err_t set_user_property(zjms_message_t *self)
{
    const slice_t name = slice_of(PROPERTY_USER);
    const zjms_value_t user = value_of_slice(ZJMS_STRING, self->envelope.user);
    part_t *part = &self->properties;
    size_t capacity = part->size + name.size + user.size + 2 * (size_t)CODEC_MAX_HEAD_SIZE;
    char *data = malloc(capacity), *at = data;
    if (!data)
        return error_no_memory();
    uint32_t kept = 0;
    scan_t scan = scan_of(part_slice(part));
    for (uint32_t i = 0; i < part->count; i++) {
        const char *pair = (const char *)scan.at;
        bool is_kept = !slice_equals(codec_scan_name(&scan), name);
        codec_skip(&scan);
        if (is_kept)
            at = codec_write_text((slice_t){pair, (size_t)((const char *)scan.at - pair)}, at);
        kept += is_kept;
    }
    if (self->envelope.user.data)
        at = codec_write(&user, codec_write_name(name, at));
    *part = (part_t){.data = data,
                     .size = (uint32_t)(at - data),
                     .capacity = (uint32_t)capacity,
                     .count = kept + (self->envelope.user.data != NULL),
                     .on_heap = true,
                     .read_only = true};
    return ZJMS_OK;
}

zjms_err_t message_new_received(const arrival_t *arrival, zjms_message_t **self_p)
{
    zjms_message_t *self = *self_p = allocate_received(arrival);
    if (!self)
        return error_no_memory();
    self->has_id = true;
    self->redelivered = arrival->delivery_count > 1;
    self->envelope = arrival->envelope;
    self->envelope.sequence += arrival->index;
    self->expires_ms = arrival->expires_ms;
    self->due_ms = arrival->due_ms;
    borrow(&self->body, arrival->encoded.body);
    borrow(&self->properties, arrival->encoded.properties);
    if (!arrival->envelope.user.data && !may_claim_user(arrival->encoded.properties))
        return ZJMS_OK;
    zjms_err_t err = set_user_property(self);
    if (err != ZJMS_OK)
        zjms_message_destroy(self_p);
    return err;
}

zjms_err_t zjms_message_copy(const zjms_message_t *self, zjms_message_t **copy_p)
{
    if (copy_p)
        *copy_p = NULL;
    if (!self || !copy_p)
        return message_null_argument();
    zjms_message_t *copy = self->arrival ? allocate_received(self->arrival)
                                         : allocate_new(self->kind, self->body.data ? self->body.size + 1 : 0);
    if (!copy)
        return error_no_memory();
    copy->field_state = self->field_state;
    copy->read_offset = self->read_offset;
    copy->field_left = self->field_left;
    zjms_err_t err = headers_copy(self, copy);
    if (err == ZJMS_OK)
        err = part_copy(&self->body, &copy->body);
    if (err == ZJMS_OK)
        err = part_copy(&self->properties, &copy->properties);
    if (err != ZJMS_OK)
        zjms_message_destroy(&copy);
    *copy_p = copy;
    return err;
}

void zjms_message_destroy(zjms_message_t **self_p)
{
    zjms_message_t *self = self_p ? *self_p : NULL;
    if (!self)
        return;
    *self_p = NULL;
    if (part_holds_memory(&self->body))
        part_clear(&self->body);
    if (part_holds_memory(&self->properties))
        part_clear(&self->properties);
    if (self->cache)
        headers_free(self);
    if (self->arrival) {
        block_release(self->arrival->block);
        if (self->arrival->acknowledger)
            block_release(&self->arrival->acknowledger->life);
    }
    free(self);
}

zjms_err_t zjms_message_acknowledge(zjms_message_t *self)
{
    if (!self)
        return message_null_argument();
    acknowledger_t *acknowledger = self->arrival ? self->arrival->acknowledger : NULL;
    if (!acknowledger || self->arrival->is_acknowledged)
        return ZJMS_OK;
    if (self->arrival->tag == 0)
        return acknowledger->acknowledge(acknowledger);
    zjms_err_t err = acknowledger->acknowledge_one(acknowledger, self->arrival->tag);
    CONTAINER_OF(self, received_t, message)->arrival.is_acknowledged = err == ZJMS_OK;
    return err;
}

const arrival_t *message_arrival(const zjms_message_t *self)
{
    return self->arrival;
}

uint64_t zjms_message_delivery_tag(const zjms_message_t *self)
{
    return self && self->arrival ? self->arrival->tag : 0;
}

uint64_t zjms_message_missed(const zjms_message_t *self)
{
    return self && self->arrival ? self->arrival->missed : 0;
}

bool zjms_message_missed_unknown(const zjms_message_t *self)
{
    return self && self->arrival && self->arrival->missed_unknown;
}
