#include "dispatcher/mesh/mesh_state.h"

#include <sys/epoll.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/numbers.h"
#include "link/io/network.h"
#include "registry/names.h"

enum {
    PING_INTERVAL_MS = 1500,
    LOG_INTERVAL_MS = 10000,
    /*
     * A retiring host must stay empty for a while, so that the hosts that sent to it learn where their messages went.
     */
    DRAIN_CHECK_MS = 100,
    DRAINED_CHECKS_NEEDED = 10,
};

mesh_member_t *mesh_member_open(mesh_t *mesh, uid128_t id)
{
    LIST_EACH (mesh_member_t, member, &mesh->members, link)
        if (uid_equals(member->id, id))
            return member;
    mesh_member_t *member = zmalloc(sizeof *member);
    member->id = id;
    list_append(&mesh->members, &member->link);
    return member;
}

void problem_set(mesh_t *mesh, problem_t *problem, const char *subject, const char *text)
{
    if (strcmp(problem->text, text) != 0)
        problem->is_logged = false;
    snprintf(problem->text, sizeof problem->text, "%s", text);
    if (problem->is_logged || mesh->now_ms < problem->next_log_ms)
        return;
    log_warning("no link to %s: %s", subject, text);
    problem->is_logged = true;
    problem->next_log_ms = mesh->now_ms + LOG_INTERVAL_MS;
}

void mesh_member_note_problem(mesh_t *mesh, mesh_member_t *self, const char *cause)
{
    char subject[sizeof "host " + sizeof self->label];
    snprintf(subject, sizeof subject, "host %s", self->label);
    problem_set(mesh, &self->problem, subject, cause);
}

zjms_err_t mesh_watch(mesh_t *self, int fd, void *router)
{
    if (epoll_ctl(self->epoll_fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN | EPOLLET, {router}}) != 0)
        return error_from_errno(errno, "cannot watch a socket");
    return ZJMS_OK;
}

/* Another host may forward a message of up to the default limit, even if the limit here is lower. */
uint64_t mesh_max_message_size(const mesh_t *self)
{
    return MAX(self->settings->max_message_size, 64 * MIB);
}

zjms_err_t mesh_open_router(mesh_t *self, const char *endpoint, bool dials, router_t **router_p)
{
    port_config_t config = {endpoint, mesh_max_message_size(self) + PORT_FRAME_ALLOWANCE, &self->key, dials, false};
    router_handler_t handler = link_handler(self);
    zjms_err_t err = router_new(&config, self->wake_fd, &handler, router_p);
    if (err == ZJMS_OK)
        err = mesh_watch(self, router_fd(*router_p, ROUTER_FRAMES), *router_p);
    if (err == ZJMS_OK)
        err = mesh_watch(self, router_fd(*router_p, ROUTER_EVENTS), *router_p);
    if (err != ZJMS_OK)
        mesh_close_router(self, router_p);
    return err;
}

/* ZeroMQ closes a socket's descriptor later, on its own thread, so it must be removed from epoll here. */
void mesh_close_router(mesh_t *self, router_t **router_p)
{
    if (!*router_p)
        return;
    epoll_ctl(self->epoll_fd, EPOLL_CTL_DEL, router_fd(*router_p, ROUTER_FRAMES), NULL);
    epoll_ctl(self->epoll_fd, EPOLL_CTL_DEL, router_fd(*router_p, ROUTER_EVENTS), NULL);
    router_destroy(router_p);
}

static zjms_err_t listen_to_hosts(mesh_t *self)
{
    char endpoint[NETWORK_ENDPOINT_SIZE];
    zjms_err_t err = network_resolve_listen(self->settings, NULL, endpoint);
    return err != ZJMS_OK ? err : mesh_open_router(self, endpoint, false, &self->listener);
}

zjms_err_t mesh_new(const mesh_config_t *config, const mesh_handler_t *handler, mesh_t **self_p)
{
    mesh_t *self = *self_p = zmalloc(sizeof *self);
    self->settings = config->settings;
    self->wake_fd = config->wake_fd;
    self->handler = *handler;
    self->now_ms = clock_boot_ms();
    self->ping_ms = self->tick_ms = self->drain_check_ms = NEVER;
    list_init(&self->members);
    list_init(&self->dial_addresses);
    list_init(&self->links);
    mesh_set_settings(self, self->settings);
    for (char **address = self->settings->peers; *address; address++)
        dial_address_open(self, slice_of(*address))->is_listed = true;
    if ((self->epoll_fd = epoll_create1(EPOLL_CLOEXEC)) < 0)
        return error_from_errno(errno, "cannot set up the event loop");
    zjms_err_t err = curve_key_load(self->settings->key_file, &self->key);
    if (err == ZJMS_OK)
        err = zap_start(zsys_init(), &self->zap);
    if (err == ZJMS_OK)
        err = listen_to_hosts(self);
    return err == ZJMS_OK && self->settings->beacon ? beacon_open(self) : err;
}

