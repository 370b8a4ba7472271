#include "dispatcher/net/router_state.h"

#include <czmq.h>
#include <sys/eventfd.h>

#include "base/pack.h"
#include "support/relay.h"
#include "support/wait.h"

#define ENDPOINT "ipc://router.sock"

enum { MOST_CLIENTS = 256, LARGE = 64 * 1024, MAX_FRAME_SIZE = 1024 * 1024 };

typedef struct {
    peer_t *peer;
    int pid;
    uint64_t commands;
    bool is_congested;
    bool has_left;
} seen_t;

static struct {
    router_t *router;
    int wake_fd;
    void *context;
    seen_t clients[MOST_CLIENTS];
    size_t count;
    size_t reply_size;
} rig;

static const char padding[MAX_FRAME_SIZE];

static void *on_connected(void *user __attribute__((unused)), peer_t *peer, int pid)
{
    ck_assert_uint_lt(rig.count, MOST_CLIENTS);
    rig.clients[rig.count] = (seen_t){.peer = peer, .pid = pid};
    return &rig.clients[rig.count++];
}

static void reply(peer_t *peer, size_t size)
{
    buffer_t *out = peer_send_buffer(peer);
    reply_pack(out, 1, 1);
    pack_bin(out, padding, size);
}

static void on_command(void *user __attribute__((unused)), peer_t *peer, void *client, command_t *command)
{
    seen_t *seen = client;
    if (seen->has_left || command->request != ++seen->commands)
        ck_abort_msg("command %d came out of turn", (int)command->request);
    if (rig.reply_size > 0)
        reply(peer, rig.reply_size);
}

static void on_congested(void *user __attribute__((unused)), void *client, bool congested)
{
    ((seen_t *)client)->is_congested = congested;
}

static void on_disconnected(void *user __attribute__((unused)), void *client)
{
    ((seen_t *)client)->has_left = true;
}

static void close_rig(void *unused __attribute__((unused)))
{
    zmq_ctx_term(rig.context);
    router_destroy(&rig.router);
    zsys_shutdown();
    close(rig.wake_fd);
}

static void open_rig_at(const char *endpoint, const curve_key_t *key, size_t reply_size)
{
    zsys_handler_set(NULL);
    zsys_set_io_threads(PORT_THREADS);
    rig.wake_fd = eventfd(0, EFD_NONBLOCK);
    rig.context = zmq_ctx_new();
    rig.reply_size = reply_size;
    router_handler_t handler = {NULL, on_connected, on_command, on_congested, on_disconnected};
    assert_ok(router_new(&(port_config_t){.endpoint = endpoint, .max_frame_size = MAX_FRAME_SIZE, .key = key},
                         rig.wake_fd, &handler, &rig.router));
    test_defer_last(close_rig, NULL);
}

static void open_rig(size_t reply_size)
{
    open_rig_at(ENDPOINT, NULL, reply_size);
}

static void turn(void)
{
    router_signal(rig.router, ROUTER_FRAMES);
    router_signal(rig.router, ROUTER_EVENTS);
    do {
        router_read(rig.router);
        router_flush(rig.router);
    } while (router_has_work(rig.router));
}

#define SERVE_UNTIL(condition) WAIT_UNTIL((turn(), (condition)))

/* It reads nothing unless asked to, and buffers next to nothing. */
static void *open_dealer(void *context, int linger_ms)
{
    void *dealer = zmq_socket(context, ZMQ_DEALER);
    zmq_setsockopt(dealer, ZMQ_LINGER, &linger_ms, sizeof linger_ms);
    zmq_setsockopt(dealer, ZMQ_RCVHWM, &(int){1}, sizeof(int));
    ck_assert_int_eq(zmq_connect(dealer, ENDPOINT), 0);
    return dealer;
}

static void send_commands(void *dealer, uint64_t first, uint64_t count)
{
    buffer_t frame = {0};
    for (uint64_t i = 0; i < count; i++)
        command_pack(&frame, VERB_SYNC, first + i, 0);
    ck_assert_int_ge(zmq_send(dealer, frame.data, frame.size, 0), 0);
    buffer_free(&frame);
}

static bool discard_frames(void *dealer)
{
    bool any = false;
    while (zmq_recv(dealer, NULL, 0, ZMQ_DONTWAIT) >= 0)
        any = true;
    return any;
}

/* Each peer is gone before the router has read any of it, and the next one gets its descriptor. */
TEST(a_peer_leaves_only_after_its_last_frame_even_when_descriptors_are_reused)
{
    enum { PEERS = 20, FRAMES = 100 };
    open_rig(0);
    for (int i = 0; i < PEERS; i++) {
        void *context = zmq_ctx_new(), *dealer = open_dealer(context, -1);
        for (uint64_t frame = 1; frame <= FRAMES; frame++)
            send_commands(dealer, frame, 1);
        zmq_close(dealer);
        zmq_ctx_term(context);
    }
    SERVE_UNTIL(rig.count == PEERS && router_peer_count(rig.router) == 0);
    for (int i = 0; i < PEERS; i++) {
        ck_assert_uint_eq(rig.clients[i].commands, FRAMES);
        ck_assert_int_eq(rig.clients[i].pid, getpid());
    }
}

