/*
 * A claim is first shown to the group as not granted, and is granted only once no rival is to be seen. So of two hosts
 * that can reach each other, at least one sees the other's claim and gives way. Two claims are both granted only while
 * their hosts are apart; once they meet again each finds the same one to be the weaker, and that connection fails.
 */
#include "client/rpc/client_id.h"

#include <stdlib.h>
#include <unistd.h>

#include "client/rpc/cluster.h"

enum { RIVAL_RECHECK_MS = 10, WATCH_PERIOD_MS = 250 };

static bool find_rival(const zjms_connection_t *connection, id_claim_t *rival)
{
    /* With no dispatcher no other host is reachable, and the mirrors are only what it last knew. */
    return id_claim_find_rival(connection->home, connection->client_id, rival) &&
           dispatcher_is_running(connection->home);
}

static zjms_err_t error_taken(const zjms_connection_t *connection, const id_claim_t *rival, const char *advice)
{
    return error_set(ZJMS_ECLIENTID, "the client id '%s' is in use by process %llu on the host %s; %s",
                     connection->client_id, (unsigned long long)rival->pid, uid_text(rival->host).text, advice);
}

static void watch(void *user)
{
    zjms_connection_t *connection = user;
    client_id_hold_t *self = &connection->client_id_hold;
    uint64_t generation = registry_generation(connection->home, REGISTRY_CLIENT_IDS);
    if (generation != self->generation || self->has_lost) {
        /* It must be seen twice, as a mirror of a claim that has ended may last for a moment. */
        id_claim_t rival;
        bool had_lost = self->has_lost;
        self->generation = generation;
        self->has_lost = find_rival(connection, &rival) && id_claim_beats(&rival, &self->claim);
        if (had_lost && self->has_lost &&
            connection_fail(connection, error_taken(connection, &rival, "both claimed it while the hosts were apart")))
            return;
    }
    reactor_start_timer(connection->reactor, &self->watch, clock_boot_ms() + WATCH_PERIOD_MS);
}

static zjms_err_t claim_in_cluster(zjms_connection_t *connection)
{
    client_id_hold_t *self = &connection->client_id_hold;
    self->claim = (id_claim_t){.connection = connection->id, .made_ms = clock_wall_ms(), .pid = (uint64_t)getpid()};
    zjms_err_t err = id_claim_put(connection->home, connection->client_id, &self->claim);
    if (err != ZJMS_OK)
        return err;
    deadline_t deadline = deadline_after(&connection->guard, connection->settings->connect_timeout_ms);
    deadline = deadline_at_least(deadline, deadline.started_ms + REPLY_GRACE_MS);
    for (id_claim_t rival = {0};;) {
        /* A mirror may be of a claim that has ended, unless its host has just answered. */
        uid128_t asked = rival.host;
        sync_result_t sync = cluster_sync(connection, &deadline, asked);
        bool is_over = clock_boot_ms() >= deadline.at_ms || connection->guard.is_closed;
        bool has_rival = find_rival(connection, &rival);
        /* A host that is only slow may hold a claim that has yet to be mirrored. */
        if (!has_rival && (!sync.is_overdue || is_over))
            break;
        bool is_current = sync.took_part && (uid_is_none(asked) || uid_equals(asked, rival.host));
        if (has_rival && (is_over || (is_current && id_claim_beats(&rival, &self->claim))))
            return error_taken(connection, &rival, "close that connection or choose another id");
        /* A rival is about to give way, unless it has not seen this claim and is about to be granted. */
        reactor_wait(connection->reactor, &connection->guard.changed, NULL, clock_boot_ms() + RIVAL_RECHECK_MS);
    }
    self->claim.is_granted = true;
    err = id_claim_put(connection->home, connection->client_id, &self->claim);
    self->watch = (reactor_timer_t){.fire = watch, .user = connection};
    if (err == ZJMS_OK)
        reactor_start_timer(connection->reactor, &self->watch, clock_boot_ms() + WATCH_PERIOD_MS);
    return err;
}

zjms_err_t client_id_claim(zjms_connection_t *connection, const char *client_id)
{
    connection->client_id = strdup(client_id);
    zjms_err_t err = connection->client_id
                         ? lock_client_id(connection->home, client_id, &connection->client_id_hold.lock)
                         : error_no_memory();
    if (err == ZJMS_OK && connection_is_in_cluster(connection))
        err = claim_in_cluster(connection);
    if (err == ZJMS_OK)
        return ZJMS_OK;
    failure_t failure;
    error_save(&failure, err);
    client_id_release(connection);
    free(connection->client_id);
    connection->client_id = NULL;
    /* The dispatcher was greeted with that id. */
    if (!connection->is_used)
        rpc_close(&connection->rpc);
    return error_restore(&failure);
}

void client_id_release(zjms_connection_t *connection)
{
    client_id_hold_t *self = &connection->client_id_hold;
    reactor_stop_timer(&self->watch);
    if (self->lock && connection_is_in_cluster(connection))
        id_claim_remove(connection->home, connection->id); /* at worst it goes with the connection's lock */
    lock_release(&self->lock);
}
