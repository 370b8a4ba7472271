/* The public calls that commit, roll back and identify a session's local transaction. */
#include "client/api/session.h"
#include "client/receive/background_request.h"
#include "client/util/argument.h"

static zjms_err_t check_local(const zjms_session_t *self)
{
    if (self->xa)
        return error_set(ZJMS_ETXINPROGRESS, "an XA session's transactions are decided by its transaction manager");
    if (self->mode != ZJMS_SESSION_TRANSACTED)
        return error_set(ZJMS_ESTATE, "the session is not transacted: open it with ZJMS_SESSION_TRANSACTED");
    return ZJMS_OK;
}

zjms_err_t zjms_session_commit_async(zjms_session_t *self, zjms_done_t done, void *user)
{
    zjms_err_t err = session_enter(self);
    if (err != ZJMS_OK)
        return err;
    err = check_local(self);
    if (err == ZJMS_OK)
        err = transaction_commit_async(&self->transaction, done, user);
    return session_leave(self, err);
}

zjms_err_t zjms_session_commit(zjms_session_t *self)
{
    zjms_err_t err = session_enter(self);
    if (err != ZJMS_OK)
        return err;
    err = check_local(self);
    return session_leave(self, err != ZJMS_OK ? err : transaction_commit(&self->transaction));
}

static zjms_err_t roll_back(zjms_session_t *self, int64_t delay_ms)
{
    zjms_err_t err = session_enter(self);
    if (err != ZJMS_OK)
        return err;
    deadline_t deadline = session_deadline(self);
    err = check_local(self);
    if (err == ZJMS_OK)
        err = transaction_await_callbacks(&self->transaction, &deadline);
    if (err == ZJMS_OK) {
        transaction_roll_back(&self->transaction, delay_ms);
        background_requests_await(&self->receiver, &deadline);
    }
    return session_leave(self, err);
}

zjms_err_t zjms_session_rollback(zjms_session_t *self)
{
    return roll_back(self, DEFAULT_DELAY);
}

zjms_err_t zjms_session_rollback_after(zjms_session_t *self, int64_t delay_ms)
{
    zjms_err_t err = argument_check_delay(delay_ms);
    return err != ZJMS_OK ? err : roll_back(self, delay_ms);
}

zjms_err_t zjms_session_transaction_id(zjms_session_t *self, const char **transaction_id_p)
{
    if (!transaction_id_p)
        return argument_missing("the place for the result");
    *transaction_id_p = NULL;
    zjms_err_t err = session_enter(self);
    if (err != ZJMS_OK)
        return err;
    err = check_local(self);
    if (err == ZJMS_OK)
        err = transaction_fetch_id(&self->transaction);
    if (err == ZJMS_OK)
        *transaction_id_p = self->transaction.id;
    return session_leave(self, err);
}
