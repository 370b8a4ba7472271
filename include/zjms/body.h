/**
 * The body of a message: nothing, a text, bytes, a map, a stream of values, or a serialized object.
 *
 * The body of a received message is read-only until cleared. A new or cleared bytes or stream body is write-only, as
 * far as zjms_message_read is concerned, until it is reset.
 */
#ifndef ZJMS_BODY_H
#define ZJMS_BODY_H

#include <zjms/value.h>

/** The kind of a message, which never changes. The numbers never change either. */
typedef enum {
    ZJMS_BODY_NONE = 0,   /**< Headers and properties only: Message. */
    ZJMS_BODY_TEXT = 1,   /**< A UTF-8 string, or null: TextMessage. */
    ZJMS_BODY_BYTES = 2,  /**< Uninterpreted bytes: BytesMessage. */
    ZJMS_BODY_MAP = 3,    /**< Named values: MapMessage. */
    ZJMS_BODY_STREAM = 4, /**< A sequence of values: StreamMessage. */
    ZJMS_BODY_OBJECT = 5  /**< An object that the application serialized, or null: ObjectMessage. */
} zjms_body_kind_t;

/**
 * Give the kind of a message.
 * @param self  The message.
 * @return Its kind.
 */
ZJMS_API zjms_body_kind_t zjms_message_kind(const zjms_message_t *self);

/**
 * Tell whether there is a body.
 * @param self  The message.
 * @return False for ZJMS_BODY_NONE, a null text or object, and empty bytes, maps and streams.
 */
ZJMS_API bool zjms_message_has_body(const zjms_message_t *self);

/**
 * Tell whether zjms_message_get_body would succeed.
 * @param self  The message.
 * @param kind  The kind wanted.
 * @return False for a stream; otherwise true if the message is of that kind or has no body.
 * @jms Message.isBodyAssignableTo(Class)
 */
ZJMS_API bool zjms_message_is_body_assignable_to(const zjms_message_t *self, zjms_body_kind_t kind);

/**
 * Get the whole body, in any mode and whatever the read position. Getting a bytes body also resets it, as
 * zjms_message_reset does; zjms_message_get_bytes gives it without that.
 * @param self     The message.
 * @param kind     The kind wanted.
 * @param value_p  Receives a null if there is no body, a string for a text, and a byte array for bytes or an object.
 *                 For a map it receives a long, the number of entries for zjms_message_get_entry_at.
 * @retval ZJMS_EFORMAT  The message is a stream, or has a body of another kind.
 * @jms Message.getBody(Class)
 */
ZJMS_API zjms_err_t zjms_message_get_body(zjms_message_t *self, zjms_body_kind_t kind, zjms_value_t *value_p);

/**
 * Empty the body and make it writable. Headers and properties stay.
 * @param self  The message.
 * @retval ZJMS_EINVAL  The message is NULL.
 * @jms Message.clearBody()
 */
ZJMS_API zjms_err_t zjms_message_clear_body(zjms_message_t *self);

/**
 * Get the text.
 * @param self    The message.
 * @param text_p  Receives UTF-8 followed by a NUL, lent; NULL for a null text, or another message with no body.
 * @param size_p  Receives its size in bytes, without the NUL; may be NULL.
 * @retval ZJMS_EFORMAT  The message has a body of another kind.
 * @jms TextMessage.getText()
 */
ZJMS_API zjms_err_t zjms_message_get_text(zjms_message_t *self, const char **text_p, size_t *size_p);

/**
 * Replace the text.
 * @param self  The message.
 * @param text  UTF-8 that ends with a NUL, or NULL for a null text.
 * @retval ZJMS_EINVAL         The text is not UTF-8.
 * @retval ZJMS_EFORMAT        The message is not a text message.
 * @retval ZJMS_ENOTWRITEABLE  The body is read-only.
 * @jms TextMessage.setText(String)
 */
ZJMS_API zjms_err_t zjms_message_set_text(zjms_message_t *self, const char *text);

