/* An open batch's head ends in a 16-bit count and a 32-bit size, which are rewritten as each message joins it. */
#include "link/io/frame_writer.h"

#include <endian.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "link/io/reactor_state.h"

enum {
    COUNT_OFFSET = 7,
    SIZE_OFFSET = 4,
    /* Roughly the cost of sending a frame on one socket. Sends that come faster than this are batched. */
    FRAME_COST_NS = 4 * NS_PER_US,
    /* A frame in a ring costs far less, so a short burst is not worth delaying. */
    MOST_QUICK_FRAMES = 16,
    /* Roughly what libzmq's thread then needs to write it. Frames that come faster would only queue there. */
    FRAME_WRITE_NS = 10 * NS_PER_US,
    SHORT_LINGER_NS = 50 * NS_PER_US,
    /* During a bulk send, frames fill by themselves, and the timer is needed only for the last one. */
    LONG_LINGER_NS = NS_PER_MS,
    BULK_SIZE = BATCH_TARGET_SIZE,
    /* A frame of this size is given to libzmq without a copy. A smaller one is copied, and its buffer reused. */
    ZERO_COPY_SIZE = 16 * 1024,
    SPARE_CAPACITY = 8 * 1024,
    PREFETCH_SIZE = 1024,
    CACHE_LINE_SIZE = 64,
};

void frame_writer_init(frame_writer_t *self, reactor_t *reactor, frame_writer_send_fn *send, void *user)
{
    *self =
        (frame_writer_t){.reactor = reactor, .send = send, .user = user, .fanout = 1, .bulk_size = BATCH_TARGET_SIZE};
}

static void empty(frame_writer_t *self)
{
    list_remove(&self->pending);
    buffer_clear(&self->bytes);
    self->committed = 0;
    self->batch.count = 0;
}

void frame_writer_discard(frame_writer_t *self)
{
    empty(self);
    buffer_free(&self->bytes);
}

bool frame_writer_continues(const frame_writer_t *self, const batch_t *batch)
{
    const batch_t *open = &self->batch;
    return open->count > 0 && batch_follows(open, batch) &&
           slice_equals(batch->envelope.destination,
                        (slice_t){self->bytes.data + self->destination_at, open->envelope.destination.size});
}

buffer_t *frame_writer_bytes(frame_writer_t *self)
{
    self->batch.count = 0;
    return &self->bytes;
}

void frame_writer_open_batch(frame_writer_t *self, const batch_t *batch)
{
    size_t start = self->bytes.size;
    self->batch = *batch;
    self->batch.count = UINT16_MAX;
    self->batch.messages.size = UINT32_MAX;
    batch_pack_head(&self->bytes, &self->batch);
    self->batch.count = 0;
    self->messages_at = self->bytes.size;
    self->tail_size = 0;
    if (batch->envelope.user.data)
        self->batch.envelope.user.data = memcpy(self->sender, batch->envelope.user.data, batch->envelope.user.size);
    if (self->bytes.failed)
        return;
    scan_t head = scan_of((slice_t){self->bytes.data + start, self->messages_at - start});
    scan_array(&head);
    self->destination_at = (size_t)(scan_str(&head).data - self->bytes.data);
}

/* Without a flag for newer processors, the builtin only asks for x86 memory to read it. */
static void prefetch_to_write(const char *byte)
{
#ifdef __x86_64__
    __asm__ volatile("prefetchw %0" : : "m"(*byte));
#else
    __builtin_prefetch(byte, 1);
#endif
}

/*
 * An I/O thread on another core was the last to read this memory. Without asking for it ahead of time, the sender waits
 * for each cache line when it unlocks the mutex.
 */
static void prefetch_free_space(const buffer_t *bytes, size_t last_size)
{
    size_t end = MIN(bytes->size + PREFETCH_SIZE, bytes->capacity);
    for (size_t at = MAX(last_size + PREFETCH_SIZE, bytes->size); at < end; at += CACHE_LINE_SIZE)
        prefetch_to_write(bytes->data + at);
}

void frame_writer_add(frame_writer_t *self, const outgoing_t *message)
{
    buffer_t *bytes = &self->bytes;
    /* Once the tail is overwritten, nothing may fail. */
    if (self->tail_size > 0 && !buffer_reserve(bytes, outgoing_size(message)))
        return;
    size_t last_size = bytes->size -= self->tail_size;
    if (message->message)
        message_pack(message->message, bytes);
    else
        buffer_append(bytes, message->encoded.data, message->encoded.size);
    if (bytes->failed)
        return;
    prefetch_free_space(bytes, last_size);
    uint16_t count = htobe16((uint16_t)++self->batch.count);
    uint32_t size = htobe32((uint32_t)(bytes->size - self->messages_at));
    memcpy(bytes->data + self->messages_at - COUNT_OFFSET, &count, sizeof count);
    memcpy(bytes->data + self->messages_at - SIZE_OFFSET, &size, sizeof size);
    if (self->batch.envelope.user.data) {
        size_t end = bytes->size;
        batch_pack_tail(bytes, &self->batch);
        self->tail_size = bytes->size - end;
        if (bytes->failed)
            return;
    }
    self->committed = bytes->size;
}

static void free_frame(void *data, void *hint)
{
    (void)hint;
    free(data);
}

