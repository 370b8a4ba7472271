/**
 * Producers: they send messages to a queue or a topic.
 *
 * By default a producer sends persistent messages with priority 4, no expiry and no delay. A send fills in the
 * message's id, timestamp and other headers. It copies the message before it returns, so you may then change, resend or
 * destroy it. ZJMS_EINDOUBT means that it is unknown whether the message was sent; any other error means that it was
 * not.
 *
 * A persistent send to a queue, outside a transaction, returns once the message is synced to disk. Other sends do not
 * wait for an answer; zjms_session_flush(), commit and closing the session or connection confirm them.
 *
 * A producer can also carry properties and headers, which it sets on every message that it sends, as JMS 2.0's
 * JMSProducer does. One thread at a time may use a session and its producers.
 */
#ifndef ZJMS_PRODUCER_H
#define ZJMS_PRODUCER_H

#include <zjms/send_options.h>
#include <zjms/value.h>

/**
 * Make a producer.
 * @param session      Its session.
 * @param destination  Where it sends; NULL to name a destination on every send.
 * @param self_p       Receives a producer for you to destroy; NULL on any failure.
 * @retval ZJMS_EDESTINATION   The destination has wildcards, is deleted, or does not exist and auto_create is off.
 * @retval ZJMS_ENODISPATCHER  It is a queue, and no dispatcher answered within connect_timeout.
 * @retval ZJMS_ESTATE         The connection's factory allows only queues and this is a topic, or the reverse.
 * @jms Session.createProducer(Destination)
 */
ZJMS_API zjms_err_t zjms_producer_new(zjms_session_t *session, const zjms_destination_t *destination,
                                      zjms_producer_t **self_p);

/**
 * Close a producer, after its asynchronous sends and their callbacks have finished. A send that is waiting on a full
 * destination gives ZJMS_ECLOSED. Closing it again succeeds.
 * @param self  The producer.
 * @retval ZJMS_ESTATE  The caller is one of its own send callbacks.
 * @thread Any, at any time.
 * @jms MessageProducer.close()
 */
ZJMS_API zjms_err_t zjms_producer_close(zjms_producer_t *self);

/**
 * Close a producer and free it.
 * @param self_p  The producer, which may be NULL; set to NULL.
 */
ZJMS_API void zjms_producer_destroy(zjms_producer_t **self_p);

/**
 * Send a message to the producer's destination.
 * @param self     The producer.
 * @param message  The message, which stays yours.
 * @retval ZJMS_EUNSUPPORTED   The producer has no destination.
 * @retval ZJMS_EDESTINATION   The destination is deleted.
 * @retval ZJMS_EFULL          The destination or the disk had no room within the send timeout.
 * @retval ZJMS_ETOOLARGE      The message is larger than max_message_size.
 * @retval ZJMS_ENODISPATCHER  A dispatcher is needed and none answered in time.
 * @retval ZJMS_EINDOUBT       The message went to the dispatcher, which did not confirm it in time.
 * @jms MessageProducer.send(Message)
 */
ZJMS_API zjms_err_t zjms_producer_send(zjms_producer_t *self, zjms_message_t *message);

/**
 * Send a message with a producer that has no destination of its own. It fails as zjms_producer_send() does.
 * @param self         The producer.
 * @param destination  Where to send it.
 * @param message      The message, which stays yours.
 * @retval ZJMS_EUNSUPPORTED  The producer has a destination.
 * @jms MessageProducer.send(Destination, Message)
 */
ZJMS_API zjms_err_t zjms_producer_send_to(zjms_producer_t *self, const zjms_destination_t *destination,
                                          zjms_message_t *message);

/**
 * Send a message without waiting for the disk. It waits only while the destination is full, or too many earlier sends
 * are pending. If this call fails there is no callback; otherwise there is exactly one.
 * @param self        The producer.
 * @param message     The message, which you may reuse or destroy at once.
 * @param completion  Called when the send has succeeded or failed.
 * @param user        Passed to it.
 * @retval ZJMS_EINVAL  `completion` is NULL.
 * @jms MessageProducer.send(Message, CompletionListener)
 */
ZJMS_API zjms_err_t zjms_producer_send_async(zjms_producer_t *self, zjms_message_t *message,
                                             zjms_completion_t completion, void *user);

/**
 * Send a message with its own destination, delivery mode, priority, time to live, delay or callback. It fails as
 * zjms_producer_send() does.
 * @param self     The producer.
 * @param message  The message, which stays yours.
 * @param options  What differs from the producer's settings; NULL for nothing.
 * @retval ZJMS_EUNSUPPORTED  The producer and the options both have a destination, or neither has.
 * @jms MessageProducer.send(Destination, Message, int, int, long, CompletionListener) and its shorter forms
 */
