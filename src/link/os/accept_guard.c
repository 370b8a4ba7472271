#include "link/os/accept_guard.h"

#include <dlfcn.h>
#include <errno.h>
#include <netdb.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>
#include <zmq.h>

#include "base/clock.h"
#include "link/os/headroom.h"
#include "link/os/import.h"

enum {
    /* libzmq starts the names of a context's threads with this number and a slash. */
    THREAD_NAME_PREFIX = 7645,
    THREAD_NAME_SIZE = 16,
    PAUSE_NS = 1000000,
};

typedef int accept_fn(int listener, void *address, void *address_size, int flags);

static accept_fn *real_accept;
static bool is_redirected;
static bool (*_Atomic admit_connection)(int fd);
static void (*_Atomic report_refusal)(void);

static bool is_guarded_thread(void)
{
    char name[THREAD_NAME_SIZE] = "", prefix[THREAD_NAME_SIZE];
    int size = snprintf(prefix, sizeof prefix, "%d/", THREAD_NAME_PREFIX);
    return prctl(PR_GET_NAME, name) == 0 && strncmp(name, prefix, (size_t)size) == 0;
}

static int guarded_accept(int listener, void *address, void *address_size, int flags)
{
    bool is_guarded = is_guarded_thread();
    int fd = real_accept(listener, address, address_size, flags);
    if (!is_guarded)
        return fd;
    if (fd < 0 && errno != EMFILE && errno != ENFILE && errno != ENOMEM && errno != ENOBUFS)
        return fd;
    bool has_headroom = fd >= 0 && headroom_is_left();
    if (has_headroom && (!admit_connection || admit_connection(fd)))
        return fd;
    if (fd >= 0) {
        close(fd);
    } else {
        /* The listener stays readable, so without a pause libzmq would spin. */
        const struct timespec pause = timespec_of_ns(PAUSE_NS);
        nanosleep(&pause, NULL);
    }
    if (report_refusal && !has_headroom)
        report_refusal();
    /* libzmq's ipc and tcp listeners both treat this error as a peer that gave up. */
    errno = ECONNABORTED;
    return -1;
}

#ifndef __GLIBC__
typedef int name_fn(const struct sockaddr *address, socklen_t address_size, char *host, socklen_t host_size,
                    char *service, socklen_t service_size, int flags);

static name_fn *real_name;

/* libzmq reports a frame's descriptor and process only if its peer has a name, and musl gives a local peer none. */
static int name_local_peers_too(const struct sockaddr *address, socklen_t address_size, char *host, socklen_t host_size,
                                char *service, socklen_t service_size, int flags)
{
    if (address->sa_family != AF_UNIX || !is_guarded_thread())
        return real_name(address, address_size, host, host_size, service, service_size, flags);
    snprintf(host, host_size, "localhost");
    return 0;
}
#endif

/*
 * The string is a constant inside libzmq. A function's address would not do, since it may be a stub in another object.
 */
static const void *address_in_libzmq(void)
{
    return zmq_strerror(ETERM);
}

static void redirect(void)
{
    real_accept = (accept_fn *)dlsym(RTLD_DEFAULT, "accept4");
    is_redirected = real_accept && import_redirect(address_in_libzmq(), "accept4", (void *)guarded_accept);
#ifndef __GLIBC__
    real_name = (name_fn *)dlsym(RTLD_DEFAULT, "getnameinfo");
    if (real_name)
        import_redirect(address_in_libzmq(), "getnameinfo", (void *)name_local_peers_too);
#endif
}

void accept_guard_install(void *zmq_context)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, redirect);
    zmq_ctx_set(zmq_context, ZMQ_THREAD_NAME_PREFIX, THREAD_NAME_PREFIX);
}

void accept_guard_on_refusal(void (*on_refusal)(void))
{
    report_refusal = on_refusal;
}

bool accept_guard_on_accept(bool (*admit)(int fd))
{
    admit_connection = admit;
    return is_redirected;
}
