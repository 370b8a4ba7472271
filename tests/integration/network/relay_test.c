/* Live topics between network clients and the programs that share a dispatcher's home. */
#include <stdlib.h>

#include "support/child.h"
#include "support/intercept.h"
#include "support/jms.h"
#include "support/threads.h"
#include "support/users.h"
#include "support/wait.h"

static test_home_t *start(const char *settings)
{
    hosts_require_network();
    test_home_t *home = hosts_configure_one(settings);
    hosts_start_dispatchers();
    return home;
}

static zjms_session_t *open_network_session(side_t side)
{
    return open_session_on(side, ZJMS_AUTO_ACKNOWLEDGE);
}

static zjms_factory_t *local_factory(const test_home_t *home)
{
    zjms_factory_t *factory;
    test_write_file("local.conf", test_format("home = %s\n%s", test_home_path(home),
                                              test_read_file(test_format("%s/zjms.conf", test_home_path(home)), NULL)));
    assert_ok(zjms_factory_new("local.conf", &factory));
    return OWN(factory);
}

static zjms_session_t *open_local_session(side_t side)
{
    zjms_connection_t *connection;
    assert_ok(zjms_connection_new(local_factory(home_of(side)), &connection));
    assert_ok(zjms_connection_start(OWN(connection)));
    return open_session(connection, ZJMS_AUTO_ACKNOWLEDGE);
}

static zjms_producer_t *open_fast_producer(zjms_session_t *session, const char *topic)
{
    zjms_producer_t *producer = open_producer(session, topic_named(topic));
    assert_ok(zjms_producer_set_delivery_mode(producer, ZJMS_NON_PERSISTENT));
    return producer;
}

static void send_sized(zjms_producer_t *producer, int64_t number, size_t size)
{
    char *body = calloc(1, size);
    zjms_message_t *message;
    memcpy(body, &number, sizeof number);
    body[size - 1] = 'z';
    assert_ok(zjms_message_new_bytes(body, size, &message));
    assert_ok(zjms_producer_send(producer, message));
    zjms_message_destroy(&message);
    free(body);
}

/* Receive up to the message numbered `last`, checking that each gap is exact. Gives how many were missed. */
static int64_t receive_sized(zjms_consumer_t *consumer, int64_t first, int64_t last)
{
    int64_t missed = 0;
    for (int64_t next = first, number; next <= last; next = number + 1) {
        zjms_message_t *message;
        const void *body;
        size_t size;
        assert_ok(zjms_consumer_receive(consumer, WAIT_LIMIT_MS, &message));
        assert_ok(zjms_message_get_bytes(message, &body, &size));
        memcpy(&number, body, sizeof number);
        ck_assert(((const char *)body)[size - 1] == 'z' && !zjms_message_missed_unknown(message));
        ck_assert_int_eq(number, next + (int64_t)zjms_message_missed(message));
        missed += number - next;
        zjms_message_destroy(&message);
    }
    return missed;
}

/* On one host, and with the subscribers on another. */
TEST_EACH(local_and_network_publishers_reach_every_kind_of_subscriber_in_order, 2)
{
    hosts_require_network();
    setenv("TEST_HOSTS", _i ? "3" : "1", 1);
    hosts_configure(NULL);
    hosts_start_dispatchers();
    zjms_consumer_t *consumers[] = {open_consumer(open_local_session(RECEIVING_SIDE), topic_named(ROUTE_NAME), NULL),
                                    open_consumer(open_network_session(RECEIVING_SIDE), topic_named(">"), NULL),
                                    open_receiver(ROUTE_SHARED_DURABLE, ZJMS_AUTO_ACKNOWLEDGE).consumer};
    zjms_producer_t *local = open_fast_producer(open_local_session(SENDING_SIDE), ROUTE_NAME);
    zjms_producer_t *remote = open_fast_producer(open_network_session(SENDING_SIDE), ROUTE_NAME);

    send_words(remote, "a b c");
    for (size_t i = 0; i < COUNT_OF(consumers); i++)
        ck_assert_str_eq(string_property(expect_words(consumers[i], "a b c"), "JMSXUserID"), NETWORK_USER);
    send_words(local, "d e");
    for (size_t i = 0; i < COUNT_OF(consumers); i++)
        expect_words(consumers[i], "d e");
    for (int64_t number = 0; number < 2; number++)
        send_sized(number ? local : remote, number, 300000);
    for (size_t i = 0; i < COUNT_OF(consumers); i++)
        for (int j = 0; j < 2; j++) {
            size_t size;
            assert_ok(zjms_message_get_bytes(receive(consumers[i]), &(const void *){NULL}, &size));
            ck_assert_uint_eq(size, 300000);
        }
}

