#include "directory/actor_state.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/numbers.h"
#include "base/pack.h"
#include "directory/actions.h"
#include "directory/membership.h"
#include "directory/projection.h"
#include "registry/joined.h"
#include "wire/arguments.h"
#include "wire/command.h"

enum { RETIREMENT_TIMEOUT_MS = 8000 };

typedef struct {
    list_t link;
    uint64_t client;
    uint64_t request;
    uid128_t host;
    int64_t deadline_ms;
} retiring_t;

void notes_send(void *pipe, buffer_t *notes)
{
    /* Like the engine, the directory aborts when memory runs out. */
    if (notes->failed)
        abort();
    if (notes->size > 0)
        zmq_send(zsock_resolve(pipe), notes->data, notes->size, 0);
    buffer_free(notes);
}

void notes_move(buffer_t *to, buffer_t *from)
{
    buffer_append(to, from->data, from->size);
    to->failed |= from->failed;
    buffer_free(from);
}

void notes_answer(buffer_t *notes, uint64_t client, uint64_t request, zjms_err_t err, slice_t rows)
{
    buffer_t reply = {0};
    if (request != 0 && err != ZJMS_OK) {
        reply_pack_error(&reply, request, err, zjms_error_detail());
    } else if (request != 0) {
        reply_pack(&reply, request, 1);
        if (rows.data)
            buffer_append(&reply, rows.data, rows.size);
        else
            pack_array(&reply, 0);
    }
    pack_uint(notes, NOTE_ANSWER);
    pack_uint(notes, client);
    pack_bin(notes, reply.data, reply.size);
    notes->failed |= reply.failed;
    buffer_free(&reply);
}

static void pack_known(const actor_t *self, buffer_t *notes, const entry_t *entry)
{
    pack_uint(notes, NOTE_KNOWN);
    pack_uint(notes, self->writes);
    entry_pack(notes, entry);
}

/* The engine is told the result even if nothing changed, because until then it ignores updates for that name. */
static void take_write(actor_t *self, scan_t *note)
{
    uint64_t ticket = scan_uint(note);
    bool overrides = scan_bool(note);
    bool needs_no_sync = scan_bool(note);
    entry_t proposal = {.kind = (entry_kind_t)scan_uint(note)};
    proposal.key = scan_str(note);
    proposal.value = scan_nil(note) ? (slice_t){0} : scan_bin(note);
    self->writes++;
    if (!proposal.value.data)
        catalog_write(self->catalog, proposal.kind, proposal.key, proposal.value);
    else if (proposal.kind == ENTRY_CLAIM)
        queue_claim(self->catalog, proposal.key, claim_of(&proposal), overrides && self->has_started);
    else
        subscription_claim(self->catalog, &proposal, overrides);
    const entry_t *outcome = catalog_find(self->catalog, proposal.kind, proposal.key);
    /* A tombstone that has overruled the proposal must reach the engine, which still holds what was deleted. */
    const entry_t *known = catalog_find_any(self->catalog, proposal.kind, proposal.key);
    pack_known(self, &self->outcomes, known ? known : &proposal);
    bool is_visible = needs_no_sync && self->has_started && (outcome || !proposal.value.data) &&
                      project_ahead_of_store(self->home, outcome ? outcome : &proposal) == ZJMS_OK;
    if (ticket != 0) {
        buffer_t *notes = is_visible ? &self->out : &self->next.waiters.notes;
        pack_uint(notes, NOTE_WRITTEN);
        pack_uint(notes, ticket);
    }
}

void actor_log_retirement(const actor_t *self, uid128_t host)
{
    buffer_t sentence = {0};
    retirement_describe(self->catalog, host, &sentence);
    log_info("%.*s", SLICE_ARGS(buffer_slice(&sentence)));
    buffer_free(&sentence);
}

static void log_deletion(slice_t action, slice_t arguments, slice_t who)
{
    slice_t name;
    const char *what = directory_deletes(action, arguments, &name);
    if (what)
        log_info("%s %.*s was deleted at the request of %.*s", what, SLICE_ARGS(name), SLICE_ARGS(who));
}

static zjms_err_t retire(actor_t *self, uint64_t client, uint64_t request, slice_t arguments, slice_t who)
{
    slice_t name;
    uid128_t host;
    zjms_err_t err = directory_scan_host(arguments, &name);
    if (err == ZJMS_OK)
        err = retirement_begin(self->catalog, name, who, (reach_t){replication_reaches, self}, &host);
    if (err != ZJMS_OK)
        return err;
    actor_log_retirement(self, host);
    retiring_t *retiring = zmalloc(sizeof *retiring);
    *retiring = (retiring_t){{0}, client, request, host, self->now_ms + RETIREMENT_TIMEOUT_MS};
    list_append(&self->retirements, &retiring->link);
    return ZJMS_OK;
}

