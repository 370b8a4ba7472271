/* zjms-recv, as a script uses it. */
#include "support/hosts.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/util/close_guard.h"

/* `tail` may redirect or pipe the output. */
static process_t *start_receiver(const char *name, const char *tail)
{
    process_t *receiver = process_start("exec zjms-recv --ready-file %s.ready %s", name, tail);
    WAIT_UNTIL(access(test_format("%s.ready", name), F_OK) == 0);
    return receiver;
}

/* Real text, the project's own, and after it the lines that break careless tools. Gives the number of lines. */
static long write_large_text(void)
{
    output_of("cat %s/*/*.[ch] >sources; for i in {1..%d}; do cat sources; done >text;"
              " head -c 3000000 /dev/zero | tr '\\0' x >>text; printf '\\n\\n\\0\\n\\xff\\xfe\\n a\\rb \\n' >>text",
              quoted(test_source_path("src")), SANITIZED ? 1 : 8);
    return strtol(output_of("wc -l <text"), NULL, 10);
}

static off_t size_of(const char *path)
{
    struct stat file;
    return stat(path, &file) == 0 ? file.st_size : 0;
}

TEST(a_large_text_passes_through_a_topic_byte_for_byte)
{
    test_home_new("stall_timeout = forever\n");
    const char *options = test_format("topic:t --count %ld", write_large_text());
    process_t *first = start_receiver("first", test_format("%s >first", options));
    process_t *second = start_receiver("second", test_format("%s | cat >second", options));

    output_of("zjms-send topic:t <text");

    assert_exit(first, 0);
    assert_exit(second, 0);
    output_of("cmp text first && cmp text second");
}

TEST(a_large_text_passes_through_a_queue_byte_for_byte_while_the_dispatcher_is_killed)
{
    enum { PARTS = 4 };
    test_home_t *home = test_home_start("send_timeout = 60s\nconnect_timeout = 60s\n");
    long lines = write_large_text();
    process_t *receiver = start_receiver("out", test_format("queue:q --count %ld >out", lines));
    /* A split by size would leave the parts within the longest line empty. */
    output_of("split --lines %ld text part.", lines / PARTS + 1);
    /* Each part waits for a line from us, so that the dispatcher dies with both tools at work. */
    process_t *sender = process_start("for part in part.*; do read -r; cat $part; done | zjms-send queue:q");
    for (int part = 0; part < PARTS; part++) {
        off_t before = size_of("out");
        process_write(sender, "go\n");
        WAIT_UNTIL(size_of("out") > before);
        test_dispatcher_crash(home);
    }

    assert_exit(sender, 0);
    assert_exit(receiver, 0);
    output_of("cmp text out");
    ck_assert_str_eq(output_of("zjms-recv queue:q --drain"), "");
}

static const struct {
    const char *arguments;
    const char *complaint;
} mistakes[] = {
    {"", "name a destination"},
    {"topic:t --selector a = 1", "unexpected '='"},
    {"topic:t --selector 'a >'", "selector"},
    {"topic:t --count many", "whole number"},
    {"topic:t --drain", "live topic"},
    {"topic:t --browse", "--browse is for queues"},
    {"queue:q --durable d", "for topics"},
    {"topic:t --subscribe-only", "--durable"},
    {"topic:t --on-slow wait", "block, drop or conflate"},
    {"topic:t --reply", "--exec"},
    {"topic:t --exec ''", "no command"},
    {"topic:t --json --raw", "not both"},
    {"topic:t --ready-file no/such/folder", "no/such/folder"},
};

TEST_EACH(a_mistake_exits_2_and_names_its_cause, COUNT_OF(mistakes))
{
    process_t *receiver = assert_exit(process_run("zjms-recv %s", mistakes[_i].arguments), 2);

    assert_contains(process_errors(receiver), mistakes[_i].complaint);
}

TEST(count_takes_no_more_than_it_prints)
{
    test_home_start(NULL);
    output_of("zjms-send queue:q a b c");

    ck_assert_str_eq(output_of("zjms-recv queue:q --count 2"), "a\nb\n");
    assert_contains(output_of("zjms-recv queue:q --drain --json"), "\"redelivered\":false,\"delivery_count\":1,");
}

TEST(an_idle_timeout_exits_3_only_when_a_count_was_not_reached)
{
    test_home_start(NULL);
    output_of("zjms-send queue:q a");

    process_t *receiver = assert_exit(process_run("zjms-recv queue:q --count 2 --idle-timeout 20ms"), 3);
    ck_assert_str_eq(process_output(receiver), "a\n");
    ck_assert_str_eq(output_of("zjms-recv queue:q --idle-timeout 20ms"), "");
}

