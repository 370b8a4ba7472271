/* zjms-recv --exec: workers, retries, dead letters and replies. */
#include "support/home.h"

#include <unistd.h>

TEST(a_command_gets_the_body_headers_and_properties)
{
    test_home_start(NULL);
    output_of("zjms-send queue:q -H qty:int=12 --priority 7 --type order 'the body'");

    ck_assert_str_eq(output_of("ZJMS_PROP_stale=1 zjms-recv queue:q --drain --exec 'cat; echo \" $ZJMS_PROP_qty"
                               " $ZJMS_MSG_PRIORITY $ZJMS_MSG_TYPE $ZJMS_MSG_DESTINATION $ZJMS_MSG_DELIVERY_COUNT"
                               " $ZJMS_MSG_REDELIVERED ${ZJMS_MSG_REPLY_TO-none} ${ZJMS_PROP_stale-none}\"'"),
                     "the body 12 7 order queue:q 1 false none none\n");
}

TEST(message_content_never_becomes_shell_syntax)
{
    const char *text = "'\"; touch made; $(touch made) `touch made` {} %s\n";
    test_home_start(NULL);
    output_of("zjms-send queue:q -H p=%s --type %s %s", quoted(text), quoted(text), quoted(text));

    const char *output =
        output_of("zjms-recv queue:q --drain --exec 'cat; printf %%s \"$ZJMS_PROP_p\" \"$ZJMS_MSG_TYPE\"'");

    ck_assert_str_eq(output, test_format("%s%s%s", text, text, text));
    ck_assert_int_ne(access("made", F_OK), 0);
}

TEST(a_value_that_no_environment_can_hold_is_left_out_with_a_warning)
{
    test_home_start(NULL);
    output_of(
        "printf '{\"properties\":{\"nul\":\"a\\\\u0000b\",\"big\":\"%%0200000d\"}}' 0 | zjms-send queue:q --json");

    process_t *worker = process_run("zjms-recv queue:q --drain --json --exec"
                                    " 'echo ${ZJMS_PROP_nul-unset} ${ZJMS_PROP_big-unset}; grep -c u0000'");

    ck_assert_str_eq(process_output(assert_exit(worker, 0)), "unset unset\n1\n");
    assert_contains(process_errors(worker), "ZJMS_PROP_nul is left unset");
    assert_contains(process_errors(worker), "ZJMS_PROP_big is left unset");
}

TEST(a_command_need_not_read_a_large_body)
{
    test_home_start(NULL);
    output_of("head -c 2000000 /dev/zero | zjms-send queue:q --file -");

    ck_assert_str_eq(output_of("zjms-recv queue:q --drain --exec 'yes | head -n 1' 2>&1"), "y\n");
}

TEST(drain_waits_for_a_retry_and_a_failure_leaves_the_status_alone)
{
    test_home_start(NULL);
    output_of("zjms-send queue:q a");

    process_t *worker = process_run("zjms-recv queue:q --drain --retry-delay 100ms --exec"
                                    " 'echo $ZJMS_MSG_DELIVERY_COUNT; test $ZJMS_MSG_DELIVERY_COUNT = 3'");

    ck_assert_str_eq(process_output(assert_exit(worker, 0)), "1\n2\n3\n");
    assert_contains(process_errors(worker), "attempt 2: the command exited with status 1");
}

TEST(other_messages_go_on_while_one_awaits_its_retry)
{
    test_home_start(NULL);
    output_of("zjms-send queue:q bad a b");

    ck_assert_str_eq(output_of("zjms-recv queue:q --count 2 --retry-delay 1h --exec 'grep -v bad'"), "a\nb\n");
}

TEST(a_live_topics_message_is_retried_too)
{
    process_t *worker = process_start("zjms-recv topic:t --ready-file ready --count 1 --retry-delay 10ms --exec"
                                      " 'echo $ZJMS_MSG_REDELIVERED; $ZJMS_MSG_REDELIVERED'");
    WAIT_UNTIL(access("ready", F_OK) == 0);

    output_of("zjms-send topic:t a");

    ck_assert_str_eq(process_output(assert_exit(worker, 0)), "false\ntrue\n");
}

TEST(sigterm_lets_the_running_command_finish_and_acknowledges_it)
{
    test_home_start(NULL);
    output_of("zjms-send queue:q a b");

    ck_assert_str_eq(output_of("zjms-recv queue:q --exec 'kill $PPID; cat'"), "a");
    ck_assert_str_eq(output_of("zjms-recv queue:q --drain"), "b\n");
}

static const int stop_signals[] = {SIGINT, SIGTERM, SIGHUP};

TEST_EACH(a_signal_to_the_workers_whole_group_lets_the_command_finish, COUNT_OF(stop_signals))
{
    test_home_start(NULL);
    output_of("zjms-send queue:q a b; mkfifo go");
    process_t *worker = process_start("zjms-recv queue:q --exec 'echo working; cat go -'");
    process_await_output(worker, "working");

    process_signal(worker, stop_signals[_i]);
    output_of(": >go");

    ck_assert_str_eq(process_output(assert_exit(worker, 0)), "working\na");
    ck_assert_str_eq(output_of("zjms-recv queue:q --drain"), "b\n");
}

