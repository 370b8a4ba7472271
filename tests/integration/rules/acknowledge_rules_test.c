/* The rules of JMS on acknowledgement and redelivery. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "integration/rules/arrival.h"
#include "support/calls.h"
#include "support/child.h"

/* ACK-1 */
TEST_EACH(auto_mode_acknowledges_as_receive_returns, LASTING_ROUTES)
{
    establish_route(_i);
    zjms_producer_t *producer = open_sender(_i, ZJMS_AUTO_ACKNOWLEDGE).producer;
    send_words(producer, "a b c");

    kill_worker(start_worker(_i, ZJMS_AUTO_ACKNOWLEDGE, "a b"), _i);

    zjms_consumer_t *next = open_receiver(_i, ZJMS_AUTO_ACKNOWLEDGE).consumer;
    expect_words(next, "c:~");
    expect_no_more(producer, next);
}

static zjms_err_t get_stuck_on_c(zjms_message_t *message, void *user)
{
    (void)user;
    if (strcmp(text_of(message), "c") == 0) {
        puts("stuck");
        gate_wait();
    }
    return ZJMS_OK;
}

CHILD(stuck_listener)
{
    test_receiver_t receiver = open_receiver((route_t)strtol(argument, NULL, 10), ZJMS_AUTO_ACKNOWLEDGE);
    assert_ok(zjms_consumer_set_listener(receiver.consumer, get_stuck_on_c, NULL));
    child_await_parent();
}

/* ACK-1 */
/* ACK-2 */
TEST_EACH(after_a_failure_in_auto_mode_only_the_message_in_the_listener_comes_again, LASTING_ROUTES)
{
    establish_route(_i);
    zjms_producer_t *producer = open_sender(_i, ZJMS_AUTO_ACKNOWLEDGE).producer;
    send_words(producer, "a b c d e");
    process_t *worker = child_start(stuck_listener, test_format("%d", _i));
    process_await_output(worker, "stuck");
    WAIT_UNTIL(!hosts_use_network() || route_figure(_i, "dequeued") == 2);

    kill_worker(worker, _i);

    zjms_consumer_t *next = open_receiver(_i, ZJMS_AUTO_ACKNOWLEDGE).consumer;
    expect_words(next, "c:2 d:~ e:~");
    expect_no_more(producer, next);
}

/* ACK-2 */
TEST_EACH(what_auto_mode_acknowledged_stays_so_when_client_and_dispatcher_die_together, LASTING_ROUTES)
{
    hosts_configure("resume_timeout = 100ms\n"); /* A dead network client is waited for this long. */
    establish_route(_i);
    send_words(open_sender(_i, ZJMS_AUTO_ACKNOWLEDGE).producer, "a b c d");
    process_t *worker = start_worker(_i, ZJMS_AUTO_ACKNOWLEDGE, "a b");
    process_pause(test_dispatcher(home_of(RECEIVING_SIDE)));

    process_kill(worker);
    hosts_crash();

    WAIT_UNTIL(route_figure(_i, "depth") == 2);
    expect_words(open_receiver(_i, ZJMS_AUTO_ACKNOWLEDGE).consumer, "c:~ d:~");
}

/* ACK-3 */
TEST_EACH(a_failure_in_dups_ok_mode_loses_nothing_and_marks_what_it_repeats, LASTING_ROUTES)
{
    establish_route(_i);
    send_words(open_sender(_i, ZJMS_AUTO_ACKNOWLEDGE).producer, "old old old c d");

    kill_worker(start_worker(_i, ZJMS_DUPS_OK_ACKNOWLEDGE, "old old old"), _i);

    test_receiver_t next = open_receiver(_i, ZJMS_DUPS_OK_ACKNOWLEDGE);
    const char *word;
    do
        word = word_of(receive(next.consumer));
    while (strcmp(word, "old:2") == 0);
    ck_assert_str_eq(word, hosts_use_network() && word[1] ? "c:2" : "c");
    expect_words(next.consumer, "d:~");
    expect_nothing(reopen_receiver(_i, next).consumer);
}

