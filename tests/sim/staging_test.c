/* Tests prepared branches, and transactions larger than memory, on a host that may crash at any moment. */
#include "queue/backlog/state.h"
#include "queue/core/write_batch.h"
#include "queue/ingest/state.h"
#include "sim/script.h"
#include "support/test.h"

/* A batch has about 1.7 KB, so MANY_BATCHES of them are twice the simulation's max_memory. */
enum { BATCH_COUNT = 200, MANY_BATCHES = 60, EVERYTHING = 1000000, ROUNDS = 14, SEEDS_EACH = 5 };

static const struct {
    const char *destination;
    const char *source;
} routes[] = {
    {"queue:ordered", "'queue:ordered' nil nil"},
    {"queue:other", "'queue:other' nil nil"},
    {"topic:t", "'topic:t' nil ['s' 2 false]"},
};

static script_t *script;
static node_t *node;
static peer_t *sender;

/* The last host owns queue:ordered. */
static void open_script_on(unsigned hosts)
{
    script = script_new(hosts);
    script->world->owners[QUEUE_ORDERED] = script->world->nodes[hosts - 1].id;
    script_run(script, 0);
    node = &script->world->nodes[0];
    sender = script_connect(script, 0, 0, "me");
    assert_ok(script_consume(script, script_connect(script, 1, 0, NULL), CONSUME_AUTO, routes[2].source));
    peer_kill(&script->peers[1]);
}

static void open_script(void)
{
    open_script_on(1);
}

static void restart(void)
{
    script_restart(script, 0);
    script_connect(script, 0, 0, "me");
}

static const char *letters(char letter, size_t count)
{
    char *text = (char *)test_format("%*s", (int)count, "");
    return memset(text, letter, count);
}

static void take_turns(uint64_t count)
{
    const engine_t *engine = node->engine;
    for (; count > 0 && node_turn(node); count--)
        ck_assert_uint_lt(write_batch_unsynced_bytes(engine) + engine->ingest->transaction_bytes +
                              engine->backlog->cached_bytes,
                          engine->config.max_memory);
}

static void send_many(uint64_t transaction, batch_t batch, char letter)
{
    for (int i = 0; i < MANY_BATCHES; i++) {
        peer_tell_send(sender, transaction, batch, letters(letter, BATCH_COUNT));
        take_turns(2);
    }
}

static void tell_step(xa_step_t step, uint64_t transaction)
{
    peer_tell(sender, VERB_XA, "%d [1 <a> <>] %" PRIu64 " [] 0 %" PRIu64 " false true", step, transaction,
              sender->request + 1);
}

static zjms_err_t ask_step(xa_step_t step, uint64_t transaction)
{
    tell_step(step, transaction);
    return script_await(script, sender);
}

static void prepare_one(batch_t batch, const char *bodies)
{
    assert_ok(ask_step(XA_STEP_START, 1));
    peer_tell_send(sender, 1, batch, bodies);
    assert_ok(ask_step(XA_STEP_END, 1));
    assert_ok(ask_step(XA_STEP_PREPARE, 0));
}

static const char *drain_as(const char *client_id, const char *source)
{
    peer_t *consumer = script_connect(script, 1, 0, client_id);
    assert_ok(script_consume(script, consumer, CONSUME_CLIENT, source));
    const char *unacked = script_take(script, consumer, EVERYTHING);
    assert_ok(script_ask(script, consumer, VERB_ACKNOWLEDGE, "[[1 %" PRIu64 "]]", consumer->delivered));
    return unacked;
}

static const char *drain(const char *source)
{
    return drain_as(NULL, source);
}

static void close_script(void)
{
    script_run(script, 1000);
    ck_assert_uint_eq(disk_message_count(&node->disk), 0);
    ck_assert(engine_is_vacated(node->engine));
    ck_assert_uint_eq(node->engine->ingest->transaction_bytes + node->engine->ingest->staging_areas.uncommitted_bytes,
                      0);
    script_destroy(script);
}

