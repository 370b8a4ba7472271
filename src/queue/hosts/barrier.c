#include "queue/hosts/barrier.h"

#include "queue/hosts/host.h"
#include "queue/hosts/state.h"

/* A host takes a moment to store a new subscription, and longer if its disk is slow, so the question is repeated. */
enum { FIRST_PAUSE_MS = 1, LONGEST_PAUSE_MS = 250 };

typedef struct {
    host_t *host;
    bool is_asked;
    bool has_answered;
} barrier_entry_t;

static void ask_due(engine_timer_t *timer);

static barrier_entry_t *entry_at(const barrier_t *self, uint32_t index)
{
    return DEQUE_AT(barrier_entry_t, &self->entries, index);
}

static barrier_entry_t *entry_of(const barrier_t *self, const host_t *host)
{
    for (uint32_t i = 0; i < self->entries.count; i++)
        if (entry_at(self, i)->host == host)
            return entry_at(self, i);
    return NULL;
}

static bool is_awaited(const barrier_entry_t *entry)
{
    return entry && !entry->has_answered && !entry->host->is_retired;
}

static uint32_t count_awaited(const barrier_t *self, bool only_linked)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < self->entries.count; i++)
        count += is_awaited(entry_at(self, i)) && (!only_linked || entry_at(self, i)->host->client);
    return count;
}

bool barrier_is_complete(const barrier_t *self)
{
    return !self->awaits_joining && count_awaited(self, false) == 0;
}

bool barrier_awaits_linked_host(const barrier_t *self)
{
    return count_awaited(self, true) > 0;
}

static void ask_in(barrier_t *self, int64_t pause_ms)
{
    timer_set_by(&self->engine->timers, &self->timer, self->engine->now_ms + pause_ms, ask_due);
}

void barrier_start(barrier_t *self, engine_t *engine, const char *subscription, barrier_fn *on_change)
{
    *self = (barrier_t){.engine = engine,
                        .serial = engine_serial(engine),
                        .subscription = subscription,
                        .on_change = on_change,
                        .pause_ms = FIRST_PAUSE_MS};
    list_append(&engine->hosts->barriers, &self->link);
    ask_in(self, 0);
}

void barrier_stop(barrier_t *self)
{
    if (self->engine)
        timer_cancel(&self->engine->timers, &self->timer);
    list_remove(&self->link);
    deque_free(&self->entries);
    *self = (barrier_t){0};
}

void barrier_add(barrier_t *self, host_t *host)
{
    if (entry_of(self, host))
        return;
    *DEQUE_INSERT(barrier_entry_t, &self->entries, self->entries.count) = (barrier_entry_t){.host = host};
    ask_in(self, 0);
}

static void add_members(barrier_t *self)
{
    engine_t *engine = self->engine;
    self->awaits_joining = engine->hosts->join_state == JOIN_STATE_JOINING;
    LIST_EACH (host_t, host, &engine->hosts->members, link)
        if (engine->hosts->join_state != JOIN_STATE_ALONE)
            barrier_add(self, host);
}

void barrier_add_everyone(barrier_t *self)
{
    self->takes_new_members = true;
    add_members(self);
}

void barrier_note_answer(barrier_t *self, const host_t *host)
{
    barrier_entry_t *entry = entry_of(self, host);
    if (!is_awaited(entry))
        return;
    entry->has_answered = true;
    if (self->takes_new_members)
        add_members(self);
    self->on_change(self, host);
}

/* A host that has just joined may be known only to the member that it reached, so add the hosts that answers name. */
static void add_named_members(barrier_t *self, scan_t *results)
{
    for (uint32_t count = scan_array(results); count > 0; count--) {
        uid128_t id = scan_uid(results);
        if (!results->failed && !uid_equals(id, self->engine->config.host))
            barrier_add(self, host_open(self->engine, id));
    }
}

static void take_answer(host_t *host, slice_t args, zjms_err_t err, scan_t *results)
{
    uint64_t serial = ARGS_AS(uint64_t, args);
    LIST_EACH (barrier_t, self, &host->engine->hosts->barriers, link) {
        if (self->serial != serial)
            continue;
        entry_of(self, host)->is_asked = false;
        if (err != ZJMS_OK || !scan_bool(results)) {
            ask_in(self, self->pause_ms);
            self->pause_ms = MIN(2 * self->pause_ms, LONGEST_PAUSE_MS);
            return;
        }
        if (self->takes_new_members)
            add_named_members(self, results);
        barrier_note_answer(self, host);
        return;
    }
}

static void ask_due(engine_timer_t *timer)
{
    barrier_t *self = CONTAINER_OF(timer, barrier_t, timer);
    if (self->takes_new_members || self->awaits_joining)
        add_members(self);
    for (uint32_t i = 0; i < self->entries.count; i++) {
        barrier_entry_t *entry = entry_at(self, i);
        if (!is_awaited(entry) || entry->is_asked || !entry->host->client)
            continue;
        pack_text(host_call(entry->host, HOST_FEEDING, 1, take_answer, ARGS(uint64_t, self->serial)),
                  self->subscription);
        entry->is_asked = true;
    }
    self->on_change(self, NULL);
}

void barriers_wake(engine_t *engine)
{
    LIST_EACH (barrier_t, self, &engine->hosts->barriers, link)
        ask_in(self, 0);
}

void engine_set_join_state(engine_t *self, join_state_t join_state, const char *peers)
{
    self->hosts->join_state = join_state;
    free(self->hosts->peers);
    self->hosts->peers = text_copy(slice_of(peers));
    barriers_wake(self);
}

void barrier_explain(const barrier_t *self, buffer_t *out)
{
    const char *joint = "";
    if (self->awaits_joining) {
        buffer_printf(out, "this host has not joined its group yet; " JOINING_FORMAT, self->engine->hosts->peers);
        joint = " and ";
    }
    for (uint32_t i = 0; i < self->entries.count; i++) {
        const barrier_entry_t *entry = entry_at(self, i);
        if (!is_awaited(entry))
            continue;
        buffer_printf(out, "%shost %s %s", joint, entry->host->label,
                      entry->host->client ? "has not confirmed it in time" : "is cut off");
        joint = " and ";
    }
}

/* barrier = [awaits joining, [the id of each host that has not answered...]] */
void barrier_pack(buffer_t *out, const barrier_t *self)
{
    pack_array(out, 2);
    pack_bool(out, self->awaits_joining);
    pack_array(out, count_awaited(self, false));
    for (uint32_t i = 0; i < self->entries.count; i++)
        if (is_awaited(entry_at(self, i)))
            pack_uid(out, entry_at(self, i)->host->id);
}

void barrier_scan(scan_t *scan, barrier_t *self)
{
    uint32_t unknown_fields = scan_fields(scan, 2);
    self->awaits_joining = scan_bool(scan);
    add_named_members(self, scan);
    scan_skip(scan, unknown_fields);
}

void barrier_take_new_members(barrier_t *self, bool takes_new_members)
{
    self->takes_new_members = takes_new_members;
}
