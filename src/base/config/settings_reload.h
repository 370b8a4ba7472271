/* Loading a dispatcher's settings again while it runs. */
#ifndef BASE_CONFIG_SETTINGS_RELOAD_H
#define BASE_CONFIG_SETTINGS_RELOAD_H

#include "base/config/setting.h"

/* The home's file, or the one that $ZJMS_CONFIG named, as an absolute path. It need not exist. */
const char *settings_file(const settings_t *self);
/* Whether that file has been written, replaced, made or removed since it was read. */
bool settings_file_has_changed(const settings_t *self);

/* Read that file again. The working directory may have changed meanwhile. A mistake gives ZJMS_ECONFIG. */
zjms_err_t settings_load_again(const settings_t *running, const settings_t **fresh_p);
/*
 * Give `fresh`, which nothing uses yet, the value that a setting has in `running`. If its type is allocated, it must be
 * a setting that is always kept.
 */
void settings_keep(const settings_t *fresh, const settings_t *running, const setting_t *setting);

#endif
