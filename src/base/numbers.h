/* Small arithmetic helpers. MIN and MAX come from the C library. */
#ifndef BASE_NUMBERS_H
#define BASE_NUMBERS_H

#include <stdint.h>
#include <sys/param.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define KIB ((uint64_t)1 << 10)
#define MIB ((uint64_t)1 << 20)

/* a - b, or 0 where that would be negative. */
static inline uint64_t less_or_zero(uint64_t a, uint64_t b)
{
    return a > b ? a - b : 0;
}

#endif
