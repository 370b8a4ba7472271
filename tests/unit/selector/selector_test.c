/* What zjms-selector(7) adds to the specification: choices, errors, limits and explanations. */
#include "base/numbers.h"
#include "unit/sample.h"

static selector_input_t order(void)
{
    const struct {
        const char *name;
        zjms_value_t value;
    } properties[] = {{"i", zjms_int(7)},
                      {"j", zjms_int(2)},
                      {"imax", zjms_int(INT32_MAX)},
                      {"z", zjms_long(0)},
                      {"max", zjms_long(INT64_MAX)},
                      {"min", zjms_long(INT64_MIN)},
                      {"d", zjms_double(2.5)},
                      {"tenth", zjms_float(0.1F)},
                      {"rush", zjms_bool(true)},
                      {"region", zjms_string("EMEA")},
                      {"qty", zjms_string("12")},
                      {"bang", zjms_string("a!b")},
                      {"pct", zjms_string("100%")},
                      {"emoji", zjms_string("a😀b")},
                      {"lines", zjms_string("a\nb\x1b")},
                      {"nothing", zjms_null()}};
    zjms_message_t *message;
    assert_ok(zjms_message_new(&message));
    for (size_t i = 0; i < COUNT_OF(properties); i++)
        assert_ok(zjms_message_set_property(message, properties[i].name, properties[i].value));
    assert_ok(zjms_message_set_correlation_id_bytes(message, "abc", 3));
    return sample_input(OWN(sample_receive(OWN(message))));
}

static bool matches(const char *text, selector_input_t input)
{
    selector_t *selector;
    assert_ok(selector_compile(slice_of(text), &selector));
    bool result = selector_matches(selector, &input);
    selector_destroy(&selector);
    return result;
}

static void assert_truth(const char *text, const char *wanted)
{
    selector_input_t input = order();
    const char *truth = matches(text, input)                            ? "true"
                        : matches(test_format("NOT (%s)", text), input) ? "false"
                                                                        : "unknown";
    ck_assert_msg(strcmp(truth, wanted) == 0, "%s is %s, not %s", text, truth, wanted);
}

TEST(unclear_selectors_have_the_documented_truth)
{
    static const char *const true_ones[] = {"i>=7AND(rush)",
                                            "tenth = 0.1F",
                                            "i = 7d",
                                            "imax + j < 0",
                                            "imax + 1 > 0",
                                            "max + 1 = min",
                                            "min / -1 = min",
                                            "-0.0 = 0.0",
                                            "d / z > 1",
                                            "z / 0.0 <> z / 0.0",
                                            "0xFFFFFFF9 > 0",
                                            "0xFFFFFFFFFFFFFFFF = -1",
                                            "0x1p3 = 8",
                                            "i - -2 = 9",
                                            "(i = 7) = TRUE",
                                            "(region) LIKE 'E%'",
                                            "bang LIKE 'a!!b' ESCAPE '!'",
                                            "pct LIKE '100%%' ESCAPE '%'",
                                            "pct LIKE '100é%' ESCAPE 'é'",
                                            "emoji LIKE 'a_b'",
                                            "nothing IS NULL",
                                            "JMSCorrelationID IS NOT NULL",
                                            "JMSXDeliveryCount = 1",
                                            "JMSMessageID = 'ID:000000000000000000000000000000ab-107'"};
    static const char *const false_ones[] = {
        "TRUE = 0",       "JMSPriority = '4'", "JMSDeliveryMode = 2",      "region >= qty",
        "region < qty",   "i LIKE '7'",        "i NOT LIKE '9%'",          "i IN ('7')",
        "i NOT IN ('9')", "emoji LIKE 'a__b'", "JMSCorrelationID = 'abc'", "qty NOT BETWEEN 1 AND 2"};
    static const char *const unknown_ones[] = {"i / z = 0", "qty + 1 = 13", "-qty = -12", "i", "region", "nothing = 1"};
    for (size_t i = 0; i < COUNT_OF(true_ones); i++)
        assert_truth(true_ones[i], "true");
    for (size_t i = 0; i < COUNT_OF(false_ones); i++)
        assert_truth(false_ones[i], "false");
    for (size_t i = 0; i < COUNT_OF(unknown_ones); i++)
        assert_truth(unknown_ones[i], "unknown");
}

TEST(a_blank_selector_is_none)
{
    selector_t *selector;
    assert_ok(selector_compile(slice_of(" \t\r\n"), &selector));
    ck_assert_ptr_null(selector);
}

