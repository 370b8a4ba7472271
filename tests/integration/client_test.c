/* What the library offers beyond the rules of JMS. */
#include <dirent.h>
#include <poll.h>

#include "support/calls.h"
#include "support/jms.h"
#include "support/wait.h"

static uint64_t flush(zjms_session_t *session, zjms_err_t expected)
{
    uint64_t accepted = UINT64_MAX;
    assert_err(zjms_session_flush(session, &accepted), expected);
    return accepted;
}

static bool is_readable(int fd)
{
    return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, 0) == 1;
}

static zjms_xid_t *xid_named(const char *name)
{
    zjms_xid_t *xid;
    assert_ok(zjms_xid_new(7, name, strlen(name), "b", 1, &xid));
    return OWN(xid);
}

static zjms_xa_t *open_xa(zjms_session_t **session_p)
{
    zjms_xa_t *xa;
    assert_ok(zjms_session_new_xa(open_connection(SENDING_SIDE, NULL), session_p));
    assert_ok(zjms_session_get_xa(OWN(*session_p), &xa));
    return xa;
}

TEST_EACH(flush_counts_every_kind_of_send_once, ALL_ROUTES)
{
    test_receiver_t receiver = open_receiver(_i, ZJMS_AUTO_ACKNOWLEDGE);
    test_sender_t sender = open_sender(_i, ZJMS_AUTO_ACKNOWLEDGE);
    ck_assert_uint_eq(flush(sender.session, ZJMS_OK), 0);
    for (int round = 1; round <= 2; round++) {
        send_words(sender.producer, "a b");
        assert_ok(zjms_producer_send_async(sender.producer, text_message("c"), note_completion, NULL));
        ck_assert_uint_eq(flush(sender.session, ZJMS_OK), 3 * round);
        expect_words(receiver.consumer, "a b c");
        assert_ok(zjms_producer_set_delivery_mode(sender.producer, ZJMS_NON_PERSISTENT));
    }
    ck_assert_str_eq(notes(), "c c");
}

TEST_EACH(flush_counts_a_transactions_sends_once_it_is_committed, ALL_ROUTES)
{
    open_receiver(_i, ZJMS_AUTO_ACKNOWLEDGE);
    test_sender_t sender = open_sender(_i, ZJMS_SESSION_TRANSACTED);
    send_words(sender.producer, "a");
    assert_ok(zjms_session_rollback(sender.session));
    send_words(sender.producer, "b c");
    ck_assert_uint_eq(flush(sender.session, ZJMS_OK), 0);
    assert_ok(zjms_session_commit(sender.session));
    ck_assert_uint_eq(flush(sender.session, ZJMS_OK), 2);
}

TEST(flush_says_how_many_were_accepted_before_the_dispatcher_died)
{
    test_home_t *home = hosts_configure_one("");
    test_sender_t sender = open_sender(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE);
    assert_ok(zjms_producer_set_delivery_mode(sender.producer, ZJMS_NON_PERSISTENT));
    send_words(sender.producer, "a b c");
    ck_assert_uint_eq(flush(sender.session, ZJMS_OK), 3);
    process_pause(test_dispatcher(home));
    send_words(sender.producer, "d e");
    test_dispatcher_kill(home);

    ck_assert_uint_eq(flush(sender.session, ZJMS_EINDOUBT), 3);
    assert_contains(zjms_error_detail(), "2 non-persistent messages");
    assert_ok(zjms_connection_close(sender.connection));
}

