#include "support/jms.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* So that no listener is running when the handles that it uses are destroyed. */
static void stop_delivery(void *connection)
{
    zjms_connection_stop(connection);
}

zjms_connection_t *open_connection(side_t side, const char *client_id)
{
    zjms_connection_t *connection;
    assert_ok(zjms_connection_new(factory_of(side), &connection));
    if (client_id)
        assert_ok(zjms_connection_set_client_id(connection, client_id));
    test_defer_first(stop_delivery, connection);
    return OWN(connection);
}

zjms_session_t *open_session(zjms_connection_t *connection, zjms_session_mode_t mode)
{
    zjms_session_t *session;
    assert_ok(zjms_session_new(connection, mode, &session));
    return OWN(session);
}

zjms_session_t *open_session_on(side_t side, zjms_session_mode_t mode)
{
    zjms_connection_t *connection = open_connection(side, NULL);
    assert_ok(zjms_connection_start(connection));
    return open_session(connection, mode);
}

zjms_producer_t *open_producer(zjms_session_t *session, const zjms_destination_t *destination)
{
    zjms_producer_t *producer;
    assert_ok(zjms_producer_new(session, destination, &producer));
    return OWN(producer);
}

zjms_consumer_t *open_consumer(zjms_session_t *session, const zjms_destination_t *destination, const char *selector)
{
    zjms_consumer_t *consumer;
    assert_ok(zjms_consumer_new(session, destination, selector, &consumer));
    return OWN(consumer);
}

const zjms_destination_t *route_destination(route_t route)
{
    if (route != ROUTE_LIVE)
        hosts_start_dispatchers();
    return route == ROUTE_QUEUE ? queue_named(ROUTE_NAME) : topic_named(ROUTE_NAME);
}

zjms_connection_t *route_connection(route_t route)
{
    return open_connection(RECEIVING_SIDE, route == ROUTE_DURABLE ? ROUTE_NAME : NULL);
}

zjms_consumer_t *route_consumer(route_t route, zjms_session_t *session, const char *selector)
{
    const zjms_destination_t *destination = route_destination(route);
    zjms_consumer_t *consumer;
    if (route == ROUTE_DURABLE)
        assert_ok(zjms_consumer_new_durable(session, destination, ROUTE_NAME, selector, false, &consumer));
    else if (route == ROUTE_SHARED_DURABLE)
        assert_ok(zjms_consumer_new_shared_durable(session, destination, ROUTE_NAME, selector, &consumer));
    else if (route == ROUTE_SHARED)
        assert_ok(zjms_consumer_new_shared(session, destination, ROUTE_NAME, selector, &consumer));
    else
        assert_ok(zjms_consumer_new(session, destination, selector, &consumer));
    return OWN(consumer);
}

int64_t route_figure(route_t route, const char *column)
{
    return route == ROUTE_QUEUE ? queue_figure(ROUTE_NAME, column) : subscription_figure(ROUTE_NAME, column);
}

test_sender_t open_sender(route_t route, zjms_session_mode_t mode)
{
    const zjms_destination_t *destination = route_destination(route);
    test_sender_t sender = {.connection = open_connection(SENDING_SIDE, NULL)};
    sender.session = open_session(sender.connection, mode);
    sender.producer = open_producer(sender.session, destination);
    return sender;
}

/* A subscription belongs to the host that first uses it, and this is the one durable kind that any host can make. */
static void give_subscription_to_owner(route_t route)
{
    static bool given;
    if (given || route != ROUTE_SHARED_DURABLE || hosts_are_one() || !home_of(OWNING_SIDE))
        return;
    given = true;
    assert_ok(zjms_consumer_close(route_consumer(route, open_session_on(OWNING_SIDE, ZJMS_AUTO_ACKNOWLEDGE), NULL)));
}

test_receiver_t open_stopped_receiver(route_t route, zjms_session_mode_t mode)
{
    give_subscription_to_owner(route);
    test_receiver_t receiver = {.connection = route_connection(route)};
    receiver.session = open_session(receiver.connection, mode);
    receiver.consumer = route_consumer(route, receiver.session, NULL);
    return receiver;
}

