/* One connection to another host: its handshake, heartbeat and end. wire/cluster_command.h describes the handshake. */
#include "dispatcher/mesh/mesh_state.h"

#include "base/log.h"
#include "base/numbers.h"
#include "base/pack.h"
#include "base/utf8.h"
#include "wire/cluster_command.h"

enum {
    GREETING_TIMEOUT_MS = 4000,
    REFUSAL_TIMEOUT_MS = 1000, /* for the other host to read the reason and close */
    HEARTBEAT_TIMEOUT_MS = 5000,
    NEW_LINK_MS = 1000,
};

typedef struct {
    char text[PROBLEM_SIZE];
} sentence_t;

__attribute__((format(printf, 1, 2))) static sentence_t sentence(const char *format, ...)
{
    sentence_t result;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(result.text, sizeof result.text, format, arguments);
    va_end(arguments);
    return result;
}

static void enter(mesh_t *mesh, host_link_t *self, link_state_t state)
{
    self->state = state;
    self->state_ms = self->heard_ms = mesh->now_ms;
    mesh_tick_by(mesh, self->state_ms);
}

static host_link_t *link_new(mesh_t *mesh)
{
    host_link_t *self = zmalloc(sizeof *self);
    list_append(&mesh->links, &self->link);
    enter(mesh, self, LINK_NEW);
    return self;
}

void link_free(mesh_t *mesh, host_link_t *self)
{
    mesh_close_router(mesh, &self->router);
    list_remove(&self->link);
    free(self);
}

static void note_problem(mesh_t *mesh, const host_link_t *self, const char *cause)
{
    mesh_member_t *member = self->member ? self->member : self->dial_address ? self->dial_address->member : NULL;
    if (member && !member->active_link && !member->is_gone)
        mesh_member_note_problem(mesh, member, cause);
    else if (!member && self->dial_address)
        problem_set(mesh, &self->dial_address->problem, self->dial_address->endpoint, cause);
    else
        problem_set(mesh, &mesh->unknown_host_problem, "an unknown host", cause);
}

static void store_seen(mesh_t *mesh, mesh_member_t *member)
{
    if (member->seen.number == member->stored_seen.number && member->seen.writes == member->stored_seen.writes)
        return;
    member->stored_seen = member->seen;
    buffer_t value = {0};
    incarnation_pack(&value, &member->seen);
    if (!value.failed)
        mesh->handler.put_record(mesh->handler.user, slice_of(sentence(KEY_SEEN "%s", uid_text(member->id).text).text),
                                 buffer_slice(&value));
    buffer_free(&value);
}

void link_end(mesh_t *mesh, host_link_t *self, const char *cause)
{
    if (self->state == LINK_ENDED)
        return;
    bool had_served = self->state == LINK_CHOSEN;
    if (had_served) {
        self->member->active_link = NULL;
        mesh->handler.link_down(mesh->handler.user, self->peer, self->client);
        store_seen(mesh, self->member);
    }
    mesh_member_t *member = self->member ? self->member : self->dial_address ? self->dial_address->member : NULL;
    if (cause && self->state != LINK_REFUSING && !(member && member->active_link))
        note_problem(mesh, self, cause);
    if (self->dial_address)
        dial_address_dial_ended(mesh, self->dial_address, had_served);
    self->dial_address = NULL;
    if (self->peer && !self->router)
        peer_drop(self->peer);
    enter(mesh, self, LINK_ENDED);
}

static void refuse(mesh_t *mesh, host_link_t *self, sentence_t cause)
{
    buffer_t *out = peer_send_buffer(self->peer);
    command_pack(out, CLUSTER_REFUSE, 0, 1);
    pack_text(out, cause.text);
    note_problem(mesh, self, cause.text);
    enter(mesh, self, LINK_REFUSING);
}

static void greet(mesh_t *mesh, host_link_t *self)
{
    incarnation_history_current(&mesh->history)->writes = self->told_writes =
        mesh->handler.synced_writes(mesh->handler.user);
    buffer_t *out = peer_send_buffer(self->peer);
    command_pack(out, CLUSTER_GREET, 0, 7);
    pack_uint(out, CLUSTER_VERSION);
    pack_uint(out, CLUSTER_VERSION);
    pack_text(out, mesh->settings->group);
    pack_uid(out, mesh->identity.host);
    pack_text(out, mesh->identity.label);
    incarnation_history_pack(out, &mesh->history);
    pack_uint(out, mesh->identity.lease_id);
}

