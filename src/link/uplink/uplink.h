/*
 * A connection's DEALER socket to a dispatcher, in its home or over the network. It dials until one answers and again
 * after each loss, with a new socket each time, so nothing that was written for one dispatcher ever reaches the next.
 */
#ifndef LINK_UPLINK_UPLINK_H
#define LINK_UPLINK_UPLINK_H

#include "link/io/frame_writer.h"
#include "message/block.h"
#include "registry/home.h"

typedef struct uplink uplink_t;

/* The handlers may use the uplink's frame writer, but must not destroy the uplink. */
typedef struct {
    /* Send VERB_HELLO now. Never called from inside uplink_new. */
    void (*on_up)(void *user);
    /* The frame is valid only during the call, unless the handler retains `block`. */
    void (*on_frame)(void *user, slice_t frame, block_t *block);
    /* Follows an on_up, once all that arrived has been read. What was still batched is dropped. */
    void (*on_down)(void *user);
    /* uplink_is_rejected is true. Only a network uplink calls it. */
    void (*on_rejected)(void *user);
} uplink_handlers_t;

/*
 * It succeeds even if no dispatcher runs. Use dispatcher_is_running (registry/lock.h) to find out. With `ring_owner`,
 * the id of a connection that holds its lock, a busy link offers the dispatcher a ring for each direction. It may be
 * NULL.
 */
zjms_err_t uplink_new(reactor_t *reactor, const home_t *home, const uid128_t *ring_owner,
                      const uplink_handlers_t *handlers, void *user, uplink_t **self_p);
/* `urls` ends with NULL, and has at least one. It and the key must outlive the uplink. */
zjms_err_t uplink_new_network(reactor_t *reactor, char *const *urls, const char *server_key,
                              const uplink_handlers_t *handlers, void *user, uplink_t **self_p);
/* Frames that the dispatcher has not confirmed may be lost. Threads may still be waiting on its socket. */
void uplink_destroy(uplink_t **self_p);

/* The dispatcher has accepted the connection. A network link ends once it has been silent for that long. */
void uplink_note_accepted(uplink_t *self, int64_t heartbeat_timeout_ms);
/* End the link soon, with this thread's last failure as its trouble, and dial the next dispatcher. */
void uplink_drop(uplink_t *self, zjms_err_t err);
/* Why dialling fails, or ZJMS_OK. That no dispatcher runs in the home is not counted as trouble. */
zjms_err_t uplink_trouble(const uplink_t *self);
bool uplink_is_up(const uplink_t *self);
/* Whether the handshake fails again and again at every address, so that waiting is unlikely to help. */
bool uplink_is_rejected(const uplink_t *self);
/* The writer lasts as long as the uplink. Sending never blocks, and frames sent while the link is down are dropped. */
frame_writer_t *uplink_writer(uplink_t *self);
/* For reactor_wait and reactor_read. Ask before each use; NULL while there is none. */
reactor_socket_t *uplink_socket(uplink_t *self);
/*
 * Add a watcher while something that does not wait in reactor_wait, such as a pollable descriptor, needs frames at
 * once, and remove it afterwards. With any watcher, the service thread reads the socket as soon as a waiter leaves.
 */
void uplink_add_watchers(uplink_t *self, int change);

#endif
