/* --temporary: a command, a dispatcher and a home that last as long as each other. */
#ifndef DISPATCHER_TEMPORARY_H
#define DISPATCHER_TEMPORARY_H

/* Returns the status to exit with: the command's, as a shell would give it. */
int temporary_run(char **command);

#endif
