/* What a network client does when its link breaks, goes silent or leads to another member. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "client/rpc/rpc_channel.h"
#include "support/calls.h"
#include "support/child.h"
#include "support/intercept.h"
#include "support/relay.h"

static test_home_t *start(const char *settings)
{
    hosts_require_network();
    return hosts_configure_one(settings);
}

static int second_port;

/* The sending side dials its own member first, and then the owner, which answers once open_second_address is called. */
static void start_group(void)
{
    hosts_require_network();
    setenv("TEST_HOSTS", "3", 1);
    hosts_configure(NULL);
    ck_assert_int_ge(port_reserve(&second_port), 0);
    hosts_set_url(SENDING_SIDE,
                  test_format("tcp://127.0.0.1:%d, tcp://127.0.0.1:%d", client_port_of(SENDING_SIDE), second_port));
}

CHILD(relays_to_the_second_member)
{
    char *rest;
    int port = (int)strtol(argument, &rest, 10);
    relay_run(port, (int)strtol(rest, NULL, 10));
    ck_abort_msg("the relay failed");
}

/* If it were open from the start, a client would begin there whenever the first member was slow to answer. */
static void open_second_address(void)
{
    child_start(relays_to_the_second_member, test_format("%d %d", second_port, client_port_of(OWNING_SIDE)));
}

/* The reply to any request comes after the deliveries that were due. */
static void await_prefetch(zjms_consumer_t *consumer)
{
    assert_ok(zjms_consumer_get_drained(consumer, &(bool){false}));
}

TEST(what_was_in_flight_at_a_break_comes_again_marked_and_cannot_be_acknowledged)
{
    intercept_t *intercept = intercept_start(start(NULL));
    test_receiver_t receiver = open_receiver(ROUTE_QUEUE, ZJMS_CLIENT_ACKNOWLEDGE);
    zjms_producer_t *producer = open_producer(receiver.session, route_destination(ROUTE_QUEUE));
    send_words(producer, "a b");
    expect_words(receiver.consumer, "a");
    await_prefetch(receiver.consumer);
    assert_contains(admin_on(OWNING_SIDE, test_format("why %s", zjms_destination_text(route_destination(ROUTE_QUEUE)))),
                    "a network client");

    intercept_cut(intercept);

    send_words(producer, "c");
    assert_err(zjms_session_acknowledge(receiver.session), ZJMS_EROLLEDBACK);
    expect_words(receiver.consumer, "a:2 b:2 c");
    assert_ok(zjms_session_acknowledge(receiver.session));
    ck_assert_int_eq(route_figure(ROUTE_QUEUE, "depth") + route_figure(ROUTE_QUEUE, "in_flight"), 0);
}

CHILD(takes_one_and_exits)
{
    expect_words(open_receiver(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE).consumer, argument);
    exit(EXIT_SUCCESS);
}

TEST(prefetch_that_was_never_seen_is_not_marked_after_a_close_or_an_exit)
{
    start(NULL);
    send_words(open_sender(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE).producer, "a b c d");
    test_receiver_t receiver = open_receiver(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE);
    expect_words(receiver.consumer, "a");
    assert_ok(zjms_consumer_close(receiver.consumer));
    assert_exit(child_start(takes_one_and_exits, "b"), 0);
    expect_words(open_receiver(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE).consumer, "c d");
}

TEST_EACH(a_consumer_goes_on_where_it_was_after_the_dispatcher_restarts, 3)
{
    static const zjms_session_mode_t modes[] = {ZJMS_AUTO_ACKNOWLEDGE, ZJMS_CLIENT_ACKNOWLEDGE,
                                                ZJMS_INDIVIDUAL_ACKNOWLEDGE};
    test_home_t *home = start(NULL);
    test_receiver_t receiver = open_receiver(ROUTE_QUEUE, modes[_i]);
    zjms_producer_t *producer = open_sender(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE).producer;
    send_words(producer, "a b c d");
    zjms_message_t *first = expect_words(receiver.consumer, "a");
    await_prefetch(receiver.consumer);
    process_pause(test_dispatcher(home));
    zjms_message_t *second = expect_words(receiver.consumer, "b");
    if (modes[_i] == ZJMS_INDIVIDUAL_ACKNOWLEDGE)
        assert_ok(zjms_message_acknowledge(second));

    test_dispatcher_crash(home);

    assert_ok(zjms_message_acknowledge(first));
    expect_words(receiver.consumer, "c");
    expect_words(reopen_receiver(ROUTE_QUEUE, receiver).consumer, modes[_i] == ZJMS_AUTO_ACKNOWLEDGE ? "d" : "c:2 d");
}

