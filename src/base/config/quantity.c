#include "base/config/quantity.h"

#include <inttypes.h>
#include <strings.h>

#include "base/numbers.h"
#include "base/slice.h"

typedef struct {
    const char *name;
    uint64_t scale;
} unit_t;

static const unit_t durations[] = {{"ms", 1}, {"s", 1000}, {"m", 60000}, {"h", 3600000}, {"d", 86400000}};
static const unit_t sizes[] = {{"", 1}, {"B", 1}, {"KiB", KIB}, {"MiB", MIB}, {"GiB", MIB *KIB}, {"TiB", MIB *MIB}};

/* `digits` over `divisor`. strtod would follow the host program's locale, and round. */
typedef struct {
    uint64_t digits;
    uint64_t divisor;
    const char *unit;
} amount_t;

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool append_digit(uint64_t *number, int digit)
{
    return !__builtin_mul_overflow(*number, 10, number) && !__builtin_add_overflow(*number, digit, number);
}

static bool read_amount(const char *text, amount_t *amount)
{
    *amount = (amount_t){.divisor = 1};
    const char *at = text;
    for (; is_digit(*at); at++)
        if (!append_digit(&amount->digits, *at - '0'))
            return false;
    if (*at == '.' && is_digit(at[1]))
        for (at++; is_digit(*at); at++)
            if (!append_digit(&amount->digits, *at - '0') || !append_digit(&amount->divisor, 0))
                return false;
    amount->unit = at + strspn(at, " \t");
    return at != text;
}

/* Rounds up, so that a small amount never becomes 0, which has a special meaning. */
static bool scale_amount(amount_t amount, uint64_t scale, uint64_t *result)
{
    uint64_t product;
    if (__builtin_mul_overflow(amount.digits, scale, &product))
        return false;
    *result = product / amount.divisor + (product % amount.divisor != 0);
    return *result <= INT64_MAX;
}

zjms_err_t quantity_parse_duration(const char *text, int64_t *milliseconds)
{
    *milliseconds = strcasecmp(text, "forever") == 0 ? ZJMS_FOREVER : 0;
    if (*milliseconds == ZJMS_FOREVER || strcmp(text, "0") == 0)
        return ZJMS_OK;
    amount_t amount;
    bool is_number = read_amount(text, &amount);
    if (is_number && !*amount.unit)
        return error_set(ZJMS_EINVAL, "the duration \"%.60s\" needs a unit: ms, s, m, h or d", text);
    for (size_t i = 0; is_number && i < COUNT_OF(durations); i++) {
        uint64_t scaled;
        if (strcasecmp(amount.unit, durations[i].name) != 0)
            continue;
        if (!scale_amount(amount, durations[i].scale, &scaled))
            return error_set(ZJMS_EINVAL, "the duration \"%.60s\" is too long; write forever", text);
        *milliseconds = (int64_t)scaled;
        return ZJMS_OK;
    }
    return error_set(ZJMS_EINVAL, "\"%.60s\" is not a duration: write a number with ms, s, m, h or d, or 0, or forever",
                     text);
}

zjms_err_t quantity_parse_size(const char *text, uint64_t *bytes)
{
    *bytes = 0;
    amount_t amount;
    bool is_number = read_amount(text, &amount);
    for (size_t i = 0; is_number && i < COUNT_OF(sizes); i++) {
        if (strcasecmp(amount.unit, sizes[i].name) != 0 || (sizes[i].scale == 1 && amount.divisor > 1))
            continue;
        if (!scale_amount(amount, sizes[i].scale, bytes))
            return error_set(ZJMS_EINVAL, "the size \"%.60s\" is too large", text);
        return ZJMS_OK;
    }
    return error_set(ZJMS_EINVAL, "\"%.60s\" is not a size: write a number of bytes, or one with KiB, MiB or GiB",
                     text);
}

zjms_err_t quantity_parse_count(const char *text, uint64_t most, uint64_t *count)
{
    *count = 0;
    amount_t amount;
    if (!read_amount(text, &amount) || amount.divisor > 1 || *amount.unit || amount.digits > most)
        return error_set(ZJMS_EINVAL, "\"%.60s\" is not a whole number from 0 to %" PRIu64, text, most);
    *count = amount.digits;
    return ZJMS_OK;
}

zjms_err_t quantity_parse_thousandths(const char *text, uint64_t *thousandths)
{
    *thousandths = 0;
    amount_t amount;
    if (!read_amount(text, &amount) || *amount.unit || !scale_amount(amount, 1000, thousandths))
        return error_set(ZJMS_EINVAL, "\"%.60s\" is not a number such as 2 or 1.5", text);
    return ZJMS_OK;
}

static void print_amount(uint64_t amount, const unit_t *units, size_t count, buffer_t *out)
{
    const unit_t *unit = &units[0];
    for (size_t i = 1; i < count; i++)
        if (units[i].scale > 1 && amount % units[i].scale == 0)
            unit = &units[i];
    buffer_printf(out, "%" PRIu64 "%s", amount / unit->scale, amount ? unit->name : "");
}

void quantity_print_duration(int64_t milliseconds, buffer_t *out)
{
    if (milliseconds < 0)
        buffer_printf(out, "forever");
    else
        print_amount((uint64_t)milliseconds, durations, COUNT_OF(durations), out);
}

void quantity_print_size(uint64_t bytes, buffer_t *out)
{
    print_amount(bytes, sizes, COUNT_OF(sizes), out);
}
