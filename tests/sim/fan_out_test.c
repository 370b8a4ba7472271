/* Subscriptions share one page in memory and one body in the store, whatever they select and whenever hosts crash. */
#include "queue/backlog/backlog.h"
#include "queue/backlog/state.h"
#include "queue/core/write_batch.h"
#include "queue/ingest/state.h"
#include "sim/script.h"
#include "support/test.h"

enum { CROWD = 24, SIZE = 600, PUBLISHES = 12, BATCH_MOST = 4, COLORS = 4, DELAY_MS = 500 };

static script_t *script;

static void destroy_script(void *object)
{
    script_destroy(object);
}

/* The first few take everything. Each of the others takes the colors below a limit. */
static int limit_of(int member)
{
    return member < CROWD / 3 ? COLORS : 1 + member % (COLORS - 1);
}

static const char *source_of(int member)
{
    const char *selector = limit_of(member) == COLORS ? "nil" : test_format("'color < %d'", limit_of(member));
    return test_format("'topic:%s' %s ['s%d' 2 false]", member % 2 ? "t" : "*", selector, member);
}

static peer_t *subscribe_crowd(unsigned hosts)
{
    script = script_new(hosts);
    for (unsigned i = 0; i < hosts; i++)
        engine_set_join_state(script->world->nodes[i].engine, JOIN_STATE_MEMBER, NULL);
    peer_t *peer = script_connect(script, 0, 0, NULL);
    for (int i = 0; i < CROWD; i++)
        assert_ok(script_ask(script, peer, VERB_CONSUME, "%d %d %s", i + 2, CONSUME_PULLED, source_of(i)));
    return peer;
}

static int color_of(char letter)
{
    return (letter - 'a') % COLORS;
}

/* Each letter ends the text of one message of about SIZE bytes. */
static void publish(peer_t *peer, uint64_t transaction, batch_t batch, const char *letters)
{
    buffer_t messages = {0}, fields = {0};
    for (const char *letter = letters; *letter; letter++)
        pack_spelled(&messages, test_format("[%d '%*c' {'color' %d}]", KIND_TEXT, SIZE, *letter, color_of(*letter)));
    batch.envelope.sequence = peer->request * BATCH_MOST;
    batch.count = (uint32_t)strlen(letters);
    batch.messages = buffer_slice(&messages);
    pack_uint(&fields, ++peer->request);
    pack_uint(&fields, transaction);
    batch_pack(&fields, &batch);
    peer_give(peer, VERB_SEND, peer->request, buffer_slice(&fields));
    buffer_free(&messages);
    buffer_free(&fields);
}

static void expect_drained(int member, const char *published)
{
    buffer_t wanted = {0};
    buffer_printf(&wanted, "%s", "");
    for (const char *letter = published; *letter; letter++)
        if (color_of(*letter) < limit_of(member))
            buffer_printf(&wanted, "%c", *letter);
    peer_t *peer = script_connect(script, 1, 0, NULL);
    assert_ok(script_consume(script, peer, CONSUME_CLIENT, source_of(member)));
    ck_assert_str_eq(script_take(script, peer, UINT32_MAX), wanted.data);
    assert_ok(script_ask(script, peer, VERB_ACKNOWLEDGE, "[[1 %" PRIu64 "]]", peer->delivered));
    peer_kill(peer);
    script_run(script, 100);
    node_check(peer->node);
    buffer_free(&wanted);
}

TEST_EACH(a_publish_is_in_the_write_batch_the_store_and_the_cache_once, 3)
{
    peer_t *peer = subscribe_crowd(1);
    test_defer(destroy_script, script);
    node_t *node = peer->node;
    batch_t batch = lasting_batch("topic:t");
    batch.envelope.persistent = _i != 1;
    batch.due_ms = _i == 2 ? node->engine->now_ms + DELAY_MS : BATCH_AT_ONCE;
    uint64_t written = node->written_bytes;

    publish(peer, 0, batch, "a");
    assert_ok(script_await(script, peer));
    ck_assert_uint_lt(node->written_bytes - written, 2L * SIZE);
    script_run(script, DELAY_MS);

    node_check(node);
    ck_assert_uint_eq(disk_message_count(&node->disk), batch.envelope.persistent ? CROWD : 0);
    ck_assert_uint_lt(disk_message_bytes(&node->disk), 2L * SIZE);
    if (_i != 2)
        ck_assert_uint_lt(node->engine->backlog->cached_bytes, (uint64_t)CROWD * SIZE * 2 / 3);
    for (int i = 0; i < CROWD; i++)
        expect_drained(i, "a");
    ck_assert(disk_message_count(&node->disk) == 0 && node->engine->backlog->cached_bytes == 0);
}

