/* The reactor, batches and the uplink, against a plain ROUTER that stands in for the dispatcher. */
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>
#include <zmq.h>

#include "base/numbers.h"
#include "link/io/frame_keeper.h"
#include "link/uplink/uplink.h"
#include "support/threads.h"
#include "unit/endpoint.h"

static endpoint_t *endpoint;

static void note_timer(void *word)
{
    note(word);
    endpoint_signal(endpoint);
}

TEST(timers_fire_in_the_order_due_unless_stopped)
{
    endpoint = open_endpoint();
    char words[][8] = {"late", "stopped", "early"};
    reactor_timer_t timers[COUNT_OF(words)];
    int64_t now_ms = clock_boot_ms();
    for (size_t i = 0; i < COUNT_OF(timers); i++) {
        timers[i] = (reactor_timer_t){.fire = note_timer, .user = words[i]};
        reactor_start_timer(endpoint->reactor, &timers[i], now_ms + 20 - 10 * (int64_t)i);
    }
    reactor_stop_timer(&timers[1]);
    ENDPOINT_AWAIT(endpoint, NULL, !reactor_timer_is_running(&timers[0]));
    ck_assert_str_eq(notes(), "early late");
    ck_assert_int_ge(clock_boot_ms(), now_ms + 20);
}

TEST(running_out_of_descriptors_is_an_error_that_says_what_to_do)
{
    endpoint = open_endpoint();
    struct rlimit limit;
    ck_assert_int_eq(getrlimit(RLIMIT_NOFILE, &limit), 0);
    ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &(struct rlimit){100, limit.rlim_max}), 0);
    const subscriber_config_t config = {.connection = endpoint->id, .topic = slice_of("topic:t")};
    subscriber_t *subscribers[100];
    size_t count = 0;
    zjms_err_t err;
    while ((err = subscriber_new(endpoint->reactor, endpoint->home, &config, &subscribers[count])) == ZJMS_OK)
        count++;
    assert_err(err, ZJMS_ERESOURCE);
    assert_contains(zjms_error_detail(), "ulimit -n");
    ck_assert_uint_gt(count, 0);
    while (count > 0)
        subscriber_destroy(&subscribers[--count]);
}

static buffer_t frames;
static int frame_count;

static void keep_frame(void *user, zmq_msg_t *frame)
{
    (void)user;
    buffer_append(&frames, zmq_msg_data(frame), zmq_msg_size(frame));
    frame_count++;
    endpoint_signal(endpoint);
}

static void add(frame_writer_t *writer, const outgoing_t *message)
{
    if (!frame_writer_continues(writer, &message->batch)) {
        frame_writer_bytes(writer);
        frame_writer_open_batch(writer, &message->batch);
    }
    frame_writer_add(writer, message);
}

/* The counts of the runs that were sent, each followed by a space. */
static const char *sent_batches(void)
{
    const char *counts = "";
    batch_t batch;
    for (scan_t scan = scan_of(buffer_slice(&frames)); scan_more(&scan);) {
        ck_assert(batch_scan(&scan, &batch));
        counts = test_format("%s%u ", counts, batch.count);
    }
    buffer_free(&frames);
    return counts;
}

TEST(a_lone_message_leaves_before_commit_returns)
{
    endpoint = open_endpoint();
    frame_writer_t writer;
    frame_writer_init(&writer, endpoint->reactor, keep_frame, NULL);
    for (int i = 1; i <= 3; i++) {
        outgoing_t message = endpoint_message(endpoint, "topic:t", 8);
        add(&writer, &message);
        assert_ok(frame_writer_commit(&writer));
        ck_assert_int_eq(frame_count, i);
        let_time_pass(1);
    }
    ck_assert_str_eq(sent_batches(), "1 1 1 ");
    frame_writer_discard(&writer);
}

TEST(held_messages_form_runs_by_envelope_and_leave_unaided)
{
    endpoint = open_endpoint();
    frame_writer_t writer;
    frame_writer_init(&writer, endpoint->reactor, keep_frame, NULL);
    for (int i = 0; i < 9; i++) {
        endpoint->sequence += i == 5;
        outgoing_t message = endpoint_message(endpoint, i < 3 ? "topic:a" : "topic:b", 8);
        message.batch.envelope.priority += i == 8;
        add(&writer, &message);
        assert_ok(frame_writer_hold(&writer));
    }
    ck_assert_int_eq(frame_count, 0);
    for (waiter_t waiter = waiter_start(); frame_count == 0; reactor_lock(endpoint->reactor)) {
        reactor_unlock(endpoint->reactor);
        ck_assert(waiter_pause(&waiter));
    }
    ck_assert_str_eq(sent_batches(), "3 2 3 1 ");
    frame_writer_discard(&writer);
}

