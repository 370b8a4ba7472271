/**
 * The properties of a message: named values that selectors can test.
 *
 * A property is a null, bool, byte, short, int, long, float, double or string. Its name is a Java identifier other than
 * a keyword of zjms-selector(7) in capitals or a header's name, such as JMSType. Together they may take 1 MiB. The
 * properties of a received message are read-only until cleared, and include the int JMSXDeliveryCount. Messages with
 * the same string JMSXGroupID go to one consumer of a queue at a time.
 *
 * The string JMSXUserID names the user who sent the message, if the sender had logged in. The dispatcher sets it, and a
 * value that a program sets or forwards never arrives.
 */
#ifndef ZJMS_PROPERTIES_H
#define ZJMS_PROPERTIES_H

#include <zjms/value.h>

/**
 * Set a property, replacing any of that name.
 * @param self   The message.
 * @param name   An identifier.
 * @param value  The value, which is copied.
 * @retval ZJMS_EINVAL         The name is NULL, empty, not an identifier or a header's name, or the string is not
 *                             UTF-8.
 * @retval ZJMS_EFORMAT        The value is a char or a byte array.
 * @retval ZJMS_ENOTWRITEABLE  The properties are read-only.
 * @retval ZJMS_ETOOLARGE      The properties would pass 1 MiB.
 * @jms Message.setObjectProperty(String, Object), setIntProperty and the like
 */
ZJMS_API zjms_err_t zjms_message_set_property(zjms_message_t *self, const char *name, zjms_value_t value);

/**
 * Get a property. One that is absent reads as a null.
 * @param self     The message.
 * @param name     Its name.
 * @param type     The type wanted, or ZJMS_ANY for the value as it is.
 * @param value_p  Receives the value, which borrows from the message.
 * @retval ZJMS_EFORMAT        The value cannot be read as that type.
 * @retval ZJMS_ENUMBERFORMAT  The string is not a number of that type, or a null was read as an integer.
 * @retval ZJMS_ENULLVALUE     A null was read as a float, double or char.
 * @jms Message.getObjectProperty(String), getIntProperty and the like
 */
ZJMS_API zjms_err_t zjms_message_get_property(zjms_message_t *self, const char *name, zjms_type_t type,
                                              zjms_value_t *value_p);

/**
 * Tell whether a property exists.
 * @param self  The message.
 * @param name  Its name.
 * @return True if it is set, even to null.
 * @jms Message.propertyExists(String)
 */
ZJMS_API bool zjms_message_has_property(zjms_message_t *self, const char *name);

/**
 * Count the properties.
 * @param self  The message.
 * @return How many there are.
 */
ZJMS_API size_t zjms_message_property_count(zjms_message_t *self);

/**
 * Get a property by position, in the order in which they were first set.
 * @param self     The message.
 * @param index    From 0 to below zjms_message_property_count.
 * @param name_p   Receives the name, lent.
 * @param value_p  Receives the value, which borrows from the message; may be NULL.
 * @retval ZJMS_EEOF  The index is past the last property.
 * @jms Message.getPropertyNames()
 */
ZJMS_API zjms_err_t zjms_message_get_property_at(zjms_message_t *self, size_t index, const char **name_p,
                                                 zjms_value_t *value_p);

/**
 * Remove all properties and make them writable.
 * @param self  The message.
 * @retval ZJMS_EINVAL  The message is NULL.
 * @jms Message.clearProperties()
 */
ZJMS_API zjms_err_t zjms_message_clear_properties(zjms_message_t *self);

#endif