TEST_EACH(a_publish_on_another_host_is_stored_once_on_each, 2)
{
    node_t *owner = subscribe_crowd(2)->node;
    test_defer(destroy_script, script);
    peer_t *peer = script_connect(script, 2, 1, NULL);
    link_cut(owner, peer->node);
    publish(peer, 0, lasting_batch("topic:t"), "a");
    publish(peer, 0, lasting_batch("topic:t"), "e");
    assert_ok(script_await(script, peer));
    ck_assert_uint_eq(disk_message_count(&peer->node->disk), 2L * CROWD);
    ck_assert_uint_lt(disk_message_bytes(&peer->node->disk), 3L * SIZE);

    if (_i == 0)
        link_make(owner, peer->node);
    else
        script_restart(script, 1);
    script_run(script, 10L * DELAY_MS);

    ck_assert_uint_eq(disk_message_count(&peer->node->disk), 0);
    ck_assert_uint_eq(disk_message_count(&owner->disk), 2L * CROWD);
    ck_assert_uint_lt(disk_message_bytes(&owner->disk), 3L * SIZE);
    ck_assert_uint_eq(owner->engine->ingest->recent_pages.bytes, 0);
    for (int i = 0; i < CROWD; i++)
        expect_drained(i, "ae");
}

/* With no room left in the cache, its pages go to the store. */
static void expect_cheap_eviction(node_t *node, uint64_t other_bytes)
{
    engine_t *engine = node->engine;
    uint64_t cached = engine->backlog->cached_bytes, before = engine->writes.open.changes.size;
    backlog_trim_cache(engine, other_bytes);
    ck_assert_uint_eq(engine->backlog->cached_bytes, 0);
    ck_assert_uint_le(engine->writes.open.changes.size - before, cached);
    script_run(script, 100);
    node_check(node);
}

TEST(views_that_are_partly_consumed_leave_the_cache_as_one_copy)
{
    peer_t *publisher = subscribe_crowd(1);
    test_defer(destroy_script, script);
    batch_t batch = lasting_batch("topic:t");
    batch.envelope.persistent = false;
    publish(publisher, 0, batch, "aeim");
    assert_ok(script_await(script, publisher));
    for (int i = 0; i < CROWD; i++) {
        peer_t *peer = script_connect(script, 1, 0, NULL);
        assert_ok(script_consume(script, peer, CONSUME_CLIENT, source_of(i)));
        ck_assert_str_eq(script_take(script, peer, 1), "a");
        assert_ok(script_ask(script, peer, VERB_ACKNOWLEDGE, "[[1 1]]"));
        ck_assert_str_eq(script_take(script, peer, 1), "e");
        peer_kill(peer);
        script_run(script, 100);
    }

    expect_cheap_eviction(publisher->node, UINT64_MAX);

    for (int i = 0; i < CROWD; i++) {
        peer_t *peer = script_connect(script, 1, 0, NULL);
        assert_ok(script_consume(script, peer, CONSUME_CLIENT, source_of(i)));
        ck_assert_str_eq(script_take(script, peer, UINT32_MAX), "e2im");
        peer_kill(peer);
    }
}

TEST(the_views_of_a_page_leave_the_cache_together)
{
    peer_t *peer = subscribe_crowd(1);
    test_defer(destroy_script, script);
    batch_t batch = lasting_batch("topic:t");
    batch.envelope.persistent = false;
    publish(peer, 0, batch, "a");
    assert_ok(script_await(script, peer));
    engine_t *engine = peer->node->engine;

    /* The cache is left one byte too large. */
    uint64_t budget = engine->config.max_memory / 2 - engine->backlog->segment_bytes;
    expect_cheap_eviction(peer->node, 2 * (budget - engine->backlog->cached_bytes + 1));

    for (int i = 0; i < CROWD; i++)
        expect_drained(i, "a");
}

TEST(forwarded_messages_do_not_multiply_when_they_leave_the_cache)
{
    node_t *owner = subscribe_crowd(2)->node;
    test_defer(destroy_script, script);
    peer_t *peer = script_connect(script, 2, 1, NULL);
    batch_t batch = lasting_batch("topic:t");
    batch.envelope.persistent = false;
    link_cut(owner, peer->node);
    publish(peer, 0, batch, "a");
    publish(peer, 0, batch, "e");
    assert_ok(script_await(script, peer));
    link_make(owner, peer->node);
    script_run(script, 10L * DELAY_MS);

    expect_cheap_eviction(owner, UINT64_MAX);

    for (int i = 0; i < CROWD; i++)
        expect_drained(i, "ae");
}

enum { KEEPERS = 60, LIFE_MS = 500 };

/* Publish four messages that become dead letters in every subscription. */
static peer_t *publish_to_keepers(bool persistent)
{
    script = script_new(1);
    test_defer(destroy_script, script);
    peer_t *peer = script_connect(script, 0, 0, NULL);
    for (int i = 0; i < KEEPERS; i++)
        assert_ok(script_ask(script, peer, VERB_CONSUME, "%d %d 'topic:keeping' nil ['s%d' 2 false]", i + 2,
                             CONSUME_PULLED, i));
    batch_t batch = lasting_batch("topic:keeping");
    batch.envelope.persistent = persistent;
    batch.expires_ms = peer->node->engine->now_ms + LIFE_MS;
    publish(peer, 0, batch, "abcd");
    assert_ok(script_await(script, peer));
    return peer;
}

