/* A link that has carried a few frames carries the short ones through shared memory. Nothing else may change. */
#include "link/shm/ring.h"
#include "support/calls.h"
#include "support/child.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { FRAMES_FOR_A_RING = 20 };

static long rings_of(pid_t pid)
{
    return strtol(output_of("grep -c memfd:zjms-ring /proc/%d/maps || true", (int)pid), NULL, 10);
}

static long rings_of_dispatcher(test_home_t *home)
{
    return rings_of(process_pid(test_dispatcher(home)));
}

static test_home_t *start_home(const char *settings)
{
    unsetenv("ZJMS_SHARED_MEMORY");
    return hosts_configure_one(settings);
}

static test_sender_t open_busy_sender(void)
{
    test_sender_t sender = open_sender(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE);
    zjms_producer_t *producer = open_producer(sender.session, queue_named("earlier"));
    for (int i = 0; i < FRAMES_FOR_A_RING; i++)
        send_words(producer, "early");
    return sender;
}

static test_sender_t open_sender_with_rings(void)
{
    test_sender_t sender = open_busy_sender();
    ck_assert_int_eq(rings_of(getpid()), 2);
    return sender;
}

TEST(a_send_that_waits_in_the_ring_succeeds_once_across_a_crash)
{
    test_home_t *home = start_home("send_timeout = forever\nconnect_timeout = 1m\n");
    test_sender_t sender = open_sender_with_rings();
    process_pause(test_dispatcher(home));
    task_t *sending = start_blocked(call_send, sender.producer);

    test_dispatcher_crash(home);

    assert_ok(task_finish(sending));
    ck_assert_str_eq(browse_words(route_destination(ROUTE_QUEUE), NULL), "sent");
}

TEST(close_ends_a_wait_on_the_ring)
{
    test_home_t *home = start_home("send_timeout = forever\nclose_timeout = 300ms\n");
    test_sender_t sender = open_sender_with_rings();
    process_pause(test_dispatcher(home));
    task_t *sending = start_blocked(call_send, sender.producer);

    zjms_connection_close(sender.connection);

    assert_err(task_finish(sending), ZJMS_EINDOUBT);
    process_resume(test_dispatcher(home));
    WAIT_UNTIL(rings_of_dispatcher(home) == 0);
}

TEST(a_wait_on_the_ring_ends_by_its_timeout_and_the_late_reply_confirms_nothing_else)
{
    test_home_t *home = start_home(NULL);
    test_sender_t sender = open_sender_with_rings();
    send_words(sender.producer, "a");
    assert_ok(zjms_producer_set_send_timeout(sender.producer, 100));
    process_pause(test_dispatcher(home));

    assert_err(zjms_producer_send(sender.producer, text_message("b")), ZJMS_EINDOUBT);

    assert_ok(zjms_producer_set_send_timeout(sender.producer, ZJMS_FOREVER));
    task_t *sending = start_blocked(call_send, sender.producer);
    process_resume(test_dispatcher(home));
    assert_ok(task_finish(sending));
    test_dispatcher_crash(home);
    ck_assert_str_eq(browse_words(route_destination(ROUTE_QUEUE), NULL), "a b sent");
}

enum { SENDERS = 4, EACH = 300 };

typedef struct {
    zjms_producer_t *producer;
    tally_t *tally;
    int stream;
} stream_t;

static zjms_err_t send_stream(void *argument)
{
    const stream_t *stream = argument;
    send_numbered(stream->producer, stream->tally, stream->stream, 0, EACH);
    return ZJMS_OK;
}

TEST(threads_that_share_a_ring_with_a_consumer_each_get_their_own_replies)
{
    start_home("send_timeout = 1m\n");
    test_receiver_t receiver = open_receiver(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE);
    tally_t *tally = open_tally();
    stream_t streams[SENDERS];
    task_t *tasks[SENDERS];
    for (int i = 0; i < SENDERS; i++) {
        zjms_session_t *session = open_session(receiver.connection, ZJMS_AUTO_ACKNOWLEDGE);
        streams[i] = (stream_t){open_producer(session, route_destination(ROUTE_QUEUE)), tally, i};
        tasks[i] = task_start(send_stream, &streams[i]);
    }

    receive_numbered(receiver.consumer, tally, 0, (int64_t)SENDERS * EACH);

    for (int i = 0; i < SENDERS; i++)
        assert_ok(task_finish(tasks[i]));
    assert_tally(tally, 0);
    ck_assert_int_ge(rings_of(getpid()), 2);
}

