/*
 * The path of one message, from a public send call to the frames of its links.
 *
 * A send first waits until it has all of these at once: space for its callback, credit at each live subscriber, and
 * credit at the dispatcher. Then it allocates what it needs, and only then writes. So a send that fails has sent
 * nothing.
 */
#include "base/numbers.h"
#include "base/pack.h"
#include "client/api/producer.h"
#include "client/rpc/cluster.h"
#include "client/send/confirm.h"
#include "client/send/pending_send.h"
#include "client/util/argument.h"
#include "message/destination.h"

typedef struct {
    zjms_producer_t *producer;
    zjms_session_t *session;
    send_route_t *route;
    delivery_t delivery;
    send_callback_t callback;
    outgoing_t outgoing;
    size_t size;
    int64_t started_ms;
    bool may_wait;
    bool is_transacted;
    bool is_for_dispatcher;
    bool misses_dispatcher; /* a stored subscription misses it, because no dispatcher is running */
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

static deadline_t send_deadline(const send_t *self)
{
    zjms_producer_t *producer = self->producer;
    /* Add a millisecond, because the start was rounded down and a wait must not end early. */
    int64_t deadline_ms = time_after(self->started_ms + (producer->send_timeout_ms > 0), producer->send_timeout_ms);
    return (deadline_t){&self->session->guard, self->started_ms, deadline_ms, &producer->is_closed};
}

static zjms_err_t refuse_to_wait(void)
{
    return error_set(ZJMS_ETIMEDOUT, "the send would have had to wait");
}

static zjms_err_t await_subscriber(send_t *self)
{
    deadline_t deadline = send_deadline(self);
    route_t *live_route = self->route->live_route;
    bool has_time = route_wait(live_route, &deadline.guard->changed, deadline_effective_ms(&deadline));
    if (deadline_is_cancelled(&deadline))
        return error_closed_while_waiting();
    zjms_err_t err = has_time ? ZJMS_OK : route_admit(live_route, &self->outgoing);
    return err == ZJMS_EFULL ? route_explain_full(live_route) : err;
}

static zjms_err_t await_dispatcher(send_t *self, sample_t *sample)
{
    zjms_connection_t *connection = self->session->connection;
    deadline_t deadline = send_deadline(self);
    zjms_err_t err = ZJMS_OK;
    if (!connection->scope.rpc.was_ready && !self->producer->has_send_timeout) {
        deadline_t connecting = deadline;
        connecting.at_ms = time_after(self->started_ms, connection->scope.settings->connect_timeout_ms);
        err = rpc_await(&connection->scope.rpc, &connecting);
    }
    if (err == ZJMS_OK)
        err = credit_await(self->route, self->size, name_is_topic(self->route->name) ? sample : NULL, &deadline);
    if (err == ZJMS_OK && self->route->credit.has_line_moved)
        self->started_ms = clock_boot_ms();
    return err;
}

static zjms_err_t check_temporary(send_t *self)
{
    if (!self->may_wait)
        return refuse_to_wait();
    deadline_t deadline = send_deadline(self);
    zjms_err_t err = send_route_check_temporary(self->route, &deadline);
    read_clocks(self);
    return deadline_is_cancelled(&deadline) ? error_closed_while_waiting() : err;
}

static zjms_err_t await_joining(send_t *self)
{
    if (!self->may_wait)
        return refuse_to_wait();
    deadline_t deadline = send_deadline(self);
    zjms_err_t err = cluster_await_joining(self->session->scope, &deadline);
    self->route->may_be_unjoined = err != ZJMS_OK;
    read_clocks(self);
    return err;
}

static bool can_skip_dispatcher(const send_t *self)
{
    const zjms_connection_t *connection = self->session->connection;
    return self->route->live_route && !self->delivery.persistent && !self->is_transacted &&
           !connection->scope.rpc.is_ready && !scope_may_have_dispatcher(&connection->scope);
}

/* Wait until the message can be written. Each wait releases the mutex, so every condition is checked again after it. */
static zjms_err_t admit(send_t *self)
{
    send_route_t *route = self->route;
    for (sample_t sample = {&self->outgoing, false};; read_clocks(self)) {
        zjms_err_t err;
        bool fits = sample.fits;
        sample.fits = false;
        int64_t now_ms = self->outgoing.batch.born_ms;
        self->outgoing.batch.envelope.sequence = send_route_sequence(route);
        if (self->session->scope->is_exiting)
            return error_set(ZJMS_ECLOSED, "the process is exiting");

        err = route->live_route ? route_admit(route->live_route, &self->outgoing) : ZJMS_OK;
        if (err != ZJMS_OK && err != ZJMS_EFULL)
            return err;
        self->is_for_dispatcher = !route->live_route || route_is_stored(route->live_route);
        if (err == ZJMS_EFULL && !self->is_transacted) {
            err = self->may_wait ? await_subscriber(self) : refuse_to_wait();
        } else if (self->callback.completion && !pending_sends_have_space(&self->session->sender)) {
            deadline_t deadline = send_deadline(self);
            err = self->may_wait ? pending_sends_await_space(&self->session->sender, &deadline) : refuse_to_wait();
        } else if (!self->is_for_dispatcher || fits || credit_covers(&route->credit, self->size, now_ms)) {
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

/* `pending` holds the request that carries the message. It is NULL when the send wants no reply. */
static zjms_err_t write_to_dispatcher(send_t *self, pending_send_t *pending)
{
    zjms_session_t *session = self->session;
    rpc_channel_t *rpc = &session->scope->rpc;
    transaction_t *transaction = &session->transaction;
    const void *owner = pending ? (const void *)pending : self->is_transacted ? (const void *)transaction : rpc;
    bool is_first = pending ? pending->batch.count == 0 : self->is_transacted && transaction->number == 0;
    if (self->is_transacted && transaction->number == 0)
        transaction->number = ++session->scope->last_number;
    if (is_first || rpc->batch_owner != owner || !frame_writer_continues(rpc->writer, &self->outgoing.batch)) {
        buffer_t *out = frame_writer_bytes(rpc->writer);
        command_pack(out, VERB_SEND, pending ? pending->request.number : 0, 3);
        pack_uint(out, rpc_oldest_request(rpc));
        pack_uint(out, self->is_transacted ? transaction->number : 0);
        frame_writer_open_batch(rpc->writer, &self->outgoing.batch);
        rpc->batch_owner = owner;
    }
    frame_writer_add(rpc->writer, &self->outgoing);
    return pending && !pending->completion ? frame_writer_flush(rpc->writer) : frame_writer_commit(rpc->writer);
}

static void count_sent(send_t *self, bool is_answered)
{
    zjms_session_t *session = self->session;
    send_route_t *route = self->route;
    if (self->is_transacted) {
        session->transaction.send_count++;
    } else if (self->misses_dispatcher) {
        session->sender.confirms.has_live_copies = true;
        if (!session->sender.confirms.error)
            confirms_report_error(&session->sender,
                                  error_set(ZJMS_ENODISPATCHER,
                                            "the stored subscriptions of %s missed non-persistent messages, because no "
                                            "dispatcher was running",
                                            route->text));
    } else if (!self->is_for_dispatcher) {
        session->sender.confirms.published++;
    } else if (!is_answered) {
        confirms_expect(&session->sender);
        if (route->sender_number != session->sender.number)
            route->sender_number = route->sender_number ? SEND_ROUTE_ANY_SENDER : session->sender.number;
    }
    if (self->is_for_dispatcher)
        credit_spend(route, self->size, self->outgoing.batch.born_ms);
}

/*
 * Once the dispatcher has the message, the send has succeeded. So a failure to publish the live copy is reported later,
 * like any other loss.
 */
static void publish_after_dispatcher(send_t *self, bool has_waited)
{
    route_t *live_route = self->route->live_route;
    if (self->session->scope->is_exiting)
        return;
    zjms_err_t err = has_waited ? route_admit(live_route, &self->outgoing) : ZJMS_OK;
    if (err == ZJMS_OK || err == ZJMS_EFULL)
        err = route_publish(live_route, &self->outgoing);
    if (err != ZJMS_OK)
        confirms_report_error(&self->session->sender, err);
    self->session->sender.confirms.has_live_copies = true;
}

static zjms_err_t dispatch(send_t *self, zjms_message_t *message)
{
    zjms_session_t *session = self->session;
    send_route_t *route = self->route;
    const batch_t *batch = &self->outgoing.batch;
    bool is_answered = self->is_for_dispatcher && self->delivery.persistent && !self->is_transacted;
    bool must_wait = is_answered && !self->callback.completion;
    if (must_wait && !self->may_wait)
        return refuse_to_wait();
    bool is_buffered = self->is_transacted && (route->live_route || route->is_relayed);
    pending_send_t *pending = NULL;
    zjms_err_t err = message_set_envelope(message, &batch->envelope, batch->expires_ms, batch->due_ms);
    route->next_sequence++;
    if (err == ZJMS_OK && is_buffered)
        err = transaction_buffer_reserve(&session->transaction.live_buffer, self->size,
                                         route->is_relayed ? UINT64_MAX : session->scope->settings->max_memory);
    if (err == ZJMS_OK && (is_answered || self->callback.completion))
        err =
            pending_send_reserve(&session->sender, &self->outgoing, self->size, &self->callback, is_answered, &pending);
    if (err == ZJMS_OK && self->is_for_dispatcher)
        err = write_to_dispatcher(self, is_answered ? pending : NULL);
    else if (err == ZJMS_OK && !is_buffered)
        err = route_publish(route->live_route, &self->outgoing);
    if (err != ZJMS_OK) {
        pending_send_cancel(pending);
        return err;
    }
    if (pending)
        pending_send_add(pending, &self->outgoing, self->callback.user);
    if (is_buffered)
        transaction_buffer_add(&session->transaction.live_buffer, route, &self->outgoing, self->size);
    count_sent(self, is_answered);
    if (must_wait) {
        deadline_t deadline = deadline_at_least(send_deadline(self), batch->born_ms + REPLY_GRACE_MS);
        err = pending_send_await(pending, &deadline);
    }
    if (err == ZJMS_OK && self->is_for_dispatcher && route->live_route && !is_buffered)
        publish_after_dispatcher(self, must_wait);
    return err;
}

static zjms_err_t switch_route(zjms_producer_t *producer, slice_t destination)
{
    if (producer->route && slice_equals(producer->route->name, destination))
        return ZJMS_OK;
    send_route_release(&producer->route);
    zjms_err_t err = session_check_domain(producer->session, name_is_queue(destination));
    return err != ZJMS_OK ? err
                          : send_route_acquire(producer->session->sender.routes, producer->session->sender.number,
                                               destination, &producer->route);
}

static zjms_err_t send_locked(send_t *self, const zjms_destination_t *destination, zjms_message_t *message)
{
    zjms_producer_t *producer = self->producer;
    if (producer->is_closed)
        return producer_check(producer);
    zjms_err_t err = destination ? switch_route(producer, destination_slice(destination)) : ZJMS_OK;
    if (err != ZJMS_OK)
        return err;
    /* Take a reference, because a send callback may switch the producer to another route while this send waits. */
    self->route = producer->route;
    self->route->references++;
    self->is_transacted = session_is_in_transaction(self->session);
    envelope_t *envelope = &self->outgoing.batch.envelope;
    envelope->destination = self->route->name;
    envelope->origin = self->session->scope->id;
    envelope->user = (slice_t){0};
    envelope->priority = self->delivery.priority;
    envelope->persistent = self->delivery.persistent;
    read_clocks(self);
    self->started_ms = self->outgoing.batch.born_ms;

    producer->calls++;
    err = send_route_needs_check(self->route, self->started_ms) ? check_temporary(self) : ZJMS_OK;
    if (err == ZJMS_OK && self->route->may_be_unjoined && self->delivery.persistent)
        err = await_joining(self);
    if (err == ZJMS_OK)
        err = admit(self);
    if (err == ZJMS_OK)
        err = dispatch(self, message);
    producer->calls--;
    if (producer->writable.is_open)
        producer_update_descriptor(producer);
    if (producer->is_closed)
        condition_signal(&self->session->guard.changed);
    if (self->route->references > 1)
        self->route->references--;
    else
        send_route_release(&self->route);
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
    send.callback = (send_callback_t){options ? options->completion : NULL, options ? options->user : NULL,
                                      producer->number, producer->send_timeout_ms};
    send.outgoing.message = message;
    send.outgoing.encoded = send.outgoing.batch.messages = (slice_t){0};
    send.outgoing.batch.count = 1;
    send.size = message_packed_size(message);
    send.misses_dispatcher = false;
    uint64_t limit = session->scope->settings->max_message_size;
    if (send.size > limit)
        return error_set(ZJMS_ETOOLARGE, "a message of %zu bytes is larger than the max_message_size of %llu",
                         send.size, (unsigned long long)limit);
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