void link_dial(mesh_t *mesh, dial_address_t *dial_address, const char *endpoint)
{
    host_link_t *self = dial_address->dial = link_new(mesh);
    self->dial_address = dial_address;
    zjms_err_t err = mesh_open_router(mesh, endpoint, true, &self->router);
    if (err == ZJMS_OK && !(self->peer = router_dialled_peer(self->router, self)))
        err = error_no_memory();
    if (err == ZJMS_OK)
        greet(mesh, self);
    else
        link_end(mesh, self, zjms_error_detail());
}

void link_ping(mesh_t *mesh, host_link_t *self)
{
    self->told_writes = mesh->handler.synced_writes(mesh->handler.user);
    buffer_t *out = peer_send_buffer(self->peer);
    command_pack(out, CLUSTER_PING, 0, 1);
    pack_uint(out, self->told_writes);
}

static bool is_chooser(const mesh_t *mesh, const mesh_member_t *member)
{
    return uid_compare(mesh->identity.host, member->id) < 0;
}

#define ADVICE "; run zjms-admin peer reidentify on that host"

/* Returns an empty text if the host may link. Both hosts log the reason, so it must make sense on either. */
static sentence_t reason_to_refuse(const host_link_t *self, const incarnation_history_t *history, slice_t label)
{
    const mesh_member_t *member = self->member;
    const char *fault = incarnation_history_mismatch(history, &member->seen);
    if (member->is_gone)
        return sentence("host %.*s was retired from the group; to rejoin as a new host, run zjms-admin peer reidentify "
                        "on that host",
                        SLICE_ARGS(label));
    if (fault)
        return sentence("the store of host %.*s %s" ADVICE, SLICE_ARGS(label), fault);
    if (member->active_link && !uid_equals(member->active_link->incarnation.id, self->incarnation.id))
        return sentence("host %.*s has the same id as a host that is already linked, so it is probably a clone" ADVICE,
                        SLICE_ARGS(label));
    return (sentence_t){""};
}

static void admit_or_refuse(mesh_t *mesh, host_link_t *self, uid128_t host, slice_t label,
                            const incarnation_history_t *history)
{
    mesh_member_t *member = self->member = mesh_member_open(mesh, host);
    if (!member->label[0])
        snprintf(member->label, sizeof member->label, "%.*s", SLICE_ARGS(label));
    if (self->dial_address)
        self->dial_address->member = member;
    /* A later holder of the same lease has shut the linked one out of their store, though that may not know it yet. */
    host_link_t *rival = member->active_link;
    if (rival && self->lease_id != 0 && self->lease_id == rival->lease_id &&
        self->incarnation.number > rival->incarnation.number && !incarnation_history_mismatch(history, &member->seen))
        link_end(mesh, rival, NULL);
    sentence_t objection = reason_to_refuse(self, history, label);
    if (objection.text[0]) {
        refuse(mesh, self, objection);
        return;
    }
    enter(mesh, self, LINK_GREETED);
    if (!is_chooser(mesh, member))
        command_pack(peer_send_buffer(self->peer), CLUSTER_AGREE, 0, 0);
}

