#include "base/name.h"
#include "base/numbers.h"
#include "support/test.h"

static const struct {
    const char *pattern;
    const char *destination;
    bool matches;
} wildcard_cases[] = {
    {"topic:a.b", "topic:a.b", true},    {"topic:a.*", "topic:a.b", true},   {"topic:a.*", "topic:a", false},
    {"topic:a.*", "topic:a.b.c", false}, {"topic:a.>", "topic:a.b.c", true}, {"topic:a.>", "topic:a", false},
    {"topic:>", "queue:a", false},       {"topic:a*", "topic:ab", false},    {"topic:>", "topic:$tmp.1.2.3", false},
};

TEST_EACH(wildcards_stand_for_whole_words, COUNT_OF(wildcard_cases))
{
    ck_assert_int_eq(name_matches(slice_of(wildcard_cases[_i].pattern), slice_of(wildcard_cases[_i].destination)),
                     wildcard_cases[_i].matches);
}

TEST(a_bad_name_is_refused)
{
    assert_ok(name_check(slice_of("topic:a.>"), true));
    assert_err(name_check(slice_of("topic:a.>"), false), ZJMS_EDESTINATION);
    assert_err(name_check(slice_of("topic:>.a"), true), ZJMS_EDESTINATION);
    assert_err(name_check(slice_of("queue:*"), true), ZJMS_EDESTINATION);
    assert_err(name_check(slice_of("queue:"), false), ZJMS_EDESTINATION);
    assert_err(name_check(slice_of("queue:a\nb"), false), ZJMS_EDESTINATION);
    assert_err(name_check(slice_of("orders"), false), ZJMS_EDESTINATION);
}

TEST(a_temporary_name_gives_back_its_host_and_connection)
{
    uid128_t host, connection, parsed_host, parsed_connection;
    char text[NAME_BUFFER_SIZE];
    assert_ok(uid_random(&host));
    assert_ok(uid_random(&connection));
    name_format_temporary(text, true, host, connection, 7);
    ck_assert(name_parse_temporary(slice_of(text), &parsed_host, &parsed_connection));
    ck_assert(uid_equals(host, parsed_host) && uid_equals(connection, parsed_connection));
}
