/*
 * Replicates the directory by gossip. Hosts send each other all their entries when they link, and then pass on each
 * entry that is new to them, so a change gets round a broken link. An entry is sent only once it is stored, so that a
 * crash cannot lead to a version being used twice.
 *
 * A barrier asks every linked host to catch up. Links keep their order, so a host's answer means that it has all that
 * was sent before, and that all its own entries have arrived here. A live barrier also gets an earlier answer, which
 * says the same of the live records alone, and so waits for no sync.
 */
#include "directory/actor_state.h"

#include "base/log.h"
#include "base/numbers.h"
#include "base/pack.h"
#include "directory/membership.h"
#include "registry/joined.h"
#include "wire/batch.h"

enum { BARRIER_TIMEOUT_MS = 2000, BUSY_SCAN_MS = 200, IDLE_SCAN_MS = 5000, SWEEP_DELAY_MS = 3000 };

typedef struct {
    list_t link;
    uint64_t number;
    uid128_t host;
    uint64_t first_barrier;
    uint64_t passed_barrier;
    uint64_t passed_live_barrier;
    buffer_t unmirrored;   /* the fields of each CLUSTER_LIVE that is not yet in the registry, as bin */
    uint64_t owed_barrier; /* the CLUSTER_SYNC to answer after those, or 0 */
    bool owes_live_answer;
    uint64_t answered_barrier;
    bool is_failing;
    uint64_t entries_barrier; /* the first that followed this host's entries on the link, or 0 */
    join_stage_t stage;       /* as of `passed_barrier` */
    /*
     * Once it passes `watched_barrier` (0 for none), it knows this host's live subscribers as of `watched_generation`.
     */
    uint64_t watched_barrier;
    uint64_t watched_generation;
    uint64_t known_generation;
} linked_host_t;

typedef struct {
    list_t link;
    uint64_t number;
    int64_t deadline_ms;
    waiters_t waiters;
} barrier_t;

static linked_host_t *find_linked_host(const actor_t *self, uint64_t link)
{
    LIST_EACH (linked_host_t, linked_host, &self->linked_hosts, link)
        if (linked_host->number == link)
            return linked_host;
    return NULL;
}

static linked_host_t *find_host(const actor_t *self, uid128_t host)
{
    LIST_EACH (linked_host_t, linked_host, &self->linked_hosts, link)
        if (uid_equals(linked_host->host, host))
            return linked_host;
    return NULL;
}

bool replication_reaches(void *self, uid128_t host)
{
    return find_host(self, host) != NULL;
}

/* Queue a command for `only`, or for every linked host if that is NULL. It frees the command. */
static void tell(const actor_t *self, buffer_t *notes, const linked_host_t *only, buffer_t *command)
{
    LIST_EACH (linked_host_t, linked_host, &self->linked_hosts, link) {
        if (only && linked_host != only)
            continue;
        pack_uint(notes, NOTE_TELL);
        pack_uint(notes, linked_host->number);
        pack_bin(notes, command->data, command->size);
    }
    notes->failed |= command->failed;
    buffer_free(command);
}

static void tell_synced(actor_t *self, const linked_host_t *linked_host, bool is_live)
{
    buffer_t command = {0};
    command_pack(&command, CLUSTER_SYNCED, 0, 3);
    pack_uint(&command, linked_host->answered_barrier);
    pack_uint(&command, self->stage);
    pack_bool(&command, is_live);
    tell(self, is_live ? &self->out : &self->next.notes, linked_host, &command);
}

static void enter_stage(actor_t *self, join_stage_t stage)
{
    if (self->stage == stage || self->stage == JOIN_DONE)
        return;
    self->stage = stage;
    if (stage == JOIN_DONE)
        pack_uint(&self->next.notes, NOTE_JOINED);
    LIST_EACH (linked_host_t, linked_host, &self->linked_hosts, link)
        if (linked_host->answered_barrier != 0)
            tell_synced(self, linked_host, false);
}

/*
 * A host joins as soon as it meets a member. Hosts that are all new form a cluster once each has found all its peers.
 */
