/* The database is away, fails over or cancels a commit's wait, and several hosts share it. */
#include "integration/failover/pair.h"

#include <stdlib.h>

#include "support/sandbox.h"
#include "support/threads.h"

#define PATIENT "connect_timeout = 1m\nsend_timeout = 1m\nmax_deliveries = none\n"

static struct {
    tally_t *tally;
    atomic_bool stopping;
    atomic_int sent;
} load;

/* While the database is away a send may also fail, as on a failing disk. */
static zjms_err_t keep_sending(void *producer)
{
    for (int64_t number = 0; !load.stopping; number++) {
        zjms_message_t *message = numbered_message(0, number);
        zjms_err_t err = zjms_producer_send(producer, message);
        zjms_message_destroy(&message);
        tally_sent(load.tally, 0, number, 1,
                   err == ZJMS_OK         ? TALLY_CONFIRMED
                   : err == ZJMS_EINDOUBT ? TALLY_IN_DOUBT
                                          : TALLY_NOT_SENT);
        load.sent += err == ZJMS_OK;
        if (err != ZJMS_OK)
            let_time_pass(5);
    }
    return ZJMS_OK;
}

static task_t *start_load(const test_home_t *home)
{
    load.tally = open_tally();
    return task_start(keep_sending, open_producer(open_session_in(home, ZJMS_AUTO_ACKNOWLEDGE), the_queue()));
}

static void await_more_sends(void)
{
    int wanted = load.sent + 20;
    WAIT_UNTIL(load.sent >= wanted);
}

static void finish_load(const test_home_t *home, task_t *sender)
{
    await_more_sends();
    load.stopping = true;
    assert_ok(task_finish(sender));
    zjms_consumer_t *consumer = open_consumer(open_session_in(home, ZJMS_AUTO_ACKNOWLEDGE), the_queue(), NULL);
    drain_numbered(consumer, load.tally, 0);
    assert_tally(load.tally, 0);
}

