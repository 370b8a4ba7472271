/* Live topics with subscribers that are slow, stopped or dead: nothing is dropped silently, and nobody else suffers. */
#include "config.h"

#include <inttypes.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "support/child.h"
#include "support/jms.h"
#include "support/threads.h"

/* A buffer holds a few hundred of these. */
enum { BODY_SIZE = 16 * 1024, MANY = 1000 };

static zjms_err_t send_large(zjms_producer_t *producer, int64_t number)
{
    char body[BODY_SIZE] = "";
    memcpy(body, &number, sizeof number);
    zjms_message_t *message;
    zjms_err_t err = zjms_message_new_bytes(body, sizeof body, &message);
    if (err == ZJMS_OK)
        err = zjms_producer_send(producer, message);
    zjms_message_destroy(&message);
    return err;
}

static zjms_err_t send_many(void *producer)
{
    zjms_err_t err = ZJMS_OK;
    for (int64_t number = 0; err == ZJMS_OK && number < MANY; number++)
        err = send_large(producer, number);
    return err;
}

typedef struct {
    int64_t received;
    int64_t next; /* the number that follows the last one received */
} progress_t;

/* Each message must be the one that the gap before it leads to. */
static void receive_in_place(zjms_consumer_t *consumer, progress_t *progress, int64_t timeout_ms)
{
    zjms_message_t *message;
    if (zjms_consumer_receive(consumer, timeout_ms, &message) != ZJMS_OK)
        return;
    const void *body;
    size_t size;
    int64_t number;
    assert_ok(zjms_message_get_bytes(message, &body, &size));
    memcpy(&number, body, sizeof number);
    ck_assert_int_eq(number, progress->next + (int64_t)zjms_message_missed(message));
    ck_assert(!zjms_message_missed_unknown(message));
    progress->next = number + 1;
    progress->received++;
    zjms_message_destroy(&message);
}

/* Receive until every one of `published` is received or missed, and give how many were missed. */
static int64_t account_for(zjms_consumer_t *consumer, progress_t *progress, int64_t published)
{
    int64_t deadline_ms = clock_boot_ms() + WAIT_LIMIT_MS;
    while (progress->received + (int64_t)zjms_consumer_missed(consumer) < published && clock_boot_ms() < deadline_ms)
        receive_in_place(consumer, progress, 20);
    ck_assert_int_eq(progress->received + (int64_t)zjms_consumer_missed(consumer), published);
    return published - progress->received;
}

static int64_t fill(zjms_producer_t *producer)
{
    int64_t count = 0;
    assert_ok(zjms_producer_set_send_timeout(producer, ZJMS_NO_WAIT));
    while (send_large(producer, count) == ZJMS_OK)
        ck_assert_int_lt(++count, MANY);
    assert_ok(zjms_producer_set_send_timeout(producer, ZJMS_FOREVER));
    return count;
}

TEST(a_slow_subscriber_slows_its_publisher_and_misses_nothing)
{
    hosts_configure("stall_timeout = 1s\n");
    zjms_consumer_t *consumer = open_receiver(ROUTE_LIVE, ZJMS_AUTO_ACKNOWLEDGE).consumer;
    task_t *publisher = task_start(send_many, open_sender(ROUTE_LIVE, ZJMS_AUTO_ACKNOWLEDGE).producer);
    /* For longer than the stall timeout it takes far too little to empty its buffer. */
    progress_t progress = {0};
    int64_t longest_pause_ms = 0;
    bool was_held_back = false;
    while (progress.received + (int64_t)zjms_consumer_missed(consumer) < MANY) {
        int64_t before_ms = clock_boot_ms();
        receive_in_place(consumer, &progress, 100);
        if (progress.received <= 40) {
            let_time_pass(30);
            was_held_back = !task_is_done(publisher);
        }
        longest_pause_ms = MAX(longest_pause_ms, clock_boot_ms() - before_ms);
    }
    assert_ok(task_finish(publisher));
    if (progress.received < MANY && longest_pause_ms > 150)
        test_skip("this machine was so busy that the subscriber really did stall");
    ck_assert_msg(was_held_back, "it was not held back: %" PRId64 " came, with pauses of up to %" PRId64 " ms",
                  progress.received, longest_pause_ms);
    ck_assert_int_eq(progress.received, MANY);
}

TEST(a_send_that_finds_no_room_in_time_fails_as_full_and_is_not_a_gap)
{
    hosts_configure("stall_timeout = forever\n");
    zjms_consumer_t *consumer = open_receiver(ROUTE_LIVE, ZJMS_AUTO_ACKNOWLEDGE).consumer;
    zjms_producer_t *producer = open_sender(ROUTE_LIVE, ZJMS_AUTO_ACKNOWLEDGE).producer;
    int64_t count = fill(producer);
    assert_ok(zjms_producer_set_send_timeout(producer, 20));
    assert_err(send_large(producer, -1), ZJMS_EFULL);
    assert_contains(zjms_error_detail(),
                    hosts_use_network() ? "not keeping up" : test_format("process %d", (int)getpid()));

    progress_t progress = {0};
    account_for(consumer, &progress, count);
    assert_ok(zjms_producer_set_send_timeout(producer, WAIT_LIMIT_MS));
    assert_ok(send_large(producer, count));
    ck_assert_int_eq(account_for(consumer, &progress, count + 1), 0);
}

