#include "bench/log_file.h"

#include <fcntl.h>
#include <unistd.h>

enum { LOG_SIZE = 64 << 20, PAGE = 4096 };

/* A page at a time: large writes make large cache pages, which each sync would then write whole. */
log_file_t log_file_open(void)
{
    static const char zeros[PAGE];
    int fd = open("log", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    require(fd >= 0);
    for (off_t size = lseek(fd, 0, SEEK_END); size < LOG_SIZE; size += PAGE)
        require(write(fd, zeros, PAGE) == PAGE);
    require(fsync(fd) == 0);
    return (log_file_t){fd, 0};
}

void log_file_prepare(role_t *role)
{
    (void)role;
    close(log_file_open().fd);
}

void log_file_append_and_sync(log_file_t *self, const char *data, size_t size)
{
    if (self->end + (off_t)size > LOG_SIZE)
        self->end = 0;
    require(pwrite(self->fd, data, size, self->end) == (ssize_t)size && fdatasync(self->fd) == 0);
    self->end += (off_t)size;
}
