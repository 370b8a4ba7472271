/* The rules of JMS on asynchronous sends. */
#include <pthread.h>

#include "support/calls.h"

static void note_id(zjms_message_t *message, zjms_err_t err, const char *detail, void *user)
{
    (void)user;
    const char *id;
    int64_t timestamp_ms;
    const zjms_destination_t *destination;
    ck_assert_msg(err == ZJMS_OK, "%s", detail);
    assert_ok(zjms_message_get_id(message, &id));
    assert_ok(zjms_message_get_timestamp(message, &timestamp_ms));
    assert_ok(zjms_message_get_destination(message, &destination));
    note(test_format("%s %lld %s", id, (long long)timestamp_ms, zjms_destination_text(destination)));
}

/* ASYNC-1 */
TEST_EACH(success_is_signalled_only_once_the_message_is_safe_and_with_its_headers, LASTING_ROUTES)
{
    establish_route(_i);
    test_sender_t sender = open_sender(_i, ZJMS_AUTO_ACKNOWLEDGE);
    send_words(sender.producer, "a");
    process_pause(test_dispatcher(home_of(SENDING_SIDE)));
    assert_ok(zjms_producer_send_async(sender.producer, text_message("b"), note_id, NULL));
    task_t *flushing = start_blocked(call_session_flush, sender.session);
    ck_assert_str_eq(notes(), "");

    process_resume(test_dispatcher(home_of(SENDING_SIDE)));
    WAIT_UNTIL(*notes());
    assert_ok(task_finish(flushing));
    hosts_crash();

    const char *signalled = notes();
    note_id(expect_words(open_receiver(_i, ZJMS_AUTO_ACKNOWLEDGE).consumer, "a b"), ZJMS_OK, "", NULL);
    expect_notes(test_format("%s %s", signalled, signalled));
}

/* ASYNC-2 */
TEST_EACH(a_call_that_fails_has_no_callback, ALL_ROUTES)
{
    hosts_configure("max_message_size = 1KiB\n");
    open_receiver(_i, ZJMS_AUTO_ACKNOWLEDGE);
    test_sender_t sender = open_sender(_i, ZJMS_AUTO_ACKNOWLEDGE);
    zjms_message_t *large = text_message(test_format("%2000s", ""));
    assert_err(zjms_producer_send_async(sender.producer, large, note_completion, NULL), ZJMS_ETOOLARGE);
    assert_ok(zjms_producer_send_async(sender.producer, text_message("small"), note_completion, NULL));
    assert_ok(zjms_session_close(sender.session));
    expect_notes("small");
}

/* ASYNC-2 */
TEST(a_later_failure_goes_to_the_callback)
{
    test_home_t *home = hosts_configure_one(NULL);
    zjms_producer_t *producer = open_sender(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE).producer;
    send_words(producer, "a");
    assert_ok(zjms_producer_set_send_timeout(producer, 200));
    process_pause(test_dispatcher(home));
    assert_ok(zjms_producer_send_async(producer, text_message("b"), note_completion, NULL));

    test_dispatcher_kill(home);

    expect_notes(zjms_strerror(ZJMS_EINDOUBT));
    test_dispatcher_start(home);
}

static pthread_t sending_thread;
static atomic_int callbacks_running;

static void tally_completion(zjms_message_t *message, zjms_err_t err, const char *detail, void *tally)
{
    ck_assert_msg(err == ZJMS_OK, "%s", detail);
    ck_assert(!pthread_equal(pthread_self(), sending_thread));
    ck_assert_int_eq(++callbacks_running, 1);
    let_others_run();
    tally_message(tally, 0, message);
    callbacks_running--;
}

/* ASYNC-3 */
TEST_EACH(callbacks_run_on_another_thread_one_at_a_time_in_the_order_of_the_sends, ALL_ROUTES)
{
    enum { SENDS = 300 };
    open_receiver(_i, ZJMS_AUTO_ACKNOWLEDGE);
    test_sender_t sender = open_sender(_i, ZJMS_AUTO_ACKNOWLEDGE);
    zjms_producer_t *producers[] = {sender.producer, open_producer(sender.session, topic_named("unheard"))};
    tally_t *tally = open_tally();
    sending_thread = pthread_self();
    for (int number = 0; number < SENDS; number++)
        for (int stream = 0; stream < 2; stream++) {
            zjms_delivery_mode_t mode = number % 7 < 3 ? ZJMS_PERSISTENT : ZJMS_NON_PERSISTENT;
            assert_ok(zjms_producer_set_delivery_mode(producers[stream], mode));
            zjms_message_t *message = numbered_message(stream, number);
            assert_ok(zjms_producer_send_async(producers[stream], message, tally_completion, tally));
            zjms_message_destroy(&message);
            tally_sent(tally, stream, number, 1, TALLY_CONFIRMED);
        }
    WAIT_UNTIL(tally_result(tally).lost == 0);
    assert_tally(tally, 0);
}

