/* zjms's network clients: the same programs as the local ones, given a user's settings file, and a crowd of clients. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <zjms.h>

#include "bench/peer.h"
#include "bench/timing.h"

#define HOME "near"
#define USER "bench"
#define USER_FILE "user.conf"

#define must(call) ((call) == ZJMS_OK ? (void)0 : role_fail("%s: %s", #call, zjms_error_detail()))

typedef struct {
    zjms_connection_t *connection;
    zjms_consumer_t *consumer;
    zjms_producer_t *producer;
} client_t;

static bool start(venue_t *venue, const load_t *load)
{
    (void)load;
    char listen[64];
    snprintf(listen, sizeof listen, "ZJMS_CLIENT_LISTEN=tcp://127.0.0.1:%d", venue->ports[0]);
    return venue_serve(venue, (const char *[]){listen, "ZJMS_HOME=" HOME, "zjms-dispatcher", NULL});
}

static void grant(const role_t *role, const char *right)
{
    const char *pattern = role->load->queue ? "queue:>" : "topic:>";
    require(venue_run(role->venue, (const char *[]){"zjms-admin", "user", "grant", USER, right, pattern, NULL}));
}

static bool probe(role_t *role)
{
    if (access(HOME "/dispatcher.sock", F_OK) != 0)
        return false;
    setenv("ZJMS_HOME", HOME, true);
    require(venue_run(role->venue, (const char *[]){"zjms-admin", "user", "add", USER, "--out", USER_FILE, NULL}));
    grant(role, "send");
    grant(role, "receive");
    return true;
}

static zjms_destination_t *destination_of(const role_t *role, int client)
{
    char text[128];
    zjms_destination_t *destination = NULL;
    snprintf(text, sizeof text, "%s:%s.p%d.c%d", role->load->queue ? "queue" : "topic", role->name, role->index,
             client);
    must(zjms_destination_new(text, &destination));
    return destination;
}

/* The clients of a process form a ring, in which each has a destination of its own and sends to the next one's. */
static client_t open_client(const role_t *role, zjms_factory_t *factory, int index, int count)
{
    client_t client;
    zjms_session_t *session = NULL;
    zjms_destination_t *own = destination_of(role, index), *next = destination_of(role, (index + 1) % count);
    must(zjms_connection_new(factory, &client.connection));
    must(zjms_session_new(client.connection, ZJMS_AUTO_ACKNOWLEDGE, &session));
    must(zjms_consumer_new(session, own, NULL, &client.consumer));
    must(zjms_producer_new(session, next, &client.producer));
    if (role->load->sending == SEND_NON_PERSISTENT)
        must(zjms_producer_set_delivery_mode(client.producer, ZJMS_NON_PERSISTENT));
    must(zjms_connection_start(client.connection));
    zjms_destination_destroy(&own);
    zjms_destination_destroy(&next);
    return client;
}

static void send_number(role_t *role, client_t client, int number)
{
    zjms_message_t *message = NULL;
    memcpy(role->body, &number, sizeof number);
    must(zjms_message_new_bytes(role->body, role->load->body_size, &message));
    must(zjms_producer_send(client.producer, message));
    zjms_message_destroy(&message);
}

static void receive_number(role_t *role, client_t client, int number)
{
    zjms_message_t *message = NULL;
    zjms_value_t body = {0}, sender = {0};
    must(zjms_consumer_receive(client.consumer, ZJMS_FOREVER, &message));
    must(zjms_message_get_bytes(message, &body.data, &body.size));
    must(zjms_message_get_property(message, "JMSXUserID", ZJMS_STRING, &sender));
    require(body.size == role->load->body_size && memcmp(body.data, &number, sizeof number) == 0);
    require(sender.size == strlen(USER) && memcmp(sender.data, USER, sender.size) == 0);
    zjms_message_destroy(&message);
    role->tally->count++;
}

static void await_phase(const role_t *role, phase_t phase)
{
    while (role->board->phase < phase)
        sleep_ns(20 * NS_PER_MS);
}

/* Every client of every process is logged in before the first send, and stays until the last receive. */
static void run_crowd(role_t *role)
{
    int count = role->load->clients / role->load->consumers;
    client_t *clients = calloc((size_t)count, sizeof *clients);
    zjms_factory_t *factory = NULL;
    require(clients);
    must(zjms_factory_new(NULL, &factory));
    for (int i = 0; i < count; i++)
        clients[i] = open_client(role, factory, i, count);
    role_ready(role);
    await_phase(role, PHASE_MEASURING);
    for (int first = 0; first < count * MESSAGES_PER_CLIENT; first += count) {
        for (int i = 0; i < count; i++)
            send_number(role, clients[i], first + (i + 1) % count);
        for (int i = 0; i < count; i++)
            receive_number(role, clients[i], first + i);
    }
    await_phase(role, PHASE_STOPPING);
    for (int i = 0; i < count; i++)
        must(zjms_connection_close(clients[i].connection));
    free(clients);
}

static void produce(role_t *role)
{
    setenv("ZJMS_CONFIG", USER_FILE, true);
    zjms_peers->produce(role);
}

static void consume(role_t *role)
{
    setenv("ZJMS_CONFIG", USER_FILE, true);
    (role->load->clients ? run_crowd : zjms_peers->consume)(role);
}

const peer_t zjms_network_peers[] = {
    {.name = "zjms-tcp", .syncs = true, .start = start, .probe = probe, .produce = produce, .consume = consume},
    {0},
};
