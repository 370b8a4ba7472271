/* Last values against a model, on hosts that crash and lose their links. */
#include "queue/ingest/state.h"
#include "queue/values/state.h"
#include "sim/script.h"
#include "support/test.h"

#define TOPIC "topic:keyed"
#define QUEUE "queue:keyed"

enum { KEYS = 12, ROUNDS = 6, CHANGES = 150, READER = 3, LIFETIME_MS = 30, QUIET_MS = 35000, NONE = 0 };

/* A change gives a key the value of its own number, or takes the value away. */
typedef struct {
    unsigned key;
    unsigned host;
    bool persistent;
    bool leaves_none;
    bool is_in_doubt;
} change_fact_t;

static script_t *script;
static change_fact_t changes[1 + ROUNDS * CHANGES];
static unsigned change_count;

static void begin(unsigned hosts, uint64_t seed)
{
    script = script_new(hosts);
    script->world->seed = script->world->dice = seed;
    change_count = 0;
    for (unsigned host = 0; host < hosts; host++)
        script_connect(script, host, host, NULL);
    script_run(script, 0);
}

static void send_keyed(peer_t *peer, uint64_t transaction, batch_t batch, unsigned key, bool removes)
{
    char text[200];
    snprintf(text, sizeof text, "[%d '%*s%c' {'k' %u 'n' %u 'JMS_zjms_remove' %s}]", KIND_TEXT,
             (int)roll(script->world, 100), "", 'A' + change_count % 50, key, change_count, removes ? "true" : "false");
    buffer_t message = {0}, fields = {0};
    pack_spelled(&message, text);
    batch.envelope.origin = *peer->id;
    batch.envelope.sequence = change_count;
    batch.born_ms = script->world->now_ms + peer->node->clock_offset_ms;
    batch.count = 1;
    batch.messages = buffer_slice(&message);
    pack_uint(&fields, ++peer->request);
    pack_uint(&fields, transaction);
    batch_pack(&fields, &batch);
    peer_give(peer, VERB_SEND, batch.envelope.persistent ? peer->request : 0, buffer_slice(&fields));
    buffer_free(&message);
    buffer_free(&fields);
}

static void change_a_key(void)
{
    world_t *world = script->world;
    change_fact_t *fact = &changes[++change_count];
    *fact = (change_fact_t){.key = (unsigned)roll(world, KEYS)};
    fact->host = (unsigned)roll(world, world->node_count);
    fact->persistent = roll(world, 3) > 0;
    peer_t *peer = &script->peers[fact->host];
    batch_t batch = lasting_batch(TOPIC);
    batch.envelope.persistent = fact->persistent;
    bool removes = roll(world, 8) == 0, expires = roll(world, 8) == 0;
    if (expires) {
        batch.expires_ms = world->now_ms + peer->node->clock_offset_ms + LIFETIME_MS;
        batch.envelope.expiration_ms = world->now_ms + LIFETIME_MS;
    }
    fact->leaves_none = removes || expires;
    uint64_t transaction = roll(world, 5) == 0 ? change_count : 0;
    send_keyed(peer, transaction, batch, fact->key, removes);
    if (transaction != 0)
        peer_tell(peer, VERB_COMMIT, "%" PRIu64 " %" PRIu64 " []", peer->request + 1, transaction);
}

/* `first_unsynced` numbers the first change since the hosts were last quiet. */
static void crash(unsigned host, unsigned first_unsynced)
{
    for (unsigned i = 1; i <= change_count; i++)
        changes[i].is_in_doubt |= changes[i].host == host && (!changes[i].persistent || i >= first_unsynced);
    script_restart(script, host);
    script_connect(script, host, host, NULL);
}

static void make_changes(void)
{
    world_t *world = script->world;
    for (unsigned i = 0, first_unsynced = change_count + 1; i < CHANGES; i++) {
        world->now_ms += 1 + (int64_t)roll(world, 4);
        change_a_key();
        for (uint64_t steps = roll(world, 12); steps > 0; steps--)
            node_step(&world->nodes[roll(world, world->node_count)]);
        unsigned host = (unsigned)roll(world, world->node_count);
        node_t *other = &world->nodes[roll(world, world->node_count)];
        uint64_t trouble = roll(world, 60);
        if (trouble == 0) {
            crash(host, first_unsynced);
        } else if (trouble < 4) {
            (trouble == 1 ? link_make : link_cut)(&world->nodes[host], other);
        } else if (trouble < 12) {
            script_run(script, 25);
            first_unsynced = change_count + 1;
        }
    }
}

/* Read one host's values through the reader's host, and keep those that beat what was found so far. */
static void read_values(peer_t *reader, const node_t *node, unsigned found[KEYS], int64_t stamps_ms[KEYS])
{
    buffer_t fields = {0};
    if (node == reader->node)
        pack_nil(&fields);
    else
        pack_uid(&fields, node->id);
    pack_spelled(&fields, "'" TOPIC "' nil nil");
    peer_give(reader, VERB_LAST_VALUES, ++reader->request, buffer_slice(&fields));
    buffer_free(&fields);
    assert_ok(script_await(script, reader));
    scan_t results = scan_of(buffer_slice(&reader->results));
    scan_skip(&results, 4);
    last_value_t value;
    for (scan_t values = scan_of(scan_bin(&results)); scan_more(&values) && last_value_scan(&values, &value);) {
        unsigned key = (unsigned)strtoul(test_format("%.*s", SLICE_ARGS(key_text(value.key))), NULL, 10);
        if (value.stamp_ms > stamps_ms[key])
            found[key] = value.batch.count > 0 ? (unsigned)value.batch.envelope.sequence : NONE;
        stamps_ms[key] = MAX(stamps_ms[key], value.stamp_ms);
    }
}

