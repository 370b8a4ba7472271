/*
 * The path of one message, from a public send to the batches of its links.
 *
 * First the send waits until all that it needs is there at once: room for a callback, room at each live subscriber,
 * and the dispatcher's credit. Then it takes what memory it needs, and only then writes, so a failure means not done.
 */
#include "base/numbers.h"
#include "base/pack.h"
#include "client/argument.h"
#include "client/group.h"
#include "client/parcel.h"
#include "client/producer.h"
#include "client/receipt.h"
#include "message/destination.h"

typedef struct {
    zjms_producer_t *producer;
    zjms_session_t *session;
    target_t *target;
    delivery_t delivery;
    sender_t sender;
    outgoing_t outgoing;
    size_t size;
    int64_t started_ms;
    bool may_wait;
    bool is_transacted;
    bool is_for_dispatcher;
    bool misses_dispatcher; /* a stored subscription wants it, but it need not wait for a dispatcher to start */
} send_t;

static void read_clocks(send_t *self)
{
    zjms_producer_t *producer = self->producer;
    const delivery_t *delivery = &self->delivery;
    int64_t wall_ms = clock_wall_ms();
    if (wall_ms != producer->wall_ms || delivery->delay_ms > 0) {
        producer->wall_ms = wall_ms;
        producer->boot_ms = clock_boot_ms();
    }
    batch_t *batch = &self->outgoing.batch;
    batch->envelope.timestamp_ms = batch->envelope.delivery_time_ms = wall_ms;
    batch->envelope.expiration_ms = 0;
    batch->born_ms = producer->boot_ms;
    batch->expires_ms = NEVER;
    batch->due_ms = BATCH_AT_ONCE;
    if (delivery->ttl_ms > 0) {
        batch->envelope.expiration_ms = time_after(wall_ms, delivery->ttl_ms);
        batch->expires_ms = time_after(batch->born_ms, delivery->ttl_ms);
    }
    if (delivery->delay_ms > 0) {
        batch->envelope.delivery_time_ms = time_after(wall_ms, delivery->delay_ms);
        batch->due_ms = time_after(batch->born_ms + 1, delivery->delay_ms); /* `born_ms` was rounded down */
    }
}

static patience_t send_patience(const send_t *self)
{
    zjms_producer_t *producer = self->producer;
    /* The start was rounded down, and no wait may end early. */
    int64_t deadline_ms = time_after(self->started_ms + (producer->send_timeout_ms > 0), producer->send_timeout_ms);
    return (patience_t){&self->session->gate, self->started_ms, deadline_ms, &producer->is_closed};
}

static zjms_err_t refuse_to_wait(void)
{
    return error_set(ZJMS_ETIMEDOUT, "the send would have had to wait");
}

static zjms_err_t await_subscriber(send_t *self)
{
    patience_t patience = send_patience(self);
    route_t *route = self->target->route;
    bool has_time = route_wait(route, &patience.gate->changed, patience_deadline(&patience));
    if (patience_is_cancelled(&patience))
        return error_closed_while_waiting();
    zjms_err_t err = has_time ? ZJMS_OK : route_admit(route, &self->outgoing);
    return err == ZJMS_EFULL ? route_explain_full(route) : err;
}

static zjms_err_t await_dispatcher(send_t *self, sample_t *sample)
{
    zjms_connection_t *connection = self->session->connection;
    patience_t patience = send_patience(self);
    zjms_err_t err = ZJMS_OK;
    if (!connection->dialog.was_ready && !self->producer->has_send_timeout) {
        patience_t connecting = patience;
        connecting.deadline_ms = time_after(self->started_ms, connection->settings->connect_timeout_ms);
        err = dialog_await(&connection->dialog, &connecting);
    }
    return err != ZJMS_OK ? err
                          : credit_await(self->target, self->size, self->target->route ? sample : NULL, &patience);
}

static zjms_err_t check_temporary(send_t *self)
{
    if (!self->may_wait)
        return refuse_to_wait();
    patience_t patience = send_patience(self);
    zjms_err_t err = target_check_temporary(self->target, &patience);
    read_clocks(self);
    return patience_is_cancelled(&patience) ? error_closed_while_waiting() : err;
}

