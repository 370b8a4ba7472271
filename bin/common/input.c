#include "common/input.h"

#include <errno.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/numbers.h"
#include "common/interrupt.h"

enum { READ_SIZE = 256 * 1024 };

static bool hand_out(input_t *self, size_t size, size_t separator_size, slice_t *record)
{
    *record = (slice_t){buffer_slice(&self->buffer).data + self->start, size};
    self->start += size + separator_size;
    self->bytes += size + separator_size;
    self->searched = 0;
    self->records++;
    return true;
}

bool input_next(input_t *self, slice_t *record)
{
    const char *start = buffer_slice(&self->buffer).data + self->start;
    size_t size = self->buffer.size - self->start;
    if (self->split == INPUT_WHOLE)
        return self->at_end && self->records == 0 && hand_out(self, size, 0, record);

    const char *end = memchr(start + self->searched, self->split == INPUT_LINES ? '\n' : '\0', size - self->searched);
    if (end) {
        size_t return_size = self->split == INPUT_LINES && end > start && end[-1] == '\r';
        return hand_out(self, (size_t)(end - start) - return_size, 1 + return_size, record);
    }
    self->searched = size;
    return self->at_end && size > 0 && hand_out(self, size, 0, record);
}

bool input_is_ready(const input_t *self)
{
    return poll(&(struct pollfd){.fd = self->fd, .events = POLLIN}, 1, 0) > 0;
}

static void drop_what_was_handed_out(input_t *self)
{
    if (self->start == 0)
        return;
    self->buffer.size -= self->start;
    memmove(self->buffer.data, self->buffer.data + self->start, self->buffer.size);
    self->start = 0;
}

zjms_err_t input_fill(input_t *self)
{
    drop_what_was_handed_out(self);
    if (self->buffer.size > self->max_record_size)
        return error_set(ZJMS_ETOOLARGE, "the message is larger than max_message_size allows; split it, or raise that "
                                         "setting in zjms.conf");
    if (!buffer_reserve(&self->buffer, READ_SIZE))
        return error_no_memory();

    struct pollfd waits[] = {{.fd = self->fd, .events = POLLIN}, {.fd = interrupt_fd(), .events = POLLIN}};
    if (poll(waits, COUNT_OF(waits), -1) < 0 || !waits[0].revents)
        return ZJMS_OK;

    ssize_t size = read(self->fd, self->buffer.data + self->buffer.size, READ_SIZE);
    if (size < 0 && errno != EINTR && errno != EAGAIN) {
        error_record(errno, "cannot read %s", self->name);
        return zjms_error_cause() == EISDIR ? ZJMS_EINVAL : ZJMS_EIO;
    }
    self->at_end = size == 0;
    self->buffer.size += (size_t)MAX(size, 0);
    return ZJMS_OK;
}

uint64_t input_size(const input_t *self)
{
    struct stat file;
    off_t offset = lseek(self->fd, 0, SEEK_CUR);
    if (offset < 0 || fstat(self->fd, &file) != 0 || !S_ISREG(file.st_mode))
        return 0;
    return less_or_zero((uint64_t)file.st_size, (uint64_t)offset);
}

void input_free(input_t *self)
{
    buffer_free(&self->buffer);
}

slice_t input_skip_blanks(slice_t line)
{
    /* Files that were joined with cat have a mark on lines other than the first. */
    size_t skipped = slice_starts_with(line, "\xef\xbb\xbf") ? 3 : 0;
    while (skipped < line.size &&
           (line.data[skipped] == ' ' || line.data[skipped] == '\t' || line.data[skipped] == '\r'))
        skipped++;
    return slice_after(line, skipped);
}
