#include "dispatcher/os/descriptors.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "link/os/accept_guard.h"
#include "link/os/headroom.h"

enum { FEWEST_DESCRIPTORS = 64, WARNING_INTERVAL_MS = 10000 };

static _Atomic uint64_t refused;
static _Atomic int64_t next_warning_ms;

static void note_refusal(void)
{
    refused++;
    if (clock_boot_ms() < next_warning_ms)
        return;
    next_warning_ms = clock_boot_ms() + WARNING_INTERVAL_MS;
    log_warning("refusing connections, because file descriptors have run out at %d; raise the limit (ulimit -n)",
                descriptor_limit());
}

zjms_err_t descriptors_claim(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return error_from_errno(errno, "cannot read the limit on file descriptors");
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    if (descriptor_limit() < FEWEST_DESCRIPTORS)
        return error_set(ZJMS_ERESOURCE, "the limit on file descriptors is %d; raise it to at least %d (ulimit -n)",
                         descriptor_limit(), FEWEST_DESCRIPTORS);
    accept_guard_on_refusal(note_refusal);
    return ZJMS_OK;
}

uint64_t descriptors_refused_connections(void)
{
    return refused;
}

/* A new descriptor is the lowest that is free. */
zjms_err_t descriptors_check_for_user(void)
{
    int fd = eventfd(0, EFD_CLOEXEC);
    if (fd >= 0)
        close(fd);
    if (fd >= 0 && fd < descriptor_limit() / 4 * 3)
        return ZJMS_OK;
    return error_set(ZJMS_ERESOURCE, "the dispatcher is short of file descriptors; raise its limit (ulimit -n)");
}
