#include "client/receipt.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "client/target.h"

enum { CHECKPOINT_DELAY_MS = 100 };

static void collect_group(zjms_session_t *session, receipt_t *group)
{
    if (group->request > session->connection->dialog.last_answered)
        return;
    session->receipts.accepted += group->count;
    group->count = 0;
}

/* Count what has been answered as accepted, and return how many remain. */
static uint64_t collect(zjms_session_t *session)
{
    receipts_t *self = &session->receipts;
    collect_group(session, &self->older);
    collect_group(session, &self->newer);
    return self->older.count + self->newer.count;
}

/* Or a restart on another day would cast doubt on messages that were delivered long ago. */
static void send_checkpoint(void *user)
{
    dialog_t *dialog = user;
    if (!dialog->is_ready)
        return;
    request_end(&dialog->checkpoint);
    request_begin(&dialog->checkpoint, dialog, VERB_SYNC, 0, ON_LOSS_FAIL);
    dialog->checkpoint.on_answer = request_end;
    request_send(&dialog->checkpoint);
}

void receipts_start_group(zjms_session_t *session)
{
    receipts_t *self = &session->receipts;
    dialog_t *dialog = &session->connection->dialog;
    if (!reactor_timer_is_running(&dialog->checkpoint_timer)) {
        dialog->checkpoint_timer = (reactor_timer_t){.fire = send_checkpoint, .user = dialog};
        reactor_start_timer(session->connection->reactor, &dialog->checkpoint_timer,
                            clock_boot_ms() + CHECKPOINT_DELAY_MS);
    }
    collect(session);
    /* Otherwise the newer group is carried into the next, which only delays its confirmation. */
    if (self->older.count == 0) {
        self->older = self->newer;
        self->newer.count = 0;
    }
    self->newer.request = dialog->next_number;
}

bool receipts_are_awaited(zjms_session_t *session)
{
    return collect(session) > 0;
}

zjms_err_t receipts_sync(dialog_t *dialog, const patience_t *patience)
{
    request_t sync;
    request_begin(&sync, dialog, VERB_SYNC, 0, ON_LOSS_FAIL);
    zjms_err_t err = request_send(&sync);
    if (err == ZJMS_OK)
        err = request_await(&sync, patience);
    request_end(&sync);
    return err;
}

zjms_err_t receipts_confirm(zjms_session_t *session, const patience_t *patience, bool also_live)
{
    receipts_t *self = &session->receipts;
    zjms_connection_t *connection = session->connection;
    if (receipts_are_awaited(session))
        receipts_sync(&connection->dialog, patience);
    zjms_err_t err = ZJMS_OK;
    uint64_t published = self->published;
    if (also_live && (published > 0 || self->has_live_copies) && !connection->is_exiting) {
        self->has_live_copies = false;
        if (publisher_confirm(connection->publisher, sender_numbered(session->number), patience_deadline(patience)) ==
            ZJMS_OK) {
            published = MIN(published, self->published);
            self->published -= published;
            self->accepted += published;
        } else {
            self->has_live_copies = true;
            err = ZJMS_EINDOUBT;
        }
    }
    uint64_t unconfirmed = collect(session);
    if (unconfirmed > 0)
        err = error_set(ZJMS_EINDOUBT,
                        "%llu non-persistent messages are unconfirmed: the dispatcher of %s did not answer",
                        (unsigned long long)unconfirmed, connection->home->path);
    return err;
}

void receipts_keep_trouble(zjms_session_t *session, zjms_err_t err, bool was_told)
{
    receipts_t *self = &session->receipts;
    if (self->trouble && (was_told || !self->trouble_was_told))
        return;
    if (!self->trouble)
        self->trouble = malloc(sizeof *self->trouble);
    if (self->trouble)
        error_save(self->trouble, err);
    self->trouble_was_told = was_told;
}

void receipts_note_trouble(zjms_session_t *session, zjms_err_t err)
{
    receipts_keep_trouble(session, err, connection_report(session->connection, err));
}

zjms_err_t receipts_take_trouble(zjms_session_t *session, bool even_if_told)
{
    receipts_t *self = &session->receipts;
    bool counts = self->trouble && (even_if_told || !self->trouble_was_told);
    zjms_err_t err = counts ? error_restore(self->trouble) : ZJMS_OK;
    free(self->trouble);
    self->trouble = NULL;
    return err;
}

void receipts_lose_link(zjms_session_t *session)
{
    uint64_t unconfirmed = collect(session);
    session->receipts.older.count = session->receipts.newer.count = 0;
    if (unconfirmed > 0)
        receipts_note_trouble(
            session, error_set(ZJMS_EINDOUBT, "%llu non-persistent messages are unconfirmed: the dispatcher went away",
                               (unsigned long long)unconfirmed));
}

static void deduct(receipts_t *self, uint64_t count)
{
    uint64_t from_older = MIN(count, self->older.count);
    self->older.count -= from_older;
    self->newer.count = less_or_zero(self->newer.count, count - from_older);
}

void receipts_refuse(zjms_connection_t *connection, scan_t *fields)
{
    zjms_err_t err = (zjms_err_t)scan_uint_up_to(fields, INT32_MAX);
    slice_t sentence = scan_str(fields);
    slice_t destination = scan_str_or_nil(fields);
    uint64_t count = scan_uint(fields);
    if (fields->failed || err == ZJMS_OK)
        return;
    if (count == 0) {
        connection_report(connection, error_set(err, "%.*s", SLICE_ARGS(sentence)));
        return;
    }
    uint64_t sender = targets_refuse(connection, destination);
    bool was_told = connection_report(connection, error_set(err, "%llu non-persistent messages were not sent: %.*s",
                                                            (unsigned long long)count, SLICE_ARGS(sentence)));
    /* When several sessions send there, each that may have been the one is told. */
    LIST_EACH (zjms_session_t, session, &connection->sessions, link) {
        if (sender == session->number || (sender == TARGET_ANY_SENDER && receipts_are_awaited(session))) {
            collect(session);
            deduct(&session->receipts, count);
            receipts_keep_trouble(session, err, was_told);
        }
    }
}
