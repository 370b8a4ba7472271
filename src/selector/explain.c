/* Explains why a message does not match: which conditions fail, and the values that they saw. */
#include "message/value.h"
#include "selector/excerpt.h"
#include "selector/tree.h"

enum { MOST_CONDITIONS = 4, MOST_NAMES = 4 };

typedef struct {
    evaluation_t evaluation;
    buffer_t *out;
    size_t condition_count;
    slice_t names[MOST_NAMES]; /* that the current condition has described */
    size_t name_count;
} explainer_t;

static void describe_value(buffer_t *out, zjms_value_t value)
{
    char text[ZJMS_VALUE_TEXT_SIZE];
    zjms_value_t spelled;
    if (value.type == ZJMS_NULL)
        buffer_printf(out, "not set");
    else if (value.type == ZJMS_STRING)
        buffer_printf(out, "the string '%s'", excerpt_of(value_slice(&value)).text);
    else if (zjms_value_convert(value, ZJMS_STRING, text, &spelled) == ZJMS_OK)
        buffer_printf(out, "the %s %s", zjms_type_name(value.type), text);
    else
        buffer_printf(out, "a byte array");
}

static void describe_names(explainer_t *self, const node_t *node)
{
    for (const node_t *operand = node->operands; operand; operand = operand->next)
        describe_names(self, operand);
    if (node->type != NODE_IDENTIFIER || self->name_count == MOST_NAMES)
        return;
    slice_t name = value_slice(&node->value);
    for (size_t i = 0; i < self->name_count; i++)
        if (slice_equals(self->names[i], name))
            return;
    buffer_printf(self->out, "%s %s is ", self->name_count == 0 ? ":" : ",", excerpt_of(name).text);
    self->names[self->name_count++] = name;
    zjms_value_t value;
    field_read(node->field, name, &self->evaluation, &value);
    describe_value(self->out, value);
}

/* An AND is explained by the first operand that is not true, and an OR by all of its operands. */
static void explain(explainer_t *self, const node_t *node)
{
    static const char *const truths[] = {[TRUTH_FALSE] = "false", [TRUTH_UNKNOWN] = "unknown", [TRUTH_TRUE] = "true"};
    truth_t truth = node_truth(node, &self->evaluation);
    if (truth != TRUTH_TRUE && (node->type == NODE_AND || node->type == NODE_OR)) {
        for (const node_t *operand = node->operands; operand; operand = operand->next) {
            if (node_truth(operand, &self->evaluation) == TRUTH_TRUE)
                continue;
            explain(self, operand);
            if (node->type == NODE_AND)
                break;
        }
    } else if (self->condition_count++ < MOST_CONDITIONS) {
        buffer_printf(self->out, "%s%s is %s", self->condition_count > 1 ? "; " : "", excerpt_of(node->source).text,
                      truths[truth]);
        self->name_count = 0;
        describe_names(self, node);
    }
}

void selector_explain(const selector_t *self, const selector_input_t *input, buffer_t *out)
{
    if (!self) {
        buffer_printf(out, "there is no selector");
        return;
    }
    explainer_t explainer = {.out = out};
    evaluation_start(&explainer.evaluation, self, input);
    explain(&explainer, self->root);
    evaluation_end(&explainer.evaluation);
    if (explainer.condition_count > MOST_CONDITIONS)
        buffer_printf(out, "; and %zu more", explainer.condition_count - MOST_CONDITIONS);
}

static bool misreads_delivery_mode(const node_t *name, const node_t *literal)
{
    if (name->type != NODE_IDENTIFIER || name->field != FIELD_DELIVERY_MODE || literal->type != NODE_LITERAL)
        return false;
    return literal->value.type != ZJMS_STRING || !(slice_is(value_slice(&literal->value), "PERSISTENT") ||
                                                   slice_is(value_slice(&literal->value), "NON_PERSISTENT"));
}

zjms_err_t selector_check_delivery_mode(const selector_t *self)
{
    for (const node_t *node = self ? self->last_made : NULL; node; node = node->made_before) {
        const node_t *left = node->operands;
        if (node->type == NODE_COMPARISON &&
            (misreads_delivery_mode(left, left->next) || misreads_delivery_mode(left->next, left)))
            return error_set(ZJMS_ESELECTOR, "%s: in a selector, JMSDeliveryMode is 'PERSISTENT' or 'NON_PERSISTENT'",
                             excerpt_of(node->source).text);
    }
    return ZJMS_OK;
}
