/* The rules of JMS on topic subscriptions. */
#include <string.h>

#include "support/calls.h"

static zjms_session_t *open_session_as(const char *client_id, zjms_session_mode_t mode)
{
    hosts_start_dispatchers();
    zjms_connection_t *connection = open_connection(RECEIVING_SIDE, client_id);
    assert_ok(zjms_connection_start(connection));
    return open_session(connection, mode);
}

/* One way to make a consumer of a stored subscription, with the defaults that most tests want. */
typedef struct {
    route_t kind;
    const char *name;
    const char *topic;
    const char *selector;
    bool no_local;
} wish_t;

static zjms_err_t try_subscribe(zjms_session_t *session, wish_t wish, zjms_consumer_t **consumer_p)
{
    const zjms_destination_t *topic = topic_named(wish.topic ? wish.topic : ROUTE_NAME);
    const char *name = wish.name ? wish.name : ROUTE_NAME;
    if (wish.kind == ROUTE_DURABLE)
        return zjms_consumer_new_durable(session, topic, name, wish.selector, wish.no_local, consumer_p);
    if (wish.kind == ROUTE_SHARED)
        return zjms_consumer_new_shared(session, topic, name, wish.selector, consumer_p);
    return zjms_consumer_new_shared_durable(session, topic, name, wish.selector, consumer_p);
}

static zjms_consumer_t *subscribe(zjms_session_t *session, wish_t wish)
{
    zjms_consumer_t *consumer;
    assert_ok(try_subscribe(session, wish, &consumer));
    return OWN(consumer);
}

static zjms_err_t refusal_of(zjms_session_t *session, wish_t wish)
{
    zjms_consumer_t *consumer;
    zjms_err_t err = try_subscribe(session, wish, &consumer);
    ck_assert_ptr_null(consumer);
    return err;
}

static zjms_producer_t *open_publisher(void)
{
    return open_sender(ROUTE_LIVE, ZJMS_AUTO_ACKNOWLEDGE).producer;
}

static const route_t durable_kinds[] = {ROUTE_DURABLE, ROUTE_SHARED_DURABLE};
static const route_t shared_kinds[] = {ROUTE_SHARED, ROUTE_SHARED_DURABLE};

/* SUB-1 */
TEST(every_subscription_gets_its_own_copy_of_what_is_sent_after_it_was_made)
{
    zjms_producer_t *producer = open_publisher();
    test_receiver_t receivers[ALL_ROUTES];
    for (route_t route = ROUTE_QUEUE + 1; route < ALL_ROUTES; route++) {
        send_words(producer, test_format("before-%d", route));
        receivers[route] = open_receiver(route, ZJMS_CLIENT_ACKNOWLEDGE);
    }
    zjms_consumer_t *second_live = open_receiver(ROUTE_LIVE, ZJMS_AUTO_ACKNOWLEDGE).consumer;
    send_words(producer, "a");

    expect_words(second_live, "a");
    for (route_t route = ROUTE_QUEUE + 1; route < ALL_ROUTES; route++) {
        for (route_t later = route + 1; later < ALL_ROUTES; later++)
            expect_words(receivers[route].consumer, test_format("before-%d", later));
        assert_ok(zjms_message_acknowledge(expect_words(receivers[route].consumer, "a")));
        expect_nothing(receivers[route].consumer);
    }
}

/* SUB-1 */
TEST_EACH(a_subscription_takes_only_what_its_wildcards_and_selector_match, STORED_ROUTES)
{
    route_t kind = _i + 1;
    zjms_session_t *session = open_session_as("id", ZJMS_AUTO_ACKNOWLEDGE);
    wish_t wish = {kind, .topic = "prices.*.>", .selector = "JMSPriority > 2"};
    zjms_consumer_t *consumer =
        kind == ROUTE_LIVE ? open_consumer(session, topic_named(wish.topic), wish.selector) : subscribe(session, wish);
    zjms_producer_t *producer = open_producer(open_session_on(SENDING_SIDE, ZJMS_AUTO_ACKNOWLEDGE), NULL);
    const char *const topics[] = {"prices.fx.eur", "prices.fx", "trades.fx.eur", "prices.oil.brent.spot"};
    for (int priority = 2; priority <= 3; priority++)
        for (size_t i = 0; i < COUNT_OF(topics); i++) {
            assert_ok(zjms_producer_set_priority(producer, priority));
            assert_ok(zjms_producer_send_to(producer, topic_named(topics[i]), text_message(topics[i])));
        }
    const zjms_destination_t *destination;
    assert_ok(
        zjms_message_get_destination(expect_words(consumer, "prices.fx.eur prices.oil.brent.spot"), &destination));
    ck_assert_str_eq(zjms_destination_text(destination), "topic:prices.oil.brent.spot");
    expect_nothing(consumer);
}

