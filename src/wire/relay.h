/*
 * The fields of the commands with which a dispatcher relays live topics to its network clients.
 *
 * A subscriber gets TOPIC_DATA frames (wire/topic.h), each in one or more pieces. Their publisher and position mean
 * nothing here, since the link loses no frame and the first piece states the gap before it. The dispatcher begins a
 * frame while the cost that it has sent is below the subscriber's last VERB_RELEASED plus RELAY_WINDOW.
 */
#ifndef WIRE_RELAY_H
#define WIRE_RELAY_H

#include "base/policy.h"
#include "wire/command.h"

enum {
    RELAY_WINDOW = 4 << 20,
    /* How many bytes of messages to topics a client may have written that the dispatcher is not known to have read. */
    RELAY_UNREAD_MOST = 4 << 20,
    RELAY_MOST_LATE_HOSTS = 4096,
    RELAY_REQUEST_FIELDS = 5,
    RELAY_TERMS_FIELDS = 7,
};

/* VERB_SUBSCRIBE: consumer, topic, selector | nil, no_local, on_slow | nil for the topic's own */
typedef struct {
    uint64_t consumer;
    slice_t topic;
    slice_t selector;
    bool no_local;
    bool has_on_slow;
    zjms_on_slow_t on_slow;
} relay_request_t;

void relay_request_pack(buffer_t *out, const relay_request_t *request);
bool relay_request_scan(scan_t *fields, relay_request_t *request);

/*
 * Its results: on_slow, stall timeout ms, max_deliveries, redelivery delay ms | nil, backoff, longest delay ms, key
 * rules as bin. Scanning sets only those parts of the policy.
 */
void relay_terms_pack(buffer_t *out, const policy_t *policy, slice_t key_rules);
bool relay_terms_scan(scan_t *results, policy_t *policy, slice_t *key_rules);

/* VERB_RELAYED. With a frame size of 0 it only reports a gap. */
typedef struct {
    uint64_t consumer;
    uint64_t missed;
    bool is_unknown;
    uint64_t frame_size;
    slice_t bytes;
} relay_piece_t;

/* Pack the whole command. */
void relay_piece_pack(buffer_t *out, const relay_piece_t *piece);
bool relay_piece_scan(scan_t *fields, relay_piece_t *piece);

#endif
