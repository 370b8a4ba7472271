/*
 * Asking the dispatcher for credit, which is the right to send. Each reply replaces the credit, and counts from the
 * point at which its request was written.
 */
#include "base/numbers.h"
#include "base/pack.h"
#include "client/send/send_route.h"
#include "wire/relay.h"

enum {
    WATCH_WAIT_MS = 1000, /* how long the dispatcher may hold a request that is made for a descriptor */
    WATCH_RETRY_MS = 20,
};

void credit_drop(credit_t *self)
{
    self->limit = 0;
    self->has_permanent_error = self->has_line_moved = false;
}

/* Pack the message without its body, which is all that a selector needs. */
static void pack_sample(buffer_t *out, const outgoing_t *outgoing)
{
    buffer_t scratch = {0}, packed = {0};
    encoded_message_t encoded;
    message_outline(outgoing->message, &scratch, &encoded);
    pack_array(&packed, 4);
    pack_uint(&packed, 0);
    pack_nil(&packed);
    const slice_t parts[] = {encoded.properties, encoded.headers};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        if (parts[i].data)
            buffer_append(&packed, parts[i].data, parts[i].size);
        else
            pack_nil(&packed);
    }
    batch_t batch = outgoing->batch;
    batch.messages = buffer_slice(&packed);
    if (scratch.failed || packed.failed)
        pack_nil(out);
    else
        batch_pack(out, &batch);
    buffer_free(&scratch);
    buffer_free(&packed);
}

static zjms_err_t ask(request_t *request, send_route_t *route, uint64_t size, int64_t wait_ms, const sample_t *sample)
{
    buffer_t *out = request_begin(request, &route->scope->rpc, VERB_CREDIT, 5, ON_LOSS_FAIL);
    route->credit.relayed_at_ask = route->routes->relayed_asked = route->routes->relayed_written;
    pack_str(out, route->name);
    pack_uint(out, size);
    pack_int(out, wait_ms);
    if (sample)
        pack_sample(out, sample->outgoing);
    else
        pack_nil(out);
    pack_bool(out, true);
    return request_send(request);
}

/* Returns true if the reply admits only the sample message, and so grants no credit. */
static bool accept_answer(credit_t *self, request_t *answer, uint64_t written_then, int64_t asked_ms)
{
    send_routes_t *routes = CONTAINER_OF(self, send_route_t, credit)->routes;
    routes->relayed_read = MAX(routes->relayed_read, self->relayed_at_ask);
    credit_drop(self);
    if (answer->err != ZJMS_OK) {
        self->has_permanent_error = answer->err != ZJMS_EFULL && !answer->is_lost;
        return false;
    }
    uint64_t bytes = scan_uint_up_to(&answer->results, INT64_MAX);
    int64_t lease_ms = (int64_t)scan_uint_up_to(&answer->results, INT64_MAX);
    bool is_for_sample = scan_bool(&answer->results);
    self->has_line_moved = scan_more(&answer->results) && scan_bool(&answer->results);
    if (is_for_sample)
        return true;
    self->max_message_size = answer->rpc->max_message_size;
    self->limit = written_then + bytes;
    self->renew_at = written_then + bytes / 2;
    self->lease_end_ms = lease_ms > 0 ? time_after(asked_ms, lease_ms) : NEVER;
    self->renew_at_ms = lease_ms > 0 ? time_after(asked_ms, lease_ms / 2) : NEVER;
    return false;
}

static void on_retry(void *user)
{
    send_route_t *route = user;
    route->routes->on_credit(route->routes->user);
}

static bool has_wanted(const credit_t *self)
{
    return self->written + MAX(self->wanted, 1) <= self->limit;
}

static void on_renewed(request_t *renewal)
{
    send_route_t *route = CONTAINER_OF(renewal, send_route_t, credit.renewal);
    credit_t *self = &route->credit;
    accept_answer(self, renewal, self->written_at_renewal, self->renewed_ms);
    request_end(renewal);
    if (route->watchers == 0)
        return;
    if (!has_wanted(self)) {
        self->retry.fire = on_retry;
        self->retry.user = route;
        reactor_start_timer(route->scope->reactor, &self->retry, clock_boot_ms() + WATCH_RETRY_MS);
    }
    route->routes->on_credit(route->routes->user);
}