/* ACK-4 */
TEST_EACH(acknowledging_covers_all_that_the_session_handed_over_and_no_more, ALL_ROUTES)
{
    test_receiver_t receiver = open_receiver(_i, ZJMS_CLIENT_ACKNOWLEDGE);
    test_sender_t sender = open_sender(_i, ZJMS_AUTO_ACKNOWLEDGE);
    zjms_consumer_t *sibling = open_consumer(receiver.session, queue_named("sibling"), NULL);
    zjms_session_t *other_session = open_session(receiver.connection, ZJMS_CLIENT_ACKNOWLEDGE);
    zjms_consumer_t *stranger = open_consumer(other_session, queue_named("stranger"), NULL);
    send_words(sender.producer, "a b c d");
    send_words(open_producer(sender.session, queue_named("sibling")), "x y");
    send_words(open_producer(sender.session, queue_named("stranger")), "s");
    zjms_message_t *first = expect_words(receiver.consumer, "a");
    expect_words(receiver.consumer, "b");
    expect_words(sibling, "x");
    expect_words(stranger, "s");

    assert_ok(zjms_message_acknowledge(first));

    expect_words(receiver.consumer, "c");
    assert_ok(zjms_session_recover(receiver.session));
    assert_ok(zjms_session_recover(other_session));
    expect_words(receiver.consumer, "c:2 d");
    expect_words(sibling, "y");
    expect_words(stranger, "s:2");
}

/* ACK-5 */
TEST_EACH(acknowledge_does_nothing_in_a_transaction, ALL_ROUTES)
{
    test_receiver_t receiver = open_receiver(_i, ZJMS_SESSION_TRANSACTED);
    send_words(open_sender(_i, ZJMS_AUTO_ACKNOWLEDGE).producer, "a");
    assert_ok(zjms_message_acknowledge(expect_words(receiver.consumer, "a")));
    assert_ok(zjms_session_acknowledge(receiver.session));
    assert_ok(zjms_session_rollback(receiver.session));
    expect_words(receiver.consumer, "a:2");
}

static zjms_err_t acknowledge_then_fail_once(zjms_message_t *message, void *user)
{
    assert_ok(zjms_message_acknowledge(message));
    note_message(message, user);
    return strcmp(word_of(message), "a") == 0 ? ZJMS_EFORMAT : ZJMS_OK;
}

/* ACK-5 */
TEST_EACH(acknowledge_does_nothing_in_a_session_that_acknowledges_by_itself, 2)
{
    test_receiver_t receiver = open_receiver(ROUTE_QUEUE, _i ? ZJMS_AUTO_ACKNOWLEDGE : ZJMS_DUPS_OK_ACKNOWLEDGE);
    assert_ok(zjms_consumer_set_listener(receiver.consumer, acknowledge_then_fail_once, NULL));
    send_words(open_sender(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE).producer, "a");
    expect_notes("a a:2");
}

/* ACK-6 */
TEST_EACH(an_acknowledged_message_never_comes_again_even_after_a_crash, 4 * LASTING_ROUTES)
{
    route_t route = _i / 4;
    zjms_session_mode_t mode = _i % 4;
    test_receiver_t receiver = open_receiver(route, mode);
    zjms_producer_t *producer = open_sender(route, ZJMS_AUTO_ACKNOWLEDGE).producer;
    send_words(producer, "a b c");
    assert_ok(zjms_message_acknowledge(expect_words(receiver.consumer, "a b")));
    if (mode == ZJMS_SESSION_TRANSACTED)
        assert_ok(zjms_session_commit(receiver.session));
    report_acknowledgements(route, receiver.consumer);

    hosts_crash();
    /* A network client's close waits only two seconds for a restart, and a request for longer. */
    if (hosts_use_network())
        assert_ok(zjms_consumer_get_drained(receiver.consumer, &(bool){false}));

    zjms_consumer_t *next = reopen_receiver(route, receiver).consumer;
    expect_words(next, "c:~");
    expect_no_more(producer, next);
}

/* ACK-7 */
/* SUB-2 */
TEST_EACH(recover_starts_again_from_the_oldest_unacknowledged_message, ALL_ROUTES)
{
    test_receiver_t receiver = open_receiver(_i, ZJMS_CLIENT_ACKNOWLEDGE);
    zjms_producer_t *producer = open_sender(_i, ZJMS_AUTO_ACKNOWLEDGE).producer;
    send_words(producer, "a b c d e");
    assert_ok(zjms_message_acknowledge(expect_words(receiver.consumer, "a")));
    expect_words(receiver.consumer, "b c d");
    assert_ok(zjms_session_recover(receiver.session));
    expect_words(receiver.consumer, "b:2");
    assert_ok(zjms_session_recover(receiver.session));
    expect_words(receiver.consumer, "b:3 c:2 d:2 e");
    assert_ok(zjms_session_acknowledge(receiver.session));
    assert_ok(zjms_session_recover(receiver.session));
    expect_no_more(producer, receiver.consumer);
}

