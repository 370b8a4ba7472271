/* Implements --temporary: runs a command with its own home and dispatcher, and removes both when it ends. */
#ifndef DISPATCHER_TEMPORARY_H
#define DISPATCHER_TEMPORARY_H

/* Returns the status to exit with: the command's, as a shell would give it. */
int temporary_run(char **command);

#endif
