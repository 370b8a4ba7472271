/*
 * What goes on while one queue's sync is stuck. Nothing here has a timeout that a test could outlast, so a call that
 * waits for the disk never returns.
 */
#include <stdlib.h>

#include "base/numbers.h"
#include "support/calls.h"
#include "support/faults.h"

#define PATIENT "close_timeout = 10m\nconnect_timeout = 10m\nsend_timeout = 10m\n"

static test_home_t *home;
static faults_t *faults;

static void restart_with_shim(test_home_t *chosen)
{
    home = chosen;
    test_dispatcher_stop(home);
    faults = faults_new(test_home_path(home));
    ck_assert_ptr_nonnull(faults);
    test_dispatcher_start_with(home, faults_variables(faults));
}

static void start_host(const char *settings)
{
    test_home_t *only = hosts_configure_one(test_format(PATIENT "%s", settings));
    hosts_start_dispatchers();
    restart_with_shim(only);
}

static void start_local_host(const char *settings)
{
    unsetenv("TEST_NETWORK");
    start_host(settings);
}

/* Leave a persistent send of this session waiting for the disk. */
static zjms_producer_t *stall_in(zjms_session_t *session)
{
    zjms_producer_t *producer = open_producer(session, queue_named("stuck"));
    send_words(producer, "first");
    faults_hold_syncs(faults, true);
    assert_ok(zjms_producer_send_async(producer, text_message("stuck"), note_completion, NULL));
    WAIT_UNTIL(faults_held_syncs(faults) > 0);
    return producer;
}

static zjms_producer_t *stall(void)
{
    return stall_in(open_session_on(SENDING_SIDE, ZJMS_AUTO_ACKNOWLEDGE));
}

static void end_stall(void)
{
    ck_assert_str_eq(notes(), "");
    faults_hold_syncs(faults, false);
    expect_notes("stuck");
}

static void crash_in_stall(void)
{
    test_dispatcher_kill(home);
    faults_hold_syncs(faults, false);
    test_dispatcher_start_with(home, faults_variables(faults));
}

static zjms_producer_t *open_hasty_producer(zjms_session_t *session, const zjms_destination_t *destination)
{
    zjms_producer_t *producer = open_producer(session, destination);
    assert_ok(zjms_producer_set_delivery_mode(producer, ZJMS_NON_PERSISTENT));
    return producer;
}

/* The durable subscriptions exist already. Everything else is first used during the stall. */
TEST_EACH(a_stuck_sync_holds_up_no_route_of_non_persistent_messages_from_connect_to_close, ALL_ROUTES)
{
    static const zjms_session_mode_t modes[] = {ZJMS_AUTO_ACKNOWLEDGE, ZJMS_CLIENT_ACKNOWLEDGE,
                                                ZJMS_INDIVIDUAL_ACKNOWLEDGE, ZJMS_SESSION_TRANSACTED};
    route_t route = (route_t)_i;
    start_host("");
    if (route == ROUTE_DURABLE || route == ROUTE_SHARED_DURABLE)
        establish_route(route);
    stall();

    /* A network client's commit is always stored. */
    for (size_t i = 0; i < COUNT_OF(modes) - hosts_use_network(); i++) {
        bool is_transacted = modes[i] == ZJMS_SESSION_TRANSACTED;
        test_receiver_t receiver = open_receiver(route, modes[i]);
        test_sender_t sender = open_sender(route, modes[i]);
        assert_ok(zjms_producer_set_delivery_mode(sender.producer, ZJMS_NON_PERSISTENT));
        send_words(sender.producer, "a");
        assert_ok(is_transacted ? zjms_session_commit(sender.session) : zjms_session_flush(sender.session, NULL));
        zjms_message_t *message = expect_words(receiver.consumer, "a");
        assert_ok(is_transacted ? zjms_session_commit(receiver.session) : zjms_message_acknowledge(message));
        assert_ok(zjms_session_flush(receiver.session, NULL));
        expect_nothing(receiver.consumer);
        assert_ok(zjms_consumer_close(receiver.consumer));
        assert_ok(zjms_producer_close(sender.producer));
        assert_ok(zjms_session_close(receiver.session));
        assert_ok(zjms_connection_close(receiver.connection));
        assert_ok(zjms_connection_close(sender.connection));
    }

    end_stall();
}

