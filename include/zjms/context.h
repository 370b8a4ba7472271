/**
 * Contexts: a connection and a session in one handle, with destinations given by name.
 *
 * A name is "queue:NAME" or "topic:NAME", or else is looked up in the directory. Making a consumer starts the
 * connection. For everything else, such as temporary destinations, unsubscribing, client ids and the exception
 * listener, use the context's session or connection. One thread at a time may use a context.
 */
#ifndef ZJMS_CONTEXT_H
#define ZJMS_CONTEXT_H

#include <zjms/session.h>

/**
 * Open a context with a connection of its own.
 * @param factory  Its settings; NULL for the default factory.
 * @param mode     How it acknowledges.
 * @param self_p   Receives a context for you to destroy; NULL on any failure.
 * @retval ZJMS_ESECURITY  This user may not open the home.
 * @jms ConnectionFactory.createContext(int)
 */
ZJMS_API zjms_err_t zjms_context_new(const zjms_factory_t *factory, zjms_session_mode_t mode, zjms_context_t **self_p);

/**
 * Open a context with credentials, as zjms_connection_new_as() describes.
 * @param factory   Its settings; NULL for the default factory.
 * @param user      The user's name, or NULL or empty.
 * @param password  That user's password, or NULL or empty.
 * @param mode      How it acknowledges.
 * @param self_p    Receives a context for you to destroy; NULL on any failure.
 * @retval ZJMS_ESECURITY  The credentials were refused.
 * @jms ConnectionFactory.createContext(String, String, int)
 */
ZJMS_API zjms_err_t zjms_context_new_as(const zjms_factory_t *factory, const char *user, const char *password,
                                        zjms_session_mode_t mode, zjms_context_t **self_p);

/**
 * Open a context whose session is an XA session; zjms_session_get_xa() gives its resource.
 * @param factory  Its settings; NULL for the default factory.
 * @param self_p   Receives a context for you to destroy; NULL on any failure.
 * @jms XAConnectionFactory.createXAContext()
 */
ZJMS_API zjms_err_t zjms_context_new_xa(const zjms_factory_t *factory, zjms_context_t **self_p);

/**
 * Open a context that shares another context's connection. The connection closes when its last context does.
 * @param parent  The other context.
 * @param mode    How the new one acknowledges.
 * @param self_p  Receives a context for you to destroy; NULL on any failure.
 * @jms JMSContext.createContext(int)
 */
ZJMS_API zjms_err_t zjms_context_new_derived(zjms_context_t *parent, zjms_session_mode_t mode, zjms_context_t **self_p);

/**
 * Close a context's session, and its connection unless another context shares that. Closing it again succeeds.
 * @param self  The context.
 * @retval ZJMS_EINDOUBT  Some messages that were sent are not confirmed after close_timeout.
 * @retval ZJMS_ESTATE    The caller is one of its own listeners or send callbacks.
 * @thread Any, at any time.
 * @jms JMSContext.close()
 */
ZJMS_API zjms_err_t zjms_context_close(zjms_context_t *self);

/**
 * Close a context and free it. What was made from it stays valid, though closed, until you destroy it.
 * @param self_p  The context, which may be NULL; set to NULL.
 */
ZJMS_API void zjms_context_destroy(zjms_context_t **self_p);

/**
 * Get the context's session.
 * @param self  The context.
 * @return The session, lent until the context is destroyed.
 */
ZJMS_API zjms_session_t *zjms_context_session(zjms_context_t *self);

/**
 * Get the context's connection. Its client id can still be set, if that is the context's first action.
 * @param self  The context.
 * @return The connection, lent until the context is destroyed.
 */
ZJMS_API zjms_connection_t *zjms_context_connection(zjms_context_t *self);

/**
 * Get the producer that the zjms_context_send() functions use, so that you can set its delivery mode and the like.
 * @param self  The context.
 * @return A producer with no destination, lent until the context is destroyed.
 */
