/* Tests the requests that wait for their host to forward its messages to the owner. */
#include "sim/script.h"
#include "support/test.h"

#define QUEUE "queue:ordered"

enum { SENDING, OWNING, LONGEST_WAIT_MS = 2000 };
enum { SENDER, CONSUMER, OTHER };

static const struct {
    const char *destination;
    const char *source;
} routes[] = {{QUEUE, "'" QUEUE "' nil nil"}, {"topic:t", "'topic:t' nil ['s' 2 false]"}};

static script_t *script;

static void destroy_script(void *object)
{
    script_destroy(object);
}

static node_t *host(unsigned index)
{
    return &script->world->nodes[index];
}

static void begin(const char *source)
{
    script = script_new(2);
    test_defer(destroy_script, script);
    for (unsigned i = SENDING; i <= OWNING; i++)
        engine_set_join_state(host(i)->engine, JOIN_STATE_MEMBER, NULL);
    peer_t *maker = script_connect(script, OTHER, OWNING, NULL);
    assert_ok(script_consume(script, maker, CONSUME_CLIENT, source));
    assert_ok(script_ask(script, maker, VERB_CANCEL, "1"));
}

/* The owner hears nothing meanwhile, so the outbox has neither its target nor any credit. */
static peer_t *send_unheard(const char *destination)
{
    peer_t *sender = script_connect(script, SENDER, SENDING, NULL);
    peer_tell_send(sender, 0, lasting_batch(destination), "a");
    for (int i = 0; i < 20; i++, script->world->now_ms++)
        node_turn(host(SENDING));
    ck_assert_uint_eq(disk_message_count(&host(SENDING)->disk), 1);
    return sender;
}

/* An owner answers offers only once it has synced, so this gives it something to sync. */
static void stall_owner(void)
{
    host(OWNING)->is_disk_stalled = true;
    assert_err(script_send(script, script_connect(script, OTHER, OWNING, NULL), "queue:other", "x"), ZJMS_ETIMEDOUT);
}

static zjms_err_t send_and_close(const char *destination)
{
    peer_t *sender = script_connect(script, SENDER, SENDING, NULL);
    assert_ok(script_send(script, sender, destination, "a"));
    return script_ask(script, sender, VERB_BYE, "%s", "");
}

static bool result_of(const peer_t *peer)
{
    scan_t results = scan_of(buffer_slice(&peer->results));
    return scan_bool(&results);
}

TEST_EACH(a_poll_finds_a_message_that_its_own_host_had_yet_to_forward, COUNT_OF(routes))
{
    begin(routes[_i].source);
    peer_t *consumer = script_connect(script, CONSUMER, SENDING, NULL);
    assert_ok(script_consume(script, consumer, CONSUME_CLIENT, routes[_i].source));
    send_unheard(routes[_i].destination);

    assert_ok(script_ask(script, consumer, VERB_PULL, "1 0"));

    ck_assert(result_of(consumer));
    ck_assert_str_eq(script_take(script, consumer, 2), "a");
}

TEST_EACH(a_consumer_is_not_drained_while_its_own_host_has_a_message_to_forward, COUNT_OF(routes))
{
    begin(routes[_i].source);
    peer_t *consumer = script_connect(script, CONSUMER, SENDING, NULL);
    assert_ok(script_consume(script, consumer, CONSUME_CLIENT, routes[_i].source));
    send_unheard(routes[_i].destination);

    assert_ok(script_ask(script, consumer, VERB_DRAINED, "1"));

    ck_assert(!result_of(consumer));
    ck_assert_str_eq(script_take(script, consumer, 2), "a");
    assert_ok(script_ask(script, consumer, VERB_ACKNOWLEDGE, "[[1 1]]"));
    assert_ok(script_ask(script, consumer, VERB_DRAINED, "1"));
    ck_assert(result_of(consumer));
}

