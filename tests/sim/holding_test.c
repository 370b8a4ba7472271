/* Tests consumers that hold many separate ranges. */
#include "sim/script.h"
#include "support/test.h"

enum { BATCH = 500 };

/* Have a consumer take every other message and keep them all. Returns the bytes written to the owner's store. */
static uint64_t hold_every_other(script_t *script, peer_t *sender, peer_t *worker, unsigned batches)
{
    char bodies[2 * BATCH + 1] = {0};
    for (size_t i = 0; i < sizeof bodies - 1; i++)
        bodies[i] = i % 2 ? 'b' : 'A';
    const node_t *owner = &script->world->nodes[0];
    uint64_t written = owner->written_bytes;
    for (unsigned i = 0; i < batches; i++) {
        uint64_t delivered = worker->delivered;
        assert_ok(script_send(script, sender, "queue:ordered", bodies));
        for (int tries = 0; tries < BATCH && worker->delivered - delivered < BATCH; tries++)
            script_take(script, worker, BATCH);
        ck_assert_uint_eq(worker->delivered - delivered, BATCH);
    }
    return owner->written_bytes - written;
}

#define SOURCE "'queue:ordered' 'JMSXGroupID is not null' nil"

TEST(a_loan_costs_the_store_no_more_as_it_grows)
{
    script_t *script = script_new(2);
    peer_t *sender = script_connect(script, 0, 0, NULL);
    peer_t *worker = script_connect(script, 1, 1, NULL);
    assert_ok(script_send(script, sender, "queue:ordered", "b"));
    assert_ok(script_consume(script, worker, CONSUME_CLIENT, SOURCE));
    uint64_t early = hold_every_other(script, sender, worker, 2);
    hold_every_other(script, sender, worker, 1);
    ck_assert_uint_lt(hold_every_other(script, sender, worker, 2), 2 * early);
    script_destroy(script);
}

TEST(a_consumer_goes_on_when_its_ledger_cannot_grow)
{
    script_t *script = script_new(1);
    peer_t *sender = script_connect(script, 0, 0, NULL);
    peer_t *worker = script_connect(script, 1, 0, NULL);
    assert_ok(script_consume(script, worker, CONSUME_CLIENT, SOURCE));
    script->world->nodes[0].is_home_full = true;
    hold_every_other(script, sender, worker, 4);
    assert_ok(script_ask(script, worker, VERB_ACKNOWLEDGE, "[[1 %d]]", 4 * BATCH));
    ck_assert_uint_eq(disk_message_count(&script->world->nodes[0].disk), 4ULL * BATCH);
    script_destroy(script);
}

/* The owner cannot tell these two runs apart. To keep the order in one, it would repeat a commit's message in the
 * other. */
TEST_EACH(a_consumer_that_moves_gets_what_its_first_host_held_only_once_that_host_has_answered, 2)
{
    script_t *script = script_new(3);
    node_t *hosts = script->world->nodes;
    peer_t *sender = script_connect(script, 0, 0, NULL);
    peer_t *worker = script_connect(script, 1, 1, NULL);
    assert_ok(script_send(script, sender, "queue:ordered", "a"));
    assert_ok(script_consume(script, worker, CONSUME_TRANSACTED, "'queue:ordered' nil nil"));
    ck_assert_str_eq(script_take(script, worker, 1), "a");
    link_cut(&hosts[0], &hosts[1]);
    if (_i)
        assert_ok(script_ask(script, worker, VERB_COMMIT, "0 1 [[1 1]]"));
    assert_ok(script_send(script, sender, "queue:ordered", "b"));

    script_connect(script, 1, 2, NULL);
    assert_ok(script_consume(script, worker, CONSUME_TRANSACTED, "'queue:ordered' nil nil"));

    ck_assert_str_eq(script_take(script, worker, 2), "b");
    link_make(&hosts[0], &hosts[1]);
    script_run(script, 1000);
    ck_assert_str_eq(script_take(script, worker, 2), _i ? "" : "a2");
    script_destroy(script);
}
