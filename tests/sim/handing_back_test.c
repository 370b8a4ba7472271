/* Messages that one holder gives back and the next takes, with a crash or an administrator in between. */
#include "queue/backlog/queue.h"
#include "sim/script.h"
#include "support/test.h"

#define ORDERED "'queue:ordered' nil nil"

enum { A, B, ALL = 100, SETTLING_MS = 5000 };

static script_t *script;

static void destroy_script(void *object)
{
    script_destroy(object);
}

static node_t *host(unsigned index)
{
    return &script->world->nodes[index];
}

/* Host A owns queue:ordered. Returns a peer there. */
static peer_t *begin(unsigned hosts)
{
    script = script_new(hosts);
    test_defer(destroy_script, script);
    script->world->owners[QUEUE_ORDERED] = host(A)->id;
    script_run(script, 0);
    return script_connect(script, PEERS - 1, A, NULL);
}

static peer_t *consumer_on(unsigned index, unsigned peer, consume_mode_t mode, const char *source)
{
    peer_t *consumer = script_connect(script, peer, index, NULL);
    assert_ok(script_consume(script, consumer, mode, source));
    return consumer;
}

#define assert_takes(peer, most, expected) ck_assert_str_eq(script_take(script, peer, most), expected)

static void acknowledge_all_and_expect_no_repeat(peer_t *peer)
{
    assert_ok(script_ask(script, peer, VERB_ACKNOWLEDGE, "[[1 %" PRIu64 "]]", peer->delivered));
    script_run(script, SETTLING_MS);
    assert_takes(peer, ALL, "");
    for (unsigned i = 0; i < script->world->node_count; i++)
        ck_assert_uint_eq(disk_message_count(&host(i)->disk), 0);
}

TEST_EACH(a_crash_does_not_give_a_moved_message_back_to_its_former_holder, 2)
{
    consume_mode_t mode = _i ? CONSUME_INDIVIDUAL : CONSUME_CLIENT;
    peer_t *admin = begin(2);
    assert_ok(script_send(script, admin, "queue:ordered", "abc"));
    peer_t *first = consumer_on(A, 0, CONSUME_CLIENT, ORDERED);
    assert_takes(first, ALL, "abc");
    peer_tell(admin, VERB_ADMIN, "'queue.set-owner' {'name' 'ordered' 'owner' 'b'}");
    script_run(script, SETTLING_MS);
    /* A first delivery on B stores how far deliveries may go there. */
    peer_t *second = consumer_on(B, 1, mode, ORDERED);
    assert_ok(script_send(script, admin, "queue:ordered", "d"));
    assert_takes(second, 1, "d");
    host(B)->is_disk_stalled = true;
    peer_kill(first);
    script_run(script, SETTLING_MS);
    assert_takes(second, 2, "a2b2");

    script_restart(script, B);

    consumer_on(B, 1, mode, ORDERED);
    assert_takes(second, ALL, "c2");
    acknowledge_all_and_expect_no_repeat(second);
}

static zjms_err_t xa(peer_t *peer, xa_step_t step)
{
    return script_ask(script, peer, VERB_XA, "%d [1 <a> <>] 7 [[1 %" PRIu64 "]] 0 %" PRIu64, step,
                      step == XA_STEP_END ? peer->delivered : 0, peer->request + 1);
}

TEST_EACH(a_prepared_branch_keeps_its_messages_until_its_rollback_is_synced, 4)
{
    unsigned index = (unsigned)_i % 2;
    bool is_forced = _i / 2;
    assert_ok(script_send(script, begin(2), "queue:ordered", "a"));
    peer_t *worker = consumer_on(index, 0, CONSUME_TRANSACTED, ORDERED);
    assert_ok(xa(worker, XA_STEP_START));
    assert_takes(worker, 1, "a");
    assert_ok(xa(worker, XA_STEP_END));
    assert_ok(xa(worker, XA_STEP_PREPARE));
    peer_kill(worker);
    peer_t *next = consumer_on(index, 1, CONSUME_CLIENT, ORDERED);
    peer_t *manager = script_connect(script, 2, index, NULL);
    host(index)->is_disk_stalled = true;

    assert_err(is_forced ? script_ask(script, manager, VERB_ADMIN, "'xa.rollback' {'xid' '1:61:'}")
                         : xa(manager, XA_STEP_ROLLBACK),
               ZJMS_ETIMEDOUT);

    assert_takes(next, ALL, "");
    script_restart(script, index);
    assert_ok(xa(script_connect(script, 2, index, NULL), XA_STEP_ROLLBACK));
    assert_takes(consumer_on(index, 1, CONSUME_CLIENT, ORDERED), ALL, "a2");
    acknowledge_all_and_expect_no_repeat(next);
}

TEST_EACH(a_message_group_goes_on_when_the_message_that_it_waits_for_expires_or_is_purged, 2)
{
    enum { LIFETIME_MS = SLOW_RETRY_MS / 4 };
    peer_t *admin = begin(1);
    batch_t batch = lasting_batch("queue:slow");
    batch.expires_ms = _i ? host(A)->engine->now_ms + LIFETIME_MS : NEVER;
    peer_tell_send(admin, 0, batch, "A");
    assert_ok(script_send(script, admin, "queue:slow", "BC"));
    peer_t *worker = consumer_on(A, 0, CONSUME_INDIVIDUAL, "'queue:slow' nil nil");
    assert_takes(worker, 2, "AB");
    assert_ok(script_ask(script, worker, VERB_SETTLE, "[1 0] %d nil", SETTLE_RELEASE));
    assert_takes(worker, ALL, "");

    if (_i)
        script_run(script, LIFETIME_MS);
    else
        assert_ok(script_ask(script, admin, VERB_ADMIN, "'queue.purge' {'name' 'slow' 'count' '1'}"));

    assert_takes(worker, ALL, "C");
}

TEST(a_message_group_waits_for_the_rest_of_a_delay_that_a_purge_has_cut_into)
{
    peer_t *admin = begin(1);
    assert_ok(script_send(script, admin, "queue:slow", "ABC"));
    peer_t *worker = consumer_on(A, 0, CONSUME_CLIENT, "'queue:slow' nil nil");
    assert_takes(worker, 2, "AB");
    assert_ok(script_ask(script, worker, VERB_RECOVER, "[[1 2]] nil"));

    assert_ok(script_ask(script, admin, VERB_ADMIN, "'queue.purge' {'name' 'slow' 'count' '1'}"));

    assert_takes(worker, ALL, "");
    script_run(script, SLOW_RETRY_MS);
    assert_takes(worker, ALL, "B2C");
}
