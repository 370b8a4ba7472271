/*
 * zjms, through its public API and its tools: a new message for each send, and consumers that auto-acknowledge
 * unless the load says otherwise.
 */
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <zjms.h>

#include "bench/peer.h"
#include "bench/peer_cpp.h"
#include "bench/timing.h"

/* Across hosts, consumers and their queue are on the far one. */
#define NEAR "near"
#define FAR "far"
#define KEY_FILE "group.key"
#define SELECTOR "region = 'EMEA' AND quantity > 0 AND price < 1000.5"

static const char ON_NEAR[] = "ZJMS_HOME=" NEAR;
static const char ON_FAR[] = "ZJMS_HOME=" FAR;

enum { RETRY_NS = 10 * NS_PER_MS, HOUR_MS = 3600000, LONGEST_DELAY_MS = 100, VARIED_QUEUES = 10, RANGE_WIDTH = 100 };

#define must(call) ((call) == ZJMS_OK ? (void)0 : role_fail("%s: %s", #call, zjms_error_detail()))

typedef struct {
    zjms_connection_t *connection;
    zjms_session_t *session;
} client_t;

typedef struct {
    role_t *role;
    sem_t finished;
} listening_t;

static bool needs_dispatcher(const load_t *load)
{
    return load->queue || load->disturbed || load->across_hosts || load->keeps_last_values;
}

static bool configure_host(const venue_t *venue, const char *host, int port, int peer_port)
{
    char file[64];
    snprintf(file, sizeof file, "%s/zjms.conf", host);
    return venue_run(venue, (const char *[]){"mkdir", "-m", "700", host, NULL}) &&
           venue_write(venue, file,
                       "host = %s\nlisten = tcp://127.0.0.1:%d\npeers = tcp://127.0.0.1:%d\nkey_file = %s/" KEY_FILE
                       "\n",
                       host, port, peer_port, venue->folder);
}

static bool start_far_host(venue_t *venue)
{
    return venue_run(venue, (const char *[]){"zjms-admin", "keygen", KEY_FILE, NULL}) &&
           configure_host(venue, NEAR, venue->ports[0], venue->ports[1]) &&
           configure_host(venue, FAR, venue->ports[1], venue->ports[0]) &&
           venue_serve(venue, (const char *[]){ON_FAR, "zjms-dispatcher", NULL});
}

static bool start(venue_t *venue, const load_t *load)
{
    const char *command[] = {"ZJMS_MAX_MEMORY=64MiB", ON_NEAR, "zjms-dispatcher", NULL};
    if (!needs_dispatcher(load))
        return true;
    if (load->keeps_last_values)
        return venue_serve(venue, (const char *[]){"ZJMS_LAST_VALUE_KEY=symbol", ON_NEAR, "zjms-dispatcher", NULL});
    return (!load->across_hosts || start_far_host(venue)) &&
           venue_serve(venue, load->backlog && !load->keeps_server ? command : command + 1);
}

static client_t open_client(const char *home, zjms_session_mode_t mode)
{
    client_t client;
    zjms_factory_t *factory = NULL;
    setenv("ZJMS_HOME", home, true);
    must(zjms_factory_new(NULL, &factory));
    must(zjms_connection_new(factory, &client.connection));
    must(zjms_session_new(client.connection, mode, &client.session));
    zjms_factory_destroy(&factory);
    return client;
}

/* The process ends soon after, so what these make is never destroyed. */
static zjms_destination_t *destination_of(const role_t *role, bool is_queue, const char *purpose, int lane)
{
    char text[128];
    zjms_destination_t *destination = NULL;
    snprintf(text, sizeof text, "%s:%s.%s%d", is_queue ? "queue" : "topic", role->name, purpose, lane);
    must(zjms_destination_new(text, &destination));
    return destination;
}

static zjms_destination_t *lane_of(const role_t *role, int lane)
{
    return destination_of(role, role->load->queue, "lane", role->load->lanes_by_selector ? 0 : lane);
}

