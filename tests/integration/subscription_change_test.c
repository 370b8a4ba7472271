/* Making, resuming, replacing and deleting stored subscriptions, on one host and in a group that is not whole. */
#include "support/calls.h"
#include "support/wait.h"

/* With status 4 it has asked for nothing, since a busy machine kept it from connecting in that time. */
#define WITH_BRIEF_WAIT(command)                              \
    "for try in {1..10}; do ZJMS_CONNECT_TIMEOUT=2s " command \
    "; status=$?; ((status == 4)) || break; done; exit $status"
#define OPEN_IN_SHELL                                                     \
    "printf 'createConnection\\ncreateSession false, AUTO_ACKNOWLEDGE\\n" \
    "createSharedDurableConsumer 0 topic:f a q > 2\\n' | zjms-shell"

static process_t *run_on(side_t side, const char *command)
{
    return process_run("export ZJMS_HOME=%s; %s", quoted(test_home_path(home_of(side))), command);
}

static const char *on(side_t side, const char *command)
{
    return process_output(assert_exit(run_on(side, command), 0));
}

static const char *refusal_on(side_t side, const char *command, int status)
{
    return process_errors(assert_exit(run_on(side, command), status));
}

static void make_backlog(side_t side)
{
    on(side, "zjms-recv topic:f --durable a --selector 'q>1' --subscribe-only");
    on(side, "seq 3 | zjms-send topic:f -H q:int=2");
}

static void await_cut_off(side_t side, const char *host)
{
    WAIT_UNTIL(strstr(admin_on(side, "status --json"), test_format("\"cut_off\":\"%s", host)));
}

static void stop_sending_host(void)
{
    test_dispatcher_stop(home_of(SENDING_SIDE));
    await_cut_off(OWNING_SIDE, "sending");
    await_cut_off(RECEIVING_SIDE, "sending");
}

TEST(a_selector_that_is_spelt_differently_keeps_the_backlog_also_across_a_restart)
{
    hosts_start_dispatchers();
    make_backlog(OWNING_SIDE);
    hosts_crash();

    zjms_consumer_t *consumer;
    assert_ok(zjms_consumer_new_shared_durable(open_session_on(RECEIVING_SIDE, ZJMS_AUTO_ACKNOWLEDGE), topic_named("f"),
                                               "a", "(1 < q)", &consumer));
    expect_words(OWN(consumer), "1");
    assert_ok(zjms_consumer_close(consumer));

    ck_assert_str_eq(on(OWNING_SIDE, "zjms-recv topic:f --durable a --selector 'q > 1' --drain"), "2\n3\n");
}

TEST_EACH(the_tools_refuse_a_real_difference_and_say_what_is_at_stake_unless_told_to_replace, 4)
{
    static const char *const cases[][2] = {
        {"zjms-recv topic:f --durable a --drain --selector 'q > 2'", "its selector is \"q>1\", not \"q > 2\""},
        {"zjms-recv topic:f --durable a --drain", "its selector is \"q>1\", not none"},
        {"zjms-recv topic:g --durable a --drain --selector 'q>1'", "its topic is \"topic:f\", not \"topic:g\""},
        {OPEN_IN_SHELL, "its selector is \"q>1\", not \"q > 2\""},
    };
    hosts_start_dispatchers();
    make_backlog(OWNING_SIDE);

    const char *refusal = refusal_on(RECEIVING_SIDE, cases[_i][0], 2);

    assert_contains(refusal, "holds 3 messages");
    assert_contains(refusal, cases[_i][1]);
    assert_contains(refusal, "--replace");
    ck_assert_int_eq(subscription_figure("a", "depth"), 3);
    on(RECEIVING_SIDE, test_format("%s --replace", cases[_i][0]));
    ck_assert_int_eq(subscription_figure("a", "depth"), 0);
}

