/* A node simulates one host: the engine's driver, its directory and its links. */
#include "sim/world.h"

/* This is so small that most of a backlog is paged out. */
enum { MAX_MEMORY = 48 * 1024 };
/* The invariants are checked at each start and crash, and after this many write batches. */
enum { CHECK_INTERVAL = 16 };

#define SUBSCRIPTION "subscription:ordered"

static const char *const labels[HOSTS_MOST] = {"a", "b", "c"};

typedef struct {
    delivery_log_t delivery_log;
    list_t link;
    char *name;
    delivery_log_extension_t extension;
    bool is_unlinked; /* A client may still have it mapped. */
} delivery_log_file_t;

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
    /* Scripts choose a policy by a word in the name. */
    if (strstr(destination, "slow"))
        result.redelivery_delay_ms = SLOW_RETRY_MS;
    if (strstr(destination, "small") || self->has_tight_limits)
        result.max_size = SMALL_SIZE;
    if (strstr(destination, "lossy"))
        result.when_full = WHEN_FULL_DROP_OLDEST;
    if (strstr(destination, "keyed"))
        result.last_value_key[0] = 'k';
    if (strstr(destination, "poison"))
        result.max_deliveries = 1;
    if (strstr(destination, "backing")) {
        result.redelivery_backoff = 2 * BACKOFF_NONE;
        result.max_redelivery_delay_ms = BACKOFF_MOST_MS;
    }
    if (strstr(destination, "aging"))
        result.max_age_ms = MAX_AGE_MS;
    if (strstr(destination, "keeping"))
        result.on_expiry = ON_EXPIRY_DEAD_LETTER;
    if (self->world->is_administered && strcmp(destination, queue_names[QUEUE_SELECTED]) == 0) {
        result.max_age_ms = SHORT_AGE_MS;
        result.on_expiry = ON_EXPIRY_DEAD_LETTER;
        result.redelivery_backoff = 2 * BACKOFF_NONE;
    }
    return result;
}

enum { OUTCOME_RETENTION_MS = 60000 };

void node_reload(node_t *self)
{
    self->has_tight_limits = !self->has_tight_limits;
    engine_limits_t limits = {self->has_tight_limits ? MAX_MEMORY / 2 : MAX_MEMORY,
                              self->has_tight_limits ? SMALL_SIZE : MIB, OUTCOME_RETENTION_MS};
    engine_reconfigure(self->engine, &limits);
}

static zjms_err_t delivery_log_new(void *user, const char *name, delivery_log_t **delivery_log_p)
{
    node_t *self = user;
    delivery_log_file_t *file =
        memset(must_have(aligned_alloc(_Alignof(delivery_log_file_t), sizeof *file)), 0, sizeof *file);
    file->name = text_copy(slice_of(name));
    list_append(&self->delivery_logs, &file->link);
    *delivery_log_p = &file->delivery_log;
    return ZJMS_OK;
}

static void delivery_log_destroy(void *user, const char *name, delivery_log_t *delivery_log)
{
    (void)user;
    (void)name;
    CONTAINER_OF(delivery_log, delivery_log_file_t, delivery_log)->is_unlinked = true;
}

/* The extension moves whenever it grows, as a real mapping may. */
static zjms_err_t delivery_log_extend(void *user, const char *name, size_t size, bool may_grow,
                                      delivery_log_extension_t *mapping)
{
    node_t *self = user;
    delivery_log_extension_t *file =
        &CONTAINER_OF(node_delivery_log(self, slice_of(name)), delivery_log_file_t, delivery_log)->extension;
    if (size > file->size) {
        if (!may_grow || self->is_home_full)
            return error_set(ZJMS_EFULL, "the delivery log is too short");
        char *memory = memset(must_have(aligned_alloc(_Alignof(delivery_log_acks_t), size)), 0, size);
        if (file->size > 0)
            memcpy(memory, file->memory, file->size);
        free(file->memory);
        *file = (delivery_log_extension_t){memory, size};
    }
    *mapping = (delivery_log_extension_t){size > 0 ? file->memory : NULL, size};
    return ZJMS_OK;
}

delivery_log_acks_t *node_delivery_log_acks(delivery_log_t *delivery_log)
{
    return (delivery_log_acks_t *)(void *)CONTAINER_OF(delivery_log, delivery_log_file_t, delivery_log)
        ->extension.memory;
}

static void read_at_start(void *user, slice_t reads, buffer_t *results)
{
    disk_read(&((node_t *)user)->disk, reads, results);
}

static totals_t stored_totals(void *user, uint64_t queue)
{
    return disk_totals(&((node_t *)user)->disk, queue);
}

void node_check(node_t *self)
{
    world_require(self->world, !self->engine || engine_check(self->engine, stored_totals, self) == ZJMS_OK, "%s",
                  zjms_error_detail());
}

