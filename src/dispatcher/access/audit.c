#include "dispatcher/access/audit.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/log.h"

enum { WINDOW_MS = 10000, LINE_SIZE = 1024 };

static const struct {
    const char *what;
    uint64_t most_lines;
    log_level_t level;
} kinds[AUDIT_KINDS] = {
    [AUDIT_STRANGER] = {"refused connections and logins", 20, LOG_LEVEL_WARNING},
    [AUDIT_REFUSAL] = {"refusals of users' requests", 50, LOG_LEVEL_WARNING},
    [AUDIT_ACT] = {"administrative acts", 1000, LOG_LEVEL_INFO},
};

int64_t audit_tick(audit_t *self, int64_t now_ms)
{
    int64_t deadline_ms = NEVER;
    for (size_t kind = 0; kind < AUDIT_KINDS; kind++) {
        bool is_over_limit = self->lines[kind] > kinds[kind].most_lines;
        if (now_ms < self->window_ends_ms) {
            deadline_ms = is_over_limit ? self->window_ends_ms : deadline_ms;
            continue;
        }
        if (is_over_limit)
            log_warning("%" PRIu64 " more %s were not logged, because too many came within %d seconds",
                        self->lines[kind] - kinds[kind].most_lines, kinds[kind].what, WINDOW_MS / 1000);
        self->lines[kind] = 0;
    }
    if (now_ms >= self->window_ends_ms)
        self->window_ends_ms = now_ms + WINDOW_MS;
    return deadline_ms;
}

void audit_log(audit_t *self, audit_kind_t kind, const char *format, ...)
{
    audit_tick(self, clock_boot_ms());
    if (++self->lines[kind] > kinds[kind].most_lines)
        return;
    char line[LINE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    log_line(kinds[kind].level, "%s", line);
}
