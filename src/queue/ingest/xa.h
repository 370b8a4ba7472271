/*
 * Handles XA branches. A session's sends join its branch at once, and the messages that it received join when the
 * association ends. Preparing puts the sends in a staging area and the rest in a record. A restart before that rolls
 * the branch back.
 */
#ifndef QUEUE_INGEST_XA_H
#define QUEUE_INGEST_XA_H

#include "queue/ingest/transaction.h"

/* The transaction's session went away in the middle of its work, so its branch, if any, can only roll back. */
void xa_abandon(engine_transaction_t *transaction);
work_t *xa_work(struct branch *self);
zjms_err_t xa_restore(engine_t *engine, slice_t value);
void xa_destroy_all(engine_t *engine);

/* These serve administrators. A branch's name is FORMAT:HEX:HEX. */
void xa_list(engine_t *engine, reply_address_t reply_to);
zjms_err_t xa_force(engine_t *engine, slice_t name, bool should_commit);
zjms_err_t xa_forget(engine_t *engine, slice_t name);
size_t xa_count_prepared(engine_t *engine);
/* Count the branches that are open or prepared. */
size_t xa_count_undecided(const engine_t *engine);

handler_fn handle_xa;

#endif
