#include "client/util/send_options.h"

#include <stdlib.h>
#include <zjms/destination.h>

#include "client/util/argument.h"

zjms_err_t zjms_send_options_new(zjms_send_options_t **self_p)
{
    if (!self_p)
        return argument_missing("the place for the result");
    *self_p = calloc(1, sizeof **self_p);
    return *self_p ? ZJMS_OK : error_no_memory();
}

void zjms_send_options_destroy(zjms_send_options_t **self_p)
{
    if (!self_p || !*self_p)
        return;
    zjms_send_options_clear(*self_p);
    free(*self_p);
    *self_p = NULL;
}

zjms_err_t zjms_send_options_clear(zjms_send_options_t *self)
{
    if (!self)
        return argument_missing("the options");
    zjms_destination_destroy(&self->destination);
    *self = (zjms_send_options_t){0};
    return ZJMS_OK;
}

zjms_err_t zjms_send_options_set_destination(zjms_send_options_t *self, const zjms_destination_t *destination)
{
    if (!self)
        return argument_missing("the options");
    zjms_destination_t *copy = NULL;
    zjms_err_t err = destination ? zjms_destination_copy(destination, &copy) : ZJMS_OK;
    if (err != ZJMS_OK)
        return err;
    zjms_destination_destroy(&self->destination);
    self->destination = copy;
    return ZJMS_OK;
}

zjms_err_t zjms_send_options_set_delivery_mode(zjms_send_options_t *self, zjms_delivery_mode_t mode)
{
    zjms_err_t err = self ? argument_check_delivery_mode(mode) : argument_missing("the options");
    if (err != ZJMS_OK)
        return err;
    self->delivery.persistent = mode == ZJMS_PERSISTENT;
    self->has_mode = true;
    return ZJMS_OK;
}

zjms_err_t zjms_send_options_set_priority(zjms_send_options_t *self, int priority)
{
    zjms_err_t err = self ? argument_check_priority(priority) : argument_missing("the options");
    if (err != ZJMS_OK)
        return err;
    self->delivery.priority = (uint8_t)priority;
    self->has_priority = true;
    return ZJMS_OK;
}

zjms_err_t zjms_send_options_set_time_to_live(zjms_send_options_t *self, int64_t ttl_ms)
{
    zjms_err_t err = self ? argument_check_timeout("time to live", ttl_ms) : argument_missing("the options");
    if (err != ZJMS_OK)
        return err;
    self->delivery.ttl_ms = ttl_ms;
    self->has_ttl = true;
    return ZJMS_OK;
}

zjms_err_t zjms_send_options_set_delivery_delay(zjms_send_options_t *self, int64_t delay_ms)
{
    zjms_err_t err = self ? argument_check_delay(delay_ms) : argument_missing("the options");
    if (err != ZJMS_OK)
        return err;
    self->delivery.delay_ms = delay_ms;
    self->has_delay = true;
    return ZJMS_OK;
}

zjms_err_t zjms_send_options_set_completion(zjms_send_options_t *self, zjms_completion_t completion, void *user)
{
    if (!self)
        return argument_missing("the options");
    self->completion = completion;
    self->user = user;
    return ZJMS_OK;
}

delivery_t send_options_apply(const zjms_send_options_t *self, delivery_t delivery)
{
    if (self->has_mode)
        delivery.persistent = self->delivery.persistent;
    if (self->has_priority)
        delivery.priority = self->delivery.priority;
    if (self->has_ttl)
        delivery.ttl_ms = self->delivery.ttl_ms;
    if (self->has_delay)
        delivery.delay_ms = self->delivery.delay_ms;
    return delivery;
}
