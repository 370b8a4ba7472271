#include "client/send/send_route.h"

#include <czmq.h>

#include "client/api/session.h"
#include "client/rpc/cluster.h"
#include "registry/temporary.h"

enum {
    MAX_IDLE_ROUTES = 1024,
    SEQUENCE_BLOCK = 1 << 16,
    TEMPORARY_RECHECK_MS = 1, /* an owner that dies changes no generation */
    CUT_OFF_RECHECK_MS = 1000,
};

static void send_route_free(send_route_t *self)
{
    request_end(&self->credit.renewal);
    reactor_stop_timer(&self->credit.retry);
    route_destroy(&self->live_route);
    free(self);
}

static zjms_err_t send_route_new(zjms_connection_t *connection, slice_t name, send_route_t **self_p)
{
    zjms_err_t err = name_check(name, false);
    if (err == ZJMS_OK)
        err = connection_check_topic(connection, name);
    if (err != ZJMS_OK)
        return err;
    send_route_t *self = calloc(1, sizeof *self + name.size + 1);
    if (!self)
        return error_no_memory();
    memcpy(self->text, name.data, name.size);
    self->connection = connection;
    self->name = (slice_t){self->text, name.size};
    self->is_temporary = name_is_temporary(name);
    self->may_be_unjoined = name_is_topic(name) && !self->is_temporary && connection_has_peers(connection);
    if (name_is_topic(name))
        err = route_new(connection->publisher, self->name, settings_policy(connection->settings, name).stall_timeout_ms,
                        &self->live_route);
    if (err != ZJMS_OK) {
        send_route_free(self);
        return err;
    }
    zhashx_insert(connection->routes, self->text, self);
    *self_p = self;
    return ZJMS_OK;
}

zjms_err_t send_route_acquire(zjms_session_t *session, slice_t name, send_route_t **self_p)
{
    zjms_connection_t *connection = session->connection;
    connection->is_used = true;
    *self_p = zhashx_lookup(connection->routes, name.data);
    zjms_err_t err = *self_p ? ZJMS_OK : send_route_new(connection, name, self_p);
    if (err != ZJMS_OK)
        return err;
    send_route_t *self = *self_p;
    self->references++;
    if (self->live_route)
        route_add_senders(self->live_route, sender_numbered(session->number));
    if (list_is_linked(&self->idle))
        connection->idle_route_count--;
    list_remove(&self->idle);
    return ZJMS_OK;
}

static void evict_oldest(zjms_connection_t *connection)
{
    send_route_t *oldest = LIST_FRONT(&connection->idle_routes, send_route_t, idle);
    list_remove(&oldest->idle);
    connection->idle_route_count--;
    zhashx_delete(connection->routes, oldest->text);
    send_route_free(oldest);
}

void send_route_release(send_route_t **self_p)
{
    send_route_t *self = *self_p;
    *self_p = NULL;
    if (!self || --self->references > 0)
        return;
    zjms_connection_t *connection = self->connection;
    list_append(&connection->idle_routes, &self->idle);
    connection->idle_route_count++;
    /* Not one with a request out: this may be called while the requests are being walked. */
    while (connection->idle_route_count > MAX_IDLE_ROUTES &&
           !request_is_pending(&LIST_FRONT(&connection->idle_routes, send_route_t, idle)->credit.renewal))
        evict_oldest(connection);
}

/* Whether it is another host's, and no mirror shows it. */
static bool is_unheard_of(const send_route_t *self, uid128_t *host)
{
    const home_t *home = self->connection->home;
    uid128_t owner;
    return name_parse_temporary(self->name, host, &owner) && !uid_equals(*host, home_host(home)) &&
           !record_exists(home, REGISTRY_TEMPORARIES, self->name);
}

zjms_err_t send_route_check_temporary(send_route_t *self, const deadline_t *deadline)
{
    zjms_connection_t *connection = self->connection;
    const home_t *home = connection->home;
    uint64_t generation = registry_generation(home, REGISTRY_TEMPORARIES);
    int64_t trusted_ms = TEMPORARY_RECHECK_MS;
    uid128_t host;
    zjms_err_t err = temporary_check(home, self->name);
    if (connection_is_in_cluster(connection) && is_unheard_of(self, &host)) {
        /* Either its mirror is still on the way, or it is gone, or its host is cut off and may still have it. */
        deadline_t graced = deadline_at_least(*deadline, clock_boot_ms() + REPLY_GRACE_MS);
        bool is_known = cluster_sync(connection, &graced, host).took_part;
        generation = registry_generation(home, REGISTRY_TEMPORARIES);
        err = is_known && is_unheard_of(self, &host)
                  ? error_set(ZJMS_EDESTINATION, "the temporary destination %s is gone from its host", self->text)
                  : ZJMS_OK;
        trusted_ms = is_known ? TEMPORARY_RECHECK_MS : CUT_OFF_RECHECK_MS;
    }
    self->checked_generation = generation;
    self->recheck_ms = err == ZJMS_OK ? clock_boot_ms() + trusted_ms : 0;
    return err;
}

zjms_err_t send_route_validate(send_route_t *self, close_guard_t *guard)
{
    deadline_t deadline = deadline_after(guard, self->connection->settings->connect_timeout_ms);
    zjms_err_t err = self->is_temporary ? send_route_check_temporary(self, &deadline)
                                        : connection_check_topic(self->connection, self->name);
    if (err != ZJMS_OK || self->live_route)
        return err;
    err = credit_await(self, 0, NULL, &deadline);
    return err == ZJMS_EFULL ? ZJMS_OK : err;
}

void send_route_take_sequences(send_route_t *self)
{
    self->next_sequence = self->connection->next_sequence;
    self->end_sequence = self->connection->next_sequence += SEQUENCE_BLOCK;
}

uint64_t send_routes_refuse(zjms_connection_t *connection, slice_t destination)
{
    char name[NAME_BUFFER_SIZE];
    snprintf(name, sizeof name, "%.*s", SLICE_ARGS(destination));
    send_route_t *self = zhashx_lookup(connection->routes, name);
    if (!self)
        return SEND_ROUTE_ANY_SENDER;
    credit_drop(&self->credit);
    return self->sender ? self->sender : SEND_ROUTE_ANY_SENDER;
}

void send_routes_lose_link(zjms_connection_t *connection)
{
    for (send_route_t *self = zhashx_first(connection->routes); self; self = zhashx_next(connection->routes))
        credit_drop(&self->credit);
}

void send_routes_close(zjms_connection_t *connection)
{
    while (connection->idle_route_count > 0)
        evict_oldest(connection);
}
