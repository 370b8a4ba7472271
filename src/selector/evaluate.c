/* Three-valued logic over Java's arithmetic. As a value, unknown is a null. */
#include <stdlib.h>

#include "base/numbers.h"
#include "message/value.h"
#include "selector/like.h"
#include "selector/tree.h"

enum { BYTES_PER_STEP = 16 };

static zjms_value_t compound_value(const node_t *node, evaluation_t *evaluation);

/* The result points to `space` or into the node. Not copying it makes comparisons much faster. */
static inline const zjms_value_t *node_value_in(const node_t *node, evaluation_t *evaluation, zjms_value_t *space)
{
    if (node->type == NODE_LITERAL)
        return &node->value;
    if (node->type == NODE_IDENTIFIER)
        field_read(node->field, value_slice(&node->value), evaluation, space);
    else
        *space = compound_value(node, evaluation);
    return space;
}

static zjms_value_t node_value(const node_t *node, evaluation_t *evaluation)
{
    zjms_value_t space;
    return *node_value_in(node, evaluation, &space);
}

zjms_value_t node_constant(const node_t *node)
{
    evaluation_t evaluation;
    evaluation_start(&evaluation, NULL, &(selector_input_t){.encoded = &(encoded_message_t){0}});
    return node_value(node, &evaluation);
}

static bool is_number(const zjms_value_t *value)
{
    return value_is_integer(value) || value_is_real(value);
}

/* Java's binary numeric promotion. The numeric types are numbered from narrow to wide. */
static int32_t promoted_type(const zjms_value_t *a, const zjms_value_t *b)
{
    int32_t wider = MAX(a->type, b->type);
    return MAX(wider, ZJMS_INT);
}

static double as_real(const zjms_value_t *value, int32_t type)
{
    if (value_is_real(value))
        return value->real;
    return type == ZJMS_FLOAT ? (float)value->integer : (double)value->integer;
}

/* Unsigned, so that overflow wraps as in Java. */
static uint64_t calculate_integers(int64_t a, operator_t applied_by, int64_t b)
{
    switch (applied_by) {
    case OPERATOR_ADD:
        return (uint64_t)a + (uint64_t)b;
    case OPERATOR_SUBTRACT:
        return (uint64_t)a - (uint64_t)b;
    case OPERATOR_MULTIPLY:
        return (uint64_t)a * (uint64_t)b;
    default:
        return b == -1 ? 0 - (uint64_t)a : (uint64_t)(a / b);
    }
}

static double calculate_reals(double a, operator_t applied_by, double b)
{
    switch (applied_by) {
    case OPERATOR_ADD:
        return a + b;
    case OPERATOR_SUBTRACT:
        return a - b;
    case OPERATOR_MULTIPLY:
        return a * b;
    default:
        return a / b;
    }
}

static zjms_value_t calculate(const zjms_value_t *a, operator_t applied_by, const zjms_value_t *b)
{
    if (!is_number(a) || !is_number(b))
        return zjms_null();
    int32_t type = promoted_type(a, b);
    if (type == ZJMS_INT || type == ZJMS_LONG) {
        if (applied_by == OPERATOR_DIVIDE && b->integer == 0)
            return zjms_null();
        return value_from_bits(type, calculate_integers(a->integer, applied_by, b->integer));
    }
    /* A double has more than twice a float's digits, so rounding its result gives what float arithmetic would. */
    double real = calculate_reals(as_real(a, type), applied_by, as_real(b, type));
    return type == ZJMS_FLOAT ? zjms_float((float)real) : zjms_double(real);
}

static zjms_value_t compound_value(const node_t *node, evaluation_t *evaluation)
{
    if (node->type != NODE_SIGN && node->type != NODE_ARITHMETIC) {
        truth_t truth = node_truth(node, evaluation);
        return truth == TRUTH_UNKNOWN ? zjms_null() : zjms_bool(truth == TRUTH_TRUE);
    }
    zjms_value_t result = node_value(node->operands, evaluation);
    if (node->type == NODE_SIGN)
        return calculate(&result, OPERATOR_MULTIPLY,
                         &(zjms_value_t){.type = ZJMS_INT, .integer = node->negated ? -1 : 1});
    for (const node_t *operand = node->operands->next; operand; operand = operand->next) {
        zjms_value_t value = node_value(operand, evaluation);
        result = calculate(&result, operand->applied_by, &value);
    }
    return result;
}