static bool is_drained(peer_t *consumer)
{
    assert_ok(script_ask(script, consumer, VERB_DRAINED, "1"));
    return result_of(consumer);
}

TEST_EACH(a_consumer_on_any_host_is_drained_while_only_it_holds_messages, 2)
{
    unsigned side = _i ? OWNING : SENDING;
    begin(routes[0].source);
    peer_t *holder = script_connect(script, CONSUMER, side, NULL);
    assert_ok(script_consume(script, holder, CONSUME_CLIENT, routes[0].source));
    peer_t *other = script_connect(script, SENDER, side, NULL);
    assert_ok(script_send(script, other, QUEUE, "ab"));
    ck_assert_str_eq(script_take(script, holder, 1), "a");
    ck_assert(!is_drained(holder));

    ck_assert_str_eq(script_take(script, holder, 1), "b");

    ck_assert(is_drained(holder));
    assert_ok(script_consume(script, other, CONSUME_CLIENT, routes[0].source));
    ck_assert(!is_drained(other));
}

TEST_EACH(a_close_is_answered_once_the_owner_has_stored_what_the_connection_sent, COUNT_OF(routes))
{
    begin(routes[_i].source);
    stall_owner();
    assert_err(send_and_close(routes[_i].destination), ZJMS_ETIMEDOUT);

    host(OWNING)->is_disk_stalled = false;

    assert_ok(script_await(script, &script->peers[SENDER]));
    ck_assert_uint_eq(disk_message_count(&host(OWNING)->disk), 2);
}

TEST(a_close_does_not_wait_for_an_outbox_that_the_connection_never_sent_to)
{
    begin(routes[0].source);
    stall_owner();
    send_unheard(QUEUE);
    peer_t *bystander = script_connect(script, CONSUMER, SENDING, NULL);

    assert_ok(script_send(script, bystander, "queue:local", "b"));
    assert_ok(script_ask(script, bystander, VERB_BYE, "%s", ""));
}

TEST(a_close_does_not_wait_for_an_owner_that_is_cut_off)
{
    begin(routes[0].source);
    stall_owner();
    assert_err(send_and_close(QUEUE), ZJMS_ETIMEDOUT);

    link_cut(host(SENDING), host(OWNING));

    assert_ok(script_await(script, &script->peers[SENDER]));
    assert_ok(send_and_close(QUEUE));
}

TEST(a_close_does_not_wait_for_an_owner_that_is_full)
{
    begin(routes[0].source);
    engine_set_free_space(host(OWNING)->engine, 0, ZJMS_EFULL, "the disk is full");

    assert_ok(send_and_close(QUEUE));

    ck_assert_uint_eq(disk_message_count(&host(OWNING)->disk), 0);
}

TEST(a_stalled_owner_delays_one_close_and_no_other_until_it_has_caught_up)
{
    begin(routes[0].source);
    for (int round = 0; round < 2; round++) {
        stall_owner();
        assert_err(send_and_close(QUEUE), ZJMS_ETIMEDOUT);
        script_run(script, LONGEST_WAIT_MS);
        assert_ok(script_await(script, &script->peers[SENDER]));

        assert_ok(send_and_close(QUEUE));

        host(OWNING)->is_disk_stalled = false;
        script_run(script, LONGEST_WAIT_MS);
    }
}

TEST_EACH(a_request_that_waits_for_an_outbox_is_answered_when_the_link_is_cut, 2)
{
    begin(routes[0].source);
    peer_t *consumer = script_connect(script, CONSUMER, SENDING, NULL);
    assert_ok(script_consume(script, consumer, CONSUME_CLIENT, routes[0].source));
    send_unheard(QUEUE);
    peer_tell(consumer, _i ? VERB_DRAINED : VERB_PULL, _i ? "1" : "1 0");

    link_cut(host(SENDING), host(OWNING));

    assert_ok(script_await(script, consumer));
    ck_assert(!result_of(consumer));
}
