#include "directory/naming.h"

#include "base/log.h"
#include "base/name.h"
#include "base/numbers.h"
#include "base/pack.h"
#include "directory/actor.h"
#include "directory/engine_update.h"
#include "registry/joined.h"
#include "registry/names.h"
#include "registry/subscription.h"

enum { MOST_UNANSWERED = 1024, LARGEST_ARGUMENTS = 16 * 1024 };

struct naming {
    zactor_t *actor;
    actor_arguments_t arguments;
    naming_handler_t handler;
    buffer_t out;
    buffer_t first_entries; /* the catalog as it was restored */
    buffer_t first_records; /* its changes since, which share the engine's first sync */
    /* Until a host first listens its queues need no claims: the engine announces them all at each start. */
    bool keeps_claims;
    buffer_t unneeded_tickets;
    uint64_t writes;
    zhashx_t *last_writes; /* name -> number of the engine's last write that the actor has not confirmed */
    unsigned unanswered;
    unsigned unsettled;
    bool awaits_sync;
    uint64_t awaited_batch;
    bool may_have_notes;
    bool has_started;

    join_state_t join_state;
    size_t listening_members;
    bool has_found_peers; /* as the actor was last told */
    buffer_t peers;
    buffer_t joined_note;
};

static void keep_entry(void *user, const entry_t *entry)
{
    naming_t *self = user;
    member_t member;
    self->keeps_claims |= entry->kind == ENTRY_CLAIM;
    self->listening_members +=
        entry->kind == ENTRY_MEMBER && member_parse(entry->value, &member) && member.endpoint.size > 0;
    if (entry->value.data || entry->kind == ENTRY_SUBSCRIPTION)
        entry_pack(&self->first_entries, entry);
}

static void free_number(void **number_p)
{
    free(*number_p);
}

/* A host that stopped while joining must join again, even if it knows other hosts, since they may be new too. */
static join_state_t find_join_state(naming_t *self, const home_t *home, uid128_t host)
{
    for (char *const *peer = self->handler.peers; *peer; peer++)
        buffer_printf(&self->peers, "%s%s", self->peers.size > 0 ? ", " : "", *peer);
    buffer_printf(&self->joined_note, "%s %.*s\n", uid_text(host).text, SLICE_ARGS(buffer_slice(&self->peers)));
    buffer_t found = {0};
    bool was_joining = home_read_joined(home, &found) && found.size == 0;
    bool has_joined = self->peers.size == 0 || (self->listening_members > 1 && !was_joining) ||
                      slice_equals(buffer_slice(&found), buffer_slice(&self->joined_note));
    buffer_free(&found);
    return has_joined ? JOIN_STATE_MEMBER : JOIN_STATE_JOINING;
}

zjms_err_t naming_new(const home_t *home, catalog_t **catalog_p, bool listens, const naming_handler_t *handler,
                      naming_t **self_p)
{
    static const entry_kind_t kinds[] = {ENTRY_MEMBER,     ENTRY_RETIREMENT, ENTRY_CLAIM,    ENTRY_SUBSCRIPTION,
                                         ENTRY_CLIENT_URL, ENTRY_USER,       ENTRY_PASSWORD, ENTRY_GRANT};
    naming_t *self = *self_p = calloc(1, sizeof *self);
    if (!self)
        return error_no_memory();
    *self =
        (naming_t){.handler = *handler, .last_writes = zhashx_new(), .keeps_claims = listens, .may_have_notes = true};
    zhashx_set_destructor(self->last_writes, free_number);
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        catalog_each(*catalog_p, kinds[i], keep_entry, self);
    buffer_t changed_entries = {0};
    catalog_take_changes(*catalog_p, &self->first_records, &changed_entries);
    buffer_free(&changed_entries);
    self->join_state = listens ? find_join_state(self, home, catalog_host(*catalog_p)) : JOIN_STATE_ALONE;
    self->arguments = (actor_arguments_t){.home = home,
                                          .catalog = *catalog_p,
                                          .joined_note = {self->joined_note.data, self->joined_note.size},
                                          .is_joining = self->join_state == JOIN_STATE_JOINING};
    self->actor = zactor_new(directory_actor, &self->arguments);
    *catalog_p = NULL;
    return self->first_entries.failed || self->peers.failed || self->joined_note.failed ? error_no_memory() : ZJMS_OK;
}

void naming_destroy(naming_t **self_p)
{
    naming_t *self = *self_p;
    if (!self)
        return;
    zactor_destroy(&self->actor);
    (void)atomic_load(&self->arguments.has_ended);
    zhashx_destroy(&self->last_writes);
    buffer_free(&self->first_entries);
    buffer_free(&self->first_records);
    buffer_free(&self->unneeded_tickets);
    buffer_free(&self->out);
    buffer_free(&self->peers);
    buffer_free(&self->joined_note);
    free(self);
    *self_p = NULL;
}

