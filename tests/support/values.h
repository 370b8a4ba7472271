/* Comparing typed values. */
#ifndef SUPPORT_VALUES_H
#define SUPPORT_VALUES_H

#include <math.h>
#include <string.h>

#include <zjms/value.h>

#include "support/test.h"

/* A NaN is the same as a NaN, and -0.0 differs from 0.0. */
static inline bool same_value(zjms_value_t a, zjms_value_t b)
{
    bool same_real = isnan(a.real) ? isnan(b.real) : a.real == b.real && !signbit(a.real) == !signbit(b.real);
    return a.type == b.type && a.integer == b.integer && same_real && a.size == b.size &&
           (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

static inline const char *show_value(zjms_value_t value)
{
    return test_format("%s {%lld, %.17g, \"%.*s\"}", zjms_type_name(value.type), (long long)value.integer, value.real,
                       (int)value.size, value.data ? (const char *)value.data : "");
}

#define assert_value(got, wanted)                                                            \
    do {                                                                                     \
        zjms_value_t got_value = (got);                                                      \
        zjms_value_t wanted_value = (wanted);                                                \
        if (!same_value(got_value, wanted_value))                                            \
            ck_abort_msg("got %s, not %s", show_value(got_value), show_value(wanted_value)); \
    } while (0)

#endif
