/* Numbers as Java spells and parses them, whatever the locale. */
#ifndef MESSAGE_NUMBER_H
#define MESSAGE_NUMBER_H

#include <zjms/value.h>

#include "base/slice.h"

/* Double.toString, or Float.toString if `single`. Returns the size, without the NUL. */
size_t number_format_real(double real, bool single, char text[ZJMS_VALUE_TEXT_SIZE]);
/* Long.parseLong. */
bool number_parse_integer(slice_t text, int64_t *integer);
/* Double.parseDouble, or Float.parseFloat if `single`. ZJMS_ENUMBERFORMAT comes with no detail. */
zjms_err_t number_parse_real(slice_t text, bool single, double *real);
/* The size of the unsigned real that starts the text, with any suffix; 0 if there is none. "12" counts as one. */
size_t number_real_size(slice_t text);
/* The value of an ASCII digit or letter in any base up to 16; 16 for other characters. */
unsigned number_digit(char character);

#endif
