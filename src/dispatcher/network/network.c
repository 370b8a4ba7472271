#include "dispatcher/network/state.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/name.h"
#include "base/numbers.h"
#include "base/pack.h"
#include "registry/names.h"

enum {
    SWEEPS_PER_TIMEOUT = 8,
    ENDING_STEP_MS = 2,
    /* Before HELLO a client sends no heartbeat, and may be waiting for its password to be checked. */
    GREETING_TIMEOUT_MS = 30000,
};

network_t *network_new(const network_config_t *config, int64_t now_ms)
{
    network_t *self = NEW(network_t);
    *self = (network_t){.config = *config,
                        .links_by_client = map_by_number(),
                        .connections = zhashx_new(),
                        .heartbeat_timeout_ms = (*config->settings)->heartbeat_timeout_ms,
                        .silence_limit_ms = settings_silence_limit_ms(*config->settings),
                        .started_ms = now_ms,
                        .now_ms = now_ms};
    list_init(&self->links);
    list_init(&self->absent_connections);
    list_init(&self->ending_connections);
    list_init(&self->claims);
    return self;
}

static void connection_end(network_t *network, network_connection_t *self)
{
    if (self->link)
        self->link->connection = NULL;
    self->link = NULL;
    if (!temporaries_end(network, self)) {
        list_append(&network->ending_connections, &self->absent_link);
        return;
    }
    list_remove(&self->absent_link);
    zhashx_delete(network->connections, uid_text(self->id).text);
    free(self);
}

/* Returns whether any are left. */
static bool end_connections_until(network_t *self, int64_t until_ms)
{
    for (network_connection_t *next;
         (next = LIST_FRONT(&self->ending_connections, network_connection_t, absent_link));) {
        connection_end(self, next);
        if (clock_boot_ms() >= until_ms)
            break;
    }
    return !list_is_empty(&self->ending_connections);
}

static void link_leave_connection(network_link_t *self)
{
    network_t *network = self->network;
    network_connection_t *connection = self->connection;
    client_ids_release(self);
    if (!connection)
        return;
    connection->link = NULL;
    self->connection = NULL;
    connection->ends_ms = network->now_ms + network->heartbeat_timeout_ms;
    list_append(&network->absent_connections, &connection->absent_link);
    if (!connection->temporaries)
        connection_end(network, connection);
}

static void link_destroy(network_link_t *self)
{
    link_leave_connection(self);
    list_remove(&self->link);
    zhashx_delete(self->network->links_by_client, &self->key);
    free(self);
}

void network_destroy(network_t **self_p)
{
    network_t *self = *self_p;
    if (!self)
        return;
    LIST_EACH (network_link_t, link, &self->links, link)
        link_destroy(link);
    LIST_EACH (network_connection_t, connection, &self->absent_connections, absent_link)
        connection_end(self, connection);
    end_connections_until(self, NEVER);
    zhashx_destroy(&self->links_by_client);
    zhashx_destroy(&self->connections);
    free(self);
    *self_p = NULL;
}

void network_connect(network_t *self, peer_t *peer, client_t *client)
{
    network_link_t *link = NEW(network_link_t);
    *link = (network_link_t){.network = self, .key = (uintptr_t)client, .peer = peer, .client = client};
    list_append(&self->links, &link->link);
    zhashx_insert(self->links_by_client, &link->key, link);
    engine_set_network(client);
}

void network_disconnect(network_t *self, const client_t *client)
{
    network_link_t *link = map_find_number(self->links_by_client, (uintptr_t)client);
    if (link)
        link_destroy(link);
}

buffer_t *link_reply(network_link_t *self, const command_t *command, uint32_t result_count)
{
    buffer_t *out = peer_send_buffer(self->peer);
    reply_pack(out, command->request, result_count);
    return out;
}

static void link_drop(network_link_t *self)
{
    if (!self->is_dropped)
        peer_drop(self->peer);
    self->is_dropped = true;
}

static zjms_err_t greet(network_link_t *self, command_t *command)
{
    network_t *network = self->network;
    scan_t fields = command->fields;
    scan_skip(&fields, 1);
    uid128_t id = scan_uid(&fields);
    slice_t client_id = scan_str_or_nil(&fields);
    if (fields.failed)
        return error_malformed_fields();
    if (retiring_turns_clients_away(network))
        return error_set(ZJMS_EBUSY, "that host is leaving its group, and takes no more network clients");
    link_leave_connection(self);
    /* The client has noticed a break before this host has. */
    network_connection_t *connection = zhashx_lookup(network->connections, uid_text(id).text);
    if (connection && connection->link) {
        link_drop(connection->link);
        link_leave_connection(connection->link);
    }
    zjms_err_t err = client_id.data ? client_ids_take(self, id, client_id) : ZJMS_OK;
    if (err != ZJMS_OK)
        return err;
    engine_command(network->config.engine, self->client, command);
    if (!engine_client_is_greeted(self->client)) {
        client_ids_release(self);
        return ZJMS_OK;
    }
    if (!(connection = zhashx_lookup(network->connections, uid_text(id).text))) {
        connection = NEW(network_connection_t);
        connection->id = id;
        zhashx_insert(network->connections, uid_text(id).text, connection);
    }
    list_remove(&connection->absent_link);
    connection->link = self;
    self->connection = connection;
    return ZJMS_OK;
}

