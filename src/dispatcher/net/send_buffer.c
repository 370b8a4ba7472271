#include "dispatcher/net/send_buffer.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <sys/eventfd.h>

#include "base/spill.h"

enum {
    LARGEST_COPY = 4096,  /* a small frame is copied, so that the buffer is reused */
    FRAME_OVERHEAD = 256, /* about what ZeroMQ and malloc add to each frame */
    LEAST_SPILL = 128 * 1024,
};

/* ZeroMQ's I/O thread shares this, and may free a frame after its send buffer has gone. */
struct send_buffer_usage {
    atomic_size_t references;
    atomic_size_t size;
    atomic_size_t wake_at; /* 0 when nobody waits */
    int wake_fd;
};

typedef struct {
    send_buffer_usage_t *usage;
    size_t cost;
    char *adopted;
    slice_t spilled;
    char copy[];
} queued_t;

/* libzmq synchronises making a frame with freeing it, but ThreadSanitizer cannot see that without this counter. */
static atomic_uint frames_made;

static atomic_size_t adopted_size;
static uint64_t adopted_limit = UINT64_MAX;
static const char *spill_folder;

void send_buffers_limit(uint64_t bytes, const char *folder)
{
    adopted_limit = bytes;
    spill_folder = folder;
}

/* Returns an absent slice if the bytes should stay in memory, or if the disk is full. */
static slice_t spill_if_needed(slice_t bytes)
{
    slice_t mapped = {0};
    spill_t spill = {0};
    if (bytes.size >= LEAST_SPILL && adopted_size > adopted_limit &&
        spill_append(&spill, spill_folder, bytes) == ZJMS_OK)
        spill_map(&spill, &mapped);
    spill_close(&spill);
    return mapped;
}

static void usage_release(send_buffer_usage_t *usage)
{
    if (usage && --usage->references == 0)
        free(usage);
}

static void queued_free(void *data __attribute__((unused)), void *hint)
{
    (void)atomic_load(&frames_made);
    queued_t *queued = hint;
    send_buffer_usage_t *usage = queued->usage;
    size_t left = atomic_fetch_sub(&usage->size, queued->cost) - queued->cost;
    size_t wake_at = usage->wake_at;
    if (wake_at > 0 && left <= wake_at && atomic_exchange(&usage->wake_at, 0) > 0)
        eventfd_write(usage->wake_fd, 1);
    usage_release(usage);
    if (queued->adopted)
        adopted_size -= queued->cost;
    free(queued->adopted);
    spill_unmap(queued->spilled);
    free(queued);
}

bool send_buffer_init(send_buffer_t *self, int wake_fd)
{
    *self = (send_buffer_t){.usage = calloc(1, sizeof *self->usage)};
    if (!self->usage)
        return false;
    self->usage->references = 1;
    self->usage->wake_fd = wake_fd;
    return true;
}

void send_buffer_free(send_buffer_t *self)
{
    buffer_free(&self->buffer);
    usage_release(self->usage);
    self->usage = NULL;
}

bool send_buffer_take_frame(send_buffer_t *self, zmq_msg_t *frame)
{
    size_t size = self->buffer.size;
    bool copied = self->buffer.capacity <= LARGEST_COPY;
    queued_t *queued = self->buffer.failed ? NULL : malloc(sizeof *queued + (copied ? size : 0));
    if (!queued) {
        buffer_free(&self->buffer);
        return false;
    }
    *queued = (queued_t){.usage = self->usage,
                         .cost = FRAME_OVERHEAD + (copied ? size : self->buffer.capacity),
                         .spilled = spill_if_needed(buffer_slice(&self->buffer))};
    char *bytes = queued->copy;
    if (copied) {
        memcpy(queued->copy, self->buffer.data, size);
        buffer_clear(&self->buffer);
    } else if (queued->spilled.data) {
        bytes = (char *)queued->spilled.data;
        buffer_free(&self->buffer);
    } else {
        bytes = queued->adopted = self->buffer.data;
        adopted_size += queued->cost;
        self->buffer = (buffer_t){0};
    }
    self->usage->references++;
    self->usage->size += queued->cost;
    frames_made++;
    if (zmq_msg_init_data(frame, bytes, size, queued_free, queued) == 0)
        return true;
    queued_free(NULL, queued);
    return false;
}

size_t send_buffer_size(const send_buffer_t *self)
{
    return self->buffer.size + self->usage->size;
}

void send_buffer_wake_at(send_buffer_t *self, size_t size)
{
    self->usage->wake_at = size;
}
