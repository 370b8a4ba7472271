/* Applications that keep the rules, on hosts that crash, lose their links and pass queues around. */
#include "queue/queue.h"
#include "sim/world.h"
#include "support/test.h"

enum { BUSY_STEPS = 30000, DRAIN_MS = 60000, TESTS_EACH = 4, SEEDS_EACH = 2 };

typedef struct {
    unsigned hosts;
    bool kills_clients;
    bool crashes;
    unsigned moves; /* how often a queue gets a new owner, in 6000 steps */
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
    world->counts_are_exact = !scenario->crashes;
    /* While a queue moves, its old and its new owner may each have lent a message of one group. */
    world->checks_groups = scenario->moves == 0;
    /* Without a declared owner, hosts claim each queue at once and must merge. */
    for (unsigned i = 0; i < QUEUES && (scenario->moves == 0 || world->seed % 2); i++) {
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
        world->owners[queue] = node->id;
        world->is_declared[queue] = true;
    }
}

static void step(world_t *world)
{
    node_t *node = any_node(world);
    if (roll(world, 150) == 0 && !node->engine)
        node_start(node);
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
        count += disk_message_count(&world->nodes[i].disk) + !world->nodes[i].engine +
                 (world->nodes[i].engine && !engine_is_vacated(world->nodes[i].engine));
    return count;
}

static void print_queues(const world_t *world)
{
    for (const node_t *node = world->nodes; node < world->nodes + world->node_count; node++) {
        LIST_EACH (queue_t, queue, &node->engine->queues, link)
            fprintf(stderr,
                    "host %.4s: %s number %" PRIu64 " role %d count %" PRIu64 " held %" PRIu64 " partner %.4s\n",
                    uid_text(node->id).text, queue->name, queue->number, queue->role, queue->count, queue->held,
                    uid_text(queue->partner).text);
    }
}

static void drain(world_t *world)
{
    uint32_t example = 0;
    world->is_draining = true;
    for (int64_t end_ms = world->now_ms + DRAIN_MS; world->now_ms < end_ms;) {
        for (int i = 0; i < 1000; i++)
            step(world);
        if (model_outstanding(world, &example) == 0 && stored_messages(world) == 0)
            return;
    }
    print_queues(world);
    uint32_t outstanding = model_outstanding(world, &example);
    world_require(world, outstanding == 0, "%u messages never came, such as %u of %s, seen %u times", outstanding,
                  example, queue_names[world->facts[example].queue], world->facts[example].seen);
    world_fail(world, "the hosts still hold messages that nobody gets");
}

static void simulate(const scenario_t *scenario, uint64_t seed)
{
    world_t *world = NEW(world_t);
    world->seed = world->dice = seed;
    populate(world, scenario);
    for (int i = 0; i < BUSY_STEPS; i++) {
        make_trouble(world, scenario);
        step(world);
    }
    drain(world);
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
