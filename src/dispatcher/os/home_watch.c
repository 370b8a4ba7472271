#include "dispatcher/os/home_watch.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/numbers.h"

/* Repairs wait a moment, because new files would make a recursive removal that is still under way fail. */
enum { REPAIR_DELAY_MS = 100, POLL_MS = 250, EVENTS_SIZE = 4096 };

static const char *const folders[] = {
    ".", "store", "registry", "registry/subscriptions", "registry/names", "registry/topics", "registry/members",
};

/* A folder that is missing is watched later, since its parent reports when it is renamed into place. */
static bool watch_folders(const home_watch_t *self)
{
    bool is_complete = self->fd >= 0;
    for (size_t i = 0; i < COUNT_OF(folders) && is_complete; i++) {
        char *path = home_path(self->home, folders[i]);
        is_complete =
            path && (inotify_add_watch(self->fd, path, IN_DELETE | IN_MOVE | IN_MOVE_SELF) >= 0 || errno == ENOENT);
        free(path);
    }
    return is_complete;
}

void home_watch_open(home_watch_t *self, const home_t *home)
{
    *self = (home_watch_t){.home = home, .fd = inotify_init1(IN_CLOEXEC | IN_NONBLOCK)};
    self->repair_ms = watch_folders(self) ? NEVER : 0;
}

void home_watch_close(home_watch_t *self)
{
    if (self->fd >= 0)
        close(self->fd);
    self->fd = -1;
}

bool home_watch_read(home_watch_t *self, int64_t now_ms)
{
    if (!self->may_have_events)
        return now_ms >= self->repair_ms;
    self->may_have_events = false;
    char events[EVENTS_SIZE];
    while (read(self->fd, events, sizeof events) > 0)
        continue;
    self->repair_ms = MIN(self->repair_ms, now_ms + REPAIR_DELAY_MS);
    return true;
}

bool home_watch_take_repair(home_watch_t *self, int64_t now_ms)
{
    if (now_ms < self->repair_ms)
        return false;
    self->repair_ms = watch_folders(self) ? NEVER : now_ms + POLL_MS;
    return true;
}
