/* Full queues and other limits: a quick, clear refusal that affects nothing else. */
#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include "support/calls.h"

enum { BODY_SIZE = 1000, MOST_THAT_FIT = 200 };

#define SMALL_QUEUE "queue." ROUTE_NAME ".max_size = 64KiB\n"

static zjms_message_t *padded_message(int number)
{
    return text_message(test_format("0.%-*d", BODY_SIZE, number));
}

/* On a busy machine, the answer to a request for credit may come too late, and then nothing is sent. */
static bool is_late_credit(zjms_err_t err)
{
    return err == ZJMS_ENODISPATCHER || (err == ZJMS_EFULL && strstr(zjms_error_detail(), "within the send timeout"));
}

/* Send without waiting for room. A send that is in doubt has gone to the dispatcher, which is slow to sync it. */
static bool fits(zjms_producer_t *producer, zjms_message_t *message)
{
    zjms_err_t err;
    assert_ok(zjms_producer_set_send_timeout(producer, ZJMS_NO_WAIT));
    WAIT_UNTIL(!is_late_credit(err = zjms_producer_send(producer, message)));
    if (err != ZJMS_OK && err != ZJMS_EINDOUBT) {
        assert_err(err, ZJMS_EFULL);
        assert_contains(zjms_error_detail(), ROUTE_NAME);
    }
    assert_ok(zjms_producer_set_send_timeout(producer, WAIT_LIMIT_MS));
    return err != ZJMS_EFULL;
}

/* Returns how many were accepted. */
static int fill(zjms_producer_t *producer)
{
    int accepted = 0;
    while (fits(producer, padded_message(accepted)))
        ck_assert_int_lt(++accepted, MOST_THAT_FIT);
    ck_assert_int_ge(accepted, 32);
    return accepted;
}

static void expect_padded(zjms_consumer_t *consumer, int first, int count)
{
    tally_t *tally = open_tally();
    tally_sent(tally, 0, first, count, TALLY_CONFIRMED);
    receive_numbered(consumer, tally, 0, count);
    assert_tally(tally, 0);
}

TEST_EACH(a_full_queue_refuses_that_send_alone_and_keeps_all_that_it_accepted, 4)
{
    hosts_configure_one(_i & 1 ? SMALL_QUEUE "when_full = refuse\n" : SMALL_QUEUE);
    test_sender_t sender = open_sender(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE);
    assert_ok(zjms_producer_set_delivery_mode(sender.producer, _i & 2 ? ZJMS_PERSISTENT : ZJMS_NON_PERSISTENT));

    int accepted = fill(sender.producer);

    send_words(open_producer(sender.session, queue_named("other")), "a");
    settle(sender.session);
    test_receiver_t receiver = open_receiver(ROUTE_QUEUE, ZJMS_CLIENT_ACKNOWLEDGE);
    expect_padded(receiver.consumer, 0, accepted);
    assert_ok(zjms_session_acknowledge(receiver.session));
    expect_no_more(sender.producer, receiver.consumer);
}

TEST_EACH(a_full_subscription_holds_up_only_what_its_selector_wants, 2)
{
    hosts_configure_one("topic." ROUTE_NAME ".max_size = 64KiB\n");
    zjms_session_t *session = open_session_on(RECEIVING_SIDE, ZJMS_AUTO_ACKNOWLEDGE);
    zjms_consumer_t *full = route_consumer(ROUTE_SHARED_DURABLE, session, "urgent IS NULL");
    zjms_consumer_t *other = route_consumer(ROUTE_SHARED, session, "urgent");
    test_sender_t sender = open_sender(ROUTE_SHARED, ZJMS_AUTO_ACKNOWLEDGE);
    assert_ok(zjms_producer_set_delivery_mode(sender.producer, _i ? ZJMS_PERSISTENT : ZJMS_NON_PERSISTENT));
    int accepted = fill(sender.producer);

    for (int i = 0; i < 3; i++) {
        zjms_message_t *urgent = padded_message(i);
        assert_ok(zjms_message_set_property(urgent, "urgent", zjms_bool(true)));
        ck_assert(fits(sender.producer, urgent));
        ck_assert(!fits(sender.producer, padded_message(0)));
    }

    settle(sender.session);
    expect_padded(other, 0, 3);
    expect_padded(full, 0, accepted);
    expect_no_more(sender.producer, full);
}

static zjms_err_t send_padded(void *producer)
{
    return zjms_producer_send(producer, padded_message(0));
}

static task_t *block_on_a_full_queue(zjms_producer_t *producer)
{
    fill(producer);
    assert_ok(zjms_producer_set_send_timeout(producer, ZJMS_FOREVER));
    return start_blocked(send_padded, producer);
}

TEST(a_blocked_send_holds_up_no_other_session_and_goes_on_once_there_is_room)
{
    hosts_configure_one(SMALL_QUEUE);
    test_sender_t sender = open_sender(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE);
    task_t *sending = block_on_a_full_queue(sender.producer);
    zjms_session_t *sibling = open_session(sender.connection, ZJMS_AUTO_ACKNOWLEDGE);
    send_words(open_producer(sibling, queue_named("other")), "a");
    hosts_crash();
    ck_assert(!task_is_done(sending));

    assert_ok(zjms_connection_start(sender.connection));
    expect_padded(route_consumer(ROUTE_QUEUE, sibling, NULL), 0, 32);

    assert_ok(task_finish(sending));
}

