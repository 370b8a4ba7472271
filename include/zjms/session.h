/**
 * Sessions: one ordered stream of sends and receives, and the unit of acknowledgement and of transactions.
 *
 * Any thread may use a session, with its producers, consumers and browsers, provided that only one does at a time.
 * Three things are allowed from any thread at any moment: closing, receiving, and acknowledging, releasing or rejecting
 * one message of a ZJMS_INDIVIDUAL_ACKNOWLEDGE session. A session's listeners run one at a time on a thread of its own,
 * and its send callbacks one at a time on another.
 *
 * From acknowledge and commit, ZJMS_OK means done and synced to disk, ZJMS_EINDOUBT means unknown, and any other
 * error means not done.
 */
#ifndef ZJMS_SESSION_H
#define ZJMS_SESSION_H

#include <zjms/error.h>

/** When a received message counts as acknowledged. The first four numbers are Java's. */
typedef enum {
    ZJMS_SESSION_TRANSACTED = 0,    /**< At commit, together with what was sent. */
    ZJMS_AUTO_ACKNOWLEDGE = 1,      /**< When receive returns it, or its listener returns ZJMS_OK. */
    ZJMS_CLIENT_ACKNOWLEDGE = 2,    /**< When the application acknowledges. */
    ZJMS_DUPS_OK_ACKNOWLEDGE = 3,   /**< The same as ZJMS_AUTO_ACKNOWLEDGE, which is just as fast. */
    ZJMS_INDIVIDUAL_ACKNOWLEDGE = 4 /**< When that one message is acknowledged or rejected, in any order. */
} zjms_session_mode_t;

/**
 * Open a session.
 * @param connection  Its connection.
 * @param mode        How it acknowledges.
 * @param self_p      Receives a session for you to destroy; NULL on any failure.
 * @retval ZJMS_EINVAL  There is no such mode.
 * @jms Connection.createSession(int)
 */
ZJMS_API zjms_err_t zjms_session_new(zjms_connection_t *connection, zjms_session_mode_t mode, zjms_session_t **self_p);

/**
 * Open a session with the two arguments of JMS 1.1.
 * @param connection  Its connection.
 * @param transacted  Whether it is transacted, in which case `mode` is ignored.
 * @param mode        How it acknowledges otherwise.
 * @param self_p      Receives a session for you to destroy; NULL on any failure.
 * @retval ZJMS_EINVAL  `transacted` is false and `mode` is not an acknowledge mode.
 * @jms Connection.createSession(boolean, int)
 */
ZJMS_API zjms_err_t zjms_session_new_classic(zjms_connection_t *connection, bool transacted, zjms_session_mode_t mode,
                                             zjms_session_t **self_p);

/**
 * Close a session and its producers, consumers and browsers, wake their waiting calls, and wait for its listener and
 * send callbacks. An open transaction is rolled back, and what is not acknowledged is delivered again. The session is
 * closed after any result but ZJMS_ESTATE. Closing it again succeeds.
 * @param self  The session.
 * @retval ZJMS_EINDOUBT  Some messages that were sent are not confirmed after close_timeout.
 * @retval ZJMS_ESTATE    The caller is one of its own listeners or send callbacks.
 * @thread Any, at any time.
 * @jms Session.close()
 */
ZJMS_API zjms_err_t zjms_session_close(zjms_session_t *self);

/**
 * Close a session and free it. Its producers, consumers and browsers stay valid, though closed, until you destroy them.
 * Called from one of its own callbacks, it finishes once that callback returns.
 * @param self_p  The session, which may be NULL; set to NULL.
 */
ZJMS_API void zjms_session_destroy(zjms_session_t **self_p);

/**
 * Get the mode.
 * @param self    The session.
 * @param mode_p  Receives the mode; an XA session gives ZJMS_SESSION_TRANSACTED.
 * @jms Session.getAcknowledgeMode(), getTransacted()
 */
ZJMS_API zjms_err_t zjms_session_get_mode(zjms_session_t *self, zjms_session_mode_t *mode_p);

/**
 * Acknowledge every message that the session has delivered to the application. It does nothing unless the mode is
 * ZJMS_CLIENT_ACKNOWLEDGE or ZJMS_INDIVIDUAL_ACKNOWLEDGE.
 * @param self  The session.
 * @retval ZJMS_EROLLEDBACK  The dispatcher took some of the messages back, and will deliver them again.
 * @retval ZJMS_EINDOUBT     The dispatcher did not answer within send_timeout.
 * @jms Message.acknowledge()
 */