static void take_greeting(mesh_t *mesh, host_link_t *self, scan_t *fields)
{
    if (!self->router)
        greet(mesh, self);
    uint64_t version = scan_uint(fields), oldest_version = scan_uint(fields);
    if (!fields->failed && (version < CLUSTER_VERSION || oldest_version > CLUSTER_VERSION)) {
        refuse(
            mesh, self,
            sentence(
                "the hosts have no protocol version in common: host %s speaks version %d and the other version %" PRIu64
                "; upgrade the older host",
                mesh->identity.label, CLUSTER_VERSION, version));
        return;
    }
    slice_t cluster_name = scan_str(fields);
    uid128_t host = scan_uid(fields);
    slice_t label = scan_str(fields);
    incarnation_history_t history;
    incarnation_history_scan(fields, &history);
    self->lease_id = scan_more(fields) ? scan_uint(fields) : 0;
    if (fields->failed || uid_is_none(host) || !utf8_is_printable(label) || !utf8_is_printable(cluster_name)) {
        refuse(mesh, self, sentence("the first message of the link's handshake was malformed"));
        return;
    }
    self->incarnation = *incarnation_history_current(&history);
    if (!slice_is(cluster_name, mesh->settings->group)) {
        refuse(mesh, self,
               sentence("host %.*s is in the group \"%.*s\", but host %s is in \"%s\"", SLICE_ARGS(label),
                        SLICE_ARGS(cluster_name), mesh->identity.label, mesh->settings->group));
    } else if (!uid_equals(host, mesh->identity.host)) {
        admit_or_refuse(mesh, self, host, label, &history);
    } else if (!uid_equals(self->incarnation.id, mesh->identity.incarnation)) {
        refuse(mesh, self,
               sentence("two running hosts have the id of host %s, so one of them is a clone" ADVICE,
                        mesh->identity.label));
    } else if (self->dial_address) {
        self->dial_address->is_own = true;
        link_end(mesh, self, NULL);
    }
}

static void activate(mesh_t *mesh, host_link_t *self)
{
    mesh_member_t *member = self->member;
    if (member->active_link)
        link_end(mesh, member->active_link, NULL);
    else if (member->problem.is_logged || !uid_equals(member->seen.id, self->incarnation.id))
        log_info("linked to host %s", member->label);
    bool is_new_incarnation = member->seen.number != self->incarnation.number;
    uint64_t writes = MAX(member->seen.writes, self->incarnation.writes);
    member->seen = self->incarnation;
    member->seen.writes = writes;
    if (is_new_incarnation)
        store_seen(mesh, member);
    member->active_link = self;
    member->refuses_us = member->problem.is_logged = false;
    member->problem.text[0] = '\0';
    mesh->links_made++;
    mesh->ping_ms = MIN(mesh->ping_ms, mesh->now_ms + NEW_LINK_MS);
    enter(mesh, self, LINK_CHOSEN);
    member->heard_ms = mesh->now_ms;
    member->standbys = (standbys_t){0};
    description_send(mesh, self);
    standbys_send(mesh, self);
    self->client = mesh->handler.link_up(mesh->handler.user, self->peer, member->id, member->label);
}

/* Since the greeting, the host may have been retired, or a later incarnation or a clone of it may have linked. */
static bool is_still_admissible(const host_link_t *self)
{
    const mesh_member_t *member = self->member;
    return !member->is_gone && (uid_equals(member->seen.id, self->incarnation.id) ||
                                (!member->active_link && self->incarnation.number > member->seen.number));
}

/* A second link means that the other host has lost the first, unless both were dialled at about the same time. */
static void take_agreement(mesh_t *mesh, host_link_t *self)
{
    const host_link_t *rival = self->member->active_link;
    if (!is_still_admissible(self) || (rival && mesh->now_ms - rival->state_ms < NEW_LINK_MS)) {
        link_end(mesh, self, NULL);
        return;
    }
    buffer_t *out = peer_send_buffer(self->peer);
    command_pack(out, CLUSTER_CHOOSE, 0, 1);
    pack_uint(out, mesh->links_made + 1);
    activate(mesh, self);
}

static void take_choice(mesh_t *mesh, host_link_t *self, uint64_t number)
{
    mesh_member_t *member = self->member;
    bool is_overtaken = uid_equals(member->seen.id, self->incarnation.id) && number <= member->last_choice;
    if (!is_still_admissible(self) || is_overtaken) {
        link_end(mesh, self, NULL);
        return;
    }
    member->last_choice = number;
    activate(mesh, self);
}

static void take_traffic(mesh_t *mesh, host_link_t *self, command_t *command)
{
    self->member->heard_ms = mesh->now_ms;
    if (command->verb == CLUSTER_STANDBYS) {
        standbys_take(mesh, self->member, &command->fields);
        return;
    }
    if (command->verb == CLUSTER_DESCRIBE) {
        description_take(mesh, self->member, &command->fields);
        return;
    }
    if (command->verb == CLUSTER_PING) {
        uint64_t writes = scan_uint(&command->fields);
        self->member->seen.writes = MAX(self->member->seen.writes, writes);
        return;
    }
    mesh->has_input = true;
    mesh->handler.command(mesh->handler.user, self->peer, self->client, command);
}

