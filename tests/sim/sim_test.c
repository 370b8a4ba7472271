/* Random simulations of well-behaved applications, on hosts that crash, lose their links and move queues. */
#include "queue/backlog/queue.h"
#include "queue/backlog/state.h"
#include "queue/cluster/state.h"
#include "queue/delivery/consumer.h"
#include "queue/delivery/prefetch.h"
#include "sim/world.h"
#include "support/test.h"

enum { ROUNDS = 3, BUSY_STEPS = 10000, DRAIN_MS = 60000, TESTS_EACH = 4, SEEDS_EACH = 2 };

typedef struct {
    unsigned hosts;
    bool kills_clients;
    bool crashes;
    unsigned moves; /* A queue gets a new owner this many times in 6000 steps. */
    bool restarts_in_moves;
    bool has_subscription;
    bool retires;
    bool is_administered;
    bool has_network_clients;
    bool breaks_links; /* This applies to the links of network clients. */
} scenario_t;

static void populate(world_t *world, const scenario_t *scenario)
{
    static const struct {
        unsigned queue;
        int color;
    } roles[ACTORS] = {{QUEUE_ORDERED, -1}, {QUEUE_SELECTED, 0}, {QUEUE_SELECTED, 1},
                       {QUEUE_SELECTED, 2}, {QUEUE_SELECTED, 0}, {QUEUE_GROUPED, -1},
                       {QUEUE_GROUPED, -1}, {QUEUE_GROUPED, -1}, {QUEUE_DEAD, -1}};
    world_add_nodes(world, scenario->hosts);
    world->has_network_clients = scenario->has_network_clients;
    world->marked_may_be_overtaken = scenario->has_network_clients && scenario->moves > 0;
    world->counts_are_exact = !scenario->crashes && !scenario->breaks_links;
    world->is_administered = scenario->is_administered;
    world->has_subscription = scenario->has_subscription;
    /* Hosts that have not heard of each other's claims cannot keep a message group with one consumer. */
    world->checks_groups = scenario->moves == 0 || scenario->has_subscription || scenario->retires || world->seed % 2;
    /* Without a declared owner, several hosts claim each queue at once, and their queues must be merged. */
    for (unsigned i = 0; i < QUEUES && world->checks_groups; i++) {
        world->owners[i] = world->nodes[roll(world, world->node_count)].id;
        world->is_declared[i] = true;
    }
    for (node_t *node = world->nodes; node < world->nodes + world->node_count; node++) {
        memcpy(node->owners, world->owners, sizeof node->owners);
        node_start(node);
    }
    for (unsigned i = 0; i < ACTORS; i++) {
        node_t *node = &world->nodes[roll(world, world->node_count)];
        world->actors[i] =
            (actor_t){.world = world, .node = node, .queue = roles[i].queue, .wanted_color = roles[i].color};
        actor_die(&world->actors[i]);
    }
}

static node_t *any_node(world_t *world)
{
    return &world->nodes[roll(world, world->node_count)];
}

static node_t *any_staying_node(world_t *world)
{
    node_t *node = any_node(world);
    while (node->is_leaving)
        node = any_node(world);
    return node;
}

/* Until the old host reports that its consumer is gone, the owner sees two competing ones, of which one has stalled. */
static void allow_overtaking_of_prefetch(world_t *world)
{
    for (fact_t *fact = world->facts; fact < world->facts + world->fact_count; fact++)
        fact->may_be_overtaken = fact->queue == QUEUE_ORDERED;
}

static void finish_retiring(node_t *node)
{
    world_t *world = node->world;
    node_crash(node);
    disk_free(&node->disk);
    node->is_retired = true;
    for (uint32_t i = 0; i < world->fact_count; i++)
        world->facts[i].may_repeat = true;
}

/* A live host hands over all its messages first. A dead host's messages are lost with it. */
static void retire(node_t *node, bool is_dead)
{
    world_t *world = node->world;
    node->is_leaving = true;
    const node_t *successor = any_staying_node(world);
    for (unsigned i = 0; i < QUEUES; i++)
        if (uid_equals(world->owners[i], node->id))
            world->owners[i] = successor->id;
    for (actor_t *actor = world->actors; actor < world->actors + ACTORS; actor++) {
        if (actor->node == node) {
            actor_die(actor);
            actor->node = any_staying_node(world);
            if (actor->queue == QUEUE_ORDERED && !is_dead)
                allow_overtaking_of_prefetch(world);
        }
    }
    if (!is_dead)
        return;
    finish_retiring(node);
    for (uint32_t i = 0; i < world->fact_count; i++)
        world->facts[i].may_be_lost = true;
}

