/*
 * The commands between a client's DEALER and its dispatcher's ROUTER. A frame is one or more commands laid end to end,
 * each the array [verb, request, fields...]. A request number of 0 asks for no reply. Other numbers rise within a
 * connection, and are reused only to resend. Readers ignore fields after those they know.
 *
 * `unacked` is [[consumer, number]...]. For each consumer it means the unsettled deliveries below `number`. An entry
 * may add the consumer's delivery log as a third field, so that a resend is not applied to a later numbering.
 * `oldest request` is the lowest request number that still awaits a reply. The dispatcher forgets those below it.
 * `transaction` is a number that the client chooses, unique within a connection; 0 means none.
 */
#ifndef WIRE_COMMAND_H
#define WIRE_COMMAND_H

#include "base/buffer.h"
#include "base/error.h"
#include "base/scan.h"

enum { WIRE_VERSION = 1 };

typedef enum {
    /* To the dispatcher: fields -> results. */
    VERB_HELLO = 1,   /* version, connection, client id | nil -> version, host, incarnation, max_message_size, done */
    VERB_BYE = 2,     /* -> ; ends the connection in good order */
    VERB_SYNC = 3,    /* perhaps a sync_scope_t -> ; answered once those earlier commands have taken effect */
    VERB_CREDIT = 4,  /* destination, bytes needed, wait ms, sample batch | nil -> credit, lease ms, for it alone */
    VERB_SEND = 5,    /* oldest request, transaction, batch, [whether it must not be published live] -> */
    VERB_CONSUME = 6, /* consumer, mode, destination, selector | nil, subscription | nil -> log | nil, resumed */
    VERB_CANCEL = 7,  /* consumer -> ; its unacked messages stay held until they are settled */
    VERB_FLOW = 8,    /* consumer; a flow request, which its delivery log asked for */
    VERB_PULL = 9,    /* consumer, wait ms -> found; answered after a delivery, or once none is to be had */
    VERB_ACKNOWLEDGE = 10, /* unacked -> */
    VERB_RECOVER = 11,     /* unacked, delay ms | nil -> */
    VERB_COMMIT = 12,      /* oldest request, transaction, unacked, perhaps an answered commit -> */
    VERB_ROLLBACK = 13,    /* transaction, unacked, delay ms | nil -> */
    VERB_NAME = 14,        /* transaction -> id */
    VERB_OUTCOME = 15,     /* id -> zjms_outcome_t */
    /* xa_step_t, xid | nil, transaction, unacked, timeout ms, oldest request, has live work -> see xa_step_t */
    VERB_XA = 16,
    /*
     * queue | nil, selector | nil, cursor | nil, zjms_browse_t, [subscription, client id | nil] | nil
     * -> cursor | nil, [[delivery count, batch]...]; the last two fields may be left off
     */
    VERB_BROWSE = 17,
    VERB_DRAINED = 18,     /* consumer -> whether no match is waiting, held by another or awaiting a retry */
    VERB_UNSUBSCRIBE = 19, /* name -> */
    VERB_CREATE = 20,      /* temporary queue -> */
    VERB_DELETE = 21,      /* temporary queue -> */
    VERB_ADMIN = 22,       /* action, {argument: value} -> [{column: value}...] */
    VERB_SETTLE = 24,      /* [consumer, number, delivery log], settle_t, its fields -> ; for one delivery */
    VERB_LOGIN = 25,       /* user, password -> ; before VERB_HELLO, which then adds a secret (wire/login.h) */
    VERB_FRAGMENT = 26,    /* size of the whole frame, its next bytes as bin (wire/fragment.h) */
    VERB_RINGS = 27,       /* connection, number; names an offer of two rings (link/shm/ring.h) */
    /* host | nil, topic, selector | nil, cursor | nil -> clock offset, cursor | nil, complete, [host...], values */
    VERB_LAST_VALUES = 44,
    VERB_FLUSHED = 45, /* the number of the VERB_FLUSH that it answers */

    /* Only from network clients, which have no home to look in. */
    VERB_PING = 96,    /* its boot clock; answered by VERB_CLOCK */
    VERB_REPORT = 97,  /* consumer, log, delivered, acknowledged, waiting, has dropped its prefetch, [from, to...] */
    VERB_CLAIM = 98,   /* whether the hosts have synced since its last one -> whether its client id is granted */
    VERB_RECORDS = 99, /* kind of record, key | nil -> [[key, host, value]...] */
    VERB_CHECK = 100,  /* temporary destination -> whether it is another host's, and has no record here */
    /* Only from network clients, for live topics (wire/relay.h). */
    VERB_SUBSCRIBE = 110,  /* relay_request_t -> the terms */
    VERB_RELEASED = 111,   /* consumer, the total cost that it has released */
    VERB_LATE_HOSTS = 112, /* consumer, the ids of the hosts that do not know of it as bin | nil for all */
    VERB_LEAVE = 113,      /* consumer */
    VERB_PUBLISH = 114,    /* wait ms, batch -> ; a commit's live copy, answered once the topic has room */

    VERB_CONSUMED = 31, /* destination -> whether anyone is consuming from it */

    /* To the client. Only a reply has a request number. */
    VERB_REPLY = 64,   /* 0 and the results, or a zjms_err_t and a sentence */
    VERB_DELIVER = 65, /* consumer, epoch, number of the first, delivery count, batch */
    VERB_ENDED = 66,   /* consumer, zjms_err_t, sentence; nothing more will come for it */
    VERB_REFUSED = 67, /* zjms_err_t, sentence, destination | nil, messages; a command with no request number failed */
    VERB_RECALL = 68,  /* consumer; a network client must drop its prefetch, and say so by VERB_REPORT */
    VERB_CLOSED = 69,  /* zjms_err_t, sentence; a network client's connection cannot go on */
    VERB_CLOCK = 70,   /* the dispatcher's boot clock, which is also its heartbeat */
    VERB_FLUSH = 72,   /* number; asks a publisher of last values for VERB_FLUSHED, behind all that it has sent */
    VERB_RELAYED = 76, /* relay_piece_t */
    VERB_FULL = 77,    /* a topic that it has sent to is full, so ask for credit again */
    VERB_RECONFIGURED = 79, /* max_message_size; the settings were reloaded, so ask for credit again */
} verb_t;