static zjms_destination_t *replies_of(const role_t *role)
{
    return destination_of(role, role->load->queue, "replies", 0);
}

static zjms_producer_t *open_producer(client_t client, const zjms_destination_t *destination, sending_t sending)
{
    zjms_producer_t *producer = NULL;
    must(zjms_producer_new(client.session, destination, &producer));
    if (sending == SEND_NON_PERSISTENT)
        must(zjms_producer_set_delivery_mode(producer, ZJMS_NON_PERSISTENT));
    return producer;
}

static zjms_consumer_t *open_consumer(client_t client, const zjms_destination_t *destination, const char *selector)
{
    zjms_consumer_t *consumer = NULL;
    must(zjms_consumer_new(client.session, destination, selector, &consumer));
    return consumer;
}

static void send_bytes(zjms_producer_t *producer, const void *body, size_t size)
{
    zjms_message_t *message = NULL;
    must(zjms_message_new_bytes(body, size, &message));
    must(zjms_producer_send(producer, message));
    zjms_message_destroy(&message);
}

/* Waits for the socket, as the other probes wait for their port, rather than inside the library. */
static bool probe(role_t *role)
{
    if (!needs_dispatcher(role->load))
        return true;
    if (access(NEAR "/dispatcher.sock", F_OK) != 0)
        return false;
    client_t client = open_client(NEAR, ZJMS_AUTO_ACKNOWLEDGE);
    zjms_destination_t *queue = destination_of(role, true, "probe", 0);
    zjms_consumer_t *consumer = open_consumer(client, queue, NULL);
    zjms_message_t *message = NULL;
    must(zjms_connection_start(client.connection));
    send_bytes(open_producer(client, queue, SEND_NON_PERSISTENT), role->body, role->load->body_size);
    must(zjms_consumer_receive(consumer, ZJMS_FOREVER, &message));
    return true;
}

/* The hosts have met once a name that was bound on one resolves on the other. */
static void prepare(role_t *role)
{
    if (!role->load->across_hosts)
        return;
    const char *queue = zjms_destination_text(destination_of(role, true, "lane", 0));
    const char *create[] = {ON_FAR, "zjms-admin", "queue", "create", queue, NULL};
    const char *bind[] = {ON_FAR, "zjms-admin", "bind", role->name, queue, NULL};
    const char *look_up[] = {ON_NEAR, "zjms-admin", "lookup", role->name, NULL};
    while (access(FAR "/dispatcher.sock", F_OK) != 0)
        sleep_ns(RETRY_NS);
    require(venue_run(role->venue, create) && venue_run(role->venue, bind));
    while (!venue_run(role->venue, look_up))
        sleep_ns(RETRY_NS);
}

static void disturb(role_t *role)
{
    client_t client = open_client(NEAR, ZJMS_AUTO_ACKNOWLEDGE);
    zjms_producer_t *producer = open_producer(client, destination_of(role, true, "disturbance", 0), SEND_SYNCHRONOUS);
    while (!role_is_stopping(role)) {
        int64_t started_ns = now_ns();
        send_bytes(producer, role->body, role->load->body_size);
        if (!role->load->keeps_server)
            continue;
        role_record(role, now_ns() - started_ns);
        sleep_ns(RETRY_NS);
    }
    must(zjms_connection_close(client.connection));
}

static void on_completion(zjms_message_t *message, zjms_err_t err, const char *detail, void *user)
{
    (void)message, (void)user;
    if (err != ZJMS_OK)
        role_fail("an asynchronous send failed: %s", detail);
}

typedef struct {
    char text[8];
} symbol_t;

/* The step is a prime, so every key has its turn before any has another. */
static symbol_t symbol_of(const role_t *role)
{
    symbol_t symbol = {""};
    uint32_t key = (uint32_t)(role->count * 7919 % (uint64_t)role->load->keys);
    for (size_t i = 0; i < 4; i++, key /= 26)
        symbol.text[i] = (char)('A' + key % 26);
    return symbol;
}