TEST(a_restarted_dispatcher_waits_for_a_consumer_only_for_resume_timeout)
{
    test_home_t *home = start("resume_timeout = 10ms\nheartbeat_timeout = 1h\n");
    send_words(open_sender(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE).producer, "a");
    process_pause(start_worker(ROUTE_QUEUE, ZJMS_CLIENT_ACKNOWLEDGE, "a"));

    test_dispatcher_crash(home);

    expect_words(open_receiver(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE).consumer, "a:+");
}

static bool closes_without_losing_an_acknowledgement(test_home_t *home, zjms_producer_t *producer)
{
    test_receiver_t receiver = open_receiver(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE);
    send_words(producer, "first a");
    expect_words(receiver.consumer, "first");
    await_prefetch(receiver.consumer);
    process_pause(test_dispatcher(home));
    expect_words(receiver.consumer, "a");
    int64_t crashed_ms = clock_boot_ms();
    test_dispatcher_crash(home);
    assert_ok(zjms_connection_close(receiver.connection));
    bool may_have_given_up = clock_boot_ms() - crashed_ms >= RPC_RESTART_MS;
    receiver = open_receiver(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE);
    send_words(producer, "b");
    bool is_repeated = false;
    while (strcmp(text_of(receive(receiver.consumer)), "b") != 0)
        is_repeated = true;
    assert_ok(zjms_connection_close(receiver.connection));
    ck_assert_msg(!is_repeated || may_have_given_up, "a close lost an acknowledgement without waiting for the restart");
    return !is_repeated;
}

/* It waits only two seconds for a link, and on a busy machine a restart can take longer. */
TEST(a_close_waits_for_a_restart_to_take_the_last_acknowledgements)
{
    test_home_t *home = start(NULL);
    zjms_producer_t *producer = open_sender(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE).producer;
    WAIT_UNTIL(closes_without_losing_an_acknowledgement(home, producer));
}

static void expect_success(zjms_message_t *message, zjms_err_t err, const char *detail, void *user)
{
    (void)message;
    (void)user;
    ck_assert_msg(err == ZJMS_OK, "a send failed: %s", detail);
}

TEST(asynchronous_sends_arrive_once_and_in_order_though_the_link_keeps_breaking)
{
    enum { ROUNDS = 5, EACH = 400 };
    intercept_t *intercept = intercept_start(start(NULL));
    test_sender_t sender = open_sender(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE);
    tally_t *tally = open_tally();
    for (int64_t number = 0; number < (int64_t)ROUNDS * EACH; number++) {
        zjms_message_t *message = numbered_message(0, number);
        assert_ok(zjms_producer_send_async(sender.producer, message, expect_success, NULL));
        zjms_message_destroy(&message);
        if (number % EACH == EACH / 2)
            intercept_cut(intercept);
    }
    assert_ok(zjms_session_flush(sender.session, NULL));
    tally_sent(tally, 0, 0, (int64_t)ROUNDS * EACH, TALLY_CONFIRMED);
    zjms_consumer_t *consumer = open_receiver(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE).consumer;
    receive_numbered(consumer, tally, 0, (int64_t)ROUNDS * EACH);
    expect_nothing(consumer);
    assert_tally(tally, 0);
}

TEST(a_send_is_in_doubt_once_the_dispatcher_may_have_forgotten_it)
{
    intercept_t *intercept = intercept_start(start("outcome_retention = 1ms\n"));
    zjms_producer_t *producer = open_sender(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE).producer;
    send_words(producer, "a");
    intercept_hold_requests(intercept);
    task_t *sending = start_blocked(call_send, producer);
    WAIT_UNTIL(intercept_held_size(intercept) > 0);
    let_time_pass(3);

    intercept_cut(intercept);

    assert_err(task_finish(sending), ZJMS_EINDOUBT);
    assert_contains(zjms_error_detail(), "forgotten");
    send_words(producer, "b");
    ck_assert_str_eq(browse_words(route_destination(ROUTE_QUEUE), NULL), "a b");
}

