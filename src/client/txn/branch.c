#include "client/txn/branch.h"

#include <stdlib.h>

#include "client/receive/settle.h"

typedef struct {
    list_t link;       /* in its connection's list */
    list_t in_process; /* in `undecided` */
    branches_t *branches;
    zjms_xid_t xid;
    transaction_buffer_t live_buffer;
} branch_t;

/*
 * The branches of all connections, so that a decision locks only the connections that have work in it. `mutex` guards
 * the list, and no other mutex is taken while it is held. Branches inherited through fork stay here, untouched.
 */
static list_t undecided = {&undecided, &undecided};
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static fork_hook_t fork_hook = {.mutex = &mutex};

static void lock_undecided(void)
{
    fork_hook_add(&fork_hook);
    pthread_mutex_lock(&mutex);
}

void branches_init(branches_t *branches, receivers_t *receivers)
{
    branches->receivers = receivers;
    list_init(&branches->list);
}

static branch_t *find(branches_t *branches, const zjms_xid_t *xid)
{
    LIST_EACH (branch_t, branch, &branches->list, link) {
        if (zjms_xid_equals(&branch->xid, xid))
            return branch;
    }
    return NULL;
}

static void branch_unlink(branch_t *self)
{
    list_remove(&self->link);
    lock_undecided();
    list_remove(&self->in_process);
    pthread_mutex_unlock(&mutex);
}

static void branch_free(branch_t *self)
{
    transaction_buffer_discard(&self->live_buffer);
    free(self);
}

zjms_err_t branch_collect(branches_t *branches, transaction_t *transaction, const zjms_xid_t *xid)
{
    branch_t *found = find(branches, xid);
    branch_t *self = found ? found : calloc(1, sizeof *self);
    if (!self)
        return error_no_memory();
    zjms_err_t err = transaction_buffer_move(&self->live_buffer, &transaction->live_buffer);
    bool has_received = err == ZJMS_OK && settle_assign_live(transaction->receiver, self);
    if (found)
        return err;
    if (!has_received && transaction_buffer_is_empty(&self->live_buffer)) {
        branch_free(self);
        return err;
    }
    self->branches = branches;
    self->xid = *xid;
    list_append(&branches->list, &self->link);
    lock_undecided();
    list_append(&undecided, &self->in_process);
    pthread_mutex_unlock(&mutex);
    return err;
}

bool branch_has_work(branches_t *branches, const zjms_xid_t *xid)
{
    return find(branches, xid) != NULL;
}

void branches_close(branches_t *branches)
{
    LIST_EACH (branch_t, branch, &branches->list, link) {
        branch_unlink(branch);
        branch_free(branch);
    }
}

static void conclude(branch_t *self, bool is_committed)
{
    receivers_t *receivers = self->branches->receivers;
    scope_t *scope = receivers->scope;
    branch_unlink(self);
    LIST_EACH (session_receiver_t, receiver, &receivers->list, link) {
        if (is_committed)
            settle_acknowledge_live(receiver, self);
        else
            settle_release_live(receiver, self, DEFAULT_DELAY);
    }
    deadline_t deadline = deadline_after(&scope->guard, scope->settings->send_timeout_ms);
    zjms_err_t err = is_committed ? transaction_buffer_publish(&self->live_buffer, &deadline) : ZJMS_OK;
    if (err != ZJMS_OK)
        exceptions_report(scope, err);
    branch_free(self);
}

/* Take one matching branch off the list, and return its connection's branches with the scope retained. */
static branches_t *take_undecided(const scope_t *decider, const zjms_xid_t *xid)
{
    branches_t *found = NULL;
    lock_undecided();
    LIST_EACH (branch_t, branch, &undecided, in_process) {
        scope_t *scope = branch->branches->receivers->scope;
        if (scope_is_inherited(scope) || !zjms_xid_equals(&branch->xid, xid) ||
            !scope_shares_dispatcher(scope, decider))
            continue;
        list_remove(&branch->in_process);
        block_retain(&scope->life);
        found = branch->branches;
        break;
    }
    pthread_mutex_unlock(&mutex);
    return found;
}

void branches_decide(const scope_t *decider, const zjms_xid_t *xid, bool is_committed)
{
    for (branches_t *branches; (branches = take_undecided(decider, xid));) {
        scope_t *scope = branches->receivers->scope;
        scope_lock(scope);
        /* The connection may have closed, and freed the branch, before its mutex was taken. */
        branch_t *branch = scope->guard.is_closed ? NULL : find(branches, xid);
        if (branch) {
            close_guard_enter(&scope->guard);
            conclude(branch, is_committed);
            close_guard_leave(&scope->guard);
        }
        scope_unlock(scope);
        block_release(&scope->life);
    }
}
