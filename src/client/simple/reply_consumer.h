/* The temporary destination that a service's replies come to, with its consumer, and the errors that name the service.
 */
#ifndef CLIENT_SIMPLE_REPLY_CONSUMER_H
#define CLIENT_SIMPLE_REPLY_CONSUMER_H

#include <zjms.h>

/* Set the first two members, which must outlive it, and zero the rest. */
typedef struct {
    zjms_session_t *session;
    const zjms_destination_t *service;
    zjms_destination_t *reply_to;
    zjms_consumer_t *consumer;
} reply_consumer_t;

/* Whether it is open, but its destination has ended, as it does when the connection moves to another host. */
bool reply_consumer_has_ended(const reply_consumer_t *self);
/* Does nothing when it is open, unless it has ended. */
zjms_err_t reply_consumer_open(reply_consumer_t *self);
/* Deletes the destination, so that no late reply can arrive. It keeps this thread's last failure. */
void reply_consumer_close(reply_consumer_t *self);

/* Each records a failure in terms of the service, since the caller knows nothing of the temporary destination. */
zjms_err_t reply_consumer_explain_timeout(const reply_consumer_t *self, int64_t timeout_ms);
zjms_err_t reply_consumer_explain_receive(const reply_consumer_t *self, zjms_err_t err);
/* Adds the service to this thread's last failure, unless that names it or `err` is ZJMS_OK. */
zjms_err_t reply_consumer_explain(const reply_consumer_t *self, zjms_err_t err);

#endif