TEST(many_selectors_share_a_few_records_and_each_gets_only_its_own)
{
    enum { COUNT = 40 };
    start(NULL);
    zjms_session_t *session = open_network_session(RECEIVING_SIDE);
    zjms_consumer_t *consumers[COUNT];
    for (int i = 0; i < COUNT; i++)
        consumers[i] =
            open_consumer(session, topic_named("t"), test_format(i % 2 ? "n = %1$d" : "n BETWEEN %1$d AND %1$d", i));
    const char *rows = admin_on(RECEIVING_SIDE, "topic list --json");
    assert_contains(rows, test_format("\"subscribers\":%d", COUNT));
    ck_assert_str_eq(output_of("ls %s/live | grep -c sock", quoted(test_home_path(home_of(RECEIVING_SIDE)))), "17\n");
    assert_contains(admin_on(RECEIVING_SIDE, "why topic:t"), "24 network subscribers");
    assert_ok(zjms_session_check_consumer(open_local_session(SENDING_SIDE), topic_named("t")));

    for (int round = 0; round < 2; round++) {
        zjms_producer_t *producer =
            open_fast_producer(round ? open_local_session(SENDING_SIDE) : open_network_session(SENDING_SIDE), "t");
        for (int i = 0; i < 2 * COUNT; i++)
            send_marked(producer, test_format("m%d", i), "n", zjms_int(i % COUNT));
        for (int i = 0; i < COUNT; i++)
            expect_words(consumers[i], test_format("m%d m%d", i, i + COUNT));
    }
}

/* The publisher is a local program, or a network client; the setting is block or drop. */
TEST_EACH(a_stalled_client_costs_the_others_nothing_and_is_told_exactly_what_it_missed, 4)
{
    enum { COUNT = 150, SIZE = 100000 };
    server_t *server = server_start(_i & 2 ? "on_slow = drop\n" : "stall_timeout = 100ms\n");
    wire_link_t *stalled = server_new_user(server, "u", "receive topic:t, send topic:t");
    assert_ok(wire_ask(stalled, VERB_SUBSCRIBE, "1, 'topic:t', null, false, null"));
    zjms_factory_t *factory;
    zjms_connection_t *remote, *local;
    test_write_file("u.conf", test_format("url = tcp://127.0.0.1:%d\nserver_key = %s\nuser = u\npassword = %s\n",
                                          server->port, server->server_key, TEST_PASSWORD));
    assert_ok(zjms_factory_new("u.conf", &factory));
    assert_ok(zjms_connection_new(OWN(factory), &remote));
    assert_ok(zjms_connection_new(local_factory(server->home), &local));
    assert_ok(zjms_connection_start(OWN(remote)));
    OWN(local);
    zjms_destination_t *topic;
    assert_ok(zjms_destination_new_topic("t", &topic));
    zjms_consumer_t *healthy = open_consumer(open_session(remote, ZJMS_AUTO_ACKNOWLEDGE), OWN(topic), NULL);
    zjms_producer_t *producer = open_producer(open_session(_i & 1 ? remote : local, ZJMS_AUTO_ACKNOWLEDGE), topic);

    for (int64_t number = 0; number < COUNT; number++) {
        send_sized(producer, number, SIZE);
        ck_assert_int_eq(receive_sized(healthy, number, number), 0);
    }

    /* Each frame is one message here. */
    json_int_t accounted = 0, missed = 0, rest = 0;
    while (accounted < COUNT) {
        json_t *piece = wire_await(stalled, VERB_RELAYED);
        missed += json_integer_value(json_array_get(piece, 1));
        accounted += json_integer_value(json_array_get(piece, 1));
        ck_assert(json_is_false(json_array_get(piece, 2)));
        rest = rest > 0 ? rest : json_integer_value(json_array_get(piece, 3));
        rest -= (json_int_t)(json_string_length(json_array_get(piece, 4)) - strlen("bin:")) / 2;
        accounted += rest == 0;
        wire_tell(stalled, VERB_RELEASED, 0, "1, 1000000000");
    }
    ck_assert_int_eq(accounted, COUNT);
    ck_assert_int_gt(missed, 0);
}

