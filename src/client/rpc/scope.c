#include "client/rpc/scope.h"

#include "base/config/foreign.h"
#include "base/name.h"
#include "registry/names.h"

_Thread_local bool thread_is_in_library;

deadline_t scope_request_deadline(const scope_t *self, close_guard_t *guard)
{
    deadline_t deadline = deadline_after(guard, self->settings->send_timeout_ms);
    return deadline_at_least(deadline, deadline.started_ms + REPLY_GRACE_MS);
}

zjms_err_t scope_check_topic(const scope_t *self, slice_t destination)
{
    if (!name_is_topic(destination) || name_is_temporary(destination))
        return ZJMS_OK;
    policy_t policy = settings_policy(self->settings, destination);
    if (!policy.literal_names && foreign_meaning(destination) && !topic_exists(self->home, destination))
        return foreign_check(destination);
    if (policy.auto_create || name_has_wildcards(destination))
        return ZJMS_OK;
    return topic_check_declared(self->home, destination);
}