TEST(closing_wakes_a_blocked_send_which_is_then_not_done)
{
    hosts_configure_one(SMALL_QUEUE);
    test_sender_t sender = open_sender(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE);
    task_t *sending = block_on_a_full_queue(sender.producer);
    int64_t depth = queue_figure(ROUTE_NAME, "depth");
    assert_ok(zjms_connection_close(sender.connection));
    assert_err(task_finish(sending), ZJMS_ECLOSED);
    ck_assert_int_eq(queue_figure(ROUTE_NAME, "depth"), depth);
}

static bool is_readable(int fd)
{
    return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, 0) == 1;
}

/* F20 */
TEST(a_producers_descriptor_is_readable_while_there_is_room)
{
    hosts_configure_one(SMALL_QUEUE);
    zjms_producer_t *producer = open_sender(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE).producer;
    int fd;
    assert_ok(zjms_producer_fd(producer, &fd));
    WAIT_UNTIL(is_readable(fd));
    int accepted = fill(producer);
    ck_assert(!is_readable(fd));
    expect_padded(open_receiver(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE).consumer, 0, accepted);
    WAIT_UNTIL(is_readable(fd));
    ck_assert(fits(producer, padded_message(0)));
}

TEST(drop_oldest_keeps_the_newest_and_counts_the_rest)
{
    hosts_configure_one(SMALL_QUEUE "when_full = drop_oldest\n");
    zjms_producer_t *producer = open_sender(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE).producer;
    for (int number = 0; number < MOST_THAT_FIT; number++)
        assert_ok(zjms_producer_send(producer, padded_message(number)));
    int dropped = (int)queue_figure(ROUTE_NAME, "dropped");
    ck_assert_int_gt(dropped, MOST_THAT_FIT / 2);
    ck_assert_int_lt(dropped, MOST_THAT_FIT - 32);
    expect_padded(open_receiver(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE).consumer, dropped, MOST_THAT_FIT - dropped);
}

TEST(a_transaction_that_overfills_a_queue_can_commit_what_was_accepted)
{
    hosts_configure_one(SMALL_QUEUE);
    test_sender_t sender = open_sender(ROUTE_QUEUE, ZJMS_SESSION_TRANSACTED);
    fill(sender.producer);
    assert_ok(zjms_session_rollback(sender.session));
    int accepted = fill(sender.producer);
    assert_ok(zjms_session_commit(sender.session));
    ck_assert_int_eq(queue_figure(ROUTE_NAME, "depth"), accepted);
}

static zjms_err_t send_bytes(zjms_producer_t *producer, size_t size)
{
    char *data = calloc(1, size);
    ck_assert_ptr_nonnull(data);
    data[size - 1] = 'z';
    zjms_message_t *message;
    assert_ok(zjms_message_new_bytes(data, size, &message));
    free(data);
    zjms_err_t err = zjms_producer_send(producer, message);
    zjms_message_destroy(&message);
    return err;
}

TEST_EACH(a_message_near_the_size_limit_arrives_and_one_past_it_is_refused, 2)
{
    bool is_slow = SANITIZED || getenv("TEST_HOSTS");
    size_t limit = (size_t)(is_slow ? 4 : 64) << 20, near = limit - 1024;
    route_t route = _i ? ROUTE_LIVE : ROUTE_QUEUE;
    hosts_configure(is_slow ? "max_message_size = 4MiB\n" : "send_timeout = 1m\n");
    zjms_consumer_t *consumer = open_receiver(route, ZJMS_AUTO_ACKNOWLEDGE).consumer;
    zjms_producer_t *producer = open_sender(route, ZJMS_AUTO_ACKNOWLEDGE).producer;
    assert_err(send_bytes(producer, limit + 1), ZJMS_ETOOLARGE);
    assert_contains(zjms_error_detail(), "max_message_size");

    assert_ok(send_bytes(producer, near));

    const void *data;
    size_t size;
    assert_ok(zjms_message_get_bytes(receive(consumer), &data, &size));
    ck_assert_uint_eq(size, near);
    ck_assert_int_eq(((const char *)data)[size - 1], 'z');
}

TEST_EACH(a_selector_past_the_limits_is_refused_and_one_near_them_works, ALL_ROUTES)
{
    zjms_connection_t *connection = route_connection(_i);
    zjms_session_t *session = open_session(connection, ZJMS_AUTO_ACKNOWLEDGE);
    zjms_consumer_t *consumer;
    const char *too_long = test_format("name <> '%65536s'", "");
    assert_err(zjms_consumer_new(session, route_destination(_i), too_long, &consumer), ZJMS_ETOOLARGE);

    consumer = route_consumer(_i, session, test_format("name <> '%65000s'", ""));

    assert_ok(zjms_connection_start(connection));
    zjms_producer_t *producer = open_sender(_i, ZJMS_AUTO_ACKNOWLEDGE).producer;
    send_marked(producer, "rejected", "name", zjms_string(test_format("%65000s", "")));
    send_marked(producer, "a", "name", zjms_string(test_format("%1000000s", "")));
    expect_words(consumer, "a");
}
