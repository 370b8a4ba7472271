#include "client/send/pending_send.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "base/pack.h"
#include "client/send/confirm.h"

#define MAX_PENDING_SEND_BYTES (16 * MIB)
#define UNANSWERED "the dispatcher did not answer in time, so it is unknown whether the message was stored"

static void pending_send_free(block_t *life)
{
    pending_send_t *self = CONTAINER_OF(life, pending_send_t, life);
    buffer_free(&self->messages);
    buffer_free(&self->users);
    free(self);
}

static void pending_send_release(pending_send_t *self)
{
    rpc_channel_t *rpc = &self->sender->scope->rpc;
    if (rpc->batch_owner == self)
        rpc->batch_owner = NULL;
    request_end(&self->request);
    block_release(&self->life);
}

static void pack_again(request_t *request, buffer_t *out)
{
    pending_send_t *self = CONTAINER_OF(request, pending_send_t, request);
    self->batch.messages = buffer_slice(&self->messages);

    pack_uint(out, rpc_oldest_request(request->rpc));
    pack_uint(out, 0);
    batch_pack(out, &self->batch);
    /* A dispatcher that has gone may have published it without storing it, and a publish is never repeated. */
    pack_bool(out, !uid_equals(self->incarnation, request->rpc->incarnation));
}

static void on_answer(request_t *request)
{
    pending_send_t *self = CONTAINER_OF(request, pending_send_t, request);
    if (request->err == ZJMS_OK)
        self->sender->confirms.accepted += self->batch.count;
    if (!self->completion)
        return;
    if (request->err != ZJMS_OK)
        confirms_save_error(self->sender, request_error(request), true);
    condition_signal(&self->sender->pending_sends.worker.work);
}

static bool can_extend(const pending_send_t *self, const outgoing_t *message, const send_callback_t *callback,
                       bool is_answered)
{
    if (self->completion != callback->completion || self->producer != callback->producer ||
        is_answered != (self->request.number != 0))
        return false;
    if (!is_answered)
        return self->messages.size < BATCH_TARGET_SIZE && batch_continues(&self->batch, &message->batch);
    const rpc_channel_t *rpc = self->request.rpc;
    return request_is_pending(&self->request) && rpc->batch_owner == self &&
           frame_writer_continues(rpc->writer, &message->batch);
}

static pending_send_t *pending_send_new(session_sender_t *sender, const batch_t *batch, const send_callback_t *callback,
                                        bool is_answered)
{
    slice_t destination = batch->envelope.destination;
    pending_send_t *self = malloc(sizeof *self + destination.size);
    if (!self)
        return NULL;
    *self = (pending_send_t){
        .sender = sender, .completion = callback->completion, .producer = callback->producer, .batch = *batch};
    block_init(&self->life, pending_send_free);
    memcpy(self->destination, destination.data, destination.size);
    self->batch.envelope.destination.data = self->destination;
    self->batch.count = 0;
    self->deadline_ms = MAX(time_after(batch->born_ms, callback->timeout_ms), batch->born_ms + REPLY_GRACE_MS);
    if (is_answered) {
        request_begin(&self->request, &sender->scope->rpc, VERB_SEND, 4, ON_LOSS_RESOLVE);
        self->incarnation = sender->scope->rpc.incarnation;
        self->request.pack = pack_again;
        self->request.on_answer = on_answer;
        request_enlist(&self->request);
    }
    return self;
}

zjms_err_t pending_send_reserve(session_sender_t *sender, const outgoing_t *message, size_t size,
                                const send_callback_t *callback, bool is_answered, pending_send_t **self_p)
{
    pending_send_t *self = sender->pending_sends.open;
    if (!self || !can_extend(self, message, callback, is_answered))
        self = pending_send_new(sender, &message->batch, callback, is_answered);
    if (!self)
        return error_no_memory();
    if (!buffer_reserve(&self->messages, size) || (self->completion && !buffer_reserve(&self->users, sizeof(void *)))) {
        self->messages.failed = self->users.failed = false;
        pending_send_cancel(self);
        return error_no_memory();
    }
    *self_p = self;
    return ZJMS_OK;
}

void pending_send_cancel(pending_send_t *self)
{
    if (self && self->batch.count == 0)
        pending_send_release(self);
}