ZJMS_API zjms_err_t zjms_session_acknowledge(zjms_session_t *self);

/**
 * Begin zjms_session_acknowledge() and return at once. After an error, the callback is not called.
 * @param self  The session.
 * @param done  Called with the outcome. With NULL, a failure goes to the exception listener and zjms_session_flush().
 * @param user  Passed to it.
 * @retval ZJMS_EROLLEDBACK  The dispatcher took some of the messages back, and will deliver them again.
 */
ZJMS_API zjms_err_t zjms_session_acknowledge_async(zjms_session_t *self, zjms_done_t done, void *user);

/**
 * Acknowledge one message by its tag, as zjms_message_acknowledge() does in a ZJMS_INDIVIDUAL_ACKNOWLEDGE session.
 * @param self  The session.
 * @param tag   From zjms_message_delivery_tag().
 * @retval ZJMS_ESTATE       The session has another mode, or no longer holds that delivery.
 * @retval ZJMS_EROLLEDBACK  The dispatcher took the message back, and will deliver it again.
 * @thread Any, at any time.
 */
ZJMS_API zjms_err_t zjms_session_acknowledge_delivery(zjms_session_t *self, uint64_t tag);

/**
 * Release one message by its tag, as zjms_message_release() does.
 * @param self      The session.
 * @param tag       From zjms_message_delivery_tag().
 * @param delay_ms  How long the message waits, or ZJMS_REDELIVERY_DELAY.
 * @retval ZJMS_ESTATE  The session has another mode, or no longer holds that delivery.
 * @thread Any, at any time.
 */
ZJMS_API zjms_err_t zjms_session_release_delivery(zjms_session_t *self, uint64_t tag, int64_t delay_ms);

/**
 * Redeliver every unacknowledged message after its redelivery_delay, marked as redelivered.
 * @param self  The session.
 * @retval ZJMS_ESTATE  The session is transacted.
 * @jms Session.recover()
 */
ZJMS_API zjms_err_t zjms_session_recover(zjms_session_t *self);

/**
 * Recover, with a delay of your own. Other messages are delivered in the meantime.
 * @param self      The session.
 * @param delay_ms  How long the messages wait, in place of redelivery_delay.
 * @retval ZJMS_ESTATE  The session is transacted.
 */
ZJMS_API zjms_err_t zjms_session_recover_after(zjms_session_t *self, int64_t delay_ms);

/**
 * Make all the transaction's sends and receives take effect, as one step, and begin the next transaction.
 * @param self  The session.
 * @retval ZJMS_EROLLEDBACK    It was rolled back instead, as when the dispatcher restarted; the detail says why.
 * @retval ZJMS_EINDOUBT       The dispatcher did not answer within send_timeout; see zjms_session_transaction_id().
 * @retval ZJMS_ESTATE         The session is not transacted, or the caller is one of its send callbacks.
 * @retval ZJMS_ETXINPROGRESS  It is an XA session.
 * @jms Session.commit()
 */
ZJMS_API zjms_err_t zjms_session_commit(zjms_session_t *self);

/**
 * Begin zjms_session_commit() and return at once, with the next transaction open. The next transaction can commit even
 * if this commit fails. After an error, the callback is not called.
 * @param self  The session.
 * @param done  Called with the outcome. With NULL, a failure goes to the exception listener and zjms_session_flush().
 * @param user  Passed to it.
 * @retval ZJMS_EROLLEDBACK    It was rolled back instead, as when the dispatcher restarted; the detail says why.
 * @retval ZJMS_ESTATE         The session is not transacted.
 * @retval ZJMS_ETXINPROGRESS  It is an XA session.
 */
ZJMS_API zjms_err_t zjms_session_commit_async(zjms_session_t *self, zjms_done_t done, void *user);

/**
 * Discard the transaction's sends, redeliver the messages that it received after their redelivery_delay, and begin the
 * next transaction.
 * @param self  The session.
 * @retval ZJMS_ESTATE         The session is not transacted, or the caller is one of its send callbacks.
 * @retval ZJMS_ETXINPROGRESS  It is an XA session.
 * @jms Session.rollback()
 */
ZJMS_API zjms_err_t zjms_session_rollback(zjms_session_t *self);

/**
 * Roll back, with a delay of your own. Other messages are delivered in the meantime.
 * @param self      The session.
 * @param delay_ms  How long the received messages wait, in place of redelivery_delay.
 * @retval ZJMS_ESTATE  The session is not transacted, or the caller is one of its send callbacks.
 */
