/**
 * Send options: values that override a producer's settings for one send.
 *
 * What is not set here comes from the producer. Options can be reused for any number of sends, and by several threads
 * while none changes them.
 */
#ifndef ZJMS_SEND_OPTIONS_H
#define ZJMS_SEND_OPTIONS_H

#include <zjms/error.h>

/**
 * Called when an asynchronous send ends. The result is ZJMS_OK once the message is as safe as after a blocking send,
 * ZJMS_EINDOUBT if that is unknown, and any other error if it was not sent. `message` is a read-only copy of what was
 * sent, with its headers filled in; it and `detail` are lent until the callback returns. Callbacks run on a thread of
 * the session, in the order of the sends.
 */
typedef void (*zjms_completion_t)(zjms_message_t *message, zjms_err_t err, const char *detail, void *user);

/**
 * Make options with nothing set.
 * @param self_p  Receives options for you to destroy; NULL on any failure.
 */
ZJMS_API zjms_err_t zjms_send_options_new(zjms_send_options_t **self_p);

/**
 * Free options.
 * @param self_p  The options, which may be NULL; set to NULL.
 */
ZJMS_API void zjms_send_options_destroy(zjms_send_options_t **self_p);

/**
 * Unset everything.
 * @param self  The options.
 */
ZJMS_API zjms_err_t zjms_send_options_clear(zjms_send_options_t *self);

/**
 * Set the destination, for a producer that has none.
 * @param self         The options.
 * @param destination  The destination, which is copied; NULL to unset it.
 */
ZJMS_API zjms_err_t zjms_send_options_set_destination(zjms_send_options_t *self, const zjms_destination_t *destination);

/**
 * Set the delivery mode.
 * @param self  The options.
 * @param mode  ZJMS_PERSISTENT or ZJMS_NON_PERSISTENT.
 * @retval ZJMS_EINVAL  There is no such mode.
 */
ZJMS_API zjms_err_t zjms_send_options_set_delivery_mode(zjms_send_options_t *self, zjms_delivery_mode_t mode);

/**
 * Set the priority.
 * @param self      The options.
 * @param priority  From 0, the lowest, to 9.
 * @retval ZJMS_EINVAL  It is out of range.
 */
ZJMS_API zjms_err_t zjms_send_options_set_priority(zjms_send_options_t *self, int priority);

/**
 * Set the time to live.
 * @param self    The options.
 * @param ttl_ms  Milliseconds from the send; 0 or ZJMS_FOREVER never expires.
 * @retval ZJMS_EINVAL  It is negative and is not ZJMS_FOREVER.
 */
ZJMS_API zjms_err_t zjms_send_options_set_time_to_live(zjms_send_options_t *self, int64_t ttl_ms);

/**
 * Set the delivery delay.
 * @param self      The options.
 * @param delay_ms  Milliseconds from the send.
 * @retval ZJMS_EINVAL  It is negative.
 */
ZJMS_API zjms_err_t zjms_send_options_set_delivery_delay(zjms_send_options_t *self, int64_t delay_ms);

/**
 * Make the send asynchronous, as zjms_producer_send_async() describes.
 * @param self        The options.
 * @param completion  The callback; NULL for a blocking send.
 * @param user        Passed to it.
 */
ZJMS_API zjms_err_t zjms_send_options_set_completion(zjms_send_options_t *self, zjms_completion_t completion,
                                                     void *user);

#endif