TEST(a_non_persistent_publish_reaches_live_subscribers_while_the_dispatcher_is_down_and_says_who_missed_it)
{
    test_home_t *home = hosts_configure_one(NULL);
    establish_route(ROUTE_SHARED_DURABLE);
    test_dispatcher_stop(home);
    test_receiver_t live = open_receiver(ROUTE_LIVE, ZJMS_AUTO_ACKNOWLEDGE);
    test_sender_t sender = open_sender(ROUTE_LIVE, ZJMS_AUTO_ACKNOWLEDGE);
    shorten_timeout(sender.connection, "connect_timeout", "50ms");

    assert_err(zjms_producer_send(sender.producer, text_message("persistent")), ZJMS_ENODISPATCHER);
    assert_ok(zjms_producer_set_delivery_mode(sender.producer, ZJMS_NON_PERSISTENT));
    send_words(sender.producer, "a");

    expect_words(live.consumer, "a");
    assert_err(zjms_connection_close(sender.connection), ZJMS_ENODISPATCHER);
    assert_contains(zjms_error_detail(), "stored subscriptions of topic:" ROUTE_NAME);
}

TEST(a_commit_that_lands_while_its_connection_closes_still_reaches_live_subscribers)
{
    test_home_t *home = hosts_configure_one("close_timeout = 1m\n");
    test_receiver_t live = open_receiver(ROUTE_LIVE, ZJMS_AUTO_ACKNOWLEDGE);
    test_sender_t sender = open_sender(ROUTE_QUEUE, ZJMS_SESSION_TRANSACTED);
    send_words(sender.producer, "stored");
    send_words(open_producer(sender.session, route_destination(ROUTE_LIVE)), "live");
    process_pause(test_dispatcher(home));
    shorten_timeout(sender.connection, "send_timeout", "1ms");
    assert_err(zjms_session_commit(sender.session), ZJMS_EINDOUBT);
    restore_timeouts(sender.connection);

    task_t *closing = start_blocked(call_connection_close, sender.connection);
    process_resume(test_dispatcher(home));

    assert_ok(task_finish(closing));
    expect_words(live.consumer, "live");
}

TEST(a_live_message_past_max_deliveries_counts_as_missed)
{
    hosts_configure("max_deliveries = 2\n");
    test_receiver_t receiver = open_receiver(ROUTE_LIVE, ZJMS_SESSION_TRANSACTED);
    zjms_producer_t *producer = open_sender(ROUTE_LIVE, ZJMS_AUTO_ACKNOWLEDGE).producer;
    send_words(producer, "a b");
    expect_words(receiver.consumer, "a");
    assert_ok(zjms_session_rollback_after(receiver.session, 0));
    expect_words(receiver.consumer, "a:2");
    assert_ok(zjms_session_rollback(receiver.session));

    ck_assert_uint_eq(zjms_message_missed(expect_words(receiver.consumer, "b")), 1);
    assert_ok(zjms_consumer_close(receiver.consumer));
    ck_assert_uint_eq(zjms_consumer_missed(receiver.consumer), 1);
}

TEST(a_topic_producers_descriptor_follows_its_subscribers_room)
{
    hosts_configure("stall_timeout = forever\n");
    test_receiver_t receiver = open_receiver(ROUTE_LIVE, ZJMS_AUTO_ACKNOWLEDGE);
    zjms_producer_t *producer = open_sender(ROUTE_LIVE, ZJMS_AUTO_ACKNOWLEDGE).producer;
    static const char body[1 << 16];
    zjms_message_t *message;
    int fd;
    assert_ok(zjms_message_new_bytes(body, sizeof body, &message));
    OWN(message);
    assert_ok(zjms_producer_set_send_timeout(producer, ZJMS_NO_WAIT));
    assert_ok(zjms_producer_fd(producer, &fd));

    int sent = 0;
    for (; is_readable(fd); sent++)
        assert_ok(zjms_producer_send(producer, message));
    ck_assert_int_gt(sent, 0);
    while (sent-- > 0)
        receive(receiver.consumer);
    WAIT_UNTIL(is_readable(fd));
    assert_ok(zjms_producer_send(producer, message));
}