static zjms_err_t recover_once(zjms_message_t *message, void *session)
{
    note_message(message, NULL);
    if (strcmp(word_of(message), "b") == 0)
        assert_ok(zjms_session_recover(session));
    return ZJMS_OK;
}

/* ACK-7 */
TEST_EACH(a_listener_can_recover_its_own_session, 2 * ALL_ROUTES)
{
    test_receiver_t receiver = open_receiver(_i / 2, _i % 2 ? ZJMS_AUTO_ACKNOWLEDGE : ZJMS_CLIENT_ACKNOWLEDGE);
    assert_ok(zjms_consumer_set_listener(receiver.consumer, recover_once, receiver.session));
    send_words(open_sender(_i / 2, ZJMS_AUTO_ACKNOWLEDGE).producer, "a b c");
    expect_notes(_i % 2 ? "a b b:2 c" : "a b a:2 b:2 c");
}

/* ACK-8 */
TEST_EACH(what_a_failed_session_had_not_acknowledged_comes_again, 2 * LASTING_ROUTES)
{
    route_t route = _i / 2;
    establish_route(route);
    send_words(open_sender(route, ZJMS_AUTO_ACKNOWLEDGE).producer, "a b c");
    kill_worker(start_worker(route, _i % 2 ? ZJMS_SESSION_TRANSACTED : ZJMS_CLIENT_ACKNOWLEDGE, "a b"), route);
    expect_words(open_receiver(route, ZJMS_AUTO_ACKNOWLEDGE).consumer, "a:2 b:2 c:~");
}

/* ACK-9 */
TEST_EACH(the_delivery_count_is_an_int_that_starts_at_one_and_rises, ALL_ROUTES)
{
    test_receiver_t receiver = open_receiver(_i, ZJMS_SESSION_TRANSACTED);
    send_marked(open_sender(_i, ZJMS_AUTO_ACKNOWLEDGE).producer, "a", "JMSXDeliveryCount", zjms_int(7));
    for (int delivery = 1; delivery <= 4; delivery++) {
        zjms_message_t *message = receive(receiver.consumer);
        zjms_value_t count;
        bool redelivered;
        assert_ok(zjms_message_get_property(message, "JMSXDeliveryCount", ZJMS_ANY, &count));
        assert_ok(zjms_message_get_redelivered(message, &redelivered));
        ck_assert_int_eq(count.type, ZJMS_INT);
        ck_assert_int_eq(count.integer, delivery);
        ck_assert_int_eq(redelivered, delivery > 1);
        assert_ok(zjms_session_rollback(receiver.session));
    }
}

/* ACK-9 */
TEST_EACH(a_message_that_was_seen_before_a_crash_is_marked_after_it, LASTING_ROUTES)
{
    hosts_configure("resume_timeout = 100ms\n"); /* A dead network client is waited for this long. */
    establish_route(_i);
    send_words(open_sender(_i, ZJMS_AUTO_ACKNOWLEDGE).producer, "a b");
    process_t *worker = start_worker(_i, ZJMS_CLIENT_ACKNOWLEDGE, "a");
    process_pause(worker);
    hosts_crash();
    kill_worker(worker, _i);
    expect_words(open_receiver(_i, ZJMS_AUTO_ACKNOWLEDGE).consumer, "a:2 b:~");
}

/* ACK-10 */
TEST_EACH(a_redelivered_message_has_none_of_the_consumers_changes, ALL_ROUTES)
{
    test_receiver_t receiver = open_receiver(_i, ZJMS_CLIENT_ACKNOWLEDGE);
    send_marked(open_sender(_i, ZJMS_AUTO_ACKNOWLEDGE).producer, "a", "colour", zjms_string("red"));
    zjms_message_t *message = expect_words(receiver.consumer, "a");
    assert_ok(zjms_message_clear_body(message));
    assert_ok(zjms_message_set_text(message, "z"));
    assert_ok(zjms_message_clear_properties(message));
    assert_ok(zjms_message_set_property(message, "colour", zjms_string("tan")));
    assert_ok(zjms_message_set_type(message, "changed"));

    assert_ok(zjms_session_recover(receiver.session));

    const char *type;
    message = expect_words(receiver.consumer, "a:2");
    assert_ok(zjms_message_get_type(message, &type));
    ck_assert_ptr_null(type);
    ck_assert_str_eq(string_property(message, "colour"), "red");
}
