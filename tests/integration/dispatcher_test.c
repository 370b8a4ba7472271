/* The dispatcher as a process: starting, stopping, and its manners. */
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "registry/lock.h"
#include "support/faults.h"
#include "support/home.h"
#include "support/jms.h"
#include "support/relay.h"

static bool exists(const char *path)
{
    return access(path, F_OK) == 0;
}

static pid_t recorded_pid(void)
{
    return (pid_t)strtol(test_read_file("home/dispatcher.pid", NULL), NULL, 10);
}

static void expect_service(void)
{
    ck_assert_str_eq(output_of("zjms-send queue:alive yes && zjms-recv --count 1 queue:alive"), "yes\n");
}

TEST(it_starts_with_no_settings_and_leaves_no_pid_or_socket_behind)
{
    process_t *dispatcher = process_start("zjms-dispatcher");
    process_await_errors(dispatcher, "info: ready");
    ck_assert_int_eq(recorded_pid(), process_pid(dispatcher));
    struct stat status;
    ck_assert(stat("home", &status) == 0 && (status.st_mode & 0777) == 0700);
    expect_service();

    process_signal(dispatcher, SIGTERM);
    assert_contains(process_errors(assert_exit(dispatcher, 0)), "info: stopped");
    ck_assert_str_eq(process_output(dispatcher), "");
    ck_assert(!exists("home/dispatcher.pid") && !exists("home/dispatcher.sock"));
}

TEST(a_second_dispatcher_is_refused_and_the_first_goes_on)
{
    pid_t first = process_pid(test_dispatcher(test_home_start(NULL)));
    const char *complaint = test_format("already running in %s as process %d", test_path("home"), (int)first);
    assert_contains(process_errors(assert_exit(process_run("zjms-dispatcher"), 1)), complaint);
    assert_contains(process_errors(assert_exit(process_run("zjms-dispatcher --detach"), 1)), complaint);
    ck_assert_int_eq(recorded_pid(), first);
    expect_service();
}

/* The test holds the lock in place of the killed process, which it has not yet reaped. */
TEST(a_dispatcher_waits_for_the_lock_of_one_that_was_killed)
{
    test_home_t *killed = test_home_start(NULL);
    process_signal(test_dispatcher(killed), SIGKILL);
    home_t *home;
    home_lock_t *lock;
    assert_ok(home_open(test_path("home"), &home));
    WAIT_UNTIL(lock_dispatcher(home, &lock) == ZJMS_OK);

    process_t *next = process_start("zjms-dispatcher");
    process_await_errors(next, "a dispatcher that was killed");
    lock_release(&lock);
    home_destroy(&home);
    test_dispatcher_kill(killed);

    process_await_errors(next, "info: ready");
    expect_service();
}

TEST(a_link_to_missing_settings_does_not_bring_back_the_defaults)
{
    test_home_start("max_deliveries = 3\n");
    output_of("ln -sf absent home/zjms.conf");

    assert_contains(process_errors(assert_exit(process_run("zjms-dispatcher --check"), 2)), "zjms.conf: No such file");
    assert_contains(process_errors(assert_exit(process_run("zjms-dispatcher --reload"), 2)), "zjms.conf: No such file");
    expect_service();
}

TEST(a_bad_setting_stops_it_before_it_touches_anything)
{
    test_home_t *home = test_home_new("\nmax_memroy = 1GiB\n");
    assert_contains(process_errors(assert_exit(process_run("zjms-dispatcher --detach"), 2)), "zjms.conf, line 2");
    assert_exit(process_run("zjms-dispatcher --check"), 2);
    test_home_configure(home, "listen = tcp://127.0.0.1:1\n");
    assert_contains(process_errors(assert_exit(process_run("zjms-dispatcher"), 2)), "key_file");
    test_home_configure(home, "max_memory = 1GiB\n");
    assert_exit(process_run("zjms-dispatcher --check"), 0);
    ck_assert(!exists("home/store"));
}

TEST(detach_returns_when_ready_and_lets_go_of_every_pipe)
{
    ck_assert_str_eq(output_of("zjms-dispatcher --detach 2>&1 7>&1 <&- | cat"), "");
    pid_t pid = recorded_pid();
    ck_assert_int_eq(getsid(pid), pid);
    assert_contains(test_read_file("home/dispatcher.log", NULL), "info: ready");
    expect_service();
    kill(pid, SIGTERM);
    WAIT_UNTIL(strstr(test_read_file("home/dispatcher.log", NULL), "info: stopped"));
}

TEST(a_home_may_have_a_path_too_long_for_a_socket)
{
    setenv("ZJMS_HOME", test_path(test_format("%0200d/%0200d", 1, 2)), 1);
    process_t *dispatcher = process_start("zjms-dispatcher");
    process_await_errors(dispatcher, "info: ready");
    expect_service();
    process_signal(dispatcher, SIGINT);
    assert_exit(dispatcher, 0);
}

