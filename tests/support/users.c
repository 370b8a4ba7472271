#include "support/users.h"

#include <stdarg.h>

#include "dispatcher/access/crypto.h"
#include "support/relay.h"

void server_reopen(server_t *self)
{
    self->admin = wire_open_local(self->home);
    server_admin(self, "user.settings", " ");
    self->server_key =
        json_string_value(json_object_get(json_array_get(json_array_get(self->admin->results, 0), 0), "server_key"));
}

server_t *server_start(const char *settings)
{
    if (crypto_start("this test") != ZJMS_OK) {
        ck_assert_msg(!getenv("CI"), "%s", zjms_error_detail());
        test_skip("libsodium-dev was missing when this was built");
    }
    server_t *self = calloc(1, sizeof *self);
    ck_assert_ptr_nonnull(self);
    test_defer_last(free, self);
    ck_assert_int_ge(port_reserve(&self->port), 0);
    /* A wire link sends no heartbeats. */
    self->home = test_home_start(test_format("client_listen = tcp://127.0.0.1:%d\nheartbeat_timeout = 1h\n%s",
                                             self->port, settings ? settings : ""));
    server_reopen(self);
    return self;
}

const char *server_admin(server_t *self, const char *action, const char *format, ...)
{
    char arguments[1024];
    va_list values;
    va_start(values, format);
    vsnprintf(arguments, sizeof arguments, format, values);
    va_end(values);
    assert_ok(wire_ask(self->admin, VERB_ADMIN, "'%s', {%s}", action, arguments));
    return wire_text(json_array_get(self->admin->results, 0));
}

void server_change_grants(server_t *self, const char *action, const char *name, const char *grants)
{
    char *rest = test_format("%s", grants);
    for (const char *right; (right = strtok_r(rest, " ,", &rest));)
        server_admin(self, action, "'name': '%s', 'right': '%s', 'destination': '%s'", name, right,
                     strtok_r(rest, " ,", &rest));
}

void server_add_user(server_t *self, const char *name, const char *grants)
{
    server_admin(self, "user.add", "'name': '%s', 'password': '" TEST_PASSWORD "'", name);
    server_change_grants(self, "user.grant", name, grants);
}

wire_link_t *server_log_in(const server_t *self, const char *name)
{
    wire_link_t *link = wire_dial(self->port, self->server_key);
    assert_ok(wire_ask(link, VERB_LOGIN, "'%s', '" TEST_PASSWORD "'", name));
    return link;
}

wire_link_t *server_connect(const server_t *self, const char *name)
{
    wire_link_t *link = server_log_in(self, name);
    assert_ok(wire_hello(link, NULL));
    return link;
}

wire_link_t *server_new_user(server_t *self, const char *name, const char *grants)
{
    server_add_user(self, name, grants);
    return server_connect(self, name);
}

zjms_err_t wire_send(wire_link_t *link, const char *destination, const char *message)
{
    return wire_ask(link, VERB_SEND, "0, 0, %s", wire_batch(link, destination, message));
}

json_t *wire_pull(wire_link_t *link, int consumer)
{
    assert_ok(wire_ask(link, VERB_PULL, "%d, %d", consumer, WAIT_LIMIT_MS / 2));
    ck_assert_str_eq(wire_text(link->results), "[true]");
    return json_array_get(wire_await(link, VERB_DELIVER), 4);
}

const char *wire_temporary(const server_t *server, const wire_link_t *link, int number)
{
    const char *host = test_read_file(test_format("%s/host.id", test_home_path(server->home)), NULL);
    return test_format("queue:$tmp.%.32s.%s.%d", host, uid_text(link->id).text, number);
}
