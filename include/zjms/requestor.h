/**
 * Requestors: they send a message and wait for its reply.
 *
 * Replies come to a temporary queue, or for a topic to a temporary topic, which needs no dispatcher. Start the
 * connection before making a request. One thread at a time may use a requestor.
 */
#ifndef ZJMS_REQUESTOR_H
#define ZJMS_REQUESTOR_H

#include <zjms/error.h>

/**
 * Make a requestor.
 * @param session      A session that acknowledges automatically. Closing the requestor closes the session, but you must
 *                     still destroy it.
 * @param destination  Where requests go.
 * @param self_p       Receives a requestor for you to destroy; NULL on any failure.
 * @retval ZJMS_ESTATE  The session does not acknowledge automatically.
 * @jms QueueRequestor(QueueSession, Queue), TopicRequestor(TopicSession, Topic)
 */
ZJMS_API zjms_err_t zjms_requestor_new(zjms_session_t *session, const zjms_destination_t *destination,
                                       zjms_requestor_t **self_p);

/**
 * Close a requestor and its session, and wake a waiting request. Closing it again succeeds.
 * @param self  The requestor.
 * @thread Any, at any time.
 * @jms QueueRequestor.close()
 */
ZJMS_API zjms_err_t zjms_requestor_close(zjms_requestor_t *self);

/**
 * Close a requestor and free it.
 * @param self_p  The requestor, which may be NULL; set to NULL.
 */
ZJMS_API void zjms_requestor_destroy(zjms_requestor_t **self_p);

/**
 * Set a message's reply-to, send it and wait for one reply. Two kinds of reply are discarded: a late reply to a request
 * that failed, and a reply whose correlation id is the id of an earlier request.
 * @param self        The requestor.
 * @param request     The message, which stays yours.
 * @param timeout_ms  How long to wait for the reply: milliseconds, or ZJMS_FOREVER.
 * @param reply_p     Receives a message for you to destroy; NULL on any failure.
 * @retval ZJMS_ETIMEDOUT  The request was sent, but no reply came in time.
 * @jms QueueRequestor.request(Message)
 */
ZJMS_API zjms_err_t zjms_requestor_request(zjms_requestor_t *self, zjms_message_t *request, int64_t timeout_ms,
                                           zjms_message_t **reply_p);

/**
 * Get the producer that sends the requests, so that you can set its delivery mode, priority and the like.
 * @param self  The requestor.
 * @return The producer, lent until the requestor is destroyed.
 */
ZJMS_API zjms_producer_t *zjms_requestor_producer(zjms_requestor_t *self);

#endif