TEST_EACH(another_connection_of_the_process_can_complete_a_branch_of_live_publishes, 2)
{
    bool commits = _i == 0;
    hosts_start_dispatchers();
    test_receiver_t receiver = open_receiver(ROUTE_LIVE, ZJMS_AUTO_ACKNOWLEDGE);
    zjms_session_t *session;
    zjms_session_t *managing_session;
    zjms_xa_t *xa = open_xa(&session);
    zjms_xa_t *manager = open_xa(&managing_session);
    zjms_producer_t *producer = open_producer(session, route_destination(ROUTE_LIVE));
    zjms_xid_t *xid = xid_named("live");
    assert_ok(zjms_xa_start(xa, xid, ZJMS_XA_NO_FLAGS));
    send_words(producer, "a");
    assert_ok(zjms_xa_end(xa, xid, ZJMS_XA_SUCCESS));

    bool is_read_only = true;
    assert_ok(zjms_xa_prepare(manager, xid, &is_read_only));
    ck_assert(!is_read_only);
    expect_no_more(producer, receiver.consumer);
    assert_ok(commits ? zjms_xa_commit(manager, xid, false) : zjms_xa_rollback(manager, xid));

    if (commits)
        expect_words(receiver.consumer, "a");
    expect_no_more(producer, receiver.consumer);
    assert_err(zjms_xa_rollback(manager, xid), ZJMS_ENOTFOUND);
}

TEST(an_xid_keeps_its_parts_and_refuses_bad_ones)
{
    zjms_xid_t *xid = xid_named("global");
    size_t size;
    ck_assert_int_eq(zjms_xid_format_id(xid), 7);
    ck_assert_mem_eq(zjms_xid_global_id(xid, &size), "global", 6);
    ck_assert_uint_eq(size, 6);
    ck_assert_mem_eq(zjms_xid_branch(xid, &size), "b", 1);
    ck_assert_uint_eq(size, 1);

    static const char long_part[65];
    assert_err(zjms_xid_new(-1, "g", 1, "b", 1, &xid), ZJMS_EINVAL);
    assert_err(zjms_xid_new(0, "g", 0, "b", 1, &xid), ZJMS_EINVAL);
    assert_err(zjms_xid_new(0, long_part, sizeof long_part, "b", 1, &xid), ZJMS_EINVAL);
    assert_err(zjms_xid_new(0, "g", 1, long_part, sizeof long_part, &xid), ZJMS_EINVAL);
    ck_assert_ptr_null(xid);
}

TEST(options_can_name_a_destination_and_a_callback_and_be_cleared)
{
    test_receiver_t receiver = open_receiver(ROUTE_LIVE, ZJMS_AUTO_ACKNOWLEDGE);
    zjms_producer_t *producer = open_producer(open_session_on(SENDING_SIDE, ZJMS_AUTO_ACKNOWLEDGE), NULL);
    zjms_send_options_t *options;
    assert_ok(zjms_send_options_new(&options));
    assert_ok(zjms_send_options_set_destination(OWN(options), route_destination(ROUTE_LIVE)));
    assert_ok(zjms_send_options_set_completion(options, note_completion, NULL));

    assert_ok(zjms_producer_send_with(producer, text_message("a"), options));
    expect_notes("a");
    expect_words(receiver.consumer, "a");
    assert_ok(zjms_send_options_clear(options));
    assert_err(zjms_producer_send_with(producer, text_message("b"), options), ZJMS_EUNSUPPORTED);
}

TEST(a_producers_overrides_can_be_read_back_and_carry_a_binary_correlation_id)
{
    test_receiver_t receiver = open_receiver(ROUTE_LIVE, ZJMS_AUTO_ACKNOWLEDGE);
    zjms_producer_t *producer = open_sender(ROUTE_LIVE, ZJMS_AUTO_ACKNOWLEDGE).producer;
    zjms_message_t *overrides;
    assert_ok(zjms_producer_set_property(producer, "region", zjms_string("EMEA")));
    assert_ok(zjms_producer_get_overrides(producer, &overrides));
    ck_assert_str_eq(string_property(overrides, "region"), "EMEA");
    assert_ok(zjms_message_set_correlation_id_bytes(overrides, "\0\xff", 2));

    send_words(producer, "a");

    const void *data;
    size_t size;
    assert_ok(zjms_message_get_correlation_id_bytes(receive(receiver.consumer), &data, &size));
    ck_assert_uint_eq(size, 2);
    ck_assert_mem_eq(data, "\0\xff", 2);
}

