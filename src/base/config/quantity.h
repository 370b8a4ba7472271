/* Durations and sizes as people write them. A mistake gives ZJMS_EINVAL and a sentence that shows the right form. */
#ifndef BASE_CONFIG_QUANTITY_H
#define BASE_CONFIG_QUANTITY_H

#include "base/buffer.h"
#include "base/error.h"

/* "250ms", "1.5 s", "2m", "24h", "7d", "0", or "forever", which is ZJMS_FOREVER. */
zjms_err_t quantity_parse_duration(const char *text, int64_t *milliseconds);
/* "4096", "64KiB", "1.5 GiB". */
zjms_err_t quantity_parse_size(const char *text, uint64_t *bytes);
/* Decimal digits and nothing else. */
zjms_err_t quantity_parse_count(const char *text, uint64_t most, uint64_t *count);
/* "2" or "1.5", as a number of thousandths. */
zjms_err_t quantity_parse_thousandths(const char *text, uint64_t *thousandths);

/* Append the amount exactly, in the largest unit that divides it. */
void quantity_print_duration(int64_t milliseconds, buffer_t *out);
void quantity_print_size(uint64_t bytes, buffer_t *out);

#endif
