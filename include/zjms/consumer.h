/**
 * Consumers: they receive from a queue, a live topic or a stored subscription.
 *
 * Take messages by calling receive, by setting a listener, or from an event loop with zjms_consumer_fd(). Nothing is
 * delivered until the connection is started. A consumer gets every matching message that is published after the call
 * that made it has returned. One thread at a time may use a session and its consumers.
 *
 * A selector is an expression as zjms-selector(7) describes; NULL or empty selects everything. A topic's name may
 * have wildcards: `*` is one dot-separated word, and a final `>` is the rest.
 *
 * A live topic can have gaps, which the next message reports; see zjms_message_missed(). If a consumer has taken all
 * that came before a gap and no message follows within a tenth of a second, the connection's exception listener gets
 * ZJMS_EGAP, and zjms_consumer_fd() and zjms_consumer_wait() wake their caller. A waiting receive goes on waiting,
 * unless the exception listener ends it with zjms_consumer_wake().
 */
#ifndef ZJMS_CONSUMER_H
#define ZJMS_CONSUMER_H

#include <zjms/message.h>

/**
 * Called with each message, on the session's listener thread. `message` is valid until the call returns. In a session
 * that acknowledges automatically, returning ZJMS_OK acknowledges the message, and any other result causes a
 * redelivery, up to max_deliveries. Other sessions ignore the result.
 */
typedef zjms_err_t (*zjms_listener_t)(zjms_message_t *message, void *user);

/**
 * Make a consumer of a queue or a topic. A topic's consumer gets only what is published while it is open, and needs no
 * dispatcher.
 * @param session      Its session.
 * @param destination  The queue or topic.
 * @param selector     Which messages it takes; NULL for all.
 * @param self_p       Receives a consumer for you to destroy; NULL on any failure.
 * @retval ZJMS_ESELECTOR      The selector is bad; the detail gives the position.
 * @retval ZJMS_EDESTINATION   The destination does not exist, or is a temporary one of another connection.
 * @retval ZJMS_ENODISPATCHER  It is a queue, and no dispatcher answered within connect_timeout.
 * @retval ZJMS_ESTATE         The connection's factory allows only queues and this is a topic, or the reverse.
 * @jms Session.createConsumer(Destination, String)
 */
ZJMS_API zjms_err_t zjms_consumer_new(zjms_session_t *session, const zjms_destination_t *destination,
                                      const char *selector, zjms_consumer_t **self_p);

/**
 * Make a consumer, as zjms_consumer_new() does, that skips what its own connection publishes to a topic.
 * @param session      Its session.
 * @param destination  The topic; for a queue, this is the same as zjms_consumer_new().
 * @param selector     Which messages it takes; NULL for all.
 * @param self_p       Receives a consumer for you to destroy; NULL on any failure.
 * @jms Session.createConsumer(Destination, String, boolean)
 */
ZJMS_API zjms_err_t zjms_consumer_new_no_local(zjms_session_t *session, const zjms_destination_t *destination,
                                               const char *selector, zjms_consumer_t **self_p);

/**
 * Make the one consumer of a durable subscription, which keeps messages while it has no consumer. The subscription is
 * made if it does not exist, and replaced, without its messages, if the topic, selector or `no_local` differ. Selectors
 * that differ only in spelling are the same. In a group of hosts, making a subscription waits until every host sends
 * its publishes to it.
 * @param session   Its session, whose connection must have a client id.
 * @param topic     The topic.
 * @param name      The subscription's name under that client id.
 * @param selector  Which messages it keeps; NULL for all.
 * @param no_local  Whether it skips what connections with this client id publish.
 * @param self_p    Receives a consumer for you to destroy; NULL on any failure.
 * @retval ZJMS_ESTATE         The connection has no client id, or its factory allows only queues.
 * @retval ZJMS_EBUSY          The subscription has a consumer.
 * @retval ZJMS_EEXISTS        A shared durable subscription has that name.
 * @retval ZJMS_EDESTINATION   `topic` is a queue or a temporary topic.
 * @retval ZJMS_ENODISPATCHER  No dispatcher answered within connect_timeout.
 * @retval ZJMS_EUNREACHABLE   The subscription is new, and a host did not confirm it within connect_timeout.
 * @jms Session.createDurableConsumer(Topic, String, String, boolean), createDurableSubscriber(Topic, String)
 */
