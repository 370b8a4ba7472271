#include "dispatcher/storage/spent_logs.h"

#include "base/clock.h"
#include "queue/util/memory.h"
#include "registry/delivery_log_file.h"

struct spent_log {
    spent_log_t *older;
    delivery_log_t *delivery_log;
    char name[];
};

void spent_logs_add(spent_logs_t *self, const char *name, delivery_log_t *delivery_log)
{
    /* After a crash, recovery then discards the file unread. */
    delivery_log->magic = 0;
    spent_log_t *log = must_have(malloc(sizeof *log + strlen(name) + 1));
    *log = (spent_log_t){self->newest, delivery_log};
    memcpy(log->name, name, strlen(name) + 1);
    self->newest = log;
}

bool spent_logs_remove(spent_logs_t *self, const home_t *home, int64_t duration_ms)
{
    int64_t until_ms = self->newest ? time_after(clock_boot_ms(), duration_ms) : 0;
    for (spent_log_t *log; (log = self->newest);) {
        self->newest = log->older;
        delivery_log_file_remove(home, log->name);
        delivery_log_file_unmap(&log->delivery_log);
        free(log);
        if (clock_boot_ms() >= until_ms)
            break;
    }
    return self->newest != NULL;
}
