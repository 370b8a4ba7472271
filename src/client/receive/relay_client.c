#include "client/receive/relay_client.h"

#include <czmq.h>

#include "base/pack.h"
#include "client/rpc/cluster.h"
#include "wire/relay.h"

struct relay_client {
    uint64_t number;
    receivers_t *receivers;
    source_t *source;
    policy_t *policy;
    request_t request;
    request_t poll;
    int64_t polled_ms;
    relay_request_t wanted;
    subscriber_t *subscriber; /* NULL until the first reply */
    bool has_keys;
    buffer_t pieces; /* of an unfinished frame */
    uint64_t pieces_size;
    failure_t *end;
    bool is_linked; /* the present link has been asked for it */
    char texts[];   /* the topic and the selector */
};

static rpc_channel_t *rpc_of(const relay_client_t *self)
{
    return &self->receivers->scope->rpc;
}

static void end_with(relay_client_t *self, zjms_err_t err)
{
    static const failure_t no_memory = {.code = ZJMS_ENOMEM, .detail = "the subscription ended, and memory ran out"};
    source_t *source = self->source;
    self->is_linked = false;
    if (source->end)
        return;
    if ((self->end = malloc(sizeof *self->end)))
        error_save(self->end, err);
    source->end = self->end ? self->end : &no_memory;
    if (source->observer)
        source->observer->on_end(source->observer, err);
    source_wake(source);
}

static void on_ready(void *user)
{
    source_wake(((relay_client_t *)user)->source);
}

static void on_release(void *user, uint64_t released)
{
    relay_client_t *self = user;
    rpc_channel_t *rpc = rpc_of(self);
    if (!self->is_linked || !rpc->is_ready)
        return;
    buffer_t *out = rpc_command(rpc, VERB_RELEASED, 2);
    pack_uint(out, self->number);
    pack_uint(out, released);
    frame_writer_flush(rpc->writer);
}

static void adopt_policy(policy_t *own, const policy_t *theirs)
{
    const policy_t defaults = POLICY_DEFAULTS;
    own->on_slow = theirs->on_slow;
    own->stall_timeout_ms = theirs->stall_timeout_ms;
    if (own->max_deliveries == defaults.max_deliveries)
        own->max_deliveries = theirs->max_deliveries;
    if (!own->has_redelivery_delay) {
        own->has_redelivery_delay = theirs->has_redelivery_delay;
        own->redelivery_delay_ms = theirs->redelivery_delay_ms;
    }
    if (own->redelivery_backoff == defaults.redelivery_backoff)
        own->redelivery_backoff = theirs->redelivery_backoff;
    if (own->max_redelivery_delay_ms == defaults.max_redelivery_delay_ms)
        own->max_redelivery_delay_ms = theirs->max_redelivery_delay_ms;
}

static zjms_err_t accept_terms(relay_client_t *self)
{
    policy_t theirs;
    slice_t key_rules;
    if (!relay_terms_scan(&self->request.results, &theirs, &key_rules))
        return request_check_results(&self->request);
    adopt_policy(self->policy, &theirs);
    /* The subscriber cannot change its ways, so any later dispatcher is asked for the same. */
    self->wanted.has_on_slow = theirs.on_slow != ZJMS_ON_SLOW_BLOCK;
    self->wanted.on_slow = theirs.on_slow;
    self->has_keys = key_rules.size > 0;
    subscriber_config_t config = {.on_slow = theirs.on_slow,
                                  .stall_timeout_ms = theirs.stall_timeout_ms,
                                  .on_ready = on_ready,
                                  .on_release = on_release,
                                  .user = self};
    return subscriber_new_relayed(self->receivers->scope->reactor, &config, key_rules, &self->subscriber);
}

/* The subscriber is made here, because messages may follow the reply in the same frame. */
static void on_answer(request_t *request)
{
    relay_client_t *self = CONTAINER_OF(request, relay_client_t, request);
    if (request->is_lost || !rpc_of(self)->is_ready)
        return;
    failure_t last;
    error_save(&last, ZJMS_OK);
    self->is_linked = true;
    zjms_err_t err = request_error(request);
    if (err == ZJMS_OK && !self->subscriber)
        err = accept_terms(self);
    if (err != ZJMS_OK)
        end_with(self, err);
    error_restore(&last);
}

