/* NATS: the core server for topics, and a JetStream work queue, which confirms without syncing, for queues. */
#include <nats/nats.h>
#include <semaphore.h>
#include <stdio.h>

#include "base/numbers.h"
#include "bench/peer.h"

enum { CORE, CORE_UNBUFFERED, CORE_TLS, JETSTREAM };
enum { WINDOW = 1000, TIMEOUT_MS = 60000, SMALLEST_BUFFER = 64 << 10, MESSAGES_IN_BUFFER = 16 };

#define STREAM "bench"
#define CERTIFICATE "certificate.pem"
#define KEY "key.pem"
#define REPLIES "replies"

#define must(call) check(call, #call)

static natsConnection *connection;
static sem_t finished;

static void check(natsStatus status, const char *call)
{
    if (status != NATS_OK)
        role_fail("%s: %s", call, natsStatus_GetText(status));
}

static bool start_with_tls(venue_t *venue, const char *port)
{
    return venue_run(venue,
                     (const char *[]){"openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
                                      "-nodes", "-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost",
                                      "-keyout", KEY, "-out", CERTIFICATE, NULL}) &&
           venue_serve(venue, (const char *[]){"nats-server", "-a", "127.0.0.1", "-p", port, "--tls", "--tlscert",
                                               CERTIFICATE, "--tlskey", KEY, NULL});
}

static bool start(venue_t *venue, const load_t *load)
{
    (void)load;
    char port[16];
    snprintf(port, sizeof port, "%d", venue->ports[0]);
    if (venue->variant == CORE_TLS)
        return start_with_tls(venue, port);
    /* Debian puts the server in /usr/sbin, which bench adds to PATH. A NULL ends the core server's options. */
    return venue_serve(venue, (const char *[]){"nats-server", "-a", "127.0.0.1", "-p", port,
                                               venue->variant == JETSTREAM ? "-js" : NULL, "-sd", "data", NULL});
}

static bool try_to_connect(const role_t *role)
{
    const load_t *load = role->load;
    bool waits = load->round_trip || load->startup || load->sending == SEND_SYNCHRONOUS;
    char url[64];
    natsOptions *options = NULL;
    snprintf(url, sizeof url, "nats://127.0.0.1:%d", role->venue->ports[0]);
    must(natsOptions_Create(&options));
    must(natsOptions_SetURL(options, url));
    must(natsOptions_SetAllowReconnect(options, false));
    must(natsOptions_SetSendAsap(options, waits || role->venue->variant == CORE_UNBUFFERED));
    must(natsOptions_SetIOBufSize(options, (int)MAX(SMALLEST_BUFFER, MESSAGES_IN_BUFFER * load->body_size)));
    bool is_secure = role->venue->variant == CORE_TLS;
    must(natsOptions_SetSecure(options, is_secure));
    /* The first probes come before the certificate is made. */
    bool is_up = (!is_secure || (natsOptions_LoadCATrustedCertificates(options, CERTIFICATE) == NATS_OK &&
                                 natsOptions_SetExpectedHostname(options, "localhost") == NATS_OK)) &&
                 natsConnection_Connect(&connection, options) == NATS_OK;
    natsOptions_Destroy(options);
    return is_up;
}

static void publish(const role_t *role, const char *subject, const void *body)
{
    must(natsConnection_Publish(connection, subject, body, (int)role->load->body_size));
}

static bool probe(role_t *role)
{
    natsSubscription *subscription = NULL;
    natsMsg *message = NULL;
    if (!try_to_connect(role))
        return false;
    must(natsConnection_SubscribeSync(&subscription, connection, "probe"));
    publish(role, "probe", role->body);
    must(natsSubscription_NextMsg(&message, subscription, TIMEOUT_MS));
    return true;
}

static void on_refusal(jsCtx *jetstream, jsPubAckErr *refusal, void *user)
{
    (void)jetstream, (void)user;
    role_fail("JetStream refused a message: %s", refusal->ErrText);
}

static jsCtx *open_jetstream(void)
{
    jsCtx *jetstream = NULL;
    jsOptions options;
    jsOptions_Init(&options);
    options.Wait = TIMEOUT_MS;
    options.PublishAsync.MaxPending = WINDOW;
    options.PublishAsync.StallWait = TIMEOUT_MS;
    options.PublishAsync.ErrHandler = on_refusal;
    must(natsConnection_JetStream(&jetstream, connection, &options));
    return jetstream;
}