void mesh_destroy(mesh_t **self_p)
{
    mesh_t *self = *self_p;
    if (!self)
        return;
    zactor_destroy(&self->beacon);
    LIST_EACH (host_link_t, link, &self->links, link)
        link_free(self, link);
    LIST_EACH (dial_address_t, dial_address, &self->dial_addresses, link)
        dial_address_free(dial_address);
    LIST_EACH (mesh_member_t, member, &self->members, link) {
        buffer_free(&member->destination_settings);
        buffer_free(&member->differences);
        free(member);
    }
    buffer_free(&self->destination_settings);
    mesh_close_router(self, &self->listener);
    zap_stop(&self->zap);
    if (self->epoll_fd >= 0)
        close(self->epoll_fd);
    curve_key_wipe(&self->key);
    free(self);
    *self_p = NULL;
}

bool mesh_owns_record(slice_t key)
{
    return slice_is(key, KEY_INCARNATION_HISTORY) || slice_starts_with(key, KEY_SEEN);
}

bool mesh_restore(mesh_t *self, slice_t key, slice_t value)
{
    scan_t scan = scan_of(value);
    uid128_t id;
    if (slice_is(key, KEY_INCARNATION_HISTORY)) {
        incarnation_history_scan(&scan, &self->history);
    } else if (uid_parse((slice_t){key.data + strlen(KEY_SEEN), key.size - strlen(KEY_SEEN)}, &id)) {
        mesh_member_t *member = mesh_member_open(self, id);
        member->seen = member->stored_seen = incarnation_scan(&scan);
    }
    return !scan.failed;
}

void mesh_start(mesh_t *self, const mesh_identity_t *identity, uint64_t writes)
{
    self->identity = *identity;
    incarnation_history_append(&self->history, self->identity.incarnation, writes);
    buffer_t value = {0};
    incarnation_history_pack(&value, &self->history);
    if (value.failed)
        abort();
    self->history_write_batch =
        self->handler.put_record(self->handler.user, slice_of(KEY_INCARNATION_HISTORY), buffer_slice(&value));
    buffer_free(&value);
}

void mesh_stop(mesh_t *self)
{
    self->is_stopped = true;
    LIST_EACH (host_link_t, link, &self->links, link)
        link_end(self, link, NULL);
}

void mesh_set_time(mesh_t *self, int64_t now_ms)
{
    self->now_ms = now_ms;
}

int mesh_fd(const mesh_t *self)
{
    return self->epoll_fd;
}

void mesh_signal(mesh_t *self)
{
    self->may_have_events = true;
}

void mesh_pause(mesh_t *self, bool paused)
{
    self->is_paused = paused;
    router_pause(self->listener, paused);
    LIST_EACH (host_link_t, link, &self->links, link)
        if (link->router)
            router_pause(link->router, paused);
}

void mesh_tick_by(mesh_t *self, int64_t deadline_ms)
{
    self->tick_ms = MIN(self->tick_ms, deadline_ms);
}

static void read_events(mesh_t *self)
{
    struct epoll_event events[64];
    int count = epoll_wait(self->epoll_fd, events, COUNT_OF(events), 0);
    self->may_have_events = count < 0 || count == COUNT_OF(events);
    for (int i = 0; i < count; i++) {
        router_t *router = events[i].data.ptr;
        if (router) {
            router_signal(router, ROUTER_FRAMES);
            router_signal(router, ROUTER_EVENTS);
        } else {
            beacon_read(self);
        }
    }
}

static void check_drain(mesh_t *self)
{
    self->drain_check_ms = self->is_leaving ? self->now_ms + DRAIN_CHECK_MS : NEVER;
    self->drained_checks = self->handler.is_drained(self->handler.user) ? self->drained_checks + 1 : 0;
    if (self->drained_checks == DRAINED_CHECKS_NEEDED) {
        self->drained_checks = 0;
        self->handler.drained(self->handler.user);
    }
}

/* All links are pinged together, so that an idle host wakes once for them. */
static void ping_links(mesh_t *self)
{
    self->ping_ms = NEVER;
    LIST_EACH (host_link_t, link, &self->links, link) {
        if (link->state == LINK_CHOSEN) {
            link_ping(self, link);
            self->ping_ms = self->now_ms + PING_INTERVAL_MS;
        }
    }
}

