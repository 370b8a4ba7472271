/**
 * The name of a queue or a topic.
 *
 * A destination is only a name: making one creates nothing. It never changes, so any number of threads may use it. A
 * name is up to 255 bytes of UTF-8 with no control characters. In a topic that is subscribed to, the dot-separated word
 * * stands for any one word, and a final > for the rest. A name in another broker's syntax, such as a,b or home.#,
 * gives ZJMS_EDESTINATION when its first use would create it; see zjms.conf(5).
 */
#ifndef ZJMS_DESTINATION_H
#define ZJMS_DESTINATION_H

#include <zjms/error.h>

/**
 * Make a destination from its text.
 * @param text    "queue:NAME", "topic:NAME", "queue://NAME" or "topic://NAME".
 * @param self_p  Receives a destination for you to destroy; NULL on any failure.
 * @retval ZJMS_EDESTINATION  The name is missing or malformed.
 * @retval ZJMS_ETOOLARGE     The name has more than 255 bytes.
 */
ZJMS_API zjms_err_t zjms_destination_new(const char *text, zjms_destination_t **self_p);

/**
 * Make the destination of a queue.
 * @param name    The name, with no prefix.
 * @param self_p  Receives a destination for you to destroy; NULL on any failure.
 * @retval ZJMS_EDESTINATION  The name is missing or malformed.
 * @retval ZJMS_ETOOLARGE     The name has more than 255 bytes.
 * @jms Session.createQueue(String)
 */
ZJMS_API zjms_err_t zjms_destination_new_queue(const char *name, zjms_destination_t **self_p);

/**
 * Make the destination of a topic.
 * @param name    The name, with no prefix.
 * @param self_p  Receives a destination for you to destroy; NULL on any failure.
 * @retval ZJMS_EDESTINATION  The name is missing or malformed.
 * @retval ZJMS_ETOOLARGE     The name has more than 255 bytes.
 * @jms Session.createTopic(String)
 */
ZJMS_API zjms_err_t zjms_destination_new_topic(const char *name, zjms_destination_t **self_p);

/**
 * Copy a destination, to keep one that was lent.
 * @param self    The destination.
 * @param copy_p  Receives a destination for you to destroy; NULL on any failure.
 * @retval ZJMS_ENOMEM  Memory ran out.
 */
ZJMS_API zjms_err_t zjms_destination_copy(const zjms_destination_t *self, zjms_destination_t **copy_p);

/**
 * Free a destination. The queue or topic is not affected.
 * @param self_p  The destination, which may be NULL; it is set to NULL.
 */
ZJMS_API void zjms_destination_destroy(zjms_destination_t **self_p);

/**
 * Give the name with no prefix.
 * @param self  The destination.
 * @return The name, lent; NULL for a NULL destination.
 * @jms Queue.getQueueName(), Topic.getTopicName()
 */
ZJMS_API const char *zjms_destination_name(const zjms_destination_t *self);

/**
 * Give the text that zjms_destination_new reads.
 * @param self  The destination.
 * @return "queue:NAME" or "topic:NAME", lent; NULL for a NULL destination.
 * @jms Queue.toString(), Topic.toString()
 */
ZJMS_API const char *zjms_destination_text(const zjms_destination_t *self);

/**
 * Tell whether this is a queue.
 * @param self  The destination.
 * @return True for a queue, temporary or not.
 */
ZJMS_API bool zjms_destination_is_queue(const zjms_destination_t *self);

/**
 * Tell whether this is a topic.
 * @param self  The destination.
 * @return True for a topic, temporary or not.
 */
ZJMS_API bool zjms_destination_is_topic(const zjms_destination_t *self);

/**
 * Tell whether this is a temporary queue or topic.
 * @param self  The destination.
 * @return True if it lasts only as long as the connection that made it.
 */
ZJMS_API bool zjms_destination_is_temporary(const zjms_destination_t *self);

/**
 * Compare two destinations.
 * @param self   A destination, or NULL.
 * @param other  Another, or NULL.
 * @return True if both name the same queue or topic, or both are NULL.
 * @jms Object.equals(Object)
 */
ZJMS_API bool zjms_destination_equals(const zjms_destination_t *self, const zjms_destination_t *other);

#endif
