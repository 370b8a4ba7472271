/* Implements --request: keeps some requests in flight, and prints their replies in the order of the requests. */
#ifndef SEND_REQUESTER_H
#define SEND_REQUESTER_H

#include "send/options.h"

typedef struct requester requester_t;

zjms_err_t requester_new(const send_options_t *options, zjms_session_t *session, const zjms_destination_t *service,
                         requester_t **self_p);
void requester_destroy(requester_t **self_p);
zjms_producer_t *requester_producer(requester_t *self);

/* Waits until there is room for the request. Once an earlier one has failed, it sends nothing. */
zjms_err_t requester_send(requester_t *self, zjms_message_t *message, bool *was_sent);
/* Whether a request in flight has failed, which requester_finish will report. */
bool requester_has_failed(requester_t *self);
/* Wait for the requests in flight, and give the first failure among them. */
zjms_err_t requester_finish(requester_t *self);
/* End the requests in flight, from any thread. */
void requester_close(requester_t *self);

#endif
