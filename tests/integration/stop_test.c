/* zjms-dispatcher --stop, and the end of its terminal. */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "support/home.h"

TEST(stop_returns_once_another_dispatcher_can_start)
{
    output_of("zjms-dispatcher --detach && zjms-send queue:q kept");
    for (int i = 0; i < 3; i++)
        output_of("zjms-dispatcher --stop && test ! -e home/dispatcher.pid && zjms-dispatcher --detach");
    ck_assert_str_eq(output_of("zjms-recv queue:q --drain"), "kept\n");
    test_write_bytes("home/zjms.conf", "\0\1\2", 3);
    output_of("zjms-dispatcher --stop && test ! -e home/dispatcher.pid");
}

TEST(stop_with_no_dispatcher_says_so_and_makes_no_home)
{
    assert_contains(process_errors(assert_exit(process_run("zjms-dispatcher --stop"), 0)), "no dispatcher runs");
    ck_assert_int_ne(access("home", F_OK), 0);
}

TEST_EACH(stop_never_signals_another_process_that_the_pid_file_names, 2)
{
    test_home_t *home = test_home_start(NULL);
    if (_i == 0)
        test_dispatcher_kill(home);
    else
        process_pause(test_dispatcher(home));
    process_t *bystander = process_start("cat");
    test_write_file("home/dispatcher.pid", test_format("%d\n", (int)process_pid(bystander)));
    output_of("zjms-dispatcher --stop");
    ck_assert(!process_is_running(test_dispatcher(home)));
    assert_exit(bystander, 0);
}

TEST(a_temporary_dispatcher_can_be_reloaded_and_stopped_by_its_command)
{
    const char *script =
        "echo max_deliveries=1 >$ZJMS_HOME/zjms.conf; zjms-dispatcher --reload; zjms-dispatcher --stop";
    ck_assert_str_eq(output_of("zjms-dispatcher --temporary -- sh -ec %s", quoted(script)),
                     "max_deliveries: 10 -> 1 (applied)\n");
}

TEST(in_a_terminal_sighup_reloads_but_a_hang_up_stops_it)
{
    int terminal = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    ck_assert(terminal >= 0 && grantpt(terminal) == 0 && unlockpt(terminal) == 0);
    process_t *dispatcher = process_start("setsid --wait --ctty zjms-dispatcher <%s", ptsname(terminal));
    process_await_errors(dispatcher, "info: ready");
    output_of("kill -HUP $(cat home/dispatcher.pid)");
    process_await_errors(dispatcher, "info: reloaded");
    close(terminal);
    assert_contains(process_errors(assert_exit(dispatcher, 0)), "info: stopped");
}