/* SUB-2 */
TEST(a_live_subscription_and_its_backlog_end_with_its_consumer)
{
    test_receiver_t receiver = open_receiver(ROUTE_LIVE, ZJMS_CLIENT_ACKNOWLEDGE);
    zjms_producer_t *producer = open_publisher();
    send_words(producer, "taken untaken");
    expect_words(receiver.consumer, "taken");
    assert_ok(zjms_consumer_close(receiver.consumer));
    send_words(producer, "unheard");

    zjms_consumer_t *next = route_consumer(ROUTE_LIVE, receiver.session, NULL);

    assert_ok(zjms_session_recover(receiver.session));
    expect_no_more(producer, next);
}

/* SUB-3 */
TEST(no_local_skips_what_the_consumers_own_connection_publishes)
{
    const zjms_destination_t *topic = route_destination(ROUTE_LIVE);
    test_receiver_t plain = open_receiver(ROUTE_LIVE, ZJMS_AUTO_ACKNOWLEDGE);
    zjms_consumer_t *no_local;
    assert_ok(zjms_consumer_new_no_local(plain.session, topic, NULL, &no_local));
    OWN(no_local);
    zjms_session_t *sibling = open_session(plain.connection, ZJMS_AUTO_ACKNOWLEDGE);
    send_words(open_producer(sibling, topic), "local");
    expect_words(plain.consumer, "local");
    settle(sibling);

    send_words(open_producer(open_session_on(RECEIVING_SIDE, ZJMS_AUTO_ACKNOWLEDGE), topic), "same-process");

    expect_words(no_local, "same-process");
    expect_nothing(no_local);
}

/* SUB-4 */
TEST_EACH(a_durable_subscription_collects_while_away_and_resumes_after_a_restart, 2)
{
    route_t route = durable_kinds[_i];
    test_receiver_t receiver = open_receiver(route, ZJMS_AUTO_ACKNOWLEDGE);
    zjms_producer_t *producer = open_publisher();
    send_words(producer, "a b");
    expect_words(receiver.consumer, "a");
    assert_ok(zjms_connection_close(receiver.connection));
    send_words(producer, "c");
    hosts_crash();
    send_words(producer, "d");
    test_dispatcher_stop(home_of(OWNING_SIDE));
    test_dispatcher_start(home_of(OWNING_SIDE));
    send_words(open_publisher(), "e");

    expect_words(open_receiver(route, ZJMS_AUTO_ACKNOWLEDGE).consumer, "b c d e");
}

/* SUB-4 */
TEST(a_persistent_publish_fails_when_it_cannot_reach_a_durable_subscription)
{
    test_home_t *home = hosts_configure_home(NULL);
    establish_route(ROUTE_DURABLE);
    send_words(open_publisher(), "a");
    test_dispatcher_stop(home);
    zjms_session_t *session = open_session_on(SENDING_SIDE, ZJMS_AUTO_ACKNOWLEDGE);
    zjms_consumer_t *live = route_consumer(ROUTE_LIVE, session, NULL);
    zjms_producer_t *anonymous = open_producer(session, NULL);
    assert_ok(zjms_producer_set_send_timeout(anonymous, 50));

    assert_err(zjms_producer_send_to(anonymous, topic_named(ROUTE_NAME), text_message("b")), ZJMS_ENODISPATCHER);

    test_dispatcher_start(home);
    expect_no_more(open_publisher(), live);
    expect_words(open_receiver(ROUTE_DURABLE, ZJMS_AUTO_ACKNOWLEDGE).consumer, "a marker");
}

