/* The rules of JMS on the simplified API. */
#include "support/calls.h"

static zjms_context_t *open_context(side_t side, zjms_session_mode_t mode)
{
    zjms_context_t *context;
    assert_ok(zjms_context_new(factory_of(side), mode, &context));
    return OWN(context);
}

static const char *name_of(route_t route)
{
    return zjms_destination_text(route_destination(route));
}

static zjms_consumer_t *context_consumer(zjms_context_t *context, route_t route)
{
    const char *name = name_of(route);
    zjms_consumer_t *consumer;
    if (route == ROUTE_DURABLE) {
        assert_ok(zjms_context_set_client_id(context, ROUTE_NAME));
        assert_ok(zjms_context_new_consumer_durable(context, name, ROUTE_NAME, NULL, false, &consumer));
    } else if (route == ROUTE_SHARED_DURABLE) {
        assert_ok(zjms_context_new_consumer_shared_durable(context, name, ROUTE_NAME, NULL, &consumer));
    } else if (route == ROUTE_SHARED) {
        assert_ok(zjms_context_new_consumer_shared(context, name, ROUTE_NAME, NULL, &consumer));
    } else {
        assert_ok(zjms_context_new_consumer(context, name, NULL, &consumer));
    }
    return OWN(consumer);
}

/* CTX-1 */
TEST(derived_contexts_share_a_connection_that_closes_with_the_last_of_them)
{
    zjms_context_t *parent = open_context(RECEIVING_SIDE, ZJMS_AUTO_ACKNOWLEDGE), *derived;
    assert_ok(zjms_context_set_client_id(parent, "id"));
    assert_ok(zjms_context_new_derived(parent, ZJMS_SESSION_TRANSACTED, &derived));
    zjms_connection_t *connection = zjms_context_connection(OWN(derived));
    ck_assert_ptr_eq(connection, zjms_context_connection(parent));
    zjms_consumer_t *consumer = context_consumer(derived, ROUTE_QUEUE);
    assert_ok(zjms_context_send_text(derived, name_of(ROUTE_QUEUE), "uncommitted"));
    assert_ok(zjms_context_send_text(parent, name_of(ROUTE_QUEUE), "a"));

    assert_ok(zjms_context_close(parent));
    assert_ok(zjms_context_close(parent));

    assert_err(zjms_context_send_text(parent, name_of(ROUTE_QUEUE), "closed"), ZJMS_ECLOSED);
    expect_words(consumer, "a");
    assert_ok(zjms_context_rollback(derived));
    expect_words(consumer, "a:2");
    assert_ok(zjms_context_commit(derived));
    assert_ok(zjms_context_close(derived));
    assert_err(zjms_connection_start(connection), ZJMS_ECLOSED);
    open_connection(RECEIVING_SIDE, "id");
    ck_assert_str_eq(browse_words(route_destination(ROUTE_QUEUE), NULL), "");
}

/* CTX-2 */
TEST_EACH(making_a_consumer_starts_the_connection_and_more_listeners_can_follow, ALL_ROUTES)
{
    zjms_context_t *context = open_context(RECEIVING_SIDE, ZJMS_AUTO_ACKNOWLEDGE);
    zjms_context_t *sender = open_context(SENDING_SIDE, ZJMS_AUTO_ACKNOWLEDGE);
    assert_ok(zjms_consumer_set_listener(context_consumer(context, _i), hold_message, NULL));
    assert_ok(zjms_context_send_text(sender, name_of(_i), "a"));
    expect_notes("in");

    zjms_consumer_t *second;
    assert_ok(zjms_context_new_consumer(context, "topic:second", NULL, &second));
    assert_ok(zjms_consumer_set_listener(OWN(second), note_message, NULL));
    assert_ok(zjms_context_send_text(sender, "topic:second", "b"));
    settle(zjms_context_session(sender));

    gate_open();
    expect_notes("in out b");
}

/* CTX-2 */
TEST(with_auto_start_off_a_context_delivers_only_once_it_is_started)
{
    zjms_context_t *context = open_context(RECEIVING_SIDE, ZJMS_AUTO_ACKNOWLEDGE);
    bool auto_start;
    assert_ok(zjms_context_get_auto_start(context, &auto_start));
    ck_assert(auto_start);
    assert_ok(zjms_context_set_auto_start(context, false));
    zjms_consumer_t *consumer = context_consumer(context, ROUTE_QUEUE);
    assert_ok(zjms_context_send_text(context, name_of(ROUTE_QUEUE), "a"));
    expect_nothing(consumer);
    assert_ok(zjms_context_start(context));
    expect_words(consumer, "a");
}

