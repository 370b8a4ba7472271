#include "client/rpc/rpc_channel.h"

#include "base/numbers.h"
#include "base/pack.h"
#include "client/rpc/greeting.h"
#include "client/rpc/scope.h"

static void on_up(void *user)
{
    greeting_begin(user);
}

static void on_rejected(void *user)
{
    rpc_channel_t *self = user;
    self->handlers->on_change(self->user);
}

static void on_down(void *user)
{
    rpc_channel_t *self = user;
    scope_t *scope = self->scope;
    if (self->is_ready && self->is_needed)
        reactor_start_timer(scope->reactor, &self->outage,
                            time_after(clock_boot_ms(), scope->settings->connect_timeout_ms));
    if (self->is_ready)
        self->lost_ms = clock_boot_ms();
    self->is_ready = false;
    reactor_stop_timer(&self->heartbeat);
    self->handlers->on_down(self->user);
    LIST_EACH (request_t, request, &self->requests, link) {
        if (request->on_loss != ON_LOSS_FAIL)
            continue;
        request->is_lost = true;
        request_fail(request, ZJMS_EINDOUBT, "the dispatcher went away before it answered");
    }
    self->hello.err = ZJMS_OK;
    self->handlers->on_change(self->user);
}

static void on_reply(rpc_channel_t *self, command_t *reply, block_t *block)
{
    self->last_answered = MAX(self->last_answered, reply->request);
    LIST_EACH (request_t, request, &self->requests, link) {
        if (request->number != reply->request)
            continue;
        /*
         * This avoids reply_scan, which would overwrite this thread's error detail with that of another thread's
         * request.
         */
        zjms_err_t err = (zjms_err_t)scan_uint_up_to(&reply->fields, INT32_MAX);
        slice_t detail = err == ZJMS_OK ? (slice_t){0} : scan_str(&reply->fields);
        request->frame = block_retain(block);
        request->answered_by = self->hello.number;
        request->results = reply->fields;
        if (reply->fields.failed)
            request_fail(request, ZJMS_EPROTOCOL, "the dispatcher's reply is malformed");
        else
            request_answer(request, err, detail);
        return;
    }
}

static void on_reconfigured(rpc_channel_t *self, scan_t *fields)
{
    uint64_t max_message_size = scan_uint(fields);
    if (!fields->failed)
        self->max_message_size = max_message_size;
    self->handlers->on_credit_void(self->user);
}

/* A send holds the mutex until it has written its message, so this follows every message that was sent before. */
static void answer_flush(rpc_channel_t *self, uint64_t number)
{
    if (!self->is_ready)
        return;
    pack_uint(rpc_command(self, VERB_FLUSHED, 1), number);
    frame_writer_flush(self->writer);
}

static void on_frame(void *user, slice_t frame, block_t *block)
{
    rpc_channel_t *self = user;
    scan_t commands = scan_of(frame);
    command_t command;
    while (scan_more(&commands) && command_scan(&commands, &command)) {
        switch (command.verb) {
        case VERB_REPLY:
            on_reply(self, &command, block);
            break;
        case VERB_DELIVER:
            self->handlers->on_deliver(self->user, &command.fields, block);
            break;
        case VERB_RELAYED:
            self->handlers->on_relayed(self->user, &command.fields);
            break;
        case VERB_FULL:
            self->handlers->on_credit_void(self->user);
            break;
        case VERB_ENDED:
            self->handlers->on_ended(self->user, &command.fields);
            break;
        case VERB_FLUSH:
            answer_flush(self, scan_uint(&command.fields));
            break;
        case VERB_REFUSED:
            self->handlers->on_refused(self->user, &command.fields);
            break;
        case VERB_RECONFIGURED:
            on_reconfigured(self, &command.fields);
            break;
        case VERB_RECALL:
            self->handlers->on_recall(self->user, &command.fields);
            break;
        case VERB_CLOCK:
            greeting_read_clock(self, &command.fields);
            break;
        case VERB_CLOSED:
            greeting_give_up(self, reply_scan(&command.fields));
            break;
        default: /* a verb from a later version */
            break;
        }
    }
    if (commands.failed)
        exceptions_report(self->scope, error_set(ZJMS_EPROTOCOL, "the dispatcher sent a malformed frame"));
}

