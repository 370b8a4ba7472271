/* The JSON lines of zjms-send and zjms-recv. */
#include "support/home.h"

#include <stdlib.h>
#include <string.h>

/* Each line is as zjms-recv prints it, from "priority" on. */
#define PLAIN "{\"priority\":4,\"persistent\":true,\"properties\":{}"
static const char every_kind[] = PLAIN
    "}\n" PLAIN ",\"text\":null}\n" PLAIN ",\"text\":\"\"}\n" PLAIN
    ",\"text\":\"\\\"\\\\\\n\\u0000 \xc3\xa9 \xf0\x9f\x98\x80\"}\n" PLAIN ",\"bytes\":\"\"}\n" PLAIN
    ",\"bytes\":\"AA==\"}\n" PLAIN ",\"bytes\":\"/+8=\"}\n" PLAIN ",\"object\":null}\n" PLAIN
    ",\"object\":\"\"}\n" PLAIN ",\"object\":\"rO0A\"}\n" PLAIN ",\"map\":{}}\n" PLAIN
    ",\"map\":{\"z\":null,\"a \\\"b\":true,\"int\":{\"int\":1},\"JMSXDeliveryCount\":7,\"[\":\"{\"}}\n" PLAIN
    ",\"stream\":[]}\n" PLAIN ",\"stream\":[{\"byte\":-128},{\"short\":32767},{\"char\":\"\xe2\x82\xac\"},{\"char\":"
    "55357},{\"char\":\"\\u0000\"},"
    "{\"bytes\":\"\"},\"\",null]}\n" PLAIN
    ",\"stream\":[9007199254740992,{\"long\":\"9007199254740993\"},{\"long\":\"-9223372036854775808\"}]}\n" PLAIN
    ",\"stream\":[0.1,4.9E-324,{\"double\":1.0},{\"double\":\"-0.0\"},{\"double\":\"NaN\"},{\"double\":\"-Infinity\"},"
    "{\"double\":1.0E18},{\"double\":\"1.2345678901234567E19\"}]}\n" PLAIN
    ",\"stream\":[{\"float\":0.1},{\"float\":1.4E-45},{\"float\":\"3.4028235E38\"},{\"float\":\"NaN\"}]}\n"
    "{\"priority\":4,\"persistent\":true,\"type\":\"\",\"correlation_id\":{\"bytes\":\"AP8=\"},\"properties\":{}}\n"
    "{\"priority\":0,\"persistent\":false,\"type\":\"t\",\"correlation_id\":\"c\",\"reply_to\":\"topic:r\","
    "\"properties\":"
    "{\"s\":\"x\",\"n\":null,\"b\":false,\"JMSXGroupSeq\":{\"int\":2},\"JMS_zjms_reason\":\"why\"},\"text\":\"all\"}\n";

static const char *drain_without_stamps(const char *queue)
{
    return output_of("zjms-recv %s --drain --json | sed 's/^{\"id\".*,\"delivery_count\":1,/{/'", queue);
}

TEST(any_message_survives_recv_json_into_send_json)
{
    test_home_start(NULL);
    test_write_file("messages", every_kind);

    output_of("zjms-send queue:a --json <messages");
    output_of("zjms-recv queue:a --drain --json | zjms-send queue:b --json");

    ck_assert_str_eq(drain_without_stamps("queue:b"), every_kind);
}

TEST(any_message_survives_jq)
{
    if (process_wait(process_run("command -v jq")) != 0)
        test_skip("jq is not installed");
    test_home_start(NULL);
    test_write_file("messages", every_kind);

    output_of("jq -c . messages | zjms-send queue:q --json");

    ck_assert_str_eq(drain_without_stamps("queue:q"), every_kind);
}

TEST(a_copy_keeps_what_is_left_of_its_lifetime)
{
    test_home_start(NULL);
    output_of("zjms-send queue:a --json '{\"ttl\":3600000}'");
    output_of("zjms-recv queue:a --count 1 --json | zjms-send queue:b --json");

    const char *ttl = strstr(output_of("zjms-recv queue:b --count 1 --json"), "\"ttl\":");
    ck_assert_ptr_nonnull(ttl);
    long left_ms = strtol(ttl + strlen("\"ttl\":"), NULL, 10);
    ck_assert(left_ms > 3000000 && left_ms <= 3600000);
}

TEST(flags_override_keys_and_a_key_lasts_for_its_line_alone)
{
    test_home_start(NULL);
    output_of("zjms-send queue:q --json --type flag -H a=flag"
              " '{\"priority\":9,\"type\":\"key\",\"properties\":{\"a\":1,\"b\":2}}' '{}'");
    output_of("zjms-send queue:q --json --priority 1 '{\"priority\":9}'");

    ck_assert_str_eq(drain_without_stamps("queue:q"),
                     "{\"priority\":9,\"persistent\":true,\"type\":\"flag\",\"properties\":{\"a\":\"flag\",\"b\":2}}\n"
                     "{\"priority\":4,\"persistent\":true,\"type\":\"flag\",\"properties\":{\"a\":\"flag\"}}\n"
                     "{\"priority\":1,\"persistent\":true,\"properties\":{}}\n");
}

