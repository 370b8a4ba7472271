/* The settings that apply to one destination. */
#ifndef BASE_POLICY_H
#define BASE_POLICY_H

#include <zjms/types.h>

typedef enum { WHEN_FULL_BLOCK, WHEN_FULL_REFUSE, WHEN_FULL_DROP_OLDEST } when_full_t;

/* A duration of ZJMS_FOREVER never ends. */
typedef struct {
    bool auto_create;
    bool literal_names;        /* whether it may be created under a name that base/config/foreign.h knows */
    bool has_redelivery_delay; /* whether it was set explicitly, even to 0 */
    uint32_t max_deliveries;   /* 0 for no limit */
    int64_t redelivery_delay_ms;
    uint64_t max_size; /* in bytes; 0 for no limit */
    when_full_t when_full;
    zjms_on_slow_t on_slow;
    int64_t stall_timeout_ms;
    int64_t loan_timeout_ms;
    bool require_all_hosts;
} policy_t;

#define POLICY_DEFAULTS                          \
    ((policy_t){.auto_create = true,             \
                .max_deliveries = 10,            \
                .stall_timeout_ms = 5000,        \
                .loan_timeout_ms = ZJMS_FOREVER, \
                .require_all_hosts = true})

/* The delay before a redelivery. A request of -1 means redelivery_delay, and -N means that if it is set, or else N. */
static inline int64_t policy_delay_ms(const policy_t *self, int64_t asked_ms)
{
    if (asked_ms >= 0)
        return asked_ms;
    return asked_ms == -1 || self->has_redelivery_delay ? self->redelivery_delay_ms : -asked_ms;
}

#endif
