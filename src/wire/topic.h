/*
 * A live topic link, from a publisher's XPUB (with inverted matching) to a subscriber's bound XSUB. Every frame starts
 * with the array [verb, publisher, fields...], where `publisher` is the id of the publishing connection. Readers ignore
 * verbs and fields that they do not know.
 *
 * Positions count the messages that the subscription matches, and a link begins at `start`. A position past the one
 * expected is a gap of exactly the difference.
 *
 * A message costs the size of its item plus TOPIC_MESSAGE_COST. A publisher sends while the cost that it has sent is
 * below `released` plus the window in the subscriber's record.
 *
 * A subscriber's frames go to all its publishers, and it drops those for one that has TOPIC_UNREAD_LIMIT unread. So a
 * publisher that awaits anything asks again after every quarter of that many.
 *
 * `link` rises each time that a publisher starts anew with a subscriber.
 *
 * Between hosts, a subscriber subscribes to TOPIC_GREETING, a prefix that no frame has. ZeroMQ repeats that on each new
 * connection, and the publisher answers with a mark. It sends nothing before the first greeting, so that the first
 * clock reading is fresh. There only a mark can make a gap. Data past the expected position, and a mark whose cost is
 * more than was received, follow frames that a connection lost: they are ignored, and if the mark asks for an answer,
 * that is TOPIC_RESEND. Only when the mark's `released` is more than was received too are those frames gone for good.
 *
 * A publisher that cannot get its last mark confirmed also leaves it in the registry, as the value of a record of
 * REGISTRY_END_RECORDS whose key is the subscriber's id followed by its own. The dispatchers take it to another host.
 */
#ifndef WIRE_TOPIC_H
#define WIRE_TOPIC_H

#include "wire/batch.h"

enum { TOPIC_VERSION = 1, TOPIC_MESSAGE_COST = 64, TOPIC_UNREAD_LIMIT = 16384 };

#define TOPIC_GREETING "\x01\xff" /* as an XSUB sends it */
#define TOPIC_NEXT_POSITION UINT64_MAX

typedef enum {
    /* To the subscriber. A link starts with a mark. */
    TOPIC_MARK =
        1, /* version, link, start, position, sent, released, topic_ask_t, boot clock | nil on one host, host */
    TOPIC_DATA = 2, /* position | nil for the next, sender's boot clock in ms; runs fill the rest of the frame */

    /* To all of a subscriber's publishers, of which each heeds its own. */
    TOPIC_CREDIT = 3, /* link, released; it also says that the subscriber is making progress */
    TOPIC_ACK = 4, /* link, released, position, the topic_ask_t that it answers; all before the position is buffered */
    TOPIC_BYE = 5, /* the subscription has ended; `publisher` is all zeros */
    TOPIC_RESEND = 6, /* link, the cost received */
} topic_verb_t;

typedef enum { TOPIC_ASK_NOTHING = 0, TOPIC_ASK_ACK = 1, TOPIC_ASK_END = 2 } topic_ask_t;

/* Each verb uses only the fields that it names. */
typedef struct {
    uint64_t verb;
    uid128_t publisher;
    uint64_t version;
    uint64_t link;
    uint64_t start;
    uint64_t position; /* or TOPIC_NEXT_POSITION */
    uint64_t cost;     /* sent, or for TOPIC_RESEND received */
    uint64_t released;
    topic_ask_t ask;
    bool is_remote; /* a mark has a clock */
    int64_t clock_ms;
    uid128_t host; /* the publisher's, in a mark between hosts; it may be left off */
} topic_head_t;

void topic_head_pack(buffer_t *out, const topic_head_t *head);
/* Leaves `frame` at the runs, if there are any. */
bool topic_head_scan(scan_t *frame, topic_head_t *head);

static inline uint64_t topic_cost(uint64_t count, uint64_t messages_size)
{
    return messages_size + count * TOPIC_MESSAGE_COST;
}

#endif
