/* Consumers in a plain poll() loop. */
#include <poll.h>

#include "support/calls.h"

static bool is_readable(int fd, int timeout_ms)
{
    return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, timeout_ms) == 1;
}

static int descriptor_of(zjms_consumer_t *consumer)
{
    int fd;
    assert_ok(zjms_consumer_fd(consumer, &fd));
    return fd;
}

/* Returns how many wake-ups brought nothing. */
static int poll_for_one(zjms_consumer_t *consumer, tally_t *tally)
{
    for (int empty = 0;; empty++) {
        ck_assert_msg(is_readable(descriptor_of(consumer), WAIT_LIMIT_MS), "the loop stalled");
        zjms_message_t *message;
        zjms_err_t err = zjms_consumer_receive(consumer, ZJMS_NO_WAIT, &message);
        if (err != ZJMS_ETIMEDOUT) {
            assert_ok(err);
            tally_message(tally, 0, OWN(message));
            return empty;
        }
        ck_assert_msg(empty < 100, "the loop spins");
    }
}

/* F20 */
TEST_EACH(one_receive_for_each_wake_up_with_sends_between_neither_stalls_nor_spins, 2 * ALL_ROUTES)
{
    enum { ROUNDS = 60 };
    route_t route = _i / 2;
    test_receiver_t receiver = open_receiver(route, ZJMS_AUTO_ACKNOWLEDGE);
    zjms_producer_t *producer = open_producer(receiver.session, route_destination(route));
    assert_ok(zjms_producer_set_delivery_mode(producer, _i % 2 ? ZJMS_PERSISTENT : ZJMS_NON_PERSISTENT));
    tally_t *tally = open_tally();
    int empty = 0, sent = 0;
    for (int round = 0; round < ROUNDS; round++) {
        ck_assert(!is_readable(descriptor_of(receiver.consumer), 0));
        int burst = 1 + round % 4;
        send_numbered(producer, tally, 0, sent, burst);
        empty += poll_for_one(receiver.consumer, tally);
        send_numbered(producer, tally, 0, sent + burst, 1);
        for (int i = 0; i < burst; i++)
            empty += poll_for_one(receiver.consumer, tally);
        sent += burst + 1;
    }
    ck_assert_int_le(empty, ROUNDS / 10);
    assert_tally(tally, 0);
}

/* F20 */
TEST_EACH(the_descriptor_is_level_triggered_and_follows_start_stop_restart_and_close, ALL_ROUTES)
{
    test_receiver_t receiver = open_stopped_receiver(_i, ZJMS_CLIENT_ACKNOWLEDGE);
    test_sender_t sender = open_sender(_i, ZJMS_AUTO_ACKNOWLEDGE);
    int fd = descriptor_of(receiver.consumer);
    hosts_crash();
    ck_assert_int_eq(descriptor_of(receiver.consumer), fd);
    WAIT_UNTIL(_i == ROUTE_LIVE || route_figure(_i, "consumers") == 1);
    send_words(sender.producer, "a");
    settle(sender.session);
    ck_assert(!is_readable(fd, 10));
    assert_ok(zjms_connection_start(receiver.connection));
    ck_assert(is_readable(fd, WAIT_LIMIT_MS) && is_readable(fd, 0));
    expect_words(receiver.consumer, "a");
    ck_assert(!is_readable(fd, 0));

    assert_ok(zjms_session_recover_after(receiver.session, 20));
    ck_assert(is_readable(fd, WAIT_LIMIT_MS));
    assert_ok(zjms_connection_stop(receiver.connection));
    ck_assert(!is_readable(fd, 0));
    assert_ok(zjms_consumer_close(receiver.consumer));
    ck_assert(is_readable(fd, 0));
}
