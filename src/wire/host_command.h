/*
 * The commands between the queue engines of two hosts, framed as in command.h. Either end sends them.
 *
 * On behalf of its clients, a host also sends VERB_CONSUME, VERB_CANCEL, VERB_PULL, VERB_DRAINED, VERB_BROWSE,
 * VERB_UNSUBSCRIBE and VERB_ADMIN to a queue's owner, and gets VERB_REPLY and VERB_ENDED back.
 *
 * Each verb's comment lists its fields, and after -> the results of its reply. `ranges` are [[from, to]...].
 * zjms-protocol(7) describes each verb in full.
 */
#ifndef WIRE_HOST_COMMAND_H
#define WIRE_HOST_COMMAND_H

#include "wire/command.h"

typedef enum {
    HOST_CLOCK = 32,     /* the sender's boot clock, which the times in its batches use */
    HOST_ACTING_AS = 33, /* client id | nil, who the client is; for the commands that follow */

    /*
     * Store and forward. `source` is the number of the sender's queue. `target` is the number of the receiver's queue
     * that has the sender's earlier messages, or 0 before the first. A watermark is the next position expected in one
     * priority level.
     */
    /* name, source, target, bytes needed, paused -> offer_answer_t, host, queue, credit, [watermark...] */
    HOST_OFFER = 34,
    HOST_FORWARD = 35, /* source, target, position, earlier deliveries, batch; ignored if the target has gone */
    HOST_FORGET = 36,  /* source; everything that it sent is settled, so its watermarks can be deleted */

    /*
     * Remote delivery: the owner sends messages to a consumer on another host. Deliveries are numbered, and recalled by
     * advancing an epoch, as in delivery_log.h.
     */
    HOST_LEND = 37,   /* consumer, epoch, queue, position, delivery count, batch; delivers the batch */
    HOST_REPORT = 38, /* consumer, epoch, delivered count, waiting; a new epoch returns the undelivered ones */
    HOST_RECALL = 39, /* consumer, epoch; asks for a new epoch */
    HOST_REPAY = 40,  /* queue, from, to -> ; acknowledges these, and is answered after a sync */
    /*
     * queue, from, to, delivery count, delay ms or -1, and perhaps the first one's reason and exit status | nil -> ;
     * redeliver these; answered after a sync
     */
    HOST_RETURN = 41,
    /* unsure, [[queue, ranges]...]: the only delivered messages that the sender still has; sent before it consumes */
    HOST_RECONCILE = 42,
    /* consumer, queue, from, to: it received these before it was reopened, so it keeps their message groups */
    HOST_HOLDING = 43,

    HOST_FEEDING = 47, /* a subscription's queue | nil -> whether the receiver's publishers feed it, [member's id...] */

    /*
     * Moving a queue to a new owner. A batch that a consumer has not acknowledged yet is forwarded as held, with an
     * extra last field:
     *   location = [the consumer's host, the host that delivered it, that host's queue, the position there]
     */
    /* source, from, to, earlier deliveries: these held messages were returned, or settled if the count is 65535 */
    HOST_RESOLVE = 80,
    HOST_INHERITED = 81, /* source, from, to: the sender has these messages as held; sent first on a new link */
    HOST_CUSTODY = 82,   /* consumer, [[location, count]...]: the held messages that its host should have */
    HOST_IDENTIFY = 83,  /* consumer, connection, number: who it is on its own host; follows VERB_CONSUME */
    HOST_EXISTS = 84,    /* connection, number -> whether that consumer still exists */
    /* target, [[[host, connection, number], [message group...]]...] -> whether it serves the queue and accepted them */
    HOST_GROUPS = 85,
    /* name -> whether it has reported all its message groups, [[host that may have more...]...], paused */
    HOST_SUCCEED = 86,
    /*
     * name, retired host, target -> the queue that `target` forwarded to or 0, whether it knows that the host is
     * retired
     */
    HOST_TRACE = 87,

    /* [[key as bin, stamp]...] -> ; the sender has these last values, so older ones must go; answered after a sync */
    HOST_SUPERSEDE = 95,
} host_verb_t;

typedef enum {
    OFFER_OPEN = 0,     /* forward to `queue`, within the credit in bytes */
    OFFER_MOVING = 1,   /* the target is still forwarding earlier messages to the new owner */
    OFFER_RELEASED = 2, /* they are now in `queue` of `host`, which is the next target; zeros when there are none */
    OFFER_GONE = 3,     /* the temporary queue no longer exists */
} offer_answer_t;

#endif
