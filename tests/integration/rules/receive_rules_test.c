/* The rules of JMS on receiving. */
#include <string.h>

#include "integration/rules/arrival.h"
#include "support/calls.h"

/* RECV-1 */
TEST_EACH(receive_can_poll_time_out_or_block, ALL_ROUTES)
{
    enum { TIMEOUT_MS = 40 };
    zjms_consumer_t *consumer = open_receiver(_i, ZJMS_AUTO_ACKNOWLEDGE).consumer;
    test_sender_t sender = open_sender(_i, ZJMS_AUTO_ACKNOWLEDGE);
    expect_nothing(consumer);
    zjms_message_t *message = text_message("overwritten");
    int64_t start_ms = clock_boot_ms();
    assert_err(zjms_consumer_receive(consumer, TIMEOUT_MS, &message), ZJMS_ETIMEDOUT);
    ck_assert_int_ge(clock_boot_ms() - start_ms, TIMEOUT_MS);
    ck_assert_ptr_null(message);

    task_t *waiting = start_blocked(call_receive, consumer);
    send_words(sender.producer, "a");
    assert_ok(task_finish(waiting));
    expect_notes("a");
}

/* RECV-1 */
TEST_EACH(a_poll_finds_a_message_that_was_already_waiting, ALL_ROUTES)
{
    zjms_consumer_t *consumer = open_receiver(_i, ZJMS_AUTO_ACKNOWLEDGE).consumer;
    test_sender_t sender = open_sender(_i, ZJMS_AUTO_ACKNOWLEDGE);
    for (int round = 0; round < 20; round++) {
        send_words(sender.producer, "a a a");
        settle(sender.session);
        int64_t since_ms = clock_boot_ms();
        for (int i = 0; i < 3; i++) {
            zjms_message_t *message;
            assert_ok(poll_since(since_ms, consumer, &message));
            ck_assert_str_eq(word_of(OWN(message)), "a");
        }
        expect_nothing(consumer);
    }
}

/* RECV-2 */
TEST_EACH(a_listener_gets_messages_until_it_is_removed, ALL_ROUTES)
{
    zjms_consumer_t *consumer = open_receiver(_i, ZJMS_AUTO_ACKNOWLEDGE).consumer;
    zjms_producer_t *producer = open_sender(_i, ZJMS_AUTO_ACKNOWLEDGE).producer;
    send_words(producer, "a");
    assert_ok(zjms_consumer_set_listener(consumer, note_message, producer));
    send_words(producer, "b");
    expect_notes("a b");
    zjms_listener_t listener;
    void *user;
    zjms_message_t *message;
    assert_ok(zjms_consumer_get_listener(consumer, &listener, &user));
    ck_assert(listener == note_message && user == producer);
    assert_err(zjms_consumer_receive(consumer, ZJMS_NO_WAIT, &message), ZJMS_ESTATE);

    assert_ok(zjms_consumer_set_listener(consumer, NULL, NULL));

    expect_no_more(producer, consumer);
    expect_notes("a b");
}

/* RECV-3 */
TEST_EACH(closing_a_consumer_wakes_its_receive, ALL_ROUTES)
{
    zjms_consumer_t *consumer = open_receiver(_i, ZJMS_AUTO_ACKNOWLEDGE).consumer;
    task_t *waiting = start_blocked(call_receive, consumer);
    assert_ok(zjms_consumer_close(consumer));
    assert_err(task_finish(waiting), ZJMS_ECLOSED);
}

/* RECV-3 */
TEST_EACH(closing_a_consumer_waits_for_its_listener, ALL_ROUTES)
{
    test_receiver_t receiver = open_receiver(_i, ZJMS_AUTO_ACKNOWLEDGE);
    assert_ok(zjms_consumer_set_listener(receiver.consumer, hold_message, NULL));
    send_words(open_sender(_i, ZJMS_AUTO_ACKNOWLEDGE).producer, "a b");
    expect_notes("in");

    expect_call_to_wait_for_gate(call_consumer_close, receiver.consumer);

    expect_notes("in out returned");
    if (_i < LASTING_ROUTES)
        expect_words(route_consumer(_i, receiver.session, NULL), "b");
}

static zjms_err_t close_own_consumer(zjms_message_t *message, void *consumer)
{
    assert_ok(zjms_consumer_close(consumer));
    return note_message(message, NULL);
}

