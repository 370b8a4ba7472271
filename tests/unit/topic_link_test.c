/* Publishers and subscribers on one reactor, so that each test decides what has been read by when. */
#include <stdio.h>
#include <stdlib.h>

#include "link/pub/publisher_state.h"
#include "link/sub/subscriber_state.h"
#include "registry/subscription.h"
#include "support/child.h"
#include "unit/topics.h"

enum { BODY_SIZE = 10000, WINDOW_COUNT = SUBSCRIBER_WINDOW / BODY_SIZE, SHORT_STALL_MS = 20 };

TEST_EACH(each_subscriber_gets_what_its_pattern_and_selector_match_in_the_order_sent, 2)
{
    subscriber_t *exact = subscribe("topic:a.x", NULL);
    subscriber_t *twin = subscribe("topic:a.x", NULL);
    subscriber_t *word = subscribe("topic:*.y", NULL);
    subscriber_t *rest = subscribe("topic:a.>", NULL);
    subscriber_t *urgent = subscribe("topic:>", "JMSTimestamp > 3");
    subscriber_t *distant = subscribe_with((subscriber_config_t){.topic = slice_of("topic:>"), .no_local = true});
    const char *topics[] = {"topic:a.x", "topic:a.y", "topic:b.y", "topic:a.x", "topic:a.y.z", "topic:a"};
    for (size_t i = 0; i < COUNT_OF(topics); i++) {
        outgoing_t message = endpoint_message(endpoint, topics[i], _i == 0 ? 8 : 100000);
        message.batch.envelope.timestamp_ms = (int64_t)i;
        publish_message(&message);
    }
    confirm();
    ck_assert_str_eq(take_all(exact), "0 3 ");
    ck_assert_str_eq(take_all(twin), "0 3 ");
    ck_assert_str_eq(take_all(word), "1 2 ");
    ck_assert_str_eq(take_all(rest), "0 1 3 4 ");
    ck_assert_str_eq(take_all(urgent), "4 5 ");
    ck_assert_str_eq(take_all(distant), "");
}

TEST(a_home_of_any_depth_works)
{
    const char *path = test_path("deep");
    for (int i = 0; i < 8; i++)
        path = test_format("%s/%0100d", path, i);
    setenv("ZJMS_HOME", path, 1);
    subscriber_t *subscriber = subscribe("topic:t", NULL);
    publish("topic:t", 8, 1);
    ck_assert_uint_eq(number_of(take(subscriber)), 0);
}

TEST(a_late_subscriber_gets_all_that_follows_and_nothing_that_was_batched_before)
{
    subscriber_t *early = subscribe("topic:t", NULL);
    publish("topic:t", 8, 3);
    subscriber_t *late = subscribe("topic:t", NULL);
    publish("topic:t", 8, 2);
    confirm();
    ck_assert_str_eq(take_all(early), "0 1 2 3 4 ");
    ck_assert_str_eq(take_all(late), "3 4 ");
    ck_assert_uint_eq(subscriber_missed(late, NULL), 0);
}

TEST(a_subscriber_that_leaves_a_backlog_unread_still_answers_its_publisher)
{
    enum { COUNT = WINDOW_COUNT / 4 };
    subscriber_t *subscriber = subscribe("topic:t", NULL);
    publish("topic:t", BODY_SIZE, COUNT);
    for (uint64_t i = 0; i < COUNT / 2; i++)
        ck_assert_uint_eq(number_of(take(subscriber)), i);
    confirm();
    ck_assert_uint_eq(subscriber->counters->waiting, COUNT - COUNT / 2);
}

TEST(waiting_messages_come_by_priority_once_due_and_unless_expired)
{
    subscriber_t *subscriber = subscribe("topic:t", NULL);
    int64_t now_ms = clock_boot_ms();
    const batch_t batches[] = {
        {.envelope.priority = 4, .expires_ms = NEVER, .due_ms = BATCH_AT_ONCE},
        {.envelope.priority = 9, .expires_ms = now_ms, .due_ms = BATCH_AT_ONCE},
        {.envelope.priority = 9, .expires_ms = NEVER, .due_ms = now_ms + 1000000},
        {.envelope.priority = 7, .expires_ms = now_ms + 1000000, .due_ms = BATCH_AT_ONCE},
        {.envelope.priority = 4, .expires_ms = NEVER, .due_ms = now_ms - 10},
    };
    for (size_t i = 0; i < COUNT_OF(batches); i++) {
        outgoing_t message = endpoint_message(endpoint, "topic:t", 8);
        message.batch.envelope.priority = batches[i].envelope.priority;
        message.batch.expires_ms = batches[i].expires_ms;
        message.batch.due_ms = batches[i].due_ms;
        publish_message(&message);
    }
    confirm();
    ck_assert_str_eq(take_all(subscriber), "3 0 4 ");

    subscriber_counters_t counters;
    ck_assert(subscriber_counters_read(endpoint->home, subscriber->id, &counters));
    ck_assert(counters.received == 3 && counters.expired == 1 && counters.waiting == 1 && counters.publishers == 1);
}

