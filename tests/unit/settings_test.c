#include "base/config/settings.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "base/config/quantity.h"
#include "support/test.h"

static void drop_settings(void *object)
{
    const settings_t *settings = object;
    settings_destroy(&settings);
}

static void configure(const char *text)
{
    mkdir("home", 0700);
    test_write_file("home/zjms.conf", text);
}

static const settings_t *load(const char *factory_path)
{
    const settings_t *settings;
    assert_ok(settings_load(factory_path, &settings));
    test_defer(drop_settings, (void *)settings);
    return settings;
}

static const char *complaint(const char *factory_path)
{
    const settings_t *settings;
    assert_err(factory_path ? settings_load(factory_path, &settings)
                            : settings_load_for(SETTINGS_FOR_DISPATCHER, &settings),
               ZJMS_ECONFIG);
    ck_assert_ptr_null(settings);
    return zjms_error_detail();
}

TEST(with_no_file_the_documented_defaults_apply)
{
    const settings_t *settings = load(NULL);
    ck_assert_str_eq(settings->home, test_path("home"));
    ck_assert_str_eq(settings->group, "default");
    ck_assert(!settings->host && !settings->listen && !settings->advertise && !settings->peers[0]);
    ck_assert(!settings->key_file && !settings->beacon && !settings->client_id && settings->topic_ports.first == 0);
    ck_assert_uint_eq(settings->max_memory, 256 << 20);
    ck_assert_uint_eq(settings->max_disk, 0);
    ck_assert_uint_eq(settings->max_message_size, 64 << 20);
    ck_assert_int_eq(settings->connect_timeout_ms, 5000);
    ck_assert_int_eq(settings->send_timeout_ms, 10000);
    ck_assert_int_eq(settings->close_timeout_ms, 10000);
    ck_assert_int_eq(settings->outcome_retention_ms, 86400000);
    policy_t policy = settings_policy(settings, slice_of("queue:q"));
    ck_assert(policy.auto_create && policy.max_deliveries == 10 && policy.redelivery_delay_ms == 0);
    ck_assert(policy.max_size == 0 && policy.when_full == WHEN_FULL_BLOCK && policy.on_slow == ZJMS_ON_SLOW_BLOCK);
    ck_assert(policy.stall_timeout_ms == 5000 && policy.loan_timeout_ms == ZJMS_FOREVER);
}

TEST(every_setting_is_read)
{
    configure("host = edge 1\ngroup = plant\nlisten = tcp://127.0.0.1:7001\nkey_file = group.key\nbeacon = eth0\n"
              "peers = tcp://a:1, \\\n  tcp://[::1]:2,\ntopic_ports = 7100 - 7199\nmax_memory = 1.5GiB\n"
              "max_disk = 10 gib\nmax_message_size = 4096\nconnect_timeout = 0\nsend_timeout = forever\n"
              "close_timeout = 0.25s\noutcome_retention = 7d\nauto_create = FALSE\nmax_deliveries = 3\n"
              "redelivery_delay = 2m\nmax_size = 64KiB\nwhen_full = drop_oldest\non_slow = drop\n"
              "stall_timeout = 10 ms\nloan_timeout = 1h\n");
    const settings_t *settings = load(NULL);
    ck_assert_str_eq(settings->host, "edge 1");
    ck_assert_str_eq(settings->group, "plant");
    ck_assert_str_eq(settings->advertise, "tcp://127.0.0.1:7001");
    ck_assert_str_eq(settings->key_file, test_path("home/group.key"));
    ck_assert_str_eq(settings->beacon, "eth0");
    ck_assert_str_eq(settings->peers[0], "tcp://a:1");
    ck_assert_str_eq(settings->peers[1], "tcp://[::1]:2");
    ck_assert_ptr_null(settings->peers[2]);
    ck_assert(settings->topic_ports.first == 7100 && settings->topic_ports.last == 7199);
    ck_assert(settings->max_memory == 3U << 29 && settings->max_disk == 10ULL << 30);
    ck_assert(settings->max_message_size == 4096 && settings->connect_timeout_ms == 0);
    ck_assert(settings->send_timeout_ms == ZJMS_FOREVER && settings->close_timeout_ms == 250);
    ck_assert_int_eq(settings->outcome_retention_ms, 604800000);
    policy_t policy = settings_policy(settings, slice_of("topic:t"));
    ck_assert(!policy.auto_create && policy.max_deliveries == 3 && policy.redelivery_delay_ms == 120000);
    ck_assert(policy.max_size == 65536 && policy.when_full == WHEN_FULL_DROP_OLDEST);
    ck_assert(policy.on_slow == ZJMS_ON_SLOW_DROP && policy.stall_timeout_ms == 10);
    ck_assert_int_eq(policy.loan_timeout_ms, 3600000);
}