static int64_t check_retirements(actor_t *self)
{
    int64_t deadline_ms = NEVER;
    LIST_EACH (retiring_t, retiring, &self->retirements, link) {
        zjms_err_t err = ZJMS_OK;
        if (!host_is_gone(self->catalog, retiring->host) && self->now_ms < retiring->deadline_ms) {
            deadline_ms = MIN(deadline_ms, retiring->deadline_ms);
            continue;
        }
        if (!host_is_gone(self->catalog, retiring->host))
            err = error_set(ZJMS_ETIMEDOUT,
                            "the host is still moving its messages to other hosts, and will leave when that is done; "
                            "\"zjms-admin peer list\" shows it as retiring until then");
        notes_answer(&self->next.waiters.notes, retiring->client, retiring->request, err, (slice_t){0});
        list_remove(&retiring->link);
        free(retiring);
    }
    return deadline_ms;
}

static void take_request(actor_t *self, scan_t *note)
{
    uint64_t client = scan_uint(note);
    uint64_t request = scan_uint(note);
    slice_t action = scan_str(note);
    slice_t arguments = scan_bin(note);
    slice_t who = scan_str(note);
    if (slice_is(action, ACTION_SHARE)) {
        bool is_live = slice_is(arguments_text(arguments, "records"), "live");
        waiters_t *waiters = is_live ? &self->live_waiters : &self->next.waiters;
        waiters->is_live = is_live;
        pack_uint(&waiters->share_requests, client);
        pack_uint(&waiters->share_requests, request);
        return;
    }
    bool retires = slice_is(action, ACTION_RETIRE);
    zjms_err_t err =
        retires ? retire(self, client, request, arguments, who) : directory_act(self->catalog, action, arguments);
    if (err == ZJMS_OK)
        log_deletion(action, arguments, who);
    if (err != ZJMS_OK)
        notes_answer(&self->next.notes, client, request, err, (slice_t){0});
    else if (!retires)
        notes_answer(&self->next.waiters.notes, client, request, err, (slice_t){0});
}

static zjms_err_t update_joined_file(actor_t *self)
{
    zjms_err_t err = home_write_joined(self->home, self->is_admitted ? self->joined_note : slice_of(""));
    self->joined_file_is_stale = err != ZJMS_OK;
    return err;
}

static bool update_registry(actor_t *self)
{
    zjms_err_t err = self->joined_file_is_stale ? update_joined_file(self) : ZJMS_OK;
    if (err == ZJMS_OK)
        err = project_entries(self->home, self->catalog, buffer_slice(&self->round.entries));
    if (err == ZJMS_OK && self->registry_is_stale)
        err = project_catalog(self->home, self->catalog);
    if (err != ZJMS_OK && !self->is_failing)
        log_error("%s; names and subscriptions cannot change until this is fixed", zjms_error_detail());
    self->is_failing = err != ZJMS_OK;
    self->registry_is_stale &= self->is_failing;
    return !self->is_failing;
}

/* Startup does not wait for a registry that cannot be written, because consumers must be able to drain a full disk. */
static void take_start(actor_t *self)
{
    subscriptions_end_unclaimed(self->catalog);
    retirement_reassign(self->catalog);
    mirror_drop_client_ids(self->home, (uid128_t){0});
    self->has_started = self->registry_is_stale = true;
    update_registry(self);
    pack_uint(&self->out, NOTE_STARTED);
}

static void take_link_note(actor_t *self, note_t kind, scan_t *note)
{
    uint64_t link = scan_uint(note);
    if (kind == NOTE_LINKED) {
        replication_link(self, link, scan_uid(note));
    } else if (kind == NOTE_UNLINKED) {
        replication_unlink(self, link);
    } else {
        uint64_t verb = scan_uint(note);
        replication_hear(self, link, verb, scan_bin(note));
    }
}

static void take_notes(actor_t *self, slice_t frame)
{
    for (scan_t note = scan_of(frame); scan_more(&note);) {
        note_t kind = (note_t)scan_uint(&note);
        switch (kind) {
        case NOTE_WRITE:
            take_write(self, &note);
            break;
        case NOTE_REQUEST:
            take_request(self, &note);
            break;
        case NOTE_START:
            take_start(self);
            break;
        case NOTE_SYNCED:
            self->awaits_sync = false;
            break;
        case NOTE_SETTLE:
            pack_uint(scan_bool(&note) ? &self->next.waiters.notes : &self->next.notes, NOTE_SETTLED);
            break;
        case NOTE_DRAINED:
            retirement_finish(self->catalog);
            break;
        case NOTE_CLIENT_URL:
            catalog_write(self->catalog, ENTRY_CLIENT_URL, slice_of(uid_text(catalog_host(self->catalog)).text),
                          scan_skip(&note, 1));
            break;
        case NOTE_FOUND:
            replication_note_found(self, scan_bool(&note));
            break;
        case NOTE_CHECK:
            self->must_check_registry = true;
            break;
        case NOTE_ADMITTED:
            self->is_admitted = self->joined_file_is_stale = true;
            break;
        default:
            take_link_note(self, kind, &note);
        }
    }
}

