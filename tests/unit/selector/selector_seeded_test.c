/* Random selectors against models that are too simple to be wrong. */
#include <inttypes.h>

#include "base/numbers.h"
#include "selector/like.h"
#include "unit/sample.h"
#include "unit/seeded.h"

enum { ROUNDS = 2000, NO = 0, MAYBE = 1, YES = 2 };

static zjms_message_t *received_with(zjms_value_t v)
{
    zjms_message_t *sent;
    zjms_message_new(&sent);
    zjms_message_set_property(sent, "v", v);
    zjms_message_t *received = sample_receive(sent);
    zjms_message_destroy(&sent);
    return received;
}

/* Also checks that a key never rules a match out. */
static bool matches(const buffer_t *text, zjms_value_t v)
{
    selector_t *selector;
    assert_quietly(selector_compile(buffer_slice(text), &selector) == ZJMS_OK, "%s: %s", text->data,
                   zjms_error_detail());
    zjms_message_t *message = received_with(v);
    selector_input_t input = sample_input(message);
    bool result = selector_matches(selector, &input);
    slice_t identifier;
    uint64_t key;
    if (result && selector_key(selector, &identifier, &key))
        assert_quietly(key == selector_key_of(identifier, &input), "%s matches under another key", text->data);
    zjms_message_destroy(&message);
    selector_destroy(&selector);
    return result;
}

/* Each writes an expression with no more parentheses than precedence needs, and returns its value when v is 3. */
static int write_or(buffer_t *out, int depth);
static int64_t write_sum(buffer_t *out, int depth);

static int64_t write_factor(buffer_t *out, int depth)
{
    if (depth > 0 && below(5) == 0) {
        buffer_printf(out, " -(");
        int64_t value = write_sum(out, depth - 1);
        buffer_printf(out, ")");
        return -value;
    }
    int64_t value = (int64_t)below(5);
    if (value == 3)
        buffer_printf(out, "v");
    else
        buffer_printf(out, "%" PRId64, value);
    return value;
}

static int64_t write_product(buffer_t *out, int depth)
{
    int64_t value = write_factor(out, depth);
    for (size_t more = below(3); more > 0; more--) {
        bool divide = below(2);
        buffer_printf(out, divide ? "/2" : "*");
        value = divide ? value / 2 : value * write_factor(out, 0);
    }
    return value;
}

static int64_t write_sum(buffer_t *out, int depth)
{
    int64_t value = write_product(out, depth);
    for (size_t more = below(3); more > 0; more--) {
        bool subtract = below(2);
        buffer_printf(out, subtract ? " - " : "+");
        value += (subtract ? -1 : 1) * write_product(out, depth);
    }
    return value;
}

static int write_not(buffer_t *out, int depth)
{
    size_t choice = below(depth > 0 ? 6 : 4);
    if (choice == 5) {
        buffer_printf(out, "NOT ");
        return YES - write_not(out, depth - 1);
    }
    if (choice == 4) {
        buffer_printf(out, "(");
        int truth = write_or(out, depth - 1);
        buffer_printf(out, ")");
        return truth;
    }
    static const char *const endings[] = {" = ", " < ", " >= ", " <> absent"};
    int64_t left = write_sum(out, 2);
    buffer_printf(out, "%s", endings[choice]);
    if (choice == 3)
        return MAYBE;
    int64_t right = write_sum(out, 2);
    return (choice == 0 ? left == right : choice == 1 ? left < right : left >= right) ? YES : NO;
}

static int write_or(buffer_t *out, int depth)
{
    int earlier = NO;
    int conjunction = write_not(out, depth);
    for (size_t more = below(4); more > 0; more--) {
        bool is_or = below(2);
        buffer_printf(out, is_or ? " OR " : " and ");
        int truth = write_not(out, depth);
        earlier = is_or ? MAX(earlier, conjunction) : earlier;
        conjunction = is_or ? truth : MIN(conjunction, truth);
    }
    return MAX(earlier, conjunction);
}

TEST_EACH(random_expressions_have_the_truth_of_their_model, SEEDS)
{
    seed_with(_i);
    buffer_t text = {0};
    for (int round = 0; round < ROUNDS; round++) {
        bool negated = below(2);
        buffer_clear(&text);
        buffer_printf(&text, negated ? "NOT (" : "(");
        int truth = write_or(&text, 3);
        buffer_printf(&text, ")");
        assert_quietly(matches(&text, zjms_long(3)) == (truth == (negated ? NO : YES)), "%s", text.data);
    }
    buffer_free(&text);
}

/* One byte stands for each character of the model. */
static bool like_by_backtracking(const char *pattern, const char *text)
{
    if (*pattern == '%')
        return like_by_backtracking(pattern + 1, text) || (*text && like_by_backtracking(pattern, text + 1));
    if (!*pattern || !*text)
        return *pattern == *text;
    return (*pattern == '_' || *pattern == *text) && like_by_backtracking(pattern + 1, text + 1);
}

static void write_word(char model[9], const char *alphabet, const char *escaped_percent, buffer_t *out)
{
    size_t size = below(9);
    model[size] = '\0';
    for (size_t i = 0; i < size; i++) {
        model[i] = alphabet[below(strlen(alphabet))];
        const char plain[] = {model[i], '\0'};
        buffer_printf(out, "%s", model[i] == 'E' ? "😀" : model[i] == 'P' ? escaped_percent : plain);
    }
}

static void spell(const char *model, buffer_t *out)
{
    for (; *model; model++)
        buffer_printf(out, "%s", *model == 'E' ? "😀" : (const char[]){*model, '\0'});
}

