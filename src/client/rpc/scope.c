#include "client/rpc/scope.h"

_Thread_local bool thread_is_in_library;

deadline_t scope_request_deadline(const scope_t *self, close_guard_t *guard)
{
    deadline_t deadline = deadline_after(guard, self->settings->send_timeout_ms);
    return deadline_at_least(deadline, deadline.started_ms + REPLY_GRACE_MS);
}

bool scope_shares_dispatcher(const scope_t *self, const scope_t *other)
{
    if (self->home && other->home)
        return strcmp(self->home->path, other->home->path) == 0;
    return uid_equals(self->transport->host(self), other->transport->host(other));
}
