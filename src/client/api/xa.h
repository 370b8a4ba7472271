/* A session's XA resource, which sends the transaction manager's steps to the dispatcher. */
#ifndef CLIENT_API_XA_H
#define CLIENT_API_XA_H

#include <zjms/xa.h>

#include "client/api/session.h"

/* Returns NULL when memory runs out. */
zjms_xa_t *xa_new(zjms_session_t *session);
void xa_destroy(zjms_xa_t **self_p);
/* End a closing session's work on its branch. The transaction manager still decides the outcome. Needs the mutex. */
void xa_leave_branch(zjms_xa_t *self, const deadline_t *deadline);

#endif
