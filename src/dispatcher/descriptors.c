/*
 * libzmq aborts when an ipc listener finds no descriptor free, spins when a tcp one does, and has no option that
 * limits connections. It accepts on its own thread, so no count kept elsewhere can be in time. This program therefore
 * defines accept4, which the dynamic linker prefers to the C library's, and refuses there.
 */
#include "dispatcher/descriptors.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/numbers.h"

enum { FEWEST_DESCRIPTORS = 64, SPARE_DESCRIPTORS = 24, COMPLAINT_INTERVAL_MS = 10000 };

/* <sys/socket.h> is left out, since its prototype differs among C libraries. */
typedef int accept_fn(int listener, void *address, void *address_size, int flags);
__attribute__((visibility("default"))) accept_fn accept4;

static pthread_once_t once = PTHREAD_ONCE_INIT;
static accept_fn *real_accept;
static atomic_int first_spare = INT_MAX;
static _Atomic uint64_t refused;
static _Atomic int64_t next_complaint_ms;

static void find_real_accept(void)
{
    real_accept = (accept_fn *)dlsym(RTLD_NEXT, "accept4");
}

/* The kernel gives out the lowest free number, so a connection that gets a spare one found all the others taken. */
int accept4(int listener, void *address, void *address_size, int flags)
{
    pthread_once(&once, find_real_accept);
    int fd = real_accept(listener, address, address_size, flags);
    if (fd >= 0 ? fd < first_spare : errno != EMFILE)
        return fd;
    if (fd >= 0)
        close(fd);
    refused++;
    if (clock_boot_ms() >= next_complaint_ms) {
        next_complaint_ms = clock_boot_ms() + COMPLAINT_INTERVAL_MS;
        log_warning("refusing connections, because file descriptors have run out at %d; raise the limit (ulimit -n)",
                    first_spare + SPARE_DESCRIPTORS);
    }
    errno = ECONNABORTED;
    return -1;
}

zjms_err_t descriptors_claim(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return error_from_errno(errno, "cannot read the limit on file descriptors");
    if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max}) == 0)
        limit.rlim_cur = limit.rlim_max;
    if (limit.rlim_cur < FEWEST_DESCRIPTORS)
        return error_set(ZJMS_ERESOURCE, "the limit on file descriptors is %d; raise it to at least %d (ulimit -n)",
                         (int)limit.rlim_cur, FEWEST_DESCRIPTORS);
    first_spare = (int)MIN(limit.rlim_cur, INT_MAX) - SPARE_DESCRIPTORS;
    return ZJMS_OK;
}

uint64_t descriptors_refused_connections(void)
{
    return refused;
}
