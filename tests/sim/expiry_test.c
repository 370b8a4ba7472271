/* Lifetimes keep running while a message is a dead letter, or waits to be copied to its subscriptions. */
#include "queue/backlog/queue.h"
#include "queue/ingest/state.h"
#include "sim/script.h"
#include "support/test.h"

#define POISON "'queue:poison' nil nil"

enum { ALL = 100, SHORT_MS = 10000, LONG_MS = 60000, SENDER_WALL_MS = 1234567 };

static script_t *script;

static void destroy_script(void *object)
{
    script_destroy(object);
}

/* The sender's wall clock is far from the host's. */
static void send_with_lifetime(peer_t *peer, int64_t lifetime_ms, const char *bodies)
{
    batch_t batch = lasting_batch("queue:poison");
    batch.born_ms = peer->node->engine->now_ms;
    batch.expires_ms = batch.born_ms + lifetime_ms;
    batch.envelope.timestamp_ms = SENDER_WALL_MS;
    batch.envelope.expiration_ms = SENDER_WALL_MS + lifetime_ms;
    peer_tell_send(peer, 0, batch, bodies);
    assert_ok(script_await(script, peer));
}

static const char *drain(const char *source)
{
    peer_t *peer = script_connect(script, 1, 0, NULL);
    assert_ok(script_consume(script, peer, CONSUME_CLIENT, source));
    const char *unacked = test_format("%s", script_take(script, peer, ALL));
    peer_kill(peer);
    return unacked;
}

TEST_EACH(the_lifetime_of_an_owed_copy_ignores_a_wall_clock_that_is_set, 2)
{
    enum { CROWD = 100 };
    script = script_new(1);
    test_defer(destroy_script, script);
    peer_t *peer = script_connect(script, 0, 0, NULL);
    node_t *node = peer->node;
    for (int i = 0; i < CROWD; i++)
        assert_ok(script_ask(script, peer, VERB_CONSUME, "%d 3 'topic:t' nil ['s%d' 2 false]", i, i));
    batch_t batch = lasting_batch("topic:t");
    batch.expires_ms = node->engine->now_ms + LONG_MS;
    for (int i = 0; i < ALL; i++)
        peer_tell_send(peer, 0, batch, "a");
    for (int turn = 0; turn < 3; turn++)
        node_turn(node);
    ck_assert(!list_is_empty(&node->engine->ingest->fanouts.waiting));

    /* The simulation's wall clock is the world's, and a host's boot clock is at an offset from it. */
    bool is_set_forward = _i;
    script->world->now_ms += is_set_forward ? 2 * LONG_MS : 0;
    node->clock_offset_ms += is_set_forward ? -2 * LONG_MS : 2 * LONG_MS;
    script_restart(script, 0);

    const char *copies = drain(test_format("'topic:t' nil ['s%d' 2 false]", CROWD - 1));
    ck_assert_uint_eq(strlen(copies), is_set_forward ? ALL : 0);
}

TEST_EACH(a_dead_letter_comes_back_only_for_the_rest_of_its_lifetime, 4)
{
    bool waits_again = _i / 2;
    script = script_new(1);
    test_defer(destroy_script, script);
    peer_t *peer = script_connect(script, 0, 0, NULL);
    send_with_lifetime(peer, SHORT_MS, "ab");
    send_with_lifetime(peer, LONG_MS, "c");
    assert_ok(script_send(script, peer, "queue:poison", "d"));
    ck_assert_str_eq(drain(POISON), "abcd");
    script_run(script, SHORT_MS);
    script_restart(script, 0);

    peer = script_connect(script, 0, 0, NULL);
    assert_ok(
        script_ask(script, peer, VERB_ADMIN, "%s",
                   _i % 2 ? "'queue.move' {'from' 'DLQ.poison' 'to' 'poison'}" : "'queue.requeue' {'name' 'poison'}"));

    buffer_t expected = {0};
    pack_spelled(&expected, "[{'count' 2 'expired' 2}]");
    ck_assert(slice_equals(buffer_slice(&peer->results), buffer_slice(&expected)));
    buffer_free(&expected);
    script_run(script, waits_again ? LONG_MS : 0);
    ck_assert_str_eq(drain(POISON), waits_again ? "d" : "cd");
    ck_assert(slice_starts_with(slice_of(drain("'queue:DLQ.poison' nil nil")), "ab"));
}

TEST(a_message_that_expires_during_its_sync_leaves_though_nobody_consumes)
{
    script = script_new(1);
    test_defer(destroy_script, script);
    peer_t *peer = script_connect(script, 0, 0, NULL);
    batch_t batch = lasting_batch("queue:keeping");
    batch.expires_ms = peer->node->engine->now_ms + 1;
    peer->node->is_disk_stalled = true;
    peer_tell_send(peer, 0, batch, "a");
    script_run(script, SHORT_MS);

    peer->node->is_disk_stalled = false;
    script_run(script, SHORT_MS);

    ck_assert_str_eq(drain("'queue:DLQ.keeping' nil nil"), "a");
}
