/*
 * Bare libzmq: XPUB to SUB for topics, two DEALERs for their round trip, and a ROUTER/DEALER zmq_proxy for queues.
 * For persistent sends the limit is a ROUTER that only syncs what has come to a log, and confirms it.
 * High-water marks are off, so that it drops nothing; the benchmark's brake bounds its memory.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zmq.h>

#include "bench/log_file.h"
#include "bench/peer.h"

enum { FRONT, BACK };
enum { ACKNOWLEDGE_EVERY = 100, UNACKNOWLEDGED_MOST = 10000, RECONNECT_MS = 5, KEY_SIZE = 41 };

#define KEY_FILE "curve.key"

static void *context;

static void set_option(void *socket, int option, int value)
{
    require(zmq_setsockopt(socket, option, &value, sizeof value) == 0);
}

static void make_key(role_t *role)
{
    char public_key[KEY_SIZE];
    char secret_key[KEY_SIZE];
    if (role->load->across_hosts)
        require(zmq_curve_keypair(public_key, secret_key) == 0 && venue_write(role->venue, KEY_FILE, "%s", secret_key));
}

static void encrypt_link(void *socket, bool is_server)
{
    char public_key[KEY_SIZE];
    char secret_key[KEY_SIZE];
    FILE *file = fopen(KEY_FILE, "re");
    require(file && fgets(secret_key, KEY_SIZE, file) && zmq_curve_public(public_key, secret_key) == 0);
    fclose(file);
    require(zmq_setsockopt(socket, ZMQ_CURVE_SECRETKEY, secret_key, KEY_SIZE) == 0);
    if (is_server) {
        set_option(socket, ZMQ_CURVE_SERVER, true);
    } else {
        require(zmq_setsockopt(socket, ZMQ_CURVE_PUBLICKEY, public_key, KEY_SIZE) == 0);
        require(zmq_setsockopt(socket, ZMQ_CURVE_SERVERKEY, public_key, KEY_SIZE) == 0);
    }
}

static void *open_socket(const role_t *role, int type, int side, bool binds)
{
    char endpoint[64];
    if (!context)
        context = zmq_ctx_new();
    void *socket = zmq_socket(context, type);
    set_option(socket, ZMQ_SNDHWM, 0);
    set_option(socket, ZMQ_RCVHWM, 0);
    set_option(socket, ZMQ_RECONNECT_IVL, RECONNECT_MS);
    if (type == ZMQ_XPUB)
        set_option(socket, ZMQ_XPUB_VERBOSE, true);
    if (role->load->across_hosts) {
        encrypt_link(socket, binds);
        snprintf(endpoint, sizeof endpoint, "tcp://127.0.0.1:%d", role->venue->ports[side]);
    } else {
        snprintf(endpoint, sizeof endpoint, "ipc://%s.%d", role->name, side);
    }
    require((binds ? zmq_bind(socket, endpoint) : zmq_connect(socket, endpoint)) == 0);
    return socket;
}

/* Waits until all is sent. */
static void close_socket(void *socket)
{
    zmq_close(socket);
    zmq_ctx_term(context);
}

static void send_body(void *socket, const role_t *role)
{
    require(zmq_send(socket, role->body, role->load->body_size, 0) >= 0);
}

static void publish(role_t *role, void *socket)
{
    char subscription;
    for (int i = 0; i < role->load->consumers; i++)
        require(zmq_recv(socket, &subscription, 1, 0) == 1);
    while (role_next(role))
        send_body(socket, role);
}

static void request(role_t *role, void *socket)
{
    while (role_next(role)) {
        send_body(socket, role);
        role_take_reply(role, role->body, (size_t)zmq_recv(socket, role->body, role->load->body_size, 0));
    }
}

