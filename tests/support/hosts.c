#include "support/hosts.h"

#include <errno.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/pack.h"
#include "client/api/admin.h"
#include "config.h"
#include "support/child.h"
#include "support/owned.h"
#include "support/relay.h"

static const char *const side_names[SIDES] = {"sending", "owning", "receiving"};

static struct {
    bool made;
    bool started;
    int count; /* 0 in a child, which leaves the homes to its parent */
    test_home_t *homes[SIDES];
    zjms_factory_t *factories[SIDES];
    int ports[SIDES];
    int dialled_ports[SIDES];
    int client_ports[SIDES];
    const char *credentials;
    process_t *relays[SIDES];
} hosts;

const char *factory_path_of(side_t side)
{
    return test_path(test_format("%s.conf", side_names[side]));
}

static void close_descriptor(void *fd)
{
    close(*(int *)fd);
}

static int reserve_port(int *fd_p)
{
    int port;
    ck_assert_int_ge(*fd_p = port_reserve(&port), 0);
    test_defer_last(close_descriptor, fd_p);
    return port;
}

static void reserve_ports(bool relayed)
{
    static int fds[SIDES][2];
    for (int side = 0; side < SIDES; side++) {
        hosts.ports[side] = reserve_port(&fds[side][0]);
        hosts.dialled_ports[side] = relayed ? reserve_port(&fds[side][1]) : hosts.ports[side];
    }
}

static const char *group_settings(int side)
{
    const char *peers = test_format("peers = tcp://127.0.0.1:%d\n", hosts.dialled_ports[OWNING_SIDE]);
    return test_format("host = %s\nlisten = tcp://127.0.0.1:%d\nadvertise = tcp://127.0.0.1:%d\nkey_file = %s\n%s",
                       side_names[side], hosts.ports[side], hosts.dialled_ports[side], test_path("group.key"),
                       side == OWNING_SIDE ? "" : peers);
}

CHILD(relays_for_a_host)
{
    char *rest;
    int port = (int)strtol(argument, &rest, 10);
    relay_run(port, (int)strtol(rest, NULL, 10));
    ck_abort_msg("the relay failed: %s", strerror(errno));
}

void hosts_mend_links(void)
{
    for (int side = 0; side < SIDES; side++)
        hosts.relays[side] =
            child_start(relays_for_a_host, test_format("%d %d", hosts.dialled_ports[side], hosts.ports[side]));
}

void hosts_cut_links(void)
{
    for (int side = 0; side < SIDES; side++)
        process_kill(hosts.relays[side]);
}

static void open_factory(side_t side)
{
    zjms_factory_t *factory;
    assert_ok(zjms_factory_new(factory_path_of(side), &factory));
    hosts.factories[side] = OWN(factory);
}

static void open_factories(void)
{
    for (side_t side = 0; side < SIDES; side++)
        open_factory(side);
    hosts.made = true;
}

void hosts_require_network(void)
{
#ifndef HAVE_SODIUM
    const char *ci = getenv("CI");
    ck_assert_msg(!ci || strcmp(ci, "true") != 0, "network clients need a build with libsodium");
    test_skip("network clients need a build with libsodium");
#endif
    setenv("TEST_NETWORK", "1", 1);
}

bool hosts_use_network(void)
{
    const char *value = getenv("TEST_NETWORK");
    return value && strcmp(value, "1") == 0;
}

int client_port_of(side_t side)
{
    return hosts.client_ports[hosts.count > 1 ? side : 0];
}

const char *network_credentials(void)
{
    return hosts.credentials;
}

/* These timeouts outlast any pause of a busy machine, but a test can still wait for them. */
static const char *client_port_settings(int side, const char *settings)
{
    static int fds[SIDES];
    hosts.client_ports[side] = reserve_port(&fds[side]);
    return test_format("client_listen = tcp://127.0.0.1:%d\nresume_timeout = 15s\n%s", hosts.client_ports[side],
                       settings && strstr(settings, "heartbeat_timeout") ? "" : "heartbeat_timeout = 15s\n");
}

/* `pairs` has the names and values of the arguments, and then NULL. This is much quicker than zjms-admin. */
static void administer(zjms_connection_t *connection, const char *action, const char *const *pairs, buffer_t *rows)
{
    size_t count = 0;
    while (pairs[count])
        count++;
    buffer_t arguments = {0};
    pack_map(&arguments, count / 2);
    for (size_t i = 0; i < count; i++)
        pack_text(&arguments, pairs[i]);
    assert_ok(admin_request(connection, action, buffer_slice(&arguments), rows));
    buffer_free(&arguments);
}

