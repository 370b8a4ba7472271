/* The rule for each admin action, as rules.h has for each verb. */
#ifndef DISPATCHER_ACCESS_ADMIN_RULES_H
#define DISPATCHER_ACCESS_ADMIN_RULES_H

#include "dispatcher/access/state.h"

/* A request that passes is followed to its reply, and logged if it changes anything. */
zjms_err_t admin_rules_check(login_t *login, command_t *command);
bool admin_rules_know(slice_t action);
/* Log an act with its arguments, less any password. */
void admin_act_log(access_t *access, const char *who, slice_t action, slice_t arguments);

#endif
