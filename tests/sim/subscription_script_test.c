/* Tests the creation of a durable subscription in a cluster, with crashes and cut links at chosen moments. */
#include "queue/binding/state.h"
#include "queue/binding/subscription.h"
#include "sim/script.h"
#include "support/test.h"

#define CONSUME "1 1 'topic:t' nil ['s' 2 false 0 1000]"

enum { A, B, C, WAIT_MS = 1000, GRACE_MS = 31000 };

static script_t *script;

static void destroy_script(void *object)
{
    script_destroy(object);
}

static node_t *host(unsigned index)
{
    return &script->world->nodes[index];
}

static void begin_with_c_cut_off(void)
{
    script = script_new(3);
    test_defer(destroy_script, script);
    for (unsigned i = A; i <= C; i++)
        engine_set_join_state(host(i)->engine, JOIN_STATE_MEMBER, NULL);
    script_run(script, 0);
    link_cut(host(A), host(C));
}

static const subscription_t *subscription_on(unsigned index)
{
    return zhashx_first(host(index)->engine->binding->subscriptions_by_name);
}

static peer_t *start_subscribing(unsigned index)
{
    peer_t *peer = script_connect(script, index, index, NULL);
    assert_err(script_ask(script, peer, VERB_CONSUME, CONSUME), ZJMS_ETIMEDOUT);
    return peer;
}

TEST(every_opener_of_a_new_subscription_is_answered_once_the_last_host_feeds_it)
{
    begin_with_c_cut_off();
    peer_t *maker = start_subscribing(A), *holder_host = start_subscribing(B);

    link_make(host(A), host(C));

    assert_ok(script_await(script, maker));
    assert_ok(script_await(script, holder_host));
    ck_assert_ptr_nonnull(subscription_on(C));
}

TEST(a_subscription_that_could_not_be_made_leaves_nothing_behind)
{
    begin_with_c_cut_off();
    peer_t *maker = start_subscribing(A), *holder_host = start_subscribing(B);

    script_run(script, WAIT_MS);

    assert_err(script_await(script, maker), ZJMS_EUNREACHABLE);
    assert_err(script_await(script, holder_host), ZJMS_EUNREACHABLE);
    for (unsigned i = A; i <= C; i++)
        ck_assert_ptr_null(subscription_on(i));
}

TEST_EACH(a_crash_does_not_turn_a_pending_subscription_into_one_to_resume, 2)
{
    begin_with_c_cut_off();
    start_subscribing(A);

    script_restart(script, A);
    engine_set_join_state(host(A)->engine, JOIN_STATE_MEMBER, NULL);
    link_cut(host(A), host(C));

    ck_assert(subscription_on(A)->is_pending);
    if (_i == 1) {
        peer_t *maker = start_subscribing(A);
        script_run(script, WAIT_MS);
        assert_err(script_await(script, maker), ZJMS_EUNREACHABLE);
    }
    script_run(script, GRACE_MS);
    ck_assert_ptr_null(subscription_on(A));
}

TEST(retiring_the_missing_host_lets_the_subscription_be_made)
{
    begin_with_c_cut_off();
    peer_t *maker = start_subscribing(A);

    engine_retire_member(host(A)->engine, host(C)->id);

    assert_ok(script_await(script, maker));
}

TEST(a_host_that_has_not_joined_refuses_only_persistent_publishes)
{
    begin_with_c_cut_off();
    engine_set_join_state(host(C)->engine, JOIN_STATE_JOINING, "tcp://a:1");
    peer_t *sender = script_connect(script, C, C, NULL);

    assert_err(script_send(script, sender, "topic:t", "a"), ZJMS_EUNREACHABLE);
    assert_ok(script_send(script, sender, "queue:ordered", "a"));

    engine_set_join_state(host(C)->engine, JOIN_STATE_MEMBER, "tcp://a:1");
    assert_ok(script_send(script, sender, "topic:t", "a"));
}