static void try_to_join(actor_t *self)
{
    bool has_met_member = false, is_everyone_found = self->stage == JOIN_FOUND;
    LIST_EACH (linked_host_t, linked_host, &self->linked_hosts, link) {
        has_met_member |= linked_host->stage == JOIN_DONE;
        is_everyone_found &= linked_host->stage != JOIN_SEEKING;
    }
    if (has_met_member || is_everyone_found)
        enter_stage(self, JOIN_DONE);
}

void replication_note_found(actor_t *self, bool is_found)
{
    enter_stage(self, is_found ? JOIN_FOUND : JOIN_SEEKING);
    try_to_join(self);
}

static void tell_entries(const actor_t *self, buffer_t *notes, const linked_host_t *only, slice_t entries)
{
    for (scan_t scan = scan_of(entries); scan_more(&scan);) {
        slice_t part = {scan_rest(&scan).data, 0};
        while (scan_more(&scan) && part.size < BATCH_TARGET_SIZE)
            part.size += scan_skip(&scan, 1).size;
        buffer_t command = {0};
        command_pack(&command, CLUSTER_ENTRIES, 0, 1);
        pack_bin(&command, part.data, part.size);
        tell(self, notes, only, &command);
    }
}

/* Send all live records to `only`. If that is NULL, send the latest changes to every linked host. */
static void tell_live_records(actor_t *self, const linked_host_t *only)
{
    buffer_t records = {0}, command = {0};
    if (only)
        mirror_list(self->mirror, &records);
    else
        mirror_scan(self->mirror, &records);
    if (only || records.size > 0) {
        command_pack(&command, CLUSTER_LIVE, 0, 2);
        pack_bool(&command, only != NULL);
        pack_bin(&command, records.data, records.size);
        tell(self, &self->out, only, &command);
    }
    self->out.failed |= records.failed;
    buffer_free(&records);
    self->scan_ms = self->now_ms + (mirror_is_empty(self->mirror) ? IDLE_SCAN_MS : BUSY_SCAN_MS);
}

static void sweep_later(actor_t *self)
{
    self->sweep_ms = MIN(self->sweep_ms, self->now_ms + SWEEP_DELAY_MS);
}

void replication_spread(actor_t *self, slice_t entries)
{
    if (!list_is_empty(&self->linked_hosts))
        tell_entries(self, &self->out, NULL, entries);
    entry_t entry;
    for (scan_t scan = scan_of(entries); scan_more(&scan) && entry_scan(&scan, &entry);)
        if (!entry.value.data || entry.kind == ENTRY_RETIREMENT)
            sweep_later(self);
}

static void gather_entry(void *entries, const entry_t *entry)
{
    entry_pack(entries, entry);
}

void replication_link(actor_t *self, uint64_t link, uid128_t host)
{
    tell_live_records(self, NULL);
    linked_host_t *linked_host = zmalloc(sizeof *linked_host);
    *linked_host = (linked_host_t){.number = link, .host = host, .first_barrier = self->barriers_made + 1};
    list_append(&self->linked_hosts, &linked_host->link);
    tell_live_records(self, linked_host);

    buffer_t entries = {0};
    for (entry_kind_t kind = ENTRY_NAME; kind < ENTRY_KIND_END; kind++)
        catalog_each(self->catalog, kind, gather_entry, &entries);
    tell_entries(self, &self->next.notes, linked_host, buffer_slice(&entries));
    self->next.notes.failed |= entries.failed;
    buffer_free(&entries);
    self->links_changed = self->next.waiters.syncs_new_host = true;
    sweep_later(self);
}

static void linked_host_free(linked_host_t *linked_host)
{
    buffer_free(&linked_host->unmirrored);
    free(linked_host);
}

void replication_unlink(actor_t *self, uint64_t link)
{
    linked_host_t *linked_host = find_linked_host(self, link);
    if (!linked_host)
        return;
    mirror_drop_client_ids(self->home, linked_host->host);
    list_remove(&linked_host->link);
    linked_host_free(linked_host);
    enter_stage(self, JOIN_SEEKING);
}

