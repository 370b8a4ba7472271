/* The rules of JMS on sessions. Those on closing that connections share are in connection_rules_test.c. */

#include "support/calls.h"

/* SESS-1 */
TEST_EACH(a_session_reports_its_mode_and_transacted_overrides_any_other, 4)
{
    zjms_connection_t *connection = open_connection(SENDING_SIDE, NULL);
    zjms_session_mode_t mode;
    assert_ok(zjms_session_get_mode(open_session(connection, _i), &mode));
    ck_assert_int_eq(mode, _i);

    zjms_session_t *session;
    assert_ok(zjms_session_new_classic(connection, true, _i, &session));
    assert_ok(zjms_session_get_mode(OWN(session), &mode));
    ck_assert_int_eq(mode, ZJMS_SESSION_TRANSACTED);
    assert_ok(zjms_session_commit(session));
    assert_err(zjms_session_new(connection, ZJMS_INDIVIDUAL_ACKNOWLEDGE + 1 + _i, &session), ZJMS_EINVAL);
    assert_err(zjms_session_new_classic(connection, false, ZJMS_SESSION_TRANSACTED, &session), ZJMS_EINVAL);
}

/* SESS-2 */
TEST_EACH(a_session_can_pass_from_thread_to_thread, ALL_ROUTES)
{
    test_receiver_t receiver = open_receiver(_i, ZJMS_SESSION_TRANSACTED);
    zjms_producer_t *producer = open_producer(receiver.session, route_destination(_i));
    assert_ok(task_finish(task_start(call_send, producer)));
    assert_ok(task_finish(task_start(call_session_commit, receiver.session)));
    assert_ok(task_finish(task_start(call_receive, receiver.consumer)));
    assert_ok(task_finish(task_start(call_session_rollback, receiver.session)));
    assert_ok(task_finish(task_start(call_receive, receiver.consumer)));
    expect_notes("sent sent:2");
}

/* SESS-2 */
/* SESS-4 */
TEST_EACH(a_session_and_its_consumer_can_be_closed_at_once_while_a_receive_waits, ALL_ROUTES)
{
    test_receiver_t receiver = open_receiver(_i, ZJMS_CLIENT_ACKNOWLEDGE);
    task_t *waiting = start_blocked(call_receive, receiver.consumer);
    task_t *closers[] = {task_start(call_session_close, receiver.session),
                         task_start(call_consumer_close, receiver.consumer),
                         task_start(call_session_close, receiver.session)};
    for (size_t i = 0; i < COUNT_OF(closers); i++)
        assert_ok(task_finish(closers[i]));
    assert_err(task_finish(waiting), ZJMS_ECLOSED);
}

static atomic_int listeners_running, listener_calls;

static zjms_err_t insist_on_being_alone(zjms_message_t *message, void *user)
{
    (void)message, (void)user;
    ck_assert_int_eq(++listeners_running, 1);
    let_others_run();
    listeners_running--;
    listener_calls++;
    return ZJMS_OK;
}

/* SESS-3 */
TEST(the_listeners_of_one_session_never_overlap)
{
    enum { SENDS = 200 };
    zjms_connection_t *connection = route_connection(ROUTE_DURABLE);
    zjms_session_t *session = open_session(connection, ZJMS_AUTO_ACKNOWLEDGE);
    for (route_t route = 0; route < ALL_ROUTES; route++)
        if (route != ROUTE_SHARED_DURABLE)
            assert_ok(zjms_consumer_set_listener(route_consumer(route, session, NULL), insist_on_being_alone, NULL));
    zjms_session_t *sending = open_session_on(SENDING_SIDE, ZJMS_SESSION_TRANSACTED);
    send_numbered(open_producer(sending, route_destination(ROUTE_QUEUE)), NULL, 0, 0, SENDS);
    send_numbered(open_producer(sending, route_destination(ROUTE_LIVE)), NULL, 0, 0, SENDS);
    assert_ok(zjms_session_commit(sending));

    assert_ok(zjms_connection_start(connection));

    WAIT_UNTIL(listener_calls == (ALL_ROUTES - 1) * SENDS);
}

/* SESS-3 */
TEST_EACH(a_busy_listener_does_not_hold_up_another_session, ALL_ROUTES)
{
    test_receiver_t busy = open_receiver(_i, ZJMS_AUTO_ACKNOWLEDGE);
    assert_ok(zjms_consumer_set_listener(busy.consumer, hold_message, NULL));
    test_sender_t sender = open_sender(_i, ZJMS_AUTO_ACKNOWLEDGE);
    send_words(sender.producer, "a");
    expect_notes("in");

    const zjms_destination_t *other = _i == ROUTE_LIVE ? topic_named("other") : queue_named("other");
    zjms_session_t *session = open_session(busy.connection, ZJMS_AUTO_ACKNOWLEDGE);
    assert_ok(zjms_consumer_set_listener(open_consumer(session, other, NULL), note_message, NULL));
    send_words(open_producer(sender.session, other), "b");

    expect_notes("in b");
    gate_open();
    expect_notes("in b out");
}

/* SESS-4 */
TEST_EACH(closing_a_session_waits_for_its_listener, ALL_ROUTES)
{
    test_receiver_t receiver = open_receiver(_i, ZJMS_AUTO_ACKNOWLEDGE);
    assert_ok(zjms_consumer_set_listener(receiver.consumer, hold_message, NULL));
    zjms_producer_t *producer = open_sender(_i, ZJMS_AUTO_ACKNOWLEDGE).producer;
    send_words(producer, "a b");
    expect_notes("in");

    expect_call_to_wait_for_gate(call_session_close, receiver.session);

    expect_notes("in out returned");
    if (_i < LASTING_ROUTES)
        expect_words(reopen_receiver(_i, receiver).consumer, "b");
}

