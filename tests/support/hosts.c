#include "support/hosts.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "support/owned.h"

enum { GROUP_PORT = 17700 };

static const char *const side_names[SIDES] = {"sending", "owning", "receiving"};

static struct {
    bool made;
    bool started;
    int count; /* 0 in a child, which leaves the homes to its parent */
    test_home_t *homes[SIDES];
    zjms_factory_t *factories[SIDES];
} hosts;

const char *factory_path_of(side_t side)
{
    return test_path(test_format("%s.conf", side_names[side]));
}

/* Each test has a loopback address of its own, so tests that run at once never meet. */
static const char *address_of(int side)
{
    unsigned pid = (unsigned)getpid();
    return test_format("tcp://127.%u.%u.%u:%d", 64 + (pid >> 16), pid >> 8 & 255, pid & 255, GROUP_PORT + side);
}

static const char *group_settings(int side)
{
    return test_format("host = %s\nlisten = %s\nkey_file = %s\n%s", side_names[side], address_of(side),
                       test_path("group.key"),
                       side == OWNING_SIDE ? "" : test_format("peers = %s\n", address_of(OWNING_SIDE)));
}

static void open_factories(void)
{
    for (side_t side = 0; side < SIDES; side++) {
        assert_ok(zjms_factory_new(factory_path_of(side), &hosts.factories[side]));
        OWN(hosts.factories[side]);
    }
    hosts.made = true;
}

static void make(int count, const char *settings)
{
    ck_assert_msg(!hosts.made, "the hosts must be configured before they are used");
    hosts.count = count;
    if (count > 1)
        output_of("zjms-admin keygen %s", quoted(test_path("group.key")));
    for (int side = 0; side < SIDES; side++) {
        const char *text = test_format("%s%s", count > 1 ? group_settings(side) : "", settings ? settings : "");
        hosts.homes[side] = side < count ? test_home_new(text) : hosts.homes[0];
        test_write_file(factory_path_of(side), test_format("home = %s\n", test_home_path(hosts.homes[side])));
    }
    open_factories();
    if (count > 1)
        hosts_start_dispatchers();
}

void hosts_configure(const char *settings)
{
    const char *count = getenv("TEST_HOSTS");
    make(count && strcmp(count, "3") == 0 ? SIDES : 1, settings);
}

test_home_t *hosts_configure_one(const char *settings)
{
    make(1, settings);
    return hosts.homes[0];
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
    return output_of("ZJMS_HOME=%s zjms-admin %s", quoted(zjms_factory_home(factory_of(side))), arguments);
}

static bool knows_every_host(side_t side)
{
    const char *peers = admin_on(side, "peer list --json");
    for (side_t other = 0; other < SIDES; other++)
        if (other != side && !strstr(peers, test_format("\"%s\"", side_names[other])))
            return false;
    return true;
}

static void start_all(void)
{
    for (int side = 0; side < hosts.count; side++)
        test_dispatcher_start(hosts.homes[side]);
    for (int side = 0; hosts.count > 1 && side < hosts.count; side++)
        WAIT_UNTIL(knows_every_host(side));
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

static bool lists_queue(side_t side, const char *name)
{
    return sum_column(admin_on(side, "queue list --json"), name, "depth") >= 0;
}

const zjms_destination_t *queue_named(const char *name)
{
    hosts_start_dispatchers();
    if (hosts.count > 1 && !lists_queue(OWNING_SIDE, name)) {
        admin_on(OWNING_SIDE, test_format("queue create %s --owner %s", quoted(name), side_names[OWNING_SIDE]));
        WAIT_UNTIL(lists_queue(SENDING_SIDE, name) && lists_queue(RECEIVING_SIDE, name));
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
