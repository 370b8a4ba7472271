/* The rules of JMS on queues, browsers, temporary destinations and requestors. */
#include <stdio.h>
#include <string.h>

#include "support/calls.h"
#include "support/child.h"

/* QUE-1 */
TEST(a_queue_keeps_messages_for_a_later_consumer_and_gives_each_to_only_one)
{
    test_sender_t sender = open_sender(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE);
    send_words(sender.producer, "a");
    assert_ok(zjms_producer_set_delivery_mode(sender.producer, ZJMS_NON_PERSISTENT));
    send_words(sender.producer, "b");
    assert_ok(zjms_connection_close(sender.connection));

    expect_words(open_receiver(ROUTE_QUEUE, ZJMS_CLIENT_ACKNOWLEDGE).consumer, "a b");
    expect_nothing(open_receiver(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE).consumer);
}

static zjms_producer_t *send_colours(void)
{
    zjms_producer_t *producer = open_sender(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE).producer;
    for (int i = 0; i < 6; i++)
        send_marked(producer, test_format("%c", 'a' + i), "colour", zjms_string(i % 3 == 2 ? "red" : "tan"));
    return producer;
}

/* QUE-2 */
TEST(what_a_selector_passes_over_stays_for_others_and_blocks_nothing)
{
    zjms_producer_t *producer = send_colours();
    zjms_session_t *session = open_session_on(RECEIVING_SIDE, ZJMS_AUTO_ACKNOWLEDGE);
    zjms_consumer_t *choosy = route_consumer(ROUTE_QUEUE, session, "colour = 'red'");
    expect_words(choosy, "c f");
    expect_nothing(choosy);
    send_words(producer, "colourless");
    send_marked(producer, "g", "colour", zjms_string("red"));
    expect_words(choosy, "g");
    expect_words(open_receiver(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE).consumer, "a b d e colourless");
}

/* QUE-2 */
TEST(a_selective_consumer_gets_a_match_that_another_consumer_gives_back)
{
    send_colours();
    test_receiver_t holder = open_receiver(ROUTE_QUEUE, ZJMS_CLIENT_ACKNOWLEDGE);
    expect_words(holder.consumer, "a b c");
    zjms_session_t *session = open_session_on(RECEIVING_SIDE, ZJMS_AUTO_ACKNOWLEDGE);
    zjms_consumer_t *choosy = route_consumer(ROUTE_QUEUE, session, "colour = 'red'");
    expect_words(choosy, "f");
    assert_ok(zjms_session_close(holder.session));
    expect_words(choosy, "c:2");
}

/* QUE-3 */
TEST(a_browser_lists_what_waits_in_delivery_order_and_removes_nothing)
{
    const zjms_destination_t *queue = route_destination(ROUTE_QUEUE);
    ck_assert_str_eq(browse_words(queue, NULL), "");
    test_receiver_t receiver = open_receiver(ROUTE_QUEUE, ZJMS_CLIENT_ACKNOWLEDGE);
    zjms_producer_t *producer = open_sender(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE).producer;
    send_words(producer, "taken a b");
    expect_words(receiver.consumer, "taken");
    assert_ok(zjms_producer_set_priority(producer, 9));
    send_words(producer, "urgent");

    ck_assert_str_eq(browse_words(queue, NULL), "urgent a b");
    ck_assert_str_eq(browse_words(queue, NULL), "urgent a b");

    expect_words(receiver.consumer, "urgent a b");
}