TEST(an_error_gives_its_position_and_what_was_expected)
{
    static const char *const cases[][2] = {
        {"qty >", "position 6: expected a name, a number, a string, TRUE, FALSE or (, but the selector ends"},
        {"größe = 1 2", "position 11: expected an operator or the end, but found 2"},
        {"(a = 1", "position 7: expected an operator or )"},
        {"a = 'x", "position 5: expected a closing '"},
        {"a != 1", "position 3: expected <> for 'not equal', but found !="},
        {"a = \"x\"", "position 5: expected a string in single quotes"},
        {"a = 1 --b", "position 7: expected no comment"},
        {"a = NULL", "position 5: expected a value (to test for null, write IS NULL)"},
        {"a > 'A'", "position 5: expected a number, but found 'A'"},
        {"a > FALSE", "position 5: expected a number"},
        {"a BETWEEN 'A' AND 'Z'", "position 11: expected a number"},
        {"a AND b + 1", "position 7: expected a condition, but found b + 1"},
        {"12", "position 1: expected a condition"},
        {"1 < a < 9", "position 7: expected AND or OR between two comparisons"},
        {"a IN ('x', 2)", "position 12: expected a string in single quotes, but found 2"},
        {"a NOT NULL", "position 7: expected BETWEEN, IN or LIKE"},
        {"a = 9223372036854775808", "position 5: expected a number in the range of a long"},
        {"a = -9223372036854775809", "position 6: expected a number in the range of a long"},
        {"a = 0x10000000000000000", "position 5: expected a number in the range of a long"},
        {"a < 1e999", "position 5: expected a number in the range of a double"},
        {"a = 08", "position 5: expected octal digits"},
        {"a = 0b11", "position 6: expected an operator or the end"},
        {"a = 5_000", "position 6: expected an operator or the end"},
        {"a =\u00a01", "position 4: expected a plain space"},
        {"a = \u2018b\u2019", "position 5: expected a straight quote"},
        {"a LIKE 'a!bc' ESCAPE '!'", "position 8: expected %, _ or the escape character"},
        {"a LIKE 'abc!' ESCAPE '!'", "position 8: expected %, _ or the escape character"},
        {"a LIKE 'a' ESCAPE ''", "position 19: expected one character"},
        {"JMSExpiration = 0", "position 1: expected a property or one of the headers"},
        {"a = '\xff'", "position 6: expected UTF-8"},
        {"a \x1b", "position 3: expected an operator or the end, but found ?"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        selector_t *selector;
        assert_err(selector_compile(slice_of(cases[i][0]), &selector), ZJMS_ESELECTOR);
        ck_assert_ptr_null(selector);
        assert_contains(zjms_error_detail(), cases[i][1]);
    }
}

static const char *repeated(const char *piece, size_t count)
{
    buffer_t text = {0};
    for (size_t i = 0; i < count; i++)
        buffer_append(&text, piece, strlen(piece));
    const char *result = test_format("%.*s", SLICE_ARGS(buffer_slice(&text)));
    buffer_free(&text);
    return result;
}

static void assert_too_large(const char *text)
{
    selector_t *selector;
    assert_err(selector_compile(slice_of(text), &selector), ZJMS_ETOOLARGE);
}

TEST(nesting_stops_at_200_levels)
{
    ck_assert(matches(test_format("%si = 7%s", repeated("(", 200), repeated(")", 200)), order()));
    ck_assert(matches(test_format("%srush", repeated("NOT ", 200)), order()));
    assert_too_large(test_format("%si = 7%s", repeated("(", 201), repeated(")", 201)));
    assert_too_large(test_format("%srush", repeated("NOT ", 201)));
    assert_too_large(test_format("%si = 7", repeated("- ", 30000)));
    assert_too_large(repeated("(", 60000));
}

TEST(a_selector_may_have_64_kib_of_chains)
{
    ck_assert(matches(test_format("%srush", repeated("u OR ", 13000)), order()));
    ck_assert(matches(test_format("%srush", repeated("i=7 AND ", 8000)), order()));
    ck_assert(matches(test_format("%s0 = 64000", repeated("j+", 32000)), order()));
    ck_assert(matches(test_format("region IN (%s'EMEA')", repeated("'x',", 16000)), order()));
    ck_assert(matches(test_format("rush%s", repeated(" ", 64 * KIB - 4)), order()));
    assert_too_large(test_format("rush%s", repeated(" ", 64 * KIB - 3)));
}

TEST(like_ends_on_a_pattern_that_backtracking_would_never_finish)
{
    zjms_message_t *message;
    assert_ok(zjms_message_new(&message));
    assert_ok(zjms_message_set_property(message, "s", zjms_string(repeated("a", 20000))));
    selector_input_t input = sample_input(OWN(sample_receive(OWN(message))));
    ck_assert(!matches(test_format("s LIKE '%sb'", repeated("%a", 1000)), input));
    ck_assert(!matches(test_format("s LIKE '%s%%b%%'", repeated("%_a", 1000)), input));
    ck_assert(matches(test_format("s LIKE '%s'", repeated("%_a", 1000)), input));
}

/* Matched one place and one pattern at a time, these take billions of steps. */
TEST(like_ends_on_the_largest_selectors_and_values)
{
    zjms_message_t *message;
    assert_ok(zjms_message_new(&message));
    assert_ok(zjms_message_set_property(message, "s", zjms_string(test_format("b%s", repeated("a", 500000)))));
    selector_input_t input = sample_input(OWN(sample_receive(OWN(message))));
    ck_assert(!matches(test_format("s LIKE '%%%sb%%'", repeated("a_", 15000)), input));
    ck_assert(matches(test_format("%s s LIKE '%%b_a%%'", repeated("s LIKE '%a_b%' OR ", 3000)), input));
}

TEST(many_names_are_found_among_many_properties)
{
    zjms_message_t *message;
    assert_ok(zjms_message_new(&message));
    buffer_t selector = {0};
    for (int i = 0; i < 500; i++) {
        assert_ok(zjms_message_set_property(message, test_format("p%d", i), zjms_int(i)));
        buffer_printf(&selector, "p%d = %d AND q%d IS NULL AND ", 499 - i, 499 - i, i);
    }
    selector_input_t input = sample_input(OWN(sample_receive(OWN(message))));
    ck_assert(matches(test_format("%.*sp9 = 9", SLICE_ARGS(buffer_slice(&selector))), input));
    ck_assert(!matches(test_format("%.*sp9 = 8", SLICE_ARGS(buffer_slice(&selector))), input));
    buffer_free(&selector);
}

TEST(an_explanation_names_the_conditions_in_the_way_and_what_they_saw)
{
    static const char *const cases[][2] = {
        {"qty > 10", "qty > 10 is false: qty is the string '12'"},
        {"rush AND i + j > i * d AND z = 1",
         "i + j > i * d is false: i is the int 7, j is the int 2, d is the double 2.5"},
        {"u = 1 OR NOT (rush)", "u = 1 is unknown: u is not set; NOT (rush) is false: rush is the bool true"},
        {"lines =\n''", "lines = '' is false: lines is the string 'a b?'"},
        {"JMSCorrelationID = 'a'", "JMSCorrelationID = 'a' is false: JMSCorrelationID is a byte array"},
        {"1=2 OR 1=3 OR 1=4 OR 1=5 OR 1=6 OR 1=7",
         "1=2 is false; 1=3 is false; 1=4 is false; 1=5 is false; and 2 more"}};
    selector_input_t input = order();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        selector_t *selector;
        buffer_t out = {0};
        assert_ok(selector_compile(slice_of(cases[i][0]), &selector));
        selector_explain(selector, &input, &out);
        ck_assert_str_eq(out.data, cases[i][1]);
        buffer_free(&out);
        selector_destroy(&selector);
    }
}

TEST(only_a_required_equality_with_a_literal_gives_a_key)
{
    static const char *const cases[][2] = {
        {"i = 7", "i"},    {"7.0 = i", "i"},      {"d > 1 AND (rush AND region = 'EMEA')", "region"},
        {"z = -0.0", "z"}, {"i = 7 OR rush", ""}, {"NOT i = 8", ""},
        {"i <> 8", ""},    {"i = j", ""},         {"i + 0 = 7", ""}};
    selector_input_t input = order();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        selector_t *selector;
        slice_t identifier = {0};
        uint64_t key = 0;
        assert_ok(selector_compile(slice_of(cases[i][0]), &selector));
        bool keyed = selector_key(selector, &identifier, &key);
        ck_assert_msg(slice_is(identifier, cases[i][1]), "%s", cases[i][0]);
        ck_assert(!keyed || key == selector_key_of(identifier, &input));
        ck_assert(!keyed || key != selector_key_of(slice_of("j"), &input));
        selector_destroy(&selector);
    }
}
