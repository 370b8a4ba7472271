/* A host: the engine's driver, its directory and its links. */
#include "sim/world.h"

/* So small that most of a backlog is paged out. */
enum { MAX_MEMORY = 48 * 1024 };

typedef struct {
    ledger_t ledger;
    list_t link;
    char *name;
    bool is_unlinked; /* a client may still have it mapped */
} ledger_file_t;

static unsigned index_of(const node_t *self)
{
    return (unsigned)(self - self->world->nodes);
}

static buffer_t *outbox(void *user, void *peer)
{
    (void)user;
    return &((pipe_t *)peer)->bytes;
}

static policy_t policy(void *user, const char *destination)
{
    const node_t *self = user;
    policy_t result = POLICY_DEFAULTS;
    result.max_deliveries = strcmp(destination, queue_names[QUEUE_SELECTED]) == 0 ? MAX_DELIVERIES : 0;
    result.redelivery_delay_ms = strcmp(destination, queue_names[QUEUE_ORDERED]) != 0 && self->world->seed % 2 ? 30 : 0;
    return result;
}

static zjms_err_t ledger_new(void *user, const char *name, ledger_t **ledger_p)
{
    node_t *self = user;
    ledger_file_t *file = memset(must_have(aligned_alloc(_Alignof(ledger_file_t), sizeof *file)), 0, sizeof *file);
    file->name = text_copy(slice_of(name));
    list_append(&self->ledgers, &file->link);
    *ledger_p = &file->ledger;
    return ZJMS_OK;
}

static void ledger_destroy(void *user, const char *name, ledger_t *ledger)
{
    (void)user;
    (void)name;
    CONTAINER_OF(ledger, ledger_file_t, ledger)->is_unlinked = true;
}

ledger_t *node_ledger(node_t *self, slice_t name)
{
    LIST_EACH (ledger_file_t, file, &self->ledgers, link)
        if (slice_is(name, file->name))
            return &file->ledger;
    world_fail(self->world, "there is no ledger %.*s", SLICE_ARGS(name));
}

/* Claims merge at once, but each host hears of the result in its own time. */
static void announce(void *user, const announcement_t *claim, uint64_t ticket)
{
    node_t *self = user;
    world_t *world = self->world;
    *DEQUE_INSERT(uint64_t, &self->tickets, self->tickets.count) = ticket;
    for (unsigned i = 0; i < QUEUES; i++)
        if (strcmp(claim->name, queue_names[i]) == 0 && !world->is_declared[i] &&
            (uid_is_none(world->owners[i]) || uid_compare(claim->owner, world->owners[i]) < 0))
            world->owners[i] = claim->owner;
}

static void warn(void *user, const char *sentence)
{
    const node_t *self = user;
    world_require(self->world, strstr(sentence, "ran out of deliveries"), "the engine warns: %s", sentence);
}

static void set_time(node_t *self)
{
    engine_set_time(self->engine, self->world->now_ms + self->clock_offset_ms, self->world->now_ms);
}

static void finish_batch(node_t *self, bool is_applied, buffer_t *results)
{
    if (is_applied)
        disk_apply(&self->disk, buffer_slice(&self->batch.changes));
    if (results)
        disk_read(&self->disk, buffer_slice(&self->batch.reads), results);
    buffer_free(&self->batch.changes);
    buffer_free(&self->batch.reads);
    self->has_batch = false;
}

static void tell_owners(node_t *self)
{
    for (unsigned i = 0; i < QUEUES; i++)
        engine_set_owner(self->engine, queue_names[i], self->owners[i]);
}

void node_start(node_t *self)
{
    world_t *world = self->world;
    engine_config_t config = {.host = self->id,
                              .incarnation = roll_uid(world),
                              .host_label = "sim",
                              .max_memory = MAX_MEMORY,
                              .max_message_size = MIB};
    engine_driver_t driver = {self, outbox, policy, ledger_new, ledger_destroy, announce, warn};
    self->engine = engine_new(&config, &driver, world->now_ms + self->clock_offset_ms);
    disk_reopen(&self->disk);
    disk_restore_records(&self->disk, self->engine);
    LIST_EACH (ledger_file_t, file, &self->ledgers, link)
        if (!file->is_unlinked)
            engine_restore_ledger(self->engine, file->name, &file->ledger);
    bool has_batch = engine_take_batch(self->engine, &self->batch);
    finish_batch(self, true, NULL);
    disk_restore_totals(&self->disk, self->engine);
    engine_start(self->engine);
    if (has_batch)
        engine_store_done(self->engine, (slice_t){0});
    tell_owners(self);
}

