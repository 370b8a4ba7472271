/* Dead letters, pauses, purges of chosen messages and their log lines. Run 0 is on one host, and run 1 on three. */
#include <inttypes.h>

#include "client/api/individual_ack.h"
#include "support/jms.h"

#define DEAD_LETTERS "DLQ." ROUTE_NAME

enum { HOUR_MS = 3600 * 1000 };

static void configure(bool is_group, const char *settings)
{
    if (is_group)
        hosts_configure_group(settings);
    else
        hosts_configure_one(settings);
}

static void await_owners_log(const char *text)
{
    process_await_errors(test_dispatcher(home_of(OWNING_SIDE)), text);
}

static const char *listed(zjms_browser_t *browser)
{
    const char *words = "";
    zjms_message_t *message;
    zjms_err_t err;
    while ((err = zjms_browser_next(browser, &message)) == ZJMS_OK) {
        words = test_format("%s%s%s", words, *words ? " " : "", text_of(message));
        zjms_message_destroy(&message);
    }
    assert_err(err, ZJMS_EEOF);
    zjms_browser_destroy(&browser);
    return words;
}

static const char *browse(zjms_session_t *session, route_t route, zjms_browse_t which)
{
    zjms_browser_t *browser;
    if (route == ROUTE_QUEUE)
        assert_ok(zjms_browser_new_with(session, route_destination(route), NULL, which, &browser));
    else
        assert_ok(zjms_browser_new_subscription(session, ROUTE_NAME, NULL, NULL, which, &browser));
    return listed(browser);
}

static zjms_message_t *dead_letter_matching(const char *selector)
{
    zjms_destination_t *queue;
    assert_ok(zjms_destination_new_queue(DEAD_LETTERS, &queue));
    zjms_session_t *session = open_session_on(SENDING_SIDE, ZJMS_CLIENT_ACKNOWLEDGE);
    zjms_message_t *letter = receive(open_consumer(session, OWN(queue), selector));
    assert_ok(zjms_session_close(session));
    return letter;
}

TEST_EACH(a_dead_letter_tells_its_last_failure_and_a_requeue_forgets_it, 2)
{
    configure(_i, "max_deliveries = 2\n");
    int64_t started_ms = clock_wall_ms();
    test_receiver_t receiver = open_receiver(ROUTE_QUEUE, ZJMS_INDIVIDUAL_ACKNOWLEDGE);
    zjms_producer_t *producer = open_sender(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE).producer;
    send_words(producer, "a");
    assert_ok(zjms_message_release_with_reason(expect_words(receiver.consumer, "a"), 0, "first"));
    assert_ok(message_release_failed(expect_words(receiver.consumer, "a:2"), 0, "no disk", 7));
    send_words(producer, "b");
    assert_ok(message_reject_failed(expect_words(receiver.consumer, "b"), "bad input", 65));
    WAIT_UNTIL(queue_figure(DEAD_LETTERS, "depth") == 2);
    assert_ok(zjms_connection_close(receiver.connection));
    hosts_crash();

    zjms_message_t *letter = dead_letter_matching(
        test_format("JMS_zjms_cause = 'max_deliveries' AND JMS_zjms_deliveries = 2 AND JMS_zjms_exit_status = 7 AND "
                    "JMS_zjms_dead_lettered_at BETWEEN %" PRId64 " AND %" PRId64,
                    started_ms, clock_wall_ms()));
    ck_assert_str_eq(string_property(letter, "JMS_zjms_reason"),
                     "max_deliveries: delivered 2 times and never acknowledged; the last failure: no disk");
    letter =
        dead_letter_matching("JMS_zjms_cause = 'rejected' AND JMS_zjms_deliveries = 1 AND JMS_zjms_exit_status = 65");
    ck_assert_str_eq(string_property(letter, "JMS_zjms_reason"), "rejected: bad input");

    const char *id;
    assert_ok(zjms_message_get_id(letter, &id));
    const char *requeue = test_format("queue requeue " ROUTE_NAME " --selector \"JMSMessageID = '%s'\"", id);
    WAIT_UNTIL(strcmp(admin_on(SENDING_SIDE, test_format("%s --dry-run", requeue)), "1 message would be moved\n") == 0);
    ck_assert_str_eq(admin_on(SENDING_SIDE, requeue), "1 message moved\n");
    zjms_session_t *session = open_session_on(RECEIVING_SIDE, ZJMS_AUTO_ACKNOWLEDGE);
    expect_words(route_consumer(ROUTE_QUEUE, session, "JMS_zjms_cause IS NULL AND JMS_zjms_exit_status IS NULL"), "b");
}

