/* RabbitMQ: a fanout exchange for topics; for queues, pipelined confirms and one acknowledgement for many messages. */
#include <amqp.h>
#include <amqp_tcp_socket.h>
#include <stdio.h>

#include "bench/peer.h"

enum { CLASSIC, CLASSIC_V2, QUORUM };
enum { PORT_AMQP, PORT_EPMD, PORT_DISTRIBUTION };
enum { CHANNEL = 1, FRAME_SIZE = 131072, WINDOW = 1000, ACKNOWLEDGE_EVERY = 100, SETTING_SIZE = PATH_MAX + 64 };

#define TEXT amqp_cstring_bytes
#define FANOUT "amq.fanout"
#define REPLIES "amq.rabbitmq.reply-to"
#define ACCOUNT "bench"

static amqp_connection_state_t connection;

static const char *setting(char *text, const char *name, const venue_t *venue, const char *file)
{
    snprintf(text, SETTING_SIZE, "%s=%s/%s", name, venue->folder, file);
    return text;
}

/* Its own port mapper and files, so that it neither reads nor meets a system-wide broker. */
static bool start(venue_t *venue, const load_t *load)
{
    (void)load;
    static char paths[6][SETTING_SIZE];
    char epmd_port[32];
    char distribution_port[32];
    snprintf(epmd_port, sizeof epmd_port, "ERL_EPMD_PORT=%d", venue->ports[PORT_EPMD]);
    snprintf(distribution_port, sizeof distribution_port, "RABBITMQ_DIST_PORT=%d", venue->ports[PORT_DISTRIBUTION]);
    const char *broker[] = {
        epmd_port,
        distribution_port,
        "ERL_EPMD_ADDRESS=127.0.0.1",
        "ERL_AFLAGS=-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}",
        "RABBITMQ_NODENAME=bench@localhost",
        "RABBITMQ_ALLOW_INPUT=1", /* makes the script exec the broker, whose memory is then the child's */
        setting(paths[0], "HOME", venue, "."),
        setting(paths[1], "RABBITMQ_CONF_ENV_FILE", venue, "environment"),
        setting(paths[2], "RABBITMQ_CONFIG_FILE", venue, "rabbitmq.conf"),
        setting(paths[3], "RABBITMQ_ENABLED_PLUGINS_FILE", venue, "plugins"),
        setting(paths[4], "RABBITMQ_MNESIA_BASE", venue, "data"),
        setting(paths[5], "RABBITMQ_LOG_BASE", venue, "log"),
        "/usr/lib/rabbitmq/bin/rabbitmq-server",
        "-noinput",
        NULL,
    };
    return venue_write(venue, "plugins", "[].\n") && venue_write(venue, "environment", "\n") &&
           venue_write(venue, "rabbitmq.conf",
                       "listeners.tcp.1 = 127.0.0.1:%d\ndefault_user = " ACCOUNT "\ndefault_pass = " ACCOUNT "\n",
                       venue->ports[PORT_AMQP]) &&
           venue_serve(venue, (const char *[]){epmd_port, "epmd", "-address", "127.0.0.1", NULL}) &&
           venue_serve(venue, broker);
}

static bool try_to_connect(const role_t *role)
{
    if (connection)
        amqp_destroy_connection(connection);
    connection = amqp_new_connection();
    return amqp_socket_open(amqp_tcp_socket_new(connection), "127.0.0.1", role->venue->ports[PORT_AMQP]) == 0 &&
           amqp_login(connection, "/", 0, FRAME_SIZE, 0, AMQP_SASL_METHOD_PLAIN, ACCOUNT, ACCOUNT).reply_type ==
               AMQP_RESPONSE_NORMAL &&
           amqp_channel_open(connection, CHANNEL);
}

static void disconnect(void)
{
    amqp_channel_close(connection, CHANNEL, AMQP_REPLY_SUCCESS);
    amqp_connection_close(connection, AMQP_REPLY_SUCCESS);
}

static void publish(const role_t *role, const char *exchange, amqp_bytes_t key, void *body,
                    const amqp_basic_properties_t *properties)
{
    amqp_bytes_t bytes = {role->load->body_size, body};
    require(amqp_basic_publish(connection, CHANNEL, TEXT(exchange), key, false, false, properties, bytes) == 0);
}

static void listen_to(amqp_bytes_t queue, bool acknowledges)
{
    require(amqp_basic_consume(connection, CHANNEL, queue, amqp_empty_bytes, false, !acknowledges, false,
                               amqp_empty_table));
}

static amqp_envelope_t receive(void)
{
    amqp_envelope_t envelope;
    amqp_maybe_release_buffers(connection);
    require(amqp_consume_message(connection, &envelope, NULL, 0).reply_type == AMQP_RESPONSE_NORMAL);
    return envelope;
}

