/* zjms-recv --jobs, --exec-timeout and --reject-status. */
#include "support/hosts.h"

#include <stdlib.h>
#include <unistd.h>

static const char *const sources[] = {"queue:q", "topic:t --durable d", "topic:t --durable d --client-id me",
                                      "topic:t"};

static process_t *start_pool(const char *source, const char *options, const char *command)
{
    process_t *worker = process_start("zjms-recv %s --ready-file ready %s --exec %s", source, options, quoted(command));
    WAIT_UNTIL(access("ready", F_OK) == 0);
    return worker;
}

TEST_EACH(commands_run_at_once_and_their_outputs_stay_whole, COUNT_OF(sources))
{
    test_home_start(NULL);
    /* Each waits, halfway through its line, until all three are that far. */
    process_t *worker = start_pool(sources[_i], "--jobs 3 --count 3",
                                   "n=$(cat); printf $n; touch in$n; until [ -e in1 -a -e in2 -a -e in3 ];"
                                   " do sleep 0.01; done; echo $n >/dev/stdout");

    output_of("zjms-send %.7s 1 2 3", sources[_i]);

    test_write_file("out", process_output(assert_exit(worker, 0)));
    ck_assert_str_eq(output_of("sort out"), "11\n22\n33\n");
}

TEST_EACH(each_message_group_runs_one_at_a_time_and_in_order, COUNT_OF(sources))
{
    test_home_start(NULL);
    /* A live topic has no holder that could keep a group back for a retry. */
    const char *fails = _i < 3 ? "[ $n != 2 ] || $ZJMS_MSG_REDELIVERED" : "true";
    process_t *worker = start_pool(sources[_i], "--jobs 4 --count 15 --retry-delay 10ms",
                                   test_format("n=$(cat) g=$ZJMS_PROP_JMSXGroupID; mkdir $g.lock || touch overlap;"
                                               " sleep 0.01; rmdir $g.lock; %s && echo $n >>$g",
                                               fails));

    output_of("for g in a b c; do seq 5 | zjms-send %.7s -H JMSXGroupID=$g; done", sources[_i]);

    assert_exit(worker, 0);
    ck_assert_str_eq(output_of("cat a b c | tr -d '\\n'; ! test -e overlap"), "123451234512345");
}

TEST(a_slow_message_group_does_not_hold_up_the_messages_behind_it)
{
    test_home_start(NULL);
    output_of("zjms-send queue:q -H JMSXGroupID=slow wait next; zjms-send queue:q go; mkfifo fifo");

    output_of("zjms-recv queue:q --jobs 2 --drain --exec 'case $(cat) in wait) cat fifo;; go) : >fifo;; esac'");
}

TEST(no_more_commands_start_than_the_count_allows)
{
    test_home_start(NULL);
    output_of("seq 20 | zjms-send queue:q");

    ck_assert_str_eq(output_of("zjms-recv queue:q --jobs 4 --count 6 --exec 'echo x' | wc -l"), "6\n");

    ck_assert_str_eq(output_of("zjms-recv queue:q --drain --json | grep -c '\"delivery_count\":1'"), "14\n");
}

TEST(large_outputs_stay_whole)
{
    test_home_start(NULL);
    output_of("zjms-send queue:q a b");

    ck_assert_str_eq(output_of("zjms-recv queue:q --jobs 2 --drain --exec 'yes $(cat) | head -n 1500000' | uniq -c |"
                               " awk '{print $1, $2}' | sort"),
                     "1500000 a\n1500000 b\n");
}

TEST(an_interrupt_lets_every_running_command_finish_and_starts_no_other)
{
    test_home_start(NULL);
    output_of("seq 5 | zjms-send queue:q");
    process_t *worker =
        start_pool("queue:q", "--jobs 3", "echo >>started; until [ -e go ]; do sleep 0.01; done; echo x");
    WAIT_UNTIL(access("started", F_OK) == 0 && strlen(test_read_file("started", NULL)) == 3);

    process_signal(worker, SIGINT);
    test_write_file("go", "");

    ck_assert_str_eq(process_output(assert_exit(worker, 0)), "x\nx\nx\n");
    ck_assert_str_eq(output_of("zjms-recv queue:q --drain --exec 'echo $ZJMS_MSG_DELIVERY_COUNT'"), "1\n1\n");
}

TEST(a_killed_worker_takes_all_its_commands_with_it_and_only_their_messages_come_again)
{
    test_home_start(NULL);
    output_of("seq 5 | zjms-send queue:q");
    process_t *worker = start_pool("queue:q", "--jobs 3", "exec 9>>lock; flock -s 9; echo >>started; sleep 1h");
    WAIT_UNTIL(access("started", F_OK) == 0 && strlen(test_read_file("started", NULL)) == 3);

    kill(process_pid(worker), SIGKILL);

    output_of("flock lock true");
    ck_assert_str_eq(output_of("zjms-recv queue:q --drain --exec 'echo $ZJMS_MSG_DELIVERY_COUNT' | sort | tr -d '\\n'"),
                     "11222");
}