static zjms_err_t await_joining(send_t *self)
{
    if (!self->may_wait)
        return refuse_to_wait();
    patience_t patience = send_patience(self);
    zjms_err_t err = group_await_joining(self->session->connection, &patience);
    self->target->may_be_unjoined = err != ZJMS_OK;
    read_clocks(self);
    return err;
}

static bool can_skip_dispatcher(const send_t *self)
{
    const zjms_connection_t *connection = self->session->connection;
    return self->target->route && !self->delivery.persistent && !self->is_transacted && !connection->dialog.is_ready &&
           !dispatcher_is_running(connection->home);
}

/* Each wait releases the mutex, so after one everything is looked at again. */
static zjms_err_t admit(send_t *self)
{
    target_t *target = self->target;
    for (sample_t sample = {&self->outgoing, false};; read_clocks(self)) {
        zjms_err_t err;
        bool has_room = sample.has_room;
        sample.has_room = false;
        int64_t now_ms = self->outgoing.batch.born_ms;
        self->outgoing.batch.envelope.sequence = target_sequence(target);
        if (self->session->connection->is_exiting)
            return error_set(ZJMS_ECLOSED, "the process is exiting");

        err = target->route ? route_admit(target->route, &self->outgoing) : ZJMS_OK;
        if (err != ZJMS_OK && err != ZJMS_EFULL)
            return err;
        self->is_for_dispatcher = !target->route || route_is_stored(target->route);
        if (err == ZJMS_EFULL && !self->is_transacted) {
            err = self->may_wait ? await_subscriber(self) : refuse_to_wait();
        } else if (self->sender.completion && !parcels_have_room(self->session)) {
            patience_t patience = send_patience(self);
            err = self->may_wait ? parcels_await_room(self->session, &patience) : refuse_to_wait();
        } else if (!self->is_for_dispatcher || has_room || credit_covers(&target->credit, self->size, now_ms)) {
            return ZJMS_OK;
        } else if (can_skip_dispatcher(self)) {
            self->is_for_dispatcher = false;
            self->misses_dispatcher = true;
            return ZJMS_OK;
        } else {
            err = self->may_wait ? await_dispatcher(self, &sample) : refuse_to_wait();
        }
        if (err != ZJMS_OK)
            return err;
    }
}

/* `parcel` is the one whose request this is, or NULL when no answer is wanted. */
static zjms_err_t write_to_dispatcher(send_t *self, parcel_t *parcel)
{
    zjms_session_t *session = self->session;
    dialog_t *dialog = &session->connection->dialog;
    transaction_t *transaction = &session->transaction;
    const void *owner = parcel ? (const void *)parcel : self->is_transacted ? (const void *)transaction : dialog;
    bool is_first = parcel ? parcel->batch.count == 0 : self->is_transacted && transaction->number == 0;
    if (self->is_transacted && transaction->number == 0)
        transaction->number = ++session->connection->last_number;
    if (is_first || dialog->run_owner != owner || !frame_writer_continues(dialog->writer, &self->outgoing.batch)) {
        buffer_t *out = frame_writer_bytes(dialog->writer);
        command_pack(out, VERB_SEND, parcel ? parcel->request.number : 0, 3);
        pack_uint(out, dialog_floor(dialog));
        pack_uint(out, self->is_transacted ? transaction->number : 0);
        frame_writer_open_batch(dialog->writer, &self->outgoing.batch);
        dialog->run_owner = owner;
    }
    frame_writer_add(dialog->writer, &self->outgoing);
    return parcel && !parcel->completion ? frame_writer_flush(dialog->writer) : frame_writer_commit(dialog->writer);
}

static void count_sent(send_t *self, bool is_answered)
{
    zjms_session_t *session = self->session;
    target_t *target = self->target;
    if (self->is_transacted) {
        session->transaction.send_count++;
    } else if (self->misses_dispatcher) {
        session->receipts.has_live_copies = true;
        if (!session->receipts.trouble)
            receipts_note_trouble(session,
                                  error_set(ZJMS_ENODISPATCHER,
                                            "the stored subscriptions of %s missed non-persistent messages, because no "
                                            "dispatcher was running",
                                            target->text));
    } else if (!self->is_for_dispatcher) {
        session->receipts.published++;
    } else if (!is_answered) {
        receipts_expect(session);
        if (target->sender != session->number)
            target->sender = target->sender ? TARGET_ANY_SENDER : session->number;
    }
    if (self->is_for_dispatcher)
        credit_spend(target, self->size, self->outgoing.batch.born_ms);
}

