/* The rules of JMS on headers. */
#include <stdlib.h>
#include <string.h>

#include "support/jms.h"

enum { HOUR_MS = 3600000 };

static const char *id_of(zjms_message_t *message)
{
    const char *id;
    assert_ok(zjms_message_get_id(message, &id));
    ck_assert_ptr_nonnull(id);
    ck_assert_int_eq(strncmp(id, "ID:", 3), 0);
    return test_format("%s", id);
}

static int64_t timestamp_of(const zjms_message_t *message)
{
    int64_t timestamp_ms;
    assert_ok(zjms_message_get_timestamp(message, &timestamp_ms));
    return timestamp_ms;
}

static void expect_stamped(zjms_message_t *message, route_t route, int64_t timestamp_ms)
{
    const zjms_destination_t *destination;
    zjms_delivery_mode_t mode;
    int priority;
    int64_t expiration_ms, delivery_time_ms;
    assert_ok(zjms_message_get_destination(message, &destination));
    assert_ok(zjms_message_get_delivery_mode(message, &mode));
    assert_ok(zjms_message_get_priority(message, &priority));
    assert_ok(zjms_message_get_expiration(message, &expiration_ms));
    assert_ok(zjms_message_get_delivery_time(message, &delivery_time_ms));
    ck_assert(zjms_destination_equals(destination, route_destination(route)));
    ck_assert_int_eq(mode, ZJMS_NON_PERSISTENT);
    ck_assert_int_eq(priority, 7);
    ck_assert_int_eq(timestamp_of(message), timestamp_ms);
    ck_assert_int_eq(expiration_ms, timestamp_ms + HOUR_MS);
    ck_assert_int_eq(delivery_time_ms, timestamp_ms);
}

/* MSG-1 */
TEST_EACH(send_overwrites_the_providers_headers_and_both_ends_read_the_same, ALL_ROUTES)
{
    test_receiver_t receiver = open_receiver(_i, ZJMS_AUTO_ACKNOWLEDGE);
    zjms_producer_t *producer = open_sender(_i, ZJMS_AUTO_ACKNOWLEDGE).producer;
    assert_ok(zjms_producer_set_delivery_mode(producer, ZJMS_NON_PERSISTENT));
    assert_ok(zjms_producer_set_priority(producer, 7));
    assert_ok(zjms_producer_set_time_to_live(producer, HOUR_MS));
    zjms_message_t *sent = text_message("a");
    assert_ok(zjms_message_set_destination(sent, topic_named("elsewhere")));
    assert_ok(zjms_message_set_delivery_mode(sent, ZJMS_PERSISTENT));
    assert_ok(zjms_message_set_priority(sent, 1));
    assert_ok(zjms_message_set_expiration(sent, 1));
    assert_ok(zjms_message_set_delivery_time(sent, INT64_MAX));
    assert_ok(zjms_message_set_id(sent, "ID:mine"));
    assert_ok(zjms_message_set_timestamp(sent, 2));
    assert_ok(zjms_message_set_redelivered(sent, true));

    assert_ok(zjms_producer_send(producer, sent));

    zjms_message_t *received = expect_words(receiver.consumer, "a");
    ck_assert_int_gt(timestamp_of(sent), 2);
    expect_stamped(sent, _i, timestamp_of(sent));
    expect_stamped(received, _i, timestamp_of(sent));
    ck_assert_str_ne(id_of(sent), "ID:mine");
    ck_assert_str_eq(id_of(received), id_of(sent));
}

