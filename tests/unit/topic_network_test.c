/* Topic links over tcp on loopback. The publisher has a home of its own, into which the tests mirror records. */
#include <sys/socket.h>
#include <unistd.h>

#include "base/pack.h"
#include "link/io/network.h"
#include "link/sub/subscriber_state.h"
#include "unit/topics.h"

enum { BODY_SIZE = 10000, HOUR_MS = 3600000 };

static char listen_address[] = "tcp://127.0.0.1:1";
static settings_t *settings; /* never destroyed, since the tests point its fields at their own texts */
static home_t *other_home;
static buffer_t mirrored;

static char *make_key_file(const char *name)
{
    curve_key_t key;
    assert_ok(curve_key_new(&key));
    test_write_file(name, test_format("curve\n    public-key = \"%s\"\n    secret-key = \"%s\"\n", key.public_text,
                                      key.secret_text));
    return test_format("%s", name);
}

static void drop_other_home(void *unused)
{
    (void)unused;
    home_destroy(&other_home);
    buffer_free(&mirrored);
}

static void open_two_hosts(void)
{
    const settings_t *loaded;
    assert_ok(settings_load(NULL, &loaded));
    settings = (settings_t *)loaded;
    settings->listen = listen_address;
    settings->key_file = make_key_file("group.key");
    assert_ok(home_open("other", &other_home));
    test_defer_last(drop_other_home, NULL);
    endpoint = open_endpoint();
    publisher_destroy(&endpoint->publisher);
    assert_ok(publisher_new(endpoint->reactor, other_home, settings, endpoint->id, endpoint_signal, endpoint,
                            &endpoint->publisher));
}

static slice_t key_of(const subscriber_t *subscriber)
{
    return (slice_t){(const char *)subscriber->id.bytes, UID_SIZE};
}

static network_address_t mirror(const subscriber_t *subscriber)
{
    record_t record;
    subscriber_record_t parsed;
    network_address_t address;
    assert_ok(record_get(endpoint->home, REGISTRY_SUBSCRIBERS, key_of(subscriber), &mirrored, &record));
    record.connection = (uid128_t){0};
    assert_ok(record_put(other_home, REGISTRY_SUBSCRIBERS, &record));
    ck_assert(subscriber_record_parse(&record, &parsed));
    ck_assert(network_address_read(parsed.endpoint, parsed.public_key, &address));
    return address;
}

static subscriber_t *subscribe_remotely(void)
{
    open_two_hosts();
    subscriber_t *subscriber =
        subscribe_with((subscriber_config_t){.topic = slice_of("topic:t"), .settings = settings});
    mirror(subscriber);
    return subscriber;
}

static uint64_t unknown_gaps(subscriber_t *subscriber)
{
    uint64_t count = 0;
    subscriber_missed(subscriber, &count);
    return count;
}

TEST(one_message_and_a_close_reach_another_host)
{
    subscriber_t *subscriber = subscribe_remotely();
    publish("topic:t", 8, 1);
    assert_ok(publisher_close(endpoint->publisher, NEVER));
    ck_assert_str_eq(take_all(subscriber), "0 ");
    ENDPOINT_POLL(endpoint, subscriber->absent_count == 1);
    ck_assert_uint_eq(subscriber_missed(subscriber, NULL) + unknown_gaps(subscriber), 0);
}

TEST_EACH(large_bodies_reach_another_host_whole_and_this_one_through_shared_memory, 2)
{
    unsetenv("ZJMS_SHARED_MEMORY");
    enum { SIZE = 100000, COUNT = 5 };
    subscriber_t *remote = subscribe_remotely(), *local = NULL;
    home_lock_t *lock = NULL;
    assert_ok(lock_connection(other_home, endpoint->id, &lock));
    const subscriber_config_t config = {.connection = endpoint->id,
                                        .topic = slice_of(_i == 0 ? "topic:t" : "topic:>"),
                                        .stall_timeout_ms = ZJMS_FOREVER,
                                        .on_ready = endpoint_signal,
                                        .user = endpoint};
    assert_ok(subscriber_new(endpoint->reactor, other_home, &config, &local));
    publish("topic:t", SIZE, 1);
    confirm();
    publish("topic:t", SIZE, COUNT);
    for (uint64_t i = 0; i <= COUNT; i++) {
        arrival_t far = take(remote), near = take(local);
        ck_assert(number_of(far) == i && number_of(near) == i && slice_equals(far.encoded.whole, near.encoded.whole));
    }
    ck_assert(local->copies.count == COUNT && remote->copies.count == 0);
    subscriber_destroy(&local);
    lock_release(&lock);
}

