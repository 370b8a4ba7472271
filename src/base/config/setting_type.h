/* The types of settings: how a value is read from text, and written back in its one canonical form. */
#ifndef BASE_CONFIG_SETTING_TYPE_H
#define BASE_CONFIG_SETTING_TYPE_H

#include "base/buffer.h"
#include "base/error.h"

typedef struct {
    /* `file` is where the value was written, or NULL for the environment. */
    zjms_err_t (*parse)(const char *value, const char *file, void *field);
    /* Two values are the same if they print the same. */
    void (*print)(const void *field, buffer_t *out);
    /* Optional, for a secret setting: print what may be shown of it. */
    void (*print_redacted)(const void *field, buffer_t *out);
    const char *const *words; /* in place of the functions, for an enum: a word for each value from 0, then NULL */
    bool is_allocated;        /* whether the field is a pointer to free; never so in policy_t, which is copied */
} setting_type_t;

#define SETTING_CHOICE(...) (&(const setting_type_t){.words = (const char *const[]){__VA_ARGS__, NULL}})

/* char *, where "none" gives NULL for the last three */
extern const setting_type_t setting_label, setting_path, setting_optional_path, setting_interface, setting_address;
/* char *; a key is 64 hexadecimal digits or 40 of Z85, and is kept as Z85 */
extern const setting_type_t setting_public_key, setting_password;
/* char *, where "embedded" gives NULL */
extern const setting_type_t setting_store;
/* char ** */
extern const setting_type_t setting_addresses;
/* port_range_t */
extern const setting_type_t setting_ports;
/* uint64_t bytes, where "none" gives 0 for a limit */
extern const setting_type_t setting_memory, setting_message_size, setting_limit;
/* int64_t milliseconds */
extern const setting_type_t setting_duration, setting_finite_duration, setting_redelivery_delay, setting_age;
extern const setting_type_t setting_lease_timeout;
/* uint32_t thousandths */
extern const setting_type_t setting_backoff;
/* uint32_t, where "none" gives 0 */
extern const setting_type_t setting_deliveries;
/* char[LAST_VALUE_KEY_SIZE], where "none" gives an empty text */
extern const setting_type_t setting_property;
/* uint32_t, above 0 */
extern const setting_type_t setting_count_limit;
/* bool */
extern const setting_type_t setting_switch;

zjms_err_t setting_type_parse(const setting_type_t *self, const char *value, const char *file, void *field);
void setting_type_print(const setting_type_t *self, const void *field, buffer_t *out);

#endif
