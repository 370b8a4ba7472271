/**
 * Messages: making, copying and acknowledging them.
 *
 * A message has headers (zjms/headers.h), properties (zjms/properties.h) and one of six kinds of body (zjms/body.h). It
 * belongs to no session: it can be sent through any, sent again, and used after they close. One thread at a time may
 * use it, even to read. Setters copy what they are given. What a getter returns is lent: it stays valid until that
 * header, the properties or the body next change, or the message is destroyed. A NULL message or result pointer gives
 * ZJMS_EINVAL.
 */
#ifndef ZJMS_MESSAGE_H
#define ZJMS_MESSAGE_H

#include <zjms/body.h>
#include <zjms/headers.h>
#include <zjms/properties.h>

/**
 * Make a message with no body.
 * @param self_p  Receives a message for you to destroy; NULL on any failure.
 * @retval ZJMS_ENOMEM  Memory ran out.
 * @jms Session.createMessage()
 */
ZJMS_API zjms_err_t zjms_message_new(zjms_message_t **self_p);

/**
 * Make a text message.
 * @param text    UTF-8 that ends with a NUL, or NULL for a null text.
 * @param self_p  Receives a message for you to destroy; NULL on any failure.
 * @retval ZJMS_EINVAL     The text is not UTF-8.
 * @retval ZJMS_ETOOLARGE  The body would reach 2 GiB.
 * @jms Session.createTextMessage(String)
 */
ZJMS_API zjms_err_t zjms_message_new_text(const char *text, zjms_message_t **self_p);

/**
 * Make a text message of a given size, which may contain NULs.
 * @param text    UTF-8, or NULL for a null text.
 * @param size    Its size in bytes.
 * @param self_p  Receives a message for you to destroy; NULL on any failure.
 * @retval ZJMS_EINVAL     The text is not UTF-8.
 * @retval ZJMS_ETOOLARGE  The body would reach 2 GiB.
 * @jms Session.createTextMessage(String)
 */
ZJMS_API zjms_err_t zjms_message_new_text_n(const char *text, size_t size, zjms_message_t **self_p);

/**
 * Make a bytes message. It is write-only, and zjms_message_write appends to it.
 * @param data    The first bytes; may be NULL if there are none.
 * @param size    How many.
 * @param self_p  Receives a message for you to destroy; NULL on any failure.
 * @retval ZJMS_ETOOLARGE  The body would reach 2 GiB.
 * @jms Session.createBytesMessage()
 */
ZJMS_API zjms_err_t zjms_message_new_bytes(const void *data, size_t size, zjms_message_t **self_p);

/**
 * Make a map message with no entries.
 * @param self_p  Receives a message for you to destroy; NULL on any failure.
 * @retval ZJMS_ENOMEM  Memory ran out.
 * @jms Session.createMapMessage()
 */
ZJMS_API zjms_err_t zjms_message_new_map(zjms_message_t **self_p);

/**
 * Make a stream message with no fields. It is write-only.
 * @param self_p  Receives a message for you to destroy; NULL on any failure.
 * @retval ZJMS_ENOMEM  Memory ran out.
 * @jms Session.createStreamMessage()
 */
ZJMS_API zjms_err_t zjms_message_new_stream(zjms_message_t **self_p);

/**
 * Make an object message.
 * @param data    An object that you have serialized, or NULL for a null one.
 * @param size    Its size in bytes.
 * @param self_p  Receives a message for you to destroy; NULL on any failure.
 * @retval ZJMS_ETOOLARGE  The body would reach 2 GiB.
 * @jms Session.createObjectMessage(Serializable)
 */
ZJMS_API zjms_err_t zjms_message_new_object(const void *data, size_t size, zjms_message_t **self_p);

/**
 * Copy a message, with its read-only state and read position. A listener must copy a message to keep it.
 * @param self    The message.
 * @param copy_p  Receives a message for you to destroy; NULL on any failure.
 * @retval ZJMS_ENOMEM  Memory ran out.
 */
ZJMS_API zjms_err_t zjms_message_copy(const zjms_message_t *self, zjms_message_t **copy_p);

/** The parts of a message's encoded form. */
typedef enum {
    ZJMS_ENCODE_ENVELOPE = 1, /**< What send and delivery fill in. */
    ZJMS_ENCODE_CONTENT = 2, /**< What the application sets: the body, properties, correlation id, type and reply-to. */
    ZJMS_ENCODE_ALL = 3      /**< The envelope, followed by the content. */
} zjms_encoding_t;

/**
 * Write a message as MessagePack, so that a binding to another language can fetch all of it in one call.
 *
 * The content is one array, encoded as zjms-protocol(7) describes for a message. JMSXDeliveryCount is not among its
 * properties. The envelope is one array, to which later versions may add: [origin, sequence, destination, persistent,
 * priority, timestamp, expiration, delivery time, delivery count, missed, missed unknown, delivery tag]. The origin is
 * 16 bytes, and the message's id is "ID:", those in lowercase hexadecimal, "-" and the sequence. The origin and the
 * destination are nil until it is sent.
 * @param self      The message.
 * @param parts     Which parts to write.
 * @param buffer    Where to write them; may be NULL if `capacity` is 0.
 * @param capacity  The most to write.
 * @param size_p    Receives their size, even when that is more than `capacity`.
 * @retval ZJMS_ETOOLARGE  They do not fit, and nothing was written.
 */
ZJMS_API zjms_err_t zjms_message_encode(const zjms_message_t *self, zjms_encoding_t parts, void *buffer,
                                        size_t capacity, size_t *size_p);