static void cut(const subscriber_t *subscriber)
{
    const publisher_link_t *link = LIST_FRONT(&subscriber->links, publisher_link_t, in_subscriber);
    if (link && !link->is_disconnected)
        shutdown(link->fd, SHUT_RDWR);
}

TEST(a_lost_connection_loses_no_message_and_no_credit)
{
    enum { ROUNDS = 8, BURST = 200 };
    subscriber_t *subscriber = subscribe_remotely();
    for (uint64_t next = 0; next < (uint64_t)ROUNDS * BURST;) {
        publish("topic:t", BODY_SIZE, BURST);
        cut(subscriber);
        /* Nothing more is published, so the tail has to come unasked. */
        while (next < endpoint->sequence)
            ck_assert_uint_eq(number_of(take(subscriber)), next++);
    }
    confirm();
    ck_assert_str_eq(take_all(subscriber), "");
    ck_assert_uint_eq(subscriber_missed(subscriber, NULL), 0);
}

TEST(what_is_skipped_while_the_connection_is_lost_is_a_gap_of_exact_size_in_its_place)
{
    enum { ROUNDS = 3, BURST = 2 * SUBSCRIBER_WINDOW / BODY_SIZE };
    open_two_hosts();
    subscriber_t *subscriber = subscribe_with(
        (subscriber_config_t){.topic = slice_of("topic:t"), .on_slow = ZJMS_ON_SLOW_DROP, .settings = settings});
    mirror(subscriber);
    uint64_t next = 0;
    uint64_t received = 0;
    for (int round = 0; round < ROUNDS; round++) {
        publish("topic:t", BODY_SIZE, BURST);
        cut(subscriber);
        int64_t deadline_ms = clock_boot_ms() + WAIT_LIMIT_MS;
        while (received + subscriber_missed(subscriber, NULL) < endpoint->sequence) {
            arrival_t arrival;
            if (!subscriber_take(subscriber, &arrival)) {
                endpoint_wait(endpoint, subscriber_socket(subscriber), deadline_ms);
                continue;
            }
            ck_assert_uint_eq(number_of(arrival), next + arrival.missed);
            next = number_of(arrival) + 1;
            received++;
        }
        confirm();
    }
    ck_assert_uint_eq(received + subscriber_missed(subscriber, NULL), (uint64_t)ROUNDS * BURST);
    ck_assert(received > BURST && received < (uint64_t)ROUNDS * BURST);
}

TEST(a_message_that_the_other_host_never_accepts_becomes_a_gap_and_blocks_nothing)
{
    subscriber_t *subscriber = subscribe_remotely();
    publish("topic:t", 8, 1);
    confirm();
    /* The subscriber refuses a run that is not for a topic. */
    outgoing_t refused = endpoint_message(endpoint, "queue:t", 8);
    route_t *route = route_on(endpoint->publisher, slice_of("topic:t"));
    assert_ok(route_admit(route, &refused));
    assert_ok(route_publish(route, &refused));
    route_destroy(&route);
    confirm();
    publish("topic:t", 8, 1);
    ck_assert_uint_eq(number_of(take(subscriber)), 0);
    arrival_t next = take(subscriber);
    ck_assert(number_of(next) == 2 && next.missed == 1);
}

TEST(a_close_whose_connection_is_lost_is_confirmed_on_the_next)
{
    subscriber_t *subscriber = subscribe_remotely();
    publish("topic:t", 8, 1);
    take(subscriber);
    cut(subscriber);
    publish("topic:t", 8, 1);
    assert_ok(publisher_close(endpoint->publisher, clock_boot_ms() + WAIT_LIMIT_MS));
    ck_assert_str_eq(take_all(subscriber), "1 ");
}

