/* Tests that a subscription stays with its user when two hosts disagree about it. */
#include "queue/binding/state.h"
#include "queue/users.h"
#include "sim/script.h"
#include "support/test.h"

#define SHARED "'topic:t' nil ['s' 1 false]"

enum { A, B };

static zjms_err_t allow_all_but_managing(void *login __attribute__((unused)), right_t right,
                                         slice_t destination __attribute__((unused)))
{
    return right == RIGHT_MANAGE ? ZJMS_ESECURITY : ZJMS_OK;
}

static const client_user_t users[] = {{"alice", "alice/1", UINT32_MAX, 10, allow_all_but_managing, NULL},
                                      {"bob", "bob/2", UINT32_MAX, 10, allow_all_but_managing, NULL}};

static void destroy_script(void *script)
{
    script_destroy(script);
}

static peer_t *connect_as_user_of(script_t *script, unsigned host)
{
    peer_t *peer = script_connect(script, host, host, NULL);
    engine_client_set_user(peer->client, &users[host]);
    return peer;
}

TEST(another_host_knows_whose_a_subscription_is)
{
    script_t *script = script_new(2);
    test_defer(destroy_script, script);
    assert_ok(script_consume(script, connect_as_user_of(script, A), CONSUME_CLIENT, SHARED));
    script_run(script, 100);
    assert_err(script_consume(script, connect_as_user_of(script, B), CONSUME_CLIENT, SHARED), ZJMS_ESECURITY);
}

TEST_EACH(subscriptions_made_at_once_under_one_name_are_merged_only_if_one_user_made_both, 2)
{
    script_t *script = script_new(2);
    test_defer(destroy_script, script);
    peer_t *peers[] = {connect_as_user_of(script, A), connect_as_user_of(script, B)};
    engine_client_set_user(peers[B]->client, &users[_i]);
    for (unsigned host = A; host <= B; host++)
        peer_tell(peers[host], VERB_CONSUME, "1 %d " SHARED, CONSUME_CLIENT);
    script_run(script, 1000);
    ck_assert_uint_eq(zhashx_size(script->world->nodes[A].engine->binding->subscriptions_by_name), _i + 1);
}
