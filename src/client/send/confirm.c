#include "client/send/confirm.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "client/send/send_route.h"

enum { CHECKPOINT_DELAY_MS = 100 };

static void collect_window(zjms_session_t *session, confirm_window_t *window)
{
    if (window->request > session->connection->rpc.last_answered)
        return;
    session->confirms.accepted += window->count;
    window->count = 0;
}

/* Count what has been answered as accepted, and return how many remain. */
static uint64_t collect(zjms_session_t *session)
{
    confirms_t *self = &session->confirms;
    collect_window(session, &self->older);
    collect_window(session, &self->newer);
    return self->older.count + self->newer.count;
}

/* Or a restart on another day would cast doubt on messages that were delivered long ago. */
static void send_checkpoint(void *user)
{
    rpc_channel_t *rpc = user;
    if (!rpc->is_ready)
        return;
    request_end(&rpc->checkpoint);
    request_begin(&rpc->checkpoint, rpc, VERB_SYNC, 0, ON_LOSS_FAIL);
    rpc->checkpoint.on_answer = request_end;
    request_send(&rpc->checkpoint);
}

void confirms_start_window(zjms_session_t *session)
{
    confirms_t *self = &session->confirms;
    rpc_channel_t *rpc = &session->connection->rpc;
    if (!reactor_timer_is_running(&rpc->checkpoint_timer)) {
        rpc->checkpoint_timer = (reactor_timer_t){.fire = send_checkpoint, .user = rpc};
        reactor_start_timer(session->connection->reactor, &rpc->checkpoint_timer,
                            clock_boot_ms() + CHECKPOINT_DELAY_MS);
    }
    collect(session);
    /* Otherwise the newer group is carried into the next, which only delays its confirmation. */
    if (self->older.count == 0) {
        self->older = self->newer;
        self->newer.count = 0;
    }
    self->newer.request = rpc->next_number;
}

bool confirms_are_awaited(zjms_session_t *session)
{
    return collect(session) > 0;
}

zjms_err_t confirms_sync(rpc_channel_t *rpc, const deadline_t *deadline)
{
    request_t sync;
    request_begin(&sync, rpc, VERB_SYNC, 0, ON_LOSS_FAIL);
    zjms_err_t err = request_send(&sync);
    if (err == ZJMS_OK)
        err = request_await(&sync, deadline);
    request_end(&sync);
    return err;
}

zjms_err_t confirms_confirm(zjms_session_t *session, const deadline_t *deadline, bool also_live)
{
    confirms_t *self = &session->confirms;
    zjms_connection_t *connection = session->connection;
    if (confirms_are_awaited(session))
        confirms_sync(&connection->rpc, deadline);
    zjms_err_t err = ZJMS_OK;
    uint64_t published = self->published;
    if (also_live && (published > 0 || self->has_live_copies) && !connection->is_exiting) {
        self->has_live_copies = false;
        if (publisher_confirm(connection->publisher, sender_numbered(session->number),
                              deadline_effective_ms(deadline)) == ZJMS_OK) {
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

void confirms_save_error(zjms_session_t *session, zjms_err_t err, bool was_reported)
{
    confirms_t *self = &session->confirms;
    if (self->error && (was_reported || !self->error_was_reported))
        return;
    if (!self->error)
        self->error = malloc(sizeof *self->error);
    if (self->error)
        error_save(self->error, err);
    self->error_was_reported = was_reported;
}

void confirms_report_error(zjms_session_t *session, zjms_err_t err)
{
    confirms_save_error(session, err, connection_report(session->connection, err));
}

zjms_err_t confirms_take_error(zjms_session_t *session, bool even_if_reported)
{
    confirms_t *self = &session->confirms;
    bool counts = self->error && (even_if_reported || !self->error_was_reported);
    zjms_err_t err = counts ? error_restore(self->error) : ZJMS_OK;
    free(self->error);
    self->error = NULL;
    return err;
}

void confirms_lose_link(zjms_session_t *session)
{
    uint64_t unconfirmed = collect(session);
    session->confirms.older.count = session->confirms.newer.count = 0;
    if (unconfirmed > 0)
        confirms_report_error(
            session, error_set(ZJMS_EINDOUBT, "%llu non-persistent messages are unconfirmed: the dispatcher went away",
                               (unsigned long long)unconfirmed));
}

static void deduct(confirms_t *self, uint64_t count)
{
    uint64_t from_older = MIN(count, self->older.count);
    self->older.count -= from_older;
    self->newer.count = less_or_zero(self->newer.count, count - from_older);
}

void confirms_refuse(zjms_connection_t *connection, scan_t *fields)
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
    uint64_t sender = send_routes_refuse(connection, destination);
    bool was_reported = connection_report(connection, error_set(err, "%llu non-persistent messages were not sent: %.*s",
                                                                (unsigned long long)count, SLICE_ARGS(sentence)));
    /* When several sessions send there, each that may have been the one is told. */
    LIST_EACH (zjms_session_t, session, &connection->sessions, link) {
        if (sender == session->number || (sender == SEND_ROUTE_ANY_SENDER && confirms_are_awaited(session))) {
            collect(session);
            deduct(&session->confirms, count);
            confirms_save_error(session, err, was_reported);
        }
    }
}
