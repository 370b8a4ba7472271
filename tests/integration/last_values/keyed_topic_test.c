/* A new subscriber to a topic with a last_value_key gets the latest message for each key, and then the live stream. */
#include <stdatomic.h>
#include <stdlib.h>

#include "support/threads.h"
#include "ticks.h"

#define SETTINGS "topic.prices.>.last_value_key = symbol\n"
#define TOPIC "prices.eu"

/* A newcomer waits this long for what a publisher has sent, and is then told of a possible gap. */
enum { FLUSH_PATIENCE_MS = 2000 };

static zjms_session_t *publishing;

static zjms_producer_t *start(const char *settings, zjms_delivery_mode_t mode)
{
    hosts_configure(settings);
    hosts_start_dispatchers();
    return open_publisher(SENDING_SIDE, TOPIC, mode, &publishing);
}

static void expect_values(const char *topic, const char *selector, const char *words)
{
    zjms_consumer_t *consumer = open_subscriber(RECEIVING_SIDE, topic, selector);
    if (*words)
        expect_words(consumer, words);
    expect_nothing(consumer);
    assert_ok(zjms_consumer_close(consumer));
}

TEST_EACH(a_newcomer_gets_the_latest_for_each_key_and_then_the_live_stream, 2)
{
    zjms_producer_t *producer = start(SETTINGS, _i ? ZJMS_PERSISTENT : ZJMS_NON_PERSISTENT);
    send_quotes(producer, "a1 b1 _unkeyed a2 c1 b2");

    int64_t start_ms = clock_boot_ms();
    zjms_consumer_t *consumer = open_subscriber(RECEIVING_SIDE, TOPIC, NULL);
    bool may_be_warned = clock_boot_ms() - start_ms >= FLUSH_PATIENCE_MS;
    assert_ok(zjms_producer_set_priority(producer, 9));
    send_quotes(producer, "a3 _unkeyed");
    settle(publishing);

    ck_assert(!zjms_message_missed_unknown(expect_words(consumer, "a2")) || may_be_warned);
    expect_words(consumer, "c1 b2 a3 _unkeyed");
    expect_nothing(consumer);
    ck_assert_uint_eq(zjms_consumer_missed(consumer), 0);
}

TEST(selectors_wildcards_and_no_local_choose_among_the_latest_values)
{
    zjms_producer_t *producer = start(SETTINGS "topic.prices.plain.last_value_key = none\n", ZJMS_NON_PERSISTENT);
    send_quotes(producer, "a1 b1");
    assert_ok(zjms_producer_set_priority(producer, 7));
    send_quotes(producer, "b2");
    let_time_pass(2);
    send_quotes(open_producer(publishing, topic_named("prices.us")), "a9");
    send_quotes(open_producer(publishing, topic_named("prices.plain")), "a0");

    expect_values(TOPIC, "JMSPriority = 4", "a1");
    expect_values("*.us", NULL, "a9");
    expect_values(">", "symbol = 'a'", "a1 a9");
    expect_values("prices.plain", NULL, "");
    zjms_consumer_t *own;
    assert_ok(zjms_consumer_new_no_local(publishing, topic_named(TOPIC), NULL, &own));
    expect_nothing(own);
    zjms_consumer_destroy(&own);
}

TEST(a_key_is_removed_by_a_message_by_its_expiry_and_by_an_operator)
{
    zjms_producer_t *producer = start(SETTINGS, ZJMS_PERSISTENT);
    send_quotes(producer, "a1 b1 c1 d1 e1");
    zjms_consumer_t *present = open_subscriber(RECEIVING_SIDE, TOPIC, "symbol = 'a'");
    send_removal(producer, "a");
    expect_words(present, "a1 removed");
    assert_ok(zjms_producer_set_time_to_live(producer, 1));
    send_quotes(producer, "b2");
    let_time_pass(5);
    expect_values(TOPIC, NULL, "c1 d1 e1");

    assert_contains(admin_on(RECEIVING_SIDE, "topic clear " TOPIC " c --json"), "\"count\":1");
    ck_assert_str_eq(
        output_of("ZJMS_HOME=%s zjms-admin topic values 'prices.*' --json | grep -o '\"key\":\"[a-z]\"' | sort",
                  quoted(test_home_path(home_of(RECEIVING_SIDE)))),
        "\"key\":\"d\"\n\"key\":\"e\"\n");
    hosts_crash();
    hosts_await_links();
    expect_values(TOPIC, NULL, "d1 e1");
    admin_on(SENDING_SIDE, "topic clear " TOPIC);
    expect_values(TOPIC, NULL, "");
}

