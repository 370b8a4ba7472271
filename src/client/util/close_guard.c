#include "client/util/close_guard.h"

#include "base/numbers.h"

void close_guard_init(close_guard_t *self, reactor_t *reactor, int64_t close_timeout_ms)
{
    *self = (close_guard_t){.reactor = reactor, .close_timeout_ms = close_timeout_ms, .closing_since_ms = NEVER};
}

void close_guard_begin_closing(close_guard_t *self)
{
    if (close_guard_is_closing(self))
        return;
    self->closing_since_ms = clock_boot_ms();
    condition_signal(&self->changed);
}

void close_guard_close(close_guard_t *self)
{
    close_guard_begin_closing(self);
    self->is_closed = true;
    condition_signal(&self->changed);
    while (self->calls > 0)
        close_guard_wait(self);
}

deadline_t deadline_after(close_guard_t *guard, int64_t timeout_ms)
{
    int64_t now_ms = clock_boot_ms();
    return (deadline_t){guard, now_ms, time_after(now_ms, timeout_ms), &guard->is_closed};
}

deadline_t deadline_at_least(deadline_t self, int64_t deadline_ms)
{
    self.at_ms = MAX(self.at_ms, deadline_ms);
    return self;
}

int64_t deadline_effective_ms(const deadline_t *self)
{
    const close_guard_t *guard = self->guard;
    if (!close_guard_is_closing(guard))
        return self->at_ms;
    return MIN(self->at_ms, time_after(MAX(self->started_ms, guard->closing_since_ms), guard->close_timeout_ms));
}

bool deadline_wait(const deadline_t *self, reactor_socket_t *socket)
{
    return reactor_wait(self->guard->reactor, &self->guard->changed, socket, deadline_effective_ms(self));
}
