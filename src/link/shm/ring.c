#include "link/shm/ring.h"

#include "base/numbers.h"

typedef struct {
    uint32_t size;
    uint32_t socket_frames;
} frame_head_t;

static void copy_in(ring_t *ring, uint32_t position, const void *bytes, size_t size)
{
    size_t at = position % RING_CAPACITY, first = MIN(size, RING_CAPACITY - at);
    memcpy(ring->bytes + at, bytes, first);
    if (first < size)
        memcpy(ring->bytes, (const char *)bytes + first, size - first);
}

static void copy_out(const ring_t *ring, uint32_t position, void *bytes, size_t size)
{
    size_t at = position % RING_CAPACITY, first = MIN(size, RING_CAPACITY - at);
    memcpy(bytes, ring->bytes + at, first);
    if (first < size)
        memcpy((char *)bytes + first, ring->bytes, size - first);
}

static bool has_room(const ring_writer_t *self, size_t size)
{
    return self->written - self->read <= RING_CAPACITY - size;
}

ring_outcome_t ring_write(ring_writer_t *self, slice_t frame, uint32_t socket_frames)
{
    ring_t *ring = self->ring;
    size_t size = sizeof(frame_head_t) + frame.size;
    if (frame.size > RING_FRAME_MOST || !atomic_load(&ring->is_open))
        return RING_REFUSED;
    if (!has_room(self, size))
        self->read = atomic_load(&ring->read);
    if (!has_room(self, size))
        return RING_REFUSED;
    frame_head_t head = {(uint32_t)frame.size, socket_frames};
    copy_in(ring, self->written, &head, sizeof head);
    copy_in(ring, self->written + (uint32_t)sizeof head, frame.data, frame.size);
    self->written += (uint32_t)size;
    atomic_store(&ring->written, self->written);
    return atomic_exchange(&ring->wants_wake, 0) ? RING_MUST_WAKE : RING_WRITTEN;
}

void ring_set_open(ring_reader_t *self, bool is_open)
{
    atomic_store(&self->ring->wants_wake, 1);
    atomic_store(&self->ring->is_open, is_open);
}

static void report_damage(ring_reader_t *self)
{
    ring_frame_fn *on_frame = self->on_frame;
    self->on_frame = NULL;
    ring_set_open(self, false);
    on_frame(self->user, (slice_t){0});
}

static void handle_due_frames(ring_reader_t *self)
{
    while (self->on_frame && self->read != self->written) {
        uint32_t unread = self->written - self->read;
        frame_head_t head;
        copy_out(self->ring, self->read, &head, sizeof head);
        if (unread > RING_CAPACITY || head.size > RING_FRAME_MOST || sizeof head + head.size > unread) {
            report_damage(self);
            return;
        }
        int32_t awaited = (int32_t)(head.socket_frames - self->socket_frames);
        if (awaited > 0)
            return;
        /* A frame of another link has been counted, so later frames in the ring would overtake the socket's. */
        if (awaited < 0)
            ring_set_open(self, false);
        char frame[RING_FRAME_MOST];
        copy_out(self->ring, self->read + (uint32_t)sizeof head, frame, head.size);
        self->read += (uint32_t)sizeof head + head.size;
        atomic_store(&self->ring->read, self->read);
        self->on_frame(self->user, (slice_t){frame, head.size});
    }
}

/* It asks to be woken before it looks, so a frame that it does not see wakes it, and a flood cannot keep it here. */
void ring_read(ring_reader_t *self)
{
    atomic_store(&self->ring->wants_wake, 1);
    self->written = atomic_load(&self->ring->written);
    handle_due_frames(self);
}

void ring_count_socket_frame(ring_reader_t *self)
{
    self->socket_frames++;
    handle_due_frames(self);
}