TEST(a_client_moves_to_the_next_member_with_its_client_id_and_consumers)
{
    start_group();
    const zjms_destination_t *queue = route_destination(ROUTE_QUEUE);
    zjms_connection_t *connection = open_connection(SENDING_SIDE, "traveller");
    zjms_session_t *session = open_session(connection, ZJMS_AUTO_ACKNOWLEDGE);
    zjms_consumer_t *consumer = open_consumer(session, queue, NULL);
    zjms_producer_t *producer = open_producer(session, queue);
    assert_ok(zjms_connection_start(connection));
    open_second_address();

    test_dispatcher_kill(home_of(SENDING_SIDE));

    WAIT_UNTIL(strstr(admin_on(OWNING_SIDE, "status --json"), "\"connections\":2"));
    expect_no_more(producer, consumer);
    assert_err(zjms_connection_set_client_id(open_connection(RECEIVING_SIDE, NULL), "traveller"), ZJMS_ECLIENTID);
}

TEST_EACH(what_only_the_first_member_knew_is_in_doubt_or_gone_after_a_move, 2)
{
    start_group();
    bool is_transacted = _i == 1;
    test_sender_t sender = open_sender(ROUTE_QUEUE, is_transacted ? ZJMS_SESSION_TRANSACTED : ZJMS_AUTO_ACKNOWLEDGE);
    zjms_destination_t *temporary;
    zjms_session_t *session = open_session(sender.connection, ZJMS_AUTO_ACKNOWLEDGE);
    assert_ok(zjms_session_new_temporary_queue(session, &temporary));
    zjms_consumer_t *consumer = open_consumer(session, OWN(temporary), NULL);
    send_words(sender.producer, "a");
    process_pause(test_dispatcher(home_of(SENDING_SIDE)));
    task_t *task =
        is_transacted ? start_blocked(call_session_commit, sender.session) : start_blocked(call_send, sender.producer);
    open_second_address();

    test_dispatcher_kill(home_of(SENDING_SIDE));

    assert_err(task_finish(task), ZJMS_EINDOUBT);
    assert_contains(zjms_error_detail(), "another host");
    zjms_message_t *message;
    assert_err(zjms_consumer_receive(consumer, WAIT_LIMIT_MS, &message), ZJMS_EDESTINATION);
    send_words(sender.producer, "b");
}

static zjms_err_t echo(zjms_message_t *request, void *producer)
{
    const zjms_destination_t *reply_to;
    const char *id;
    if (strcmp(text_of(request), "ignored") == 0)
        return ZJMS_OK;
    zjms_message_t *reply;
    assert_ok(zjms_message_get_reply_to(request, &reply_to));
    assert_ok(zjms_message_get_id(request, &id));
    assert_ok(zjms_message_new_text(text_of(request), &reply));
    assert_ok(zjms_message_set_correlation_id(reply, id));
    assert_ok(zjms_producer_send_to(producer, reply_to, reply));
    zjms_message_destroy(&reply);
    return ZJMS_OK;
}

static void note_reply(zjms_message_t *reply, zjms_err_t err, const char *detail, void *user)
{
    (void)user;
    note(err == ZJMS_OK ? text_of(reply) : err == ZJMS_EDESTINATION ? "ended" : detail);
    zjms_message_destroy(&reply);
}

/* Its request is made while the thread that receives the replies is busy. */
static void request_again(zjms_message_t *reply, zjms_err_t err, const char *detail, void *requestor)
{
    note_reply(reply, err, detail, NULL);
    zjms_message_t *request;
    assert_ok(zjms_message_new_text("again", &request));
    assert_ok(zjms_requestor_request_async(requestor, request, ZJMS_FOREVER, note_reply, NULL));
    zjms_message_destroy(&request);
}

static void expect_echo(zjms_requestor_t *requestor, const char *word)
{
    zjms_message_t *reply;
    assert_ok(zjms_requestor_request(requestor, text_message(word), WAIT_LIMIT_MS, &reply));
    ck_assert_str_eq(text_of(OWN(reply)), word);
    const char *expected = *notes() ? test_format("%s %s", notes(), word) : word;
    assert_ok(zjms_requestor_request_async(requestor, text_message(word), ZJMS_FOREVER, note_reply, NULL));
    expect_notes(expected);
}