static amqp_bytes_t declare_private_queue(void)
{
    amqp_queue_declare_ok_t *queue =
        amqp_queue_declare(connection, CHANNEL, amqp_empty_bytes, false, false, true, true, amqp_empty_table);
    require(queue);
    return amqp_bytes_malloc_dup(queue->queue);
}

static bool probe(role_t *role)
{
    if (!try_to_connect(role))
        return false;
    amqp_bytes_t queue = declare_private_queue();
    listen_to(queue, false);
    publish(role, "", queue, role->body, NULL);
    receive();
    return true;
}

static void declare_queue(role_t *role)
{
    amqp_table_entry_t kinds[] = {
        [CLASSIC] = {TEXT("x-queue-version"), {AMQP_FIELD_KIND_I32, {.i32 = 1}}},
        [CLASSIC_V2] = {TEXT("x-queue-version"), {AMQP_FIELD_KIND_I32, {.i32 = 2}}},
        [QUORUM] = {TEXT("x-queue-type"), {AMQP_FIELD_KIND_UTF8, {.bytes = TEXT("quorum")}}},
    };
    bool durable = role->load->sending != SEND_NON_PERSISTENT;
    require(try_to_connect(role));
    require(amqp_queue_declare(connection, CHANNEL, TEXT(role->name), false, durable, false, false,
                               (amqp_table_t){1, &kinds[role->venue->variant]}));
    disconnect();
}

static void request(role_t *role)
{
    amqp_basic_properties_t properties = {._flags = AMQP_BASIC_REPLY_TO_FLAG, .reply_to = TEXT(REPLIES)};
    listen_to(TEXT(REPLIES), false);
    while (role_next(role)) {
        publish(role, "", TEXT(role->name), role->body, &properties);
        amqp_envelope_t reply = receive();
        role_take_reply(role, reply.message.body.bytes, reply.message.body.len);
        amqp_destroy_envelope(&reply);
    }
}

static uint64_t next_confirmation(void)
{
    amqp_frame_t frame;
    amqp_maybe_release_buffers(connection);
    require(amqp_simple_wait_frame(connection, &frame) == 0 && frame.payload.method.id == AMQP_BASIC_ACK_METHOD);
    return ((const amqp_basic_ack_t *)frame.payload.method.decoded)->delivery_tag;
}

static void send_persistently(role_t *role)
{
    amqp_basic_properties_t properties = {._flags = AMQP_BASIC_DELIVERY_MODE_FLAG,
                                          .delivery_mode = AMQP_DELIVERY_PERSISTENT};
    uint64_t window = role->load->sending == SEND_SYNCHRONOUS ? 1 : WINDOW;
    uint64_t confirmed = 0;
    require(amqp_confirm_select(connection, CHANNEL));
    while (role_next(role)) {
        publish(role, "", TEXT(role->name), role->body, &properties);
        while (role->count - confirmed >= window)
            confirmed = next_confirmation();
    }
    while (confirmed < role->count)
        confirmed = next_confirmation();
}

static void produce(role_t *role)
{
    require(try_to_connect(role));
    if (role->load->round_trip) {
        request(role);
    } else if (role->load->sending != SEND_NON_PERSISTENT) {
        send_persistently(role);
    } else {
        while (role_next(role))
            publish(role, role->load->queue ? "" : FANOUT, TEXT(role->name), role->body, NULL);
    }
    disconnect();
}

static void consume(role_t *role)
{
    const load_t *load = role->load;
    bool acknowledges = load->queue && !load->round_trip;
    amqp_bytes_t queue = TEXT(role->name);
    require(try_to_connect(role));
    if (acknowledges) {
        require(amqp_basic_qos(connection, CHANNEL, 0, WINDOW, false));
    } else if (!load->round_trip) {
        queue = declare_private_queue();
        require(amqp_queue_bind(connection, CHANNEL, queue, TEXT(FANOUT), amqp_empty_bytes, amqp_empty_table));
    }
    listen_to(queue, acknowledges);
    role_ready(role);
    for (bool more = true; more;) {
        amqp_envelope_t envelope = receive();
        const amqp_message_t *message = &envelope.message;
        more = role_take(role, message->body.bytes, message->body.len);
        if (load->round_trip)
            publish(role, "", message->properties.reply_to, message->body.bytes, NULL);
        if (acknowledges && (role->count % ACKNOWLEDGE_EVERY == 0 || !more))
            require(amqp_basic_ack(connection, CHANNEL, envelope.delivery_tag, true) == 0);
        amqp_destroy_envelope(&envelope);
    }
    disconnect();
}

#define SHARED                                                                                                         \
    .is_slow = true, .syncs = true, .extra_warmup_ms = 2000, .start = start, .probe = probe, .prepare = declare_queue, \
    .produce = produce, .consume = consume

const peer_t rabbitmq_peers[] = {
    {.name = "rabbitmq", .variant = CLASSIC, SHARED},
    {.name = "rabbitmq-v2", .variant = CLASSIC_V2, SHARED},
    {.name = "rabbitmq-quorum", .variant = QUORUM, SHARED},
    {0},
};
