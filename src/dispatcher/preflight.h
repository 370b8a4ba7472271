/* Checks whether a dispatcher could start with these settings, without starting one or changing any file. */
#ifndef DISPATCHER_PREFLIGHT_H
#define DISPATCHER_PREFLIGHT_H

#include "base/config/settings.h"

/* Check that each setting has the others that it depends on. */
zjms_err_t preflight_check_settings(const settings_t *settings);
/* Check that too, and also the home, key file, address and interface that the settings name. */
zjms_err_t preflight_check_machine(const settings_t *settings);
/* Fail with ZJMS_ECORRUPT if the home has had an embedded store, and that is missing. */
zjms_err_t preflight_check_store_not_lost(const char *home);
/* Check all of these, and that the database answers, if the store is in one. */
zjms_err_t preflight_check_all(const settings_t *settings);

#endif
