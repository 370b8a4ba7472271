#include "client/api/xa.h"

#include <stdlib.h>

#include "base/pack.h"
#include "client/receive/settle.h"
#include "client/txn/branch.h"
#include "client/txn/transaction.h"
#include "client/util/argument.h"

struct zjms_xa {
    zjms_session_t *session;
    zjms_xid_t current; /* while the session is in a branch */
    buffer_t suspended; /* of zjms_xid_t */
    int64_t timeout_ms;
    zjms_xid_t *recovered;
    const zjms_xid_t **recovered_list;
};

zjms_xa_t *xa_new(zjms_session_t *session)
{
    zjms_xa_t *self = calloc(1, sizeof *self);
    if (self)
        self->session = session;
    return self;
}

static void forget_recovered(zjms_xa_t *self)
{
    free(self->recovered);
    free((void *)self->recovered_list);
    self->recovered = NULL;
    self->recovered_list = NULL;
}

void xa_destroy(zjms_xa_t **self_p)
{
    if (!*self_p)
        return;
    forget_recovered(*self_p);
    buffer_free(&(*self_p)->suspended);
    free(*self_p);
    *self_p = NULL;
}

zjms_err_t zjms_session_get_xa(zjms_session_t *self, zjms_xa_t **xa_p)
{
    if (!xa_p)
        return argument_missing("the place for the result");
    *xa_p = NULL;
    zjms_err_t err = session_check(self);
    if (err != ZJMS_OK)
        return err;
    *xa_p = self->xa;
    return self->xa ? ZJMS_OK : error_set(ZJMS_ESTATE, "this is not an XA session: open one with zjms_session_new_xa");
}

static zjms_err_t xa_check(const zjms_xa_t *self, const zjms_xid_t *xid)
{
    return self && xid ? session_check(self->session) : error_set(ZJMS_EINVAL, "the XA resource or the xid is NULL");
}

static void begin_step(request_t *request, zjms_xa_t *self, xa_step_t step, const zjms_xid_t *xid, uint64_t transaction)
{
    bool is_end = step == XA_STEP_END || step == XA_STEP_FAIL;
    rpc_channel_t *rpc = &self->session->scope->rpc;
    uint64_t floor = rpc_oldest_request(rpc);
    buffer_t *out = request_begin(request, rpc, VERB_XA, 8, is_end ? ON_LOSS_FAIL : ON_LOSS_RESEND);
    pack_uint(out, step);
    xid_pack(out, xid);
    pack_uint(out, transaction);
    if (is_end)
        queue_sources_pack_unacked(&self->session->receiver, out);
    else
        pack_array(out, 0);
    pack_int(out, self->timeout_ms);
    pack_uint(out, floor);
    pack_bool(out, is_end && branch_has_work(&self->session->connection->branches, xid));
    pack_bool(out, true); /* this client understands heuristic outcomes */
}

static bool take_suspended(zjms_xa_t *self, const zjms_xid_t *xid)
{
    zjms_xid_t *xids = (zjms_xid_t *)(void *)self->suspended.data;
    size_t count = self->suspended.size / sizeof *xids;
    for (size_t i = 0; i < count; i++) {
        if (zjms_xid_equals(&xids[i], xid)) {
            xids[i] = xids[count - 1];
            self->suspended.size -= sizeof *xids;
            return true;
        }
    }
    return false;
}

static zjms_err_t start(zjms_xa_t *self, const zjms_xid_t *xid, xa_step_t step)
{
    zjms_session_t *session = self->session;
    if (session->is_in_branch)
        return error_set(ZJMS_ESTATE, "the session is working on a branch: end or suspend that first");
    uint64_t transaction = ++session->scope->last_number;
    request_t request;
    begin_step(&request, self, step, xid, transaction);
    zjms_err_t err = request_call(&request, &session->guard);
    request_end(&request);
    if (err != ZJMS_OK)
        return err;
    take_suspended(self, xid);
    self->current = *xid;
    session->is_in_branch = true;
    session->transaction.number = transaction;
    session->transaction.is_rollback_only = !request_answer_stands(&request);
    return ZJMS_OK;
}

zjms_err_t zjms_xa_start(zjms_xa_t *self, const zjms_xid_t *xid, zjms_xa_flag_t flag)
{
    zjms_err_t err = xa_check(self, xid);
    if (err == ZJMS_OK && flag != ZJMS_XA_NO_FLAGS && flag != ZJMS_XA_JOIN && flag != ZJMS_XA_RESUME)
        err = error_set(ZJMS_EINVAL, "start a branch with ZJMS_XA_NO_FLAGS, ZJMS_XA_JOIN or ZJMS_XA_RESUME");
    if (err == ZJMS_OK)
        err = session_enter(self->session);
    if (err != ZJMS_OK)
        return err;
    return session_leave(self->session, start(self, xid, flag == ZJMS_XA_NO_FLAGS ? XA_STEP_START : XA_STEP_JOIN));
}

