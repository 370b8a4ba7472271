/* The administrator's requests to the dispatcher, for the directory class and zjms-admin. */
#ifndef CLIENT_API_ADMIN_H
#define CLIENT_API_ADMIN_H

#include <zjms/error.h>

#include "base/buffer.h"

/*
 * Send VERB_ADMIN and wait for its answer. `arguments` is a packed map, or absent for none. The packed array of rows,
 * which the scanner has checked, is appended to `rows` unless that is NULL. Gives ZJMS_ENODISPATCHER when none runs,
 * and ZJMS_EINDOUBT when it went away before it answered.
 */
zjms_err_t admin_request(zjms_connection_t *connection, const char *action, slice_t arguments, buffer_t *rows);

#endif
