/*
 * Following up the sends that do not wait for an answer, so that none is lost without a word. The dispatcher reads
 * commands in order, so any answer confirms the messages written before its request. All of this needs the mutex.
 */
#ifndef CLIENT_SEND_CONFIRM_H
#define CLIENT_SEND_CONFIRM_H

#include "client/api/session.h"

void confirms_start_window(zjms_session_t *session);

/* Count a non-persistent message that has just been written, outside a transaction. */
static inline void confirms_expect(zjms_session_t *session)
{
    if (session->confirms.newer.request != session->connection->rpc.next_number)
        confirms_start_window(session);
    session->confirms.newer.count++;
}

bool confirms_are_awaited(zjms_session_t *session);
/* Wait until the dispatcher has dealt with everything written so far. The dialog is ready. */
zjms_err_t confirms_sync(rpc_channel_t *rpc, const deadline_t *deadline);
/* Have the dispatcher confirm the session's sends, and with `also_live` the subscribers too. */
zjms_err_t confirms_confirm(zjms_session_t *session, const deadline_t *deadline, bool also_live);

/* Keep this thread's last failure for flush, and for close too unless a callback `was_reported` of it. */
void confirms_save_error(zjms_session_t *session, zjms_err_t err, bool was_reported);
/* The same, telling the exception listener if there is one. */
void confirms_report_error(zjms_session_t *session, zjms_err_t err);
/* Return what was kept, and forget it. What a callback has heard counts only with `even_if_reported`. */
zjms_err_t confirms_take_error(zjms_session_t *session, bool even_if_reported);

void confirms_lose_link(zjms_session_t *session);
/* Handle a VERB_REFUSED. */
void confirms_refuse(zjms_connection_t *connection, scan_t *fields);

#endif
