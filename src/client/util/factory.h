/* The connection factory's private functions, for the rest of the library and the tools. */
#ifndef CLIENT_UTIL_FACTORY_H
#define CLIENT_UTIL_FACTORY_H

#include <zjms/factory.h>

#include "base/config/settings.h"

/* Make a factory that shares `settings`. */
zjms_err_t factory_new(const settings_t *settings, zjms_factory_t **self_p);
/* Lent until the factory is destroyed. */
const settings_t *factory_settings(const zjms_factory_t *self);
/* Make a private copy, which no other thread can change. Given NULL, make the default factory. */
zjms_err_t factory_copy(const zjms_factory_t *self, zjms_factory_t **copy_p);
zjms_err_t client_id_check(const char *client_id);

#endif
