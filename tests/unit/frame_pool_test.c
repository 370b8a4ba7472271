/* Large frames through a publisher's frame pool. A subscriber's `copies.count` shows how many came that way. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/numbers.h"
#include "link/pub/publisher_state.h"
#include "link/sub/subscriber_state.h"
#include "support/child.h"
#include "unit/topics.h"

enum { LARGE = 100000, WINDOW_COUNT = SUBSCRIBER_WINDOW / LARGE };

#define TOPIC "topic:t"

/* endpoint_message fills a body with the low byte of its number. */
static bool is_intact(arrival_t arrival, size_t size)
{
    scan_t scan = scan_of(arrival.encoded.body);
    slice_t body = scan_bin(&scan);
    return body.size == size && body.data[0] == (char)number_of(arrival) &&
           memcmp(body.data, body.data + 1, size - 1) == 0;
}

static void take_intact(subscriber_t *subscriber, uint64_t first, int count, size_t size)
{
    for (int i = 0; i < count; i++) {
        arrival_t arrival = take(subscriber);
        ck_assert_uint_eq(number_of(arrival), first + (uint64_t)i);
        ck_assert(is_intact(arrival, size) && arrival.missed == 0 && !arrival.missed_unknown);
    }
}

/* Message 0 goes on the socket, with the offer. The answer to that comes before the confirmation. */
static void offer_pool(void)
{
    publish(TOPIC, LARGE, 1);
    confirm();
}

static subscriber_link_t *first_link(void)
{
    return LIST_FRONT(&endpoint->publisher->links, subscriber_link_t, in_publisher);
}

static subscriber_t *subscribe_and_map(zjms_on_slow_t on_slow)
{
    subscriber_t *subscriber = subscribe_with((subscriber_config_t){.topic = slice_of(TOPIC), .on_slow = on_slow});
    offer_pool();
    /* One that drops is waited for only briefly. */
    ENDPOINT_POLL(endpoint, first_link()->pool.state == POOL_MAPPED);
    take_intact(subscriber, 0, 1, LARGE);
    ck_assert_uint_eq(subscriber->copies.count, 0);
    return subscriber;
}

static int64_t memory_of(int fd)
{
    struct stat status;
    ck_assert_int_eq(fstat(fd, &status), 0);
    return (int64_t)status.st_blocks * 512;
}

static int64_t pool_memory(void)
{
    return memory_of(frame_pool_fd(endpoint->publisher->pool));
}

static bool maps_a_pool(void)
{
    return strstr(output_of("cat /proc/%d/maps", (int)getpid()), "zjms-pool") != NULL;
}

/* For a poll's condition, so that the test need not wait for the timer. */
static bool hurry(reactor_timer_t *timer)
{
    if (reactor_timer_is_running(timer))
        reactor_start_timer(endpoint->reactor, timer, 0);
    return true;
}

static const size_t SIZES[] = {POOLED_FRAME_SIZE, POOLED_ALONE_SIZE, (size_t)4 * POOL_UNIT_SIZE - 1, MIB + 1,
                               POOL_LARGEST_FRAME - KIB};

TEST_EACH(large_bodies_go_through_the_pool_in_order_with_small_ones, COUNT_OF(SIZES))
{
    subscriber_t *subscriber = subscribe_and_map(ZJMS_ON_SLOW_BLOCK);
    for (uint64_t round = 0; round < 3; round++) {
        publish(TOPIC, 8, 2);
        publish(TOPIC, SIZES[_i], 1);
        take_intact(subscriber, 1 + 3 * round, 2, 8);
        take_intact(subscriber, 3 + 3 * round, 1, SIZES[_i]);
    }
    ck_assert_uint_eq(subscriber->copies.count, 3);
}

TEST(a_body_too_large_for_the_pool_goes_on_the_socket)
{
    subscriber_t *subscriber = subscribe_and_map(ZJMS_ON_SLOW_BLOCK);
    publish(TOPIC, POOL_LARGEST_FRAME, 1);
    take_intact(subscriber, 1, 1, POOL_LARGEST_FRAME);
    ck_assert_uint_eq(subscriber->copies.count, 0);
}

TEST(a_stream_of_small_messages_makes_no_pool)
{
    subscriber_t *subscriber = subscribe(TOPIC, NULL);
    publish(TOPIC, 128, 3000);
    take_intact(subscriber, 0, 3000, 128);
    ck_assert_ptr_null(endpoint->publisher->pool);
}

