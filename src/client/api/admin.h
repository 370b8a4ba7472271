/* Sends administrative requests to the dispatcher, for the directory class and zjms-admin. */
#ifndef CLIENT_API_ADMIN_H
#define CLIENT_API_ADMIN_H

#include <zjms/error.h>

#include "base/buffer.h"
#include "registry/record.h"

/*
 * Send VERB_ADMIN and wait for the reply. `arguments` is a packed map, or empty. The reply's packed array of rows is
 * validated and appended to `rows`, unless that is NULL. Fails with ZJMS_ENODISPATCHER when no dispatcher answers
 * within connect_timeout, and with ZJMS_EINDOUBT when it went away before it replied.
 */
zjms_err_t admin_request(zjms_connection_t *connection, const char *action, slice_t arguments, buffer_t *rows);
/* For a caller that will not wait for one to start: ZJMS_ENODISPATCHER if the home has no active dispatcher. */
zjms_err_t admin_check_dispatcher(zjms_connection_t *connection);
/*
 * Visit the records that a network connection's dispatcher lets its user see: all, or the one with `key`. Each value is
 * followed by what VERB_RECORDS adds for that kind.
 */
zjms_err_t admin_each_record(zjms_connection_t *connection, registry_kind_t kind, slice_t key, record_visit_fn *visit,
                             void *user);

#endif