void link_make(node_t *a, node_t *b)
{
    if (a == b || !a->engine || !b->engine || a->links[index_of(b)])
        return;
    set_time(a);
    set_time(b);
    a->links[index_of(b)] = engine_connect_host(a->engine, &a->to_host[index_of(b)], b->id);
    b->links[index_of(a)] = engine_connect_host(b->engine, &b->to_host[index_of(a)], a->id);
}

static void drop_link(node_t *self, const node_t *other)
{
    client_t **link = &self->links[index_of(other)];
    if (*link && self->engine)
        engine_disconnect(self->engine, *link);
    *link = NULL;
    pipe_clear(&self->to_host[index_of(other)]);
}

void link_cut(node_t *a, node_t *b)
{
    drop_link(a, b);
    drop_link(b, a);
}

void node_crash(node_t *self)
{
    world_t *world = self->world;
    if (!self->engine)
        return;
    finish_batch(self, roll(world, 2), NULL);
    engine_destroy(&self->engine);
    deque_free(&self->tickets);
    for (unsigned i = 0; i < world->node_count; i++)
        link_cut(self, &world->nodes[i]);
    for (actor_t *actor = world->actors; actor < world->actors + ACTORS; actor++)
        if (actor->node == self)
            actor_lose_socket(actor);
    for (uint32_t i = 0; i < world->fact_count; i++)
        world->facts[i].may_be_lost |= !world->facts[i].persistent;
}

void node_free(node_t *self)
{
    node_crash(self);
    disk_free(&self->disk);
    LIST_EACH (ledger_file_t, file, &self->ledgers, link) {
        free(file->name);
        free(file);
    }
}

void node_give(node_t *self, client_t *client, command_t *command)
{
    set_time(self);
    engine_command(self->engine, client, command);
}

static bool is_alive(void *user, uid128_t connection)
{
    const world_t *world = user;
    for (const actor_t *actor = world->actors; actor < world->actors + ACTORS; actor++)
        if (uid_equals(actor->id, connection))
            return true;
    return false;
}

static void hear_directory(node_t *self)
{
    memcpy(self->owners, self->world->owners, sizeof self->owners);
    tell_owners(self);
    for (uint32_t i = 0; i < self->tickets.count; i++)
        engine_announced(self->engine, *DEQUE_AT(uint64_t, &self->tickets, i));
    deque_free(&self->tickets);
    engine_reap_connections(self->engine, is_alive, self->world);
}

static void hear_host(node_t *self, node_t *other)
{
    command_t command;
    buffer_t copy = {0};
    for (uint64_t left = 1 + roll(self->world, 20); left > 0; left--)
        if (pipe_next(&other->to_host[index_of(self)], &command, &copy))
            node_give(self, self->links[index_of(other)], &command);
    buffer_free(&copy);
}

void node_step(node_t *self)
{
    world_t *world = self->world;
    if (!self->engine)
        return;
    set_time(self);
    uint64_t choice = roll(world, 40);
    if (choice == 0) {
        hear_directory(self);
    } else if (choice < 20) {
        hear_host(self, &world->nodes[roll(world, world->node_count)]);
    } else if (self->has_batch && choice < 32) {
        buffer_t results = {0};
        finish_batch(self, true, &results);
        engine_store_done(self->engine, buffer_slice(&results));
        buffer_free(&results);
    }
    /* Working only when the engine asks shows up any wake-up that it forgets. */
    if (engine_deadline(self->engine) <= world->now_ms + self->clock_offset_ms)
        engine_work(self->engine);
    if (!self->has_batch)
        self->has_batch = engine_take_batch(self->engine, &self->batch);
}
