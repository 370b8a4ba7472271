/* Repeatable random input for property tests. A test's seed is its index, which a failure reports, plus $TEST_SEED. */
#ifndef UNIT_SEEDED_H
#define UNIT_SEEDED_H

#include <stdio.h>
#include <stdlib.h>

#include "base/buffer.h"
#include "support/test.h"

enum { SEEDS = 4 };

/* Like ck_assert_msg, but silent on success: Check's own writes to a pipe each time, too slowly for long loops. */
#define assert_quietly(condition, ...) ((condition) ? (void)0 : (void)ck_abort_msg(__VA_ARGS__))
#define PICK(choices) (choices)[below(COUNT_OF(choices))]

static inline void seed_with(int index)
{
    const char *offset = getenv("TEST_SEED");
    srand48(index + (offset ? strtol(offset, NULL, 10) : 0));
}

static inline size_t below(size_t bound)
{
    return (size_t)lrand48() % bound;
}

static inline uint64_t any_bits(void)
{
    uint64_t high = (uint32_t)mrand48();
    return high << 32 | (uint32_t)mrand48();
}

/* As likely to be short as long, so that every width of encoding comes up. */
static inline int64_t any_integer(void)
{
    return (int64_t)any_bits() >> below(64);
}

/* Overwrite a few bytes, and sometimes cut the end off. */
static inline void damage(buffer_t *bytes)
{
    for (size_t count = 1 + below(3); count > 0; count--)
        bytes->data[below(bytes->size)] = (char)(below(2) ? below(256) : 0xc0 + below(32));
    if (below(4) == 0)
        bytes->size = below(bytes->size);
}

#endif
