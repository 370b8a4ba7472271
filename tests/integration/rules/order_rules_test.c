/* The rules of JMS on order, priority, expiry and delay. */
#include "integration/rules/arrival.h"
#include "support/calls.h"
#include "support/recalls.h"

enum { HOUR_MS = 3600000, BRIEF_MS = 50 };

/* ORD-1 */
TEST_EACH(a_sessions_messages_arrive_in_order_whichever_producer_sent_them, 2 * ALL_ROUTES)
{
    route_t route = _i / 2;
    bool persistent = _i % 2;
    int sends = persistent ? 150 : 6000;
    test_receiver_t receiver = open_receiver(route, ZJMS_AUTO_ACKNOWLEDGE);
    test_sender_t sender = open_sender(route, ZJMS_AUTO_ACKNOWLEDGE);
    zjms_producer_t *producers[] = {sender.producer, open_producer(sender.session, route_destination(route))};
    for (int i = 0; i < 2 && !persistent; i++)
        assert_ok(zjms_producer_set_delivery_mode(producers[i], ZJMS_NON_PERSISTENT));
    tally_t *tally = open_tally();
    for (int first = 0; first < sends; first += 3)
        send_numbered(producers[first % 2], tally, 0, first, 3);
    receive_numbered(receiver.consumer, tally, 0, sends);
    assert_tally(tally, 0);
}

/* ORD-1 */
TEST_EACH(messages_with_the_same_delay_arrive_in_order, ALL_ROUTES)
{
    enum { SENDS = 200 };
    test_receiver_t receiver = open_receiver(_i, ZJMS_AUTO_ACKNOWLEDGE);
    zjms_producer_t *producer = open_sender(_i, ZJMS_AUTO_ACKNOWLEDGE).producer;
    assert_ok(zjms_producer_set_delivery_delay(producer, 10));
    tally_t *tally = open_tally();
    send_numbered(producer, tally, 0, 0, SENDS);
    receive_numbered(receiver.consumer, tally, 0, SENDS);
    assert_tally(tally, 0);
}

/* ORD-2 */
TEST_EACH(order_holds_in_a_transaction_and_under_a_selector, ALL_ROUTES)
{
    enum { SENDS = 900 };
    zjms_connection_t *connection = route_connection(_i);
    zjms_consumer_t *consumer = route_consumer(_i, open_session(connection, ZJMS_AUTO_ACKNOWLEDGE), "wanted");
    assert_ok(zjms_connection_start(connection));
    test_sender_t sender = open_sender(_i, ZJMS_SESSION_TRANSACTED);
    tally_t *tally = open_tally();
    for (int number = 0; number < SENDS; number++) {
        bool wanted = number % 3 == 0;
        send_marked(sender.producer, test_format("0.%d", number), "wanted", zjms_bool(wanted));
        tally_sent(tally, 0, number, 1, wanted ? TALLY_CONFIRMED : TALLY_NOT_SENT);
    }
    assert_ok(zjms_session_commit(sender.session));
    receive_numbered(consumer, tally, 0, SENDS / 3);
    assert_tally(tally, 0);
}

enum { COMPETITORS = 3 };

typedef struct {
    tally_t *tally;
    int reader;
    zjms_consumer_t *consumer;
} competitor_t;

static uint64_t count_recalls(const competitor_t competitors[COMPETITORS])
{
    uint64_t count = 0;
    for (int i = 0; i < COMPETITORS; i++)
        count += recalls_of(competitors[i].consumer);
    return count;
}

static zjms_err_t tally_listener(zjms_message_t *message, void *user)
{
    const competitor_t *competitor = user;
    tally_message(competitor->tally, competitor->reader, message);
    return ZJMS_OK;
}

/* ORD-2 */
/* QUE-1 */
/* SUB-9 */
TEST_EACH(competing_consumers_get_each_message_once_and_each_sees_its_share_in_order, 3)
{
    enum { ROUNDS = 20, SENDS_PER_ROUND = 200 };
    route_t route = _i < COMPETING_ROUTES ? (route_t)_i : ROUTE_SHARED;
    static competitor_t competitors[COMPETITORS];
    tally_t *tally = open_tally();
    for (int i = 0; i < COMPETITORS; i++) {
        competitors[i] = (competitor_t){tally, i, open_receiver(route, ZJMS_AUTO_ACKNOWLEDGE).consumer};
        assert_ok(zjms_consumer_set_listener(competitors[i].consumer, tally_listener, &competitors[i]));
    }
    test_sender_t sender = open_sender(route, ZJMS_SESSION_TRANSACTED);
    for (int64_t round = 0; round < ROUNDS; round++) {
        uint64_t recalls = count_recalls(competitors), reordered = tally_result(tally).reordered;
        send_numbered(sender.producer, tally, 0, round * SENDS_PER_ROUND, SENDS_PER_ROUND);
        assert_ok(zjms_session_commit(sender.session));
        WAIT_UNTIL(tally_result(tally).lost == 0);
        /* A busy machine can stall a consumer. What is recalled from it may then follow later messages. */
        tally_result_t result = tally_result(tally);
        ck_assert_msg(result.reordered == reordered || count_recalls(competitors) > recalls, "%s", result.summary);
        ck_assert_msg(result.doubled + result.invented + result.repeated == 0, "%s", result.summary);
    }
}

