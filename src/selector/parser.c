/*
 *   or        = and {OR and}
 *   and       = not {AND not}
 *   not       = NOT not | predicate
 *   predicate = sum [comparison sum | [NOT] BETWEEN sum AND sum]
 *             | identifier ([NOT] IN "(" string {"," string} ")" | [NOT] LIKE string [ESCAPE string] | IS [NOT] NULL)
 *   sum       = product {("+" | "-") product}
 *   product   = signed {("*" | "/") signed}
 *   signed    = ("+" | "-") signed | literal | identifier | "(" or ")"
 *
 * After a failure the lexer gives only TOKEN_END and new nodes are a spare one, so parsing unwinds with no checks.
 */
#include <stdlib.h>

#include "base/utf8.h"
#include "message/value.h"
#include "selector/lexer.h"
#include "selector/like.h"

typedef struct {
    lexer_t lexer;
    selector_t *selector;
    unsigned depth;
    bool is_strict;
    node_t spare;
} parser_t;

typedef node_t *rule_t(parser_t *self);

/* What an expression is known to be before any message is seen. */
typedef enum { SORT_UNKNOWN, SORT_CONDITION, SORT_NUMBER, SORT_STRING } sort_t;

static rule_t parse_or;

static sort_t sort_of(const node_t *node)
{
    switch (node->type) {
    case NODE_IDENTIFIER:
        return SORT_UNKNOWN;
    case NODE_LITERAL:
        return node->value.type == ZJMS_BOOL     ? SORT_CONDITION
               : node->value.type == ZJMS_STRING ? SORT_STRING
                                                 : SORT_NUMBER;
    case NODE_SIGN:
    case NODE_ARITHMETIC:
        return SORT_NUMBER;
    default:
        return SORT_CONDITION;
    }
}

static node_t *require(parser_t *self, node_t *node, sort_t sort)
{
    if (sort_of(node) != sort && sort_of(node) != SORT_UNKNOWN)
        lexer_expected(&self->lexer, node->source, sort == SORT_NUMBER ? "a number" : "a condition");
    return node;
}

static node_t *new_node(parser_t *self, node_type_t type, const char *start, node_t *operands)
{
    node_t *node = self->lexer.err == ZJMS_OK ? calloc(1, sizeof *node) : NULL;
    if (!node) {
        if (self->lexer.err == ZJMS_OK)
            lexer_stop(&self->lexer, error_no_memory());
        return &self->spare;
    }
    *node =
        (node_t){.type = type, .source.data = start, .operands = operands, .made_before = self->selector->last_made};
    self->selector->last_made = node;
    return node;
}

/* The node ends with the token that was last taken. */
static node_t *finish(parser_t *self, node_t *node)
{
    if (self->lexer.err == ZJMS_OK)
        node->source.size = (size_t)(self->lexer.previous_end - node->source.data);
    return node;
}

static bool take(parser_t *self, token_type_t type)
{
    if (self->lexer.token.type != type)
        return false;
    lexer_next(&self->lexer);
    return true;
}

static bool take_keyword(parser_t *self, keyword_t keyword)
{
    return self->lexer.token.keyword == keyword && take(self, TOKEN_KEYWORD);
}

static bool sees_operator(const parser_t *self, operator_t first, operator_t last)
{
    return self->lexer.token.operator_type >= first && self->lexer.token.operator_type <= last;
}

static operator_t take_operator(parser_t *self)
{
    operator_t taken = self->lexer.token.operator_type;
    lexer_next(&self->lexer);
    return taken;
}

static void expected(parser_t *self, const char *what)
{
    lexer_expected(&self->lexer, self->lexer.token.source, what);
}

static slice_t take_string(parser_t *self, const char *what)
{
    zjms_value_t value = self->lexer.token.value;
    if (value.type == ZJMS_STRING)
        lexer_next(&self->lexer);
    else
        expected(self, what);
    return value_slice(&value);
}

/* Every recursion of the grammar goes through here. */
static node_t *parse_nested(parser_t *self, rule_t *rule)
{
    if (self->depth == SELECTOR_MAX_DEPTH) {
        if (self->lexer.err == ZJMS_OK)
            lexer_stop(&self->lexer, error_set(ZJMS_ETOOLARGE, "the selector is nested more than %d levels deep",
                                               SELECTOR_MAX_DEPTH));
        return &self->spare;
    }
    self->depth++;
    node_t *node = rule(self);
    self->depth--;
    return node;
}

static node_t *parse_leaf(parser_t *self)
{
    const token_t *token = &self->lexer.token;
    node_t *node =
        new_node(self, token->type == TOKEN_LITERAL ? NODE_LITERAL : NODE_IDENTIFIER, token->source.data, NULL);
    node->value = token->value;
    if (token->type == TOKEN_IDENTIFIER) {
        node->value = value_of_slice(ZJMS_STRING, token->source);
        node->field = field_named(token->source);
        if (node->field == FIELD_UNUSABLE)
            expected(self, "a property or one of the headers JMSDeliveryMode, JMSPriority, JMSMessageID, JMSTimestamp, "
                           "JMSCorrelationID and JMSType");
    } else if (token->needs_minus) {
        expected(self, "a number in the range of a long");
    } else if (token->type != TOKEN_LITERAL) {
        expected(self, token->keyword == KEYWORD_NULL ? "a value (to test for null, write IS NULL)"
                                                      : "a name, a number, a string, TRUE, FALSE or (");
    }
    lexer_next(&self->lexer);
    return finish(self, node);
}