/**
 * Make a new message from encoded content. Each name and value is checked as its setter would check it, and gives the
 * same errors.
 * @param data    What zjms_message_encode() writes for ZJMS_ENCODE_CONTENT. It is copied.
 * @param size    Its size in bytes.
 * @param self_p  Receives a message for you to destroy; NULL on any failure.
 * @retval ZJMS_EFORMAT  The bytes are not exactly one encoded message.
 */
ZJMS_API zjms_err_t zjms_message_decode(const void *data, size_t size, zjms_message_t **self_p);

/**
 * Free a message. This neither acknowledges it nor releases it.
 * @param self_p  The message, which may be NULL; it is set to NULL.
 */
ZJMS_API void zjms_message_destroy(zjms_message_t **self_p);

/**
 * Acknowledge a received message. This does nothing unless its session has one of the two modes below. After any error
 * but ZJMS_EINDOUBT, nothing was acknowledged.
 *
 * With ZJMS_CLIENT_ACKNOWLEDGE, it covers every message that the session has delivered so far, and waits for the disk.
 *
 * With ZJMS_INDIVIDUAL_ACKNOWLEDGE, it covers this message alone, and any thread may call it at any time. As soon as
 * the call returns, the acknowledgement survives a crash of the program or of the dispatcher. It survives a power cut
 * once it reaches the disk a moment later, which zjms_session_flush() waits for. The call itself waits only if the
 * dispatcher is 8,192 acknowledgements behind.
 * @param self  The message.
 * @retval ZJMS_ECLOSED      The session is closed or destroyed.
 * @retval ZJMS_EINDOUBT     The messages may or may not come again.
 * @retval ZJMS_EROLLEDBACK  The dispatcher took them back, and will deliver them again.
 * @retval ZJMS_ESTATE       This one was released, rejected or recovered, or acknowledged in another way.
 * @jms Message.acknowledge()
 */
ZJMS_API zjms_err_t zjms_message_acknowledge(zjms_message_t *self);

/**
 * Begin zjms_message_acknowledge() and return at once. The message may be destroyed meanwhile. After an error, the
 * callback is not called.
 * @param self  The message.
 * @param done  Called with the outcome, once that is synced to disk. With NULL, a failure goes to the exception
 *              listener and zjms_session_flush().
 * @param user  Passed to it.
 * @retval ZJMS_ECLOSED      The session is closed or destroyed.
 * @retval ZJMS_EROLLEDBACK  The dispatcher took the message back, and will deliver it again.
 * @retval ZJMS_ESTATE       The message was not received, or was already acknowledged, released or rejected.
 */
ZJMS_API zjms_err_t zjms_message_acknowledge_async(zjms_message_t *self, zjms_done_t done, void *user);

/**
 * Release one message of a ZJMS_INDIVIDUAL_ACKNOWLEDGE session, so that it is delivered again, marked as redelivered.
 * This counts towards max_deliveries. It never waits.
 * @param self      The message.
 * @param delay_ms  How long the message waits while others are delivered, or ZJMS_REDELIVERY_DELAY.
 * @retval ZJMS_ECLOSED  The session is closed or destroyed.
 * @retval ZJMS_ESTATE   The session has another mode, or no longer holds the message.
 * @thread Any, at any time.
 */
ZJMS_API zjms_err_t zjms_message_release(zjms_message_t *self, int64_t delay_ms);

/**
 * Release one message as zjms_message_release() does, and say what went wrong. If this was its last delivery, the dead
 * letter's JMS_zjms_reason property ends with the reason, even if a dispatcher crashes in between.
 * @param self      The message.
 * @param delay_ms  How long the message waits while others are delivered, or ZJMS_REDELIVERY_DELAY.
 * @param reason    Up to 4,096 bytes of UTF-8, or NULL.
 * @retval ZJMS_ECLOSED  The session is closed or destroyed.
 * @retval ZJMS_ESTATE   The session has another mode, or no longer holds the message.
 * @thread Any, at any time.
 */
ZJMS_API zjms_err_t zjms_message_release_with_reason(zjms_message_t *self, int64_t delay_ms, const char *reason);

/**
 * Move one message of a ZJMS_INDIVIDUAL_ACKNOWLEDGE session to its dead-letter queue, as it was received, and wait
 * until that is synced. Its JMS_zjms_reason property is then "rejected: " and the reason.
 * @param self    The message.
 * @param reason  Up to 4,096 bytes of UTF-8, or NULL.
 * @retval ZJMS_ECLOSED       The session is closed or destroyed.
 * @retval ZJMS_EINDOUBT      The dispatcher did not answer within send_timeout.
 * @retval ZJMS_EROLLEDBACK   The dispatcher took the message back, and will deliver it again.
 * @retval ZJMS_ESTATE        The session has another mode, or no longer holds the message.
 * @retval ZJMS_EUNSUPPORTED  It came from a live subscription or a dead-letter queue. The session still holds it.
 * @thread Any, at any time.
 */
ZJMS_API zjms_err_t zjms_message_reject(zjms_message_t *self, const char *reason);

/**
 * Get the number by which its session can acknowledge or release this delivery, even after the message is destroyed.
 * @param self  The message.
 * @return The tag, or 0 unless a ZJMS_INDIVIDUAL_ACKNOWLEDGE session received it.
 */
ZJMS_API uint64_t zjms_message_delivery_tag(const zjms_message_t *self);

/**
 * Count the messages of a live topic that the consumer missed just before this one.
 * @param self  The message.
 * @return How many messages the consumer is known to have missed there; usually 0.
 */
ZJMS_API uint64_t zjms_message_missed(const zjms_message_t *self);

/**
 * Tell whether a gap of unknown size comes just before this message, as when a publisher crashed, or another host
 * published before it knew of the subscription.
 * @param self  The message.
 * @return True if more may be missing than zjms_message_missed counts.
 */
ZJMS_API bool zjms_message_missed_unknown(const zjms_message_t *self);

#endif
