/* Memory that the supervisor shares with its workers. A worker may die at any instruction, and leave it whole. */
#ifndef TORTURE_BOARD_H
#define TORTURE_BOARD_H

#include <stdatomic.h>

#include "torture/plan.h"

enum { DIARY_SIZE = 1 << 14 };

typedef enum {
    EVENT_SENDING,    /* these messages are about to be sent one by one */
    EVENT_COMMITTING, /* or all together */
    EVENT_CONFIRMED,
    EVENT_REFUSED,
    EVENT_MOVED, /* the sender went to another member, somewhere among these messages */
    EVENT_RECEIVED,
    EVENT_GARBLED,   /* a message came that no sender made */
    EVENT_SETTLED,   /* all that was received since the last of these three is acknowledged */
    EVENT_HANDLED,   /* the same by auto-acknowledgement, which a power cut may undo */
    EVENT_UNSETTLED, /* it may come again */
    /* These are about one message. A reader that notes them means only those that it acknowledged by EVENT_SETTLED. */
    EVENT_ACKNOWLEDGING,
    EVENT_ACKNOWLEDGED, /* a power cut may undo it */
    EVENT_RELEASED,
    EVENT_REJECTING,
    EVENT_REJECTED,
    EVENT_KINDS
} event_kind_t;

typedef struct {
    uint8_t kind;
    uint8_t stream;
    bool redelivered;
    uint32_t path; /* the same for messages of one life of a sender that were moved on one host */
    int64_t first;
    int64_t count;
} event_t;

/* What one role has done, across all its lives. */
typedef struct {
    _Atomic uint64_t written;
    _Atomic uint64_t read;
    event_t events[DIARY_SIZE];
    _Atomic int64_t next_number;
    atomic_bool ready;
    bool is_network_client; /* so an automatic acknowledgement may be lost with its link */
} diary_t;

typedef struct {
    _Atomic int64_t allowance; /* senders wait while `confirmed` has reached this */
    _Atomic int64_t confirmed;
    /* A sender also waits while its sinks are this far behind, or the slowest would do its work after the last fault.
     */
    int64_t most_backlog;
    _Atomic int64_t backlogs[STREAMS];
    atomic_bool finishing; /* each sender is to get one more message confirmed, and exit */
    atomic_bool ignores_syncs;
    bool is_network;                    /* the workers are network clients */
    bool workers_move;                  /* and have several members to choose from */
    _Atomic int64_t quotes[QUOTE_KEYS]; /* the number of the last that was confirmed for each key */
    _Atomic int64_t snapshots;          /* how many new subscribers have found all of those */
    diary_t diaries[ROLES];
} board_t;

#endif