static const char *find_server_key(zjms_connection_t *connection)
{
    buffer_t rows = {0};
    administer(connection, "user.settings", (const char *[]){NULL}, &rows);
    scan_t scan = scan_of(buffer_slice(&rows));
    scan_array(&scan);
    for (scan_map(&scan); scan_more(&scan) && !slice_is(scan_str(&scan), "server_key");)
        scan_skip(&scan, 1);
    slice_t key = scan_str(&scan);
    const char *text = test_format("%.*s", SLICE_ARGS(key));
    buffer_free(&rows);
    return text;
}

/* The home stays in the file for its timeouts, and for admin_on. */
void hosts_set_url(side_t side, const char *url)
{
    test_write_file(factory_path_of(side),
                    test_format("home = %s\nurl = %s\n%s", test_home_path(hosts.homes[side]), url, hosts.credentials));
    open_factory(side);
}

static void add_network_user(void)
{
    static const char *const grants[][2] = {{"send", "queue:>"},    {"send", "topic:>"},   {"receive", "queue:>"},
                                            {"receive", "topic:>"}, {"manage", "queue:>"}, {"manage", "topic:>"},
                                            {"manage", "system"}};
    /* A test's own timeouts may be too short for hashing a password. */
    static const char *const patience[] = {"connect_timeout", "1m", "send_timeout", "1m", NULL};
    zjms_factory_t *factory;
    zjms_connection_t *connection;
    assert_ok(zjms_factory_new_with(factory_path_of(OWNING_SIDE), patience, &factory));
    assert_ok(zjms_connection_new(factory, &connection));
    administer(connection, "user.add", (const char *[]){"name", NETWORK_USER, "password", NETWORK_PASSWORD, NULL},
               NULL);
    for (size_t i = 0; i < COUNT_OF(grants); i++)
        administer(connection, "user.grant",
                   (const char *[]){"name", NETWORK_USER, "right", grants[i][0], "destination", grants[i][1], NULL},
                   NULL);
    administer(connection, "group.share", (const char *[]){NULL}, NULL);
    hosts.credentials = test_format("server_key = %s\nuser = " NETWORK_USER "\npassword = " NETWORK_PASSWORD "\n",
                                    find_server_key(connection));
    zjms_connection_destroy(&connection);
    zjms_factory_destroy(&factory);
    for (side_t side = 0; side < SIDES; side++)
        hosts_set_url(side, test_format("tcp://127.0.0.1:%d", client_port_of(side)));
}

static void make(int count, const char *settings)
{
    ck_assert_msg(!hosts.made, "the hosts must be configured before they are used");
    hosts.count = count;
    if (hosts_use_network())
        hosts_require_network();
    if (count > 1)
        output_of("zjms-admin keygen %s", quoted(test_path("group.key")));
    for (int side = 0; side < SIDES; side++) {
        const char *text = test_format("%s%s%s", count > 1 ? group_settings(side) : "",
                                       hosts_use_network() && side < count ? client_port_settings(side, settings) : "",
                                       settings ? settings : "");
        hosts.homes[side] = side < count ? test_home_new(text) : hosts.homes[0];
        test_write_file(factory_path_of(side), test_format("home = %s\n", test_home_path(hosts.homes[side])));
    }
    hosts.made = true;
    if (count > 1 || hosts_use_network())
        hosts_start_dispatchers();
    if (hosts_use_network())
        add_network_user();
    else
        open_factories();
}

void hosts_configure(const char *settings)
{
    const char *count = getenv("TEST_HOSTS");
    bool is_group = count && strcmp(count, "3") == 0;
    if (is_group)
        reserve_ports(false);
    make(is_group ? SIDES : 1, settings);
}

void hosts_configure_group(const char *settings)
{
    reserve_ports(true);
    hosts_mend_links();
    make(SIDES, settings);
}

test_home_t *hosts_configure_one(const char *settings)
{
    make(1, settings);
    return hosts.homes[0];
}

test_home_t *hosts_configure_home(const char *settings)
{
    unsetenv("TEST_NETWORK");
    return hosts_configure_one(settings);
}