delivery_log_t *node_delivery_log(node_t *self, slice_t name)
{
    LIST_EACH (delivery_log_file_t, file, &self->delivery_logs, link)
        if (slice_is(name, file->name))
            return &file->delivery_log;
    world_fail(self->world, "there is no delivery log %.*s", SLICE_ARGS(name));
}

delivery_log_t *node_next_delivery_log(node_t *self, delivery_log_t *previous)
{
    const list_t *link =
        previous ? &CONTAINER_OF(previous, delivery_log_file_t, delivery_log)->link : &self->delivery_logs;
    for (list_t *next = link->next; next != &self->delivery_logs; next = next->next)
        if (!CONTAINER_OF(next, delivery_log_file_t, link)->is_unlinked)
            return &CONTAINER_OF(next, delivery_log_file_t, link)->delivery_log;
    return NULL;
}

static const char *copy(const char *text)
{
    return text_copy(slice_of(text));
}

static void note_subscription(world_t *world, const announcement_t *claim)
{
    for (uint32_t i = 0; i < world->subscriptions.count; i++) {
        announcement_t *known = DEQUE_AT(announcement_t, &world->subscriptions, i);
        if (strcmp(known->name, claim->name) == 0) {
            known->exists = claim->exists;
            if (uid_equals(known->owner, claim->owner))
                known->is_reassigned = false;
            return;
        }
    }
    announcement_t *added = DEQUE_INSERT(announcement_t, &world->subscriptions, world->subscriptions.count);
    *added = *claim;
    const char **texts[] = {&added->name,      &added->topic, &added->selector, &added->subscription_name,
                            &added->client_id, &added->user};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = copy(*texts[i]);
}

/* Claims are merged at once, but each host learns the result at a different time. */
static void announce(void *user, const announcement_t *claim, uint64_t ticket)
{
    node_t *self = user;
    world_t *world = self->world;
    *DEQUE_INSERT(uint64_t, &self->tickets, self->tickets.count) = ticket;
    if (claim->topic && strcmp(claim->name, SUBSCRIPTION) != 0)
        note_subscription(world, claim);
    for (unsigned i = 0; i < QUEUES; i++) {
        if (strcmp(claim->name, queue_names[i]) != 0)
            continue;
        if (!claim->exists || claim->declared) {
            world->owners[i] = claim->exists ? claim->owner : (uid128_t){0};
            world->is_declared[i] = claim->exists;
        } else if (!world->is_declared[i] &&
                   (uid_is_none(world->owners[i]) || uid_compare(claim->owner, world->owners[i]) < 0)) {
            world->owners[i] = claim->owner;
        }
    }
}

static void warn(void *user, const char *sentence)
{
    const node_t *self = user;
    world_require(self->world, self->world->tolerates_warnings || strstr(sentence, "and is now in queue:DLQ."),
                  "the engine warns: %s", sentence);
}

static void log_sentence(void *user, bool is_warning, const char *sentence)
{
    (void)is_warning;
    buffer_printf(&((node_t *)user)->log, "%s\n", sentence);
}

static void set_time(node_t *self)
{
    engine_set_time(self->engine, self->world->now_ms + self->clock_offset_ms, self->world->now_ms);
}

static void finish_write_batch(node_t *self, bool is_applied, buffer_t *results)
{
    self->written_bytes += self->write_batch.changes.size;
    if (is_applied)
        disk_apply(&self->disk, buffer_slice(&self->write_batch.changes));
    if (results)
        disk_read(&self->disk, buffer_slice(&self->write_batch.reads), results);
    buffer_free(&self->write_batch.changes);
    buffer_free(&self->write_batch.reads);
    self->has_write_batch = false;
}

static void tell_owners(node_t *self)
{
    const world_t *world = self->world;
    for (unsigned i = world->has_subscription; i < QUEUES; i++)
        engine_set_owner(self->engine, queue_names[i], self->owners[i]);
    if (world->has_subscription)
        engine_set_subscription(self->engine, &(announcement_t){.name = SUBSCRIPTION,
                                                                .exists = true,
                                                                .owner = self->owners[QUEUE_ORDERED],
                                                                .is_reassigned = true,
                                                                .topic = ORDERED_TOPIC,
                                                                .subscription_name = "ordered",
                                                                .kind = SUBSCRIPTION_SHARED_DURABLE});
    for (const node_t *node = world->nodes; node < world->nodes + world->node_count; node++)
        if (node->is_retired)
            engine_retire_member(self->engine, node->id);
    for (uint32_t i = 0; i < self->world->subscriptions.count; i++) {
        announcement_t known = *DEQUE_AT(announcement_t, &self->world->subscriptions, i);
        engine_set_subscription(self->engine, &known);
    }
}

