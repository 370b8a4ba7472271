/* Transactions and messages that are far larger than the dispatcher's max_memory. */
#include <stdio.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "support/child.h"
#include "support/jms.h"
#include "support/threads.h"

enum { MAX_MEMORY_MIB = 4, PART_SIZE = 100000, PARTS = 700, LARGE_MIB = 8, CROWD = 16 };

/* What zjms.conf(5) promises: the program itself, copies of the largest message, and a little for a stopped reader. */
enum { PROGRAM_MIB = 32, COPIES = 6, STOPPED_MIB = 2 };

static test_home_t *start_small_dispatcher(void)
{
    test_home_t *home = hosts_configure_one(test_format("max_memory = %dMiB\nsend_timeout = 1m\n", MAX_MEMORY_MIB));
    hosts_start_dispatchers();
    return home;
}

static void assert_peak_memory(test_home_t *home, int allowance_mib)
{
    if (!SANITIZED)
        ck_assert_int_lt(process_figure(process_pid(test_dispatcher(home)), "VmHWM"),
                         (MAX_MEMORY_MIB + PROGRAM_MIB + allowance_mib) * 1024L);
}

static void send_sized(zjms_producer_t *producer, size_t size, int first, int count)
{
    char *body = calloc(1, size);
    for (int number = first; number < first + count; number++) {
        zjms_message_t *message;
        assert_ok(zjms_message_new_bytes(body, size, &message));
        assert_ok(zjms_message_set_property(message, "n", zjms_int(number)));
        assert_ok(zjms_producer_send(producer, message));
        zjms_message_destroy(&message);
    }
    free(body);
}

static void expect_numbers(zjms_consumer_t *consumer, int count)
{
    for (int number = 0; number < count; number++) {
        zjms_message_t *message;
        assert_ok(zjms_consumer_receive(consumer, WAIT_LIMIT_MS, &message));
        ck_assert_int_eq(strtol(string_property(message, "n"), NULL, 10), number);
        zjms_message_destroy(&message);
    }
}

TEST_EACH(a_transaction_far_larger_than_memory_commits_and_hurts_no_one, 2)
{
    route_t route = _i;
    test_home_t *home = start_small_dispatcher();
    establish_route(route);
    test_sender_t large = open_sender(route, ZJMS_SESSION_TRANSACTED);
    test_sender_t small = open_sender(route, ZJMS_SESSION_TRANSACTED);

    send_sized(large.producer, PART_SIZE, 1, PARTS);
    send_sized(small.producer, PART_SIZE, 0, 1);
    assert_ok(zjms_session_commit(small.session));
    ck_assert_int_eq(route_figure(route, "depth"), 1);
    assert_ok(zjms_session_commit(large.session));

    assert_peak_memory(home, 0);
    hosts_crash();
    zjms_consumer_t *consumer = open_receiver(route, ZJMS_AUTO_ACKNOWLEDGE).consumer;
    expect_numbers(consumer, 1 + PARTS);
    expect_nothing(consumer);
}

TEST(a_transaction_that_fills_the_disk_can_commit_and_one_that_rolls_back_frees_it)
{
    hosts_configure_one("max_memory = 4MiB\nmax_disk = 8MiB\nwhen_full = refuse\n");
    test_sender_t sender = open_sender(ROUTE_QUEUE, ZJMS_SESSION_TRANSACTED);
    zjms_message_t *message = text_message(test_format("%*s", PART_SIZE, ""));
    zjms_err_t err;
    while ((err = zjms_producer_send(sender.producer, message)) == ZJMS_OK)
        continue;
    assert_err(err, ZJMS_EFULL);
    assert_ok(zjms_session_rollback(sender.session));

    for (int sent = 0; sent < 50; sent++)
        WAIT_UNTIL(zjms_producer_send(sender.producer, message) == ZJMS_OK);
    assert_ok(zjms_session_commit(sender.session));

    WAIT_UNTIL(queue_figure(ROUTE_NAME, "depth") == 50);
}

typedef struct {
    zjms_xa_t *xa;
    const zjms_xid_t *xid;
} branch_t;

static zjms_err_t commit_branch(void *argument)
{
    const branch_t *branch = argument;
    return zjms_xa_commit(branch->xa, branch->xid, false);
}