test_receiver_t open_receiver(route_t route, zjms_session_mode_t mode)
{
    test_receiver_t receiver = open_stopped_receiver(route, mode);
    assert_ok(zjms_connection_start(receiver.connection));
    return receiver;
}

test_receiver_t reopen_receiver(route_t route, test_receiver_t old)
{
    assert_ok(zjms_connection_close(old.connection));
    hosts_settle();
    return open_receiver(route, ZJMS_AUTO_ACKNOWLEDGE);
}

void establish_route(route_t route)
{
    assert_ok(zjms_connection_close(open_stopped_receiver(route, ZJMS_AUTO_ACKNOWLEDGE).connection));
}

zjms_message_t *text_message(const char *text)
{
    zjms_message_t *message;
    assert_ok(zjms_message_new_text(text, &message));
    return OWN(message);
}

const char *text_of(zjms_message_t *message)
{
    const char *text;
    size_t size;
    assert_ok(zjms_message_get_text(message, &text, &size));
    return text ? test_format("%.*s", (int)size, text) : "(null)";
}

const char *word_of(zjms_message_t *message)
{
    bool redelivered;
    zjms_value_t count;
    assert_ok(zjms_message_get_redelivered(message, &redelivered));
    assert_ok(zjms_message_get_property(message, "JMSXDeliveryCount", ZJMS_INT, &count));
    if (count.integer < 1 || redelivered != (count.integer > 1))
        ck_abort_msg("delivery %d of \"%s\" has redelivered = %d", (int)count.integer, text_of(message), redelivered);
    return redelivered ? test_format("%s:%d", text_of(message), (int)count.integer) : text_of(message);
}

const char *string_property(zjms_message_t *message, const char *name)
{
    zjms_value_t value;
    assert_ok(zjms_message_get_property(message, name, ZJMS_STRING, &value));
    return value.data ? test_format("%.*s", (int)value.size, (const char *)value.data) : "(null)";
}

void send_words(zjms_producer_t *producer, const char *words)
{
    char *rest = test_format("%s", words);
    for (const char *word; (word = strtok_r(rest, " ", &rest));)
        assert_ok(zjms_producer_send(producer, text_message(word)));
}

void send_marked(zjms_producer_t *producer, const char *word, const char *property, zjms_value_t value)
{
    zjms_message_t *message = text_message(word);
    assert_ok(zjms_message_set_property(message, property, value));
    assert_ok(zjms_producer_send(producer, message));
}

void settle(zjms_session_t *session)
{
    assert_ok(zjms_session_flush(session, NULL));
    hosts_settle();
}

zjms_message_t *receive_at(zjms_consumer_t *consumer, const char *file, int line)
{
    zjms_message_t *message;
    test_expect(zjms_consumer_receive(consumer, WAIT_LIMIT_MS, &message), ZJMS_OK, "receive", file, line);
    return OWN(message);
}

static bool word_matches(const char *wanted, const char *got)
{
    size_t size = strcspn(wanted, ":");
    if (strcmp(wanted + size, ":?") == 0)
        return strncmp(wanted, got, size) == 0 && (got[size] == ':' || got[size] == '\0');
    if (strcmp(wanted + size, ":~") == 0)
        return strncmp(wanted, got, size) == 0 &&
               (got[size] == '\0' || (hosts_use_network() && strcmp(got + size, ":2") == 0));
    if (strcmp(wanted + size, ":+") == 0)
        return strncmp(wanted, got, size + 1) == 0;
    return strcmp(wanted, got) == 0;
}

zjms_message_t *expect_words_at(zjms_consumer_t *consumer, const char *words, const char *file, int line)
{
    zjms_message_t *message = NULL;
    char *rest = test_format("%s", words);
    for (const char *wanted; (wanted = strtok_r(rest, " ", &rest));) {
        test_expect(zjms_consumer_receive(consumer, WAIT_LIMIT_MS, &message), ZJMS_OK,
                    test_format("receiving \"%s\" of \"%s\"", wanted, words), file, line);
        const char *got = word_of(OWN(message));
        if (!word_matches(wanted, got))
            ck_abort_msg("%s:%d: got \"%.200s\" in place of \"%s\" of \"%s\"", file, line, got, wanted, words);
    }
    return message;
}