TEST(all_resumes_after_broken_connections_and_an_outage)
{
    test_server_t *server = test_server_start();
    test_home_t *home = start_active(test_store_at(test_server_port(server), 0), PATIENT "lease_timeout = 2s\n");
    task_t *sender = start_load(home);
    for (int i = 0; i < 5; i++) {
        await_more_sends();
        test_server_sql(server,
                        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name LIKE 'zjms%'");
    }
    test_server_crash(server);
    await_status(home, "role", "standby");
    WAIT_UNTIL(strstr(status_of(home, "store_problem"), "cannot use the database postgres on 127.0.0.1"));
    test_server_restart(server);
    finish_load(home, sender);
}

TEST(nothing_confirmed_is_lost_when_the_synchronous_standby_is_promoted)
{
    test_server_t *primary = test_server_start(), *standby = test_server_start_standby(primary);
    const char *store = test_store_at(test_server_port(primary), test_server_port(standby));
    test_home_t *home = start_active(test_format("%s?options=-csynchronous_commit%%3Doff", store), PATIENT);
    ck_assert_str_eq(status_of(home, "synchronous_standby"), "true");
    task_t *sender = start_load(home);
    await_more_sends();
    test_server_crash(primary);
    test_server_promote(standby);
    finish_load(home, sender);
    await_status(home, "synchronous_standby", "false");
}

static const char *waiting_store(const test_server_t *server)
{
    return test_server_sql(
        server, "SELECT pid FROM pg_stat_activity WHERE wait_event = 'SyncRep' AND application_name LIKE 'zjms%store'");
}

/* PostgreSQL then reports success, and shows the row to a retry. */
TEST(a_commit_whose_wait_for_the_standby_is_cancelled_is_not_confirmed)
{
    test_server_t *primary = test_server_start(), *standby = test_server_start_standby(primary);
    test_home_t *home = start_active(test_store_at(test_server_port(primary), 0), PATIENT);
    run_in(home, "zjms-send queue:q a");
    test_server_crash(standby);
    process_t *sender = start_in(home, "zjms-send queue:q b");
    for (int i = 0; i < 4; i++) {
        const char *pid;
        WAIT_UNTIL(*(pid = waiting_store(primary)));
        test_server_sql(primary, test_format("SELECT pg_cancel_backend(%s)", pid));
        WAIT_UNTIL(strcmp(waiting_store(primary), pid) != 0);
    }
    /* It may have been refused, if another write was the one that waited. */
    bool was_refused = !process_is_running(sender);
    ck_assert(!was_refused || process_wait(sender) != 0);
    test_server_restart(standby);
    was_refused = process_wait(sender) != 0;
    await_status(home, "store_problem", "null");
    ck_assert_str_eq(run_in(home, "zjms-send queue:q c && zjms-recv queue:q --drain"),
                     was_refused ? "a\nc\n" : "a\nb\nc\n");
}

TEST(hosts_share_a_database_whose_tables_shrink_as_queues_drain)
{
    test_server_t *server = test_server_start();
    const char *store = test_store_at(test_server_port(server), 0), *name = "o'; DROP TABLE zjms_rows; --";
    test_home_t *orders = start_active(store, ""), *other = new_dispatcher(store, test_format("host = %s\n", name));
    test_dispatcher_start(other);
    run_in(other, "zjms-send queue:q theirs");
    run_in(orders, "for queue in q deleted; do seq -f %01000g 4000 | zjms-send queue:$queue; done");
    const char *size = "SELECT pg_total_relation_size('zjms_rows') > 4000000";
    WAIT_UNTIL(strcmp(test_server_sql(server, size), "t") == 0);
    test_dispatcher_crash(orders);
    ck_assert_str_eq(run_in(orders, "zjms-admin queue delete deleted >/dev/null; zjms-recv queue:q --drain | wc -l"),
                     "4000\n");
    WAIT_UNTIL(strcmp(test_server_sql(server, "SELECT count(*) FROM zjms_rows"), "1") == 0);
    /* A vacuum keeps deleted rows while any older transaction is open. */
    WAIT_UNTIL(!*test_server_sql(server, "VACUUM FULL zjms_rows") && strcmp(test_server_sql(server, size), "f") == 0);
    ck_assert_str_eq(run_in(other, "zjms-recv queue:q --drain"), "theirs\n");
    ck_assert_str_eq(status_of(other, "host"), name);
}

static void set_store(test_home_t *home, const char *store, const char *more)
{
    test_home_configure(home, test_format("host = orders\nstore = %s\n%s", store, more));
}

TEST(a_backup_moves_a_member_to_the_database_and_back)
{
    const char *store = test_store_at(test_server_port(test_server_start()), 0);
    int port = reserve_port();
    const char *group = in_group(port, "");
    test_home_t *home = new_dispatcher("embedded", group);
    test_dispatcher_start(home);
    test_home_t *other = test_home_start(
        test_format("host = other\n%s", in_group(reserve_port(), test_format("tcp://127.0.0.1:%d", port))));
    run_in(home, "zjms-send queue:q a b c && zjms-send queue:q --delay 1h later && zjms-send queue:q --ttl 1h d");
    ck_assert_str_eq(run_in(other, "zjms-recv queue:q --count 1"), "a\n");
    test_dispatcher_stop(home);
    run_in(home, "zjms-admin store backup first.zjms");

    set_store(home, store, group);
    assert_contains(process_errors(assert_exit(start_in(home, "zjms-dispatcher"), 2)), "has an embedded store");
    assert_contains(run_in(home, "zjms-admin store restore first.zjms --json"), "\"messages\":4");
    assert_contains(process_errors(assert_exit(start_in(home, "ZJMS_HOST=ordres zjms-dispatcher"), 1)),
                    "has no host named ordres");
    test_dispatcher_start(home);
    ck_assert_str_eq(run_in(other, "zjms-send queue:q e && zjms-recv queue:q --count 1"), "b\n");
    assert_contains(process_errors(assert_exit(start_in(home, "zjms-admin store restore first.zjms"), 1)), "is active");
    WAIT_UNTIL(strstr(run_in(home, "zjms-admin store check --json"), "\"messages\":4"));
    test_dispatcher_stop(home);
    run_in(home, "zjms-admin store backup second.zjms");
    assert_contains(run_in(home, "zjms-admin store restore second.zjms"), "/replaced-");
    assert_contains(run_in(home, "zjms-admin store check \"$ZJMS_HOME\"/replaced-*.zjms --json"), "\"messages\":4");

    set_store(home, "embedded", group);
    assert_contains(process_errors(assert_exit(start_in(home, "zjms-dispatcher"), 1)), "is missing");
    run_in(home, "zjms-admin store restore second.zjms");
    test_dispatcher_start(home);
    ck_assert_str_eq(run_in(other, "zjms-recv queue:q --count 3"), "c\nd\ne\n");
    assert_contains(run_in(home, "zjms-admin queue list --json"), "\"delayed\":1");
}

TEST(a_password_is_never_shown)
{
    test_server_t *server = test_server_start();
    int port = test_server_port(server);
    static const char *const forms[][2] = {
        {"postgresql://zjms:sesame@127.0.0.1:", "/postgres"},
        {"postgresql://nobody:sesame@127.0.0.1:", "/postgres"},
        {"postgresql://127.0.0.1:", "/missing?user=zjms&password=sesame"},
        {"user=zjms password='open sesame' dbname=missing host=127.0.0.1 port=", ""},
        {"user=zjms password=open sesame host=127.0.0.1 port=", ""},
        {"user= password=sesame host=127.0.0.1 port=", ""},
        {"host=127.0.0.1;password=sesame port=", ""},
        {"postgresql://zjms:open@sesame@127.0.0.1:", "/postgres"},
        {"postgresql://zjms:open/sesame@127.0.0.1:", "/postgres"},
        {"postgresql://127.0.0.1:", "/sesame@127.0.0.1"},
        {"postgresql://127.0.0.1:", "/open%40sesame@127.0.0.1"},
        {"postgresql://zjms:open%sesame@127.0.0.1:", "/postgres"},
        {"postgresql://127.0.0.1:", "?password=sesame@127.0.0.1"},
        {"\"postgresql://zjms:sesame@127.0.0.1:", "/postgres\""},
        {"postgresql://zjms:sesame@127.0.0.1:", "/postgres # the primary"},
        {"jdbc:postgresql://zjms:sesame@127.0.0.1:", "/postgres"},
    };
    /* Whatever libpq makes of a string, its defaults lead only to this server. */
    setenv("PGHOSTADDR", "127.0.0.1", 1);
    setenv("PGPORT", test_format("%d", port), 1);
    test_home_t *home = test_home_new(NULL);
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        set_store(home, test_format("%s%d%s", forms[i][0], port, forms[i][1]), "");
        if (i == 0)
            test_dispatcher_start(home);
        const char *shown = run_in(home, test_format("{ zjms-dispatcher --check; zjms-dispatcher%s; zjms-admin config "
                                                     "show; zjms-admin store check; %s } 2>&1 || true",
                                                     i == 0 ? " --reload" : "",
                                                     i == 0 ? "zjms-admin status; zjms-admin metrics;" : ""));
        assert_contains(shown, i == 0 ? "the database postgres" : "zjms-dispatcher: ");
        ck_assert_msg(!strstr(shown, "sesame"), "%.2000s", shown);
        if (i == 0)
            test_dispatcher_stop(home);
    }
    ck_assert_ptr_null(strstr(process_errors(test_dispatcher(home)), "sesame"));
}

