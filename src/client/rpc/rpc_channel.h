/*
 * A connection's conversation with its dispatcher: the greeting, requests and their answers, and what becomes of them
 * when the link is lost. It dials only once something needs it. All of this needs the mutex.
 */
#ifndef CLIENT_RPC_RPC_CHANNEL_H
#define CLIENT_RPC_RPC_CHANNEL_H

#include "client/util/close_guard.h"
#include "link/uplink/uplink.h"
#include "wire/command.h"

typedef struct rpc_channel rpc_channel_t;
typedef struct request request_t;
typedef struct scope scope_t;

/* What becomes of a request that is unanswered when the link is lost. */
typedef enum {
    ON_LOSS_FAIL,    /* it is answered at once, with `is_lost` */
    ON_LOSS_RESEND,  /* it goes to the next dispatcher */
    ON_LOSS_RESOLVE, /* a SEND or COMMIT: the next dispatcher says whether it is stored */
} on_loss_t;

struct request {
    list_t link; /* in its dialog while unanswered */
    rpc_channel_t *rpc;
    uint64_t number; /* drawn when it is sent */
    verb_t verb;
    on_loss_t on_loss;
    unsigned attempts; /* how often it was written */
    uint32_t field_count;
    buffer_t fields;
    void (*pack)(request_t *self, buffer_t *out); /* takes the place of `fields` */

    condition_t *waiter;                /* signalled by the answer; may be NULL */
    void (*on_answer)(request_t *self); /* may be NULL, and may free the request */

    uint64_t answered_by; /* the number of the greeting of the dispatcher that answered */
    bool is_lost;         /* the link went, and it is unknown whether the request arrived */
    zjms_err_t err;
    slice_t detail;
    scan_t results;
    block_t *frame; /* holds the last two */
};

/* What the channel tells its owner. Each handler is called with the mutex held. */
typedef struct {
    void (*on_resume)(void *user); /* a dispatcher answered HELLO; what this sends precedes the resent requests */
    void (*on_down)(void *user);   /* the link was lost; the ON_LOSS_FAIL requests fail next */
    void (*on_change)(void *user); /* `is_ready` may have changed, so waiting calls must look again */
    void (*on_deliver)(void *user, scan_t *fields, block_t *frame); /* VERB_DELIVER */
    void (*on_ended)(void *user, scan_t *fields);                   /* VERB_ENDED */
    void (*on_refused)(void *user, scan_t *fields);                 /* VERB_REFUSED */
} rpc_handlers_t;

struct rpc_channel {
    scope_t *scope;
    const rpc_handlers_t *handlers;
    void *user;
    uplink_t *uplink; /* NULL until it is needed */
    frame_writer_t *writer;
    bool is_ready;  /* HELLO is answered; nothing else is written until then */
    bool was_ready; /* at any time */
    bool is_needed; /* by more than rpc_await_optional */
    uint64_t next_number;
    uint64_t last_answered; /* the highest number; the dispatcher has read all that was written before it */
    uint64_t max_message_size;
    list_t requests;
    request_t hello;
    request_t reply_slot;
    uint64_t waits;       /* for a reply, on this link */
    request_t checkpoint; /* a VERB_SYNC that confirms non-persistent messages when nothing else does */
    reactor_timer_t checkpoint_timer;
    const void *batch_owner; /* who wrote the batch's open run */
    reactor_timer_t outage;  /* tells the exception listener that the dispatcher stays away */
};

void rpc_init(rpc_channel_t *self, scope_t *scope, const rpc_handlers_t *handlers, void *user);
/* Start dialling, unless it has. */
zjms_err_t rpc_open(rpc_channel_t *self);
/* Fail what is unanswered, and end the link. */
void rpc_close(rpc_channel_t *self);
/* Open the dialog and wait until it is ready. */
zjms_err_t rpc_await(rpc_channel_t *self, const deadline_t *deadline);
/* The same, for something that can do without it, so that it is not missed when it goes. */
zjms_err_t rpc_await_optional(rpc_channel_t *self, const deadline_t *deadline);
/* As rpc_await, for connect_timeout. */
zjms_err_t rpc_connect(rpc_channel_t *self, close_guard_t *guard);
zjms_err_t rpc_explain_outage(rpc_channel_t *self);
/* As deadline_wait, when the caller's own request is unanswered. */
bool rpc_wait_for_reply(rpc_channel_t *self, const deadline_t *deadline);
/* The lowest SEND, COMMIT or XA whose answer is awaited, or the next number. */
uint64_t rpc_oldest_request(const rpc_channel_t *self);
/* Lend the frame for a command that needs no answer; frame_writer_flush or frame_writer_commit follows. The dialog is
 * ready. */
buffer_t *rpc_command(rpc_channel_t *self, verb_t verb, uint32_t field_count);

static inline reactor_socket_t *rpc_socket(rpc_channel_t *self)
{
    return self->uplink ? uplink_socket(self->uplink) : NULL;
}

/* Start a request, or start one again that has ended. The caller packs `field_count` fields into the result. */
buffer_t *request_begin(request_t *self, rpc_channel_t *rpc, verb_t verb, uint32_t field_count, on_loss_t on_loss);
/* Write it now, or once the dialog is ready; ON_LOSS_FAIL needs it ready. After an error there is no answer. */
zjms_err_t request_send(request_t *self);
/* Number a request that the caller writes into the batch itself, and await its answer. */
void request_enlist(request_t *self);
/* Wait for the answer and return it, with its detail. With none in time, the request stays and gives ZJMS_EINDOUBT. */
zjms_err_t request_await(request_t *self, const deadline_t *deadline);
/* Connect, send and wait, within connect_timeout and send_timeout. */
zjms_err_t request_call(request_t *self, close_guard_t *guard);
/* The same for a request that leaves nothing in doubt, so that no answer means ZJMS_ENODISPATCHER. */
zjms_err_t request_ask(request_t *self, close_guard_t *guard);
/* Answer it in the dispatcher's place. `detail` must outlast it. */
void request_fail(request_t *self, zjms_err_t err, const char *detail);
/* Make its failure this thread's last, and return the code. */
zjms_err_t request_error(const request_t *self);
/* ZJMS_EPROTOCOL when its results could not be read. */
zjms_err_t request_check_results(const request_t *self);
/* Stop awaiting it and free what it holds. Accepts one that is all zeros. */
void request_end(request_t *self);

static inline bool request_is_pending(const request_t *self)
{
    return list_is_linked(&self->link);
}

/* Whether the dispatcher that answered is still there. */
static inline bool request_answer_stands(const request_t *self)
{
    return self->rpc->is_ready && self->answered_by == self->rpc->hello.number;
}

/* For dialog.c: write a request, and deliver its answer. */
zjms_err_t request_write(request_t *self);
void request_answer(request_t *self, zjms_err_t err, slice_t detail);

#endif
