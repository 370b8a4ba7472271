/* zjms-send, as a script uses it. */
#include "support/home.h"

#include <string.h>

static size_t count_lines(const char *text)
{
    size_t count = 0;
    for (; *text; text++)
        count += *text == '\n';
    return count;
}

static const char *const tools[] = {"zjms-send", "zjms-recv", "zjms-shell"};

TEST_EACH(a_tool_has_help_with_an_example_and_a_version, COUNT_OF(tools))
{
    assert_contains(output_of("%s --help", tools[_i]), "\nExample");
    assert_contains(output_of("%s --version", tools[_i]), test_format("%s 1.", tools[_i]));
}

TEST_EACH(the_manual_has_every_option_that_help_has, COUNT_OF(tools))
{
    const char *page = quoted(test_source_path(test_format("man/%s.1", tools[_i])));
    ck_assert_str_eq(output_of("comm -23 <(%s --help | grep -oE -- '--[a-z][a-z-]*' | sort -u)"
                               " <(tr -d '\\\\' <%s | grep -oE -- '--[a-z][a-z-]*' | sort -u)",
                               tools[_i], page),
                     "");
}

static const struct {
    const char *arguments;
    const char *complaint;
} mistakes[] = {
    {"", "name a destination"},
    {"topic:t --priorty 3 x", "did you mean --priority?"},
    {"topic:t --priority 10 x", "from 0 to 9"},
    {"topic:t --ttl 5 x", "--ttl"},
    {"topic:t --ttl", "--ttl needs a value"},
    {"topic:t --json=yes", "--json takes no value"},
    {"topic:t -5", "put -- before"},
    {"topic:t -H qty x", "NAME=VALUE"},
    {"topic:t -H qty:integer=1 x", "not 'integer'"},
    {"topic:t -H qty:byte=300 x", "300"},
    {"topic:t -H urgent:bool=yes x", "true or false"},
    {"topic:t -H my-name=1 x", "my-name"},
    {"topic:t --file missing", "cannot open missing"},
    {"topic:t --file .", "Is a directory"},
    {"topic:t --file - x", "not both"},
    {"topic:t --request --transaction x", "--transaction"},
    {"topic:t -H JMSCorrelationID=abc x", "use --correlation-id"},
    {"topic:t -H jmspriority:int=9 x", "use --priority"},
    {"topic:t -H JMSMessageID=ID:1 x", "is a header"},
    {"topic:t -H JMSXDeliveryCount:int=3 x", "set by each delivery"},
    {"topic:t -H JMSXUserID=me x", "would never arrive"},
    {"topic:t -H _AMQ_LVQ_NAME=a x", "last_value_key"},
    {"topic:t -H AMQ_SCHEDULED_DELAY:long=1000 x", "use --delay"},
    {"topic:t -H JMSXGroupID:int=7 x", "only a string"},
    {"topic:t -H JMSXGroupId=a x", "those capitals"},
    {"topic:t --json '{\"properties\":{\"JMSType\":\"a\"}}'", "the JSON key \"type\""},
    {"topic:t --delay 2s --ttl 1s x", "could never be delivered"},
    {"topic:t --json '{\"delay\":1000,\"ttl\":1000}'", "could never be delivered"},
    {"topic:t --ttl 1s --json '{\"delay\":2000}'", "could never be delivered"},
    {"topic:t --request --delay 2s --timeout 1s x", "no reply could come"},
    {"topic:t x -", "- is standard input"},
    {"orders x", "orders"},
    {"'topic:a.*' x", "topic:a.*"},
};

TEST_EACH(a_mistake_exits_2_and_names_its_cause, COUNT_OF(mistakes))
{
    process_t *sender = assert_exit(process_run("zjms-send %s", mistakes[_i].arguments), 2);

    assert_contains(process_errors(sender), mistakes[_i].complaint);
    ck_assert_str_eq(process_output(sender), "");
}

TEST(a_queue_with_no_dispatcher_exits_4_and_says_how_to_start_one)
{
    process_t *sender = assert_exit(process_run("zjms-send queue:q hello --timeout 50ms"), 4);

    assert_contains(process_errors(sender), "zjms-dispatcher");
}

static const char *const waiters[] = {"zjms-send queue:q a", "zjms-recv queue:q --drain",
                                      "zjms-recv topic:t --durable d --subscribe-only"};