TEST(a_temporary_dispatcher_leaves_the_database_alone_and_loads_no_libpq)
{
    const char *maps = output_of("ZJMS_HOST=orders ZJMS_STORE=%s zjms-dispatcher --temporary -- sh -c "
                                 "'zjms-send queue:q a && cat /proc/$(cat \"$ZJMS_HOME/dispatcher.pid\")/maps'",
                                 test_store_at(reserve_port(), 0));
    assert_contains(maps, "libsqlite3");
    ck_assert_ptr_null(strstr(maps, "libpq"));
}

TEST(a_write_that_a_stopping_dispatcher_has_abandoned_does_not_hold_up_its_standby)
{
    test_server_t *server = test_server_start();
    const char *store = test_store_at(test_server_port(server), 0);
    test_home_t *first = start_active(store, ""), *second = start_standby(store, "");
    static const char abandoned[] =
        "SELECT set_config('application_name', 'zjms ' || split_part(holder, '/', 1) || ' store', false)"
        " FROM zjms_hosts FOR SHARE; SELECT pg_sleep(3600)";
    process_t *writer = process_start("exec %s/examples/postgresql.sh sql %d %s", quoted(source_tree),
                                      test_server_port(server), quoted(abandoned));
    WAIT_UNTIL(*test_server_sql(server, "SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep'"));
    test_dispatcher_stop(first);
    await_status(second, "role", "active");
    process_wait(writer);
}