static bool make_frame(frame_writer_t *self, zmq_msg_t *frame)
{
    buffer_t *bytes = &self->bytes;
    if (bytes->size >= ZERO_COPY_SIZE && bytes->size >= bytes->capacity / 2) {
        if (zmq_msg_init_data(frame, bytes->data, bytes->size, free_frame, NULL) != 0)
            return false;
        *bytes = (buffer_t){0};
        return true;
    }
    if (zmq_msg_init_size(frame, bytes->size) != 0)
        return false;
    memcpy(zmq_msg_data(frame), bytes->data, bytes->size);
    return true;
}

static bool is_bulk(const reactor_t *reactor)
{
    return reactor->burst_bytes >= BULK_SIZE;
}

static int64_t frame_cost_ns(const frame_writer_t *self)
{
    return MIN((int64_t)FRAME_COST_NS * self->fanout, LONG_LINGER_NS);
}

static int64_t linger_ns(const frame_writer_t *self)
{
    int64_t writing_ns = MIN((int64_t)FRAME_WRITE_NS * self->fanout, LONG_LINGER_NS);
    return is_bulk(self->reactor) ? LONG_LINGER_NS : MAX(writing_ns, SHORT_LINGER_NS);
}

static void start_lingering(frame_writer_t *self)
{
    reactor_t *reactor = self->reactor;
    list_append(&reactor->writers, &self->pending);
    if (!reactor_timer_is_running(&reactor->linger)) {
        reactor->lingered_bytes = reactor->burst_bytes;
        reactor_start_timer_ns(reactor, &reactor->linger, reactor_now_ns() + linger_ns(self));
    }
    /* Growing by steps would copy each frame several times. */
    if (is_bulk(reactor) && self->fills_frames && self->bytes.capacity < self->bulk_size + SPARE_CAPACITY) {
        buffer_reserve(&self->bytes, self->bulk_size + SPARE_CAPACITY - self->bytes.size);
        self->bytes.failed = false;
    }
}

/* False when memory ran out. */
static bool send_frame(frame_writer_t *self)
{
    reactor_t *reactor = self->reactor;
    size_t size = self->bytes.size;
    zmq_msg_t frame;
    if (size == 0)
        return true;
    if (!make_frame(self, &frame))
        return false;
    if (list_is_linked(&self->pending))
        reactor->burst_bytes += size;
    self->fills_frames = size >= ZERO_COPY_SIZE;
    empty(self);
    /* The timer would only cut the next frame short. */
    if (size >= BULK_SIZE && list_is_empty(&reactor->writers))
        reactor_stop_timer(&reactor->linger);
    frame_keeper_offer(&reactor->sent_frames, &frame);
    self->send(self->user, &frame);
    zmq_msg_close(&frame);
    self->sent_ns = reactor->sent_ns = reactor_now_ns();
    return true;
}

static zjms_err_t commit_or_undo(frame_writer_t *self)
{
    if (!self->bytes.failed) {
        self->committed = self->bytes.size;
        return ZJMS_OK;
    }
    self->bytes.failed = false;
    self->bytes.size = self->committed;
    self->batch.count = 0;
    return error_no_memory();
}

zjms_err_t frame_writer_flush(frame_writer_t *self)
{
    zjms_err_t err = commit_or_undo(self);
    if (!send_frame(self))
        start_lingering(self);
    return err;
}

zjms_err_t frame_writer_hold(frame_writer_t *self)
{
    bool is_full = self->bytes.size >= (list_is_linked(&self->pending) ? self->bulk_size : BATCH_TARGET_SIZE);
    if (is_full || self->bytes.failed)
        return frame_writer_flush(self);
    self->committed = self->bytes.size;
    if (!list_is_linked(&self->pending))
        start_lingering(self);
    return ZJMS_OK;
}

bool frame_writer_is_busy(const frame_writer_t *self)
{
    if (list_is_linked(&self->pending))
        return true;
    reactor_t *reactor = self->reactor;
    int64_t now_ns = reactor_now_ns();
    /* A writer that is seldom used does not linger just because another one is busy. */
    if (!list_is_empty(&reactor->writers))
        return now_ns - self->sent_ns < LONG_LINGER_NS;
    if (now_ns - reactor->sent_ns < frame_cost_ns(self))
        return !reactor->sent_by_ring || (reactor->quick_frames += self->fanout) > MOST_QUICK_FRAMES;
    reactor->quick_frames = 0;
    if (now_ns - reactor->sent_ns > linger_ns(self))
        reactor->burst_bytes = 0;
    return false;
}

zjms_err_t frame_writer_commit(frame_writer_t *self)
{
    return frame_writer_is_busy(self) ? frame_writer_hold(self) : frame_writer_flush(self);
}

void reactor_flush(reactor_t *reactor)
{
    frame_writer_t *writer;
    while ((writer = LIST_FRONT(&reactor->writers, frame_writer_t, pending)) && send_frame(writer))
        list_remove(&writer->pending);
    if (writer)
        reactor_start_timer_ns(reactor, &reactor->linger, reactor_now_ns() + LONG_LINGER_NS);
}

void reactor_end_linger(void *reactor)
{
    reactor_t *self = reactor;
    reactor_flush(self);
    /*
     * A steady flow that would not fill a frame in the long linger is not a bulk send, and would only be delayed by it.
     */
    size_t least = self->lingered_bytes >= BULK_SIZE ? BULK_SIZE : BULK_SIZE / (LONG_LINGER_NS / SHORT_LINGER_NS);
    if (less_or_zero(self->burst_bytes, self->lingered_bytes) < least)
        self->burst_bytes = 0;
}