TEST(running_commands_are_acknowledged_once_across_a_crash_of_the_dispatcher)
{
    test_home_t *home = test_home_start(NULL);
    output_of("seq 5 | zjms-send queue:q");
    process_t *worker =
        start_pool("queue:q", "--jobs 3 --drain", "echo >>started; until [ -e go ]; do sleep 0.01; done; cat; echo");
    WAIT_UNTIL(access("started", F_OK) == 0 && strlen(test_read_file("started", NULL)) == 3);

    test_dispatcher_kill(home);
    test_write_file("go", "");
    test_dispatcher_start(home);

    test_write_file("out", process_output(assert_exit(worker, 0)));
    output_of("seq 5 | cmp - <(sort out)");
}

TEST(commands_take_turns_at_the_terminal)
{
    test_home_start(NULL);
    output_of("zjms-send queue:q a b");
    test_write_file("ask", "read answer </dev/tty; echo $answer >>answers\n");

    output_of("printf 'yes\\nno\\n' | script -qec \"zjms-recv queue:q --jobs 2 --count 2 --exec 'sh ask'\" /dev/null");

    ck_assert_str_eq(test_read_file("answers", NULL), "yes\nno\n");
}

static const struct {
    const char *options;
    const char *command;
    const char *reason;
    int status;
    int attempts;
} failures[] = {
    {"", "exit 3", "exited with status 3", 3, 2},
    {"", "kill -9 $$", "was killed", 137, 2},
    {"--reject-status 65 --reject-status 127", "exit 65", "rejected: the command exited with status 65", 65, 1},
    {"--reject-status 65 --reject-status 127", "exit 127", "rejected: the command exited with status 127", 127, 1},
    {"--reject-status 137", "kill -9 $$", "rejected: the command was killed", 137, 1},
    {"--reject-status 124 --exec-timeout 100ms", "sleep 1h", "rejected: the command was killed for", 124, 1},
    {"--exec-timeout 100ms", "timeout 1h sleep 1h; true", "longer than 100ms", 124, 2},
    {"--exec-timeout 100ms --jobs 2", "sleep 1h &", "longer than 100ms", 124, 2},
};

TEST_EACH(a_dead_letter_says_how_its_command_failed_and_nothing_of_that_runs_on, COUNT_OF(failures))
{
    test_home_start("max_deliveries = 2\n");
    output_of("zjms-send queue:q a");

    output_of("zjms-recv queue:q --drain --retry-delay 0 %s --exec %s; flock lock true", failures[_i].options,
              quoted(test_format("exec 9>lock; flock 9; %s", failures[_i].command)));

    const char *dead_letter = output_of("zjms-recv queue:DLQ.q --count 1 --json");
    assert_contains(dead_letter, failures[_i].reason);
    ck_assert_str_eq(output_of("echo %s | grep -oE '_(deliveries|exit_status)\":[^,}]*' | grep -oE '[0-9]+' | xargs",
                               quoted(dead_letter)),
                     test_format("%d %d\n", failures[_i].attempts, failures[_i].status));
}

TEST(jobs_from_another_hosts_queue_are_retried_in_order_and_rejected_with_their_status)
{
    ck_assert_int_eq(setenv("TEST_HOSTS", "3", 1), 0);
    queue_named("q");
    ck_assert_int_eq(setenv("ZJMS_HOME", test_home_path(home_of(RECEIVING_SIDE)), 1), 0);
    output_of("for g in a b; do seq 4 | zjms-send queue:q -H JMSXGroupID=$g; done; zjms-send queue:q bad");

    output_of("zjms-recv queue:q --drain --jobs 3 --retry-delay 10ms --reject-status 65 --exec 'n=$(cat);"
              " [ $n != bad ] || exit 65; [ $n != 2 ] || $ZJMS_MSG_REDELIVERED && echo $n >>$ZJMS_PROP_JMSXGroupID'");

    ck_assert_str_eq(output_of("cat a b | tr -d '\\n'"), "12341234");
    assert_contains(output_of("zjms-recv queue:DLQ.q --count 1 --json"), "\"JMS_zjms_exit_status\":65");
}

TEST(a_failed_command_waits_longer_each_time_with_a_backoff)
{
    test_home_start("redelivery_delay = 2ms\nredelivery_backoff = 10\n");
    output_of("zjms-send queue:q a");

    ck_assert_str_eq(output_of("zjms-recv queue:q --drain --exec 'date +%%s%%3N; test $ZJMS_MSG_DELIVERY_COUNT = 4'"
                               " | tail -n 2 | { read third; read fourth; echo $((fourth - third >= 199)); }"),
                     "1\n");
}

TEST(a_rejected_message_of_a_live_topic_is_dropped_with_a_warning)
{
    process_t *worker = start_pool("topic:t", "--count 1 --retry-delay 0 --reject-status 1", "grep good");

    output_of("zjms-send topic:t bad good");

    ck_assert_str_eq(process_output(assert_exit(worker, 0)), "good\n");
    assert_contains(process_errors(worker), "is dropped");
    ck_assert_ptr_null(strstr(process_errors(worker), "attempt 2"));
}
