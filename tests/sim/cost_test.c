/* Tests that the engine's demands on the store and on clients stay small when messages differ from one another. */
#include "queue/backlog/queue.h"
#include "queue/backlog/state.h"
#include "queue/ingest/fanout.h"
#include "sim/script.h"
#include "support/test.h"

enum { COUNT = 1000 };

static script_t *script;

static void destroy_script(void *object)
{
    script_destroy(object);
}

static engine_t *begin(void)
{
    script = script_new(1);
    test_defer(destroy_script, script);
    script_run(script, 0);
    return script->world->nodes->engine;
}

static size_t count_in(const list_t *list)
{
    size_t count = 0;
    for (const list_t *link = list->next; link != list; link = link->next)
        count++;
    return count;
}

TEST(sends_of_one_batch_are_offered_and_confirmed_together)
{
    engine_t *engine = begin();
    peer_t *sender = script_connect(script, 0, 0, NULL);
    assert_ok(script_send(script, sender, "queue:q", "a"));
    batch_t batch = lasting_batch("queue:q");
    for (unsigned i = 0; i < COUNT; i++) {
        batch.envelope.priority = i % PRIORITY_COUNT;
        peer_tell_send(sender, 0, batch, "b");
    }
    ck_assert_uint_le(count_in(&engine->writes.callbacks), 2 * PRIORITY_COUNT);
    assert_ok(script_await(script, sender));
    assert_ok(script_consume(script, sender, CONSUME_CLIENT, "'queue:q' nil nil"));
    ck_assert_uint_eq(strlen(script_take(script, sender, 2 * COUNT)), COUNT + 1);
}

TEST(neighbours_that_are_settled_one_by_one_make_one_change)
{
    engine_t *engine = begin();
    peer_t *peer = script_connect(script, 0, 0, NULL);
    for (unsigned i = 0; i < COUNT / 2; i++)
        peer_tell_send(peer, 0, lasting_batch("queue:q"), "aB");
    assert_ok(script_await(script, peer));
    assert_ok(script_consume(script, peer, CONSUME_CLIENT, "'queue:q' nil nil"));
    ck_assert_uint_eq(strlen(script_take(script, peer, COUNT)), COUNT);

    peer_tell(peer, VERB_ACKNOWLEDGE, "[[1 %d]]", COUNT);

    ck_assert_uint_lt(engine->writes.open.changes.size, COUNT);
    assert_ok(script_await(script, peer));
    ck_assert_uint_eq(disk_message_count(&script->world->nodes->disk), 0);
}

static void send_both_kinds_in_turn(peer_t *sender)
{
    batch_t batch = lasting_batch("queue:q");
    for (unsigned i = 0; i < COUNT; i++) {
        batch.envelope.persistent = i % 2;
        peer_tell_send(sender, 0, batch, i % 2 ? "p" : "n");
        if (i % 50 == 49)
            assert_ok(script_await(script, sender));
    }
}

TEST(persistent_and_non_persistent_messages_in_turn_take_few_write_batches_and_changes)
{
    engine_t *engine = begin();
    const disk_t *disk = &script->world->nodes->disk;
    peer_t *peer = script_connect(script, 0, 0, NULL);
    engine->config.max_memory = 1;
    send_both_kinds_in_turn(peer);
    ck_assert_uint_eq(disk_message_count(disk), COUNT);
    engine->config.max_memory = MIB / 8;
    uint64_t write_batches = engine->writes.submitted;

    assert_ok(script_consume(script, peer, CONSUME_CLIENT, "'queue:q' nil nil"));
    const char *taken = script_take(script, peer, COUNT);
    for (unsigned i = 0; i < COUNT; i++)
        ck_assert_int_eq(taken[i], "np"[i % 2]);
    ck_assert_uint_lt(engine->writes.submitted - write_batches, COUNT / 40);

    peer_tell(peer, VERB_ACKNOWLEDGE, "[[1 %d]]", COUNT);
    ck_assert_uint_lt(engine->writes.open.changes.size, COUNT);
    assert_ok(script_await(script, peer));
    ck_assert_uint_eq(disk_message_count(disk), 0);
}

/* The simulation's limits are too small for long properties and large messages. */
static engine_t *begin_with_default_limits(void)
{
    engine_t *engine = begin();
    engine->config.max_memory = 256 * MIB;
    engine->config.max_message_size = 64 * MIB;
    return engine;
}

/* Each of these takes more than a round's work budget on a message of tell_long_properties. */
static const char *costly_selector(int variant)
{
    buffer_t text = {0};
    for (int i = 0; i < 2000; i++)
        buffer_printf(&text, "p <> q OR ");
    buffer_printf(&text, "n > %d", variant);
    const char *selector = test_format("%s", text.data);
    buffer_free(&text);
    return selector;
}