TEST(a_tool_does_not_discard_a_subscription_for_its_no_local_or_its_kind)
{
    hosts_start_dispatchers();
    zjms_connection_t *connection = open_connection(OWNING_SIDE, "me");
    zjms_consumer_t *consumer;
    assert_ok(zjms_consumer_new_durable(open_session(connection, ZJMS_AUTO_ACKNOWLEDGE), topic_named("f"), "a", NULL,
                                        true, &consumer));
    OWN(consumer);
    assert_ok(zjms_connection_close(connection));
    on(OWNING_SIDE, "zjms-send topic:f kept");

    assert_contains(refusal_on(OWNING_SIDE, "zjms-recv topic:f --client-id me --durable a --drain", 2),
                    "holds 1 message, and its no-local is \"on\", not \"off\"");
    const char *as_shared = "zjms-recv topic:f --client-id me --durable a --shared a --drain";
    assert_contains(refusal_on(OWNING_SIDE, as_shared, 2), "its kind is \"unshared\", not \"shared\"");
    on(OWNING_SIDE, test_format("%s --replace", as_shared));
}

TEST(the_api_replaces_a_subscription_and_that_is_logged_and_counted)
{
    hosts_start_dispatchers();
    make_backlog(OWNING_SIDE);

    zjms_consumer_t *consumer;
    assert_ok(zjms_consumer_new_shared_durable(open_session_on(RECEIVING_SIDE, ZJMS_AUTO_ACKNOWLEDGE), topic_named("f"),
                                               "a", "q > 0", &consumer));

    expect_nothing(OWN(consumer));
    process_await_errors(test_dispatcher(home_of(OWNING_SIDE)), "subscription a holds 3 messages, and its selector");
    const char *metrics = admin_on(OWNING_SIDE, "metrics");
    assert_contains(metrics, "zjms_dispatcher_subscriptions_replaced_total 1\n");
    assert_contains(metrics, "zjms_dispatcher_discarded_by_replacing_total 3\n");
}

TEST_EACH(a_durable_subscription_is_not_made_while_a_host_is_down_or_slow, 2)
{
    const char *subscribe = WITH_BRIEF_WAIT("zjms-recv topic:f --durable a --subscribe-only");
    hosts_configure_group(NULL);
    if (_i == 0)
        stop_sending_host();
    else
        process_pause(test_dispatcher(home_of(SENDING_SIDE)));

    /* Neither may take the other's attempt for a subscription to resume. */
    process_t *rival =
        process_start("export ZJMS_HOME=%s; %s", quoted(test_home_path(home_of(OWNING_SIDE))), subscribe);
    assert_contains(refusal_on(RECEIVING_SIDE, subscribe, 1), "host sending");
    assert_contains(process_errors(assert_exit(rival, 1)), "host sending");

    if (_i == 0)
        test_dispatcher_start(home_of(SENDING_SIDE));
    else
        process_resume(test_dispatcher(home_of(SENDING_SIDE)));
    WAIT_UNTIL(subscription_figure("a", "depth") == -1);
    on(RECEIVING_SIDE, "zjms-recv topic:f --durable a --subscribe-only");
    on(SENDING_SIDE, "zjms-send topic:f first");
    ck_assert_str_eq(on(RECEIVING_SIDE, "zjms-recv topic:f --durable a --count 1"), "first\n");
}

TEST(while_a_host_is_down_a_subscription_is_resumed_but_not_replaced)
{
    hosts_configure_group(NULL);
    make_backlog(OWNING_SIDE);
    zjms_connection_t *connection = open_connection(RECEIVING_SIDE, NULL);
    zjms_session_t *session = open_session(connection, ZJMS_AUTO_ACKNOWLEDGE);
    /* It connects now, while the timeout is still long. */
    open_producer(session, queue_named("q"));
    stop_sending_host();
    shorten_timeout(connection, "connect_timeout", "2s");

    zjms_consumer_t *consumer;
    zjms_err_t err = zjms_consumer_new_shared_durable(session, topic_named("f"), "a", "q > 0", &consumer);

    assert_err(err, ZJMS_EUNREACHABLE);
    assert_contains(zjms_error_detail(), "host sending is cut off");
    ck_assert_str_eq(on(RECEIVING_SIDE, "zjms-recv topic:f --durable a --selector 'q>1' --count 3"), "1\n2\n3\n");
}

TEST(while_its_owner_is_cut_off_a_subscription_is_resumed_and_a_difference_is_refused)
{
    hosts_configure_group(NULL);
    make_backlog(SENDING_SIDE);
    stop_sending_host();

    on(RECEIVING_SIDE, "zjms-recv topic:f --durable a --selector 'q > 1' --subscribe-only");
    assert_contains(refusal_on(RECEIVING_SIDE, "zjms-recv topic:f --durable a --subscribe-only", 2),
                    "on host sending, which is cut off");
}