/* QUE-3 */
TEST(a_browser_lists_a_long_queue_and_can_start_again)
{
    enum { SENDS = 20000 };
    test_sender_t sender = open_sender(ROUTE_QUEUE, ZJMS_SESSION_TRANSACTED);
    send_numbered(sender.producer, NULL, 0, 0, SENDS);
    assert_ok(zjms_session_commit(sender.session));
    hosts_settle();
    zjms_session_t *session = open_session_on(RECEIVING_SIDE, ZJMS_AUTO_ACKNOWLEDGE);
    zjms_browser_t *browser;
    assert_err(zjms_browser_new(session, topic_named("t"), NULL, &browser), ZJMS_EDESTINATION);
    assert_ok(zjms_browser_new(session, route_destination(ROUTE_QUEUE), NULL, &browser));
    OWN(browser);
    for (int scan = 0; scan < 2; scan++) {
        tally_t *tally = open_tally();
        tally_sent(tally, 0, 0, SENDS, TALLY_CONFIRMED);
        zjms_err_t err;
        for (zjms_message_t *message; (err = zjms_browser_next(browser, &message)) == ZJMS_OK;) {
            tally_message(tally, 0, message);
            zjms_message_destroy(&message);
        }
        assert_err(err, ZJMS_EEOF);
        assert_tally(tally, 0);
        assert_ok(zjms_browser_rewind(browser));
    }
}

/* QUE-4 */
TEST(a_browser_honours_its_selector)
{
    send_colours();
    const zjms_destination_t *queue = route_destination(ROUTE_QUEUE);
    ck_assert_str_eq(browse_words(queue, "colour = 'red'"), "c f");
    ck_assert_str_eq(browse_words(queue, "colour = 'blue'"), "");
    zjms_browser_t *browser;
    zjms_session_t *session = open_session_on(RECEIVING_SIDE, ZJMS_AUTO_ACKNOWLEDGE);
    assert_err(zjms_browser_new(session, queue, "colour =", &browser), ZJMS_ESELECTOR);
}

/* The tests of temporary destinations run with a queue and then with a topic. */
enum { TEMPORARY_QUEUE, TEMPORARY_TOPIC, TEMPORARY_KINDS };

static const zjms_destination_t *make_temporary(zjms_session_t *session, int kind)
{
    zjms_destination_t *temporary;
    if (kind == TEMPORARY_QUEUE) {
        hosts_start_dispatchers();
        assert_ok(zjms_session_new_temporary_queue(session, &temporary));
    } else {
        assert_ok(zjms_session_new_temporary_topic(session, &temporary));
    }
    ck_assert(zjms_destination_is_temporary(temporary));
    ck_assert_int_eq(zjms_destination_is_queue(temporary), kind == TEMPORARY_QUEUE);
    return OWN(temporary);
}

/* Another host, or a network client, hears of it a little later. */
static void expect_invalid(zjms_producer_t *producer)
{
    zjms_message_t *message = text_message("unwanted");
    WAIT_UNTIL((hosts_are_one() && !hosts_use_network()) || zjms_producer_send(producer, message) != ZJMS_OK);
    assert_err(zjms_producer_send(producer, message), ZJMS_EDESTINATION);
}

/* TMP-1 */
TEST_EACH(a_temporary_destination_is_unique_and_lasts_as_long_as_its_connection, TEMPORARY_KINDS)
{
    zjms_connection_t *owner = open_connection(RECEIVING_SIDE, NULL);
    assert_ok(zjms_connection_start(owner));
    zjms_session_t *maker = open_session(owner, ZJMS_AUTO_ACKNOWLEDGE);
    zjms_session_t *sending = open_session_on(SENDING_SIDE, ZJMS_AUTO_ACKNOWLEDGE);
    const zjms_destination_t *temporary = make_temporary(maker, _i);
    ck_assert(!zjms_destination_equals(temporary, make_temporary(maker, _i)));
    ck_assert(!zjms_destination_equals(temporary, make_temporary(sending, _i)));

    assert_ok(zjms_session_close(maker));
    zjms_consumer_t *consumer = open_consumer(open_session(owner, ZJMS_AUTO_ACKNOWLEDGE), temporary, NULL);
    zjms_producer_t *producer = open_producer(sending, temporary);
    expect_no_more(producer, consumer);

    assert_ok(zjms_connection_close(owner));
    expect_invalid(producer);
}

