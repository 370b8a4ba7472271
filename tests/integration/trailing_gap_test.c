/* A live topic's gap that no message follows. Most tests run in the home and then over the network. */
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "support/calls.h"
#include "support/child.h"

/* Longer than a consumer waits for a message behind a gap. */
enum { QUIET_MS = 150 };

static void note_gap(zjms_err_t err, const char *detail, void *user)
{
    (void)user;
    ck_assert_int_eq(err, ZJMS_EGAP);
    assert_contains(detail, "topic:" ROUTE_NAME " missed ");
    note(strstr(detail, "unknown number") ? "unknown" : "known");
}

static test_receiver_t open_watched_receiver(bool uses_network)
{
    if (uses_network)
        hosts_require_network();
    test_receiver_t receiver = open_receiver(ROUTE_LIVE, ZJMS_AUTO_ACKNOWLEDGE);
    assert_ok(zjms_connection_set_exception_listener(receiver.connection, note_gap, NULL));
    return receiver;
}

static bool is_readable(zjms_consumer_t *consumer, int timeout_ms)
{
    struct pollfd wait = {.events = POLLIN};
    assert_ok(zjms_consumer_fd(consumer, &wait.fd));
    return poll(&wait, 1, timeout_ms) == 1;
}

CHILD(publish_until_told_how_to_end)
{
    test_sender_t sender = open_sender(ROUTE_LIVE, ZJMS_AUTO_ACKNOWLEDGE);
    send_words(sender.producer, argument);
    if (child_await_parent())
        exit(EXIT_SUCCESS);
    assert_ok(zjms_connection_close(sender.connection));
}

static process_t *start_publisher(zjms_consumer_t *consumer)
{
    process_t *publisher = child_start(publish_until_told_how_to_end, "a");
    expect_words(consumer, "a");
    return publisher;
}

TEST_EACH(a_poller_is_woken_once_for_each_publisher_that_dies, 2)
{
    test_receiver_t receiver = open_watched_receiver(_i);
    process_t *publishers[] = {start_publisher(receiver.consumer), start_publisher(receiver.consumer)};
    ck_assert(!is_readable(receiver.consumer, 0) && !zjms_consumer_missed_unknown(receiver.consumer));

    for (size_t i = 0; i < COUNT_OF(publishers); i++) {
        process_kill(publishers[i]);
        ck_assert(is_readable(receiver.consumer, WAIT_LIMIT_MS) && is_readable(receiver.consumer, 0));
        expect_nothing(receiver.consumer);
        ck_assert(zjms_consumer_missed_unknown(receiver.consumer));
        ck_assert(!is_readable(receiver.consumer, i == 0 ? 0 : QUIET_MS));
    }

    expect_notes("unknown unknown");
    zjms_producer_t *producer = open_producer(receiver.session, route_destination(ROUTE_LIVE));
    ck_assert(zjms_message_missed_unknown(expect_no_more(producer, receiver.consumer)));
    ck_assert(!zjms_consumer_missed_unknown(receiver.consumer));
}

TEST_EACH(a_wait_ends_when_a_publisher_dies, 2)
{
    zjms_consumer_t *consumer = open_watched_receiver(_i).consumer;
    process_kill(start_publisher(consumer));

    assert_ok(zjms_consumer_wait(consumer, WAIT_LIMIT_MS));

    expect_nothing(consumer);
    assert_err(zjms_consumer_wait(consumer, ZJMS_NO_WAIT), ZJMS_ETIMEDOUT);
    assert_ok(zjms_consumer_close(consumer));
    ck_assert(zjms_consumer_missed_unknown(consumer));
}

TEST_EACH(a_publisher_that_dies_is_reported_while_a_receive_or_a_listener_goes_on_waiting, 4)
{
    test_receiver_t receiver = open_watched_receiver(_i / 2);
    process_t *publisher = start_publisher(receiver.consumer);
    task_t *receiving = _i % 2 ? start_blocked(call_receive, receiver.consumer) : NULL;
    if (!receiving)
        assert_ok(zjms_consumer_set_listener(receiver.consumer, note_message, NULL));

    process_kill(publisher);

    expect_notes("unknown");
    send_words(open_sender(ROUTE_LIVE, ZJMS_AUTO_ACKNOWLEDGE).producer, "b");
    expect_notes("unknown b");
    if (receiving)
        assert_ok(task_finish(receiving));
}

TEST_EACH(publishers_that_close_or_exit_leave_no_gap, 2)
{
    zjms_consumer_t *consumer = open_watched_receiver(_i).consumer;
    process_t *closing = start_publisher(consumer), *exiting = start_publisher(consumer);

    process_close_input(closing);
    process_write(exiting, "exit\n");

    assert_exit(closing, 0);
    assert_exit(exiting, 0);
    ck_assert(!zjms_consumer_missed_unknown(consumer) && !is_readable(consumer, QUIET_MS));
    ck_assert_str_eq(notes(), "");
}

