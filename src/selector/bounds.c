/*
 * An integer or a double is keyed by its bits as a double, rearranged to sort. Floats have keys of their own, since
 * Java rounds a long before it compares it with one: otherwise a range of timestamps would be minutes too wide. They
 * and the other types take the keys that NaNs would have.
 */
#include "selector/bounds.h"

#include <float.h>
#include <math.h>

#include "base/containers/key_table.h"
#include "base/numbers.h"
#include "selector/tree.h"

#define KEY_NONE UINT64_C(0) /* null, NaN and byte arrays, which no bound has */
#define KEY_FLOATS UINT64_C(0x100000000)
#define KEY_BOOLS UINT64_C(0x200000000)
#define KEY_STRINGS UINT64_C(0xfff8000000000000)

enum { STRING_HASH_SHIFT = 14, IDENTIFIERS_MOST = 8 };

/* In both, the sum turns -0 into 0. */
static uint64_t double_key(double real)
{
    uint64_t bits = (double_bits_t){.real = real + 0.0}.bits;
    return bits >> 63 ? ~bits : bits | UINT64_C(1) << 63;
}

static uint64_t float_key(float real)
{
    uint32_t bits = (float_bits_t){.real = real + 0.0F}.bits;
    return KEY_FLOATS + (uint32_t)(bits >> 31 ? ~bits : bits | UINT32_C(1) << 31);
}

static uint64_t string_key(slice_t text)
{
    return KEY_STRINGS | key_table_hash(&(key_table_t){0}, text) >> STRING_HASH_SHIFT;
}

static uint64_t key_of(const zjms_value_t *value)
{
    if (value_is_integer(value))
        return double_key((double)value->integer);
    if (value_is_real(value) && !isnan(value->real))
        return value->type == ZJMS_FLOAT ? float_key((float)value->real) : double_key(value->real);
    if (value->type == ZJMS_STRING)
        return string_key(value_slice(value));
    return value->type == ZJMS_BOOL ? KEY_BOOLS + (value->integer != 0) : KEY_NONE;
}

uint64_t sort_key_of(slice_t identifier, const selector_input_t *input)
{
    return identifier_key(identifier, input, key_of);
}

/* Where a number falls among the keys of one type. */
typedef struct {
    range_t all;   /* the keys of that type */
    range_t near;  /* the keys of the values that may equal the number */
    bool is_exact; /* all of those values do equal it; otherwise some may be less or greater */
} place_t;

static place_t place_among_doubles(const zjms_value_t *number)
{
    double real = value_is_real(number) ? number->real : (double)number->integer;
    place_t place = {{double_key(-INFINITY), double_key(INFINITY) + 1}, {double_key(real), double_key(real) + 1}, true};
    if (value_is_integer(number)) {
        place.is_exact = fabs(real) < 0x1p53;
    } else if (number->type == ZJMS_FLOAT && fabs(real) >= 0x1p24 && !isinf(real)) {
        /* An integer is rounded to a float first. */
        double margin = fabs(real) * FLT_EPSILON;
        place.near = (range_t){double_key(real - margin), double_key(real + margin) + 1};
        place.is_exact = false;
    }
    return place;
}

static place_t place_among_floats(const zjms_value_t *number)
{
    float nearest = value_is_real(number) ? (float)number->real : (float)number->integer;
    range_t near = {float_key(nearest), float_key(nearest) + 1};
    /* No float equals a double that lies between two of them. */
    if (value_is_real(number) && nearest != number->real)
        near.from = near.to = nearest < number->real ? near.to : near.from;
    return (place_t){{float_key(-INFINITY), float_key(INFINITY) + 1}, near, true};
}

static bool add_compared(ranges_t *keys, operator_t applied_by, place_t place)
{
    switch (applied_by) {
    case OPERATOR_LESS:
        return ranges_try_add(keys, place.all.from, place.is_exact ? place.near.from : place.near.to);
    case OPERATOR_LESS_OR_EQUAL:
        return ranges_try_add(keys, place.all.from, place.near.to);
    case OPERATOR_GREATER:
        return ranges_try_add(keys, place.is_exact ? place.near.to : place.near.from, place.all.to);
    case OPERATOR_GREATER_OR_EQUAL:
        return ranges_try_add(keys, place.near.from, place.all.to);
    default:
        return ranges_try_add(keys, place.near.from, place.near.to);
    }
}