TEST(a_context_sends_browses_and_acknowledges_by_name)
{
    hosts_configure_one("");
    hosts_start_dispatchers();
    zjms_context_t *context;
    assert_ok(zjms_context_new(factory_of(SENDING_SIDE), ZJMS_CLIENT_ACKNOWLEDGE, &context));
    zjms_producer_t *producer;
    assert_ok(zjms_context_new_producer(OWN(context), "queue:q", &producer));
    send_words(OWN(producer), "a");
    assert_ok(zjms_context_send_bytes(context, "queue://q", "b", 1));

    zjms_browser_t *browser;
    zjms_message_t *message;
    const zjms_destination_t *destination;
    const char *selector;
    assert_ok(zjms_context_new_browser(context, "queue:q", "JMSPriority = 4", &browser));
    assert_ok(zjms_browser_next(OWN(browser), &message));
    ck_assert_str_eq(text_of(OWN(message)), "a");
    assert_ok(zjms_browser_get_destination(browser, &destination));
    ck_assert_str_eq(zjms_destination_text(destination), "queue:q");
    assert_ok(zjms_browser_get_selector(browser, &selector));
    ck_assert_str_eq(selector, "JMSPriority = 4");

    zjms_consumer_t *consumer;
    assert_ok(zjms_context_new_consumer(context, "queue:q", NULL, &consumer));
    expect_words(OWN(consumer), "a");
    assert_ok(zjms_context_acknowledge(context));
    assert_ok(zjms_context_stop(context));
    assert_err(zjms_consumer_receive(consumer, ZJMS_NO_WAIT, &message), ZJMS_ETIMEDOUT);
    assert_contains(zjms_error_detail(), "not started");
    ck_assert_int_eq(queue_figure("q", "depth"), 1);
    ck_assert_int_eq(queue_figure("q", "in_flight"), 0);
}

static zjms_err_t call_request(void *requestor)
{
    zjms_message_t *request;
    zjms_message_t *reply;
    zjms_err_t err = zjms_message_new(&request);
    if (err == ZJMS_OK)
        err = zjms_requestor_request(requestor, request, ZJMS_FOREVER, &reply);
    zjms_message_destroy(&request);
    return err;
}

TEST(destroying_a_requestor_from_another_thread_wakes_its_request)
{
    test_receiver_t server = open_receiver(ROUTE_LIVE, ZJMS_AUTO_ACKNOWLEDGE);
    zjms_requestor_t *requestor;
    assert_ok(zjms_requestor_new(open_session_on(SENDING_SIDE, ZJMS_AUTO_ACKNOWLEDGE), route_destination(ROUTE_LIVE),
                                 &requestor));
    assert_ok(zjms_producer_set_priority(zjms_requestor_producer(requestor), 9));
    task_t *request = task_start(call_request, requestor);
    int priority;
    assert_ok(zjms_message_get_priority(receive(server.consumer), &priority));
    ck_assert_int_eq(priority, 9);

    zjms_requestor_destroy(&requestor);

    assert_err(task_finish(request), ZJMS_ECLOSED);
}

static int count_entries(const char *folder)
{
    int count = 0;
    DIR *entries = opendir(folder);
    ck_assert_ptr_nonnull(entries);
    while (readdir(entries))
        count++;
    closedir(entries);
    return count;
}

