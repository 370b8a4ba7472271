/*
 * Gives the terminal to a command that needs it, as ssh does to ask for a password, until the command ends. Commands
 * otherwise run in their own process group, so that Ctrl-C reaches only the worker.
 */
#ifndef RECV_TERMINAL_H
#define RECV_TERMINAL_H

#include <stdbool.h>
#include <sys/types.h>

/* Returns whether the command has it now, which it cannot while another does. */
bool terminal_lend(pid_t command);
bool terminal_is_lent_to(pid_t command);
void terminal_take_back(void);

#endif
