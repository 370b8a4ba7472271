/*
 * Keeps the frames that a subscriber has not consumed: to resend them if its connection to another host is lost, or to
 * leave the newest in an end record.
 */
#ifndef LINK_PUB_REPLAY_H
#define LINK_PUB_REPLAY_H

#include <stdint.h>
#include <zmq.h>

#include "base/list.h"

typedef struct {
    list_t link;
    uint64_t position; /* of its first message */
    uint64_t count;
    uint64_t sent_before; /* the link's total cost sent, before and after this frame */
    uint64_t sent_after;
    zmq_msg_t frame;
} replay_frame_t;

/* Append a copy of `details` that shares the bytes of `frame`. Returns false without memory. */
bool replay_keep(list_t *replay, replay_frame_t details, zmq_msg_t *frame);
/* Free the frames that end at or below the cost `released`. */
void replay_trim(list_t *replay, uint64_t released);
void replay_frame_destroy(replay_frame_t *self);

static inline uint64_t replay_frame_cost(const replay_frame_t *self)
{
    return self->sent_after - self->sent_before;
}

#endif
