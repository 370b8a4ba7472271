/* zjms with a topic whose many durable subscribers are away. At the end, one of them returns and checks every message.
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include <zjms.h>

#include "bench/peer.h"
#include "bench/timing.h"

#define HOME "home"
#define DATABASE HOME "/store/store.db"
#define must(call) ((call) == ZJMS_OK ? (void)0 : role_fail("%s: %s", #call, zjms_error_detail()))

typedef struct {
    zjms_connection_t *connection;
    zjms_session_t *session;
    zjms_destination_t *topic;
} client_t;

static bool start(venue_t *venue, const load_t *load)
{
    (void)load;
    return venue_serve(venue, (const char *[]){"ZJMS_HOME=" HOME, "zjms-dispatcher", NULL});
}

static bool probe(role_t *role)
{
    (void)role;
    return access(HOME "/dispatcher.sock", F_OK) == 0;
}

/* The process ends soon after, so what this makes is never destroyed. */
static client_t open_client(void)
{
    client_t client;
    zjms_factory_t *factory = NULL;
    setenv("ZJMS_HOME", HOME, true);
    must(zjms_factory_new(NULL, &factory));
    must(zjms_connection_new(factory, &client.connection));
    must(zjms_session_new(client.connection, ZJMS_AUTO_ACKNOWLEDGE, &client.session));
    must(zjms_destination_new("topic:news", &client.topic));
    return client;
}

static zjms_consumer_t *subscribe(client_t client, int index)
{
    char name[32];
    zjms_consumer_t *consumer = NULL;
    snprintf(name, sizeof name, "subscriber%d", index);
    must(zjms_consumer_new_shared_durable(client.session, client.topic, name, NULL, &consumer));
    return consumer;
}

static void prepare(role_t *role)
{
    client_t client = open_client();
    for (int i = 0; i < role->load->subscriptions; i++) {
        zjms_consumer_t *consumer = subscribe(client, i);
        zjms_consumer_destroy(&consumer);
    }
    must(zjms_connection_close(client.connection));
}

static uint64_t size_of(const char *path)
{
    struct stat status;
    require(stat(path, &status) == 0);
    return (uint64_t)status.st_size;
}

/* An idle store moves all of its journal into the database, and then empties the database's WAL. */
static uint64_t await_stored_size(void)
{
    while (size_of(DATABASE "-wal") > 0)
        sleep_ns(10 * NS_PER_MS);
    return size_of(DATABASE);
}

static void produce(role_t *role)
{
    client_t client = open_client();
    zjms_producer_t *producer = NULL;
    must(zjms_producer_new(client.session, client.topic, &producer));
    while (role_next(role)) {
        zjms_message_t *message = NULL;
        must(zjms_message_new_bytes(role->body, role->load->body_size, &message));
        must(zjms_producer_send(producer, message));
        zjms_message_destroy(&message);
    }
    role->tally->last_ns = now_ns();
    must(zjms_connection_close(client.connection));
    role->board->probe.count = await_stored_size();
}

static void consume(role_t *role)
{
    client_t client = open_client();
    zjms_consumer_t *consumer = subscribe(client, role->load->subscriptions - 1);
    must(zjms_connection_start(client.connection));
    role_ready(role);
    for (bool more = true; more;) {
        zjms_message_t *message = NULL;
        const void *body = NULL;
        size_t size = 0;
        must(zjms_consumer_receive(consumer, ZJMS_FOREVER, &message));
        must(zjms_message_get_bytes(message, &body, &size));
        more = role_take(role, body, size);
        zjms_message_destroy(&message);
    }
    must(zjms_connection_close(client.connection));
}

const peer_t zjms_durable_peers[] = {
    {.name = "zjms-durable",
     .syncs = true,
     .start = start,
     .probe = probe,
     .prepare = prepare,
     .produce = produce,
     .consume = consume},
    {0},
};
