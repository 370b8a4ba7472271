/*
 * The properties of a message. JMSXDeliveryCount is not sent, so it is added here, and hides any that the sender set.
 */
#include "base/numbers.h"
#include "base/utf8.h"
#include "message/identifier.h"
#include "message/pairs.h"
#include "message/state.h"
#include "message/value.h"

/* Clearing the properties, the only way to make them writable, removes it. */
static bool has_delivery_count(const zjms_message_t *self)
{
    return self->properties.read_only;
}

static bool find(zjms_message_t *self, slice_t name, zjms_value_t *value)
{
    if (!has_delivery_count(self) || !slice_is(name, PROPERTY_DELIVERY_COUNT))
        return pairs_find(&self->properties, name, value);
    int count = 0;
    zjms_message_get_delivery_count(self, &count);
    *value = zjms_int(count);
    return true;
}

static zjms_err_t check_name(slice_t name)
{
    enum { LONGEST_QUOTED = 200 };
    if (name.size == 0)
        return error_set(ZJMS_EINVAL, "a property's name may not be NULL or empty");
    if (identifier_size(name) != name.size)
        return error_set(ZJMS_EINVAL,
                         "a property cannot be called '%s': use letters, digits, _ and $, and no digit first",
                         name.size <= LONGEST_QUOTED && utf8_is_printable(name) ? name.data : "...");
    /* The specification forbids the keywords as it spells them, and programs do use names such as "in" and "true". */
    if (identifier_keyword(name) != KEYWORD_NONE && strspn(name.data, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") == name.size)
        return error_set(ZJMS_EINVAL, "a property cannot be called '%s', which is a keyword of selectors", name.data);
    return ZJMS_OK;
}

static zjms_err_t read_name(const char *name, slice_t *key)
{
    *key = (slice_t){name, name ? identifier_plain_size(name) : 0};
    if (key->size > 0)
        return ZJMS_OK;
    *key = slice_of(name);
    return check_name(*key);
}

/* To a selector these names mean the headers, so it could never see such a property. */
static bool is_header(slice_t name)
{
    static const char *const headers[] = {"JMSCorrelationID", "JMSDeliveryMode", "JMSDeliveryTime", "JMSDestination",
                                          "JMSExpiration",    "JMSMessageID",    "JMSPriority",     "JMSRedelivered",
                                          "JMSReplyTo",       "JMSTimestamp",    "JMSType"};
    if (!slice_starts_with(name, "JMS") || name.data[3] == 'X')
        return false;
    for (size_t i = 0; i < COUNT_OF(headers); i++)
        if (slice_is(name, headers[i]))
            return true;
    return false;
}

zjms_err_t zjms_message_set_property(zjms_message_t *self, const char *name, zjms_value_t value)
{
    if (!self)
        return message_null_argument();
    slice_t key;
    zjms_err_t err = read_name(name, &key);
    if (err != ZJMS_OK)
        return err;
    if (is_header(key))
        return error_set(ZJMS_EINVAL, "%s is a header, not a property; see zjms_headers(3)", name);
    if (self->properties.read_only)
        return error_set(
            ZJMS_ENOTWRITEABLE,
            "the properties of a received message are read-only: call zjms_message_clear_properties first");
    if (value.type < ZJMS_NULL || value.type > ZJMS_STRING || value.type == ZJMS_CHAR)
        return error_set(ZJMS_EFORMAT, "a property cannot be of type %s: use a bool, a number or a string",
                         zjms_type_name(value.type));
    err = value_check(&value);
    return err != ZJMS_OK ? err : pairs_set(&self->properties, key, &value, ENCODED_MESSAGE_MAX_PROPERTIES_SIZE);
}

zjms_err_t zjms_message_get_property(zjms_message_t *self, const char *name, zjms_type_t type, zjms_value_t *value_p)
{
    if (!self || !name || !value_p)
        return message_null_argument();
    zjms_value_t value;
    find(self, slice_of(name), &value);
    return part_lend(&self->properties, value, type, value_p);
}

bool zjms_message_has_property(zjms_message_t *self, const char *name)
{
    zjms_value_t value;
    return self && name && find(self, slice_of(name), &value);
}

size_t zjms_message_property_count(zjms_message_t *self)
{
    if (!self)
        return 0;
    zjms_value_t value;
    bool one_more =
        has_delivery_count(self) && !pairs_find(&self->properties, slice_of(PROPERTY_DELIVERY_COUNT), &value);
    return (size_t)self->properties.count + one_more;
}

zjms_err_t zjms_message_get_property_at(zjms_message_t *self, size_t index, const char **name_p, zjms_value_t *value_p)
{
    if (!self || !name_p)
        return message_null_argument();
    *name_p = NULL;
    if (value_p)
        *value_p = zjms_null();
    zjms_value_t value = zjms_null();
    zjms_err_t err = ZJMS_OK;
    if (index < self->properties.count)
        err = pairs_at(&self->properties, index, name_p, &value);
    else if (index < zjms_message_property_count(self))
        *name_p = PROPERTY_DELIVERY_COUNT;
    else
        err = error_set(ZJMS_EEOF, "the message has no property at index %zu", index);
    if (err != ZJMS_OK || !value_p)
        return err;
    if (strcmp(*name_p, PROPERTY_DELIVERY_COUNT) == 0)
        find(self, slice_of(*name_p), &value);
    return part_lend(&self->properties, value, ZJMS_ANY, value_p);
}

zjms_err_t zjms_message_clear_properties(zjms_message_t *self)
{
    if (!self)
        return message_null_argument();
    part_clear(&self->properties);
    return ZJMS_OK;
}