/* The first LIKE spends the budget of the quick matcher, so the other takes over. */
TEST_EACH(like_agrees_with_backtracking_on_long_patterns, SEEDS)
{
    seed_with(_i);
    buffer_t selector = {0}, text = {0};
    char wildcards[1001] = "";
    memset(wildcards, '_', sizeof wildcards - 1);
    int matched = 0;
    for (int round = 0; round < 40; round++) {
        char text_model[6001] = "", pattern_model[400] = "%";
        size_t size = 20 + below(300), start = sizeof text_model - 1 - size - below(3);
        for (size_t i = 0; i < sizeof text_model - 1; i++)
            text_model[i] = (char)(below(50) == 0 ? 'E' : 'a');
        text_model[start + size - 2] = 'b';
        for (size_t i = 0; i < size; i++)
            pattern_model[1 + i] = (char)(below(2) && i != size - 2 ? '_' : text_model[start + i]);
        if (below(2))
            pattern_model[1 + below(size)] = 'E';
        memcpy(pattern_model + 1 + size, "%_", 1 + below(2));
        buffer_clear(&selector);
        buffer_clear(&text);
        buffer_printf(&selector, "v LIKE '%%%sbbb%%' OR v LIKE '", wildcards);
        spell(pattern_model, &selector);
        buffer_printf(&selector, "'");
        spell(text_model, &text);
        bool wanted = like_by_backtracking(pattern_model, text_model);
        matched += wanted;
        assert_quietly(matches(&selector, zjms_string_n(text.data, text.size)) == wanted, "%s", pattern_model);
    }
    ck_assert(matched > 0 && matched < 40);
    buffer_free(&selector);
    buffer_free(&text);
}

static bool matches_in_one_pass(const char *pattern_model, const char *text_model)
{
    buffer_t pattern = {0}, text = {0};
    buffer_reserve(&pattern, 1);
    spell(pattern_model, &pattern);
    spell(text_model, &text);
    like_result_t first, second;
    like_compile(pattern.data, &pattern.size, (slice_t){0});
    like_test_t tests[] = {{buffer_slice(&pattern), &first, 0}, {buffer_slice(&pattern), &second, 0}};
    assert_quietly(like_match_all(tests, 2, buffer_slice(&text)) && first == second, "%s", pattern_model);
    buffer_free(&pattern);
    buffer_free(&text);
    return first == LIKE_YES;
}

TEST_EACH(like_agrees_with_backtracking, SEEDS)
{
    seed_with(_i);
    buffer_t selector = {0};
    buffer_t text = {0};
    int matched = 0;
    for (int round = 0; round < 5 * ROUNDS; round++) {
        char pattern_model[9];
        char text_model[9];
        buffer_clear(&selector);
        buffer_clear(&text);
        buffer_printf(&selector, "v LIKE '");
        write_word(pattern_model, "aaEP__%%%", "!%", &selector);
        buffer_printf(&selector, "' ESCAPE '!'");
        write_word(text_model, "aaEP", "%", &text);
        bool wanted = like_by_backtracking(pattern_model, text_model);
        matched += wanted;
        assert_quietly(matches_in_one_pass(pattern_model, text_model) == wanted, "%s", pattern_model);
        assert_quietly(matches(&selector, zjms_string_n(buffer_slice(&text).data, text.size)) == wanted,
                       "%s against %s", pattern_model, text_model);
    }
    ck_assert_int_gt(matched, ROUNDS / 4);
    buffer_free(&selector);
    buffer_free(&text);
}

TEST_EACH(numbers_that_are_equal_after_promotion_match_under_one_key, SEEDS)
{
    seed_with(_i);
    buffer_t text = {0};
    for (int round = 0; round < ROUNDS; round++) {
        int64_t number = any_integer();
        static const char *const suffixes[] = {"", "F", "D"};
        const char *suffix = PICK(suffixes);
        buffer_clear(&text);
        buffer_printf(&text, "v = %" PRId64 "%s", number, suffix);
        assert_quietly(matches(&text, zjms_long(number)), "%s", text.data);
        assert_quietly(*suffix == 'D' || matches(&text, zjms_float((float)number)), "%s", text.data);
        assert_quietly(*suffix == 'F' || matches(&text, zjms_double((double)number)), "%s", text.data);
    }
    buffer_free(&text);
}

TEST_EACH(a_jumble_of_tokens_compiles_or_is_refused_with_a_position, SEEDS)
{
    static const char *const tokens[] = {"v",      "v",        "1",         "2.5",   "0x",   "'a'",  "'",
                                         "(",      ")",        ",",         "=",     "<",    "-",    "*",
                                         " ",      " NOT ",    " AND ",     " OR ",  " IN ", " IS ", " NULL",
                                         " LIKE ", " ESCAPE ", " BETWEEN ", " TRUE", "e",    "é",    "."};
    seed_with(_i);
    buffer_t text = {0};
    for (int round = 0; round < 10 * ROUNDS; round++) {
        buffer_clear(&text);
        for (size_t count = 1 + below(7); count > 0; count--)
            buffer_printf(&text, "%s", PICK(tokens));
        selector_t *selector;
        zjms_err_t err = selector_compile(buffer_slice(&text), &selector);
        selector_destroy(&selector);
        if (err == ZJMS_OK)
            matches(&text, zjms_long(1));
        else
            assert_quietly(err == ZJMS_ESELECTOR && strstr(zjms_error_detail(), "at position"), "%s", text.data);
    }
    buffer_free(&text);
}
