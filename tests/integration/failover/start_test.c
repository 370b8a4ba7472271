/* The database fails while a dispatcher starts or stops. */
#include "integration/failover/pair.h"

#include "support/sandbox.h"

static test_home_t *home_with_a_message(const test_server_t *server)
{
    test_home_t *home = start_active(test_store_at(test_server_port(server), 0), "");
    run_in(home, "zjms-send queue:q kept");
    test_dispatcher_stop(home);
    return home;
}

/* Returns whether there was one. */
static bool end_sessions_that_wait_for(const test_server_t *server, const char *event)
{
    return *test_server_sql(
        server, test_format("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE wait_event = '%s'", event));
}

/* A start reads these in turn, so a lock on each stops it at another step. */
static const char *const tables[] = {"zjms_journal", "zjms_records", "zjms_queues"};

TEST_EACH(a_dispatcher_that_loses_its_database_while_it_starts_stands_by_and_then_serves, COUNT_OF(tables))
{
    test_server_t *server = test_server_start();
    test_home_t *home = home_with_a_message(server);
    process_t *locker =
        process_start("exec %s/examples/postgresql.sh sql %d %s", quoted(source_tree), test_server_port(server),
                      quoted(test_format("LOCK %s; SELECT pg_sleep(3600)", tables[_i])));
    WAIT_UNTIL(*test_server_sql(server, "SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep'"));

    process_t *dispatcher = start_in(home, "exec zjms-dispatcher");
    WAIT_UNTIL((end_sessions_that_wait_for(server, "relation"),
                strstr(process_errors(dispatcher), "standing by") || !process_is_running(dispatcher)));
    assert_contains(process_errors(dispatcher), "gives up its lease, and will try again");

    ck_assert(end_sessions_that_wait_for(server, "PgSleep"));
    process_wait(locker);
    process_await_errors(dispatcher, "ready: host orders");
    ck_assert_str_eq(run_in(home, "zjms-recv queue:q --count 1"), "kept\n");
}

TEST_EACH(a_dispatcher_whose_table_was_dropped_says_so_and_ends, COUNT_OF(tables))
{
    test_server_t *server = test_server_start();
    test_home_t *home = home_with_a_message(server);
    test_server_sql(server, test_format("DROP TABLE %s", tables[_i]));
    assert_contains(process_errors(assert_exit(start_in(home, "exec zjms-dispatcher"), 1)),
                    test_format("\"%s\" does not exist", tables[_i]));
}

/* An open renaming keeps new sessions of that database waiting. Ending one is FATAL, as a wrong password is. */
TEST(a_first_connection_that_the_server_ends_is_no_refusal)
{
    test_server_t *server = test_server_start();
    int port = test_server_port(server);
    process_t *locker = process_start("exec %s/examples/postgresql.sh sql %d %s", quoted(source_tree), port,
                                      quoted("ALTER DATABASE template1 RENAME TO other; SELECT pg_sleep(3600)"));
    WAIT_UNTIL(*test_server_sql(server, "SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep'"));

    test_home_t *home = new_dispatcher(test_format("postgresql://zjms@127.0.0.1:%d/template1", port), "");
    process_t *dispatcher = start_in(home, "exec zjms-dispatcher");
    WAIT_UNTIL(*test_server_sql(server, "SELECT pg_terminate_backend(pid) FROM pg_locks WHERE NOT granted"));
    ck_assert(end_sessions_that_wait_for(server, "PgSleep"));
    process_wait(locker);
    process_await_errors(dispatcher, "ready: host orders");
}

/* The lease runs out sooner than a stop gives up on the store. */
TEST(a_dispatcher_that_loses_its_lease_while_it_stops_ends_as_a_standby_would)
{
    test_server_t *server = test_server_start();
    test_home_t *home = start_active(test_store_at(test_server_port(server), 0), "lease_timeout = 1s");
    test_server_sql(server, "ALTER TABLE zjms_journal ADD CONSTRAINT no_writes CHECK (false) NOT VALID");
    start_in(home, "exec zjms-send queue:q unconfirmed");
    process_await_errors(test_dispatcher(home), "no_writes");
    test_server_crash(server);
    test_dispatcher_stop(home);
}
