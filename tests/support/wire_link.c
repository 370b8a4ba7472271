#include "support/wire_link.h"

#include <inttypes.h>
#include <stdarg.h>
#include <zmq.h>

#include "base/pack.h"
#include "link/os/curve.h"
#include "wire/command.h"
#include "wire/login.h"

#define BIN "bin:"

static void *context;

static void append_hex(const char *digits, buffer_t *out)
{
    for (; digits[0] && digits[1]; digits += 2)
        buffer_append(out, &(char){(char)strtol((char[]){digits[0], digits[1], 0}, NULL, 16)}, 1);
}

const char *wire_bin(slice_t bytes)
{
    buffer_t text = {0};
    buffer_printf(&text, BIN);
    for (size_t i = 0; i < bytes.size; i++)
        buffer_printf(&text, "%02x", (uint8_t)bytes.data[i]);
    test_defer_last(free, text.data);
    return text.data;
}

static void pack_json(buffer_t *out, json_t *value) // NOLINT(misc-no-recursion)
{
    const char *text = json_string_value(value), *key;
    json_t *member;
    if (slice_starts_with(slice_of(text), BIN)) {
        msgpack_pack_bin(PACKER(out), (strlen(text) - strlen(BIN)) / 2);
        append_hex(text + strlen(BIN), out);
    } else if (json_is_array(value)) {
        pack_array(out, json_array_size(value));
        for (size_t i = 0; i < json_array_size(value); i++)
            pack_json(out, json_array_get(value, i));
    } else if (json_is_object(value)) {
        pack_map(out, json_object_size(value));
        json_object_foreach (value, key, member) {
            /* A digit stands for itself, as the key of a header. A leading space lets a key come twice. */
            if (key[0] >= '0' && key[0] <= '9')
                pack_uint(out, (uint64_t)(key[0] - '0'));
            else
                pack_text(out, key + (key[0] == ' '));
            pack_json(out, member);
        }
    } else if (json_is_integer(value)) {
        pack_int(out, json_integer_value(value));
    } else if (json_is_boolean(value)) {
        pack_bool(out, json_is_true(value));
    } else {
        pack_text(out, text);
    }
}

static void pack_json_text(buffer_t *out, char *text)
{
    for (char *quote = text; (quote = strchr(quote, '\''));)
        *quote = '"';
    json_t *value = json_loads(text, 0, NULL);
    ck_assert_msg(value, "this is not JSON: %.300s", text);
    pack_json(out, value);
    json_decref(value);
}

static json_t *scan_json(scan_t *scan) // NOLINT(misc-no-recursion)
{
    scan_token_t token = scan_token(scan);
    json_t *value = token.type == SCAN_ARRAY ? json_array() : token.type == SCAN_MAP ? json_object() : NULL;
    for (uint64_t i = 0; value && i < token.number; i++) {
        slice_t name = token.type == SCAN_MAP ? scan_str(scan) : (slice_t){0};
        if (name.data)
            json_object_set_new(value, test_format("%.*s", SLICE_ARGS(name)), scan_json(scan));
        else
            json_array_append_new(value, scan_json(scan));
    }
    return value                        ? value
           : token.type == SCAN_INTEGER ? json_integer((json_int_t)token.number)
           : token.type == SCAN_BOOL    ? json_boolean(token.number)
           : token.type == SCAN_STR     ? json_stringn_nocheck(token.bytes.data, token.bytes.size)
           : token.type == SCAN_BIN     ? json_string(wire_bin(token.bytes))
                                        : json_null();
}

const char *wire_text(const json_t *value)
{
    char *text = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY);
    test_defer_last(free, text);
    return text;
}

static void release_json(void *value)
{
    json_decref(value);
}

void wire_close(wire_link_t *self)
{
    if (!self->socket)
        return;
    zmq_socket_monitor(self->socket, NULL, 0);
    zmq_close(self->monitor);
    zmq_close(self->socket);
    self->socket = NULL;
}

static void destroy(void *link)
{
    wire_link_t *self = link;
    wire_close(self);
    json_decref(self->commands);
    free(self);
}

static wire_link_t *link_new(void)
{
    context = context ? context : zmq_ctx_new();
    wire_link_t *self = calloc(1, sizeof *self);
    ck_assert_ptr_nonnull(self);
    *self = (wire_link_t){
        .socket = zmq_socket(context, ZMQ_DEALER), .monitor = zmq_socket(context, ZMQ_PAIR), .commands = json_array()};
    test_defer(destroy, self);
    assert_ok(uid_random(&self->secret));
    self->id = login_connection_id(self->secret);
    const char *events = test_format("inproc://%s", uid_text(self->id).text);
    zmq_setsockopt(self->socket, ZMQ_LINGER, &(int){0}, sizeof(int));
    zmq_setsockopt(self->socket, ZMQ_SNDHWM, &(int){0}, sizeof(int));
    zmq_setsockopt(self->socket, ZMQ_RCVHWM, &(int){1}, sizeof(int));
    /* With no reconnection at all, libzmq would drop what came just before the end. */
    zmq_setsockopt(self->socket, ZMQ_RECONNECT_IVL, &(int){10 * WAIT_LIMIT_MS}, sizeof(int));
    ck_assert_int_eq(zmq_socket_monitor(self->socket, events, ZMQ_EVENT_DISCONNECTED), 0);
    ck_assert_int_eq(zmq_connect(self->monitor, events), 0);
    return self;
}

