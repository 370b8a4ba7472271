/* Live topics with subscribers that keep up: no daemon, no lost start, no lost end, and wildcards. */
#include <stdlib.h>

#include "support/child.h"
#include "support/jms.h"
#include "support/threads.h"

static zjms_consumer_t *subscribe(zjms_session_t *session, const char *topic, const char *selector)
{
    return open_consumer(session, topic_named(topic), selector);
}

static void publish_words(zjms_session_t *session, const char *topic, const char *words)
{
    send_words(open_producer(session, topic_named(topic)), words);
}

TEST(selectors_temporary_topics_delays_and_transactions_need_no_dispatcher)
{
    if (hosts_use_network())
        test_skip("a network client needs a dispatcher");
    hosts_configure_one(NULL);
    zjms_session_t *receiving = open_session_on(RECEIVING_SIDE, ZJMS_AUTO_ACKNOWLEDGE);
    zjms_destination_t *topic;
    assert_ok(zjms_session_new_temporary_topic(receiving, &topic));
    zjms_consumer_t *consumer = open_consumer(receiving, OWN(topic), "JMSPriority > 0");
    zjms_session_t *sending = open_session_on(SENDING_SIDE, ZJMS_SESSION_TRANSACTED);
    zjms_producer_t *producer = open_producer(sending, topic);

    send_words(producer, "undone");
    assert_ok(zjms_session_rollback(sending));
    send_words(producer, "prompt");
    assert_ok(zjms_producer_set_delivery_delay(producer, 30));
    int64_t sent_ms = clock_boot_ms();
    send_words(producer, "delayed");
    assert_ok(zjms_producer_set_priority(producer, 0));
    send_words(producer, "unwanted");
    assert_ok(zjms_session_commit(sending));

    expect_words(consumer, "prompt delayed");
    ck_assert_int_ge(clock_boot_ms() - sent_ms, 30);
    settle(sending);
    expect_nothing(consumer);
    ck_assert_str_eq(output_of("find home -name 'dispatcher.*' -o -name store"), "");
}

CHILD(publish_one_and_exit)
{
    test_sender_t sender = open_sender(ROUTE_LIVE, ZJMS_AUTO_ACKNOWLEDGE);
    send_words(sender.producer, argument);
    assert_ok(zjms_connection_close(sender.connection));
}

TEST(F1_a_process_that_publishes_one_message_and_exits_reaches_a_subscriber_that_is_busy)
{
    zjms_session_t *session = open_session_on(RECEIVING_SIDE, ZJMS_AUTO_ACKNOWLEDGE);
    for (int round = 0; round < 10; round++) {
        zjms_consumer_t *consumer = subscribe(session, ROUTE_NAME, NULL);
        const char *word = test_format("round%d", round);
        assert_exit(child_start(publish_one_and_exit, word), 0);
        expect_words(consumer, word);
        ck_assert_uint_eq(zjms_consumer_missed(consumer), 0);
        assert_ok(zjms_consumer_close(consumer));
    }
}

TEST(F1_hundreds_of_new_subscribers_each_get_the_one_message_of_a_new_publisher)
{
    zjms_session_t *session = open_session_on(RECEIVING_SIDE, ZJMS_AUTO_ACKNOWLEDGE);
    for (int round = 0; round < 300; round++) {
        zjms_consumer_t *consumer;
        assert_ok(zjms_consumer_new(session, topic_named("t"), NULL, &consumer));
        zjms_context_t *publisher;
        assert_ok(zjms_context_new(factory_of(SENDING_SIDE), ZJMS_AUTO_ACKNOWLEDGE, &publisher));
        assert_ok(zjms_context_send_text(publisher, "topic:t", "only"));
        assert_ok(zjms_context_close(publisher));
        zjms_context_destroy(&publisher);
        expect_words(consumer, "only");
        zjms_consumer_destroy(&consumer);
    }
}

typedef struct {
    zjms_producer_t *producer;
    _Atomic int64_t started; /* the number of sends that have begun */
    atomic_bool stop;
} stream_t;

static zjms_err_t publish_until_stopped(void *stream)
{
    stream_t *self = stream;
    zjms_err_t err = ZJMS_OK;
    while (err == ZJMS_OK && !self->stop) {
        zjms_message_t *message = numbered_message(0, self->started++);
        err = zjms_producer_send(self->producer, message);
        zjms_message_destroy(&message);
    }
    return err;
}

static int64_t receive_number(zjms_consumer_t *consumer)
{
    return strtoll(text_of(receive(consumer)) + strlen("0."), NULL, 10);
}