static zjms_message_t *use_every_kind_of_thread(const char *destination)
{
    zjms_context_t *context;
    zjms_consumer_t *consumer;
    zjms_producer_t *producer;
    zjms_message_t *message;
    int fd;
    assert_ok(zjms_context_new(factory_of(SENDING_SIDE), ZJMS_AUTO_ACKNOWLEDGE, &context));
    assert_ok(zjms_connection_set_exception_listener(zjms_context_connection(context), note_exception, NULL));
    assert_ok(zjms_context_new_consumer(context, destination, NULL, &consumer));
    assert_ok(zjms_context_new_producer(context, destination, &producer));
    assert_ok(zjms_consumer_fd(consumer, &fd));
    assert_ok(zjms_producer_fd(producer, &fd));
    assert_ok(zjms_producer_send_async(producer, text_message("a"), note_completion, NULL));
    assert_ok(zjms_consumer_receive(consumer, WAIT_LIMIT_MS, &message));
    assert_ok(zjms_consumer_set_listener(consumer, note_message, NULL));
    zjms_context_destroy(&context);
    zjms_consumer_destroy(&consumer);
    zjms_producer_destroy(&producer);
    return OWN(message);
}

TEST_EACH(a_message_that_is_kept_holds_nothing_of_its_connection_open, 2)
{
    const char *destination = _i == 0 ? "queue:q" : "topic:t";
    hosts_configure_one("");
    hosts_start_dispatchers();
    factory_of(SENDING_SIDE);
    int descriptors = count_entries("/proc/self/fd");

    zjms_message_t *message = use_every_kind_of_thread(destination);

    WAIT_UNTIL(count_entries("/proc/self/fd") == descriptors);
    ck_assert_str_eq(text_of(message), "a");
    assert_err(zjms_message_acknowledge(message), ZJMS_ECLOSED);
}

TEST(a_null_handle_or_place_is_an_error_and_never_a_crash)
{
    test_receiver_t receiver = open_receiver(ROUTE_LIVE, ZJMS_AUTO_ACKNOWLEDGE);
    zjms_message_t *message;
    zjms_session_t *session;
    zjms_consumer_t *consumer;
    int fd;
    assert_err(zjms_connection_new(NULL, NULL), ZJMS_EINVAL);
    assert_err(zjms_connection_start(NULL), ZJMS_EINVAL);
    assert_err(zjms_connection_close(NULL), ZJMS_EINVAL);
    assert_err(zjms_session_new(NULL, ZJMS_AUTO_ACKNOWLEDGE, &session), ZJMS_EINVAL);
    assert_err(zjms_session_new(receiver.connection, (zjms_session_mode_t)99, &session), ZJMS_EINVAL);
    assert_err(zjms_session_commit(NULL), ZJMS_EINVAL);
    assert_err(zjms_session_flush(NULL, NULL), ZJMS_EINVAL);
    assert_err(zjms_session_recover_after(receiver.session, -1), ZJMS_EINVAL);
    assert_err(zjms_producer_send(NULL, NULL), ZJMS_EINVAL);
    assert_err(zjms_producer_send(open_producer(receiver.session, NULL), NULL), ZJMS_EINVAL);
    assert_err(zjms_producer_fd(NULL, &fd), ZJMS_EINVAL);
    assert_err(zjms_consumer_new(receiver.session, NULL, NULL, &consumer), ZJMS_EDESTINATION);
    assert_err(zjms_consumer_new_shared(receiver.session, topic_named("t"), NULL, NULL, &consumer), ZJMS_EINVAL);
    assert_err(zjms_consumer_receive(NULL, 0, &message), ZJMS_EINVAL);
    assert_err(zjms_consumer_receive(receiver.consumer, 0, NULL), ZJMS_EINVAL);
    assert_err(zjms_consumer_receive(receiver.consumer, -2, &message), ZJMS_EINVAL);
    assert_err(zjms_browser_next(NULL, &message), ZJMS_EINVAL);
    assert_err(zjms_context_send_text(NULL, "topic:t", "a"), ZJMS_EINVAL);
    assert_err(zjms_context_commit(NULL), ZJMS_EINVAL);
    assert_err(zjms_requestor_request(NULL, NULL, 0, &message), ZJMS_EINVAL);
    assert_err(zjms_xa_start(NULL, NULL, ZJMS_XA_NO_FLAGS), ZJMS_EINVAL);
}
