#include "client/util/readiness.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <unistd.h>

zjms_err_t readiness_open(readiness_t *self)
{
    self->fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    self->is_open = self->fd >= 0;
    return self->is_open ? ZJMS_OK : error_from_errno(errno, "cannot make a descriptor to poll");
}

void readiness_close(readiness_t *self)
{
    if (self->is_open)
        close(self->fd);
    *self = (readiness_t){0};
}

void readiness_set(readiness_t *self, bool is_ready)
{
    if (!self->is_open || self->is_ready == is_ready)
        return;
    self->is_ready = is_ready;
    eventfd_t count;
    if (is_ready)
        eventfd_write(self->fd, 1);
    else
        eventfd_read(self->fd, &count);
}
