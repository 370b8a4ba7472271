/* A producer's settings, and the properties and headers that it sets on what it sends. */
#include "client/api/producer.h"
#include "client/util/argument.h"

static zjms_err_t check_getter(const zjms_producer_t *self, const void *result_p)
{
    return result_p ? producer_check(self) : error_set(ZJMS_EINVAL, "the place for the result is NULL");
}

zjms_err_t zjms_producer_get_destination(zjms_producer_t *self, const zjms_destination_t **destination_p)
{
    zjms_err_t err = check_getter(self, (const void *)destination_p);
    if (err == ZJMS_OK)
        *destination_p = self->destination;
    return err;
}

zjms_err_t zjms_producer_set_delivery_mode(zjms_producer_t *self, zjms_delivery_mode_t mode)
{
    zjms_err_t err = producer_check(self);
    if (err == ZJMS_OK)
        err = argument_check_delivery_mode(mode);
    if (err == ZJMS_OK)
        self->delivery.persistent = mode == ZJMS_PERSISTENT;
    return err;
}

zjms_err_t zjms_producer_get_delivery_mode(zjms_producer_t *self, zjms_delivery_mode_t *mode_p)
{
    zjms_err_t err = check_getter(self, mode_p);
    if (err == ZJMS_OK)
        *mode_p = self->delivery.persistent ? ZJMS_PERSISTENT : ZJMS_NON_PERSISTENT;
    return err;
}

zjms_err_t zjms_producer_set_priority(zjms_producer_t *self, int priority)
{
    zjms_err_t err = producer_check(self);
    if (err == ZJMS_OK)
        err = argument_check_priority(priority);
    if (err == ZJMS_OK)
        self->delivery.priority = (uint8_t)priority;
    return err;
}

zjms_err_t zjms_producer_get_priority(zjms_producer_t *self, int *priority_p)
{
    zjms_err_t err = check_getter(self, priority_p);
    if (err == ZJMS_OK)
        *priority_p = self->delivery.priority;
    return err;
}

zjms_err_t zjms_producer_set_time_to_live(zjms_producer_t *self, int64_t ttl_ms)
{
    zjms_err_t err = producer_check(self);
    if (err == ZJMS_OK)
        err = argument_check_timeout("time to live", ttl_ms);
    if (err == ZJMS_OK)
        self->delivery.ttl_ms = ttl_ms;
    return err;
}

zjms_err_t zjms_producer_get_time_to_live(zjms_producer_t *self, int64_t *ttl_ms_p)
{
    zjms_err_t err = check_getter(self, ttl_ms_p);
    if (err == ZJMS_OK)
        *ttl_ms_p = self->delivery.ttl_ms;
    return err;
}

zjms_err_t zjms_producer_set_delivery_delay(zjms_producer_t *self, int64_t delay_ms)
{
    zjms_err_t err = producer_check(self);
    if (err == ZJMS_OK)
        err = argument_check_delay(delay_ms);
    if (err == ZJMS_OK)
        self->delivery.delay_ms = delay_ms;
    return err;
}

zjms_err_t zjms_producer_get_delivery_delay(zjms_producer_t *self, int64_t *delay_ms_p)
{
    zjms_err_t err = check_getter(self, delay_ms_p);
    if (err == ZJMS_OK)
        *delay_ms_p = self->delivery.delay_ms;
    return err;
}

zjms_err_t zjms_producer_set_send_timeout(zjms_producer_t *self, int64_t timeout_ms)
{
    zjms_err_t err = producer_check(self);
    if (err == ZJMS_OK)
        err = argument_check_timeout("timeout", timeout_ms);
    if (err == ZJMS_OK) {
        self->send_timeout_ms = timeout_ms;
        self->has_send_timeout = true;
    }
    return err;
}

zjms_err_t zjms_producer_get_send_timeout(zjms_producer_t *self, int64_t *timeout_ms_p)
{
    zjms_err_t err = check_getter(self, timeout_ms_p);
    if (err == ZJMS_OK)
        *timeout_ms_p = self->send_timeout_ms;
    return err;
}

zjms_err_t zjms_producer_set_disable_message_id(zjms_producer_t *self, bool disable)
{
    zjms_err_t err = producer_check(self);
    if (err == ZJMS_OK)
        self->disable_message_id = disable;
    return err;
}

