/* What the rest of the library knows of a factory.  */
#ifndef CLIENT_UTIL_FACTORY_H
#define CLIENT_UTIL_FACTORY_H

#include <zjms/factory.h>

#include "base/config/settings.h"

/* A factory that shares the settings. */
zjms_err_t factory_new(const settings_t *settings, zjms_factory_t **self_p);
/* Lent until the factory is destroyed. */
const settings_t *factory_settings(const zjms_factory_t *self);
/* A copy that no other thread can change; given NULL, the default factory. */
zjms_err_t factory_copy(const zjms_factory_t *self, zjms_factory_t **copy_p);
zjms_err_t client_id_check(const char *client_id);

#endif
