/* The rules of JMS on connections, and on errors. */
#include <errno.h>
#include <pwd.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/calls.h"
#include "support/child.h"

enum { THREADS = 4, SENDS_PER_THREAD = 50, NOBODY = 65534, BRIEF_MS = 30 };

static struct {
    const zjms_factory_t *factory;
    zjms_connection_t *connection;
    const zjms_destination_t *destination;
    tally_t *tally;
    atomic_int streams;
} shared;

static zjms_err_t use_shared_objects(void *unused)
{
    (void)unused;
    int stream = shared.streams++;
    for (int i = 0; i < SENDS_PER_THREAD; i += 10) {
        zjms_connection_t *own;
        assert_ok(zjms_connection_new(shared.factory, &own));
        zjms_connection_destroy(&own);
        assert_ok(zjms_connection_start(shared.connection));
        zjms_session_t *session = open_session(shared.connection, ZJMS_SESSION_TRANSACTED);
        send_numbered(open_producer(session, shared.destination), shared.tally, stream, i, 10);
        assert_ok(zjms_session_commit(session));
        assert_ok(zjms_session_close(session));
        assert_ok(zjms_connection_stop(shared.connection));
    }
    return ZJMS_OK;
}

/* CONN-1 */
TEST_EACH(threads_can_share_a_factory_a_connection_and_a_destination, ALL_ROUTES)
{
    test_receiver_t receiver = open_receiver(_i, ZJMS_AUTO_ACKNOWLEDGE);
    shared.factory = factory_of(SENDING_SIDE);
    shared.connection = open_connection(SENDING_SIDE, NULL);
    shared.destination = route_destination(_i);
    shared.tally = open_tally();
    task_t *tasks[THREADS];
    for (int i = 0; i < THREADS; i++)
        tasks[i] = task_start(use_shared_objects, NULL);
    receive_numbered(receiver.consumer, shared.tally, 0, (int64_t)THREADS * SENDS_PER_THREAD);
    for (int i = 0; i < THREADS; i++)
        assert_ok(task_finish(tasks[i]));
    assert_tally(shared.tally, 0);
}

/* CONN-2 */
TEST(credentials_that_cannot_be_checked_are_refused)
{
    hosts_configure_home(NULL);
    const zjms_factory_t *factory = factory_of(SENDING_SIDE);
    const struct passwd *user = getpwuid(geteuid());
    zjms_connection_t *connection;
    zjms_context_t *context;
    assert_err(zjms_connection_new_as(factory, "someone-else", NULL, &connection), ZJMS_ESECURITY);
    ck_assert_ptr_null(connection);
    assert_err(zjms_connection_new_as(factory, NULL, "guess", &connection), ZJMS_ESECURITY);
    assert_err(zjms_context_new_as(factory, "someone-else", "guess", ZJMS_AUTO_ACKNOWLEDGE, &context), ZJMS_ESECURITY);
    assert_ok(zjms_connection_new_as(factory, user ? test_format("%s", user->pw_name) : NULL, NULL, &connection));
    OWN(connection);
}

/* CONN-2 */
/* ERR-1 */
TEST(a_user_who_may_not_open_the_home_is_refused_with_the_cause)
{
    const char *home = test_home_path(hosts_configure_home(NULL));
    bool is_root = geteuid() == 0;
    ck_assert_int_eq(chmod(home, 0), 0);
    if (is_root && seteuid(NOBODY) != 0)
        test_skip("root cannot become another user here");

    zjms_connection_t *connection;
    zjms_err_t err = zjms_connection_new(factory_of(SENDING_SIDE), &connection);

    ck_assert(!is_root || seteuid(0) == 0);
    assert_err(err, ZJMS_ESECURITY);
    ck_assert_int_eq(zjms_error_cause(), EACCES);
    assert_contains(zjms_error_detail(), home);
}