TEST(a_publisher_on_another_host_that_vanishes_shows_as_a_gap_of_unknown_size)
{
    subscriber_t *subscriber = subscribe_remotely();
    publish("topic:t", 8, 1);
    take(subscriber);
    publisher_destroy(&endpoint->publisher);
    ENDPOINT_AWAIT(endpoint, NULL, unknown_gaps(subscriber) == 1);
}

TEST(a_record_that_is_lost_and_comes_back_leaves_a_gap_of_unknown_size)
{
    subscriber_t *subscriber = subscribe_remotely();
    publish("topic:t", 8, 3);
    confirm();
    ck_assert_str_eq(take_all(subscriber), "0 1 2 ");
    assert_ok(record_remove(other_home, REGISTRY_SUBSCRIBERS, key_of(subscriber)));
    publish("topic:t", 8, 1);
    mirror(subscriber);
    publish("topic:t", 8, 1);
    arrival_t next = take(subscriber);
    ck_assert(number_of(next) == 4 && next.missed_unknown);
}

/* A bare XPUB on the endpoint, which counts what it receives and how often it is disconnected. */
typedef struct {
    reactor_socket_t *socket;
    int frames;
    int losses;
} caller_t;

static void count_frame(void *caller, zmq_msg_t *frame)
{
    (void)frame;
    ((caller_t *)caller)->frames++;
    endpoint_signal(endpoint);
}

static void count_loss(void *caller, unsigned event, int value)
{
    (void)event;
    (void)value;
    ((caller_t *)caller)->losses++;
    endpoint_signal(endpoint);
}

/* With no `key_file` it speaks in the clear. */
static void call(caller_t *self, const network_address_t *address, const char *key_file)
{
    curve_key_t key;
    assert_ok(socket_open(endpoint->reactor, ZMQ_XPUB, count_frame, self, &self->socket));
    assert_ok(socket_monitor(self->socket, ZMQ_EVENT_DISCONNECTED, count_loss, self));
    socket_set_option(self->socket, ZMQ_INVERT_MATCHING, 1);
    if (key_file)
        assert_ok(curve_key_load(key_file, &key));
    assert_ok(key_file ? network_dial(self->socket, address, &key, &(dialler_t *){NULL})
                       : socket_connect(self->socket, address->endpoint));
}

static void send_head_and_batch(caller_t *self, topic_head_t head, const outgoing_t *message)
{
    buffer_t frame = {0};
    head.publisher = endpoint->id;
    topic_head_pack(&frame, &head);
    if (message) {
        batch_t batch = message->batch;
        batch.count = 1;
        batch.messages = message->encoded;
        batch_pack(&frame, &batch);
    }
    ck_assert(socket_send_bytes(self->socket, buffer_slice(&frame)));
    buffer_free(&frame);
}

/* No key; another group's; and the group's, but for the subscriber that had the port before. */
TEST_EACH(only_a_holder_of_the_groups_key_who_means_this_subscriber_gets_in, 3)
{
    subscriber_t *subscriber = subscribe_remotely();
    network_address_t address = mirror(subscriber);
    curve_key_t former;
    assert_ok(curve_key_new(&former));
    if (_i == 2)
        memcpy(address.key, former.public_text, sizeof address.key);
    const char *key_files[] = {NULL, make_key_file("wrong.key"), settings->key_file};
    caller_t caller = {0};
    call(&caller, &address, key_files[_i]);
    outgoing_t message = endpoint_message(endpoint, "topic:t", 8);
    send_head_and_batch(&caller, (topic_head_t){.verb = TOPIC_MARK, .link = 1}, NULL);
    send_head_and_batch(&caller, (topic_head_t){.verb = TOPIC_DATA}, &message);

    ENDPOINT_AWAIT(endpoint, NULL, caller.losses > 0);

    publish("topic:t", 8, 1);
    confirm();
    ck_assert_str_eq(take_all(subscriber), "1 ");
    ck_assert_int_eq(caller.frames, 0);
    socket_close(&caller.socket);
}

