/* Replacements for glibc functions that musl may lack. */
#ifndef BASE_LIBC_H
#define BASE_LIBC_H

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifndef ALLPERMS
#define ALLPERMS 07777
#endif

#ifndef TEMP_FAILURE_RETRY
#define TEMP_FAILURE_RETRY(call)                           \
    __extension__({                                        \
        long result_;                                      \
        while ((result_ = (call)) == -1 && errno == EINTR) \
            continue;                                      \
        result_;                                           \
    })
#endif

#ifndef RENAME_NOREPLACE
#define RENAME_NOREPLACE 1
#define renameat2(...) syscall(SYS_renameat2, __VA_ARGS__)
#endif

#endif
