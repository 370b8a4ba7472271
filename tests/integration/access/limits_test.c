/* What strangers and users can make the dispatcher hold. */
#include <arpa/inet.h>
#include <unistd.h>
#include <zmq.h>

#include "base/numbers.h"
#include "dispatcher/net/meter.h"
#include "link/os/accept_guard.h"
#include "support/relay.h"
#include "support/users.h"
#include "wire/fragment.h"

#define TEXT "[1, 'x']"

static const char *text_of_size(size_t size)
{
    return test_format("[1, '%*s']", (int)size, "");
}

static void send_in_fragments(wire_link_t *link, slice_t frame, size_t up_to)
{
    for (size_t offset = 0; offset < MIN(frame.size, up_to);) {
        buffer_t fragment = {0};
        offset = fragment_pack(&fragment, frame, offset);
        wire_send_frame(link, buffer_slice(&fragment), false);
        buffer_free(&fragment);
    }
}

static slice_t zeros(size_t size)
{
    char *bytes = calloc(1, size);
    test_defer_last(free, bytes);
    return (slice_t){bytes, size};
}

static void await_log(const server_t *server, const char *text)
{
    process_await_errors(test_dispatcher(server->home), text);
}

static int connect_plainly(int port)
{
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct sockaddr_in address = {AF_INET, htons((uint16_t)port), {htonl(INADDR_LOOPBACK)}, {0}};
    ck_assert_int_eq(connect(fd, (struct sockaddr *)&address, sizeof address), 0);
    return fd;
}

TEST(a_stranger_may_send_only_a_little)
{
    server_t *server = server_start(NULL);
    wire_link_t *link = wire_dial(server->port, server->server_key);
    wire_send_frame(link, zeros(16 * KIB), false);
    WAIT_UNTIL(wire_is_closed(link));
    await_log(server, "it sent too much before it had logged in");
}

TEST(silent_strangers_are_limited_and_keep_nobody_out)
{
    enum { STRANGERS = 300 }; /* more than the dispatcher has descriptors */
    server_t *server = server_start(NULL);
    server_add_user(server, "u", "send queue:q");
    test_dispatcher_stop(server->home);
    test_dispatcher_start_with(server->home, "ulimit -n 200;");
    wire_link_t *link = server_connect(server, "u");
    for (int i = 0; i < STRANGERS; i++)
        connect_plainly(server->port);
    await_log(server, "too many connections were waiting to log in");
    assert_ok(wire_send(link, "queue:q", TEXT));
    assert_ok(wire_send(wire_open_local(server->home), "queue:q", TEXT));
    ck_assert(!strstr(process_errors(test_dispatcher(server->home)), "descriptors have run out"));
}

/* The meter runs in this process, so that the test can give it the time. */
TEST(a_stranger_is_disconnected_when_its_time_to_log_in_is_up)
{
    int port;
    ck_assert_int_ge(port_reserve(&port), 0);
    void *context = zmq_ctx_new();
    accept_guard_install(context);
    assert_ok(meter_start((uint16_t)port, 0));
    void *router = zmq_socket(context, ZMQ_ROUTER);
    ck_assert_int_eq(zmq_bind(router, test_format("tcp://127.0.0.1:%d", port)), 0);
    int64_t before_ms = clock_boot_ms(), deadline_ms;
    int fd = connect_plainly(port);
    WAIT_UNTIL((deadline_ms = meter_tick(before_ms)) != NEVER);
    ck_assert(deadline_ms >= before_ms + METER_LOGIN_MS && deadline_ms <= clock_boot_ms() + METER_LOGIN_MS);
    ck_assert_int_eq(meter_tick(deadline_ms - 1), deadline_ms);
    ck_assert_int_eq(meter_tick(deadline_ms), NEVER);
    char text[METER_ADDRESS_SIZE];
    WAIT_UNTIL(recv(fd, text, sizeof text, MSG_DONTWAIT) == 0);
    const char *cause;
    ck_assert_uint_eq(meter_take_refusals(text, &cause), 1);
    assert_contains(cause, "did not log in on time");
    zmq_close(router);
    zmq_ctx_term(context);
}

static wire_link_t *connect_with(const server_t *server, const char *user, void (*configure)(void *socket))
{
    wire_link_t *link = wire_dial_with(server->port, server->server_key, configure);
    assert_ok(wire_ask(link, VERB_LOGIN, "'%s', '" TEST_PASSWORD "'", user));
    assert_ok(wire_hello(link, NULL));
    return link;
}

