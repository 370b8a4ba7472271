/* Bounds against the evaluator, whose matches they must never rule out. */
#include <float.h>
#include <inttypes.h>
#include <math.h>

#include "base/numbers.h"
#include "selector/bounds.h"
#include "unit/sample.h"
#include "unit/seeded.h"

typedef struct {
    selector_t *selector;
    bounds_t bounds;
} compiled_t;

static compiled_t compile(const char *text)
{
    compiled_t self;
    assert_quietly(selector_compile(slice_of(text), &self.selector) == ZJMS_OK, "%s: %s", text, zjms_error_detail());
    self.bounds = bounds_of(self.selector);
    return self;
}

static void discard(compiled_t *self)
{
    bounds_free(&self->bounds);
    selector_destroy(&self->selector);
}

typedef struct {
    bool matches;
    bool is_within;
} verdict_t;

static verdict_t judge(const compiled_t *self, zjms_value_t v, zjms_value_t w)
{
    zjms_message_t *sent;
    zjms_message_new(&sent);
    zjms_message_set_property(sent, "v", v);
    zjms_message_set_property(sent, "w", w);
    zjms_message_t *received = sample_receive(sent);
    selector_input_t input = sample_input(received);
    verdict_t verdict = {selector_matches(self->selector, &input), true};
    for (const bound_t *bound = self->bounds.of; bound < self->bounds.of + self->bounds.count; bound++)
        verdict.is_within &= ranges_contain(&bound->keys, sort_key_of(bound->identifier, &input));
    zjms_message_destroy(&received);
    zjms_message_destroy(&sent);
    return verdict;
}

/* Literals and values lie close together, near where one type or another stops being exact. */
static int64_t any_centre(void)
{
    static const int64_t centres[] = {0, 0, 100, 1 << 24, INT32_MAX, INT64_C(1) << 53, INT64_MAX, 1800000000000};
    int64_t centre = below(4) == 0 ? any_integer() : PICK(centres);
    return below(3) == 0 ? ~centre : centre;
}

static int64_t near(int64_t centre)
{
    uint64_t step = below(4) == 0 ? (uint64_t)llabs(centre / (1 << 25)) : below(4) == 0 ? 300 : 1;
    return (int64_t)((uint64_t)centre + (below(7) - UINT64_C(3)) * step);
}

static zjms_value_t any_value(int64_t centre)
{
    static const double odd[] = {NAN, -NAN, INFINITY, -INFINITY, -0.0, DBL_MIN, -DBL_MIN, 1e300, -1e300, FLT_MAX};
    static const double fractions[] = {0, 0, 0.5, 0.1, -0.1};
    static const char *const texts[] = {"a", "b", "", "1"};
    int64_t number = near(centre);
    double real = below(8) == 0 ? PICK(odd) : (double)number + PICK(fractions);
    switch (below(12)) {
    case 0:
        return zjms_null();
    case 1:
        return zjms_bool(below(2));
    case 2:
        return zjms_string(PICK(texts));
    case 3:
        return below(2) ? zjms_byte((int8_t)number) : zjms_short((int16_t)number);
    case 4:
        return zjms_int((int32_t)number);
    case 5 ... 6:
        return zjms_float(fabs(real) == 1e300 ? 1e-45F : (float)real);
    case 7 ... 8:
        return zjms_double(real);
    default:
        return zjms_long(number);
    }
}

static void write_number(buffer_t *out, int64_t centre)
{
    static const char *const endings[] = {"", "", "", ".0", ".5", ".1", "F", ".1F", " + 1", " * 1.0", " / 0", " / 0.0"};
    static const char *const odd[] = {"-0.0", "1e300", "-1e300", "1e-300", "3.4e38F", "1F / 0", "w", "-(1)"};
    if (below(12) == 0)
        buffer_printf(out, "%s", PICK(odd));
    else
        buffer_printf(out, "%" PRId64 "%s", near(centre), PICK(endings));
}

static void write_condition(buffer_t *out, int64_t centre, int depth)
{
    static const char *const operators[] = {" = ", " < ", " <= ", " > ", " >= ", " <> "};
    static const char *const others[] = {" IN ('a', '')", " NOT IN ('a')", " = 'b'", " = FALSE", "", " IS NULL"};
    const char *name = below(5) == 0 ? "w" : "v";
    size_t choice = below(depth > 0 ? 12 : 6);
    buffer_printf(out, below(12) == 0 ? "NOT (" : "(");
    if (choice < 2) {
        buffer_printf(out, "%s%s", name, PICK(operators));
        write_number(out, centre);
    } else if (choice < 4) {
        write_number(out, centre);
        buffer_printf(out, "%s%s", PICK(operators), name);
    } else if (choice == 4) {
        buffer_printf(out, "%s %sBETWEEN ", name, below(3) ? "" : "NOT ");
        write_number(out, centre);
        buffer_printf(out, " AND ");
        write_number(out, centre);
    } else if (choice == 5) {
        buffer_printf(out, "%s%s", name, PICK(others));
    } else {
        for (size_t left = 2 + below(2); left > 0; left--) {
            write_condition(out, centre, depth - 1);
            buffer_printf(out, "%s", left == 1 ? "" : choice % 2 ? " AND " : " OR ");
        }
    }
    buffer_printf(out, ")");
}