TEST(a_body_is_written_once_for_all_subscribers_and_sent_whole_to_one_that_refused)
{
    enum { SIZE = MIB };
    subscriber_t *sharing[] = {subscribe(TOPIC, NULL), subscribe(TOPIC, NULL), subscribe("topic:>", "JMSPriority = 4")};
    subscriber_t *refusing = subscribe(TOPIC, NULL);
    publish(TOPIC, LARGE, 1);
    offer_port_close(&refusing->offers);
    confirm();
    publish(TOPIC, SIZE, 1);
    ck_assert(pool_memory() > SIZE && pool_memory() < (int64_t)2 * SIZE);
    for (size_t i = 0; i <= COUNT_OF(sharing); i++) {
        subscriber_t *subscriber = i < COUNT_OF(sharing) ? sharing[i] : refusing;
        take_intact(subscriber, 0, 1, LARGE);
        take_intact(subscriber, 1, 1, SIZE);
        ck_assert_uint_eq(subscriber->copies.count, subscriber != refusing);
    }
}

static void drop_settings(void *settings)
{
    settings_destroy((const settings_t **)settings);
}

TEST_EACH(either_end_can_turn_shared_memory_off, 2)
{
    static const settings_t *off;
    setenv("ZJMS_SHARED_MEMORY", "false", 1);
    assert_ok(settings_load(NULL, &off));
    test_defer_last(drop_settings, (void *)&off);
    subscriber_t *subscriber =
        subscribe_with((subscriber_config_t){.topic = slice_of(TOPIC), .settings = _i == 0 ? off : NULL});
    endpoint->publisher->settings = _i == 1 ? off : NULL;
    offer_pool();
    publish(TOPIC, LARGE, 3);
    take_intact(subscriber, 0, 4, LARGE);
    ck_assert_uint_eq(subscriber->copies.count, 0);
    ENDPOINT_POLL(endpoint, hurry(&endpoint->publisher->trim_pool) && !endpoint->publisher->pool);
}

TEST_EACH(a_process_with_tight_limits_uses_the_socket, 2)
{
    int resource = _i == 0 ? RLIMIT_NOFILE : RLIMIT_FSIZE;
    subscriber_t *subscriber = subscribe(TOPIC, NULL);
    publish(TOPIC, 8, 1);
    take_intact(subscriber, 0, 1, 8);
    struct rlimit usual;
    ck_assert_int_eq(getrlimit(resource, &usual), 0);
    int lowest_free = dup(STDIN_FILENO);
    close(lowest_free);
    ck_assert_int_eq(setrlimit(resource, &(struct rlimit){_i == 0 ? 2 * (rlim_t)lowest_free : MIB, usual.rlim_max}), 0);
    offer_pool();
    publish(TOPIC, LARGE, 3);
    take_intact(subscriber, 1, 4, LARGE);
    ck_assert_int_eq(setrlimit(resource, &usual), 0);
    ck_assert_uint_eq(subscriber->copies.count, 0);
}

TEST(while_the_pool_is_full_frames_go_on_the_socket)
{
    subscriber_t *subscriber = subscribe_and_map(ZJMS_ON_SLOW_BLOCK);
    zmq_msg_t halves[2];
    ck_assert(frame_pool_allocate(endpoint->publisher->pool, POOL_LARGEST_FRAME, &halves[0]));
    ck_assert(frame_pool_allocate(endpoint->publisher->pool, POOL_LARGEST_FRAME - 2 * LARGE - LARGE / 2, &halves[1]));
    publish(TOPIC, LARGE, 5);
    zmq_msg_close(&halves[0]);
    publish(TOPIC, LARGE, 1);
    zmq_msg_close(&halves[1]);
    take_intact(subscriber, 1, 6, LARGE);
    ck_assert_uint_eq(subscriber->copies.count, 3);
}

TEST(a_long_stream_reuses_one_window_of_memory_and_gives_it_back_when_idle)
{
    subscriber_t *subscriber = subscribe_and_map(ZJMS_ON_SLOW_BLOCK);
    uint64_t next = 1;
    for (int round = 0; round < 12; round++, next += WINDOW_COUNT / 2) {
        publish(TOPIC, LARGE, WINDOW_COUNT / 2);
        take_intact(subscriber, next, WINDOW_COUNT / 2, LARGE);
    }
    ck_assert_uint_eq(subscriber->copies.count, next - 1);
    ck_assert_int_le(pool_memory(), (int64_t)2 * SUBSCRIBER_WINDOW);

    /* The application takes none of these, so no credit says that they were copied. */
    publish(TOPIC, LARGE, 5);
    ENDPOINT_POLL(endpoint, hurry(&endpoint->publisher->trim_pool) && hurry(&subscriber->copies.report) &&
                                !reactor_timer_is_running(&endpoint->publisher->trim_pool));
    ck_assert_int_lt(pool_memory(), LARGE);
    publish(TOPIC, LARGE, 1);
    take_intact(subscriber, next, 6, LARGE);
    ck_assert_uint_eq(subscriber->copies.count, next + 5);
}

