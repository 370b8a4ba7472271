/* One request on the RPC channel, from its first write to its reply. rpc_channel.h declares these functions. */
#include "base/numbers.h"
#include "client/rpc/scope.h"

buffer_t *request_begin(request_t *self, rpc_channel_t *rpc, verb_t verb, uint32_t field_count, on_loss_t on_loss)
{
    *self = (request_t){.rpc = rpc, .verb = verb, .field_count = field_count, .on_loss = on_loss};
    return &self->fields;
}

static void count_attempt(request_t *self)
{
    if (self->attempts++ == 0)
        self->written_ms = clock_boot_ms();
}

zjms_err_t request_write(request_t *self)
{
    rpc_write_reports(self->rpc);
    buffer_t *out = frame_writer_bytes(self->rpc->writer);
    command_pack(out, self->verb, self->number, self->field_count);
    if (self->pack)
        self->pack(self, out);
    else
        buffer_append(out, self->fields.data, self->fields.size);
    zjms_err_t err = frame_writer_flush(self->rpc->writer);
    if (err == ZJMS_OK)
        count_attempt(self);
    return err;
}

zjms_err_t request_send(request_t *self)
{
    if (self->fields.failed)
        return error_no_memory();
    self->number = self->rpc->next_number++;
    bool is_writable = self->rpc->is_ready || self == &self->rpc->hello;
    zjms_err_t err = is_writable ? request_write(self) : ZJMS_OK;
    if (err == ZJMS_OK)
        list_append(&self->rpc->requests, &self->link);
    return err;
}

void request_enlist(request_t *self)
{
    self->number = self->rpc->next_number++;
    count_attempt(self);
    list_append(&self->rpc->requests, &self->link);
}

void request_answer(request_t *self, zjms_err_t err, slice_t detail)
{
    list_remove(&self->link);
    self->err = err;
    self->detail = detail;
    if (self->waiter)
        condition_signal(self->waiter);
    if (self->on_answer)
        self->on_answer(self);
}

void request_fail(request_t *self, zjms_err_t err, const char *detail)
{
    request_answer(self, err, slice_of(detail));
}

zjms_err_t request_error(const request_t *self)
{
    return self->err == ZJMS_OK ? ZJMS_OK : error_set(self->err, "%.*s", SLICE_ARGS(self->detail));
}

zjms_err_t request_check_results(const request_t *self)
{
    return self->results.failed ? error_set(ZJMS_EPROTOCOL, "the dispatcher's reply is malformed") : ZJMS_OK;
}

zjms_err_t request_await(request_t *self, const deadline_t *deadline)
{
    rpc_channel_t *rpc = self->rpc;
    self->waiter = &deadline->guard->changed;
    /* A close does not cancel this wait while the dispatcher is connected, so that the caller learns the outcome. */
    while (request_is_pending(self) && (rpc->is_ready || !deadline_is_cancelled(deadline)) &&
           deadline_wait(deadline, rpc_socket(rpc)))
        ;
    self->waiter = NULL;
    if (!request_is_pending(self))
        return request_error(self);
    reactor_stop_timer(&rpc->outage);
    return error_set(ZJMS_EINDOUBT,
                     "the dispatcher of %s %s after %lld ms, so it is unknown whether the request took effect",
                     scope_place(rpc->scope), rpc->is_ready ? "had not answered" : "went away and was not back",
                     (long long)(clock_boot_ms() - deadline->started_ms));
}

zjms_err_t request_call(request_t *self, close_guard_t *guard)
{
    rpc_channel_t *rpc = self->rpc;
    zjms_err_t err = rpc_connect(rpc, guard);
    if (err == ZJMS_OK)
        err = request_send(self);
    if (err != ZJMS_OK)
        return err;
    deadline_t deadline = scope_request_deadline(rpc->scope, guard);
    return request_await(self, &deadline);
}

zjms_err_t request_ask(request_t *self, close_guard_t *guard)
{
    zjms_err_t err = request_call(self, guard);
    if (err != ZJMS_EINDOUBT)
        return err;
    return guard->is_closed ? error_closed_while_waiting() : rpc_explain_outage(self->rpc);
}

void request_end(request_t *self)
{
    list_remove(&self->link);
    buffer_free(&self->fields);
    block_release(self->frame);
    self->frame = NULL;
    self->detail = (slice_t){0};
}
