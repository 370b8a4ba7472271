/* Settling messages one by one, and settling without waiting. */
#include "base/numbers.h"
#include "support/calls.h"

static void note_outcome(zjms_err_t err, const char *detail, void *word)
{
    note(err == ZJMS_OK ? word : detail);
}

static void receive_each(zjms_consumer_t *consumer, zjms_message_t **messages, size_t count)
{
    for (size_t i = 0; i < count; i++)
        messages[i] = receive(consumer);
}

TEST_EACH(an_individual_acknowledgement_covers_its_message_alone, ALL_ROUTES)
{
    test_receiver_t receiver = open_receiver(_i, ZJMS_INDIVIDUAL_ACKNOWLEDGE);
    test_sender_t sender = open_sender(_i, ZJMS_AUTO_ACKNOWLEDGE);
    send_words(sender.producer, "a b c d");
    zjms_message_t *held[4];
    receive_each(receiver.consumer, held, COUNT_OF(held));
    assert_ok(zjms_message_acknowledge(held[3]));
    assert_ok(zjms_message_acknowledge(held[3]));
    assert_ok(zjms_session_acknowledge_delivery(receiver.session, zjms_message_delivery_tag(held[1])));
    assert_ok(zjms_session_recover(receiver.session));
    assert_err(zjms_message_acknowledge(held[0]), ZJMS_ESTATE);
    expect_words(receiver.consumer, "a:2 c:2");
    assert_ok(zjms_session_acknowledge(receiver.session));
    assert_ok(zjms_session_recover(receiver.session));
    expect_no_more(sender.producer, receiver.consumer);
}

TEST_EACH(a_released_message_comes_again_after_its_delay_and_the_others_stay_held, ALL_ROUTES)
{
    enum { DELAY_MS = 200 };
    test_receiver_t receiver = open_receiver(_i, ZJMS_INDIVIDUAL_ACKNOWLEDGE);
    test_sender_t sender = open_sender(_i, ZJMS_AUTO_ACKNOWLEDGE);
    send_words(sender.producer, "a b c");
    zjms_message_t *held[3];
    receive_each(receiver.consumer, held, COUNT_OF(held));
    assert_ok(zjms_message_release(held[2], 0));
    assert_err(zjms_message_release(held[2], 0), ZJMS_ESTATE);
    assert_ok(zjms_message_acknowledge(expect_words(receiver.consumer, "c:2")));
    int64_t released_ms = clock_boot_ms();
    assert_ok(zjms_message_release(held[0], DELAY_MS));
    expect_words(receiver.consumer, "a:2");
    ck_assert_int_ge(clock_boot_ms() - released_ms, DELAY_MS);
    expect_no_more(sender.producer, receiver.consumer);
    assert_ok(zjms_message_acknowledge(held[1]));
}

TEST_EACH(a_rejected_message_is_a_dead_letter_that_says_why_even_after_a_crash, LASTING_ROUTES)
{
    test_receiver_t receiver = open_receiver(_i, ZJMS_INDIVIDUAL_ACKNOWLEDGE);
    send_words(open_sender(_i, ZJMS_AUTO_ACKNOWLEDGE).producer, "a b");
    expect_words(receiver.consumer, "a");
    zjms_message_t *bad = expect_words(receiver.consumer, "b");
    assert_err(zjms_message_reject(bad, "\xff"), ZJMS_EINVAL);
    assert_ok(zjms_message_reject(bad, "no such account"));
    hosts_crash();
    zjms_destination_t *dead_letters;
    assert_ok(zjms_destination_new_queue("DLQ." ROUTE_NAME, &dead_letters));
    zjms_consumer_t *reader =
        open_consumer(open_session_on(RECEIVING_SIDE, ZJMS_INDIVIDUAL_ACKNOWLEDGE), OWN(dead_letters), NULL);
    zjms_message_t *letter = expect_words(reader, "b");
    ck_assert_str_eq(string_property(letter, "JMS_zjms_reason"), "rejected: no such account");
    ck_assert_str_eq(string_property(letter, "JMS_zjms_origin"), zjms_destination_text(route_destination(_i)));
    assert_err(zjms_message_reject(letter, NULL), ZJMS_EUNSUPPORTED);
    assert_ok(zjms_message_acknowledge(letter));
    receiver = reopen_receiver(_i, receiver);
    expect_words(receiver.consumer, "a:2");
    expect_nothing(receiver.consumer);
}

