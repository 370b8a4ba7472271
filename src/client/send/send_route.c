#include "client/send/send_route.h"

#include <czmq.h>

#include "client/rpc/cluster.h"

enum {
    MAX_IDLE_ROUTES = 1024,
    SEQUENCE_BLOCK = 1 << 16,
    CUT_OFF_RECHECK_MS = 1000,
};

static void send_route_free(send_route_t *self)
{
    request_end(&self->credit.renewal);
    reactor_stop_timer(&self->credit.retry);
    route_destroy(&self->live_route);
    free(self);
}

static zjms_err_t send_route_new(send_routes_t *routes, slice_t name, send_route_t **self_p)
{
    scope_t *scope = routes->scope;
    zjms_err_t err = name_check(name, false);
    if (err == ZJMS_OK)
        err = scope_check_topic(scope, name);
    if (err != ZJMS_OK)
        return err;
    send_route_t *self = calloc(1, sizeof *self + name.size + 1);
    if (!self)
        return error_no_memory();
    memcpy(self->text, name.data, name.size);
    self->scope = scope;
    self->routes = routes;
    self->name = (slice_t){self->text, name.size};
    self->is_relayed = name_is_topic(name) && scope_is_network(scope);
    self->is_temporary = name_is_temporary(name);
    self->may_be_unjoined = name_is_topic(name) && !self->is_temporary && scope_has_peers(scope);
    if (name_is_topic(name) && routes->publisher)
        err = route_new(routes->publisher, self->name, settings_policy(scope->settings, name).stall_timeout_ms,
                        &self->live_route);
    if (err != ZJMS_OK) {
        send_route_free(self);
        return err;
    }
    zhashx_insert(routes->by_name, self->text, self);
    *self_p = self;
    return ZJMS_OK;
}

zjms_err_t send_route_acquire(send_routes_t *routes, uint64_t sender_number, slice_t name, send_route_t **self_p)
{
    routes->scope->is_used = true;
    *self_p = zhashx_lookup(routes->by_name, name.data);
    zjms_err_t err = *self_p ? ZJMS_OK : send_route_new(routes, name, self_p);
    if (err != ZJMS_OK)
        return err;
    send_route_t *self = *self_p;
    self->references++;
    if (self->live_route)
        route_add_senders(self->live_route, sender_numbered(sender_number));
    if (list_is_linked(&self->idle))
        routes->idle_count--;
    list_remove(&self->idle);
    return ZJMS_OK;
}

static void evict_oldest(send_routes_t *routes)
{
    send_route_t *oldest = LIST_FRONT(&routes->idle, send_route_t, idle);
    list_remove(&oldest->idle);
    routes->idle_count--;
    zhashx_delete(routes->by_name, oldest->text);
    send_route_free(oldest);
}

void send_route_release(send_route_t **self_p)
{
    send_route_t *self = *self_p;
    *self_p = NULL;
    if (!self || --self->references > 0)
        return;
    send_routes_t *routes = self->routes;
    list_append(&routes->idle, &self->idle);
    routes->idle_count++;
    /* Keep a route whose credit request is in flight, because the caller may be iterating over the requests. */
    while (routes->idle_count > MAX_IDLE_ROUTES &&
           !request_is_pending(&LIST_FRONT(&routes->idle, send_route_t, idle)->credit.renewal))
        evict_oldest(routes);
}

zjms_err_t send_route_check_temporary(send_route_t *self, const deadline_t *deadline)
{
    scope_t *scope = self->scope;
    uint64_t generation = scope_temporaries_generation(scope);
    int64_t trusted_ms = scope->transport->temporary_trusted_ms;
    bool is_unheard_of;
    zjms_err_t err = scope->transport->check_temporary(scope, self->name, deadline, &is_unheard_of);
    uid128_t host, owner;
    if (is_unheard_of && name_parse_temporary(self->name, &host, &owner)) {
        /*
         * Its record may still be on the way, or it may be deleted, or its host may be unreachable and still have it.
         */
        deadline_t graced = deadline_at_least(*deadline, clock_boot_ms() + REPLY_GRACE_MS);
        bool is_known = cluster_sync(scope, &graced, host).took_part;
        generation = scope_temporaries_generation(scope);
        if (is_known)
            err = scope->transport->check_temporary(scope, self->name, deadline, &is_unheard_of);
        if (is_known && is_unheard_of)
            err = error_set(ZJMS_EDESTINATION, "the temporary destination %s no longer exists on the host that made it",
                            self->text);
        trusted_ms = is_known ? trusted_ms : CUT_OFF_RECHECK_MS;
    }
    self->checked_generation = generation;
    self->recheck_ms = err == ZJMS_OK ? clock_boot_ms() + trusted_ms : 0;
    return err;
}

zjms_err_t send_route_validate(send_route_t *self, close_guard_t *guard)
{
    deadline_t deadline = deadline_after(guard, self->scope->settings->connect_timeout_ms);
    zjms_err_t err =
        self->is_temporary ? send_route_check_temporary(self, &deadline) : scope_check_topic(self->scope, self->name);
    if (err != ZJMS_OK || self->live_route)
        return err;
    err = credit_await(self, 0, NULL, &deadline);
    return err == ZJMS_EFULL ? ZJMS_OK : err;
}

void send_route_take_sequences(send_route_t *self)
{
    self->next_sequence = self->routes->next_sequence;
    self->end_sequence = self->routes->next_sequence += SEQUENCE_BLOCK;
}

uint64_t send_routes_refuse(send_routes_t *routes, slice_t destination)
{
    char name[NAME_BUFFER_SIZE];
    snprintf(name, sizeof name, "%.*s", SLICE_ARGS(destination));
    send_route_t *self = zhashx_lookup(routes->by_name, name);
    if (!self)
        return SEND_ROUTE_ANY_SENDER;
    credit_drop(&self->credit);
    return self->sender_number ? self->sender_number : SEND_ROUTE_ANY_SENDER;
}

void send_routes_drop_credit(send_routes_t *routes)
{
    for (send_route_t *self = zhashx_first(routes->by_name); self; self = zhashx_next(routes->by_name))
        credit_drop(&self->credit);
}

void send_routes_close(send_routes_t *routes)
{
    while (routes->idle_count > 0)
        evict_oldest(routes);
}

void send_routes_init(send_routes_t *routes, scope_t *scope, void (*on_credit)(void *user), void *user)
{
    *routes = (send_routes_t){
        .scope = scope, .by_name = zhashx_new(), .next_sequence = 1, .on_credit = on_credit, .user = user};
    list_init(&routes->idle);
}

void send_routes_free(send_routes_t *routes)
{
    zhashx_destroy(&routes->by_name);
}