/* SUB-5 */
TEST(an_unshared_durable_subscription_is_known_by_client_id_and_name)
{
    wish_t first = {ROUTE_DURABLE, .name = "first"}, second = {ROUTE_DURABLE, .name = "second"};
    assert_err(refusal_of(open_session_as(NULL, ZJMS_AUTO_ACKNOWLEDGE), first), ZJMS_ESTATE);
    zjms_session_t *ann = open_session_as("ann", ZJMS_AUTO_ACKNOWLEDGE);
    assert_ok(zjms_consumer_close(subscribe(ann, first)));
    zjms_producer_t *producer = open_publisher();
    send_words(producer, "a");

    zjms_consumer_t *other_id = subscribe(open_session_as("bob", ZJMS_AUTO_ACKNOWLEDGE), first);
    zjms_consumer_t *other_name = subscribe(ann, second);

    send_words(producer, "b");
    expect_words(other_id, "b");
    expect_words(other_name, "b");
    expect_words(subscribe(ann, first), "a b");
}

/* SUB-6 */
TEST(an_unshared_durable_subscription_has_one_consumer)
{
    test_receiver_t receiver = open_receiver(ROUTE_DURABLE, ZJMS_AUTO_ACKNOWLEDGE);
    zjms_session_t *sibling = open_session(receiver.connection, ZJMS_AUTO_ACKNOWLEDGE);
    assert_err(refusal_of(receiver.session, (wish_t){.kind = ROUTE_DURABLE}), ZJMS_EBUSY);
    assert_err(refusal_of(sibling, (wish_t){ROUTE_DURABLE, .topic = "other"}), ZJMS_EBUSY);
    expect_no_more(open_publisher(), receiver.consumer);
}

/* SUB-7 */
TEST_EACH(reopening_an_idle_durable_subscription_differently_replaces_it, 5)
{
    const wish_t changes[] = {{ROUTE_DURABLE, .topic = "other"},
                              {ROUTE_DURABLE, .selector = "JMSPriority = 4"},
                              {ROUTE_DURABLE, .no_local = true},
                              {ROUTE_SHARED_DURABLE, .topic = "other"},
                              {ROUTE_SHARED_DURABLE, .selector = "JMSPriority = 4"}};
    wish_t changed = changes[_i], original = {.kind = changed.kind};
    zjms_session_t *session = open_session_as("id", ZJMS_AUTO_ACKNOWLEDGE);
    assert_ok(zjms_consumer_close(subscribe(session, original)));
    test_sender_t sender = open_sender(ROUTE_LIVE, ZJMS_AUTO_ACKNOWLEDGE);
    send_words(sender.producer, "backlog");

    zjms_consumer_t *consumer = subscribe(session, changed);

    if (changed.topic)
        send_words(sender.producer, "old-topic");
    expect_no_more(changed.topic ? open_producer(sender.session, topic_named(changed.topic)) : sender.producer,
                   consumer);
    assert_ok(zjms_consumer_close(consumer));
    hosts_crash();
    expect_nothing(subscribe(session, original));
}

/* SUB-7 */
TEST(an_empty_selector_is_the_same_as_none)
{
    zjms_session_t *session = open_session_as("id", ZJMS_AUTO_ACKNOWLEDGE);
    assert_ok(zjms_consumer_close(subscribe(session, (wish_t){.kind = ROUTE_DURABLE})));
    send_words(open_publisher(), "backlog");
    expect_words(subscribe(session, (wish_t){ROUTE_DURABLE, .selector = ""}), "backlog");
}

/* SUB-8 */
TEST(a_no_local_durable_subscription_skips_every_connection_with_its_client_id)
{
    const wish_t wish = {ROUTE_DURABLE, .no_local = true};
    const zjms_destination_t *topic = route_destination(ROUTE_DURABLE);
    zjms_connection_t *first = open_connection(RECEIVING_SIDE, "id");
    zjms_session_t *session = open_session(first, ZJMS_AUTO_ACKNOWLEDGE);
    subscribe(session, wish);
    send_words(open_producer(session, topic), "local");
    assert_ok(zjms_connection_close(first));
    hosts_crash();
    session = open_session_as("id", ZJMS_AUTO_ACKNOWLEDGE);
    send_words(open_producer(session, topic), "later-local");
    send_words(open_producer(open_session_as("other", ZJMS_AUTO_ACKNOWLEDGE), topic), "a");
    hosts_settle();
    send_words(open_publisher(), "b");

    expect_words(subscribe(session, wish), "a b");
}

