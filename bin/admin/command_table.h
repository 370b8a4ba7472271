/* The commands and options of zjms-admin. The command line and the console both run them through this table. */
#ifndef ADMIN_COMMAND_TABLE_H
#define ADMIN_COMMAND_TABLE_H

#include "admin/commands.h"
#include "common/tool.h"

/* An option as a bit of a command's `options`. */
#define TAKES(option) (1U << ((option)-OPTION_FIRST))

/* In `usage`, each word in capitals is an operand, and optional in brackets. FILE and PATH may be any bytes. */
typedef struct {
    const char *action;
    const char *usage;
    const char *help;
    command_fn *run;
    unsigned options;
} command_t;

extern const command_t COMMANDS[];
extern const command_t *const COMMANDS_END;
/* In the order of their `val`, from OPTION_FIRST. */
extern const struct option COMMAND_OPTIONS[];

/* `value` is NULL for an option that takes none, and must otherwise outlive `admin`. */
zjms_err_t command_set_option(admin_t *admin, int option, const char *value);

#endif
