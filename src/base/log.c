#include "base/log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/utf8.h"

/* A line fits one atomic write to a pipe. */
enum { LOG_LINE_SIZE = 4096, LONGEST_ESCAPE = 4 };

static _Atomic log_level_t threshold;

void log_set_threshold(log_level_t level)
{
    threshold = level;
}

static size_t write_prefix(char line[LOG_LINE_SIZE], log_level_t level)
{
    static const char *const names[] = {"info", "warning", "error"};
    int64_t now_ms = clock_wall_ms();
    time_t seconds = now_ms / 1000;
    struct tm date;
    size_t size = strftime(line, LOG_LINE_SIZE, "%Y-%m-%dT%H:%M:%S", gmtime_r(&seconds, &date));
    return size +
           (size_t)snprintf(line + size, LOG_LINE_SIZE - size, ".%03dZ %s: ", (int)(now_ms % 1000), names[level]);
}

/* Line separators and changes of writing direction mislead a reader as control characters do. */
static bool is_harmless(slice_t character, uint32_t point)
{
    return character.size > 0 && utf8_is_printable(character) && !(point >= 0x2028 && point <= 0x202e) &&
           !(point >= 0x2066 && point <= 0x2069);
}

void log_line(log_level_t level, const char *format, ...)
{
    if (level < threshold)
        return;
    char text[LOG_LINE_SIZE], line[LOG_LINE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    size_t size = write_prefix(line, level);
    for (slice_t rest = slice_of(text); rest.size > 0 && size + LONGEST_ESCAPE < sizeof line;) {
        uint32_t point;
        slice_t character = {rest.data, utf8_decode(rest, &point)};
        if (is_harmless(character, point)) {
            memcpy(line + size, character.data, character.size);
            size += character.size;
        } else {
            size += (size_t)snprintf(line + size, sizeof line - size, "\\x%02x", (unsigned char)*rest.data);
            character.size = 1;
        }
        rest = slice_after(rest, character.size);
    }
    line[size++] = '\n';
    while (write(STDERR_FILENO, line, size) < 0 && errno == EINTR)
        continue;
}
