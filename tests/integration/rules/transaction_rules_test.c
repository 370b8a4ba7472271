/* The rules of JMS on local transactions. */
#include "support/calls.h"

/* TX-1 */
TEST_EACH(ending_one_transaction_opens_the_next, ALL_ROUTES)
{
    test_receiver_t receiver = open_receiver(_i, ZJMS_AUTO_ACKNOWLEDGE);
    test_sender_t sender = open_sender(_i, ZJMS_SESSION_TRANSACTED);
    assert_ok(zjms_session_commit(sender.session));
    assert_ok(zjms_session_rollback(sender.session));
    for (int round = 0; round < 3; round++) {
        send_words(sender.producer, "dropped");
        assert_ok(zjms_session_rollback(sender.session));
        send_words(sender.producer, "kept");
        assert_ok(zjms_session_commit(sender.session));
    }
    expect_words(receiver.consumer, "kept kept kept");
    settle(sender.session);
    expect_nothing(receiver.consumer);
}

/* TX-2 */
TEST_EACH(nothing_that_a_transaction_sends_is_seen_before_its_commit, 2 * ALL_ROUTES)
{
    route_t route = _i / 2;
    test_receiver_t receiver = open_receiver(route, ZJMS_AUTO_ACKNOWLEDGE);
    test_sender_t sender = open_sender(route, ZJMS_SESSION_TRANSACTED);
    assert_ok(zjms_producer_set_delivery_mode(sender.producer, _i % 2 ? ZJMS_PERSISTENT : ZJMS_NON_PERSISTENT));
    send_words(sender.producer, "a b");
    settle(sender.session);
    expect_no_more(open_producer(open_session(sender.connection, ZJMS_AUTO_ACKNOWLEDGE), route_destination(route)),
                   receiver.consumer);
    if (route == ROUTE_QUEUE)
        ck_assert_str_eq(browse_words(route_destination(route), NULL), "");

    assert_ok(zjms_session_commit(sender.session));

    expect_words(receiver.consumer, "a b");
}

/* A transaction that has received from a queue, a subscription and a live topic, and sent to one of each. */
typedef struct {
    zjms_session_t *session;
    zjms_consumer_t *inputs[3];
    zjms_consumer_t *outputs[3];
} exchange_t;

static void open_three(zjms_session_t *session, const char *name, zjms_consumer_t *consumers[3])
{
    consumers[0] = open_consumer(session, queue_named(name), NULL);
    assert_ok(zjms_consumer_new_shared_durable(session, topic_named(name), name, NULL, &consumers[1]));
    OWN(consumers[1]);
    consumers[2] = open_consumer(session, topic_named(name), NULL);
}

static void send_to_three(zjms_session_t *session, const char *name)
{
    send_words(open_producer(session, queue_named(name)), name);
    send_words(open_producer(session, topic_named(name)), name);
}

static exchange_t start_exchange(void)
{
    exchange_t exchange = {.session = open_session_on(RECEIVING_SIDE, ZJMS_SESSION_TRANSACTED)};
    open_three(exchange.session, "in", exchange.inputs);
    open_three(open_session_on(SENDING_SIDE, ZJMS_AUTO_ACKNOWLEDGE), "out", exchange.outputs);
    send_to_three(open_session_on(SENDING_SIDE, ZJMS_AUTO_ACKNOWLEDGE), "in");
    for (int i = 0; i < 3; i++)
        expect_words(exchange.inputs[i], "in");
    send_to_three(exchange.session, "out");
    return exchange;
}

static void expect_undone(const exchange_t *exchange)
{
    settle(exchange->session);
    for (int i = 0; i < 3; i++) {
        expect_words(exchange->inputs[i], "in:2");
        expect_nothing(exchange->outputs[i]);
    }
}

/* TX-3 */
TEST(commit_applies_every_send_and_receive_on_every_kind_of_destination)
{
    exchange_t exchange = start_exchange();

    assert_ok(zjms_session_commit(exchange.session));

    /* A live message for a network client would be lost with the dispatcher that has yet to pass it on. */
    assert_ok(zjms_consumer_wait(exchange.outputs[2], WAIT_LIMIT_MS));
    hosts_crash();
    assert_ok(zjms_session_rollback(exchange.session));
    for (int i = 0; i < 3; i++) {
        expect_words(exchange.outputs[i], "out");
        expect_nothing(exchange.outputs[i]);
        expect_nothing(exchange.inputs[i]);
    }
}

/* TX-3 */
TEST(a_commit_that_the_dispatcher_cannot_make_applies_nothing_even_to_live_topics)
{
    exchange_t exchange = start_exchange();
    hosts_crash();

    assert_err(zjms_session_commit(exchange.session), ZJMS_EROLLEDBACK);

    expect_undone(&exchange);
}

/* TX-4 */
TEST(rollback_discards_the_sends_and_brings_back_the_receives)
{
    exchange_t exchange = start_exchange();
    assert_ok(zjms_session_rollback(exchange.session));
    expect_undone(&exchange);
    assert_ok(zjms_session_commit(exchange.session));
    settle(exchange.session);
    for (int i = 0; i < 3; i++)
        expect_nothing(exchange.outputs[i]);
}

/* TX-4 */
TEST_EACH(rollback_puts_messages_back_in_their_places, ALL_ROUTES)
{
    test_receiver_t receiver = open_receiver(_i, ZJMS_SESSION_TRANSACTED);
    send_words(open_sender(_i, ZJMS_AUTO_ACKNOWLEDGE).producer, "a b c d");
    expect_words(receiver.consumer, "a");
    assert_ok(zjms_session_commit(receiver.session));
    expect_words(receiver.consumer, "b c");
    assert_ok(zjms_session_rollback(receiver.session));
    expect_words(receiver.consumer, "b:2 c:2 d");
}