/* Send and receive one at a time, so that each message has a frame of its own. */
static void exchange_frames(zjms_producer_t *producer, zjms_consumer_t *consumer)
{
    for (int i = 0; i < FRAMES_FOR_A_RING; i++) {
        send_words(producer, "early");
        expect_words(consumer, "early");
    }
}

static zjms_producer_t *open_quick_producer(test_sender_t sender)
{
    assert_ok(zjms_producer_set_delivery_mode(sender.producer, ZJMS_NON_PERSISTENT));
    return sender.producer;
}

TEST_EACH(short_and_long_messages_keep_their_order, 2)
{
    enum { COUNT = 600, LONGEST = 12000 };
    route_t route = _i ? ROUTE_LIVE : ROUTE_QUEUE;
    start_home(NULL);
    test_receiver_t receiver = open_receiver(route, ZJMS_AUTO_ACKNOWLEDGE);
    test_sender_t sender = open_sender(route, ZJMS_AUTO_ACKNOWLEDGE);
    exchange_frames(open_quick_producer(sender), receiver.consumer);
    ck_assert_int_ge(rings_of(getpid()), 2);
    static char text[LONGEST + 1];
    memset(text, 'x', LONGEST);

    zjms_consumer_t *idle = open_consumer(sender.session, topic_named("idle"), NULL);
    unsigned seed = 1;
    for (int i = 0; i < COUNT; i++) {
        send_words(sender.producer, text + LONGEST - 1 - rand_r(&seed) % (i % 3 ? 100 : LONGEST));
        /* A poll sends what is batched. */
        expect_nothing(idle);
    }

    seed = 1;
    for (int i = 0; i < COUNT; i++)
        ck_assert_uint_eq(strlen(text_of(receive(receiver.consumer))),
                          1 + (size_t)(rand_r(&seed) % (i % 3 ? 100 : LONGEST)));
}

TEST_EACH(a_link_has_no_ring_unless_both_ends_allow_it, 2)
{
    setenv("ZJMS_SHARED_MEMORY", _i ? "false" : "true", 1);
    test_home_t *home = hosts_configure_one(NULL);
    /* The clients' settings have been read, and the dispatcher has yet to start. */
    setenv("ZJMS_SHARED_MEMORY", _i ? "true" : "false", 1);
    test_receiver_t receiver = open_receiver(ROUTE_LIVE, ZJMS_AUTO_ACKNOWLEDGE);

    open_busy_sender();
    exchange_frames(open_sender(ROUTE_LIVE, ZJMS_AUTO_ACKNOWLEDGE).producer, receiver.consumer);

    ck_assert_int_eq(rings_of_dispatcher(home), 0);
    if (_i)
        ck_assert_int_eq(rings_of(getpid()), 0);
}

/* A port that is missing refuses an offer as a full one does, and Linux queues only ten at a port by default. */
TEST_EACH(a_link_whose_offer_was_refused_offers_again, 2)
{
    route_t route = _i ? ROUTE_LIVE : ROUTE_QUEUE;
    const char *home = test_home_path(start_home(NULL));
    test_receiver_t receiver = open_receiver(route, ZJMS_AUTO_ACKNOWLEDGE);
    const char *port = output_of("printf %%s '%s'/%s.offers", home, _i ? "live/*" : "dispatcher");
    const char *hidden = test_format("%s/hidden", home);
    ck_assert_int_eq(rename(port, hidden), 0);
    zjms_producer_t *producer = open_quick_producer(open_sender(route, ZJMS_AUTO_ACKNOWLEDGE));
    exchange_frames(producer, receiver.consumer);
    long rings = rings_of(getpid());

    ck_assert_int_eq(rename(hidden, port), 0);

    WAIT_UNTIL((exchange_frames(producer, receiver.consumer), rings_of(getpid()) >= rings + 2));
}