static void tell_long_properties(peer_t *sender, const char *destination, uint32_t count)
{
    buffer_t messages = {0}, fields = {0};
    const char *properties = test_format("{'p' '%050000d' 'q' '%050000d' 'n' 1}", 0, 0);
    for (uint32_t i = 0; i < count; i++) {
        pack_array(&messages, 3);
        pack_uint(&messages, KIND_TEXT);
        pack_text(&messages, "x");
        pack_spelled(&messages, properties);
    }
    batch_t batch = lasting_batch(destination);
    batch.count = count;
    batch.messages = buffer_slice(&messages);
    pack_uint(&fields, sender->request + 1);
    pack_uint(&fields, 0);
    batch_pack(&fields, &batch);
    peer_give(sender, VERB_SEND, ++sender->request, buffer_slice(&fields));
    buffer_free(&messages);
    buffer_free(&fields);
}

static unsigned count_rounds(engine_t *engine, bool (*has_work)(const engine_t *engine))
{
    unsigned rounds = 0;
    for (; has_work(engine); rounds++)
        engine_work(engine);
    return rounds;
}

static bool has_awake_queue(const engine_t *engine)
{
    return !list_is_empty(&engine->backlog->awake_queues);
}

enum { COSTLY_COUNT = 6 };

TEST_EACH(a_round_of_work_ends_after_a_message_that_costs_its_selector_much, 2)
{
    engine_t *engine = begin_with_default_limits();
    peer_t *peer = script_connect(script, 0, 0, NULL);
    tell_long_properties(peer, "queue:q", COSTLY_COUNT);
    assert_ok(script_await(script, peer));

    if (_i == 0) {
        peer_tell(peer, VERB_CONSUME, "1 %d 'queue:q' '%s' nil", CONSUME_CLIENT, costly_selector(1));
        peer_tell(peer, VERB_PULL, "1 0");
    } else {
        peer_tell(peer, VERB_BROWSE, "'queue:q' '%s' nil", costly_selector(1));
    }

    ck_assert_uint_ge(count_rounds(engine, has_awake_queue), COSTLY_COUNT);
    assert_ok(script_await(script, peer));
}

TEST(costly_selectors_of_subscriptions_run_one_in_each_round_and_miss_nothing)
{
    engine_t *engine = begin_with_default_limits();
    peer_t *peer = script_connect(script, 0, 0, NULL);
    for (int i = 0; i < COSTLY_COUNT; i++)
        assert_ok(script_ask(script, peer, VERB_CONSUME, "%d %d 'topic:t' '%s' ['s%d' %d false]", i + 1, CONSUME_CLIENT,
                             costly_selector(0), i, SUBSCRIPTION_SHARED_DURABLE));
    tell_long_properties(peer, "topic:t", 1);
    ck_assert_uint_eq(count_rounds(engine, fanouts_can_work), COSTLY_COUNT - 1);
    assert_ok(script_await(script, peer));
    ck_assert_uint_eq(disk_message_count(&script->world->nodes->disk), COSTLY_COUNT);
}

TEST(why_runs_one_costly_selector_in_each_round)
{
    engine_t *engine = begin_with_default_limits();
    peer_t *peer = script_connect(script, 0, 0, NULL);
    tell_long_properties(peer, "queue:q", 1);
    for (int i = 1; i <= COSTLY_COUNT; i++)
        assert_ok(
            script_ask(script, peer, VERB_CONSUME, "%d %d 'queue:q' '%s' nil", i, CONSUME_CLIENT, costly_selector(i)));
    peer_tell(peer, VERB_ADMIN, "'why' {'destination' 'queue:q'}");
    ck_assert_uint_ge(count_rounds(engine, has_awake_queue), COSTLY_COUNT);
    assert_ok(script_await(script, peer));
}

static uint64_t credit_in_answer(const peer_t *peer)
{
    assert_ok(peer->is_answered ? peer->status : ZJMS_ETIMEDOUT);
    scan_t results = scan_of(buffer_slice(&peer->results));
    return scan_uint(&results);
}

TEST(a_large_sender_keeps_its_place_while_the_line_moves_and_is_refused_when_it_stands)
{
    engine_t *engine = begin_with_default_limits();
    unsigned size = (unsigned)engine->config.max_memory / 8;
    peer_t *peers[4];
    for (unsigned i = 0; i < COUNT_OF(peers); i++)
        peers[i] = script_connect(script, i, 0, NULL);
    for (unsigned i = 0; i < COUNT_OF(peers); i++)
        peer_tell(peers[i], VERB_CREDIT, "'queue:q' %u %d nil true", size, i == 2 ? 500 : 60000);
    script_run(script, 100);
    peer_kill(peers[0]);
    script_run(script, 500);
    ck_assert_uint_eq(credit_in_answer(peers[1]), size);
    ck_assert_uint_eq(credit_in_answer(peers[2]), 0);

    peer_tell(peers[2], VERB_CREDIT, "'queue:q' %u 500 nil true", size);
    peer_kill(peers[1]);
    script_run(script, 100);
    ck_assert_uint_eq(credit_in_answer(peers[2]), size);
    ck_assert(!peers[3]->is_answered);
    peer_t *last = script_connect(script, 0, 0, NULL);
    assert_err(script_ask(script, last, VERB_CREDIT, "'queue:q' %u 1 nil true", size), ZJMS_EFULL);
}