static void expect_timeout(zjms_consumer_t *consumer)
{
    zjms_message_t *message;
    assert_err(zjms_consumer_receive(consumer, ZJMS_NO_WAIT, &message), ZJMS_ETIMEDOUT);
    assert_err(zjms_consumer_receive(consumer, BRIEF_MS, &message), ZJMS_ETIMEDOUT);
}

/* CONN-3 */
TEST_EACH(a_new_connection_sends_but_delivers_nothing_until_it_is_started, ALL_ROUTES)
{
    test_receiver_t receiver = open_stopped_receiver(_i, ZJMS_AUTO_ACKNOWLEDGE);
    zjms_producer_t *producer = open_producer(receiver.session, route_destination(_i));
    send_words(producer, "a");
    settle(receiver.session);
    expect_timeout(receiver.consumer);

    assert_ok(zjms_connection_start(receiver.connection));

    send_words(producer, "b");
    expect_words(receiver.consumer, "a b");
}

/* CONN-4 */
TEST_EACH(starts_and_stops_do_not_nest, ALL_ROUTES)
{
    test_receiver_t receiver = open_receiver(_i, ZJMS_AUTO_ACKNOWLEDGE);
    test_sender_t sender = open_sender(_i, ZJMS_AUTO_ACKNOWLEDGE);
    send_words(sender.producer, "a b");
    settle(sender.session);
    assert_ok(zjms_connection_start(receiver.connection));
    expect_words(receiver.consumer, "a");
    assert_ok(zjms_connection_stop(receiver.connection));
    expect_timeout(receiver.consumer);
    assert_ok(zjms_connection_stop(receiver.connection));
    assert_ok(zjms_connection_start(receiver.connection));
    expect_words(receiver.consumer, "b");
}

/* CONN-5 */
TEST_EACH(after_stop_neither_a_listener_nor_a_waiting_receive_gets_a_message, 2 * ALL_ROUTES)
{
    route_t route = _i / 2;
    test_receiver_t receiver = open_receiver(route, ZJMS_AUTO_ACKNOWLEDGE);
    test_sender_t sender = open_sender(route, ZJMS_AUTO_ACKNOWLEDGE);
    zjms_session_t *idle = open_session(receiver.connection, ZJMS_AUTO_ACKNOWLEDGE);
    task_t *waiting = _i % 2 ? start_blocked(call_receive, receiver.consumer) : NULL;
    if (!waiting)
        assert_ok(zjms_consumer_set_listener(receiver.consumer, note_message, NULL));

    assert_ok(zjms_connection_stop(receiver.connection));

    send_words(sender.producer, "a");
    settle(sender.session);
    expect_timeout(open_consumer(idle, topic_named("quiet"), NULL));
    note("starting");
    assert_ok(zjms_connection_start(receiver.connection));
    expect_notes("starting a");
    if (waiting)
        assert_ok(task_finish(waiting));
}

static zjms_err_t hold_then_use_the_connection(zjms_message_t *message, void *user)
{
    const test_receiver_t *receiver = user;
    hold_message(message, NULL);
    send_words(open_producer(receiver->session, shared.destination), "a");
    zjms_session_t *session = open_session(receiver->connection, ZJMS_AUTO_ACKNOWLEDGE);
    send_words(open_producer(session, shared.destination), "b");
    note("sent");
    return ZJMS_OK;
}

/* CONN-6 */
TEST_EACH(stop_and_close_wait_for_a_listener_which_can_still_use_the_connection, 2 * ALL_ROUTES)
{
    route_t route = _i / 2;
    static test_receiver_t receiver;
    receiver = open_receiver(route, ZJMS_AUTO_ACKNOWLEDGE);
    shared.destination = queue_named("replies");
    assert_ok(zjms_consumer_set_listener(receiver.consumer, hold_then_use_the_connection, &receiver));
    send_words(open_sender(route, ZJMS_AUTO_ACKNOWLEDGE).producer, "first second");
    expect_notes("in");

    expect_call_to_wait_for_gate(_i % 2 ? call_connection_stop : call_connection_close, receiver.connection);

    expect_notes("in out sent returned");
    ck_assert_str_eq(browse_words(shared.destination, NULL), "a b");
}