TEST(persistent_values_survive_a_crash_and_one_that_was_replaced_does_not_return)
{
    zjms_producer_t *producer = start(SETTINGS, ZJMS_PERSISTENT);
    send_quotes(producer, "a1 b1 a2");
    assert_ok(zjms_producer_set_delivery_mode(producer, ZJMS_NON_PERSISTENT));
    send_quotes(producer, "b2");
    assert_ok(zjms_producer_set_delivery_mode(producer, ZJMS_PERSISTENT));
    send_quotes(producer, "c1");

    hosts_crash();
    hosts_await_links();

    expect_values(TOPIC, NULL, "a2 c1");
}

TEST(only_committed_messages_become_values)
{
    start(SETTINGS, ZJMS_PERSISTENT);
    zjms_session_t *session = open_session_on(SENDING_SIDE, ZJMS_SESSION_TRANSACTED);
    zjms_producer_t *producer = open_producer(session, topic_named(TOPIC));
    send_quotes(producer, "a1 a2");
    assert_ok(zjms_session_commit(session));
    send_quotes(producer, "a3");
    assert_ok(zjms_session_rollback(session));
    send_quotes(producer, "a4");

    zjms_consumer_t *consumer = open_subscriber(RECEIVING_SIDE, TOPIC, NULL);
    expect_words(consumer, "a2");
    expect_nothing(consumer);
    assert_ok(zjms_session_commit(session));
    expect_words(consumer, "a4");
}

TEST_EACH(a_new_stored_subscription_starts_with_the_values_and_then_keeps_every_message, 3)
{
    route_t route = ROUTE_SHARED_DURABLE + _i;
    hosts_configure("last_value_key = symbol\n");
    hosts_start_dispatchers();
    zjms_producer_t *producer = open_sender(route, ZJMS_AUTO_ACKNOWLEDGE).producer;
    send_quotes(producer, "a1 b1 a2");

    test_receiver_t receiver = open_receiver(route, ZJMS_AUTO_ACKNOWLEDGE);
    send_quotes(producer, "a3 a4");

    expect_words(receiver.consumer, "b1 a2 a3 a4");
    if (route != ROUTE_SHARED)
        expect_no_more(producer, reopen_receiver(route, receiver).consumer);
}

TEST(a_new_durable_subscription_with_no_local_starts_without_its_own_values)
{
    send_quotes(start(SETTINGS, ZJMS_PERSISTENT), "a1 b1");
    zjms_connection_t *connection = open_connection(SENDING_SIDE, "me");
    assert_ok(zjms_connection_start(connection));
    zjms_session_t *session = open_session(connection, ZJMS_AUTO_ACKNOWLEDGE);
    send_quotes(open_producer(session, topic_named(TOPIC)), "b2 c1");

    zjms_consumer_t *consumer;
    assert_ok(zjms_consumer_new_durable(session, topic_named(TOPIC), "s", NULL, true, &consumer));

    expect_words(consumer, "a1");
    expect_nothing(consumer);
    zjms_consumer_destroy(&consumer);
}

enum { RACING_KEYS = 20, NEWCOMERS = 8 };

typedef struct {
    zjms_session_t *session;
    zjms_producer_t *producer;
    bool commits;
    int64_t first_key;
    _Atomic int64_t sent;
    atomic_bool must_stop;
} feed_t;

