#include "client/target.h"

#include <czmq.h>

#include "client/group.h"
#include "client/session.h"
#include "registry/temporary.h"

enum {
    MAX_IDLE_TARGETS = 1024,
    SEQUENCE_BLOCK = 1 << 16,
    TEMPORARY_RECHECK_MS = 1, /* an owner that dies changes no generation */
    CUT_OFF_RECHECK_MS = 1000,
};

static void target_free(target_t *self)
{
    request_end(&self->credit.renewal);
    reactor_stop_timer(&self->credit.retry);
    route_destroy(&self->route);
    free(self);
}

static zjms_err_t target_new(zjms_connection_t *connection, slice_t name, target_t **self_p)
{
    zjms_err_t err = name_check(name, false);
    if (err == ZJMS_OK)
        err = connection_check_topic(connection, name);
    if (err != ZJMS_OK)
        return err;
    target_t *self = calloc(1, sizeof *self + name.size + 1);
    if (!self)
        return error_no_memory();
    memcpy(self->text, name.data, name.size);
    self->connection = connection;
    self->name = (slice_t){self->text, name.size};
    self->is_temporary = name_is_temporary(name);
    self->may_be_unjoined = name_is_topic(name) && !self->is_temporary && connection_has_peers(connection);
    if (name_is_topic(name))
        err = route_new(connection->publisher, self->name, settings_policy(connection->settings, name).stall_timeout_ms,
                        &self->route);
    if (err != ZJMS_OK) {
        target_free(self);
        return err;
    }
    zhashx_insert(connection->targets, self->text, self);
    *self_p = self;
    return ZJMS_OK;
}

zjms_err_t target_acquire(zjms_session_t *session, slice_t name, target_t **self_p)
{
    zjms_connection_t *connection = session->connection;
    connection->is_used = true;
    *self_p = zhashx_lookup(connection->targets, name.data);
    zjms_err_t err = *self_p ? ZJMS_OK : target_new(connection, name, self_p);
    if (err != ZJMS_OK)
        return err;
    target_t *self = *self_p;
    self->references++;
    if (self->route)
        route_add_senders(self->route, sender_numbered(session->number));
    if (list_is_linked(&self->idle))
        connection->idle_target_count--;
    list_remove(&self->idle);
    return ZJMS_OK;
}

static void evict_oldest(zjms_connection_t *connection)
{
    target_t *oldest = LIST_FRONT(&connection->idle_targets, target_t, idle);
    list_remove(&oldest->idle);
    connection->idle_target_count--;
    zhashx_delete(connection->targets, oldest->text);
    target_free(oldest);
}

void target_release(target_t **self_p)
{
    target_t *self = *self_p;
    *self_p = NULL;
    if (!self || --self->references > 0)
        return;
    zjms_connection_t *connection = self->connection;
    list_append(&connection->idle_targets, &self->idle);
    connection->idle_target_count++;
    /* Not one with a request out: this may be called while the requests are being walked. */
    while (connection->idle_target_count > MAX_IDLE_TARGETS &&
           !request_is_pending(&LIST_FRONT(&connection->idle_targets, target_t, idle)->credit.renewal))
        evict_oldest(connection);
}

/* Whether it is another host's, and no mirror shows it. */
static bool is_unheard_of(const target_t *self, uid128_t *host)
{
    const home_t *home = self->connection->home;
    uid128_t owner;
    return name_parse_temporary(self->name, host, &owner) && !uid_equals(*host, home_host(home)) &&
           !record_exists(home, REGISTRY_TEMPORARIES, self->name);
}

zjms_err_t target_check_temporary(target_t *self, const patience_t *patience)
{
    zjms_connection_t *connection = self->connection;
    const home_t *home = connection->home;
    uint64_t generation = registry_generation(home, REGISTRY_TEMPORARIES);
    int64_t trusted_ms = TEMPORARY_RECHECK_MS;
    uid128_t host;
    zjms_err_t err = temporary_check(home, self->name);
    if (connection_is_in_group(connection) && is_unheard_of(self, &host)) {
        /* Either its mirror is still on the way, or it is gone, or its host is cut off and may still have it. */
        patience_t graced = patience_at_least(*patience, clock_boot_ms() + ANSWER_GRACE_MS);
        bool is_known = group_share(connection, &graced, host).took_part;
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

zjms_err_t target_validate(target_t *self, gate_t *gate)
{
    patience_t patience = patience_for(gate, self->connection->settings->connect_timeout_ms);
    zjms_err_t err = self->is_temporary ? target_check_temporary(self, &patience)
                                        : connection_check_topic(self->connection, self->name);
    if (err != ZJMS_OK || self->route)
        return err;
    err = credit_await(self, 0, NULL, &patience);
    return err == ZJMS_EFULL ? ZJMS_OK : err;
}

void target_take_sequences(target_t *self)
{
    self->next_sequence = self->connection->next_sequence;
    self->end_sequence = self->connection->next_sequence += SEQUENCE_BLOCK;
}

uint64_t targets_refuse(zjms_connection_t *connection, slice_t destination)
{
    char name[NAME_BUFFER_SIZE];
    snprintf(name, sizeof name, "%.*s", SLICE_ARGS(destination));
    target_t *self = zhashx_lookup(connection->targets, name);
    if (!self)
        return TARGET_ANY_SENDER;
    credit_drop(&self->credit);
    return self->sender ? self->sender : TARGET_ANY_SENDER;
}

void targets_lose_link(zjms_connection_t *connection)
{
    for (target_t *self = zhashx_first(connection->targets); self; self = zhashx_next(connection->targets))
        credit_drop(&self->credit);
}

void targets_close(zjms_connection_t *connection)
{
    while (connection->idle_target_count > 0)
        evict_oldest(connection);
}