static zjms_err_t try_to_stop_and_close(zjms_message_t *message, void *connection)
{
    assert_err(zjms_connection_stop(connection), ZJMS_ESTATE);
    assert_err(zjms_connection_close(connection), ZJMS_ESTATE);
    return note_message(message, NULL);
}

/* CONN-7 */
TEST_EACH(a_listener_cannot_stop_or_close_its_own_connection, ALL_ROUTES)
{
    test_receiver_t receiver = open_receiver(_i, ZJMS_AUTO_ACKNOWLEDGE);
    assert_ok(zjms_consumer_set_listener(receiver.consumer, try_to_stop_and_close, receiver.connection));
    send_words(open_sender(_i, ZJMS_AUTO_ACKNOWLEDGE).producer, "a b");
    expect_notes("a b");
}

/* CONN-8 */
TEST_EACH(closing_a_connection_ends_a_waiting_receive, ALL_ROUTES)
{
    test_receiver_t receiver = open_receiver(_i, ZJMS_AUTO_ACKNOWLEDGE);
    task_t *waiting = start_blocked(call_receive, receiver.consumer);
    assert_ok(zjms_connection_close(receiver.connection));
    assert_err(task_finish(waiting), ZJMS_ECLOSED);
}

/* CONN-8 */
/* CONN-10 */
/* SESS-4 */
/* SESS-7 */
TEST_EACH(closing_a_connection_or_session_closes_its_children_and_can_be_repeated, 2)
{
    test_receiver_t receiver = open_receiver(ROUTE_QUEUE, ZJMS_SESSION_TRANSACTED);
    zjms_session_t *session = receiver.session;
    const zjms_destination_t *queue = route_destination(ROUTE_QUEUE);
    zjms_producer_t *producer = open_producer(session, queue), *no_producer;
    zjms_consumer_t *subscriber = open_consumer(session, topic_named("t"), NULL), *no_consumer;
    zjms_browser_t *browser, *no_browser;
    assert_ok(zjms_browser_new(session, queue, NULL, &browser));
    OWN(browser);

    assert_ok(_i ? zjms_connection_close(receiver.connection) : zjms_session_close(session));

    zjms_message_t *message;
    zjms_destination_t *temporary;
    zjms_session_mode_t mode;
    const char *selector;
    int priority;
    assert_err(zjms_session_get_mode(session, &mode), ZJMS_ECLOSED);
    assert_err(zjms_session_commit(session), ZJMS_ECLOSED);
    assert_err(zjms_session_rollback(session), ZJMS_ECLOSED);
    assert_err(zjms_session_recover(session), ZJMS_ECLOSED);
    assert_err(zjms_session_unsubscribe(session, "name"), ZJMS_ECLOSED);
    assert_err(zjms_session_new_temporary_queue(session, &temporary), ZJMS_ECLOSED);
    assert_err(zjms_session_new_temporary_topic(session, &temporary), ZJMS_ECLOSED);
    assert_err(zjms_producer_new(session, queue, &no_producer), ZJMS_ECLOSED);
    assert_err(zjms_consumer_new(session, queue, NULL, &no_consumer), ZJMS_ECLOSED);
    assert_err(zjms_browser_new(session, queue, NULL, &no_browser), ZJMS_ECLOSED);
    assert_err(zjms_producer_send(producer, text_message("a")), ZJMS_ECLOSED);
    assert_err(zjms_producer_set_priority(producer, 1), ZJMS_ECLOSED);
    assert_err(zjms_producer_get_priority(producer, &priority), ZJMS_ECLOSED);
    assert_err(zjms_consumer_receive(receiver.consumer, ZJMS_FOREVER, &message), ZJMS_ECLOSED);
    assert_err(zjms_consumer_receive(subscriber, ZJMS_FOREVER, &message), ZJMS_ECLOSED);
    assert_err(zjms_consumer_set_listener(subscriber, note_message, NULL), ZJMS_ECLOSED);
    assert_err(zjms_consumer_get_selector(subscriber, &selector), ZJMS_ECLOSED);
    assert_err(zjms_browser_next(browser, &message), ZJMS_ECLOSED);
    assert_err(zjms_connection_start(receiver.connection), _i ? ZJMS_ECLOSED : ZJMS_OK);
    assert_ok(zjms_browser_close(browser));
    assert_ok(zjms_consumer_close(receiver.consumer));
    assert_ok(zjms_producer_close(producer));
    assert_ok(zjms_session_close(session));
    assert_ok(zjms_connection_close(receiver.connection));
}