/* Returns whether the transaction was committed. Its messages may not all be placed yet. */
static bool end_at_random(uint64_t transaction, bool is_global)
{
    world_t *world = script->world;
    bool is_prepared = is_global && roll(world, 3) > 0;
    if (is_global)
        assert_ok(ask_step(XA_STEP_END, transaction));
    if (is_prepared)
        assert_ok(ask_step(XA_STEP_PREPARE, 0));
    if (roll(world, 4) == 0) {
        restart();
        if (!is_prepared)
            return false;
    }
    bool commits = roll(world, 5) > 0;
    if (is_global)
        tell_step(!commits ? XA_STEP_ROLLBACK : is_prepared ? XA_STEP_COMMIT : XA_STEP_COMMIT_ONE_PHASE, 0);
    else if (commits)
        peer_tell(sender, VERB_COMMIT, "0 %" PRIu64 " []", transaction);
    else
        peer_tell(sender, VERB_ROLLBACK, "%" PRIu64 " [] nil", transaction);
    return commits;
}

static void play_round(uint64_t round, buffer_t expected[COUNT_OF(routes)])
{
    world_t *world = script->world;
    enum { PLAIN, LOCAL, GLOBAL } kind = roll(world, 3);
    size_t before[COUNT_OF(routes)];
    for (size_t i = 0; i < COUNT_OF(routes); i++)
        before[i] = expected[i].size;
    if (kind == GLOBAL)
        tell_step(XA_STEP_START, round);
    uint64_t first_route = roll(world, COUNT_OF(routes));
    for (uint64_t left = 1 + roll(world, kind != PLAIN && roll(world, 2) ? MANY_BATCHES : 2); left > 0; left--) {
        size_t route = (first_route + roll(world, 2)) % COUNT_OF(routes);
        const char *bodies = letters((char)('a' + roll(world, 26)), 1 + roll(world, BATCH_COUNT));
        peer_tell_send(sender, kind == PLAIN ? 0 : round, lasting_batch(routes[route].destination), bodies);
        buffer_printf(&expected[route], "%s", bodies);
        take_turns(roll(world, 2) + (left % 4 == 0));
    }
    if (kind != PLAIN && !end_at_random(round, kind == GLOBAL))
        for (size_t i = 0; i < COUNT_OF(routes); i++)
            expected[i].size = before[i];
    for (uint64_t write_batch = write_batch_expedite(node->engine); !engine_is_synced(node->engine, write_batch);)
        take_turns(1);
    take_turns(roll(world, 4));
    if (roll(world, 4) == 0)
        restart();
}

TEST_EACH(transactions_of_any_size_are_whole_and_in_order_while_the_dispatcher_crashes, 4)
{
    for (seeds_t seeds = seeds_of(_i, SEEDS_EACH); seeds_next(&seeds);) {
        buffer_t expected[COUNT_OF(routes)] = {0};
        open_script_on(1 + _i % 2);
        script->world->seed = script->world->dice = seeds.seed;
        for (uint64_t round = 1; round <= ROUNDS; round++)
            play_round(round, expected);
        script_run(script, 1000);
        for (size_t i = 0; i < COUNT_OF(routes); i++) {
            const char *unacked = drain(routes[i].source);
            ck_assert_uint_eq(strlen(unacked), expected[i].size);
            ck_assert(expected[i].size == 0 || memcmp(unacked, expected[i].data, expected[i].size) == 0);
            buffer_free(&expected[i]);
        }
        close_script();
    }
}

TEST(a_large_open_transaction_does_not_fail_another)
{
    open_script();
    send_many(1, lasting_batch("queue:ordered"), 'a');

    peer_t *other = script_connect(script, 2, 0, NULL);
    peer_tell_send(other, 1, lasting_batch("queue:ordered"), "b");
    assert_ok(script_ask(script, other, VERB_COMMIT, "0 1 []"));

    peer_kill(sender);
    ck_assert_str_eq(drain(routes[0].source), "b");
    close_script();
}

