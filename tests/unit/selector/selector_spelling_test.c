/* Which selectors count as the same one. */
#include "base/numbers.h"
#include "unit/sample.h"
#include "unit/seeded.h"

static selector_t *compiled(const char *text)
{
    selector_t *selector;
    assert_quietly(selector_compile(slice_of(text), &selector) == ZJMS_OK, "%s: %s", text, zjms_error_detail());
    return selector;
}

static bool are_same(const char *a, const char *b)
{
    selector_t *first = compiled(a), *second = compiled(b);
    bool is_same;
    assert_quietly(selector_compare(first, second, &is_same) == ZJMS_OK, "%s", zjms_error_detail());
    selector_destroy(&first);
    selector_destroy(&second);
    return is_same;
}

TEST(selectors_that_differ_only_in_spelling_are_the_same)
{
    static const char *const pairs[][2] = {
        {"q>1", " q  >\t1\r\n"},
        {"q>1", "((q) > (1))"},
        {"q>1", "1 < q"},
        {"q>16", "q > 0x10L"},
        {"q>8", "q > +010"},
        {"q>1", "q > 1.0"},
        {"q>1.5", "q > 15e-1D"},
        {"q > -1", "q > - 1"},
        {"a = 1 and not b or c is null", "c IS NULL OR (NOT b AND a = 1)"},
        {"a AND (b AND c)", "(c AND b) AND a AND a"},
        {"NOT (a = 1 OR b = 2)", "NOT a = 1 AND NOT NOT NOT b = 2"},
        {"a IS NOT NULL", "NOT (a IS NULL)"},
        {"a IN ('x', 'y')", "a in ('y','x','y')"},
        {"a IN ('x', 'y') OR b", "a = 'y' OR b OR 'x' = a"},
        {"a NOT IN ('x')", "a <> 'x'"},
        {"a BETWEEN 1 AND 5 AND b", "b AND a >= 1 AND a <= 5"},
        {"a LIKE 'x!%%' ESCAPE '!'", "a like 'x\\%%' escape '\\'"},
        {"a + b * 2 = 3", "3 = (2 * b) + a"},
        {"a - b - c = 0", "(a - b) - c = 0"},
        {"urgent", "urgent = true"},
        {"", "  "},
        {"", "TRUE"},
    };
    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        ck_assert_msg(are_same(pairs[i][0], pairs[i][1]), "%s differs from %s", pairs[i][0], pairs[i][1]);
}

TEST(selectors_that_can_match_different_messages_differ)
{
    static const char *const pairs[][2] = {
        {"q > 1", "q >= 1"},
        {"q > 1", "Q > 1"},
        {"q > 1", "1 > q"},
        {"q > 1", ""},
        {"q = 1", "q = '1'"},
        {"q = 1", "q = TRUE"},
        {"q = 10", "q = 010"},
        {"q = 0.1", "q = 0.1f"},
        {"q / 2 = 1", "q / 2.0 = 1"},
        {"q = 16777217", "q = 16777217.0"},
        {"a = 'x y'", "a = 'x  y'"},
        {"a = 'x'", "a = 'X'"},
        {"a = b", "a = 'b'"},
        {"NOT a = 1", "a <> 1"},
        {"NOT a LIKE 'x'", "a NOT LIKE 'x'"},
        {"a LIKE 'x%'", "a LIKE 'x!%' ESCAPE '!'"},
        {"a AND b OR c", "a AND (b OR c)"},
        {"a - (b - c) = 0", "a - b - c = 0"},
    };
    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        ck_assert_msg(!are_same(pairs[i][0], pairs[i][1]), "%s is taken for %s", pairs[i][0], pairs[i][1]);
}

static const char *random_condition(int depth)
{
    static const char *const predicates[] = {"v",
                                             "v = TRUE",
                                             "v = FALSE",
                                             "v = 1",
                                             "v <> 1",
                                             "v >= 1.0",
                                             "v < 1",
                                             "v <= 2",
                                             "v > 2",
                                             "v = 'a'",
                                             "v <> 'a'",
                                             "v IN ('a')",
                                             "v NOT IN ('a', 'b')",
                                             "v IN ('a', 'b')",
                                             "v BETWEEN 1 AND 2",
                                             "v NOT BETWEEN 1 AND 2",
                                             "v IS NULL",
                                             "v IS NOT NULL",
                                             "v LIKE 'a'",
                                             "v NOT LIKE 'a'"};
    uint64_t form = depth == 0 ? 0 : below(6);
    if (form < 2)
        return predicates[below(COUNT_OF(predicates))];
    const char *first = random_condition(depth - 1);
    if (form < 4)
        return test_format(form == 2 ? "NOT (%s)" : "(%s) = FALSE", first);
    return test_format("(%s) %s (%s)", first, form == 4 ? "AND" : "OR", random_condition(depth - 1));
}

/* One bit for each of some values of v. */
static unsigned matches_of(const selector_t *selector)
{
    const zjms_value_t values[] = {zjms_null(), zjms_bool(true),  zjms_bool(false), zjms_int(0),      zjms_int(1),
                                   zjms_int(3), zjms_double(1.5), zjms_string("a"), zjms_string("b"), zjms_string("c")};
    unsigned bits = 0;
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        zjms_message_t *sent;
        zjms_message_new(&sent);
        zjms_message_set_property(sent, "v", values[i]);
        zjms_message_t *received = sample_receive(sent);
        selector_input_t input = sample_input(received);
        bits = 2 * bits + selector_matches(selector, &input);
        zjms_message_destroy(&sent);
        zjms_message_destroy(&received);
    }
    return bits;
}

TEST_EACH(random_selectors_that_are_called_the_same_match_the_same_messages, SEEDS)
{
    enum { COUNT = 120 };
    seed_with(_i);
    const char *texts[COUNT];
    unsigned matches[COUNT], respelt = 0;
    for (size_t i = 0; i < COUNT; i++) {
        selector_t *selector = compiled(texts[i] = random_condition(2));
        matches[i] = matches_of(selector);
        selector_destroy(&selector);
        for (size_t j = 0; j < i; j++) {
            bool is_same = are_same(texts[i], texts[j]);
            assert_quietly(!is_same || matches[i] == matches[j], "%s is taken for %s", texts[i], texts[j]);
            respelt += is_same && strcmp(texts[i], texts[j]) != 0;
        }
    }
    ck_assert_uint_gt(respelt, 0);
}
