#include "client/txn/branch.h"

#include <stdlib.h>

#include "client/api/process.h"
#include "client/receive/settle.h"

typedef struct {
    list_t link;
    zjms_xid_t xid;
    transaction_buffer_t live_buffer;
} branch_t;

typedef struct {
    const home_t *home;
    const zjms_xid_t *xid;
    bool is_committed;
} decision_t;

static branch_t *find(zjms_connection_t *connection, const zjms_xid_t *xid)
{
    LIST_EACH (branch_t, branch, &connection->branches, link) {
        if (zjms_xid_equals(&branch->xid, xid))
            return branch;
    }
    return NULL;
}

static void branch_free(branch_t *self)
{
    list_remove(&self->link);
    transaction_buffer_discard(&self->live_buffer);
    free(self);
}

zjms_err_t branch_collect(zjms_session_t *session, const zjms_xid_t *xid)
{
    zjms_connection_t *connection = session->connection;
    branch_t *found = find(connection, xid);
    branch_t *self = found ? found : calloc(1, sizeof *self);
    if (!self)
        return error_no_memory();
    self->xid = *xid;
    list_append(&connection->branches, &self->link);
    zjms_err_t err = transaction_buffer_move(&self->live_buffer, &session->transaction.live_buffer);
    bool has_received = err == ZJMS_OK && settle_assign_live(session, self);
    if (!found && !has_received && transaction_buffer_is_empty(&self->live_buffer))
        branch_free(self);
    return err;
}

bool branch_has_work(zjms_connection_t *connection, const zjms_xid_t *xid)
{
    return find(connection, xid) != NULL;
}

void branches_close(zjms_connection_t *connection)
{
    LIST_EACH (branch_t, branch, &connection->branches, link)
        branch_free(branch);
}

static void conclude(zjms_connection_t *connection, branch_t *self, bool is_committed)
{
    list_remove(&self->link);
    LIST_EACH (zjms_session_t, session, &connection->sessions, link) {
        if (is_committed)
            settle_acknowledge_live(session, self);
        else
            settle_release_live(session, self, DEFAULT_DELAY);
    }
    deadline_t deadline = deadline_after(&connection->guard, connection->settings->send_timeout_ms);
    zjms_err_t err = is_committed ? transaction_buffer_publish(&self->live_buffer, &deadline) : ZJMS_OK;
    if (err != ZJMS_OK)
        connection_report(connection, err);
    branch_free(self);
}

static void bring_decision(zjms_connection_t *connection, void *user)
{
    const decision_t *decision = user;
    branch_t *self = find(connection, decision->xid);
    if (self && strcmp(connection->home->path, decision->home->path) == 0)
        conclude(connection, self, decision->is_committed);
}

void branches_decide(const home_t *home, const zjms_xid_t *xid, bool is_committed)
{
    process_each(bring_decision, &(decision_t){home, xid, is_committed});
}
