/*
 * The commands that set up a link between two dispatchers and replicate the directory. They are framed as in command.h
 * and have no replies.
 *
 * A link is one tcp connection under CURVE, dialled by either host. Each end sends GREET and checks the other's. The
 * host with the higher id then sends AGREE, and the other answers CHOOSE, after which the link carries all other
 * commands. Only one host chooses, so two hosts that dial each other at once keep the same link. Either may send REFUSE
 * instead.
 */
#ifndef WIRE_CLUSTER_COMMAND_H
#define WIRE_CLUSTER_COMMAND_H

#include "wire/command.h"

enum { CLUSTER_VERSION = 2 };

typedef enum {
    /* version, oldest version spoken, cluster name, host, label, incarnations (directory/incarnation.h), lease id */
    CLUSTER_GREET = 48,
    CLUSTER_REFUSE = 49, /* sentence */
    CLUSTER_AGREE = 50,  /* */
    CLUSTER_CHOOSE = 51, /* a number that rises with each link that the sender chooses while it runs */
    CLUSTER_PING = 52,   /* how many writes the sender's store has synced */
    CLUSTER_DESCRIBE =
        53, /* release, [[pattern | nil, key, value]...] of its destination settings; again at a reload */

    CLUSTER_STANDBYS = 54, /* their addresses with ", " between, whether its database has a synchronous standby */

    /* Between the directories. */
    CLUSTER_ENTRIES = 56, /* entries (directory/entry.h) laid end to end, as bin; all are sent when a link is made */
    CLUSTER_LIVE = 57,    /* whether these are all, the sender's live records (directory/mirror.h) as bin */
    CLUSTER_SYNC = 58,    /* number, is live; brings SYNCED once all that came before is in the registry */
    CLUSTER_SYNCED = 59,  /* number, join_stage_t, is live; follows the sender's own changes so far */
} cluster_verb_t;

/* How far a host has got with joining its cluster for the first time. SYNCED is sent again when this changes. */
typedef enum {
    JOIN_SEEKING = 0, /* some address in its `peers` has not answered */
    JOIN_FOUND = 1,   /* all have, but those hosts may be new too */
    JOIN_DONE = 2,    /* it has received the cluster's directory */
} join_stage_t;

#endif