/* CTX-3 */
TEST(what_is_set_on_a_producer_overrides_the_messages_own)
{
    zjms_context_t *context = open_context(SENDING_SIDE, ZJMS_AUTO_ACKNOWLEDGE);
    zjms_consumer_t *consumer = open_receiver(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE).consumer;
    zjms_producer_t *producer = zjms_context_producer(context);
    assert_ok(zjms_producer_set_property(producer, "colour", zjms_string("red")));
    assert_ok(zjms_producer_set_correlation_id(producer, "producers-id"));
    assert_ok(zjms_producer_set_type(producer, "producers-type"));
    assert_ok(zjms_producer_set_reply_to(producer, topic_named("producers")));
    zjms_message_t *message = text_message("a");
    assert_ok(zjms_message_set_property(message, "colour", zjms_string("tan")));
    assert_ok(zjms_message_set_property(message, "shape", zjms_string("round")));
    assert_ok(zjms_message_set_correlation_id(message, "own"));
    assert_ok(zjms_message_set_type(message, "own"));
    assert_ok(zjms_message_set_reply_to(message, topic_named("own")));

    assert_ok(zjms_context_send(context, name_of(ROUTE_QUEUE), message));

    const char *correlation_id, *type;
    const zjms_destination_t *reply_to;
    zjms_message_t *received = expect_words(consumer, "a");
    assert_ok(zjms_message_get_correlation_id(received, &correlation_id));
    assert_ok(zjms_message_get_type(received, &type));
    assert_ok(zjms_message_get_reply_to(received, &reply_to));
    ck_assert_str_eq(string_property(received, "colour"), "red");
    ck_assert_str_eq(string_property(received, "shape"), "round");
    ck_assert_str_eq(correlation_id, "producers-id");
    ck_assert_str_eq(type, "producers-type");
    ck_assert_str_eq(zjms_destination_name(reply_to), "producers");

    assert_err(zjms_context_send(context, name_of(ROUTE_QUEUE), received), ZJMS_ENOTWRITEABLE);
    expect_nothing(consumer);
    assert_ok(zjms_producer_clear_properties(producer));
    assert_ok(zjms_context_send(context, name_of(ROUTE_QUEUE), received));
    expect_words(consumer, "a");
}

/* CTX-4 */
TEST_EACH(a_body_of_the_wrong_kind_is_offered_again_only_by_a_session_that_acknowledges_by_itself, 4 * ALL_ROUTES)
{
    route_t route = _i / 4;
    zjms_session_mode_t mode = _i % 4;
    zjms_context_t *context = open_context(RECEIVING_SIDE, mode);
    zjms_consumer_t *consumer = context_consumer(context, route);
    send_words(open_sender(route, ZJMS_AUTO_ACKNOWLEDGE).producer, "a b");
    zjms_message_t *message;

    assert_err(zjms_consumer_receive_body(consumer, ZJMS_BODY_MAP, WAIT_LIMIT_MS, &message), ZJMS_EFORMAT);

    assert_ok(zjms_consumer_receive_body(consumer, ZJMS_BODY_TEXT, WAIT_LIMIT_MS, &message));
    bool counts_as_delivered = mode == ZJMS_SESSION_TRANSACTED || mode == ZJMS_CLIENT_ACKNOWLEDGE;
    ck_assert_str_eq(word_of(OWN(message)), counts_as_delivered ? "b" : "a");
    assert_ok(mode == ZJMS_SESSION_TRANSACTED ? zjms_context_rollback(context) : zjms_context_recover(context));
    expect_words(consumer, counts_as_delivered ? "a:2 b:2" : "b");
}

/* CTX-4 */
TEST_EACH(a_stream_or_a_missing_body_cannot_be_received_as_a_body, 3)
{
    zjms_message_t *sent, *message;
    assert_ok(_i == 0   ? zjms_message_new_stream(&sent)
              : _i == 1 ? zjms_message_new(&sent)
                        : zjms_message_new_text(NULL, &sent));
    zjms_context_t *context = open_context(RECEIVING_SIDE, ZJMS_AUTO_ACKNOWLEDGE);
    zjms_consumer_t *consumer = context_consumer(context, ROUTE_QUEUE);
    assert_ok(zjms_context_send(context, name_of(ROUTE_QUEUE), OWN(sent)));

    assert_err(zjms_consumer_receive_body(consumer, ZJMS_BODY_NONE, WAIT_LIMIT_MS, &message), ZJMS_EFORMAT);

    ck_assert_int_eq(zjms_message_kind(receive(consumer)), zjms_message_kind(sent));
}
