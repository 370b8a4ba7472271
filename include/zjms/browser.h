/**
 * Browsers: they list what is waiting in a queue or a stored subscription, in delivery order, and remove nothing.
 *
 * A browser reads a little at a time, so it suits a queue of any depth; changes during a scan may or may not show. It
 * works whether or not the connection is started. One thread at a time may use a session and its browsers.
 */
#ifndef ZJMS_BROWSER_H
#define ZJMS_BROWSER_H

#include <zjms/error.h>

/**
 * Make a browser.
 * @param session   Its session.
 * @param queue     The queue.
 * @param selector  Which messages it lists; NULL for all.
 * @param self_p    Receives a browser for you to destroy; NULL on any failure.
 * @retval ZJMS_ESELECTOR      The selector is bad; the detail gives the position.
 * @retval ZJMS_EDESTINATION   `queue` is a topic, or does not exist.
 * @retval ZJMS_ENODISPATCHER  No dispatcher answered within connect_timeout.
 * @retval ZJMS_ESTATE         The connection's factory allows only topics.
 * @jms Session.createBrowser(Queue, String)
 */
ZJMS_API zjms_err_t zjms_browser_new(zjms_session_t *session, const zjms_destination_t *queue, const char *selector,
                                     zjms_browser_t **self_p);

/**
 * Make a browser that can also list delayed or outgoing messages. Those that wait for their delivery time come last, in
 * the order of their sending.
 * @param session   Its session.
 * @param queue     The queue.
 * @param selector  Which messages it lists; NULL for all.
 * @param which     The messages to choose from.
 * @param self_p    Receives a browser for you to destroy; NULL on any failure.
 * @retval ZJMS_ESELECTOR      The selector is bad; the detail gives the position.
 * @retval ZJMS_EDESTINATION   `queue` is a topic, or does not exist.
 * @retval ZJMS_ENODISPATCHER  No dispatcher answered within connect_timeout.
 * @retval ZJMS_EUNREACHABLE   The queue's owner is cut off. Outgoing messages can be listed even then.
 */
ZJMS_API zjms_err_t zjms_browser_new_with(zjms_session_t *session, const zjms_destination_t *queue,
                                          const char *selector, zjms_browse_t which, zjms_browser_t **self_p);

/**
 * Make a browser of a durable or shared subscription. It may have consumers meanwhile.
 * @param session    Its session.
 * @param name       The subscription's name.
 * @param client_id  The subscription's client id, or "" if it has none. NULL will do if no other has that name.
 * @param selector   Which messages it lists; NULL for all.
 * @param which      The messages to choose from.
 * @param self_p     Receives a browser for you to destroy; NULL on any failure.
 * @retval ZJMS_ESELECTOR      The selector is bad; the detail gives the position.
 * @retval ZJMS_EDESTINATION   There is no such subscription.
 * @retval ZJMS_EINVAL         Several subscriptions have that name, and `client_id` is NULL.
 * @retval ZJMS_ENODISPATCHER  No dispatcher answered within connect_timeout.
 * @retval ZJMS_EUNREACHABLE   The subscription's owner is cut off. Outgoing messages can be listed even then.
 */
ZJMS_API zjms_err_t zjms_browser_new_subscription(zjms_session_t *session, const char *name, const char *client_id,
                                                  const char *selector, zjms_browse_t which, zjms_browser_t **self_p);

/**
 * Close a browser. Closing it again succeeds.
 * @param self  The browser.
 * @thread Any, at any time.
 * @jms QueueBrowser.close()
 */
ZJMS_API zjms_err_t zjms_browser_close(zjms_browser_t *self);

/**
 * Close a browser and free it.
 * @param self_p  The browser, which may be NULL; set to NULL.
 */
ZJMS_API void zjms_browser_destroy(zjms_browser_t **self_p);

/**
 * Get the next message. The first call begins the scan.
 * @param self       The browser.
 * @param message_p  Receives a copy for you to destroy; NULL on any failure.
 * @retval ZJMS_EEOF           There are no more.
 * @retval ZJMS_ENODISPATCHER  No dispatcher answered within connect_timeout.
 * @jms Enumeration.nextElement()
 */
ZJMS_API zjms_err_t zjms_browser_next(zjms_browser_t *self, zjms_message_t **message_p);

/**
 * Restart the scan from the head of the queue.
 * @param self  The browser.
 * @jms QueueBrowser.getEnumeration()
 */
ZJMS_API zjms_err_t zjms_browser_rewind(zjms_browser_t *self);

/**
 * Get the queue.
 * @param self           The browser.
 * @param destination_p  Receives the queue, lent until the browser is destroyed; NULL for a subscription.
 * @jms QueueBrowser.getQueue()
 */
ZJMS_API zjms_err_t zjms_browser_get_destination(zjms_browser_t *self, const zjms_destination_t **destination_p);

/**
 * Get the selector.
 * @param self        The browser.
 * @param selector_p  Receives its text, lent until the browser is destroyed; NULL when it selects everything.
 * @jms QueueBrowser.getMessageSelector()
 */
ZJMS_API zjms_err_t zjms_browser_get_selector(zjms_browser_t *self, const char **selector_p);

#endif