TEST(an_expired_dead_letter_comes_back_only_when_that_is_asked_for)
{
    configure(false, "on_expiry = dead_letter\n");
    zjms_producer_t *producer = open_sender(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE).producer;
    assert_ok(zjms_producer_set_time_to_live(producer, 20));
    send_words(producer, "a");
    dead_letter_matching("JMS_zjms_cause = 'expired' AND JMS_zjms_deliveries = 0");
    assert_contains(admin_on(OWNING_SIDE, "queue requeue " ROUTE_NAME), "1 expired message left");
    ck_assert_str_eq(admin_on(OWNING_SIDE, "queue requeue --include-expired " ROUTE_NAME), "1 message moved\n");
    expect_words(open_receiver(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE).consumer, "a");
}

TEST(a_max_age_that_is_set_later_applies_to_the_stored_messages)
{
    test_home_t *home = test_home_start(NULL);
    output_of("zjms-send queue:DLQ.jobs a b c");
    test_home_configure(home, "queue.DLQ.>.max_age = 1ms\n");
    test_dispatcher_crash(home);
    process_await_errors(test_dispatcher(home), "queue:DLQ.jobs dropped 3 messages, because its max_age of 1ms passed");
    assert_contains(output_of("zjms-admin queue list --json"), "\"depth\":0");
}

TEST_EACH(a_pause_recalls_what_is_prefetched_and_survives_a_crash, 2)
{
    configure(_i, NULL);
    test_receiver_t receiver = open_receiver(ROUTE_QUEUE, ZJMS_CLIENT_ACKNOWLEDGE);
    send_words(open_sender(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE).producer, "a b c");
    assert_ok(zjms_message_acknowledge(expect_words(receiver.consumer, "a")));
    WAIT_UNTIL(strstr(admin_on(SENDING_SIDE, "consumer list --json " ROUTE_NAME), "\"prefetched\":2"));
    assert_contains(admin_on(SENDING_SIDE, "consumer list --json"), "\"who\":\"user ");

    admin_on(SENDING_SIDE, "queue pause " ROUTE_NAME);
    expect_nothing(receiver.consumer);
    await_owners_log("queue:" ROUTE_NAME " was paused at the request of user ");
    hosts_crash();
    hosts_await_links();
    expect_nothing(receiver.consumer);
    assert_contains(admin_on(SENDING_SIDE, "queue list --json"), "\"paused\":true");
    assert_contains(admin_on(SENDING_SIDE, "why " ROUTE_NAME), "the queue is paused");

    admin_on(SENDING_SIDE, "queue resume " ROUTE_NAME);
    expect_words(receiver.consumer, "b c");
}

