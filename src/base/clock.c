#include "base/clock.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fork.h"

#define BOOT_CLOCK_LABEL "boottime"

int64_t clock_namespace_offset_ns;

/* The kernel shows the offsets that children will have. They are this process's own, unless it has called unshare. */
static void read_namespace_offset(void)
{
    struct stat own, for_children;
    if (stat("/proc/self/ns/time", &own) != 0 || stat("/proc/self/ns/time_for_children", &for_children) != 0 ||
        own.st_ino != for_children.st_ino)
        return;
    int fd = open("/proc/self/timens_offsets", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    char text[128] = "";
    char *line = read(fd, text, sizeof text - 1) > 0 ? strstr(text, BOOT_CLOCK_LABEL) : NULL;
    close(fd);
    if (!line)
        return;
    int64_t seconds = strtoll(line + strlen(BOOT_CLOCK_LABEL), &line, 10);
    clock_namespace_offset_ns = seconds * 1000000000 + strtoll(line, NULL, 10);
}

/* It runs before the program's own constructors, which may use the library. A child may be in another namespace. */
__attribute__((constructor(101))) static void follow_time_namespace(void)
{
    static fork_hook_t fork_hook = {.in_child = read_namespace_offset};
    read_namespace_offset();
    fork_hook_add(&fork_hook);
}
