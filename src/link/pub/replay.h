/* The frames that a subscriber on another host has not released, kept in case its connection is lost. */
#ifndef LINK_PUB_REPLAY_H
#define LINK_PUB_REPLAY_H

#include <stdint.h>
#include <zmq.h>

#include "base/list.h"

typedef struct {
    list_t link;
    uint64_t position; /* of its first message */
    uint64_t count;
    uint64_t sent_before; /* this and the next are the link's cost sent */
    uint64_t sent_after;
    zmq_msg_t frame;
} replay_frame_t;

/* Add one like `facts` to the list, sharing the bytes of `frame`. False without memory. */
bool replay_keep(list_t *replay, replay_frame_t details, zmq_msg_t *frame);
/* Free those that end at or below this cost. */
void replay_trim(list_t *replay, uint64_t released);

#endif
