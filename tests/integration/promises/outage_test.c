/* A dispatcher that is absent, killed, paused or cut off, and a client that is paused. */
#include <stdio.h>
#include <stdlib.h>

#include "support/calls.h"
#include "support/child.h"
#include "support/intercept.h"

/* Far above the short timeouts that these tests set, and below the others of a test's home. */
enum { ON_TIME_MS = WAIT_LIMIT_MS / 2 };

/* F12 */
TEST(with_no_dispatcher_a_queue_says_how_to_start_one_and_close_is_clean)
{
    hosts_configure_one("connect_timeout = 100ms\n");
    test_receiver_t receiver = open_receiver(ROUTE_LIVE, ZJMS_AUTO_ACKNOWLEDGE);
    task_t *waiting = start_blocked(call_receive, receiver.consumer);
    zjms_destination_t *queue;
    zjms_producer_t *producer;
    assert_ok(zjms_destination_new_queue("q", &queue));
    int64_t start_ms = clock_boot_ms();

    assert_err(zjms_producer_new(open_session(receiver.connection, ZJMS_AUTO_ACKNOWLEDGE), OWN(queue), &producer),
               ZJMS_ENODISPATCHER);

    assert_contains(zjms_error_detail(), "zjms-dispatcher");
    assert_ok(zjms_connection_close(receiver.connection));
    assert_err(task_finish(waiting), ZJMS_ECLOSED);
    ck_assert_int_lt(clock_boot_ms() - start_ms, ON_TIME_MS);
}

enum { PENDING_NON_PERSISTENT, PENDING_ASYNCHRONOUS, PENDING_BLOCKING, PENDING_KINDS };

/* F12 */
TEST_EACH(close_returns_on_time_wakes_everyone_and_reports_what_is_unconfirmed, 2 * PENDING_KINDS)
{
    test_home_t *home = hosts_configure_one("close_timeout = 300ms\nsend_timeout = 1m\nconnect_timeout = 1m\n");
    test_receiver_t receiver = open_receiver(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE);
    zjms_session_t *sending = open_session(receiver.connection, ZJMS_AUTO_ACKNOWLEDGE);
    zjms_producer_t *producer = open_producer(sending, queue_named("out"));
    send_words(producer, "confirmed");
    task_t *waiting = start_blocked(call_receive, receiver.consumer), *blocked = NULL;
    process_pause(test_dispatcher(home));
    if (_i / 2 == PENDING_NON_PERSISTENT) {
        assert_ok(zjms_producer_set_delivery_mode(producer, ZJMS_NON_PERSISTENT));
        send_words(producer, "a b c");
    } else if (_i / 2 == PENDING_ASYNCHRONOUS) {
        assert_ok(zjms_producer_send_async(producer, text_message("a"), note_completion, NULL));
    } else {
        blocked = start_blocked(call_send, producer);
    }
    if (_i % 2)
        test_dispatcher_kill(home);
    int64_t start_ms = clock_boot_ms();

    zjms_err_t err = zjms_connection_close(receiver.connection);

    ck_assert_int_lt(clock_boot_ms() - start_ms, ON_TIME_MS);
    if (_i / 2 == PENDING_NON_PERSISTENT)
        assert_err(err, ZJMS_EINDOUBT);
    else if (_i / 2 == PENDING_ASYNCHRONOUS)
        ck_assert_str_eq(notes(), zjms_strerror(ZJMS_EINDOUBT));
    else
        assert_err(task_finish(blocked), ZJMS_EINDOUBT);
    assert_err(task_finish(waiting), ZJMS_ECLOSED);
}

