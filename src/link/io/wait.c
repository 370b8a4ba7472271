/*
 * Lets application threads wait on a socket, by the leader/followers pattern. The first becomes the socket's reader,
 * and polls its descriptor and an eventfd that wakes it. The others sleep on condition variables, and one takes over
 * when the reader leaves.
 *
 * A reader takes the socket out of the service thread's epoll set, so that a frame wakes one thread and not two. The
 * socket stays leased to waiters for a few milliseconds after the reader leaves, since it is usually back by then.
 *
 * A socket that has rings is waited for through their poller, which has a wake-up descriptor of its own.
 */
#include "link/io/reactor_state.h"

#include <limits.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/numbers.h"
#include "link/io/frame_writer.h"

/* With many subscribers on few cores, a reader that has a backlog is often away for several time slices. */
enum { LEASE_NS = 5 * NS_PER_MS, BACKLOG_LEASE_NS = 40 * NS_PER_MS };

typedef struct reactor_waiter {
    struct reactor_waiter *next; /* on the same condition */
    list_t following;
    int wake_fd; /* a reader's; -1 for the others */
    pthread_cond_t wake;
    bool is_asleep;
    bool is_woken;
    bool wake_fd_is_set;
} waiter_t;

void waiter_wake(waiter_t *self)
{
    if (self->is_woken)
        return;
    self->is_woken = true;
    if (!self->is_asleep)
        return;
    if (self->wake_fd < 0)
        pthread_cond_signal(&self->wake);
    else
        self->wake_fd_is_set = eventfd_write(self->wake_fd, 1) == 0;
}

void condition_signal(condition_t *self)
{
    for (waiter_t *waiter = self->first; waiter; waiter = waiter->next)
        waiter_wake(waiter);
}

void socket_wake_waiters(reactor_socket_t *self)
{
    if (self->reader)
        waiter_wake(self->reader);
    LIST_EACH (waiter_t, follower, &self->followers, following)
        waiter_wake(follower);
}

static void review_lease_at_end(reactor_t *self, const reactor_socket_t *socket)
{
    if (!reactor_timer_is_running(&self->lease) || socket->lease_ends_ns < self->lease.due_ns)
        reactor_start_timer_ns(self, &self->lease, socket->lease_ends_ns);
}

void reactor_review_leases(void *reactor)
{
    reactor_t *self = reactor;
    int64_t now_ns = reactor_now_ns();
    LIST_EACH (reactor_socket_t, socket, &self->leased, leased) {
        if (now_ns < socket->lease_ends_ns)
            review_lease_at_end(self, socket);
        else
            socket_set_served(socket, true);
    }
}

void socket_note_backlog(reactor_socket_t *self)
{
    self->has_backlog = true;
}

/* Someone must read a socket that has no reader: a follower, the same thread again soon, or the service thread. */
static void find_next_reader(reactor_t *self, reactor_socket_t *socket)
{
    if (socket->reader || socket->is_closed || socket->is_served)
        return;
    waiter_t *follower = LIST_FRONT(&socket->followers, waiter_t, following);
    if (follower)
        waiter_wake(follower);
    if (socket->watchers > 0) {
        socket_set_served(socket, true);
        return;
    }
    socket->lease_ends_ns = reactor_now_ns() + (socket->has_backlog ? BACKLOG_LEASE_NS : LEASE_NS);
    list_append(&self->leased, &socket->leased);
    review_lease_at_end(self, socket);
}

static void follow(reactor_t *self, waiter_t *waiter, reactor_socket_t *socket, int64_t timeout_ns)
{
    if (socket)
        list_append(&socket->followers, &waiter->following);
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&waiter->wake, &attributes);
    pthread_condattr_destroy(&attributes);
    waiter->is_asleep = true;
    if (timeout_ns == NEVER) {
        pthread_cond_wait(&waiter->wake, &self->mutex);
    } else {
        struct timespec end = timespec_of_ns(clock_ns(CLOCK_MONOTONIC) + timeout_ns);
        pthread_cond_timedwait(&waiter->wake, &self->mutex, &end);
    }
    waiter->is_asleep = false;
    pthread_cond_destroy(&waiter->wake);
    list_remove(&waiter->following);
}