static void choose_routing_id(void *socket)
{
    ck_assert_int_eq(zmq_setsockopt(socket, ZMQ_ROUTING_ID, "\0same", 5), 0);
}

/* libzmq would abort when it drew that id for a later client. */
TEST(a_routing_id_that_a_client_chooses_is_ignored)
{
    server_t *server = server_start(NULL);
    server_add_user(server, "sender", "send queue:q");
    server_add_user(server, "u", "");
    wire_link_t *sender = connect_with(server, "sender", choose_routing_id);
    wire_link_t *link = connect_with(server, "u", choose_routing_id);
    assert_ok(wire_send(sender, "queue:q", TEXT));
    assert_err(wire_send(link, "queue:q", TEXT), ZJMS_ESECURITY);
}

/* They count towards METER_LOGIN_BYTES, so this interval leaves more than three seconds to log in. */
static void use_zmtp_heartbeats(void *socket)
{
    ck_assert_int_eq(zmq_setsockopt(socket, ZMQ_HEARTBEAT_IVL, &(int){50}, sizeof(int)), 0);
    ck_assert_int_eq(zmq_setsockopt(socket, ZMQ_HEARTBEAT_TIMEOUT, &(int){10 * WAIT_LIMIT_MS}, sizeof(int)), 0);
}

TEST(zmtp_heartbeats_behind_a_full_queue_on_a_link_that_ends_do_not_abort_the_dispatcher)
{
    server_t *server = server_start(NULL);
    wire_link_t *other = server_new_user(server, "u", "send queue:q");
    wire_link_t *link = connect_with(server, "u", use_zmtp_heartbeats);
    process_pause(test_dispatcher(server->home));
    wire_send_frame(link, slice_of("not a command"), false);
    for (int i = 0; i < 150; i++) {
        wire_tell(link, VERB_PING, 0, "1");
        /* No answer can come. Heartbeats go out between the frames meanwhile. */
        ck_assert_int_eq(zmq_poll(&(zmq_pollitem_t){.socket = link->monitor, .events = ZMQ_POLLIN}, 1, 1), 0);
    }
    process_resume(test_dispatcher(server->home));
    WAIT_UNTIL(wire_is_closed(link));
    WAIT_UNTIL(strstr(server_admin(server, "user.list", " "), "\"connections\":1"));
    assert_ok(wire_send(other, "queue:q", TEXT));
}

TEST(other_clients_are_served_in_the_middle_of_a_frame_of_slow_commands)
{
    server_t *server = server_start(NULL);
    wire_link_t *link = server_new_user(server, "u", "send queue:>, receive queue:>"),
                *other = server_connect(server, "u");
    buffer_t pair = {0}, frame = {0};
    wire_pack(&pair, VERB_CONSUME, 100, "1, 1, 'queue:q', null, null");
    wire_pack(&pair, VERB_CANCEL, 101, "1");
    for (int i = 0; i < 150000; i++) /* each makes a file and removes it */
        buffer_append(&frame, pair.data, pair.size);
    wire_pack(&frame, VERB_CONSUME, 102, "1, 1, 'queue:the-end', null, null");
    send_in_fragments(link, buffer_slice(&frame), SIZE_MAX);
    buffer_free(&pair);
    buffer_free(&frame);
    assert_ok(wire_await_reply(link, 100));
    assert_ok(wire_send(other, "queue:other", TEXT));
    ck_assert(!strstr(server_admin(server, "queue.list", " "), "the-end"));
    ck_assert(!wire_is_closed(link));
}

static const char *delivery_logs(const server_t *server)
{
    return output_of("ls %s/ledgers", test_home_path(server->home));
}

TEST(commands_that_wait_for_other_clients_keep_their_order_and_ended_consumers_leave_no_files)
{
    enum { CONSUMERS = 400, FIRST = 100 };
    server_t *server = server_start(NULL);
    wire_link_t *link = server_new_user(server, "u", "receive queue:q");
    const char *logs_before = delivery_logs(server);
    for (int round = 0; round < 2; round++) {
        buffer_t inner = {0}, outer = {0};
        for (int i = 1; i <= CONSUMERS; i++)
            wire_pack(&inner, VERB_CONSUME, FIRST, test_format("%d, 1, 'queue:q', null, null", round * CONSUMERS + i));
        fragment_pack(&outer, buffer_slice(&inner), 0);
        wire_pack(&outer, VERB_DRAINED, FIRST + 1, test_format("%d", (round + 1) * CONSUMERS));
        wire_send_frame(link, buffer_slice(&outer), false);
        wire_tell(link, VERB_DRAINED, FIRST + 2, test_format("%d", (round + 1) * CONSUMERS));
        buffer_free(&inner);
        buffer_free(&outer);
    }
    for (int i = 0; i < 4; i++)
        assert_ok(wire_await_reply(link, FIRST + 1 + i % 2));
    wire_close(link);
    WAIT_UNTIL(strcmp(delivery_logs(server), logs_before) == 0);
}

