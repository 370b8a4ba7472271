/* Which commands there are and what they take, for running, completing and explaining them. */
#ifndef SHELL_GRAMMAR_H
#define SHELL_GRAMMAR_H

#include "shell/command.h"

typedef struct {
    slice_t name;
    bool is_optional;
    bool takes_the_rest;
} parameter_t;

/* Counts through every group; NULL past the last. */
const shell_command_t *grammar_command_at(size_t index);
/* Ignores case. The detail of a failure suggests the nearest name. */
zjms_err_t grammar_find_command(const char *name, const shell_command_t **command);
/* Cut the next word out of a line, in place; NULL at the end. Double quotes let it hold spaces and commas. */
char *grammar_next_word(char **at);
/* Read the next of a command's `parameters`. */
bool grammar_next_parameter(const char **at, parameter_t *parameter);
bool grammar_is_destination(slice_t name);
/* Print the help of one command, or of all for NULL. */
zjms_err_t grammar_help(const char *name);

#endif
