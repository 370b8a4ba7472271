/*
 * The reading ends of one socket's rings, and the epoll set that tells which have been written to. An input keeps no
 * descriptor, because the set watches the writer's eventfd for as long as the writer has it open.
 */
#ifndef LINK_SHM_RING_INPUT_H
#define LINK_SHM_RING_INPUT_H

#include <sys/epoll.h>

#include "link/shm/ring_output.h"

typedef struct ring_poller ring_poller_t;

enum { RING_EVENTS_AT_ONCE = 64 };

typedef struct {
    int count;
    struct epoll_event events[RING_EVENTS_AT_ONCE];
} ring_events_t;

/* NULL on failure. */
ring_poller_t *ring_poller_new(void);
/* Close its inputs first. Accepts NULL. */
void ring_poller_destroy(ring_poller_t **self_p);
/* It is readable while there are events. */
int ring_poller_fd(const ring_poller_t *self);
/* Let these epoll events of another descriptor end a wait too. */
bool ring_poller_watch(ring_poller_t *self, int fd, uint32_t events);
/* Unlike the rest, this needs no lock. The events do not come again, so they must be handled. */
void ring_poller_wait(const ring_poller_t *self, int timeout_ms, ring_events_t *events);
/* Read the rings that have events. Returns whether a watched descriptor has one. */
bool ring_poller_handle(ring_poller_t *self, const ring_events_t *events);

typedef struct ring_input ring_input_t;

/*
 * `socket_frames` is how many of the link's frames on the socket have been handled. The caller keeps its descriptors.
 * NULL on failure, which the other functions accept as a ring that stays empty.
 */
ring_input_t *ring_input_open(ring_poller_t *poller, const int fds[RING_FDS], uint32_t socket_frames,
                              ring_frame_fn *on_frame, void *user);
/* These two are ring_read and ring_count_socket_frame. The handler may close the input. */
void ring_input_read(ring_input_t *self);
void ring_input_count_socket_frame(ring_input_t *self);
/* Send the writer back to the socket, but go on reading. */
void ring_input_refuse_more(ring_input_t *self);
void ring_input_close(ring_input_t **self_p);

#endif