TEST(a_run_ends_at_its_limit_and_a_wait_sends_it)
{
    endpoint = open_endpoint();
    frame_writer_t writer;
    frame_writer_init(&writer, endpoint->reactor, keep_frame, NULL);
    for (int i = 0; i <= BATCH_MAX_COUNT; i++) {
        outgoing_t message = endpoint_message(endpoint, "topic:t", 0);
        add(&writer, &message);
        frame_writer_hold(&writer);
    }
    ck_assert(!reactor_wait(endpoint->reactor, &endpoint->changed, NULL, 0));
    ck_assert_str_eq(sent_batches(), "4096 1 ");
    frame_writer_discard(&writer);
}

TEST(frames_grow_to_the_bulk_size_and_the_last_leaves_unaided)
{
    enum { BODY_SIZE = 1000, BULK_SIZE = 4 * BATCH_TARGET_SIZE };
    endpoint = open_endpoint();
    frame_writer_t writer;
    frame_writer_init(&writer, endpoint->reactor, keep_frame, NULL);
    writer.bulk_size = BULK_SIZE;
    for (int i = 0; i < 3; i++) {
        while (frames.size == 0) {
            outgoing_t message = endpoint_message(endpoint, "topic:t", BODY_SIZE);
            add(&writer, &message);
            assert_ok(frame_writer_hold(&writer));
        }
        ck_assert_uint_ge(frames.size, BULK_SIZE);
        ck_assert_uint_lt(frames.size, BULK_SIZE + 2 * (size_t)BODY_SIZE);
        buffer_free(&frames);
    }

    outgoing_t last = endpoint_message(endpoint, "topic:t", BODY_SIZE);
    add(&writer, &last);
    assert_ok(frame_writer_hold(&writer));
    for (waiter_t waiter = waiter_start(); frames.size == 0; reactor_lock(endpoint->reactor)) {
        reactor_unlock(endpoint->reactor);
        ck_assert(waiter_pause(&waiter));
    }
    ck_assert_str_eq(sent_batches(), "1 ");
    frame_writer_discard(&writer);
}

static void note_freed(void *data, void *word)
{
    (void)data;
    note_timer(word);
}

TEST(a_keeper_holds_only_the_highest_large_frame_and_only_until_the_stream_pauses)
{
    enum { SIZE = 32 << 10 };
    static char heap[4][SIZE];
    struct {
        char word[8];
        char *data;
        size_t size;
    } offered[] = {{"middle", heap[1], SIZE}, {"high", heap[2], SIZE}, {"low", heap[0], SIZE}, {"small", heap[3], 100}};
    endpoint = open_endpoint();
    frame_keeper_t keeper;
    frame_keeper_init(&keeper, endpoint->reactor);
    for (size_t i = 0; i < COUNT_OF(offered); i++) {
        zmq_msg_t frame;
        ck_assert_int_eq(zmq_msg_init_data(&frame, offered[i].data, offered[i].size, note_freed, offered[i].word), 0);
        frame_keeper_offer(&keeper, &frame);
        zmq_msg_close(&frame);
    }
    ck_assert_str_eq(notes(), "middle low small");
    ENDPOINT_AWAIT(endpoint, NULL, !reactor_timer_is_running(&keeper.period));
    ck_assert_str_eq(notes(), "middle low small high");
    frame_keeper_free(&keeper);
}

TEST(running_out_of_memory_undoes_only_what_was_not_whole)
{
    endpoint = open_endpoint();
    frame_writer_t writer;
    frame_writer_init(&writer, endpoint->reactor, keep_frame, NULL);
    outgoing_t message = endpoint_message(endpoint, "topic:t", 8);
    add(&writer, &message);
    assert_ok(frame_writer_hold(&writer));
    message = endpoint_message(endpoint, "topic:t", 8);
    writer.bytes.failed = true;
    add(&writer, &message);
    assert_err(frame_writer_flush(&writer), ZJMS_ENOMEM);
    ck_assert_str_eq(sent_batches(), "1 ");
    frame_writer_discard(&writer);
}

typedef struct {
    home_lock_t *lock;
    void *context;
    void *router;
    char peer[8];
    size_t peer_size;
} stand_in_t;

static stand_in_t start_stand_in(void)
{
    stand_in_t self = {.context = zmq_ctx_new()};
    char address[HOME_ENDPOINT_SIZE];
    home_endpoint(endpoint->home, HOME_DISPATCHER_SOCKET, address);
    assert_ok(lock_dispatcher(endpoint->home, &self.lock));
    self.router = zmq_socket(self.context, ZMQ_ROUTER);
    ck_assert_int_eq(zmq_setsockopt(self.router, ZMQ_RCVTIMEO, &(int){WAIT_LIMIT_MS}, sizeof(int)), 0);
    ck_assert_int_eq(zmq_bind(self.router, address), 0);
    return self;
}

