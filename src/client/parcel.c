#include "client/parcel.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "base/pack.h"
#include "client/receipt.h"

#define MAX_PARCEL_BYTES (16 * MIB)
#define UNANSWERED "the dispatcher did not answer in time, so it is unknown whether the message was stored"

static void parcel_free(block_t *life)
{
    parcel_t *self = CONTAINER_OF(life, parcel_t, life);
    buffer_free(&self->messages);
    buffer_free(&self->users);
    free(self);
}

static void parcel_release(parcel_t *self)
{
    dialog_t *dialog = &self->session->connection->dialog;
    if (dialog->run_owner == self)
        dialog->run_owner = NULL;
    request_end(&self->request);
    block_release(&self->life);
}

static void pack_again(request_t *request, buffer_t *out)
{
    parcel_t *self = CONTAINER_OF(request, parcel_t, request);
    self->batch.messages = buffer_slice(&self->messages);

    pack_uint(out, dialog_floor(request->dialog));
    pack_uint(out, 0);
    batch_pack(out, &self->batch);
}

static void on_answer(request_t *request)
{
    parcel_t *self = CONTAINER_OF(request, parcel_t, request);
    if (request->err == ZJMS_OK)
        self->session->receipts.accepted += self->batch.count;
    if (!self->completion)
        return;
    if (request->err != ZJMS_OK)
        receipts_keep_trouble(self->session, request_error(request), true);
    condition_signal(&self->session->parcels.worker.work);
}

static bool can_extend(const parcel_t *self, const outgoing_t *message, const sender_t *sender, bool is_answered)
{
    if (self->completion != sender->completion || self->producer != sender->producer ||
        is_answered != (self->request.number != 0))
        return false;
    if (!is_answered)
        return self->messages.size < BATCH_TARGET_SIZE && batch_continues(&self->batch, &message->batch);
    const dialog_t *dialog = self->request.dialog;
    return request_is_pending(&self->request) && dialog->run_owner == self &&
           frame_writer_continues(dialog->writer, &message->batch);
}

static parcel_t *parcel_new(zjms_session_t *session, const batch_t *batch, const sender_t *sender, bool is_answered)
{
    slice_t destination = batch->envelope.destination;
    parcel_t *self = malloc(sizeof *self + destination.size);
    if (!self)
        return NULL;
    *self =
        (parcel_t){.session = session, .completion = sender->completion, .producer = sender->producer, .batch = *batch};
    block_init(&self->life, parcel_free);
    memcpy(self->destination, destination.data, destination.size);
    self->batch.envelope.destination.data = self->destination;
    self->batch.count = 0;
    self->deadline_ms = MAX(time_after(batch->born_ms, sender->timeout_ms), batch->born_ms + ANSWER_GRACE_MS);
    if (is_answered) {
        request_begin(&self->request, &session->connection->dialog, VERB_SEND, 3, ON_LOSS_RESOLVE);
        self->request.pack = pack_again;
        self->request.on_answer = on_answer;
        request_enlist(&self->request);
    }
    return self;
}

zjms_err_t parcel_reserve(zjms_session_t *session, const outgoing_t *message, size_t size, const sender_t *sender,
                          bool is_answered, parcel_t **self_p)
{
    parcel_t *self = session->parcels.open;
    if (!self || !can_extend(self, message, sender, is_answered))
        self = parcel_new(session, &message->batch, sender, is_answered);
    if (!self)
        return error_no_memory();
    if (!buffer_reserve(&self->messages, size) || (self->completion && !buffer_reserve(&self->users, sizeof(void *)))) {
        self->messages.failed = self->users.failed = false;
        parcel_cancel(self);
        return error_no_memory();
    }
    *self_p = self;
    return ZJMS_OK;
}

void parcel_cancel(parcel_t *self)
{
    if (self && self->batch.count == 0)
        parcel_release(self);
}

static void enlist(parcel_t *self)
{
    parcels_t *parcels = &self->session->parcels;
    /* The thread needs waking when it was idle, even for a parcel that must wait: it then reads the answer itself. */
    if (list_is_empty(&parcels->list))
        condition_signal(&parcels->worker.work);
    list_append(&parcels->list, &self->link);
    parcels->issued++;
    parcels->bytes += sizeof *self;
}

void parcel_add(parcel_t *self, const outgoing_t *message, void *user)
{
    size_t size_before = self->messages.size;
    message_pack(message->message, &self->messages);
    self->batch.count++;
    if (!self->completion)
        return;
    parcels_t *parcels = &self->session->parcels;
    buffer_append(&self->users, (const void *)&user, sizeof user);
    parcels->bytes += self->messages.size - size_before;
    if (self->batch.count > 1)
        return;
    enlist(self);
    parcels->open = self;
}

zjms_err_t parcel_await(parcel_t *self, const patience_t *patience)
{
    zjms_err_t err = request_await(&self->request, patience);
    parcel_release(self);
    return err;
}

/* Runs without the mutex. */
static void call_back(parcel_t *self, const char *detail)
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

/* Give the parcel its follower's outcome. */
static void finish_follower(parcel_t *self)
{
    const follower_t *follower = &self->follower;
    patience_t patience = session_patience(self->session);
    if (self->is_given_up && request_is_pending(follower->request))
        patience.deadline_ms = patience.started_ms;
    zjms_err_t err = self->request.err = follower->finish(follower->request, &patience);
    if (err == ZJMS_OK)
        return;
    self->request.detail = slice_of(zjms_error_detail());
    if (follower->done)
        receipts_keep_trouble(self->session, err, true);
    else
        receipts_note_trouble(self->session, err);
}

