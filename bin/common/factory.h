/* The connection factory of a tool. */
#ifndef COMMON_FACTORY_H
#define COMMON_FACTORY_H

#include <zjms/factory.h>

#include "base/config/settings.h"

/* The default factory, with a warning of a mistake that its settings passed over. The library cannot print one. */
zjms_err_t factory_open(settings_reader_t reader, zjms_factory_t **factory_p);

#endif
