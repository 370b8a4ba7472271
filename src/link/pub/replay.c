#include "link/pub/replay.h"

#include <stdlib.h>

bool replay_keep(list_t *replay, replay_frame_t details, zmq_msg_t *frame)
{
    replay_frame_t *kept = malloc(sizeof *kept);
    if (!kept)
        return false;
    *kept = details;
    zmq_msg_init(&kept->frame);
    zmq_msg_copy(&kept->frame, frame);
    list_append(replay, &kept->link);
    return true;
}

void replay_frame_destroy(replay_frame_t *self)
{
    list_remove(&self->link);
    zmq_msg_close(&self->frame);
    free(self);
}

void replay_trim(list_t *replay, uint64_t released)
{
    LIST_EACH (replay_frame_t, kept, replay, link) {
        if (kept->sent_after > released)
            return;
        replay_frame_destroy(kept);
    }
}