static zjms_err_t keep_temporary(network_link_t *self, const command_t *command, bool *is_handled_p)
{
    scan_t fields = command->fields;
    slice_t name = scan_str(&fields);
    if (fields.failed)
        return error_malformed_fields();
    zjms_err_t err = (command->verb == VERB_CREATE ? temporaries_create : temporaries_delete)(self, name);
    *is_handled_p = name_is_topic(name);
    if (err == ZJMS_OK && *is_handled_p && command->request != 0)
        link_reply(self, command, 0);
    return err;
}

/* A local program checks a topic against the settings by itself. A bad name is left for the engine to refuse. */
static zjms_err_t check_topic(const network_t *network, scan_t fields, unsigned fields_before)
{
    scan_skip(&fields, fields_before);
    slice_t name = scan_str(&fields);
    if (!name_is_topic(name) || name_check(name, true) != ZJMS_OK)
        return ZJMS_OK;
    return topic_check(network->config.home, network_settings(network), name);
}

static zjms_err_t handle(network_link_t *self, command_t *command, bool *is_handled_p)
{
    network_t *network = self->network;
    bool is_greeted = self->connection && engine_client_is_greeted(self->client);
    *is_handled_p = command->verb == VERB_HELLO && !is_greeted && !self->is_dropped;
    if (!is_greeted)
        return *is_handled_p ? greet(self, command) : ZJMS_OK;
    self->is_messaging |= command->verb != VERB_PING && command->verb != VERB_ADMIN && command->verb != VERB_RECORDS &&
                          command->verb != VERB_BYE;
    if (self->is_messaging && retiring_turns_clients_away(network)) {
        link_drop(self);
        *is_handled_p = true;
        return ZJMS_OK;
    }
    switch (command->verb) {
    case VERB_PING:
        self->pinged_ms = network->now_ms;
        return ZJMS_OK;
    case VERB_BYE:
        client_ids_release(self);
        connection_end(network, self->connection);
        return ZJMS_OK;
    case VERB_CREDIT:
        return check_topic(network, command->fields, 0);
    case VERB_CONSUME:
        return check_topic(network, command->fields, 2);
    case VERB_CREATE:
    case VERB_DELETE:
        return keep_temporary(self, command, is_handled_p);
    case VERB_CLAIM:
    case VERB_CHECK:
    case VERB_RECORDS:
        *is_handled_p = true;
        return command->request == 0         ? error_malformed_fields()
               : command->verb == VERB_CLAIM ? client_ids_answer_claim(self, command)
               : command->verb == VERB_CHECK ? temporaries_answer_check(self, command)
                                             : records_answer(self, command);
    default:
        return ZJMS_OK;
    }
}

bool network_handle(network_t *self, client_t *client, command_t *command)
{
    network_link_t *link = map_find_number(self->links_by_client, (uintptr_t)client);
    bool is_handled = false;
    zjms_err_t err = link ? handle(link, command, &is_handled) : ZJMS_OK;
    if (err == ZJMS_OK)
        return is_handled;
    buffer_t *out = peer_send_buffer(link->peer);
    if (command->request != 0) {
        reply_pack_error(out, command->request, err, zjms_error_detail());
        return true;
    }
    command_pack(out, VERB_REFUSED, 0, 4);
    pack_uint(out, err);
    pack_text(out, zjms_error_detail());
    pack_nil(out);
    pack_uint(out, 0);
    return true;
}

/* The kernel knows when bytes last came, so a client that is in the middle of a large message is not taken for dead. */
static void sweep(network_t *self, int64_t period_ms)
{
    bool is_leaving = retiring_turns_clients_away(self);
    LIST_EACH (network_link_t, link, &self->links, link) {
        if (is_leaving && link->is_messaging)
            link_drop(link);
        int64_t limit_ms = link->connection ? self->heartbeat_timeout_ms - period_ms : GREETING_TIMEOUT_MS;
        if (link->is_dropped)
            continue;
        int64_t idle_ms = peer_idle_ms(link->peer);
        if (idle_ms >= limit_ms && self->now_ms >= self->deaf_until_ms) {
            if (link->connection && idle_ms != NEVER)
                log_info("the network connection %s has been silent for %lld ms, so its link is closed",
                         uid_text(link->connection->id).text, (long long)idle_ms);
            link_drop(link);
        } else if (link->connection && self->now_ms - link->pinged_ms >= self->silence_limit_ms / 3) {
            /* Its own heartbeat, which would be answered, may be waiting behind a large message. */
            clock_pack(peer_send_buffer(link->peer), self->now_ms);
        }
    }
}

int64_t network_tick(network_t *self, int64_t now_ms)
{
    int64_t period_ms = MAX(self->silence_limit_ms / SWEEPS_PER_TIMEOUT, 1);
    bool was_stalled = !list_is_empty(&self->links) && now_ms - self->now_ms > 4 * period_ms;
    if (was_stalled || engine_is_overloaded(self->config.engine))
        self->deaf_until_ms = now_ms + 2 * period_ms;
    self->now_ms = now_ms;
    if (now_ms >= self->sweep_ms) {
        sweep(self, period_ms);
        self->sweep_ms = now_ms + period_ms;
    }
    int64_t deadline_ms = list_is_empty(&self->links) ? NEVER : self->sweep_ms;
    LIST_EACH (network_connection_t, connection, &self->absent_connections, absent_link) {
        if (connection->ends_ms > now_ms) {
            deadline_ms = MIN(deadline_ms, connection->ends_ms);
            break;
        }
        list_append(&self->ending_connections, &connection->absent_link);
    }
    if (end_connections_until(self, now_ms + ENDING_STEP_MS))
        deadline_ms = now_ms;
    int64_t claims_ms = client_ids_watch(self);
    return MIN(deadline_ms, claims_ms);
}
