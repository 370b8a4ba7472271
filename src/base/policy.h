/* The settings that apply to one destination. */
#ifndef BASE_POLICY_H
#define BASE_POLICY_H

#include <zjms/types.h>

typedef enum { WHEN_FULL_BLOCK, WHEN_FULL_REFUSE, WHEN_FULL_DROP_OLDEST } when_full_t;
typedef enum { ON_EXPIRY_DROP, ON_EXPIRY_DEAD_LETTER } on_expiry_t;

/* The unit of redelivery_backoff is a thousandth. */
enum { BACKOFF_NONE = 1000 };

enum { LAST_VALUE_KEY_SIZE = 64 };

/* A duration of ZJMS_FOREVER never ends. */
typedef struct {
    bool auto_create;
    bool literal_names;        /* whether it may be created under a name that base/config/foreign.h knows */
    bool has_redelivery_delay; /* whether it was set explicitly, even to 0 */
    uint32_t max_deliveries;   /* 0 for no limit */
    int64_t redelivery_delay_ms;
    uint32_t redelivery_backoff; /* each delay is the one before times this, over BACKOFF_NONE */
    int64_t max_redelivery_delay_ms;
    int64_t max_age_ms;
    on_expiry_t on_expiry;
    uint64_t max_size; /* in bytes; 0 for no limit */
    when_full_t when_full;
    zjms_on_slow_t on_slow;
    int64_t stall_timeout_ms;
    int64_t loan_timeout_ms;
    bool require_all_hosts;
    char last_value_key[LAST_VALUE_KEY_SIZE]; /* a property's name, or empty */
} policy_t;

#define POLICY_DEFAULTS                                  \
    ((policy_t){.auto_create = true,                     \
                .max_deliveries = 10,                    \
                .redelivery_backoff = BACKOFF_NONE,      \
                .max_redelivery_delay_ms = ZJMS_FOREVER, \
                .max_age_ms = ZJMS_FOREVER,              \
                .stall_timeout_ms = 5000,                \
                .loan_timeout_ms = ZJMS_FOREVER,         \
                .require_all_hosts = true})

/*
 * The delay after delivery number `delivery_count` has failed. A request of 0 or more is taken as it is. A request of
 * -1 means redelivery_delay, and -N means that if it is set, or else N. Those two grow by redelivery_backoff.
 */
static inline int64_t policy_delay_ms(const policy_t *self, int64_t asked_ms, uint32_t delivery_count)
{
    /* A backoff with nothing to multiply would do nothing, so it has a first delay of its own. */
    enum { FIRST_BACKOFF_MS = 1000 };
    if (asked_ms >= 0)
        return asked_ms;
    int64_t first_ms = self->redelivery_delay_ms;
    if (!self->has_redelivery_delay && asked_ms != -1)
        first_ms = -asked_ms;
    else if (!self->has_redelivery_delay && first_ms == 0 && self->redelivery_backoff > BACKOFF_NONE)
        first_ms = FIRST_BACKOFF_MS;
    int64_t most_ms = self->max_redelivery_delay_ms < 0 ? INT64_MAX / 4 : self->max_redelivery_delay_ms;
    double delay_ms = (double)first_ms;
    double factor = (double)self->redelivery_backoff / BACKOFF_NONE;
    for (uint32_t i = 1; i < delivery_count && factor > 1 && delay_ms > 0 && delay_ms < (double)most_ms; i++)
        delay_ms *= factor;
    return delay_ms < (double)most_ms ? (int64_t)delay_ms : most_ms;
}

#endif