static void make_trouble(world_t *world, const scenario_t *scenario)
{
    uint64_t choice = roll(world, 6000);
    node_t *node = any_node(world);
    if (choice < 6 && scenario->kills_clients) {
        actor_die(&world->actors[roll(world, ACTORS)]);
    } else if (choice < 8 && scenario->crashes) {
        node_crash(node);
    } else if (choice < 12 && scenario->crashes) {
        link_cut(node, any_node(world));
    } else if (choice >= 12 && choice < 12 + scenario->moves) {
        uint64_t queue = roll(world, QUEUES);
        world->owners[queue] = any_staying_node(world)->id;
        world->is_declared[queue] = true;
        world->restart_ms = scenario->restarts_in_moves ? world->now_ms + (int64_t)roll(world, 40) : 0;
    } else if (choice >= 100 && choice < 108 && scenario->breaks_links) {
        network_actor_break_link(&world->actors[roll(world, ACTORS)]);
    } else if (choice >= 100 && choice < 160 && scenario->is_administered) {
        administrator_step(world);
    } else if (choice > 5000 && world->restart_ms != 0 && world->now_ms >= world->restart_ms) {
        world->restart_ms = 0;
        node_crash(node);
    }
}

static void step(world_t *world)
{
    node_t *node = any_node(world);
    if (roll(world, 150) == 0 && !node->engine && !node->is_retired)
        node_start(node);
    if (node->is_leaving && node->engine && !node->has_write_batch && engine_is_vacated(node->engine) &&
        memcmp(node->owners, world->owners, sizeof node->owners) == 0)
        finish_retiring(node);
    if (roll(world, 50) == 0)
        link_make(node, any_node(world));
    world->now_ms += roll(world, 6) == 0;
    for (unsigned i = 0; i < world->node_count; i++)
        node_step(any_node(world));
    /* Some actors are slow for a while, so that their prefetch lies unused. */
    uint64_t index = roll(world, ACTORS);
    if (world->is_draining || (uint64_t)world->now_ms / 700 % ACTORS != index)
        actor_step(&world->actors[index]);
}

static uint64_t stored_messages(const world_t *world)
{
    uint64_t count = 0;
    for (unsigned i = 0; i < world->node_count; i++)
        count += disk_message_count(&world->nodes[i].disk) + (!world->nodes[i].engine && !world->nodes[i].is_retired) +
                 (world->nodes[i].engine && !engine_is_vacated(world->nodes[i].engine));
    return count;
}

static void print_queues(const world_t *world)
{
    for (const node_t *node = world->nodes; node < world->nodes + world->node_count; node++) {
        if (!node->engine)
            continue;
        LIST_EACH (queue_t, queue, &node->engine->backlog->queues, link)
            fprintf(stderr,
                    "host %.4s: %s number %" PRIu64 " role %d count %" PRIu64 " held %" PRIu64 " partner %.4s\n",
                    uid_text(node->id).text, queue->name, queue->number, queue->role, queue->count, queue->held,
                    uid_text(queue->cluster->partner).text);
    }
}

/*
 * Find a consumer that the engine has forgotten, which a competitor could hide by taking its share. Each consumer must
 * have a source, and that source must know that it is waiting.
 */
static const actor_t *find_forgotten(const world_t *world)
{
    for (const actor_t *actor = world->actors; actor < world->actors + ACTORS; actor++) {
        const connection_t *connection = actor->client ? actor->client->connection : NULL;
        const consumer_t *consumer =
            connection ? LIST_FRONT(&connection->consumers, consumer_t, connection_link) : NULL;
        if (!consumer || !prefetch_is_waiting(consumer) ||
            !(consumer->cursor || consumer->cluster->proxy.reported_waiting))
            return actor;
    }
    return NULL;
}

static void drain(world_t *world)
{
    uint32_t example = 0;
    world->is_draining = true;
    for (int64_t end_ms = world->now_ms + DRAIN_MS; world->now_ms < end_ms;) {
        if (world->is_administered)
            administrator_resume_all(world);
        for (int i = 0; i < 1000; i++)
            step(world);
        if (model_outstanding(world, &example) == 0 && stored_messages(world) == 0 && !find_forgotten(world)) {
            world->is_draining = false;
            return;
        }
    }
    print_queues(world);
    uint32_t outstanding = model_outstanding(world, &example);
    world_require(world, outstanding == 0, "%u messages never came, such as %u of %s, seen %u times", outstanding,
                  example, queue_names[world->facts[example].queue], world->facts[example].seen);
    world_require(world, !find_forgotten(world), "a consumer of %s waits for ever",
                  queue_names[find_forgotten(world)->queue]);
    world_fail(world, "the hosts still hold messages that nobody gets");
}