static void end_round(actor_t *self)
{
    replication_spread(self, buffer_slice(&self->round.entries));
    buffer_free(&self->round.entries);
    notes_move(&self->out, &self->round.notes);
    replication_await(self, &self->round.waiters);
}

/* The engine gets the results of its earlier writes first, then the round's changes, and then any answers. */
static void begin_round(actor_t *self)
{
    self->round = self->next;
    self->next = (round_t){0};
    buffer_t records = {0};
    catalog_take_changes(self->catalog, &records, &self->round.entries);
    buffer_t notes = {0};
    notes_move(&notes, &self->outcomes);
    entry_t entry;
    for (scan_t scan = scan_of(buffer_slice(&self->round.entries)); scan_more(&scan) && entry_scan(&scan, &entry);)
        pack_known(self, &notes, &entry);
    notes_move(&notes, &self->round.notes);
    self->round.notes = notes;
    self->awaits_sync = records.size > 0;
    if (self->awaits_sync) {
        pack_uint(&self->out, NOTE_STORE);
        pack_bin(&self->out, records.data, records.size);
    }
    buffer_free(&records);
}

/* Call it only when the store and the registry have all of the catalog's changes. */
static void check_registry(actor_t *self)
{
    self->must_check_registry = false;
    self->joined_file_is_stale |= self->joined_note.data != NULL;
    if (projection_lacks_files(self->home, self->catalog)) {
        log_warning("files were removed from %s/registry, and are being written again; restart any live subscriber "
                    "that was running, because new publishers may not find it",
                    self->home->path);
        self->registry_is_stale = true;
    }
    update_registry(self);
}

/* Returns when something is next due. */
static int64_t advance(actor_t *self)
{
    int64_t deadline_ms = check_retirements(self);
    replication_await(self, &self->live_waiters);
    replication_tick(self);
    if (!self->awaits_sync && update_registry(self)) {
        end_round(self);
        begin_round(self);
        if (!self->awaits_sync)
            end_round(self);
        if (!self->awaits_sync && self->must_check_registry && self->has_started)
            check_registry(self);
    }
    int64_t replication_ms = replication_tick(self);
    if (self->is_failing)
        deadline_ms = MIN(deadline_ms, self->now_ms + RETRY_MS);
    else if (!self->awaits_sync && (self->next.notes.size > 0 || self->next.waiters.sweeps))
        deadline_ms = self->now_ms;
    return MIN(deadline_ms, replication_ms);
}

static void round_free(round_t *round)
{
    buffer_free(&round->entries);
    buffer_free(&round->notes);
    buffer_free(&round->waiters.notes);
    buffer_free(&round->waiters.share_requests);
}

void directory_actor(zsock_t *pipe, void *arguments)
{
    actor_arguments_t *given = arguments;
    actor_t self = {.home = given->home,
                    .catalog = given->catalog,
                    .stage = given->is_joining ? JOIN_SEEKING : JOIN_DONE,
                    .joined_note = given->joined_note,
                    .is_admitted = !given->is_joining,
                    .joined_file_is_stale = given->joined_note.data != NULL};
    list_init(&self.retirements);
    replication_init(&self);
    pthread_setname_np(pthread_self(), "zjms-directory");
    zsock_signal(pipe, 0);

    for (int64_t deadline_ms = NEVER;; notes_send(pipe, &self.out)) {
        zsock_set_rcvtimeo(pipe, deadline_ms == NEVER ? -1 : (int)MAX(deadline_ms - self.now_ms, 0));
        zframe_t *frame = zframe_recv(pipe);
        self.now_ms = clock_boot_ms();
        bool is_ending = frame && zframe_streq(frame, "$TERM");
        if (frame && !is_ending)
            take_notes(&self, (slice_t){(const char *)zframe_data(frame), zframe_size(frame)});
        zframe_destroy(&frame);
        if (is_ending)
            break;
        deadline_ms = advance(&self);
    }
    LIST_EACH (retiring_t, retiring, &self.retirements, link)
        free(retiring);
    replication_free(&self);
    round_free(&self.round);
    round_free(&self.next);
    buffer_free(&self.live_waiters.share_requests);
    buffer_free(&self.outcomes);
    catalog_destroy(&self.catalog);
    given->has_ended = true;
}