static zjms_err_t end_current(zjms_xa_t *self, bool has_failed, const deadline_t *deadline)
{
    zjms_session_t *session = self->session;
    session->is_in_branch = false;
    if (session->transaction.is_rollback_only) {
        transaction_roll_back(&session->transaction, DEFAULT_DELAY);
        return error_transaction_lost();
    }
    zjms_err_t local_err = branch_collect(&session->connection->branches, &session->transaction, &self->current);
    request_t request;
    begin_step(&request, self, has_failed || local_err != ZJMS_OK ? XA_STEP_FAIL : XA_STEP_END, &self->current,
               session->transaction.number);
    zjms_err_t err = request_send(&request);
    if (err != ZJMS_OK) {
        transaction_roll_back(&session->transaction, DEFAULT_DELAY);
    } else {
        settle_release_live(&session->receiver, NULL, DEFAULT_DELAY); /* any that could not join the branch */
        queue_sources_mark_settled(&session->receiver);
        transaction_reset(&session->transaction);
        err = request_await(&request, deadline);
    }
    request_end(&request);
    if (request.is_lost)
        return error_transaction_lost();
    return err != ZJMS_OK || local_err == ZJMS_OK
               ? err
               : error_set(ZJMS_EROLLEDBACK, "the branch was rolled back, because its live messages could not be kept");
}

void xa_leave_branch(zjms_xa_t *self, const deadline_t *deadline)
{
    end_current(self, false, deadline);
}

static zjms_err_t end(zjms_xa_t *self, const zjms_xid_t *xid, zjms_xa_flag_t flag)
{
    zjms_session_t *session = self->session;
    deadline_t deadline = session_deadline(session);
    zjms_err_t err = transaction_await_callbacks(&session->transaction, &deadline);
    if (err != ZJMS_OK)
        return err;
    if (!session->is_in_branch || !zjms_xid_equals(&self->current, xid)) {
        bool needs_session = flag == ZJMS_XA_FAIL && session->is_in_branch;
        if (flag == ZJMS_XA_SUSPEND || needs_session || !take_suspended(self, xid))
            return error_set(ZJMS_ESTATE, "the session is not working on that branch");
        /*
         * The dispatcher treats a suspended branch as ended, so only a failure needs to be sent, after joining again.
         */
        err = flag == ZJMS_XA_FAIL ? start(self, xid, XA_STEP_JOIN) : ZJMS_OK;
        if (err != ZJMS_OK || flag != ZJMS_XA_FAIL)
            return err;
    }
    if (flag == ZJMS_XA_SUSPEND && !buffer_reserve(&self->suspended, sizeof *xid))
        return error_no_memory();
    err = end_current(self, flag == ZJMS_XA_FAIL, &deadline);
    if (err == ZJMS_OK && flag == ZJMS_XA_SUSPEND)
        buffer_append(&self->suspended, xid, sizeof *xid);
    return err;
}

zjms_err_t zjms_xa_end(zjms_xa_t *self, const zjms_xid_t *xid, zjms_xa_flag_t flag)
{
    zjms_err_t err = xa_check(self, xid);
    if (err == ZJMS_OK && flag != ZJMS_XA_SUCCESS && flag != ZJMS_XA_SUSPEND && flag != ZJMS_XA_FAIL)
        err = error_set(ZJMS_EINVAL, "end a branch with ZJMS_XA_SUCCESS, ZJMS_XA_SUSPEND or ZJMS_XA_FAIL");
    if (err == ZJMS_OK)
        err = session_enter(self->session);
    if (err != ZJMS_OK)
        return err;
    err = session_leave(self->session, end(self, xid, flag));
    if (err == ZJMS_EROLLEDBACK)
        branches_decide(self->session->scope, xid, false);
    return err;
}

/* A resent step found no branch: either its first attempt finished the branch, or the restart did. */
static zjms_err_t explain_vanished(xa_step_t step)
{
    if (step == XA_STEP_PREPARE)
        return error_transaction_lost();
    if (step == XA_STEP_COMMIT_ONE_PHASE)
        return error_set(ZJMS_EINDOUBT, "the dispatcher restarted during the commit, and no longer knows the branch");
    return ZJMS_OK;
}

/*
 * Apply a step's result to the branch's live messages. A two-phase commit in doubt counts as committed, because the
 * manager's decision stands and its retry may find no branch.
 */
