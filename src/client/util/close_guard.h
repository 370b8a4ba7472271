/* Waiting on behalf of a connection or a session, in a way that closing it can end. All of this needs the mutex. */
#ifndef CLIENT_UTIL_CLOSE_GUARD_H
#define CLIENT_UTIL_CLOSE_GUARD_H

#include <stdatomic.h>

#include "link/io/reactor.h"

/* How long a running dispatcher is given to answer, however little time the caller allows. */
enum { REPLY_GRACE_MS = 1000 };

typedef struct {
    reactor_t *reactor;
    condition_t changed; /* signalled on anything that one of the owner's calls may be waiting for */
    int64_t close_timeout_ms;
    int64_t closing_since_ms; /* or NEVER */
    unsigned calls;           /* those that may release the mutex; the owner's resources outlast them */
    atomic_bool is_closed;    /* new calls are refused; may be read without the mutex */
    bool is_finished;         /* closing is over */
} close_guard_t;

/* How long one call is prepared to wait. */
typedef struct {
    close_guard_t *guard;
    int64_t started_ms;
    int64_t at_ms;
    const atomic_bool *is_cancelled; /* the closed flag of the object that was called; NULL for the closer itself */
} deadline_t;

void close_guard_init(close_guard_t *self, reactor_t *reactor, int64_t close_timeout_ms);
void close_guard_begin_closing(close_guard_t *self);
/* Refuse new calls, wake those that wait, and return once they have left. */
void close_guard_close(close_guard_t *self);

static inline bool close_guard_is_closing(const close_guard_t *self)
{
    return self->closing_since_ms != NEVER;
}

static inline void close_guard_enter(close_guard_t *self)
{
    self->calls++;
}

static inline void close_guard_leave(close_guard_t *self)
{
    self->calls--;
    if (close_guard_is_closing(self))
        condition_signal(&self->changed);
}

/* Wait with no deadline, for something that only this process's threads decide. */
static inline void close_guard_wait(close_guard_t *self)
{
    reactor_wait(self->reactor, &self->changed, NULL, NEVER);
}

deadline_t deadline_after(close_guard_t *guard, int64_t timeout_ms);
/* The same patience, lasting at least until `deadline_ms`. */
deadline_t deadline_at_least(deadline_t self, int64_t deadline_ms);
/* While the owner is closing, no wait lasts longer than close_timeout. */
int64_t deadline_effective_ms(const deadline_t *self);
/* As reactor_wait. */
bool deadline_wait(const deadline_t *self, reactor_socket_t *socket);

static inline bool deadline_is_cancelled(const deadline_t *self)
{
    return self->is_cancelled && *self->is_cancelled;
}

#define error_closed_while_waiting() error_set(ZJMS_ECLOSED, "it was closed while this call waited")

#endif