TEST(many_temporary_destinations_all_end_with_their_connection_and_no_longer_count)
{
    enum { COUNT = 150 };
    server_t *server = server_start(test_format("user_max_objects = %d\n", COUNT));
    wire_link_t *link = server_new_user(server, "u", "send queue:q");
    for (int i = 1; i < COUNT; i++)
        wire_tell(link, VERB_CREATE, ++link->last_request, test_format("'%s'", wire_temporary(server, link, i)));
    assert_ok(wire_ask(link, VERB_CREATE, "'%s'", wire_temporary(server, link, COUNT)));
    assert_ok(wire_ask(link, VERB_BYE, " "));
    WAIT_UNTIL(strcmp(output_of("ls %s/registry/temporaries", test_home_path(server->home)), "") == 0);
    link = server_connect(server, "u");
    assert_ok(wire_ask(link, VERB_CREATE, "'%s'", wire_temporary(server, link, 1)));
}

/* libzmq would hold all the parts until the last, which here comes after 64 MiB. */
TEST(a_message_of_many_parts_ends_the_link_before_it_fills_the_memory)
{
    server_t *server = server_start(NULL);
    wire_link_t *link = server_new_user(server, "u", "");
    slice_t part = zeros(64 * KIB);
    for (int i = 0; i <= 1024; i++)
        wire_send_frame(link, part, i < 1024);
    WAIT_UNTIL(wire_is_closed(link));
    await_log(server, "it sent a message of many parts");
}

TEST(a_large_frame_must_come_in_fragments_and_within_the_users_limit)
{
    server_t *server = server_start("user_max_message_size = 200KiB\n");
    wire_link_t *link = server_new_user(server, "u", "send queue:q");
    ck_assert_int_eq(json_integer_value(json_array_get(link->results, 3)), 200 * KIB); /* as HELLO says */
    for (uint64_t kib = 200; kib <= 201; kib++) {
        buffer_t frame = {0};
        wire_pack(&frame, VERB_SEND, kib,
                  test_format("0, 0, %s", wire_batch(link, "queue:q", text_of_size(kib * KIB))));
        send_in_fragments(link, buffer_slice(&frame), SIZE_MAX);
        buffer_free(&frame);
        assert_err(wire_await_reply(link, kib), kib == 200 ? ZJMS_OK : ZJMS_ETOOLARGE);
    }
    send_in_fragments(link, zeros(8 * MIB), 1);
    WAIT_UNTIL(wire_is_closed(link));
    link = server_connect(server, "u");
    wire_send_frame(link, zeros(FRAGMENT_FRAME_MOST + KIB), false);
    WAIT_UNTIL(wire_is_closed(link));
}

TEST(unfinished_messages_count_against_their_user_and_no_other)
{
    server_t *server = server_start("user_max_memory = 1MiB\nmax_message_size = 1MiB\n");
    wire_link_t *other = server_new_user(server, "other", "send queue:q");
    server_add_user(server, "u", "");
    for (int i = 0; i < 8; i++)
        send_in_fragments(server_connect(server, "u"), zeros(2 * MIB), MIB);
    await_log(server, "past user_max_memory");
    assert_ok(wire_send(other, "queue:q", TEXT));
}

TEST(a_link_that_does_not_read_its_replies_is_ended_and_harms_no_other)
{
    server_t *server = server_start(NULL);
    wire_link_t *link = server_new_user(server, "u", "send queue:q, receive queue:q"),
                *other = server_connect(server, "u");
    assert_ok(wire_send(other, "queue:q", text_of_size(60 * KIB)));
    process_t *dispatcher = test_dispatcher(server->home);
    while (!strstr(process_errors(dispatcher), "disconnecting")) {
        for (int i = 0; i < 100; i++)
            wire_tell(link, VERB_BROWSE, ++link->last_request, "'queue:q', null, null");
        for (int i = 0; i < 5000; i++)
            wire_tell(link, VERB_CREDIT, ++link->last_request, "'queue:refused-with-a-long-sentence', 1, 0");
        assert_ok(wire_ask(other, VERB_SYNC, " "));
    }
    assert_ok(wire_send(other, "queue:q", TEXT));
}

