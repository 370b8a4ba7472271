/* A standby takes over from an active dispatcher that stops, dies, freezes or loses the database. */
#include "integration/failover/pair.h"

#include <unistd.h>

#include "support/threads.h"

static const char *start_database(void)
{
    return test_store_at(test_server_port(test_server_start()), 0);
}

static const char *address(int port)
{
    return test_format("tcp://127.0.0.1:%d", port);
}

static test_home_t *start_other_host(const char *peers)
{
    return test_home_start(test_format("host = other\n%s", in_group(reserve_port(), peers)));
}

TEST(a_standby_has_all_that_a_destroyed_machine_confirmed)
{
    test_server_t *server = test_server_start();
    const char *store = test_store_at(test_server_port(server), 0);
    test_home_t *first = start_active(store, ""), *second = start_standby(store, "");
    const char *host_id = status_of(first, "host_id");
    run_in(first,
           "zjms-recv topic:t --durable d --client-id c --subscribe-only && zjms-send topic:t published && "
           "zjms-admin bind Orders queue:q && zjms-send queue:q done held && zjms-send queue:later --delay 1h x && "
           "zjms-send queue:untouched new && zjms-recv queue:q --count 1");
    process_t *holder = start_in(first, "zjms-recv queue:q --exec 'touch holding; sleep 60'");
    WAIT_UNTIL(access("holding", F_OK) == 0);
    test_dispatcher_kill(first);
    process_kill(holder);
    output_of("rm -r %s", quoted(test_home_path(first)));

    expire_lease(server);
    await_status(second, "role", "active");
    ck_assert_str_eq(status_of(second, "host_id"), host_id);
    zjms_session_t *session = open_session_in(second, ZJMS_AUTO_ACKNOWLEDGE);
    zjms_consumer_t *consumer = open_consumer(session, the_queue(), NULL);
    expect_words(consumer, "held:+");
    expect_no_more(open_producer(session, the_queue()), consumer);
    ck_assert_str_eq(run_in(second, "zjms-recv topic:t --durable d --client-id c --count 1"), "published\n");
    assert_contains(run_in(second, "zjms-recv queue:untouched --count 1 --json"), "\"new\"");
    assert_contains(run_in(second, "zjms-admin lookup Orders"), "queue:q");
    assert_contains(run_in(second, "zjms-admin queue list --json | grep later"), "\"delayed\":1");
}

TEST(a_clean_stop_hands_over_at_once_and_the_group_follows)
{
    const char *store = start_database();
    int ports[] = {reserve_port(), reserve_port()};
    const char *both = test_format("%s %s", address(ports[0]), address(ports[1]));
    test_home_t *first = start_active(store, in_group(ports[0], "")),
                *second = start_standby(store, in_group(ports[1], ""));
    await_status(first, "standbys", address(ports[1]));
    test_home_t *other = start_other_host(both);
    run_in(first, "zjms-admin queue create q");
    WAIT_UNTIL(
        strstr(run_in(other, "zjms-admin peer list --json"), test_format("\"standbys\":\"%s\"", address(ports[1]))));
    ck_assert_str_eq(status_of(other, "cut_off"), "null");
    zjms_session_t *session = open_session_in(other, ZJMS_AUTO_ACKNOWLEDGE);
    zjms_producer_t *producer = open_producer(session, the_queue());
    zjms_consumer_t *consumer = open_consumer(session, the_queue(), NULL);
    send_words(producer, "a b");
    expect_words(consumer, "a");

    test_dispatcher_stop(first);
    send_words(producer, "c");
    expect_words(consumer, "b:? c");
    WAIT_UNTIL(
        strstr(run_in(other, "zjms-admin peer list --json"), test_format("\"address\":\"%s\"", address(ports[1]))));

    test_dispatcher_start(first);
    run_in(second, "zjms-dispatcher --stop");
    expect_no_more(producer, consumer);
    ck_assert_str_eq(status_of(first, "role"), "active");
}

static zjms_err_t send_late(void *producer)
{
    return zjms_producer_send(producer, text_message("late"));
}

