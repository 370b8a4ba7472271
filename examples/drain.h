/* For the examples that stop once a queue or a stored subscription is empty. */
#ifndef EXAMPLES_DRAIN_H
#define EXAMPLES_DRAIN_H

#include <zjms.h>

/*
 * Receive the next message, or fail with ZJMS_EEOF if none is left. A receive also times out when the dispatcher is
 * slow or away, so only the dispatcher can say that.
 */
static inline zjms_err_t receive_until_drained(zjms_consumer_t *consumer, zjms_message_t **message_p)
{
    for (int64_t timeout_ms = ZJMS_NO_WAIT;; timeout_ms = 100) {
        zjms_err_t err = zjms_consumer_receive(consumer, timeout_ms, message_p);
        if (err != ZJMS_ETIMEDOUT)
            return err;
        bool is_drained;
        if ((err = zjms_consumer_get_drained(consumer, &is_drained)) != ZJMS_OK)
            return err;
        if (is_drained)
            return ZJMS_EEOF;
    }
}

#endif