static void simulate(const scenario_t *scenario, uint64_t seed)
{
    world_t *world = NEW(world_t);
    world->seed = world->dice = seed;
    populate(world, scenario);
    uint64_t retire_at = scenario->retires ? roll(world, (uint64_t)ROUNDS * BUSY_STEPS) : UINT64_MAX;
    for (uint64_t i = 0; i < (uint64_t)ROUNDS * BUSY_STEPS; i++) {
        if (i == retire_at)
            retire(any_staying_node(world), roll(world, 2));
        make_trouble(world, scenario);
        step(world);
        if ((i + 1) % BUSY_STEPS == 0)
            drain(world);
    }
    ck_assert_uint_gt(world->fact_count, 100);
    world_destroy(world);
}

static void simulate_seeds(scenario_t scenario, int test)
{
    for (seeds_t seeds = seeds_of(test, SEEDS_EACH); seeds_next(&seeds);)
        simulate(&scenario, seeds.seed);
}

TEST_EACH(counts_are_exact_while_clients_die, TESTS_EACH)
{
    simulate_seeds((scenario_t){.hosts = 1, .kills_clients = true}, _i);
}

TEST_EACH(nothing_is_lost_or_doubled_while_the_dispatcher_crashes, TESTS_EACH)
{
    simulate_seeds((scenario_t){.hosts = 1, .kills_clients = true, .crashes = true}, _i);
}

TEST_EACH(three_hosts_act_as_one, TESTS_EACH)
{
    simulate_seeds((scenario_t){.hosts = 3, .kills_clients = true}, _i);
}

TEST_EACH(three_hosts_survive_cuts_and_crashes, TESTS_EACH)
{
    simulate_seeds((scenario_t){.hosts = 3, .kills_clients = true, .crashes = true}, _i);
}

TEST_EACH(queues_move_between_hosts_under_cuts_and_crashes, TESTS_EACH)
{
    simulate_seeds((scenario_t){.hosts = 3, .kills_clients = true, .crashes = true, .moves = 1}, _i);
}

TEST_EACH(order_holds_though_queues_move_again_before_their_last_move_is_over, TESTS_EACH)
{
    simulate_seeds((scenario_t){.hosts = 3, .kills_clients = true, .crashes = true, .moves = 20}, _i);
}

/* No consumer is replaced, so one that the engine forgets stays forgotten. */
TEST_EACH(every_consumer_makes_progress_though_hosts_restart_in_the_middle_of_moves, TESTS_EACH)
{
    simulate_seeds((scenario_t){.hosts = 3, .crashes = true, .moves = 6, .restarts_in_moves = true}, _i);
}

TEST_EACH(a_subscription_moves_as_a_queue_does, TESTS_EACH)
{
    simulate_seeds((scenario_t){.hosts = 3,
                                .kills_clients = true,
                                .crashes = true,
                                .moves = 8,
                                .restarts_in_moves = true,
                                .has_subscription = true},
                   _i);
}

TEST_EACH(retiring_a_host_repeats_nothing_unmarked_and_keeps_the_order, TESTS_EACH)
{
    simulate_seeds((scenario_t){.hosts = 3,
                                .kills_clients = true,
                                .crashes = true,
                                .moves = 8,
                                .has_subscription = _i % 2,
                                .retires = true},
                   _i);
}

TEST_EACH(counts_are_exact_for_network_clients_whose_links_hold, TESTS_EACH)
{
    simulate_seeds((scenario_t){.hosts = _i % 2 ? 3 : 1, .has_network_clients = true}, _i);
}

TEST_EACH(network_clients_lose_nothing_and_repeat_nothing_unmarked, TESTS_EACH)
{
    simulate_seeds((scenario_t){.hosts = _i % 2 ? 3 : 1,
                                .kills_clients = true,
                                .crashes = true,
                                .has_network_clients = true,
                                .breaks_links = true},
                   _i);
}

TEST_EACH(pauses_purges_and_ageing_lose_no_other_message_and_double_none, TESTS_EACH)
{
    simulate_seeds((scenario_t){.hosts = _i == 0 ? 1 : 3,
                                .kills_clients = true,
                                .crashes = true,
                                .moves = _i > 1 ? 6 : 0,
                                .is_administered = true},
                   _i);
}

TEST_EACH(network_clients_keep_their_prefetch_safe_while_queues_move, TESTS_EACH)
{
    simulate_seeds((scenario_t){.hosts = 3,
                                .kills_clients = true,
                                .crashes = true,
                                .moves = 8,
                                .has_subscription = _i % 2,
                                .has_network_clients = true,
                                .breaks_links = true},
                   _i);
}