static int take_wake_fd(reactor_t *self)
{
    if (self->spare_wake_fd_count > 0)
        return self->spare_wake_fds[--self->spare_wake_fd_count];
    return eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
}

static void return_wake_fd(reactor_t *self, const waiter_t *waiter, const reactor_socket_t *socket)
{
    eventfd_t count;
    if (waiter->wake_fd_is_set)
        eventfd_read(waiter->wake_fd, &count);
    if (waiter->wake_fd == socket->poller_wake_fd)
        return;
    if (self->spare_wake_fd_count < SPARE_WAKE_FDS)
        self->spare_wake_fds[self->spare_wake_fd_count++] = waiter->wake_fd;
    else
        close(waiter->wake_fd);
}

static void poll_socket(reactor_t *self, waiter_t *waiter, reactor_socket_t *socket, int64_t timeout_ns)
{
    struct pollfd fds[] = {{.fd = socket->fd, .events = POLLIN}, {.fd = waiter->wake_fd, .events = POLLIN}};
    struct timespec timeout = timespec_of_ns(timeout_ns);
    waiter->is_asleep = true;
    reactor_unlock(self);
    ppoll(fds, 2, timeout_ns == NEVER ? NULL : &timeout, NULL);
    reactor_lock(self);
    waiter->is_asleep = false;
    if (fds[0].revents || socket->has_unread)
        reactor_read(socket);
}

static void poll_socket_and_rings(reactor_t *self, waiter_t *waiter, reactor_socket_t *socket, int64_t timeout_ns)
{
    int timeout_ms = timeout_ns == NEVER ? -1 : (int)MIN((timeout_ns - 1) / NS_PER_MS + 1, INT_MAX);
    ring_events_t events;
    waiter->is_asleep = true;
    reactor_unlock(self);
    ring_poller_wait(socket->poller, timeout_ms, &events);
    reactor_lock(self);
    waiter->is_asleep = false;
    socket_handle_events(socket, &events);
}

static void lead(reactor_t *self, waiter_t *waiter, reactor_socket_t *socket, int64_t timeout_ns)
{
    socket->reader = waiter;
    socket->has_backlog = false;
    socket_set_served(socket, false);
    if (socket->has_unread)
        reactor_read(socket);
    else if (socket->poller)
        poll_socket_and_rings(self, waiter, socket, timeout_ns);
    else
        poll_socket(self, waiter, socket, timeout_ns);
    socket->reader = NULL;
    return_wake_fd(self, waiter, socket);
}

static void sleep_on(reactor_t *self, waiter_t *waiter, reactor_socket_t *socket, int64_t timeout_ns)
{
    if (socket && !socket->reader) {
        waiter->wake_fd = socket->poller ? socket->poller_wake_fd : take_wake_fd(self);
        if (waiter->wake_fd < 0)
            socket_set_served(socket, true);
    }
    if (socket && waiter->wake_fd >= 0)
        lead(self, waiter, socket, timeout_ns);
    else
        follow(self, waiter, socket, timeout_ns);
    if (socket)
        find_next_reader(self, socket);
}

bool reactor_wait(reactor_t *self, condition_t *condition, reactor_socket_t *socket, int64_t deadline_ms)
{
    /* A thread that is cancelled in here would leave its stack linked to the condition. */
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    waiter_t waiter = {.next = condition->first, .wake_fd = -1};
    condition->first = &waiter;
    if (socket)
        socket->holds++;
    reactor_flush(self);

    int64_t deadline_ns = deadline_in_ns(deadline_ms);
    int64_t timeout_ns = deadline_ns == NEVER ? NEVER : deadline_ns - reactor_now_ns();
    if (timeout_ns <= 0)
        reactor_read(socket);
    else if (!waiter.is_woken)
        sleep_on(self, &waiter, socket, timeout_ns);

    if (socket)
        socket_release(socket);
    waiter_t **place = &condition->first;
    while (*place != &waiter)
        place = &(*place)->next;
    *place = waiter.next;
    pthread_setcancelstate(cancel_state, NULL);
    return deadline_ns == NEVER || (timeout_ns > 0 && reactor_now_ns() < deadline_ns);
}