ZJMS_API zjms_err_t zjms_consumer_new_durable(zjms_session_t *session, const zjms_destination_t *topic,
                                              const char *name, const char *selector, bool no_local,
                                              zjms_consumer_t **self_p);

/**
 * Make a consumer of a shared subscription, which gives each message to one of its consumers. The subscription ends
 * when its last consumer closes.
 * @param session   Its session.
 * @param topic     The topic.
 * @param name      The subscription's name, under the connection's client id if it has one.
 * @param selector  Which messages the subscription takes; NULL for all.
 * @param self_p    Receives a consumer for you to destroy; NULL on any failure.
 * @retval ZJMS_EBUSY          The subscription is in use with a different topic or selector.
 * @retval ZJMS_ENODISPATCHER  No dispatcher answered within connect_timeout.
 * @jms Session.createSharedConsumer(Topic, String, String)
 */
ZJMS_API zjms_err_t zjms_consumer_new_shared(zjms_session_t *session, const zjms_destination_t *topic, const char *name,
                                             const char *selector, zjms_consumer_t **self_p);

/**
 * Make a consumer of a shared subscription that keeps messages while it has no consumer.
 * @param session   Its session.
 * @param topic     The topic.
 * @param name      The subscription's name, under the connection's client id if it has one.
 * @param selector  Which messages the subscription keeps; NULL for all.
 * @param self_p    Receives a consumer for you to destroy; NULL on any failure.
 * @retval ZJMS_EBUSY          The subscription is in use with a different topic or selector.
 * @retval ZJMS_EEXISTS        An unshared durable subscription has that name.
 * @retval ZJMS_ENODISPATCHER  No dispatcher answered within connect_timeout.
 * @retval ZJMS_EUNREACHABLE   The subscription is new, and a host did not confirm it within connect_timeout.
 * @jms Session.createSharedDurableConsumer(Topic, String, String)
 */
ZJMS_API zjms_err_t zjms_consumer_new_shared_durable(zjms_session_t *session, const zjms_destination_t *topic,
                                                     const char *name, const char *selector, zjms_consumer_t **self_p);

/**
 * Close a consumer, wake its waiting receive, and wait for its listener unless that is the caller. The messages that it
 * has delivered can still be acknowledged, committed or rolled back through the session. Closing it again succeeds.
 * @param self  The consumer.
 * @thread Any, at any time.
 * @jms MessageConsumer.close()
 */
ZJMS_API zjms_err_t zjms_consumer_close(zjms_consumer_t *self);

/**
 * Close a consumer and free it.
 * @param self_p  The consumer, which may be NULL; set to NULL.
 */
ZJMS_API void zjms_consumer_destroy(zjms_consumer_t **self_p);

/**
 * Wait for the next message. ZJMS_NO_WAIT finds any message that was already waiting in the queue. If the dispatcher is
 * down, the receive does not fail: it keeps waiting until its timeout.
 * @param self        The consumer.
 * @param timeout_ms  Milliseconds, ZJMS_NO_WAIT or ZJMS_FOREVER. Where Java passes 0, pass ZJMS_FOREVER.
 * @param message_p   Receives a message for you to destroy; NULL on any failure.
 * @retval ZJMS_ETIMEDOUT     Nothing arrived in time.
 * @retval ZJMS_ECLOSED       The consumer was closed, perhaps while you waited.
 * @retval ZJMS_EDESTINATION  Its queue or subscription was deleted.
 * @retval ZJMS_ESTATE        The consumer has a listener.
 * @jms MessageConsumer.receive(long), receive(), receiveNoWait()
 */
ZJMS_API zjms_err_t zjms_consumer_receive(zjms_consumer_t *self, int64_t timeout_ms, zjms_message_t **message_p);

