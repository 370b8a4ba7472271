/*
 * Following up the sends that do not wait for an answer, so that none is lost without a word. The dispatcher reads
 * commands in order, so any answer confirms the messages written before its request. All of this needs the mutex.
 */
#ifndef CLIENT_RECEIPT_H
#define CLIENT_RECEIPT_H

#include "client/session.h"

void receipts_start_group(zjms_session_t *session);

/* Count a non-persistent message that has just been written, outside a transaction. */
static inline void receipts_expect(zjms_session_t *session)
{
    if (session->receipts.newer.request != session->connection->dialog.next_number)
        receipts_start_group(session);
    session->receipts.newer.count++;
}

bool receipts_are_awaited(zjms_session_t *session);
/* Wait until the dispatcher has dealt with everything written so far. The dialog is ready. */
zjms_err_t receipts_sync(dialog_t *dialog, const patience_t *patience);
/* Have the dispatcher confirm the session's sends, and with `also_live` the subscribers too. */
zjms_err_t receipts_confirm(zjms_session_t *session, const patience_t *patience, bool also_live);

/* Keep this thread's last failure for flush, and for close too unless a callback `was_told` of it. */
void receipts_keep_trouble(zjms_session_t *session, zjms_err_t err, bool was_told);
/* The same, telling the exception listener if there is one. */
void receipts_note_trouble(zjms_session_t *session, zjms_err_t err);
/* Return what was kept, and forget it. What a callback has heard counts only with `even_if_told`. */
zjms_err_t receipts_take_trouble(zjms_session_t *session, bool even_if_told);

void receipts_lose_link(zjms_session_t *session);
/* Handle a VERB_REFUSED. */
void receipts_refuse(zjms_connection_t *connection, scan_t *fields);

#endif