TEST(a_poll_and_a_timed_receive_return_while_the_dispatcher_is_paused)
{
    test_home_t *home = hosts_configure_one(NULL);
    zjms_consumer_t *consumer = open_receiver(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE).consumer;
    process_pause(test_dispatcher(home));
    int64_t start_ms = clock_boot_ms();
    zjms_message_t *message;
    assert_err(zjms_consumer_receive(consumer, ZJMS_NO_WAIT, &message), ZJMS_ETIMEDOUT);
    assert_err(zjms_consumer_receive(consumer, 100, &message), ZJMS_ETIMEDOUT);
    ck_assert_int_lt(clock_boot_ms() - start_ms, ON_TIME_MS);
    process_resume(test_dispatcher(home));
    expect_no_more(open_sender(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE).producer, consumer);
}

TEST_EACH(an_acknowledgement_after_a_restart_is_truthful, 2 * LASTING_ROUTES)
{
    route_t route = _i / 2;
    test_home_t *home = hosts_configure_one(NULL);
    test_receiver_t receiver = open_receiver(route, ZJMS_CLIENT_ACKNOWLEDGE);
    zjms_producer_t *producer = open_sender(route, ZJMS_AUTO_ACKNOWLEDGE).producer;
    send_words(producer, "a b");
    expect_words(receiver.consumer, "a");
    if (_i % 2)
        test_dispatcher_stop(home);
    else
        test_dispatcher_kill(home);
    task_t *acknowledging = start_blocked(call_session_acknowledge, receiver.session);
    test_dispatcher_start(home);

    assert_ok(task_finish(acknowledging));

    expect_words(reopen_receiver(route, receiver).consumer, "b");
}

TEST(thousands_of_messages_of_unlike_sizes_can_be_acknowledged_after_a_crash)
{
    enum { COUNT = 1500 };
    test_home_t *home = hosts_configure_one(NULL);
    test_receiver_t receiver = open_receiver(ROUTE_QUEUE, ZJMS_CLIENT_ACKNOWLEDGE);
    zjms_producer_t *producer = open_sender(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE).producer;
    for (int i = 0; i < COUNT; i++)
        send_words(producer, i % 2 ? "short" : "rather-longer");
    for (int i = 0; i < COUNT; i++)
        receive(receiver.consumer);
    test_dispatcher_crash(home);

    assert_ok(zjms_session_acknowledge(receiver.session));

    ck_assert_int_eq(route_figure(ROUTE_QUEUE, "bytes"), 0);
    expect_no_more(producer, receiver.consumer);
}

/* For a pause alone, since a busy machine could not do the work around it so quickly. */
static void shorten_every_timeout(zjms_connection_t *connection)
{
    setenv("ZJMS_CONNECT_TIMEOUT", "2s", 1);
    setenv("ZJMS_CLOSE_TIMEOUT", "2s", 1);
    shorten_timeout(connection, "send_timeout", "2s");
}

CHILD(commits_after_a_pause)
{
    test_receiver_t receiver = open_receiver(ROUTE_QUEUE, ZJMS_SESSION_TRANSACTED);
    expect_words(receiver.consumer, "held");
    shorten_every_timeout(receiver.connection);
    puts("received");
    child_await_parent();
    restore_timeouts(receiver.connection);
    assert_ok(zjms_session_commit(receiver.session));
}

