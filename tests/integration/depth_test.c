/* Backlogs that are deeper than memory, and queues and stores that reach their limits. */
#include <stdlib.h>

#include "base/numbers.h"
#include "support/jms.h"
#include "support/postgresql.h"

enum { BODY_SIZE = 1000, TRANSACTION_SIZE = 500 };

static zjms_err_t send_filler(zjms_producer_t *producer, int number)
{
    static const char body[BODY_SIZE];
    zjms_message_t *message;
    if (zjms_message_new_bytes(body, sizeof body, &message) != ZJMS_OK ||
        zjms_message_set_property(message, "n", zjms_int(number)) != ZJMS_OK ||
        zjms_message_set_property(message, "rare", zjms_bool(number % 1000 == 500)) != ZJMS_OK)
        ck_abort_msg("%s", zjms_error_detail());
    zjms_err_t err = zjms_producer_send(producer, message);
    zjms_message_destroy(&message);
    return err;
}

static void send_backlog(test_sender_t sender, int count)
{
    for (int number = 0; number < count; number++) {
        assert_ok(send_filler(sender.producer, number));
        if (number % TRANSACTION_SIZE == 0)
            assert_ok(zjms_session_commit(sender.session));
    }
    assert_ok(zjms_session_commit(sender.session));
}

static int take_number(zjms_message_t *message)
{
    zjms_value_t value;
    assert_ok(zjms_message_get_property(message, "n", ZJMS_INT, &value));
    zjms_message_destroy(&message);
    return (int)value.integer;
}

static int receive_number(zjms_consumer_t *consumer)
{
    zjms_message_t *message;
    assert_ok(zjms_consumer_receive(consumer, WAIT_LIMIT_MS, &message));
    return take_number(message);
}

static zjms_consumer_t *open_selecting(const char *selector)
{
    return route_consumer(ROUTE_QUEUE, open_session_on(RECEIVING_SIDE, ZJMS_AUTO_ACKNOWLEDGE), selector);
}

static uint64_t store_bytes(const test_home_t *home)
{
    if (test_store_is_postgresql())
        return strtoull(
            output_of("ZJMS_HOME=%s zjms-admin status --json | jq .disk_bytes", quoted(test_home_path(home))), NULL,
            10);
    return strtoull(output_of("du -sB1 %s/store", quoted(test_home_path(home))), NULL, 10);
}

static void expect_browsed(int count)
{
    zjms_browser_t *browser;
    assert_ok(zjms_browser_new(open_session_on(RECEIVING_SIDE, ZJMS_AUTO_ACKNOWLEDGE), route_destination(ROUTE_QUEUE),
                               NULL, &browser));
    int seen = 0;
    for (zjms_message_t *message; zjms_browser_next(browser, &message) == ZJMS_OK && message; seen++)
        if (take_number(message) != seen)
            ck_abort_msg("message %d is not in its place", seen);
    zjms_browser_destroy(&browser);
    ck_assert_int_eq(seen, count);
}

TEST_EACH(f7_a_match_behind_a_deep_backlog_comes_and_a_browser_lists_all, 2)
{
    enum { DEPTH = 30000 };
    bool persistent = _i == 0;
    test_home_t *home = hosts_configure_one("max_memory = 4MiB");
    test_sender_t sender = open_sender(ROUTE_QUEUE, ZJMS_SESSION_TRANSACTED);
    assert_ok(zjms_producer_set_delivery_mode(sender.producer, persistent ? ZJMS_PERSISTENT : ZJMS_NON_PERSISTENT));
    send_backlog(sender, DEPTH);
    ck_assert_uint_gt(store_bytes(home), DEPTH * BODY_SIZE / 2);
    zjms_consumer_t *consumer = open_selecting(test_format("n >= %d", DEPTH - 1));
    ck_assert_int_eq(receive_number(consumer), DEPTH - 1);
    assert_ok(zjms_consumer_close(consumer));
    if (persistent) {
        test_dispatcher_crash(home);
        consumer = open_selecting(test_format("n >= %d", DEPTH - 2));
        ck_assert_int_eq(receive_number(consumer), DEPTH - 2);
        assert_ok(zjms_consumer_close(consumer));
    }
    expect_browsed(DEPTH - 1 - persistent);
}

TEST(an_urgent_message_overtakes_a_backlog_that_is_on_disk)
{
    test_home_t *home = hosts_configure_one("max_memory = 4MiB");
    test_sender_t sender = open_sender(ROUTE_QUEUE, ZJMS_SESSION_TRANSACTED);
    send_backlog(sender, 10000);
    assert_ok(zjms_producer_set_priority(sender.producer, 9));
    assert_ok(send_filler(sender.producer, -1));
    assert_ok(zjms_session_commit(sender.session));
    test_dispatcher_crash(home);
    zjms_consumer_t *consumer = open_selecting(NULL);
    for (int number = -1; number < 10000; number++)
        if (receive_number(consumer) != number)
            ck_abort_msg("message %d is not in its place", number);
}

TEST(f8_disk_use_falls_to_the_live_data_though_one_message_in_a_thousand_stays)
{
    enum { TOTAL = 30000 };
    test_home_t *home = hosts_configure_one(NULL);
    send_backlog(open_sender(ROUTE_QUEUE, ZJMS_SESSION_TRANSACTED), TOTAL);
    ck_assert_uint_gt(store_bytes(home), TOTAL * BODY_SIZE);
    zjms_consumer_t *consumer = open_selecting("NOT rare");
    for (int i = 0; i < TOTAL - TOTAL / 1000; i++)
        receive_number(consumer);
    /* The reserve and the empty files take about 1.4 MiB. */
    WAIT_UNTIL(store_bytes(home) < 3 * MIB / 2 + 4 * BODY_SIZE * TOTAL / 1000);
    assert_ok(zjms_consumer_close(consumer));
    test_dispatcher_crash(home);
    consumer = open_selecting(NULL);
    for (int number = 500; number < TOTAL; number += 1000)
        ck_assert_int_eq(receive_number(consumer), number);
    expect_nothing(consumer);
}

