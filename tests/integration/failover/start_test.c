/* The database fails after a starting dispatcher has taken the lease, and before it is ready. */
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