/* RECV-4 */
TEST_EACH(a_listener_can_close_its_own_consumer_and_finish, ALL_ROUTES)
{
    test_receiver_t receiver = open_receiver(_i, ZJMS_AUTO_ACKNOWLEDGE);
    test_sender_t sender = open_sender(_i, ZJMS_AUTO_ACKNOWLEDGE);
    send_words(sender.producer, "a b");
    settle(sender.session);
    assert_ok(zjms_consumer_set_listener(receiver.consumer, close_own_consumer, receiver.consumer));
    expect_notes("a");

    zjms_consumer_t *next = reopen_receiver(_i, receiver).consumer;

    expect_notes("a");
    if (_i < LASTING_ROUTES)
        expect_words(next, "b");
    expect_no_more(sender.producer, next);
}

/* RECV-5 */
TEST_EACH(what_a_closed_consumer_handed_over_can_still_be_settled, 4 * ALL_ROUTES)
{
    route_t route = _i / 4;
    bool transacted = _i & 1, accepted = _i & 2;
    test_receiver_t receiver = open_receiver(route, transacted ? ZJMS_SESSION_TRANSACTED : ZJMS_CLIENT_ACKNOWLEDGE);
    zjms_producer_t *producer = open_sender(route, ZJMS_AUTO_ACKNOWLEDGE).producer;
    send_words(producer, "a b");
    zjms_message_t *message = expect_words(receiver.consumer, "a");
    assert_ok(zjms_consumer_close(receiver.consumer));
    if (route == ROUTE_QUEUE)
        ck_assert_str_eq(browse_words(route_destination(route), NULL), "b");

    if (transacted)
        assert_ok(accepted ? zjms_session_commit(receiver.session) : zjms_session_rollback(receiver.session));
    else
        assert_ok(accepted ? zjms_message_acknowledge(message) : zjms_session_recover(receiver.session));

    zjms_consumer_t *next = reopen_receiver(route, receiver).consumer;
    if (route < LASTING_ROUTES)
        expect_words(next, accepted ? "b" : "a:2 b");
    expect_no_more(producer, next);
}

static zjms_err_t fail_on_bad_words(zjms_message_t *message, void *user)
{
    note_message(message, user);
    bool is_bad = strcmp(text_of(message), "bad") == 0 || strcmp(word_of(message), "once") == 0;
    return is_bad ? ZJMS_EFORMAT : ZJMS_OK;
}

/* RECV-6 */
TEST_EACH(a_message_whose_listener_fails_comes_straight_back_up_to_the_limit, 2 * ALL_ROUTES)
{
    route_t route = _i / 2;
    hosts_configure("max_deliveries = 3\n");
    test_receiver_t receiver = open_receiver(route, _i % 2 ? ZJMS_AUTO_ACKNOWLEDGE : ZJMS_DUPS_OK_ACKNOWLEDGE);
    test_sender_t sender = open_sender(route, ZJMS_AUTO_ACKNOWLEDGE);
    send_words(sender.producer, "a once b bad c");
    settle(sender.session);
    assert_ok(zjms_consumer_set_listener(receiver.consumer, fail_on_bad_words, NULL));
    expect_notes("a once once:2 b bad bad:2 bad:3 c");
}

/* RECV-7 */
TEST_EACH(a_listeners_failure_recovers_nothing_when_the_application_acknowledges, 2 * ALL_ROUTES)
{
    route_t route = _i / 2;
    bool transacted = _i % 2;
    test_receiver_t receiver = open_receiver(route, transacted ? ZJMS_SESSION_TRANSACTED : ZJMS_CLIENT_ACKNOWLEDGE);
    assert_ok(zjms_consumer_set_listener(receiver.consumer, fail_on_bad_words, NULL));
    zjms_producer_t *producer = open_sender(route, ZJMS_AUTO_ACKNOWLEDGE).producer;
    send_words(producer, "a bad b");
    expect_notes("a bad b");

    assert_ok(zjms_consumer_set_listener(receiver.consumer, NULL, NULL));
    assert_ok(transacted ? zjms_session_rollback(receiver.session) : zjms_session_recover(receiver.session));
    expect_words(receiver.consumer, "a:2 bad:2 b:2");
}
