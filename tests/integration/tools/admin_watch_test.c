/* zjms-admin's top and metrics. */
#include <regex.h>
#include <stdlib.h>

#include "support/home.h"

static bool matches(const char *text, const char *pattern)
{
    regex_t compiled;
    ck_assert_int_eq(regcomp(&compiled, pattern, REG_EXTENDED | REG_NEWLINE | REG_NOSUB), 0);
    bool is_match = regexec(&compiled, text, 0, NULL, 0) == 0;
    regfree(&compiled);
    return is_match;
}

#define LABEL "[a-z_]+=\"([^\"\\\\]|\\\\[\"n\\\\])*\""

/* Each family is announced once, just before its samples, and no series comes twice. */
static void assert_is_prometheus_text(const char *text)
{
    const char *family = "";
    char *lines = test_format("%s", text);
    for (char *line; (line = strsep(&lines, "\n")) && lines;) {
        if (matches(line, "^# HELP zjms_[a-z_]+ .+$")) {
            family = test_format("%.*s", (int)strcspn(line + strlen("# HELP "), " "), line + strlen("# HELP "));
            ck_assert_ptr_null(strstr(lines, test_format("# HELP %s ", family)));
            const char *type = matches(family, "_total$") ? "counter" : "gauge";
            ck_assert_str_eq(strsep(&lines, "\n"), test_format("# TYPE %s %s", family, type));
            continue;
        }
        ck_assert_msg(matches(line, test_format("^%s(\\{%s(,%s)*\\})? [0-9]+(\\.[0-9]+)?$", family, LABEL, LABEL)),
                      "not a sample of %s: %s", family, line);
        ck_assert_ptr_null(
            strstr(test_format("\n%s", lines), test_format("\n%.*s ", (int)(strrchr(line, ' ') - line), line)));
    }
}

TEST(metrics_are_valid_whatever_the_names)
{
    test_home_start("host = alpha\n");
    output_of("zjms-send 'queue:say\"hi\"\\now' a b && zjms-send queue:plain c");
    output_of("zjms-recv topic:news --durable reader --client-id one --subscribe-only");
    output_of("zjms-recv topic:news --durable reader --client-id two --subscribe-only");
    process_start("zjms-recv topic:news");
    process_start("zjms-recv topic:news");
    WAIT_UNTIL(strstr(output_of("zjms-admin metrics"), "zjms_topic_subscribers{topic=\"news\"} 2\n"));
    const char *metrics = output_of("zjms-admin metrics");
    assert_is_prometheus_text(metrics);
    assert_contains(metrics, "\nzjms_dispatcher_up 1\n");
    assert_contains(metrics, "\nzjms_dispatcher_store_healthy 1\n");
    assert_contains(metrics, "\nzjms_queue_depth{queue=\"say\\\"hi\\\"\\\\now\",owner=\"alpha\"} 2\n");
    assert_contains(metrics, "\nzjms_queue_enqueued_total{queue=\"plain\",owner=\"alpha\"} 1\n");
    assert_contains(metrics, "\nzjms_subscription_depth{subscription=\"reader\",client_id=\"two\",");
    assert_contains(metrics, "\nzjms_subscriber_missed_total{topic=\"news\",");
}

TEST(metrics_say_that_the_dispatcher_is_down)
{
    const char *metrics = output_of("zjms-admin metrics");
    assert_is_prometheus_text(metrics);
    assert_contains(metrics, "\nzjms_dispatcher_up 0\n");
}

TEST(top_in_a_pipe_prints_plain_views_with_the_deepest_queue_first)
{
    test_home_start(NULL);
    output_of("zjms-send queue:few a && zjms-send queue:many a b c");
    ck_assert_str_eq(output_of("zjms-admin top --count 2 --interval 5ms | awk '/^(few|many)/ { print $1, $2, $4 }'"),
                     "many 3 -\nfew 1 -\nmany 3 0\nfew 1 0\n");
}

TEST(top_shows_rates_and_outlives_the_dispatcher)
{
    test_home_t *home = test_home_start(NULL);
    output_of("zjms-admin queue create jobs");
    process_t *top = process_start("ZJMS_CONNECT_TIMEOUT=1s zjms-admin top --interval 50ms");
    process_await_output(top, "jobs");
    /* A rate needs two samples in a row, and a busy machine may make one time out. */
    WAIT_UNTIL(
        (output_of("zjms-send queue:jobs a"), matches(process_output(top), "^jobs +[1-9][0-9]* +0 +[0-9.]*[1-9]")));
    test_dispatcher_kill(home);
    process_await_output(top, "no dispatcher");
    test_dispatcher_start(home);
    output_of("zjms-admin queue create later");
    process_await_output(top, "later");
    process_signal(top, SIGINT);
    assert_exit(top, 0);
}

TEST(top_gives_the_terminal_back_as_it_found_it)
{
    process_t *terminal = process_start(
        "TERM=xterm script -qec 'stty -g >before; zjms-admin top --interval 1h; stty -g >after' /dev/null");
    process_await_output(terminal, "by depth");
    process_write(terminal, "n");
    process_await_output(terminal, "by name");
    process_write(terminal, "q");
    process_await_output(terminal, "\033[?25h\033[?1049l");
    assert_exit(terminal, 0);
    ck_assert_str_eq(test_read_file("after", NULL), test_read_file("before", NULL));
}
