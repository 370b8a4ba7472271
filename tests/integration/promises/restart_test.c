/* The application starts first and lives on while the dispatcher is killed again and again under load. */
#include "support/calls.h"

enum { CRASHES = 20, STEPS_BETWEEN_CRASHES = 3, BATCH = 3, POLL_MS = 50 };
enum { LEFT_STREAM, RIGHT_STREAM };

static struct {
    const zjms_destination_t *left, *right, *moved;
    tally_t *tally;
    atomic_bool stopping;
    atomic_int sender_steps, receiver_steps;
} load;

static const zjms_destination_t *name_only(const char *name)
{
    zjms_destination_t *queue;
    assert_ok(zjms_destination_new_queue(name, &queue));
    return OWN(queue);
}

static void prepare_load(void)
{
    hosts_configure("connect_timeout = 1m\nsend_timeout = 1m\nmax_deliveries = 1000\n");
    load.left = hosts_are_one() ? name_only("left") : queue_named("left");
    load.right = hosts_are_one() ? name_only("right") : queue_named("right");
    load.moved = hosts_are_one() ? name_only("moved") : queue_named("moved");
    load.tally = open_tally();
}

static void run_with_crashes(zjms_err_t (*sender)(void *), zjms_err_t (*receiver)(void *), void *argument)
{
    task_t *tasks[] = {task_start(sender, argument), start_blocked(receiver, argument)};
    hosts_start_dispatchers();
    for (int crash = 0; crash < CRASHES; crash++) {
        int sent = load.sender_steps + STEPS_BETWEEN_CRASHES, received = load.receiver_steps + STEPS_BETWEEN_CRASHES;
        WAIT_UNTIL(load.sender_steps >= sent && load.receiver_steps >= received);
        hosts_crash();
    }
    load.stopping = true;
    for (size_t i = 0; i < COUNT_OF(tasks); i++)
        assert_ok(task_finish(tasks[i]));
}

static void drain(const zjms_destination_t *queue, int reader)
{
    hosts_settle();
    zjms_consumer_t *consumer = open_consumer(open_session_on(RECEIVING_SIDE, ZJMS_AUTO_ACKNOWLEDGE), queue, NULL);
    drain_numbered(consumer, load.tally, reader);
}

static void send_in_transaction(zjms_producer_t *producer, zjms_message_t *message)
{
    zjms_err_t err = zjms_producer_send(producer, message);
    if (err != ZJMS_EROLLEDBACK)
        assert_ok(err);
    zjms_message_destroy(&message);
}

/* What commit says must agree with the outcome that is kept. */
static bool commit_named(zjms_connection_t *connection, zjms_session_t *session)
{
    const char *id = NULL;
    zjms_err_t named = zjms_session_transaction_id(session, &id), err = zjms_session_commit(session);
    ck_assert_msg(err == ZJMS_OK || err == ZJMS_EROLLEDBACK, "%s", zjms_error_detail());
    if (named == ZJMS_OK) {
        zjms_outcome_t outcome;
        assert_ok(zjms_connection_transaction_outcome(connection, id, &outcome));
        ck_assert_int_eq(outcome, err == ZJMS_OK ? ZJMS_OUTCOME_COMMITTED : ZJMS_OUTCOME_ROLLED_BACK);
    }
    return err == ZJMS_OK;
}

static zjms_err_t send_pairs(void *unused)
{
    (void)unused;
    zjms_connection_t *connection = open_connection(SENDING_SIDE, NULL);
    zjms_session_t *session = open_session(connection, ZJMS_SESSION_TRANSACTED);
    zjms_producer_t *producers[] = {open_producer(session, load.left), open_producer(session, load.right)};
    for (int64_t first = 0; !load.stopping; first += BATCH, load.sender_steps++) {
        for (int i = 0; i < 2 * BATCH; i++)
            send_in_transaction(producers[i % 2], numbered_message(i % 2, first + i / 2));
        tally_fate_t fate = commit_named(connection, session) ? TALLY_CONFIRMED : TALLY_NOT_SENT;
        tally_sent(load.tally, LEFT_STREAM, first, BATCH, fate);
        tally_sent(load.tally, RIGHT_STREAM, first, BATCH, fate);
    }
    return ZJMS_OK;
}

static zjms_err_t move_left(void *unused)
{
    (void)unused;
    zjms_session_t *session = open_session_on(RECEIVING_SIDE, ZJMS_SESSION_TRANSACTED);
    zjms_consumer_t *consumer = open_consumer(session, load.left, NULL);
    zjms_producer_t *producer = open_producer(session, load.moved);
    while (!load.stopping) {
        zjms_message_t *message;
        for (int i = 0; i < 2 && zjms_consumer_receive(consumer, POLL_MS, &message) == ZJMS_OK; i++)
            send_in_transaction(producer, message);
        zjms_err_t err = zjms_session_commit(session);
        ck_assert_msg(err == ZJMS_OK || err == ZJMS_EROLLEDBACK, "%s", zjms_error_detail());
        load.receiver_steps++;
    }
    return zjms_session_close(session);
}

/* F14 */
TEST(every_transaction_is_whole_and_truthfully_reported_across_twenty_crashes)
{
    prepare_load();
    run_with_crashes(send_pairs, move_left, NULL);
    drain(load.moved, 0);
    drain(load.left, 0);
    drain(load.right, 0);
    assert_tally(load.tally, 0);
    ck_assert_uint_gt(tally_result(load.tally).received, CRASHES);
}

static void confirm(zjms_message_t *message, zjms_err_t err, const char *detail, void *user)
{
    (void)message, (void)user;
    ck_assert_msg(err == ZJMS_OK, "%s", detail);
}

static zjms_err_t send_steadily(void *unused)
{
    (void)unused;
    zjms_session_t *session = open_session_on(SENDING_SIDE, ZJMS_AUTO_ACKNOWLEDGE);
    zjms_producer_t *producer = open_producer(session, load.left);
    for (int64_t number = 0; !load.stopping; number += 2, load.sender_steps++) {
        zjms_message_t *message = numbered_message(LEFT_STREAM, number);
        assert_ok(zjms_producer_send_async(producer, message, confirm, NULL));
        zjms_message_destroy(&message);
        tally_sent(load.tally, LEFT_STREAM, number, 1, TALLY_CONFIRMED);
        send_numbered(producer, load.tally, LEFT_STREAM, number + 1, 1);
    }
    return zjms_session_close(session);
}

static zjms_err_t receive_steadily(void *mode)
{
    zjms_session_t *session = open_session_on(RECEIVING_SIDE, *(zjms_session_mode_t *)mode);
    zjms_consumer_t *consumer = open_consumer(session, load.left, NULL);
    while (!load.stopping) {
        zjms_message_t *message;
        zjms_err_t err = zjms_consumer_receive(consumer, POLL_MS, &message);
        if (err == ZJMS_ETIMEDOUT)
            continue;
        assert_ok(err);
        tally_message(load.tally, 0, message);
        assert_ok(zjms_message_acknowledge(message));
        zjms_message_destroy(&message);
        load.receiver_steps++;
    }
    return zjms_session_close(session);
}

/* F14 */
/* SEND-6 */
TEST_EACH(every_message_arrives_once_and_in_order_across_twenty_crashes, 2)
{
    zjms_session_mode_t mode = _i ? ZJMS_CLIENT_ACKNOWLEDGE : ZJMS_AUTO_ACKNOWLEDGE;
    prepare_load();
    run_with_crashes(send_steadily, receive_steadily, &mode);
    drain(load.left, 0);
    assert_tally(load.tally, 0);
}
