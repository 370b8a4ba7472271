#include "common/progress.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/numbers.h"

enum { QUIET_MS = 1000, REDRAW_MS = 200 };

#define ERASE_LINE "\r\033[K"

static struct {
    const char *verb; /* NULL when there is no line */
    uint64_t total_bytes;
    int64_t started_ms;
    int64_t due_ms;
    atomic_bool on_screen;
    bool ever_shown;
} line;

static int64_t coarse_ms(void)
{
    return clock_ns(CLOCK_MONOTONIC_COARSE) / 1000000;
}

void progress_start(const char *verb, uint64_t total_bytes)
{
    const char *terminal = getenv("TERM");
    if (!isatty(STDERR_FILENO) || (terminal && strcmp(terminal, "dumb") == 0))
        return;
    line.verb = verb;
    line.total_bytes = total_bytes;
    line.started_ms = coarse_ms();
    line.due_ms = line.started_ms + QUIET_MS;
}

static void draw(uint64_t messages, uint64_t bytes)
{
    static const char *const units[] = {"KiB", "MiB", "GiB", "TiB"};
    size_t unit = 0;
    double amount = (double)bytes / KIB;
    for (; amount >= KIB && unit + 1 < COUNT_OF(units); unit++)
        amount /= KIB;

    char share[16] = "";
    if (line.total_bytes > 0)
        snprintf(share, sizeof share, " (%.0f%%)",
                 100.0 * (double)MIN(bytes, line.total_bytes) / (double)line.total_bytes);

    char text[160];
    double seconds = (double)MAX(coarse_ms() - line.started_ms, 1) / 1000;
    snprintf(text, sizeof text, "%s %" PRIu64 " message%s, %.1f %s%s in %.0f s, %.0f a second", line.verb, messages,
             messages == 1 ? "" : "s", amount, units[unit], share, seconds, (double)messages / seconds);

    /* A line that wrapped could not be erased. */
    struct winsize size;
    bool has_width = ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0;
    fprintf(stderr, ERASE_LINE "%.*s", has_width ? size.ws_col - 1 : (int)sizeof text, text);
    line.on_screen = true;
    line.ever_shown = true;
}

void progress_update(uint64_t messages, uint64_t bytes)
{
    if (!line.verb || coarse_ms() < line.due_ms)
        return;
    line.due_ms = coarse_ms() + REDRAW_MS;
    bool in_background = tcgetpgrp(STDERR_FILENO) != getpgrp();
    if (!in_background)
        draw(messages, bytes);
}

void progress_hide(void)
{
    if (atomic_exchange(&line.on_screen, false))
        fputs(ERASE_LINE, stderr);
}

void progress_finish(uint64_t messages, uint64_t bytes)
{
    if (line.ever_shown) {
        draw(messages, bytes);
        fputc('\n', stderr);
    }
    line.verb = NULL;
    line.on_screen = false;
    line.ever_shown = false;
}
