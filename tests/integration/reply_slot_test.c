/* A client that has waited for many replies gets the next ones through shared memory. Nothing else may change. */
#include "support/calls.h"

enum { WAITS_FOR_A_REPLY_SLOT = 40 };

static test_sender_t open_sender_with_reply_slot(void)
{
    test_sender_t sender = open_sender(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE);
    zjms_producer_t *producer = open_producer(sender.session, queue_named("earlier"));
    for (int i = 0; i < WAITS_FOR_A_REPLY_SLOT; i++)
        send_words(producer, "early");
    ck_assert_str_ne(output_of("ls home/bells"), "");
    return sender;
}

TEST(a_send_that_waits_at_the_bell_succeeds_once_across_a_crash)
{
    test_home_t *home = hosts_configure_one("send_timeout = forever\nconnect_timeout = 1m\n");
    test_sender_t sender = open_sender_with_reply_slot();
    process_pause(test_dispatcher(home));
    task_t *sending = start_blocked(call_send, sender.producer);

    test_dispatcher_crash(home);

    assert_ok(task_finish(sending));
    ck_assert_str_eq(output_of("ls home/bells"), "");
    ck_assert_str_eq(browse_words(route_destination(ROUTE_QUEUE), NULL), "sent");
}

/* A client that was stopped before it opened its reply slot would otherwise take the replies of another. */
TEST(a_restarted_dispatcher_does_not_reuse_the_name_of_a_bell)
{
    test_home_t *home = hosts_configure_one(NULL);
    test_sender_t sender = open_sender_with_reply_slot();
    const char *before = output_of("ls home/bells");
    assert_ok(zjms_connection_close(sender.connection));
    test_dispatcher_crash(home);

    open_sender_with_reply_slot();

    ck_assert_str_ne(output_of("ls home/bells"), before);
}

TEST(close_ends_a_wait_at_the_bell)
{
    test_home_t *home = hosts_configure_one("send_timeout = forever\nclose_timeout = 300ms\n");
    test_sender_t sender = open_sender_with_reply_slot();
    process_pause(test_dispatcher(home));
    task_t *sending = start_blocked(call_send, sender.producer);

    zjms_connection_close(sender.connection);

    assert_err(task_finish(sending), ZJMS_EINDOUBT);
    process_resume(test_dispatcher(home));
    WAIT_UNTIL(output_of("ls home/bells")[0] == '\0');
}

TEST(a_wait_at_the_bell_ends_by_its_timeout_and_the_late_reply_confirms_nothing_else)
{
    test_home_t *home = hosts_configure_one(NULL);
    test_sender_t sender = open_sender_with_reply_slot();
    send_words(sender.producer, "a");
    assert_ok(zjms_producer_set_send_timeout(sender.producer, 100));
    process_pause(test_dispatcher(home));

    assert_err(zjms_producer_send(sender.producer, text_message("b")), ZJMS_EINDOUBT);

    assert_ok(zjms_producer_set_send_timeout(sender.producer, ZJMS_FOREVER));
    task_t *sending = start_blocked(call_send, sender.producer);
    process_resume(test_dispatcher(home));
    assert_ok(task_finish(sending));
    test_dispatcher_crash(home);
    ck_assert_str_eq(browse_words(route_destination(ROUTE_QUEUE), NULL), "a b sent");
}

TEST(an_error_too_long_for_the_bell_still_reaches_its_caller)
{
    hosts_configure_one(NULL);
    test_sender_t sender = open_sender_with_reply_slot();

    assert_err(zjms_session_unsubscribe(sender.session, "never-made"), ZJMS_EDESTINATION);

    assert_contains(zjms_error_detail(), "never-made");
}

enum { SENDERS = 4, EACH = 300 };

typedef struct {
    zjms_producer_t *producer;
    tally_t *tally;
    int stream;
} stream_t;

static zjms_err_t send_stream(void *argument)
{
    const stream_t *stream = argument;
    send_numbered(stream->producer, stream->tally, stream->stream, 0, EACH);
    return ZJMS_OK;
}

TEST(threads_that_share_a_bell_with_a_consumer_each_get_their_own_replies)
{
    hosts_configure_one("send_timeout = 1m\n");
    test_receiver_t receiver = open_receiver(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE);
    tally_t *tally = open_tally();
    stream_t streams[SENDERS];
    task_t *tasks[SENDERS];
    for (int i = 0; i < SENDERS; i++) {
        zjms_session_t *session = open_session(receiver.connection, ZJMS_AUTO_ACKNOWLEDGE);
        streams[i] = (stream_t){open_producer(session, route_destination(ROUTE_QUEUE)), tally, i};
        tasks[i] = task_start(send_stream, &streams[i]);
    }

    receive_numbered(receiver.consumer, tally, 0, (int64_t)SENDERS * EACH);

    for (int i = 0; i < SENDERS; i++)
        assert_ok(task_finish(tasks[i]));
    assert_tally(tally, 0);
    ck_assert_str_ne(output_of("ls home/bells"), "");
}
