/* The temporary queues and topics that a connection owns. Call these with the mutex held. */
#ifndef CLIENT_API_TEMPORARY_H
#define CLIENT_API_TEMPORARY_H

#include "client/api/connection.h"

/* Fail with ZJMS_EDESTINATION for a temporary destination that is deleted or belongs to another connection. */
zjms_err_t temporaries_check_consumable(zjms_connection_t *connection, slice_t destination);
/* Create the temporary queues again at a restarted dispatcher. */
void temporaries_resume(zjms_connection_t *connection);
void temporaries_close(zjms_connection_t *connection, const deadline_t *deadline);

#endif