TEST(a_stuck_sync_holds_up_no_other_session_of_the_same_connection)
{
    enum { MORE_THAN_A_COMMIT_LOG_HOLDS = 700 };
    start_local_host("");
    zjms_connection_t *connection = open_connection(SENDING_SIDE, "shared");
    assert_ok(zjms_connection_start(connection));
    stall_in(open_session(connection, ZJMS_AUTO_ACKNOWLEDGE));
    zjms_session_t *receiving = open_session(connection, ZJMS_INDIVIDUAL_ACKNOWLEDGE);
    zjms_session_t *sending = open_session(connection, ZJMS_AUTO_ACKNOWLEDGE);
    zjms_session_t *transacted = open_session(connection, ZJMS_SESSION_TRANSACTED);
    zjms_consumer_t *consumer = open_consumer(receiving, queue_named("q"), NULL);
    zjms_producer_t *committer = open_hasty_producer(transacted, queue_named("committed"));

    send_words(open_hasty_producer(sending, queue_named("q")), "a");
    assert_ok(zjms_session_close(sending));
    assert_ok(zjms_message_acknowledge(expect_words(consumer, "a")));
    assert_ok(zjms_session_close(receiving));
    for (int i = 0; i < MORE_THAN_A_COMMIT_LOG_HOLDS; i++) {
        send_numbered(committer, NULL, 0, i, 1);
        assert_ok(zjms_session_commit(transacted));
    }
    assert_ok(zjms_session_close(transacted));

    ck_assert_int_eq(queue_figure("committed", "depth"), MORE_THAN_A_COMMIT_LOG_HOLDS);
    end_stall();
}

TEST(a_stuck_sync_holds_up_no_temporary_queue)
{
    start_local_host("");
    stall();
    zjms_connection_t *connection = open_connection(RECEIVING_SIDE, NULL);
    assert_ok(zjms_connection_start(connection));
    zjms_session_t *session = open_session(connection, ZJMS_AUTO_ACKNOWLEDGE);
    zjms_destination_t *deleted, *left;

    assert_ok(zjms_session_new_temporary_queue(session, &deleted));
    assert_ok(zjms_session_new_temporary_queue(session, &left));
    zjms_consumer_t *consumer = open_consumer(session, OWN(deleted), NULL);
    send_words(open_hasty_producer(open_session_on(SENDING_SIDE, ZJMS_AUTO_ACKNOWLEDGE), deleted), "reply");
    expect_words(consumer, "reply");
    assert_ok(zjms_consumer_close(consumer));
    assert_ok(zjms_connection_delete_temporary(connection, deleted));
    zjms_destination_destroy(&left);
    assert_ok(zjms_connection_close(connection));

    end_stall();
}

/* The tools run with the shim too, so a sync of their own would also stop them. */
TEST(a_stuck_sync_holds_up_no_tool_that_stores_nothing)
{
    start_local_host("topic.prices.last_value_key = symbol\n");
    output_of("zjms-send queue:kept a && zjms-send queue:kept --delay 1h later");
    stall();
    const char *shim = test_format("export %s;", faults_variables(faults));
    process_t *server = process_start("%s zjms-recv --count 1 --reply --exec 'tr a-z A-Z' queue:upper", shim);

    output_of("%s zjms-send --non-persistent queue:new b && zjms-send --non-persistent --transaction queue:new c d && "
              "zjms-send --non-persistent topic:prices -H symbol=X 12",
              shim);
    ck_assert_str_eq(browse_words(queue_named("new"), NULL), "b c d");
    ck_assert_str_eq(output_of("%s zjms-recv --drain queue:new", shim), "b\nc\nd\n");
    ck_assert_str_eq(output_of("%s zjms-recv --count 1 topic:prices", shim), "12\n");
    ck_assert_str_eq(output_of("%s zjms-send --non-persistent --request queue:upper hello", shim), "HELLO\n");
    assert_exit(server, 0);
    output_of("%s for list in status 'queue list' 'subscription list' 'topic list' 'consumer list' names metrics "
              "'topic values prices' 'xa list' 'peer list' 'why queue:new'; do zjms-admin $list || exit; done",
              shim);

    end_stall();
}

TEST(senders_that_are_far_ahead_of_a_stuck_sync_take_no_credit_from_other_queues)
{
    enum { COUNT = 3000 }; /* They need several credits. */
    start_local_host("max_memory = 8MiB");
    zjms_session_t *session = open_session_on(SENDING_SIDE, ZJMS_AUTO_ACKNOWLEDGE);
    zjms_consumer_t *consumer = open_consumer(session, queue_named("q"), NULL);
    stall();
    process_t *flood = process_start("head -c 4000000 /dev/zero | tr '\\0' x | fold -w 1000 | zjms-send queue:stuck");
    zjms_connection_t *connection = open_connection(SENDING_SIDE, NULL);
    zjms_producer_t *producer = open_hasty_producer(open_session(connection, ZJMS_AUTO_ACKNOWLEDGE), queue_named("q"));
    WAIT_UNTIL(queue_figure("stuck", "bytes") > (int64_t)(768 * KIB));

    zjms_message_t *message = text_message(test_format("%500d", 0));
    for (int i = 0; i < COUNT; i++) {
        zjms_message_t *received;
        assert_ok(zjms_producer_send(producer, message));
        assert_ok(zjms_consumer_receive(consumer, WAIT_LIMIT_MS, &received));
        zjms_message_destroy(&received);
    }

    ck_assert(process_is_running(flood));
    end_stall();
    assert_exit(flood, 0);
}

