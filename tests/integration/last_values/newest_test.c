/* Under on_slow = drop and conflate, a subscriber that falls behind ends up with the newest messages. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/child.h"
#include "ticks.h"

/* A subscriber's window holds about a quarter of these. */
enum { TICK_SIZE = 8 * 1024, TICKS = 2000, KEYS = 50 };
/* After this long, a subscriber on another host can tell that the ticks are old even if its clock estimate is poor. */
enum { STALE_MS = 700 };
/* A subscriber that wakes waits this long for its publisher's newest, and then delivers the old ones too. */
enum { CATCH_UP_MS = 2000 };

/* Key 0 is sent only once, early on, when a stopped subscriber has run out of credit. The others take turns. */
static int64_t key_of(int64_t number)
{
    return number == TICKS / 3 ? 0 : 1 + number % (KEYS - 1);
}

static void send_ticks(zjms_producer_t *producer)
{
    assert_ok(zjms_producer_set_send_timeout(producer, WAIT_LIMIT_MS));
    for (int64_t number = 0; number < TICKS; number++)
        assert_ok(send_tick(producer, key_of(number), number, TICK_SIZE));
}

/* Receive until every tick is received or missed. Returns how many were received. */
static int64_t expect_newest(zjms_consumer_t *consumer, bool conflates)
{
    int64_t newest[KEYS] = {0}, received = 0, reported = 0;
    while (received + (int64_t)zjms_consumer_missed(consumer) < TICKS) {
        zjms_message_t *message;
        assert_ok(zjms_consumer_receive(consumer, WAIT_LIMIT_MS, &message));
        int64_t number = tick_number(message);
        reported += (int64_t)zjms_message_missed(message);
        ck_assert(!zjms_message_missed_unknown(message) && number >= newest[tick_key(message)]);
        if (!conflates)
            ck_assert_int_eq(number, received + reported);
        newest[tick_key(message)] = number;
        received++;
        zjms_message_destroy(&message);
    }
    ck_assert_int_eq(received + reported, TICKS);
    for (int64_t number = TICKS - KEYS + 1; number < TICKS; number++)
        ck_assert_int_eq(newest[key_of(number)], number);
    if (conflates)
        ck_assert_int_eq(newest[0], TICKS / 3);
    return received;
}

static void configure(bool conflates, bool is_group)
{
    setenv("TEST_HOSTS", is_group ? "3" : "1", 1);
    hosts_configure(conflates ? "on_slow = conflate\nlast_value_key = symbol\n" : "on_slow = drop\n");
    if (conflates)
        hosts_start_dispatchers();
}

TEST_EACH(a_subscriber_that_is_not_receiving_keeps_the_newest, 2)
{
    configure(_i, false);
    zjms_consumer_t *consumer = open_subscriber(RECEIVING_SIDE, "t", NULL);
    zjms_session_t *session = open_session_on(SENDING_SIDE, ZJMS_AUTO_ACKNOWLEDGE);
    zjms_producer_t *producer = open_producer(session, topic_named("t"));
    assert_ok(zjms_producer_set_delivery_mode(producer, ZJMS_NON_PERSISTENT));
    send_ticks(producer);

    WAIT_UNTIL(zjms_consumer_missed(consumer) >= (_i ? TICKS - KEYS : TICKS * 2 / 3));
    ck_assert_int_le(expect_newest(consumer, _i), _i ? KEYS : TICKS / 3);
}

CHILD(subscribe_and_expect_newest)
{
    zjms_consumer_t *consumer = open_subscriber(RECEIVING_SIDE, "t", NULL);
    puts("ready");
    fflush(stdout);
    child_await_parent();
    printf("%d\n", (int)expect_newest(consumer, argument[0] == '1'));
}