/* A non-persistent value that a crash took may have replaced the persistent one, so then any outcome is allowed. */
static bool is_allowed(unsigned key, unsigned found)
{
    for (unsigned i = change_count; i > 0; i--) {
        const change_fact_t *fact = &changes[i];
        if (fact->key != key)
            continue;
        if (found == (fact->leaves_none ? NONE : i) || (fact->is_in_doubt && !fact->persistent))
            return true;
        if (!fact->is_in_doubt)
            return false;
    }
    return found == NONE;
}

/* Returns how many keys have a value. */
static size_t check_values(void)
{
    world_t *world = script->world;
    unsigned found[KEYS] = {0};
    int64_t stamps_ms[KEYS] = {0};
    peer_t *reader = script_connect(script, READER, (unsigned)roll(world, world->node_count), NULL);
    for (const node_t *node = world->nodes; node < world->nodes + world->node_count; node++)
        read_values(reader, node, found, stamps_ms);
    size_t count = 0;
    for (unsigned key = 0; key < KEYS; key++) {
        world_require(world, is_allowed(key, found[key]), "key %u has the value %u", key, found[key]);
        count += found[key] != NONE;
    }
    return count;
}

static void simulate(unsigned hosts, uint64_t seed)
{
    begin(hosts, seed);
    world_t *world = script->world;
    for (int round = 0; round < ROUNDS; round++) {
        make_changes();
        world->now_ms += LIFETIME_MS;
        for (unsigned host = 0; host < hosts; host++) {
            link_make(&world->nodes[host], &world->nodes[(host + 1) % hosts]);
            script_connect(script, host, host, NULL);
        }
        check_values();
        script_run(script, QUIET_MS);
        size_t kept = 0;
        for (unsigned host = 0; host < hosts; host++) {
            node_check(&world->nodes[host]);
            kept += world->nodes[host].engine->values->table.count;
        }
        world_require(world, kept == check_values(), "the hosts keep %zu values, some of them stale", kept);
    }
    script_destroy(script);
}

TEST_EACH(each_key_has_its_latest_value_and_in_the_end_only_one_host_keeps_it, 4)
{
    for (seeds_t seeds = seeds_of(_i, 5); seeds_next(&seeds);)
        simulate(seeds.seed % 4 == 0 ? 1 : 3, seeds.seed);
}

TEST(values_are_read_only_after_each_publisher_has_flushed)
{
    begin(1, 1);
    peer_t *publisher = &script->peers[0], *reader = script_connect(script, READER, 0, NULL);
    assert_ok(script_ask(script, publisher, VERB_CREDIT, "'" TOPIC "' 100 0"));
    assert_err(script_ask(script, reader, VERB_LAST_VALUES, "nil '" TOPIC "' nil nil"), ZJMS_ETIMEDOUT);

    send_keyed(publisher, 0, lasting_batch(TOPIC), 7, false);
    peer_tell(publisher, VERB_FLUSHED, "1");

    assert_ok(script_await(script, reader));
    scan_t results = scan_of(buffer_slice(&reader->results));
    scan_skip(&results, 2);
    ck_assert(scan_bool(&results));
    scan_skip(&results, 1);
    ck_assert_uint_gt(scan_bin(&results).size, 0);
    script_destroy(script);
}

/* Messages without a key fill the small cache, so that the ones to replace are only in the store. */
TEST_EACH(a_queue_has_only_the_last_message_for_each_key_through_crashes_and_paging, 2)
{
    for (seeds_t seeds = seeds_of(_i, 3); seeds_next(&seeds);) {
        begin(1, seeds.seed);
        world_t *world = script->world;
        char last[KEYS + 1] = "";
        for (change_count = 1; change_count <= CHANGES; change_count++) {
            unsigned key = change_count <= KEYS ? change_count - 1 : (unsigned)roll(world, KEYS);
            batch_t batch = lasting_batch(QUEUE);
            batch.envelope.priority = (uint8_t)roll(world, 3);
            send_keyed(&script->peers[0], 0, batch, key, false);
            last[key] = (char)('A' + change_count % 50);
            assert_ok(script_send(script, &script->peers[0], "queue:other", test_format("%0100d", 0)));
            if (roll(world, 30) == 0)
                crash(0, 0);
        }

        peer_t *reader = script_connect(script, READER, 0, NULL);
        assert_ok(script_consume(script, reader, CONSUME_AUTO, "'" QUEUE "' nil nil"));
        const char *taken = script_take(script, reader, CHANGES);
        world_require(world, strlen(taken) == KEYS && strspn(taken, last) == KEYS, "it had %s, not %s", taken, last);
        script_destroy(script);
    }
}

TEST(a_subscription_made_while_a_large_commit_is_placed_gets_its_values)
{
    enum { BATCHES = 60, UNKEYED = 200 };
    begin(1, 1);
    peer_t *publisher = &script->peers[0], *reader = script_connect(script, READER, 0, NULL);
    for (int i = 0; i < BATCHES; i++) {
        peer_tell_send(publisher, 1, lasting_batch(TOPIC), test_format("%0*d", UNKEYED, 0));
        node_turn(publisher->node);
    }
    send_keyed(publisher, 1, lasting_batch(TOPIC), 1, false);
    peer_tell(publisher, VERB_COMMIT, "%" PRIu64 " 1 []", publisher->request + 1);
    ck_assert(!list_is_empty(&publisher->node->engine->ingest->staging_areas.committed));

    assert_ok(script_consume(script, reader, CONSUME_AUTO, "'" TOPIC "' 'k = 1' ['s' 2 false]"));

    ck_assert_str_eq(script_take(script, reader, BATCHES), "A");
    script_destroy(script);
}
