/*
 * A connection's RPC channel to its dispatcher: requests and their replies, over one link after another.
 * greeting.h opens each link. A local channel connects only when first needed. Call everything here with the mutex
 * held.
 */
#ifndef CLIENT_RPC_RPC_CHANNEL_H
#define CLIENT_RPC_RPC_CHANNEL_H

#include "client/util/close_guard.h"
#include "link/uplink/uplink.h"
#include "wire/clock_gauge.h"
#include "wire/command.h"

typedef struct rpc_channel rpc_channel_t;
typedef struct request request_t;
typedef struct scope scope_t;

/* How long a network connection that has something to lose allows for its dispatcher to restart. */
enum { RPC_RESTART_MS = 2000 };

/* What happens to a request that has no reply when the link is lost. */
typedef enum {
    ON_LOSS_FAIL,    /* it fails at once, with `is_lost` set */
    ON_LOSS_RESEND,  /* it is resent to the next dispatcher */
    ON_LOSS_RESOLVE, /* the next dispatcher says whether it was stored, as for a SEND or COMMIT */
} on_loss_t;

struct request {
    list_t link; /* in the channel's `requests` until the reply */
    rpc_channel_t *rpc;
    uint64_t number; /* assigned when it is sent */
    verb_t verb;
    on_loss_t on_loss;
    unsigned attempts;  /* how often it was written */
    int64_t written_ms; /* when it first was; set only over the network */
    uint32_t field_count;
    buffer_t fields;
    void (*pack)(request_t *self, buffer_t *out); /* if set, it packs the fields instead */

    condition_t *waiter;                /* signalled on the reply; may be NULL */
    void (*on_answer)(request_t *self); /* may be NULL, and may free the request */

    uint64_t answered_by; /* the number of the HELLO that the replying dispatcher answered */
    bool is_lost;         /* the link was lost, so the request may or may not have arrived */
    zjms_err_t err;
    slice_t detail;
    scan_t results;
    block_t *frame; /* owns the memory of `detail` and `results` */
};

/* What the channel tells its owner. Each handler is called with the mutex held. */
typedef struct {
    void (*on_resume)(void *user); /* a dispatcher answered HELLO; what this sends precedes the resent requests */
    void (*on_down)(void *user);   /* the link was lost; the ON_LOSS_FAIL requests fail next */
    void (*on_change)(void *user); /* `is_ready` may have changed, so waiting calls must look again */
    void (*on_deliver)(void *user, scan_t *fields, block_t *frame); /* VERB_DELIVER */
    void (*on_relayed)(void *user, scan_t *fields);                 /* VERB_RELAYED */
    void (*on_ended)(void *user, scan_t *fields);                   /* VERB_ENDED */
    void (*on_refused)(void *user, scan_t *fields);                 /* VERB_REFUSED */
    void (*on_credit_void)(void *user);                             /* VERB_RECONFIGURED or VERB_FULL */
    void (*on_recall)(void *user, scan_t *fields);                  /* VERB_RECALL */
    void (*write_reports)(void *user);                              /* see `has_reports` */
    /* The connection cannot go on. After false it is called again later. */
    bool (*on_failure)(void *user, zjms_err_t err);
} rpc_handlers_t;

struct rpc_channel {
    scope_t *scope;
    const rpc_handlers_t *handlers;
    void *user;
    uplink_t *uplink; /* NULL until it is needed */
    frame_writer_t *writer;
    bool is_ready;  /* HELLO is answered; nothing else is written until then */
    bool was_ready; /* `is_ready` has been true */
    bool is_needed; /* it was opened by more than rpc_await_optional */
    uint64_t next_number;
    uint64_t last_answered; /* the highest request replied to; the dispatcher has read all before it */
    uint64_t max_message_size;
    list_t requests;
    request_t hello;
    request_t checkpoint; /* a VERB_SYNC that confirms non-persistent messages when nothing else does */
    reactor_timer_t checkpoint_timer;
    const void *batch_owner; /* who opened the writer's current message batch */
    reactor_timer_t outage;  /* reports a long outage to the exception listener */
    failure_t refusal;       /* why the dispatcher will not have a connection that logs in */