/* F15 */
TEST(clients_and_a_dispatcher_that_are_paused_past_every_timeout_go_on)
{
    const char *longer = getenv("TEST_SILENCE_MS");
    int64_t silence_ms = longer ? strtol(longer, NULL, 10) : 2500;
    test_home_t *home = hosts_configure_one("stall_timeout = 2s\n");
    test_sender_t sender = open_sender(ROUTE_QUEUE, ZJMS_SESSION_TRANSACTED);
    send_words(sender.producer, "held");
    assert_ok(zjms_session_commit(sender.session));
    process_t *paused = child_start(commits_after_a_pause, NULL);
    process_await_output(paused, "received");
    process_pause(paused);
    send_words(sender.producer, "open");
    test_receiver_t silent = open_receiver(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE);
    test_receiver_t subscriber = open_receiver(ROUTE_LIVE, ZJMS_AUTO_ACKNOWLEDGE);
    test_sender_t publisher = open_sender(ROUTE_LIVE, ZJMS_AUTO_ACKNOWLEDGE);
    expect_no_more(publisher.producer, subscriber.consumer);
    zjms_connection_t *connections[] = {sender.connection, silent.connection, subscriber.connection,
                                        publisher.connection};
    for (size_t i = 0; i < COUNT_OF(connections); i++)
        shorten_every_timeout(connections[i]);

    let_time_pass(silence_ms);
    process_pause(test_dispatcher(home));
    let_time_pass(silence_ms);
    process_resume(test_dispatcher(home));
    process_resume(paused);

    for (size_t i = 0; i < COUNT_OF(connections); i++)
        restore_timeouts(connections[i]);
    assert_exit(paused, 0);
    assert_ok(zjms_session_commit(sender.session));
    expect_words(silent.consumer, "open");
    expect_nothing(silent.consumer);
    expect_no_more(publisher.producer, subscriber.consumer);
}

/* F22 */
TEST(a_commit_that_arrives_after_a_reconnect_leaves_the_next_transaction_untouched)
{
    test_home_t *home = hosts_configure_one(NULL);
    const zjms_destination_t *queue = route_destination(ROUTE_QUEUE);
    intercept_t *intercept = intercept_start(home);
    test_sender_t sender = open_sender(ROUTE_QUEUE, ZJMS_SESSION_TRANSACTED);
    send_words(sender.producer, "first");
    settle(sender.session);
    intercept_hold_requests(intercept);
    task_t *committing = start_blocked(call_session_commit, sender.session);
    WAIT_UNTIL(intercept_held_size(intercept) > 0);
    intercept_cut(intercept);
    assert_err(task_finish(committing), ZJMS_EROLLEDBACK);
    send_words(sender.producer, "second");
    settle(sender.session);

    intercept_release(intercept);

    ck_assert_str_eq(browse_words(queue, NULL), "");
    send_words(sender.producer, "third");
    assert_ok(zjms_session_commit(sender.session));
    ck_assert_str_eq(browse_words(queue, NULL), "second third");
}

/* F22 */
TEST(a_commit_that_lands_after_its_timeout_takes_nothing_of_the_next_transaction)
{
    test_home_t *home = hosts_configure_one(NULL);
    test_sender_t sender = open_sender(ROUTE_QUEUE, ZJMS_SESSION_TRANSACTED);
    send_words(sender.producer, "first");
    process_pause(test_dispatcher(home));
    shorten_timeout(sender.connection, "send_timeout", "1ms");
    assert_err(zjms_session_commit(sender.session), ZJMS_EINDOUBT);
    restore_timeouts(sender.connection);
    send_words(sender.producer, "second");

    process_resume(test_dispatcher(home));

    settle(sender.session);
    assert_ok(zjms_session_rollback(sender.session));
    ck_assert_str_eq(browse_words(route_destination(ROUTE_QUEUE), NULL), "first");
}

TEST_EACH(a_commit_whose_answer_was_lost_succeeds_once, 2)
{
    test_home_t *home = hosts_configure_one(NULL);
    const zjms_destination_t *out = queue_named("out");
    intercept_t *intercept = intercept_start(home);
    send_words(open_sender(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE).producer, "a b");
    test_receiver_t worker = open_receiver(ROUTE_QUEUE, ZJMS_SESSION_TRANSACTED);
    expect_words(worker.consumer, "a");
    send_words(open_producer(worker.session, out), "done");
    intercept_lose_replies(intercept);
    task_t *committing = start_blocked(call_session_commit, worker.session);
    WAIT_UNTIL(queue_figure("out", "depth") == 1);

    if (_i)
        test_dispatcher_crash(home);
    else
        intercept_cut(intercept);

    assert_ok(task_finish(committing));
    expect_words(worker.consumer, "b");
    ck_assert_str_eq(browse_words(out, NULL), "done");
}