/* ORD-3 */
TEST_EACH(waiting_messages_are_delivered_by_priority_and_then_in_order, ALL_ROUTES)
{
    test_receiver_t receiver = open_stopped_receiver(_i, ZJMS_AUTO_ACKNOWLEDGE);
    test_sender_t sender = open_sender(_i, ZJMS_AUTO_ACKNOWLEDGE);
    assert_err(zjms_producer_set_priority(sender.producer, -1), ZJMS_EINVAL);
    assert_err(zjms_producer_set_priority(sender.producer, 10), ZJMS_EINVAL);
    const char *priorities = "409518273649";
    for (int i = 0; priorities[i]; i++) {
        assert_ok(zjms_producer_set_priority(sender.producer, priorities[i] - '0'));
        send_words(sender.producer, test_format("%c%c", priorities[i], 'a' + i));
    }
    settle(sender.session);
    /* Live messages may still be on their way to a network client, and a reply comes behind them. */
    if (hosts_use_network())
        open_consumer(receiver.session, route_destination(ROUTE_QUEUE), "FALSE");

    assert_ok(zjms_connection_start(receiver.connection));

    expect_words(receiver.consumer, "9c 9l 8f 7h 6j 5d 4a 4k 3i 2g 1e 0b");
}

/*
 * Across a network link, a lifetime or a delay grows by the error in the estimate of the other end's clock. That is at
 * most the time that the link took to open, so this is for when the links that began at `opening_ms` are open.
 */
static int64_t most_clock_error_ms(int64_t opening_ms)
{
    return hosts_are_one() && !hosts_use_network() ? 0 : clock_boot_ms() - opening_ms;
}

/* TIME-1 */
/* TIME-3 */
TEST_EACH(expiration_and_delivery_time_count_from_the_send_and_not_from_the_commit, ALL_ROUTES)
{
    int64_t opening_ms = clock_boot_ms();
    test_receiver_t receiver = open_receiver(_i, ZJMS_AUTO_ACKNOWLEDGE);
    test_sender_t sender = open_sender(_i, ZJMS_SESSION_TRANSACTED);
    assert_ok(zjms_producer_set_time_to_live(sender.producer, BRIEF_MS / 2));
    send_words(sender.producer, "expires-before-the-commit");
    assert_ok(zjms_producer_set_time_to_live(sender.producer, HOUR_MS));
    assert_ok(zjms_producer_set_delivery_delay(sender.producer, BRIEF_MS / 2));
    int64_t before_ms = clock_wall_ms();
    send_words(sender.producer, "due-before-the-commit");
    int64_t after_ms = clock_wall_ms();
    let_time_pass(BRIEF_MS + most_clock_error_ms(opening_ms));
    assert_ok(zjms_session_commit(sender.session));
    settle(sender.session);

    zjms_message_t *message;
    int64_t expiration_ms, delivery_time_ms;
    assert_ok(poll_since(clock_boot_ms(), receiver.consumer, &message));
    ck_assert_str_eq(text_of(OWN(message)), "due-before-the-commit");
    assert_ok(zjms_message_get_expiration(message, &expiration_ms));
    assert_ok(zjms_message_get_delivery_time(message, &delivery_time_ms));
    ck_assert(expiration_ms >= before_ms + HOUR_MS && expiration_ms <= after_ms + HOUR_MS);
    ck_assert(delivery_time_ms >= before_ms + BRIEF_MS / 2 && delivery_time_ms <= after_ms + BRIEF_MS / 2);
}

/* TIME-1 */
TEST_EACH(a_time_to_live_of_zero_or_for_ever_or_beyond_the_clock_never_expires, 3)
{
    const int64_t ttls_ms[] = {0, ZJMS_FOREVER, INT64_MAX};
    test_receiver_t receiver = open_receiver(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE);
    zjms_producer_t *producer = open_sender(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE).producer;
    assert_ok(zjms_producer_set_time_to_live(producer, ttls_ms[_i]));
    send_words(producer, "a");
    int64_t expiration_ms;
    assert_ok(zjms_message_get_expiration(expect_words(receiver.consumer, "a"), &expiration_ms));
    ck_assert(expiration_ms == 0 || (ttls_ms[_i] == INT64_MAX && expiration_ms > INT64_MAX / 2));
}

static void send_with_lifetime(zjms_producer_t *producer, const char *words, int64_t ttl_ms)
{
    assert_ok(zjms_producer_set_time_to_live(producer, ttl_ms));
    send_words(producer, words);
}

