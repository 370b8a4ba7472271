/* A connection's own temporary destinations. All of this needs the mutex. */
#ifndef CLIENT_API_TEMPORARY_H
#define CLIENT_API_TEMPORARY_H

#include "client/api/connection.h"

/* ZJMS_EDESTINATION for a temporary destination that is another connection's, or is deleted. Others pass. */
zjms_err_t temporaries_check_consumable(zjms_connection_t *connection, slice_t destination);
/* Tell a new dispatcher of the temporary queues. */
void temporaries_resume(zjms_connection_t *connection);
void temporaries_close(zjms_connection_t *connection, const deadline_t *deadline);

#endif
