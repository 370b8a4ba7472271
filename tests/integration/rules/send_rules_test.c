/* The rules of JMS on sending. */
#include <string.h>

#include "support/calls.h"
#include "support/intercept.h"

static void expect_sent_with(zjms_message_t *message, zjms_delivery_mode_t wanted_mode, int wanted_priority,
                             int64_t ttl_ms, int64_t delay_ms)
{
    zjms_delivery_mode_t mode;
    int priority;
    int64_t timestamp_ms, expiration_ms, delivery_time_ms;
    assert_ok(zjms_message_get_delivery_mode(message, &mode));
    assert_ok(zjms_message_get_priority(message, &priority));
    assert_ok(zjms_message_get_timestamp(message, &timestamp_ms));
    assert_ok(zjms_message_get_expiration(message, &expiration_ms));
    assert_ok(zjms_message_get_delivery_time(message, &delivery_time_ms));
    ck_assert_int_eq(mode, wanted_mode);
    ck_assert_int_eq(priority, wanted_priority);
    ck_assert_int_eq(expiration_ms, ttl_ms ? timestamp_ms + ttl_ms : 0);
    ck_assert_int_eq(delivery_time_ms, timestamp_ms + delay_ms);
}

/* SEND-1 */
TEST_EACH(a_producer_has_the_standard_defaults_and_options_override_them_for_one_send, ALL_ROUTES)
{
    test_receiver_t receiver = open_receiver(_i, ZJMS_AUTO_ACKNOWLEDGE);
    zjms_producer_t *producer = open_sender(_i, ZJMS_AUTO_ACKNOWLEDGE).producer;
    zjms_send_options_t *options;
    assert_ok(zjms_send_options_new(&options));
    assert_ok(zjms_send_options_set_delivery_mode(OWN(options), ZJMS_NON_PERSISTENT));
    assert_ok(zjms_send_options_set_priority(options, 0));
    assert_ok(zjms_send_options_set_time_to_live(options, 600000));
    assert_ok(zjms_send_options_set_delivery_delay(options, 5));

    assert_ok(zjms_producer_send_with(producer, text_message("special"), options));
    expect_sent_with(expect_words(receiver.consumer, "special"), ZJMS_NON_PERSISTENT, 0, 600000, 5);
    send_words(producer, "plain");
    expect_sent_with(expect_words(receiver.consumer, "plain"), ZJMS_PERSISTENT, 4, 0, 0);

    zjms_delivery_mode_t mode;
    int priority;
    int64_t ttl_ms, delay_ms;
    assert_ok(zjms_producer_get_delivery_mode(producer, &mode));
    assert_ok(zjms_producer_get_priority(producer, &priority));
    assert_ok(zjms_producer_get_time_to_live(producer, &ttl_ms));
    assert_ok(zjms_producer_get_delivery_delay(producer, &delay_ms));
    ck_assert(mode == ZJMS_PERSISTENT && priority == 4 && ttl_ms == 0 && delay_ms == 0);
}

/* SEND-2 */
TEST_EACH(a_destination_comes_from_the_producer_or_from_the_send_and_never_from_both, ALL_ROUTES)
{
    test_receiver_t receiver = open_receiver(_i, ZJMS_AUTO_ACKNOWLEDGE);
    test_sender_t sender = open_sender(_i, ZJMS_AUTO_ACKNOWLEDGE);
    zjms_producer_t *anonymous = open_producer(sender.session, NULL);
    const zjms_destination_t *destination = route_destination(_i);
    zjms_message_t *refused = text_message("refused");
    zjms_send_options_t *options;
    assert_ok(zjms_send_options_new(&options));
    assert_err(zjms_producer_send_with(anonymous, refused, OWN(options)), ZJMS_EUNSUPPORTED);
    assert_err(zjms_producer_send(anonymous, refused), ZJMS_EUNSUPPORTED);
    assert_ok(zjms_send_options_set_destination(options, destination));
    assert_err(zjms_producer_send_with(sender.producer, refused, options), ZJMS_EUNSUPPORTED);
    assert_err(zjms_producer_send_to(sender.producer, destination, refused), ZJMS_EUNSUPPORTED);

    assert_ok(zjms_producer_send_to(anonymous, destination, text_message("a")));
    assert_ok(zjms_producer_send_with(anonymous, text_message("b"), options));
    send_words(sender.producer, "c");
    expect_words(receiver.consumer, "a b c");
}

