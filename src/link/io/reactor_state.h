/* The private state of the reactor and its sockets. */
#ifndef LINK_IO_REACTOR_STATE_H
#define LINK_IO_REACTOR_STATE_H

#include "link/io/frame_keeper.h"
#include "link/io/socket.h"

enum { NS_PER_US = 1000, NS_PER_MS = 1000000, SPARE_WAKE_FDS = 4 };

struct reactor {
    pthread_mutex_t mutex;
    unsigned fork_epoch;
    void *zmq_context;

    pthread_t thread;
    bool has_thread;
    bool stopping;
    int epoll_fd;
    int wake_fd;
    uint64_t closings; /* counts socket closes; older epoll events may point at freed sockets */
    list_t unread;     /* sockets for the service thread to read, whatever their descriptors say */

    int timer_fd;
    int64_t armed_ns; /* what timer_fd is set to, or NEVER */
    list_t timers;    /* soonest first */

    list_t leased; /* sockets that waiting threads have read recently */
    reactor_timer_t lease;
    int spare_wake_fds[SPARE_WAKE_FDS];
    size_t spare_wake_fd_count;

    list_t writers; /* the frame writers that hold unsent data */
    reactor_timer_t linger;
    int64_t sent_ns;       /* when a frame was last sent */
    bool sent_by_ring;     /* that frame was */
    uint64_t quick_frames; /* sent in a row, each just after the last */
    uint64_t burst_bytes;  /* bytes batched since the last pause in sending */
    size_t lingered_bytes; /* `burst_bytes` when the linger timer was started */

    frame_keeper_t sent_frames;
    frame_keeper_t received_frames; /* these are on the heap of libzmq's thread */
};

/*
 * A ZeroMQ socket's descriptor announces commands from libzmq's threads, not frames, and any call on the socket may
 * consume them. So after each call that is not a failed read, the socket is asked, and `has_unread` keeps the answer.
 */
struct reactor_socket {
    reactor_t *reactor;
    void *zmq;
    int fd; /* libzmq's, or the poller's once there is one */
    socket_frame_fn *on_frame;
    void *user;
    socket_event_fn *on_event;
    void *event_user;
    reactor_socket_t *monitor;

    ring_poller_t *poller;
    int poller_wake_fd; /* wakes a reader that waits on the poller */
    ring_input_t *ring_input;
    ring_output_t *ring_output;
    uint32_t frames_read; /* these two count only the frames that libzmq carries */
    uint32_t frames_sent;

    bool is_served; /* read by the service thread, not by waiters */
    bool has_unread;
    bool is_unasked; /* an unhurried send has left `has_unread` out of date */
    bool is_being_read;
    bool is_closed;
    bool has_backlog; /* see socket_note_backlog */
    unsigned holds;   /* reads and waits in progress; a closed socket is freed at 0 */
    int watchers;
    struct reactor_waiter *reader;
    list_t followers; /* the other threads that wait on it */
    list_t unread;
    list_t leased;
    int64_t lease_ends_ns;
};

static inline int64_t reactor_now_ns(void)
{
    return clock_boot_ns();
}

static inline int64_t deadline_in_ns(int64_t deadline_ms)
{
    return deadline_ms >= NEVER / NS_PER_MS ? NEVER : deadline_ms < 0 ? 0 : deadline_ms * NS_PER_MS;
}

void reactor_wake_service(reactor_t *self);
/* The two timers of the reactor itself. */
void reactor_review_leases(void *reactor);
void reactor_end_linger(void *reactor);

void socket_set_served(reactor_socket_t *self, bool served);
/* Undo `holds++`. */
void socket_release(reactor_socket_t *self);
/* Handle what the poller has reported. The caller holds the socket. */
void socket_handle_events(reactor_socket_t *self, const ring_events_t *events);
/* Have the service thread watch another descriptor for this socket. */
bool socket_replace_fd(reactor_socket_t *self, int fd);
/* Close the rings, and the poller that they used. */
void socket_free_rings(reactor_socket_t *self);
void socket_wake_waiters(reactor_socket_t *self);
void waiter_wake(struct reactor_waiter *self);

#endif
