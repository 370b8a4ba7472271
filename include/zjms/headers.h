/**
 * The headers of a message.
 *
 * The correlation id, type and reply-to are sent as you set them. A send overwrites the other headers. To choose a
 * priority, delivery mode, time to live or delay, set it on the producer. Headers are writable even on a received
 * message.
 */
#ifndef ZJMS_HEADERS_H
#define ZJMS_HEADERS_H

#include <zjms/destination.h>

/**
 * Get the id, which begins with "ID:" and is unique to one send.
 * @param self  The message.
 * @param id_p  Receives the id, lent; NULL if the message was never sent.
 * @retval ZJMS_ENOMEM  Memory ran out.
 * @jms Message.getJMSMessageID()
 */
ZJMS_API zjms_err_t zjms_message_get_id(zjms_message_t *self, const char **id_p);

/**
 * Set the id. Send overwrites it.
 * @param self  The message.
 * @param id    UTF-8, or NULL for none.
 * @retval ZJMS_EINVAL  The text is not UTF-8.
 * @jms Message.setJMSMessageID(String)
 */
ZJMS_API zjms_err_t zjms_message_set_id(zjms_message_t *self, const char *id);

/**
 * Get the queue or topic that the message was sent to.
 * @param self           The message.
 * @param destination_p  Receives the destination, lent; NULL if the message was never sent.
 * @retval ZJMS_ENOMEM  Memory ran out.
 * @jms Message.getJMSDestination()
 */
ZJMS_API zjms_err_t zjms_message_get_destination(zjms_message_t *self, const zjms_destination_t **destination_p);

/**
 * Set the destination. Send overwrites it.
 * @param self         The message.
 * @param destination  A destination, or NULL for none.
 * @retval ZJMS_ENOMEM  Memory ran out.
 * @jms Message.setJMSDestination(Destination)
 */
ZJMS_API zjms_err_t zjms_message_set_destination(zjms_message_t *self, const zjms_destination_t *destination);

/**
 * Get the delivery mode.
 * @param self    The message.
 * @param mode_p  Receives the mode.
 * @retval ZJMS_EINVAL  An argument is NULL.
 * @jms Message.getJMSDeliveryMode()
 */
ZJMS_API zjms_err_t zjms_message_get_delivery_mode(const zjms_message_t *self, zjms_delivery_mode_t *mode_p);

/**
 * Set the delivery mode. Send overwrites it with the producer's.
 * @param self  The message.
 * @param mode  ZJMS_PERSISTENT or ZJMS_NON_PERSISTENT.
 * @retval ZJMS_EINVAL  The mode is neither.
 * @jms Message.setJMSDeliveryMode(int)
 */
ZJMS_API zjms_err_t zjms_message_set_delivery_mode(zjms_message_t *self, zjms_delivery_mode_t mode);

/**
 * Get the priority.
 * @param self        The message.
 * @param priority_p  Receives 0 (lowest) to 9.
 * @retval ZJMS_EINVAL  An argument is NULL.
 * @jms Message.getJMSPriority()
 */
ZJMS_API zjms_err_t zjms_message_get_priority(const zjms_message_t *self, int *priority_p);

/**
 * Set the priority. Send overwrites it with the producer's.
 * @param self      The message.
 * @param priority  0 to 9.
 * @retval ZJMS_EINVAL  The priority is out of range.
 * @jms Message.setJMSPriority(int)
 */
ZJMS_API zjms_err_t zjms_message_set_priority(zjms_message_t *self, int priority);

/**
 * Get the time of the send, by the sender's clock.
 * @param self       The message.
 * @param time_ms_p  Receives milliseconds since 1970; 0 if the message was never sent.
 * @retval ZJMS_EINVAL  An argument is NULL.
 * @jms Message.getJMSTimestamp()
 */
ZJMS_API zjms_err_t zjms_message_get_timestamp(const zjms_message_t *self, int64_t *time_ms_p);

/**
 * Set the timestamp. Send overwrites it.
 * @param self     The message.
 * @param time_ms  Milliseconds since 1970.
 * @retval ZJMS_EINVAL  The message is NULL.
 * @jms Message.setJMSTimestamp(long)
 */
ZJMS_API zjms_err_t zjms_message_set_timestamp(zjms_message_t *self, int64_t time_ms);

/**
 * Get the time at which the message expires, by the sender's clock.
 * @param self       The message.
 * @param time_ms_p  Receives milliseconds since 1970; 0 for never.
 * @retval ZJMS_EINVAL  An argument is NULL.
 * @jms Message.getJMSExpiration()
 */
ZJMS_API zjms_err_t zjms_message_get_expiration(const zjms_message_t *self, int64_t *time_ms_p);

/**
 * Set the expiration. Send overwrites it, from the producer's time to live.
 * @param self     The message.
 * @param time_ms  Milliseconds since 1970.
 * @retval ZJMS_EINVAL  The message is NULL.
 * @jms Message.setJMSExpiration(long)
 */
ZJMS_API zjms_err_t zjms_message_set_expiration(zjms_message_t *self, int64_t time_ms);

/**
 * Get the earliest time of delivery, by the sender's clock.
 * @param self       The message.
 * @param time_ms_p  Receives milliseconds since 1970.
 * @retval ZJMS_EINVAL  An argument is NULL.
 * @jms Message.getJMSDeliveryTime()
 */
ZJMS_API zjms_err_t zjms_message_get_delivery_time(const zjms_message_t *self, int64_t *time_ms_p);