/* The subscriptions that the host still has are announced again. */
static void forget_subscriptions(const node_t *self)
{
    for (uint32_t i = 0; i < self->world->subscriptions.count; i++) {
        announcement_t *known = DEQUE_AT(announcement_t, &self->world->subscriptions, i);
        if (uid_equals(known->owner, self->id) && !known->is_reassigned)
            known->exists = false;
    }
}

void node_start(node_t *self)
{
    world_t *world = self->world;
    /* A host's directory is stored, but may have missed the latest changes. It never misses a retirement. */
    for (const node_t *node = world->nodes; node < world->nodes + world->node_count; node++)
        if (node->is_retired)
            memcpy(self->owners, world->owners, sizeof self->owners);
    engine_config_t config = {.host = self->id,
                              .incarnation = roll_uid(world),
                              .host_label = labels[index_of(self)],
                              .outcome_retention_ms = OUTCOME_RETENTION_MS,
                              .resume_timeout_ms = 5000,
                              .heartbeat_timeout_ms = 5000,
                              .max_memory = MAX_MEMORY,
                              .max_message_size = MIB};
    engine_driver_t driver = {.user = self,
                              .outbox = outbox,
                              .policy = policy,
                              .delivery_log_new = delivery_log_new,
                              .delivery_log_destroy = delivery_log_destroy,
                              .announce = announce,
                              .warn = warn,
                              .delivery_log_extend = delivery_log_extend,
                              .read_at_start = read_at_start};
    driver.log = log_sentence;
    self->engine = engine_new(&config, &driver, world->now_ms + self->clock_offset_ms);
    set_time(self);
    disk_reopen(&self->disk);
    disk_restore_records(&self->disk, self->engine);
    LIST_EACH (delivery_log_file_t, file, &self->delivery_logs, link)
        if (!file->is_unlinked)
            engine_restore_delivery_log(self->engine, file->name, &file->delivery_log);
    bool has_write_batch = engine_take_write_batch(self->engine, &self->write_batch);
    finish_write_batch(self, true, NULL);
    disk_restore_totals(&self->disk, self->engine);
    forget_subscriptions(self);
    engine_start(self->engine);
    if (has_write_batch)
        engine_store_done(self->engine, (slice_t){0});
    for (unsigned i = 0; i < world->node_count; i++)
        engine_set_member(self->engine, world->nodes[i].id, labels[i]);
    tell_owners(self);
    node_check(self);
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
    node_check(self);
    finish_write_batch(self, roll(world, 2) && !self->is_disk_stalled, NULL);
    self->is_disk_stalled = false;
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
    buffer_free(&self->log);
    node_crash(self);
    disk_free(&self->disk);
    LIST_EACH (delivery_log_file_t, file, &self->delivery_logs, link) {
        free(file->name);
        free(file->extension.memory);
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
    for (unsigned i = 0; i < PEERS; i++)
        if (uid_equals(world->scripted[i], connection))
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

void node_hear_host(node_t *self, node_t *other, uint64_t most)
{
    command_t command;
    buffer_t copy = {0};
    for (uint64_t left = most; left > 0; left--)
        if (pipe_next(&other->to_host[index_of(self)], &command, &copy))
            node_give(self, self->links[index_of(other)], &command);
    buffer_free(&copy);
}

static void hear_disk(node_t *self)
{
    buffer_t results = {0};
    finish_write_batch(self, true, &results);
    engine_store_done(self->engine, buffer_slice(&results));
    buffer_free(&results);
    if (++self->write_batch_count % CHECK_INTERVAL == 0)
        node_check(self);
}

/* Working only when the engine asks for it exposes any wake-up that the engine forgets. */
static bool work_if_asked(node_t *self)
{
    bool is_asked = engine_deadline(self->engine) <= self->world->now_ms + self->clock_offset_ms;
    if (is_asked)
        engine_work(self->engine);
    if (!self->has_write_batch)
        self->has_write_batch = engine_take_write_batch(self->engine, &self->write_batch);
    return is_asked;
}

bool node_turn(node_t *self)
{
    if (!self->engine)
        return false;
    bool was_busy = self->tickets.count > 0;
    set_time(self);
    hear_directory(self);
    for (node_t *other = self->world->nodes; other < self->world->nodes + self->world->node_count; other++) {
        was_busy = was_busy || other->to_host[index_of(self)].bytes.size > 0;
        node_hear_host(self, other, 64);
    }
    if (self->has_write_batch && !self->is_disk_stalled) {
        hear_disk(self);
        was_busy = true;
    }
    return work_if_asked(self) || was_busy || self->tickets.count > 0;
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
        node_t *other = &world->nodes[roll(world, world->node_count)];
        node_hear_host(self, other, 1 + roll(world, 20));
    } else if (self->has_write_batch && choice < 32) {
        hear_disk(self);
    }
    work_if_asked(self);
}
