#include "common/input.h"

#include <errno.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/numbers.h"
#include "base/utf8.h"
#include "common/interrupt.h"

enum { READ_SIZE = 256 * 1024 };

#define UTF8_MARK "\xef\xbb\xbf"

static bool hand_out(input_t *self, size_t size, size_t separator_size, slice_t *record)
{
    *record = (slice_t){buffer_slice(&self->buffer).data + self->start, size};
    self->start += size + separator_size;
    self->bytes += size + separator_size;
    self->searched = 0;
    self->records++;
    /* Files that were joined with cat can have a byte-order mark on later lines too. */
    if (self->split == INPUT_LINES && slice_starts_with(*record, UTF8_MARK))
        *record = slice_after(*record, strlen(UTF8_MARK));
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

/* Whether it reads as lines of UTF-16 with no control characters. A line's end has a NUL, which UTF-8 text has not. */
static bool is_utf16_lines(slice_t text, bool is_little_endian)
{
    const uint8_t *bytes = (const uint8_t *)text.data;
    bool has_newline = false, is_in_pair = false;
    for (size_t i = 0; i + 1 < text.size; i += 2) {
        unsigned unit = (unsigned)bytes[i + is_little_endian] << 8 | bytes[i + !is_little_endian];
        if ((unit < ' ' && unit != '\n' && unit != '\r' && unit != '\t') || is_in_pair != (unit >> 10 == 0xdc00 >> 10))
            return false;
        is_in_pair = unit >> 10 == 0xd800 >> 10;
        has_newline |= unit == '\n';
    }
    return has_newline && text.size % 2 == 0;
}

zjms_err_t input_check_encoding(slice_t start)
{
    const char *at = start.data;
    bool has_mark = slice_starts_with(start, "\xff\xfe") || slice_starts_with(start, "\xfe\xff");
    bool has_alternate_nuls = start.size >= 4 && !at[0] != !at[1] && !at[0] == !at[2] && !at[1] == !at[3];
    if (start.size >= 4 && (memcmp(at, "\xff\xfe\0\0", 4) == 0 || memcmp(at, "\0\0\xfe\xff", 4) == 0))
        return error_set(ZJMS_EINVAL, "this looks like UTF-32; convert it with iconv -f UTF-32 -t UTF-8");
    bool has_nul = start.size > 0 && memchr(at, '\0', start.size);
    bool is_little_endian = has_alternate_nuls ? at[0] != '\0' : has_nul && is_utf16_lines(start, true);
    if (has_mark || has_alternate_nuls || is_little_endian || (has_nul && is_utf16_lines(start, false)))
        return error_set(ZJMS_EINVAL, "this looks like UTF-16; convert it with iconv -f UTF-16%s -t UTF-8",
                         has_mark           ? ""
                         : is_little_endian ? "LE"
                                            : "BE");
    return ZJMS_OK;
}

/* Refuse text whose lines cannot be found, before any of it is handed out. */
static zjms_err_t check_first_line(const input_t *self)
{
    slice_t text = buffer_slice(&self->buffer);
    zjms_err_t err = input_check_encoding(text);
    if (err == ZJMS_OK && self->at_end && text.size > 1 && memchr(text.data, '\r', text.size - 1) &&
        utf8_is_valid(text))
        err = error_set(ZJMS_EINVAL, "lines end with CR alone; end them with LF or CRLF, as tr '\\r' '\\n' does");
    return err == ZJMS_OK ? err : error_set(err, "%s: %s", self->name, zjms_error_detail());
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
    return self->split == INPUT_LINES && self->records == 0 ? check_first_line(self) : ZJMS_OK;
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
    size_t skipped = slice_starts_with(line, UTF8_MARK) ? strlen(UTF8_MARK) : 0;
    while (skipped < line.size &&
           (line.data[skipped] == ' ' || line.data[skipped] == '\t' || line.data[skipped] == '\r'))
        skipped++;
    return slice_after(line, skipped);
}
