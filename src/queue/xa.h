/*
 * XA branches. A session's work joins its branch when the association ends. Preparing stores the branch whole, sends
 * and all, in one record; until then a restart rolls it back.
 */
#ifndef QUEUE_XA_H
#define QUEUE_XA_H

#include "queue/transaction.h"

/* Its session is gone in mid-work, so its branch, if it has one, can only roll back. */
void xa_abandon(transaction_t *transaction);
zjms_err_t xa_restore(engine_t *engine, slice_t value);
void xa_destroy_all(engine_t *engine);

/* For administrators. A branch's name is FORMAT:HEX:HEX. */
void xa_list(engine_t *engine, asker_t asker);
zjms_err_t xa_force(engine_t *engine, slice_t name, bool should_commit);
size_t xa_count_prepared(engine_t *engine);

handler_fn handle_xa;

#endif