CHILD(owns_a_temporary_destination)
{
    zjms_session_t *session = open_session_on(RECEIVING_SIDE, ZJMS_AUTO_ACKNOWLEDGE);
    test_write_file("name", zjms_destination_text(make_temporary(session, *argument - '0')));
    puts("made");
    child_await_parent();
}

/* TMP-1 */
TEST_EACH(a_temporary_destination_ends_when_its_owner_is_killed, TEMPORARY_KINDS)
{
    hosts_configure("heartbeat_timeout = 4s\n"); /* A network client's destinations outlast it by this much. */
    hosts_start_dispatchers();
    process_t *owner = child_start(owns_a_temporary_destination, test_format("%d", _i));
    process_await_output(owner, "made");
    zjms_destination_t *temporary;
    assert_ok(zjms_destination_new(test_read_file("name", NULL), &temporary));
    zjms_producer_t *producer = open_producer(open_session_on(SENDING_SIDE, ZJMS_AUTO_ACKNOWLEDGE), OWN(temporary));
    send_words(producer, "a");

    process_kill(owner);

    WAIT_UNTIL(zjms_producer_send(producer, text_message("a")) != ZJMS_OK);
    expect_invalid(producer);
    WAIT_UNTIL(queue_figure(zjms_destination_name(temporary), "depth") == -1);
}

/* TMP-1 */
TEST(a_temporary_queue_outlasts_a_crash_of_the_dispatcher)
{
    zjms_session_t *owner = open_session_on(RECEIVING_SIDE, ZJMS_AUTO_ACKNOWLEDGE);
    const zjms_destination_t *temporary = make_temporary(owner, TEMPORARY_QUEUE);
    zjms_producer_t *producer = open_producer(open_session_on(SENDING_SIDE, ZJMS_AUTO_ACKNOWLEDGE), temporary);
    hosts_crash();
    send_words(producer, "a");
    expect_words(open_consumer(owner, temporary, NULL), "a");
}

/* TMP-2 */
TEST_EACH(anyone_can_send_to_a_temporary_destination_and_only_its_owner_can_consume, TEMPORARY_KINDS)
{
    hosts_start_dispatchers();
    zjms_session_t *owner = open_session_on(RECEIVING_SIDE, ZJMS_AUTO_ACKNOWLEDGE);
    zjms_session_t *stranger = open_session_on(SENDING_SIDE, ZJMS_AUTO_ACKNOWLEDGE);
    const zjms_destination_t *temporary = make_temporary(owner, _i);
    zjms_consumer_t *consumer;
    assert_err(zjms_consumer_new(stranger, temporary, NULL, &consumer), ZJMS_EDESTINATION);
    assert_err(zjms_consumer_new_shared(stranger, temporary, "s", NULL, &consumer), ZJMS_EDESTINATION);
    assert_err(zjms_consumer_new_shared_durable(owner, temporary, "s", NULL, &consumer), ZJMS_EDESTINATION);
    consumer = open_consumer(owner, temporary, NULL);
    zjms_consumer_t *eavesdropper = open_consumer(stranger, topic_named(">"), NULL);
    expect_no_more(open_producer(stranger, temporary), consumer);
    settle(stranger);
    expect_nothing(eavesdropper);
}

/* TMP-3 */
TEST_EACH(a_temporary_destination_can_be_deleted_once_it_has_no_consumer, TEMPORARY_KINDS)
{
    zjms_connection_t *owner = open_connection(RECEIVING_SIDE, NULL);
    zjms_session_t *session = open_session(owner, ZJMS_AUTO_ACKNOWLEDGE);
    const zjms_destination_t *temporary = make_temporary(session, _i);
    zjms_consumer_t *consumer = open_consumer(session, temporary, NULL);
    zjms_producer_t *producer = open_producer(open_session_on(SENDING_SIDE, ZJMS_AUTO_ACKNOWLEDGE), temporary);
    send_words(producer, "a");
    assert_err(zjms_connection_delete_temporary(owner, temporary), ZJMS_EBUSY);
    assert_ok(zjms_consumer_close(consumer));
    assert_err(zjms_connection_delete_temporary(open_connection(RECEIVING_SIDE, NULL), temporary), ZJMS_EDESTINATION);

    assert_ok(zjms_connection_delete_temporary(owner, temporary));

    expect_invalid(producer);
    assert_err(zjms_consumer_new(session, temporary, NULL, &consumer), ZJMS_EDESTINATION);
    assert_err(zjms_producer_new(session, temporary, &producer), ZJMS_EDESTINATION);
    assert_err(zjms_connection_delete_temporary(owner, temporary), ZJMS_EDESTINATION);
}