static const int last_signals[] = {SIGTERM, SIGKILL};

TEST_EACH(a_worker_that_ends_at_once_takes_all_of_its_command_with_it, COUNT_OF(last_signals))
{
    test_home_start(NULL);
    output_of("zjms-send queue:q a");
    /* The lock is held for as long as any of them lives, and timeout leaves the process group. */
    process_t *worker = process_start(
        "zjms-recv queue:q --exec 'exec 9>lock; flock 9; timeout 1h sh -c \"echo working; sleep 1h\"; echo done'");
    process_await_output(worker, "working");

    WAIT_UNTIL((kill(process_pid(worker), last_signals[_i]), !process_is_running(worker)));

    output_of("flock lock true");
    ck_assert_str_eq(process_output(assert_exit(worker, 128 + last_signals[_i])), "working\n");
    ck_assert_str_eq(output_of("zjms-recv queue:q --count 1"), "a\n");
}

TEST(a_command_can_ask_the_terminal)
{
    test_home_start(NULL);
    output_of("zjms-send queue:q a b");
    test_write_file("ask", "read answer </dev/tty; echo $(cat) $answer >>answers\n");

    output_of("printf 'yes\\nno\\n' | script -qec \"zjms-recv queue:q --count 2 --exec 'sh ask'\" /dev/null");

    ck_assert_str_eq(test_read_file("answers", NULL), "a yes\nb no\n");
}

static const struct {
    const char *command;
    const char *complaint;
    const char *deliveries;
} broken_commands[] = {
    {"no-such-program --flag", "no-such-program is not found", "1\n1\n"},
    {"no-such-program | cat", "no-such-program is not found", "1\n1\n"},
    {"./plain-file", "not executable", "1\n1\n"},
    {"if true; then cat", "not valid for /bin/sh", "1\n1\n"},
    {"cd . && no-such-program", "status 127", "2\n1\n"},
    {"cd . && ./plain-file", "status 126", "2\n1\n"},
};

TEST_EACH(a_command_that_cannot_run_stops_the_worker_and_spares_the_queue, COUNT_OF(broken_commands))
{
    test_home_start(NULL);
    output_of("zjms-send queue:q a b; touch plain-file");

    process_t *worker =
        process_run("zjms-recv queue:q --drain --retry-delay 0 --exec %s", quoted(broken_commands[_i].command));

    assert_contains(process_errors(assert_exit(worker, 2)), broken_commands[_i].complaint);
    ck_assert_str_eq(output_of("zjms-recv queue:q --drain --exec 'echo $ZJMS_MSG_DELIVERY_COUNT'"),
                     broken_commands[_i].deliveries);
}

TEST(a_command_may_start_with_anything_that_the_shell_knows)
{
    static const char *const commands[] = {"f () { cat; }; f",   "A=1 cat",  "if true; then cat; fi",
                                           "absent 2>&- || cat", "exec cat", "2>&1 cat"};
    test_home_start(NULL);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        ck_assert_str_eq(output_of("zjms-send queue:q a; zjms-recv queue:q --drain --exec %s", quoted(commands[i])),
                         "a");
}

TEST(a_retry_waits_for_the_queues_redelivery_delay_unless_told_otherwise)
{
    /* Only the dispatcher knows of it, as when another host owns the queue. */
    test_dispatcher_start_with(test_home_new(NULL), "ZJMS_REDELIVERY_DELAY=1h");
    output_of("zjms-send queue:q a; zjms-send queue:r a");
    const char *job = "--count 1 --exec 'echo $ZJMS_MSG_REDELIVERED; $ZJMS_MSG_REDELIVERED'";

    ck_assert_str_eq(process_output(assert_exit(process_run("zjms-recv queue:q --idle-timeout 1.5s %s", job), 3)),
                     "false\n");
    ck_assert_str_eq(output_of("zjms-recv queue:r --retry-delay 0 %s", job), "false\ntrue\n");
}

TEST(a_retry_with_no_delay_set_anywhere_waits_a_second)
{
    test_home_start(NULL);
    output_of("zjms-send queue:q a");

    ck_assert_str_eq(output_of("zjms-recv queue:q --drain --exec 'date +%%s%%3N; $ZJMS_MSG_REDELIVERED' >times;"
                               " { read first; read second; echo $((second - first >= 990)); } <times"),
                     "1\n");
}

TEST(a_worker_with_no_end_outlasts_its_dispatchers_absence)
{
    test_home_t *home = test_home_start(NULL);
    output_of("zjms-send queue:q a b; mkfifo go");
    process_t *worker = process_start("ZJMS_SEND_TIMEOUT=100ms zjms-recv queue:q --exec 'cat; echo; cat go'");
    process_await_output(worker, "a\n");

    test_dispatcher_kill(home);
    output_of(": >go");
    process_await_errors(worker, "1 finished message may be delivered again");
    test_dispatcher_start(home);

    process_await_output(worker, "a\nb\n");
}

