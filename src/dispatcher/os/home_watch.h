/* Notices when files are removed from the home, or replaced in it, while the dispatcher runs. */
#ifndef DISPATCHER_OS_HOME_WATCH_H
#define DISPATCHER_OS_HOME_WATCH_H

#include "registry/home.h"

typedef struct {
    const home_t *home;
    int fd; /* an inotify descriptor, or -1 if the system has none to spare */
    bool may_have_events;
    int64_t repair_ms; /* when home_watch_take_repair next returns true, or NEVER */
} home_watch_t;

void home_watch_open(home_watch_t *self, const home_t *home);
void home_watch_close(home_watch_t *self);

/* Whether files may have gone since the last call. Set `may_have_events` whenever the descriptor is readable. */
bool home_watch_read(home_watch_t *self, int64_t now_ms);
/* Whether it is time to write again what has gone. Without inotify, that is several times a second. */
bool home_watch_take_repair(home_watch_t *self, int64_t now_ms);

#endif