TEST(a_message_that_is_kept_never_changes_even_in_a_forked_child)
{
    subscriber_t *subscriber = subscribe_and_map(ZJMS_ON_SLOW_BLOCK);
    publish(TOPIC, LARGE, 1);
    arrival_t kept = take(subscriber);
    block_retain(kept.block);
    int pool_fd = frame_pool_fd(endpoint->publisher->pool), go[2];
    ck_assert_int_eq(pipe(go), 0);
    pid_t child = fork();
    if (child == 0) {
        bool is_well = read(go[0], &(char){0}, 1) == 1 && fcntl(pool_fd, F_GETFD) < 0 && is_intact(kept, LARGE);
        _exit(is_well ? EXIT_SUCCESS : EXIT_FAILURE);
    }
    for (uint64_t i = 2; i < 10; i++) {
        confirm();
        publish(TOPIC, LARGE, 1);
        take_intact(subscriber, i, 1, LARGE);
    }
    assert_ok(publisher_close(endpoint->publisher, NEVER));
    ck_assert(!maps_a_pool() && is_intact(kept, LARGE));
    ck_assert_uint_eq(subscriber->copies.count, 9);
    block_release(kept.block);
    int status;
    ck_assert(write(go[1], "", 1) == 1 && waitpid(child, &status, 0) == child && status == 0);
}

TEST(a_reference_to_a_place_that_was_reused_is_a_gap_of_known_size)
{
    subscriber_t *subscriber = subscribe_and_map(ZJMS_ON_SLOW_BLOCK);
    publish(TOPIC, LARGE, 2);
    /* As if the publisher had given the subscriber up. The next frame overwrites the first, and part of the second. */
    replay_trim(&first_link()->pool.uncopied, UINT64_MAX);
    publish(TOPIC, LARGE + LARGE / 2, 1);
    arrival_t arrival = take(subscriber);
    ck_assert(number_of(arrival) == 3 && is_intact(arrival, LARGE + LARGE / 2));
    ck_assert(arrival.missed == 2 && !arrival.missed_unknown);
    publisher_link_t *link = publisher_link_find(subscriber, endpoint->id);
    ck_assert_uint_eq(link->released, first_link()->sent);
}

TEST(a_reader_refuses_places_outside_the_pool_and_sees_any_reuse)
{
    frame_pool_t *pool = frame_pool_new();
    pool_view_t *view = pool_view_new(frame_pool_fd(pool));
    zmq_msg_t first, second;
    pool_place_t place;
    char *copy = malloc(LARGE);
    ck_assert(frame_pool_allocate(pool, LARGE, &first) && frame_pool_locate(pool, &first, &place));
    ck_assert(pool_view_has(view, place) && pool_view_copy(view, place, copy));
    const pool_place_t wrong[] = {
        {0, LARGE, place.stamp},
        {UINT32_MAX, LARGE, place.stamp},
        {POOL_SIZE / POOL_UNIT_SIZE - 1, LARGE, place.stamp},
        {place.unit, 0, place.stamp},
        {place.unit, 2 * LARGE, place.stamp},
        {place.unit, UINT32_MAX, place.stamp},
        {place.unit, LARGE, place.stamp + 1},
        {place.unit + 100, LARGE, 0},
    };
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        ck_assert_msg(!pool_view_has(view, wrong[i]), "place %zu was accepted", i);

    zmq_msg_close(&first);
    ck_assert(pool_view_has(view, place) && frame_pool_allocate(pool, 1, &second));
    ck_assert(!pool_view_copy(view, place, copy) && frame_pool_locate(pool, &second, &place));
    zmq_msg_close(&second);
    while (frame_pool_trim(pool))
        continue;
    ck_assert(!pool_view_has(view, place));
    free(copy);
    pool_view_destroy(&view);
    frame_pool_destroy(&pool);
}

TEST(a_subscriber_that_drops_gets_the_newest_frames_that_were_held_in_the_pool)
{
    enum { COUNT = 4 * WINDOW_COUNT };
    subscriber_t *subscriber = subscribe_and_map(ZJMS_ON_SLOW_DROP);
    publish(TOPIC, LARGE, COUNT);
    ck_assert_int_le(pool_memory(), (int64_t)3 * SUBSCRIBER_WINDOW);
    for (uint64_t last = 0; last < COUNT;) {
        arrival_t arrival = take(subscriber);
        ck_assert(is_intact(arrival, LARGE) && number_of(arrival) == last + 1 + arrival.missed);
        last = number_of(arrival);
    }
    ck_assert_uint_gt(subscriber->copies.count, WINDOW_COUNT + WINDOW_COUNT / 2);
}

