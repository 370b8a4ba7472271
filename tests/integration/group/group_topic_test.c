/* Live topics between the hosts of a group: the dispatchers introduce the processes, and carry nothing. */
#include <stdlib.h>
#include <unistd.h>

#include "support/faults.h"
#include "support/jms.h"

enum { SKEW_MS = 20 * 60 * 1000 };

static void start_group(const char *settings)
{
    setenv("TEST_HOSTS", "3", 1);
    hosts_configure(settings);
}

/* The start of a shell command that runs on that side. */
static const char *on(side_t side)
{
    return test_format("ZJMS_HOME=%s", quoted(test_home_path(home_of(side))));
}

TEST(F1_one_message_of_a_new_publisher_reaches_a_new_subscriber_on_another_host)
{
    start_group(NULL);
    zjms_session_t *session = open_session_on(RECEIVING_SIDE, ZJMS_AUTO_ACKNOWLEDGE);
    for (int round = 0; round < 100; round++) {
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

TEST(a_topic_between_hosts_goes_on_with_no_dispatcher_even_for_a_new_publisher)
{
    if (hosts_use_network())
        test_skip("a network client needs its dispatcher");
    enum { COUNT = 5000 };
    start_group(NULL);
    zjms_consumer_t *consumer = open_receiver(ROUTE_LIVE, ZJMS_AUTO_ACKNOWLEDGE).consumer;
    zjms_producer_t *producer = open_sender(ROUTE_LIVE, ZJMS_AUTO_ACKNOWLEDGE).producer;
    tally_t *tally = open_tally();
    send_numbered(producer, tally, 0, 0, COUNT);

    for (side_t side = 0; side < SIDES; side++)
        test_dispatcher_kill(home_of(side));

    send_numbered(producer, tally, 0, COUNT, COUNT);
    send_numbered(open_sender(ROUTE_LIVE, ZJMS_AUTO_ACKNOWLEDGE).producer, tally, 1, 0, COUNT);
    receive_numbered(consumer, tally, 0, (int64_t)3 * COUNT);
    assert_tally(tally, 0);
}

TEST(a_restart_of_the_dispatchers_leaves_no_gap)
{
    if (hosts_use_network())
        test_skip("a network client needs its dispatcher");
    start_group(NULL);
    zjms_consumer_t *consumer = open_receiver(ROUTE_LIVE, ZJMS_AUTO_ACKNOWLEDGE).consumer;
    zjms_producer_t *producer = open_sender(ROUTE_LIVE, ZJMS_AUTO_ACKNOWLEDGE).producer;
    expect_no_more(producer, consumer);
    test_dispatcher_kill(home_of(RECEIVING_SIDE));
    test_dispatcher_crash(home_of(SENDING_SIDE));
    ck_assert(!zjms_message_missed_unknown(expect_no_more(producer, consumer)));
    test_dispatcher_start(home_of(RECEIVING_SIDE));
    ck_assert(!zjms_message_missed_unknown(expect_no_more(producer, consumer)));
}

TEST(a_subscriber_that_is_killed_on_another_host_frees_its_publisher)
{
    start_group("stall_timeout = forever\nsend_timeout = forever\n");
    process_t *subscriber = process_start("%s exec zjms-recv --ready-file ready topic:t", on(RECEIVING_SIDE));
    WAIT_UNTIL(access("ready", F_OK) == 0);
    process_pause(subscriber);
    process_t *publisher = process_start("seq 200000 | %s zjms-send topic:t", on(SENDING_SIDE));
    process_kill(subscriber);
    assert_exit(publisher, 0);
}

TEST_EACH(F16_lifetimes_delays_and_headers_hold_when_the_publishers_wall_clock_is_20_minutes_off, 2)
{
    start_group(NULL);
    int64_t skew_ms = _i ? SKEW_MS : -SKEW_MS;
    faults_t *faults = faults_new(test_home_path(home_of(SENDING_SIDE)));
    ck_assert_ptr_nonnull(faults);
    faults_shift_wall_clock(faults, skew_ms);
    zjms_consumer_t *consumer =
        open_consumer(open_session_on(RECEIVING_SIDE, ZJMS_AUTO_ACKNOWLEDGE), topic_named("t"), NULL);
    const char *send = test_format("%s %s zjms-send topic:t", on(SENDING_SIDE), faults_variables(faults));
    int64_t start_ms = clock_wall_ms();

    output_of("%s --ttl 1ms brief && %s --delay 10m later && %s --ttl 10m --delay 50ms soon", send, send, send);
    let_time_pass(200);

    int64_t timestamp_ms = 0;
    assert_ok(zjms_message_get_timestamp(expect_words(consumer, "soon"), &timestamp_ms));
    ck_assert(timestamp_ms - skew_ms >= start_ms && timestamp_ms - skew_ms <= clock_wall_ms());
    expect_nothing(consumer);
    faults_destroy(&faults);
}