static size_t drain_dead_letters(void)
{
    peer_t *peer = script_connect(script, 1, 0, NULL);
    assert_ok(script_consume(script, peer, CONSUME_CLIENT, "'queue:" NAME_DEAD_LETTERS "keeping' nil nil"));
    size_t count = strlen(script_take(script, peer, UINT32_MAX));
    assert_ok(script_ask(script, peer, VERB_ACKNOWLEDGE, "[[1 %" PRIu64 "]]", peer->delivered));
    peer_kill(peer);
    script_run(script, 1000);
    return count;
}

TEST_EACH(the_dead_letters_of_a_shared_page_are_made_within_max_memory, 2)
{
    node_t *node = publish_to_keepers(_i == 0)->node;
    node->is_disk_stalled = true;
    script_run(script, 4L * LIFE_MS);
    ck_assert_uint_lt(write_batch_unsynced_bytes(node->engine), node->engine->config.max_memory);

    node->is_disk_stalled = false;
    script_run(script, 4L * LIFE_MS);
    ck_assert_uint_eq(drain_dead_letters(), 4L * KEEPERS);
}

TEST(on_a_full_disk_subscriptions_make_dead_letters_only_as_fast_as_those_are_consumed)
{
    peer_t *peer = publish_to_keepers(true);
    node_t *node = peer->node;
    peer_kill(peer);
    engine_set_free_space(node->engine, 0, ZJMS_EFULL, NULL);
    script_run(script, 4L * LIFE_MS);
    ck_assert_uint_lt(disk_message_bytes(&node->disk), 3L * 4 * SIZE);

    size_t count = drain_dead_letters();
    ck_assert_uint_gt(count, 0);
    size_t more = drain_dead_letters();
    ck_assert_uint_gt(more, 0);
    engine_set_free_space(node->engine, UINT64_MAX, ZJMS_OK, NULL);
    script_run(script, 4L * LIFE_MS);
    ck_assert_uint_eq(count + more + drain_dead_letters(), 4L * KEEPERS);
    ck_assert_uint_eq(disk_message_count(&node->disk), 0);
}

TEST(selectors_that_split_a_batch_share_its_messages)
{
    peer_t *peer = subscribe_crowd(1);
    test_defer(destroy_script, script);
    publish(peer, 0, lasting_batch("topic:t"), "abcd");
    assert_ok(script_await(script, peer));
    /* Those that take the whole batch share it, and the others share each of the three messages that they take. */
    ck_assert_uint_lt(disk_message_bytes(&peer->node->disk), 8L * SIZE);
    for (int i = 0; i < CROWD; i++)
        expect_drained(i, "abcd");
}

/* A host crashes at a random moment after the publishes are confirmed, when some may still be waiting. */
static void publish_at_random(peer_t *peer, buffer_t *published)
{
    world_t *world = script->world;
    bool is_transacted = roll(world, 2), is_delayed = roll(world, 3) == 0, crashes = roll(world, 3) > 0;
    batch_t batch = lasting_batch("topic:t");
    batch.envelope.persistent = crashes || roll(world, 2);
    batch.due_ms = is_delayed ? peer->node->engine->now_ms + DELAY_MS : BATCH_AT_ONCE;
    for (uint64_t left = 1 + roll(world, PUBLISHES); left > 0; left--) {
        size_t start = published->size;
        for (uint64_t count = 1 + roll(world, BATCH_MOST); count > 0; count--)
            buffer_printf(published, "%c", 'a' + (int)roll(world, 26));
        publish(peer, is_transacted, batch, published->data + start);
        node_check(peer->node);
        if (roll(world, 3) == 0)
            node_turn(peer->node);
    }
    if (is_transacted)
        peer_tell(peer, VERB_COMMIT, "0 1 []");
    uint64_t confirming = write_batch_pending(peer->node->engine);
    while (!engine_is_synced(peer->node->engine, confirming) && node_turn(peer->node))
        node_check(peer->node);
    for (uint64_t turns = roll(world, 12UL * world->node_count); turns > 0; turns--) {
        node_turn(&world->nodes[turns % world->node_count]);
        node_check(&world->nodes[turns % world->node_count]);
    }
    if (crashes)
        script_restart(script, (unsigned)roll(world, world->node_count));
    script_run(script, 10L * DELAY_MS);
}

TEST_EACH(every_subscription_gets_just_what_it_selects_in_order_across_crashes, 4)
{
    for (seeds_t seeds = seeds_of(_i, 3); seeds_next(&seeds);) {
        unsigned hosts = 1 + (unsigned)_i % 2;
        peer_t *subscriber = subscribe_crowd(hosts);
        script->world->dice = seeds.seed;
        if (roll(script->world, 2))
            peer_kill(subscriber);
        peer_t *peer = script_connect(script, 2, hosts - 1, NULL);
        buffer_t published = {0};
        publish_at_random(peer, &published);
        for (int i = 0; i < CROWD; i++)
            expect_drained(i, published.data);
        ck_assert_uint_eq(disk_message_count(&script->world->nodes->disk), 0);
        buffer_free(&published);
        script_destroy(script);
    }
}