TEST(a_worker_that_crashes_on_one_message_sends_that_one_alone_to_the_dead_letter_queue)
{
    enum { MAX_DELIVERIES = 3 };
    test_home_start(test_format("max_deliveries = %d\n", MAX_DELIVERIES));
    output_of("seq 20 | zjms-send queue:q");
    const char *worker = "zjms-recv queue:q --drain --exec 'n=$(cat); if test $n = 7; then kill -9 $PPID;"
                         " else echo $n $ZJMS_MSG_DELIVERY_COUNT >>done; fi'";

    for (int crash = 0; crash < MAX_DELIVERIES; crash++)
        assert_exit(process_run("%s", worker), 128 + SIGKILL);
    assert_exit(process_run("%s", worker), 0);

    output_of("seq 20 | sed '/^7$/d; s/$/ 1/' | cmp - <(sort -n done)");
    ck_assert_str_eq(output_of("zjms-recv queue:DLQ.q --drain"), "7\n");
}

static long count_lines(const char *path)
{
    long count = 0;
    for (const char *text = test_read_file(path, NULL); *text; text++)
        count += *text == '\n';
    return count;
}

TEST(three_workers_do_999_of_1000_jobs_though_one_is_killed_and_the_dead_letter_can_be_requeued)
{
    const char *worker = "zjms-recv queue:jobs --drain --retry-delay 10ms --exec";
    const char *job = "read n; test $n != 500 && echo $n >>done";
    test_home_start("max_deliveries = 3\n");
    output_of("seq 1000 | zjms-send queue:jobs");

    process_t *victim = process_start("%s 'echo working; exec tail -f /dev/null'", worker);
    process_await_output(victim, "working");
    process_t *second = process_start("%s '%s'", worker, job);
    process_t *third = process_start("%s '%s'", worker, job);
    WAIT_UNTIL(access("done", F_OK) == 0);
    process_kill(victim);

    /* A thousand commands take long on a busy machine, so each hundred has a deadline of its own. */
    for (long lines = 100; lines < 1000; lines += 100)
        WAIT_UNTIL(count_lines("done") >= lines);
    assert_exit(second, 0);
    assert_exit(third, 0);
    output_of("seq 1000 | grep -vx 500 | cmp - <(sort -n done)");
    const char *dead_letter = output_of("zjms-recv queue:DLQ.jobs --browse --json");
    assert_contains(dead_letter, "\"JMS_zjms_reason\":\"");
    assert_contains(dead_letter, "\"JMS_zjms_origin\":\"queue:jobs\"");

    output_of("zjms-admin queue requeue jobs");
    ck_assert_str_eq(output_of("%s 'cat; echo \" $ZJMS_MSG_DELIVERY_COUNT\"'", worker), "500 1\n");
    ck_assert_str_eq(output_of("zjms-recv queue:DLQ.jobs --browse"), "");
}

static const char *const services[] = {"queue:upper", "topic:upper"};

TEST_EACH(a_request_gets_the_commands_output_as_its_reply, COUNT_OF(services))
{
    test_home_start(NULL);
    process_t *service =
        process_start("zjms-recv %s --ready-file ready --count 3 --reply --exec 'tr a-z A-Z'", services[_i]);
    WAIT_UNTIL(access("ready", F_OK) == 0);

    ck_assert_str_eq(output_of("zjms-send %s --request one two", services[_i]), "ONE\nTWO\n");
    assert_contains(
        output_of("zjms-send %s --request --correlation-id mine --json '{\"text\":\"three\"}'", services[_i]),
        "\"correlation_id\":\"mine\",\"properties\":{},\"text\":\"THREE\"}\n");
    ck_assert_str_eq(process_output(assert_exit(service, 0)), "");
}

TEST(a_request_whose_sender_has_left_is_done_once)
{
    test_home_start(NULL);
    process_t *sender = process_start("zjms-send queue:q --request a");
    WAIT_UNTIL(*output_of("zjms-recv queue:q --browse"));
    process_kill(sender);

    process_t *service = assert_exit(process_run("zjms-recv queue:q --drain --reply --exec 'cat >>done'"), 0);

    assert_contains(process_errors(service), "no longer waits");
    ck_assert_str_eq(test_read_file("done", NULL), "a");
}

TEST(a_request_whose_reply_queue_does_not_exist_is_done_once)
{
    test_home_start("queue.replies.auto_create = false\n");
    output_of(
        "zjms-send queue:q --reply-to queue:replies a; zjms-send queue:q --reply-to queue:replies --non-persistent b");

    ck_assert_str_eq(output_of("zjms-recv queue:q --drain --reply --exec 'tee -a done'"), "ab");
    ck_assert_str_eq(test_read_file("done", NULL), "ab");
}

TEST(output_with_nowhere_to_reply_to_is_printed)
{
    test_home_start(NULL);
    output_of("zjms-send queue:q a");

    ck_assert_str_eq(output_of("zjms-recv queue:q --drain --reply --exec cat"), "a");
}
