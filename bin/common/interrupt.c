#include "common/interrupt.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/numbers.h"

/* timeout(1) and terminals can deliver one signal twice, so a repeat within this time does not force an exit. */
enum { TIMEOUT_MS = 1000 };

static atomic_int caught;
static _Atomic int64_t caught_at_ms;
static int wake_fd = -1;
static void (*before_dying)(void);

static struct {
    void (*wake)(void *user); /* NULL when there is no watch */
    void *user;
    int cancel_fd;
    pthread_t thread;
} watch;

void interrupt_request(int number)
{
    caught_at_ms = clock_boot_ms();
    caught = number;
    const uint64_t one = 1;
    ssize_t written = write(wake_fd, &one, sizeof one);
    (void)written;
}

static void on_signal(int number)
{
    int saved_errno = errno;
    if (!caught) {
        interrupt_request(number);
    } else if (clock_boot_ms() - caught_at_ms >= TIMEOUT_MS) {
        if (before_dying)
            before_dying();
        signal(number, SIG_DFL);
        raise(number);
    }
    errno = saved_errno;
}

zjms_err_t interrupt_catch(void)
{
    wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (wake_fd < 0)
        return error_from_errno(errno, "cannot watch for Ctrl-C");

    struct sigaction action = {.sa_handler = on_signal};
    sigfillset(&action.sa_mask);
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);

    struct sigaction hangup;
    bool under_nohup = sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler == SIG_IGN;
    if (!under_nohup)
        sigaction(SIGHUP, &action, NULL);
    return ZJMS_OK;
}

void interrupt_before_dying(void (*action)(void))
{
    before_dying = action;
}

int interrupt_signal(void)
{
    return caught;
}

int interrupt_fd(void)
{
    return wake_fd;
}

void interrupt_clear(void)
{
    eventfd_t count;
    eventfd_read(wake_fd, &count);
    caught = 0;
}

bool interrupt_sleep(int64_t duration_ms)
{
    int64_t now_ms = clock_boot_ms();
    for (int64_t end_ms = time_after(now_ms, duration_ms); now_ms < end_ms && !caught; now_ms = clock_boot_ms())
        poll(&(struct pollfd){.fd = wake_fd, .events = POLLIN}, 1, (int)MIN(end_ms - now_ms, INT_MAX));
    return !caught;
}

static void *run_watch(void *unused)
{
    struct pollfd waits[] = {{.fd = wake_fd, .events = POLLIN}, {.fd = watch.cancel_fd, .events = POLLIN}};
    while (poll(waits, COUNT_OF(waits), -1) < 0 && errno == EINTR)
        continue;
    if (waits[0].revents)
        watch.wake(watch.user);
    return unused;
}

zjms_err_t interrupt_watch(void (*wake)(void *user), void *user)
{
    watch.cancel_fd = eventfd(0, EFD_CLOEXEC);
    if (watch.cancel_fd < 0)
        return error_from_errno(errno, "cannot watch for Ctrl-C");
    watch.wake = wake;
    watch.user = user;

    /* The signals must go to the caller's thread, to interrupt its system calls. */
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int cause = pthread_create(&watch.thread, NULL, run_watch, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (cause == 0)
        return ZJMS_OK;
    close(watch.cancel_fd);
    watch.wake = NULL;
    return error_from_errno(cause, "cannot watch for Ctrl-C");
}

void interrupt_unwatch(void)
{
    if (!watch.wake)
        return;
    eventfd_write(watch.cancel_fd, 1);
    pthread_join(watch.thread, NULL);
    close(watch.cancel_fd);
    watch.wake = NULL;
}