TEST(temporary_gives_the_commands_status_and_removes_its_home)
{
    process_t *batch = process_run("zjms-dispatcher --temporary -- sh -c "
                                   "'zjms-send queue:q hi && zjms-recv --count 1 queue:q && echo $ZJMS_HOME; exit 7'");
    assert_contains(process_output(assert_exit(batch, 7)), test_format("hi\n%s", test_path("zjms-")));
    ck_assert_str_eq(process_errors(batch), "");
    assert_exit(process_run("zjms-dispatcher --temporary -- no-such-command"), 127);
    assert_exit(process_run("zjms-dispatcher --temporary"), 2);
    ck_assert_str_eq(output_of("find . -name 'zjms-*' -o -name store"), "");
}

TEST_EACH(temporary_keeps_the_settings_that_it_inherits_but_joins_no_group, 2)
{
    output_of("zjms-admin keygen key");
    test_write_file("group.conf",
                    "listen = tcp://127.0.0.1:1\npeers = tcp://127.0.0.1:2\nkey_file = key\nhost = kept\n");
    const char *variables =
        _i == 0 ? "ZJMS_CONFIG=group.conf"
                : "ZJMS_LISTEN=tcp://127.0.0.1:1 ZJMS_PEERS=tcp://127.0.0.1:2 ZJMS_KEY_FILE=key ZJMS_HOST=kept";

    const char *status = output_of("%s zjms-dispatcher --temporary -- sh -c 'zjms-admin status --json && "
                                   "zjms-recv --idle-timeout 1ms topic:t'",
                                   variables);

    assert_contains(status, "\"kept\"");
    ck_assert_ptr_null(strstr(status, "tcp://"));
}

TEST_EACH(listen_takes_an_interface_or_a_host_name_and_advertises_what_can_be_dialled, 2)
{
    int port, reservation = port_reserve(&port);
    ck_assert_int_ge(reservation, 0);
    output_of("zjms-admin keygen key");

    test_home_start(test_format("listen = tcp://%s:%d\nkey_file = ../key\n", _i == 0 ? "lo" : "localhost", port));

    assert_contains(output_of("zjms-admin status"),
                    test_format("tcp://%s:%d", _i == 0 ? "127.0.0.1" : "localhost", port));
    close(reservation);
}

TEST(temporary_passes_a_signal_on_and_still_cleans_up)
{
    process_t *batch = process_start("zjms-dispatcher --temporary -- sh -c 'cat $ZJMS_HOME/dispatcher.pid; exec cat'");
    process_await_output(batch, "\n");
    kill(process_pid(batch), SIGTERM);
    WAIT_UNTIL(!process_is_running(batch));
    pid_t dispatcher = (pid_t)strtol(process_output(assert_exit(batch, 128 + SIGTERM)), NULL, 10);
    ck_assert_int_eq(kill(dispatcher, 0), -1);
    ck_assert_str_eq(output_of("find . -name 'zjms-*'"), "");
}

static const char *context_switches(pid_t pid)
{
    return output_of("cat /proc/%d/task/*/status | grep ctxt_switches", (int)pid);
}

static bool sleeps_throughout(pid_t pid, int64_t duration_ms)
{
    const char *before = context_switches(pid);
    let_time_pass(duration_ms);
    return strcmp(before, context_switches(pid)) == 0;
}

TEST(an_idle_dispatcher_never_wakes)
{
    if (SANITIZED)
        test_skip("a sanitizer may run a thread of its own");
    pid_t pid = process_pid(test_dispatcher(test_home_start(NULL)));
    expect_service();
    WAIT_UNTIL(sleeps_throughout(pid, 1100));
}

TEST(memory_goes_back_to_the_system_once_a_backlog_is_drained)
{
    pid_t pid = process_pid(test_dispatcher(test_home_start(NULL)));
    if (SANITIZED)
        test_skip("a sanitizer keeps freed memory");
    output_of("seq -f %%04000g 5000 | zjms-send --non-persistent queue:q");
    ck_assert_int_gt(process_figure(pid, "RssAnon"), 16 * 1024);
    output_of("zjms-recv --count 5000 queue:q >/dev/null");
    WAIT_UNTIL(process_figure(pid, "RssAnon") < 5 * 1024);
}

TEST(a_stop_does_not_wait_for_ever_on_a_failing_disk)
{
    test_home_t *home = test_home_new(NULL);
    faults_t *faults = faults_new(test_home_path(home));
    test_dispatcher_start_with(home, faults_variables(faults));
    expect_service();
    faults_fail_syncs(faults, 0, FAULTS_FOREVER);
    process_start("zjms-send queue:q doubtful");
    process_t *dispatcher = test_dispatcher(home);
    process_await_errors(dispatcher, "trying again");

    process_signal(dispatcher, SIGTERM);
    assert_contains(process_errors(assert_exit(dispatcher, 1)), "no client was told that they had succeeded");
    test_dispatcher_start(home);
    expect_service();
    faults_destroy(&faults);
}