static void renew(send_route_t *route, uint64_t size, int64_t wait_ms)
{
    credit_t *self = &route->credit;
    if (request_is_pending(&self->renewal) || !route->scope->rpc.is_ready)
        return;
    self->written_at_renewal = self->written;
    self->renewed_ms = clock_boot_ms();
    self->renew_at = UINT64_MAX;
    self->renew_at_ms = NEVER;
    if (ask(&self->renewal, route, size, wait_ms, NULL) == ZJMS_OK)
        self->renewal.on_answer = on_renewed;
    else
        request_end(&self->renewal);
}

void credit_renew(send_route_t *route)
{
    renew(route, 0, 0);
}

void credit_count_relayed(send_route_t *route, size_t size)
{
    send_routes_t *routes = route->routes;
    routes->relayed_written += size;
    if (routes->relayed_written - routes->relayed_asked >= RELAY_UNREAD_MOST / 4)
        credit_renew(route);
    if (routes->relayed_written - routes->relayed_read >= RELAY_UNREAD_MOST)
        send_routes_drop_credit(routes);
}

bool send_route_is_writable(send_route_t *self)
{
    credit_t *credit = &self->credit;
    if (self->live_route && !route_has_credit(self->live_route))
        return false;
    if ((self->live_route && !route_has_stored(self->live_route)) || credit->has_permanent_error || has_wanted(credit))
        return true;
    if (rpc_open(&self->scope->rpc) != ZJMS_OK)
        return true;
    if (!reactor_timer_is_running(&credit->retry))
        renew(self, MAX(credit->wanted, 1), WATCH_WAIT_MS);
    return false;
}

/* Send one credit request and wait for its reply. Returns ZJMS_EINDOUBT if none came. */
static zjms_err_t ask_and_wait(send_route_t *route, size_t size, sample_t *sample, const deadline_t *deadline)
{
    credit_t *self = &route->credit;
    rpc_channel_t *rpc = &route->scope->rpc;
    uint64_t written = self->written;
    int64_t now_ms = clock_boot_ms();
    int64_t deadline_ms = deadline_effective_ms(deadline);
    int64_t wait_ms = deadline_ms == NEVER ? ZJMS_FOREVER : MAX(deadline_ms - now_ms, 0);
    request_t request;
    zjms_err_t err = ask(&request, route, size, size > 0 ? wait_ms : 0, sample);
    if (err == ZJMS_OK) {
        deadline_t graced = deadline_at_least(*deadline, time_after(MAX(deadline_ms, now_ms), REPLY_GRACE_MS));
        request.waiter = &deadline->guard->changed;
        while (request_is_pending(&request) && !deadline_is_cancelled(deadline) &&
               deadline_wait(&graced, rpc_socket(rpc)))
            ;
        err = request_is_pending(&request) ? ZJMS_EINDOUBT : request_error(&request);
        /* Ignore credit from a dispatcher that has since gone away. */
        if (request_answer_stands(&request) && accept_answer(self, &request, written, now_ms) && sample)
            sample->fits = true;
    }
    request_end(&request);
    return err;
}

zjms_err_t credit_await(send_route_t *route, size_t size, sample_t *sample, const deadline_t *deadline)
{
    credit_t *self = &route->credit;
    rpc_channel_t *rpc = &route->scope->rpc;
    for (;;) {
        zjms_err_t err = rpc_await(rpc, deadline);
        if (err != ZJMS_OK)
            return err;
        if (size > rpc->max_message_size)
            return error_set(ZJMS_ETOOLARGE,
                             "a message of %zu bytes is larger than the dispatcher's max_message_size of %llu", size,
                             (unsigned long long)rpc->max_message_size);
        err = ask_and_wait(route, size, sample, deadline);
        if (deadline_is_cancelled(deadline))
            return error_closed_while_waiting();
        self->wanted = err == ZJMS_EFULL ? size : 0;
        int64_t now_ms = clock_boot_ms();
        bool fits = size == 0 || self->has_line_moved || credit_covers(self, size, now_ms) || (sample && sample->fits);
        if (err == ZJMS_OK ? fits : err != ZJMS_EINDOUBT)
            return err;
        if (now_ms < time_after(deadline_effective_ms(deadline), err == ZJMS_OK ? REPLY_GRACE_MS : 0))
            continue;
        if (err == ZJMS_OK)
            return error_set(ZJMS_EFULL, "%s was full: it had no room for %zu bytes within the send timeout",
                             route->text, size);
        return rpc_explain_outage(rpc);
    }
}