static void enlist(pending_send_t *self)
{
    pending_sends_t *pending_sends = &self->sender->pending_sends;
    /* Wake an idle thread even if this send has no reply yet, so that the thread reads the reply itself. */
    if (list_is_empty(&pending_sends->list))
        condition_signal(&pending_sends->worker.work);
    list_append(&pending_sends->list, &self->link);
    pending_sends->issued++;
    pending_sends->bytes += sizeof *self;
}

void pending_send_add(pending_send_t *self, const outgoing_t *message, void *user)
{
    size_t size_before = self->messages.size;
    message_pack(message->message, &self->messages);
    self->batch.count++;
    if (!self->completion)
        return;
    pending_sends_t *pending_sends = &self->sender->pending_sends;
    buffer_append(&self->users, (const void *)&user, sizeof user);
    pending_sends->bytes += self->messages.size - size_before;
    if (self->batch.count > 1)
        return;
    enlist(self);
    pending_sends->open = self;
}

zjms_err_t pending_send_await(pending_send_t *self, const deadline_t *deadline)
{
    zjms_err_t err = request_await(&self->request, deadline);
    pending_send_release(self);
    return err;
}

/* Run the callback of each message. The mutex is not held. */
static void call_back(pending_send_t *self, const char *detail)
{
    arrival_t arrival = {.block = &self->life,
                         .envelope = self->batch.envelope,
                         .delivery_count = 1,
                         .expires_ms = self->batch.expires_ms,
                         .due_ms = self->batch.due_ms};
    scan_t messages = scan_of(buffer_slice(&self->messages));
    for (; arrival.index < self->batch.count; arrival.index++) {
        void *user;
        memcpy((void *)&user, self->users.data + arrival.index * sizeof user, sizeof user);
        zjms_message_t *message = NULL;
        if (encoded_message_scan(&messages, &arrival.encoded))
            message_new_received(&arrival, &message);
        self->completion(message, self->request.err, detail, user);
        zjms_message_destroy(&message);
    }
}

/* Finish an async call, and store its outcome in the entry. */
static void finish_async_call(pending_send_t *self)
{
    const async_call_t *async_call = &self->async_call;
    deadline_t deadline = scope_request_deadline(self->sender->scope, self->sender->guard);
    if (self->is_given_up && request_is_pending(async_call->request))
        deadline.at_ms = deadline.started_ms;
    zjms_err_t err = self->request.err = async_call->finish(async_call->request, &deadline);
    if (err == ZJMS_OK)
        return;
    self->request.detail = slice_of(zjms_error_detail());
    if (async_call->done)
        confirms_save_error(self->sender, err, true);
    else
        confirms_report_error(self->sender, err);
}

static void complete(session_sender_t *sender, pending_send_t *self)
{
    pending_sends_t *pending_sends = &sender->pending_sends;
    if (self->async_call.request)
        finish_async_call(self);
    char detail[ERROR_DETAIL_SIZE];
    snprintf(detail, sizeof detail, "%.*s", SLICE_ARGS(self->request.detail));
    if (pending_sends->open == self)
        pending_sends->open = NULL;
    pending_sends->current_producer = self->producer;
    worker_begin_callback(&pending_sends->worker, sender->scope->reactor);
    if (self->async_call.done)
        self->async_call.done(self->request.err, detail, self->async_call.user);
    call_back(self, detail);
    worker_end_callback(&pending_sends->worker, sender->scope->reactor);
    list_remove(&self->link);
    pending_sends->completed++;
    pending_sends->bytes -= sizeof *self + self->messages.size;
    pending_send_release(self);
    condition_signal(&sender->guard->changed);
}

static bool is_awaited(const pending_send_t *self)
{
    const request_t *call_request = self->async_call.request;
    return call_request ? request_is_pending(call_request) && !self->is_given_up : request_is_pending(&self->request);
}

static void stop_awaiting(pending_send_t *self)
{
    self->is_given_up = true;
    if (self->async_call.request)
        condition_signal(&self->sender->pending_sends.worker.work);
    else
        request_fail(&self->request, ZJMS_EINDOUBT, UNANSWERED);
}