/* CONN-10 */
TEST(a_closed_connection_refuses_everything_but_close)
{
    zjms_connection_t *connection = open_connection(SENDING_SIDE, NULL);
    assert_ok(zjms_connection_close(connection));
    zjms_session_t *session;
    const char *client_id;
    assert_err(zjms_session_new(connection, ZJMS_AUTO_ACKNOWLEDGE, &session), ZJMS_ECLOSED);
    assert_err(zjms_connection_stop(connection), ZJMS_ECLOSED);
    assert_err(zjms_connection_set_client_id(connection, "late"), ZJMS_ECLOSED);
    assert_err(zjms_connection_get_client_id(connection, &client_id), ZJMS_ECLOSED);
    assert_err(zjms_connection_set_exception_listener(connection, note_exception, NULL), ZJMS_ECLOSED);
    assert_ok(zjms_connection_close(connection));
}

/* CONN-9 */
/* SESS-6 */
/* ACK-8 */
TEST_EACH(closing_rolls_back_and_acknowledges_nothing, 4 * LASTING_ROUTES)
{
    route_t route = _i / 4;
    bool transacted = _i & 1, whole_connection = _i & 2;
    test_receiver_t receiver = open_receiver(route, transacted ? ZJMS_SESSION_TRANSACTED : ZJMS_CLIENT_ACKNOWLEDGE);
    zjms_producer_t *producer = open_sender(route, ZJMS_AUTO_ACKNOWLEDGE).producer;
    send_words(producer, "a b c");
    expect_words(receiver.consumer, "a b");
    if (transacted)
        send_words(open_producer(receiver.session, route_destination(route)), "uncommitted");

    assert_ok(whole_connection ? zjms_connection_close(receiver.connection) : zjms_session_close(receiver.session));

    hosts_settle();
    zjms_consumer_t *next = whole_connection
                                ? open_receiver(route, ZJMS_AUTO_ACKNOWLEDGE).consumer
                                : route_consumer(route, open_session(receiver.connection, ZJMS_AUTO_ACKNOWLEDGE), NULL);
    expect_words(next, "a:2 b:2 c");
    expect_no_more(producer, next);
}

/* CONN-11 */
TEST(a_client_id_can_be_set_only_as_the_first_action)
{
    const char *client_id;
    zjms_connection_t *named = open_connection(SENDING_SIDE, "first");
    assert_err(zjms_connection_set_client_id(named, "second"), ZJMS_ESTATE);
    assert_ok(zjms_connection_get_client_id(named, &client_id));
    ck_assert_str_eq(client_id, "first");

    zjms_connection_t *with_session = open_connection(SENDING_SIDE, NULL);
    open_session(with_session, ZJMS_AUTO_ACKNOWLEDGE);
    assert_err(zjms_connection_set_client_id(with_session, "late"), ZJMS_ESTATE);
    assert_ok(zjms_connection_get_client_id(with_session, &client_id));
    ck_assert_ptr_null(client_id);

    zjms_connection_t *started = open_connection(SENDING_SIDE, NULL);
    assert_ok(zjms_connection_start(started));
    assert_err(zjms_connection_set_client_id(started, "late"), ZJMS_ESTATE);
}

