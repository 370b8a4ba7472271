/* The packed map of a VERB_ADMIN's arguments, or of one row of its answer. It may be malformed. */
#ifndef WIRE_ARGUMENTS_H
#define WIRE_ARGUMENTS_H

#include "base/scan.h"

/* The first value with this key, still packed; absent when there is none. */
static inline slice_t arguments_find(slice_t arguments, const char *key)
{
    scan_t scan = scan_of(arguments);
    for (uint32_t count = scan_map(&scan); count > 0 && !scan.failed; count--) {
        bool is_wanted = slice_is(scan_str(&scan), key);
        slice_t value = scan_skip(&scan, 1);
        if (is_wanted && !scan.failed)
            return value;
    }
    return (slice_t){0};
}

/* Absent unless the value is a text. */
static inline slice_t arguments_text(slice_t arguments, const char *key)
{
    scan_t value = scan_of(arguments_find(arguments, key));
    return scan_str(&value);
}

#endif