static bool merge_entry(actor_t *self, const entry_t *entry)
{
    uid128_t host;
    bool is_news = catalog_merge(self->catalog, entry);
    if (is_news && entry->kind == ENTRY_RETIREMENT && entry->value.data && uid_parse(entry->key, &host))
        actor_log_retirement(self, host);
    return is_news;
}

/* The winner is sent back to the sender of a losing entry, which may have missed it if a tombstone was swept since. */
static void merge_entries(actor_t *self, const linked_host_t *linked_host, slice_t entries)
{
    buffer_t corrections = {0};
    bool affects_owners = false;
    entry_t entry;
    for (scan_t scan = scan_of(entries); scan_more(&scan);) {
        scan_t one = scan_of(scan_skip(&scan, 1));
        if (!entry_scan(&one, &entry))
            continue;
        const entry_t *held = catalog_find_any(self->catalog, entry.kind, entry.key);
        if (held && entry_supersedes(held, &entry))
            entry_pack(&corrections, held);
        else if (merge_entry(self, &entry))
            affects_owners |= entry.kind == ENTRY_CLAIM || entry.kind == ENTRY_RETIREMENT;
    }
    if (affects_owners)
        retirement_reassign(self->catalog);
    tell_entries(self, &self->next.notes, linked_host, buffer_slice(&corrections));
    buffer_free(&corrections);
}

/* After a failure, all the changes are applied again, which is harmless. Only malformed ones are dropped. */
static bool mirror_all(actor_t *self, linked_host_t *linked_host)
{
    for (scan_t scan = scan_of(buffer_slice(&linked_host->unmirrored)); scan_more(&scan);) {
        scan_t fields = scan_of(scan_bin(&scan));
        bool whole = scan_bool(&fields);
        zjms_err_t err = mirror_apply(self->home, linked_host->host, whole, scan_bin(&fields));
        if (err != ZJMS_OK && !linked_host->is_failing)
            log_error("publishers on this host will miss another host's subscribers until this is fixed: %s",
                      zjms_error_detail());
        if (err != ZJMS_OK && err != ZJMS_EPROTOCOL)
            return false;
    }
    buffer_free(&linked_host->unmirrored);
    return true;
}

/* A host's barrier is answered only once its live records are in this host's registry. */
static void catch_up(actor_t *self, linked_host_t *linked_host)
{
    self->out.failed |= linked_host->unmirrored.failed;
    linked_host->is_failing = !mirror_all(self, linked_host);
    if (linked_host->is_failing) {
        self->retry_ms = MIN(self->retry_ms, self->now_ms + RETRY_MS);
    } else if (linked_host->owed_barrier != 0) {
        tell_live_records(self, NULL);
        linked_host->answered_barrier = linked_host->owed_barrier;
        linked_host->owed_barrier = 0;
        if (linked_host->owes_live_answer)
            tell_synced(self, linked_host, true);
        linked_host->owes_live_answer = false;
        tell_synced(self, linked_host, false);
    }
}

static void watch_latest_barrier(const actor_t *self, linked_host_t *linked_host)
{
    linked_host->watched_barrier = linked_host->passed_barrier < self->barriers_made ? self->barriers_made : 0;
    linked_host->watched_generation = self->barrier_generation;
}

/* Record that the host has caught up. A subscriber created while the host was away then reports a gap. */
static void note_caught_up(const actor_t *self, linked_host_t *linked_host)
{
    if (linked_host->watched_barrier == 0 || linked_host->passed_barrier < linked_host->watched_barrier)
        return;
    uint64_t generation =
        linked_host->passed_barrier == self->barriers_made ? self->barrier_generation : linked_host->watched_generation;
    if (generation > linked_host->known_generation &&
        caught_up_put(self->home, linked_host->host, generation) == ZJMS_OK)
        linked_host->known_generation = generation;
    watch_latest_barrier(self, linked_host);
}

