/* Small arithmetic helpers. */
#ifndef BASE_NUMBERS_H
#define BASE_NUMBERS_H

#include <stdint.h>
#include <sys/param.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define KIB ((uint64_t)1 << 10)
#define MIB ((uint64_t)1 << 20)

/* These replace the C library's, which evaluate an argument twice. The numbered names let them nest. */
#undef MIN
#undef MAX
#define MIN(a, b) CHOOSE(<, a, b, __COUNTER__)
#define MAX(a, b) CHOOSE(>, a, b, __COUNTER__)
#define CHOOSE(order, a, b, id) CHOOSE_NUMBERED(order, a, b, id)
#define CHOOSE_NUMBERED(order, a, b, id)                       \
    __extension__({                                            \
        __typeof__((a) + (b)) left##id = (a), right##id = (b); \
        left##id order right##id ? left##id : right##id;       \
    })

/* a - b, or 0 where that would be negative. */
static inline uint64_t less_or_zero(uint64_t a, uint64_t b)
{
    return a > b ? a - b : 0;
}

#endif