/* Once the dispatcher has the message the send cannot fail, so a failure here is reported as any other loss is. */
static void publish_after_dispatcher(send_t *self, bool has_waited)
{
    route_t *route = self->target->route;
    if (self->session->connection->is_exiting)
        return;
    zjms_err_t err = has_waited ? route_admit(route, &self->outgoing) : ZJMS_OK;
    if (err == ZJMS_OK || err == ZJMS_EFULL)
        err = route_publish(route, &self->outgoing);
    if (err != ZJMS_OK)
        receipts_note_trouble(self->session, err);
    self->session->receipts.has_live_copies = true;
}

static zjms_err_t dispatch(send_t *self, zjms_message_t *message)
{
    zjms_session_t *session = self->session;
    target_t *target = self->target;
    const batch_t *batch = &self->outgoing.batch;
    bool is_answered = self->is_for_dispatcher && self->delivery.persistent && !self->is_transacted;
    bool must_wait = is_answered && !self->sender.completion;
    if (must_wait && !self->may_wait)
        return refuse_to_wait();
    bool is_held = self->is_transacted && target->route;
    parcel_t *parcel = NULL;
    zjms_err_t err = message_set_envelope(message, &batch->envelope, batch->expires_ms, batch->due_ms);
    target->next_sequence++;
    if (err == ZJMS_OK && is_held)
        err = held_reserve(&session->transaction.held, self->size, session->connection->settings->max_memory);
    if (err == ZJMS_OK && (is_answered || self->sender.completion))
        err = parcel_reserve(session, &self->outgoing, self->size, &self->sender, is_answered, &parcel);
    if (err == ZJMS_OK && self->is_for_dispatcher)
        err = write_to_dispatcher(self, is_answered ? parcel : NULL);
    else if (err == ZJMS_OK && !is_held)
        err = route_publish(target->route, &self->outgoing);
    if (err != ZJMS_OK) {
        parcel_cancel(parcel);
        return err;
    }
    if (parcel)
        parcel_add(parcel, &self->outgoing, self->sender.user);
    if (is_held)
        held_add(&session->transaction.held, target, &self->outgoing, self->size);
    count_sent(self, is_answered);
    if (must_wait) {
        patience_t patience = patience_at_least(send_patience(self), batch->born_ms + ANSWER_GRACE_MS);
        err = parcel_await(parcel, &patience);
    }
    if (err == ZJMS_OK && self->is_for_dispatcher && target->route && !is_held)
        publish_after_dispatcher(self, must_wait);
    return err;
}

static zjms_err_t retarget(zjms_producer_t *producer, slice_t destination)
{
    if (producer->target && slice_equals(producer->target->name, destination))
        return ZJMS_OK;
    target_release(&producer->target);
    zjms_err_t err = session_check_domain(producer->session, name_is_queue(destination));
    return err != ZJMS_OK ? err : target_acquire(producer->session, destination, &producer->target);
}

static zjms_err_t send_locked(send_t *self, const zjms_destination_t *destination, zjms_message_t *message)
{
    zjms_producer_t *producer = self->producer;
    if (producer->is_closed)
        return producer_check(producer);
    zjms_err_t err = destination ? retarget(producer, destination_slice(destination)) : ZJMS_OK;
    if (err != ZJMS_OK)
        return err;
    /* Its own reference, as a send callback may use the same producer for another destination meanwhile. */
    self->target = producer->target;
    self->target->references++;
    self->is_transacted = session_is_in_transaction(self->session);
    envelope_t *envelope = &self->outgoing.batch.envelope;
    envelope->destination = self->target->name;
    envelope->origin = self->session->connection->id;
    envelope->priority = self->delivery.priority;
    envelope->persistent = self->delivery.persistent;
    read_clocks(self);
    self->started_ms = self->outgoing.batch.born_ms;

    producer->calls++;
    err = target_needs_check(self->target, self->started_ms) ? check_temporary(self) : ZJMS_OK;
    if (err == ZJMS_OK && self->target->may_be_unjoined && self->delivery.persistent)
        err = await_joining(self);
    if (err == ZJMS_OK)
        err = admit(self);
    if (err == ZJMS_OK)
        err = dispatch(self, message);
    producer->calls--;
    if (producer->room.is_open)
        producer_update_descriptor(producer);
    if (producer->is_closed)
        condition_signal(&self->session->gate.changed);
    if (self->target->references > 1)
        self->target->references--;
    else
        target_release(&self->target);
    return err;
}