/* SEND-3 */
TEST(an_unknown_destination_is_invalid)
{
    hosts_configure_one("auto_create = false\n");
    const zjms_destination_t *unknown = queue_named("unknown");
    zjms_session_t *session = open_session_on(SENDING_SIDE, ZJMS_AUTO_ACKNOWLEDGE);
    zjms_producer_t *anonymous = open_producer(session, NULL), *producer;
    zjms_consumer_t *consumer;
    zjms_browser_t *browser;
    assert_err(zjms_producer_new(session, unknown, &producer), ZJMS_EDESTINATION);
    assert_contains(zjms_error_detail(), "unknown");
    assert_err(zjms_consumer_new(session, unknown, NULL, &consumer), ZJMS_EDESTINATION);
    assert_err(zjms_consumer_new(session, NULL, NULL, &consumer), ZJMS_EDESTINATION);
    assert_err(zjms_browser_new(session, unknown, NULL, &browser), ZJMS_EDESTINATION);
    assert_err(zjms_producer_send_to(anonymous, unknown, text_message("a")), ZJMS_EDESTINATION);
    assert_err(zjms_producer_send_to(anonymous, topic_named("prices.*"), text_message("a")), ZJMS_EDESTINATION);
    assert_err(zjms_producer_send_to(anonymous, NULL, text_message("a")), ZJMS_EDESTINATION);
    ck_assert_int_eq(queue_figure("unknown", "depth"), -1);
}

/* SEND-3 */
TEST(a_topic_must_be_declared_when_auto_create_is_off)
{
    hosts_configure_one("auto_create = false\n");
    hosts_start_dispatchers();
    zjms_session_t *session = open_session_on(SENDING_SIDE, ZJMS_AUTO_ACKNOWLEDGE);
    zjms_producer_t *producer;
    zjms_consumer_t *consumer;
    assert_err(zjms_producer_new(session, topic_named("t"), &producer), ZJMS_EDESTINATION);
    assert_err(zjms_consumer_new(session, topic_named("t"), NULL, &consumer), ZJMS_EDESTINATION);
    admin_on(OWNING_SIDE, "topic create t");
    consumer = open_consumer(session, topic_named("t"), NULL);
    expect_no_more(open_producer(session, topic_named("t")), consumer);
}

/* SEND-3 */
TEST(a_queue_that_was_deleted_is_no_longer_valid)
{
    hosts_configure_one("auto_create = false\n");
    hosts_start_dispatchers();
    admin_on(OWNING_SIDE, "queue create " ROUTE_NAME);
    zjms_producer_t *producer = open_sender(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE).producer;
    zjms_consumer_t *consumer = open_receiver(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE).consumer;
    expect_no_more(producer, consumer);
    assert_ok(zjms_consumer_close(consumer));

    admin_on(OWNING_SIDE, "queue delete " ROUTE_NAME);

    assert_err(zjms_producer_send(producer, text_message("a")), ZJMS_EDESTINATION);
}

/* SEND-4 */
TEST_EACH(a_persistent_message_survives_a_crash_once_send_or_commit_has_returned, LASTING_ROUTES)
{
    establish_route(_i);
    test_sender_t plain = open_sender(_i, ZJMS_AUTO_ACKNOWLEDGE), transacted = open_sender(_i, ZJMS_SESSION_TRANSACTED);
    send_words(plain.producer, "a b");
    assert_ok(zjms_connection_close(plain.connection));
    hosts_crash();
    send_words(transacted.producer, "c d");
    assert_ok(zjms_session_commit(transacted.session));
    hosts_crash();

    zjms_consumer_t *consumer = open_receiver(_i, ZJMS_AUTO_ACKNOWLEDGE).consumer;
    expect_words(consumer, "a b c d");
    expect_nothing(consumer);
}

