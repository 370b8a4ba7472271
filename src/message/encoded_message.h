/*
 * A message's wire format has two parts. The envelope holds the headers that send sets, which consecutive messages
 * usually share. The encoded message holds what the application sets, and is sent and stored unchanged:
 *
 *   message = [kind, body, properties, headers]     the last two may be nil, or left off the end
 *   body    = nil | str (text) | bin (bytes, object) | {name: value} (map) | [value] (stream)
 *   headers = {1: correlation id as str or bin, 2: type, 3: reply-to}
 *   value   = nil | bool | integer (long) | float 32 | float 64 | str | bin
 *           | ext 1 (byte) | ext 2 (short) | ext 3 (int) | ext 4 (char), each big-endian
 */
#ifndef MESSAGE_ENCODED_MESSAGE_H
#define MESSAGE_ENCODED_MESSAGE_H

#include "base/uid.h"

enum { PRIORITY_COUNT = 10, PRIORITY_DEFAULT = 4, ENCODED_MESSAGE_MAX_PROPERTIES_SIZE = 1 << 20 };

#define PROPERTY_DELIVERY_COUNT "JMSXDeliveryCount"
/* This is the envelope's `user`. A property of this name in the encoded message never counts. */
#define PROPERTY_USER "JMSXUserID"

typedef enum { HEADER_CORRELATION_ID = 1, HEADER_TYPE = 2, HEADER_REPLY_TO = 3 } header_key_t;

typedef struct {
    slice_t destination;
    uid128_t origin;   /* the sending connection */
    uint64_t sequence; /* with `origin`, the message id: "ID:<origin>-<sequence>" */
    uint8_t priority;
    bool persistent;
    /* This and the next two are JMS headers, on the sender's wall clock. zjms never acts on them. */
    int64_t timestamp_ms;
    int64_t expiration_ms; /* 0 for never */
    int64_t delivery_time_ms;
    slice_t user; /* set by the dispatcher; absent unless the sender had logged in */
} envelope_t;

/* An encoded message split into its parts, each still encoded. `properties` and `headers` may be absent. */
typedef struct {
    uint8_t kind; /* a zjms_body_kind_t */
    slice_t body;
    slice_t properties;
    slice_t headers;
    slice_t whole; /* the whole encoded message */
} encoded_message_t;

/* Split the next message. False, with `scan` failed, unless its parts are well-formed and of the right types. */
bool encoded_message_scan(scan_t *scan, encoded_message_t *encoded);
/* Find a property and return its value, still encoded; absent when there is none. */
slice_t encoded_message_property(const encoded_message_t *encoded, slice_t name);
/* Find a header: a SCAN_STR or SCAN_BIN, or else SCAN_NIL. */
scan_token_t encoded_message_header(const encoded_message_t *encoded, header_key_t key);
/*
 * Write the message again without the properties whose names start with `drop_prefix`, and with the `added_count`
 * packed name and value pairs in `added`.
 */
void encoded_message_repack(const encoded_message_t *encoded, const char *drop_prefix, slice_t added,
                            uint32_t added_count, buffer_t *out);
/* Writes the message again, flagged as a subscription's first message after a gap. */
void encoded_message_repack_after_gap(const encoded_message_t *encoded, buffer_t *out);

/* Whether it has that flag, which is a fifth array element that is true. */
static inline bool encoded_message_follows_gap(const encoded_message_t *encoded)
{
    return (uint8_t)encoded->whole.data[0] == 0x95 && (uint8_t)encoded->whole.data[encoded->whole.size - 1] == 0xc3;
}

#endif
