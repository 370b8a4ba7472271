/*
 * Telling whether two selectors differ only in spelling. Each is reduced to a canonical term, and equal terms get equal
 * numbers. NOT is pushed down to the predicates, BETWEEN and IN are written out, and operands whose order has no effect
 * are sorted. A rewrite that would change the result for any type of property is left out: "NOT a = 1" is true of a
 * string, and "a <> 1" is not.
 */
#include <czmq.h>
#include <math.h>

#include "base/numbers.h"
#include "message/value.h"
#include "selector/tree.h"

typedef uint32_t term_t;

typedef struct {
    zhashx_t *numbers; /* a term's text -> its number */
    bool failed;
} terms_t;

/* How a condition is used. */
typedef struct {
    bool is_negated;
    bool is_filter; /* only AND and OR lie above it, so unknown counts as false */
} usage_t;

static term_t condition_term(terms_t *terms, const node_t *node, usage_t usage);

/* Frees the text. */
static term_t term_of_text(terms_t *terms, buffer_t *text)
{
    buffer_append(text, "", 1);
    terms->failed |= text->failed;
    uintptr_t number = terms->failed ? 1 : (uintptr_t)zhashx_lookup(terms->numbers, text->data);
    if (number == 0) {
        number = zhashx_size(terms->numbers) + 1;
        zhashx_insert(terms->numbers, text->data, (void *)number); /* NOLINT(performance-no-int-to-ptr) */
    }
    buffer_free(text);
    return (term_t)number;
}

static term_t term_of_bytes(terms_t *terms, char tag, slice_t bytes)
{
    buffer_t text = {0};
    buffer_append(&text, &tag, 1);
    for (size_t i = 0; i < bytes.size; i++)
        buffer_printf(&text, "%02x", (uint8_t)bytes.data[i]);
    return term_of_text(terms, &text);
}

static term_t term_of_pair(terms_t *terms, node_type_t type, unsigned variant, term_t left, term_t right)
{
    buffer_t text = {0};
    buffer_printf(&text, "(%d %u %" PRIu32 " %" PRIu32, (int)type, variant, left, right);
    return term_of_text(terms, &text);
}

static term_t literal_term(terms_t *terms, zjms_value_t value, bool is_compared)
{
    if (value.type == ZJMS_STRING)
        return term_of_bytes(terms, '\'', value_slice(&value));
    /* Every type holds such a whole number exactly, so 1.0 compares as 1 does. */
    if (is_compared && value_is_real(&value) && fabs(value.real) < 0x1p24 && value.real == (int32_t)value.real)
        value = zjms_long((int32_t)value.real);
    buffer_t text = {0};
    if (value_is_real(&value))
        buffer_printf(&text, "#%d %a", (int)value.type, value.real);
    else
        buffer_printf(&text, "#%d %" PRId64, (int)value.type, value.integer);
    return term_of_text(terms, &text);
}

static term_t operation_term(terms_t *terms, node_type_t type, term_t left, operator_t applied_by, term_t right)
{
    if (applied_by == OPERATOR_GREATER || applied_by == OPERATOR_GREATER_OR_EQUAL)
        return operation_term(terms, type, right,
                              applied_by == OPERATOR_GREATER ? OPERATOR_LESS : OPERATOR_LESS_OR_EQUAL, left);
    bool commutes = applied_by == OPERATOR_ADD || applied_by == OPERATOR_MULTIPLY || applied_by == OPERATOR_EQUAL ||
                    applied_by == OPERATOR_NOT_EQUAL;
    return commutes ? term_of_pair(terms, type, applied_by, MIN(left, right), MAX(left, right))
                    : term_of_pair(terms, type, applied_by, left, right);
}

static term_t value_term(terms_t *terms, const node_t *node, bool is_compared)
{
    if (node->type == NODE_LITERAL)
        return literal_term(terms, node->value, is_compared);
    if (node->type == NODE_IDENTIFIER)
        return term_of_bytes(terms, '$', value_slice(&node->value));
    if (node->type != NODE_SIGN && node->type != NODE_ARITHMETIC)
        return condition_term(terms, node, (usage_t){0});
    const node_t *first = node->operands;
    if (node->type == NODE_SIGN && !node->negated && first->type == NODE_LITERAL)
        return literal_term(terms, first->value, is_compared);
    term_t result = value_term(terms, first, false);
    if (node->type == NODE_SIGN)
        return term_of_pair(terms, NODE_SIGN, node->negated, result, 0);
    for (const node_t *operand = first->next; operand; operand = operand->next)
        result = operation_term(terms, NODE_ARITHMETIC, result, operand->applied_by, value_term(terms, operand, false));
    return result;
}

static void add_predicate(terms_t *terms, term_t predicate, bool is_negated, buffer_t *operands)
{
    term_t term = is_negated ? term_of_pair(terms, NODE_NOT, 0, predicate, 0) : predicate;
    buffer_append(operands, &term, sizeof term);
}

static void add_comparison(terms_t *terms, term_t left, operator_t applied_by, term_t right, bool is_negated,
                           buffer_t *operands)
{
    add_predicate(terms, operation_term(terms, NODE_COMPARISON, left, applied_by, right), is_negated, operands);
}