ZJMS_API zjms_producer_t *zjms_context_producer(zjms_context_t *self);

/**
 * Set the connection's client id, as zjms_connection_set_client_id() does.
 * @param self       The context.
 * @param client_id  Up to 255 bytes of printable UTF-8.
 * @jms JMSContext.setClientID(String)
 */
ZJMS_API zjms_err_t zjms_context_set_client_id(zjms_context_t *self, const char *client_id);

/**
 * Choose whether making a consumer starts the connection. By default it does.
 * @param self        The context.
 * @param auto_start  Whether it does.
 * @jms JMSContext.setAutoStart(boolean)
 */
ZJMS_API zjms_err_t zjms_context_set_auto_start(zjms_context_t *self, bool auto_start);

/**
 * Tell whether making a consumer starts the connection.
 * @param self          The context.
 * @param auto_start_p  Receives the answer.
 * @jms JMSContext.getAutoStart()
 */
ZJMS_API zjms_err_t zjms_context_get_auto_start(zjms_context_t *self, bool *auto_start_p);

/**
 * Start delivery, as zjms_connection_start() does.
 * @param self  The context.
 * @jms JMSContext.start()
 */
ZJMS_API zjms_err_t zjms_context_start(zjms_context_t *self);

/**
 * Pause delivery, as zjms_connection_stop() does.
 * @param self  The context.
 * @jms JMSContext.stop()
 */
ZJMS_API zjms_err_t zjms_context_stop(zjms_context_t *self);

/**
 * Acknowledge all that was received, as zjms_session_acknowledge() does.
 * @param self  The context.
 * @jms JMSContext.acknowledge()
 */
ZJMS_API zjms_err_t zjms_context_acknowledge(zjms_context_t *self);

/**
 * Redeliver every unacknowledged message, as zjms_session_recover() does.
 * @param self  The context.
 * @jms JMSContext.recover()
 */
ZJMS_API zjms_err_t zjms_context_recover(zjms_context_t *self);

/**
 * Commit the transaction, as zjms_session_commit() does.
 * @param self  The context.
 * @jms JMSContext.commit()
 */
ZJMS_API zjms_err_t zjms_context_commit(zjms_context_t *self);

/**
 * Roll the transaction back, as zjms_session_rollback() does.
 * @param self  The context.
 * @jms JMSContext.rollback()
 */
ZJMS_API zjms_err_t zjms_context_rollback(zjms_context_t *self);

/**
 * Turn a name into a destination.
 * @param self           The context.
 * @param name           The name.
 * @param destination_p  Receives a destination for you to destroy; NULL on any failure.
 * @retval ZJMS_ENOTFOUND  Nothing is bound to the name.
 * @jms JMSContext.createQueue(String), createTopic(String)
 */
ZJMS_API zjms_err_t zjms_context_lookup(zjms_context_t *self, const char *name, zjms_destination_t **destination_p);

/**
 * Send a message. It fails as zjms_producer_send() does.
 * @param self         The context.
 * @param destination  The destination's name.
 * @param message      The message, which stays yours.
 * @jms JMSProducer.send(Destination, Message)
 */
ZJMS_API zjms_err_t zjms_context_send(zjms_context_t *self, const char *destination, zjms_message_t *message);

/**
 * Send a text message. It fails as zjms_producer_send() does.
 * @param self         The context.
 * @param destination  The destination's name.
 * @param text         UTF-8 text, or NULL.
 * @jms JMSProducer.send(Destination, String)
 */
ZJMS_API zjms_err_t zjms_context_send_text(zjms_context_t *self, const char *destination, const char *text);

/**
 * Send a bytes message. It fails as zjms_producer_send() does.
 * @param self         The context.
 * @param destination  The destination's name.
 * @param data         The bytes.
 * @param size         How many there are.
 * @jms JMSProducer.send(Destination, byte[])
 */
ZJMS_API zjms_err_t zjms_context_send_bytes(zjms_context_t *self, const char *destination, const void *data,
                                            size_t size);

