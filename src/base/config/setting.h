/* The table of settings: each one's key, its field in settings_t and its parser. Add a new setting in setting.c. */
#ifndef BASE_CONFIG_SETTING_H
#define BASE_CONFIG_SETTING_H

#include "base/config/settings.h"

typedef enum {
    SETTING_FOR_HOME = 1,
    SETTING_FOR_DESTINATION = 2, /* also as queue.NAME.KEY and topic.NAME.KEY */
    SETTING_FOR_FACTORY = 4,     /* only in a factory's file */
} setting_scope_t;

typedef struct setting setting_t;

struct setting {
    const char *key;
    setting_scope_t scope;
    size_t offset;
    size_t size;
    /* `file` is where the value was written, or NULL for the environment. */
    zjms_err_t (*parse)(const char *value, const char *file, void *field);
};

/* Ends with a NULL key. */
extern const setting_t setting_table[];

const setting_t *setting_find(const char *key);
/* Gives ZJMS_ECONFIG, with a detail that starts with `label`. */
zjms_err_t setting_apply(const setting_t *self, const char *label, const char *value, const char *file,
                         settings_t *settings);
/* Free what the settings of the table hold. */
void setting_free_all(settings_t *settings);

#endif