TEST(connections_are_limited_for_each_user_and_in_all)
{
    server_t *server = server_start("user_max_connections = 2\nmax_clients = 3\n");
    wire_link_t *first = server_new_user(server, "u", "");
    server_connect(server, "u");
    assert_err(wire_ask(wire_dial(server->port, server->server_key), VERB_LOGIN, "'u', '" TEST_PASSWORD "'"),
               ZJMS_ERESOURCE);
    assert_contains(zjms_error_detail(), "user_max_connections");
    server_new_user(server, "v", "");
    assert_err(wire_ask(wire_dial(server->port, server->server_key), VERB_LOGIN, "'v', '" TEST_PASSWORD "'"),
               ZJMS_ERESOURCE);
    assert_contains(zjms_error_detail(), "max_clients");
    wire_close(first);
    WAIT_UNTIL(!strstr(server_admin(server, "user.list", " "), "\"connections\":2"));
    server_connect(server, "v");
}

enum { CONSUMERS, QUEUES, TEMPORARY_QUEUES, TEMPORARY_TOPICS, SUBSCRIPTIONS, BRANCHES, OBJECT_KINDS };

static zjms_err_t make_object(const server_t *server, wire_link_t *link, int kind, int number)
{
    const char *temporary = wire_temporary(server, link, number);
    zjms_err_t err;
    switch (kind) {
    case CONSUMERS:
        return wire_ask(link, VERB_CONSUME, "%d, 3, 'queue:q', null, null", number);
    case QUEUES:
        return wire_ask(link, VERB_CREDIT, "'queue:q%d', 1, 0", number);
    case TEMPORARY_QUEUES:
        return wire_ask(link, VERB_CREATE, "'%s'", temporary);
    case TEMPORARY_TOPICS:
        return wire_ask(link, VERB_CREATE, "'topic%s'", strchr(temporary, ':'));
    case SUBSCRIPTIONS:
        err = wire_ask(link, VERB_CONSUME, "%d, 3, 'topic:t', null, ['s%d', 2, false]", number, number);
        return err != ZJMS_OK ? err : wire_ask(link, VERB_CANCEL, "%d", number);
    default:
        err = wire_ask(link, VERB_XA, "0, [%d, 'bin:01', 'bin:'], %d, [], 0, 0", number, number);
        return err != ZJMS_OK ? err
                              : wire_ask(link, VERB_XA, "2, [%d, 'bin:01', 'bin:'], %d, [], 0, 0", number, number);
    }
}

TEST(each_kind_of_object_is_limited_for_a_user_over_all_its_links)
{
    enum { LIMIT = 3 };
    const char *grants = "send queue:>, receive queue:>, receive topic:t";
    server_t *server = server_start("user_max_objects = 3\n");
    server_add_user(server, "u", grants);
    server_add_user(server, "other", grants);
    assert_ok(wire_send(server->admin, "queue:q", TEXT));
    for (int kind = 0; kind < OBJECT_KINDS; kind++) {
        wire_link_t *links[] = {server_connect(server, "u"), server_connect(server, "u")};
        for (int i = 1; i <= LIMIT; i++)
            assert_ok(make_object(server, links[i % 2], kind, i));
        ck_assert_msg(make_object(server, links[0], kind, LIMIT + 1) == ZJMS_ERESOURCE, "kind %d has no limit", kind);
        assert_contains(zjms_error_detail(), "user_max_objects");
        assert_ok(make_object(server, server_connect(server, "other"), kind, LIMIT + 1));
        for (int i = 0; i < 2; i++)
            assert_ok(wire_ask(links[i], VERB_BYE, " "));
    }
    wire_link_t *link = server_connect(server, "u");
    for (int i = 1; i <= 2 * LIMIT; i++)
        wire_tell(link, VERB_NAME, (uint64_t)i, test_format("%d", i));
    WAIT_UNTIL(wire_is_closed(link));
}

TEST(open_transactions_are_limited_for_a_client_that_waits_for_each_reply)
{
    enum { LIMIT = 3 };
    server_t *server = server_start("user_max_objects = 3\n");
    server_add_user(server, "u", "send queue:>");
    wire_link_t *link = server_connect(server, "u");
    for (int i = 1; i <= LIMIT + 1; i++)
        assert_ok(wire_ask(link, VERB_NAME, "%d", i));
    wire_tell(link, VERB_NAME, 100, "100");
    WAIT_UNTIL(wire_is_closed(link));
}
