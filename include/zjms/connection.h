/**
 * Connections: a program's link to zjms on its own host.
 *
 * A connection needs no dispatcher until it uses a queue or a stored subscription. From then on it reconnects,
 * resumes its consumers and resends by itself. It starts out stopped: it can send, but delivers nothing until
 * zjms_connection_start(). Any number of threads may use a connection at once.
 *
 * Calls on a connection, and on everything made from it, give ZJMS_ECLOSED after it is closed and in a forked child. If
 * a program exits with a connection open, the library still flushes what it sent, for up to close_timeout.
 */
#ifndef ZJMS_CONNECTION_H
#define ZJMS_CONNECTION_H

#include <zjms/error.h>

/**
 * Called with a failure that no other call could return. For example, the dispatcher has been down for connect_timeout,
 * or non-persistent messages may have been lost. ZJMS_EGAP tells of a live topic's gap that no message follows; the
 * connection and the consumer still work. It runs on a thread of the library, one call at a time, and may call any
 * function. `detail` is lent until it returns.
 */
typedef void (*zjms_exception_listener_t)(zjms_err_t err, const char *detail, void *user);

/**
 * Open a connection.
 * @param factory  Its settings; NULL for the default factory.
 * @param self_p   Receives a connection for you to destroy; NULL on any failure.
 * @retval ZJMS_ESECURITY  This user may not open the home.
 * @retval ZJMS_ECLIENTID  The factory's client id is in use.
 * @retval ZJMS_ERESOURCE  Descriptors or threads ran out.
 * @jms ConnectionFactory.createConnection()
 */
ZJMS_API zjms_err_t zjms_connection_new(const zjms_factory_t *factory, zjms_connection_t **self_p);

/**
 * Open a connection with credentials. Over the network they take the place of the `user` and `password` settings. In
 * a home, the file permissions decide whether a program may connect, so none are needed; given a password, the
 * connection logs in at the dispatcher all the same, which then allows it only what that user may do.
 * @param factory   Its settings; NULL for the default factory.
 * @param user      A user that `zjms-admin user add` made. With no password: the process's Unix user, NULL or empty.
 * @param password  That user's password, or NULL or empty.
 * @param self_p    Receives a connection for you to destroy; NULL on any failure.
 * @retval ZJMS_ESECURITY      The credentials were refused, or the dispatcher does not have the `server_key`.
 * @retval ZJMS_ENODISPATCHER  No address of `url` answered within `connect_timeout`.
 * @jms ConnectionFactory.createConnection(String, String)
 */
ZJMS_API zjms_err_t zjms_connection_new_as(const zjms_factory_t *factory, const char *user, const char *password,
                                           zjms_connection_t **self_p);

/**
 * Close a connection and its sessions, wake their waiting calls, and wait for their listeners. Open transactions are
 * rolled back, and temporary destinations end. Flushing what was sent takes close_timeout at most. That includes up to
 * two seconds for other hosts to store what was sent to their queues. The connection is closed after any result but
 * ZJMS_ESTATE. Closing it again succeeds.
 * @param self  The connection.
 * @retval ZJMS_EINDOUBT  Some messages that were sent are not confirmed; the detail says which.
 * @retval ZJMS_ESTATE    The caller is one of its own message listeners or send callbacks.
 * @jms Connection.close()
 */
ZJMS_API zjms_err_t zjms_connection_close(zjms_connection_t *self);

/**
 * Close a connection and free it. Its sessions, producers, consumers and browsers stay valid, though closed, until you
 * destroy them. Called from one of its own callbacks, it finishes once that callback returns.
 * @param self_p  The connection, which may be NULL; set to NULL.
 */
ZJMS_API void zjms_connection_destroy(zjms_connection_t **self_p);

/**
 * Start or resume delivery.
 * @param self  The connection.
 * @jms Connection.start()
 */
ZJMS_API zjms_err_t zjms_connection_start(zjms_connection_t *self);

/**
 * Pause delivery, and wait for running listeners. Timeouts of receives still elapse, and sending still works.
 * @param self  The connection.
 * @retval ZJMS_ESTATE  The caller is one of its own message listeners.
 * @jms Connection.stop()
 */
ZJMS_API zjms_err_t zjms_connection_stop(zjms_connection_t *self);

/**
 * Set the client id, which names the owner of durable subscriptions. This must be the connection's first action. In a
 * group of hosts, the id is unique among those that can reach each other. Two hosts may both grant an id during a
 * network partition. When the partition ends, one of the two connections is closed, and its exception listener gets
 * ZJMS_ECLIENTID.
 * @param self       The connection.
 * @param client_id  Up to 255 bytes of printable UTF-8.
 * @retval ZJMS_ECLIENTID  The id is bad, or another live connection has it.
 * @retval ZJMS_ESTATE     The connection has been used, or has an id already.
 * @jms Connection.setClientID(String)
 */
ZJMS_API zjms_err_t zjms_connection_set_client_id(zjms_connection_t *self, const char *client_id);

/**
 * Get the client id.
 * @param self         The connection.
 * @param client_id_p  Receives the id, lent until the connection is destroyed; NULL when there is none.
 * @jms Connection.getClientID()
 */
ZJMS_API zjms_err_t zjms_connection_get_client_id(zjms_connection_t *self, const char **client_id_p);

/**
 * Set the exception listener. This waits for the previous listener to return, unless that listener is the caller.
 * @param self      The connection.
 * @param listener  The function; NULL for none.
 * @param user      Passed to it.
 * @jms Connection.setExceptionListener(ExceptionListener)
 */
ZJMS_API zjms_err_t zjms_connection_set_exception_listener(zjms_connection_t *self, zjms_exception_listener_t listener,
                                                           void *user);

/**
 * Get the exception listener.
 * @param self        The connection.
 * @param listener_p  Receives the function, or NULL.
 * @param user_p      Receives what is passed to it; may be NULL.
 * @jms Connection.getExceptionListener()
 */
ZJMS_API zjms_err_t zjms_connection_get_exception_listener(zjms_connection_t *self,
                                                           zjms_exception_listener_t *listener_p, void **user_p);

/**
 * Delete a temporary queue or topic of this connection, with any messages in it.
 * @param self         The connection.
 * @param destination  What zjms_session_new_temporary_queue() or zjms_session_new_temporary_topic() gave.
 * @retval ZJMS_EBUSY         It has a consumer.
 * @retval ZJMS_EDESTINATION  It is not a temporary destination of this connection, or is deleted already.
 * @jms TemporaryQueue.delete(), TemporaryTopic.delete()
 */
ZJMS_API zjms_err_t zjms_connection_delete_temporary(zjms_connection_t *self, const zjms_destination_t *destination);

/**
 * Find out how a transaction ended, as after ZJMS_EINDOUBT. Any process on the host may ask, within outcome_retention.
 * @param self            The connection.
 * @param transaction_id  What zjms_session_transaction_id() gave before the commit.
 * @param outcome_p       Receives the outcome.
 * @retval ZJMS_ENODISPATCHER  No dispatcher answered within connect_timeout.
 */
ZJMS_API zjms_err_t zjms_connection_transaction_outcome(zjms_connection_t *self, const char *transaction_id,
                                                        zjms_outcome_t *outcome_p);

#endif