TEST_EACH(on_a_terminal_a_tool_says_that_it_waits_for_a_dispatcher_and_goes_on_once_there_is_one, COUNT_OF(waiters))
{
    process_t *terminal = process_start("ZJMS_CONNECT_TIMEOUT=forever script -qec '%s' /dev/null", waiters[_i]);
    process_await_output(terminal, "waiting for a dispatcher");

    test_home_start(NULL);

    assert_exit(terminal, 0);
}

TEST(a_lone_dash_is_standard_input_unless_it_follows_two)
{
    test_home_start(NULL);
    output_of("echo a | zjms-send queue:q - --priority 4; echo b | zjms-send queue:q -- -");

    ck_assert_str_eq(output_of("zjms-recv queue:q --drain"), "a\n-\n");
}

TEST(a_byte_order_mark_is_no_part_of_a_line)
{
    test_home_start(NULL);
    test_write_file("saved", "\ufeffone\r\ntwo\r\n");
    output_of("cat saved saved | zjms-send queue:q");

    ck_assert_str_eq(output_of("zjms-recv queue:q --drain"), "one\ntwo\none\ntwo\n");
}

static const char *const unreadable[][2] = {
    {"iconv -t UTF-16", "-f UTF-16 "}, {"iconv -t UTF-16LE", "-f UTF-16LE"}, {"iconv -t UTF-16BE", "-f UTF-16BE"},
    {"iconv -t UTF-32", "-f UTF-32"},  {"tr '\\n' '\\r'", "CR alone"},
};

TEST_EACH(lines_that_cannot_be_told_apart_are_refused_before_any_is_sent, COUNT_OF(unreadable))
{
    test_home_start(NULL);
    output_of("printf 'help\\nhelp\\n' | %s >saved", unreadable[_i][0]);

    assert_contains(process_errors(assert_exit(process_run("zjms-send queue:q <saved"), 2)), unreadable[_i][1]);
    assert_contains(process_errors(assert_exit(process_run("zjms-shell <saved"), 2)), unreadable[_i][1]);

    output_of("zjms-send queue:q --file saved; zjms-recv queue:q --drain --raw | cmp - saved");
}

TEST(no_file_is_made_for_a_dash_or_a_url)
{
    static const char *const commands[] = {"zjms-admin store backup", "zjms-admin store restore", "zjms-admin keygen",
                                           "zjms-admin factory create F", "zjms-recv topic:t --count 0 --ready-file"};
    test_home_start(NULL);
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        assert_contains(process_errors(assert_exit(process_run("%s -", commands[i]), 2)), "standard input or output");
        assert_contains(process_errors(assert_exit(process_run("%s s3://a/b", commands[i]), 2)), "is a URL");
    }
    output_of("test ! -e - && zjms-admin store backup ./- && test -s ./-");
}

TEST(a_line_ends_at_lf_crlf_or_the_end_and_may_be_empty)
{
    test_home_start(NULL);
    output_of("printf 'a\\r\\n\\nb\\rc\\nd\\r' | zjms-send queue:q");

    ck_assert_str_eq(output_of("zjms-recv queue:q --drain -0 | tr '\\0' '|'"), "a||b\rc|d\r|");
}

TEST(a_line_that_is_not_utf8_goes_as_bytes)
{
    test_home_start(NULL);
    output_of("printf 'caf\\xc3\\xa9\\ncaf\\xe9\\n' | zjms-send queue:q");

    const char *lines = output_of("zjms-recv queue:q --drain --json");
    assert_contains(lines, "\"text\":\"caf\xc3\xa9\"}\n");
    assert_contains(lines, "\"bytes\":\"Y2Fm6Q==\"}\n");
}

TEST(nul_separated_messages_keep_their_newlines)
{
    test_home_start(NULL);
    output_of("printf 'a\\r\\nb\\0c\\0' | zjms-send -0 queue:q");

    ck_assert_str_eq(output_of("zjms-recv queue:q --drain -0 | tr '\\0' '|'"), "a\r\nb|c|");
}