TEST(a_subscriber_that_drops_never_holds_a_publisher_back)
{
    hosts_configure("stall_timeout = forever\n");
    zjms_session_t *session = open_session_on(RECEIVING_SIDE, ZJMS_AUTO_ACKNOWLEDGE);
    assert_ok(zjms_session_set_on_slow(session, ZJMS_ON_SLOW_DROP));
    zjms_consumer_t *consumer = route_consumer(ROUTE_LIVE, session, NULL);
    zjms_producer_t *producer = open_sender(ROUTE_LIVE, ZJMS_AUTO_ACKNOWLEDGE).producer;
    assert_ok(zjms_producer_set_send_timeout(producer, ZJMS_NO_WAIT));
    assert_ok(send_many(producer));

    progress_t progress = {0};
    int64_t missed = account_for(consumer, &progress, MANY);
    ck_assert_int_gt(missed, 0);
    assert_ok(send_large(producer, MANY));
    ck_assert_int_eq(account_for(consumer, &progress, MANY + 1), missed);
}

TEST(a_full_subscriber_blocks_neither_other_topics_nor_other_sessions)
{
    hosts_configure("stall_timeout = forever\n");
    test_receiver_t slow = open_receiver(ROUTE_LIVE, ZJMS_AUTO_ACKNOWLEDGE);
    zjms_consumer_t *other = open_consumer(slow.session, topic_named("other"), NULL);
    test_sender_t sender = open_sender(ROUTE_LIVE, ZJMS_AUTO_ACKNOWLEDGE);
    fill(sender.producer);
    task_t *blocked = task_start(send_many, sender.producer);
    task_await_blocked(blocked);

    send_words(open_producer(open_session(sender.connection, ZJMS_AUTO_ACKNOWLEDGE), topic_named("other")), "through");
    expect_words(other, "through");

    assert_ok(zjms_producer_close(sender.producer));
    assert_err(task_finish(blocked), ZJMS_ECLOSED);
}

/* The argument is how many will be published. */
CHILD(subscribe_and_account)
{
    zjms_consumer_t *consumer = open_receiver(ROUTE_LIVE, ZJMS_AUTO_ACKNOWLEDGE).consumer;
    progress_t progress = {0};
    puts("ready");
    fflush(stdout);
    while (child_await_parent()) {
        receive_in_place(consumer, &progress, WAIT_LIMIT_MS);
        puts("received");
        fflush(stdout);
    }
    printf("missed %" PRId64 "\n", account_for(consumer, &progress, strtoll(argument, NULL, 10)));
}

static process_t *start_subscriber(int published)
{
    process_t *subscriber = child_start(subscribe_and_account, test_format("%d", published));
    process_await_output(subscriber, "ready");
    return subscriber;
}

/* It is stopped before or after its first message, and goes on before or after the publisher has closed. */
TEST_EACH(F5_a_stopped_subscriber_costs_a_healthy_one_nothing_and_is_told_what_it_missed, 4)
{
    enum { COUNT = 2500 };
    bool stops_at_once = _i & 1;
    bool outlasts_publisher = _i & 2;
    hosts_configure_one("stall_timeout = 500ms\nheartbeat_timeout = 2m\n");
    process_t *stopped = start_subscriber(COUNT);
    zjms_consumer_t *healthy = open_receiver(ROUTE_LIVE, ZJMS_AUTO_ACKNOWLEDGE).consumer;
    test_sender_t sender = open_sender(ROUTE_LIVE, ZJMS_AUTO_ACKNOWLEDGE);

    progress_t progress = {0};
    for (int64_t number = 0; number < COUNT; number++) {
        if (number == 1 && !stops_at_once) {
            process_write(stopped, "\n");
            process_await_output(stopped, "received");
        }
        if (number == (stops_at_once ? 0 : 1))
            process_pause(stopped);
        assert_ok(send_large(sender.producer, number));
        if (number % 50 == 0)
            account_for(healthy, &progress, number + 1);
    }
    ck_assert_int_eq(account_for(healthy, &progress, COUNT), 0);
#ifdef HAVE_MALLINFO2
    struct mallinfo2 heap = mallinfo2();
    ck_assert_uint_lt(heap.uordblks + heap.hblkhd, COUNT * BODY_SIZE / 3);
#endif

    if (outlasts_publisher)
        assert_ok(zjms_connection_close(sender.connection));
    process_resume(stopped);
    assert_contains(process_output(assert_exit(stopped, 0)), "missed ");
    ck_assert_ptr_null(strstr(process_output(stopped), "missed 0"));
}