static void on_command(void *mesh, peer_t *peer __attribute__((unused)), void *link, command_t *command)
{
    host_link_t *self = link;
    self->heard_ms = ((mesh_t *)mesh)->now_ms;
    bool is_greeted = self->state == LINK_GREETED;
    if (self->state == LINK_CHOSEN) {
        take_traffic(mesh, self, command);
    } else if (command->verb == CLUSTER_REFUSE) {
        slice_t cause = scan_str(&command->fields);
        if (self->member)
            self->member->refuses_us = true;
        link_end(
            mesh, self,
            sentence("it refuses the link: %.*s", SLICE_ARGS(utf8_is_printable(cause) ? cause : slice_of("?"))).text);
    } else if (command->verb == CLUSTER_GREET && self->state == LINK_NEW) {
        take_greeting(mesh, self, &command->fields);
    } else if (command->verb == CLUSTER_AGREE && is_greeted && is_chooser(mesh, self->member)) {
        take_agreement(mesh, self);
    } else if (command->verb == CLUSTER_CHOOSE && is_greeted && !is_chooser(mesh, self->member)) {
        take_choice(mesh, self, scan_uint(&command->fields));
    }
}

static void *on_connected(void *mesh, peer_t *peer, int pid __attribute__((unused)))
{
    host_link_t *self = link_new(mesh);
    self->peer = peer;
    return self;
}

static void on_congested(void *user, void *link, bool congested)
{
    const mesh_t *mesh = user;
    const host_link_t *self = link;
    if (self->state == LINK_CHOSEN)
        mesh->handler.congested(mesh->handler.user, self->client, congested);
}

/* Says why a link ended. Returns NULL if the dialling host knows better, or if another link was chosen instead. */
static const char *explain(const host_link_t *self, bool is_overdue)
{
    if (self->state == LINK_CHOSEN)
        return is_overdue ? "it has stopped answering" : "the connection was closed";
    if (!self->router || (self->state == LINK_GREETED && !is_overdue))
        return NULL;
    switch (router_dial_stage(self->router)) {
    case DIAL_STARTED:
        return is_overdue ? "the address does not answer"
                          : "the connection was refused: no dispatcher listens at that address and port";
    case DIAL_CONNECTED:
        return is_overdue ? "the process at that port does not answer: it is suspended, or is not a zjms dispatcher"
                          : "it hung up during the handshake: it has another key, or is not a zjms dispatcher";
    default:
        return is_overdue ? "it has the right key but did not finish the handshake in time"
                          : "it has the right key but hung up before it identified itself";
    }
}

static void on_disconnected(void *user, void *link)
{
    mesh_t *mesh = user;
    host_link_t *self = link;
    link_end(mesh, self, explain(self, false));
    self->peer = NULL;
    mesh_tick_by(mesh, mesh->now_ms);
}

router_handler_t link_handler(mesh_t *mesh)
{
    return (router_handler_t){mesh, on_connected, on_command, on_congested, on_disconnected};
}

/* A host is not dead while a huge frame is still arriving from it, or while this host is too busy to read. */
static bool has_timed_out(const mesh_t *mesh, const host_link_t *self)
{
    return mesh->now_ms - self->heard_ms > HEARTBEAT_TIMEOUT_MS && !mesh->is_paused &&
           peer_idle_ms(self->peer) > HEARTBEAT_TIMEOUT_MS;
}

void link_tick(mesh_t *mesh, host_link_t *self)
{
    int64_t deadline_ms = self->state_ms + (self->state == LINK_REFUSING ? REFUSAL_TIMEOUT_MS : GREETING_TIMEOUT_MS);
    if (self->state == LINK_CHOSEN ? has_timed_out(mesh, self) : mesh->now_ms >= deadline_ms)
        link_end(mesh, self, self->state == LINK_ENDED ? NULL : explain(self, true));
    if (self->state == LINK_ENDED && (self->router || !self->peer))
        link_free(mesh, self);
    else if (self->state != LINK_CHOSEN && self->state != LINK_ENDED)
        mesh_tick_by(mesh, deadline_ms);
}