static zjms_err_t try_to_close_then_destroy(zjms_message_t *message, void *session_p)
{
    assert_err(zjms_session_close(*(zjms_session_t **)session_p), ZJMS_ESTATE);
    zjms_session_destroy(session_p);
    return note_message(message, NULL);
}

/* SESS-5 */
TEST_EACH(a_listener_cannot_close_its_session_but_can_destroy_it_and_keep_its_message, LASTING_ROUTES)
{
    static zjms_session_t *session;
    test_receiver_t receiver = {.connection = route_connection(_i)};
    assert_ok(zjms_session_new(receiver.connection, ZJMS_AUTO_ACKNOWLEDGE, &session));
    assert_ok(zjms_consumer_set_listener(route_consumer(_i, session, NULL), try_to_close_then_destroy, &session));
    send_words(open_sender(_i, ZJMS_AUTO_ACKNOWLEDGE).producer, "a b");
    assert_ok(zjms_connection_start(receiver.connection));

    expect_notes("a");

    expect_words(reopen_receiver(_i, receiver).consumer, "b");
}

/* SESS-8 */
TEST_EACH(a_message_outlives_its_session_and_connection_but_cannot_be_acknowledged, ALL_ROUTES)
{
    const zjms_destination_t *destination = route_destination(_i), *arrived_at;
    zjms_connection_t *connection;
    zjms_session_t *session;
    assert_ok(zjms_connection_new(factory_of(RECEIVING_SIDE), &connection));
    assert_ok(zjms_connection_set_client_id(connection, ROUTE_NAME));
    assert_ok(zjms_connection_start(connection));
    assert_ok(zjms_session_new(connection, ZJMS_CLIENT_ACKNOWLEDGE, &session));
    zjms_consumer_t *consumer = route_consumer(_i, session, NULL);
    zjms_producer_t *producer = open_sender(_i, ZJMS_AUTO_ACKNOWLEDGE).producer;
    send_marked(producer, "a", "colour", zjms_string("red"));
    zjms_message_t *message = receive(consumer);

    assert_ok(zjms_session_close(session));
    assert_err(zjms_message_acknowledge(message), ZJMS_ECLOSED);
    zjms_session_destroy(&session);
    zjms_connection_destroy(&connection);

    assert_err(zjms_message_acknowledge(message), ZJMS_ECLOSED);
    ck_assert_str_eq(text_of(message), "a");
    ck_assert_str_eq(string_property(message, "colour"), "red");
    assert_ok(zjms_message_get_destination(message, &arrived_at));
    ck_assert(zjms_destination_equals(arrived_at, destination));
    assert_ok(zjms_producer_send(producer, message));
}

static zjms_session_t *open_session_from(const char *factory_name)
{
    zjms_directory_t *directory;
    zjms_factory_t *factory;
    zjms_connection_t *connection;
    assert_ok(zjms_directory_new(NULL, &directory));
    assert_ok(zjms_directory_lookup_factory(directory, factory_name, &factory));
    zjms_directory_destroy(&directory);
    assert_ok(zjms_connection_new(OWN(factory), &connection));
    assert_ok(zjms_connection_set_client_id(OWN(connection), "id"));
    return open_session(connection, ZJMS_AUTO_ACKNOWLEDGE);
}

static void expect_kept_to(zjms_session_t *session, const zjms_destination_t *own, const zjms_destination_t *other)
{
    zjms_producer_t *producer = open_producer(session, NULL), *no_producer;
    zjms_consumer_t *consumer;
    assert_ok(zjms_producer_send_to(producer, own, text_message("a")));
    open_consumer(session, own, NULL);
    assert_err(zjms_producer_send_to(producer, other, text_message("a")), ZJMS_ESTATE);
    assert_err(zjms_producer_new(session, other, &no_producer), ZJMS_ESTATE);
    assert_err(zjms_consumer_new(session, other, NULL, &consumer), ZJMS_ESTATE);
}

/* SESS-9 */
TEST(a_queue_session_refuses_what_belongs_to_topics)
{
    const zjms_destination_t *queue = queue_named("q"), *topic = topic_named("t");
    zjms_session_t *session = open_session_from("QueueConnectionFactory");
    zjms_consumer_t *consumer;
    zjms_destination_t *temporary;
    expect_kept_to(session, queue, topic);
    assert_err(zjms_consumer_new_durable(session, topic, "s", NULL, false, &consumer), ZJMS_ESTATE);
    assert_err(zjms_consumer_new_shared(session, topic, "s", NULL, &consumer), ZJMS_ESTATE);
    assert_err(zjms_consumer_new_shared_durable(session, topic, "s", NULL, &consumer), ZJMS_ESTATE);
    assert_err(zjms_session_new_temporary_topic(session, &temporary), ZJMS_ESTATE);
    assert_err(zjms_session_unsubscribe(session, "s"), ZJMS_ESTATE);
}

/* SESS-9 */
TEST(a_topic_session_refuses_what_belongs_to_queues)
{
    const zjms_destination_t *queue = queue_named("q");
    zjms_session_t *session = open_session_from("TopicConnectionFactory");
    zjms_browser_t *browser;
    zjms_destination_t *temporary;
    expect_kept_to(session, topic_named("t"), queue);
    assert_err(zjms_browser_new(session, queue, NULL, &browser), ZJMS_ESTATE);
    assert_err(zjms_session_new_temporary_queue(session, &temporary), ZJMS_ESTATE);
}
