/* Backoff, max_age, pauses and purges of chosen messages, with exact times. */
#include "queue/backlog/queue.h"
#include "sim/script.h"
#include "support/test.h"

enum { A, B, ALL = 100, SECOND_MS = 1000 };

static script_t *script;

static void destroy_script(void *object)
{
    script_destroy(object);
}

static peer_t *begin(unsigned hosts)
{
    script = script_new(hosts);
    test_defer(destroy_script, script);
    return script_connect(script, 0, A, NULL);
}

static node_t *host(unsigned index)
{
    return &script->world->nodes[index];
}

static const char *log_of(unsigned index)
{
    return test_format("%.*s", SLICE_ARGS(buffer_slice(&host(index)->log)));
}

static uint64_t count_of(const char *name)
{
    const queue_t *queue = queue_named(host(A)->engine, slice_of(name));
    return queue ? queue->count : 0;
}

static void send_now(peer_t *peer, const char *name, int64_t delay_ms, const char *bodies)
{
    batch_t batch = lasting_batch(name);
    batch.born_ms = peer->node->engine->now_ms;
    batch.due_ms = delay_ms > 0 ? batch.born_ms + delay_ms : BATCH_AT_ONCE;
    peer_tell_send(peer, 0, batch, bodies);
    assert_ok(script_await(script, peer));
}

static peer_t *consume(unsigned index, const char *name)
{
    peer_t *peer = script_connect(script, 1, index, NULL);
    assert_ok(script_consume(script, peer, CONSUME_CLIENT, test_format("'%s' nil nil", name)));
    return peer;
}

static void fail_all(peer_t *peer)
{
    assert_ok(script_ask(script, peer, VERB_RECOVER, "[[1 %" PRIu64 "]] nil", peer->delivered));
}

static void assert_admin(peer_t *peer, const char *request, const char *rows)
{
    assert_ok(script_ask(script, peer, VERB_ADMIN, "%s", request));
    buffer_t expected = {0};
    pack_spelled(&expected, rows);
    ck_assert_msg(slice_equals(buffer_slice(&peer->results), buffer_slice(&expected)), "%s does not give %s", request,
                  rows);
    buffer_free(&expected);
}

TEST(each_redelivery_waits_twice_as_long_up_to_the_limit_even_across_a_crash)
{
    static const int64_t delays_ms[] = {SLOW_RETRY_MS, 2L * SLOW_RETRY_MS, BACKOFF_MOST_MS, BACKOFF_MOST_MS};
    send_now(begin(1), "queue:slow.backing", 0, "a");
    peer_t *peer = consume(A, "queue:slow.backing");
    ck_assert_str_eq(script_take(script, peer, ALL), "a");
    for (unsigned i = 0; i < COUNT_OF(delays_ms); i++) {
        fail_all(peer);
        script_restart(script, A);
        peer_kill(peer);
        peer = consume(A, "queue:slow.backing");
        script_run(script, delays_ms[i] - SECOND_MS);
        ck_assert_str_eq(script_take(script, peer, ALL), "");
        script_run(script, SECOND_MS);
        ck_assert_str_eq(script_take(script, peer, ALL), test_format("a%u", i + 2));
    }
}

TEST_EACH(aged_messages_leave_though_nobody_consumes, 3)
{
    peer_t *peer = begin(1);
    send_now(peer, "queue:aging", 0, "abc");
    script_run(script, MAX_AGE_MS / 2);
    send_now(peer, "queue:aging", 0, "d");
    if (_i == 1)
        script_restart(script, A);
    if (_i == 2)
        ck_assert_str_eq(script_take(script, consume(A, "queue:aging"), 1), "a");
    script_run(script, MAX_AGE_MS / 2 + SECOND_MS);
    /* The consumer keeps the message that it holds, and loses those that it has only prefetched. */
    ck_assert_uint_eq(count_of("queue:aging"), _i == 2 ? 2 : 1);
    assert_contains(log_of(A),
                    test_format("queue:aging dropped %d messages, because its max_age of 5s", _i == 2 ? 2 : 3));
}

TEST(an_age_counts_from_the_delivery_time_and_again_in_the_dead_letter_queue)
{
    send_now(begin(1), "queue:aging.keeping", 2L * MAX_AGE_MS, "ab");
    script_run(script, 3L * MAX_AGE_MS - SECOND_MS);
    ck_assert_uint_eq(count_of("queue:aging.keeping"), 2);
    script_run(script, 2L * SECOND_MS);
    ck_assert_uint_eq(count_of("queue:aging.keeping"), 0);
    ck_assert_uint_eq(count_of("queue:DLQ.aging.keeping"), 2);
    script_run(script, MAX_AGE_MS);
    ck_assert_uint_eq(count_of("queue:DLQ.aging.keeping"), 0);
    ck_assert_uint_eq(count_of("queue:DLQ.DLQ.aging.keeping"), 0);
}

TEST_EACH(a_message_that_ages_does_not_wait_out_its_redelivery_delay_but_a_younger_one_does, 2)
{
    peer_t *sender = begin(1);
    send_now(sender, "queue:slow.aging", 0, "a");
    script_run(script, MAX_AGE_MS / 2);
    send_now(sender, "queue:slow.aging", 0, "b");
    peer_t *peer = consume(A, "queue:slow.aging");
    ck_assert_str_eq(script_take(script, peer, ALL), "ab");
    fail_all(peer);
    if (_i) {
        script_restart(script, A);
        peer_kill(peer);
        peer = consume(A, "queue:slow.aging");
    }
    script_run(script, MAX_AGE_MS / 2 + SECOND_MS / 2);
    ck_assert_uint_eq(count_of("queue:slow.aging"), 1);
    ck_assert_str_eq(script_take(script, peer, ALL), "");
    script_run(script, MAX_AGE_MS / 2);
    ck_assert_uint_eq(count_of("queue:slow.aging"), 0);
}

