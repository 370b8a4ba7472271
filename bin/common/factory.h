/* The connection factory of a tool. */
#ifndef COMMON_FACTORY_H
#define COMMON_FACTORY_H

#include <zjms/factory.h>

#include "base/config/settings.h"

/* Opens the default factory, and warns of any bad line in its settings, because the library itself never prints. */
zjms_err_t factory_open(settings_reader_t reader, zjms_factory_t **factory_p);

#endif
