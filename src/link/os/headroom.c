#include "link/os/headroom.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <sys/resource.h>

#include "base/numbers.h"

enum { HEADROOM = 24, HEADROOM_SEARCH = 256 };

int descriptor_limit(void)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_NOFILE, &limit) == 0 ? (int)MIN(limit.rlim_cur, INT_MAX) : INT_MAX;
}

/* The kernel uses the lowest free number first, so check the highest. poll finds the free ones without taking any. */
bool headroom_is_left(void)
{
    int limit = descriptor_limit();
    struct pollfd highest[HEADROOM_SEARCH];
    int count = MIN(limit, HEADROOM_SEARCH);
    for (int i = 0; i < count; i++)
        highest[i] = (struct pollfd){.fd = limit - 1 - i};
    if (poll(highest, (nfds_t)count, 0) < 0)
        return true;
    int unused = 0;
    for (int i = 0; i < count; i++)
        unused += (highest[i].revents & POLLNVAL) != 0;
    return unused >= HEADROOM;
}

zjms_err_t headroom_check(void)
{
    if (headroom_is_left())
        return ZJMS_OK;
    error_record(EMFILE, "nearly all of this process's %d descriptors are in use (ulimit -n raises the limit)",
                 descriptor_limit());
    return ZJMS_ERESOURCE;
}