/* libzmq's timing cannot be forced, so the test itself says that the peer has left. */
TEST(a_frame_that_comes_over_tcp_after_its_peer_has_left_makes_no_new_peer)
{
    curve_key_t key;
    assert_ok(curve_key_new(&key));
    int port;
    ck_assert_int_ge(port_reserve(&port), 0);
    const char *endpoint = test_format("tcp://127.0.0.1:%d", port);
    open_rig_at(endpoint, &key, 0);
    void *dealer = zmq_socket(rig.context, ZMQ_DEALER);
    zmq_setsockopt(dealer, ZMQ_LINGER, &(int){0}, sizeof(int));
    assert_ok(curve_dial(dealer, key.public_text, &key));
    ck_assert_int_eq(zmq_connect(dealer, endpoint), 0);
    send_commands(dealer, 1, 1);
    SERVE_UNTIL(rig.count == 1);
    peer_mark_leaving(rig.clients[0].peer);
    SERVE_UNTIL(rig.clients[0].has_left);

    send_commands(dealer, 1, 1);
    SERVE_UNTIL(rig.router->frames_read == 2);
    zmq_close(dealer);

    ck_assert_uint_eq(rig.count, 1);
}

TEST(a_living_peer_is_not_taken_for_the_last_holder_of_its_descriptor)
{
    open_rig(0);
    for (size_t i = 0; i < 50; i++) {
        void *dealer = open_dealer(rig.context, 0);
        send_commands(dealer, 1, 1);
        SERVE_UNTIL(rig.count == i + 1);
        send_commands(dealer, 2, 1);
        SERVE_UNTIL(rig.clients[i].commands == 2);
        ck_assert(!rig.clients[i].has_left);
        zmq_close(dealer);
    }
    SERVE_UNTIL(router_peer_count(rig.router) == 0);
}

TEST(a_peer_that_does_not_read_is_congested_until_it_does)
{
    open_rig(0);
    void *dealer = open_dealer(rig.context, 0);
    send_commands(dealer, 1, 1);
    SERVE_UNTIL(rig.count == 1);
    for (int frames = 0; !rig.clients[0].is_congested; frames++) {
        ck_assert_int_lt(frames, 200);
        reply(rig.clients[0].peer, LARGE);
        turn();
    }

    eventfd_t wakings;
    WAIT_UNTIL((discard_frames(dealer), eventfd_read(rig.wake_fd, &wakings) == 0));
    turn();
    ck_assert(!rig.clients[0].is_congested);
    zmq_close(dealer);
}

TEST(a_peer_that_asks_without_reading_is_cut_off_and_the_others_are_served)
{
    open_rig(LARGE);
    void *greedy = open_dealer(rig.context, 0);
    send_commands(greedy, 1, 100000);
    SERVE_UNTIL(rig.count == 1 && rig.clients[0].has_left);
    ck_assert_uint_lt(rig.clients[0].commands, 400);

    void *modest = open_dealer(rig.context, 0);
    send_commands(modest, 1, 1);
    SERVE_UNTIL(discard_frames(modest));
    zmq_close(greedy);
    zmq_close(modest);
}

TEST(nonsense_is_refused_and_the_peer_may_go_on)
{
    open_rig(0);
    void *dealer = open_dealer(rig.context, 0);
    zmq_send(dealer, "", 0, ZMQ_SNDMORE);
    zmq_send(dealer, "\xdd\xff\xff\xff\xff", 5, 0);
    char bytes[256];
    int size;
    SERVE_UNTIL((size = zmq_recv(dealer, bytes, sizeof bytes, ZMQ_DONTWAIT)) > 0);
    scan_t frame = scan_of((slice_t){bytes, (size_t)size});
    command_t refusal;
    ck_assert(command_scan(&frame, &refusal));
    ck_assert_uint_eq(refusal.verb, VERB_REFUSED);
    ck_assert_uint_eq(scan_uint(&refusal.fields), ZJMS_EPROTOCOL);

    send_commands(dealer, 1, 3);
    SERVE_UNTIL(rig.clients[0].commands == 3);
    zmq_close(dealer);
}

TEST(a_paused_router_keeps_frames_and_their_dead_sender)
{
    open_rig(0);
    void *context = zmq_ctx_new(), *dealer = open_dealer(context, -1);
    send_commands(dealer, 1, 1);
    SERVE_UNTIL(rig.count == 1);
    router_pause(rig.router, true);
    send_commands(dealer, 2, 1);
    zmq_close(dealer);
    zmq_ctx_term(context);
    turn();
    ck_assert(rig.clients[0].commands == 1 && !rig.clients[0].has_left);

    router_pause(rig.router, false);
    SERVE_UNTIL(rig.clients[0].has_left);
    ck_assert_uint_eq(rig.clients[0].commands, 2);
}

/* ZeroMQ closes sockets in the background, and a dispatcher's next incarnation does not wait for it. */
TEST(a_port_and_the_check_of_keys_can_start_again_at_once)
{
    int port;
    curve_key_t key;
    ck_assert_int_ge(port_reserve(&port), 0);
    assert_ok(curve_key_new(&key));
    port_config_t config = {
        .endpoint = test_format("tcp://127.0.0.1:%d", port), .max_frame_size = MAX_FRAME_SIZE, .key = &key};
    zsys_handler_set(NULL);
    zsys_set_io_threads(PORT_THREADS);
    zsys_set_io_threads(PORT_THREADS);
    for (int i = 0; i < 100; i++) {
        zap_t *zap;
        assert_ok(zap_start(zsys_init(), &zap));
        zap_stop(&zap);
    }
    for (int i = 0; i < 10; i++) {
        port_t listener;
        assert_ok(port_open(&listener, &config));
        port_close(&listener);
    }
    zsys_shutdown();
}
