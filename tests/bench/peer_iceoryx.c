/*
 * iceoryx 2.0, through its C binding. A sender copies each body into a chunk, and a receiver reads it in place and
 * sleeps in a wait set. A full queue makes the publisher wait, so that nothing is dropped.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <iceoryx_binding_c/log.h>
#include <iceoryx_binding_c/publisher.h>
#include <iceoryx_binding_c/runtime.h>
#include <iceoryx_binding_c/subscriber.h>
#include <iceoryx_binding_c/wait_set.h>

#include "base/numbers.h"
#include "bench/peer.h"
#include "bench/timing.h"

enum { QUEUE_CAPACITY = 256, SPARE_CHUNKS = 16 };

#define CONFIG_FILE "roudi.toml"
#define MESSAGES "messages"
#define REPLIES "replies"

typedef struct {
    iox_sub_t subscriber;
    iox_ws_t wait_set;
} receiver_t;

/* Chunks are used in turn, so more than can be in flight would only cost it cache misses. */
static bool start(venue_t *venue, const load_t *load)
{
    size_t chunks = MIN(QUEUE_CAPACITY, MAX_LEAD_BYTES / load->body_size) + SPARE_CHUNKS;
    return venue_write(venue, CONFIG_FILE,
                       "[general]\nversion = 1\n[[segment]]\n[[segment.mempool]]\nsize = %zu\ncount = %zu\n",
                       load->body_size, chunks) &&
           venue_serve_gently(venue, SIGTERM, (const char *[]){"iox-roudi", "-c", CONFIG_FILE, NULL});
}

/* A machine can have only one iox-roudi, and a client would join whichever runs. So this waits for the venue's own. */
static bool probe(role_t *role)
{
    (void)role;
    char line[256];
    bool is_ready = false;
    FILE *log = fopen(VENUE_LOG_FILE, "re");
    if (!log)
        return false;
    while (!is_ready && fgets(line, sizeof line, log))
        is_ready = strstr(line, "RouDi is ready for clients") != NULL;
    fclose(log);
    return is_ready;
}

static void join(void)
{
    char name[32];
    snprintf(name, sizeof name, "zjms-bench-%d", (int)getpid());
    iox_set_loglevel(Iceoryx_LogLevel_Error);
    iox_runtime_init(name);
}

static iox_pub_t open_publisher(const role_t *role, const char *topic)
{
    static iox_pub_storage_t storage;
    iox_pub_options_t options;
    iox_pub_options_init(&options);
    options.subscriberTooSlowPolicy = ConsumerTooSlowPolicy_WAIT_FOR_CONSUMER;
    return iox_pub_init(&storage, "bench", role->name, topic, &options);
}

static receiver_t open_receiver(const role_t *role, const char *topic)
{
    static iox_sub_storage_t storage;
    static iox_ws_storage_t wait_set_storage;
    iox_sub_options_t options;
    iox_sub_options_init(&options);
    options.queueCapacity = QUEUE_CAPACITY;
    options.queueFullPolicy = QueueFullPolicy_BLOCK_PRODUCER;
    receiver_t receiver = {iox_sub_init(&storage, "bench", role->name, topic, &options),
                           iox_ws_init(&wait_set_storage)};
    require(iox_ws_attach_subscriber_state(receiver.wait_set, receiver.subscriber, SubscriberState_HAS_DATA, 0, NULL) ==
            WaitSetResult_SUCCESS);
    return receiver;
}

static void await_subscribers(iox_pub_t publisher)
{
    while (!iox_pub_has_subscribers(publisher))
        sleep_ns(NS_PER_MS);
}

static void publish(const role_t *role, iox_pub_t publisher, const void *body)
{
    void *chunk = NULL;
    require(iox_pub_loan_chunk(publisher, &chunk, (uint32_t)role->load->body_size) == AllocationResult_SUCCESS);
    memcpy(chunk, body, role->load->body_size);
    iox_pub_publish_chunk(publisher, chunk);
}

static const void *receive(receiver_t receiver)
{
    const void *chunk = NULL;
    iox_notification_info_t notification;
    uint64_t missed;
    while (iox_sub_take_chunk(receiver.subscriber, &chunk) != ChunkReceiveResult_SUCCESS)
        iox_ws_wait(receiver.wait_set, &notification, 1, &missed);
    return chunk;
}

/* These end with exit(), whose handlers take the process off iox-roudi's list and remove its files from /tmp. */
static void produce(role_t *role)
{
    join();
    receiver_t replies = role->load->round_trip ? open_receiver(role, REPLIES) : (receiver_t){0};
    iox_pub_t publisher = open_publisher(role, MESSAGES);
    await_subscribers(publisher);
    while (role_next(role)) {
        publish(role, publisher, role->body);
        if (!replies.subscriber)
            continue;
        const void *reply = receive(replies);
        role_take_reply(role, reply, role->load->body_size);
        iox_sub_release_chunk(replies.subscriber, reply);
    }
    exit(EXIT_SUCCESS);
}

static void consume(role_t *role)
{
    join();
    receiver_t messages = open_receiver(role, MESSAGES);
    iox_pub_t replies = role->load->round_trip ? open_publisher(role, REPLIES) : NULL;
    role_ready(role);
    if (replies)
        await_subscribers(replies);
    for (bool more = true; more;) {
        const void *body = receive(messages);
        more = role_take(role, body, role->load->body_size);
        if (replies)
            publish(role, replies, body);
        iox_sub_release_chunk(messages.subscriber, body);
    }
    exit(EXIT_SUCCESS);
}

const peer_t iceoryx_peers[] = {
    {.name = "iceoryx", .start = start, .probe = probe, .produce = produce, .consume = consume},
    {0},
};
