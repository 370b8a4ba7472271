#include "client/send/confirm.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "base/pack.h"
#include "client/send/send_route.h"

enum { CHECKPOINT_DELAY_MS = 100 };

static void collect_window(session_sender_t *sender, confirm_window_t *window)
{
    if (window->request > sender->scope->rpc.last_answered)
        return;
    sender->confirms.accepted += window->count;
    window->count = 0;
}

/* Count the confirmed windows as accepted, and return how many messages are still unconfirmed. */
static uint64_t collect(session_sender_t *sender)
{
    confirms_t *self = &sender->confirms;
    collect_window(sender, &self->older);
    collect_window(sender, &self->newer);
    return self->older.count + self->newer.count;
}

/* Get an idle sender's messages confirmed. Otherwise a dispatcher restart would report old messages as in doubt. */
static void send_checkpoint(void *user)
{
    rpc_channel_t *rpc = user;
    if (!rpc->is_ready)
        return;
    request_end(&rpc->checkpoint);
    pack_uint(request_begin(&rpc->checkpoint, rpc, VERB_SYNC, 1, ON_LOSS_FAIL), SYNC_SENDS);
    rpc->checkpoint.on_answer = request_end;
    request_send(&rpc->checkpoint);
}

void confirms_start_window(session_sender_t *sender)
{
    confirms_t *self = &sender->confirms;
    rpc_channel_t *rpc = &sender->scope->rpc;
    if (!reactor_timer_is_running(&rpc->checkpoint_timer)) {
        rpc->checkpoint_timer = (reactor_timer_t){.fire = send_checkpoint, .user = rpc};
        reactor_start_timer(sender->scope->reactor, &rpc->checkpoint_timer, clock_boot_ms() + CHECKPOINT_DELAY_MS);
    }
    collect(sender);
    /* If the older window is still in use, the newer one is extended instead. That only delays its confirmation. */
    if (self->older.count == 0) {
        self->older = self->newer;
        self->newer.count = 0;
    }
    self->newer.request = rpc->next_number;
}

bool confirms_are_awaited(session_sender_t *sender)
{
    return collect(sender) > 0;
}

static zjms_err_t await_sync(rpc_channel_t *rpc, sync_scope_t scope, const deadline_t *deadline)
{
    request_t sync;
    pack_uint(request_begin(&sync, rpc, VERB_SYNC, 1, ON_LOSS_FAIL), scope);
    zjms_err_t err = request_send(&sync);
    if (err == ZJMS_OK)
        err = request_await(&sync, deadline);
    request_end(&sync);
    return err;
}

zjms_err_t confirms_sync(rpc_channel_t *rpc, const deadline_t *deadline)
{
    return await_sync(rpc, SYNC_ALL, deadline);
}

zjms_err_t confirms_confirm(session_sender_t *sender, const deadline_t *deadline, bool also_live)
{
    confirms_t *self = &sender->confirms;
    scope_t *scope = sender->scope;
    if (confirms_are_awaited(sender))
        await_sync(&scope->rpc, SYNC_SENDS, deadline);
    zjms_err_t err = ZJMS_OK;
    uint64_t published = self->published;
    if (also_live && (published > 0 || self->has_live_copies) && !scope->is_exiting) {
        self->has_live_copies = false;
        if (!sender->routes->publisher || publisher_confirm(sender->routes->publisher, sender_numbered(sender->number),
                                                            deadline_effective_ms(deadline)) == ZJMS_OK) {
            published = MIN(published, self->published);
            self->published -= published;
            self->accepted += published;
        } else {
            self->has_live_copies = true;
            err = ZJMS_EINDOUBT;
        }
    }
    uint64_t unconfirmed = collect(sender);
    if (unconfirmed > 0)
        err = error_set(ZJMS_EINDOUBT,
                        "%llu non-persistent messages are unconfirmed: the dispatcher of %s did not answer",
                        (unsigned long long)unconfirmed, scope_place(scope));
    return err;
}

void confirms_save_error(session_sender_t *sender, zjms_err_t err, bool was_reported)
{
    confirms_t *self = &sender->confirms;
    if (self->error && (was_reported || !self->error_was_reported))
        return;
    if (!self->error)
        self->error = malloc(sizeof *self->error);
    if (self->error)
        error_save(self->error, err);
    self->error_was_reported = was_reported;
}

void confirms_report_error(session_sender_t *sender, zjms_err_t err)
{
    confirms_save_error(sender, err, exceptions_report(sender->scope, err));
}

zjms_err_t confirms_take_error(session_sender_t *sender, bool even_if_reported)
{
    confirms_t *self = &sender->confirms;
    bool counts = self->error && (even_if_reported || !self->error_was_reported);
    zjms_err_t err = counts ? error_restore(self->error) : ZJMS_OK;
    free(self->error);
    self->error = NULL;
    return err;
}

void confirms_lose_link(session_sender_t *sender)
{
    uint64_t unconfirmed = collect(sender);
    sender->confirms.older.count = sender->confirms.newer.count = 0;
    if (unconfirmed > 0)
        confirms_report_error(
            sender, error_set(ZJMS_EINDOUBT, "%llu non-persistent messages are unconfirmed: the dispatcher went away",
                              (unsigned long long)unconfirmed));
}

static void deduct(confirms_t *self, uint64_t count)
{
    uint64_t from_older = MIN(count, self->older.count);
    self->older.count -= from_older;
    self->newer.count = less_or_zero(self->newer.count, count - from_older);
}

bool confirms_read_refusal(send_routes_t *routes, scan_t *fields, refusal_t *refusal)
{
    zjms_err_t err = (zjms_err_t)scan_uint_up_to(fields, INT32_MAX);
    slice_t sentence = scan_str(fields);
    slice_t destination = scan_str_or_nil(fields);
    uint64_t count = scan_uint(fields);
    if (fields->failed || err == ZJMS_OK)
        return false;
    if (count == 0) {
        exceptions_report(routes->scope, error_set(err, "%.*s", SLICE_ARGS(sentence)));
        return false;
    }
    *refusal = (refusal_t){.err = err, .count = count, .sender_number = send_routes_refuse(routes, destination)};
    refusal->was_reported =
        exceptions_report(routes->scope, error_set(err, "%llu non-persistent messages were not sent: %.*s",
                                                   (unsigned long long)count, SLICE_ARGS(sentence)));
    return true;
}

void confirms_apply_refusal(session_sender_t *sender, const refusal_t *refusal)
{
    if (refusal->sender_number == sender->number ||
        (refusal->sender_number == SEND_ROUTE_ANY_SENDER && confirms_are_awaited(sender))) {
        collect(sender);
        deduct(&sender->confirms, refusal->count);
        confirms_save_error(sender, refusal->err, refusal->was_reported);
    }
}
