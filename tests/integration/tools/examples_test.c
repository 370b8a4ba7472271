/* The programs in examples/, run as their comments say. */
#include "support/home.h"

#include <stdlib.h>

static void use_the_examples_names(void)
{
    setenv("ZJMS_JNDI", test_source_path("examples/jndi.properties"), 1);
}

TEST(hello_needs_no_dispatcher)
{
    ck_assert_str_eq(output_of("hello"), "Hello, world\n");
}

static const char *const counts[][2] = {{"", "10"}, {"0", "0"}, {"20000", "20000"}};

TEST_EACH(the_subscriber_counts_what_the_publisher_sent, COUNT_OF(counts))
{
    use_the_examples_names();
    process_t *subscriber = process_start("subscriber");
    process_await_output(subscriber, "ready");

    ck_assert_str_eq(output_of("publisher %s", counts[_i][0]), test_format("Published %s messages\n", counts[_i][1]));

    assert_contains(process_output(assert_exit(subscriber, 0)), test_format("Received %s messages in ", counts[_i][1]));
}

TEST(two_receivers_get_each_queued_message_once)
{
    use_the_examples_names();
    test_home_start(NULL);
    output_of("queue-sender 100");

    assert_contains(output_of("queue-receiver | tee out"), "Received 100 messages: ");

    output_of("sed -n 's/^Receiver [12]: Message //p' out | sort -n | cmp - <(seq 100)");
    ck_assert_str_eq(output_of("zjms-recv Queue1 --drain"), "");
}

TEST(requests_get_their_replies)
{
    test_home_start(NULL);

    ck_assert_str_eq(output_of("request-reply"), "1 squared is 1\n2 squared is 4\n3 squared is 9\n");
}

TEST(the_service_does_a_request_once_though_its_client_has_left_and_outlives_a_bad_one)
{
    test_home_start(NULL);
    process_t *client = process_start("zjms-send queue:squares --request --json '{\"map\":{\"number\":{\"int\":7}}}'");
    WAIT_UNTIL(*output_of("zjms-recv queue:squares --browse"));
    process_kill(client);
    output_of("zjms-send queue:squares --json '{\"map\":{\"number\":{\"int\":8}}}' '{\"text\":\"junk\"}'");

    process_t *service = assert_exit(process_run("request-reply"), 0);

    ck_assert_str_eq(process_errors(service), "Nobody waits for the square of 7\nNobody waits for the square of 8\n");
    ck_assert_str_eq(output_of("zjms-recv queue:DLQ.squares --drain; zjms-recv queue:squares --drain"), "junk\n");
}

TEST(a_bad_order_does_not_stop_the_others)
{
    test_home_start(NULL);
    output_of("echo junk | zjms-send queue:orders --file -");

    ck_assert_str_eq(output_of("order-pipeline 3"), "Filled 3 orders\n");

    ck_assert_str_eq(output_of("zjms-recv queue:DLQ.orders --drain --raw"), "junk\n");
}

TEST(each_order_becomes_one_fill_and_one_audit_event)
{
    const char *reports = "filled order 1\nfilled order 2\nfilled order 3\n";
    test_home_start(NULL);
    output_of("zjms-recv topic:audit --durable auditor --subscribe-only");

    ck_assert_str_eq(output_of("order-pipeline 3"), "Filled 3 orders\n");

    ck_assert_str_eq(output_of("zjms-recv queue:fills --drain"), reports);
    ck_assert_str_eq(output_of("zjms-recv topic:audit --durable auditor --drain"), reports);
    ck_assert_str_eq(output_of("zjms-recv queue:orders --drain"), "");
}

TEST(the_worker_pool_does_each_job_once_and_rejects_a_bad_one)
{
    test_home_start(NULL);
    output_of("{ seq 2 300; echo pear; } | zjms-send queue:factor");

    output_of("worker-pool 8");

    output_of("zjms-recv queue:factors --drain | sort -n | cmp - <(seq 2 300 | factor)");
    ck_assert_str_eq(output_of("zjms-recv queue:DLQ.factor --drain; zjms-recv queue:factor --drain"), "pear\n");
}

TEST(the_durable_subscriber_gets_what_came_between_its_runs)
{
    test_home_start(NULL);
    ck_assert_str_eq(output_of("durable-subscriber"), "0 since the last run\n");
    output_of("zjms-send topic:news a b");

    ck_assert_str_eq(output_of("durable-subscriber"), "a\nb\n2 since the last run\n");
    ck_assert_str_eq(output_of("durable-subscriber"), "0 since the last run\n");
}

TEST(the_poll_loop_serves_both_its_consumers)
{
    process_t *loop = process_start("poll-loop");
    process_await_output(loop, "ready");

    output_of("zjms-send topic:prices.ACME --file /dev/null; zjms-send topic:prices.ACME 12.5 13");
    process_await_output(loop, "prices.ACME: 12.5\nprices.ACME: 13\n");
    output_of("zjms-send topic:control stop");

    assert_contains(process_output(assert_exit(loop, 0)), "control: stop\n");
}

TEST(the_market_data_watcher_starts_with_the_latest_quotes_and_follows_the_changes)
{
    test_home_start("topic.quotes.last_value_key = symbol\n");
    output_of("market-data feed 5");
    process_t *watcher = process_start("market-data watch 4");
    process_await_output(watcher, "tin 100.02\ngold 100.03\nsilver 100.04\n");

    output_of("zjms-send topic:quotes -H symbol=tin -H JMS_zjms_remove:bool=true delisted");

    assert_contains(process_output(assert_exit(watcher, 0)), "tin is no longer quoted\n");
}

static const char *const compilers[][2] = {{"cc", "-std=c11"}, {"c++", "-std=c++11 -x c++"}};

TEST_EACH(the_examples_compile_with_the_public_headers_alone, COUNT_OF(compilers))
{
    if (process_wait(process_run("command -v %s", compilers[_i][0])) != 0)
        test_skip(test_format("%s is not installed", compilers[_i][0]));

    output_of("%s %s -Wall -Wextra -Wpedantic -Werror -I%s -c %s/*.c", compilers[_i][0], compilers[_i][1],
              quoted(test_source_path("include")), quoted(test_source_path("examples")));

    assert_contains(output_of("nm -u hello.o"), " zjms_context_new\n");
    ck_assert_str_eq(output_of("nm -u *.o | sed -n '/ _Z.*zjms/p'"), "");
}