zjms_err_t zjms_producer_get_disable_message_id(zjms_producer_t *self, bool *disable_p)
{
    zjms_err_t err = check_getter(self, disable_p);
    if (err == ZJMS_OK)
        *disable_p = self->disable_message_id;
    return err;
}

zjms_err_t zjms_producer_set_disable_message_timestamp(zjms_producer_t *self, bool disable)
{
    zjms_err_t err = producer_check(self);
    if (err == ZJMS_OK)
        self->disable_message_timestamp = disable;
    return err;
}

zjms_err_t zjms_producer_get_disable_message_timestamp(zjms_producer_t *self, bool *disable_p)
{
    zjms_err_t err = check_getter(self, disable_p);
    if (err == ZJMS_OK)
        *disable_p = self->disable_message_timestamp;
    return err;
}

static zjms_err_t make_overrides(zjms_producer_t *self)
{
    zjms_err_t err = producer_check(self);
    return err != ZJMS_OK || self->overrides ? err : zjms_message_new(&self->overrides);
}

zjms_err_t zjms_producer_get_overrides(zjms_producer_t *self, zjms_message_t **overrides_p)
{
    if (!overrides_p)
        return argument_missing("the place for the result");
    zjms_err_t err = make_overrides(self);
    *overrides_p = err == ZJMS_OK ? self->overrides : NULL;
    return err;
}

zjms_err_t zjms_producer_set_property(zjms_producer_t *self, const char *name, zjms_value_t value)
{
    zjms_err_t err = make_overrides(self);
    return err != ZJMS_OK ? err : zjms_message_set_property(self->overrides, name, value);
}

zjms_err_t zjms_producer_clear_properties(zjms_producer_t *self)
{
    zjms_err_t err = make_overrides(self);
    return err != ZJMS_OK ? err : zjms_message_clear_properties(self->overrides);
}

zjms_err_t zjms_producer_set_correlation_id(zjms_producer_t *self, const char *correlation_id)
{
    zjms_err_t err = make_overrides(self);
    return err != ZJMS_OK ? err : zjms_message_set_correlation_id(self->overrides, correlation_id);
}

zjms_err_t zjms_producer_set_type(zjms_producer_t *self, const char *type)
{
    zjms_err_t err = make_overrides(self);
    return err != ZJMS_OK ? err : zjms_message_set_type(self->overrides, type);
}

zjms_err_t zjms_producer_set_reply_to(zjms_producer_t *self, const zjms_destination_t *reply_to)
{
    zjms_err_t err = make_overrides(self);
    return err != ZJMS_OK ? err : zjms_message_set_reply_to(self->overrides, reply_to);
}

static zjms_err_t override_correlation_id(zjms_message_t *overrides, zjms_message_t *message)
{
    const char *text = NULL;
    if (zjms_message_get_correlation_id(overrides, &text) == ZJMS_OK && text)
        return zjms_message_set_correlation_id(message, text);
    const void *data = NULL;
    size_t size = 0;
    zjms_err_t err = zjms_message_get_correlation_id_bytes(overrides, &data, &size);
    return err != ZJMS_OK || !data ? err : zjms_message_set_correlation_id_bytes(message, data, size);
}

zjms_err_t producer_override(zjms_producer_t *self, zjms_message_t *message)
{
    zjms_message_t *overrides = self->overrides;
    if (message == overrides)
        return ZJMS_OK;
    zjms_err_t err = ZJMS_OK;
    size_t count = zjms_message_property_count(overrides);
    for (size_t i = 0; i < count && err == ZJMS_OK; i++) {
        const char *name;
        zjms_value_t value;
        err = zjms_message_get_property_at(overrides, i, &name, &value);
        if (err == ZJMS_OK)
            err = zjms_message_set_property(message, name, value);
    }
    const char *type = NULL;
    const zjms_destination_t *reply_to = NULL;
    if (err == ZJMS_OK)
        err = zjms_message_get_type(overrides, &type);
    if (err == ZJMS_OK && type)
        err = zjms_message_set_type(message, type);
    if (err == ZJMS_OK)
        err = zjms_message_get_reply_to(overrides, &reply_to);
    if (err == ZJMS_OK && reply_to)
        err = zjms_message_set_reply_to(message, reply_to);
    return err != ZJMS_OK ? err : override_correlation_id(overrides, message);
}
