/*
 * Confirming the sends that do not wait for a reply, so that every loss is reported. The dispatcher reads commands in
 * order, so any reply confirms the messages written before its request. Call these with the mutex held.
 */
#ifndef CLIENT_SEND_CONFIRM_H
#define CLIENT_SEND_CONFIRM_H

#include "client/send/sender.h"

void confirms_start_window(session_sender_t *sender);

/* Count a non-persistent message that has just been written, outside a transaction. */
static inline void confirms_expect(session_sender_t *sender)
{
    if (sender->confirms.newer.request != sender->scope->rpc.next_number)
        confirms_start_window(sender);
    sender->confirms.newer.count++;
}

bool confirms_are_awaited(session_sender_t *sender);
/* Wait until the dispatcher has handled everything written so far. The channel must be ready. */
zjms_err_t confirms_sync(rpc_channel_t *rpc, const deadline_t *deadline);
/*
 * Wait until the dispatcher has confirmed the session's sends, and with `also_live` until the live subscribers have
 * too.
 */
zjms_err_t confirms_confirm(session_sender_t *sender, const deadline_t *deadline, bool also_live);

/* Save this thread's last failure for flush to return. Close returns it too, unless it `was_reported` to a callback. */
void confirms_save_error(session_sender_t *sender, zjms_err_t err, bool was_reported);
/* The same, and also report it to the exception listener if there is one. */
void confirms_report_error(session_sender_t *sender, zjms_err_t err);
/* Return the saved failure and clear it. One that a callback has had is returned only with `even_if_reported`. */
zjms_err_t confirms_take_error(session_sender_t *sender, bool even_if_reported);

void confirms_lose_link(session_sender_t *sender);

/* Non-persistent messages that the dispatcher refused. */
typedef struct {
    zjms_err_t err;
    uint64_t count;
    uint64_t sender_number; /* or SEND_ROUTE_ANY_SENDER */
    bool was_reported;      /* to the exception listener */
} refusal_t;

/* Read a VERB_REFUSED, report it, and make it this thread's last failure. Returns false if no message was lost. */
bool confirms_read_refusal(send_routes_t *routes, scan_t *fields, refusal_t *refusal);
/* Record the loss in a session that sent the messages, or may have. */
void confirms_apply_refusal(session_sender_t *sender, const refusal_t *refusal);

#endif