static zjms_message_t *new_message(const role_t *role)
{
    zjms_message_t *message = NULL;
    must(zjms_message_new_bytes(role->body, role->load->body_size, &message));
    if (role->load->selector) {
        must(zjms_message_set_property(message, "region", zjms_string("EMEA")));
        must(zjms_message_set_property(message, "quantity", zjms_int((int32_t)(role->count % 1000) + 1)));
        must(zjms_message_set_property(message, "price", zjms_double(99.5)));
    }
    if (role->load->keys)
        must(zjms_message_set_property(message, "symbol", zjms_string(symbol_of(role).text)));
    if (role->load->by_range)
        must(zjms_message_set_property(
            message, "price", zjms_int(role->lane * RANGE_WIDTH + (int)(role->clock_anchor.sequence % RANGE_WIDTH))));
    else if (role->load->lanes_by_selector)
        must(zjms_message_set_property(message, "lane", zjms_int(role->lane)));
    return message;
}

static void vary(const role_t *role, zjms_producer_t *producer, zjms_message_t *message)
{
    int64_t scattered = (int64_t)(role->count * UINT64_C(0x9e3779b97f4a7c15) >> 33);
    int turn = (int)role->count;
    char text[DEFAULT_BODY_SIZE];
    switch (role->load->varies) {
    case VARY_LIFETIME:
        must(zjms_producer_set_time_to_live(producer, HOUR_MS + scattered % HOUR_MS));
        break;
    case VARY_SIZE:
        snprintf(text, sizeof text, "%*s", (int)(scattered % (DEFAULT_BODY_SIZE - 1)), "");
        must(zjms_message_set_property(message, "padding", zjms_string(text)));
        break;
    case VARY_TWO_GROUPS:
    case VARY_MANY_GROUPS:
        snprintf(text, sizeof text, "g%d", role->load->varies == VARY_TWO_GROUPS ? turn % 2 : turn);
        must(zjms_message_set_property(message, "JMSXGroupID", zjms_string(text)));
        break;
    case VARY_PERSISTENCE:
        must(zjms_producer_set_delivery_mode(producer, turn % 2 ? ZJMS_PERSISTENT : ZJMS_NON_PERSISTENT));
        break;
    case VARY_DELAY:
        must(zjms_producer_set_delivery_delay(producer, 1 + scattered % LONGEST_DELAY_MS));
        break;
    case VARY_PRIORITY:
        must(zjms_producer_set_priority(producer, turn % 10));
        break;
    case VARY_SELECTED:
        must(zjms_message_set_property(message, "part", zjms_int(turn % 2)));
        break;
    default:
        break;
    }
}

static int queue_count(const load_t *load)
{
    return load->varies == VARY_DESTINATION ? VARIED_QUEUES : load->lanes;
}

static void stream(role_t *role, client_t client, zjms_producer_t **producers)
{
    sending_t sending = role->load->sending;
    while (role_next(role)) {
        zjms_message_t *message = new_message(role);
        bool takes_turns = role->load->varies == VARY_DESTINATION;
        zjms_producer_t *producer = producers[takes_turns ? (int)(role->count % VARIED_QUEUES) : role->lane];
        vary(role, producer, message);
        if (sending == SEND_PIPELINED)
            must(zjms_producer_send_async(producer, message, on_completion, NULL));
        else
            must(zjms_producer_send(producer, message));
        zjms_message_destroy(&message);
        if (sending == SEND_TRANSACTED && (role->count % TRANSACTION_SIZE == 0 || role->clock_anchor.is_last))
            must(zjms_session_commit(client.session));
    }
}

static zjms_value_t body_of(const zjms_message_t *message)
{
    zjms_value_t body = {0};
    must(zjms_message_get_bytes(message, &body.data, &body.size));
    return body;
}

