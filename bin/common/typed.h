/* Typed values as people write them on a command line. */
#ifndef COMMON_TYPED_H
#define COMMON_TYPED_H

#include <zjms.h>

#include "base/slice.h"

/* The type that zjms_type_name() calls `name`, or ZJMS_ANY. */
zjms_type_t typed_type_named(slice_t name);
/* As zjms_value_convert() from a string, except that a bool must be "true" or "false". The value borrows `text`. */
zjms_err_t typed_parse(slice_t text, zjms_type_t type, zjms_value_t *value);
/* Refuse a property that looks as if it did something, as a header's name does, and say what to use instead. */
zjms_err_t typed_check_name(const char *name);
/* Set a property from NAME[:TYPE]=VALUE. */
zjms_err_t typed_set_property(zjms_message_t *message, const char *assignment);

#endif