TEST(a_whole_file_is_one_message_even_when_empty)
{
    test_home_start(NULL);
    output_of(
        "head -c 3000000 /dev/urandom >blob; zjms-send queue:q --file blob; zjms-send queue:q --file - </dev/null");

    output_of("zjms-recv queue:q --count 1 --raw | cmp - blob");
    assert_contains(output_of("zjms-recv queue:q --count 1 --json"), "\"bytes\":\"\"}");
}

TEST(options_set_properties_headers_and_delivery_wherever_they_stand)
{
    test_home_start(NULL);
    output_of(
        "zjms-send -H a=b=c queue:q --priority 7 -H qty:int=12 --type order --correlation-id c1 --reply-to queue:r"
        " --non-persistent --ttl 1h -- -text");

    const char *line = output_of("zjms-recv queue:q --count 1 --json --selector 'qty > 10'");
    assert_contains(line, "\"priority\":7,\"persistent\":false,\"ttl\":3");
    assert_contains(line, "\"type\":\"order\",\"correlation_id\":\"c1\",\"reply_to\":\"queue:r\","
                          "\"properties\":{\"a\":\"b=c\",\"qty\":{\"int\":12}},\"text\":\"-text\"}");
}

TEST(a_delayed_message_is_overtaken)
{
    test_home_start(NULL);
    output_of("zjms-send queue:q --delay 1h later; zjms-send queue:q now");

    ck_assert_str_eq(output_of("zjms-recv queue:q --idle-timeout 0"), "now\n");
}

static const char *const ways[] = {"", "--non-persistent", "--transaction"};

TEST_EACH(printed_ids_are_those_of_the_messages_in_order, COUNT_OF(ways))
{
    test_home_start(NULL);
    output_of("seq 20000 | zjms-send queue:q --print-ids %s >ids", ways[_i]);

    output_of("zjms-recv queue:q --drain --json | cut -d'\"' -f4 | cmp - ids");
    ck_assert_uint_eq(count_lines(test_read_file("ids", NULL)), 20000);
}

TEST(an_id_is_printed_without_waiting_for_more_input)
{
    test_home_start(NULL);
    process_t *sender = process_start("zjms-send queue:q --print-ids");
    process_write(sender, "one\n");

    process_await_output(sender, "ID:");
    assert_exit(sender, 0);
}

TEST(a_full_queue_exits_5_and_says_how_many_were_accepted)
{
    test_home_start("queue.q.max_size = 64KiB\nqueue.q.when_full = refuse\n");
    process_t *sender = assert_exit(process_run("seq 100000 >lines; zjms-send queue:q --print-ids <lines"), 5);

    size_t stored = count_lines(output_of("zjms-recv queue:q --drain"));
    ck_assert_uint_gt(stored, 0);
    assert_contains(process_errors(sender), test_format(": %zu messages were accepted", stored));
    ck_assert_uint_eq(count_lines(process_output(sender)), stored);
}

TEST(an_endless_line_is_refused_at_the_size_limit)
{
    test_home_new("max_message_size = 1MiB\n");
    process_t *sender = assert_exit(process_run("zjms-send topic:t </dev/zero"), 5);

    assert_contains(process_errors(sender), "line 1: the message is larger than max_message_size");
}

/* NULL if a busy machine made the first message miss the timeout that is meant for the second. */
static process_t *start_impatient_sender(void)
{
    process_t *sender = process_start("zjms-send queue:q --print-ids --timeout 1s");
    process_write(sender, "one\n");
    WAIT_UNTIL(strstr(process_output(sender), "ID:") || !process_is_running(sender));
    if (process_is_running(sender))
        return sender;
    ck_assert_msg(process_wait(sender) == 4 || process_wait(sender) == 6, "%s", process_errors(sender));
    return NULL;
}

TEST(an_unanswered_send_exits_6)
{
    test_home_t *home = test_home_start(NULL);
    process_t *sender;
    WAIT_UNTIL((sender = start_impatient_sender()));

    process_pause(test_dispatcher(home));
    process_write(sender, "two\n");

    assert_contains(process_errors(assert_exit(sender, 6)), "1 message was accepted, and 1 more may have been");
    process_resume(test_dispatcher(home));
}

TEST(bad_input_rolls_a_transaction_back)
{
    test_home_start(NULL);
    process_t *sender = assert_exit(process_run("zjms-send queue:q --json --transaction --print-ids '{}' '{}' '{'"), 2);

    assert_contains(process_errors(sender), "0 messages were accepted");
    ck_assert_str_eq(process_output(sender), "");
    ck_assert_str_eq(output_of("zjms-recv queue:q --drain"), "");
}

