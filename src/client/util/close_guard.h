/*
 * A close guard counts the calls in progress on a connection or session, so that closing can wake them and wait until
 * they have left. A deadline is one call's time limit, which closing shortens. Call everything here with the mutex
 * held.
 */
#ifndef CLIENT_UTIL_CLOSE_GUARD_H
#define CLIENT_UTIL_CLOSE_GUARD_H

#include <stdatomic.h>

#include "link/io/reactor.h"

/* A running dispatcher always gets this long to reply, however short the caller's timeout is. */
enum { REPLY_GRACE_MS = 1000 };

typedef struct {
    reactor_t *reactor;
    condition_t changed; /* signalled on any event that one of the calls may be waiting for */
    int64_t close_timeout_ms;
    int64_t closing_since_ms; /* or NEVER */
    unsigned calls;           /* the calls in progress; the owner's resources are freed only after them */
    atomic_bool is_closed;    /* new calls are refused; may be read without the mutex */
    bool is_finished;         /* closing has finished */
} close_guard_t;

/* The time limit of one call. */
typedef struct {
    close_guard_t *guard;
    int64_t started_ms;
    int64_t at_ms;
    const atomic_bool *is_cancelled; /* the closed flag of the called object; NULL for the close call itself */
} deadline_t;

void close_guard_init(close_guard_t *self, reactor_t *reactor, int64_t close_timeout_ms);
void close_guard_begin_closing(close_guard_t *self);
/* Refuse new calls, wake the waiting ones, and return once all have left. */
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

/* Wait with no time limit. Use it only for events that depend on this process's threads alone. */
static inline void close_guard_wait(close_guard_t *self)
{
    reactor_wait(self->reactor, &self->changed, NULL, NEVER);
}

deadline_t deadline_after(close_guard_t *guard, int64_t timeout_ms);
/* Return the deadline, extended to `deadline_ms` if that is later. */
deadline_t deadline_at_least(deadline_t self, int64_t deadline_ms);
/* The time at which to stop waiting. While the owner is closing, no wait lasts longer than close_timeout. */
int64_t deadline_effective_ms(const deadline_t *self);
/* Wait for the guard's condition as reactor_wait does. Returns false once the deadline has passed. */
bool deadline_wait(const deadline_t *self, reactor_socket_t *socket);

static inline bool deadline_is_cancelled(const deadline_t *self)
{
    return self->is_cancelled && *self->is_cancelled;
}

#define error_closed_while_waiting() \
    error_set(ZJMS_ECLOSED, "the connection, session or producer was closed while this call waited")

#endif