static bool add_key(ranges_t *keys, uint64_t key)
{
    return ranges_try_add(keys, key, key + 1);
}

static bool is_constant(const node_t *node)
{
    if (node->type != NODE_SIGN && node->type != NODE_ARITHMETIC)
        return node->type == NODE_LITERAL;
    for (const node_t *operand = node->operands; operand; operand = operand->next)
        if (!is_constant(operand))
            return false;
    return true;
}

static bool names(const node_t *node, slice_t identifier)
{
    return node->type == NODE_IDENTIFIER && slice_equals(value_slice(&node->value), identifier);
}

/*
 * These add to `keys` those for which a condition can be true. They return false if that might be any key, and `keys`
 * then means nothing.
 */
static bool add_condition(ranges_t *keys, const node_t *node, slice_t identifier);

static bool add_comparison(ranges_t *keys, operator_t applied_by, const node_t *other)
{
    if (applied_by == OPERATOR_NOT_EQUAL || !is_constant(other))
        return false;
    zjms_value_t value = node_constant(other);
    if (key_of(&value) == KEY_NONE)
        return false;
    if (!value_is_integer(&value) && !value_is_real(&value))
        return add_key(keys, key_of(&value));
    return add_compared(keys, applied_by, place_among_doubles(&value)) &&
           add_compared(keys, applied_by, place_among_floats(&value));
}

static operator_t reversed(operator_t applied_by)
{
    switch (applied_by) {
    case OPERATOR_LESS:
        return OPERATOR_GREATER;
    case OPERATOR_LESS_OR_EQUAL:
        return OPERATOR_GREATER_OR_EQUAL;
    case OPERATOR_GREATER:
        return OPERATOR_LESS;
    case OPERATOR_GREATER_OR_EQUAL:
        return OPERATOR_LESS_OR_EQUAL;
    default:
        return applied_by;
    }
}

/* The keys that several conditions have in common. One that allows any key is left out. */
typedef struct {
    ranges_t keys;
    bool is_bounded;
} common_t;

/* This frees `keys`. Without memory, more stay in common than need to. */
static void common_narrow(common_t *self, bool is_bounded, ranges_t *keys)
{
    if (is_bounded && !self->is_bounded) {
        *self = (common_t){*keys, true};
        *keys = (ranges_t){0};
        return;
    }
    uint64_t gap = 0;
    for (uint32_t i = 0; is_bounded && i <= ranges_count(keys); gap = ranges_at(keys, i++).to)
        (void)ranges_try_remove(&self->keys, gap, ranges_at(keys, i).from);
    ranges_free(keys);
}

static bool add_common(ranges_t *keys, common_t *common)
{
    bool is_bounded = common->is_bounded;
    for (uint32_t i = 0; is_bounded && i < ranges_count(&common->keys); i++)
        is_bounded = ranges_try_add(keys, ranges_at(&common->keys, i).from, ranges_at(&common->keys, i).to);
    ranges_free(&common->keys);
    return is_bounded;
}

static bool add_between(ranges_t *keys, const node_t *node)
{
    const node_t *low = node->operands->next;
    if (node->negated)
        return add_comparison(keys, OPERATOR_LESS, low) && add_comparison(keys, OPERATOR_GREATER, low->next);
    common_t common = {0};
    ranges_t part = {0};
    common_narrow(&common, add_comparison(&part, OPERATOR_GREATER_OR_EQUAL, low), &part);
    common_narrow(&common, add_comparison(&part, OPERATOR_LESS_OR_EQUAL, low->next), &part);
    return add_common(keys, &common);
}

static bool add_members(ranges_t *keys, const node_t *node)
{
    const slice_t *members = (const slice_t *)(const void *)node->members.data;
    size_t count = node->members.size / sizeof *members;
    bool is_bounded = !node->negated && count <= BOUND_RANGES_MOST;
    for (size_t i = 0; is_bounded && i < count; i++)
        is_bounded = add_key(keys, string_key(members[i]));
    return is_bounded;
}

