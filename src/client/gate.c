#include "client/gate.h"

#include "base/numbers.h"

void gate_init(gate_t *self, reactor_t *reactor, int64_t close_timeout_ms)
{
    *self = (gate_t){.reactor = reactor, .close_timeout_ms = close_timeout_ms, .closing_since_ms = NEVER};
}

void gate_begin_closing(gate_t *self)
{
    if (gate_is_closing(self))
        return;
    self->closing_since_ms = clock_boot_ms();
    condition_signal(&self->changed);
}

void gate_close(gate_t *self)
{
    gate_begin_closing(self);
    self->is_closed = true;
    condition_signal(&self->changed);
    while (self->calls > 0)
        gate_wait(self);
}

patience_t patience_for(gate_t *gate, int64_t timeout_ms)
{
    int64_t now_ms = clock_boot_ms();
    return (patience_t){gate, now_ms, time_after(now_ms, timeout_ms), &gate->is_closed};
}

patience_t patience_at_least(patience_t self, int64_t deadline_ms)
{
    self.deadline_ms = MAX(self.deadline_ms, deadline_ms);
    return self;
}

int64_t patience_deadline(const patience_t *self)
{
    const gate_t *gate = self->gate;
    if (!gate_is_closing(gate))
        return self->deadline_ms;
    return MIN(self->deadline_ms, time_after(MAX(self->started_ms, gate->closing_since_ms), gate->close_timeout_ms));
}

bool patience_wait(const patience_t *self, reactor_socket_t *socket)
{
    return reactor_wait(self->gate->reactor, &self->gate->changed, socket, patience_deadline(self));
}