/**
 * Set the delivery time. Send overwrites it, from the producer's delay.
 * @param self     The message.
 * @param time_ms  Milliseconds since 1970.
 * @retval ZJMS_EINVAL  The message is NULL.
 * @jms Message.setJMSDeliveryTime(long)
 */
ZJMS_API zjms_err_t zjms_message_set_delivery_time(zjms_message_t *self, int64_t time_ms);

/**
 * Get whether the message may have been delivered before.
 * @param self           The message.
 * @param redelivered_p  Receives the flag.
 * @retval ZJMS_EINVAL  An argument is NULL.
 * @jms Message.getJMSRedelivered()
 */
ZJMS_API zjms_err_t zjms_message_get_redelivered(const zjms_message_t *self, bool *redelivered_p);

/**
 * Set the redelivered flag. It is not sent.
 * @param self         The message.
 * @param redelivered  The flag.
 * @retval ZJMS_EINVAL  The message is NULL.
 * @jms Message.setJMSRedelivered(boolean)
 */
ZJMS_API zjms_err_t zjms_message_set_redelivered(zjms_message_t *self, bool redelivered);

/**
 * Get the correlation id as a string.
 * @param self  The message.
 * @param id_p  Receives the id, lent; NULL if there is none.
 * @retval ZJMS_EFORMAT  The id is a byte array: use zjms_message_get_correlation_id_bytes.
 * @jms Message.getJMSCorrelationID()
 */
ZJMS_API zjms_err_t zjms_message_get_correlation_id(zjms_message_t *self, const char **id_p);

/**
 * Set the correlation id to a string, often the id of the request that this message answers.
 * @param self  The message.
 * @param id    UTF-8, or NULL for none.
 * @retval ZJMS_EINVAL  The text is not UTF-8.
 * @jms Message.setJMSCorrelationID(String)
 */
ZJMS_API zjms_err_t zjms_message_set_correlation_id(zjms_message_t *self, const char *id);

/**
 * Get the correlation id as bytes, whichever way it was set.
 * @param self    The message.
 * @param data_p  Receives the bytes, lent; NULL if there is no id.
 * @param size_p  Receives how many.
 * @retval ZJMS_ENOMEM  Memory ran out.
 * @jms Message.getJMSCorrelationIDAsBytes()
 */
ZJMS_API zjms_err_t zjms_message_get_correlation_id_bytes(zjms_message_t *self, const void **data_p, size_t *size_p);

/**
 * Set the correlation id to a byte array.
 * @param self  The message.
 * @param data  The bytes, or NULL for no id.
 * @param size  How many.
 * @retval ZJMS_ENOMEM  Memory ran out.
 * @jms Message.setJMSCorrelationIDAsBytes(byte[])
 */
ZJMS_API zjms_err_t zjms_message_set_correlation_id_bytes(zjms_message_t *self, const void *data, size_t size);

/**
 * Get the type, a name whose meaning is up to the application.
 * @param self    The message.
 * @param type_p  Receives the type, lent; NULL if there is none.
 * @retval ZJMS_ENOMEM  Memory ran out.
 * @jms Message.getJMSType()
 */
ZJMS_API zjms_err_t zjms_message_get_type(zjms_message_t *self, const char **type_p);

/**
 * Set the type.
 * @param self  The message.
 * @param type  UTF-8, or NULL for none.
 * @retval ZJMS_EINVAL  The text is not UTF-8.
 * @jms Message.setJMSType(String)
 */
ZJMS_API zjms_err_t zjms_message_set_type(zjms_message_t *self, const char *type);

/**
 * Get where a reply should be sent.
 * @param self           The message.
 * @param destination_p  Receives the destination, lent; NULL if there is none.
 * @retval ZJMS_EDESTINATION  The sender gave a malformed name.
 * @jms Message.getJMSReplyTo()
 */
ZJMS_API zjms_err_t zjms_message_get_reply_to(zjms_message_t *self, const zjms_destination_t **destination_p);

/**
 * Set where a reply should be sent.
 * @param self         The message.
 * @param destination  A destination, or NULL for none.
 * @retval ZJMS_ENOMEM  Memory ran out.
 * @jms Message.setJMSReplyTo(Destination)
 */
ZJMS_API zjms_err_t zjms_message_set_reply_to(zjms_message_t *self, const zjms_destination_t *destination);

/**
 * Get the number of this delivery, which the property JMSXDeliveryCount also gives.
 * @param self     The message.
 * @param count_p  Receives 1 for a first delivery; 0 if the message was not received.
 * @retval ZJMS_EINVAL  An argument is NULL.
 */
ZJMS_API zjms_err_t zjms_message_get_delivery_count(const zjms_message_t *self, int *count_p);

/**
 * Get how long a sent or received message has left to live. Unlike the expiration, this is right even when the clocks
 * of two hosts differ.
 * @param self       The message.
 * @param time_ms_p  Receives ZJMS_FOREVER, or milliseconds: at least 1, since a time to live of 0 means no expiry.
 * @retval ZJMS_EINVAL  An argument is NULL.
 */
ZJMS_API zjms_err_t zjms_message_get_remaining_time_to_live(const zjms_message_t *self, int64_t *time_ms_p);

/**
 * Get how much of a sent message's delivery delay is left.
 * @param self       The message.
 * @param time_ms_p  Receives milliseconds; 0 once the message is due.
 * @retval ZJMS_EINVAL  An argument is NULL.
 */
ZJMS_API zjms_err_t zjms_message_get_remaining_delay(const zjms_message_t *self, int64_t *time_ms_p);

#endif