TEST(a_full_subscriber_that_is_killed_frees_its_publisher_whatever_the_stall_timeout)
{
    hosts_configure_one("stall_timeout = forever\n");
    process_t *subscriber = start_subscriber(0);
    test_sender_t sender = open_sender(ROUTE_LIVE, ZJMS_AUTO_ACKNOWLEDGE);
    fill(sender.producer);
    task_t *blocked = task_start(send_many, sender.producer);
    task_await_blocked(blocked);

    process_kill(subscriber);

    assert_ok(task_finish(blocked));
    assert_ok(zjms_connection_close(sender.connection));
}

TEST(a_stopped_subscriber_casts_no_doubt_on_a_session_that_never_published_to_it)
{
    if (hosts_use_network())
        test_skip("a network publisher is confirmed by its dispatcher");
    hosts_configure_one("topic.stopped.stall_timeout = forever\n");
    process_t *stopped = process_start("zjms-recv topic:stopped --ready-file ready");
    WAIT_UNTIL(access("ready", F_OK) == 0);
    process_pause(stopped);
    test_receiver_t receiver = open_receiver(ROUTE_LIVE, ZJMS_AUTO_ACKNOWLEDGE);
    test_sender_t innocent = open_sender(ROUTE_LIVE, ZJMS_AUTO_ACKNOWLEDGE);
    zjms_session_t *unlucky = open_session(innocent.connection, ZJMS_AUTO_ACKNOWLEDGE);
    send_words(open_producer(unlucky, topic_named("stopped")), "unheard");
    send_words(innocent.producer, "heard");

    shorten_timeout(innocent.connection, "send_timeout", "1ms");
    assert_err(zjms_session_flush(unlucky, NULL), ZJMS_EINDOUBT);
    restore_timeouts(innocent.connection);
    assert_ok(zjms_session_close(innocent.session));

    expect_words(receiver.consumer, "heard");
    shorten_timeout(innocent.connection, "close_timeout", "1s");
    assert_err(zjms_connection_close(innocent.connection), ZJMS_EINDOUBT);
    assert_contains(zjms_error_detail(), test_format("process %d", (int)process_pid(stopped)));
}

static const char *send_command(const char *variables)
{
    return test_format("%s ZJMS_HOME=%s zjms-send topic:" ROUTE_NAME, variables,
                       quoted(test_home_path(home_of(SENDING_SIDE))));
}

/* Under block and drop, on one host and between two. */
TEST_EACH(a_stopped_subscriber_is_waited_for_once_fails_no_send_and_learns_what_was_sent, 4)
{
    if (hosts_use_network())
        test_skip("the relay takes the messages for a stopped network client");
    enum { LATER_SENDS = 2, LONG_STALL_MS = 4000 };
    bool drops = _i & 1;
    setenv("TEST_HOSTS", _i & 2 ? "3" : "1", 1);
    hosts_configure(drops ? "on_slow = drop\nstall_timeout = forever\n"
                          : test_format("stall_timeout = %dms\n", LONG_STALL_MS));
    route_destination(ROUTE_LIVE);
    process_t *stopped =
        drops ? process_start("ZJMS_HOME=%s zjms-recv topic:" ROUTE_NAME " --count %d --ready-file ready",
                              quoted(test_home_path(home_of(RECEIVING_SIDE))), 1 + LATER_SENDS)
              : start_subscriber(1 + LATER_SENDS);
    WAIT_UNTIL(!drops || access("ready", F_OK) == 0);
    process_pause(stopped);

    output_of("%s first", send_command(""));
    /* A send that waited out the stall timeout again would pass this deadline, and fail. */
    for (int i = 0; i < LATER_SENDS; i++)
        output_of("%s later", send_command("ZJMS_CLOSE_TIMEOUT=1900ms ZJMS_SEND_TIMEOUT=1900ms"));

    process_resume(stopped);
    assert_contains(process_output(assert_exit(stopped, 0)),
                    drops ? "first\nlater\nlater\n" : test_format("missed %d", 1 + LATER_SENDS));
}

TEST(a_stopped_subscriber_that_conflates_fails_no_send)
{
    hosts_configure_one("on_slow = conflate\nstall_timeout = forever\n");
    process_t *stopped = process_start("zjms-recv topic:" ROUTE_NAME " --count 1 --ready-file ready");
    WAIT_UNTIL(access("ready", F_OK) == 0);
    process_pause(stopped);

    output_of("%s new", send_command(""));

    process_resume(stopped);
    ck_assert_str_eq(process_output(assert_exit(stopped, 0)), "new\n");
}

TEST(a_subscriber_that_is_back_is_waited_for_again)
{
    hosts_configure_one("stall_timeout = 1m\n");
    process_t *subscriber = process_start("zjms-recv topic:" ROUTE_NAME " --ready-file ready");
    WAIT_UNTIL(access("ready", F_OK) == 0);
    process_pause(subscriber);
    output_of("%s skipped", send_command("ZJMS_STALL_TIMEOUT=1s"));
    output_of("ls home/live/*.silent");

    process_resume(subscriber);
    WAIT_UNTIL(process_wait(process_run("ls home/live/*.silent")) != 0);

    output_of("%s heard", send_command(""));
    process_await_output(subscriber, "heard");
}
