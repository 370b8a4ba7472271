/* The service thread sleeps in epoll on the sockets that it serves, one timerfd and one eventfd. */
#include "link/io/reactor_state.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "base/fork.h"
#include "base/numbers.h"
#include "link/os/headroom.h"
#include "link/os/zmq_runtime.h"

enum { EVENTS_AT_ONCE = 64 };

void reactor_lock(reactor_t *self)
{
    pthread_mutex_lock(&self->mutex);
}

void reactor_unlock(reactor_t *self)
{
    pthread_mutex_unlock(&self->mutex);
}

void reactor_wake_service(reactor_t *self)
{
    eventfd_write(self->wake_fd, 1);
}

/* Stopping a timer leaves the timerfd armed, since one needless wake-up costs less than a system call for each stop. */
static void arm(reactor_t *self)
{
    const reactor_timer_t *soonest = LIST_FRONT(&self->timers, reactor_timer_t, link);
    if (!soonest || soonest->due_ns >= self->armed_ns)
        return;
    self->armed_ns = MAX(soonest->due_ns, 1);
    /* The kernel expects the time in this process's time namespace, and zero would disarm the timerfd. */
    int64_t local_ns;
    if (__builtin_add_overflow(self->armed_ns, clock_namespace_offset_ns, &local_ns))
        local_ns = NEVER;
    struct itimerspec setting = {.it_value = timespec_of_ns(MAX(local_ns, 1))};
    timerfd_settime(self->timer_fd, TFD_TIMER_ABSTIME, &setting, NULL);
}

void reactor_start_timer_ns(reactor_t *self, reactor_timer_t *timer, int64_t due_ns)
{
    reactor_stop_timer(timer);
    if (due_ns == NEVER)
        return;
    timer->due_ns = due_ns;
    list_t *later = self->timers.next;
    while (later != &self->timers && CONTAINER_OF(later, reactor_timer_t, link)->due_ns <= due_ns)
        later = later->next;
    list_append(later, &timer->link);
    arm(self);
}

void reactor_start_timer(reactor_t *self, reactor_timer_t *timer, int64_t due_ms)
{
    reactor_start_timer_ns(self, timer, deadline_in_ns(due_ms));
}

void reactor_hasten_timer(reactor_t *self, reactor_timer_t *timer, int64_t due_ms)
{
    if (!reactor_timer_is_running(timer) || deadline_in_ns(due_ms) < timer->due_ns)
        reactor_start_timer(self, timer, due_ms);
}

static void fire_timers(reactor_t *self)
{
    uint64_t expirations;
    if (read(self->timer_fd, &expirations, sizeof expirations) < 0)
        return;
    /* Timers started by these callbacks wait for the next round, so one that is always due cannot hog the mutex. */
    list_t due;
    list_init(&due);
    int64_t now_ns = reactor_now_ns();
    if (self->armed_ns != NEVER)
        now_ns = MAX(now_ns, self->armed_ns);
    reactor_timer_t *timer;
    while ((timer = LIST_FRONT(&self->timers, reactor_timer_t, link)) && timer->due_ns <= now_ns)
        list_append(&due, &timer->link);
    self->armed_ns = 0;
    while ((timer = LIST_FRONT(&due, reactor_timer_t, link))) {
        reactor_stop_timer(timer);
        timer->fire(timer->user);
    }
    self->armed_ns = NEVER;
    arm(self);
}

static void handle_event(reactor_t *self, void *source)
{
    if (source == &self->wake_fd) {
        eventfd_t count;
        eventfd_read(self->wake_fd, &count);
    } else if (source == &self->timer_fd) {
        fire_timers(self);
    } else if (((reactor_socket_t *)source)->is_served) {
        reactor_read(source);
    }
}

static void read_unread(reactor_t *self)
{
    for (int i = 0; i < EVENTS_AT_ONCE && !list_is_empty(&self->unread); i++) {
        reactor_socket_t *socket = LIST_FRONT(&self->unread, reactor_socket_t, unread);
        list_remove(&socket->unread);
        reactor_read(socket);
    }
}

static void handle_events(reactor_t *self, const struct epoll_event *events, int count, uint64_t closings)
{
    /* The events are level-triggered, so any that are passed over come again. */
    for (int i = 0; i < count && closings == self->closings; i++)
        handle_event(self, events[i].data.ptr);
    read_unread(self);
}

