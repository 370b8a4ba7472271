/* The library's own part in a group of hosts: client ids, and other hosts' temporary destinations. */
#include <stdio.h>
#include <stdlib.h>

#include "support/calls.h"
#include "support/child.h"
#include "support/jms.h"
#include "support/wait.h"

enum { RACES = 10 };
/* One exchange of records is given two seconds. A link ends after five of silence, and is pinged every 1.5. */
enum { SURELY_EXCHANGED_MS = 1900, SLOW_MS = 2200, SURELY_LINKED_MS = 3300 };

static void form_group(void)
{
    ck_assert_int_eq(setenv("TEST_HOSTS", "3", 1), 0);
    /* The library waits this long for a host that is slow, and then goes on without it. */
    hosts_configure("connect_timeout = 25s\n");
}

static zjms_err_t call_claim(void *connection)
{
    return zjms_connection_set_client_id(connection, "shared");
}

static bool is_open(zjms_connection_t *connection)
{
    const char *client_id;
    return zjms_connection_get_client_id(connection, &client_id) == ZJMS_OK;
}

static zjms_destination_t *new_temporary(zjms_session_t *session, bool is_queue)
{
    zjms_destination_t *temporary;
    assert_ok(is_queue ? zjms_session_new_temporary_queue(session, &temporary)
                       : zjms_session_new_temporary_topic(session, &temporary));
    return OWN(temporary);
}

/* CONN-12 */
TEST(a_client_id_that_another_host_holds_is_refused_until_its_connection_closes)
{
    form_group();
    zjms_connection_t *holder = open_connection(SENDING_SIDE, "shared");
    zjms_connection_t *late = open_connection(RECEIVING_SIDE, NULL);

    assert_err(call_claim(late), ZJMS_ECLIENTID);
    assert_contains(zjms_error_detail(), "'shared' is in use by process");
    ck_assert(is_open(holder));

    assert_ok(zjms_connection_close(holder));
    assert_ok(call_claim(late));
}

TEST(a_connection_that_was_refused_one_client_id_subscribes_under_its_next)
{
    form_group();
    open_connection(SENDING_SIDE, "shared");
    zjms_connection_t *late = open_connection(RECEIVING_SIDE, NULL);
    assert_err(call_claim(late), ZJMS_ECLIENTID);

    assert_ok(zjms_connection_set_client_id(late, "another"));
    zjms_consumer_t *consumer;
    assert_ok(zjms_consumer_new_durable(open_session(late, ZJMS_AUTO_ACKNOWLEDGE), topic_named("t"), "mine", NULL,
                                        false, &consumer));
    OWN(consumer);

    assert_contains(admin_on(RECEIVING_SIDE, "subscription list --json"), "\"another\"");
}

CHILD(holds_the_client_id)
{
    open_connection(SENDING_SIDE, "shared");
    puts("holding");
    child_await_parent();
}

TEST(the_client_id_of_a_killed_process_is_free_on_other_hosts_at_once)
{
    form_group();
    process_t *holder = child_start(holds_the_client_id, NULL);
    process_await_output(holder, "holding");
    zjms_connection_t *late = open_connection(RECEIVING_SIDE, NULL);
    assert_err(call_claim(late), ZJMS_ECLIENTID);

    process_kill(holder);

    assert_ok(call_claim(late));
}

TEST(of_hosts_that_claim_a_client_id_at_once_exactly_one_gets_it)
{
    form_group();
    for (int race = 0; race < RACES; race++) {
        zjms_connection_t *connections[SIDES];
        task_t *claims[SIDES];
        for (side_t side = 0; side < SIDES; side++)
            connections[side] = open_connection(side, NULL);
        for (side_t side = 0; side < SIDES; side++)
            claims[side] = task_start(call_claim, connections[side]);
        int granted = 0;
        for (side_t side = 0; side < SIDES; side++)
            granted += task_finish(claims[side]) == ZJMS_OK;
        ck_assert_int_eq(granted, 1);
        for (side_t side = 0; side < SIDES; side++)
            assert_ok(zjms_connection_close(connections[side]));
    }
}

TEST(a_claim_waits_for_a_host_that_is_linked_but_slow)
{
    form_group();
    zjms_connection_t *first = open_connection(SENDING_SIDE, NULL);
    zjms_connection_t *second = open_connection(RECEIVING_SIDE, NULL);
    int64_t paused_ms = clock_boot_ms();
    process_pause(test_dispatcher(home_of(SENDING_SIDE)));
    task_t *earlier = start_blocked(call_claim, first);
    WAIT_UNTIL(output_of("ls home/registry/client-ids || true")[0] != '\0');
    let_time_pass(2);
    task_t *later = task_start(call_claim, second);

    let_time_pass(SLOW_MS);
    process_resume(test_dispatcher(home_of(SENDING_SIDE)));

    zjms_err_t earlier_err = task_finish(earlier), later_err = task_finish(later);
    if (later_err != ZJMS_ECLIENTID && clock_boot_ms() - paused_ms > SURELY_LINKED_MS)
        test_skip("this machine was so busy that the link may have ended");
    assert_ok(earlier_err);
    assert_err(later_err, ZJMS_ECLIENTID);
}