/* SUB-9 */
TEST_EACH(a_shared_subscription_is_known_by_its_name_and_any_client_id, 2)
{
    wish_t wish = {.kind = shared_kinds[_i]};
    zjms_session_t *ann = open_session_as("ann", ZJMS_AUTO_ACKNOWLEDGE);
    zjms_session_t *nameless = open_session_as(NULL, ZJMS_AUTO_ACKNOWLEDGE);
    zjms_consumer_t *separate[] = {subscribe(ann, wish), subscribe(nameless, wish),
                                   subscribe(open_session_as("bob", ZJMS_AUTO_ACKNOWLEDGE), wish),
                                   subscribe(nameless, (wish_t){wish.kind, .name = "other"})};
    zjms_consumer_t *sharing[] = {subscribe(ann, wish), subscribe(open_session_as(NULL, ZJMS_AUTO_ACKNOWLEDGE), wish)};

    send_words(open_publisher(), "a b");

    for (size_t i = 0; i < COUNT_OF(separate); i++)
        expect_words(separate[i], "a");
    for (size_t i = 0; i < COUNT_OF(sharing); i++) {
        expect_words(sharing[i], "b");
        expect_nothing(separate[i]);
    }
}

/* SUB-10 */
TEST_EACH(a_shared_subscription_ends_with_its_last_consumer_unless_it_is_durable, 2)
{
    route_t route = shared_kinds[_i];
    test_receiver_t first = open_receiver(route, ZJMS_AUTO_ACKNOWLEDGE);
    test_receiver_t last = open_receiver(route, ZJMS_AUTO_ACKNOWLEDGE);
    zjms_producer_t *producer = open_publisher();
    send_words(producer, "a b");
    assert_ok(zjms_consumer_close(first.consumer));
    expect_words(last.consumer, "a");

    assert_ok(zjms_consumer_close(last.consumer));

    send_words(producer, "c");
    zjms_consumer_t *next = route_consumer(route, first.session, NULL);
    if (route == ROUTE_SHARED_DURABLE)
        expect_words(next, "b c");
    expect_no_more(producer, next);
}

/* SUB-10 */
TEST(a_shared_subscription_ends_when_its_last_consumer_is_killed)
{
    process_t *worker = start_worker(ROUTE_SHARED, ZJMS_AUTO_ACKNOWLEDGE, "");
    send_words(open_publisher(), "a");
    ck_assert_int_ge(route_figure(ROUTE_SHARED, "consumers"), 1);
    process_kill(worker);
    WAIT_UNTIL(route_figure(ROUTE_SHARED, "depth") == -1);
}

/* SUB-11 */
TEST_EACH(a_shared_subscription_in_use_cannot_be_joined_with_another_topic_or_selector, 2)
{
    route_t kind = shared_kinds[_i];
    test_receiver_t receiver = open_receiver(kind, ZJMS_AUTO_ACKNOWLEDGE);
    send_words(open_publisher(), "a");
    zjms_session_t *session = open_session_on(SENDING_SIDE, ZJMS_AUTO_ACKNOWLEDGE);
    assert_err(refusal_of(session, (wish_t){kind, .topic = "other"}), ZJMS_EBUSY);
    assert_err(refusal_of(session, (wish_t){kind, .selector = "qty > 1"}), ZJMS_EBUSY);
    expect_words(receiver.consumer, "a");
}

/* SUB-12 */
TEST_EACH(shared_and_unshared_durable_subscriptions_cannot_have_the_same_key, 2)
{
    wish_t first = {.kind = durable_kinds[_i]}, second = {.kind = durable_kinds[1 - _i]};
    zjms_session_t *session = open_session_as("id", ZJMS_AUTO_ACKNOWLEDGE);
    zjms_consumer_t *consumer = subscribe(session, first);
    send_words(open_publisher(), "a");
    assert_err(refusal_of(session, second), ZJMS_EEXISTS);
    assert_ok(zjms_consumer_close(consumer));
    assert_err(refusal_of(session, second), ZJMS_EEXISTS);
    expect_words(subscribe(session, first), "a");
}