static void on_outage(void *user)
{
    rpc_channel_t *self = user;
    zjms_err_t err = rpc_explain_outage(self);
    exceptions_report(self->scope, error_set(err, "%s; the connection keeps trying", zjms_error_detail()));
}

void rpc_init(rpc_channel_t *self, scope_t *scope, const rpc_handlers_t *handlers, void *user)
{
    *self = (rpc_channel_t){.scope = scope,
                            .handlers = handlers,
                            .user = user,
                            .next_number = 1,
                            .outage = {.fire = on_outage, .user = self}};
    list_init(&self->requests);
}

static zjms_err_t dial(rpc_channel_t *self)
{
    static const uplink_handlers_t handlers = {
        .on_up = on_up, .on_frame = on_frame, .on_down = on_down, .on_rejected = on_rejected};
    if (self->uplink)
        return ZJMS_OK;
    zjms_err_t err = self->scope->transport->dial(self->scope, &handlers, self, &self->uplink);
    if (err == ZJMS_OK)
        self->writer = uplink_writer(self->uplink);
    return err;
}

zjms_err_t rpc_open(rpc_channel_t *self)
{
    self->is_needed = self->scope->is_used = true;
    return dial(self);
}

void rpc_close(rpc_channel_t *self)
{
    self->is_ready = false;
    reactor_stop_timer(&self->outage);
    reactor_stop_timer(&self->checkpoint_timer);
    reactor_stop_timer(&self->heartbeat);
    request_end(&self->hello);
    self->hello.err = ZJMS_OK;
    while (!list_is_empty(&self->requests))
        request_fail(LIST_FRONT(&self->requests, request_t, link), ZJMS_EINDOUBT,
                     "the connection was closed before the dispatcher answered");
    uplink_destroy(&self->uplink);
    self->writer = NULL;
}

zjms_err_t rpc_explain_outage(rpc_channel_t *self)
{
    reactor_stop_timer(&self->outage); /* the caller gets the error, so the exception listener need not */
    if (self->refusal.code != ZJMS_OK)
        return error_restore(&self->refusal);
    if (self->hello.err != ZJMS_OK)
        return request_error(&self->hello);
    return self->scope->transport->explain_outage(self->scope);
}

static bool is_hopeless(const rpc_channel_t *self)
{
    return self->hello.err != ZJMS_OK || self->refusal.code != ZJMS_OK ||
           (!self->was_ready && self->uplink && uplink_is_rejected(self->uplink));
}

zjms_err_t rpc_await_optional(rpc_channel_t *self, const deadline_t *deadline)
{
    zjms_err_t err = dial(self);
    if (err != ZJMS_OK || self->is_ready)
        return err;
    deadline_t graced = *deadline;
    if (scope_may_have_dispatcher(self->scope))
        graced = deadline_at_least(graced, deadline->started_ms + REPLY_GRACE_MS);
    while (!self->is_ready && !is_hopeless(self) && !deadline_is_cancelled(deadline) &&
           deadline_wait(&graced, rpc_socket(self)))
        ;
    if (deadline_is_cancelled(deadline))
        return error_closed_while_waiting();
    return self->is_ready ? ZJMS_OK : rpc_explain_outage(self);
}

zjms_err_t rpc_await(rpc_channel_t *self, const deadline_t *deadline)
{
    zjms_err_t err = rpc_open(self);
    return err != ZJMS_OK ? err : rpc_await_optional(self, deadline);
}

zjms_err_t rpc_connect(rpc_channel_t *self, close_guard_t *guard)
{
    deadline_t deadline = deadline_after(guard, self->scope->settings->connect_timeout_ms);
    return rpc_await(self, &deadline);
}

zjms_err_t rpc_connect_early(rpc_channel_t *self)
{
    deadline_t deadline = deadline_after(&self->scope->guard, self->scope->settings->connect_timeout_ms);
    self->is_needed = true;
    return rpc_await_optional(self, &deadline);
}

uint64_t rpc_oldest_request(const rpc_channel_t *self)
{
    LIST_EACH (const request_t, request, &self->requests, link) {
        if (request->on_loss == ON_LOSS_RESOLVE || request->verb == VERB_XA)
            return request->number;
    }
    return self->next_number;
}

buffer_t *rpc_command(rpc_channel_t *self, verb_t verb, uint32_t field_count)
{
    rpc_write_reports(self);
    buffer_t *out = frame_writer_bytes(self->writer);
    command_pack(out, verb, 0, field_count);
    return out;
}