TEST_EACH(a_move_ends_the_requests_in_flight_and_later_ones_work, 2)
{
    start_group();
    route_t route = _i ? ROUTE_LIVE : ROUTE_QUEUE;
    test_receiver_t service = open_receiver(route, ZJMS_AUTO_ACKNOWLEDGE);
    assert_ok(zjms_consumer_set_listener(service.consumer, echo, open_producer(service.session, NULL)));
    zjms_connection_t *connection = open_connection(SENDING_SIDE, NULL);
    zjms_requestor_t *requestors[3]; /* one that is idle, one that retries, and one that is not used again */
    assert_ok(zjms_connection_start(connection));
    for (size_t i = 0; i < COUNT_OF(requestors); i++) {
        assert_ok(zjms_requestor_new(open_session(connection, ZJMS_AUTO_ACKNOWLEDGE), route_destination(route),
                                     &requestors[i]));
        OWN(requestors[i]);
    }
    assert_ok(zjms_requestor_request_async(requestors[1], text_message("ignored"), ZJMS_FOREVER, request_again,
                                           requestors[1]));
    for (size_t i = 0; i < COUNT_OF(requestors); i++)
        expect_echo(requestors[i], "before");
    hosts_settle();
    open_second_address();

    test_dispatcher_kill(home_of(SENDING_SIDE));

    expect_notes("before before before ended again");
    expect_echo(requestors[0], "after");
    expect_echo(requestors[1], "after");
    assert_ok(zjms_requestor_close(requestors[2]));
}

TEST(a_retiring_member_sends_its_clients_to_the_next)
{
    start_group();
    zjms_producer_t *producer = open_sender(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE).producer;
    send_words(producer, "a");
    hosts_settle();
    open_second_address();

    admin_on(SENDING_SIDE, "peer retire sending");

    WAIT_UNTIL(strstr(admin_on(OWNING_SIDE, "status --json"), "\"connections\":2"));
    send_words(producer, "b");
    expect_words(open_receiver(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE).consumer, "a b");
}

TEST(a_flush_is_in_doubt_about_acknowledgements_from_before_a_break)
{
    intercept_t *intercept = intercept_start(start(NULL));
    test_receiver_t receiver = open_receiver(ROUTE_QUEUE, ZJMS_INDIVIDUAL_ACKNOWLEDGE);
    zjms_producer_t *producer = open_producer(receiver.session, route_destination(ROUTE_QUEUE));
    send_words(producer, "a");
    assert_ok(zjms_message_acknowledge(expect_words(receiver.consumer, "a")));
    await_prefetch(receiver.consumer);

    intercept_cut(intercept);

    send_words(producer, "b");
    assert_err(zjms_session_flush(receiver.session, NULL), ZJMS_EINDOUBT);
    assert_ok(zjms_message_acknowledge(expect_words(receiver.consumer, "b")));
    assert_ok(zjms_session_flush(receiver.session, NULL));
}

TEST(a_connection_with_an_xa_session_stays_with_its_member)
{
    start_group();
    zjms_session_t *session;
    assert_ok(zjms_session_new_xa(open_connection(SENDING_SIDE, NULL), &session));
    zjms_producer_t *producer = open_producer(OWN(session), NULL);
    assert_ok(zjms_producer_set_send_timeout(producer, 0));
    const zjms_destination_t *queue = route_destination(ROUTE_QUEUE);
    open_second_address();

    test_dispatcher_kill(home_of(SENDING_SIDE));

    WAIT_UNTIL(zjms_producer_send_to(producer, queue, text_message("a")) == ZJMS_ENODISPATCHER &&
               strstr(zjms_error_detail(), "XA work cannot move"));
}

/* Keep asking the dispatcher something for a time, and return the longest wait from one answer to the next. */
static int64_t measure_longest_pause_ms(zjms_consumer_t *witness, int64_t since_ms, int64_t duration_ms)
{
    int64_t longest_ms = 0;
    for (int64_t end_ms = clock_boot_ms() + duration_ms, last_ms = since_ms; last_ms < end_ms;) {
        let_time_pass(20);
        await_prefetch(witness);
        int64_t now_ms = clock_boot_ms();
        longest_ms = MAX(longest_ms, now_ms - last_ms);
        last_ms = now_ms;
    }
    return longest_ms;
}