TEST(an_interrupt_stops_the_sender_with_what_it_sent_safe)
{
    test_home_start(NULL);
    process_t *sender = process_start("zjms-send queue:q --print-ids");
    process_write(sender, "one\nhalf a li");
    process_await_output(sender, "ID:");

    process_signal(sender, SIGINT);

    assert_contains(process_errors(assert_exit(sender, 1)), "interrupted\nzjms-send: 1 message was accepted");
    ck_assert_str_eq(output_of("zjms-recv queue:q --drain"), "one\n");
}

TEST(an_interrupt_wakes_a_sender_that_waits_for_room)
{
    test_home_start("queue.q.max_size = 64KiB\n");
    process_t *sender = process_start("zjms-send queue:q --timeout forever < <(yes)");
    WAIT_UNTIL(*output_of("zjms-recv queue:q --browse --count 1"));

    process_signal(sender, SIGINT);

    assert_contains(process_errors(assert_exit(sender, 1)), "interrupted");
}

TEST(a_request_that_no_one_answers_exits_3)
{
    process_t *sender = assert_exit(process_run("zjms-send topic:nobody --request --timeout 50ms hello"), 3);

    assert_contains(process_errors(sender), "no reply within 50ms");
    sender = assert_exit(process_run("seq 6 | zjms-send topic:r --request --in-flight 4 --timeout 50ms"), 3);
    assert_contains(process_errors(sender), "request 1: no reply came from topic:r");
}

TEST(a_request_that_requires_a_consumer_exits_5_and_sends_nothing)
{
    test_home_start(NULL);

    process_t *sender = assert_exit(process_run("zjms-send queue:q --request --require-consumer a"), 5);

    assert_contains(process_errors(sender), "nobody is consuming from queue:q");
    ck_assert_str_eq(output_of("zjms-recv queue:q --drain"), "");
}

TEST(replies_to_requests_in_flight_are_printed_in_the_order_of_the_requests)
{
    test_home_start(NULL);
    /* The first is answered last. */
    process_start("zjms-recv queue:q --reply --retry-delay 20ms --exec"
                  " 'n=$(cat); test $n != 1 || test -e done4 && touch done$n && echo re$n'");

    ck_assert_str_eq(output_of("seq 6 | zjms-send queue:q --request --in-flight 4"), "re1\nre2\nre3\nre4\nre5\nre6\n");
}

TEST(a_file_goes_as_text_without_its_byte_order_mark_or_is_refused_with_the_cause)
{
    test_home_start(NULL);
    test_write_file("good", "\xef\xbb\xbfn\xc3\xa9\r\nb\n");
    test_write_file("latin", "a\nn\xe9\n");
    test_write_bytes("wide", "a\0b\0", 4);

    output_of("zjms-send queue:q --file good --text");
    assert_contains(process_errors(assert_exit(process_run("zjms-send queue:q --file latin --text"), 2)),
                    "latin: the byte 0xe9 at offset 3, on line 2, is not UTF-8");
    assert_contains(process_errors(assert_exit(process_run("zjms-send queue:q --file wide --text"), 2)), "UTF-16");

    const char *received = output_of("zjms-recv queue:q --drain --json");
    ck_assert_str_eq(strstr(received, "\"text\""), "\"text\":\"n\xc3\xa9\\r\\nb\\n\"}\n");
}

TEST(an_interrupt_wakes_a_sender_that_waits_for_a_reply)
{
    test_home_start(NULL);
    process_t *sender = process_start("zjms-send queue:q --request hello");
    ck_assert_str_eq(output_of("zjms-recv queue:q --count 1"), "hello\n");

    process_signal(sender, SIGINT);

    assert_contains(process_errors(assert_exit(sender, 1)), "interrupted");
}

TEST(a_long_send_shows_its_progress_on_a_terminal)
{
    process_t *terminal = process_start("TERM=xterm script -qec 'yes | zjms-send topic:t' /dev/null");

    process_await_output(terminal, " a second");
    process_write(terminal, "\003");
    process_await_output(terminal, "messages were accepted");
    assert_contains(process_output(terminal), "\033[Ksent ");
}