TEST(a_dispatcher_that_wakes_from_a_freeze_confirms_and_delivers_nothing)
{
    const char *store = start_database();
    int port = reserve_port();
    test_home_t *first = start_active(store, test_format("send_timeout = 1m\n%s", in_group(port, "")));
    test_home_t *second = start_standby(store, in_group(reserve_port(), ""));
    shorten_lease(first, second);
    test_home_t *other = start_other_host(address(port));
    run_in(first, "zjms-send queue:q stored && zjms-send queue:q --non-persistent cached");
    zjms_producer_t *producer = open_producer(open_session_in(first, ZJMS_AUTO_ACKNOWLEDGE), the_queue());
    send_words(producer, "early");
    run_in(first, "zjms-send queue:slow taken prefetched");
    zjms_destination_t *slow;
    assert_ok(zjms_destination_new_queue("slow", &slow));
    zjms_consumer_t *slow_consumer = open_consumer(open_session_in(first, ZJMS_AUTO_ACKNOWLEDGE), OWN(slow), NULL);
    expect_words(slow_consumer, "taken");

    process_pause(test_dispatcher(first));
    process_resume(test_dispatcher(second));
    task_t *sender = task_start(send_late, producer);
    process_t *receiver = start_in(first, "zjms-recv queue:q");
    await_status(second, "role", "active");
    ck_assert_str_eq(run_in(other, "zjms-recv queue:q --count 2"), "stored\nearly\n");
    zjms_message_t *prefetched;
    ck_assert_int_ne(zjms_consumer_receive(slow_consumer, 10, &prefetched), ZJMS_OK);
    process_resume(test_dispatcher(first));
    await_status(first, "role", "standby");
    await_status(second, "standby_count", "1");
    ck_assert(!task_is_done(sender));
    ck_assert_str_eq(process_output(receiver), "");
    process_kill(receiver);

    test_dispatcher_stop(second);
    assert_ok(task_finish(sender));
    ck_assert_str_eq(run_in(other, "zjms-send queue:q last && zjms-recv queue:q --count 2"), "late\nlast\n");
}

TEST(a_dispatcher_whose_database_goes_silent_stands_by)
{
    test_server_t *server = test_server_start();
    int port;
    process_t *relay = start_relay(test_server_port(server), &port);
    test_home_t *first = start_active(test_store_at(port, 0), "");
    test_home_t *second = start_standby(test_store_at(test_server_port(server), 0), "");
    shorten_lease(first, second);
    run_in(first, "zjms-send queue:q a");
    process_pause(relay);
    process_resume(test_dispatcher(second));
    process_t *sender = start_in(first, "zjms-send queue:q --timeout 1s unconfirmed");
    await_status(second, "role", "active");
    await_status(first, "role", "standby");
    ck_assert_int_ne(process_wait(sender), 0);

    /* What was held up on the way now reaches the database, and is refused there. */
    process_resume(relay);
    await_status(second, "standby_count", "1");
    ck_assert_str_eq(run_in(second, "zjms-send queue:q b && zjms-recv queue:q --count 2"), "a\nb\n");
    run_in(second, "zjms-admin store check");
}

/* The lease is still good on its own clock, so only the database can stop it. */
TEST(a_write_is_refused_once_another_dispatcher_has_the_host)
{
    test_server_t *server = test_server_start();
    test_home_t *home = start_active(test_store_at(test_server_port(server), 0), "");
    run_in(home, "zjms-send queue:q a");
    test_server_sql(
        server,
        "UPDATE zjms_leases SET home = 'elsewhere'; UPDATE zjms_hosts SET holder = 'another', epoch = epoch + 1");
    const char *sequence = test_server_sql(server, "SELECT max(sequence) FROM zjms_journal");
    process_t *sender = start_in(home, "zjms-send queue:q b");
    process_await_errors(test_dispatcher(home), "another dispatcher has taken this host over");
    await_status(home, "role", "standby");
    /* It may have been refused, if another write was the first to fail. */
    ck_assert(process_is_running(sender) || process_wait(sender) != 0);
    ck_assert_str_eq(test_server_sql(server, "SELECT max(sequence) FROM zjms_journal"), sequence);
}

static zjms_err_t commit(void *session)
{
    return zjms_session_commit(session);
}

TEST(a_commit_that_was_stored_is_reported_so_after_another_machine_has_served)
{
    test_server_t *server = test_server_start();
    const char *store = test_store_at(test_server_port(server), 0);
    test_home_t *first = start_active(store, "send_timeout = 1m\n");
    test_home_t *second = start_standby(store, "");
    zjms_session_t *session = open_session_in(first, ZJMS_SESSION_TRANSACTED);
    zjms_producer_t *producer = open_producer(session, the_queue());
    send_words(producer, "a");
    assert_ok(zjms_session_commit(session));

    /* The trigger holds the commit until the dispatcher that would answer is dead. */
    test_server_sql(server, "CREATE TABLE gate (); CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN "
                            "WHILE position('held-back' IN NEW.changes) > 0 AND NOT EXISTS (SELECT FROM gate) LOOP "
                            "PERFORM pg_sleep(0.01); END LOOP; RETURN NEW; END $$; "
                            "CREATE TRIGGER hold BEFORE INSERT ON zjms_journal FOR EACH ROW EXECUTE FUNCTION hold()");
    send_words(producer, "held-back");
    task_t *committer = task_start(commit, session);
    WAIT_UNTIL(*test_server_sql(server, "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'"));
    process_pause(test_dispatcher(first));
    test_server_sql(server, "INSERT INTO gate DEFAULT VALUES");
    WAIT_UNTIL(*test_server_sql(server, "SELECT 1 FROM zjms_journal WHERE position('held-back' IN changes) > 0"));
    expire_lease(server);
    await_status(second, "role", "active");
    test_dispatcher_kill(first);
    ck_assert_str_eq(run_in(second, "zjms-recv queue:q --count 2"), "a\nheld-back\n");

    test_dispatcher_stop(second);
    test_dispatcher_start(first);
    assert_ok(task_finish(committer));
}

