/*
 * Keeps the heap from shrinking and growing again under a stream of large frames.
 *
 * Frames are freed in the order of their allocation, so the heap's top is empty whenever the reader catches up. malloc
 * then gives those pages back to the kernel, and the next frames fault them in again, which costs more than copying
 * them. So a keeper holds a reference to the recent frame that lies highest, until the stream pauses.
 */
#ifndef LINK_IO_FRAME_KEEPER_H
#define LINK_IO_FRAME_KEEPER_H

#include <zmq.h>

#include "link/io/reactor.h"

typedef struct {
    reactor_t *reactor;
    zmq_msg_t highest; /* of the current period; empty if there has been none */
    zmq_msg_t earlier; /* the highest of the period before */
    reactor_timer_t period;
} frame_keeper_t;

void frame_keeper_init(frame_keeper_t *self, reactor_t *reactor);
void frame_keeper_free(frame_keeper_t *self);
/* Call it for each frame from one heap. The frame stays the caller's. */
void frame_keeper_offer(frame_keeper_t *self, zmq_msg_t *frame);

#endif
