#include "dispatcher/outbox.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <sys/eventfd.h>

enum {
    LARGEST_COPY = 4096,  /* a small frame is copied, so that the buffer serves again */
    FRAME_OVERHEAD = 256, /* about what ZeroMQ and malloc add to each frame */
};

/* Shared with ZeroMQ's thread, where frames may outlive their outbox. */
struct outbox_gauge {
    atomic_size_t references;
    atomic_size_t size;
    atomic_size_t wake_at; /* 0 when nobody waits */
    int wake_fd;
};

typedef struct {
    outbox_gauge_t *gauge;
    size_t cost;
    char *adopted;
    char copy[];
} queued_t;

/* libzmq orders a frame's making before its freeing, but where ThreadSanitizer cannot see it. */
static atomic_uint frames_made;

static void gauge_release(outbox_gauge_t *gauge)
{
    if (gauge && --gauge->references == 0)
        free(gauge);
}

static void queued_free(void *data __attribute__((unused)), void *hint)
{
    (void)atomic_load(&frames_made);
    queued_t *queued = hint;
    outbox_gauge_t *gauge = queued->gauge;
    size_t left = atomic_fetch_sub(&gauge->size, queued->cost) - queued->cost;
    size_t wake_at = gauge->wake_at;
    if (wake_at > 0 && left <= wake_at && atomic_exchange(&gauge->wake_at, 0) > 0)
        eventfd_write(gauge->wake_fd, 1);
    gauge_release(gauge);
    free(queued->adopted);
    free(queued);
}

bool outbox_init(outbox_t *self, int wake_fd)
{
    *self = (outbox_t){.gauge = calloc(1, sizeof *self->gauge)};
    if (!self->gauge)
        return false;
    self->gauge->references = 1;
    self->gauge->wake_fd = wake_fd;
    return true;
}

void outbox_free(outbox_t *self)
{
    buffer_free(&self->buffer);
    gauge_release(self->gauge);
    self->gauge = NULL;
}

bool outbox_take_frame(outbox_t *self, zmq_msg_t *frame)
{
    size_t size = self->buffer.size;
    bool copied = self->buffer.capacity <= LARGEST_COPY;
    queued_t *queued = self->buffer.failed ? NULL : malloc(sizeof *queued + (copied ? size : 0));
    if (!queued) {
        buffer_free(&self->buffer);
        return false;
    }
    *queued = (queued_t){self->gauge, FRAME_OVERHEAD + (copied ? size : self->buffer.capacity), NULL};
    if (copied) {
        memcpy(queued->copy, self->buffer.data, size);
        buffer_clear(&self->buffer);
    } else {
        queued->adopted = self->buffer.data;
        self->buffer = (buffer_t){0};
    }
    self->gauge->references++;
    self->gauge->size += queued->cost;
    char *bytes = copied ? queued->copy : queued->adopted;
    frames_made++;
    if (zmq_msg_init_data(frame, bytes, size, queued_free, queued) == 0)
        return true;
    queued_free(NULL, queued);
    return false;
}

size_t outbox_size(const outbox_t *self)
{
    return self->buffer.size + self->gauge->size;
}

void outbox_wake_at(outbox_t *self, size_t size)
{
    self->gauge->wake_at = size;
}
