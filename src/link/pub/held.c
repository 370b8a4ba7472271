#include "link/pub/held.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "base/pack.h"
#include "link/io/socket.h"
#include "link/pub/conflate.h"
#include "wire/topic.h"

/* This is more than a tail adds to each frame. */
enum { TAIL_FRAME_OVERHEAD = 16 };

bool held_init(held_t *self, uint64_t window, slice_t rules)
{
    *self = (held_t){.window = window};
    list_init(&self->frames);
    if (rules.data) {
        self->conflates = true;
        buffer_append(&self->rules.texts, rules.data, rules.size);
    }
    return !self->rules.texts.failed;
}

void held_free(held_t *self)
{
    replay_trim(&self->frames, UINT64_MAX);
    key_rules_free(&self->rules);
}

void held_drop_first(held_t *self)
{
    replay_frame_t *first = held_first(self);
    self->cost -= replay_frame_cost(first);
    self->conflated_cost = MIN(self->conflated_cost, self->cost);
    replay_frame_destroy(first);
}

static void conflate(held_t *self)
{
    if (self->conflates)
        conflate_frames(&self->frames, &self->rules);
    self->cost = 0;
    LIST_EACH (replay_frame_t, frame, &self->frames, link)
        self->cost += replay_frame_cost(frame);
    self->conflated_cost = self->cost;
}

void held_add(held_t *self, replay_frame_t details, zmq_msg_t *frame)
{
    if (!replay_keep(&self->frames, details, frame))
        return;
    self->cost += replay_frame_cost(&details);
    /* Waiting until they have doubled makes the cost for each message constant. */
    if (self->cost <= self->window + (self->conflates ? 2 * self->conflated_cost : 0))
        return;
    if (self->conflates)
        conflate(self);
    uint64_t limit = self->conflates ? TOPIC_CONFLATED_LIMIT : self->window;
    while (self->cost > limit && self->frames.next != self->frames.previous)
        held_drop_first(self);
}

void held_pack_tail(held_t *self, list_t *sent, uint64_t confirmed, size_t most_size, buffer_t *out)
{
    list_t *first_held = self->frames.next;
    LIST_EACH (replay_frame_t, frame, sent, link)
        if (frame->position >= confirmed)
            list_append(first_held, &frame->link);
    conflate(self);
    size_t size = 0;
    LIST_EACH (replay_frame_t, frame, &self->frames, link)
        size += zmq_msg_size(&frame->frame) + TAIL_FRAME_OVERHEAD;
    LIST_EACH (replay_frame_t, frame, &self->frames, link) {
        slice_t bytes = frame_bytes(&frame->frame);
        if (size > most_size) {
            size -= bytes.size + TAIL_FRAME_OVERHEAD;
            continue;
        }
        pack_uint(out, frame->position);
        pack_bin(out, bytes.data, bytes.size);
    }
}
