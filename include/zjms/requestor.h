/**
 * Requestors: they send a message and wait for its reply.
 *
 * Replies come to a temporary queue, or for a topic to a temporary topic, which needs no dispatcher. Start the
 * connection before making a request.
 *
 * A request expires with its timeout, or with the producer's time to live if that is shorter, so no service receives it
 * after its caller has stopped waiting.
 *
 * When a network connection moves to another host, the requests in flight fail, and later ones work as before.
 *
 * A requestor can have many requests in flight, from zjms_requestor_request_async() or from several threads. Their
 * replies are told apart by correlation id, so the service must set that to the request's message id, or to the
 * request's own correlation id. Blocking requests that are made one at a time need no correlation id.
 */
#ifndef ZJMS_REQUESTOR_H
#define ZJMS_REQUESTOR_H

#include <zjms/error.h>

/**
 * Called when an asynchronous request ends. With ZJMS_OK, `reply` is yours to destroy. Otherwise it is NULL, and the
 * error is one that zjms_requestor_request() gives. `detail` is lent until the callback returns. A requestor's
 * callbacks run one at a time on a thread of its own, and may make asynchronous requests.
 */
typedef void (*zjms_reply_t)(zjms_message_t *reply, zjms_err_t err, const char *detail, void *user);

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
 * Close a requestor and its session. The requests in flight end with ZJMS_ECLOSED, and this waits for their callbacks
 * unless it is called from one. Closing it again succeeds.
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
 * @retval ZJMS_ETIMEDOUT    The request was sent, but no reply came in time.
 * @retval ZJMS_ENOCONSUMER  A consumer is required and there is none, so nothing was sent.
 * @retval ZJMS_ESTATE       The caller is one of the requestor's callbacks.
 * @thread Any, at any time.
 * @jms QueueRequestor.request(Message)
 */
ZJMS_API zjms_err_t zjms_requestor_request(zjms_requestor_t *self, zjms_message_t *request, int64_t timeout_ms,
                                           zjms_message_t **reply_p);

/**
 * Send a request as zjms_requestor_request() does, without waiting for the reply or the disk. It waits as
 * zjms_producer_send_async() does, and for the check that a consumer is there. If this call fails there is no callback;
 * otherwise there is exactly one. A reply that matches no request in flight is discarded.
 * @param self        The requestor.
 * @param request     The message, which you may reuse or destroy at once.
 * @param timeout_ms  How long to wait for the reply: milliseconds, or ZJMS_FOREVER.
 * @param on_reply    Called with the reply, or with the reason why there is none.
 * @param user        Passed to it.
 * @retval ZJMS_ENOCONSUMER  A consumer is required and there is none.
 * @retval ZJMS_EEXISTS      A request in flight has the same correlation id.
 * @thread Any, at any time.
 */
ZJMS_API zjms_err_t zjms_requestor_request_async(zjms_requestor_t *self, zjms_message_t *request, int64_t timeout_ms,
                                                 zjms_reply_t on_reply, void *user);

/**
 * Have each request fail at once with ZJMS_ENOCONSUMER when nobody is consuming, as zjms_session_check_consumer() finds
 * out. Without this, a request to a queue waits there for a service to start.
 * @param self     The requestor.
 * @param require  Whether to check before each request.
 */
ZJMS_API zjms_err_t zjms_requestor_set_require_consumer(zjms_requestor_t *self, bool require);

/**
 * Get the producer that sends the requests, so that you can set its delivery mode, priority and the like.
 * @param self  The requestor.
 * @return The producer, lent until the requestor is destroyed.
 */
ZJMS_API zjms_producer_t *zjms_requestor_producer(zjms_requestor_t *self);

#endif