static truth_t truth_of(bool is_true)
{
    return is_true ? TRUTH_TRUE : TRUTH_FALSE;
}

/* A NaN is none of less, equal and greater. */
static inline bool holds(operator_t applied_by, bool less, bool equal, bool greater)
{
    enum { UNORDERED = 1, LESS = 2, EQUAL = 4, GREATER = 8 };
    static const uint8_t accepted[] = {
        [OPERATOR_EQUAL] = EQUAL,     [OPERATOR_NOT_EQUAL] = UNORDERED | LESS | GREATER,
        [OPERATOR_LESS] = LESS,       [OPERATOR_LESS_OR_EQUAL] = LESS | EQUAL,
        [OPERATOR_GREATER] = GREATER, [OPERATOR_GREATER_OR_EQUAL] = GREATER | EQUAL,
    };
    return accepted[applied_by] & (less ? LESS : equal ? EQUAL : greater ? GREATER : UNORDERED);
}

static inline truth_t compare(const zjms_value_t *a, operator_t applied_by, const zjms_value_t *b)
{
    if (a->type == ZJMS_NULL || b->type == ZJMS_NULL)
        return TRUTH_UNKNOWN;
    if (value_is_integer(a) && value_is_integer(b))
        return truth_of(holds(applied_by, a->integer < b->integer, a->integer == b->integer, b->integer < a->integer));
    if (is_number(a) && is_number(b)) {
        double x = as_real(a, promoted_type(a, b));
        double y = as_real(b, promoted_type(a, b));
        return truth_of(holds(applied_by, x < y, x == y, y < x));
    }
    if (a->type != b->type || (applied_by != OPERATOR_EQUAL && applied_by != OPERATOR_NOT_EQUAL))
        return TRUTH_FALSE;
    bool equal = a->type == ZJMS_BOOL ? a->integer == b->integer : codec_same_text(value_slice(a), value_slice(b));
    return truth_of(equal == (applied_by == OPERATOR_EQUAL));
}

static truth_t comparison_truth(const node_t *left, evaluation_t *evaluation)
{
    zjms_value_t a;
    zjms_value_t b;
    const node_t *right = left->next;
    const zjms_value_t *first = node_value_in(left, evaluation, &a);
    if (first->type == ZJMS_STRING)
        evaluation->steps += value_slice(first).size / BYTES_PER_STEP;
    return compare(first, right->applied_by, node_value_in(right, evaluation, &b));
}

/* Most conditions compare a property with a literal. Flattened, that keeps the property's value in registers. */
__attribute__((flatten)) static inline bool compare_quickly(const node_t *left, evaluation_t *evaluation,
                                                            truth_t *truth)
{
    const node_t *right = left->next;
    if (left->type != NODE_IDENTIFIER || left->field != FIELD_PROPERTY || right->type != NODE_LITERAL)
        return false;
    zjms_value_t value;
    slice_t plain = evaluation_find_plain(evaluation, value_slice(&left->value));
    if (!plain.data || !codec_decode_common(plain, &value))
        return false;
    *truth = compare(&value, right->applied_by, &right->value);
    return true;
}

static truth_t between_truth(const node_t *node, evaluation_t *evaluation)
{
    zjms_value_t tested = node_value(node->operands, evaluation);
    zjms_value_t low = node_value(node->operands->next, evaluation);
    zjms_value_t high = node_value(node->operands->next->next, evaluation);
    truth_t first = compare(&tested, node->negated ? OPERATOR_LESS : OPERATOR_GREATER_OR_EQUAL, &low);
    truth_t second = compare(&tested, node->negated ? OPERATOR_GREATER : OPERATOR_LESS_OR_EQUAL, &high);
    return node->negated ? MAX(first, second) : MIN(first, second);
}

int member_order(const void *a, const void *b)
{
    const slice_t *x = a;
    const slice_t *y = b;
    return x->size != y->size ? (x->size < y->size ? -1 : 1) : memcmp(x->data, y->data, x->size);
}