static bool add_conjunction(ranges_t *keys, const node_t *node, slice_t identifier)
{
    common_t common = {0};
    ranges_t part = {0};
    for (const node_t *operand = node->operands; operand; operand = operand->next)
        common_narrow(&common, add_condition(&part, operand, identifier), &part);
    return add_common(keys, &common);
}

static bool add_condition(ranges_t *keys, const node_t *node, slice_t identifier)
{
    const node_t *first = node->operands;
    switch (node->type) {
    case NODE_IDENTIFIER:
        return names(node, identifier) && add_key(keys, KEY_BOOLS + true);
    case NODE_COMPARISON:
        if (names(first, identifier))
            return add_comparison(keys, first->next->applied_by, first->next);
        return names(first->next, identifier) && add_comparison(keys, reversed(first->next->applied_by), first);
    case NODE_BETWEEN:
        return names(first, identifier) && add_between(keys, node);
    case NODE_IN:
        return names(first, identifier) && add_members(keys, node);
    case NODE_AND:
        return add_conjunction(keys, node, identifier);
    case NODE_OR:
        for (const node_t *operand = first; operand; operand = operand->next)
            if (!add_condition(keys, operand, identifier) || ranges_count(keys) > BOUND_RANGES_MOST)
                return false;
        return true;
    default:
        /* NOT is left out too: "NOT qty < 5" is true of a NaN and of a string. */
        return false;
    }
}

typedef struct {
    slice_t of[IDENTIFIERS_MOST];
    uint32_t count;
} identifiers_t;

static void collect(identifiers_t *self, const node_t *node)
{
    if (node->type == NODE_NOT || node->type == NODE_LIKE || node->type == NODE_IS_NULL)
        return;
    for (const node_t *operand = node->operands; operand; operand = operand->next)
        collect(self, operand);
    if (node->type != NODE_IDENTIFIER || node->field == FIELD_DELIVERY_COUNT || self->count == IDENTIFIERS_MOST)
        return;
    for (uint32_t i = 0; i < self->count; i++)
        if (names(node, self->of[i]))
            return;
    self->of[self->count++] = value_slice(&node->value);
}

/* One that is open-ended, or of a flag, is likely to let many messages through. */
static bool is_wide(const bound_t *bound)
{
    return ranges_contain(&bound->keys, double_key(-INFINITY)) || ranges_contain(&bound->keys, double_key(INFINITY)) ||
           ranges_next(&bound->keys, KEY_BOOLS).from <= KEY_BOOLS + true;
}

bounds_t bounds_of(const selector_t *selector)
{
    identifiers_t identifiers = {0};
    if (selector)
        collect(&identifiers, selector->root);
    bound_t found[IDENTIFIERS_MOST] = {0};
    uint32_t narrow_count = 0;
    uint32_t count = 0;
    for (uint32_t i = 0; i < identifiers.count; i++) {
        bound_t bound = {.identifier = identifiers.of[i]};
        if (!add_condition(&bound.keys, selector->root, bound.identifier) ||
            ranges_count(&bound.keys) > BOUND_RANGES_MOST) {
            ranges_free(&bound.keys);
            continue;
        }
        uint32_t at = is_wide(&bound) ? count : narrow_count++;
        memmove(&found[at + 1], &found[at], (count++ - at) * sizeof *found);
        found[at] = bound;
    }
    while (count > BOUNDS_MOST)
        ranges_free(&found[--count].keys);
    bounds_t self = {.count = count};
    memcpy(self.of, found, count * sizeof *found);
    return self;
}

void bounds_free(bounds_t *self)
{
    while (self->count > 0)
        ranges_free(&self->of[--self->count].keys);
}

static bool overlap(const ranges_t *a, const ranges_t *b)
{
    for (uint32_t i = 0, j = 0; i < ranges_count(a) && j < ranges_count(b);) {
        if (ranges_at(a, i).to <= ranges_at(b, j).from)
            i++;
        else if (ranges_at(b, j).to <= ranges_at(a, i).from)
            j++;
        else
            return true;
    }
    return false;
}

bool bound_excludes(const bound_t *self, const bounds_t *other)
{
    for (const bound_t *bound = other->of; bound < other->of + other->count; bound++)
        if (slice_equals(bound->identifier, self->identifier))
            return !overlap(&self->keys, &bound->keys);
    return false;
}
