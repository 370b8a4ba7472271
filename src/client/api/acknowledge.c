/* The public calls that acknowledge or recover all that a session has delivered. */
#include "client/api/session.h"
#include "client/receive/ack_request.h"
#include "client/receive/background_request.h"
#include "client/receive/settle.h"
#include "client/send/pending_send.h"
#include "client/util/argument.h"

static zjms_err_t recover(zjms_session_t *self, int64_t delay_ms)
{
    zjms_err_t err = session_enter(self);
    if (err != ZJMS_OK)
        return err;
    if (self->mode == ZJMS_SESSION_TRANSACTED)
        return session_leave(self, error_set(ZJMS_ESTATE, "a transacted session cannot recover: roll back instead"));
    settle_recover(&self->receiver, delay_ms);
    deadline_t deadline = session_deadline(self);
    background_requests_await(&self->receiver, &deadline);
    return session_leave(self, ZJMS_OK);
}

zjms_err_t zjms_session_recover(zjms_session_t *self)
{
    return recover(self, DEFAULT_DELAY);
}

zjms_err_t zjms_session_recover_after(zjms_session_t *self, int64_t delay_ms)
{
    zjms_err_t err = argument_check_delay(delay_ms);
    return err != ZJMS_OK ? err : recover(self, delay_ms);
}

zjms_err_t zjms_session_acknowledge(zjms_session_t *self)
{
    zjms_err_t err = session_enter(self);
    if (err != ZJMS_OK)
        return err;
    if (session_receiver_acknowledges_manually(&self->receiver))
        err = settle_acknowledge(&self->receiver);
    return session_leave(self, err);
}

zjms_err_t zjms_session_acknowledge_async(zjms_session_t *self, zjms_done_t done, void *user)
{
    zjms_err_t err = session_enter(self);
    if (err != ZJMS_OK)
        return err;
    request_t *request = NULL;
    err = pending_sends_reserve_call(&self->sender);
    if (err == ZJMS_OK && session_receiver_acknowledges_manually(&self->receiver))
        err = settle_begin_acknowledge(&self->receiver, &request);
    if (err == ZJMS_OK)
        pending_sends_add_call(&self->sender, (async_call_t){request, ack_request_finish, done, user});
    return session_leave(self, err);
}