static void add_flag(terms_t *terms, const node_t *node, usage_t usage, buffer_t *operands)
{
    term_t flag = value_term(terms, node, false);
    if (usage.is_filter)
        add_comparison(terms, flag, OPERATOR_EQUAL, literal_term(terms, zjms_bool(!usage.is_negated), true), false,
                       operands);
    else
        add_predicate(terms, term_of_pair(terms, node->type, 0, flag, 0), usage.is_negated, operands);
}

/* Add the one or more predicates that the node stands for. */
static void add_predicates(terms_t *terms, const node_t *node, usage_t usage, buffer_t *operands)
{
    if (node->type == NODE_IDENTIFIER || node->type == NODE_LITERAL) {
        add_flag(terms, node, usage, operands);
        return;
    }
    term_t tested = value_term(terms, node->operands, true);
    const node_t *second = node->operands->next;
    if (node->type == NODE_COMPARISON) {
        add_comparison(terms, tested, second->applied_by, value_term(terms, second, true), usage.is_negated, operands);
    } else if (node->type == NODE_BETWEEN) {
        add_comparison(terms, tested, node->negated ? OPERATOR_LESS : OPERATOR_GREATER_OR_EQUAL,
                       value_term(terms, second, true), usage.is_negated, operands);
        add_comparison(terms, tested, node->negated ? OPERATOR_GREATER : OPERATOR_LESS_OR_EQUAL,
                       value_term(terms, second->next, true), usage.is_negated, operands);
    } else if (node->type == NODE_IN) {
        const slice_t *members = (const void *)node->members.data;
        for (size_t i = 0; i < node->members.size / sizeof *members; i++)
            add_comparison(terms, tested, node->negated ? OPERATOR_NOT_EQUAL : OPERATOR_EQUAL,
                           term_of_bytes(terms, '\'', members[i]), usage.is_negated, operands);
    } else if (node->type == NODE_LIKE) {
        term_t pattern = term_of_bytes(terms, '%', value_slice(&node->value));
        add_predicate(terms, term_of_pair(terms, NODE_LIKE, node->negated, tested, pattern), usage.is_negated,
                      operands);
    } else {
        add_predicate(terms, term_of_pair(terms, NODE_IS_NULL, 0, tested, 0), usage.is_negated != node->negated,
                      operands);
    }
}

static int term_order(const void *a, const void *b)
{
    return (*(const term_t *)a > *(const term_t *)b) - (*(const term_t *)a < *(const term_t *)b);
}

/* Frees the operands. */
static term_t junction_term(terms_t *terms, node_type_t junction, buffer_t *operands)
{
    term_t *list = (void *)operands->data, result = 0;
    size_t count = operands->size / sizeof *list;
    terms->failed |= operands->failed;
    if (count > 0)
        qsort(list, count, sizeof *list, term_order);
    for (size_t i = 0; i < count; i++)
        if (i == 0 || list[i] != list[i - 1])
            result = i == 0 ? list[i] : term_of_pair(terms, junction, 0, result, list[i]);
    buffer_free(operands);
    return result;
}

/* Whether NODE_AND or NODE_OR joins the node's parts. Either will do for one that has a single part. */
static node_type_t junction_of(const node_t *node, bool is_negated)
{
    bool is_or = node->type == NODE_IN ? !node->negated : node->type == NODE_OR || node->negated;
    return is_or != is_negated ? NODE_OR : NODE_AND;
}

static void add_condition(terms_t *terms, const node_t *node, usage_t usage, node_type_t junction, buffer_t *operands)
{
    for (; node->type == NODE_NOT; node = node->operands)
        usage.is_negated = !usage.is_negated;
    node_type_t own_junction = junction_of(node, usage.is_negated);
    buffer_t own = {0};
    buffer_t *parts = own_junction == junction ? operands : &own;
    if (node->type == NODE_AND || node->type == NODE_OR) {
        for (const node_t *operand = node->operands; operand; operand = operand->next)
            add_condition(terms, operand, usage, own_junction, parts);
    } else {
        add_predicates(terms, node, usage, parts);
    }
    if (parts == &own)
        add_predicate(terms, junction_term(terms, own_junction, &own), false, operands);
}

static term_t condition_term(terms_t *terms, const node_t *node, usage_t usage)
{
    buffer_t operands = {0};
    add_condition(terms, node, usage, NODE_AND, &operands);
    return junction_term(terms, NODE_AND, &operands);
}

static term_t selector_term(terms_t *terms, const selector_t *selector)
{
    const node_t everything = {.type = NODE_LITERAL, .value = zjms_bool(true)};
    return condition_term(terms, selector ? selector->root : &everything, (usage_t){.is_filter = true});
}

zjms_err_t selector_compare(const selector_t *a, const selector_t *b, bool *is_same_p)
{
    terms_t terms = {.numbers = zhashx_new()};
    term_t first = selector_term(&terms, a);
    *is_same_p = first == selector_term(&terms, b);
    zhashx_destroy(&terms.numbers);
    return terms.failed ? error_no_memory() : ZJMS_OK;
}