static zjms_err_t run_feed(void *feed)
{
    feed_t *self = feed;
    zjms_err_t err = ZJMS_OK;
    for (int64_t number = 0; err == ZJMS_OK && !self->must_stop; number++) {
        err = send_tick(self->producer, self->first_key + number % RACING_KEYS, number, 0);
        bool is_published = !self->commits || number % 50 == 49;
        if (err == ZJMS_OK && self->commits && is_published)
            err = zjms_session_commit(self->session);
        if (is_published)
            self->sent = number + 1;
    }
    return err;
}

/* Returns false if the newcomer was told of a possible gap, as it may be if a feed has not flushed since `start_ms`. */
static bool expect_unbroken_streams(feed_t feeds[2], int64_t start_ms)
{
    const int64_t sent[] = {feeds[0].sent, feeds[1].sent};
    zjms_consumer_t *consumer = open_subscriber(RECEIVING_SIDE, TOPIC, NULL);
    int64_t last[2 * RACING_KEYS], counts[2 * RACING_KEYS] = {0};
    bool is_warned = false;
    for (int finished_keys = 0; finished_keys < 2 * RACING_KEYS && !is_warned;) {
        zjms_message_t *message;
        assert_ok(zjms_consumer_receive(consumer, WAIT_LIMIT_MS, &message));
        int64_t key = tick_key(message), number = tick_number(message);
        bool is_right =
            counts[key] == 0 ? number >= sent[key / RACING_KEYS] - RACING_KEYS : number == last[key] + RACING_KEYS;
        is_warned = zjms_message_missed_unknown(message);
        if (is_warned && clock_boot_ms() - start_ms < FLUSH_PATIENCE_MS)
            ck_abort_msg("it was told of a possible gap, though no feed was slow");
        if (!is_right && !is_warned)
            ck_abort_msg("message %d for key %d is number %d", (int)counts[key], (int)key, (int)number);
        last[key] = number;
        finished_keys += ++counts[key] == 3;
        zjms_message_destroy(&message);
    }
    assert_ok(zjms_consumer_close(consumer));
    return !is_warned;
}

/* Beside a non-persistent feed there is a second one, which is persistent or transacted. */
TEST_EACH(newcomers_to_busy_feeds_see_no_gap_and_no_repeat, 2)
{
    feed_t feeds[2] = {{.producer = start(SETTINGS, ZJMS_NON_PERSISTENT)}, {.commits = _i, .first_key = RACING_KEYS}};
    feeds[1].session = open_session_on(OWNING_SIDE, _i ? ZJMS_SESSION_TRANSACTED : ZJMS_AUTO_ACKNOWLEDGE);
    feeds[1].producer = open_producer(feeds[1].session, topic_named(TOPIC));
    task_t *tasks[] = {task_start(run_feed, &feeds[0]), task_start(run_feed, &feeds[1])};
    WAIT_UNTIL(feeds[0].sent >= RACING_KEYS && feeds[1].sent >= RACING_KEYS);

    for (int i = 0; i < NEWCOMERS; i++) {
        int64_t start_ms = clock_boot_ms();
        WAIT_UNTIL(expect_unbroken_streams(feeds, start_ms));
    }

    for (int i = 0; i < 2; i++) {
        feeds[i].must_stop = true;
        assert_ok(task_finish(tasks[i]));
    }
}

TEST(a_newcomer_gets_each_of_many_keys_once)
{
    enum { MANY = 20000 };
    zjms_producer_t *producer = start(SETTINGS, ZJMS_NON_PERSISTENT);
    zjms_err_t err = ZJMS_OK;
    for (int64_t key = 0; key < MANY && err == ZJMS_OK; key++)
        err = send_tick(producer, key, key, 100);
    assert_ok(err);
    settle(publishing); /* which can take more than FLUSH_PATIENCE_MS */

    zjms_consumer_t *consumer = open_subscriber(RECEIVING_SIDE, TOPIC, NULL);
    int64_t key = 0;
    for (zjms_message_t *message; zjms_consumer_receive(consumer, ZJMS_NO_WAIT, &message) == ZJMS_OK; key++) {
        if (tick_key(message) != key)
            ck_abort_msg("key %d is out of place", (int)key);
        zjms_message_destroy(&message);
    }
    ck_assert_int_eq(key, MANY);
}