static void begin_request(relay_client_t *self, on_loss_t on_loss)
{
    request_end(&self->request);
    relay_request_pack(request_begin(&self->request, rpc_of(self), VERB_SUBSCRIBE, RELAY_REQUEST_FIELDS, on_loss),
                       &self->wanted);
    self->request.on_answer = on_answer;
}

/* The dispatcher reports a gap when a host that could not be told of the subscriber catches up. */
static void sync_with_hosts(relay_client_t *self, close_guard_t *guard)
{
    rpc_channel_t *rpc = rpc_of(self);
    late_hosts_t late;
    cluster_sync_with_slow_hosts(rpc->scope, guard, &late);
    if (late_hosts_remain(&late) && rpc->is_ready) {
        buffer_t *out = rpc_command(rpc, VERB_LATE_HOSTS, 2);
        pack_uint(out, self->number);
        if (late.is_all_others)
            pack_nil(out);
        else
            pack_bin(out, late.ids.data, late.ids.size);
        frame_writer_flush(rpc->writer);
    }
    buffer_free(&late.ids);
}

zjms_err_t relay_client_new(session_receiver_t *receiver, source_t *source, slice_t topic, criteria_t criteria,
                            policy_t *policy, relay_client_t **self_p)
{
    slice_t selector = slice_of(criteria.selector);
    relay_client_t *self = *self_p = calloc(1, sizeof *self + topic.size + selector.size);
    if (!self)
        return error_no_memory();
    self->number = ++receiver->scope->last_number;
    self->receivers = receiver->all;
    self->source = source;
    self->policy = policy;
    topic.data = memcpy(self->texts, topic.data, topic.size);
    if (selector.data)
        selector.data = memcpy(self->texts + topic.size, selector.data, selector.size);
    self->wanted = (relay_request_t){.consumer = self->number,
                                     .topic = topic,
                                     .selector = selector,
                                     .no_local = criteria.no_local,
                                     .has_on_slow = receiver->has_on_slow || policy->on_slow != ZJMS_ON_SLOW_BLOCK,
                                     .on_slow = receiver->has_on_slow ? receiver->on_slow : policy->on_slow};
    zhashx_insert(self->receivers->relay_clients, &self->number, self);
    begin_request(self, ON_LOSS_RESEND);
    zjms_err_t err = rpc_connect(rpc_of(self), receiver->guard);
    if (err == ZJMS_OK)
        err = request_send(&self->request);
    deadline_t deadline = scope_request_deadline(receiver->scope, receiver->guard);
    /* This waits for the subscriber and not for the request, which a new link may begin again. */
    self->request.waiter = &receiver->guard->changed;
    while (err == ZJMS_OK && !self->subscriber && !source->end) {
        if (deadline_is_cancelled(&deadline))
            err = error_closed_while_waiting();
        else if (!deadline_wait(&deadline, rpc_socket(rpc_of(self))) && !self->subscriber && !source->end)
            err = rpc_explain_outage(rpc_of(self));
    }
    self->request.waiter = NULL;
    if (err == ZJMS_OK && !source->end)
        sync_with_hosts(self, receiver->guard);
    return source->end ? error_restore(source->end) : err;
}

void relay_client_destroy(relay_client_t **self_p)
{
    relay_client_t *self = *self_p;
    if (!self)
        return;
    rpc_channel_t *rpc = rpc_of(self);
    if (rpc->is_ready && self->request.attempts > 0) {
        pack_uint(rpc_command(rpc, VERB_LEAVE, 1), self->number);
        frame_writer_flush(rpc->writer);
    }
    zhashx_delete(self->receivers->relay_clients, &self->number);
    request_end(&self->request);
    request_end(&self->poll);
    subscriber_destroy(&self->subscriber);
    buffer_free(&self->pieces);
    free(self->end);
    free(self);
    *self_p = NULL;
}