/* Answer every LIKE on this one's property in one pass over its value. False without memory. */
static bool match_all_likes(const node_t *like, slice_t text, evaluation_t *evaluation)
{
    const selector_t *selector = evaluation->selector;
    if (!evaluation->like_results)
        evaluation->like_results = calloc(selector->like_count, sizeof(like_result_t));
    like_result_t *results = evaluation->like_results;
    if (!results || results[like->like_number] != LIKE_UNTESTED)
        return results != NULL;
    like_test_t *tests = calloc(selector->like_count, sizeof *tests);
    size_t count = 0;
    for (const node_t *node = selector->last_made; node && tests; node = node->made_before)
        if (node->type == NODE_LIKE &&
            slice_equals(value_slice(&node->operands->value), value_slice(&like->operands->value)))
            tests[count++] = (like_test_t){value_slice(&node->value), &results[node->like_number], 0};
    uint64_t steps = tests ? like_match_all(tests, count, text) : 0;
    free(tests);
    evaluation->steps += steps + selector->text_size;
    return steps > 0;
}

static bool is_like(const node_t *like, slice_t text, evaluation_t *evaluation)
{
    bool matches = like_matches(value_slice(&like->value), text, &evaluation->like_budget);
    if (evaluation->like_budget >= 0)
        return matches;
    if (match_all_likes(like, text, evaluation))
        return evaluation->like_results[like->like_number] == LIKE_YES;
    return like_matches(value_slice(&like->value), text, &(int64_t){INT64_MAX});
}

static truth_t string_truth(const node_t *node, evaluation_t *evaluation)
{
    zjms_value_t tested = node_value(node->operands, evaluation);
    if (tested.type != ZJMS_STRING)
        return tested.type == ZJMS_NULL ? TRUTH_UNKNOWN : TRUTH_FALSE;
    slice_t text = value_slice(&tested);
    bool found = node->type == NODE_LIKE ? is_like(node, text, evaluation)
                                         : bsearch(&text, node->members.data, node->members.size / sizeof text,
                                                   sizeof text, member_order) != NULL;
    return truth_of(found != node->negated);
}

static truth_t logic_truth(const node_t *node, evaluation_t *evaluation)
{
    truth_t decisive = truth_of(node->type == NODE_OR);
    truth_t result = truth_of(node->type == NODE_AND);
    for (const node_t *operand = node->operands; operand; operand = operand->next) {
        truth_t truth;
        if (operand->type != NODE_COMPARISON || !compare_quickly(operand->operands, evaluation, &truth))
            truth = node_truth(operand, evaluation);
        if (truth == decisive)
            return truth;
        if (truth == TRUTH_UNKNOWN)
            result = truth;
    }
    return result;
}

truth_t node_truth(const node_t *node, evaluation_t *evaluation)
{
    truth_t truth;
    switch (node->type) {
    case NODE_COMPARISON:
        return compare_quickly(node->operands, evaluation, &truth) ? truth
                                                                   : comparison_truth(node->operands, evaluation);
    case NODE_BETWEEN:
        return between_truth(node, evaluation);
    case NODE_IN:
    case NODE_LIKE:
        return string_truth(node, evaluation);
    case NODE_IS_NULL:
        return truth_of((node_value(node->operands, evaluation).type == ZJMS_NULL) != node->negated);
    case NODE_NOT:
        return TRUTH_TRUE - node_truth(node->operands, evaluation);
    case NODE_AND:
    case NODE_OR:
        return logic_truth(node, evaluation);
    default: {
        zjms_value_t value = node_value(node, evaluation);
        return value.type == ZJMS_BOOL ? truth_of(value.integer != 0) : TRUTH_UNKNOWN;
    }
    }
}

bool selector_matches_counting(const selector_t *self, const selector_input_t *input, uint64_t *steps_p)
{
    evaluation_t evaluation;
    evaluation_start(&evaluation, self, input);
    truth_t truth = node_truth(self->root, &evaluation);
    evaluation_end(&evaluation);
    *steps_p = self->text_size + evaluation.steps + (uint64_t)(EVALUATION_LIKE_BUDGET - evaluation.like_budget) +
               (uint64_t)evaluation.searches * evaluation.rest_count;
    return truth == TRUTH_TRUE;
}

bool selector_matches(const selector_t *self, const selector_input_t *input)
{
    uint64_t steps;
    return !self || selector_matches_counting(self, input, &steps);
}
