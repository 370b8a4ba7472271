#include "support/child.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

const char *child_argument(void)
{
    return getenv("TEST_ARGUMENT");
}

const char *child_command(const TTest *child, const char *argument)
{
    char program[PATH_MAX] = "";
    ck_assert_int_gt(readlink("/proc/self/exe", program, sizeof program - 1), 0);
    return test_format("TEST_ARGUMENT=%s exec %s --child %s", quoted(argument ? argument : ""), quoted(program),
                       child->name);
}

process_t *child_start(const TTest *child, const char *argument)
{
    return process_start("%s", child_command(child, argument));
}

bool child_await_parent(void)
{
    int letter;
    do
        letter = getchar();
    while (letter != '\n' && letter != EOF);
    return letter == '\n';
}
