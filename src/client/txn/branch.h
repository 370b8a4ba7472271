/*
 * The part of an XA branch that the dispatcher does not hold: its messages to and from live topics. They stay with the
 * connection that did the work, and any session of the same process and home can commit them or roll them back.
 */
#ifndef CLIENT_TXN_BRANCH_H
#define CLIENT_TXN_BRANCH_H

#include "client/txn/transaction.h"
#include "client/util/xid.h"

/* The branches in which one connection has live work. */
typedef struct {
    receivers_t *receivers;
    list_t list;
} branches_t;

void branches_init(branches_t *branches, receivers_t *receivers);

/* These three need the mutex. The first moves a transaction's live work to the branch `xid`. */
zjms_err_t branch_collect(branches_t *branches, transaction_t *transaction, const zjms_xid_t *xid);
bool branch_has_work(branches_t *branches, const zjms_xid_t *xid);
void branches_close(branches_t *branches);

/* Commit or roll back the branch's live work in each connection to that dispatcher. No mutex may be held. */
void branches_decide(const scope_t *decider, const zjms_xid_t *xid, bool is_committed);

#endif