static const struct {
    const char *options;
    const char *output;
} ends[] = {{"--drain", "a\n"}, {"--drain --exec cat", "a"}, {"--idle-timeout 0 --selector n=1", ""}};

TEST_EACH(a_receiver_with_an_end_waits_for_an_owner_that_restarts, COUNT_OF(ends))
{
    ck_assert_int_eq(setenv("TEST_HOSTS", "3", 1), 0);
    queue_named("q");
    output_of("ZJMS_HOME=%s zjms-send queue:q a", quoted(test_home_path(home_of(OWNING_SIDE))));
    ck_assert_int_eq(setenv("ZJMS_HOME", test_home_path(home_of(RECEIVING_SIDE)), 1), 0);
    test_dispatcher_stop(home_of(OWNING_SIDE));
    WAIT_UNTIL(strstr(output_of("zjms-admin peer list --json"), "\"reachable\":false"));

    process_t *receiver =
        process_start("ZJMS_CONNECT_TIMEOUT=1h zjms-recv queue:q %s --ready-file ready", ends[_i].options);
    WAIT_UNTIL(access("ready", F_OK) == 0);
    /* One with less patience gives up meanwhile. */
    ck_assert_int_ne(process_wait(process_run("ZJMS_CONNECT_TIMEOUT=200ms zjms-recv queue:q %s", ends[_i].options)), 0);
    test_dispatcher_start(home_of(OWNING_SIDE));

    ck_assert_str_eq(process_output(assert_exit(receiver, 0)), ends[_i].output);
}

/* The receiver waits at its ready file, which is a pipe, so its first poll finds the dispatcher paused. */
TEST(a_slow_dispatcher_does_not_make_a_queue_seem_idle)
{
    test_home_t *home = test_home_start(NULL);
    output_of("zjms-send queue:q a; mkfifo ready");
    process_t *receiver = process_start("zjms-recv queue:q --count 1 --idle-timeout 0 --ready-file ready");
    WAIT_UNTIL(*output_of("zjms-admin consumer list --json"));
    process_pause(test_dispatcher(home));
    process_start("cat ready");
    let_time_pass(REPLY_GRACE_MS + 200);

    process_resume(test_dispatcher(home));

    ck_assert_str_eq(process_output(assert_exit(receiver, 0)), "a\n");
}

TEST(a_queue_with_no_dispatcher_exits_4)
{
    process_t *receiver = assert_exit(process_run("ZJMS_CONNECT_TIMEOUT=50ms zjms-recv queue:q"), 4);

    assert_contains(process_errors(receiver), "zjms-dispatcher");
}

static const char *const broken_outputs[] = {">/dev/full", ">&-"};

TEST_EACH(what_could_not_be_written_is_not_acknowledged, COUNT_OF(broken_outputs))
{
    test_home_start(NULL);
    output_of("zjms-send queue:q a b");

    process_t *receiver = assert_exit(process_run("zjms-recv queue:q --drain %s", broken_outputs[_i]), 1);

    assert_contains(process_errors(receiver), "cannot write the output");
    ck_assert_str_eq(output_of("zjms-recv queue:q --drain"), "a\nb\n");
}

TEST(F23_it_exits_when_its_reader_has_gone_on_a_quiet_queue)
{
    test_home_start(NULL);
    output_of("zjms-send queue:q a");

    process_t *pipeline = assert_exit(process_run("zjms-recv queue:q | head -n 1"), 1);

    ck_assert_str_eq(process_output(pipeline), "a\n");
    ck_assert_str_eq(process_errors(pipeline), "");
}

TEST(an_interrupt_is_a_clean_stop)
{
    test_home_start(NULL);
    process_t *receiver = start_receiver("only", "queue:q");
    output_of("zjms-send queue:q a");
    process_await_output(receiver, "a\n");

    process_signal(receiver, SIGINT);

    assert_exit(receiver, 0);
    ck_assert_str_eq(output_of("zjms-recv queue:q --drain"), "");
}

TEST(an_interrupt_gives_up_a_reader_that_takes_nothing_and_loses_nothing)
{
    test_home_start(NULL);
    output_of("head -c 2000000 /dev/zero | zjms-send queue:q --file -; mkfifo stuck");
    process_t *reader = process_start("exec 3<stuck; head -c 1 <&3 >/dev/null; echo reading; read -r");
    process_t *receiver = start_receiver("only", "queue:q >stuck");
    process_await_output(reader, "reading");

    process_signal(receiver, SIGTERM);

    assert_exit(receiver, 1);
    ck_assert_str_eq(output_of("zjms-recv queue:q --drain --raw | wc -c"), "2000000\n");
}