static node_t *parse_group(parser_t *self)
{
    const char *start = self->lexer.token.source.data;
    if (!take(self, TOKEN_OPEN))
        return parse_leaf(self);
    node_t *node = parse_nested(self, parse_or);
    if (!take(self, TOKEN_CLOSE))
        expected(self, "an operator or )");
    node->source.data = start;
    return finish(self, node);
}

static node_t *parse_signed(parser_t *self)
{
    if (!sees_operator(self, OPERATOR_ADD, OPERATOR_SUBTRACT))
        return parse_group(self);
    token_t *token = &self->lexer.token;
    const char *start = token->source.data;
    bool minus = take_operator(self) == OPERATOR_SUBTRACT;
    if (minus && (token->value.type == ZJMS_LONG || value_is_real(&token->value))) {
        /* A negative literal, so that it can be an index key and can be the least long. */
        token->value.integer = (int64_t)(0 - (uint64_t)token->value.integer);
        token->value.real = -token->value.real;
        token->needs_minus = false;
        token->source = (slice_t){start, (size_t)(token->source.data - start) + token->source.size};
        return parse_leaf(self);
    }
    node_t *node = new_node(self, NODE_SIGN, start, require(self, parse_nested(self, parse_signed), SORT_NUMBER));
    node->negated = minus;
    return finish(self, node);
}

static node_t *parse_arithmetic(parser_t *self, rule_t *operand, operator_t one, operator_t other)
{
    node_t *last = operand(self);
    if (!sees_operator(self, one, other))
        return last;
    node_t *node = new_node(self, NODE_ARITHMETIC, last->source.data, require(self, last, SORT_NUMBER));
    while (sees_operator(self, one, other)) {
        operator_t applied_by = take_operator(self);
        last = last->next = require(self, operand(self), SORT_NUMBER);
        last->applied_by = applied_by;
    }
    return finish(self, node);
}

static node_t *parse_product(parser_t *self)
{
    return parse_arithmetic(self, parse_signed, OPERATOR_MULTIPLY, OPERATOR_DIVIDE);
}

static node_t *parse_sum(parser_t *self)
{
    return parse_arithmetic(self, parse_product, OPERATOR_ADD, OPERATOR_SUBTRACT);
}

static node_t *parse_comparison(parser_t *self, node_t *left)
{
    node_t *node = new_node(self, NODE_COMPARISON, left->source.data, left);
    operator_t applied_by = take_operator(self);
    node_t *right = left->next = parse_sum(self);
    right->applied_by = applied_by;
    if (applied_by != OPERATOR_EQUAL && applied_by != OPERATOR_NOT_EQUAL) {
        require(self, left, SORT_NUMBER);
        require(self, right, SORT_NUMBER);
    } else if (self->is_strict && left->type == NODE_LITERAL && right->type == NODE_LITERAL &&
               (sort_of(left) == SORT_CONDITION) != (sort_of(right) == SORT_CONDITION)) {
        /* Whoever writes TRUE = 0 takes the keyword for a name. */
        lexer_expected(&self->lexer, (sort_of(left) == SORT_CONDITION ? left : right)->source, "a name");
    }
    if (sees_operator(self, OPERATOR_EQUAL, OPERATOR_GREATER_OR_EQUAL))
        expected(self, "AND or OR between two comparisons");
    return node;
}

static node_t *parse_between(parser_t *self, node_t *tested)
{
    node_t *node = new_node(self, NODE_BETWEEN, tested->source.data, require(self, tested, SORT_NUMBER));
    node_t *low = tested->next = require(self, parse_sum(self), SORT_NUMBER);
    if (!take_keyword(self, KEYWORD_AND))
        expected(self, "AND between the two bounds");
    low->next = require(self, parse_sum(self), SORT_NUMBER);
    return node;
}

static node_t *new_identifier_test(parser_t *self, node_type_t type, node_t *tested)
{
    if (tested->type != NODE_IDENTIFIER)
        lexer_expected(&self->lexer, tested->source, "a name before IN, LIKE or IS");
    return new_node(self, type, tested->source.data, tested);
}

static node_t *parse_in(parser_t *self, node_t *tested)
{
    node_t *node = new_identifier_test(self, NODE_IN, tested);
    if (!take(self, TOKEN_OPEN))
        expected(self, "( after IN");
    do {
        slice_t member = take_string(self, "a string in single quotes");
        if (self->lexer.err == ZJMS_OK)
            buffer_append(&node->members, &member, sizeof member);
    } while (take(self, TOKEN_COMMA));
    if (!take(self, TOKEN_CLOSE))
        expected(self, "a comma or )");
    if (node->members.failed)
        lexer_stop(&self->lexer, error_no_memory());
    if (node->members.data)
        qsort(node->members.data, node->members.size / sizeof(slice_t), sizeof(slice_t), member_order);
    return node;
}

