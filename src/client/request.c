#include "client/connection.h"

#include "base/numbers.h"

buffer_t *request_begin(request_t *self, dialog_t *dialog, verb_t verb, uint32_t field_count, on_loss_t on_loss)
{
    *self = (request_t){.dialog = dialog, .verb = verb, .field_count = field_count, .on_loss = on_loss};
    return &self->fields;
}

zjms_err_t request_write(request_t *self)
{
    buffer_t *out = frame_writer_bytes(self->dialog->writer);
    command_pack(out, self->verb, self->number, self->field_count);
    if (self->pack)
        self->pack(self, out);
    else
        buffer_append(out, self->fields.data, self->fields.size);
    zjms_err_t err = frame_writer_flush(self->dialog->writer);
    if (err == ZJMS_OK)
        self->attempts++;
    return err;
}

zjms_err_t request_send(request_t *self)
{
    if (self->fields.failed)
        return error_no_memory();
    self->number = self->dialog->next_number++;
    bool is_writable = self->dialog->is_ready || self->verb == VERB_HELLO;
    zjms_err_t err = is_writable ? request_write(self) : ZJMS_OK;
    if (err == ZJMS_OK)
        list_append(&self->dialog->requests, &self->link);
    return err;
}

void request_enlist(request_t *self)
{
    self->number = self->dialog->next_number++;
    self->attempts = 1;
    list_append(&self->dialog->requests, &self->link);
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

zjms_err_t request_await(request_t *self, const patience_t *patience)
{
    dialog_t *dialog = self->dialog;
    self->waiter = &patience->gate->changed;
    /* Closing lets a running dispatcher answer, so that the caller learns the truth. */
    while (request_is_pending(self) && (dialog->is_ready || !patience_is_cancelled(patience)) &&
           dialog_wait_for_reply(dialog, patience))
        ;
    self->waiter = NULL;
    if (!request_is_pending(self))
        return request_error(self);
    reactor_stop_timer(&dialog->absence);
    return error_set(ZJMS_EINDOUBT, "the dispatcher of %s %s after %lld ms, so it is unknown whether this was done",
                     dialog->connection->home->path,
                     dialog->is_ready ? "had not answered" : "went away and was not back",
                     (long long)(clock_boot_ms() - patience->started_ms));
}

zjms_err_t request_call(request_t *self, gate_t *gate)
{
    dialog_t *dialog = self->dialog;
    zjms_err_t err = dialog_connect(dialog, gate);
    if (err == ZJMS_OK)
        err = request_send(self);
    if (err != ZJMS_OK)
        return err;
    patience_t patience = patience_for(gate, dialog->connection->settings->send_timeout_ms);
    patience = patience_at_least(patience, patience.started_ms + ANSWER_GRACE_MS);
    return request_await(self, &patience);
}

zjms_err_t request_ask(request_t *self, gate_t *gate)
{
    zjms_err_t err = request_call(self, gate);
    if (err != ZJMS_EINDOUBT)
        return err;
    return gate->is_closed ? error_closed_while_waiting() : dialog_explain_absence(self->dialog);
}

void request_end(request_t *self)
{
    list_remove(&self->link);
    buffer_free(&self->fields);
    block_release(self->frame);
    self->frame = NULL;
    self->detail = (slice_t){0};
}