ZJMS_API zjms_err_t zjms_session_rollback_after(zjms_session_t *self, int64_t delay_ms);

/**
 * Get an id for the open transaction, so that zjms_connection_transaction_outcome() can tell later how it ended. Record
 * the id before you commit. A transaction with an id commits through the dispatcher, even if it has only live topics.
 * @param self              The session.
 * @param transaction_id_p  Receives printable text, lent until you ask for another id or destroy the session.
 * @retval ZJMS_ESTATE         The session is not transacted.
 * @retval ZJMS_ETXINPROGRESS  It is an XA session.
 * @retval ZJMS_ENODISPATCHER  No dispatcher answered within connect_timeout.
 */
ZJMS_API zjms_err_t zjms_session_transaction_id(zjms_session_t *self, const char **transaction_id_p);

/**
 * Wait until every earlier send of the session is as safe as its delivery mode promises, and its callback has run. The
 * dispatcher then has the non-persistent messages, and has synced the persistent ones to disk. Each live subscriber has
 * buffered its messages, unless it stopped responding; such a subscriber is skipped and sees a gap. It does not commit.
 * It waits for send_timeout at most. Messages that were acknowledged one by one are synced by then too.
 * @param self        The session.
 * @param accepted_p  Receives, even on failure, how many of all the session's sends are known to be that safe; may be
 *                    NULL. A transaction's sends count once it is committed.
 * @retval ZJMS_EINDOUBT  Some messages are not confirmed.
 * @retval ZJMS_ESTATE    The caller is one of its send callbacks.
 */
ZJMS_API zjms_err_t zjms_session_flush(zjms_session_t *self, uint64_t *accepted_p);

/**
 * Choose what publishers do when a live topic's consumer cannot keep up. This applies to the consumers that the session
 * makes from now on.
 * @param self     The session.
 * @param on_slow  The policy, in place of the on_slow setting.
 * @retval ZJMS_EINVAL  There is no such policy.
 */
ZJMS_API zjms_err_t zjms_session_set_on_slow(zjms_session_t *self, zjms_on_slow_t on_slow);

/**
 * Make a queue that lasts as long as the session's connection. Anyone can send to it; only that connection can
 * consume from it.
 * @param self     The session.
 * @param queue_p  Receives a destination for you to destroy, which does not delete the queue; NULL on any failure.
 * @retval ZJMS_ENODISPATCHER  No dispatcher answered within connect_timeout.
 * @retval ZJMS_ESTATE         The connection's factory allows only topics.
 * @jms Session.createTemporaryQueue()
 */
ZJMS_API zjms_err_t zjms_session_new_temporary_queue(zjms_session_t *self, zjms_destination_t **queue_p);

/**
 * Make a topic that lasts as long as the session's connection. Anyone can publish to it; only that connection can
 * subscribe. It needs no dispatcher.
 * @param self     The session.
 * @param topic_p  Receives a destination for you to destroy, which does not delete the topic; NULL on any failure.
 * @retval ZJMS_ESTATE  The connection's factory allows only queues.
 * @jms Session.createTemporaryTopic()
 */
ZJMS_API zjms_err_t zjms_session_new_temporary_topic(zjms_session_t *self, zjms_destination_t **topic_p);

/**
 * Check that someone is consuming from a destination, on this host or another. For a topic, that is a live subscriber
 * or a stored subscription that has a consumer. Any consumer counts, whatever its selector, and even if it is busy or
 * its connection is stopped. This asks the dispatcher, unless a live subscriber is found first.
 * @param self         The session.
 * @param destination  The queue or topic.
 * @retval ZJMS_ENOCONSUMER    Nobody is consuming.
 * @retval ZJMS_EUNREACHABLE   The host that owns the queue is cut off.
 * @retval ZJMS_ENODISPATCHER  It is a queue, and no dispatcher answered within connect_timeout.
 */
ZJMS_API zjms_err_t zjms_session_check_consumer(zjms_session_t *self, const zjms_destination_t *destination);

/**
 * Delete a durable subscription, shared or not, and its messages.
 * @param self  The session, whose connection has the subscription's client id, if that has one.
 * @param name  The subscription's name.
 * @retval ZJMS_EDESTINATION  There is no such subscription.
 * @retval ZJMS_EBUSY         It has a consumer, or a message that is not yet acknowledged or committed.
 * @retval ZJMS_ESTATE        The connection's factory allows only queues.
 * @jms Session.unsubscribe(String)
 */
ZJMS_API zjms_err_t zjms_session_unsubscribe(zjms_session_t *self, const char *name);

#endif