    /* The rest is used only over the network. */
    uid128_t host;        /* of the dispatcher that last answered HELLO */
    uid128_t incarnation; /* the same */
    bool is_pinned;       /* it may not move to another host, because XA branches stay where they began */
    bool has_reports;     /* consumers have something to report, which must precede any other command */
    int64_t lost_ms;      /* when the last link was lost */
    clock_gauge_t clock;  /* converts the dispatcher's times */
    reactor_timer_t heartbeat;
    int64_t heartbeat_period_ms;
};

void rpc_init(rpc_channel_t *self, scope_t *scope, const rpc_handlers_t *handlers, void *user);
/* Start connecting, if that has not begun. */
zjms_err_t rpc_open(rpc_channel_t *self);
/* Fail the requests in flight, and close the link. */
void rpc_close(rpc_channel_t *self);
/* Open the channel and wait until it is ready. */
zjms_err_t rpc_await(rpc_channel_t *self, const deadline_t *deadline);
/* The same, for a caller that can do without the dispatcher. A later outage is then not reported. */
zjms_err_t rpc_await_optional(rpc_channel_t *self, const deadline_t *deadline);
/* Like rpc_await, with connect_timeout as the deadline. */
zjms_err_t rpc_connect(rpc_channel_t *self, close_guard_t *guard);
/* The same, for a connection that logs in. It does not count as a use, so a client id can still be set. */
zjms_err_t rpc_connect_early(rpc_channel_t *self);
zjms_err_t rpc_explain_outage(rpc_channel_t *self);
/* The number of the oldest request in flight whose outcome the dispatcher must remember, or else the next number. */
uint64_t rpc_oldest_request(const rpc_channel_t *self);
/*
 * Begin a command that has no reply. The caller packs its fields into the result, and then calls frame_writer_flush or
 * frame_writer_commit. The channel must be ready.
 */
buffer_t *rpc_command(rpc_channel_t *self, verb_t verb, uint32_t field_count);

static inline void rpc_write_reports(rpc_channel_t *self)
{
    if (self->has_reports)
        self->handlers->write_reports(self->user);
}

/* Whether the link is up, and the dispatcher has neither accepted nor refused the connection yet. */
static inline bool rpc_is_logging_in(const rpc_channel_t *self)
{
    return !self->is_ready && self->uplink && uplink_is_up(self->uplink) && self->hello.err == ZJMS_OK &&
           self->refusal.code == ZJMS_OK;
}

static inline reactor_socket_t *rpc_socket(rpc_channel_t *self)
{
    return self->uplink ? uplink_socket(self->uplink) : NULL;
}

/* Initialise a new or ended request. The caller packs `field_count` fields into the result. */
buffer_t *request_begin(request_t *self, rpc_channel_t *rpc, verb_t verb, uint32_t field_count, on_loss_t on_loss);
/*
 * Write the request now, or when the channel is ready. ON_LOSS_FAIL needs a ready channel. After an error no reply
 * comes.
 */
zjms_err_t request_send(request_t *self);
/* Number and track a request that the caller writes to the frame itself. */
void request_enlist(request_t *self);
/*
 * Wait for the reply and return its result. At the deadline it fails with ZJMS_EINDOUBT, and the request stays in
 * flight.
 */
zjms_err_t request_await(request_t *self, const deadline_t *deadline);
/* Connect, send and wait, within connect_timeout and send_timeout. */
zjms_err_t request_call(request_t *self, close_guard_t *guard);
/* The same, for a request that is safe to repeat. Getting no reply is then ZJMS_ENODISPATCHER. */
zjms_err_t request_ask(request_t *self, close_guard_t *guard);
/* Complete the request with an error, without a reply. `detail` must outlive the request. */
void request_fail(request_t *self, zjms_err_t err, const char *detail);
/* Make the request's failure this thread's last failure, and return its code. */
zjms_err_t request_error(const request_t *self);
/* Fail with ZJMS_EPROTOCOL if scanning the results has failed. */
zjms_err_t request_check_results(const request_t *self);
/* Stop tracking the request and free its contents. A zeroed request is accepted. */
void request_end(request_t *self);

static inline bool request_is_pending(const request_t *self)
{
    return list_is_linked(&self->link);
}

/* Whether the dispatcher that replied is still the connected one. */
static inline bool request_answer_stands(const request_t *self)
{
    return self->rpc->is_ready && self->answered_by == self->rpc->hello.number;
}

/* Only rpc_channel.c and greeting.c call these two, to resend a request and to complete it. */
zjms_err_t request_write(request_t *self);
void request_answer(request_t *self, zjms_err_t err, slice_t detail);

#endif