/* A request for credit waits behind megabytes of earlier messages, and a send with no wait gives it only a second. */
static zjms_err_t send_once_answered(zjms_producer_t *producer, zjms_message_t *message)
{
    zjms_err_t err;
    WAIT_UNTIL((err = zjms_producer_send(producer, message)) != ZJMS_ENODISPATCHER);
    return err;
}

TEST(a_full_local_subscriber_holds_up_a_network_publisher_on_all_its_topics_but_no_others)
{
    enum { SIZE = 50000, TOPICS = 20, TOO_MANY = 400 };
    start("stall_timeout = forever\n");
    zjms_consumer_t *full = open_consumer(open_local_session(RECEIVING_SIDE), topic_named("t.*"), NULL);
    zjms_consumer_t *other = open_consumer(open_local_session(RECEIVING_SIDE), topic_named("other"), NULL);
    zjms_session_t *session = open_network_session(SENDING_SIDE);
    zjms_producer_t *producers[TOPICS];
    for (int i = 0; i < TOPICS; i++) {
        producers[i] = open_fast_producer(session, test_format("t.%d", i));
        assert_ok(zjms_producer_set_send_timeout(producers[i], ZJMS_NO_WAIT));
    }
    zjms_message_t *message;
    assert_ok(zjms_message_new_bytes(test_format("%*s", SIZE, ""), SIZE, &message));
    OWN(message);
    int count = 0;
    zjms_err_t err;
    while ((err = send_once_answered(producers[count % TOPICS], message)) == ZJMS_OK)
        ck_assert_int_lt(++count, TOO_MANY);
    assert_err(err, ZJMS_EFULL);

    expect_no_more(open_fast_producer(session, "other"), other);
    for (int i = 0; i < count; i++)
        ck_assert_uint_eq(zjms_message_missed(receive(full)), 0);
    assert_ok(zjms_producer_set_send_timeout(producers[0], WAIT_LIMIT_MS));
    expect_no_more(producers[0], full);
}

static zjms_err_t send_b(void *producer)
{
    return zjms_producer_send(producer, text_message("b"));
}

TEST(a_broken_link_is_a_gap_of_unknown_size_at_both_ends_and_repeats_nothing)
{
    intercept_t *intercept = intercept_start(start(NULL));
    zjms_session_t *session = open_network_session(SENDING_SIDE);
    zjms_consumer_t *remote = open_consumer(session, topic_named("in"), NULL);
    zjms_consumer_t *local = open_consumer(open_local_session(SENDING_SIDE), topic_named("out"), NULL);
    zjms_producer_t *producer = open_producer(session, topic_named("out"));
    send_words(producer, "a");
    ck_assert(!zjms_message_missed_unknown(expect_words(local, "a")));
    intercept_lose_replies(intercept);
    task_t *sending = task_start(send_b, producer);
    expect_words(local, "b");

    intercept_cut(intercept);

    assert_ok(task_finish(sending));
    send_words(producer, "c");
    zjms_message_t *after = expect_words(local, "c");
    /* The dispatcher may see the new link before it sees the old one end. */
    WAIT_UNTIL(zjms_message_missed_unknown(after) || zjms_message_missed_unknown(expect_no_more(producer, local)));
    send_words(open_producer(open_local_session(SENDING_SIDE), topic_named("in")), "e");
    ck_assert(zjms_message_missed_unknown(expect_words(remote, "e")));
}

CHILD(publishes_and_exits)
{
    send_words(open_fast_producer(open_network_session(SENDING_SIDE), "t"), argument);
    exit(EXIT_SUCCESS);
}