/* The sender's boot clock is a day ahead of ours, or has only just started. */
TEST_EACH(F16_lifetimes_and_delays_hold_whatever_the_other_hosts_clock_reads, 2)
{
    subscriber_t *subscriber = subscribe_remotely();
    network_address_t address = mirror(subscriber);
    caller_t caller = {0};
    call(&caller, &address, settings->key_file);
    ENDPOINT_AWAIT(endpoint, NULL, caller.frames > 0);
    int64_t start_ms = clock_boot_ms();
    int64_t their_ms = _i == 0 ? start_ms + (int64_t)24 * HOUR_MS : 1000;
    send_head_and_batch(&caller, (topic_head_t){.verb = TOPIC_MARK, .is_remote = true, .clock_ms = their_ms}, NULL);
    /* The first was delayed on its way for longer than it had to live. */
    const batch_t batches[] = {{.born_ms = their_ms - 900, .expires_ms = their_ms - 1, .due_ms = BATCH_AT_ONCE},
                               {.born_ms = their_ms, .expires_ms = NEVER, .due_ms = their_ms + HOUR_MS},
                               {.born_ms = their_ms, .expires_ms = their_ms + HOUR_MS, .due_ms = BATCH_AT_ONCE},
                               {.born_ms = their_ms, .expires_ms = NEVER, .due_ms = their_ms + 50}};
    for (size_t i = 0; i < COUNT_OF(batches); i++) {
        outgoing_t message = endpoint_message(endpoint, "topic:t", 8);
        message.batch.expires_ms = batches[i].expires_ms;
        message.batch.due_ms = batches[i].due_ms;
        send_head_and_batch(&caller, (topic_head_t){.verb = TOPIC_DATA, .position = i, .clock_ms = batches[i].born_ms},
                            &message);
    }
    arrival_t living = take(subscriber);
    ck_assert_uint_eq(number_of(living), 2);
    ck_assert(living.expires_ms >= start_ms + HOUR_MS && living.expires_ms <= clock_boot_ms() + HOUR_MS);
    ck_assert_uint_eq(number_of(take(subscriber)), 3);
    ck_assert_int_ge(clock_boot_ms(), start_ms + 50);
    ck_assert_str_eq(take_all(subscriber), "");
    socket_close(&caller.socket);
}

TEST(a_publisher_that_returns_from_a_long_cut_leaves_no_gap)
{
    subscriber_t *subscriber = subscribe_remotely();
    network_address_t address = mirror(subscriber);
    for (uint64_t position = 0; position < 2; position++) {
        caller_t caller = {0};
        call(&caller, &address, settings->key_file);
        outgoing_t message = endpoint_message(endpoint, "topic:t", 8);
        send_head_and_batch(&caller, (topic_head_t){.verb = TOPIC_MARK, .is_remote = true, .position = position}, NULL);
        send_head_and_batch(&caller, (topic_head_t){.verb = TOPIC_DATA, .position = position}, &message);
        ck_assert(!take(subscriber).missed_unknown);
        socket_close(&caller.socket);
        ENDPOINT_AWAIT(endpoint, NULL, unknown_gaps(subscriber) == 1);
    }
}

TEST(the_clock_gauge_trusts_the_quickest_frame_follows_drift_and_keeps_delayed_runs_in_order)
{
    clock_gauge_t gauge = {0};
    batch_t first = {.expires_ms = NEVER, .due_ms = 500};
    batch_t second = {.expires_ms = NEVER, .due_ms = 501};
    clock_gauge_read(&gauge, 0, 1030);
    clock_gauge_shift(&gauge, &first);
    clock_gauge_read(&gauge, 40, 1040);
    clock_gauge_read(&gauge, 41, 4000);
    clock_gauge_shift(&gauge, &second);
    ck_assert_int_eq(gauge.clock.offset_ms, 1000);
    ck_assert(first.due_ms == 1530 && second.due_ms == 1530);

    /* For an hour our clock gains 100 parts in a million. */
    for (int64_t their_ms = 10000; their_ms <= HOUR_MS; their_ms += 1000)
        clock_gauge_read(&gauge, their_ms, 1000 + their_ms + their_ms / 10000);
    ck_assert(gauge.clock.offset_ms >= 1359 && gauge.clock.offset_ms <= 1360);
}

