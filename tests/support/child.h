/*
 * Test code that runs in another process, such as a worker that will be killed. The child is a fresh run of the test
 * program rather than a fork, so it is safe whatever threads the test has. It can use every assertion: a failed one
 * makes it exit with status 1. It tells its parent things by printing lines, for process_await_output.
 */
#ifndef SUPPORT_CHILD_H
#define SUPPORT_CHILD_H

#include "support/process.h"

void child_register(const TTest *child);
const char *child_argument(void);

/* The body follows, and sees `const char *argument`. Names are unique in a test program. */
#define CHILD(name)                                                        \
    static void name##_body(const char *argument __attribute__((unused))); \
    START_TEST(name)                                                       \
    {                                                                      \
        name##_body(child_argument());                                     \
    }                                                                      \
    END_TEST                                                               \
    __attribute__((constructor)) static void name##_register(void)         \
    {                                                                      \
        child_register(name);                                              \
    }                                                                      \
    static void name##_body(const char *argument __attribute__((unused)))

process_t *child_start(const TTest *child, const char *argument);
/* The shell command that child_start runs, to put variables or a ulimit before it. */
const char *child_command(const TTest *child, const char *argument);
/* In the child: block until the parent writes a line (true) or closes the input (false). */
bool child_await_parent(void);

#endif