/* How a consumer's deliveries are settled. */
typedef enum {
    CONSUME_AUTO = 0,       /* by the delivery log's `acknowledged` */
    CONSUME_CLIENT = 1,     /* by VERB_ACKNOWLEDGE */
    CONSUME_TRANSACTED = 2, /* by VERB_COMMIT, VERB_XA or VERB_ACKNOWLEDGE; not resumed after a restart */
    CONSUME_PULLED = 3,     /* as CONSUME_CLIENT, with no delivery log: each VERB_PULL delivers one message */
    CONSUME_INDIVIDUAL = 4, /* as CONSUME_CLIENT, but singly: by delivery_log_acks_t or VERB_SETTLE */
} consume_mode_t;

typedef enum {
    SETTLE_ACKNOWLEDGE = 0,        /* answered once the delivery log has it */
    SETTLE_ACKNOWLEDGE_SYNCED = 1, /* answered once the store has it */
    SETTLE_RELEASE = 2,            /* delay ms | nil, and perhaps a reason and an exit status | nil */
    /* oldest request, reason, exit status | nil, the message as a batch, VERB_CONSUME's last three fields */
    SETTLE_REJECT = 3,
} settle_t;

typedef enum {
    SYNC_ALL = 0,
    SYNC_SENDS = 1,       /* only the sends that get no reply after a sync */
    SYNC_SETTLEMENTS = 2, /* only acknowledgements and releases */
    SYNC_SCOPE_COUNT
} sync_scope_t;

enum { SETTLE_REASON_MOST = 4096, NO_EXIT_STATUS = -1 };

/* subscription = [name, subscription_kind_t, no_local, intent_t, wait ms]; the last two may be left off */
typedef enum { SUBSCRIPTION_DURABLE = 0, SUBSCRIPTION_SHARED = 1, SUBSCRIPTION_SHARED_DURABLE = 2 } subscription_kind_t;

/* What a consumer wants done when the subscription of that name is not the one that it describes. */
typedef enum {
    INTENT_REPLACE = 0,     /* as JMS requires, which refuses to change its kind */
    INTENT_KEEP = 1,        /* fail with ZJMS_EEXISTS, saying what differs and how many messages it holds */
    INTENT_REPLACE_ANY = 2, /* even one of the other kind */
    INTENT_RESUME = 3,      /* fail with ZJMS_EDESTINATION, also when there is none */
} intent_t;

/*
 * xid = [format id, global id as bin, branch qualifier as bin]. Errors: ZJMS_ENOTFOUND is XAER_NOTA, ZJMS_EEXISTS is
 * XAER_DUPID, ZJMS_ESTATE is XAER_PROTO and ZJMS_EROLLEDBACK is XA_RBROLLBACK.
 */
typedef enum {
    XA_STEP_START = 0,            /* sends that name `transaction` belong to this new branch; 0 ms is the default */
    XA_STEP_JOIN = 1,             /* the same for a branch that exists, also to resume it */
    XA_STEP_END = 2,              /* `transaction` ends and `unacked` joins the branch, also to suspend it */
    XA_STEP_FAIL = 3,             /* the same, and the branch can only roll back */
    XA_STEP_PREPARE = 4,          /* -> whether it had no work, and so is finished */
    XA_STEP_COMMIT = 5,           /* -> */
    XA_STEP_COMMIT_ONE_PHASE = 6, /* -> */
    XA_STEP_ROLLBACK = 7,         /* -> */
    XA_STEP_FORGET = 8,           /* -> ; for a branch that an administrator completed */
    XA_STEP_RECOVER = 9,          /* -> [xid...] */
} xa_step_t;

typedef struct {
    uint64_t verb;
    uint64_t request;
    scan_t fields;     /* covers this command alone, so reading a field that is missing fails */
    slice_t following; /* the rest of its frame, or absent; only a hint of what comes next */
} command_t;

/* Split the next command off a frame. */
bool command_scan(scan_t *frame, command_t *command);
/* The caller packs `field_count` fields next. */
void command_pack(buffer_t *out, unsigned verb, uint64_t request, uint32_t field_count);
/* Pack a whole VERB_CLOCK. */
void clock_pack(buffer_t *out, int64_t now_ms);
/* The caller packs `result_count` results next. */
void reply_pack(buffer_t *out, uint64_t request, uint32_t result_count);
void reply_pack_error(buffer_t *out, uint64_t request, zjms_err_t err, const char *detail);
/* Read a reply's status, leaving `fields` at the results. A failure becomes this thread's error detail. */
zjms_err_t reply_scan(scan_t *fields);

#endif