static void complete(zjms_session_t *session, parcel_t *self)
{
    parcels_t *parcels = &session->parcels;
    if (self->follower.request)
        finish_follower(self);
    char detail[ERROR_DETAIL_SIZE];
    snprintf(detail, sizeof detail, "%.*s", SLICE_ARGS(self->request.detail));
    if (parcels->open == self)
        parcels->open = NULL;
    parcels->current_producer = self->producer;
    worker_begin_callback(&parcels->worker, session->connection->reactor);
    if (self->follower.done)
        self->follower.done(self->request.err, detail, self->follower.user);
    call_back(self, detail);
    worker_end_callback(&parcels->worker, session->connection->reactor);
    list_remove(&self->link);
    parcels->completed++;
    parcels->bytes -= sizeof *self + self->messages.size;
    parcel_release(self);
    condition_signal(&session->gate.changed);
}

static bool is_awaited(const parcel_t *self)
{
    const request_t *followed = self->follower.request;
    return followed ? request_is_pending(followed) && !self->is_given_up : request_is_pending(&self->request);
}

static void stop_awaiting(parcel_t *self)
{
    self->is_given_up = true;
    if (self->follower.request)
        condition_signal(&self->session->parcels.worker.work);
    else
        request_fail(&self->request, ZJMS_EINDOUBT, UNANSWERED);
}

static void give_up(zjms_session_t *session, uint64_t parcel_count)
{
    uint64_t unconfirmed = 0;
    LIST_EACH (parcel_t, parcel, &session->parcels.list, link) {
        if (parcel_count-- == 0)
            break;
        if (!is_awaited(parcel))
            continue;
        unconfirmed += parcel->batch.count;
        stop_awaiting(parcel);
    }
    if (unconfirmed > 0)
        receipts_keep_trouble(session,
                              error_set(ZJMS_EINDOUBT,
                                        "%llu persistent messages are unconfirmed: the dispatcher of %s did not answer",
                                        (unsigned long long)unconfirmed, session->connection->home->path),
                              false);
}

static void *thread_main(void *user)
{
    zjms_session_t *session = user;
    zjms_connection_t *connection = session->connection;
    parcels_t *parcels = &session->parcels;
    reactor_lock(connection->reactor);
    while (!parcels->worker.is_stopping) {
        parcel_t *first = LIST_FRONT(&parcels->list, parcel_t, link);
        if (!first)
            worker_wait(&parcels->worker, connection->reactor, NULL, NEVER);
        else if (!is_awaited(first))
            complete(session, first);
        else if (!worker_wait(&parcels->worker, connection->reactor, dialog_socket(&connection->dialog),
                              first->deadline_ms) &&
                 is_awaited(first))
            stop_awaiting(first);
    }
    reactor_unlock(connection->reactor);
    return NULL;
}

bool parcels_have_room(const zjms_session_t *session)
{
    const parcels_t *parcels = &session->parcels;
    return parcels->worker.is_started && (parcels->bytes < MAX_PARCEL_BYTES || worker_is_caller(&parcels->worker));
}

zjms_err_t parcels_await_room(zjms_session_t *session, const patience_t *patience)
{
    parcels_t *parcels = &session->parcels;
    zjms_err_t err = worker_start(&parcels->worker, "zjms-callbacks", thread_main, session);
    if (err != ZJMS_OK)
        return err;
    while (!parcels_have_room(session) && !patience_is_cancelled(patience) && patience_wait(patience, NULL))
        ;
    if (patience_is_cancelled(patience))
        return error_closed_while_waiting();
    if (parcels_have_room(session))
        return ZJMS_OK;
    if (!session->connection->dialog.is_ready && session->connection->dialog.was_ready)
        return dialog_explain_absence(&session->connection->dialog);
    return error_set(ZJMS_EFULL, "%zu bytes of earlier asynchronous sends still await the disk or their callbacks",
                     parcels->bytes);
}

zjms_err_t parcels_prepare_follower(zjms_session_t *session)
{
    parcels_t *parcels = &session->parcels;
    if (!parcels->spare && !(parcels->spare = malloc(sizeof *parcels->spare)))
        return error_no_memory();
    return worker_start(&parcels->worker, "zjms-callbacks", thread_main, session);
}

void parcels_follow(zjms_session_t *session, follower_t follower)
{
    if (!follower.request && !follower.done)
        return;
    parcels_t *parcels = &session->parcels;
    parcel_t *self = parcels->spare;
    parcels->spare = parcels->open = NULL;
    *self = (parcel_t){.session = session, .follower = follower, .deadline_ms = session_patience(session).deadline_ms};
    block_init(&self->life, parcel_free);
    if (follower.request)
        follower.request->waiter = &parcels->worker.work;
    enlist(self);
}

void parcels_drain(zjms_session_t *session, const patience_t *patience)
{
    parcels_t *parcels = &session->parcels;
    uint64_t issued = parcels->issued;
    while (parcels->completed < issued && patience_wait(patience, NULL))
        ;
    give_up(session, less_or_zero(issued, parcels->completed));
    while (parcels->completed < issued)
        gate_wait(&session->gate);
}