/* Under drop and conflate, with the publisher quiet or closed, on one host and between two. */
TEST_EACH(a_stopped_subscriber_wakes_to_the_newest, 8)
{
    bool conflates = _i & 1;
    configure(conflates, _i & 4);
    topic_named("t");
    home_of(RECEIVING_SIDE);
    process_t *stopped = child_start(subscribe_and_expect_newest, conflates ? "1" : "0");
    process_await_output(stopped, "ready");
    process_pause(stopped);
    zjms_connection_t *connection = open_connection(SENDING_SIDE, NULL);
    zjms_producer_t *producer = open_producer(open_session(connection, ZJMS_AUTO_ACKNOWLEDGE), topic_named("t"));
    assert_ok(zjms_producer_set_delivery_mode(producer, ZJMS_NON_PERSISTENT));

    send_ticks(producer);
    if (_i & 2)
        assert_ok(zjms_connection_close(connection));
    else
        let_time_pass(STALE_MS);

    int64_t resumed_ms = clock_boot_ms();
    process_resume(stopped);

    long received = strtol(process_output(assert_exit(stopped, 0)) + strlen("ready\n"), NULL, 10);
    ck_assert_int_ge(received, KEYS - 1);
    if (clock_boot_ms() - resumed_ms < CATCH_UP_MS)
        ck_assert_int_le(received, conflates ? KEYS : TICKS / 3);
}

TEST(a_stopped_subscriber_gets_what_short_lived_publishers_sent_in_order)
{
    hosts_configure_one("on_slow = drop\n");
    process_t *stopped = process_start("zjms-recv topic:t --count 4 --ready-file ready");
    WAIT_UNTIL(process_wait(process_run("test -e ready")) == 0);
    process_pause(stopped);
    output_of("for word in a b c d; do zjms-send topic:t $word; done");

    process_resume(stopped);
    ck_assert_str_eq(process_output(assert_exit(stopped, 0)), "a\nb\nc\nd\n");
}

TEST(a_conflated_key_keeps_its_place_and_a_message_without_one_is_never_replaced)
{
    configure(true, false);
    zjms_consumer_t *consumer = open_subscriber(RECEIVING_SIDE, "t", NULL);
    zjms_session_t *session;
    send_quotes(open_publisher(SENDING_SIDE, "t", ZJMS_NON_PERSISTENT, &session), "a1 _1 b1 a2 _2 a3");
    WAIT_UNTIL(zjms_consumer_missed(consumer) == 2);

    ck_assert_uint_eq(zjms_message_missed(expect_words(consumer, "a3")), 2);
    ck_assert_uint_eq(zjms_message_missed(expect_words(consumer, "_1 b1 _2")), 0);
    expect_nothing(consumer);
}

TEST(without_a_key_property_each_topic_is_conflated_as_one_key)
{
    hosts_configure_one(NULL);
    zjms_session_t *receiving = open_session_on(RECEIVING_SIDE, ZJMS_AUTO_ACKNOWLEDGE), *session;
    assert_ok(zjms_session_set_on_slow(receiving, ZJMS_ON_SLOW_CONFLATE));
    zjms_consumer_t *consumer = open_consumer(receiving, topic_named("room.*"), NULL);
    send_words(open_publisher(SENDING_SIDE, "room.1", ZJMS_NON_PERSISTENT, &session), "20 21");
    send_words(open_producer(session, topic_named("room.2")), "5 6 7");
    WAIT_UNTIL(zjms_consumer_missed(consumer) == 3);

    expect_words(consumer, "21 7");
    expect_nothing(consumer);
}

TEST(the_shell_conflates_when_it_is_told_to)
{
    process_t *shell = process_start("zjms-shell");
    process_write(shell, "createConnection\nstart\ncreateSession\nsetOnSlow 0 conflate\ncreateConsumer 0 topic:t\n");
    WAIT_UNTIL(strstr(output_of("zjms-admin topic subscribers"), "conflate"));
    output_of("zjms-send topic:t older newer");

    process_write(shell, "receive 0.0\n");

    assert_contains(process_output(assert_exit(shell, 0)), "newer");
}