TEST(only_an_individual_session_releases_or_rejects)
{
    test_receiver_t receiver = open_receiver(ROUTE_QUEUE, ZJMS_CLIENT_ACKNOWLEDGE);
    send_words(open_sender(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE).producer, "a");
    zjms_message_t *message = receive(receiver.consumer);
    assert_err(zjms_message_release(message, 0), ZJMS_ESTATE);
    assert_err(zjms_message_reject(message, "why"), ZJMS_ESTATE);
    assert_err(zjms_message_release(text_message("new"), 0), ZJMS_ESTATE);
    assert_err(zjms_message_release(NULL, 0), ZJMS_EINVAL);
}

TEST(an_acknowledgement_made_while_the_dispatcher_is_down_counts)
{
    test_home_t *home = hosts_configure_one(NULL);
    test_receiver_t receiver = open_receiver(ROUTE_QUEUE, ZJMS_INDIVIDUAL_ACKNOWLEDGE);
    send_words(open_sender(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE).producer, "a b c");
    zjms_message_t *held[3];
    receive_each(receiver.consumer, held, COUNT_OF(held));
    test_dispatcher_kill(home);
    assert_ok(zjms_message_acknowledge(held[1]));
    assert_ok(zjms_message_acknowledge_async(held[2], note_outcome, test_format("stored")));
    test_dispatcher_start(home);
    expect_notes("stored");
    receiver = reopen_receiver(ROUTE_QUEUE, receiver);
    expect_words(receiver.consumer, "a:2");
    expect_nothing(receiver.consumer);
}

TEST_EACH(a_message_can_be_acknowledged_after_its_consumer_has_closed, LASTING_ROUTES)
{
    test_receiver_t receiver = open_receiver(_i, ZJMS_INDIVIDUAL_ACKNOWLEDGE);
    send_words(open_sender(_i, ZJMS_AUTO_ACKNOWLEDGE).producer, "a");
    zjms_message_t *message = receive(receiver.consumer);
    assert_ok(zjms_consumer_close(receiver.consumer));
    hosts_crash();
    assert_ok(zjms_message_acknowledge(message));
    assert_ok(zjms_session_flush(receiver.session, NULL));
    expect_nothing(reopen_receiver(_i, receiver).consumer);
}

enum { MANY = SANITIZED ? 20000 : 100000, THREADS = 4 };

static zjms_message_t *many[MANY];

static zjms_err_t acknowledge_share(void *first)
{
    /* The step has no factor in common with MANY, so the order is scattered and misses none. */
    for (size_t i = (size_t)((zjms_message_t **)first - many); i < MANY; i += THREADS) {
        zjms_message_t **message_p = &many[i * 7919 % MANY];
        zjms_err_t err = zjms_message_acknowledge(*message_p);
        zjms_message_destroy(message_p);
        if (err != ZJMS_OK)
            return err;
    }
    return ZJMS_OK;
}

/* With `is_wanted` true in every other one. */
static void send_alternating(int count)
{
    test_sender_t sender = open_sender(ROUTE_QUEUE, ZJMS_SESSION_TRANSACTED);
    zjms_message_t *message = text_message("m");
    for (int i = 0; i < count; i++) {
        if (zjms_message_set_property(message, "is_wanted", zjms_bool(i % 2 == 0)) != ZJMS_OK ||
            zjms_producer_send(sender.producer, message) != ZJMS_OK ||
            ((i + 1) % 10000 == 0 && zjms_session_commit(sender.session) != ZJMS_OK))
            ck_abort_msg("%s", zjms_error_detail());
    }
    hosts_settle();
}