static void stop_stand_in(stand_in_t *self)
{
    zmq_close(self->router);
    zmq_ctx_term(self->context);
    lock_release(&self->lock);
}

static void stand_in_expect(stand_in_t *self, const char *text)
{
    char received[16] = "";
    int size = zmq_recv(self->router, self->peer, sizeof self->peer, 0);
    ck_assert_int_gt(size, 0);
    self->peer_size = (size_t)size;
    zmq_recv(self->router, received, sizeof received - 1, 0);
    ck_assert_str_eq(received, text);
}

static void stand_in_send(stand_in_t *self, const char *text)
{
    zmq_send(self->router, self->peer, self->peer_size, ZMQ_SNDMORE);
    zmq_send(self->router, text, strlen(text), 0);
}

static uplink_t *uplink;

static void send_text(const char *text)
{
    buffer_append(frame_writer_bytes(uplink_writer(uplink)), text, strlen(text));
    frame_writer_flush(uplink_writer(uplink));
}

static void on_up(void *user)
{
    send_text("hello");
    note("up");
    endpoint_signal(user);
}

static void on_frame(void *user, slice_t frame, block_t *block)
{
    (void)block;
    char word[16] = "";
    memcpy(word, frame.data, MIN(frame.size, sizeof word - 1));
    note(word);
    endpoint_signal(user);
}

static void on_down(void *user)
{
    note("down");
    endpoint_signal(user);
}

static void open_uplink(void)
{
    static const uplink_handlers_t handlers = {.on_up = on_up, .on_frame = on_frame, .on_down = on_down};
    endpoint = open_endpoint();
    assert_ok(uplink_new(endpoint->reactor, endpoint->home, NULL, &handlers, endpoint, &uplink));
}

static void await_notes(const char *words)
{
    ENDPOINT_AWAIT(endpoint, uplink_socket(uplink), strcmp(notes(), words) == 0);
}

TEST(the_uplink_waits_for_a_dispatcher_and_starts_afresh_with_the_next)
{
    open_uplink();
    stand_in_t first = start_stand_in();
    await_notes("up");
    stand_in_expect(&first, "hello");
    stand_in_send(&first, "last");
    stop_stand_in(&first);
    send_text("stale");
    stand_in_t second = start_stand_in();

    await_notes("up last down up");
    stand_in_expect(&second, "hello");
    uplink_destroy(&uplink);
    stop_stand_in(&second);
}

TEST(the_service_thread_reads_a_socket_that_its_waiter_has_left)
{
    open_uplink();
    stand_in_t stand_in = start_stand_in();
    await_notes("up");
    stand_in_expect(&stand_in, "hello");
    stand_in_send(&stand_in, "waited");
    await_notes("up waited");
    reactor_unlock(endpoint->reactor);

    stand_in_send(&stand_in, "served");
    expect_notes("up waited served");

    reactor_lock(endpoint->reactor);
    uplink_destroy(&uplink);
    stop_stand_in(&stand_in);
}

static zjms_err_t wait_while_there_is_an_uplink(void *waiting)
{
    condition_t never_signalled = {0};
    reactor_lock(endpoint->reactor);
    ++*(int *)waiting;
    endpoint_signal(endpoint);
    while (uplink)
        reactor_wait(endpoint->reactor, &never_signalled, uplink_socket(uplink), NEVER);
    reactor_unlock(endpoint->reactor);
    return ZJMS_OK;
}

TEST(others_may_send_on_a_socket_and_close_it_while_threads_wait_on_it)
{
    open_uplink();
    stand_in_t stand_in = start_stand_in();
    await_notes("up");
    int waiting = 0;
    task_t *tasks[3];
    for (size_t i = 0; i < COUNT_OF(tasks); i++)
        tasks[i] = task_start(wait_while_there_is_an_uplink, &waiting);
    ENDPOINT_AWAIT(endpoint, NULL, waiting == COUNT_OF(tasks));

    send_text("ping");
    stand_in_expect(&stand_in, "hello");
    stand_in_expect(&stand_in, "ping");
    stand_in_send(&stand_in, "pong");
    await_notes("up pong");
    uplink_destroy(&uplink);

    reactor_unlock(endpoint->reactor);
    for (size_t i = 0; i < COUNT_OF(tasks); i++)
        assert_ok(task_finish(tasks[i]));
    reactor_lock(endpoint->reactor);
    stop_stand_in(&stand_in);
}