/**
 * Replace the text with one of a given size, which may contain NULs.
 * @param self  The message.
 * @param text  UTF-8, or NULL for a null text.
 * @param size  Its size in bytes.
 * @retval ZJMS_EINVAL         The text is not UTF-8.
 * @retval ZJMS_EFORMAT        The message is not a text message.
 * @retval ZJMS_ENOTWRITEABLE  The body is read-only.
 * @jms TextMessage.setText(String)
 */
ZJMS_API zjms_err_t zjms_message_set_text_n(zjms_message_t *self, const char *text, size_t size);

/**
 * Get all of a bytes body without copying it, in any mode and whatever the read position. Both stay as they are.
 * @param self    The message.
 * @param data_p  Receives the bytes, lent and not aligned; NULL only for another message with no body.
 * @param size_p  Receives how many.
 * @retval ZJMS_EFORMAT  The message has a body of another kind.
 * @jms Message.getBody(byte[].class)
 */
ZJMS_API zjms_err_t zjms_message_get_bytes(const zjms_message_t *self, const void **data_p, size_t *size_p);

/**
 * Get the serialized object.
 * @param self    The message.
 * @param data_p  Receives the bytes, lent and not aligned; NULL for a null object, or another message with no body.
 * @param size_p  Receives how many.
 * @retval ZJMS_EFORMAT  The message has a body of another kind.
 * @jms ObjectMessage.getObject()
 */
ZJMS_API zjms_err_t zjms_message_get_object(const zjms_message_t *self, const void **data_p, size_t *size_p);

/**
 * Replace the object with a snapshot of these bytes.
 * @param self  The message.
 * @param data  An object that you have serialized, or NULL for a null one.
 * @param size  Its size in bytes.
 * @retval ZJMS_EFORMAT        The message is not an object message.
 * @retval ZJMS_ENOTWRITEABLE  The body is read-only.
 * @jms ObjectMessage.setObject(Serializable)
 */
ZJMS_API zjms_err_t zjms_message_set_object(zjms_message_t *self, const void *data, size_t size);

/**
 * Set an entry of a map, replacing any of that name.
 * @param self   The message.
 * @param name   Any UTF-8 but the empty string.
 * @param value  A value of any type, which is copied.
 * @retval ZJMS_EINVAL         The name is NULL or empty, or it or the string is not UTF-8.
 * @retval ZJMS_EFORMAT        The message is not a map message.
 * @retval ZJMS_ENOTWRITEABLE  The body is read-only.
 * @jms MapMessage.setObject(String, Object), setInt and the like
 */
ZJMS_API zjms_err_t zjms_message_set_entry(zjms_message_t *self, const char *name, zjms_value_t value);

/**
 * Get an entry of a map. One that is absent reads as a null.
 * @param self     The message.
 * @param name     Its name.
 * @param type     The type wanted, or ZJMS_ANY for the value as it is.
 * @param value_p  Receives the value, which borrows from the message.
 * @retval ZJMS_EFORMAT        The message is not a map message, or the value cannot be read as that type.
 * @retval ZJMS_ENUMBERFORMAT  The string is not a number of that type, or a null was read as an integer.
 * @retval ZJMS_ENULLVALUE     A null was read as a float, double or char.
 * @jms MapMessage.getObject(String), getInt and the like
 */
ZJMS_API zjms_err_t zjms_message_get_entry(zjms_message_t *self, const char *name, zjms_type_t type,
                                           zjms_value_t *value_p);

/**
 * Tell whether a map has an entry.
 * @param self  The message.
 * @param name  Its name.
 * @return True if it is set, even to null.
 * @jms MapMessage.itemExists(String)
 */
ZJMS_API bool zjms_message_has_entry(zjms_message_t *self, const char *name);

/**
 * Count the entries of a map.
 * @param self  The message.
 * @return How many there are; 0 for a message of another kind.
 */
ZJMS_API size_t zjms_message_entry_count(const zjms_message_t *self);

/**
 * Get an entry of a map by position, in the order in which they were first set.
 * @param self     The message.
 * @param index    From 0 to below zjms_message_entry_count.
 * @param name_p   Receives the name, lent.
 * @param value_p  Receives the value, which borrows from the message; may be NULL.
 * @retval ZJMS_EEOF     The index is past the last entry.
 * @retval ZJMS_EFORMAT  The message is not a map message.
 * @jms MapMessage.getMapNames()
 */