/* SEND-4 */
TEST_EACH(a_persistent_send_does_not_return_before_the_dispatcher_has_answered, STORED_ROUTES)
{
    test_receiver_t receiver = open_receiver(_i, ZJMS_AUTO_ACKNOWLEDGE);
    zjms_producer_t *producer = open_sender(_i, ZJMS_AUTO_ACKNOWLEDGE).producer;
    expect_no_more(producer, receiver.consumer);
    process_pause(test_dispatcher(home_of(SENDING_SIDE)));

    task_t *sending = start_blocked(call_send, producer);

    process_resume(test_dispatcher(home_of(SENDING_SIDE)));
    assert_ok(task_finish(sending));
    expect_words(receiver.consumer, "sent");
}

/* SEND-5 */
TEST_EACH(a_crash_may_lose_non_persistent_messages_but_never_repeats_one, LASTING_ROUTES)
{
    enum { SENDS = 1000 };
    test_receiver_t receiver = open_receiver(_i, ZJMS_AUTO_ACKNOWLEDGE);
    zjms_producer_t *producer = open_sender(_i, ZJMS_AUTO_ACKNOWLEDGE).producer;
    tally_t *tally = open_tally();
    assert_ok(zjms_producer_set_delivery_mode(producer, ZJMS_NON_PERSISTENT));
    send_numbered(producer, NULL, 0, 0, SENDS);
    tally_sent(tally, 0, 0, SENDS, TALLY_IN_DOUBT);
    receive_numbered(receiver.consumer, tally, 0, SENDS / 3);

    hosts_crash();

    assert_ok(zjms_producer_set_delivery_mode(producer, ZJMS_PERSISTENT));
    send_words(producer, "end");
    for (zjms_message_t *message; strcmp(text_of(message = receive(receiver.consumer)), "end") != 0;)
        tally_message(tally, 0, message);
    expect_nothing(receiver.consumer);
    assert_tally(tally, 0);
}

/* SEND-6 */
TEST_EACH(a_send_whose_answer_was_lost_is_still_one_message, 2 * LASTING_ROUTES)
{
    route_t route = _i / 2;
    test_home_t *home = hosts_configure_one(NULL);
    establish_route(route);
    intercept_t *intercept = intercept_start(home);
    zjms_producer_t *producer = open_sender(route, ZJMS_AUTO_ACKNOWLEDGE).producer;
    send_words(producer, "a");
    intercept_lose_replies(intercept);
    task_t *sending = start_blocked(call_send, producer);
    WAIT_UNTIL(route_figure(route, "depth") == 2);

    if (_i % 2)
        test_dispatcher_crash(home);
    else
        intercept_cut(intercept);

    assert_ok(task_finish(sending));
    zjms_consumer_t *consumer = open_receiver(route, ZJMS_AUTO_ACKNOWLEDGE).consumer;
    expect_words(consumer, "a sent");
    expect_no_more(producer, consumer);
}

/* SEND-6 */
TEST(a_send_that_arrives_after_its_own_resend_is_still_one_message)
{
    test_home_t *home = hosts_configure_one(NULL);
    hosts_start_dispatchers();
    intercept_t *intercept = intercept_start(home);
    zjms_producer_t *producer = open_sender(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE).producer;
    send_words(producer, "a");
    intercept_hold_requests(intercept);
    task_t *sending = start_blocked(call_send, producer);
    WAIT_UNTIL(intercept_held_size(intercept) > 0);
    intercept_cut(intercept);
    assert_ok(task_finish(sending));
    send_words(producer, "b");

    intercept_release(intercept);

    send_words(producer, "c");
    ck_assert_str_eq(browse_words(route_destination(ROUTE_QUEUE), NULL), "a sent b c");
}