static void pack_subscription(buffer_t *out, const announcement_t *announcement)
{
    subscription_record_t subscription = {
        .topic = slice_of(announcement->topic),
        .selector = slice_of(announcement->selector),
        .no_local = announcement->no_local,
        .kind = announcement->kind,
        .name = slice_of(announcement->subscription_name),
        .client_id = slice_of(announcement->client_id),
        .owner = announcement->owner,
        .is_pending = announcement->is_pending,
        .has_late_hosts = announcement->has_late_hosts,
        .user = slice_of(announcement->user),
    };
    subscription_record_pack(out, &subscription);
}

void naming_announce(naming_t *self, const announcement_t *announcement, uint64_t ticket)
{
    slice_t name = slice_of(announcement->name);
    bool is_queue = name_is_queue(name);
    /* A temporary queue's name says where it is, so it needs no claim. */
    if (is_queue && (!self->keeps_claims || name_is_temporary(name))) {
        pack_uint(&self->unneeded_tickets, ticket);
        return;
    }
    buffer_t value = {0};
    if (announcement->exists && !is_queue)
        pack_subscription(&value, announcement);
    else if (announcement->exists)
        claim_pack(&value, (claim_t){announcement->declared, announcement->owner});

    uint64_t *number = zmalloc(sizeof *number);
    *number = ++self->writes;
    zhashx_update(self->last_writes, announcement->name, number);
    pack_uint(&self->out, NOTE_WRITE);
    pack_uint(&self->out, ticket);
    /* A host that has never listened owns everything in its store, even what an earlier identity wrote. */
    pack_bool(&self->out, announcement->declared || !self->keeps_claims);
    pack_bool(&self->out, announcement->needs_no_sync);
    pack_uint(&self->out, is_queue ? ENTRY_CLAIM : ENTRY_SUBSCRIPTION);
    pack_str(&self->out, name);
    if (value.size > 0)
        pack_bin(&self->out, value.data, value.size);
    else
        pack_nil(&self->out);
    self->out.failed |= value.failed;
    buffer_free(&value);
}

zjms_err_t naming_request(naming_t *self, uint64_t client, uint64_t request, slice_t action, slice_t arguments)
{
    return naming_request_by(self, client, request, action, arguments, "an unknown client");
}

zjms_err_t naming_request_by(naming_t *self, uint64_t client, uint64_t request, slice_t action, slice_t arguments,
                             const char *who)
{
    if (arguments.size > LARGEST_ARGUMENTS)
        return error_set(ZJMS_ETOOLARGE, "the arguments have %zu bytes; the limit is %d", arguments.size,
                         LARGEST_ARGUMENTS);
    if (self->unanswered >= MOST_UNANSWERED)
        return error_set(ZJMS_ERESOURCE, "the directory has %d changes waiting; try again later", MOST_UNANSWERED);
    self->unanswered++;
    pack_uint(&self->out, NOTE_REQUEST);
    pack_uint(&self->out, client);
    pack_uint(&self->out, request);
    pack_str(&self->out, action);
    pack_bin(&self->out, arguments.data, arguments.size);
    pack_text(&self->out, who);
    return ZJMS_OK;
}

static void store_records(naming_t *self, engine_t *engine, slice_t records)
{
    for (scan_t scan = scan_of(records); scan_more(&scan);) {
        slice_t key = scan_bin(&scan);
        self->awaited_batch =
            engine_put_directory_record(engine, key, scan_nil(&scan) ? (slice_t){0} : scan_bin(&scan));
    }
}

static void learn(naming_t *self, engine_t *engine, const entry_t *entry)
{
    uid128_t host;
    if ((entry->kind == ENTRY_MEMBER || entry->kind == ENTRY_RETIREMENT) && uid_parse(entry->key, &host))
        self->handler.learn(self->handler.user, host, entry);
    if (entry->kind >= ENTRY_RETIREMENT)
        self->handler.learn_access(self->handler.user, entry);
    engine_update_from_entry(engine, entry);
}

/*
 * Subscriptions that the engine has just announced are skipped, because the actor has yet to rule on them. But a
 * tombstone is passed on at once, as a crash may have come between storing it and the engine's own deletion.
 */
void naming_start(naming_t *self, engine_t *engine)
{
    entry_t entry;
    engine_set_join_state(engine, self->join_state, self->peers.data);
    for (scan_t scan = scan_of(buffer_slice(&self->first_entries)); scan_more(&scan) && entry_scan(&scan, &entry);)
        if (entry.kind != ENTRY_SUBSCRIPTION || !entry.value.data ||
            !zhashx_lookup(self->last_writes, entry_name(&entry).text))
            learn(self, engine, &entry);
    buffer_free(&self->first_entries);
    store_records(self, engine, buffer_slice(&self->first_records));
    buffer_free(&self->first_records);
    pack_uint(&self->out, NOTE_START);
}

void naming_settle(naming_t *self, bool in_cluster)
{
    self->unsettled++;
    pack_uint(&self->out, NOTE_SETTLE);
    pack_bool(&self->out, in_cluster);
}

void naming_link(naming_t *self, uint64_t link, uid128_t host)
{
    pack_uint(&self->out, NOTE_LINKED);
    pack_uint(&self->out, link);
    pack_uid(&self->out, host);
}

