/* What a user may do: a rule for each verb, and in admin_rules.h for each admin action. What has no rule is refused. */
#ifndef DISPATCHER_ACCESS_RULES_H
#define DISPATCHER_ACCESS_RULES_H

#include "dispatcher/access/state.h"

/* Check a command of an accepted login. */
zjms_err_t rules_check(login_t *login, command_t *command);
bool rules_know_verb(uint64_t verb);

#endif