TEST(a_subscriber_that_joins_a_running_stream_gets_all_that_is_published_afterwards)
{
    stream_t stream = {.producer = open_sender(ROUTE_LIVE, ZJMS_AUTO_ACKNOWLEDGE).producer};
    zjms_session_t *session = open_session_on(RECEIVING_SIDE, ZJMS_AUTO_ACKNOWLEDGE);
    task_t *publisher = task_start(publish_until_stopped, &stream);
    for (int round = 0; round < 20; round++) {
        zjms_consumer_t *consumer = subscribe(session, ROUTE_NAME, NULL);
        int64_t promised = stream.started;
        int64_t first = receive_number(consumer);
        ck_assert_int_le(first, promised);
        for (int i = 1; i < 20; i++)
            ck_assert_int_eq(receive_number(consumer), first + i);
        assert_ok(zjms_consumer_close(consumer));
    }
    stream.stop = true;
    assert_ok(task_finish(publisher));
}

CHILD(publish_and_stay)
{
    test_sender_t sender = open_sender(ROUTE_LIVE, ZJMS_AUTO_ACKNOWLEDGE);
    send_words(sender.producer, argument);
    child_await_parent();
}

TEST(subscribing_does_not_wait_for_a_publisher_that_is_stopped)
{
    test_receiver_t receiver = open_receiver(ROUTE_LIVE, ZJMS_AUTO_ACKNOWLEDGE);
    process_t *publisher = child_start(publish_and_stay, "a");
    expect_words(receiver.consumer, "a");
    process_pause(publisher);
    zjms_consumer_t *second = subscribe(receiver.session, ROUTE_NAME, NULL);
    publish_words(receiver.session, ROUTE_NAME, "b");
    expect_words(second, "b");
}

TEST(a_publisher_that_is_killed_shows_as_a_gap_of_unknown_size_and_one_that_closes_does_not)
{
    test_receiver_t receiver = open_receiver(ROUTE_LIVE, ZJMS_AUTO_ACKNOWLEDGE);
    zjms_producer_t *producer = open_producer(receiver.session, route_destination(ROUTE_LIVE));
    assert_exit(child_start(publish_one_and_exit, "polite"), 0);
    process_t *doomed = child_start(publish_and_stay, "doomed");
    ck_assert(!zjms_message_missed_unknown(expect_words(receiver.consumer, "polite")));
    ck_assert(!zjms_message_missed_unknown(expect_words(receiver.consumer, "doomed")));

    process_kill(doomed);

    WAIT_UNTIL(zjms_message_missed_unknown(expect_no_more(producer, receiver.consumer)));
    ck_assert(!zjms_message_missed_unknown(expect_no_more(producer, receiver.consumer)));
}

TEST(a_star_is_one_word_and_a_final_arrow_is_the_rest)
{
    zjms_session_t *receiving = open_session_on(RECEIVING_SIDE, ZJMS_AUTO_ACKNOWLEDGE);
    zjms_consumer_t *star = subscribe(receiving, "prices.*.bid", NULL);
    zjms_consumer_t *arrow = subscribe(receiving, "prices.>", NULL);
    zjms_session_t *sending = open_session_on(SENDING_SIDE, ZJMS_AUTO_ACKNOWLEDGE);
    const char *topics[] = {"prices", "prices.a.bid", "prices.a", "prices.a.b.bid", "other.a.bid", "prices.b.bid"};
    for (size_t i = 0; i < COUNT_OF(topics); i++)
        publish_words(sending, topics[i], topics[i]);
    expect_words(star, "prices.a.bid prices.b.bid");
    expect_words(arrow, "prices.a.bid prices.a prices.a.b.bid prices.b.bid");
}

enum { MESH_SIZE = 3, MESH_COUNT = 10000 };

CHILD(publish_a_stream)
{
    test_sender_t sender = open_sender(ROUTE_LIVE, ZJMS_AUTO_ACKNOWLEDGE);
    assert_ok(zjms_producer_set_send_timeout(sender.producer, ZJMS_FOREVER));
    send_numbered(sender.producer, NULL, (int)strtol(argument, NULL, 10), 0, MESH_COUNT);
    assert_ok(zjms_connection_close(sender.connection));
}

TEST(several_publishers_reach_several_subscribers_once_each_and_in_order)
{
    hosts_configure("stall_timeout = 1m\n");
    zjms_consumer_t *consumers[MESH_SIZE];
    tally_t *tallies[MESH_SIZE];
    process_t *publishers[MESH_SIZE];
    for (int i = 0; i < MESH_SIZE; i++) {
        consumers[i] = open_receiver(ROUTE_LIVE, ZJMS_AUTO_ACKNOWLEDGE).consumer;
        tallies[i] = open_tally();
    }
    for (int i = 0; i < MESH_SIZE; i++)
        publishers[i] = child_start(publish_a_stream, test_format("%d", i));
    for (int received = 0; received < MESH_SIZE * MESH_COUNT; received += 100)
        for (int i = 0; i < MESH_SIZE; i++)
            receive_numbered(consumers[i], tallies[i], 0, 100);
    for (int i = 0; i < MESH_SIZE; i++) {
        assert_exit(publishers[i], 0);
        for (int stream = 0; stream < MESH_SIZE; stream++)
            tally_sent(tallies[i], stream, 0, MESH_COUNT, TALLY_CONFIRMED);
        assert_tally(tallies[i], 0);
    }
}