/* CONN-11 */
TEST(a_client_id_that_the_factory_gave_cannot_be_changed)
{
    const char *home = zjms_factory_home(factory_of(SENDING_SIDE)), *client_id;
    test_write_file("billing.conf", test_format("home = %s\nclient_id = billing\n", home));
    zjms_factory_t *factory;
    zjms_connection_t *connection, *second;
    assert_ok(zjms_factory_new("billing.conf", &factory));
    assert_ok(zjms_connection_new(OWN(factory), &connection));

    assert_err(zjms_connection_set_client_id(OWN(connection), "other"), ZJMS_ESTATE);

    assert_ok(zjms_connection_get_client_id(connection, &client_id));
    ck_assert_str_eq(client_id, "billing");
    assert_err(zjms_connection_new(factory, &second), ZJMS_ECLIENTID);
}

CHILD(claims_a_client_id)
{
    open_connection(RECEIVING_SIDE, argument);
    puts("claimed");
    child_await_parent();
}

/* CONN-12 */
TEST(two_live_connections_never_share_a_client_id)
{
    zjms_connection_t *first = open_connection(RECEIVING_SIDE, "id");
    zjms_connection_t *second = open_connection(SENDING_SIDE, NULL);
    assert_err(zjms_connection_set_client_id(second, "id"), ZJMS_ECLIENTID);
    assert_err(zjms_connection_set_client_id(second, ""), ZJMS_ECLIENTID);
    assert_ok(zjms_connection_close(first));

    process_t *claimant = child_start(claims_a_client_id, "id");
    process_await_output(claimant, "claimed");
    assert_err(zjms_connection_set_client_id(open_connection(RECEIVING_SIDE, NULL), "id"), ZJMS_ECLIENTID);
    process_kill(claimant);
    open_connection(RECEIVING_SIDE, "id");
}

/* CONN-13 */
TEST(metadata_names_the_provider_the_api_and_the_jmsx_properties)
{
    int major, minor, patch;
    ck_assert_str_eq(zjms_provider_name(), "zjms");
    zjms_version_numbers(&major, &minor, &patch);
    ck_assert_str_eq(zjms_version(), test_format("%d.%d.%d", major, minor, patch));
    zjms_jms_version_numbers(&major, &minor);
    ck_assert_str_eq(zjms_jms_version(), test_format("%d.%d", major, minor));
    ck_assert_int_ge(major, 2);
    for (const char *const *name = zjms_jmsx_property_names(); *name; name++)
        note(*name);
    assert_contains(notes(), "JMSXGroupID");
    assert_contains(notes(), "JMSXGroupSeq");
    assert_contains(notes(), "JMSXDeliveryCount");
}

/* CONN-14 */
TEST(a_failure_that_the_library_repairs_does_not_reach_the_exception_listener)
{
    hosts_configure("connect_timeout = 1m\n");
    test_receiver_t receiver = open_receiver(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE);
    assert_ok(zjms_connection_set_exception_listener(receiver.connection, note_exception, NULL));
    assert_ok(zjms_consumer_set_listener(receiver.consumer, note_message, NULL));

    hosts_crash();

    send_words(open_sender(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE).producer, "a");
    expect_notes("a");
}

static void hold_exception(zjms_err_t err, const char *detail, void *user)
{
    ck_assert_int_eq(err, ZJMS_ENODISPATCHER);
    assert_contains(detail, "dispatcher");
    hold_message(NULL, user);
}