static void make_stream(role_t *role)
{
    require(try_to_connect(role));
    jsCtx *jetstream = open_jetstream();
    jsStreamConfig config;
    jsStreamConfig_Init(&config);
    config.Name = STREAM;
    config.Subjects = (const char *[]){role->name};
    config.SubjectsLen = 1;
    config.Retention = js_WorkQueuePolicy;
    config.Storage = role->load->sending == SEND_NON_PERSISTENT ? js_MemoryStorage : js_FileStorage;
    js_DeleteStream(jetstream, STREAM, NULL, NULL); /* the last run's, if there was one */
    must(js_AddStream(NULL, jetstream, &config, NULL, NULL));
}

static void request(role_t *role)
{
    natsSubscription *replies = NULL;
    must(natsConnection_SubscribeSync(&replies, connection, REPLIES));
    while (role_next(role)) {
        natsMsg *reply = NULL;
        publish(role, role->name, role->body);
        must(natsSubscription_NextMsg(&reply, replies, TIMEOUT_MS));
        role_take_reply(role, natsMsg_GetData(reply), (size_t)natsMsg_GetDataLength(reply));
        natsMsg_Destroy(reply);
    }
}

static void enqueue(role_t *role)
{
    int size = (int)role->load->body_size;
    jsCtx *jetstream = open_jetstream();
    while (role_next(role)) {
        if (role->load->sending == SEND_SYNCHRONOUS)
            must(js_Publish(NULL, jetstream, role->name, role->body, size, NULL, NULL));
        else
            must(js_PublishAsync(jetstream, role->name, role->body, size, NULL));
    }
    must(js_PublishAsyncComplete(jetstream, NULL));
}

static void produce(role_t *role)
{
    require(try_to_connect(role));
    if (role->load->round_trip) {
        request(role);
    } else if (role->venue->variant == JETSTREAM) {
        enqueue(role);
    } else {
        while (role_next(role))
            publish(role, role->name, role->body);
    }
    must(natsConnection_FlushTimeout(connection, TIMEOUT_MS));
}

static void on_message(natsConnection *from, natsSubscription *subscription, natsMsg *message, void *user)
{
    (void)from, (void)subscription;
    role_t *role = user;
    bool more = role_take(role, natsMsg_GetData(message), (size_t)natsMsg_GetDataLength(message));
    if (role->load->round_trip)
        publish(role, REPLIES, natsMsg_GetData(message));
    if (role->venue->variant == JETSTREAM) /* a work queue wants each message acknowledged */
        must(natsMsg_Ack(message, NULL));
    natsMsg_Destroy(message);
    if (!more)
        sem_post(&finished);
}

static void consume(role_t *role)
{
    natsSubscription *subscription = NULL;
    sem_init(&finished, 0, 0);
    require(try_to_connect(role));
    if (role->venue->variant == JETSTREAM) {
        jsSubOptions options;
        jsSubOptions_Init(&options);
        options.ManualAck = true;
        options.Config.Durable = "worker";
        options.Config.AckPolicy = js_AckExplicit;
        options.Config.MaxAckPending = WINDOW;
        must(js_Subscribe(&subscription, open_jetstream(), role->name, on_message, role, NULL, &options, NULL));
    } else {
        must(natsConnection_Subscribe(&subscription, connection, role->name, on_message, role));
    }
    must(natsSubscription_SetPendingLimits(subscription, -1, -1));
    must(natsConnection_FlushTimeout(connection, TIMEOUT_MS));
    role_ready(role);
    sem_wait(&finished);
    must(natsConnection_FlushTimeout(connection, TIMEOUT_MS));
}

#define HOOKS .start = start, .probe = probe, .produce = produce, .consume = consume

const peer_t nats_peers[] = {
    {.name = "nats", .variant = CORE, HOOKS},
    {.name = "nats-unbuffered", .variant = CORE_UNBUFFERED, HOOKS},
    {.name = "nats-tls", .variant = CORE_TLS, HOOKS},
    {.name = "nats-jetstream", .variant = JETSTREAM, .prepare = make_stream, HOOKS},
    {0},
};
