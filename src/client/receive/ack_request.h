/*
 * A settlement: an acknowledgement or rejection on its way to the dispatcher. It stays so even if nobody waits for it
 * any longer, or else the dispatcher would go on holding what the session has let go of. All of this needs the mutex.
 */
#ifndef CLIENT_RECEIVE_ACK_REQUEST_H
#define CLIENT_RECEIVE_ACK_REQUEST_H

#include "client/receive/receiver.h"

/* The caller packs the fields. NULL without memory. */
request_t *ack_request_new(session_receiver_t *receiver, verb_t verb, uint32_t field_count, on_loss_t on_loss);
/* Accepts NULL. A failure frees it. */
zjms_err_t ack_request_send(request_t *self);
/* Wait for the answer, and let go of it. */
zjms_err_t ack_request_finish(request_t *self, const deadline_t *deadline);

#endif