TEST(browsing_lists_in_delivery_order_and_consumes_nothing)
{
    test_home_start(NULL);
    output_of("zjms-send queue:q a b; zjms-send queue:q --priority 9 -H urgent:bool=true c");

    ck_assert_str_eq(output_of("zjms-recv queue:q --browse"), "c\na\nb\n");
    ck_assert_str_eq(output_of("zjms-recv queue:q --browse --selector 'urgent IS NULL' --count 1"), "a\n");
    ck_assert_str_eq(output_of("zjms-recv queue:q --drain"), "c\na\nb\n");
}

TEST(browsing_a_misspelt_queue_shows_nothing_and_does_not_create_it)
{
    test_home_start(NULL);

    ck_assert_str_eq(output_of("zjms-recv queue:typo --browse"), "");

    ck_assert_str_eq(output_of("zjms-admin queue list --json"), "");
}

TEST(maps_and_streams_are_printed_as_json)
{
    test_home_start(NULL);
    output_of("zjms-send queue:q --json '{\"map\":{\"a\":1,\"b\":\"x\"}}' '{\"stream\":[true,1.5]}' '{}'");

    ck_assert_str_eq(output_of("zjms-recv queue:q --drain"), "{\"a\":1,\"b\":\"x\"}\n[true,1.5]\n\n");
}

static const char *const durables[] = {"--durable d", "--durable d --client-id c",
                                       "--durable d --shared d --client-id c"};

TEST_EACH(a_durable_subscription_keeps_what_is_published_while_no_one_receives, COUNT_OF(durables))
{
    test_home_start(NULL);
    output_of("zjms-send topic:t before; zjms-recv topic:t %s --subscribe-only; zjms-send topic:t a b", durables[_i]);

    ck_assert_str_eq(output_of("zjms-recv topic:t %s --drain", durables[_i]), "a\nb\n");
}

TEST(a_shared_subscription_gives_each_message_to_one_receiver)
{
    test_home_start(NULL);
    process_t *first = start_receiver("first", "topic:t --shared s --count 5 >first");
    process_t *second = start_receiver("second", "topic:t --shared s --count 5 >second");

    output_of("seq 10 | zjms-send topic:t");

    assert_exit(first, 0);
    assert_exit(second, 0);
    output_of("sort -n first second | cmp - <(seq 10)");
}

static long count_received_and_missed(const process_t *receiver)
{
    long count = strtol(output_of("wc -l <out"), NULL, 10);
    for (const char *gap = process_errors(receiver); (gap = strstr(gap, "missed ")); gap++)
        count += strtol(gap + strlen("missed "), NULL, 10);
    return count;
}

TEST(a_gap_is_counted_on_standard_error)
{
    enum { PUBLISHED = 400 };
    output_of("mkfifo go; touch out");
    process_t *receiver = start_receiver("slow", "topic:t --on-slow drop | { read -r <go; cat >out; }");

    output_of("yes $(printf %%0100000d 0) | head -n %d >lines; zjms-send topic:t <lines", PUBLISHED);
    output_of("echo >go");

    WAIT_UNTIL(count_received_and_missed(receiver) == PUBLISHED);
    assert_contains(process_errors(receiver), "missed ");
}

/* The message is too large to wait in the socket, so the receiver gets only the news of the gap. */
TEST_EACH(a_gap_that_no_message_follows_is_counted_too, 2)
{
    process_t *receiver = start_receiver("stopped", "topic:t");
    process_pause(receiver);
    output_of("head -c 8000000 /dev/zero | ZJMS_STALL_TIMEOUT=50ms zjms-send topic:t --file -");
    process_resume(receiver);

    if (_i == 0)
        process_await_errors(receiver, "missed 1\n");
    else
        WAIT_UNTIL(strstr(output_of("zjms-admin topic subscribers --json"), "\"missed\":1"));
    process_signal(receiver, SIGTERM);
    ck_assert_str_eq(process_errors(assert_exit(receiver, 0)), "missed 1\n");
}

TEST(a_subscription_is_browsed_by_a_client_id_that_is_empty_or_in_use)
{
    test_home_start(NULL);
    output_of("zjms-recv topic:a --durable d --subscribe-only");
    process_start("zjms-recv topic:b --durable d --client-id me --ready-file ready");
    WAIT_UNTIL(access("ready", F_OK) == 0);
    output_of("zjms-send topic:a first; zjms-send topic:b --delay 1h second");

    ck_assert_str_eq(output_of("zjms-recv topic:a --durable d --client-id '' --browse"), "first\n");
    ck_assert_str_eq(output_of("zjms-recv topic:b --durable d --client-id me --browse=all"), "second\n");
}
