/*
 * A connection first publishes its claim as pending, and grants it only when it sees no rival claim. So of two hosts
 * that can reach each other, at least one sees the other's claim and gives way. Both can be granted only during a
 * network partition. When that ends, both hosts agree on the weaker claim, and its connection is closed.
 */
#include "client/rpc/client_id.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/pack.h"
#include "client/rpc/cluster.h"
#include "client/rpc/greeting.h"

enum { RIVAL_RECHECK_MS = 10, WATCH_PERIOD_MS = 250 };

static bool find_rival(const scope_t *scope, id_claim_t *rival)
{
    /* Without a dispatcher no other host is reachable, and the mirrored claims may be out of date. */
    return id_claim_find_rival(scope->home, scope->client_id, scope->id, rival) && dispatcher_is_running(scope->home);
}

static zjms_err_t error_taken(const scope_t *scope, const id_claim_t *rival, const char *advice)
{
    return error_set(ZJMS_ECLIENTID, "the client id '%s' is in use by process %llu on the host %s; %s",
                     scope->client_id, (unsigned long long)rival->pid, uid_text(rival->host).text, advice);
}

static void watch(void *user)
{
    client_id_hold_t *self = user;
    scope_t *scope = self->scope;
    uint64_t generation = registry_generation(scope->home, REGISTRY_CLIENT_IDS);
    if (generation != self->generation || self->has_lost) {
        /* A stronger claim must be seen twice, because its mirror can briefly outlast the claim. */
        id_claim_t rival;
        bool had_lost = self->has_lost;
        self->generation = generation;
        self->has_lost = find_rival(scope, &rival) && id_claim_beats(&rival, &self->claim);
        if (had_lost && self->has_lost &&
            scope->rpc.handlers->on_failure(
                scope->rpc.user,
                error_taken(scope, &rival, "both hosts granted it while they could not reach each other")))
            return;
    }
    reactor_start_timer(scope->reactor, &self->watch, clock_boot_ms() + WATCH_PERIOD_MS);
}

static zjms_err_t claim_in_cluster(client_id_hold_t *self)
{
    scope_t *scope = self->scope;
    self->claim = (id_claim_t){.connection = scope->id, .made_ms = clock_wall_ms(), .pid = (uint64_t)getpid()};
    zjms_err_t err = id_claim_put(scope->home, scope->client_id, &self->claim);
    if (err != ZJMS_OK)
        return err;
    deadline_t deadline = deadline_after(&scope->guard, scope->settings->connect_timeout_ms);
    deadline = deadline_at_least(deadline, deadline.started_ms + REPLY_GRACE_MS);
    for (id_claim_t rival = {0};;) {
        /* A mirrored claim may have ended, so trust it only if its host has just answered. */
        uid128_t asked = rival.host;
        sync_result_t sync = cluster_sync(scope, &deadline, asked);
        bool is_over = clock_boot_ms() >= deadline.at_ms || scope->guard.is_closed;
        bool has_rival = find_rival(scope, &rival);
        /* A slow host may hold a claim that is not mirrored yet, so wait for it. */
        if (!has_rival && (!sync.is_overdue || is_over))
            break;
        bool is_current = sync.took_part && (uid_is_none(asked) || uid_equals(asked, rival.host));
        if (has_rival && (is_over || (is_current && id_claim_beats(&rival, &self->claim))))
            return error_taken(scope, &rival, "close that connection or choose another id");
        /* Check again soon: the rival will either give way, or be granted because it has not seen this claim. */
        reactor_wait(scope->reactor, &scope->guard.changed, NULL, clock_boot_ms() + RIVAL_RECHECK_MS);
    }
    self->claim.is_granted = true;
    err = id_claim_put(scope->home, scope->client_id, &self->claim);
    self->watch = (reactor_timer_t){.fire = watch, .user = self};
    if (err == ZJMS_OK)
        reactor_start_timer(scope->reactor, &self->watch, clock_boot_ms() + WATCH_PERIOD_MS);
    return err;
}

static zjms_err_t claim_in_home(client_id_hold_t *self)
{
    scope_t *scope = self->scope;
    zjms_err_t err = lock_client_id(scope->home, scope->client_id, &self->lock);
    if (err != ZJMS_OK)
        return err;
    /* A connection that logs in has said HELLO already. */
    if (scope->user)
        greeting_repeat(&scope->rpc);
    if (scope->user && (err = rpc_connect_early(&scope->rpc)) != ZJMS_OK)
        return err;
    return scope_is_in_cluster(scope) ? claim_in_cluster(self) : ZJMS_OK;
}

static zjms_err_t ask_for_grant(scope_t *scope, bool has_synced, bool *is_granted_p)
{
    request_t request;
    pack_bool(request_begin(&request, &scope->rpc, VERB_CLAIM, 1, ON_LOSS_RESEND), has_synced);
    deadline_t deadline = scope_request_deadline(scope, &scope->guard);
    zjms_err_t err = request_send(&request);
    if (err == ZJMS_OK && (err = request_await(&request, &deadline)) == ZJMS_EINDOUBT)
        err = rpc_explain_outage(&scope->rpc);
    *is_granted_p = err == ZJMS_OK && scan_bool(&request.results);
    request_end(&request);
    return err;
}

/* The dispatcher makes the claim when it gets HELLO, and looks for rivals each time that it is asked. */
static zjms_err_t claim_over_network(scope_t *scope)
{
    greeting_repeat(&scope->rpc);
    zjms_err_t err = rpc_connect_early(&scope->rpc);
    deadline_t deadline = deadline_after(&scope->guard, cluster_wait_ms(scope));
    bool is_granted = false;
    for (bool has_synced = false; err == ZJMS_OK;) {
        if ((err = ask_for_grant(scope, has_synced, &is_granted)) != ZJMS_OK || is_granted)
            break;
        if (has_synced && clock_boot_ms() >= deadline.at_ms)
            return error_set(ZJMS_ECLIENTID, "a connection on another host is claiming the client id '%s' too",
                             scope->client_id);
        if (has_synced)
            reactor_wait(scope->reactor, &scope->guard.changed, NULL, clock_boot_ms() + RIVAL_RECHECK_MS);
        has_synced = !cluster_sync(scope, &deadline, (uid128_t){0}).is_overdue || clock_boot_ms() >= deadline.at_ms;
    }
    return err;
}

zjms_err_t client_id_claim(client_id_hold_t *self, const char *client_id)
{
    scope_t *scope = self->scope;
    scope->client_id = strdup(client_id);
    zjms_err_t err = !scope->client_id         ? error_no_memory()
                     : scope_is_network(scope) ? claim_over_network(scope)
                                               : claim_in_home(self);
    if (err == ZJMS_OK)
        return ZJMS_OK;
    failure_t failure;
    error_save(&failure, err);
    client_id_release(self);
    free(scope->client_id);
    scope->client_id = NULL;
    /* The channel's HELLO carried the refused id. */
    if (scope->user && scope->rpc.uplink)
        greeting_repeat(&scope->rpc);
    else if (!scope->is_used)
        rpc_close(&scope->rpc);
    return error_restore(&failure);
}

void client_id_release(client_id_hold_t *self)
{
    scope_t *scope = self->scope;
    reactor_stop_timer(&self->watch);
    if (self->lock && scope_is_in_cluster(scope))
        id_claim_remove(scope->home, scope->id); /* it ends with the connection's lock if this fails */
    lock_release(&self->lock);
}