TEST(a_new_home_is_ready_only_after_its_first_sync_and_keeps_what_it_confirms)
{
    test_home_t *home = test_home_new(NULL);
    faults_t *faults = faults_new(test_home_path(home));
    faults_fail_syncs(faults, 1, FAULTS_FOREVER); /* the one that passes is the new database's */
    const char *errors = process_errors(assert_exit(process_run("%s zjms-dispatcher", faults_variables(faults)), 1));
    assert_contains(errors, "cannot sync");
    ck_assert_ptr_null(strstr(errors, "info: ready"));

    faults_fail_syncs(faults, 0, 0);
    output_of("rm -r home/store home/host.id");
    test_dispatcher_start_with(home, faults_variables(faults));
    output_of("zjms-send queue:q first");
    test_dispatcher_kill(home);
    ck_assert(faults_cut_power(faults, 0));
    test_dispatcher_start_with(home, faults_variables(faults));
    ck_assert_str_eq(output_of("zjms-recv --count 1 queue:q"), "first\n");
    faults_destroy(&faults);
}

static int connect_silently(void)
{
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct sockaddr_un address = {.sun_family = AF_UNIX, .sun_path = "home/dispatcher.sock"};
    ck_assert_int_eq(connect(fd, (struct sockaddr *)&address, sizeof address), 0);
    return fd;
}

TEST(running_out_of_descriptors_refuses_newcomers_and_spares_those_connected)
{
    test_home_t *home = test_home_new(NULL);
    test_dispatcher_start_with(home, "ulimit -n 64;");
    process_t *receiver = process_start("zjms-recv --count 2 queue:q");
    process_t *sender = process_start("zjms-send queue:q");
    process_write(sender, "before\n");
    process_await_output(receiver, "before\n");

    int crowd[200];
    for (size_t i = 0; i < COUNT_OF(crowd); i++)
        crowd[i] = connect_silently();
    process_await_errors(test_dispatcher(home), "file descriptors have run out");
    process_write(sender, "during\n");
    assert_exit(sender, 0);
    ck_assert_str_eq(process_output(assert_exit(receiver, 0)), "before\nduring\n");

    for (size_t i = 0; i < COUNT_OF(crowd); i++)
        close(crowd[i]);
    expect_service();
}

TEST(too_few_descriptors_is_an_error_and_not_an_abort)
{
    assert_contains(process_errors(assert_exit(process_run("ulimit -n 20; zjms-dispatcher"), 1)), "ulimit -n");
}

TEST(bytes_that_are_no_protocol_hurt_nobody)
{
    test_home_start(NULL);
    unsigned seed = 1;
    for (int round = 0; round < 50; round++) {
        char bytes[2000];
        for (size_t i = 0; i < sizeof bytes; i++)
            bytes[i] = (char)(rand_r(&seed) % (round % 2 ? 256 : 8));
        int fd = connect_silently();
        send(fd, bytes, sizeof bytes, MSG_NOSIGNAL);
        close(fd);
    }
    expect_service();
}

/* Delivery logs tell a message that was never seen from one that may have been. */
TEST(ledgers_from_another_boot_are_not_believed)
{
    test_home_t *home = test_home_start(NULL);
    process_t *receiver = process_start("zjms-recv --ready-file ready queue:q");
    WAIT_UNTIL(exists("ready"));
    const char *marker = output_of("cut -d ' ' -f 1,2 home/ledgers/.boot");
    assert_contains(marker, output_of("tr -d '\\n-' < /proc/sys/kernel/random/boot_id"));
    test_dispatcher_kill(home);
    process_kill(receiver);
    ck_assert_str_ne(output_of("ls home/ledgers"), "");

    test_write_file("home/ledgers/.boot", "another boot\n");
    test_write_file("home/ledgers/torn", "x");
    test_dispatcher_start(home);
    ck_assert_str_eq(output_of("ls home/ledgers"), "");
    ck_assert_str_eq(output_of("cut -d ' ' -f 1,2 home/ledgers/.boot"), marker);
    expect_service();
}

TEST(the_delivery_logs_of_many_consumers_that_end_together_are_all_removed)
{
    test_home_start(NULL);
    zjms_connection_t *connection;
    zjms_factory_t *factory;
    assert_ok(zjms_factory_new(NULL, &factory));
    assert_ok(zjms_connection_new(factory, &connection));
    zjms_factory_destroy(&factory);
    zjms_session_t *session = open_session(connection, ZJMS_AUTO_ACKNOWLEDGE);
    for (int i = 0; i < 40; i++)
        open_consumer(session, queue_named("q"), NULL);
    ck_assert_str_ne(output_of("ls home/ledgers"), "");

    zjms_connection_destroy(&connection);

    WAIT_UNTIL(strcmp(output_of("ls home/ledgers"), "") == 0);
    expect_service();
}

TEST(the_label_is_kept_from_one_start_to_the_next)
{
    test_home_t *home = test_home_start("host = edge-7\n");
    test_dispatcher_stop(home);
    test_home_configure(home, "");
    test_dispatcher_start(home);
    assert_contains(process_errors(test_dispatcher(home)), "ready: host edge-7,");
}
