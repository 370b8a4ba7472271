#include "link/shm/ring_output.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/mman.h>

#include "link/shm/offer.h"
#include "link/shm/segment.h"

struct ring_output {
    ring_writer_t writer;
    int wake_fd;
};

void ring_fds_create(int fds[RING_FDS])
{
    fds[RING_FD_SEGMENT] = segment_create("zjms-ring", sizeof(ring_t));
    fds[RING_FD_WAKE] = eventfd(0, EFD_CLOEXEC);
}

ring_output_t *ring_output_open(const int fds[RING_FDS])
{
    ring_output_t *self = offer_is_affordable() ? malloc(sizeof *self) : NULL;
    if (!self)
        return NULL;
    *self = (ring_output_t){.writer.ring = segment_map(fds[RING_FD_SEGMENT], sizeof(ring_t), true),
                            .wake_fd = fcntl(fds[RING_FD_WAKE], F_DUPFD_CLOEXEC, 0)};
    if (!self->writer.ring || !segment_reserve(fds[RING_FD_SEGMENT], 0, sizeof(ring_t)) ||
        fcntl(self->wake_fd, F_SETFL, O_NONBLOCK) != 0)
        ring_output_close(&self);
    return self;
}

bool ring_output_send(ring_output_t *self, slice_t frame, uint32_t socket_frames)
{
    ring_outcome_t outcome = self ? ring_write(&self->writer, frame, socket_frames) : RING_REFUSED;
    if (outcome == RING_MUST_WAKE)
        eventfd_write(self->wake_fd, 1);
    return outcome != RING_REFUSED;
}

void ring_output_close(ring_output_t **self_p)
{
    ring_output_t *self = *self_p;
    *self_p = NULL;
    if (!self)
        return;
    if (self->writer.ring)
        munmap(self->writer.ring, sizeof(ring_t));
    offer_close_fds(&self->wake_fd, 1);
    free(self);
}