CHILD(takes_large_bodies)
{
    int count = atoi(argument); // NOLINT(cert-err34-c): the test wrote it
    subscriber_t *subscriber = subscribe(TOPIC, NULL);
    puts("subscribed");
    take_intact(subscriber, 0, 1 + count, LARGE);
    ck_assert_uint_eq(subscriber->copies.count, (uint64_t)count);
    ENDPOINT_POLL(endpoint, subscriber->counters->publishers == 0);
    ck_assert(!maps_a_pool());
}

static process_t *start_stopped_subscriber(int count)
{
    endpoint = open_endpoint();
    process_t *subscriber = child_start(takes_large_bodies, test_format("%d", count));
    process_await_output(subscriber, "subscribed");
    offer_pool();
    process_pause(subscriber);
    return subscriber;
}

TEST(a_stopped_subscriber_finds_its_bodies_after_the_publisher_has_let_go_of_the_pool)
{
    enum { COUNT = 10 };
    process_t *subscriber = start_stopped_subscriber(COUNT);
    publish(TOPIC, LARGE, COUNT);
    int pool_fd = dup(frame_pool_fd(endpoint->publisher->pool));
    zmq_msg_t other;
    ck_assert(frame_pool_allocate(endpoint->publisher->pool, POOL_LARGEST_FRAME / 2, &other));
    zmq_msg_close(&other);
    /* This is what closing does, but that could also drop references that libzmq has not yet written. */
    publisher_close_pool(endpoint->publisher);
    subscriber_link_leave_pool(first_link());
    ck_assert_int_lt(memory_of(pool_fd), (int64_t)2 * COUNT * LARGE);
    close(pool_fd);
    process_resume(subscriber);
    assert_ok(publisher_close(endpoint->publisher, NEVER));
    assert_exit(subscriber, 0);
}

TEST(a_subscriber_that_is_killed_leaves_nothing_in_the_pool)
{
    process_t *subscriber = start_stopped_subscriber(1);
    publish(TOPIC, LARGE, WINDOW_COUNT);
    ck_assert_int_gt(pool_memory(), (int64_t)WINDOW_COUNT * LARGE);
    process_kill(subscriber);
    publish(TOPIC, LARGE, 3);
    ENDPOINT_POLL(endpoint, hurry(&endpoint->publisher->trim_pool) && !endpoint->publisher->pool);
    ck_assert(!maps_a_pool());
}

CHILD(publishes_large_bodies)
{
    endpoint = open_endpoint();
    offer_pool();
    if (strcmp(argument, "forever") == 0)
        for (;;)
            publish(TOPIC, LARGE, 1);
    publish(TOPIC, LARGE, WINDOW_COUNT / 2);
    assert_ok(publisher_close(endpoint->publisher, NEVER));
    _exit(EXIT_SUCCESS);
}

TEST(a_publisher_that_exits_right_after_closing_loses_nothing)
{
    subscriber_t *subscriber = subscribe(TOPIC, NULL);
    process_t *publisher = child_start(publishes_large_bodies, "some");
    ENDPOINT_POLL(endpoint, !process_is_running(publisher));
    assert_exit(publisher, 0);
    ck_assert(!maps_a_pool());
    take_intact(subscriber, 0, 1 + WINDOW_COUNT / 2, LARGE);
    ck_assert_uint_eq(subscriber->copies.count, WINDOW_COUNT / 2);
}

TEST_EACH(a_publisher_that_is_stopped_or_killed_in_mid_stream_garbles_nothing_and_leaves_no_memory, 3)
{
    subscriber_t *subscriber = subscribe(TOPIC, NULL);
    process_t *publisher = child_start(publishes_large_bodies, "forever");
    uint64_t next = 0, unknown_gaps = 0;
    for (int round = 0; round < 4; round++) {
        int count = 5 + 7 * _i;
        take_intact(subscriber, next, count, LARGE);
        next += (uint64_t)count;
        process_pause(publisher);
        reactor_read(subscriber_socket(subscriber));
        for (; subscriber_is_ready(subscriber); next++)
            take_intact(subscriber, next, 1, LARGE);
        process_resume(publisher);
    }
    process_kill(publisher);
    ENDPOINT_POLL(endpoint, subscriber_missed(subscriber, &unknown_gaps) == 0 && unknown_gaps == 1);
    for (; subscriber_is_ready(subscriber); next++)
        take_intact(subscriber, next, 1, LARGE);
    ck_assert_uint_eq(subscriber->copies.count, next - 1);
    ck_assert(!maps_a_pool());
}