static void make_on_first_use(void)
{
    if (hosts.made)
        return;
    if (access(factory_path_of(SENDING_SIDE), F_OK) == 0)
        open_factories();
    else
        hosts_configure(NULL);
}

bool hosts_are_one(void)
{
    return strcmp(zjms_factory_home(factory_of(SENDING_SIDE)), zjms_factory_home(factory_of(OWNING_SIDE))) == 0;
}

test_home_t *home_of(side_t side)
{
    make_on_first_use();
    return hosts.homes[side];
}

const zjms_factory_t *factory_of(side_t side)
{
    make_on_first_use();
    return hosts.factories[side];
}

const char *admin_on(side_t side, const char *arguments)
{
    const test_home_t *home = home_of(side);
    return output_of("ZJMS_HOME=%s zjms-admin %s",
                     quoted(home ? test_home_path(home) : zjms_factory_home(factory_of(side))), arguments);
}

static bool reaches_the_others(side_t side)
{
    const char *peers = admin_on(side, "peer list --json");
    int reached = 0;
    for (const char *end; (end = strchr(peers, '\n')); peers = end + 1) {
        json_t *row = json_loadb(peers, (size_t)(end - peers), 0, NULL);
        reached += json_is_true(json_object_get(row, "reachable"));
        json_decref(row);
    }
    return reached >= SIDES - 1;
}

void hosts_await_links(void)
{
    for (int side = 0; hosts.count > 1 && side < hosts.count; side++)
        WAIT_UNTIL(reaches_the_others(side));
}

/* The owner goes first, since the others find each other through it. */
static void start_all(void)
{
    for (int i = 0; i < hosts.count; i++)
        test_dispatcher_start(hosts.homes[(OWNING_SIDE + i) % SIDES]);
    hosts_await_links();
}

void hosts_start_dispatchers(void)
{
    make_on_first_use();
    if (!hosts.started)
        start_all();
    hosts.started = true;
}

void hosts_crash(void)
{
    if (!hosts.started)
        return;
    for (int side = 0; side < hosts.count; side++) {
        test_dispatcher_kill(hosts.homes[side]);
        assert_exit(test_dispatcher(hosts.homes[side]), 128 + SIGKILL);
    }
    start_all();
}

/* Over the rows of that name, or all of them for NULL; -1 when there is none. */
static int64_t sum_column(const char *listing, const char *name, const char *column)
{
    int64_t sum = -1;
    for (const char *end; (end = strchr(listing, '\n')); listing = end + 1) {
        json_t *row = json_loadb(listing, (size_t)(end - listing), 0, NULL);
        const char *row_name = json_string_value(json_object_get(row, "name"));
        ck_assert_msg(row_name && json_object_get(row, column), "there is no name or %s in %.500s", column, listing);
        if (!name || strcmp(row_name, name) == 0)
            sum = (sum < 0 ? 0 : sum) + json_integer_value(json_object_get(row, column));
        json_decref(row);
    }
    return sum;
}

int64_t queue_figure(const char *queue_name, const char *column)
{
    return sum_column(admin_on(OWNING_SIDE, "queue list --json"), queue_name, column);
}

int64_t subscription_figure(const char *subscription_name, const char *column)
{
    return sum_column(admin_on(OWNING_SIDE, "subscription list --json"), subscription_name, column);
}

static bool is_forwarding(side_t side)
{
    return sum_column(admin_on(side, "queue list --json"), NULL, "forwarding") > 0 ||
           sum_column(admin_on(side, "subscription list --json"), NULL, "forwarding") > 0;
}

void hosts_settle(void)
{
    for (side_t side = 0; !hosts_are_one() && side < SIDES; side++)
        WAIT_UNTIL(!is_forwarding(side));
}

const zjms_destination_t *queue_named(const char *name)
{
    static const char *declared = "\n";
    hosts_start_dispatchers();
    if (hosts.count > 1 && !strstr(declared, test_format("\n%s\n", name))) {
        admin_on(OWNING_SIDE, test_format("queue create %s --owner %s", quoted(name), side_names[OWNING_SIDE]));
        declared = test_format("%s%s\n", declared, name);
    }
    zjms_destination_t *queue;
    assert_ok(zjms_destination_new_queue(name, &queue));
    return OWN(queue);
}

const zjms_destination_t *topic_named(const char *name)
{
    zjms_destination_t *topic;
    assert_ok(zjms_destination_new_topic(name, &topic));
    return OWN(topic);
}