/**
 * Take a message that has already reached this process. Unlike a receive with ZJMS_NO_WAIT it never asks the
 * dispatcher, so it never waits, and suits an event loop. It fails as zjms_consumer_receive() does.
 * @param self       The consumer.
 * @param message_p  Receives a message for you to destroy; NULL on any failure.
 * @retval ZJMS_ETIMEDOUT  None has arrived, though the queue may hold some.
 */
ZJMS_API zjms_err_t zjms_consumer_try_receive(zjms_consumer_t *self, zjms_message_t **message_p);

/**
 * Wait until a receive would return at once, with a message or an error, but take nothing. This lets a caller that may
 * be interrupted decide afterwards whether it still wants the message. The message may expire or go to another consumer
 * meanwhile, so take it with zjms_consumer_try_receive(). With ZJMS_NO_WAIT it asks the dispatcher, as a receive does.
 * A gap that no message follows ends the wait too, just as it makes zjms_consumer_fd() readable.
 * @param self        The consumer.
 * @param timeout_ms  Milliseconds, ZJMS_NO_WAIT or ZJMS_FOREVER.
 * @retval ZJMS_ETIMEDOUT  Nothing arrived in time, or zjms_consumer_wake() was called.
 */
ZJMS_API zjms_err_t zjms_consumer_wait(zjms_consumer_t *self, int64_t timeout_ms);

/**
 * Wait for the next message, which must have a body of one kind. It fails as zjms_consumer_receive() does.
 * @param self        The consumer.
 * @param kind        The kind; ZJMS_BODY_NONE stands for any but a stream.
 * @param timeout_ms  Milliseconds, ZJMS_NO_WAIT or ZJMS_FOREVER.
 * @param message_p   Receives the message that holds the body, for you to destroy; NULL on any failure.
 * @retval ZJMS_EFORMAT  The next message is a stream, has no body, or is of another kind. With automatic or individual
 *                       acknowledgement, that message comes again next and is not marked as redelivered. Other sessions
 *                       count it as delivered.
 * @jms JMSConsumer.receiveBody(Class, long)
 */
ZJMS_API zjms_err_t zjms_consumer_receive_body(zjms_consumer_t *self, zjms_body_kind_t kind, int64_t timeout_ms,
                                               zjms_message_t **message_p);

/**
 * Wait for the next message as zjms_consumer_receive() does, but leave its automatic acknowledgement to
 * zjms_consumer_settle(). This is how a program runs listeners on threads of its own. Until the message is settled, the
 * other ways to receive from this consumer give ZJMS_ESTATE. In a session that does not acknowledge automatically, this
 * is a plain receive.
 * @param self        The consumer.
 * @param timeout_ms  Milliseconds, ZJMS_NO_WAIT or ZJMS_FOREVER.
 * @param message_p   Receives a message for you to destroy; NULL on any failure.
 */
ZJMS_API zjms_err_t zjms_consumer_receive_deferred(zjms_consumer_t *self, int64_t timeout_ms,
                                                   zjms_message_t **message_p);

/**
 * Acknowledge or redeliver the messages from zjms_consumer_receive_deferred(), as a listener's result would. It does
 * nothing when there is no such message. It still works once the consumer is closed; destroying the consumer, or
 * closing its session, has the messages delivered again.
 * @param self        The consumer.
 * @param is_handled  True to acknowledge the messages. False has them delivered again, up to max_deliveries, along
 *                    with any that the session's other consumers have not settled.
 * @retval ZJMS_ECLOSED  The session is closed.
 */
ZJMS_API zjms_err_t zjms_consumer_settle(zjms_consumer_t *self, bool is_handled);

/**
 * Make a waiting receive give ZJMS_ETIMEDOUT now, as when its thread is interrupted. If no receive is waiting, the next
 * one that would have to wait gives it instead. The consumer stays open, and no message is lost.
 * @param self  The consumer.
 * @thread Any, at any time, but not in a signal handler.
 */
ZJMS_API zjms_err_t zjms_consumer_wake(zjms_consumer_t *self);