/* Returns false if the link ended while the machine held up this process or the dispatcher. Any other end fails. */
static bool keeps_a_message_while_quiet(zjms_consumer_t *witness)
{
    enum { QUIET_MS = 2000, HARMLESS_PAUSE_MS = 300 };
    int64_t start_ms = clock_boot_ms();
    test_receiver_t receiver = open_receiver(ROUTE_QUEUE, ZJMS_CLIENT_ACKNOWLEDGE);
    send_words(open_producer(receiver.session, route_destination(ROUTE_QUEUE)), "a");
    receive(receiver.consumer);
    assert_ok(zjms_connection_stop(receiver.connection));
    int64_t pause_ms = measure_longest_pause_ms(witness, start_ms, QUIET_MS), asked_ms = clock_boot_ms();

    zjms_err_t err = zjms_session_acknowledge(receiver.session);

    if (MAX(pause_ms, clock_boot_ms() - asked_ms) <= HARMLESS_PAUSE_MS)
        assert_ok(err);
    zjms_connection_close(receiver.connection);
    return err == ZJMS_OK;
}

TEST(a_quiet_client_keeps_its_messages_for_longer_than_the_heartbeat_timeout)
{
    start("heartbeat_timeout = 1500ms\n");
    zjms_session_t *session = open_session_on(SENDING_SIDE, ZJMS_AUTO_ACKNOWLEDGE);
    zjms_consumer_t *witness = open_consumer(session, queue_named("other"), NULL);
    WAIT_UNTIL(keeps_a_message_while_quiet(witness));
}

TEST(a_silent_clients_messages_come_back_and_it_reconnects_when_it_can)
{
    start("heartbeat_timeout = 1s\n");
    send_words(open_sender(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE).producer, "a");
    process_t *worker = start_worker(ROUTE_QUEUE, ZJMS_CLIENT_ACKNOWLEDGE, "a:?");

    process_pause(worker);

    test_receiver_t next = open_receiver(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE);
    expect_words(next.consumer, "a:+");
    process_resume(worker);
    WAIT_UNTIL(route_figure(ROUTE_QUEUE, "consumers") == 2);
}

TEST(a_client_leaves_a_link_that_has_gone_silent)
{
    intercept_t *intercept = intercept_start(start("heartbeat_timeout = 1s\n"));
    zjms_producer_t *producer = open_sender(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE).producer;
    intercept_lose_replies(intercept);
    send_words(producer, "a b");
    ck_assert_str_eq(browse_words(route_destination(ROUTE_QUEUE), NULL), "a b");
}

TEST(a_stalled_consumers_prefetch_is_recalled_unmarked_for_another)
{
    start(NULL);
    test_receiver_t stalled = open_receiver(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE);
    send_words(open_sender(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE).producer, "a b c");
    expect_words(stalled.consumer, "a");
    expect_words(open_receiver(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE).consumer, "b c");
    expect_nothing(stalled.consumer);
}

TEST(more_single_acknowledgements_than_the_ring_holds_all_arrive)
{
    enum { COUNT = 20000 };
    start(NULL);
    test_sender_t sender = open_sender(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE);
    assert_ok(zjms_producer_set_delivery_mode(sender.producer, ZJMS_NON_PERSISTENT));
    send_numbered(sender.producer, NULL, 0, 0, COUNT);
    test_receiver_t receiver = open_receiver(ROUTE_QUEUE, ZJMS_INDIVIDUAL_ACKNOWLEDGE);
    for (int i = 0; i < COUNT; i++) {
        zjms_message_t *message;
        assert_ok(zjms_consumer_receive(receiver.consumer, WAIT_LIMIT_MS, &message));
        zjms_message_destroy(&message);
    }
    /* 7919 is prime, so this visits every tag but the first, in a scattered order. */
    for (uint64_t i = 1; i < COUNT; i++)
        assert_ok(zjms_session_acknowledge_delivery(receiver.session, 1 + i * 7919 % COUNT));
    assert_ok(zjms_session_flush(receiver.session, NULL));
    ck_assert_int_eq(route_figure(ROUTE_QUEUE, "in_flight"), 1);
}

TEST(a_removed_user_is_told_and_its_connection_is_closed)
{
    start(NULL);
    zjms_connection_t *connection = open_connection(SENDING_SIDE, NULL);
    assert_ok(zjms_connection_set_exception_listener(connection, note_exception, NULL));
    admin_on(SENDING_SIDE, "user remove " NETWORK_USER);
    WAIT_UNTIL(strstr(notes(), zjms_strerror(ZJMS_ESECURITY)));
    WAIT_UNTIL(zjms_connection_start(connection) == ZJMS_ECLOSED);
}
