/* Messages that keep failing: their delay, and the dead-letter queue where they end. */
#include <stdio.h>
#include <string.h>

#include "support/calls.h"

enum { HOUR_MS = 3600000 };

static zjms_consumer_t *open_dead_letters(const char *queue_name)
{
    zjms_destination_t *queue;
    assert_ok(zjms_destination_new_queue(test_format("DLQ.%s", queue_name), &queue));
    return open_consumer(open_session_on(OWNING_SIDE, ZJMS_AUTO_ACKNOWLEDGE), OWN(queue), NULL);
}

static void fail_repeatedly(test_receiver_t receiver, const char *word, int times)
{
    for (int delivery = 1; delivery <= times; delivery++) {
        expect_words(receiver.consumer, delivery == 1 ? word : test_format("%s:%d", word, delivery));
        assert_ok(zjms_session_rollback(receiver.session));
    }
}

TEST_EACH(after_max_deliveries_a_message_moves_whole_to_the_dead_letter_queue, STORED_ROUTES)
{
    hosts_configure("max_deliveries = 3\n");
    test_receiver_t receiver = open_receiver(_i, ZJMS_SESSION_TRANSACTED);
    zjms_producer_t *producer = open_sender(_i, ZJMS_AUTO_ACKNOWLEDGE).producer;
    zjms_message_t *sent = text_message("poison");
    assert_ok(zjms_message_set_property(sent, "colour", zjms_string("red")));
    assert_ok(zjms_producer_send(producer, sent));
    send_words(producer, "good");

    fail_repeatedly(receiver, "poison", 3);

    expect_words(receiver.consumer, "good");
    WAIT_UNTIL(queue_figure("DLQ." ROUTE_NAME, "depth") == 1);
    ck_assert_int_eq(route_figure(_i, "dead_lettered"), 1);
    zjms_message_t *dead = expect_words(open_dead_letters(ROUTE_NAME), "poison:?");
    const char *sent_id, *dead_id;
    assert_ok(zjms_message_get_id(sent, &sent_id));
    assert_ok(zjms_message_get_id(dead, &dead_id));
    ck_assert_str_eq(dead_id, sent_id);
    ck_assert_str_eq(string_property(dead, "colour"), "red");
    assert_contains(string_property(dead, "JMS_zjms_origin"), ROUTE_NAME);
    assert_contains(string_property(dead, "JMS_zjms_reason"), "deliver");
}

TEST(a_message_that_kills_its_workers_goes_alone_to_the_dead_letter_queue)
{
    hosts_configure("max_deliveries = 2\n");
    send_words(open_sender(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE).producer, "poison a b");
    kill_worker(start_worker(ROUTE_QUEUE, ZJMS_CLIENT_ACKNOWLEDGE, "poison"), ROUTE_QUEUE);
    kill_worker(start_worker(ROUTE_QUEUE, ZJMS_CLIENT_ACKNOWLEDGE, "poison:2"), ROUTE_QUEUE);
    WAIT_UNTIL(queue_figure("DLQ." ROUTE_NAME, "depth") == 1);
    hosts_crash();

    expect_words(open_receiver(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE).consumer, "a:~ b:~");
    zjms_consumer_t *dead_letters = open_dead_letters(ROUTE_NAME);
    expect_words(dead_letters, "poison:?");
    expect_nothing(dead_letters);
}

TEST(a_dead_letter_queue_ignores_auto_create_max_deliveries_and_the_name_limit)
{
    hosts_configure_one("auto_create = false\nmax_deliveries = 1\n");
    const char *name = test_format("%0255d", 0);
    const zjms_destination_t *queue = queue_named(name);
    admin_on(OWNING_SIDE, test_format("queue create %s", name));
    test_receiver_t receiver = {.session = open_session_on(RECEIVING_SIDE, ZJMS_SESSION_TRANSACTED)};
    receiver.consumer = open_consumer(receiver.session, queue, NULL);
    send_words(open_producer(open_session_on(SENDING_SIDE, ZJMS_AUTO_ACKNOWLEDGE), queue), "poison");
    fail_repeatedly(receiver, "poison", 1);

    zjms_consumer_t *dead_letters = open_consumer(receiver.session, queue_named(test_format("DLQ.%s", name)), NULL);

    for (int i = 0; i < 3; i++) {
        expect_words(dead_letters, "poison:?");
        assert_ok(zjms_session_rollback(receiver.session));
    }
}

TEST(a_requeued_dead_letter_starts_its_count_again)
{
    hosts_configure("max_deliveries = 2\n");
    test_receiver_t receiver = open_receiver(ROUTE_QUEUE, ZJMS_SESSION_TRANSACTED);
    send_words(open_sender(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE).producer, "poison");
    for (int round = 0; round < 2; round++) {
        fail_repeatedly(receiver, "poison", 2);
        WAIT_UNTIL(queue_figure("DLQ." ROUTE_NAME, "depth") == 1);
        expect_nothing(receiver.consumer);
        admin_on(OWNING_SIDE, "queue requeue " ROUTE_NAME);
    }
}

TEST_EACH(a_message_waits_for_its_redelivery_delay_and_others_pass_it, ALL_ROUTES)
{
    hosts_configure("redelivery_delay = 1h\n");
    test_receiver_t receiver = open_receiver(_i, ZJMS_SESSION_TRANSACTED);
    zjms_producer_t *producer = open_sender(_i, ZJMS_AUTO_ACKNOWLEDGE).producer;
    send_words(producer, "a b");
    fail_repeatedly(receiver, "a", 1);
    expect_words(receiver.consumer, "b");
    assert_ok(zjms_session_commit(receiver.session));
    hosts_settle();
    hosts_crash();
    expect_no_more(producer, receiver.consumer);
}

TEST_EACH(a_message_comes_back_once_the_delay_that_was_asked_for_is_over, ALL_ROUTES)
{
    enum { DELAY_MS = 80 };
    hosts_configure("redelivery_delay = 1h\n");
    test_receiver_t receiver = open_receiver(_i, ZJMS_CLIENT_ACKNOWLEDGE);
    send_words(open_sender(_i, ZJMS_AUTO_ACKNOWLEDGE).producer, "a");
    expect_words(receiver.consumer, "a");
    int64_t start_ms = clock_boot_ms();

    assert_ok(zjms_session_recover_after(receiver.session, DELAY_MS));

    expect_words(receiver.consumer, "a:2");
    ck_assert_int_ge(clock_boot_ms() - start_ms, DELAY_MS);
}

TEST(a_queue_is_drained_only_when_nothing_waits_is_held_or_awaits_a_retry)
{
    test_receiver_t holder = open_receiver(ROUTE_QUEUE, ZJMS_CLIENT_ACKNOWLEDGE);
    zjms_consumer_t *asker = open_receiver(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE).consumer;
    bool drained[4];
    assert_ok(zjms_consumer_get_drained(asker, &drained[0]));
    send_words(open_sender(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE).producer, "a");
    hosts_settle();
    assert_ok(zjms_consumer_get_drained(asker, &drained[1]));
    expect_words(holder.consumer, "a");
    assert_ok(zjms_consumer_get_drained(asker, &drained[2]));
    assert_ok(zjms_session_recover_after(holder.session, HOUR_MS));
    assert_ok(zjms_consumer_get_drained(asker, &drained[3]));
    ck_assert(drained[0] && !drained[1] && !drained[2] && !drained[3]);
}