TEST(delayed_messages_come_in_the_order_due_and_never_early)
{
    enum { COUNT = 50 };
    subscriber_t *subscriber = subscribe("topic:t", NULL);
    inbox_t *inbox = &subscriber->inbox;
    int64_t start_ms = clock_boot_ms() + 1000000;
    for (int i = 0; i < COUNT; i++) {
        outgoing_t message = endpoint_message(endpoint, "topic:t", 8);
        message.batch.due_ms = start_ms + i * 37 % COUNT;
        publish_message(&message);
    }
    confirm();
    for (int i = 0; i < COUNT; i++) {
        ck_assert(!inbox_release_due(inbox, start_ms + i));
        ck_assert(inbox_release_due(inbox, start_ms + i + 1));
        ck_assert_int_eq(take(subscriber).due_ms, start_ms + i);
    }
}

TEST(delayed_messages_do_not_use_up_the_room_of_others)
{
    subscriber_t *subscriber = subscribe("topic:t", NULL);
    for (int i = 0; i < 2 * WINDOW_COUNT; i++) {
        outgoing_t message = endpoint_message(endpoint, "topic:t", BODY_SIZE);
        message.batch.due_ms = clock_boot_ms() + 1000000;
        publish_message(&message);
    }
    publish("topic:t", 8, 1);
    ck_assert_uint_eq(number_of(take(subscriber)), (uint64_t)2 * WINDOW_COUNT);
}

static int fill(const char *topic)
{
    for (int count = 0;; count++) {
        outgoing_t message = endpoint_message(endpoint, topic, BODY_SIZE);
        if (publish_by(endpoint->publisher, &message, 0) == ZJMS_EFULL) {
            endpoint->sequence--;
            return count;
        }
        ck_assert_int_le(count, WINDOW_COUNT);
    }
}

TEST(a_full_subscriber_holds_back_only_what_it_wants_and_only_until_it_takes_something)
{
    subscriber_t *slow = subscribe("topic:t", "JMSPriority = 4");
    route_t *route = route_on(endpoint->publisher, slice_of("topic:t"));
    ck_assert(route_has_credit(route));
    fill("topic:t");
    ck_assert(!route_has_credit(route));
    assert_err(route_explain_full(route), ZJMS_EFULL);
    assert_contains(zjms_error_detail(), "topic:t is full");

    outgoing_t unwanted = endpoint_message(endpoint, "topic:t", 8);
    unwanted.batch.envelope.priority = 5;
    assert_ok(publish_by(endpoint->publisher, &unwanted, 0));

    confirm();
    take(slow);
    take(slow);
    ENDPOINT_AWAIT(endpoint, NULL, route_has_credit(route));
    route_destroy(&route);
}

TEST(a_full_subscriber_that_closes_lets_its_publisher_go_on)
{
    endpoint = open_endpoint();
    subscriber_t *subscriber = NULL;
    const subscriber_config_t config = {.connection = endpoint->id,
                                        .topic = slice_of("topic:t"),
                                        .stall_timeout_ms = ZJMS_FOREVER,
                                        .on_ready = endpoint_signal,
                                        .user = endpoint};
    assert_ok(subscriber_new(endpoint->reactor, endpoint->home, &config, &subscriber));
    fill("topic:t");
    subscriber_destroy(&subscriber);
    publish("topic:t", 8, 1);
    assert_ok(publisher_close(endpoint->publisher, NEVER));
}

TEST(a_skipped_subscriber_is_told_exactly_what_it_missed_and_where)
{
    enum { COUNT = 3 * WINDOW_COUNT };
    subscriber_t *subscriber =
        subscribe_with((subscriber_config_t){.topic = slice_of("topic:t"), .stall_timeout_ms = SHORT_STALL_MS});
    publish("topic:t", BODY_SIZE, COUNT);

    /* The last gap is told although nothing more is published. */
    uint64_t received = 0;
    for (int64_t deadline_ms = clock_boot_ms() + WAIT_LIMIT_MS;
         received + subscriber_missed(subscriber, NULL) < COUNT;) {
        arrival_t arrival;
        if (subscriber_take(subscriber, &arrival))
            ck_assert(number_of(arrival) == received++ && arrival.missed == 0);
        else
            endpoint_wait(endpoint, subscriber_socket(subscriber), deadline_ms);
    }
    ck_assert_uint_le(received, WINDOW_COUNT + BATCH_TARGET_SIZE / BODY_SIZE + 1);

    route_t *route = route_on(endpoint->publisher, slice_of("topic:t"));
    ENDPOINT_AWAIT(endpoint, NULL, route_has_credit(route));
    route_destroy(&route);
    publish("topic:t", 8, 1);
    arrival_t next = take(subscriber);
    ck_assert(number_of(next) == COUNT && next.missed == COUNT - received && !next.missed_unknown);
}