static zjms_err_t check_send(const zjms_producer_t *producer, const zjms_destination_t *destination,
                             const zjms_message_t *message)
{
    if (!producer || producer->is_closed)
        return producer_check(producer);
    if (!message)
        return error_set(ZJMS_EINVAL, "the message is NULL");
    if (producer->destination && destination)
        return error_set(ZJMS_EUNSUPPORTED, "this producer sends only to %s, so a send cannot name a destination",
                         zjms_destination_text(producer->destination));
    if (!producer->destination && !destination)
        return error_set(ZJMS_EUNSUPPORTED, "this producer has no destination: use zjms_producer_send_to");
    return ZJMS_OK;
}

static zjms_err_t send_message(zjms_producer_t *producer, const zjms_destination_t *destination,
                               zjms_message_t *message, const zjms_send_options_t *options, bool may_wait)
{
    zjms_err_t err = check_send(producer, destination, message);
    if (err == ZJMS_OK && producer->overrides)
        err = producer_override(producer, message);
    if (err != ZJMS_OK)
        return err;
    zjms_session_t *session = producer->session;
    send_t send;
    send.producer = producer;
    send.session = session;
    send.may_wait = may_wait;
    send.delivery = options ? send_options_apply(options, producer->delivery) : producer->delivery;
    send.sender = (sender_t){options ? options->completion : NULL, options ? options->user : NULL, producer->number,
                             producer->send_timeout_ms};
    send.outgoing.message = message;
    send.outgoing.encoded = send.outgoing.batch.messages = (slice_t){0};
    send.outgoing.batch.count = 1;
    send.size = message_packed_size(message);
    send.misses_dispatcher = false;
    uint64_t limit = session->connection->settings->max_message_size;
    if (send.size > limit)
        return error_set(ZJMS_ETOOLARGE, "a message of %zu bytes is past the max_message_size of %llu", send.size,
                         (unsigned long long)limit);
    err = session_enter(session);
    return err != ZJMS_OK ? err : session_leave(session, send_locked(&send, destination, message));
}

zjms_err_t zjms_producer_send(zjms_producer_t *self, zjms_message_t *message)
{
    return send_message(self, NULL, message, NULL, true);
}

zjms_err_t zjms_producer_send_to(zjms_producer_t *self, const zjms_destination_t *destination, zjms_message_t *message)
{
    zjms_err_t err = destination ? ZJMS_OK : producer_check(self);
    if (err == ZJMS_OK && !destination)
        err = error_set(ZJMS_EDESTINATION, "the destination is NULL");
    return err != ZJMS_OK ? err : send_message(self, destination, message, NULL, true);
}

zjms_err_t zjms_producer_send_async(zjms_producer_t *self, zjms_message_t *message, zjms_completion_t completion,
                                    void *user)
{
    if (!completion)
        return argument_missing("the callback");
    return send_message(self, NULL, message, &(zjms_send_options_t){.completion = completion, .user = user}, true);
}

zjms_err_t zjms_producer_send_with(zjms_producer_t *self, zjms_message_t *message, const zjms_send_options_t *options)
{
    return send_message(self, options ? options->destination : NULL, message, options, true);
}

zjms_err_t zjms_producer_try_send(zjms_producer_t *self, zjms_message_t *message, const zjms_send_options_t *options)
{
    return send_message(self, options ? options->destination : NULL, message, options, false);
}
