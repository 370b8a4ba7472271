/* What an operator may get wrong in the settings of a host on PostgreSQL. */
#include "integration/failover/pair.h"

static const char *start_database(void)
{
    return test_store_at(test_server_port(test_server_start()), 0);
}

static void expect_refusal(const test_home_t *home, const char *command, const char *cause)
{
    assert_contains(process_errors(assert_exit(start_in(home, command), 2)), cause);
}

TEST(a_home_whose_messages_were_not_moved_is_refused_and_keeps_them)
{
    const char *store = start_database();
    start_active(store, "");
    test_home_t *home = new_dispatcher("embedded", "");
    test_dispatcher_start(home);
    run_in(home, "zjms-send queue:q kept");
    test_dispatcher_stop(home);
    expect_refusal(home, test_format("ZJMS_STORE=%s zjms-dispatcher --check", quoted(store)), "has an embedded store");
    expect_refusal(home, test_format("ZJMS_STORE=%s zjms-dispatcher", quoted(store)), "has an embedded store");
    test_dispatcher_start(home);
    ck_assert_str_eq(run_in(home, "zjms-recv queue:q --count 1"), "kept\n");
}

TEST(a_home_serves_another_host_only_once_it_has_forgotten_its_own)
{
    const char *store = start_database();
    test_dispatcher_stop(start_active(store, ""));
    test_home_t *home = new_dispatcher(store, "host = billing");
    test_dispatcher_start(home);
    process_await_errors(test_dispatcher(home), "ready: host billing");
    test_dispatcher_stop(home);
    test_home_configure(home, test_format("host = orders\nstore = %s\n", store));
    expect_refusal(home, "zjms-dispatcher", "is not the one that this home has served");
    run_in(home, "rm \"$ZJMS_HOME/host.id\"");
    for (int start = 0; start < 2; start++) {
        test_dispatcher_start(home);
        await_status(home, "role", "active");
        test_dispatcher_stop(home);
    }
}

TEST(a_host_of_the_same_name_in_another_group_is_no_standby)
{
    const char *store = start_database(), *group = in_group(reserve_port(), "");
    test_home_t *active = start_active(store, group);
    output_of("zjms-admin keygen other.key");
    const char *other_key = test_format("%skey_file = %s\n", in_group(reserve_port(), ""), test_path("other.key"));
    const char *const others[] = {"", test_format("%sgroup = test\n", in_group(reserve_port(), "")), other_key};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        expect_refusal(new_dispatcher(store, others[i]), "zjms-dispatcher", "in the group default with key");
    test_dispatcher_stop(active);
    expect_refusal(new_dispatcher(store, other_key), "zjms-dispatcher", "the same group and key_file");

    /* The host's own home can change the key, and its standbys then need the new one. */
    test_home_configure(active, test_format("host = orders\nstore = %s\nlease_timeout = 2m\n%s", store, other_key));
    test_dispatcher_start(active);
    await_status(active, "role", "active");
    expect_refusal(new_dispatcher(store, group), "zjms-dispatcher", "the same group and key_file");
    start_standby(store, test_format("%skey_file = %s\n", group, test_path("other.key")));
}

TEST(a_user_who_cannot_make_the_tables_fails_the_check)
{
    test_server_t *server = test_server_start();
    test_server_sql(server, "CREATE USER guest; REVOKE CREATE ON SCHEMA public FROM PUBLIC");
    test_home_t *home =
        new_dispatcher(test_format("postgresql://guest@127.0.0.1:%d/postgres", test_server_port(server)), "");
    expect_refusal(home, "zjms-dispatcher --check", "grant it CREATE");
    expect_refusal(home, "zjms-dispatcher", "grant it CREATE");
    test_server_sql(server, "CREATE SCHEMA AUTHORIZATION guest");
    run_in(home, "zjms-dispatcher --check");
}

TEST(the_primary_is_found_whatever_kind_of_server_the_string_asks_for)
{
    test_server_t *primary = test_server_start();
    start_active(test_format("postgresql://zjms@127.0.0.1:%d,127.0.0.1:%d/postgres?target_session_attrs=any",
                             test_server_port(test_server_start_standby(primary)), test_server_port(primary)),
                 "");
}

TEST(the_cause_at_the_last_of_many_servers_is_shown)
{
    int away = reserve_port(), port = test_server_port(test_server_start());
    const char *store = test_format("host=127.0.0.1,127.0.0.1,127.0.0.1,127.0.0.1,127.0.0.1 port=%d,%d,%d,%d,%d "
                                    "user=zjms dbname=missing connect_timeout=60",
                                    away, away, away, away, port);
    expect_refusal(new_dispatcher(store, ""), "zjms-dispatcher", "database \"missing\" does not exist");
}