/**
 * Set a function to be called with each message as it arrives. This waits for the previous listener to return, unless
 * that listener is the caller.
 * @param self      The consumer.
 * @param listener  The function; NULL to go back to receiving.
 * @param user      Passed to it.
 * @jms MessageConsumer.setMessageListener(MessageListener)
 */
ZJMS_API zjms_err_t zjms_consumer_set_listener(zjms_consumer_t *self, zjms_listener_t listener, void *user);

/**
 * Get the listener.
 * @param self        The consumer.
 * @param listener_p  Receives the function, or NULL.
 * @param user_p      Receives what is passed to it; may be NULL.
 * @jms MessageConsumer.getMessageListener()
 */
ZJMS_API zjms_err_t zjms_consumer_get_listener(zjms_consumer_t *self, zjms_listener_t *listener_p, void **user_p);

/**
 * Get a descriptor that is readable while a receive would return at once, with a message or an error. It is
 * level-triggered, and stays the same across reconnects. A message can expire or go to another consumer before you
 * take it, so receive with ZJMS_NO_WAIT. Only poll it; it is closed when the consumer is destroyed.
 *
 * A live topic's gap that no message follows makes it readable too, until a receive has given ZJMS_ETIMEDOUT. Then ask
 * zjms_consumer_missed() and zjms_consumer_missed_unknown().
 * @param self  The consumer.
 * @param fd_p  Receives the descriptor.
 */
ZJMS_API zjms_err_t zjms_consumer_fd(zjms_consumer_t *self, int *fd_p);

/**
 * Count the messages of a live topic that the consumer has missed so far, because it was too slow. A gap of unknown
 * size, left by a publisher that died, is not counted; see zjms_consumer_missed_unknown().
 * @param self  The consumer, which may be closed.
 * @return The count, which is 0 for queues and stored subscriptions.
 */
ZJMS_API uint64_t zjms_consumer_missed(zjms_consumer_t *self);

/**
 * Tell whether a live topic has a gap of unknown size after the last message that the consumer received, as when a
 * publisher has died. The next message reports the same gap, and once that is received this is false again. The gap is
 * withdrawn if its publisher was only cut off, and returns before any message has come.
 * @param self  The consumer, which may be closed.
 * @return The answer, which is false for queues and stored subscriptions.
 */
ZJMS_API bool zjms_consumer_missed_unknown(zjms_consumer_t *self);

/**
 * Ask whether the consumer has nothing left to wait for: no matching message is waiting, is held by another consumer,
 * or awaits a retry. Those that it has received and not yet acknowledged do not count. This asks the dispatcher.
 * @param self       The consumer.
 * @param drained_p  Receives the answer.
 * @retval ZJMS_EUNSUPPORTED   It consumes a live topic.
 * @retval ZJMS_ENODISPATCHER  No dispatcher answered within connect_timeout.
 */
ZJMS_API zjms_err_t zjms_consumer_get_drained(zjms_consumer_t *self, bool *drained_p);

/**
 * Get the destination.
 * @param self           The consumer.
 * @param destination_p  Receives the destination, lent until the consumer is destroyed.
 * @jms QueueReceiver.getQueue(), TopicSubscriber.getTopic()
 */
ZJMS_API zjms_err_t zjms_consumer_get_destination(zjms_consumer_t *self, const zjms_destination_t **destination_p);

/**
 * Get the selector.
 * @param self        The consumer.
 * @param selector_p  Receives its text, lent until the consumer is destroyed; NULL when it selects everything.
 * @jms MessageConsumer.getMessageSelector()
 */
ZJMS_API zjms_err_t zjms_consumer_get_selector(zjms_consumer_t *self, const char **selector_p);

/**
 * Tell whether the consumer skips its own connection's messages.
 * @param self        The consumer.
 * @param no_local_p  Receives the answer.
 * @jms TopicSubscriber.getNoLocal()
 */
ZJMS_API zjms_err_t zjms_consumer_get_no_local(zjms_consumer_t *self, bool *no_local_p);

#endif
