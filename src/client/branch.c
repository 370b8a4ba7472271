#include "client/branch.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "client/process.h"
#include "client/settle.h"

typedef struct {
    list_t link;
    zjms_xid_t xid;
    held_t held;
    bool is_alone;
} branch_t;

typedef struct {
    const home_t *home;
    const zjms_xid_t *xid;
    branch_action_t action;
    branch_presence_t presence;
} visit_t;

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
    held_discard(&self->held);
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
    zjms_err_t err = held_move(&self->held, &session->transaction.held);
    bool has_received = err == ZJMS_OK && settle_assign_taps(session, self);
    if (!found && !has_received && held_is_empty(&self->held))
        branch_free(self);
    return err;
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
            settle_acknowledge_taps(session, self);
        else
            settle_give_back_taps(session, self, USUAL_DELAY);
    }
    patience_t patience = patience_for(&connection->gate, connection->settings->send_timeout_ms);
    zjms_err_t err = is_committed ? held_publish(&self->held, &patience) : ZJMS_OK;
    if (err != ZJMS_OK)
        connection_report(connection, err);
    branch_free(self);
}

static void act(zjms_connection_t *connection, void *user)
{
    visit_t *visit = user;
    branch_t *self = strcmp(connection->home->path, visit->home->path) == 0 ? find(connection, visit->xid) : NULL;
    if (!self)
        return;
    visit->presence = MAX(visit->presence, self->is_alone ? BRANCH_ALONE : BRANCH_PRESENT);
    if (visit->action == BRANCH_KEEP_ALONE)
        self->is_alone = true;
    else if (visit->action != BRANCH_LOOK)
        conclude(connection, self, visit->action == BRANCH_COMMIT);
}

branch_presence_t branches_act(const home_t *home, const zjms_xid_t *xid, branch_action_t action)
{
    visit_t visit = {home, xid, action, BRANCH_ABSENT};
    process_each(act, &visit);
    return visit.presence;
}
