/*
 * Joins the dispatcher's parts: the callbacks of the engine, the router, the directory and the mesh, and the
 * housekeeping.
 */
#include "dispatcher/dispatcher_state.h"

#include "base/log.h"
#include "base/numbers.h"
#include "base/pack.h"
#include "dispatcher/os/process_name.h"
#include "registry/delivery_log_file.h"
#include "registry/subscriber_search.h"
#include "wire/cluster_command.h"

enum { WARNINGS_PER_WINDOW = 20, WARNING_WINDOW_MS = 1000, LONGEST_REAP_PAUSE_MS = 250, REMOVAL_STEP_MS = 2 };
enum { PROMPT_REMOVALS_PER_TICK = 8 };

static buffer_t *find_send_buffer(void *user __attribute__((unused)), void *peer)
{
    return peer_send_buffer(peer);
}

static policy_t find_policy(void *user, const char *destination)
{
    const dispatcher_t *self = user;
    return settings_policy(self->settings, slice_of(destination));
}

static zjms_err_t make_delivery_log(void *user, const char *name, delivery_log_t **delivery_log_p)
{
    dispatcher_t *self = user;
    /* One goes for each that comes, so they cannot pile up. */
    spent_logs_remove(&self->spent_logs, self->home, 0);
    zjms_err_t err = delivery_log_file_create(self->home, name, delivery_log_p);
    /* Consuming is how a full disk gets emptied, and a consumer needs a delivery log, so use the reserve. */
    if (err == ZJMS_EFULL && store_spare_disk(self->storage.store))
        err = delivery_log_file_create(self->home, name, delivery_log_p);
    return err;
}

static void destroy_delivery_log(void *user, const char *name, delivery_log_t *delivery_log)
{
    dispatcher_t *self = user;
    if (delivery_log->is_network || ++self->removals_in_tick > PROMPT_REMOVALS_PER_TICK) {
        spent_logs_add(&self->spent_logs, name, delivery_log);
        return;
    }
    delivery_log_file_remove(self->home, name);
    delivery_log_file_unmap(&delivery_log);
}

static void unmap_delivery_log(void *user __attribute__((unused)), delivery_log_t *delivery_log)
{
    delivery_log_file_unmap(&delivery_log);
}

static zjms_err_t extend_delivery_log(void *user, const char *name, size_t size, bool may_grow,
                                      delivery_log_extension_t *extension)
{
    const dispatcher_t *self = user;
    return delivery_log_file_extend(self->home, name, size, may_grow, extension);
}

static void read_at_start(void *user, slice_t reads, buffer_t *results)
{
    storage_t *storage = &((dispatcher_t *)user)->storage;
    zjms_err_t err = store_read(storage->store, reads, results);
    if (err != ZJMS_OK)
        error_save(&storage->job.report.failure, err);
}

static void announce(void *user, const announcement_t *announcement, uint64_t ticket)
{
    dispatcher_t *self = user;
    naming_announce(self->naming, announcement, ticket);
}

static void advance_warning_window(dispatcher_t *self)
{
    if (self->now_ms < self->warning_window_ends_ms)
        return;
    if (self->warnings_in_window > WARNINGS_PER_WINDOW)
        log_warning("%u more warnings were not logged, because too many came within a second",
                    self->warnings_in_window - WARNINGS_PER_WINDOW);
    self->warnings_in_window = 0;
    self->warning_window_ends_ms = self->now_ms + WARNING_WINDOW_MS;
}

static void warn(void *user, const char *sentence)
{
    dispatcher_t *self = user;
    advance_warning_window(self);
    if (++self->warnings_in_window <= WARNINGS_PER_WINDOW)
        log_warning("%s", sentence);
}

static void log_sentence(void *user __attribute__((unused)), bool is_warning, const char *sentence)
{
    log_line(is_warning ? LOG_LEVEL_WARNING : LOG_LEVEL_INFO, "%s", sentence);
}

static bool has_live_subscriber(void *user, slice_t topic)
{
    const dispatcher_t *self = user;
    return subscribers_exist(self->home, topic);
}

engine_driver_t driver_for_engine(dispatcher_t *self)
{
    return (engine_driver_t){
        .user = self,
        .outbox = find_send_buffer,
        .policy = find_policy,
        .delivery_log_new = make_delivery_log,
        .delivery_log_destroy = destroy_delivery_log,
        .announce = announce,
        .warn = warn,
        .delivery_log_extend = extend_delivery_log,
        .read_at_start = read_at_start,
        .delivery_log_unmap = unmap_delivery_log,
        .has_live_subscriber = has_live_subscriber,
        .log = log_sentence,
    };
}

