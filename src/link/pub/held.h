/*
 * The newest frames for a subscriber that has no credit and must not be waited for. They are sent when its credit
 * returns. Past a limit the oldest are dropped, after those with a newer message for their key if it conflates.
 */
#ifndef LINK_PUB_HELD_H
#define LINK_PUB_HELD_H

#include "link/pub/replay.h"
#include "registry/key_rules.h"

typedef struct {
    list_t frames; /* of replay_frame_t, whose totals differ by the frame's cost */
    uint64_t cost;
    uint64_t window;
    uint64_t conflated_cost; /* what was left when they were last conflated */
    bool conflates;
    key_rules_t rules; /* the subscriber's, so that both ends agree on the keys */
} held_t;

/* `rules` are absent unless the subscriber conflates. Returns false without memory. */
bool held_init(held_t *self, uint64_t window, slice_t rules);
void held_free(held_t *self);
void held_add(held_t *self, replay_frame_t details, zmq_msg_t *frame);
void held_drop_first(held_t *self);
/*
 * Pack the tail of an end record: the newest of the `sent` frames and the held ones that fit `most_size`, from position
 * `confirmed` on. It takes the sent frames over.
 */
void held_pack_tail(held_t *self, list_t *sent, uint64_t confirmed, size_t most_size, buffer_t *out);

static inline replay_frame_t *held_first(const held_t *self)
{
    return LIST_FRONT(&self->frames, replay_frame_t, link);
}

#endif