static bool try_to_open(mesh_t *self)
{
    if (!self->is_open && self->handler.is_synced(self->handler.user, self->history_write_batch)) {
        self->is_open = true;
        self->tick_ms = self->now_ms;
        if (self->beacon)
            beacon_publish(self);
    }
    return self->is_open && !self->is_stopped;
}

bool mesh_read(mesh_t *self)
{
    if (!try_to_open(self))
        return false;
    int64_t now_ms = self->now_ms;
    self->has_input = false;
    if (self->may_have_events)
        read_events(self);
    router_read(self->listener);
    LIST_EACH (host_link_t, link, &self->links, link)
        if (link->router && link->state != LINK_ENDED)
            router_read(link->router);
    if (now_ms >= self->ping_ms) {
        ping_links(self);
        self->tick_ms = now_ms;
    }
    if (now_ms >= self->drain_check_ms)
        check_drain(self);
    if (now_ms >= self->tick_ms) {
        self->tick_ms = NEVER;
        LIST_EACH (host_link_t, link, &self->links, link)
            link_tick(self, link);
        dial_addresses_tick(self);
    }
    return self->has_input;
}

/* Anything sent to a host is followed by this store's write count, so that the host can detect a later rollback. */
void mesh_flush(mesh_t *self)
{
    uint64_t writes = self->handler.synced_writes(self->handler.user);
    LIST_EACH (host_link_t, link, &self->links, link) {
        if (link->state == LINK_CHOSEN && link->told_writes != writes && peer_has_unflushed(link->peer))
            link_ping(self, link);
        if (link->router)
            router_flush(link->router);
    }
    router_flush(self->listener);
}

int64_t mesh_deadline(mesh_t *self)
{
    if (!self->is_open || self->is_stopped)
        return NEVER;
    bool has_work = self->may_have_events || router_has_work(self->listener);
    LIST_EACH (host_link_t, link, &self->links, link)
        has_work = has_work || (link->router && router_has_work(link->router));
    return has_work ? self->now_ms : MIN(MIN(self->ping_ms, self->tick_ms), self->drain_check_ms);
}

void mesh_tell(mesh_t *self, uint64_t number, slice_t commands)
{
    LIST_EACH (host_link_t, link, &self->links, link)
        if (link->state == LINK_CHOSEN && peer_number(link->peer) == number)
            buffer_append(peer_send_buffer(link->peer), commands.data, commands.size);
}

static void update_member(mesh_t *self, mesh_member_t *member, const member_t *record)
{
    member->is_in_directory = true;
    snprintf(member->label, sizeof member->label, "%.*s", SLICE_ARGS(record->label));
    snprintf(member->address, sizeof member->address, "%.*s", SLICE_ARGS(record->endpoint));
    if (!slice_starts_with(record->endpoint, "tcp://"))
        return;
    dial_address_t *dial_address = dial_address_open(self, slice_of(member->address));
    if (!dial_address->member || !dial_address->member->active_link)
        dial_address->member = member;
}

static void learn_of_own_retirement(mesh_t *self, retirement_t retirement)
{
    self->is_gone = retirement.is_gone;
    self->is_leaving = !retirement.is_gone;
    self->drain_check_ms = self->now_ms;
    if (self->is_gone)
        log_warning(
            "this host was retired from its group; stop it, or run zjms-admin peer reidentify to join as a new host");
    else
        log_info("this host is retiring, and is moving its queues to another host");
}

void mesh_learn(mesh_t *self, uid128_t host, const entry_t *entry)
{
    member_t record;
    if (uid_equals(host, self->identity.host)) {
        if (entry->kind == ENTRY_RETIREMENT)
            learn_of_own_retirement(self, retirement_of(entry));
        return;
    }
    mesh_member_t *member = mesh_member_open(self, host);
    if (entry->kind == ENTRY_RETIREMENT) {
        member->is_gone = retirement_of(entry).is_gone;
        member->is_leaving = !member->is_gone;
        if (member->is_gone && member->active_link)
            link_end(self, member->active_link, NULL);
    } else if (member_parse(entry->value, &record)) {
        update_member(self, member, &record);
    }
    mesh_tick_by(self, self->now_ms);
}

uint64_t mesh_links_made(const mesh_t *self)
{
    return self->links_made;
}

bool mesh_is_retiring(const mesh_t *self)
{
    return self->is_leaving || self->is_gone;
}

bool mesh_is_accepted(const mesh_t *self)
{
    bool is_linked = false;
    LIST_EACH (mesh_member_t, member, &self->members, link) {
        if (member->refuses_us)
            return false;
        is_linked |= member->active_link != NULL;
    }
    return is_linked && !self->is_gone;
}
