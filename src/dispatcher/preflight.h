/* What can be known, without starting one, of whether a dispatcher would start. Nothing is created or changed. */
#ifndef DISPATCHER_PREFLIGHT_H
#define DISPATCHER_PREFLIGHT_H

#include "base/config/settings.h"

/* The settings that need each other. */
zjms_err_t preflight_check_settings(const settings_t *settings);
/* Those too, and the home, key, address and interface that they name. */
zjms_err_t preflight_check_all(const settings_t *settings);

#endif