TEST(a_publisher_that_exits_without_closing_leaves_no_gap)
{
    start(NULL);
    zjms_consumer_t *consumer = open_consumer(open_network_session(RECEIVING_SIDE), topic_named("t"), NULL);
    assert_exit(child_start(publishes_and_exits, "a"), 0);
    assert_exit(child_start(publishes_and_exits, "b"), 0);
    ck_assert(!zjms_message_missed_unknown(expect_words(consumer, "a b")));
}

TEST(revoking_ends_a_subscriber_at_once_and_a_user_cannot_block_where_the_setting_forbids_it)
{
    server_t *server = server_start("topic.fast.on_slow = drop\n");
    wire_link_t *link = server_new_user(server, "u", "receive topic:a.>, receive topic:fast");
    assert_ok(wire_ask(link, VERB_SUBSCRIBE, "1, 'topic:a.*', null, false, null"));
    assert_err(wire_ask(link, VERB_SUBSCRIBE, "1, 'topic:a.b', null, false, null"), ZJMS_EPROTOCOL);
    assert_err(wire_ask(link, VERB_SUBSCRIBE, "2, 'topic:a.b', 'n =', false, null"), ZJMS_ESELECTOR);
    assert_err(wire_ask(link, VERB_SUBSCRIBE, "2, 'topic:fast', null, false, 0"), ZJMS_ESECURITY);

    server_change_grants(server, "user.revoke", "u", "receive topic:a.>");

    json_t *ended = wire_await(link, VERB_ENDED);
    ck_assert_int_eq(json_integer_value(json_array_get(ended, 0)), 1);
    ck_assert_int_eq(json_integer_value(json_array_get(ended, 1)), ZJMS_ESECURITY);
    ck_assert_str_eq(output_of("ls %s/live", quoted(test_home_path(server->home))), "");
}

TEST(revoking_also_stops_the_subscribers_that_are_waiting_to_be_opened)
{
    enum { COUNT = 1000, FIRST = 100 };
    server_t *server = server_start(NULL);
    wire_link_t *link = server_new_user(server, "u", "receive topic:a.>");
    buffer_t frame = {0};
    for (int i = 0; i < COUNT; i++)
        wire_pack(&frame, VERB_SUBSCRIBE, FIRST + i, test_format("%1$d, 'topic:a.%1$d', null, false, null", i + 1));
    wire_send_frame(link, buffer_slice(&frame), false);
    buffer_free(&frame);
    assert_ok(wire_await_reply(link, FIRST));

    server_change_grants(server, "user.revoke", "u", "receive topic:a.>");

    wire_await_reply(link, FIRST + COUNT - 1); /* granted or refused, as the two have met */
    WAIT_UNTIL(strcmp(output_of("ls %s/live", quoted(test_home_path(server->home))), "") == 0);
}

TEST(live_subscribers_count_among_a_users_consumers)
{
    wire_link_t *link = server_new_user(server_start("user_max_objects = 2\n"), "u", "receive topic:t");
    for (int i = 1; i <= 3; i++)
        assert_err(wire_ask(link, VERB_SUBSCRIBE, "%d, 'topic:t', null, false, null", i),
                   i < 3 ? ZJMS_OK : ZJMS_ERESOURCE);
    assert_ok(wire_ask(link, VERB_LEAVE, "1"));
    assert_ok(wire_ask(link, VERB_SUBSCRIBE, "3, 'topic:t', null, false, null"));
}

TEST(a_burst_of_subscriptions_is_served_in_order_over_several_turns)
{
    enum { COUNT = 60, LAST_REQUEST = 1000 };
    server_t *server = server_start(NULL);
    wire_link_t *link = server_new_user(server, "u", "receive topic:>");
    buffer_t frame = {0};
    for (int i = 1; i <= COUNT; i++) {
        wire_pack(&frame, VERB_SUBSCRIBE, 100 + (uint64_t)i, test_format("1, 'topic:t%d', null, false, null", i));
        wire_pack(&frame, VERB_LEAVE, i == COUNT ? LAST_REQUEST : 0, "1");
    }
    wire_send_frame(link, buffer_slice(&frame), false);
    buffer_free(&frame);

    assert_ok(wire_await_reply(link, 100 + COUNT));
    assert_ok(wire_await_reply(link, LAST_REQUEST));
    ck_assert_str_eq(output_of("ls %s/live", quoted(test_home_path(server->home))), "");
}
