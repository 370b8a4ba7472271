/* Store and forward between hosts whose links fail. */
#include "support/calls.h"

enum { RESET_EVERY_MS = 200, RESETS = 15 };

static atomic_bool stopping;
static atomic_int sent;

static zjms_err_t send_until_stopped(void *tally)
{
    test_sender_t sender = open_sender(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE);
    for (; !stopping; sent++)
        send_numbered(sender.producer, tally, 0, sent, 1);
    return zjms_connection_close(sender.connection);
}

static zjms_err_t tally_arrival(zjms_message_t *message, void *tally)
{
    ck_assert_str_eq(word_of(message), text_of(message));
    tally_message(tally, 0, message);
    return ZJMS_OK;
}

/* F2 */
TEST(persistent_messages_arrive_once_and_in_order_while_the_links_are_reset_five_times_a_second)
{
    hosts_configure_group(NULL);
    tally_t *tally = open_tally();
    test_receiver_t receiver = open_receiver(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE);
    assert_ok(zjms_consumer_set_listener(receiver.consumer, tally_arrival, tally));
    task_t *sending = task_start(send_until_stopped, tally);
    WAIT_UNTIL(tally_result(tally).received > 0);

    for (int reset = 0; reset < RESETS || sent <= RESETS; reset++) {
        hosts_cut_links();
        hosts_mend_links();
        let_time_pass(RESET_EVERY_MS);
    }

    stopping = true;
    assert_ok(task_finish(sending));
    WAIT_UNTIL(tally_result(tally).lost == 0);
    WAIT_UNTIL(queue_figure(ROUTE_NAME, "depth") == 0 && queue_figure(ROUTE_NAME, "in_flight") == 0);
    assert_tally(tally, 0);
}

TEST_EACH(an_edge_host_that_was_cut_off_and_killed_sends_its_alarm_first_and_no_stale_command, 2)
{
    enum { READINGS = 600, LIFETIME_MS = 50 };
    route_t route = _i ? ROUTE_SHARED_DURABLE : ROUTE_QUEUE;
    hosts_configure_group(NULL);
    test_receiver_t receiver = open_receiver(route, ZJMS_AUTO_ACKNOWLEDGE);
    test_sender_t edge = open_sender(route, ZJMS_SESSION_TRANSACTED);
    tally_t *tally = open_tally();
    hosts_cut_links();
    send_numbered(edge.producer, tally, 0, 0, READINGS / 2);
    assert_ok(zjms_producer_set_priority(edge.producer, 9));
    send_words(edge.producer, "alarm");
    assert_ok(zjms_producer_set_time_to_live(edge.producer, LIFETIME_MS));
    send_words(edge.producer, "stale-command");
    assert_ok(zjms_session_commit(edge.session));
    test_dispatcher_crash(home_of(SENDING_SIDE));
    zjms_producer_t *producer = open_sender(route, ZJMS_AUTO_ACKNOWLEDGE).producer;
    send_numbered(producer, tally, 0, READINGS / 2, READINGS / 2);
    let_time_pass(LIFETIME_MS);

    hosts_mend_links();

    expect_words(receiver.consumer, "alarm");
    receive_numbered(receiver.consumer, tally, 0, READINGS);
    assert_tally(tally, 0);
    expect_no_more(producer, receiver.consumer);
}

TEST(a_send_succeeds_while_the_owner_is_down_and_a_commit_while_it_is_cut_off)
{
    hosts_configure_group(NULL);
    zjms_producer_t *producer = open_sender(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE).producer;
    test_receiver_t worker = open_receiver(ROUTE_QUEUE, ZJMS_SESSION_TRANSACTED);
    zjms_producer_t *results = open_producer(worker.session, queue_named("results"));
    test_dispatcher_kill(home_of(OWNING_SIDE));
    send_words(producer, "job");
    test_dispatcher_start(home_of(OWNING_SIDE));
    expect_words(worker.consumer, "job");
    send_words(results, "done");

    hosts_cut_links();
    assert_ok(zjms_session_commit(worker.session));
    test_dispatcher_crash(home_of(RECEIVING_SIDE));
    hosts_mend_links();

    WAIT_UNTIL(queue_figure("results", "depth") == 1 && queue_figure(ROUTE_NAME, "in_flight") == 0);
    expect_no_more(producer, worker.consumer);
    ck_assert_str_eq(browse_words(queue_named("results"), NULL), "done");
}

TEST(a_full_owner_pauses_the_forwarding_of_that_queue_alone)
{
    enum { SENDS = 100 };
    hosts_configure_group(NULL);
    test_home_t *owner = home_of(OWNING_SIDE);
    test_dispatcher_stop(owner);
    test_dispatcher_start_with(owner, "echo 'queue." ROUTE_NAME ".max_size = 16KiB' >>home2/zjms.conf;");
    hosts_await_links();
    test_sender_t sender = open_sender(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE);
    tally_t *tally = open_tally();
    for (int number = 0; number < SENDS; number++)
        assert_ok(zjms_producer_send(sender.producer, text_message(test_format("0.%-10000d", number))));
    tally_sent(tally, 0, 0, SENDS, TALLY_CONFIRMED);

    send_words(open_producer(sender.session, queue_named("other")), "a");

    WAIT_UNTIL(queue_figure("other", "depth") == 1);
    ck_assert_int_lt(queue_figure(ROUTE_NAME, "depth"), SENDS);
    receive_numbered(open_receiver(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE).consumer, tally, 0, SENDS);
    assert_tally(tally, 0);
}

TEST(a_browser_sees_what_its_own_host_has_just_sent_to_another)
{
    hosts_configure_group(NULL);
    establish_route(ROUTE_QUEUE);
    test_sender_t sender = open_sender(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE);
    zjms_browser_t *browser;
    zjms_message_t *message;
    send_words(sender.producer, "a");

    assert_ok(zjms_browser_new(sender.session, route_destination(ROUTE_QUEUE), NULL, &browser));
    assert_ok(zjms_browser_next(OWN(browser), &message));

    ck_assert_str_eq(text_of(OWN(message)), "a");
}
