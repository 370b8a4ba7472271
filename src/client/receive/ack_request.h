/*
 * An ack request carries an acknowledgement or a rejection to the dispatcher. It stays in flight even if its caller
 * stops waiting; otherwise the dispatcher would keep messages that the session has forgotten. Call these with the mutex
 * held.
 */
#ifndef CLIENT_RECEIVE_ACK_REQUEST_H
#define CLIENT_RECEIVE_ACK_REQUEST_H

#include "client/receive/receiver.h"

/* The caller packs the fields. Returns NULL when memory runs out. */
request_t *ack_request_new(session_receiver_t *receiver, verb_t verb, uint32_t field_count, on_loss_t on_loss);
/* Given NULL, it fails with ZJMS_ENOMEM. Any failure frees the request. */
zjms_err_t ack_request_send(request_t *self);
/* Wait for the reply. The caller may not use the request afterwards. */
zjms_err_t ack_request_finish(request_t *self, const deadline_t *deadline);

#endif