static node_t *parse_like(parser_t *self, node_t *tested)
{
    node_t *node = new_identifier_test(self, NODE_LIKE, tested);
    slice_t pattern_source = self->lexer.token.source;
    slice_t pattern = take_string(self, "a pattern in single quotes");
    slice_t escape = {0};
    if (take_keyword(self, KEYWORD_ESCAPE)) {
        slice_t escape_source = self->lexer.token.source;
        uint32_t code_point;
        escape = take_string(self, "one character in single quotes");
        if (escape.size == 0 || utf8_decode(escape, &code_point) != escape.size)
            lexer_expected(&self->lexer, escape_source, "one character in single quotes");
    }
    /* The pattern lies in the selector's own room for strings. */
    if (self->lexer.err == ZJMS_OK && !like_compile((char *)pattern.data, &pattern.size, escape))
        lexer_expected(&self->lexer, pattern_source, "%, _ or the escape character after each escape character");
    node->value = value_of_slice(ZJMS_STRING, pattern);
    node->like_number = self->selector->like_count++;
    return node;
}

static node_t *parse_predicate(parser_t *self)
{
    node_t *node = parse_sum(self);
    if (sees_operator(self, OPERATOR_EQUAL, OPERATOR_GREATER_OR_EQUAL))
        return finish(self, parse_comparison(self, node));
    bool is = take_keyword(self, KEYWORD_IS);
    bool negated = take_keyword(self, KEYWORD_NOT);
    if (is) {
        node = new_identifier_test(self, NODE_IS_NULL, node);
        if (!take_keyword(self, KEYWORD_NULL))
            expected(self, negated ? "NULL" : "NULL or NOT NULL");
    } else if (take_keyword(self, KEYWORD_BETWEEN)) {
        node = parse_between(self, node);
    } else if (take_keyword(self, KEYWORD_IN)) {
        node = parse_in(self, node);
    } else if (take_keyword(self, KEYWORD_LIKE)) {
        node = parse_like(self, node);
    } else {
        if (negated)
            expected(self, "BETWEEN, IN or LIKE");
        return node;
    }
    node->negated = negated;
    return finish(self, node);
}

static node_t *parse_not(parser_t *self)
{
    const char *start = self->lexer.token.source.data;
    if (!take_keyword(self, KEYWORD_NOT))
        return parse_predicate(self);
    return finish(self, new_node(self, NODE_NOT, start, require(self, parse_nested(self, parse_not), SORT_CONDITION)));
}

static node_t *parse_logic(parser_t *self, rule_t *operand, keyword_t keyword, node_type_t type)
{
    node_t *last = operand(self);
    if (self->lexer.token.keyword != keyword)
        return last;
    node_t *node = new_node(self, type, last->source.data, require(self, last, SORT_CONDITION));
    while (take_keyword(self, keyword))
        last = last->next = require(self, operand(self), SORT_CONDITION);
    return finish(self, node);
}

static node_t *parse_and(parser_t *self)
{
    return parse_logic(self, parse_not, KEYWORD_AND, NODE_AND);
}

static node_t *parse_or(parser_t *self)
{
    return parse_logic(self, parse_and, KEYWORD_OR, NODE_OR);
}

static zjms_err_t compile(slice_t text, bool is_strict, selector_t **self_p)
{
    *self_p = NULL;
    if (text.size == 0)
        return ZJMS_OK;
    if (text.size > SELECTOR_MAX_SIZE)
        return error_set(ZJMS_ETOOLARGE, "the selector has %zu bytes; the limit is %d", text.size, SELECTOR_MAX_SIZE);
    selector_t *self = calloc(1, sizeof *self + 2 * text.size);
    if (!self)
        return error_no_memory();
    memcpy(self->text, text.data, text.size);
    self->text_size = text.size;
    parser_t parser = {.selector = self, .is_strict = is_strict};
    lexer_init(&parser.lexer, (slice_t){self->text, text.size}, self->text + text.size);
    if (parser.lexer.token.type != TOKEN_END) {
        node_t *root = parse_or(&parser);
        if (parser.lexer.token.type != TOKEN_END)
            expected(&parser, "an operator or the end");
        require(&parser, root, SORT_CONDITION);
        self->root = parser.lexer.err == ZJMS_OK ? root : NULL;
    }
    if (!self->root)
        selector_destroy(&self);
    *self_p = self;
    return parser.lexer.err;
}

zjms_err_t selector_compile(slice_t text, selector_t **self_p)
{
    return compile(text, false, self_p);
}

zjms_err_t selector_compile_strictly(slice_t text, selector_t **self_p)
{
    return compile(text, true, self_p);
}

void selector_destroy(selector_t **self_p)
{
    if (!*self_p)
        return;
    for (node_t *node = (*self_p)->last_made, *before; node; node = before) {
        before = node->made_before;
        buffer_free(&node->members);
        free(node);
    }
    free(*self_p);
    *self_p = NULL;
}
