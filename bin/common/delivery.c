#include "common/delivery.h"

#include <inttypes.h>

#include "base/error.h"

static int64_t first_set(int64_t first, int64_t second)
{
    return first != DELIVERY_UNSET ? first : second;
}

delivery_t delivery_merge(delivery_t first, delivery_t second)
{
    return (delivery_t){first_set(first.priority, second.priority), first_set(first.mode, second.mode),
                        first_set(first.ttl_ms, second.ttl_ms), first_set(first.delay_ms, second.delay_ms)};
}

zjms_err_t delivery_of(zjms_producer_t *producer, delivery_t *self)
{
    int priority = 0;
    zjms_delivery_mode_t mode = ZJMS_PERSISTENT;
    zjms_err_t err = zjms_producer_get_priority(producer, &priority);
    if (err == ZJMS_OK)
        err = zjms_producer_get_delivery_mode(producer, &mode);
    *self = (delivery_t){.priority = priority, .mode = mode};
    if (err == ZJMS_OK)
        err = zjms_producer_get_time_to_live(producer, &self->ttl_ms);
    return err != ZJMS_OK ? err : zjms_producer_get_delivery_delay(producer, &self->delay_ms);
}

zjms_err_t delivery_check(delivery_t self)
{
    if (self.ttl_ms <= 0 || self.delay_ms < self.ttl_ms)
        return ZJMS_OK;
    return error_set(ZJMS_EINVAL,
                     "with a ttl of %" PRId64 " ms and a delay of %" PRId64 " ms the message could never be "
                     "delivered; both count from the send, so the ttl must be the longer",
                     self.ttl_ms, self.delay_ms);
}

zjms_err_t delivery_apply(delivery_t self, zjms_producer_t *producer)
{
    zjms_err_t err = ZJMS_OK;
    if (self.priority != DELIVERY_UNSET)
        err = zjms_producer_set_priority(producer, (int)self.priority);
    if (err == ZJMS_OK && self.mode != DELIVERY_UNSET)
        err = zjms_producer_set_delivery_mode(producer, (zjms_delivery_mode_t)self.mode);
    if (err == ZJMS_OK && self.ttl_ms != DELIVERY_UNSET)
        err = zjms_producer_set_time_to_live(producer, self.ttl_ms);
    if (err == ZJMS_OK && self.delay_ms != DELIVERY_UNSET)
        err = zjms_producer_set_delivery_delay(producer, self.delay_ms);
    return err;
}