TEST(subscribers_keep_to_topic_ports_and_say_when_they_run_out)
{
    /* A loopback address that no other test uses. */
    unsigned pid = (unsigned)getpid();
    const char *host = test_format("127.%u.%u.%u", 64 + (pid >> 16), pid >> 8 & 255, pid & 255);
    open_two_hosts();
    settings->listen = test_format("tcp://%s:1", host);
    settings->advertise = test_format("tcp://localhost:1");
    settings->topic_ports = (port_range_t){17790, 17791};
    subscriber_config_t config = {.connection = endpoint->id, .topic = slice_of("topic:t"), .settings = settings};
    for (int i = 0; i < 2; i++)
        assert_contains(mirror(subscribe_with(config)).endpoint, "tcp://localhost:1779");
    subscriber_t *third = NULL;
    assert_err(subscriber_new(endpoint->reactor, endpoint->home, &config, &third), ZJMS_ERESOURCE);
    assert_contains(zjms_error_detail(), "topic_ports");
}

TEST(without_a_sound_key_neither_end_goes_on_in_the_clear)
{
    subscribe_remotely();
    test_write_file("bad.key", "curve\n    secret-key = \"short\"\n");
    char *key_files[] = {NULL, test_format("missing.key"), test_format("bad.key")};
    const subscriber_config_t config = {.connection = endpoint->id, .topic = slice_of("topic:t"), .settings = settings};
    for (size_t i = 0; i < COUNT_OF(key_files); i++) {
        settings->key_file = key_files[i];
        subscriber_t *subscriber = NULL;
        assert_err(subscriber_new(endpoint->reactor, endpoint->home, &config, &subscriber), ZJMS_ECONFIG);
        outgoing_t message = endpoint_message(endpoint, "topic:t", 8);
        assert_err(publish_by(endpoint->publisher, &message, 0), ZJMS_ECONFIG);
        assert_contains(zjms_error_detail(), "key_file");
    }
}

static void note_released(void *user, uint64_t released)
{
    *(uint64_t *)user = released;
}

static void ignore_readiness(void *user)
{
    (void)user;
}

/* Its publisher may have sent a whole window, of which a slow network has brought only this much. */
TEST(a_subscriber_shows_its_progress_when_little_of_a_window_has_arrived)
{
    enum { COUNT = 10 };
    endpoint = open_endpoint();
    uint64_t released = 0;
    subscriber_config_t config = {.on_slow = ZJMS_ON_SLOW_BLOCK,
                                  .stall_timeout_ms = HOUR_MS,
                                  .on_ready = ignore_readiness,
                                  .on_release = note_released,
                                  .user = &released};
    subscriber_t *subscriber;
    assert_ok(subscriber_new_relayed(endpoint->reactor, &config, slice_of(""), &subscriber));
    buffer_t message = {0}, frame = {0};
    pack_array(&message, 2);
    pack_uint(&message, ZJMS_BODY_TEXT);
    pack_text(&message, test_format("%*s", BODY_SIZE, ""));
    batch_t batch = endpoint_message(endpoint, "topic:t", 0).batch;
    batch.count = 1;
    batch.messages = buffer_slice(&message);
    topic_head_pack(&frame, &(topic_head_t){.verb = TOPIC_DATA});
    for (int i = 0; i < COUNT; i++)
        batch_pack(&frame, &batch);
    subscriber_take_relayed(subscriber, (gap_t){0}, buffer_slice(&frame), &(clock_gauge_t){0});

    ck_assert(subscriber_take(subscriber, &(arrival_t){0}));

    ENDPOINT_POLL(endpoint, released >= BODY_SIZE);
    subscriber_destroy(&subscriber);
    buffer_free(&message);
    buffer_free(&frame);
}
