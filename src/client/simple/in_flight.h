/*
 * A requestor's asynchronous requests, from their sending to their callback. A thread of their own receives the
 * replies, matches them by correlation id, ends the requests that time out, and runs the callbacks.
 */
#ifndef CLIENT_SIMPLE_IN_FLIGHT_H
#define CLIENT_SIMPLE_IN_FLIGHT_H

#include "client/util/send_options.h"

#include <zjms.h>

typedef struct in_flight in_flight_t;

/* Makes a reply destination and starts the thread. */
zjms_err_t in_flight_new(zjms_session_t *session, const zjms_destination_t *service, in_flight_t **self_p);
/* Once the session is closed, wait until every callback has run. Called from a callback, it returns at once. */
void in_flight_await_end(in_flight_t *self);
/* The session must be closed. Called from a callback, it finishes once the other callbacks have run. */
void in_flight_destroy(in_flight_t **self_p);
/* Whether the calling thread is the one that runs the callbacks. */
bool in_flight_is_calling_back(const in_flight_t *self);

/* One thread at a time. It adds a completion to `options`. There is one callback if it succeeds, and otherwise none. */
zjms_err_t in_flight_send(in_flight_t *self, zjms_producer_t *producer, zjms_message_t *message,
                          zjms_send_options_t options, int64_t timeout_ms, zjms_reply_t on_reply, void *user);

#endif