static int compare_ids(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

/* MSG-2 */
TEST(every_send_gets_an_id_of_its_own_whatever_its_connection_session_or_destination)
{
    enum { PRODUCERS = 8, SENDS = 4000 };
    zjms_producer_t *producers[PRODUCERS];
    for (int i = 0; i < PRODUCERS; i += 4) {
        zjms_connection_t *connection = open_connection(i ? SENDING_SIDE : RECEIVING_SIDE, NULL);
        for (int j = i; j < i + 4; j += 2) {
            zjms_session_t *session = open_session(connection, ZJMS_SESSION_TRANSACTED);
            producers[j] = open_producer(session, queue_named("q"));
            producers[j + 1] = open_producer(session, topic_named("t"));
        }
    }
    static const char *ids[SENDS];
    zjms_message_t *message = text_message("a");
    for (int i = 0; i < SENDS; i++) {
        assert_ok(zjms_producer_send(producers[i / 3 % PRODUCERS], message));
        ids[i] = id_of(message);
    }
    qsort(ids, SENDS, sizeof *ids, compare_ids);
    for (int i = 1; i < SENDS; i++)
        ck_assert_str_ne(ids[i - 1], ids[i]);
}

/* MSG-2 */
TEST_EACH(messages_that_travel_together_keep_their_own_ids, ALL_ROUTES)
{
    enum { SENDS = 300 };
    test_receiver_t receiver = open_receiver(_i, ZJMS_AUTO_ACKNOWLEDGE);
    zjms_producer_t *producer = open_sender(_i, ZJMS_AUTO_ACKNOWLEDGE).producer;
    assert_ok(zjms_producer_set_delivery_mode(producer, ZJMS_NON_PERSISTENT));
    zjms_message_t *sent[SENDS];
    for (int i = 0; i < SENDS; i++)
        sent[i] = text_message("a");
    zjms_err_t err = ZJMS_OK;
    for (int i = 0; i < SENDS && err == ZJMS_OK; i++)
        err = zjms_producer_send(producer, sent[i]);
    assert_ok(err);
    for (int i = 0; i < SENDS; i++) {
        zjms_message_t *received = receive(receiver.consumer);
        ck_assert_str_eq(id_of(received), id_of(sent[i]));
        ck_assert_int_eq(timestamp_of(received), timestamp_of(sent[i]));
    }
}

/* MSG-3 */
TEST_EACH(the_timestamp_is_the_time_of_the_send_even_in_a_transaction, ALL_ROUTES)
{
    test_receiver_t receiver = open_receiver(_i, ZJMS_AUTO_ACKNOWLEDGE);
    test_sender_t sender = open_sender(_i, ZJMS_SESSION_TRANSACTED);
    int64_t before_ms[3], after_ms[3];
    for (int i = 0; i < 3; i++) {
        before_ms[i] = clock_wall_ms();
        send_words(sender.producer, "a");
        after_ms[i] = clock_wall_ms();
        let_time_pass(3);
    }
    assert_ok(zjms_session_commit(sender.session));
    for (int i = 0; i < 3; i++) {
        int64_t timestamp_ms = timestamp_of(receive(receiver.consumer));
        ck_assert_int_ge(timestamp_ms, before_ms[i]);
        ck_assert_int_le(timestamp_ms, after_ms[i]);
    }
}

/* MSG-4 */
TEST(ids_and_timestamps_stay_normal_when_they_are_disabled)
{
    test_receiver_t receiver = open_receiver(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE);
    zjms_producer_t *producer = open_sender(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE).producer;
    bool no_id, no_timestamp;
    assert_ok(zjms_producer_set_disable_message_id(producer, true));
    assert_ok(zjms_producer_set_disable_message_timestamp(producer, true));
    assert_ok(zjms_producer_get_disable_message_id(producer, &no_id));
    assert_ok(zjms_producer_get_disable_message_timestamp(producer, &no_timestamp));
    ck_assert(no_id && no_timestamp);

    int64_t before_ms = clock_wall_ms();
    send_words(producer, "a b");

    zjms_message_t *first = receive(receiver.consumer);
    ck_assert_str_ne(id_of(first), id_of(receive(receiver.consumer)));
    ck_assert_int_ge(timestamp_of(first), before_ms);
}

/* MSG-5 */
TEST_EACH(correlation_id_type_and_reply_to_arrive_as_set_and_can_be_replied_to, ALL_ROUTES)
{
    test_receiver_t receiver = open_receiver(_i, ZJMS_AUTO_ACKNOWLEDGE);
    zjms_session_t *asking = open_session_on(SENDING_SIDE, ZJMS_AUTO_ACKNOWLEDGE);
    const zjms_destination_t *replies = _i == ROUTE_LIVE ? topic_named("replies") : queue_named("replies");
    zjms_consumer_t *reply_consumer = open_consumer(asking, replies, NULL);
    zjms_producer_t *producer = open_producer(asking, route_destination(_i));
    zjms_message_t *request = text_message("request");
    assert_ok(zjms_message_set_correlation_id(request, "n° 7"));
    assert_ok(zjms_message_set_type(request, "order"));
    assert_ok(zjms_message_set_reply_to(request, replies));
    assert_ok(zjms_producer_send(producer, request));
    send_words(producer, "plain");

    const char *correlation_id, *type;
    const zjms_destination_t *reply_to;
    zjms_message_t *received = expect_words(receiver.consumer, "request");
    assert_ok(zjms_message_get_correlation_id(received, &correlation_id));
    assert_ok(zjms_message_get_type(received, &type));
    assert_ok(zjms_message_get_reply_to(received, &reply_to));
    ck_assert_str_eq(correlation_id, "n° 7");
    ck_assert_str_eq(type, "order");
    send_words(open_producer(receiver.session, reply_to), "reply");
    expect_words(reply_consumer, "reply");

    received = expect_words(receiver.consumer, "plain");
    assert_ok(zjms_message_get_correlation_id(received, &correlation_id));
    assert_ok(zjms_message_get_type(received, &type));
    assert_ok(zjms_message_get_reply_to(received, &reply_to));
    ck_assert(!correlation_id && !type && !reply_to);
}

/* MSG-5 */
TEST(a_correlation_id_can_be_a_byte_array)
{
    test_receiver_t receiver = open_receiver(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE);
    zjms_message_t *message = text_message("a");
    assert_ok(zjms_message_set_correlation_id_bytes(message, "\xff\0\1", 3));
    assert_ok(zjms_producer_send(open_sender(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE).producer, message));

    const void *id;
    size_t size;
    assert_ok(zjms_message_get_correlation_id_bytes(receive(receiver.consumer), &id, &size));
    ck_assert_uint_eq(size, 3);
    ck_assert_mem_eq(id, "\xff\0\1", 3);
}

/* MSG-6 */
TEST_EACH(a_message_can_be_changed_and_resent_without_altering_what_was_sent, ALL_ROUTES)
{
    test_receiver_t receiver = open_receiver(_i, ZJMS_AUTO_ACKNOWLEDGE);
    test_sender_t held_back = open_sender(_i, ZJMS_SESSION_TRANSACTED);
    zjms_message_t *message = text_message("first");
    assert_ok(zjms_message_set_property(message, "colour", zjms_string("red")));
    assert_ok(zjms_producer_send(held_back.producer, message));
    assert_ok(zjms_message_set_text(message, "other"));
    assert_ok(zjms_message_set_property(message, "colour", zjms_string("tan")));
    assert_ok(zjms_producer_send(open_sender(_i, ZJMS_AUTO_ACKNOWLEDGE).producer, message));
    zjms_message_t *other = expect_words(receiver.consumer, "other");
    assert_ok(zjms_session_commit(held_back.session));
    ck_assert_str_eq(string_property(expect_words(receiver.consumer, "first"), "colour"), "red");

    const char *first_id = id_of(other);
    assert_ok(zjms_producer_send(open_producer(receiver.session, route_destination(_i)), other));
    zjms_message_t *forwarded = expect_words(receiver.consumer, "other");
    ck_assert_str_eq(string_property(forwarded, "colour"), "tan");
    ck_assert_str_ne(id_of(forwarded), first_id);
}
