/* In a queue with a last_value_key, a message replaces the waiting one that has its key. */
#include "ticks.h"

static test_sender_t start(const char *more_settings)
{
    hosts_configure(test_format("queue.>.last_value_key = symbol\n%s", more_settings));
    return open_sender(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE);
}

TEST_EACH(a_message_replaces_the_waiting_one_with_its_key, 2)
{
    test_sender_t sender = start("");
    assert_ok(zjms_producer_set_delivery_mode(sender.producer, _i ? ZJMS_PERSISTENT : ZJMS_NON_PERSISTENT));
    send_quotes(sender.producer, "a1 _1 b1 a2 _2 a3");
    settle(sender.session);

    ck_assert_str_eq(browse_words(route_destination(ROUTE_QUEUE), NULL), "_1 b1 _2 a3");
    ck_assert_int_eq(route_figure(ROUTE_QUEUE, "depth"), 4);
    expect_words(open_receiver(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE).consumer, "_1 b1 _2 a3");
}

TEST(keys_are_known_again_after_a_crash_and_across_priorities)
{
    test_sender_t sender = start("");
    send_quotes(sender.producer, "a1 b1");
    settle(sender.session);
    hosts_crash();
    assert_ok(zjms_producer_set_priority(sender.producer, 1));
    send_quotes(sender.producer, "a2");
    assert_ok(zjms_producer_set_priority(sender.producer, 9));
    send_quotes(sender.producer, "b2");
    settle(sender.session);

    zjms_consumer_t *consumer = open_receiver(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE).consumer;
    expect_words(consumer, "b2 a2");
    expect_nothing(consumer);
}

TEST(a_prefetched_message_is_replaced_and_a_received_one_only_if_it_is_given_back)
{
    hosts_configure_one("queue.>.last_value_key = symbol\n");
    test_sender_t sender = open_sender(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE);
    test_receiver_t receiver = open_receiver(ROUTE_QUEUE, ZJMS_CLIENT_ACKNOWLEDGE);
    send_quotes(sender.producer, "a1 b1 c1");
    expect_words(receiver.consumer, "a1");

    send_quotes(sender.producer, "b2 a2");
    ck_assert_str_eq(browse_words(route_destination(ROUTE_QUEUE), NULL), "c1 b2 a2");
    assert_ok(zjms_session_recover(receiver.session));

    expect_words(receiver.consumer, "c1 b2 a2");
    expect_nothing(receiver.consumer);
}

TEST(dead_letters_are_never_replaced)
{
    test_sender_t sender = start("max_deliveries = 1\n");
    test_receiver_t receiver = open_receiver(ROUTE_QUEUE, ZJMS_CLIENT_ACKNOWLEDGE);
    for (int i = 1; i <= 2; i++) {
        send_quotes(sender.producer, "a");
        expect_words(receiver.consumer, "a");
        assert_ok(zjms_session_recover(receiver.session));
        WAIT_UNTIL(queue_figure("DLQ." ROUTE_NAME, "depth") == i);
    }
}

TEST(past_the_limit_a_new_key_is_refused_and_an_old_one_is_not)
{
    hosts_configure_one("queue.>.last_value_key = symbol\nmax_memory = 1MiB\n");
    zjms_producer_t *producer = open_sender(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE).producer;
    zjms_message_t *message = text_message("long");
    zjms_err_t err = ZJMS_OK;
    for (int key = 0; err == ZJMS_OK && key < 20; key++) {
        assert_ok(zjms_message_set_property(message, "symbol", zjms_string(test_format("%50000d", key))));
        err = zjms_producer_send(producer, message);
    }
    assert_err(err, ZJMS_EFULL);
    assert_contains(zjms_error_detail(), "no room for more keys");
    send_marked(producer, "again", "symbol", zjms_string(test_format("%50000d", 0)));
}