/* CONN-14 */
TEST(each_lasting_failure_reaches_the_exception_listener_one_call_at_a_time)
{
    test_home_t *home = hosts_configure_one(NULL);
    test_sender_t sender = open_sender(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE);
    zjms_consumer_t *consumer = route_consumer(ROUTE_QUEUE, sender.session, NULL);
    assert_ok(zjms_connection_start(sender.connection));
    assert_ok(zjms_connection_set_exception_listener(sender.connection, hold_exception, NULL));
    shorten_timeout(sender.connection, "connect_timeout", "1500ms");
    test_dispatcher_kill(home);
    expect_notes("in");

    test_dispatcher_start(home);
    expect_no_more(sender.producer, consumer);
    test_dispatcher_kill(home);
    zjms_message_t *message;
    WAIT_UNTIL(zjms_consumer_receive(consumer, ZJMS_NO_WAIT, &message) == ZJMS_ETIMEDOUT &&
               strstr(zjms_error_detail(), "away"));
    zjms_browser_t *browser;
    assert_err(zjms_browser_new(sender.session, queue_named("q"), NULL, &browser), ZJMS_ENODISPATCHER);
    expect_notes("in");

    gate_open();
    test_dispatcher_start(home);
    WAIT_UNTIL(strncmp(notes(), "in out", strlen("in out")) == 0);
}

static void note_exception_and_close(zjms_err_t err, const char *detail, void *connection)
{
    note_exception(err, detail, NULL);
    assert_ok(zjms_connection_stop(connection));
    zjms_connection_close(connection);
    note("closed");
}

/* CONN-15 */
TEST(the_exception_listener_hears_only_what_no_call_returned_and_may_call_the_library)
{
    test_home_t *home = hosts_configure_one("queue.unknown.auto_create = false\n");
    test_receiver_t receiver = open_receiver(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE);
    zjms_connection_t *connection = receiver.connection;
    assert_ok(zjms_connection_set_exception_listener(connection, note_exception_and_close, connection));
    zjms_producer_t *producer = open_producer(receiver.session, NULL);
    assert_ok(zjms_producer_set_delivery_mode(producer, ZJMS_NON_PERSISTENT));
    assert_err(zjms_producer_send_to(producer, queue_named("unknown"), text_message("a")), ZJMS_EDESTINATION);
    assert_err(zjms_session_unsubscribe(receiver.session, "unknown"), ZJMS_EDESTINATION);
    shorten_timeout(connection, "connect_timeout", "100ms");

    test_dispatcher_kill(home);

    expect_notes(test_format("%s closed", zjms_strerror(ZJMS_ENODISPATCHER)));
    assert_err(zjms_connection_start(connection), ZJMS_ECLOSED);
}

/* ERR-1 */
TEST(an_error_has_a_kind_and_a_description_that_is_the_threads_own)
{
    zjms_session_t *session = open_session_on(RECEIVING_SIDE, ZJMS_AUTO_ACKNOWLEDGE);
    zjms_session_t *other = open_session_on(RECEIVING_SIDE, ZJMS_AUTO_ACKNOWLEDGE);
    zjms_consumer_t *consumer;
    assert_err(zjms_consumer_new(session, topic_named("t"), "qty >", &consumer), ZJMS_ESELECTOR);
    const char *detail = test_format("%s", zjms_error_detail());
    ck_assert_str_ne(detail, "");
    ck_assert_int_eq(zjms_error_cause(), 0);

    task_t *task = task_start(call_session_commit, other);
    WAIT_UNTIL(task_is_done(task));
    zjms_session_t *doomed;
    assert_ok(zjms_session_new(open_connection(SENDING_SIDE, NULL), ZJMS_AUTO_ACKNOWLEDGE, &doomed));
    zjms_session_destroy(&doomed);

    ck_assert_str_eq(zjms_error_detail(), detail);
    assert_err(task_finish(task), ZJMS_ESTATE);
    ck_assert_str_ne(zjms_error_detail(), detail);
    ck_assert_str_ne(zjms_strerror(ZJMS_ESTATE), zjms_strerror(ZJMS_ESELECTOR));
}