TEST_EACH(a_host_that_learns_late_leaves_one_gap_at_its_place, ALL_ROUTES - 1)
{
    route_t route = (route_t)_i + 1;
    hosts_configure_group(route < LASTING_ROUTES ? "require_all_hosts = false\n" : NULL);
    stop_sending_host();
    test_receiver_t receiver = open_receiver(route, ZJMS_AUTO_ACKNOWLEDGE);
    on(OWNING_SIDE, "zjms-send topic:" ROUTE_NAME " before");
    ck_assert(!zjms_message_missed_unknown(expect_words(receiver.consumer, "before")));
    on(SENDING_SIDE, "zjms-send topic:" ROUTE_NAME " missed");
    if (route == ROUTE_DURABLE)
        test_dispatcher_crash(home_of(RECEIVING_SIDE));

    test_dispatcher_start(home_of(SENDING_SIDE));
    WAIT_UNTIL(strstr(admin_on(SENDING_SIDE, "topic list"), ROUTE_NAME));
    on(SENDING_SIDE, "zjms-send topic:" ROUTE_NAME " after");

    zjms_message_t *after = expect_words(receiver.consumer, "after");
    ck_assert(zjms_message_missed_unknown(after));
    assert_ok(zjms_producer_send(open_sender(route, ZJMS_AUTO_ACKNOWLEDGE).producer, after));
    ck_assert(!zjms_message_missed_unknown(expect_words(receiver.consumer, "after")));
}

TEST_EACH(a_late_host_leaves_a_gap_though_it_publishes_nothing_more, 2)
{
    route_t route = _i == 0 ? ROUTE_SHARED : ROUTE_LIVE;
    hosts_configure_group(NULL);
    stop_sending_host();
    test_receiver_t receiver = open_receiver(route, ZJMS_AUTO_ACKNOWLEDGE);
    zjms_producer_t *producer = open_producer(receiver.session, route_destination(route));

    test_dispatcher_start(home_of(SENDING_SIDE));

    WAIT_UNTIL(zjms_message_missed_unknown(expect_no_more(producer, receiver.consumer)));
}

TEST(a_subscription_that_its_owner_deleted_does_not_come_back_when_a_host_that_never_heard_retires_the_owner)
{
    hosts_configure_group(NULL);
    make_backlog(OWNING_SIDE);
    stop_sending_host();
    admin_on(OWNING_SIDE, "subscription delete a");
    WAIT_UNTIL(!*admin_on(RECEIVING_SIDE, "subscription list --json"));
    test_dispatcher_stop(home_of(OWNING_SIDE));
    test_dispatcher_stop(home_of(RECEIVING_SIDE));
    test_dispatcher_start(home_of(SENDING_SIDE));
    admin_on(SENDING_SIDE, "peer retire owning");
    assert_contains(admin_on(SENDING_SIDE, "subscription list --json"), "\"owner\":\"sending\"");

    test_dispatcher_start(home_of(RECEIVING_SIDE));

    WAIT_UNTIL(!*admin_on(SENDING_SIDE, "subscription list --json"));
    test_dispatcher_crash(home_of(SENDING_SIDE));
    ck_assert_str_eq(admin_on(SENDING_SIDE, "subscription list --json"), "");
    ck_assert_str_eq(admin_on(RECEIVING_SIDE, "subscription list --json"), "");
}

TEST(a_consumer_that_was_away_does_not_bring_a_deleted_subscription_back)
{
    hosts_configure_group(NULL);
    on(OWNING_SIDE, "zjms-recv topic:" ROUTE_NAME " --durable " ROUTE_NAME " --subscribe-only");
    test_receiver_t receiver = open_receiver(ROUTE_SHARED_DURABLE, ZJMS_AUTO_ACKNOWLEDGE);
    task_t *receiving = start_blocked(call_receive, receiver.consumer);
    test_dispatcher_kill(home_of(RECEIVING_SIDE));
    await_cut_off(OWNING_SIDE, "receiving");
    admin_on(OWNING_SIDE, "subscription delete " ROUTE_NAME);

    test_dispatcher_start(home_of(RECEIVING_SIDE));

    assert_err(task_finish(receiving), ZJMS_EDESTINATION);
    ck_assert_int_eq(subscription_figure(ROUTE_NAME, "depth"), -1);
}
