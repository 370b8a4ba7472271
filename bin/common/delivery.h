/* How a message is to be delivered, as far as an option or a JSON line says. */
#ifndef COMMON_DELIVERY_H
#define COMMON_DELIVERY_H

#include <zjms.h>

enum { DELIVERY_UNSET = INT32_MIN };

/* Each is DELIVERY_UNSET where nothing was asked for. */
typedef struct {
    int64_t priority;
    int64_t mode;
    int64_t ttl_ms;
    int64_t delay_ms;
} delivery_t;

#define DELIVERY_NOTHING_SET ((delivery_t){DELIVERY_UNSET, DELIVERY_UNSET, DELIVERY_UNSET, DELIVERY_UNSET})

/* What `first` sets, and for the rest what `second` does. */
delivery_t delivery_merge(delivery_t first, delivery_t second);
zjms_err_t delivery_of(zjms_producer_t *producer, delivery_t *self);
/* Refuse a message that would expire before it is due. JMS allows one, but nobody types it on purpose. */
zjms_err_t delivery_check(delivery_t self);
/* Give the producer those settings that are set. */
zjms_err_t delivery_apply(delivery_t self, zjms_producer_t *producer);

#endif
