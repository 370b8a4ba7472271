/* One connection to another host, from its greeting to its end. wire/cluster_command.h has the dialogue. */
#include "dispatcher/mesh_state.h"

#include "base/log.h"
#include "base/numbers.h"
#include "base/pack.h"
#include "base/utf8.h"
#include "wire/cluster_command.h"

enum {
    GREETING_TIMEOUT_MS = 4000,
    REFUSAL_TIMEOUT_MS = 1000, /* for the other end to read why, and hang up */
    SILENCE_LIMIT_MS = 5000,
    YOUNG_MS = 1000,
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
    self->state_ms = self->heard_ms = mesh->dispatcher->now_ms;
    mesh_tend_by(mesh, self->state_ms);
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
    fellow_t *fellow = self->fellow ? self->fellow : self->contact ? self->contact->fellow : NULL;
    if (fellow && !fellow->chosen && !fellow->is_gone)
        fellow_note_problem(mesh, fellow, cause);
    else if (!fellow && self->contact)
        problem_set(mesh, &self->contact->problem, self->contact->address, cause);
    else
        problem_set(mesh, &mesh->stranger, "a host that is no member", cause);
}

static void store_seen(mesh_t *mesh, fellow_t *fellow)
{
    if (fellow->seen.number == fellow->stored_seen.number && fellow->seen.writes == fellow->stored_seen.writes)
        return;
    fellow->stored_seen = fellow->seen;
    buffer_t value = {0};
    life_pack(&value, &fellow->seen);
    if (!value.failed)
        engine_put_directory_record(mesh->dispatcher->engine,
                                    slice_of(sentence(KEY_SEEN "%s", uid_text(fellow->id).text).text),
                                    buffer_slice(&value));
    buffer_free(&value);
}

void link_end(mesh_t *mesh, host_link_t *self, const char *cause)
{
    if (self->state == LINK_ENDED)
        return;
    bool had_served = self->state == LINK_CHOSEN;
    if (had_served) {
        self->fellow->chosen = NULL;
        engine_disconnect(mesh->dispatcher->engine, self->client);
        naming_unlink(mesh->dispatcher->naming, peer_number(self->peer));
        store_seen(mesh, self->fellow);
        mesh->dispatcher->reap_ms = mesh->dispatcher->now_ms;
    }
    fellow_t *fellow = self->fellow ? self->fellow : self->contact ? self->contact->fellow : NULL;
    if (cause && self->state != LINK_REFUSING && !(fellow && fellow->chosen))
        note_problem(mesh, self, cause);
    if (self->contact)
        contact_dial_ended(mesh, self->contact, had_served);
    self->contact = NULL;
    if (self->peer && !self->router)
        peer_drop(self->peer);
    enter(mesh, self, LINK_ENDED);
}

static void refuse(mesh_t *mesh, host_link_t *self, sentence_t cause)
{
    buffer_t *out = peer_outbox(self->peer);
    command_pack(out, CLUSTER_REFUSE, 0, 1);
    pack_text(out, cause.text);
    note_problem(mesh, self, cause.text);
    enter(mesh, self, LINK_REFUSING);
}

static void greet(mesh_t *mesh, host_link_t *self)
{
    const dispatcher_t *dispatcher = mesh->dispatcher;
    lineage_present(&mesh->lineage)->writes = self->told_writes = dispatcher->storage.report.stats.sequence;
    buffer_t *out = peer_outbox(self->peer);
    command_pack(out, CLUSTER_GREET, 0, 6);
    pack_uint(out, CLUSTER_VERSION);
    pack_uint(out, CLUSTER_VERSION);
    pack_text(out, dispatcher->settings->group);
    pack_uid(out, dispatcher->host);
    pack_text(out, dispatcher->label);
    lineage_pack(out, &mesh->lineage);
}

void link_dial(mesh_t *mesh, contact_t *contact, const char *endpoint)
{
    host_link_t *self = contact->dial = link_new(mesh);
    self->contact = contact;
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
    self->told_writes = mesh->dispatcher->storage.report.stats.sequence;
    buffer_t *out = peer_outbox(self->peer);
    command_pack(out, CLUSTER_PING, 0, 1);
    pack_uint(out, self->told_writes);
}

static bool is_chooser(const mesh_t *mesh, const fellow_t *fellow)
{
    return uid_compare(mesh->dispatcher->host, fellow->id) < 0;
}

#define ADVICE "; run zjms-admin peer reidentify on it"