CHILD(publish_a_word_for_each_line)
{
    test_sender_t sender = open_sender(ROUTE_LIVE, ZJMS_AUTO_ACKNOWLEDGE);
    zjms_consumer_t *idle = open_consumer(sender.session, topic_named("idle"), NULL);
    for (int i = 0; child_await_parent(); i++) {
        send_words(sender.producer, test_format("%d", i));
        expect_nothing(idle);
        printf("sent %d\n", i);
        fflush(stdout);
    }
}

TEST(a_killed_publisher_leaves_what_was_in_its_ring_and_no_memory)
{
    start_home(NULL);
    test_receiver_t receiver = open_receiver(ROUTE_LIVE, ZJMS_AUTO_ACKNOWLEDGE);
    process_t *publisher = child_start(publish_a_word_for_each_line, "");
    for (int i = 0; i < FRAMES_FOR_A_RING; i++) {
        process_write(publisher, "\n");
        expect_words(receiver.consumer, test_format("%d", i));
    }
    ck_assert_int_eq(rings_of(getpid()), 1);
    process_write(publisher, "\n\n");
    process_await_output(publisher, "sent 21\n");

    process_kill(publisher);

    expect_words(receiver.consumer, "20 21");
    WAIT_UNTIL(rings_of(getpid()) == 0);
}

CHILD(receive_early_words_and_then_numbers)
{
    test_receiver_t receiver = open_receiver(ROUTE_LIVE, ZJMS_AUTO_ACKNOWLEDGE);
    for (int i = 0; i <= FRAMES_FOR_A_RING; i++) {
        printf("awaiting %d\n", i);
        fflush(stdout);
        expect_words(receiver.consumer, "early");
    }
    for (int i = 0; i < EACH; i++)
        expect_words(receiver.consumer, test_format("%0100d", i));
}

TEST(a_stopped_subscriber_whose_ring_fills_blocks_nobody_and_misses_nothing)
{
    start_home("stall_timeout = forever\n");
    process_t *subscriber = child_start(receive_early_words_and_then_numbers, "");
    test_sender_t sender = open_sender(ROUTE_LIVE, ZJMS_AUTO_ACKNOWLEDGE);
    zjms_consumer_t *idle = open_consumer(sender.session, topic_named("idle"), NULL);
    for (int i = 0; i <= FRAMES_FOR_A_RING; i++) {
        process_await_output(subscriber, test_format("awaiting %d\n", i));
        send_words(sender.producer, "early");
    }
    ck_assert_int_eq(rings_of(process_pid(subscriber)), 1);
    process_pause(subscriber);

    for (int i = 0; i < EACH; i++) {
        send_words(sender.producer, test_format("%0100d", i));
        expect_nothing(idle);
    }

    process_resume(subscriber);
    assert_exit(subscriber, 0);
}

/* Say that far more has been written to each ring than it can hold. */
static void damage_rings(void)
{
    const char *lines = output_of("grep memfd:zjms-ring /proc/%d/maps", (int)getpid());
    for (; *lines; lines = strchr(lines, '\n') + 1) {
        ring_t *ring = (ring_t *)(uintptr_t)strtoull(lines, NULL, 16); // NOLINT(performance-no-int-to-ptr)
        ring->written += 2 * RING_CAPACITY;
    }
}

TEST(a_damaged_ring_ends_the_link_and_the_send_still_succeeds_once)
{
    test_home_t *home = start_home("send_timeout = forever\nconnect_timeout = 1m\n");
    test_sender_t sender = open_sender_with_rings();
    send_words(sender.producer, "a");
    process_pause(test_dispatcher(home));
    task_t *sending = start_blocked(call_send, sender.producer);

    damage_rings();
    process_resume(test_dispatcher(home));

    assert_ok(task_finish(sending));
    ck_assert_str_eq(browse_words(route_destination(ROUTE_QUEUE), NULL), "a sent");
}
