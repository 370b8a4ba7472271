/* The settings with which a zjms user reaches the console's dispatcher over the network. */
#ifndef CONSOLE_USER_FACTORY_H
#define CONSOLE_USER_FACTORY_H

#include "admin/admin.h"

/* Whether the dispatcher takes network clients, without which nobody can log in by name. */
bool user_factory_is_possible(const admin_t *own);
zjms_err_t user_factory_new(const admin_t *own, const char *user, const char *password, zjms_factory_t **factory_p);

#endif
