/**
 * Typed values, and the conversions that properties, map entries and stream fields share.
 *
 * An integer reads as its own or a wider type among byte, short, int and long, and a float as a float or a double.
 * Everything but a byte array reads as a string, spelled as Java spells it in any locale. A string reads as any number
 * that Java would parse from it, and as a boolean, which is true for "true" in any case. A null reads as a null string
 * or byte array, and as false. Every other pairing fails.
 */
#ifndef ZJMS_VALUE_H
#define ZJMS_VALUE_H

#include <zjms/error.h>

/** The type of a value. The numbers never change. */
typedef enum {
    ZJMS_ANY = -1,   /**< Not a type: asks a getter for the value as it was stored. */
    ZJMS_NULL = 0,   /**< No value. */
    ZJMS_BOOL = 1,   /**< 0 or 1 in `integer`. */
    ZJMS_BYTE = 2,   /**< 8 signed bits in `integer`. */
    ZJMS_SHORT = 3,  /**< 16 signed bits in `integer`. */
    ZJMS_CHAR = 4,   /**< A UTF-16 code unit in `integer`. */
    ZJMS_INT = 5,    /**< 32 signed bits in `integer`. */
    ZJMS_LONG = 6,   /**< 64 signed bits in `integer`. */
    ZJMS_FLOAT = 7,  /**< Single precision in `real`. */
    ZJMS_DOUBLE = 8, /**< Double precision in `real`. */
    ZJMS_STRING = 9, /**< UTF-8 in `data` and `size`. A string from a message is followed by a NUL. */
    ZJMS_BYTES = 10  /**< Any bytes in `data` and `size`. */
} zjms_type_t;

/** A typed value. All zeros is null. It borrows `data`. */
typedef struct {
    int32_t type;     /**< A zjms_type_t. */
    int64_t integer;  /**< A bool, byte, short, char, int or long. */
    double real;      /**< A float or double. */
    const void *data; /**< A string or byte array. */
    size_t size;      /**< The number of bytes at `data`. */
} zjms_value_t;

/** Room for any bool, char or number as a string, with its NUL. */
#define ZJMS_VALUE_TEXT_SIZE 32

/**
 * Make a null.
 * @return The value.
 */
ZJMS_API zjms_value_t zjms_null(void);

/**
 * Make a boolean.
 * @param value  True or false.
 * @return The value.
 */
ZJMS_API zjms_value_t zjms_bool(bool value);

/**
 * Make a byte.
 * @param value  The number.
 * @return The value.
 */
ZJMS_API zjms_value_t zjms_byte(int8_t value);

/**
 * Make a short.
 * @param value  The number.
 * @return The value.
 */
ZJMS_API zjms_value_t zjms_short(int16_t value);

/**
 * Make a char, for a bytes, map or stream body.
 * @param value  A UTF-16 code unit.
 * @return The value.
 */
ZJMS_API zjms_value_t zjms_char(uint16_t value);

/**
 * Make an int.
 * @param value  The number.
 * @return The value.
 */
ZJMS_API zjms_value_t zjms_int(int32_t value);

/**
 * Make a long.
 * @param value  The number.
 * @return The value.
 */
ZJMS_API zjms_value_t zjms_long(int64_t value);

/**
 * Make a float.
 * @param value  The number.
 * @return The value.
 */
ZJMS_API zjms_value_t zjms_float(float value);

/**
 * Make a double.
 * @param value  The number.
 * @return The value.
 */
ZJMS_API zjms_value_t zjms_double(double value);

/**
 * Make a string.
 * @param text  UTF-8 that ends with a NUL; NULL gives a null.
 * @return The value, which borrows the text.
 */
ZJMS_API zjms_value_t zjms_string(const char *text);

/**
 * Make a string of a given size, which may contain NULs.
 * @param text  UTF-8; NULL gives a null.
 * @param size  Its size in bytes.
 * @return The value, which borrows the text.
 */
ZJMS_API zjms_value_t zjms_string_n(const char *text, size_t size);

/**
 * Make a byte array, for a bytes, map or stream body.
 * @param data  The bytes; NULL gives a null.
 * @param size  How many.
 * @return The value, which borrows the bytes.
 */
ZJMS_API zjms_value_t zjms_bytes(const void *data, size_t size);

/**
 * Name a type.
 * @param type  Any type.
 * @return A static string such as "int" or "string".
 */
ZJMS_API const char *zjms_type_name(zjms_type_t type);

/**
 * Read a value as another type, as the getters of a message do.
 * @param value     The value.
 * @param type      The type wanted, or ZJMS_ANY for the value as it is.
 * @param text      ZJMS_VALUE_TEXT_SIZE bytes in which to spell a string; may be NULL for other types.
 * @param result_p  Receives the result, which borrows from the value or from the text.
 * @retval ZJMS_EFORMAT        The value cannot be read as that type.
 * @retval ZJMS_ENUMBERFORMAT  The string is not a number of that type, or a null was read as an integer.
 * @retval ZJMS_ENULLVALUE     A null was read as a float, double or char.
 * @retval ZJMS_EINVAL         The type is unknown, or the value is outside the range of its own type.
 */
ZJMS_API zjms_err_t zjms_value_convert(zjms_value_t value, zjms_type_t type, char *text, zjms_value_t *result_p);

#endif