static zjms_err_t call_subscribe(void *session)
{
    zjms_destination_t *topic;
    zjms_consumer_t *consumer = NULL;
    zjms_err_t err = zjms_destination_new("topic:t", &topic);
    if (err == ZJMS_OK)
        err = zjms_consumer_new(session, topic, NULL, &consumer);
    zjms_consumer_destroy(&consumer);
    zjms_destination_destroy(&topic);
    return err;
}

TEST(a_new_live_subscriber_waits_for_a_host_that_is_linked_but_slow)
{
    form_group();
    zjms_session_t *session = open_session_on(RECEIVING_SIDE, ZJMS_AUTO_ACKNOWLEDGE);
    int64_t paused_ms = clock_boot_ms();
    process_pause(test_dispatcher(home_of(SENDING_SIDE)));
    task_t *subscribing = task_start(call_subscribe, session);

    let_time_pass(SLOW_MS);

    bool has_waited = !task_is_done(subscribing) || clock_boot_ms() - paused_ms > SURELY_LINKED_MS;
    process_resume(test_dispatcher(home_of(SENDING_SIDE)));
    assert_ok(task_finish(subscribing));
    ck_assert(has_waited);
}

TEST(after_a_reunion_the_later_holder_of_a_client_id_fails_and_says_why)
{
    form_group();
    zjms_connection_t *earlier = open_connection(SENDING_SIDE, "shared");
    test_dispatcher_stop(home_of(RECEIVING_SIDE));
    zjms_connection_t *later = open_connection(RECEIVING_SIDE, "shared");
    assert_ok(zjms_connection_set_exception_listener(later, note_exception, NULL));
    zjms_session_t *session = open_session(later, ZJMS_AUTO_ACKNOWLEDGE);
    task_t *receiving = start_blocked(call_receive, open_consumer(session, topic_named("t"), NULL));

    test_dispatcher_start(home_of(RECEIVING_SIDE));

    assert_err(task_finish(receiving), ZJMS_ECLOSED);
    assert_contains(zjms_error_detail(), "while they could not reach each other");
    expect_notes(zjms_strerror(ZJMS_ECLIENTID));
    WAIT_UNTIL(!is_open(later));
    ck_assert(is_open(earlier));
}

TEST(a_connection_that_has_only_live_topics_does_not_miss_its_dispatcher)
{
    form_group();
    test_receiver_t receiver = open_receiver(ROUTE_LIVE, ZJMS_AUTO_ACKNOWLEDGE);
    assert_ok(zjms_connection_set_exception_listener(receiver.connection, note_exception, NULL));
    zjms_producer_t *producer = open_sender(ROUTE_LIVE, ZJMS_AUTO_ACKNOWLEDGE).producer;
    shorten_timeout(receiver.connection, "connect_timeout", "1ms");

    hosts_crash();

    expect_no_more(producer, receiver.consumer);
    assert_ok(zjms_connection_close(receiver.connection));
    ck_assert_str_eq(notes(), "");
}

/* A destination is taken to exist while a host is slow to say otherwise. Only that excuses a success. */
static bool is_refused(zjms_err_t err, int64_t deleted_ms)
{
    if (err == ZJMS_OK && clock_boot_ms() - deleted_ms > SURELY_EXCHANGED_MS)
        return false;
    assert_err(err, ZJMS_EDESTINATION);
    return true;
}

static zjms_err_t try_producer(zjms_session_t *session, const zjms_destination_t *destination)
{
    zjms_producer_t *producer = NULL;
    zjms_err_t err = zjms_producer_new(session, destination, &producer);
    zjms_producer_destroy(&producer);
    return err;
}

/* TMP-2, TMP-3 */
TEST_EACH(another_hosts_temporary_destination_is_valid_at_once_and_invalid_once_deleted, 2)
{
    form_group();
    zjms_connection_t *owner = open_connection(RECEIVING_SIDE, NULL);
    zjms_session_t *session = open_session(owner, ZJMS_AUTO_ACKNOWLEDGE);
    zjms_session_t *sending = open_session_on(SENDING_SIDE, ZJMS_AUTO_ACKNOWLEDGE);
    assert_ok(zjms_connection_start(owner));
    zjms_destination_t *temporary = new_temporary(session, _i == 0);
    zjms_producer_t *producer = open_producer(sending, temporary);
    zjms_consumer_t *consumer = open_consumer(session, temporary, NULL);
    expect_no_more(producer, consumer);

    assert_ok(zjms_consumer_close(consumer));
    int64_t start_ms = clock_boot_ms();
    assert_ok(zjms_connection_delete_temporary(owner, temporary));

    WAIT_UNTIL(is_refused(zjms_producer_send(producer, text_message("late")), start_ms));
    WAIT_UNTIL(is_refused(try_producer(sending, temporary), start_ms));
}

TEST(a_reply_to_a_temporary_queue_waits_while_its_host_is_away)
{
    form_group();
    zjms_session_t *session = open_session_on(RECEIVING_SIDE, ZJMS_AUTO_ACKNOWLEDGE);
    zjms_destination_t *temporary = new_temporary(session, true);
    zjms_consumer_t *consumer = open_consumer(session, temporary, NULL);
    test_dispatcher_kill(home_of(RECEIVING_SIDE));

    send_words(open_producer(open_session_on(SENDING_SIDE, ZJMS_AUTO_ACKNOWLEDGE), temporary), "reply");
    test_dispatcher_start(home_of(RECEIVING_SIDE));

    expect_words(consumer, "reply");
}