TEST_EACH(delayed_messages_are_listed_counted_and_purged_by_selector, 4)
{
    route_t route = _i / 2 ? ROUTE_SHARED_DURABLE : ROUTE_QUEUE;
    const char *purge = _i / 2 ? "subscription purge " ROUTE_NAME : "queue purge " ROUTE_NAME;
    configure(_i % 2, NULL);
    test_receiver_t receiver = open_receiver(route, ZJMS_INDIVIDUAL_ACKNOWLEDGE);
    test_sender_t sender = open_sender(route, ZJMS_AUTO_ACKNOWLEDGE);
    send_marked(sender.producer, "held", "bad", zjms_bool(true));
    send_marked(sender.producer, "retrying", "bad", zjms_bool(true));
    send_words(sender.producer, "waiting");
    assert_ok(zjms_producer_set_delivery_delay(sender.producer, HOUR_MS));
    send_marked(sender.producer, "late", "bad", zjms_bool(true));
    send_marked(sender.producer, "later", "bad", zjms_bool(true));
    settle(sender.session);
    assert_ok(zjms_message_release(expect_words(receiver.consumer, "held retrying"), HOUR_MS));
    WAIT_UNTIL(strcmp(browse(sender.session, route, ZJMS_BROWSE_DELAYED), "retrying late later") == 0);
    ck_assert_str_eq(browse(sender.session, route, ZJMS_BROWSE_WAITING), "waiting");

    ck_assert_str_eq(admin_on(SENDING_SIDE, test_format("%s --dry-run", purge)), "4 messages would be purged\n");
    ck_assert_str_eq(admin_on(SENDING_SIDE, test_format("%s --selector bad --count 2", purge)), "2 messages purged\n");
    ck_assert_str_eq(browse(sender.session, route, ZJMS_BROWSE_ALL), "waiting later");
    await_owners_log("2 messages purged, at the request of user ");
    await_owners_log("zjms-admin, process ");
}

TEST_EACH(a_host_that_is_cut_off_lists_what_it_has_yet_to_forward, COMPETING_ROUTES)
{
    hosts_configure_group(NULL);
    test_receiver_t receiver = open_receiver(_i, ZJMS_AUTO_ACKNOWLEDGE);
    test_sender_t sender = open_sender(_i, ZJMS_AUTO_ACKNOWLEDGE);
    hosts_cut_links();
    send_words(sender.producer, "a b");
    ck_assert_str_eq(browse(sender.session, _i, ZJMS_BROWSE_OUTGOING), "a b");
    hosts_mend_links();
    expect_words(receiver.consumer, "a b");
    WAIT_UNTIL(!*browse(sender.session, _i, ZJMS_BROWSE_OUTGOING));
}

TEST(a_deletion_and_a_retirement_are_logged_where_they_take_effect_with_who_asked)
{
    hosts_configure_group(NULL);
    send_words(open_sender(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE).producer, "a b");
    hosts_settle();
    const char *who =
        test_format("at the request of user %s (zjms-admin, process ", output_of("printf %%s \"$(id -un)\""));
    admin_on(RECEIVING_SIDE, "queue delete " ROUTE_NAME);
    await_owners_log(test_format("queue:" ROUTE_NAME " was deleted with 2 messages, %s", who));

    const char *status = admin_on(OWNING_SIDE, "status --json");
    admin_on(RECEIVING_SIDE,
             test_format("peer retire %.32s", strstr(status, "\"host_id\":\"") + strlen("\"host_id\":\"")));
    await_owners_log(test_format("is retiring %s", who));
    process_await_errors(test_dispatcher(home_of(SENDING_SIDE)), test_format("was retired %s", who));
}

TEST(the_tools_browse_delayed_messages_and_subscriptions)
{
    test_home_start(NULL);
    output_of("zjms-recv topic:t --durable audit --subscribe-only && zjms-send topic:t a && zjms-send queue:q b && "
              "zjms-send queue:q --delay 1h c");
    ck_assert_str_eq(output_of("zjms-recv topic:t --durable audit --browse && zjms-recv queue:q --browse && "
                               "zjms-recv queue:q --browse=delayed && zjms-recv queue:q --browse=outgoing"),
                     "a\nb\nc\n");
    const char *shell = output_of("printf '%%s\\n' createConnection createSession 'browseSubscription 0 audit' "
                                  "'browseDelayed 0 queue:q' 'browseOutgoing 0 queue:q' | zjms-shell");
    assert_contains(shell, "1 waiting or delayed\n");
    assert_contains(shell, "1 delayed\n0 outgoing\n");
    assert_contains(process_errors(assert_exit(process_run("zjms-recv topic:t --durable none --browse"), 2)),
                    "no such subscription");
}
