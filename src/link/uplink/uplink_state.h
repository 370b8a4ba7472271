/* The private state of an uplink, and what differs between one to the home's dispatcher and one over the network. */
#ifndef LINK_UPLINK_UPLINK_STATE_H
#define LINK_UPLINK_UPLINK_STATE_H

#include "link/io/socket.h"
#include "link/os/inherited.h"
#include "link/uplink/uplink.h"

typedef struct {
    /* Open a socket, or call uplink_go_down. */
    void (*dial)(uplink_t *self);
    /* The attempt or the link has ended, for the reason in `trouble`. Returns when to dial again. */
    int64_t (*note_failure)(uplink_t *self);
    void (*note_accepted)(uplink_t *self); /* may be NULL */
    void (*note_frame)(uplink_t *self);    /* one has arrived; may be NULL */
    void (*send)(uplink_t *self, zmq_msg_t *frame);
    /* Free what the kind has added, and the uplink itself. */
    void (*free)(uplink_t *self);
} uplink_ops_t;

struct uplink {
    const uplink_ops_t *ops;
    reactor_t *reactor;
    uplink_handlers_t handlers;
    void *user;
    reactor_socket_t *socket;
    bool is_up;
    inherited_uplink_t descriptor;
    int watchers;
    frame_writer_t writer;
    reactor_timer_t redial;
    reactor_timer_t drop;
    unsigned failures;            /* since a dispatcher last accepted the connection */
    int64_t heartbeat_timeout_ms; /* 0 until the present dispatcher has */
    bool is_rejected;
    failure_t trouble;
};

/* Initialise the shared part, and begin to dial. */
void uplink_start(uplink_t *self, const uplink_ops_t *ops, reactor_t *reactor, const uplink_handlers_t *handlers,
                  void *user);
/* Open `socket`, whose monitor reports these events. */
zjms_err_t uplink_open_socket(uplink_t *self, int events, socket_event_fn *on_event);
void uplink_go_up(uplink_t *self);
/* Close the socket, and dial again later. `err` is this thread's last failure, or ZJMS_OK if there is none to tell. */
void uplink_go_down(uplink_t *self, zjms_err_t err);

#endif