TEST(a_wildcard_is_never_advertised)
{
    configure("listen = tcp://0.0.0.0:7001\n");
    const char *address = load(NULL)->advertise;
    ck_assert(slice_starts_with(slice_of(address), "tcp://") && !strstr(address, "//0.0.0.0"));
    ck_assert_str_eq(strrchr(address, ':'), ":7001");
}

TEST(an_interface_is_advertised_by_its_address_and_a_host_by_its_name)
{
    configure("listen = tcp://lo:7001\n");
    ck_assert_str_eq(load(NULL)->advertise, "tcp://127.0.0.1:7001");
    configure("listen = tcp://localhost:7001\n");
    ck_assert_str_eq(load(NULL)->advertise, "tcp://localhost:7001");
}

TEST(the_last_matching_rule_wins_key_by_key)
{
    configure("queue.orders.eu.max_deliveries = 1\nqueue.orders.>.max_deliveries = 2\nqueue.*.us.max_deliveries = 3\n"
              "queue.orders.eu.max_size = 5\ntopic.orders.eu.max_deliveries = 4\nmax_deliveries = 9\n");
    const settings_t *settings = load(NULL);
    ck_assert_uint_eq(settings_policy(settings, slice_of("queue:orders.eu")).max_deliveries, 2);
    ck_assert_uint_eq(settings_policy(settings, slice_of("queue:orders.eu")).max_size, 5);
    ck_assert_uint_eq(settings_policy(settings, slice_of("queue:orders.us")).max_deliveries, 3);
    ck_assert_uint_eq(settings_policy(settings, slice_of("queue:orders.us")).max_size, 0);
    ck_assert_uint_eq(settings_policy(settings, slice_of("topic:orders.eu")).max_deliveries, 4);
    ck_assert_uint_eq(settings_policy(settings, slice_of("queue:orders")).max_deliveries, 9);
}

