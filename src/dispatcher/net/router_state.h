/* The private state of a router and its peers. */
#ifndef DISPATCHER_NET_ROUTER_STATE_H
#define DISPATCHER_NET_ROUTER_STATE_H

#include <czmq.h>

#include "base/clock.h"
#include "base/list.h"
#include "dispatcher/net/meter.h"
#include "dispatcher/net/router.h"
#include "dispatcher/net/send_buffer.h"
#include "link/shm/ring_input.h"

enum { DESCRIPTOR_BUCKETS = 256, STEP_NS = 4000000 };

struct peer {
    list_t link;
    list_t unflushed_link;
    list_t congested_link;
    list_t leaving_link;
    list_t descriptor_link;
    list_t deferring_link;
    router_t *router;
    void *client;
    send_buffer_t send_buffer;
    uint32_t frames_sent; /* these two count only the frames on the socket */
    uint32_t frames_read;
    ring_input_t *ring_input;
    ring_output_t *ring_output;
    uint64_t number;
    int fd;
    int pid;
    bool is_cut_off;
    peer_review_fn *review;
    void *reviewer;
    metered_t metered;      /* on the client port */
    uint64_t bytes_sent;    /* there, with the framing */
    size_t congested_above; /* the queued size */
    size_t cut_off_above;   /* while congested: the queued size at which it is dropped */
    uint64_t last_frame;    /* while leaving: `frames_read` at its last frame */
    buffer_t deferred;      /* the commands for which its step had no time */
    size_t deferred_start;  /* where the next of those begins */
    int64_t step_ends_ns;
    slice_t id;
    char id_bytes[];
};

struct router {
    port_t port;
    bool is_tcp;
    bool is_client_port;
    bool dials;
    dial_stage_t dial_stage;
    int wake_fd;
    router_handler_t handler;
    zhashx_t *peers_by_id;
    list_t peers;
    list_t unflushed;
    list_t congested;
    list_t leaving;
    list_t deferring;                         /* those with deferred commands, which take turns */
    list_t by_descriptor[DESCRIPTOR_BUCKETS]; /* so that thousands can disconnect at once */
    buffer_t descriptors;                     /* what the monitor has said of each */
    ring_poller_t *rings;                     /* NULL unless its peers may have rings */
    uint64_t frames_read;
    bool may_have_frames;
    bool may_have_events;
    bool may_have_ring_frames;
    bool has_sent;
    bool is_paused;
    bool has_more_to_remove;
};

/*
 * A command may be slow, and a frame may have thousands. So the client port works in steps of a few milliseconds, and
 * other clients are served in between. This gives the end of a step that starts now.
 */
static inline int64_t router_step_end(const router_t *self)
{
    return self->is_client_port ? clock_boot_ns() + STEP_NS : NEVER;
}

static inline bool step_is_over(int64_t end_ns)
{
    return end_ns != NEVER && clock_boot_ns() >= end_ns;
}

/* Handle all the monitor's pending events. */
void router_read_events(router_t *self);

/* NULL without memory. */
peer_t *peer_new(router_t *router, slice_t id, int fd);
void peer_free(peer_t *self);
/* Its connection has ended, but frames of it may still be queued. */
void peer_mark_leaving(peer_t *self);
/* Drop a network client that has broken the protocol. `cause` is a constant, for the log. */
void peer_refuse(peer_t *self, const char *cause);
/* Handle a part of a message from the socket. */
void peer_receive(peer_t *self, slice_t bytes, bool has_more_parts);
/* Handle its deferred commands for one step. */
void peer_resume(peer_t *self);
void peer_flush(peer_t *self);
/*
 * These two are for a congested peer. The first ends the congestion if enough has been sent. The second asks for
 * `wake_fd` to be signalled at that point, and returns true if it has been reached already.
 */
void peer_end_congestion(peer_t *self);
bool peer_watch_congestion(peer_t *self);

#endif
