#include "integration/failover/pair.h"

#include <errno.h>
#include <jansson.h>
#include <unistd.h>

#include "support/child.h"
#include "support/relay.h"

test_home_t *new_dispatcher(const char *store, const char *more)
{
    return test_home_new(test_format("host = orders\nstore = %s\nlease_timeout = 2m\n%s\n", store, more));
}

test_home_t *start_active(const char *store, const char *more)
{
    test_home_t *home = new_dispatcher(store, more);
    test_dispatcher_start(home);
    process_await_errors(test_dispatcher(home), "ready: host orders");
    return home;
}

test_home_t *start_standby(const char *store, const char *more)
{
    test_home_t *home = new_dispatcher(store, more);
    test_dispatcher_start(home);
    process_await_errors(test_dispatcher(home), "the active dispatcher is");
    return home;
}

void shorten_lease(test_home_t *active, const test_home_t *standby)
{
    process_pause(test_dispatcher(standby));
    test_dispatcher_stop(active);
    test_dispatcher_start_with(active, "ZJMS_LEASE_TIMEOUT=2s");
    process_await_errors(test_dispatcher(active), "ready: host orders");
}

/* The holder changes too, so that a renewal which is still on its way has no effect. */
void expire_lease(const test_server_t *server)
{
    test_server_sql(server, "UPDATE zjms_leases SET expires = 0, holder = holder || ' expired'");
}

process_t *start_in(const test_home_t *home, const char *command)
{
    return process_start("export ZJMS_HOME=%s; %s", quoted(test_home_path(home)), command);
}

const char *run_in(const test_home_t *home, const char *command)
{
    return process_output(assert_exit(start_in(home, command), 0));
}

const char *status_of(const test_home_t *home, const char *column)
{
    process_t *admin;
    WAIT_UNTIL(process_wait(admin = start_in(home, "ZJMS_CONNECT_TIMEOUT=200ms zjms-admin status --json")) == 0);
    json_t *status = json_loads(process_output(admin), 0, NULL), *value = json_object_get(status, column);
    char *json = value ? json_dumps(value, JSON_ENCODE_ANY) : NULL;
    const char *text = test_format("%s", json_is_string(value) ? json_string_value(value) : json ? json : "");
    free(json);
    json_decref(status);
    return text;
}

zjms_session_t *open_session_with(const char *settings, zjms_session_mode_t mode)
{
    zjms_factory_t *factory;
    zjms_connection_t *connection;
    test_write_file("factory.conf", settings);
    assert_ok(zjms_factory_new("factory.conf", &factory));
    assert_ok(zjms_connection_new(OWN(factory), &connection));
    assert_ok(zjms_connection_start(OWN(connection)));
    return open_session(connection, mode);
}

zjms_session_t *open_session_in(const test_home_t *home, zjms_session_mode_t mode)
{
    return open_session_with(test_format("home = %s\n", test_home_path(home)), mode);
}

const zjms_destination_t *the_queue(void)
{
    zjms_destination_t *queue;
    assert_ok(zjms_destination_new_queue("q", &queue));
    return OWN(queue);
}

int reserve_port(void)
{
    int port;
    ck_assert_int_ge(port_reserve(&port), 0);
    return port;
}

const char *in_group(int port, const char *peers)
{
    if (access("key", F_OK) != 0)
        output_of("zjms-admin keygen key");
    return test_format("listen = tcp://127.0.0.1:%d\nkey_file = %s\npeers = %s\n", port, test_path("key"), peers);
}

CHILD(relays_to_a_database)
{
    char *rest;
    int port = (int)strtol(argument, &rest, 10);
    relay_run(port, (int)strtol(rest, NULL, 10));
    ck_abort_msg("the relay failed: %s", strerror(errno));
}

process_t *start_relay(int target_port, int *port_p)
{
    *port_p = reserve_port();
    return child_start(relays_to_a_database, test_format("%d %d", *port_p, target_port));
}