/* SUB-13 */
TEST_EACH(a_shared_and_a_durable_subscription_of_the_same_name_are_unrelated, 2)
{
    zjms_session_t *session = open_session_as("id", ZJMS_AUTO_ACKNOWLEDGE);
    zjms_consumer_t *shared = subscribe(session, (wish_t){.kind = ROUTE_SHARED});
    zjms_consumer_t *durable = subscribe(session, (wish_t){.kind = durable_kinds[_i]});
    send_words(open_publisher(), "a b");
    expect_words(shared, "a");
    expect_words(durable, "a");
    assert_ok(zjms_consumer_close(durable));
    assert_ok(zjms_session_unsubscribe(session, ROUTE_NAME));
    assert_err(zjms_session_unsubscribe(session, ROUTE_NAME), ZJMS_EDESTINATION);
    expect_words(shared, "b");
}

/* SUB-14 */
TEST_EACH(unsubscribe_deletes_the_callers_subscription_and_its_backlog, 2)
{
    wish_t wish = {.kind = durable_kinds[_i]};
    zjms_session_t *ann = open_session_as("ann", ZJMS_AUTO_ACKNOWLEDGE);
    zjms_session_t *bob = open_session_as("bob", ZJMS_AUTO_ACKNOWLEDGE);
    assert_ok(zjms_consumer_close(subscribe(ann, wish)));
    assert_ok(zjms_consumer_close(subscribe(bob, wish)));
    zjms_producer_t *producer = open_publisher();
    send_words(producer, "a");
    assert_err(zjms_session_unsubscribe(ann, "unknown"), ZJMS_EDESTINATION);
    assert_err(zjms_session_unsubscribe(open_session_as(NULL, ZJMS_AUTO_ACKNOWLEDGE), ROUTE_NAME), ZJMS_EDESTINATION);

    assert_ok(zjms_session_unsubscribe(ann, ROUTE_NAME));

    hosts_crash();
    send_words(producer, "b");
    assert_err(zjms_session_unsubscribe(ann, ROUTE_NAME), ZJMS_EDESTINATION);
    expect_nothing(subscribe(ann, wish));
    expect_words(subscribe(bob, wish), "a b");
}

/* SUB-15 */
TEST_EACH(unsubscribe_is_refused_while_there_is_a_consumer_or_an_unsettled_message, 4)
{
    route_t route = durable_kinds[_i / 2];
    bool transacted = _i % 2;
    test_receiver_t receiver = open_receiver(route, transacted ? ZJMS_SESSION_TRANSACTED : ZJMS_CLIENT_ACKNOWLEDGE);
    zjms_session_t *sibling = open_session(receiver.connection, ZJMS_AUTO_ACKNOWLEDGE);
    assert_err(zjms_session_unsubscribe(sibling, ROUTE_NAME), ZJMS_EBUSY);
    send_words(open_publisher(), "a b");
    expect_words(receiver.consumer, "a");
    assert_ok(zjms_consumer_close(receiver.consumer));
    assert_err(zjms_session_unsubscribe(sibling, ROUTE_NAME), ZJMS_EBUSY);

    assert_ok(transacted ? zjms_session_commit(receiver.session) : zjms_session_acknowledge(receiver.session));

    assert_ok(zjms_session_unsubscribe(sibling, ROUTE_NAME));
}

/* SUB-16 */
TEST_EACH(a_name_can_be_any_128_java_letters_digits_and_marks, 3)
{
    const char *const letters[] = {"x", "é", "語"};
    const char *name = "Az09_.-$";
    for (size_t length = strlen(name); length < 128; length++)
        name = test_format("%s%s", name, letters[_i]);
    zjms_session_t *session = open_session_as("id", ZJMS_AUTO_ACKNOWLEDGE);
    zjms_consumer_t *shared = subscribe(session, (wish_t){ROUTE_SHARED, .name = name});
    assert_ok(zjms_consumer_close(subscribe(session, (wish_t){ROUTE_DURABLE, .name = name})));
    expect_no_more(open_publisher(), shared);
    hosts_crash();
    zjms_consumer_t *durable = subscribe(session, (wish_t){ROUTE_DURABLE, .name = name});
    expect_words(durable, "marker");
    assert_ok(zjms_consumer_close(durable));
    assert_ok(zjms_session_unsubscribe(session, name));
}