static void describe_local_client(const dispatcher_t *self, const peer_t *peer, int pid, client_t *client)
{
    buffer_t who = {0};
    process_describe(peer_uid(peer), pid, self->label, &who);
    engine_client_set_who(client, who.failed ? NULL : who.data);
    buffer_free(&who);
}

static void *on_connected(void *user, peer_t *peer, int pid)
{
    dispatcher_t *self = user;
    client_t *client = engine_connect(self->engine, peer, pid);
    if (peer_is_network(peer))
        network_connect(self->network, peer, client);
    else
        describe_local_client(self, peer, pid, client);
    access_connect(self->access, peer, client);
    return client;
}

static void take_rings(const dispatcher_t *self, peer_t *peer, scan_t *fields)
{
    offer_token_t token = {.connection = scan_uid(fields)};
    token.number = scan_uint(fields);
    int fds[2 * RING_FDS];
    if (fields->failed || !offer_claim(self->offers, token, fds, COUNT_OF(fds)))
        return;
    peer_open_rings(peer, fds);
    offer_close_fds(fds, COUNT_OF(fds));
}

/* Publishers that share other files than the dispatcher would never learn of a new subscription. */
static bool refuse_subscription(const dispatcher_t *self, peer_t *peer, const command_t *command)
{
    scan_t fields = command->fields;
    scan_skip(&fields, 2);
    if (!name_is_topic(scan_str(&fields)) || home_check_shared_files(self->home) == ZJMS_OK)
        return false;
    reply_pack_error(peer_send_buffer(peer), command->request, ZJMS_EIO, zjms_error_detail());
    return true;
}

static void on_command(void *user, peer_t *peer, void *client, command_t *command)
{
    dispatcher_t *self = user;
    if (!access_admit(self->access, peer, client, command))
        return;
    if (self->has_lost_shared_files && command->verb == VERB_CONSUME && refuse_subscription(self, peer, command))
        return;
    if (peer_is_network(peer) &&
        (network_handle(self->network, client, command) || relay_handle(self->relay, peer, client, command)))
        return;
    if (command->verb == VERB_RINGS && command->request == 0)
        take_rings(self, peer, &command->fields);
    else if (command->verb != VERB_ADMIN || !engine_client_is_greeted(client) ||
             !(access_handle_admin(self->access, peer, client, command) || admin_handle(self, peer, client, command)))
        engine_command(self->engine, client, command);
}

static void on_congested(void *user, void *client, bool congested)
{
    dispatcher_t *self = user;
    engine_set_congested(self->engine, client, congested);
}

static void on_disconnected(void *user, void *client)
{
    dispatcher_t *self = user;
    if (self->network)
        network_disconnect(self->network, client);
    if (self->relay)
        relay_disconnect(self->relay, client);
    access_disconnect(self->access, client);
    engine_disconnect(self->engine, client);
    self->reap_ms = self->now_ms;
    self->reap_pause_ms = 0;
}

router_handler_t driver_for_router(dispatcher_t *self)
{
    return (router_handler_t){self, on_connected, on_command, on_congested, on_disconnected};
}

peer_t *driver_find_peer(dispatcher_t *self, uint64_t number)
{
    peer_t *peer = router_find(self->router, number);
    return peer || !self->client_router ? peer : router_find(self->client_router, number);
}

static void answer_client(void *user, uint64_t client, slice_t reply)
{
    dispatcher_t *self = user;
    peer_t *peer = driver_find_peer(self, client);
    if (peer)
        buffer_append(peer_send_buffer(peer), reply.data, reply.size);
}

static void tell_host(void *user, uint64_t link, slice_t commands)
{
    dispatcher_t *self = user;
    if (self->mesh)
        mesh_tell(self->mesh, link, commands);
}

static void learn_of_host(void *user, uid128_t host, const entry_t *entry)
{
    dispatcher_t *self = user;
    if (self->mesh)
        mesh_learn(self->mesh, host, entry);
}

static bool has_found_peers(void *user)
{
    const dispatcher_t *self = user;
    return mesh_has_found_peers(self->mesh);
}

static void learn_access(void *user, const entry_t *entry)
{
    dispatcher_t *self = user;
    access_learn(self->access, entry);
}

