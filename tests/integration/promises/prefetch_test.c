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

enum { JOBS = 100, JOB_MS = 10, HEAD_START = 10 };

static atomic_int jobs_done[2];

static zjms_err_t do_job(zjms_message_t *message, void *count)
{
    ck_assert_str_eq(word_of(message), text_of(message));
    if (jobs_done[0] == HEAD_START)
        gate_wait();
    let_time_pass(JOB_MS);
    ++*(atomic_int *)count;
    return ZJMS_OK;
}

/* F6 */
TEST_EACH(a_worker_that_starts_late_gets_its_share, COMPETING_ROUTES)
{
    assert_ok(zjms_consumer_set_listener(open_receiver(_i, ZJMS_AUTO_ACKNOWLEDGE).consumer, do_job, &jobs_done[0]));
    test_sender_t sender = open_sender(_i, ZJMS_SESSION_TRANSACTED);
    send_numbered(sender.producer, NULL, 0, 0, JOBS);
    assert_ok(zjms_session_commit(sender.session));
    WAIT_UNTIL(jobs_done[0] == HEAD_START);

    assert_ok(zjms_consumer_set_listener(open_receiver(_i, ZJMS_AUTO_ACKNOWLEDGE).consumer, do_job, &jobs_done[1]));
    gate_open();

    WAIT_UNTIL(jobs_done[0] + jobs_done[1] == JOBS);
    ck_assert_int_ge(jobs_done[0], HEAD_START + JOBS / 5);
    ck_assert_int_ge(jobs_done[1], JOBS / 5);
}

/* F3 */
TEST_EACH(a_killed_workers_message_goes_to_another_and_a_slow_one_keeps_its_own, COMPETING_ROUTES)
{
    /* The promise is a second; the rest is for a loaded machine. */
    enum { AT_MOST_MS = 4000 };
    establish_route(_i);
    send_together(_i, "slow doomed");
    process_t *slow = start_worker(_i, ZJMS_CLIENT_ACKNOWLEDGE, "slow");
    process_t *doomed = start_worker(_i, ZJMS_CLIENT_ACKNOWLEDGE, "doomed");
    zjms_consumer_t *survivor = open_receiver(_i, ZJMS_AUTO_ACKNOWLEDGE).consumer;
    task_t *waiting = start_blocked(call_receive, survivor);

    int64_t killed_ms = clock_boot_ms();
    process_kill(doomed);

    assert_ok(task_finish(waiting));
    ck_assert_int_lt(clock_boot_ms() - killed_ms, AT_MOST_MS);
    expect_notes("doomed:2");
    expect_nothing(survivor);
    assert_exit(slow, 0);
    expect_nothing(survivor);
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