TEST(closing_a_consumer_of_persistent_messages_waits_only_for_its_own_acknowledgements)
{
    start_host("");
    send_words(open_sender(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE).producer, "a b");
    test_receiver_t busy = open_receiver(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE);
    expect_words(busy.consumer, "a");
    assert_ok(zjms_consumer_wait(busy.consumer, WAIT_LIMIT_MS));
    stall();
    expect_words(busy.consumer, "b");

    task_t *closing = start_blocked(call_connection_close, busy.connection);
    assert_ok(zjms_connection_close(open_receiver(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE).connection));

    WAIT_UNTIL(route_figure(ROUTE_QUEUE, "consumers") == 0);
    ck_assert(!task_is_done(closing));
    end_stall();
    assert_ok(task_finish(closing));
}

TEST(a_temporary_queue_that_was_never_synced_takes_replies_after_a_crash_before_its_owner_returns)
{
    start_local_host("");
    stall();
    process_t *owner = process_start("zjms-send --non-persistent --request --timeout 10m queue:service question");
    zjms_session_t *session = open_session_on(RECEIVING_SIDE, ZJMS_AUTO_ACKNOWLEDGE);
    const zjms_destination_t *reply_to;
    assert_ok(zjms_message_get_reply_to(receive(open_consumer(session, queue_named("service"), NULL)), &reply_to));
    process_pause(owner);

    crash_in_stall();

    output_of("zjms-send %s answer", quoted(zjms_destination_text(reply_to)));
}

static bool is_listed(const zjms_destination_t *queue)
{
    return strstr(admin_on(OWNING_SIDE, "queue list --json"), strchr(zjms_destination_text(queue), ':') + 1) != NULL;
}

static zjms_destination_t *new_temporary_queue(zjms_connection_t *connection)
{
    zjms_destination_t *queue;
    assert_ok(zjms_session_new_temporary_queue(open_session(connection, ZJMS_AUTO_ACKNOWLEDGE), &queue));
    return OWN(queue);
}

TEST(a_temporary_queue_whose_deletion_was_never_synced_stays_deleted_after_a_crash)
{
    start_local_host("");
    zjms_connection_t *connection = open_connection(RECEIVING_SIDE, NULL);
    zjms_destination_t *deleted = new_temporary_queue(connection), *kept = new_temporary_queue(connection);
    send_words(open_producer(open_session_on(SENDING_SIDE, ZJMS_AUTO_ACKNOWLEDGE), kept), "reply");
    stall();
    assert_ok(zjms_connection_delete_temporary(connection, deleted));

    crash_in_stall();

    ck_assert(!is_listed(deleted));
    ck_assert(is_listed(kept));
    assert_ok(zjms_connection_start(connection));
    expect_words(open_consumer(open_session(connection, ZJMS_AUTO_ACKNOWLEDGE), kept, NULL), "reply");
}

typedef struct {
    zjms_connection_t *connection;
    const zjms_destination_t *queue;
} deletion_t;

static zjms_err_t call_delete_temporary(void *argument)
{
    const deletion_t *deletion = argument;
    return zjms_connection_delete_temporary(deletion->connection, deletion->queue);
}

/* The next dispatcher has only the store to go by, so it must hear of the deletion from the client. */
TEST(a_network_clients_temporary_queue_can_be_deleted_while_the_dispatcher_is_down)
{
    hosts_require_network();
    start_host("");
    zjms_connection_t *connection = open_connection(RECEIVING_SIDE, NULL);
    zjms_destination_t *deleted = new_temporary_queue(connection), *kept = new_temporary_queue(connection);
    test_dispatcher_kill(home);

    task_t *deleting = task_start(call_delete_temporary, &(deletion_t){connection, deleted});

    test_dispatcher_start(home);
    assert_ok(task_finish(deleting));
    WAIT_UNTIL(!is_listed(deleted));
    ck_assert(is_listed(kept));
}

TEST(a_shared_subscription_whose_end_was_never_synced_stays_ended_after_a_crash)
{
    start_local_host("");
    test_receiver_t receiver = open_receiver(ROUTE_SHARED, ZJMS_AUTO_ACKNOWLEDGE);
    stall();
    assert_ok(zjms_consumer_close(receiver.consumer));

    crash_in_stall();

    ck_assert_ptr_null(strstr(admin_on(OWNING_SIDE, "subscription list --json"), "\"name\""));
    ck_assert_str_eq(output_of("ls home/registry/subscriptions"), "");
}