TEST(a_commit_is_placed_though_sends_never_stop_joining_it)
{
    open_script();
    send_many(1, lasting_batch("queue:ordered"), 'a');
    peer_tell(sender, VERB_COMMIT, "0 1 []");

    size_t joined = 0;
    for (; !list_is_empty(&node->engine->ingest->staging_areas.committed); joined++) {
        ck_assert_uint_lt(joined, 3 * MANY_BATCHES);
        peer_tell_send(sender, 0, lasting_batch("queue:ordered"), "b");
        take_turns(1);
    }

    const char *expected = test_format("%s%s", letters('a', (size_t)MANY_BATCHES * BATCH_COUNT), letters('b', joined));
    ck_assert(joined > 1 && strcmp(drain(routes[0].source), expected) == 0);
    close_script();
}

TEST(a_queue_that_is_owed_part_of_a_commit_is_not_called_empty)
{
    open_script();
    send_many(1, lasting_batch("queue:other"), 'a');
    peer_tell_send(sender, 1, lasting_batch("queue:ordered"), "b");
    peer_t *consumer = script_connect(script, 1, 0, NULL);
    assert_ok(script_consume(script, consumer, CONSUME_CLIENT, routes[0].source));
    peer_tell(sender, VERB_COMMIT, "0 1 []");

    assert_ok(script_ask(script, consumer, VERB_PULL, "1 0"));

    ck_assert(scan_bool((scan_t[]){scan_of(buffer_slice(&consumer->results))}));
    script_destroy(script);
}

TEST(spooled_sends_keep_their_delivery_mode_and_their_client_id)
{
    static const char no_local[] = "'topic:t' nil ['own' 0 true]";
    open_script();
    ck_assert_str_eq(drain_as("me", no_local), "");
    batch_t fleeting = lasting_batch("queue:ordered");
    fleeting.envelope.persistent = false;
    send_many(1, fleeting, 'a');
    peer_tell_send(sender, 1, lasting_batch("topic:t"), "b");
    peer_tell(sender, VERB_COMMIT, "0 1 []");
    assert_ok(script_send(script, script_connect(script, 2, 0, "you"), "topic:t", "c"));

    restart();

    ck_assert_str_eq(drain_as("me", no_local), "c");
    ck_assert_str_eq(drain(routes[0].source), "");
    script_destroy(script);
}

TEST(copies_for_several_subscriptions_wait_while_the_disk_is_full)
{
    static const char second[] = "'topic:t' nil ['r' 2 false]";
    open_script();
    ck_assert_str_eq(drain(second), "");
    send_many(1, lasting_batch("topic:t"), 'a');
    engine_set_free_space(node->engine, 0, ZJMS_EFULL, NULL);

    peer_tell(sender, VERB_COMMIT, "0 1 []");
    script_run(script, 5000);

    ck_assert(sender->is_answered && sender->status == ZJMS_OK);
    ck_assert_uint_lt(disk_message_count(&node->disk), (MANY_BATCHES + 5) * BATCH_COUNT);
    size_t early = strlen(drain(second));
    ck_assert_uint_gt(early, 0);
    engine_set_free_space(node->engine, UINT64_MAX, ZJMS_OK, NULL);
    ck_assert_uint_eq(early + strlen(drain(second)), MANY_BATCHES * BATCH_COUNT);
    ck_assert_uint_eq(strlen(drain(routes[2].source)), MANY_BATCHES * BATCH_COUNT);
    close_script();
}

TEST(a_prepared_branch_keeps_its_room_in_a_queue_across_a_restart)
{
    open_script();
    const char *most = letters('a', SMALL_SIZE / 10);
    prepare_one(lasting_batch("queue:small"), most);
    restart();

    assert_err(script_send(script, sender, "queue:small", most), ZJMS_EFULL);
    assert_ok(ask_step(XA_STEP_ROLLBACK, 0));
    assert_ok(script_send(script, sender, "queue:small", most));
    script_destroy(script);
}

TEST_EACH(the_lifetimes_of_prepared_sends_ignore_a_wall_clock_that_is_set, 2)
{
    enum { LIFE_MS = 60000 };
    open_script();
    batch_t batch = lasting_batch("queue:ordered");
    batch.expires_ms = script->world->now_ms + node->clock_offset_ms + LIFE_MS;
    prepare_one(batch, "a");

    /* The simulation's wall clock is the world's, and a host's boot clock is at an offset from it. */
    bool is_set_forward = _i;
    script->world->now_ms += is_set_forward ? 2 * LIFE_MS : 0;
    node->clock_offset_ms += is_set_forward ? -2 * LIFE_MS : 2 * LIFE_MS;
    restart();

    assert_ok(ask_step(XA_STEP_COMMIT, 0));
    ck_assert_str_eq(drain(routes[0].source), is_set_forward ? "a" : "");
    script_destroy(script);
}