TEST(a_byte_order_mark_crlf_and_blank_lines_are_accepted)
{
    test_home_start(NULL);
    test_write_file(
        "messages",
        "\xef\xbb\xbf{\"text\":\"a\"}\r\n\r\n \t\n  { \"text\": \"b\", \"type\": null } \r\n\n{\"text\":\"c\"}");

    output_of("zjms-send queue:q --json <messages");

    ck_assert_str_eq(output_of("zjms-recv queue:q --drain"), "a\nb\nc\n");
}

TEST(a_whole_number_may_be_written_with_a_point)
{
    test_home_start(NULL);
    output_of("zjms-send queue:q --json '{\"priority\":7.0,\"delay\":0.0,\"stream\":[{\"int\":1e3}]}'");

    ck_assert_str_eq(drain_without_stamps("queue:q"),
                     "{\"priority\":7,\"persistent\":true,\"properties\":{},\"stream\":[{\"int\":1000}]}\n");
}

static const struct {
    const char *line;
    const char *cause;
} bad_lines[] = {
    {"{\"text\":hello}", "bad JSON at column"},
    {"{", "one whole line"},
    {"{\"map\":{\"x\":NaN}}", "{\"double\":\"NaN\"}"},
    {"{} {}", "one whole line"},
    {"[{}]", "splits an array"},
    {"{\"text\":\"caf\xe9\"}", "must be UTF-8"},
    {"\xff\xfe{", "UTF-16"},
    {"{\"text\":\"a\",\"text\":\"b\"}", "duplicate"},
    {"{\"priorty\":1}", "did you mean \"priority\"?"},
    {"{\"customer\":1}", "unknown key \"customer\""},
    {"{\"text\":\"a\",\"map\":{}}", "one body"},
    {"{\"text\":5}", "\"text\": expected a string"},
    {"{\"bytes\":\"A*==\"}", "base64"},
    {"{\"bytes\":\"AAAAA\"}", "base64"},
    {"{\"bytes\":\"AA==AA==\"}", "base64"},
    {"{\"priority\":10}", "from 0 to 9"},
    {"{\"persistent\":\"no\"}", "true or false"},
    {"{\"ttl\":\"5s\"}", "milliseconds"},
    {"{\"delay\":-1}", "milliseconds"},
    {"{\"type\":\"a\\u0000b\"}", "u0000"},
    {"{\"reply_to\":\"nowhere\"}", "nowhere"},
    {"{\"map\":{\"a\":{\"b\":1}}}", "\"map\": \"a\": values do not nest"},
    {"{\"stream\":[1,[2]]}", "field 2: a value cannot be an array"},
    {"{\"stream\":[{\"int\":2147483648}]}", "2147483648"},
    {"{\"stream\":[{\"int\":1.5}]}", "whole number"},
    {"{\"stream\":[{\"float\":1e39}]}", "too large for a float"},
    {"{\"stream\":[{\"char\":\"ab\"}]}", "one character"},
    {"{\"properties\":{\"b\":{\"bytes\":\"AA==\"}}}", "\"properties\": \"b\""},
};

TEST_EACH(bad_json_gets_its_line_number_and_cause, COUNT_OF(bad_lines))
{
    test_write_file("messages", test_format("{}\n\n%s\n{}\n", bad_lines[_i].line));

    const char *errors = process_errors(assert_exit(process_run("zjms-send topic:t --json <messages"), 2));

    assert_contains(errors, "line 3: ");
    assert_contains(errors, bad_lines[_i].cause);
    assert_contains(errors, "1 message was accepted");
}

/* Lines are parsed ahead of their sends, a thousand or so at a time. */
TEST(a_failure_deep_in_the_input_names_its_line_and_all_before_it_are_sent)
{
    test_home_start(NULL);
    output_of("seq 2500 | sed 's/.*/{\"text\":\"&\"}/' >good; seq 2500 >texts");

    const char *errors = process_errors(
        assert_exit(process_run("{ cat good; echo; echo bad; cat good; } >in; zjms-send queue:q --json <in"), 2));
    assert_contains(errors, "line 2502: bad JSON");
    assert_contains(errors, "2500 messages were accepted");
    output_of("zjms-recv queue:q --drain | cmp - texts");

    errors = process_errors(assert_exit(process_run("{ cat good; printf '{\"text\":\"%%0500d\"}\\n' 0; echo bad; } >in;"
                                                    " ZJMS_MAX_MESSAGE_SIZE=400 zjms-send queue:q --json <in"),
                                        5));
    assert_contains(errors, "line 2501: ");
    output_of("zjms-recv queue:q --drain | cmp - texts");
}