static zjms_err_t call_new_temporary_queue(void *session)
{
    zjms_destination_t *queue;
    zjms_err_t err = zjms_session_new_temporary_queue(session, &queue);
    zjms_destination_destroy(&queue);
    return err;
}

/* Nothing else could tell the next dispatcher that it exists. */
TEST(a_network_clients_temporary_queue_is_confirmed_only_once_it_is_synced)
{
    hosts_require_network();
    start_host("");
    zjms_session_t *session = open_session_on(RECEIVING_SIDE, ZJMS_AUTO_ACKNOWLEDGE);
    zjms_producer_t *bystander = open_hasty_producer(session, queue_named("other"));
    zjms_consumer_t *witness = open_consumer(session, queue_named("other"), NULL);
    stall();
    task_t *making = start_blocked(call_new_temporary_queue, open_session_on(RECEIVING_SIDE, ZJMS_AUTO_ACKNOWLEDGE));

    WAIT_UNTIL(output_of("ls home/registry/temporaries || true")[0]);
    expect_no_more(bystander, witness);

    ck_assert(!task_is_done(making));
    end_stall();
    assert_ok(task_finish(making));
}

TEST(a_shared_subscription_that_was_never_synced_misses_nothing_after_a_crash_before_its_consumer_returns)
{
    start_local_host("");
    stall();
    process_t *sharer = process_start("zjms-recv --shared s --count 2 topic:t");
    WAIT_UNTIL(subscription_figure("s", "consumers") == 1 && output_of("ls home/registry/subscriptions || true")[0]);
    output_of("zjms-send --non-persistent topic:t before");
    process_await_output(sharer, "before");
    WAIT_UNTIL(subscription_figure("s", "dequeued") == 1);
    process_pause(sharer);

    crash_in_stall();

    output_of("zjms-send topic:t after");
    process_resume(sharer);
    ck_assert_str_eq(process_output(assert_exit(sharer, 0)), "before\nafter\n");
}

TEST(a_release_that_was_never_synced_gives_the_dead_letter_its_reason_after_a_crash)
{
    start_host("max_deliveries = 1");
    test_receiver_t receiver = open_receiver(ROUTE_QUEUE, ZJMS_INDIVIDUAL_ACKNOWLEDGE);
    send_words(open_sender(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE).producer, "a");
    zjms_message_t *message = expect_words(receiver.consumer, "a");
    stall();
    assert_ok(zjms_message_release_with_reason(message, 0, "no disk"));
    WAIT_UNTIL(queue_figure("DLQ." ROUTE_NAME, "depth") == 1);

    crash_in_stall();

    ck_assert_ptr_nonnull(
        strstr(output_of("zjms-recv --count 1 --json queue:DLQ." ROUTE_NAME), "last failure: no disk"));
}

static void subscribe_on_each_host(const char *topic)
{
    for (side_t side = 0; side < SIDES; side++) {
        zjms_connection_t *connection = open_connection(side, test_format("id-%d", side));
        assert_ok(zjms_connection_start(connection));
        zjms_session_t *session = open_session(connection, ZJMS_AUTO_ACKNOWLEDGE);
        zjms_consumer_t *consumer = open_consumer(session, topic_named(topic), NULL);
        zjms_session_t *publishing = open_session_on((side_t)((side + 1) % SIDES), ZJMS_AUTO_ACKNOWLEDGE);
        send_words(open_hasty_producer(publishing, topic_named(topic)), "a");
        expect_words(consumer, "a");
        assert_ok(zjms_connection_close(connection));
    }
}

TEST(a_change_to_the_directory_behind_a_stuck_sync_holds_up_no_live_subscriber_or_client_id_in_the_group)
{
    hosts_configure_group(PATIENT);
    restart_with_shim(home_of(SENDING_SIDE));
    hosts_await_links();
    subscribe_on_each_host("before");
    stall();
    zjms_destination_t *unclaimed;
    assert_ok(zjms_destination_new("queue:unclaimed", &unclaimed));
    open_consumer(open_session_on(SENDING_SIDE, ZJMS_AUTO_ACKNOWLEDGE), OWN(unclaimed), NULL);

    subscribe_on_each_host("meanwhile");

    end_stall();
}

TEST(the_empty_record_that_a_power_cut_can_leave_of_a_shared_subscription_is_removed)
{
    start_local_host("");
    establish_route(ROUTE_DURABLE);
    test_dispatcher_kill(home);
    test_write_file("home/registry/subscriptions/0123456789012345678901234567890123456789", "");

    test_dispatcher_start(home);

    ck_assert_str_eq(output_of("ls home/registry/subscriptions | wc -l"), "1\n");
}