TEST(a_mistake_gives_the_line_the_cause_and_the_cure)
{
    static const char *const cases[][2] = {
        {"max_memroy = 1GiB", "unknown key \"max_memroy\"; the nearest valid key is \"max_memory\""},
        {"Send-Timeout = 1s", "the nearest valid key is \"send_timeout\""},
        {"queue.a.b.when_ful = block", "the nearest valid key is \"queue.a.b.when_full\""},
        {"queues.a.max_size = 1", "write queue.NAME.max_size"},
        {"queue:orders.max_size = 1", "a colon or a space ends a key, so write queue.NAME.KEY"},
        {"queue.orders:eu.max_size = 1", "needs a backslash"},
        {"topic.my prices.on_slow = drop", "needs a backslash"},
        {"[queue.orders]", "there are no [sections]"},
        {"queue.max_size = 1", "the name is missing"},
        {"queue..max_size = 1", "is missing"},
        {"queue.>.a.max_size = 1", "> must be the last word"},
        {"queue.a.max_memory = 1GiB", "max_memory cannot be set for one destination"},
        {"client_id = x", "belongs in a connection factory's settings file"},
        {"send_timeout = 10", "send_timeout: the duration \"10\" needs a unit"},
        {"send_timeout = -1s", "is not a duration"},
        {"send_timeout = 999999999999999999d", "too long"},
        {"send_timeout =", "is not a duration"},
        {"redelivery_delay = forever", "cannot be forever"},
        {"max_memory = 64MB", "KiB, MiB or GiB"},
        {"max_memory = 64", "the least is 1MiB"},
        {"max_size = 1,024", "is not a size"},
        {"max_size = 1.024", "is not a size"},
        {"max_size = 0", "write none for no limit"},
        {"max_deliveries = many", "is not a whole number"},
        {"auto_create = maybe", "neither true nor false"},
        {"topic.t.on_slow = skip", "topic.t.on_slow: \"skip\" is not one of block, drop and conflate"},
        {"topic.t.last_value_key = a, b", "is not the name of a property"},
        {"topic.t.last_value_key = JMSCorrelationID", "not a header"},
        {"topic.t.last_value_key = JMSXUserID", "cannot be a key"},
        {"when_full = wait", "block, refuse and drop_oldest"},
        {"listen = 127.0.0.1:7000", "write tcp://ADDRESS:PORT"},
        {"peers = tcp://a:1, tcp://b", "\"tcp://b\" is not an address"},
        {"peers = tcp://a:70000", "from 1 to 65535"},
        {"topic_ports = 9-1", "not a range of ports"},
        {"host = \"edge\"", "without the quotes"},
        {"host = edge # ours", "a comment needs a line of its own"},
        {"key_file = https://vault/key", "is a URL"},
        {"key_file = ${KEYS}/group.key", "nothing has expanded"},
        {"key_file = C:\\users", "\\u needs four"},
        {"topic.home.#.on_slow = drop", "# is a wildcard in Artemis"},
        {"queue.orders*.max_size = 1", "a wildcard must be a whole word"},
        {"queue.a,b.max_size = 1", "a comma joins"},
        {"host = a\\nb", "no control characters"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        configure(test_format("# settings\n\n%s\n", cases[i][0]));
        assert_contains(complaint(NULL), "home/zjms.conf, line 3: ");
        assert_contains(zjms_error_detail(), cases[i][1]);
    }
}

TEST(an_address_with_a_login_is_refused_and_not_shown)
{
    static const char *const lines[] = {"url = tcp://shop:sesame@a:1", "url = tcp://shop:sesame,x@a:1",
                                        "url = tcp://a:1?user=shop&password=sesame", "peers = amqp://shop:sesame@a",
                                        "client_advertise = tcp://shop:sesame@a:1"};
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        configure(lines[i]);
        assert_contains(complaint(NULL), "an address holds no user or password");
        ck_assert_ptr_null(strstr(zjms_error_detail(), "sesame"));
    }
}

TEST(an_escape_says_that_a_hash_or_a_quote_is_meant)
{
    configure("host=team \\#1\ngroup=\\\"a\\\"\n");
    ck_assert_str_eq(load(NULL)->host, "team #1");
    ck_assert_str_eq(load(NULL)->group, "\"a\"");
}

TEST(a_rule_may_have_another_brokers_syntax_if_its_name_is_said_to_be_literal)
{
    configure("queue.a,b.max_size = 5\nqueue.a,b.literal_names = true\n");
    ck_assert_ptr_null(settings_mistake(load(NULL)));
    ck_assert_uint_eq(settings_policy(load(NULL), slice_of("queue:a,b")).max_size, 5);
}

TEST(a_client_passes_over_the_dispatchers_mistakes_and_an_administrator_over_all)
{
    static const struct {
        const char *line;
        bool stops_clients;
    } cases[] = {
        {"max_memroy = 1GiB", false},
        {"max_memory = 64", false},
        {"lisen = tcp://lo:1", false},
        {"queue.a.max_deliveris = 3", false},
        {"queue.#.max_size = 1", false},
        {"from_the_future = 1", false},
        {"peers = tcp://a:1, b", false},
        {"send_timout = 1s", true},
        {"send_timeout = 10", true},
        {"topic.t.on_slwo = drop", true},
        {"topic.a.#.on_slow = drop", true},
        {"listen = 7601", true},
        {"[topic.t]", true},
        {"brokerURL = tcp://a:61616", true},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        configure(test_format("%s\nclose_timeout = 1s\n", cases[i].line));
        const settings_t *settings;
        assert_err(settings_load(NULL, &settings), cases[i].stops_clients ? ZJMS_ECONFIG : ZJMS_OK);
        if (!settings)
            assert_ok(settings_load_for(SETTINGS_FOR_ADMINISTRATOR, &settings));
        assert_contains(settings_mistake(settings), "zjms.conf, line 1: ");
        ck_assert(settings->close_timeout_ms == 1000 && settings->max_memory == 256 << 20 && !settings->peers[0]);
        settings_destroy(&settings);
    }
}

