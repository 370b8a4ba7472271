/*
 * A compiled selector. A chain such as "a OR b OR c" or "a + b - c" is one node with a list of operands, so the tree's
 * height, and the stack that walking it takes, depends only on nesting, which is limited.
 */
#ifndef SELECTOR_TREE_H
#define SELECTOR_TREE_H

#include <stdlib.h>

#include <zjms/value.h>

#include "message/codec.h"
#include "message/id.h"
#include "selector/like.h"
#include "selector/selector.h"

enum { SELECTOR_MAX_SIZE = 64 * 1024, SELECTOR_MAX_DEPTH = 200 };

typedef enum {
    NODE_LITERAL,
    NODE_IDENTIFIER,
    NODE_SIGN,       /* one operand */
    NODE_ARITHMETIC, /* two or more */
    NODE_COMPARISON, /* two */
    NODE_BETWEEN,    /* three */
    NODE_IN,         /* this and the next two have an identifier as their one operand */
    NODE_LIKE,
    NODE_IS_NULL,
    NODE_NOT, /* one */
    NODE_AND, /* two or more */
    NODE_OR
} node_type_t;

typedef enum {
    OPERATOR_NONE,
    OPERATOR_ADD,
    OPERATOR_SUBTRACT,
    OPERATOR_MULTIPLY,
    OPERATOR_DIVIDE,
    OPERATOR_EQUAL,
    OPERATOR_NOT_EQUAL,
    OPERATOR_LESS,
    OPERATOR_LESS_OR_EQUAL,
    OPERATOR_GREATER,
    OPERATOR_GREATER_OR_EQUAL
} operator_t;

/* What an identifier stands for. */
typedef enum {
    FIELD_PROPERTY,
    FIELD_DELIVERY_MODE,
    FIELD_PRIORITY,
    FIELD_MESSAGE_ID,
    FIELD_TIMESTAMP,
    FIELD_CORRELATION_ID,
    FIELD_TYPE,
    FIELD_DELIVERY_COUNT,
    FIELD_USER,
    FIELD_UNUSABLE /* a header that selectors may not read */
} field_t;

typedef struct node {
    node_type_t type;
    operator_t applied_by; /* how its parent applies this operand to those before it */
    field_t field;
    bool negated;       /* the NOT form of BETWEEN, IN, LIKE or IS NULL; a minus sign */
    slice_t source;     /* where it stands in the text, with any parentheses */
    zjms_value_t value; /* a literal; or, as a string, an identifier's name or a compiled pattern */
    buffer_t members;   /* for IN: slice_t, sorted by member_order */
    size_t like_number; /* counts the selector's LIKEs from 0 */
    struct node *operands;
    struct node *next;        /* operand of the same parent */
    struct node *made_before; /* every node is on this list, for freeing */
} node_t;

struct selector {
    node_t *root;
    node_t *last_made;
    size_t like_count;
    size_t text_size;
    char text[]; /* the source, and then as much room again for its strings without their quotes */
};

enum { EVALUATION_PAIRS = 8, EVALUATION_LIKE_BUDGET = 2 << 20 };

/* One evaluation. The first properties are split once, as far as they are needed. */
typedef struct {
    const selector_t *selector;
    const selector_input_t *input;
    uint64_t steps; /* taken on long strings, besides those that `like_budget` counts */
    int64_t like_budget;
    like_result_t *like_results; /* by like_number, once the budget is spent */
    uint32_t pair_count;
    struct {
        slice_t name;
        slice_t value;
    } pairs[EVALUATION_PAIRS];
    scan_t rest;
    uint32_t rest_count;
    uint32_t searches;        /* of the rest */
    slice_t *index;           /* the names of the rest, sorted, after many searches; each value follows its name */
    char id[MESSAGE_ID_SIZE]; /* where JMSMessageID is spelled */
} evaluation_t;

static inline void evaluation_start(evaluation_t *self, const selector_t *selector, const selector_input_t *input)
{
    self->selector = selector;
    self->like_budget = EVALUATION_LIKE_BUDGET;
    self->like_results = NULL;
    self->steps = 0;
    self->input = input;
    self->pair_count = 0;
    self->searches = 0;
    self->index = NULL;
    self->rest = scan_of(input->encoded->properties);
    self->rest_count = input->encoded->properties.data ? codec_scan_map(&self->rest) : 0;
}

static inline void evaluation_end(evaluation_t *self)
{
    if (self->index || self->like_results) {
        free(self->index);
        free(self->like_results);
    }
}

/* A property's encoded value. When this is absent, the property may still be in `rest`. */
static inline slice_t evaluation_find_plain(evaluation_t *self, slice_t name)
{
    for (uint32_t i = 0; i < self->pair_count; i++)
        if (codec_same_text(self->pairs[i].name, name))
            return self->pairs[i].value;
    slice_t found, value;
    while (self->rest_count > 0 && self->pair_count < EVALUATION_PAIRS &&
           codec_scan_plain_pair(&self->rest, &found, &value)) {
        self->rest_count--;
        self->pairs[self->pair_count].name = found;
        self->pairs[self->pair_count++].value = value;
        if (codec_same_text(found, name))
            return value;
    }
    return (slice_t){0};
}

/* Ordered so that AND is the least of its operands and OR the greatest. */
typedef enum { TRUTH_FALSE, TRUTH_UNKNOWN, TRUTH_TRUE } truth_t;

field_t field_named(slice_t name);
void field_read(field_t field, slice_t name, evaluation_t *evaluation, zjms_value_t *value);
truth_t node_truth(const node_t *node, evaluation_t *evaluation);
/* The value of an expression that has only literals, signs and arithmetic. */
zjms_value_t node_constant(const node_t *node);
int member_order(const void *a, const void *b);

/* The key of one header or property. Its value may point into the evaluation, so the key is made here. */
static inline uint64_t identifier_key(slice_t identifier, const selector_input_t *input,
                                      uint64_t (*key_of)(const zjms_value_t *value))
{
    evaluation_t evaluation;
    evaluation_start(&evaluation, NULL, input);
    zjms_value_t value;
    field_read(field_named(identifier), identifier, &evaluation, &value);
    return key_of(&value);
}

#endif