/* For a live topic it is the client that holds the messages, and suspending makes it join two lots of them. */
TEST_EACH(a_branch_far_larger_than_memory_is_prepared_and_commits, 2)
{
    route_t route = _i ? ROUTE_LIVE : ROUTE_QUEUE;
    test_home_t *home = start_small_dispatcher();
    zjms_consumer_t *consumer = open_receiver(route, ZJMS_AUTO_ACKNOWLEDGE).consumer;
    zjms_session_t *session;
    zjms_xa_t *xa;
    zjms_xid_t *xid;
    assert_ok(zjms_session_new_xa(open_connection(SENDING_SIDE, NULL), &session));
    assert_ok(zjms_session_get_xa(OWN(session), &xa));
    assert_ok(zjms_xid_new(7, "x", 1, "", 0, &xid));
    OWN(xid);
    zjms_producer_t *producer = open_producer(session, route_destination(route));
    assert_ok(zjms_producer_set_send_timeout(producer, WAIT_LIMIT_MS));
    for (int half = 0; half < 2; half++) {
        assert_ok(zjms_xa_start(xa, xid, half ? ZJMS_XA_RESUME : ZJMS_XA_NO_FLAGS));
        send_sized(producer, PART_SIZE, half * PARTS / 2, PARTS / 2);
        assert_ok(zjms_xa_end(xa, xid, half ? ZJMS_XA_SUCCESS : ZJMS_XA_SUSPEND));
    }
    assert_ok(zjms_xa_prepare(xa, xid, NULL));

    send_words(open_producer(open_session_on(SENDING_SIDE, ZJMS_AUTO_ACKNOWLEDGE), queue_named("other")), "a");
    admin_on(SENDING_SIDE, "store backup backup.db");
    assert_peak_memory(home, 0);
    hosts_crash();
    expect_nothing(consumer);

    task_t *commit = task_start(commit_branch, &(branch_t){xa, xid});
    expect_numbers(consumer, PARTS);
    assert_ok(task_finish(commit));
    assert_peak_memory(home, 0);
}

CHILD(sends_a_large_message)
{
    zjms_session_t *session = open_session_on(SENDING_SIDE, ZJMS_AUTO_ACKNOWLEDGE);
    zjms_producer_t *producer = open_producer(session, queue_named(ROUTE_NAME));
    assert_ok(zjms_producer_set_delivery_mode(producer, *argument == 'p' ? ZJMS_PERSISTENT : ZJMS_NON_PERSISTENT));
    puts("ready");
    child_await_parent();
    send_sized(producer, LARGE_MIB * MIB, 0, 1);
    settle(session);
}

TEST_EACH(many_senders_of_large_messages_take_turns, 2)
{
    test_home_t *home = start_small_dispatcher();
    process_t *senders[CROWD];
    for (int i = 0; i < CROWD; i++)
        senders[i] = child_start(sends_a_large_message, _i ? "persistent" : "fleeting");
    for (int i = 0; i < CROWD; i++)
        process_await_output(senders[i], "ready");

    for (int i = 0; i < CROWD; i++)
        process_close_input(senders[i]);

    for (int i = 0; i < CROWD; i++)
        ck_assert_int_eq(process_wait(senders[i]), 0);
    ck_assert_int_eq(queue_figure(ROUTE_NAME, "depth"), CROWD);
    assert_peak_memory(home, COPIES * LARGE_MIB);
}

/* The small messages hide from the dispatcher how large the first one is. */
TEST(large_messages_of_many_queues_are_not_all_read_at_once)
{
    test_home_t *home = hosts_configure_one("max_memory = 16MiB\nsend_timeout = 1m\n");
    zjms_session_t *session = open_session_on(SENDING_SIDE, ZJMS_SESSION_TRANSACTED);
    for (int i = 0; i < CROWD; i++) {
        zjms_producer_t *producer = open_producer(session, queue_named(test_format("q%d", i)));
        send_sized(producer, LARGE_MIB * MIB, 0, 1);
        send_sized(producer, 1, 1, 200);
        assert_ok(zjms_session_commit(session));
    }
    hosts_crash();

    /* Listing the queues reads the oldest message of each. */
    ck_assert_int_eq(queue_figure("q0", "depth"), 201);

    assert_peak_memory(home, COPIES * LARGE_MIB + 16 - MAX_MEMORY_MIB);
}

CHILD(receives_one)
{
    zjms_consumer_t *consumer =
        open_consumer(open_session_on(RECEIVING_SIDE, ZJMS_AUTO_ACKNOWLEDGE), queue_named(argument), NULL);
    /* Messages are sent ahead only to a consumer that has begun to receive. */
    expect_words(consumer, "first");
    puts("ready");
    child_await_parent();
    expect_numbers(consumer, 1);
}

TEST(large_messages_for_many_stopped_consumers_do_not_fill_the_memory)
{
    test_home_t *home = start_small_dispatcher();
    zjms_session_t *session = open_session_on(SENDING_SIDE, ZJMS_AUTO_ACKNOWLEDGE);
    process_t *consumers[CROWD];
    for (int i = 0; i < CROWD; i++) {
        const char *name = test_format("q%d", i);
        zjms_producer_t *producer = open_producer(session, queue_named(name));
        send_words(producer, "first");
        consumers[i] = child_start(receives_one, name);
        process_await_output(consumers[i], "ready");
        process_pause(consumers[i]);
        send_sized(producer, LARGE_MIB * MIB, 0, 1);
    }

    for (int i = 0; i < CROWD; i++) {
        process_resume(consumers[i]);
        ck_assert_int_eq(process_wait(consumers[i]), 0);
    }
    assert_peak_memory(home, COPIES * LARGE_MIB + CROWD * STOPPED_MIB);
}
