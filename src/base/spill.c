#include "base/spill.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static zjms_err_t open_in(spill_t *self, const char *folder)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/.spill-XXXXXX", folder);
    if ((self->fd = mkostemp(path, O_CLOEXEC)) < 0)
        return error_from_errno(errno, "cannot make a temporary file in %s", folder);
    unlink(path);
    self->is_open = true;
    return ZJMS_OK;
}

zjms_err_t spill_append(spill_t *self, const char *folder, slice_t bytes)
{
    if (bytes.size > SIZE_MAX - self->size)
        return error_no_memory();
    zjms_err_t err = self->is_open ? ZJMS_OK : open_in(self, folder);
    for (size_t at = 0; err == ZJMS_OK && at < bytes.size;) {
        ssize_t written = pwrite(self->fd, bytes.data + at, bytes.size - at, (off_t)(self->size + at));
        if (written >= 0)
            at += (size_t)written;
        else if (errno != EINTR)
            err = error_from_errno(errno, "cannot write a temporary file in %s", folder);
    }
    if (err == ZJMS_OK)
        self->size += bytes.size;
    return err;
}

zjms_err_t spill_map(const spill_t *self, slice_t *bytes_p)
{
    *bytes_p = (slice_t){0};
    if (self->size == 0)
        return ZJMS_OK;
    void *mapped = mmap(NULL, self->size, PROT_READ, MAP_SHARED, self->fd, 0);
    if (mapped == MAP_FAILED)
        return error_from_errno(errno, "cannot map a temporary file");
    *bytes_p = (slice_t){mapped, self->size};
    return ZJMS_OK;
}

void spill_unmap(slice_t bytes)
{
    if (bytes.size > 0)
        munmap((void *)bytes.data, bytes.size);
}

void spill_close(spill_t *self)
{
    if (self->is_open)
        close(self->fd);
    *self = (spill_t){0};
}
