/*
 * Index keys. A float property equals every integer that rounds to it, so all numbers are keyed by their nearest
 * float. Past 2^53 even that is unsafe, as rounding by way of a double can differ, and such literals give no key.
 */
#include <math.h>

#include "message/value.h"
#include "selector/tree.h"

/* FNV-1a. */
static uint64_t hash(const void *data, size_t size)
{
    uint64_t sum = 0xcbf29ce484222325U;
    for (size_t i = 0; i < size; i++)
        sum = (sum ^ ((const uint8_t *)data)[i]) * 0x100000001b3U;
    return sum;
}

static double number_of(const zjms_value_t *value)
{
    return value_is_real(value) ? value->real : (double)value->integer;
}

static uint64_t key_of(const zjms_value_t *value)
{
    if (value_has_data(value))
        return hash(value->data, value->size);
    if (value->type == ZJMS_NULL)
        return 0;
    float nearest = (float)number_of(value) + 0.0F; /* the sum turns -0 into 0 */
    return hash(&nearest, sizeof nearest);
}

static bool find_key(const node_t *node, slice_t *identifier, uint64_t *key)
{
    if (node->type == NODE_AND) {
        for (const node_t *operand = node->operands; operand; operand = operand->next)
            if (find_key(operand, identifier, key))
                return true;
        return false;
    }
    if (node->type != NODE_COMPARISON || node->operands->next->applied_by != OPERATOR_EQUAL)
        return false;
    bool name_first = node->operands->type == NODE_IDENTIFIER;
    const node_t *name = name_first ? node->operands : node->operands->next;
    const node_t *literal = name_first ? node->operands->next : node->operands;
    if (name->type != NODE_IDENTIFIER || literal->type != NODE_LITERAL || fabs(number_of(&literal->value)) >= 0x1p53)
        return false;
    *identifier = value_slice(&name->value);
    *key = key_of(&literal->value);
    return true;
}

bool selector_key(const selector_t *self, slice_t *identifier, uint64_t *key)
{
    return self && find_key(self->root, identifier, key);
}

uint64_t selector_key_of(slice_t identifier, const selector_input_t *input)
{
    return identifier_key(identifier, input, key_of);
}