subscriber_t *relay_client_subscriber(const relay_client_t *self)
{
    return self->subscriber;
}

bool relay_client_has_keys(const relay_client_t *self)
{
    return self->has_keys;
}

void relay_client_poll(relay_client_t *self, close_guard_t *guard)
{
    rpc_channel_t *rpc = rpc_of(self);
    if (!request_is_pending(&self->poll) && self->is_linked) {
        request_end(&self->poll);
        buffer_t *out = request_begin(&self->poll, rpc, VERB_RELEASED, 2, ON_LOSS_FAIL);
        pack_uint(out, self->number);
        pack_uint(out, 0);
        self->poll.waiter = &guard->changed;
        self->polled_ms = clock_boot_ms();
        request_send(&self->poll);
    }
    /* The grace period counts from the request in flight, so that a stuck dispatcher does not delay every poll. */
    while ((request_is_pending(&self->poll) || self->pieces_size > 0) && !subscriber_is_ready(self->subscriber) &&
           !close_guard_is_closing(guard) &&
           reactor_wait(guard->reactor, &guard->changed, rpc_socket(rpc), self->polled_ms + REPLY_GRACE_MS))
        ;
}

static void drop_pieces(relay_client_t *self)
{
    buffer_free(&self->pieces);
    self->pieces_size = 0;
}

void relay_clients_deliver(receivers_t *receivers, scan_t *fields)
{
    relay_piece_t piece;
    relay_client_t *self =
        relay_piece_scan(fields, &piece) ? zhashx_lookup(receivers->relay_clients, &piece.consumer) : NULL;
    if (!self || !self->is_linked)
        return;
    gap_t gap = {piece.missed, piece.is_unknown};
    const clock_gauge_t *clock = &rpc_of(self)->clock;
    if (piece.bytes.size == piece.frame_size) {
        subscriber_take_relayed(self->subscriber, gap, piece.bytes, clock);
        return;
    }
    if (self->pieces_size == 0) {
        subscriber_take_relayed(self->subscriber, gap, (slice_t){0}, clock);
        buffer_reserve(&self->pieces, piece.frame_size);
    }
    buffer_append(&self->pieces, piece.bytes.data, piece.bytes.size);
    if ((self->pieces_size += piece.bytes.size) < piece.frame_size)
        return;
    if (self->pieces.failed)
        end_with(self, error_no_memory());
    else
        subscriber_take_relayed(self->subscriber, (gap_t){0}, buffer_slice(&self->pieces), clock);
    drop_pieces(self);
}

void relay_clients_end(receivers_t *receivers, scan_t fields)
{
    uint64_t number = scan_uint(&fields);
    zjms_err_t err = (zjms_err_t)scan_uint_up_to(&fields, INT32_MAX);
    slice_t sentence = scan_str(&fields);
    relay_client_t *self = zhashx_lookup(receivers->relay_clients, &number);
    if (self && !fields.failed && err != ZJMS_OK)
        end_with(self, error_set(err, "%.*s", SLICE_ARGS(sentence)));
}

void relay_clients_lose_link(receivers_t *receivers)
{
    zhashx_t *all = receivers->relay_clients;
    for (relay_client_t *self = zhashx_first(all); self; self = zhashx_next(all)) {
        drop_pieces(self);
        if (self->is_linked)
            subscriber_lose_relay(self->subscriber);
        self->is_linked = false;
    }
}

void relay_clients_resume(receivers_t *receivers)
{
    zhashx_t *all = receivers->relay_clients;
    for (relay_client_t *self = zhashx_first(all); self; self = zhashx_next(all)) {
        /* The channel resends a first request by itself. */
        if (!self->subscriber || self->source->end)
            continue;
        zjms_err_t err = scope_check_not_left_behind(receivers->scope, self->wanted.topic);
        if (err == ZJMS_OK) {
            begin_request(self, ON_LOSS_FAIL);
            err = request_send(&self->request);
        }
        if (err != ZJMS_OK)
            end_with(self, err);
    }
}
