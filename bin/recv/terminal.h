/*
 * A command has a process group of its own, so that Ctrl-C reaches only the worker. One that then needs the terminal,
 * as ssh does to ask for a password, is lent it until it ends.
 */
#ifndef RECV_TERMINAL_H
#define RECV_TERMINAL_H

#include <stdbool.h>

/* This takes over SIGCHLD. */
void terminal_lend_on_demand(void);
/* Returns whether it was lent. */
bool terminal_take_back(void);

#endif
