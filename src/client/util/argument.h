/* Checks on the arguments of public functions, so that each kind of mistake gets the same message everywhere. */
#ifndef CLIENT_UTIL_ARGUMENT_H
#define CLIENT_UTIL_ARGUMENT_H

#include "message/encoded_message.h"

#define argument_missing(what) error_set(ZJMS_EINVAL, "%s: %s is NULL", __func__, what)

static inline zjms_err_t argument_check_delivery_mode(zjms_delivery_mode_t mode)
{
    if (mode == ZJMS_PERSISTENT || mode == ZJMS_NON_PERSISTENT)
        return ZJMS_OK;
    return error_set(ZJMS_EINVAL, "%d is not a delivery mode: use ZJMS_PERSISTENT or ZJMS_NON_PERSISTENT", (int)mode);
}

static inline zjms_err_t argument_check_priority(int priority)
{
    if (priority >= 0 && priority < PRIORITY_COUNT)
        return ZJMS_OK;
    return error_set(ZJMS_EINVAL, "priority %d is out of range: use 0 to 9", priority);
}

/* A duration that may be ZJMS_FOREVER. */
static inline zjms_err_t argument_check_timeout(const char *what, int64_t duration_ms)
{
    if (duration_ms >= ZJMS_FOREVER)
        return ZJMS_OK;
    return error_set(ZJMS_EINVAL, "a %s of %lld ms is negative: use ZJMS_FOREVER for no limit", what,
                     (long long)duration_ms);
}

static inline zjms_err_t argument_check_delay(int64_t delay_ms)
{
    return delay_ms >= 0 ? ZJMS_OK : error_set(ZJMS_EINVAL, "a delay of %lld ms is negative", (long long)delay_ms);
}

#endif