void naming_unlink(naming_t *self, uint64_t link)
{
    self->has_found_peers = false; /* the actor assumes the same when a link ends */
    pack_uint(&self->out, NOTE_UNLINKED);
    pack_uint(&self->out, link);
}

void naming_hear(naming_t *self, uint64_t link, const command_t *command)
{
    slice_t fields = scan_rest(&command->fields);
    pack_uint(&self->out, NOTE_HEARD);
    pack_uint(&self->out, link);
    pack_uint(&self->out, command->verb);
    pack_bin(&self->out, fields.data, fields.size);
}

void naming_drained(naming_t *self)
{
    pack_uint(&self->out, NOTE_DRAINED);
}

void naming_set_client_url(naming_t *self, const char *url)
{
    pack_uint(&self->out, NOTE_CLIENT_URL);
    pack_text(&self->out, url);
}

void naming_check_registry(naming_t *self)
{
    pack_uint(&self->out, NOTE_CHECK);
}

bool naming_has_started(const naming_t *self)
{
    return self->has_started;
}

bool naming_has_settled(const naming_t *self)
{
    return self->unsettled == 0;
}

int naming_fd(const naming_t *self)
{
    return zsock_fd(self->actor);
}

void naming_signal(naming_t *self)
{
    self->may_have_notes = true;
}

static void pass_answer_on(naming_t *self, scan_t *note)
{
    uint64_t client = scan_uint(note);
    self->unanswered--;
    self->handler.answer(self->handler.user, client, scan_bin(note));
}

static void pass_commands_on(naming_t *self, scan_t *note)
{
    uint64_t link = scan_uint(note);
    self->handler.tell(self->handler.user, link, scan_bin(note));
}

/* An update is stale if the engine has written that name since. Applying it could bring a deleted queue back. */
static void take_known(naming_t *self, engine_t *engine, scan_t *note)
{
    uint64_t writes = scan_uint(note);
    entry_t entry;
    if (!entry_scan(note, &entry))
        return;
    if (entry.kind == ENTRY_CLAIM || entry.kind == ENTRY_SUBSCRIPTION) {
        const uint64_t *last_write = zhashx_lookup(self->last_writes, entry_name(&entry).text);
        if (last_write && *last_write > writes)
            return;
        zhashx_delete(self->last_writes, entry_name(&entry).text);
    }
    learn(self, engine, &entry);
}

static void take_joined(naming_t *self, engine_t *engine)
{
    log_info("this host has joined its group");
    self->join_state = JOIN_STATE_MEMBER;
    engine_set_join_state(engine, self->join_state, self->peers.data);
    pack_uint(&self->out, NOTE_ADMITTED);
}

static void take_notes(naming_t *self, engine_t *engine, slice_t frame)
{
    for (scan_t note = scan_of(frame); scan_more(&note);) {
        switch (scan_uint(&note)) {
        case NOTE_STORE:
            store_records(self, engine, scan_bin(&note));
            self->awaits_sync = true;
            break;
        case NOTE_WRITTEN:
            engine_announced(engine, scan_uint(&note));
            break;
        case NOTE_ANSWER:
            pass_answer_on(self, &note);
            break;
        case NOTE_STARTED:
            self->has_started = true;
            break;
        case NOTE_JOINED:
            take_joined(self, engine);
            break;
        case NOTE_SETTLED:
            self->unsettled--;
            break;
        case NOTE_KNOWN:
            take_known(self, engine, &note);
            break;
        case NOTE_TELL:
            pass_commands_on(self, &note);
            break;
        default:
            scan_fail(&note);
        }
    }
}

void naming_read(naming_t *self, engine_t *engine)
{
    for (scan_t scan = scan_of(buffer_slice(&self->unneeded_tickets)); scan_more(&scan);)
        engine_announced(engine, scan_uint(&scan));
    buffer_free(&self->unneeded_tickets);
    if (!self->may_have_notes)
        return;
    self->may_have_notes = false;
    for (zframe_t *frame; (zsock_events(self->actor) & ZMQ_POLLIN) && (frame = zframe_recv(self->actor));) {
        take_notes(self, engine, (slice_t){(const char *)zframe_data(frame), zframe_size(frame)});
        zframe_destroy(&frame);
    }
}

bool naming_flush(naming_t *self, const engine_t *engine)
{
    if (self->join_state == JOIN_STATE_JOINING &&
        self->has_found_peers != self->handler.has_found_peers(self->handler.user)) {
        self->has_found_peers = !self->has_found_peers;
        pack_uint(&self->out, NOTE_FOUND);
        pack_bool(&self->out, self->has_found_peers);
    }
    if (self->awaits_sync && engine_is_synced(engine, self->awaited_batch)) {
        self->awaits_sync = false;
        pack_uint(&self->out, NOTE_SYNCED);
    }
    if (self->out.size == 0 && !self->out.failed)
        return self->unneeded_tickets.size > 0;
    notes_send(self->actor, &self->out);
    self->may_have_notes = true;
    return true;
}
