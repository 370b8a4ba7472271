/* Prefetch is invisible: it changes no message's place or count, and no worker's share. */
#include "support/calls.h"

/* Draining a backlog opens the consumer's window, so that what is sent next is prefetched. */
static test_receiver_t open_eager_receiver(route_t route, zjms_producer_t *producer)
{
    enum { WARM_UP = 500 };
    test_receiver_t receiver = open_receiver(route, ZJMS_CLIENT_ACKNOWLEDGE);
    assert_ok(zjms_producer_set_delivery_mode(producer, ZJMS_NON_PERSISTENT));
    send_numbered(producer, NULL, 0, 0, WARM_UP);
    receive_numbered(receiver.consumer, open_tally(), 0, WARM_UP);
    assert_ok(zjms_session_acknowledge(receiver.session));
    assert_ok(zjms_producer_set_delivery_mode(producer, ZJMS_PERSISTENT));
    return receiver;
}

static void send_together(route_t route, const char *words)
{
    test_sender_t sender = open_sender(route, ZJMS_SESSION_TRANSACTED);
    send_words(sender.producer, words);
    assert_ok(zjms_session_commit(sender.session));
    hosts_settle();
}

TEST_EACH(what_the_application_never_saw_keeps_its_place_and_its_count, LASTING_ROUTES)
{
    test_receiver_t receiver = open_eager_receiver(_i, open_sender(_i, ZJMS_AUTO_ACKNOWLEDGE).producer);
    send_together(_i, "a b c d");
    assert_ok(zjms_message_acknowledge(expect_words(receiver.consumer, "a")));
    ck_assert_int_eq(route_figure(_i, "depth"), 3);
    ck_assert_int_eq(route_figure(_i, "in_flight"), 0);

    receiver = reopen_receiver(_i, receiver);
    expect_words(receiver.consumer, "b");
    hosts_crash();
    expect_words(receiver.consumer, "c d");
}

TEST_EACH(a_higher_priority_overtakes_what_was_prefetched, STORED_ROUTES)
{
    zjms_producer_t *producer = open_sender(_i, ZJMS_AUTO_ACKNOWLEDGE).producer;
    test_receiver_t receiver = open_eager_receiver(_i, producer);
    send_together(_i, "a b c d");
    expect_words(receiver.consumer, "a");

    assert_ok(zjms_producer_set_priority(producer, 9));
    send_words(producer, "urgent");
    hosts_settle();

    expect_words(receiver.consumer, "urgent b c d");
}

TEST_EACH(a_busy_stopped_or_paused_worker_hoards_nothing, COMPETING_ROUTES)
{
    zjms_producer_t *producer = open_sender(_i, ZJMS_AUTO_ACKNOWLEDGE).producer;
    test_receiver_t busy = open_eager_receiver(_i, producer);
    send_together(_i, "a b c d e f");
    expect_words(busy.consumer, "a");
    test_receiver_t stopped = open_receiver(_i, ZJMS_CLIENT_ACKNOWLEDGE);
    expect_words(stopped.consumer, "b");
    assert_ok(zjms_connection_stop(stopped.connection));
    process_pause(start_worker(_i, ZJMS_CLIENT_ACKNOWLEDGE, "c"));

    zjms_consumer_t *late = open_receiver(_i, ZJMS_AUTO_ACKNOWLEDGE).consumer;

    expect_words(late, "d e f");
    expect_nothing(late);
    expect_nothing(busy.consumer);
}

enum { JOBS = 100, HEAD_START = 10, SHARED_ROUNDS = (JOBS - HEAD_START) / 2 };

/* Time is counted in jobs, so it is the same on any machine: the second worker's clock starts late. */
static atomic_int rounds[2] = {0, HEAD_START};

/* After the head start, a job ends only once the other worker has begun one in the same round. */
static zjms_err_t do_job(zjms_message_t *message, void *own_rounds)
{
    ck_assert_str_eq(word_of(message), text_of(message));
    int round = ++*(atomic_int *)own_rounds;
    WAIT_UNTIL(rounds[0] >= round && rounds[1] >= round);
    return ZJMS_OK;
}

/* F6 */
TEST_EACH(with_a_worker_that_starts_late_a_hundred_jobs_take_fifty_five_rounds, COMPETING_ROUTES)
{
    assert_ok(zjms_consumer_set_listener(open_receiver(_i, ZJMS_AUTO_ACKNOWLEDGE).consumer, do_job, &rounds[0]));
    test_sender_t sender = open_sender(_i, ZJMS_SESSION_TRANSACTED);
    send_numbered(sender.producer, NULL, 0, 0, JOBS);
    assert_ok(zjms_session_commit(sender.session));
    WAIT_UNTIL(rounds[0] > HEAD_START);

    assert_ok(zjms_consumer_set_listener(open_receiver(_i, ZJMS_AUTO_ACKNOWLEDGE).consumer, do_job, &rounds[1]));

    WAIT_UNTIL(rounds[0] + rounds[1] - HEAD_START == JOBS);
    ck_assert_int_eq(rounds[0], HEAD_START + SHARED_ROUNDS);
    ck_assert_int_eq(rounds[1], HEAD_START + SHARED_ROUNDS);
}

static int64_t time_a_takeover_ms(route_t route)
{
    send_together(route, "doomed");
    process_t *doomed = start_worker(route, ZJMS_CLIENT_ACKNOWLEDGE, "doomed");
    test_receiver_t survivor = open_receiver(route, ZJMS_AUTO_ACKNOWLEDGE);
    expect_nothing(survivor.consumer);
    int64_t killed_ms = clock_boot_ms();
    process_kill(doomed);
    expect_words(survivor.consumer, "doomed:2");
    int64_t taken_ms = clock_boot_ms();
    expect_nothing(survivor.consumer);
    assert_ok(zjms_connection_close(survivor.connection));
    return taken_ms - killed_ms;
}

/* F3 */
TEST_EACH(a_killed_workers_message_goes_to_another_and_a_slow_one_keeps_its_own, COMPETING_ROUTES)
{
    establish_route(_i);
    send_together(_i, "slow");
    process_t *slow = start_worker(_i, ZJMS_CLIENT_ACKNOWLEDGE, "slow");

    /* A loaded machine can delay one takeover, but a timeout in the product would delay them all. */
    WAIT_UNTIL(time_a_takeover_ms(_i) < 1000);

    zjms_consumer_t *last = open_receiver(_i, ZJMS_AUTO_ACKNOWLEDGE).consumer;
    assert_exit(slow, 0);
    expect_nothing(last);
}

/* F4 */
TEST(a_durable_subscriber_can_be_restarted_at_once_and_misses_nothing)
{
    enum { ROUNDS = 10 };
    establish_route(ROUTE_DURABLE);
    zjms_producer_t *producer = open_sender(ROUTE_DURABLE, ZJMS_AUTO_ACKNOWLEDGE).producer;
    for (int round = 0; round < ROUNDS; round++) {
        send_words(producer, "a b");
        process_t *worker = start_worker(ROUTE_DURABLE, ZJMS_AUTO_ACKNOWLEDGE, "a");
        assert_err(zjms_connection_set_client_id(open_connection(RECEIVING_SIDE, NULL), ROUTE_NAME), ZJMS_ECLIENTID);
        assert_contains(zjms_error_detail(), ROUTE_NAME);

        process_kill(worker);

        test_receiver_t successor = open_receiver(ROUTE_DURABLE, ZJMS_AUTO_ACKNOWLEDGE);
        send_words(producer, "c");
        expect_words(successor.consumer, "b c");
        assert_ok(zjms_connection_close(successor.connection));
    }
}
