/*
 * The layout of a message, which is one allocation. In a new message this struct is followed by space for the first
 * properties and the initial body. In a received one it is followed by an arrival_t, and the parts point into the frame
 * until they are cleared.
 */
#ifndef MESSAGE_STATE_H
#define MESSAGE_STATE_H

#include "message/message.h"
#include "message/part.h"

/* Enough for a temporary destination. A longer name takes an allocation on each send. */
enum { SHORT_DESTINATION_SIZE = 104 };

/* How far zjms_message_read_bytes has come with a stream's byte array. */
typedef enum {
    FIELD_UNTOUCHED,
    FIELD_BEGUN,  /* `field_left` bytes of it lie before `read_offset` */
    FIELD_DRAINED /* its last piece filled the buffer, so the reader has yet to learn that it ended */
} field_state_t;

struct zjms_message {
    uint8_t kind;
    uint8_t field_state;
    bool has_id; /* whether the envelope holds a message id */
    bool redelivered;
    bool headers_changed; /* if so, their encoding is in `cache` and the arrival's is stale */
    uint32_t read_offset;
    uint32_t field_left;
    const arrival_t *arrival;
    struct header_cache *cache; /* made when a string or destination header is first used */
    part_t body;
    part_t properties;
    /* Its destination lies in the frame, in `short_destination` or in the cache. */
    envelope_t envelope;
    int64_t expires_ms;
    int64_t due_ms;
    char short_destination[SHORT_DESTINATION_SIZE];
};

#define message_null_argument() error_set(ZJMS_EINVAL, "%s was given a NULL argument", __func__)

/* The encoded map of the correlation id, type and reply-to; absent when there is none. */
slice_t headers_encoded(const zjms_message_t *self);
/* Give `copy`, which has none yet, the same envelope and other headers. */
zjms_err_t headers_copy(const zjms_message_t *self, zjms_message_t *copy);
void headers_free(zjms_message_t *self);

/* Each gives ZJMS_EFORMAT for a message of another kind. */
zjms_err_t body_check_kind(const zjms_message_t *self, zjms_body_kind_t kind);
zjms_err_t body_check_writable(const zjms_message_t *self, zjms_body_kind_t kind);

#endif