TEST_EACH(a_heuristic_outcome_is_reported_until_it_is_forgotten, 2)
{
    bool commits = _i;
    open_script();
    prepare_one(lasting_batch("queue:ordered"), "a");
    assert_ok(script_ask(script, sender, VERB_ADMIN, "'xa.%s' {'xid' '1:61:'}", commits ? "commit" : "rollback"));

    for (int i = 0; i < 2; i++) {
        assert_err(ask_step(XA_STEP_COMMIT, 0), commits ? ZJMS_EHEURCOM : ZJMS_EHEURRB);
        assert_err(ask_step(XA_STEP_ROLLBACK, 0), commits ? ZJMS_EHEURCOM : ZJMS_EHEURRB);
        restart();
        script_run(script, 3 * node->engine->config.outcome_retention_ms);
    }

    assert_ok(ask_step(XA_STEP_FORGET, 0));
    restart();
    assert_err(ask_step(XA_STEP_COMMIT, 0), ZJMS_ENOTFOUND);
    ck_assert_str_eq(drain(routes[0].source), commits ? "a" : "");
    close_script();
}

TEST(a_client_that_does_not_know_heuristic_outcomes_hears_whether_it_got_its_way)
{
    open_script();
    prepare_one(lasting_batch("queue:ordered"), "a");
    assert_ok(script_ask(script, sender, VERB_ADMIN, "'xa.rollback' {'xid' '1:61:'}"));

    assert_err(script_ask(script, sender, VERB_XA, "%d [1 <a> <>] 0 [] 0 0", XA_STEP_COMMIT), ZJMS_EROLLEDBACK);
    assert_ok(script_ask(script, sender, VERB_XA, "%d [1 <a> <>] 0 [] 0 0", XA_STEP_ROLLBACK));
    close_script();
}

TEST(a_branch_of_store_format_1_has_its_sends_in_its_record)
{
    open_script();
    buffer_t record = {0}, change = {0};
    pack_array(&record, 7);
    pack_spelled(&record, "[1 <a> <>] 1 nil 0 [0 0] []");
    pack_array(&record, 1);
    pack_lettered_batch(&record, lasting_batch("queue:ordered"), "ab");
    pack_array(&change, 5);
    pack_spelled(&change, test_format("%d %d <1:61:>", CHANGE_SET, RECORD_BRANCH));
    pack_bin(&change, record.data, record.size);
    pack_nil(&change);
    disk_apply(&node->disk, buffer_slice(&change));
    buffer_free(&record);
    buffer_free(&change);
    restart();

    assert_ok(ask_step(XA_STEP_COMMIT, 0));

    restart();
    ck_assert_str_eq(drain(routes[0].source), "ab");
    close_script();
}

static bool gets_credit(peer_t *peer)
{
    script_run(script, 20);
    return peer->is_answered && peer->status == ZJMS_OK;
}

TEST(large_messages_are_let_in_one_at_a_time_and_a_stopped_sender_loses_its_turn)
{
    enum { LARGE = 100000 };
    open_script();
    peer_t *second = script_connect(script, 1, 0, NULL), *third = script_connect(script, 2, 0, NULL);
    assert_ok(script_ask(script, sender, VERB_CREDIT, "'queue:ordered' %d -1", LARGE));
    peer_tell(second, VERB_CREDIT, "'queue:other' %d -1", LARGE);
    peer_tell(third, VERB_CREDIT, "'queue:ordered' %d -1", LARGE);
    assert_ok(script_ask(script, script_connect(script, 3, 0, NULL), VERB_CREDIT, "'queue:ordered' 100 0"));
    ck_assert(!gets_credit(second) && !gets_credit(third));

    peer_kill(sender);
    ck_assert(gets_credit(second) && !gets_credit(third));

    script_run(script, 3000);
    ck_assert(gets_credit(third));
    script_destroy(script);
}
