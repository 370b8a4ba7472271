/* The other tests are only as good as what they stand on. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "support/child.h"
#include "support/tally.h"

TEST(the_tally_sees_each_kind_of_fault)
{
    tally_t *tally = tally_new();
    tally_sent(tally, 0, 0, 5, TALLY_CONFIRMED);
    tally_sent(tally, 0, 5, 2, TALLY_IN_DOUBT);
    const int arrivals[] = {0, 2, 1, 2, 4, 5, 9};
    for (size_t i = 0; i < COUNT_OF(arrivals); i++)
        tally_received(tally, 0, 0, arrivals[i], false);
    tally_received(tally, 0, 0, 4, true);

    tally_result_t result = tally_result(tally);

    assert_contains(result.summary, "6 received, 1 lost, 1 doubled, 1 reordered, 1 invented, 1 repeated");
    ck_assert(!tally_is_clean(&result));
    tally_destroy(&tally);
}

TEST(a_pipeline_fails_when_any_of_its_commands_does)
{
    process_t *pipeline = assert_exit(process_run("(echo %s; echo oh >&2; exit 3) | cat", quoted("it's $x")), 3);
    ck_assert_str_eq(process_output(pipeline), "it's $x\n");
    ck_assert_str_eq(process_errors(pipeline), "oh\n");
}

CHILD(insists_on_yes)
{
    puts("ready");
    child_await_parent();
    ck_assert_str_eq(argument, "yes");
}

TEST(a_failed_assertion_in_a_child_shows_in_its_status)
{
    process_t *content = child_start(insists_on_yes, "yes");
    process_await_output(content, "ready");
    process_pause(content);
    process_resume(content);
    assert_exit(content, 0);
    assert_contains(process_errors(assert_exit(child_start(insists_on_yes, "no"), 1)), "\"no\"");
}

/* The test runs itself in a second runner, where it starts a daemon and then crashes. */
TEST(a_test_that_crashes_leaves_no_process_and_no_file)
{
    const char *note_path = getenv("TEST_NOTE");
    if (note_path) {
        output_of("setsid sleep 1000 & echo $! $PWD >%s", quoted(note_path));
        raise(SIGKILL);
    }
    process_t *runner = process_run("unset TEST_KEEP TEST_ROUNDS; TEST_NOTE=$PWD/note "
                                    "CK_RUN_CASE=a_test_that_crashes_leaves_no_process_and_no_file /proc/%d/exe",
                                    getpid());

    assert_contains(process_output(assert_exit(runner, 1)), "0 passed, 1 failed");
    char *directory;
    pid_t daemon_pid = (pid_t)strtol(output_of("tr -d '\\n' <note"), &directory, 10);
    ck_assert(kill(daemon_pid, 0) != 0 && errno == ESRCH);
    ck_assert_int_ne(access(directory + 1, F_OK), 0);
}