static void request(role_t *role, client_t client, zjms_producer_t *producer)
{
    zjms_consumer_t *replies = open_consumer(client, replies_of(role), NULL);
    must(zjms_connection_start(client.connection));
    while (role_next(role)) {
        zjms_message_t *reply = NULL;
        send_bytes(producer, role->body, role->load->body_size);
        must(zjms_consumer_receive(replies, ZJMS_FOREVER, &reply));
        zjms_value_t body = body_of(reply);
        role_take_reply(role, body.data, body.size);
        zjms_message_destroy(&reply);
    }
}

static void time_newcomer(role_t *role)
{
    role->board->probe.first_ns = now_ns();
    client_t client = open_client(NEAR, ZJMS_AUTO_ACKNOWLEDGE);
    zjms_consumer_t *consumer = open_consumer(client, lane_of(role, 0), NULL);
    must(zjms_connection_start(client.connection));
    uint64_t count = 0;
    for (zjms_message_t *value; zjms_consumer_try_receive(consumer, &value) == ZJMS_OK; count++)
        zjms_message_destroy(&value);
    role->board->probe.last_ns = now_ns();
    require(count == (uint64_t)role->load->keys || count == role->count);
    must(zjms_connection_close(client.connection));
    require(venue_run(role->venue, (const char *[]){ON_NEAR, "zjms-admin", "topic", "clear", ">", NULL}));
}

static void produce(role_t *role)
{
    const load_t *load = role->load;
    client_t client =
        open_client(NEAR, load->sending == SEND_TRANSACTED ? ZJMS_SESSION_TRANSACTED : ZJMS_AUTO_ACKNOWLEDGE);
    zjms_producer_t **producers = calloc((size_t)queue_count(load), sizeof(zjms_producer_t *));
    require(producers);
    for (int i = 0; i < queue_count(load); i++)
        producers[i] =
            i > 0 && load->lanes_by_selector ? producers[0] : open_producer(client, lane_of(role, i), load->sending);
    if (load->round_trip)
        request(role, client, producers[0]);
    else
        stream(role, client, producers);
    role->tally->last_ns = now_ns();
    must(zjms_connection_close(client.connection));
    free(producers);
    if (load->keeps_last_values)
        time_newcomer(role);
}

static void receive_from_one(role_t *role, client_t client)
{
    const load_t *load = role->load;
    zjms_consumer_t *consumer = open_consumer(client, lane_of(role, 0), load->selector ? SELECTOR : NULL);
    zjms_producer_t *replies = load->round_trip ? open_producer(client, replies_of(role), load->sending) : NULL;
    must(zjms_connection_start(client.connection));
    role_ready(role);
    for (bool more = true; more;) {
        zjms_message_t *message = NULL;
        must(zjms_consumer_receive(consumer, ZJMS_FOREVER, &message));
        zjms_value_t body = body_of(message);
        more = role_take(role, body.data, body.size);
        if (replies)
            send_bytes(replies, body.data, body.size);
        zjms_message_destroy(&message);
    }
}

static void receive_and_hold(role_t *role, client_t client)
{
    size_t window = role->load->held;
    zjms_consumer_t *consumer = open_consumer(client, lane_of(role, 0), NULL);
    zjms_message_t **held = calloc(window, sizeof(zjms_message_t *));
    require(held);
    must(zjms_connection_start(client.connection));
    role_ready(role);
    uint64_t random = 1;
    for (bool more = true; more;) {
        random = random * UINT64_C(6364136223846793005) + 1;
        zjms_message_t **place = &held[role->count < window ? role->count : (random >> 32) * window >> 32];
        if (*place)
            must(zjms_message_acknowledge(*place));
        zjms_message_destroy(place);
        must(zjms_consumer_receive(consumer, ZJMS_FOREVER, place));
        zjms_value_t body = body_of(*place);
        more = role_take(role, body.data, body.size);
    }
    must(zjms_session_acknowledge(client.session));
    free((void *)held);
}

