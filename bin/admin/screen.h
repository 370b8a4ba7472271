/* The terminal, taken over for a live view and given back as it was. There is one, so it has no handle. */
#ifndef ADMIN_SCREEN_H
#define ADMIN_SCREEN_H

#include "base/buffer.h"
#include "base/error.h"

typedef struct {
    size_t columns;
    size_t lines;
} screen_size_t;

enum { SCREEN_TIMED_OUT = -1, SCREEN_STALE = -2, SCREEN_INTERRUPTED = -3 };

/* False, changing nothing, unless stdout is a terminal that can move its cursor. */
bool screen_open(void);
void screen_close(void);
screen_size_t screen_size(void);
/* Replace what is shown, cutting off what does not fit. A line that starts with a tab is shown inverted. */
zjms_err_t screen_show(slice_t text);
/* The next key, or one of the above. SCREEN_STALE follows a resize or a return from the background. */
int screen_await_key(int64_t deadline_ms);

#endif