int reactor_fd(const reactor_t *self)
{
    return self->epoll_fd;
}

bool reactor_poll(reactor_t *self)
{
    struct epoll_event events[EVENTS_AT_ONCE];
    uint64_t closings = self->closings;
    int count = epoll_wait(self->epoll_fd, events, EVENTS_AT_ONCE, 0);
    handle_events(self, events, count, closings);
    return count < 0 || count == EVENTS_AT_ONCE || closings != self->closings || !list_is_empty(&self->unread);
}

static void *serve(void *reactor)
{
    reactor_t *self = reactor;
    reactor_lock(self);
    while (!self->stopping) {
        struct epoll_event events[EVENTS_AT_ONCE];
        int timeout_ms = list_is_empty(&self->unread) ? -1 : 0;
        uint64_t closings = self->closings;
        reactor_unlock(self);
        int count = epoll_wait(self->epoll_fd, events, EVENTS_AT_ONCE, timeout_ms);
        reactor_lock(self);
        handle_events(self, events, count, closings);
    }
    reactor_unlock(self);
    return NULL;
}

static bool watch(reactor_t *self, int *fd)
{
    struct epoll_event event = {.events = EPOLLIN, .data.ptr = fd};
    return *fd >= 0 && epoll_ctl(self->epoll_fd, EPOLL_CTL_ADD, *fd, &event) == 0;
}

static zjms_err_t open_descriptors(reactor_t *self)
{
    self->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    if (self->epoll_fd >= 0) {
        self->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
        self->timer_fd = timerfd_create(CLOCK_BOOTTIME, TFD_CLOEXEC | TFD_NONBLOCK);
        if (watch(self, &self->wake_fd) && watch(self, &self->timer_fd))
            return ZJMS_OK;
    }
    return error_from_errno(errno, "cannot create the file descriptors for a connection");
}

zjms_err_t reactor_new_polled(reactor_t **self_p)
{
    *self_p = NULL;
    reactor_t *self = malloc(sizeof *self);
    if (!self)
        return error_no_memory();
    *self = (reactor_t){
        .fork_epoch = fork_epoch(),
        .epoll_fd = -1,
        .wake_fd = -1,
        .timer_fd = -1,
        .armed_ns = NEVER,
        .lease = {.fire = reactor_review_leases, .user = self},
        .linger = {.fire = reactor_end_linger, .user = self},
    };
    pthread_mutex_init(&self->mutex, NULL);
    list_init(&self->unread);
    list_init(&self->timers);
    list_init(&self->leased);
    list_init(&self->writers);
    frame_keeper_init(&self->sent_frames, self);
    frame_keeper_init(&self->received_frames, self);

    zjms_err_t err = headroom_check();
    if (err == ZJMS_OK)
        err = zmq_runtime_acquire(&self->zmq_context);
    if (err == ZJMS_OK)
        err = open_descriptors(self);
    if (err != ZJMS_OK)
        reactor_destroy(&self);
    *self_p = self;
    return err;
}

zjms_err_t reactor_new(reactor_t **self_p)
{
    zjms_err_t err = reactor_new_polled(self_p);
    reactor_t *self = *self_p;
    if (!self)
        return err;
    err = thread_start("zjms-service", serve, self, &self->thread);
    self->has_thread = err == ZJMS_OK;
    if (err != ZJMS_OK)
        reactor_destroy(self_p);
    return err;
}

void reactor_destroy(reactor_t **self_p)
{
    reactor_t *self = *self_p;
    *self_p = NULL;
    if (!self || fork_happened_since(self->fork_epoch))
        return;
    if (self->has_thread) {
        reactor_lock(self);
        self->stopping = true;
        reactor_wake_service(self);
        reactor_unlock(self);
        pthread_join(self->thread, NULL);
    }
    frame_keeper_free(&self->sent_frames);
    frame_keeper_free(&self->received_frames);
    const int fds[] = {self->epoll_fd, self->wake_fd, self->timer_fd};
    for (size_t i = 0; i < COUNT_OF(fds); i++)
        if (fds[i] >= 0)
            close(fds[i]);
    for (size_t i = 0; i < self->spare_wake_fd_count; i++)
        close(self->spare_wake_fds[i]);
    if (self->zmq_context)
        zmq_runtime_release();
    pthread_mutex_destroy(&self->mutex);
    free(self);
}
