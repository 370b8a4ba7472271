/**
 * Connection factories: the settings from which connections are made.
 *
 * Look one up in the directory, or make one from a settings file. Any number of threads may use a factory at once.
 * A connection copies what it needs, so the factory may be changed or destroyed afterwards.
 */
#ifndef ZJMS_FACTORY_H
#define ZJMS_FACTORY_H

#include <zjms/error.h>

/** The kinds of destination that a factory's sessions may use; any other gives ZJMS_ESTATE. */
typedef enum {
    ZJMS_DOMAIN_ANY = 0,   /**< Queues and topics: ConnectionFactory. */
    ZJMS_DOMAIN_QUEUE = 1, /**< Queues only: QueueConnectionFactory. */
    ZJMS_DOMAIN_TOPIC = 2  /**< Topics only: TopicConnectionFactory. */
} zjms_domain_t;

/**
 * Make a factory.
 * @param settings_path  A settings file, as zjms.conf(5) describes; NULL for the home's own.
 * @param self_p         Receives a factory for you to destroy; NULL on any failure.
 * @retval ZJMS_ECONFIG  A setting is wrong; the detail names its file and line.
 * @jms ConnectionFactory
 */
ZJMS_API zjms_err_t zjms_factory_new(const char *settings_path, zjms_factory_t **self_p);

/**
 * Make a factory with settings given in code, which override those of files and of the environment.
 * @param settings_path  A settings file, as zjms.conf(5) describes; NULL for the home's own.
 * @param entries        Alternating keys and values, ending with NULL, such as {"home", "/srv/zjms", NULL}. The keys
 *                       are those of a factory's settings file. May be NULL.
 * @param self_p         Receives a factory for you to destroy; NULL on any failure.
 * @retval ZJMS_ECONFIG  A setting is wrong; the detail names it.
 * @retval ZJMS_EINVAL   A key has no value.
 */
ZJMS_API zjms_err_t zjms_factory_new_with(const char *settings_path, const char *const *entries,
                                          zjms_factory_t **self_p);

/**
 * Free a factory. Its connections stay open.
 * @param self_p  The factory, which may be NULL; set to NULL.
 */
ZJMS_API void zjms_factory_destroy(zjms_factory_t **self_p);

/**
 * Give later connections a client id, which they cannot then change.
 * @param self       The factory.
 * @param client_id  Up to 255 bytes of printable UTF-8; NULL for none.
 * @retval ZJMS_ECLIENTID  The id is empty, too long or not printable.
 */
ZJMS_API zjms_err_t zjms_factory_set_client_id(zjms_factory_t *self, const char *client_id);

/**
 * Give the client id of later connections.
 * @param self  The factory.
 * @return The id, lent until it is next set; NULL when there is none.
 */
ZJMS_API const char *zjms_factory_client_id(const zjms_factory_t *self);

/**
 * Allow the sessions of later connections to use only queues, only topics, or both.
 * @param self    The factory.
 * @param domain  The kinds of destination that they may use.
 * @retval ZJMS_EINVAL  There is no such domain.
 * @jms QueueConnectionFactory, TopicConnectionFactory
 */
ZJMS_API zjms_err_t zjms_factory_set_domain(zjms_factory_t *self, zjms_domain_t domain);

/**
 * Tell which kinds of destination the sessions of later connections may use.
 * @param self  The factory.
 * @return The domain.
 */
ZJMS_API zjms_domain_t zjms_factory_domain(const zjms_factory_t *self);

/**
 * Name the home that the factory's connections use. With the setting `url` they use none, and it need not exist.
 * @param self  The factory.
 * @return The directory's path, lent until the factory is destroyed.
 */
ZJMS_API const char *zjms_factory_home(const zjms_factory_t *self);

#endif