TEST(a_home_that_is_no_path_is_refused)
{
    static const char *const homes[] = {
        "tcp://host:7601", "host:7601", "failover:(tcp://a:1)", "file:/var/zjms", "-",
        "\"/var/zjms\"",   "$HOME/z",   "/var/${USER}",         "~ann/z",         "C:\\z",
        "/var/zjms\r"};
    for (size_t i = 0; i < COUNT_OF(homes); i++) {
        setenv("ZJMS_HOME", homes[i], 1);
        assert_contains(complaint(NULL), "ZJMS_HOME is the folder");
    }
    setenv("ZJMS_HOME", "./tcp://host:7601", 1);
    ck_assert_str_eq(load(NULL)->home, test_path("./tcp://host:7601"));
    test_write_file("f.conf", "home = amqp://host\n");
    assert_contains(complaint("f.conf"), "is a URL");
    assert_contains(complaint("http://host/f.conf"), "is a URL");
}

TEST(the_environment_overrides_a_factory_which_overrides_the_home)
{
    configure("connect_timeout = 1s\nsend_timeout = 1s\nclose_timeout = 1s\n");
    test_write_file("billing.conf", "send_timeout = 2s\nclose_timeout = 2s\nclient_id = billing\n");
    setenv("ZJMS_CLOSE_TIMEOUT", "3s", 1);
    setenv("ZJMS_SEND_TIMEOUT", "", 1);
    const settings_t *settings = load("billing.conf");
    ck_assert_int_eq(settings->connect_timeout_ms, 1000);
    ck_assert_int_eq(settings->send_timeout_ms, 2000);
    ck_assert_int_eq(settings->close_timeout_ms, 3000);
    ck_assert_str_eq(settings->client_id, "billing");

    setenv("ZJMS_MAX_DISK", "plenty", 1);
    assert_contains(complaint(NULL), "ZJMS_MAX_DISK: \"plenty\" is not a size");
}

TEST(zjms_config_replaces_the_homes_file_and_must_exist)
{
    configure("group = ignored\n");
    setenv("ZJMS_CONFIG", "other.conf", 1);
    assert_contains(complaint(NULL), "cannot read other.conf");
    test_write_file("other.conf", "host = other\n");
    ck_assert_str_eq(load(NULL)->host, "other");
    ck_assert_str_eq(load(NULL)->group, "default");
}

TEST(a_factorys_home_is_relative_to_its_file_and_brings_its_own_settings)
{
    mkdir("etc", 0700);
    mkdir("etc/state", 0700);
    test_write_file("etc/f.conf", "home = state\n");
    test_write_file("etc/state/zjms.conf", "group = theirs\n");
    setenv("ZJMS_CONFIG", "absent.conf", 1);
    const settings_t *settings = load("etc/f.conf"), *beside;
    ck_assert_str_eq(settings->home, test_path("etc/state"));
    ck_assert_str_eq(settings->group, "theirs");

    test_write_file("plain.conf", "send_timeout = 1s\n");
    assert_ok(settings_load_beside(settings, "plain.conf", &beside));
    ck_assert_str_eq(beside->home, settings->home);
    ck_assert_str_eq(beside->group, "theirs");
    settings_destroy(&beside);
}

TEST(the_home_follows_the_xdg_rules)
{
    setenv("ZJMS_HOME", "relative", 1);
    ck_assert_str_eq(load(NULL)->home, test_path("relative"));
    unsetenv("ZJMS_HOME");
    setenv("XDG_STATE_HOME", test_path("state"), 1);
    ck_assert_str_eq(load(NULL)->home, test_path("state/zjms"));
    setenv("XDG_STATE_HOME", "not absolute", 1);
    ck_assert_str_eq(load(NULL)->home, test_path(".local/state/zjms"));
}

TEST(shared_settings_outlive_the_first_reference)
{
    const settings_t *first;
    assert_ok(settings_load(NULL, &first));
    const settings_t *second = settings_share(first);
    settings_destroy(&first);
    ck_assert_str_eq(second->group, "default");
    settings_destroy(&second);
}

TEST(a_tiny_duration_never_becomes_zero)
{
    int64_t duration_ms;
    assert_ok(quantity_parse_duration("0.0001s", &duration_ms));
    ck_assert_int_eq(duration_ms, 1);
}