/* Ranges are written in several ways. */
static zjms_consumer_t *open_lane(const role_t *role, client_t client, int lane)
{
    char selector[64];
    int low = lane * RANGE_WIDTH, end = low + RANGE_WIDTH;
    if (!role->load->by_range)
        snprintf(selector, sizeof selector, "lane = %d", lane);
    else if (lane % 3 == 0)
        snprintf(selector, sizeof selector, "price BETWEEN %d AND %d", low, end - 1);
    else if (lane % 3 == 1)
        snprintf(selector, sizeof selector, "price >= %d AND price < %d", low, end);
    else
        snprintf(selector, sizeof selector, "%d.0 > price AND %d.0 <= price", end, low);
    return open_consumer(client, lane_of(role, lane), role->load->lanes_by_selector ? selector : NULL);
}

/* One queue or selector after another, each with an equal share. */
static void receive_in_parts(role_t *role, client_t client)
{
    bool selects = role->load->varies == VARY_SELECTED;
    int parts = role->load->one_by_one ? role->load->lanes : selects ? 2 : VARIED_QUEUES;
    must(zjms_connection_start(client.connection));
    role_ready(role);
    for (int part = 0; part < parts; part++) {
        char selector[32];
        snprintf(selector, sizeof selector, "part = %d", part);
        zjms_consumer_t *consumer = role->load->one_by_one ? open_lane(role, client, part)
                                                           : open_consumer(client, lane_of(role, selects ? 0 : part),
                                                                           selects ? selector : NULL);
        for (uint64_t left = role->load->backlog / (uint64_t)parts; left > 0; left--) {
            zjms_message_t *message = NULL;
            must(zjms_consumer_receive(consumer, ZJMS_FOREVER, &message));
            zjms_value_t body = body_of(message);
            role_take(role, body.data, body.size);
            zjms_message_destroy(&message);
        }
    }
}

static zjms_err_t on_message(zjms_message_t *message, void *user)
{
    listening_t *listening = user;
    zjms_value_t body = body_of(message);
    if (!role_take(listening->role, body.data, body.size))
        sem_post(&listening->finished);
    return ZJMS_OK;
}

static void listen_to_lanes(role_t *role, client_t client)
{
    static listening_t listening;
    listening.role = role;
    sem_init(&listening.finished, 0, 0);
    for (int i = 0; i < role->load->lanes; i++)
        must(zjms_consumer_set_listener(open_lane(role, client, i), on_message, &listening));
    must(zjms_connection_start(client.connection));
    role_ready(role);
    sem_wait(&listening.finished);
}

static void consume(role_t *role)
{
    client_t client = open_client(role->load->across_hosts ? FAR : NEAR,
                                  role->load->held ? ZJMS_INDIVIDUAL_ACKNOWLEDGE : ZJMS_AUTO_ACKNOWLEDGE);
    if (role->load->held)
        receive_and_hold(role, client);
    else if (role->load->one_by_one || role->load->varies == VARY_DESTINATION || role->load->varies == VARY_SELECTED)
        receive_in_parts(role, client);
    else
        (role->load->lanes > 1 ? listen_to_lanes : receive_from_one)(role, client);
    must(zjms_connection_close(client.connection));
}

static void produce_in_cpp(role_t *role)
{
    setenv("ZJMS_HOME", NEAR, true);
    cpp_produce(role, zjms_destination_text(lane_of(role, 0)), role->body, role->load->body_size, role->load->selector);
}

static void consume_in_cpp(role_t *role)
{
    setenv("ZJMS_HOME", NEAR, true);
    cpp_consume(role, zjms_destination_text(lane_of(role, 0)), role->load->selector ? SELECTOR : NULL);
}

const peer_t zjms_peers[] = {
    {.name = "zjms",
     .syncs = true,
     .start = start,
     .probe = probe,
     .prepare = prepare,
     .disturb = disturb,
     .produce = produce,
     .consume = consume},
    {.name = "zjms-c++", .start = start, .probe = probe, .produce = produce_in_cpp, .consume = consume_in_cpp},
    {0},
};