static void take_answer(actor_t *self, linked_host_t *linked_host, scan_t *fields)
{
    uint64_t barrier = scan_uint(fields);
    join_stage_t stage = (join_stage_t)scan_uint_up_to(fields, JOIN_DONE);
    if (scan_more(fields) && scan_bool(fields)) {
        linked_host->passed_live_barrier = barrier;
        return;
    }
    linked_host->passed_barrier = barrier;
    linked_host->stage = stage;
    note_caught_up(self, linked_host);
    try_to_join(self);
}

void replication_hear(actor_t *self, uint64_t link, uint64_t verb, slice_t fields)
{
    linked_host_t *linked_host = find_linked_host(self, link);
    scan_t scan = scan_of(fields);
    if (!linked_host || host_is_gone(self->catalog, linked_host->host))
        return;
    if (verb == CLUSTER_ENTRIES) {
        merge_entries(self, linked_host, scan_bin(&scan));
    } else if (verb == CLUSTER_LIVE) {
        pack_bin(&linked_host->unmirrored, fields.data, fields.size);
        catch_up(self, linked_host);
    } else if (verb == CLUSTER_SYNC) {
        linked_host->owed_barrier = scan_uint(&scan);
        linked_host->owes_live_answer |= scan_more(&scan) && scan_bool(&scan);
        catch_up(self, linked_host);
    } else if (verb == CLUSTER_SYNCED) {
        take_answer(self, linked_host, &scan);
    }
}

/* Live records are of use only to hosts that have had each other's entries, which say where the members are. */
static bool has_passed(const linked_host_t *linked_host, uint64_t barrier, bool is_live)
{
    if (!is_live)
        return linked_host->passed_barrier >= barrier;
    return linked_host->entries_barrier != 0 && linked_host->passed_barrier >= linked_host->entries_barrier &&
           MAX(linked_host->passed_barrier, linked_host->passed_live_barrier) >= barrier;
}

typedef struct {
    const actor_t *actor;
    uint64_t barrier;
    bool is_live;
    buffer_t rows;
    size_t count;
} missing_hosts_t;

static void note_if_missing(void *user, uid128_t host, slice_t label __attribute__((unused)))
{
    missing_hosts_t *missing_hosts = user;
    const linked_host_t *linked_host = find_host(missing_hosts->actor, host);
    if (linked_host && has_passed(linked_host, missing_hosts->barrier, missing_hosts->is_live))
        return;
    pack_map(&missing_hosts->rows, 2);
    pack_text(&missing_hosts->rows, "host_id");
    pack_text(&missing_hosts->rows, uid_text(host).text);
    pack_text(&missing_hosts->rows, "reachable");
    pack_bool(&missing_hosts->rows, linked_host != NULL);
    missing_hosts->count++;
}

static void release(actor_t *self, waiters_t *waiters, uint64_t barrier, buffer_t *notes)
{
    missing_hosts_t missing_hosts = {.actor = self, .barrier = barrier, .is_live = waiters->is_live};
    members_each(self->catalog, note_if_missing, &missing_hosts);
    buffer_t rows = {0};
    pack_array(&rows, missing_hosts.count);
    notes_move(&rows, &missing_hosts.rows);
    notes->failed |= rows.failed;
    for (scan_t scan = scan_of(buffer_slice(&waiters->share_requests)); scan_more(&scan);) {
        uint64_t client = scan_uint(&scan);
        notes_answer(notes, client, scan_uint(&scan), ZJMS_OK, buffer_slice(&rows));
    }
    notes_move(notes, &waiters->notes);
    if (waiters->sweeps && missing_hosts.count == 0 && !self->links_changed)
        catalog_sweep_tombstones(self->catalog);
    buffer_free(&rows);
    buffer_free(&waiters->share_requests);
    waiters->sweeps = waiters->syncs_new_host = false;
}