TEST_EACH(a_consumer_holds_a_hundred_thousand_separate_ranges_across_a_restart, 2)
{
    bool is_individual = _i == 1;
    send_alternating(2 * MANY);
    zjms_session_t *session =
        open_session_on(RECEIVING_SIDE, is_individual ? ZJMS_INDIVIDUAL_ACKNOWLEDGE : ZJMS_CLIENT_ACKNOWLEDGE);
    zjms_consumer_t *consumer = open_consumer(session, route_destination(ROUTE_QUEUE), "is_wanted");
    for (int i = 0; i < MANY; i++)
        if (zjms_consumer_receive(consumer, WAIT_LIMIT_MS, &many[i]) != ZJMS_OK)
            ck_abort_msg("%s", zjms_error_detail());
    hosts_crash();
    zjms_message_t *wanted = text_message("last");
    assert_ok(zjms_message_set_property(wanted, "is_wanted", zjms_bool(true)));
    assert_ok(zjms_producer_send(open_sender(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE).producer, wanted));
    assert_ok(zjms_message_acknowledge(expect_words(consumer, "last")));
    task_t *tasks[THREADS];
    for (size_t i = 0; i < THREADS && is_individual; i++)
        tasks[i] = task_start(acknowledge_share, (void *)&many[i]);
    for (size_t i = 0; i < THREADS && is_individual; i++)
        assert_ok(task_finish(tasks[i]));
    for (int i = 0; i < MANY; i++)
        zjms_message_destroy(&many[i]);
    hosts_crash();
    WAIT_UNTIL(route_figure(ROUTE_QUEUE, "in_flight") == 0);
    ck_assert_int_eq(route_figure(ROUTE_QUEUE, "depth"), MANY);
}

TEST_EACH(acknowledge_and_commit_can_return_while_the_dispatcher_is_stopped, 3)
{
    static const zjms_session_mode_t modes[] = {ZJMS_SESSION_TRANSACTED, ZJMS_CLIENT_ACKNOWLEDGE,
                                                ZJMS_INDIVIDUAL_ACKNOWLEDGE};
    test_home_t *home = hosts_configure_one(NULL);
    test_receiver_t receiver = open_receiver(ROUTE_QUEUE, modes[_i]);
    send_words(open_sender(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE).producer, "a b");
    zjms_message_t *message = expect_words(receiver.consumer, "a");
    process_pause(test_dispatcher(home));
    if (modes[_i] == ZJMS_SESSION_TRANSACTED) {
        assert_ok(zjms_session_commit_async(receiver.session, note_outcome, test_format("first")));
        assert_ok(zjms_session_commit_async(receiver.session, note_outcome, test_format("second")));
    } else {
        assert_ok(zjms_message_acknowledge_async(message, note_outcome, test_format("first")));
        assert_ok(zjms_session_acknowledge_async(receiver.session, note_outcome, test_format("second")));
    }
    ck_assert_str_eq(notes(), "");
    process_resume(test_dispatcher(home));
    assert_ok(zjms_session_flush(receiver.session, NULL));
    ck_assert_str_eq(notes(), "first second");
    expect_words(reopen_receiver(ROUTE_QUEUE, receiver).consumer, "b");
}

static void note_code(zjms_err_t err, const char *detail, void *user)
{
    (void)detail;
    (void)user;
    note(err == ZJMS_EROLLEDBACK ? "rolled-back" : err == ZJMS_EINDOUBT ? "in-doubt" : "other");
}

TEST_EACH(an_asynchronous_commit_tells_its_callback_of_a_failure, 2)
{
    bool returns = _i == 0;
    test_home_t *home = hosts_configure_one(NULL);
    test_receiver_t receiver = open_receiver(ROUTE_QUEUE, ZJMS_SESSION_TRANSACTED);
    send_words(open_sender(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE).producer, "a");
    expect_words(receiver.consumer, "a");
    process_pause(test_dispatcher(home));
    if (!returns)
        shorten_timeout(receiver.connection, "send_timeout", "1ms");
    assert_ok(zjms_session_commit_async(receiver.session, note_code, NULL));
    if (!returns)
        expect_notes("in-doubt");
    restore_timeouts(receiver.connection);
    test_dispatcher_crash(home);
    expect_notes(returns ? "rolled-back" : "in-doubt");
    expect_words(receiver.consumer, "a:2");
}