/* A frozen dispatcher closes no link, like one whose machine is lost. */
TEST_EACH(network_clients_follow_the_active_dispatcher, 2)
{
    hosts_require_network();
    const char *store = start_database();
    const char *urls[] = {address(reserve_port()), address(reserve_port())};
    test_home_t *first = start_active(store, test_format("client_listen = %s\nheartbeat_timeout = 1h\n", urls[0]));
    test_home_t *second = start_standby(store, test_format("client_listen = %s\n", urls[1]));
    const char *both = test_format("url = %s, %s\n", urls[0], urls[1]);
    run_in(first, "zjms-admin user add probe --out probe.conf");
    WAIT_UNTIL(strstr(run_in(first, "zjms-admin user passwd probe --out probe.conf --replace; cat probe.conf"), both));
    run_in(first, "zjms-admin user add app --out app.conf && zjms-admin user grant app send queue:q && "
                  "zjms-admin user grant app receive queue:q");
    shorten_lease(first, second);
    const char *settings =
        test_format("%s\nurl = %s %s\nsend_timeout = 1m\n", test_read_file("app.conf", NULL), urls[1], urls[0]);
    zjms_session_t *session = open_session_with(settings, ZJMS_CLIENT_ACKNOWLEDGE);
    zjms_producer_t *producer = open_producer(session, the_queue());
    zjms_consumer_t *consumer = open_consumer(session, the_queue(), NULL);
    send_words(producer, "a");
    expect_words(consumer, "a:?");
    if (_i == 0)
        test_dispatcher_kill(first);
    else
        process_pause(test_dispatcher(first));
    process_resume(test_dispatcher(second));
    send_words(producer, "b");
    expect_words(consumer, "a:+ b:?");
    expect_no_more(producer, consumer);
    if (_i == 1)
        test_dispatcher_kill(first);
}

TEST(programs_beside_a_standby_are_told_so_and_lose_nothing)
{
    const char *store = start_database();
    test_home_t *first = start_active(store, ""), *second = start_standby(store, "");
    run_in(first, "zjms-recv topic:t --durable d --client-id c --subscribe-only");
    static const char *const commands[] = {"zjms-send queue:q x", "zjms-send topic:t x", "zjms-recv queue:q"};
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        process_t *tool =
            start_in(second, test_format("ZJMS_CONNECT_TIMEOUT=50ms ZJMS_SEND_TIMEOUT=50ms %s", commands[i]));
        assert_contains(process_errors(assert_exit(tool, 4)), "is a standby");
    }
    process_t *listener = start_in(second, "zjms-recv topic:live --count 1 --ready-file ready");
    WAIT_UNTIL(access("ready", F_OK) == 0);
    assert_contains(process_errors(assert_exit(start_in(second, "zjms-send topic:live --non-persistent local"), 4)),
                    "missed non-persistent messages");
    ck_assert_str_eq(process_output(assert_exit(listener, 0)), "local\n");
    assert_contains(status_of(second, "active"), test_home_path(first));
    assert_contains(run_in(second, "zjms-admin metrics"), "\nzjms_dispatcher_active 0\n");
    await_status(first, "standby_count", "1");
    const char *metrics = run_in(first, "zjms-admin metrics");
    assert_contains(metrics, "\nzjms_dispatcher_active 1\n");
    assert_contains(metrics, "\nzjms_dispatcher_standbys 1\n");
    assert_contains(metrics, "\nzjms_dispatcher_synchronous_standby 0\n");

    run_in(second, "echo 'max_deliveries = 7' >>\"$ZJMS_HOME/zjms.conf\" && zjms-dispatcher --reload");
    process_await_errors(test_dispatcher(second), "reloaded");
    assert_contains(run_in(second, "zjms-admin config show 2>&1"), "stands by does not list its settings");
    process_t *publisher = start_in(second, "zjms-send topic:t waited");
    test_dispatcher_stop(first);
    assert_exit(publisher, 0);
    ck_assert_str_eq(run_in(second, "zjms-recv topic:t --durable d --client-id c --count 1"), "waited\n");
    test_dispatcher_start(first);
    run_in(first, "zjms-dispatcher --stop");
    await_status(second, "standby_count", "0");
}
