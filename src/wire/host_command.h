/*
 * The commands between the queue engines of two hosts, framed as in command.h. Either end sends them.
 *
 * A host also acts for its clients at a queue's owner with VERB_CONSUME, VERB_CANCEL, VERB_PULL, VERB_DRAINED,
 * VERB_BROWSE, VERB_UNSUBSCRIBE and VERB_ADMIN, and gets VERB_REPLY and VERB_ENDED back. `ranges` are [[from, to]...].
 */
#ifndef WIRE_HOST_COMMAND_H
#define WIRE_HOST_COMMAND_H

#include "wire/command.h"

typedef enum {
    HOST_CLOCK = 32,     /* the sender's boot clock, on which its runs' times are */
    HOST_ACTING_AS = 33, /* client id | nil, for the commands that follow */

    /*
     * Store and forward. `source` is the number of the sender's queue, and `target` that of the receiver's which has
     * its earlier messages, or 0 before the first. A mark is the next position of a lane.
     */
    HOST_OFFER = 34,   /* name, source, target, bytes needed -> offer_answer_t, host, queue, credit, [mark...] */
    HOST_FORWARD = 35, /* source, target, position, earlier deliveries, run; ignored if the target has gone */
    HOST_FORGET = 36,  /* source; it has settled all that it sent, so its marks can go */

    /* Loans. A consumer's deliveries are numbered, and taken back by epochs, as in a ledger. */
    HOST_LEND = 37,      /* consumer, epoch, queue, position, delivery count, run */
    HOST_REPORT = 38,    /* consumer, epoch, how many are handed over, waiting; a new epoch gives back the rest */
    HOST_RECALL = 39,    /* consumer, epoch; asks for a new epoch */
    HOST_REPAY = 40,     /* queue, from, to -> ; these are settled; answered after a sync */
    HOST_RETURN = 41,    /* queue, from, to, delivery count, delay ms or -1 -> ; to be retried; after a sync */
    HOST_RECONCILE = 42, /* unsure, [[queue, ranges]...]: of all loans, the sender has only these; before borrowing */
    HOST_HOLDING = 43, /* consumer, queue, from, to: it took these before it was opened anew, so their groups are its */

    HOST_FEEDING = 47, /* a subscription's queue | nil -> whether the receiver's publishers feed it, [member's id...] */

    /*
     * Moves. A run that a consumer still holds is forwarded with a last field,
     * custody = [the consumer's host, the host that delivered it, that host's queue, the position there].
     */
    HOST_RESOLVE = 80,   /* source, from, to, earlier deliveries: held ones were given back; with 65535, settled */
    HOST_INHERITED = 81, /* source, from, to: the sender has these as held; first on a new link */
    HOST_CUSTODY = 82,   /* consumer, [[custody, count]...]: all held ones that are thought to be with its host */
    HOST_IDENTIFY = 83,  /* consumer, connection, number: who it is on its own host; follows VERB_CONSUME */
    HOST_EXISTS = 84,    /* connection, number -> whether that consumer still exists */
    HOST_GROUPS = 85,    /* target, [[[host, connection, number], [group...]]...] -> whether it serves, and took them */
    HOST_SUCCEED = 86,   /* name -> whether it has no more to tell of its groups, [[host that may have...]...] */
    HOST_TRACE = 87,     /* name, retired host, target -> the queue that this fed or 0, whether it knows it retired */
} host_verb_t;

typedef enum {
    OFFER_OPEN = 0,     /* forward to `queue`, within the credit in bytes */
    OFFER_MOVING = 1,   /* the target is still passing earlier messages on */
    OFFER_RELEASED = 2, /* they are now in `queue` of `host`, which is the next target; zeros when there are none */
    OFFER_GONE = 3,     /* the temporary queue no longer exists */
} offer_answer_t;

#endif