/**
 * Make a producer, as zjms_producer_new() does.
 * @param self         The context.
 * @param destination  The destination's name; NULL to give a destination on every send.
 * @param producer_p   Receives a producer for you to destroy; NULL on any failure.
 * @jms JMSContext.createProducer()
 */
ZJMS_API zjms_err_t zjms_context_new_producer(zjms_context_t *self, const char *destination,
                                              zjms_producer_t **producer_p);

/**
 * Make a consumer, as zjms_consumer_new() does.
 * @param self         The context.
 * @param destination  The destination's name.
 * @param selector     Which messages it takes; NULL for all.
 * @param consumer_p   Receives a consumer for you to destroy; NULL on any failure.
 * @jms JMSContext.createConsumer(Destination, String)
 */
ZJMS_API zjms_err_t zjms_context_new_consumer(zjms_context_t *self, const char *destination, const char *selector,
                                              zjms_consumer_t **consumer_p);

/**
 * Make a consumer that skips its own connection's messages, as zjms_consumer_new_no_local() does.
 * @param self         The context.
 * @param destination  The destination's name.
 * @param selector     Which messages it takes; NULL for all.
 * @param consumer_p   Receives a consumer for you to destroy; NULL on any failure.
 * @jms JMSContext.createConsumer(Destination, String, boolean)
 */
ZJMS_API zjms_err_t zjms_context_new_consumer_no_local(zjms_context_t *self, const char *destination,
                                                       const char *selector, zjms_consumer_t **consumer_p);

/**
 * Make the consumer of a durable subscription, as zjms_consumer_new_durable() does.
 * @param self        The context.
 * @param topic       The topic's name.
 * @param name        The subscription's name.
 * @param selector    Which messages it takes; NULL for all.
 * @param no_local    Whether it skips what connections with this client id publish.
 * @param consumer_p  Receives a consumer for you to destroy; NULL on any failure.
 * @jms JMSContext.createDurableConsumer(Topic, String, String, boolean)
 */
ZJMS_API zjms_err_t zjms_context_new_consumer_durable(zjms_context_t *self, const char *topic, const char *name,
                                                      const char *selector, bool no_local,
                                                      zjms_consumer_t **consumer_p);

/**
 * Make a consumer of a shared subscription, as zjms_consumer_new_shared() does.
 * @param self        The context.
 * @param topic       The topic's name.
 * @param name        The subscription's name.
 * @param selector    Which messages it takes; NULL for all.
 * @param consumer_p  Receives a consumer for you to destroy; NULL on any failure.
 * @jms JMSContext.createSharedConsumer(Topic, String, String)
 */
ZJMS_API zjms_err_t zjms_context_new_consumer_shared(zjms_context_t *self, const char *topic, const char *name,
                                                     const char *selector, zjms_consumer_t **consumer_p);

/**
 * Make a consumer of a shared durable subscription, as zjms_consumer_new_shared_durable() does.
 * @param self        The context.
 * @param topic       The topic's name.
 * @param name        The subscription's name.
 * @param selector    Which messages it takes; NULL for all.
 * @param consumer_p  Receives a consumer for you to destroy; NULL on any failure.
 * @jms JMSContext.createSharedDurableConsumer(Topic, String, String)
 */
ZJMS_API zjms_err_t zjms_context_new_consumer_shared_durable(zjms_context_t *self, const char *topic, const char *name,
                                                             const char *selector, zjms_consumer_t **consumer_p);

/**
 * Make a browser, as zjms_browser_new() does.
 * @param self       The context.
 * @param queue      The queue's name.
 * @param selector   Which messages it lists; NULL for all.
 * @param browser_p  Receives a browser for you to destroy; NULL on any failure.
 * @jms JMSContext.createBrowser(Queue, String)
 */
ZJMS_API zjms_err_t zjms_context_new_browser(zjms_context_t *self, const char *queue, const char *selector,
                                             zjms_browser_t **browser_p);

#endif
