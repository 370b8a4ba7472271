/* The table of settings, with one row for each. Add a new setting in setting.c. */
#ifndef BASE_CONFIG_SETTING_H
#define BASE_CONFIG_SETTING_H

#include "base/config/setting_type.h"
#include "base/config/settings.h"

typedef enum {
    SETTING_FOR_HOME = 1,
    SETTING_FOR_DESTINATION = 2, /* also as queue.NAME.KEY and topic.NAME.KEY */
    SETTING_FOR_FACTORY = 4,     /* only in a factory's file */
} setting_scope_t;

typedef enum {
    SETTING_READ_BY_DISPATCHER = 1,
    SETTING_READ_BY_CLIENT = 2,        /* so a mistake in it stops clients */
    SETTING_CHECKED_BY_DISPATCHER = 4, /* but a misspelt key need not, since no dispatcher starts with it */
    SETTING_RELOADS = 8,               /* a change needs no restart of the dispatcher; see dispatcher/reload.c */
    SETTING_SECRET = 16,               /* never shown; its parser must not quote it in an error */
} setting_flag_t;

typedef struct {
    const char *key;
    setting_scope_t scope;
    unsigned flags;
    size_t offset;
    size_t size;
    const setting_type_t *type;
} setting_t;

/* Ends with a NULL key. */
extern const setting_t setting_table[];
extern const size_t setting_count;

const setting_t *setting_find(const char *key);
/* Gives ZJMS_ECONFIG, with a detail that starts with `label`. */
zjms_err_t setting_apply(const setting_t *self, const char *label, const char *value, const char *file,
                         settings_t *settings);
/* Append the value as it would be written, less its secrets. */
void setting_print(const setting_t *self, const settings_t *settings, buffer_t *out);
/* Free what the settings of the table hold. */
void setting_free_all(settings_t *settings);

#endif