static void decide_live_work(const scope_t *scope, const zjms_xid_t *xid, xa_step_t step, zjms_err_t err)
{
    bool is_commit = step == XA_STEP_COMMIT || step == XA_STEP_COMMIT_ONE_PHASE;
    if ((is_commit && err == ZJMS_OK) || (step == XA_STEP_COMMIT && err == ZJMS_EINDOUBT) || err == ZJMS_EHEURCOM)
        branches_decide(scope, xid, true);
    else if (err == ZJMS_EROLLEDBACK || err == ZJMS_EHEURRB || (err == ZJMS_ENOTFOUND && step != XA_STEP_FORGET) ||
             (err == ZJMS_OK && step == XA_STEP_ROLLBACK))
        branches_decide(scope, xid, false);
}

static zjms_err_t decide(zjms_xa_t *self, xa_step_t step, const zjms_xid_t *xid, bool *is_read_only_p)
{
    zjms_err_t err = xa_check(self, xid);
    if (err == ZJMS_OK)
        err = session_enter(self->session);
    if (err != ZJMS_OK)
        return err;
    zjms_session_t *session = self->session;
    request_t request;
    begin_step(&request, self, step, xid, 0);
    err = request_call(&request, &session->guard);
    if (err == ZJMS_ENOTFOUND && request.attempts > 1)
        err = explain_vanished(step);
    else if (err == ZJMS_OK && is_read_only_p)
        *is_read_only_p = scan_bool(&request.results);
    request_end(&request);
    if (err == ZJMS_OK)
        take_suspended(self, xid);
    session_leave(session, err);
    failure_t outcome;
    error_save(&outcome, err);
    decide_live_work(session->scope, xid, step, err);
    return error_restore(&outcome);
}

zjms_err_t zjms_xa_prepare(zjms_xa_t *self, const zjms_xid_t *xid, bool *read_only_p)
{
    if (read_only_p)
        *read_only_p = false;
    return decide(self, XA_STEP_PREPARE, xid, read_only_p);
}

zjms_err_t zjms_xa_commit(zjms_xa_t *self, const zjms_xid_t *xid, bool one_phase)
{
    return decide(self, one_phase ? XA_STEP_COMMIT_ONE_PHASE : XA_STEP_COMMIT, xid, NULL);
}

zjms_err_t zjms_xa_rollback(zjms_xa_t *self, const zjms_xid_t *xid)
{
    return decide(self, XA_STEP_ROLLBACK, xid, NULL);
}

zjms_err_t zjms_xa_forget(zjms_xa_t *self, const zjms_xid_t *xid)
{
    return decide(self, XA_STEP_FORGET, xid, NULL);
}

static zjms_err_t read_recovered(zjms_xa_t *self, request_t *answer, size_t *count_p)
{
    size_t count = scan_array(&answer->results);
    forget_recovered(self);
    self->recovered = calloc(count + 1, sizeof *self->recovered);
    self->recovered_list = (const zjms_xid_t **)calloc(count + 1, sizeof(void *));
    if (!self->recovered || !self->recovered_list)
        return error_no_memory();
    for (size_t i = 0; i < count; i++) {
        if (!xid_scan(&answer->results, &self->recovered[i]))
            scan_fail(&answer->results);
        self->recovered_list[i] = &self->recovered[i];
    }
    zjms_err_t err = request_check_results(answer);
    *count_p = err == ZJMS_OK ? count : 0;
    return err;
}

zjms_err_t zjms_xa_recover(zjms_xa_t *self, const zjms_xid_t *const **xids_p, size_t *count_p)
{
    if (!self || !xids_p || !count_p)
        return argument_missing("the XA resource or a place for the result");
    *xids_p = NULL;
    *count_p = 0;
    zjms_err_t err = session_enter(self->session);
    if (err != ZJMS_OK)
        return err;
    request_t request;
    begin_step(&request, self, XA_STEP_RECOVER, NULL, 0);
    err = request_ask(&request, &self->session->guard);
    if (err == ZJMS_OK)
        err = read_recovered(self, &request, count_p);
    if (err == ZJMS_OK)
        *xids_p = self->recovered_list;
    request_end(&request);
    return session_leave(self->session, err);
}

zjms_err_t zjms_xa_set_timeout(zjms_xa_t *self, int64_t timeout_ms)
{
    zjms_err_t err = self ? session_check(self->session) : argument_missing("the XA resource");
    if (err == ZJMS_OK)
        err = argument_check_timeout("timeout", timeout_ms);
    if (err == ZJMS_OK)
        self->timeout_ms = timeout_ms;
    return err;
}

zjms_err_t zjms_xa_get_timeout(zjms_xa_t *self, int64_t *timeout_ms_p)
{
    if (!self || !timeout_ms_p)
        return argument_missing("the XA resource or the place for the result");
    zjms_err_t err = session_check(self->session);
    if (err == ZJMS_OK)
        *timeout_ms_p = self->timeout_ms;
    return err;
}

bool zjms_xa_is_same_manager(const zjms_xa_t *self, const zjms_xa_t *other)
{
    return self && other && scope_shares_dispatcher(self->session->scope, other->session->scope);
}