/* On a busy machine, the answer to a request for credit may come too late, and then nothing is sent. */
static bool is_late_credit(zjms_err_t err)
{
    return err == ZJMS_ENODISPATCHER || (err == ZJMS_EFULL && strstr(zjms_error_detail(), "within the send timeout"));
}

/* Returns how many were accepted before the first refusal, which must be for fullness. */
static int send_until_full(zjms_producer_t *producer)
{
    int count = 0;
    zjms_err_t err;
    while ((err = send_filler(producer, count)) == ZJMS_OK || err == ZJMS_EINDOUBT || is_late_credit(err)) {
        /* A send that is in doubt has gone to the dispatcher, which is slow to sync it. */
        count += !is_late_credit(err);
        ck_assert_int_lt(count, 20000);
    }
    assert_err(err, ZJMS_EFULL);
    return count;
}

TEST_EACH(f13_a_full_queue_refuses_on_time_and_nothing_else_suffers, 2)
{
    enum { DEADLINE_MS = 100 };
    bool blocks = _i == 0;
    hosts_configure_one(test_format("queue." ROUTE_NAME ".max_size = 20KiB\nwhen_full = %s\nsend_timeout = 1h",
                                    blocks ? "block" : "refuse"));
    test_sender_t sender = open_sender(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE);
    if (blocks)
        assert_ok(zjms_producer_set_send_timeout(sender.producer, DEADLINE_MS));
    int accepted = send_until_full(sender.producer);
    assert_contains(zjms_error_detail(), "max_size");
    ck_assert(accepted >= 15 && accepted <= 21);
    int64_t start_ms = clock_boot_ms();
    ck_assert_int_eq(send_until_full(sender.producer), 0);
    ck_assert_int_ge(clock_boot_ms() - start_ms, blocks ? DEADLINE_MS - 10 : 0);

    send_words(open_producer(sender.session, queue_named("other")), "elsewhere");
    test_receiver_t receiver = open_receiver(ROUTE_QUEUE, ZJMS_CLIENT_ACKNOWLEDGE);
    expect_words(open_consumer(receiver.session, queue_named("other"), NULL), "elsewhere");
    for (int number = 0; number < accepted; number++)
        ck_assert_int_eq(receive_number(receiver.consumer), number);
    assert_ok(zjms_session_acknowledge(receiver.session));
    assert_ok(zjms_producer_set_send_timeout(sender.producer, WAIT_LIMIT_MS));
    assert_ok(send_filler(sender.producer, -1));
    ck_assert_int_eq(receive_number(receiver.consumer), -1);
}

TEST_EACH(a_large_message_reaches_many_subscriptions_in_bounded_memory, 2)
{
    enum { SUBSCRIPTIONS = SANITIZED ? 40 : 120, SIZE = 1 << 20, MAX_MEMORY_MIB = 32 };
    test_home_t *home = hosts_configure_one(test_format("max_memory = %dMiB\nsend_timeout = 1m\n", MAX_MEMORY_MIB));
    hosts_start_dispatchers();
    zjms_session_t *session = open_session_on(RECEIVING_SIDE, ZJMS_AUTO_ACKNOWLEDGE);
    zjms_consumer_t *consumer;
    for (int i = 0; i < SUBSCRIPTIONS; i++) {
        assert_ok(zjms_consumer_new_shared_durable(session, topic_named("t"), test_format("s%d", i), NULL, &consumer));
        zjms_consumer_destroy(&consumer);
    }
    zjms_producer_t *producer = open_producer(session, topic_named("t"));
    assert_ok(zjms_producer_set_delivery_mode(producer, _i ? ZJMS_PERSISTENT : ZJMS_NON_PERSISTENT));
    const char *body = test_format("%*s", SIZE, "end");

    assert_ok(zjms_producer_send(producer, text_message(body)));

    WAIT_UNTIL(subscription_figure(test_format("s%d", SUBSCRIPTIONS - 1), "depth") == 1);
    if (!SANITIZED)
        ck_assert_int_lt(process_figure(process_pid(test_dispatcher(home)), "VmHWM"), 2L * MAX_MEMORY_MIB * 1024);
    for (int i = 0; i < SUBSCRIPTIONS; i += SUBSCRIPTIONS - 1) {
        assert_ok(zjms_consumer_new_shared_durable(session, topic_named("t"), test_format("s%d", i), NULL, &consumer));
        ck_assert(strcmp(text_of(receive(consumer)), body) == 0);
        zjms_consumer_destroy(&consumer);
    }
}

TEST(max_disk_refuses_sends_until_messages_are_consumed)
{
    test_home_t *home = hosts_configure_one("max_disk = 2MiB\nwhen_full = refuse");
    test_sender_t sender = open_sender(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE);
    int accepted = send_until_full(sender.producer);
    assert_contains(zjms_error_detail(), "max_disk");
    ck_assert_uint_gt(accepted * BODY_SIZE, MIB / 2);
    WAIT_UNTIL(store_bytes(home) <= 2 * MIB + 256 * KIB);
    zjms_consumer_t *consumer = open_selecting(NULL);
    for (int number = 0; number < accepted; number++)
        ck_assert_int_eq(receive_number(consumer), number);
    WAIT_UNTIL(send_filler(sender.producer, -1) == ZJMS_OK);
    ck_assert_int_eq(receive_number(consumer), -1);
}