TEST_EACH(every_match_of_a_random_selector_is_within_its_bounds, SEEDS)
{
    seed_with(_i);
    buffer_t text = {0};
    unsigned bounded_matches = 0, ruled_out = 0;
    for (int round = 0; round < 1000; round++) {
        int64_t centre = any_centre();
        buffer_clear(&text);
        write_condition(&text, centre, 2);
        compiled_t compiled = compile(text.data);
        for (int i = 0; i < 30 && compiled.bounds.count > 0; i++) {
            zjms_value_t v = any_value(centre);
            verdict_t verdict = judge(&compiled, v, any_value(centre));
            assert_quietly(!verdict.matches || verdict.is_within, "%s, where v has type %d: %" PRId64 " or %.17g",
                           text.data, v.type, v.integer, v.real);
            bounded_matches += verdict.matches;
            ruled_out += !verdict.is_within;
        }
        discard(&compiled);
    }
    ck_assert_uint_gt(bounded_matches, 1000);
    ck_assert_uint_gt(ruled_out, 1000);
    buffer_free(&text);
}

TEST(a_range_is_bounded_exactly_however_it_is_written)
{
    static const char *const texts[] = {"v BETWEEN 10 AND 19",
                                        "v >= 10 AND v < 20",
                                        "v < 20 AND v >= 10",
                                        "10 <= v AND 20 > v",
                                        "v > 9.5 AND v <= 19.5F",
                                        "v >= 1 * 10 AND v < 2 * 10",
                                        "v > -3",
                                        "v <= 12",
                                        "v NOT BETWEEN 0 AND 7",
                                        "w LIKE 'a%' AND (v > 9 AND w <> 'b') AND v < 20",
                                        "v = 3 OR v = 5 OR v BETWEEN 7 AND 9",
                                        "(v < 2 AND w = 'a') OR (v > 20 AND v < 25)"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        compiled_t compiled = compile(texts[i]);
        for (int n = -5; n < 30; n++) {
            const zjms_value_t values[] = {zjms_int(n),      zjms_float((float)n + 0.5F),
                                           zjms_double(n),   zjms_null(),
                                           zjms_double(NAN), zjms_string("12")};
            for (size_t j = 0; j < COUNT_OF(values); j++) {
                verdict_t verdict = judge(&compiled, values[j], zjms_string("a"));
                assert_quietly(verdict.matches == verdict.is_within, "%s with value %zu of %d", texts[i], j, n);
            }
        }
        discard(&compiled);
    }
}

TEST(selectors_exclude_each_other_only_if_no_message_matches_both)
{
    static const struct {
        const char *a, *b;
        bool excludes;
    } cases[] = {{"v >= 0 AND v < 10", "v >= 10 AND v < 20", true},
                 {"v < 0.1", "v >= 0.1", true},
                 {"v BETWEEN 0 AND 10", "v BETWEEN 10 AND 20", false},
                 {"v >= 1800000000000 AND v < 1800000000001", "v >= 1800000000001", true},
                 {"v <= 1800000000000", "v >= 1800000000001", false}, /* a float matches both */
                 {"v IN ('a', 'b')", "v IN ('c', 'd')", true},
                 {"v IN ('a', 'b')", "v = 'b'", false},
                 {"w > 0 AND v = 1", "w > 0 AND v = 2", true},
                 {"v", "v = FALSE", true},
                 {"v < 0", "w > 0", false},
                 {"v < 0", "NOT v < 0", false}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        compiled_t a = compile(cases[i].a), b = compile(cases[i].b);
        ck_assert_msg(a.bounds.count > 0 && bound_excludes(a.bounds.of, &b.bounds) == cases[i].excludes, "%s and %s",
                      cases[i].a, cases[i].b);
        discard(&a);
        discard(&b);
    }
}

TEST(a_delivery_count_and_a_very_long_list_have_no_bound)
{
    buffer_t list = {0};
    buffer_printf(&list, "v IN ('x'");
    for (int i = 0; i < BOUND_RANGES_MOST; i++)
        buffer_printf(&list, ", '%d'", i);
    buffer_printf(&list, ")");
    const char *texts[] = {"JMSXDeliveryCount = 1", list.data};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        compiled_t compiled = compile(texts[i]);
        ck_assert_uint_eq(compiled.bounds.count, 0);
        discard(&compiled);
    }
    buffer_free(&list);
}
