/*
 * The shell's commands. A command's `parameters` are both its help and its grammar: SESSION, CONSUMER, PRODUCER, XID
 * and DUR are read as such; DEST, QUEUE and TOPIC are looked up; a name that ends in "..." takes the rest of the line;
 * any other is a word. Brackets mark those that may be left out.
 */
#ifndef SHELL_COMMAND_H
#define SHELL_COMMAND_H

#include "base/buffer.h"
#include "shell/objects.h"

/* A command's arguments. What was left out is NULL, and a duration ZJMS_FOREVER. */
typedef struct {
    shell_t *shell;
    shell_session_t *session;
    member_t *member;
    zjms_destination_t *destination;
    zjms_xid_t *xid;
    int64_t duration_ms;
    const char *words[2];
    slice_t rest; /* followed by a NUL */
} call_t;

typedef enum {
    COMMAND_CONNECTED = 1, /* it needs a connection */
    COMMAND_PRINTS = 2,    /* it prints its own answer in place of "ok" */
    COMMAND_CONNECTED_PRINTS = COMMAND_CONNECTED | COMMAND_PRINTS
} command_flag_t;

typedef struct {
    const char *name;
    const char *parameters;
    const char *summary;
    zjms_err_t (*run)(call_t *call);
    unsigned flags;
} shell_command_t;

/* Each ends with a command that has no name. */
extern const shell_command_t connection_commands[];
extern const shell_command_t sending_commands[];
extern const shell_command_t receiving_commands[];
extern const shell_command_t xa_commands[];
extern const shell_command_t inspecting_commands[];

/* Run one line. Blank lines and those that start with # do nothing. */
zjms_err_t command_run(shell_t *shell, slice_t line);

/* Answer "ok"; on a terminal, with the number of what was made. */
zjms_err_t command_answer_made(const char *kind, const char *label);
/* Number a new session, taking the handle over, and answer. */
zjms_err_t connecting_add_session(shell_t *shell, zjms_session_t *handle);
/* Print a message after "KIND LABEL: ". */
zjms_err_t receiving_show(const shell_t *shell, const char *kind, const char *label, zjms_message_t *message);
/* Give listeners what has already arrived for them, so that a script's last message is not cut off by its end. */
void receiving_catch_up(shell_t *shell);

#endif