static void give_up(session_sender_t *sender, uint64_t pending_send_count)
{
    uint64_t unconfirmed = 0;
    LIST_EACH (pending_send_t, pending, &sender->pending_sends.list, link) {
        if (pending_send_count-- == 0)
            break;
        if (!is_awaited(pending))
            continue;
        unconfirmed += pending->batch.count;
        stop_awaiting(pending);
    }
    if (unconfirmed > 0)
        confirms_save_error(sender,
                            error_set(ZJMS_EINDOUBT,
                                      "%llu persistent messages are unconfirmed: the dispatcher of %s did not answer",
                                      (unsigned long long)unconfirmed, scope_place(sender->scope)),
                            false);
}

static void *thread_main(void *user)
{
    session_sender_t *sender = user;
    scope_t *scope = sender->scope;
    pending_sends_t *pending_sends = &sender->pending_sends;
    reactor_lock(scope->reactor);
    while (!pending_sends->worker.is_stopping) {
        pending_send_t *first = LIST_FRONT(&pending_sends->list, pending_send_t, link);
        if (!first)
            worker_wait(&pending_sends->worker, scope->reactor, NULL, NEVER);
        else if (!is_awaited(first))
            complete(sender, first);
        else if (!worker_wait(&pending_sends->worker, scope->reactor, rpc_socket(&scope->rpc), first->deadline_ms) &&
                 is_awaited(first))
            stop_awaiting(first);
    }
    reactor_unlock(scope->reactor);
    return NULL;
}

bool pending_sends_have_space(const session_sender_t *sender)
{
    const pending_sends_t *pending_sends = &sender->pending_sends;
    return pending_sends->worker.is_started &&
           (pending_sends->bytes < MAX_PENDING_SEND_BYTES || worker_is_caller(&pending_sends->worker));
}

zjms_err_t pending_sends_await_space(session_sender_t *sender, const deadline_t *deadline)
{
    pending_sends_t *pending_sends = &sender->pending_sends;
    zjms_err_t err = worker_start(&pending_sends->worker, "zjms-callbacks", thread_main, sender);
    if (err != ZJMS_OK)
        return err;
    while (!pending_sends_have_space(sender) && !deadline_is_cancelled(deadline) && deadline_wait(deadline, NULL))
        ;
    if (deadline_is_cancelled(deadline))
        return error_closed_while_waiting();
    if (pending_sends_have_space(sender))
        return ZJMS_OK;
    if (!sender->scope->rpc.is_ready && sender->scope->rpc.was_ready)
        return rpc_explain_outage(&sender->scope->rpc);
    return error_set(ZJMS_EFULL,
                     "%zu bytes of earlier asynchronous sends are still waiting for the disk or for their callbacks",
                     pending_sends->bytes);
}

zjms_err_t pending_sends_reserve_call(session_sender_t *sender)
{
    pending_sends_t *pending_sends = &sender->pending_sends;
    if (!pending_sends->spare && !(pending_sends->spare = malloc(sizeof *pending_sends->spare)))
        return error_no_memory();
    return worker_start(&pending_sends->worker, "zjms-callbacks", thread_main, sender);
}

void pending_sends_add_call(session_sender_t *sender, async_call_t async_call)
{
    if (!async_call.request && !async_call.done)
        return;
    pending_sends_t *pending_sends = &sender->pending_sends;
    pending_send_t *self = pending_sends->spare;
    pending_sends->spare = pending_sends->open = NULL;
    *self = (pending_send_t){.sender = sender,
                             .async_call = async_call,
                             .deadline_ms = scope_request_deadline(sender->scope, sender->guard).at_ms};
    block_init(&self->life, pending_send_free);
    if (async_call.request)
        async_call.request->waiter = &pending_sends->worker.work;
    enlist(self);
}

void pending_sends_drain(session_sender_t *sender, const deadline_t *deadline)
{
    pending_sends_t *pending_sends = &sender->pending_sends;
    uint64_t issued = pending_sends->issued;
    while (pending_sends->completed < issued && deadline_wait(deadline, NULL))
        ;
    give_up(sender, less_or_zero(issued, pending_sends->completed));
    while (pending_sends->completed < issued)
        close_guard_wait(sender->guard);
}