void replication_await(actor_t *self, waiters_t *waiters)
{
    if (waiters->notes.size == 0 && waiters->share_requests.size == 0 && !waiters->sweeps && !waiters->syncs_new_host)
        return;
    uint64_t number = ++self->barriers_made;
    if (list_is_empty(&self->linked_hosts)) {
        release(self, waiters, number, &self->out);
        return;
    }
    barrier_t *barrier = zmalloc(sizeof *barrier);
    *barrier = (barrier_t){.number = number, .deadline_ms = self->now_ms + BARRIER_TIMEOUT_MS, .waiters = *waiters};
    *waiters = (waiters_t){0};
    list_append(&self->barriers, &barrier->link);
    self->barrier_generation = registry_generation(self->home, REGISTRY_SUBSCRIBERS);
    bool follows_entries = barrier->waiters.syncs_new_host && !self->next.waiters.syncs_new_host;
    LIST_EACH (linked_host_t, linked_host, &self->linked_hosts, link) {
        if (linked_host->watched_barrier == 0)
            watch_latest_barrier(self, linked_host);
        if (linked_host->entries_barrier == 0 && follows_entries)
            linked_host->entries_barrier = number;
    }
    tell_live_records(self, NULL);
    buffer_t command = {0};
    command_pack(&command, CLUSTER_SYNC, 0, 2);
    pack_uint(&command, number);
    pack_bool(&command, barrier->waiters.is_live);
    tell(self, &self->out, NULL, &command);
}

static bool is_passed(const actor_t *self, const barrier_t *barrier)
{
    LIST_EACH (linked_host_t, linked_host, &self->linked_hosts, link)
        if (linked_host->first_barrier <= barrier->number &&
            !has_passed(linked_host, barrier->number, barrier->waiters.is_live))
            return self->now_ms >= barrier->deadline_ms;
    return true;
}

/* Marking again during a sweep would delete tombstones that the sweep's barrier did not cover. */
static bool is_sweeping(const actor_t *self)
{
    LIST_EACH (barrier_t, barrier, &self->barriers, link)
        if (barrier->waiters.sweeps)
            return true;
    return self->round.waiters.sweeps || self->next.waiters.sweeps;
}

static void begin_sweep(actor_t *self)
{
    self->sweep_ms = NEVER;
    if (is_sweeping(self)) {
        sweep_later(self);
        return;
    }
    self->next.waiters.sweeps = catalog_mark_tombstones(self->catalog);
    self->links_changed = false;
}

int64_t replication_tick(actor_t *self)
{
    bool has_linked_hosts = !list_is_empty(&self->linked_hosts);
    if (has_linked_hosts && self->now_ms >= self->scan_ms)
        tell_live_records(self, NULL);
    if (self->now_ms >= self->sweep_ms)
        begin_sweep(self);
    if (self->now_ms >= self->retry_ms) {
        self->retry_ms = NEVER;
        LIST_EACH (linked_host_t, linked_host, &self->linked_hosts, link)
            if (!host_is_gone(self->catalog, linked_host->host))
                catch_up(self, linked_host);
    }
    int64_t deadline_ms = MIN(has_linked_hosts ? self->scan_ms : NEVER, MIN(self->sweep_ms, self->retry_ms));
    bool is_behind_another = false;
    LIST_EACH (barrier_t, barrier, &self->barriers, link) {
        bool is_live = barrier->waiters.is_live;
        if ((is_behind_another && !is_live) || !is_passed(self, barrier)) {
            is_behind_another |= !is_live;
            deadline_ms = MIN(deadline_ms, barrier->deadline_ms);
            continue;
        }
        /* The answers go with the next round, so that entries received meanwhile reach the registry first. */
        release(self, &barrier->waiters, barrier->number, is_live ? &self->out : &self->next.notes);
        list_remove(&barrier->link);
        free(barrier);
    }
    return deadline_ms;
}

void replication_init(actor_t *self)
{
    list_init(&self->linked_hosts);
    list_init(&self->barriers);
    self->mirror = mirror_new(self->home);
    self->sweep_ms = self->retry_ms = NEVER;
}

void replication_free(actor_t *self)
{
    LIST_EACH (linked_host_t, linked_host, &self->linked_hosts, link)
        linked_host_free(linked_host);
    mirror_drop_client_ids(self->home, (uid128_t){0});
    LIST_EACH (barrier_t, barrier, &self->barriers, link) {
        buffer_free(&barrier->waiters.notes);
        buffer_free(&barrier->waiters.share_requests);
        free(barrier);
    }
    mirror_destroy(&self->mirror);
}