/* TIME-2 */
TEST_EACH(a_message_that_expires_while_its_consumer_is_busy_is_not_delivered, ALL_ROUTES)
{
    int64_t opening_ms = clock_boot_ms();
    test_receiver_t receiver = open_receiver(_i, ZJMS_AUTO_ACKNOWLEDGE);
    test_sender_t sender = open_sender(_i, ZJMS_AUTO_ACKNOWLEDGE);
    zjms_producer_t *producer = sender.producer;
    expect_no_more(producer, receiver.consumer);
    send_with_lifetime(producer, "stale stale", BRIEF_MS);
    send_with_lifetime(producer, "a", HOUR_MS);
    send_with_lifetime(producer, "stale", BRIEF_MS);
    send_with_lifetime(producer, "b", 0);
    settle(sender.session); /* a lifetime stands still while it crosses to another host */
    let_time_pass(BRIEF_MS + 2 + most_clock_error_ms(opening_ms));
    expect_words(receiver.consumer, "a b");
}

/* TIME-2 */
TEST_EACH(a_message_that_expires_with_no_consumer_is_dropped_even_across_a_crash, LASTING_ROUTES)
{
    int64_t opening_ms = clock_boot_ms();
    establish_route(_i);
    zjms_producer_t *producer = open_sender(_i, ZJMS_AUTO_ACKNOWLEDGE).producer;
    send_with_lifetime(producer, "stale", BRIEF_MS);
    send_with_lifetime(producer, "a", HOUR_MS);
    int64_t error_ms = most_clock_error_ms(opening_ms);
    hosts_crash();
    let_time_pass(BRIEF_MS + 2 + error_ms);
    if (_i == ROUTE_QUEUE)
        ck_assert_str_eq(browse_words(route_destination(_i), NULL), "a");
    WAIT_UNTIL(route_figure(_i, "depth") == 1);
    expect_words(open_receiver(_i, ZJMS_AUTO_ACKNOWLEDGE).consumer, "a");
}

/* TIME-4 */
TEST_EACH(a_delayed_message_is_hidden_and_holds_up_no_other, ALL_ROUTES)
{
    test_receiver_t receiver = open_receiver(_i, ZJMS_AUTO_ACKNOWLEDGE);
    test_sender_t sender = open_sender(_i, ZJMS_AUTO_ACKNOWLEDGE);
    assert_ok(zjms_producer_set_delivery_delay(sender.producer, HOUR_MS));
    send_words(sender.producer, "later");
    assert_ok(zjms_producer_set_delivery_delay(sender.producer, 0));
    expect_no_more(sender.producer, receiver.consumer);
    report_acknowledgements(_i, receiver.consumer);
    hosts_crash();
    expect_nothing(receiver.consumer);
    if (_i == ROUTE_QUEUE)
        ck_assert_str_eq(browse_words(route_destination(_i), NULL), "");
    if (_i < LASTING_ROUTES)
        ck_assert_int_eq(route_figure(_i, "depth"), 1);
}

/* TIME-4 */
TEST_EACH(a_delayed_message_comes_at_its_delivery_time_and_not_before, ALL_ROUTES)
{
    test_receiver_t receiver = open_receiver(_i, ZJMS_AUTO_ACKNOWLEDGE);
    zjms_producer_t *producer = open_sender(_i, ZJMS_AUTO_ACKNOWLEDGE).producer;
    for (int delay_ms = 2; delay_ms < 20; delay_ms++) {
        assert_ok(zjms_producer_set_delivery_delay(producer, delay_ms));
        send_words(producer, "a");
        zjms_message_t *message = receive(receiver.consumer);
        int64_t now_ms = clock_wall_ms(), delivery_time_ms;
        assert_ok(zjms_message_get_delivery_time(message, &delivery_time_ms));
        ck_assert_int_ge(now_ms, delivery_time_ms);
    }
}

/* TIME-5 */
TEST_EACH(a_delayed_message_goes_only_to_the_subscriptions_that_existed_when_it_was_sent, ALL_ROUTES - 1)
{
    route_t late_route = _i + 1;
    zjms_session_t *session = open_session_on(RECEIVING_SIDE, ZJMS_AUTO_ACKNOWLEDGE);
    const zjms_destination_t *topic = route_destination(ROUTE_SHARED);
    zjms_consumer_t *live = open_consumer(session, topic, NULL), *stored;
    assert_ok(zjms_consumer_new_shared_durable(session, topic, "early", NULL, &stored));
    OWN(stored);
    test_sender_t sender = open_sender(ROUTE_LIVE, ZJMS_AUTO_ACKNOWLEDGE);
    assert_ok(zjms_producer_set_delivery_delay(sender.producer, 200));
    send_words(sender.producer, "delayed");
    assert_ok(zjms_connection_close(sender.connection));

    test_receiver_t late = open_receiver(late_route, ZJMS_AUTO_ACKNOWLEDGE);

    expect_words(live, "delayed");
    expect_words(stored, "delayed");
    expect_no_more(open_sender(ROUTE_LIVE, ZJMS_AUTO_ACKNOWLEDGE).producer, late.consumer);
}