CHILD(publish_in_the_home_and_die)
{
    zjms_factory_t *factory;
    zjms_context_t *context;
    zjms_producer_t *producer;
    assert_ok(zjms_factory_new(argument, &factory));
    assert_ok(zjms_context_new(factory, ZJMS_AUTO_ACKNOWLEDGE, &context));
    assert_ok(zjms_context_new_producer(context, "topic:" ROUTE_NAME, &producer));
    assert_ok(zjms_producer_set_delivery_mode(producer, ZJMS_NON_PERSISTENT));
    send_words(producer, "lost");
    raise(SIGKILL);
}

TEST_EACH(a_publisher_that_dies_before_it_has_connected_is_reported, 2)
{
    if (_i)
        hosts_require_network();
    const char *home = test_home_path(hosts_configure_one(NULL));
    zjms_consumer_t *consumer = open_watched_receiver(false).consumer;
    test_write_file("local.conf", test_format("home = %s\n", home));
    output_of("mv %s/live/*.sock .", quoted(home));

    process_wait(child_start(publish_in_the_home_and_die, "local.conf"));

    ck_assert(is_readable(consumer, WAIT_LIMIT_MS));
    expect_nothing(consumer);
    expect_notes("unknown");
}

TEST_EACH(a_poller_that_was_skipped_is_told_how_many_it_missed, 2)
{
    enum { PUBLISHED = 24, SIZE = 1 << 20 };
    if (_i)
        hosts_require_network();
    hosts_configure("stall_timeout = 50ms\n");
    zjms_consumer_t *consumer = open_watched_receiver(false).consumer;
    test_sender_t sender = open_sender(ROUTE_LIVE, ZJMS_AUTO_ACKNOWLEDGE);
    zjms_message_t *message = text_message(test_format("%*s", SIZE, ""));
    for (int i = 0; i < PUBLISHED; i++)
        assert_ok(zjms_producer_send(sender.producer, message));
    assert_ok(zjms_connection_close(sender.connection));

    /* It looks at the count only when it is woken with no message. */
    for (uint64_t received = 0, missed = 0; received + missed < PUBLISHED;) {
        ck_assert(is_readable(consumer, WAIT_LIMIT_MS));
        zjms_err_t err = zjms_consumer_try_receive(consumer, &message);
        received += err == ZJMS_OK;
        missed = err == ZJMS_OK ? missed + zjms_message_missed(message) : zjms_consumer_missed(consumer);
        zjms_message_destroy(&message);
    }

    ck_assert(zjms_consumer_missed(consumer) > 0 && !zjms_consumer_missed_unknown(consumer));
}

static zjms_err_t refuse_message(zjms_message_t *message, void *user)
{
    (void)message;
    (void)user;
    return ZJMS_EFORMAT;
}

TEST(a_last_message_that_reaches_max_deliveries_is_reported)
{
    hosts_configure("max_deliveries = 1\n");
    assert_ok(zjms_consumer_set_listener(open_watched_receiver(false).consumer, refuse_message, NULL));
    send_words(open_sender(ROUTE_LIVE, ZJMS_AUTO_ACKNOWLEDGE).producer, "poison");
    expect_notes("known");
}

TEST(a_late_host_is_reported_though_nobody_publishes)
{
    hosts_configure_group(NULL);
    test_dispatcher_stop(home_of(SENDING_SIDE));
    WAIT_UNTIL(strstr(admin_on(RECEIVING_SIDE, "status --json"), "\"cut_off\":\"sending"));
    zjms_consumer_t *consumer = open_watched_receiver(false).consumer;

    test_dispatcher_start(home_of(SENDING_SIDE));

    assert_ok(zjms_consumer_wait(consumer, WAIT_LIMIT_MS));
    ck_assert(zjms_consumer_missed_unknown(consumer));
}

TEST_EACH(zjms_recv_prints_a_dead_publishers_gap_once, 2)
{
    hosts_configure_home(NULL);
    process_t *receiver =
        process_start("exec zjms-recv topic:t --count 2 --ready-file ready %s", _i ? "--exec cat --jobs 2" : "");
    WAIT_UNTIL(access("ready", F_OK) == 0);
    process_t *publisher = process_start("exec zjms-send topic:t");
    process_write(publisher, "a\n");
    process_await_output(receiver, "a");

    process_kill(publisher);

    process_await_errors(receiver, "missed an unknown number");
    output_of("zjms-send topic:t b");
    const char *errors = process_errors(assert_exit(receiver, 0));
    ck_assert_str_eq(strchr(errors, '\n'), "\n");
}
