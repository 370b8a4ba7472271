#include "client/rpc/scope.h"

#include "base/name.h"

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

zjms_err_t scope_check_not_left_behind(const scope_t *self, slice_t destination)
{
    uid128_t host, owner;
    if (scope_is_network(self) && name_parse_temporary(destination, &host, &owner) && !uid_equals(host, self->rpc.host))
        return error_set(ZJMS_EDESTINATION,
                         "the temporary destination ended when the connection moved to another host");
    return ZJMS_OK;
}
