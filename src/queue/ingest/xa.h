/*
 * XA branches. A session's sends join its branch at once, and what it took when the association ends. Preparing stores
 * the sends in a spool and the rest in a record; until then a restart rolls the branch back.
 */
#ifndef QUEUE_INGEST_XA_H
#define QUEUE_INGEST_XA_H

#include "queue/ingest/transaction.h"

/* Its session is gone in mid-work, so its branch, if it has one, can only roll back. */
void xa_abandon(engine_transaction_t *transaction);
work_t *xa_work(struct branch *self);
zjms_err_t xa_restore(engine_t *engine, slice_t value);
void xa_destroy_all(engine_t *engine);

/* For administrators. A branch's name is FORMAT:HEX:HEX. */
void xa_list(engine_t *engine, reply_address_t reply_to);
zjms_err_t xa_force(engine_t *engine, slice_t name, bool should_commit);
zjms_err_t xa_forget(engine_t *engine, slice_t name);
size_t xa_count_prepared(engine_t *engine);
/* Those that are open or prepared. */
size_t xa_count_undecided(const engine_t *engine);

handler_fn handle_xa;

#endif