/* ASYNC-4 */
TEST_EACH(blocking_and_asynchronous_sends_keep_their_order, ALL_ROUTES)
{
    enum { SENDS = 100 };
    test_receiver_t receiver = open_receiver(_i, ZJMS_AUTO_ACKNOWLEDGE);
    zjms_producer_t *producer = open_sender(_i, ZJMS_AUTO_ACKNOWLEDGE).producer;
    for (int number = 0; number < SENDS; number++) {
        zjms_message_t *message = OWN(numbered_message(0, number));
        if (number % 5 == 4)
            assert_ok(zjms_producer_send(producer, message));
        else
            assert_ok(zjms_producer_send_async(producer, message, note_completion, NULL));
    }
    tally_t *tally = open_tally();
    tally_sent(tally, 0, 0, SENDS, TALLY_CONFIRMED);
    receive_numbered(receiver.consumer, tally, 0, SENDS);
    assert_tally(tally, 0);
}

enum { ENDING_CALLS = 5 };

static zjms_err_t (*const ending_calls[ENDING_CALLS])(void *) = {
    call_session_commit, call_session_rollback, call_session_close, call_producer_close, call_connection_close};

static void *object_of(size_t call, const test_sender_t *sender)
{
    void *objects[ENDING_CALLS] = {sender->session, sender->session, sender->session, sender->producer,
                                   sender->connection};
    return objects[call];
}

static void hold_completion(zjms_message_t *message, zjms_err_t err, const char *detail, void *user)
{
    ck_assert_msg(err == ZJMS_OK, "%s", detail);
    hold_message(message, user);
}

/* ASYNC-5 */
TEST_EACH(commit_rollback_and_close_wait_for_the_sends_and_their_callbacks, 2 * ENDING_CALLS)
{
    route_t route = _i % 2 ? ROUTE_LIVE : ROUTE_QUEUE;
    open_receiver(route, ZJMS_AUTO_ACKNOWLEDGE);
    test_sender_t sender = open_sender(route, ZJMS_SESSION_TRANSACTED);
    assert_ok(zjms_producer_send_async(sender.producer, text_message("a"), hold_completion, NULL));
    assert_ok(zjms_producer_send_async(sender.producer, text_message("b"), note_completion, NULL));

    expect_call_to_wait_for_gate(ending_calls[_i / 2], object_of(_i / 2, &sender));

    expect_notes("in out b returned");
}

static void try_every_ending_call(zjms_message_t *message, zjms_err_t err, const char *detail, void *sender)
{
    for (size_t i = 0; i < ENDING_CALLS; i++)
        assert_err(ending_calls[i](object_of(i, sender)), ZJMS_ESTATE);
    note_completion(message, err, detail, NULL);
}

/* ASYNC-6 */
TEST_EACH(a_callback_cannot_commit_roll_back_or_close_its_own_objects, ALL_ROUTES)
{
    test_receiver_t receiver = open_receiver(_i, ZJMS_AUTO_ACKNOWLEDGE);
    test_sender_t sender = open_sender(_i, ZJMS_SESSION_TRANSACTED);
    assert_ok(zjms_producer_send_async(sender.producer, text_message("a"), try_every_ending_call, &sender));
    expect_notes("a");
    assert_ok(zjms_session_commit(sender.session));
    expect_words(receiver.consumer, "a");
}

static void note_first_int(zjms_message_t *message, zjms_err_t err, const char *detail, void *user)
{
    (void)user;
    zjms_value_t value;
    ck_assert_msg(err == ZJMS_OK, "%s", detail);
    assert_ok(zjms_message_read(message, ZJMS_INT, &value));
    assert_err(zjms_message_write(message, value), ZJMS_ENOTWRITEABLE);
    note(test_format("%d", (int)value.integer));
}

/* ASYNC-7 */
TEST(a_callback_is_required_and_gets_a_bytes_message_already_reset)
{
    zjms_producer_t *producer = open_sender(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE).producer;
    zjms_message_t *message;
    assert_ok(zjms_message_new_bytes(NULL, 0, &message));
    assert_ok(zjms_message_write(OWN(message), zjms_int(42)));
    assert_err(zjms_producer_send_async(producer, message, NULL, NULL), ZJMS_EINVAL);
    assert_ok(zjms_producer_send_async(producer, message, note_first_int, NULL));
    expect_notes("42");
}