ZJMS_API zjms_err_t zjms_message_get_entry_at(zjms_message_t *self, size_t index, const char **name_p,
                                              zjms_value_t *value_p);

/**
 * Append a value to a bytes or stream body. A stream keeps its type. A bytes body takes it as Java's DataOutput writes
 * it: untagged and big-endian, a byte array as it is, and a string in modified UTF-8 after a 16-bit size.
 * @param self   The message.
 * @param value  The value, which is copied.
 * @retval ZJMS_EFORMAT        The message is of another kind, or a string for a bytes body takes more than 65,535
 *                             bytes.
 * @retval ZJMS_ENULLVALUE     A null was written to a bytes body.
 * @retval ZJMS_EINVAL         The string is not UTF-8.
 * @retval ZJMS_ENOTWRITEABLE  The body is read-only.
 * @jms BytesMessage.writeObject(Object), StreamMessage.writeObject(Object), writeInt, writeUTF and the like
 */
ZJMS_API zjms_err_t zjms_message_write(zjms_message_t *self, zjms_value_t value);

/**
 * Read the next value of a bytes or stream body. A read that fails consumes nothing. For an unsigned byte, mask a
 * ZJMS_BYTE with 0xff; for an unsigned short, read a ZJMS_CHAR from a bytes body.
 * @param self     The message.
 * @param type     The type wanted. Only a stream can give ZJMS_BYTES or ZJMS_ANY.
 * @param value_p  Receives the value, which borrows from the message until the body is reset or cleared.
 * @retval ZJMS_EEOF           The body ends before the value does.
 * @retval ZJMS_EFORMAT        The message is of another kind, the value cannot be read as that type, or
 *                             zjms_message_read_bytes has not finished a field.
 * @retval ZJMS_ENUMBERFORMAT  The string is not a number of that type, or a null was read as an integer.
 * @retval ZJMS_ENULLVALUE     A null was read as a float, double or char.
 * @retval ZJMS_ENOTREADABLE   The body is write-only.
 * @jms BytesMessage.readInt(), StreamMessage.readObject(), readUTF and the like
 */
ZJMS_API zjms_err_t zjms_message_read(zjms_message_t *self, zjms_type_t type, zjms_value_t *value_p);

/**
 * Copy out the next piece of a bytes body, or of the byte array that is next in a stream. In a stream, a count below
 * the capacity ends the field; after a full buffer, call again.
 * @param self      The message.
 * @param buffer    Where to put the bytes.
 * @param capacity  The most to copy.
 * @param count_p   Receives the number copied; -1 when the body or field is drained, or the field is null.
 * @retval ZJMS_EEOF          The stream has no more fields.
 * @retval ZJMS_EFORMAT       The message is of another kind, or the field is not a byte array.
 * @retval ZJMS_ENOTREADABLE  The body is write-only.
 * @jms BytesMessage.readBytes(byte[], int), StreamMessage.readBytes(byte[])
 */
ZJMS_API zjms_err_t zjms_message_read_bytes(zjms_message_t *self, void *buffer, size_t capacity, int64_t *count_p);

/**
 * Get the size of a readable bytes body, whatever the read position.
 * @param self    The message.
 * @param size_p  Receives the number of bytes.
 * @retval ZJMS_EFORMAT       The message is not a bytes message.
 * @retval ZJMS_ENOTREADABLE  The body is write-only.
 * @jms BytesMessage.getBodyLength()
 */
ZJMS_API zjms_err_t zjms_message_get_body_length(const zjms_message_t *self, size_t *size_p);

/**
 * Rewind a bytes or stream body and make it read-only.
 * @param self  The message.
 * @retval ZJMS_EFORMAT  The message is not a bytes or stream message.
 * @jms BytesMessage.reset(), StreamMessage.reset()
 */
ZJMS_API zjms_err_t zjms_message_reset(zjms_message_t *self);

#endif