/* An empty text admits it. The sentences make sense on either host. */
static sentence_t judge(const host_link_t *self, const lineage_t *lineage, slice_t label)
{
    const fellow_t *fellow = self->fellow;
    const char *fault = lineage_fault(lineage, &fellow->seen);
    if (fellow->is_gone)
        return sentence("host %.*s was retired from the group; to join anew, run zjms-admin peer reidentify on it",
                        SLICE_ARGS(label));
    if (fault)
        return sentence("the store of host %.*s %s" ADVICE, SLICE_ARGS(label), fault);
    if (fellow->chosen && !uid_equals(fellow->chosen->life.incarnation, self->life.incarnation))
        return sentence("host %.*s has the identity of a host that is linked already, as a clone has" ADVICE,
                        SLICE_ARGS(label));
    return (sentence_t){""};
}

static void meet(mesh_t *mesh, host_link_t *self, uid128_t host, slice_t label, const lineage_t *lineage)
{
    fellow_t *fellow = self->fellow = fellow_open(mesh, host);
    if (!fellow->label[0])
        snprintf(fellow->label, sizeof fellow->label, "%.*s", SLICE_ARGS(label));
    if (self->contact)
        self->contact->fellow = fellow;
    sentence_t objection = judge(self, lineage, label);
    if (objection.text[0]) {
        refuse(mesh, self, objection);
        return;
    }
    enter(mesh, self, LINK_GREETED);
    if (!is_chooser(mesh, fellow))
        command_pack(peer_outbox(self->peer), CLUSTER_AGREE, 0, 0);
}

static void take_greeting(mesh_t *mesh, host_link_t *self, scan_t *fields)
{
    const dispatcher_t *dispatcher = mesh->dispatcher;
    if (!self->router)
        greet(mesh, self);
    uint64_t version = scan_uint(fields), oldest_version = scan_uint(fields);
    if (!fields->failed && (version < CLUSTER_VERSION || oldest_version > CLUSTER_VERSION)) {
        refuse(mesh, self,
               sentence("the hosts have no protocol version in common: host %s speaks %d and the other %" PRIu64
                        "; upgrade the older",
                        dispatcher->label, CLUSTER_VERSION, version));
        return;
    }
    slice_t group_name = scan_str(fields);
    uid128_t host = scan_uid(fields);
    slice_t label = scan_str(fields);
    lineage_t lineage;
    lineage_scan(fields, &lineage);
    if (fields->failed || uid_is_none(host) || !utf8_is_printable(label) || !utf8_is_printable(group_name)) {
        refuse(mesh, self, sentence("a greeting was malformed"));
        return;
    }
    self->life = *lineage_present(&lineage);
    if (!slice_is(group_name, dispatcher->settings->group)) {
        refuse(mesh, self,
               sentence("host %.*s is in the group \"%.*s\", but host %s in \"%s\"", SLICE_ARGS(label),
                        SLICE_ARGS(group_name), dispatcher->label, dispatcher->settings->group));
    } else if (!uid_equals(host, dispatcher->host)) {
        meet(mesh, self, host, label, &lineage);
    } else if (!uid_equals(self->life.incarnation, dispatcher->incarnation)) {
        refuse(mesh, self,
               sentence("two running hosts have the identity of %s, so one is a clone" ADVICE, dispatcher->label));
    } else if (self->contact) {
        self->contact->is_own = true;
        link_end(mesh, self, NULL);
    }
}

static void adopt(mesh_t *mesh, host_link_t *self)
{
    dispatcher_t *dispatcher = mesh->dispatcher;
    fellow_t *fellow = self->fellow;
    if (fellow->chosen)
        link_end(mesh, fellow->chosen, NULL);
    else if (fellow->problem.is_logged || !uid_equals(fellow->seen.incarnation, self->life.incarnation))
        log_info("linked to host %s", fellow->label);
    bool is_new_life = fellow->seen.number != self->life.number;
    uint64_t writes = MAX(fellow->seen.writes, self->life.writes);
    fellow->seen = self->life;
    fellow->seen.writes = writes;
    if (is_new_life)
        store_seen(mesh, fellow);
    fellow->chosen = self;
    fellow->refuses_us = fellow->problem.is_logged = false;
    fellow->problem.text[0] = '\0';
    mesh->links_made++;
    mesh->ping_ms = MIN(mesh->ping_ms, dispatcher->now_ms + YOUNG_MS);
    enter(mesh, self, LINK_CHOSEN);
    naming_link(dispatcher->naming, peer_number(self->peer), fellow->id);
    engine_set_member(dispatcher->engine, fellow->id, fellow->label);
    self->client = engine_connect_host(dispatcher->engine, self->peer, fellow->id);
}

/* Since the greeting, the host may have been retired, or a later life or a twin of it linked. */
static bool is_still_welcome(const host_link_t *self)
{
    const fellow_t *fellow = self->fellow;
    return !fellow->is_gone && (uid_equals(fellow->seen.incarnation, self->life.incarnation) ||
                                (!fellow->chosen && self->life.number > fellow->seen.number));
}