wire_link_t *wire_dial_local(const test_home_t *home)
{
    wire_link_t *self = link_new();
    ck_assert_int_eq(zmq_connect(self->socket, test_format("ipc://%s/dispatcher.sock", test_home_path(home))), 0);
    return self;
}

wire_link_t *wire_open_local(const test_home_t *home)
{
    wire_link_t *self = wire_dial_local(home);
    assert_ok(wire_hello(self, NULL));
    return self;
}

wire_link_t *wire_dial(int port, const char *server_key)
{
    return wire_dial_with(port, server_key, NULL);
}

wire_link_t *wire_dial_with(int port, const char *server_key, void (*configure)(void *socket))
{
    wire_link_t *self = link_new();
    if (configure)
        configure(self->socket);
    buffer_t bytes = {0};
    curve_key_t own, server;
    append_hex(server_key, &bytes);
    ck_assert_ptr_nonnull(zmq_z85_encode(server.public_text, (const uint8_t *)bytes.data, bytes.size));
    buffer_free(&bytes);
    assert_ok(curve_key_new(&own));
    assert_ok(curve_dial(self->socket, server.public_text, &own));
    ck_assert_int_eq(zmq_connect(self->socket, test_format("tcp://127.0.0.1:%d", port)), 0);
    return self;
}

zjms_err_t wire_hello(wire_link_t *self, const char *client_id)
{
    return wire_ask(self, VERB_HELLO, "1, '%s', %s, '%s', %" PRId64, wire_bin(uid_slice(&self->id)),
                    client_id ? test_format("'%s'", client_id) : "null", wire_bin(uid_slice(&self->secret)),
                    clock_boot_ms());
}

void wire_send_frame(wire_link_t *self, slice_t frame, bool has_more_parts)
{
    zmq_send(self->socket, frame.data, frame.size, ZMQ_DONTWAIT | (has_more_parts ? ZMQ_SNDMORE : 0));
}

void wire_pack(buffer_t *out, unsigned verb, uint64_t request, const char *fields)
{
    pack_json_text(out, test_format("[%u, %" PRIu64 "%s%s]", verb, request, *fields ? ", " : "", fields));
}

void wire_tell(wire_link_t *self, unsigned verb, uint64_t request, const char *fields)
{
    buffer_t frame = {0};
    wire_pack(&frame, verb, request, fields);
    wire_send_frame(self, buffer_slice(&frame), false);
    buffer_free(&frame);
}

/* Returns the command less its verb and request. */
static json_t *await(wire_link_t *self, unsigned verb, uint64_t request)
{
    for (size_t i = 0;; i++) {
        if (i == json_array_size(self->commands)) {
            zmq_msg_t frame;
            zmq_msg_init(&frame);
            zmq_setsockopt(self->socket, ZMQ_RCVTIMEO, &(int){WAIT_LIMIT_MS}, sizeof(int));
            ck_assert_msg(zmq_msg_recv(&frame, self->socket, 0) > 0, "verb %u, request %d did not come; the link is %s",
                          verb, (int)request, wire_is_closed(self) ? "closed" : "open");
            for (scan_t scan = scan_of((slice_t){zmq_msg_data(&frame), zmq_msg_size(&frame)}); scan_more(&scan);)
                json_array_append_new(self->commands, scan_json(&scan));
            zmq_msg_close(&frame);
        }
        json_t *command = json_array_get(self->commands, i);
        if (json_integer_value(json_array_get(command, 0)) != verb ||
            json_integer_value(json_array_get(command, 1)) != (json_int_t)request)
            continue;
        test_defer_last(release_json, json_incref(command));
        json_array_remove(self->commands, i);
        json_array_remove(command, 0);
        json_array_remove(command, 0);
        return command;
    }
}

json_t *wire_await(wire_link_t *self, unsigned verb)
{
    return await(self, verb, 0);
}

zjms_err_t wire_await_reply(wire_link_t *self, uint64_t request)
{
    self->results = await(self, VERB_REPLY, request);
    zjms_err_t err = (zjms_err_t)json_integer_value(json_array_get(self->results, 0));
    json_array_remove(self->results, 0);
    return err == ZJMS_OK ? err : error_set(err, "%s", json_string_value(json_array_get(self->results, 0)));
}

zjms_err_t wire_ask(wire_link_t *self, unsigned verb, const char *format, ...)
{
    char *fields;
    va_list arguments;
    va_start(arguments, format);
    int size = vasprintf(&fields, format, arguments);
    va_end(arguments);
    ck_assert_int_ge(size, 0);
    wire_tell(self, verb, ++self->last_request, strcmp(fields, " ") == 0 ? "" : fields);
    free(fields);
    return wire_await_reply(self, self->last_request);
}

bool wire_is_closed(wire_link_t *self)
{
    /* libzmq does not see the close behind frames that it has no room for, such as heartbeats. */
    while (zmq_recv(self->socket, NULL, 0, ZMQ_DONTWAIT) >= 0)
        continue;
    self->is_closed |= zmq_recv(self->monitor, NULL, 0, ZMQ_DONTWAIT) >= 0;
    return self->is_closed;
}

const char *wire_batch(wire_link_t *self, const char *destination, const char *message)
{
    buffer_t packed = {0};
    pack_json_text(&packed, test_format("%s", message));
    const char *batch = test_format("['%s', '%s', %" PRIu64 ", 4, true, 1, 0, 1, %" PRId64 ", null, null, 1, '%s']",
                                    destination, wire_bin(uid_slice(&self->id)), ++self->last_sequence, clock_boot_ms(),
                                    wire_bin(buffer_slice(&packed)));
    buffer_free(&packed);
    return batch;
}
