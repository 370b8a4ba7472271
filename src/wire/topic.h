/*
 * The protocol of a live topic link, from a publisher's XPUB (with inverted matching) to a subscriber's bound XSUB.
 * Every frame starts with the array [verb, publisher, fields...], where `publisher` is the id of the publishing
 * connection. Readers ignore verbs and fields that they do not know.
 *
 * Positions count the messages that match the subscription, beginning at `start`. If a position is past the expected
 * one, the difference is the exact size of a gap. A mark (TOPIC_MARK) states the publisher's current position. `link`
 * rises each time that a publisher starts again with a subscriber.
 *
 * Flow control: a message costs its encoded size plus TOPIC_MESSAGE_COST. A publisher sends while its total cost sent
 * is below `released` plus the window in the subscriber's record.
 *
 * A subscriber's frames go to all its publishers, and are dropped for one that has TOPIC_UNREAD_LIMIT frames unread. So
 * a publisher that awaits an answer asks again each time that it has read a quarter of that many.
 *
 * Between hosts, a subscriber subscribes to TOPIC_GREETING, a prefix that no frame has. ZeroMQ repeats the subscription
 * on each new connection, and the publisher answers with a mark. It sends nothing before the first greeting, so that
 * the first clock reading is fresh.
 *
 * Between hosts only a mark can report a gap. If data is past the expected position, or a mark's cost is more than was
 * received, then a broken connection has lost frames. The subscriber ignores that frame, and replies with TOPIC_RESEND
 * if the mark asks for an answer. The lost frames are gone for good only if the mark's `released` is also more than was
 * received.
 *
 * If a publisher cannot get its last mark confirmed, it also writes the mark to the registry, in a REGISTRY_END_RECORDS
 * record whose key is the subscriber's id followed by its own. The dispatchers copy that record to the subscriber's
 * host. For a subscriber that drops or conflates, that mark has a tail: the newest TOPIC_DATA frames that were not
 * confirmed, each as its position followed by a bin.
 *
 * An end record whose `link` is 0 is from a dispatcher, with its host's id as the publisher. It reports a gap of
 * unknown size, for what that host published before it had joined the cluster.
 */
#ifndef WIRE_TOPIC_H
#define WIRE_TOPIC_H

#include "wire/batch.h"

enum { TOPIC_VERSION = 1, TOPIC_MESSAGE_COST = 64, TOPIC_UNREAD_LIMIT = 16384 };
/* Each end of a link keeps conflated messages up to this cost, and drops the oldest beyond it. */
enum { TOPIC_CONFLATED_LIMIT = 64 << 20 };

#define TOPIC_GREETING "\x01\xff" /* as an XSUB sends it */
#define TOPIC_NEXT_POSITION UINT64_MAX

typedef enum {
    /* To the subscriber. A link starts with a mark. */
    TOPIC_MARK =
        1, /* version, link, start, position, sent, released, topic_ask_t, boot clock | nil on one host, host */
    TOPIC_DATA = 2, /* position | nil for the next, sender's boot clock in ms; batches fill the rest of the frame */

    /* These go to all of a subscriber's publishers. Each ignores those that name another publisher. */
    TOPIC_CREDIT = 3, /* link, released; it also says that the subscriber is making progress */
    TOPIC_ACK = 4, /* link, released, position, the topic_ask_t that it answers; all before the position is buffered */
    TOPIC_BYE = 5, /* the subscription has ended; `publisher` is all zeros */
    TOPIC_RESEND = 6, /* link, the cost received */

    /* To the subscriber, from a dispatcher: a network client's messages may have been lost on their way to it. */
    TOPIC_GAP = 7,

    TOPIC_CATCH_UP = 8,  /* link; the publisher sends all that it holds, whatever the credit, and then answers */
    TOPIC_CAUGHT_UP = 9, /* the answer */

    /* To a subscriber on this host: link, the frames sent before this one, the number of an offer of a ring. */
    TOPIC_RING = 10,

    /* On one host, large TOPIC_DATA frames may travel in the publisher's frame pool (link/shm/frame_pool.h). */
    TOPIC_POOL = 11,      /* link, the number of the offer that has the pool */
    TOPIC_COPIED = 12,    /* link, the cost received; the subscriber has mapped the pool, and copied that much */
    TOPIC_REFERENCE = 13, /* link, the position and the cost sent after the frame, pool_place_t */
} topic_verb_t;

typedef enum { TOPIC_ASK_NOTHING = 0, TOPIC_ASK_ACK = 1, TOPIC_ASK_END = 2 } topic_ask_t;

/* Where a frame lies in a frame pool. */
typedef struct {
    uint32_t unit;
    uint32_t size;
    uint32_t stamp;
} pool_place_t;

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
    uint64_t frames;
    uint64_t offer;
    topic_ask_t ask;
    bool is_remote; /* a mark has a clock */
    int64_t clock_ms;
    uid128_t host; /* the publisher's, in a mark between hosts; it may be left off */
    slice_t tail;  /* follows the host, and only in an end record */
    pool_place_t place;
} topic_head_t;

void topic_head_pack(buffer_t *out, const topic_head_t *head);
/* Leaves `frame` at the batches, if there are any. */
bool topic_head_scan(scan_t *frame, topic_head_t *head);

static inline uint64_t topic_cost(uint64_t count, uint64_t messages_size)
{
    return messages_size + count * TOPIC_MESSAGE_COST;
}

#endif