ZJMS_API zjms_err_t zjms_producer_send_with(zjms_producer_t *self, zjms_message_t *message,
                                            const zjms_send_options_t *options);

/**
 * Send as zjms_producer_send_with() does, but only if that takes no waiting: for room, a dispatcher, the disk or
 * another host. A thread that must never block can try this first, and pass a refused send to a thread that may block.
 * Retrying does not always help: a persistent send to a queue always has to wait, unless it has a callback or is in a
 * transaction.
 * @param self     The producer.
 * @param message  The message, which stays yours.
 * @param options  What differs from the producer's settings; NULL for nothing.
 * @retval ZJMS_ETIMEDOUT  It would have had to wait, and nothing was sent.
 */
ZJMS_API zjms_err_t zjms_producer_try_send(zjms_producer_t *self, zjms_message_t *message,
                                           const zjms_send_options_t *options);

/**
 * Get a descriptor that is readable while the destination has room, so that a send would not wait for it. It is
 * level-triggered, and stays the same across reconnects. Only poll it; it is closed when the producer is destroyed.
 * @param self  The producer.
 * @param fd_p  Receives the descriptor.
 * @retval ZJMS_EUNSUPPORTED  The producer has no destination.
 */
ZJMS_API zjms_err_t zjms_producer_fd(zjms_producer_t *self, int *fd_p);

/**
 * Get the destination.
 * @param self           The producer.
 * @param destination_p  Receives the destination, lent until the producer is destroyed; NULL when it has none.
 * @jms MessageProducer.getDestination()
 */
ZJMS_API zjms_err_t zjms_producer_get_destination(zjms_producer_t *self, const zjms_destination_t **destination_p);

/**
 * Set the delivery mode.
 * @param self  The producer.
 * @param mode  ZJMS_PERSISTENT or ZJMS_NON_PERSISTENT.
 * @retval ZJMS_EINVAL  There is no such mode.
 * @jms MessageProducer.setDeliveryMode(int)
 */
ZJMS_API zjms_err_t zjms_producer_set_delivery_mode(zjms_producer_t *self, zjms_delivery_mode_t mode);

/**
 * Get the delivery mode.
 * @param self    The producer.
 * @param mode_p  Receives it.
 * @jms MessageProducer.getDeliveryMode()
 */
ZJMS_API zjms_err_t zjms_producer_get_delivery_mode(zjms_producer_t *self, zjms_delivery_mode_t *mode_p);

/**
 * Set the priority.
 * @param self      The producer.
 * @param priority  From 0, the lowest, to 9.
 * @retval ZJMS_EINVAL  It is out of range.
 * @jms MessageProducer.setPriority(int)
 */
ZJMS_API zjms_err_t zjms_producer_set_priority(zjms_producer_t *self, int priority);

/**
 * Get the priority.
 * @param self        The producer.
 * @param priority_p  Receives it.
 * @jms MessageProducer.getPriority()
 */
ZJMS_API zjms_err_t zjms_producer_get_priority(zjms_producer_t *self, int *priority_p);

/**
 * Set the time to live.
 * @param self    The producer.
 * @param ttl_ms  Milliseconds from each send; 0 or ZJMS_FOREVER never expires.
 * @retval ZJMS_EINVAL  It is negative and is not ZJMS_FOREVER.
 * @jms MessageProducer.setTimeToLive(long)
 */
ZJMS_API zjms_err_t zjms_producer_set_time_to_live(zjms_producer_t *self, int64_t ttl_ms);

/**
 * Get the time to live.
 * @param self      The producer.
 * @param ttl_ms_p  Receives it.
 * @jms MessageProducer.getTimeToLive()
 */
ZJMS_API zjms_err_t zjms_producer_get_time_to_live(zjms_producer_t *self, int64_t *ttl_ms_p);

/**
 * Set the delivery delay.
 * @param self      The producer.
 * @param delay_ms  Milliseconds from each send.
 * @retval ZJMS_EINVAL  It is negative.
 * @jms MessageProducer.setDeliveryDelay(long)
 */
ZJMS_API zjms_err_t zjms_producer_set_delivery_delay(zjms_producer_t *self, int64_t delay_ms);

/**
 * Get the delivery delay.
 * @param self        The producer.
 * @param delay_ms_p  Receives it.
 * @jms MessageProducer.getDeliveryDelay()
 */
ZJMS_API zjms_err_t zjms_producer_get_delivery_delay(zjms_producer_t *self, int64_t *delay_ms_p);

