/* The headers that are numbers: how and when a message is delivered. */
#include "base/clock.h"
#include "base/numbers.h"
#include "message/state.h"

zjms_err_t zjms_message_get_delivery_mode(const zjms_message_t *self, zjms_delivery_mode_t *mode_p)
{
    if (!self || !mode_p)
        return message_null_argument();
    *mode_p = self->envelope.persistent ? ZJMS_PERSISTENT : ZJMS_NON_PERSISTENT;
    return ZJMS_OK;
}

zjms_err_t zjms_message_set_delivery_mode(zjms_message_t *self, zjms_delivery_mode_t mode)
{
    if (!self)
        return message_null_argument();
    if (mode != ZJMS_PERSISTENT && mode != ZJMS_NON_PERSISTENT)
        return error_set(ZJMS_EINVAL, "the delivery mode %d is neither ZJMS_PERSISTENT nor ZJMS_NON_PERSISTENT",
                         (int)mode);
    self->envelope.persistent = mode == ZJMS_PERSISTENT;
    return ZJMS_OK;
}

zjms_err_t zjms_message_get_priority(const zjms_message_t *self, int *priority_p)
{
    if (!self || !priority_p)
        return message_null_argument();
    *priority_p = self->envelope.priority;
    return ZJMS_OK;
}

zjms_err_t zjms_message_set_priority(zjms_message_t *self, int priority)
{
    if (!self)
        return message_null_argument();
    if (priority < 0 || priority >= PRIORITY_COUNT)
        return error_set(ZJMS_EINVAL, "the priority %d is not between 0 and %d", priority, PRIORITY_COUNT - 1);
    self->envelope.priority = (uint8_t)priority;
    return ZJMS_OK;
}

zjms_err_t zjms_message_get_timestamp(const zjms_message_t *self, int64_t *time_ms_p)
{
    if (!self || !time_ms_p)
        return message_null_argument();
    *time_ms_p = self->envelope.timestamp_ms;
    return ZJMS_OK;
}

zjms_err_t zjms_message_set_timestamp(zjms_message_t *self, int64_t time_ms)
{
    if (!self)
        return message_null_argument();
    self->envelope.timestamp_ms = time_ms;
    return ZJMS_OK;
}

zjms_err_t zjms_message_get_expiration(const zjms_message_t *self, int64_t *time_ms_p)
{
    if (!self || !time_ms_p)
        return message_null_argument();
    *time_ms_p = self->envelope.expiration_ms;
    return ZJMS_OK;
}

zjms_err_t zjms_message_set_expiration(zjms_message_t *self, int64_t time_ms)
{
    if (!self)
        return message_null_argument();
    self->envelope.expiration_ms = time_ms;
    return ZJMS_OK;
}

zjms_err_t zjms_message_get_delivery_time(const zjms_message_t *self, int64_t *time_ms_p)
{
    if (!self || !time_ms_p)
        return message_null_argument();
    *time_ms_p = self->envelope.delivery_time_ms;
    return ZJMS_OK;
}

zjms_err_t zjms_message_set_delivery_time(zjms_message_t *self, int64_t time_ms)
{
    if (!self)
        return message_null_argument();
    self->envelope.delivery_time_ms = time_ms;
    return ZJMS_OK;
}

zjms_err_t zjms_message_get_redelivered(const zjms_message_t *self, bool *redelivered_p)
{
    if (!self || !redelivered_p)
        return message_null_argument();
    *redelivered_p = self->redelivered;
    return ZJMS_OK;
}

zjms_err_t zjms_message_set_redelivered(zjms_message_t *self, bool redelivered)
{
    if (!self)
        return message_null_argument();
    self->redelivered = redelivered;
    return ZJMS_OK;
}

zjms_err_t zjms_message_get_delivery_count(const zjms_message_t *self, int *count_p)
{
    if (!self || !count_p)
        return message_null_argument();
    *count_p = self->arrival ? (int)MIN(self->arrival->delivery_count, INT32_MAX) : 0;
    return ZJMS_OK;
}

zjms_err_t zjms_message_get_remaining_time_to_live(const zjms_message_t *self, int64_t *time_ms_p)
{
    if (!self || !time_ms_p)
        return message_null_argument();
    int64_t left_ms = time_left_ms(self->expires_ms);
    *time_ms_p = self->expires_ms == NEVER ? ZJMS_FOREVER : MAX(left_ms, 1);
    return ZJMS_OK;
}

zjms_err_t zjms_message_get_remaining_delay(const zjms_message_t *self, int64_t *time_ms_p)
{
    if (!self || !time_ms_p)
        return message_null_argument();
    *time_ms_p = time_left_ms(self->due_ms);
    return ZJMS_OK;
}