naming_handler_t driver_for_naming(dispatcher_t *self)
{
    return (naming_handler_t){
        self, answer_client, tell_host, learn_of_host, has_found_peers, self->settings->peers, learn_access};
}

static void *on_link_up(void *user, peer_t *peer, uid128_t host, const char *label)
{
    dispatcher_t *self = user;
    naming_link(self->naming, peer_number(peer), host);
    engine_set_member(self->engine, host, label);
    return engine_connect_host(self->engine, peer, host);
}

static void on_link_down(void *user, peer_t *peer, void *client)
{
    dispatcher_t *self = user;
    engine_disconnect(self->engine, client);
    naming_unlink(self->naming, peer_number(peer));
    self->reap_ms = self->now_ms;
}

static void on_host_command(void *user, peer_t *peer, void *client, command_t *command)
{
    dispatcher_t *self = user;
    if (command->verb >= CLUSTER_GREET && command->verb < VERB_REPLY)
        naming_hear(self->naming, peer_number(peer), command);
    else
        engine_command(self->engine, client, command);
}

static uint64_t put_record(void *user, slice_t key, slice_t value)
{
    dispatcher_t *self = user;
    return engine_put_directory_record(self->engine, key, value);
}

static bool is_synced(void *user, uint64_t write_batch)
{
    const dispatcher_t *self = user;
    return engine_is_synced(self->engine, write_batch);
}

static uint64_t synced_writes(void *user)
{
    const dispatcher_t *self = user;
    return self->storage.report.stats.sequence;
}

static bool is_drained(void *user)
{
    const dispatcher_t *self = user;
    engine_hand_over_values(self->engine);
    return engine_is_vacated(self->engine);
}

static void on_drained(void *user)
{
    dispatcher_t *self = user;
    naming_drained(self->naming);
}

mesh_handler_t driver_for_mesh(dispatcher_t *self)
{
    return (mesh_handler_t){
        .user = self,
        .link_up = on_link_up,
        .link_down = on_link_down,
        .command = on_host_command,
        .congested = on_congested,
        .put_record = put_record,
        .is_synced = is_synced,
        .synced_writes = synced_writes,
        .is_drained = is_drained,
        .drained = on_drained,
    };
}

static bool is_alive(void *user, uid128_t connection)
{
    const dispatcher_t *self = user;
    return connection_is_alive(self->home, connection);
}

/* A dying process may lose its socket a moment before its lock, so check often at first and then back off. */
static void reap_connections(dispatcher_t *self)
{
    self->reap_pause_ms = MIN(2 * self->reap_pause_ms + 1, LONGEST_REAP_PAUSE_MS);
    offer_port_sweep(self->offers);
    bool any_remain = engine_reap_connections(self->engine, is_alive, self) > 0;
    self->reap_ms = any_remain ? self->now_ms + self->reap_pause_ms : NEVER;
}

void driver_watch_home(dispatcher_t *self)
{
    if (!home_watch_read(&self->home_watch, self->now_ms))
        return;
    zjms_err_t err = home_check_shared_files(self->home);
    if (err != ZJMS_OK && !self->has_lost_shared_files)
        log_error("%s; until then, sends and subscriptions are refused", zjms_error_detail());
    self->has_lost_shared_files = err != ZJMS_OK;
    zjms_err_t store_err = store_check_files(self->storage.store);
    storage_set_lost_files(&self->storage, self->engine, store_err != ZJMS_OK ? store_err : err);
    if (!home_watch_take_repair(&self->home_watch, self->now_ms))
        return;
    storage_check_files(&self->storage);
    if (self->has_lost_shared_files)
        return;
    home_set_host(self->home, self->host);
    naming_check_registry(self->naming);
}

int64_t driver_tick(dispatcher_t *self)
{
    if (self->now_ms >= self->reap_ms)
        reap_connections(self);
    allocator_tick(&self->allocator, self->now_ms);
    admin_tick(self);
    advance_warning_window(self);
    int64_t summary_ms = self->warnings_in_window > WARNINGS_PER_WINDOW ? self->warning_window_ends_ms : NEVER;
    int64_t network_ms = self->network ? network_tick(self->network, self->now_ms) : NEVER;
    summary_ms = MIN(summary_ms, network_ms);
    self->removals_in_tick = 0;
    if (spent_logs_remove(&self->spent_logs, self->home, REMOVAL_STEP_MS))
        return self->now_ms;
    return MIN(MIN(self->reap_ms, self->allocator.deadline_ms), MIN(summary_ms, self->home_watch.repair_ms));
}