/**
 * Set how long a send may wait for room, a dispatcher or the disk.
 * @param self        The producer.
 * @param timeout_ms  Milliseconds, ZJMS_NO_WAIT or ZJMS_FOREVER, in place of the send_timeout setting. A dispatcher
 *                    that is running is always given time to answer.
 * @retval ZJMS_EINVAL  It is negative and is not ZJMS_FOREVER.
 */
ZJMS_API zjms_err_t zjms_producer_set_send_timeout(zjms_producer_t *self, int64_t timeout_ms);

/**
 * Get how long a send may wait for room, a dispatcher or the disk.
 * @param self          The producer.
 * @param timeout_ms_p  Receives it.
 */
ZJMS_API zjms_err_t zjms_producer_get_send_timeout(zjms_producer_t *self, int64_t *timeout_ms_p);

/**
 * Set the hint that message ids are not needed.
 * @param self     The producer.
 * @param disable  The hint. Ids cost nothing, so messages have them either way.
 * @jms MessageProducer.setDisableMessageID(boolean)
 */
ZJMS_API zjms_err_t zjms_producer_set_disable_message_id(zjms_producer_t *self, bool disable);

/**
 * Get the hint that message ids are not needed.
 * @param self       The producer.
 * @param disable_p  Receives it.
 * @jms MessageProducer.getDisableMessageID()
 */
ZJMS_API zjms_err_t zjms_producer_get_disable_message_id(zjms_producer_t *self, bool *disable_p);

/**
 * Set the hint that timestamps are not needed.
 * @param self     The producer.
 * @param disable  The hint. Messages have timestamps either way.
 * @jms MessageProducer.setDisableMessageTimestamp(boolean)
 */
ZJMS_API zjms_err_t zjms_producer_set_disable_message_timestamp(zjms_producer_t *self, bool disable);

/**
 * Get the hint that timestamps are not needed.
 * @param self       The producer.
 * @param disable_p  Receives it.
 * @jms MessageProducer.getDisableMessageTimestamp()
 */
ZJMS_API zjms_err_t zjms_producer_get_disable_message_timestamp(zjms_producer_t *self, bool *disable_p);

/**
 * Set a property on every message that is sent from now on, in place of the message's own of that name. Sending a
 * message whose properties are read-only then gives ZJMS_ENOTWRITEABLE.
 * @param self   The producer.
 * @param name   The property's name.
 * @param value  Its value, which is copied.
 * @retval ZJMS_EINVAL   The name is not an identifier.
 * @retval ZJMS_EFORMAT  A property cannot have that type.
 * @jms JMSProducer.setProperty(String, Object)
 */
ZJMS_API zjms_err_t zjms_producer_set_property(zjms_producer_t *self, const char *name, zjms_value_t value);

/**
 * Remove all the producer's properties.
 * @param self  The producer.
 * @jms JMSProducer.clearProperties()
 */
ZJMS_API zjms_err_t zjms_producer_clear_properties(zjms_producer_t *self);

/**
 * Set the correlation id of every message that is sent from now on.
 * @param self            The producer.
 * @param correlation_id  The id; NULL to leave each message's own.
 * @jms JMSProducer.setJMSCorrelationID(String)
 */
ZJMS_API zjms_err_t zjms_producer_set_correlation_id(zjms_producer_t *self, const char *correlation_id);

/**
 * Set the type of every message that is sent from now on.
 * @param self  The producer.
 * @param type  The type; NULL to leave each message's own.
 * @jms JMSProducer.setJMSType(String)
 */
ZJMS_API zjms_err_t zjms_producer_set_type(zjms_producer_t *self, const char *type);

/**
 * Set the reply-to of every message that is sent from now on.
 * @param self      The producer.
 * @param reply_to  The destination, which is copied; NULL to leave each message's own.
 * @jms JMSProducer.setJMSReplyTo(Destination)
 */
ZJMS_API zjms_err_t zjms_producer_set_reply_to(zjms_producer_t *self, const zjms_destination_t *reply_to);

/**
 * Get the message in which the producer keeps the properties, correlation id, type and reply-to that it sets on what it
 * sends. Read, list or change them there with the functions of zjms_message(3).
 * @param self         The producer.
 * @param overrides_p  Receives a message with no body, lent until the producer is destroyed.
 * @jms JMSProducer.getObjectProperty(String), getPropertyNames(), getJMSType(), setJMSCorrelationIDAsBytes(byte[]) and
 *      the like
 */
ZJMS_API zjms_err_t zjms_producer_get_overrides(zjms_producer_t *self, zjms_message_t **overrides_p);

#endif