TEST_EACH(past_the_limit_a_new_key_is_refused_and_the_others_still_change, 2)
{
    enum { SIZE = 32 * 1024 };
    zjms_producer_t *producer = start(SETTINGS "max_memory = 1MiB\n", _i ? ZJMS_PERSISTENT : ZJMS_NON_PERSISTENT);
    int64_t keys = 0;
    zjms_err_t err;
    while ((err = send_tick(producer, keys, 0, SIZE)) == ZJMS_OK &&
           (err = zjms_session_flush(publishing, NULL)) == ZJMS_OK)
        ck_assert_int_lt(++keys, 16);
    assert_err(err, ZJMS_EFULL);
    assert_contains(zjms_error_detail(), "half of max_memory");

    assert_ok(send_tick(producer, 0, 1, SIZE));
    send_removal(producer, "1");
    assert_ok(send_tick(producer, keys, 1, SIZE));
    settle(publishing);
    zjms_consumer_t *consumer = open_subscriber(RECEIVING_SIDE, TOPIC, "number = 1");
    ck_assert_int_eq(tick_key(receive(consumer)), 0);
    ck_assert_int_eq(tick_key(receive(consumer)), keys);
}

TEST(a_subscriber_needs_the_dispatcher_and_is_told_so)
{
    if (hosts_use_network())
        test_skip("a network client cannot start without a dispatcher");
    hosts_configure_one(SETTINGS "connect_timeout = 50ms\n");
    zjms_session_t *session = open_session_on(RECEIVING_SIDE, ZJMS_AUTO_ACKNOWLEDGE);
    zjms_consumer_t *consumer;
    assert_err(zjms_consumer_new(session, topic_named(TOPIC), NULL, &consumer), ZJMS_ENODISPATCHER);
    assert_contains(zjms_error_detail(), "has last values");
    open_consumer(session, topic_named("news.>"), NULL);
}

TEST(running_programs_follow_the_dispatchers_setting_and_values_go_when_it_does)
{
    if (hosts_use_network())
        test_skip("a network client cannot start without a dispatcher");
    test_home_t *home = hosts_configure_one(NULL);
    zjms_producer_t *producer = open_publisher(SENDING_SIDE, TOPIC, ZJMS_PERSISTENT, &publishing);
    send_quotes(producer, "b1");
    test_home_configure(home, SETTINGS);
    hosts_start_dispatchers();
    send_quotes(producer, "a1");
    expect_values(TOPIC, NULL, "a1");

    test_home_configure(home, "topic.prices.>.last_value_key = other\n");
    test_dispatcher_crash(home);
    process_await_errors(test_dispatcher(home), "1 last values were dropped");
    expect_values(TOPIC, NULL, "");
}

static void reload_with(test_home_t *home, const char *settings)
{
    test_home_configure(home, settings);
    output_of("zjms-dispatcher --reload");
}

TEST_EACH(a_reload_starts_and_ends_the_keeping_of_values_for_running_programs, 2)
{
    test_home_t *home = hosts_configure_one(NULL);
    hosts_start_dispatchers();
    zjms_producer_t *producer =
        open_publisher(SENDING_SIDE, TOPIC, _i ? ZJMS_PERSISTENT : ZJMS_NON_PERSISTENT, &publishing);
    send_quotes(producer, "b1");
    settle(publishing);

    reload_with(home, SETTINGS);
    send_quotes(producer, "a1 a2");
    expect_values(TOPIC, NULL, "a2");

    reload_with(home, "topic.prices.>.last_value_key = none\n");
    send_quotes(producer, "a3");
    expect_values(TOPIC, NULL, "");

    reload_with(home, SETTINGS);
    send_quotes(producer, "c1");
    expect_values(TOPIC, NULL, "c1");
    ck_assert(!strstr(output_of("zjms-admin metrics | grep ^zjms_dispatcher_key_bytes"), " 0\n"));
}