/* TX-5 */
TEST_EACH(a_restart_rolls_back_all_of_an_open_transaction_and_commit_says_so, LASTING_ROUTES)
{
    test_receiver_t receiver = open_receiver(_i, ZJMS_AUTO_ACKNOWLEDGE);
    test_sender_t sender = open_sender(_i, ZJMS_SESSION_TRANSACTED);
    send_words(sender.producer, "before");
    settle(sender.session);
    hosts_crash();
    zjms_err_t err = zjms_producer_send(sender.producer, text_message("after"));
    ck_assert(err == ZJMS_OK || err == ZJMS_EROLLEDBACK);

    assert_err(zjms_session_commit(sender.session), ZJMS_EROLLEDBACK);

    send_words(sender.producer, "next");
    assert_ok(zjms_session_commit(sender.session));
    expect_words(receiver.consumer, "next");
}

static zjms_outcome_t outcome_of(const char *transaction_id)
{
    zjms_connection_t *connection = open_connection(SENDING_SIDE, NULL);
    zjms_outcome_t outcome;
    assert_ok(zjms_connection_transaction_outcome(connection, transaction_id, &outcome));
    assert_ok(zjms_connection_close(connection));
    return outcome;
}

static const char *name_transaction(zjms_session_t *session)
{
    const char *transaction_id;
    assert_ok(zjms_session_transaction_id(session, &transaction_id));
    return test_format("%s", transaction_id);
}

/* TX-5 */
TEST_EACH(a_commit_with_no_answer_is_in_doubt_and_its_outcome_can_be_found_later, 2)
{
    bool dispatcher_survives = _i;
    test_home_t *home = hosts_configure_one(NULL);
    test_sender_t sender = open_sender(ROUTE_QUEUE, ZJMS_SESSION_TRANSACTED);
    send_words(sender.producer, "a");
    const char *transaction_id = name_transaction(sender.session);
    process_pause(test_dispatcher(home));
    shorten_timeout(sender.connection, "send_timeout", "1ms");

    assert_err(zjms_session_commit(sender.session), ZJMS_EINDOUBT);

    if (dispatcher_survives)
        process_resume(test_dispatcher(home));
    else
        test_dispatcher_crash(home);
    WAIT_UNTIL(outcome_of(transaction_id) != ZJMS_OUTCOME_PENDING);
    ck_assert_int_eq(outcome_of(transaction_id),
                     dispatcher_survives ? ZJMS_OUTCOME_COMMITTED : ZJMS_OUTCOME_ROLLED_BACK);
    ck_assert_str_eq(browse_words(route_destination(ROUTE_QUEUE), NULL), dispatcher_survives ? "a" : "");
}

TEST(the_outcome_of_a_named_transaction_outlasts_its_connection_and_a_crash)
{
    test_sender_t sender = open_sender(ROUTE_QUEUE, ZJMS_SESSION_TRANSACTED);
    const char *committed = name_transaction(sender.session);
    send_words(sender.producer, "a");
    ck_assert_str_eq(name_transaction(sender.session), committed);
    ck_assert_int_eq(outcome_of(committed), ZJMS_OUTCOME_PENDING);
    assert_ok(zjms_session_commit(sender.session));
    const char *rolled_back = name_transaction(sender.session);
    assert_ok(zjms_session_rollback(sender.session));
    const char *abandoned = name_transaction(sender.session);
    send_words(sender.producer, "b");
    assert_ok(zjms_connection_close(sender.connection));

    for (int round = 0; round < 2; round++) {
        ck_assert_int_eq(outcome_of(committed), ZJMS_OUTCOME_COMMITTED);
        ck_assert_int_eq(outcome_of(rolled_back), ZJMS_OUTCOME_ROLLED_BACK);
        ck_assert_int_eq(outcome_of(abandoned), ZJMS_OUTCOME_ROLLED_BACK);
        hosts_crash();
    }
}

TEST(an_outcome_that_is_no_longer_kept_is_unknown_and_never_wrong)
{
    hosts_configure("outcome_retention = 50ms\n");
    test_sender_t sender = open_sender(ROUTE_QUEUE, ZJMS_SESSION_TRANSACTED);
    const char *committed = name_transaction(sender.session);
    send_words(sender.producer, "a");
    assert_ok(zjms_session_commit(sender.session));
    const char *rolled_back = name_transaction(sender.session);
    assert_ok(zjms_session_rollback(sender.session));
    WAIT_UNTIL(outcome_of(rolled_back) == ZJMS_OUTCOME_UNKNOWN);
    ck_assert_int_ne(outcome_of(committed), ZJMS_OUTCOME_ROLLED_BACK);
}

/* TX-6 */
TEST_EACH(commit_and_rollback_need_a_transaction_and_recover_needs_none, 4)
{
    zjms_session_t *session = open_session_on(SENDING_SIDE, _i);
    bool transacted = _i == ZJMS_SESSION_TRANSACTED;
    assert_err(zjms_session_commit(session), transacted ? ZJMS_OK : ZJMS_ESTATE);
    assert_err(zjms_session_rollback(session), transacted ? ZJMS_OK : ZJMS_ESTATE);
    assert_err(zjms_session_recover(session), transacted ? ZJMS_ESTATE : ZJMS_OK);
}