TEST(publishers_that_come_and_go_cannot_grow_a_buffer_without_end)
{
    enum { PUBLISHERS = 16, SIZE = 3 << 20 };
    subscriber_t *subscriber =
        subscribe_with((subscriber_config_t){.topic = slice_of("topic:t"), .on_slow = ZJMS_ON_SLOW_DROP});
    for (int i = 0; i < PUBLISHERS; i++) {
        uid128_t id;
        publisher_t *publisher = NULL;
        home_lock_t *lock = NULL;
        assert_ok(uid_random(&id));
        assert_ok(lock_connection(endpoint->home, id, &lock));
        assert_ok(publisher_new(endpoint->reactor, endpoint->home, NULL, id, endpoint_signal, endpoint, &publisher));
        outgoing_t message = endpoint_message(endpoint, "topic:t", SIZE);
        assert_ok(publish_by(publisher, &message, 0));
        assert_ok(publisher_close(publisher, NEVER));
        publisher_destroy(&publisher);
        lock_release(&lock);
    }
    /* A close waits only briefly for a subscriber that drops. */
    ENDPOINT_POLL(endpoint, subscriber->counters->waiting + subscriber_missed(subscriber, NULL) == PUBLISHERS);
    ck_assert_uint_eq(subscriber->counters->waiting, SUBSCRIBER_WINDOW / SIZE);
}

enum { FLOOD = 8 * TOPIC_UNREAD_LIMIT };

CHILD(fills_a_subscriber_and_then_waits_for_credit)
{
    endpoint = open_endpoint();
    fill("topic:t");
    confirm();
    puts("full");
    child_await_parent();
    publish("topic:t", 8, 1);
    confirm();
    ck_assert_uint_lt(LIST_FRONT(&endpoint->publisher->links, subscriber_link_t, in_publisher)->frames_heard,
                      FLOOD / 2);
}

TEST(what_is_kept_for_a_stopped_publisher_is_bounded_and_it_still_gets_its_credit)
{
    subscriber_t *subscriber = subscribe("topic:t", NULL);
    process_t *publisher = child_start(fills_a_subscriber_and_then_waits_for_credit, NULL);
    ENDPOINT_POLL(endpoint, strstr(process_output(publisher), "full"));
    process_pause(publisher);

    publisher_link_t another = {0};
    for (int i = 0; i < FLOOD; i++)
        publisher_link_send_credit(subscriber, &another);
    uint64_t count = subscriber->counters->waiting;
    for (uint64_t i = 0; i < count; i++)
        take(subscriber);
    process_resume(publisher);
    process_close_input(publisher);

    ck_assert_uint_eq(number_of(take(subscriber)), count);
    ENDPOINT_POLL(endpoint, !process_is_running(publisher));
    assert_exit(publisher, 0);
}

TEST(a_publisher_that_cannot_wait_leaves_the_count_and_no_gap_of_unknown_size)
{
    enum { COUNT = 100 };
    subscriber_t *subscriber = subscribe("topic:t", NULL);
    publish("topic:t", BODY_SIZE, COUNT);
    assert_err(publisher_close(endpoint->publisher, 0), ZJMS_ETIMEDOUT);
    assert_contains(zjms_error_detail(), "topic:t");

    uint64_t unknown_gaps = 0;
    ENDPOINT_AWAIT(endpoint, subscriber_socket(subscriber),
                   subscriber_missed(subscriber, &unknown_gaps) + subscriber->counters->waiting == COUNT);
    ck_assert_uint_eq(unknown_gaps, 0);
}

TEST(a_publisher_that_dies_before_it_is_connected_still_shows_as_a_gap)
{
    subscriber_t *subscriber = subscribe("topic:t", NULL);
    uid128_t doomed;
    home_lock_t *lock = NULL;
    assert_ok(uid_random(&doomed));
    assert_ok(lock_connection(endpoint->home, doomed, &lock));
    pending_publisher_add(endpoint->home, subscriber->id, doomed);
    publish("topic:t", 8, 1);
    ck_assert(!take(subscriber).missed_unknown);

    lock_release(&lock);

    for (int i = 0; i < 2; i++) {
        publish("topic:t", 8, 1);
        ck_assert(take(subscriber).missed_unknown == (i == 0));
    }
}

TEST(a_route_knows_whether_a_stored_subscription_wants_a_message)
{
    endpoint = open_endpoint();
    route_t *route = route_on(endpoint->publisher, slice_of("topic:a.b"));
    ck_assert(!route_has_stored(route));
    const subscription_record_t stored = {
        .key = slice_of("subscription:1"), .topic = slice_of("topic:a.*"), .selector = slice_of("JMSPriority > 4")};
    buffer_t value = {0};
    subscription_record_pack(&value, &stored);
    assert_ok(record_put(endpoint->home, REGISTRY_SUBSCRIPTIONS,
                         &(record_t){.key = stored.key, .value = buffer_slice(&value)}));
    buffer_free(&value);
    ck_assert(route_has_stored(route));

    outgoing_t message = endpoint_message(endpoint, "topic:a.b", 8);
    assert_ok(route_admit(route, &message));
    ck_assert(!route_is_stored(route));
    message.batch.envelope.priority = 5;
    assert_ok(route_admit(route, &message));
    ck_assert(route_is_stored(route));

    assert_ok(record_remove(endpoint->home, REGISTRY_SUBSCRIPTIONS, stored.key));
    assert_ok(route_admit(route, &message));
    ck_assert(!route_is_stored(route));
    route_destroy(&route);
}