static void enqueue(role_t *role, void *socket)
{
    uint64_t acknowledged = 0;
    while (role_next(role)) {
        send_body(socket, role);
        while (role->count - acknowledged >= UNACKNOWLEDGED_MOST)
            require(zmq_recv(socket, &acknowledged, sizeof acknowledged, 0) == sizeof acknowledged);
    }
    while (acknowledged < role->count)
        require(zmq_recv(socket, &acknowledged, sizeof acknowledged, 0) == sizeof acknowledged);
}

static void produce(role_t *role)
{
    const load_t *load = role->load;
    bool publishes = !load->queue && !load->round_trip;
    void *socket = open_socket(role, publishes ? ZMQ_XPUB : ZMQ_DEALER, FRONT, !load->queue);
    (publishes ? publish : load->round_trip ? request : enqueue)(role, socket);
    close_socket(socket);
}

static void consume(role_t *role)
{
    const load_t *load = role->load;
    bool subscribes = !load->queue && !load->round_trip;
    void *socket = open_socket(role, subscribes ? ZMQ_SUB : ZMQ_DEALER, load->queue ? BACK : FRONT, false);
    if (subscribes)
        require(zmq_setsockopt(socket, ZMQ_SUBSCRIBE, "", 0) == 0);
    role_ready(role);
    zmq_msg_t sender;
    zmq_msg_t message;
    zmq_msg_init(&sender);
    zmq_msg_init(&message);
    for (bool more = true; more;) {
        if (load->queue)
            require(zmq_msg_recv(&sender, socket, 0) >= 0);
        require(zmq_msg_recv(&message, socket, 0) >= 0);
        more = role_take(role, zmq_msg_data(&message), zmq_msg_size(&message));
        bool acknowledges = load->queue && (role->count % ACKNOWLEDGE_EVERY == 0 || !more);
        if (load->queue && (load->round_trip || acknowledges))
            require(zmq_msg_send(&sender, socket, ZMQ_SNDMORE) >= 0);
        if (load->round_trip)
            require(zmq_msg_send(&message, socket, 0) >= 0);
        else if (acknowledges)
            require(zmq_send(socket, &role->count, sizeof role->count, 0) >= 0);
    }
    close_socket(socket);
}

static void relay(role_t *role)
{
    void *front = open_socket(role, ZMQ_ROUTER, FRONT, true);
    zmq_proxy(front, open_socket(role, ZMQ_DEALER, BACK, true), NULL);
}

static void send_and_await_sync(role_t *role)
{
    void *socket = open_socket(role, ZMQ_DEALER, FRONT, false);
    role->allowed = UINT64_MAX; /* nobody consumes */
    while (role_next(role)) {
        send_body(socket, role);
        require(zmq_recv(socket, NULL, 0, 0) == 0);
    }
    close_socket(socket);
}

static void sync_and_confirm(role_t *role)
{
    size_t size = role->load->body_size;
    size_t most = (size_t)role->load->producers;
    void *socket = open_socket(role, ZMQ_ROUTER, FRONT, true);
    log_file_t log = log_file_open();
    zmq_msg_t *senders = calloc(most, sizeof *senders);
    char *bodies = calloc(most, size);
    require(senders && bodies);
    for (size_t i = 0; i < most; i++)
        zmq_msg_init(&senders[i]);
    for (;;) {
        size_t count = 0;
        while (count < most && zmq_msg_recv(&senders[count], socket, count > 0 ? ZMQ_DONTWAIT : 0) >= 0)
            require(zmq_recv(socket, bodies + size * count++, size, 0) == (int)size);
        log_file_append_and_sync(&log, bodies, count * size);
        for (size_t i = 0; i < count; i++)
            require(zmq_msg_send(&senders[i], socket, ZMQ_SNDMORE) >= 0 && zmq_send(socket, "", 0, 0) == 0);
    }
}

const peer_t zmq_peers[] = {
    {.name = "libzmq", .prepare = make_key, .produce = produce, .consume = consume},
    {.name = "zmq_proxy", .relay = relay, .produce = produce, .consume = consume},
    {.name = "zmq-log", .prepare = log_file_prepare, .relay = sync_and_confirm, .produce = send_and_await_sync},
    {0},
};