/* A second link means that the other end has lost the first, unless both were dialled at about the same time. */
static void take_agreement(mesh_t *mesh, host_link_t *self)
{
    const host_link_t *rival = self->fellow->chosen;
    if (!is_still_welcome(self) || (rival && mesh->dispatcher->now_ms - rival->state_ms < YOUNG_MS)) {
        link_end(mesh, self, NULL);
        return;
    }
    buffer_t *out = peer_outbox(self->peer);
    command_pack(out, CLUSTER_CHOOSE, 0, 1);
    pack_uint(out, mesh->links_made + 1);
    adopt(mesh, self);
}

static void take_choice(mesh_t *mesh, host_link_t *self, uint64_t number)
{
    fellow_t *fellow = self->fellow;
    bool is_overtaken = uid_equals(fellow->seen.incarnation, self->life.incarnation) && number <= fellow->last_choice;
    if (!is_still_welcome(self) || is_overtaken) {
        link_end(mesh, self, NULL);
        return;
    }
    fellow->last_choice = number;
    adopt(mesh, self);
}

static void take_traffic(mesh_t *mesh, host_link_t *self, command_t *command)
{
    if (command->verb == CLUSTER_PING) {
        uint64_t writes = scan_uint(&command->fields);
        self->fellow->seen.writes = MAX(self->fellow->seen.writes, writes);
        return;
    }
    mesh->has_news = true;
    if (command->verb >= CLUSTER_GREET && command->verb < VERB_REPLY)
        naming_hear(mesh->dispatcher->naming, peer_number(self->peer), command);
    else
        engine_command(mesh->dispatcher->engine, self->client, command);
}

static void on_command(void *mesh, peer_t *peer __attribute__((unused)), void *link, command_t *command)
{
    host_link_t *self = link;
    self->heard_ms = ((mesh_t *)mesh)->dispatcher->now_ms;
    bool is_greeted = self->state == LINK_GREETED;
    if (self->state == LINK_CHOSEN) {
        take_traffic(mesh, self, command);
    } else if (command->verb == CLUSTER_REFUSE) {
        slice_t cause = scan_str(&command->fields);
        if (self->fellow)
            self->fellow->refuses_us = true;
        link_end(mesh, self,
                 sentence("it refuses: %.*s", SLICE_ARGS(utf8_is_printable(cause) ? cause : slice_of("?"))).text);
    } else if (command->verb == CLUSTER_GREET && self->state == LINK_NEW) {
        take_greeting(mesh, self, &command->fields);
    } else if (command->verb == CLUSTER_AGREE && is_greeted && is_chooser(mesh, self->fellow)) {
        take_agreement(mesh, self);
    } else if (command->verb == CLUSTER_CHOOSE && is_greeted && !is_chooser(mesh, self->fellow)) {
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
        engine_set_congested(mesh->dispatcher->engine, self->client, congested);
}

/* NULL where the other end will know better, or has merely chosen another link. */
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
        return is_overdue ? "what listens at that port does not answer: it is stopped, or is no zjms dispatcher"
                          : "it hung up during the handshake: it has another key, or is no zjms dispatcher";
    default:
        return is_overdue ? "it has the key but does not greet" : "it hung up before its greeting";
    }
}

static void on_disconnected(void *user, void *link)
{
    mesh_t *mesh = user;
    host_link_t *self = link;
    link_end(mesh, self, explain(self, false));
    self->peer = NULL;
    mesh_tend_by(mesh, mesh->dispatcher->now_ms);
}

router_handler_t link_handler(mesh_t *mesh)
{
    return (router_handler_t){mesh, on_connected, on_command, on_congested, on_disconnected};
}

/* A frame that is huge, or that this host is too busy to read, is no sign of death. */
static bool has_fallen_silent(const mesh_t *mesh, const host_link_t *self)
{
    return mesh->dispatcher->now_ms - self->heard_ms > SILENCE_LIMIT_MS && !mesh->is_paused &&
           peer_silence_ms(self->peer) > SILENCE_LIMIT_MS;
}

void link_tend(mesh_t *mesh, host_link_t *self)
{
    int64_t deadline_ms = self->state_ms + (self->state == LINK_REFUSING ? REFUSAL_TIMEOUT_MS : GREETING_TIMEOUT_MS);
    if (self->state == LINK_CHOSEN ? has_fallen_silent(mesh, self) : mesh->dispatcher->now_ms >= deadline_ms)
        link_end(mesh, self, self->state == LINK_ENDED ? NULL : explain(self, true));
    if (self->state == LINK_ENDED && (self->router || !self->peer))
        link_free(mesh, self);
    else if (self->state != LINK_CHOSEN && self->state != LINK_ENDED)
        mesh_tend_by(mesh, deadline_ms);
}
