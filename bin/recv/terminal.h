/*
 * Gives the terminal to a command that needs it, as ssh does to ask for a password, until the command ends. Commands
 * otherwise run in their own process group, so that Ctrl-C reaches only the worker.
 */
#ifndef RECV_TERMINAL_H
#define RECV_TERMINAL_H

#include <stdbool.h>

/* This takes over SIGCHLD. */
void terminal_lend_on_demand(void);
/* Returns whether it was lent. */
bool terminal_take_back(void);

#endif