TEST(a_steady_overflow_is_logged_in_few_lines_that_count_every_message)
{
    enum { SENDS = 200 };
    peer_t *peer = begin(1);
    for (int i = 0; i < SENDS; i++)
        send_now(peer, "queue:small.lossy", 0, "abcde");
    script_run(script, 11L * SECOND_MS);
    uint64_t lines = 0, dropped = 0;
    for (const char *at = log_of(A); (at = strstr(at, " dropped ")); at++, lines++)
        dropped += strtoull(at + strlen(" dropped "), NULL, 10);
    ck_assert_uint_eq(dropped + count_of("queue:small.lossy"), 5ULL * SENDS);
    ck_assert_uint_eq(lines, 2);
}

TEST_EACH(a_purge_of_some_messages_leaves_the_others_their_redelivery_delay, 2)
{
    peer_t *admin = begin(1);
    send_now(admin, "queue:slow", 0, "abcd");
    peer_t *peer = consume(A, "queue:slow");
    ck_assert_str_eq(script_take(script, peer, ALL), "abcd");
    fail_all(peer);
    assert_admin(admin, "'queue.purge' {'name' 'slow' 'dry_run' 'true'}", "[{'count' 4}]");
    assert_admin(admin, "'queue.purge' {'name' 'slow' 'count' '1'}", "[{'count' 1}]");
    if (_i) {
        script_restart(script, A);
        peer_kill(peer);
        peer = consume(A, "queue:slow");
    }
    ck_assert_str_eq(script_take(script, peer, ALL), "");
    script_run(script, SLOW_RETRY_MS);
    ck_assert_str_eq(script_take(script, peer, ALL), "b2c2d2");
}

TEST(an_argument_that_would_narrow_a_purge_is_never_ignored)
{
    static const char *const mistakes[] = {"'count' 1",       "'count' '0'",    "'dry_run' true",
                                           "'dry_run' 'yes'", "'selector' ' '", "'selector' '('"};
    peer_t *admin = begin(1);
    send_now(admin, "queue:q", 0, "ab");
    for (size_t i = 0; i < COUNT_OF(mistakes); i++)
        ck_assert_int_ne(script_ask(script, admin, VERB_ADMIN, "'queue.purge' {'name' 'q' %s}", mistakes[i]), ZJMS_OK);
    ck_assert_uint_eq(count_of("queue:q"), 2);
}

TEST_EACH(a_pause_moves_with_its_queue, 2)
{
    peer_t *admin = begin(2);
    script->world->owners[QUEUE_ORDERED] = host(A)->id;
    script_run(script, SECOND_MS);
    if (_i)
        send_now(admin, "queue:ordered", 0, "a");
    assert_admin(admin, "'queue.pause' {'name' 'ordered'}", "[]");
    peer_t *peer = consume(B, "queue:ordered");
    for (unsigned owner = B, moves = 0; moves < 3; owner = B - owner, moves++) {
        script->world->owners[QUEUE_ORDERED] = host(owner)->id;
        script_run(script, SECOND_MS);
        send_now(admin, "queue:ordered", 0, "b");
        ck_assert_str_eq(script_take(script, peer, ALL), "");
    }
    assert_admin(admin, "'queue.resume' {'name' 'ordered'}", "[]");
    ck_assert_str_eq(script_take(script, peer, ALL), _i ? "abbb" : "bbb");
}

TEST(a_send_that_reaches_a_new_owner_before_the_pause_is_not_delivered)
{
    peer_t *admin = begin(2);
    script->world->owners[QUEUE_ORDERED] = host(A)->id;
    script_run(script, SECOND_MS);
    assert_admin(admin, "'queue.pause' {'name' 'ordered'}", "[]");

    host(A)->is_disk_stalled = true;
    script->world->owners[QUEUE_ORDERED] = host(B)->id;
    script_run(script, 0);
    peer_t *peer = consume(B, "queue:ordered");
    send_now(peer, "queue:ordered", 0, "a");
    ck_assert_str_eq(script_take(script, peer, ALL), "");
    host(A)->is_disk_stalled = false;
    script_run(script, 5L * SECOND_MS);

    ck_assert_str_eq(script_take(script, peer, ALL), "");
    assert_admin(admin, "'queue.resume' {'name' 'ordered'}", "[]");
    ck_assert_str_eq(script_take(script, peer, ALL), "a");
}

/* The messages come due after each number of turns of the purge. */
TEST_EACH(a_delayed_message_that_comes_due_during_a_purge_is_purged, 8)
{
    enum { BATCHES = 40, COUNT = 200, DELAY_MS = 60 * SECOND_MS };
    peer_t *admin = begin(1);
    for (int i = 0; i < BATCHES; i++)
        send_now(admin, "queue:other", i % 2 ? DELAY_MS : 0, test_format("%0*d", COUNT, 0));

    peer_tell(admin, VERB_ADMIN, "'queue.purge' {'name' 'other'}");
    for (int turn = 0; turn < _i; turn++)
        node_turn(host(A));
    script->world->now_ms += DELAY_MS;

    assert_ok(script_await(script, admin));
    ck_assert_uint_eq(count_of("queue:other"), 0);
}