/* Notes what kind of destination the reply goes to. A request of "slow" waits for the gate. */
static zjms_err_t reply(zjms_message_t *request, void *producer)
{
    const zjms_destination_t *reply_to;
    assert_ok(zjms_message_get_reply_to(request, &reply_to));
    ck_assert(zjms_destination_is_temporary(reply_to));
    note(zjms_destination_is_queue(reply_to) ? "queue" : "topic");
    if (strcmp(text_of(request), "slow") == 0)
        gate_wait();
    zjms_producer_send_to(producer, reply_to, text_message(test_format("re-%s", text_of(request))));
    return ZJMS_OK;
}

static zjms_requestor_t *open_requestor_and_replier(route_t route, zjms_session_t *session)
{
    test_receiver_t server = open_receiver(route, ZJMS_AUTO_ACKNOWLEDGE);
    assert_ok(zjms_consumer_set_listener(server.consumer, reply, open_producer(server.session, NULL)));
    zjms_requestor_t *requestor;
    assert_ok(zjms_requestor_new(session, route_destination(route), &requestor));
    return OWN(requestor);
}

static const char *ask(zjms_requestor_t *requestor, const char *word)
{
    zjms_message_t *answer;
    assert_ok(zjms_requestor_request(requestor, text_message(word), WAIT_LIMIT_MS, &answer));
    return text_of(OWN(answer));
}

/* REQ-1 */
TEST_EACH(a_requestor_gets_each_reply_at_its_own_temporary_destination_and_closes_its_session, 2)
{
    zjms_session_t *session = open_session_on(SENDING_SIDE, _i ? ZJMS_AUTO_ACKNOWLEDGE : ZJMS_DUPS_OK_ACKNOWLEDGE);
    zjms_requestor_t *requestor = open_requestor_and_replier(_i ? ROUTE_LIVE : ROUTE_QUEUE, session);
    ck_assert_str_eq(ask(requestor, "a"), "re-a");
    ck_assert_str_eq(ask(requestor, "b"), "re-b");
    expect_notes(_i ? "topic topic" : "queue queue");

    assert_ok(zjms_requestor_close(requestor));

    zjms_session_mode_t mode;
    assert_err(zjms_session_get_mode(session, &mode), ZJMS_ECLOSED);
}

/* REQ-1 */
TEST_EACH(a_late_reply_is_not_taken_for_the_next_one, 2)
{
    zjms_session_t *session = open_session_on(SENDING_SIDE, ZJMS_AUTO_ACKNOWLEDGE);
    zjms_requestor_t *requestor = open_requestor_and_replier(_i ? ROUTE_LIVE : ROUTE_QUEUE, session);
    zjms_message_t *answer;
    assert_err(zjms_requestor_request(requestor, text_message("slow"), 20, &answer), ZJMS_ETIMEDOUT);
    gate_open();
    ck_assert_str_eq(ask(requestor, "b"), "re-b");
}

/* REQ-1 */
TEST_EACH(a_requestor_needs_a_session_that_acknowledges_by_itself, 2)
{
    zjms_session_t *session = open_session_on(SENDING_SIDE, _i ? ZJMS_CLIENT_ACKNOWLEDGE : ZJMS_SESSION_TRANSACTED);
    zjms_requestor_t *requestor;
    assert_err(zjms_requestor_new(session, topic_named("t"), &requestor), ZJMS_ESTATE);
}
