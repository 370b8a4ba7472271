/* What a session knows of its XA resource. */
#ifndef CLIENT_API_XA_H
#define CLIENT_API_XA_H

#include <zjms/xa.h>

#include "client/api/session.h"

/* NULL without memory. */
zjms_xa_t *xa_new(zjms_session_t *session);
void xa_destroy(zjms_xa_t **self_p);
/* End the closing session's work on its branch, and leave the outcome to the manager. Needs the mutex. */
void xa_leave_branch(zjms_xa_t *self, const deadline_t *deadline);

#endif
