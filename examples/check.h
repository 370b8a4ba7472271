/* The examples stop at the first failure, and leave the cleaning up to exit. */
#ifndef EXAMPLES_CHECK_H
#define EXAMPLES_CHECK_H

#include <stdio.h>
#include <stdlib.h>

#include <zjms.h>

static inline void check(zjms_err_t err)
{
    if (err == ZJMS_OK)
        return;
    fprintf(stderr, "%s: %s\n", zjms_strerror(err), zjms_error_detail());
    exit(EXIT_FAILURE);
}

/* The program's one optional argument. */
static inline long count_argument(int argc, char **argv, long usual)
{
    if (argc < 2)
        return usual;
    char *end;
    long count = strtol(argv[1], &end, 10);
    if (argc == 2 && end != argv[1] && *end == '\0' && count >= 0)
        return count;
    fprintf(stderr, "usage: %s [N]\n", argv[0]);
    exit(2);
}

#endif