TEST(a_reloaded_max_age_applies_to_the_values_that_are_kept)
{
    test_home_t *home = hosts_configure_one(SETTINGS);
    hosts_start_dispatchers();
    send_quotes(open_publisher(SENDING_SIDE, TOPIC, ZJMS_PERSISTENT, &publishing), "a1");
    let_time_pass(2);

    reload_with(home, SETTINGS "topic.prices.>.max_age = 1ms\n");

    expect_values(TOPIC, NULL, "");
}

TEST(a_stopped_publisher_is_waited_for_once_and_newcomers_are_told_of_a_possible_gap)
{
    hosts_configure_one(SETTINGS);
    hosts_start_dispatchers();
    process_t *publisher = process_start("zjms-send topic:" TOPIC " --property symbol=a");
    zjms_consumer_t *first = open_subscriber(RECEIVING_SIDE, TOPIC, NULL);
    process_write(publisher, "a1\n");
    expect_words(first, "a1");
    WAIT_UNTIL(strstr(admin_on(OWNING_SIDE, "topic values " TOPIC " --json"), "\"key\":\"a\""));
    process_pause(publisher);

    for (int i = 0; i < 2; i++)
        ck_assert(zjms_message_missed_unknown(expect_words(open_subscriber(RECEIVING_SIDE, TOPIC, NULL), "a1")));

    process_resume(publisher);
    WAIT_UNTIL(!zjms_message_missed_unknown(expect_words(open_subscriber(RECEIVING_SIDE, TOPIC, NULL), "a1")));
}

TEST(the_newest_value_of_any_host_wins_even_when_it_is_a_removal_or_not_selected)
{
    hosts_configure_group(SETTINGS);
    zjms_session_t *session;
    zjms_producer_t *here = open_publisher(SENDING_SIDE, TOPIC, ZJMS_PERSISTENT, &session);
    zjms_producer_t *there = open_publisher(OWNING_SIDE, TOPIC, ZJMS_PERSISTENT, &session);
    send_quotes(here, "a1 b1 c1");
    hosts_cut_links();
    let_time_pass(5);
    assert_ok(zjms_producer_set_priority(there, 7));
    send_quotes(there, "a2");
    send_removal(there, "b");
    ck_assert(zjms_message_missed_unknown(expect_words(open_subscriber(SENDING_SIDE, TOPIC, "symbol = 'c'"), "c1")));

    hosts_mend_links();
    hosts_await_links();
    expect_values(TOPIC, "JMSPriority = 4", "c1");
    expect_values(TOPIC, "symbol <> 'c'", "a2");
    WAIT_UNTIL(!strstr(admin_on(SENDING_SIDE, "topic values " TOPIC " --json"), "\"key\":\"b\""));
}

TEST(a_host_that_is_retired_hands_its_values_over)
{
    hosts_configure_group(SETTINGS);
    send_quotes(open_publisher(OWNING_SIDE, TOPIC, ZJMS_PERSISTENT, &publishing), "a1 b1");
    assert_ok(zjms_session_close(publishing));

    admin_on(OWNING_SIDE, "peer retire owning");
    test_dispatcher_crash(home_of(SENDING_SIDE));
    test_dispatcher_crash(home_of(RECEIVING_SIDE));

    WAIT_UNTIL(strstr(admin_on(RECEIVING_SIDE, "topic values " TOPIC " b --json"), "\"b\""));
    ck_assert_ptr_null(strstr(admin_on(RECEIVING_SIDE, "topic values " TOPIC " --json"), "owning"));
    expect_values(TOPIC, NULL, "a1 b1");
}