void expect_nothing_at(zjms_consumer_t *consumer, const char *file, int line)
{
    hosts_settle();
    zjms_message_t *message;
    zjms_err_t err = zjms_consumer_receive(consumer, ZJMS_NO_WAIT, &message);
    if (err == ZJMS_OK)
        ck_abort_msg("%s:%d: got \"%.200s\" in place of nothing", file, line, word_of(message));
    test_expect(err, ZJMS_ETIMEDOUT, "a poll", file, line);
}

const char *browse_words(const zjms_destination_t *queue, const char *selector)
{
    hosts_settle();
    zjms_connection_t *connection = open_connection(RECEIVING_SIDE, NULL);
    zjms_browser_t *browser;
    assert_ok(zjms_browser_new(open_session(connection, ZJMS_AUTO_ACKNOWLEDGE), queue, selector, &browser));
    OWN(browser);
    const char *words = "";
    zjms_err_t err;
    for (zjms_message_t *message; (err = zjms_browser_next(browser, &message)) == ZJMS_OK;)
        words = test_format("%s%s%s", words, *words ? " " : "", text_of(OWN(message)));
    assert_err(err, ZJMS_EEOF);
    assert_ok(zjms_connection_close(connection));
    return words;
}

zjms_message_t *numbered_message(int stream, int64_t number)
{
    char text[48];
    snprintf(text, sizeof text, "%d.%" PRId64, stream, number);
    zjms_message_t *message;
    assert_ok(zjms_message_new_text(text, &message));
    return message;
}

static void drop_tally(void *object)
{
    tally_t *tally = object;
    tally_destroy(&tally);
}

tally_t *open_tally(void)
{
    tally_t *tally = tally_new();
    test_defer_last(drop_tally, tally);
    return tally;
}

void send_numbered(zjms_producer_t *producer, tally_t *tally, int stream, int64_t first, int64_t count)
{
    for (int64_t number = first; number < first + count; number++) {
        zjms_message_t *message = numbered_message(stream, number);
        assert_ok(zjms_producer_send(producer, message));
        zjms_message_destroy(&message);
    }
    if (tally)
        tally_sent(tally, stream, first, count, TALLY_CONFIRMED);
}

void tally_message(tally_t *tally, int reader, zjms_message_t *message)
{
    const char *text;
    size_t size;
    bool redelivered;
    assert_ok(zjms_message_get_text(message, &text, &size));
    assert_ok(zjms_message_get_redelivered(message, &redelivered));
    char *end;
    long stream = strtol(text, &end, 10);
    tally_received(tally, reader, (int)stream, *end == '.' ? strtoll(end + 1, NULL, 10) : -1, redelivered);
}

void receive_numbered(zjms_consumer_t *consumer, tally_t *tally, int reader, int64_t count)
{
    for (int64_t i = 0; i < count; i++) {
        zjms_message_t *message;
        if (zjms_consumer_receive(consumer, WAIT_LIMIT_MS, &message) != ZJMS_OK)
            ck_abort_msg("only %" PRId64 " of %" PRId64 " messages came: %s", i, count, zjms_error_detail());
        tally_message(tally, reader, message);
        zjms_message_destroy(&message);
    }
}

/* A poll also finds nothing when the dispatcher is slow to answer it. */
static bool take_until_drained(zjms_consumer_t *consumer, tally_t *tally, int reader)
{
    zjms_err_t err;
    for (zjms_message_t *message; (err = zjms_consumer_receive(consumer, ZJMS_NO_WAIT, &message)) == ZJMS_OK;) {
        tally_message(tally, reader, message);
        zjms_message_destroy(&message);
    }
    assert_err(err, ZJMS_ETIMEDOUT);
    bool is_drained;
    assert_ok(zjms_consumer_get_drained(consumer, &is_drained));
    return is_drained;
}

void drain_numbered(zjms_consumer_t *consumer, tally_t *tally, int reader)
{
    WAIT_UNTIL(take_until_drained(consumer, tally, reader));
}
