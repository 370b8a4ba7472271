/* What the rest of the library knows of a factory. The directory makes them with the public new and setters. */
#ifndef CLIENT_FACTORY_H
#define CLIENT_FACTORY_H

#include <zjms/factory.h>

#include "base/settings.h"

/* Lent until the factory is destroyed. */
const settings_t *factory_settings(const zjms_factory_t *self);

#endif
