/**
 * The directory finds destinations and connection factories by name, as JNDI does for Java.
 *
 * queue:NAME and topic:NAME need no look-up. Any other name is looked up first in the directory's jndi.properties file
 * and then among the names bound in the group. ConnectionFactory always resolves, and so do QueueConnectionFactory and
 * TopicConnectionFactory, whose sessions may use only queues or only topics. A name is up to 255 bytes of UTF-8 with no
 * control characters, and may contain slashes, as jms/Orders does.
 *
 * As with other providers, dynamicQueues/NAME, dynamicTopics/NAME and XAConnectionFactory resolve with no binding. A
 * bad line in the file fails only the look-up of its own name.
 *
 * Look-ups need no dispatcher. Changes go through it, and are on disk and visible to every process of this host when
 * they return. Any number of threads may use one directory at once.
 */
#ifndef ZJMS_DIRECTORY_H
#define ZJMS_DIRECTORY_H

#include <zjms/error.h>

/** What a name stands for. */
typedef enum {
    ZJMS_BINDING_DESTINATION = 1, /**< A queue or a topic. */
    ZJMS_BINDING_FACTORY = 2      /**< A connection factory. */
} zjms_binding_kind_t;

/** Where a name is bound. */
typedef enum {
    ZJMS_BINDING_IN_FILE = 1,  /**< In the jndi.properties file. */
    ZJMS_BINDING_IN_GROUP = 2, /**< In the group's directory. */
    ZJMS_BINDING_BUILT_IN = 3  /**< It is one of the three factories that always exist. */
} zjms_binding_source_t;

/**
 * Receives one name of a listing. The texts are lent until it returns.
 * @param name    The name.
 * @param kind    What it stands for.
 * @param target  A destination as queue:NAME or topic:NAME; for a factory its settings file, or "" for none.
 * @param source  Where it is bound.
 * @param user    What was given to zjms_directory_list().
 */
typedef void (*zjms_binding_visitor_t)(const char *name, zjms_binding_kind_t kind, const char *target,
                                       zjms_binding_source_t source, void *user);

/**
 * Open the directory of the default home.
 * @param path    A jndi.properties file, which is read now; NULL for the one that $ZJMS_JNDI names, if any.
 * @param self_p  Receives a directory for you to destroy; NULL on any failure.
 * @retval ZJMS_ECONFIG  The file cannot be read, or the home's settings hold a mistake; the detail gives the line.
 * @jms new InitialContext()
 */
ZJMS_API zjms_err_t zjms_directory_new(const char *path, zjms_directory_t **self_p);

/**
 * Open the directory of the home that a factory connects to.
 * @param factory  The factory, which is copied; NULL for the default one.
 * @param path     A jndi.properties file, which is read now; NULL for the one that $ZJMS_JNDI names, if any.
 * @param self_p   Receives a directory for you to destroy; NULL on any failure.
 * @retval ZJMS_ECONFIG  The file cannot be read.
 * @jms new InitialContext(Hashtable)
 */
ZJMS_API zjms_err_t zjms_directory_new_for(const zjms_factory_t *factory, const char *path, zjms_directory_t **self_p);

/**
 * Open a directory with bindings given in code, which override those of its file.
 * @param factory  The factory, which is copied; NULL for the default one.
 * @param path     A jndi.properties file, which is read now; NULL for the one that $ZJMS_JNDI names, if any.
 * @param entries  Alternating keys and values, ending with NULL, such as {"queue.jms/Orders", "orders", NULL}. The keys
 *                 are those of a jndi.properties file. May be NULL.
 * @param self_p   Receives a directory for you to destroy; NULL on any failure.
 * @retval ZJMS_ECONFIG  The file cannot be read.
 * @retval ZJMS_EINVAL   A key has no value.
 * @jms new InitialContext(Hashtable)
 */
ZJMS_API zjms_err_t zjms_directory_new_with(const zjms_factory_t *factory, const char *path, const char *const *entries,
                                            zjms_directory_t **self_p);

/**
 * Free a directory. What was looked up in it stays valid.
 * @param self_p  The directory, which may be NULL, and is NULL afterwards.
 * @jms Context.close()
 */
ZJMS_API void zjms_directory_destroy(zjms_directory_t **self_p);

/**
 * Find a queue or a topic.
 * @param self           The directory.
 * @param name           A bound name, or queue:NAME or topic:NAME.
 * @param destination_p  Receives a destination for you to destroy; NULL on any failure.
 * @retval ZJMS_ENOTFOUND     Nothing has that name; the detail gives the most similar known name.
 * @retval ZJMS_EDESTINATION  The name is that of a factory, or is a malformed destination.
 * @retval ZJMS_ECONFIG       Its line in the file holds a mistake; the detail gives the line.
 * @jms Context.lookup(String)
 */
ZJMS_API zjms_err_t zjms_directory_lookup_destination(zjms_directory_t *self, const char *name,
                                                      zjms_destination_t **destination_p);

/**
 * Find a connection factory.
 * @param self       The directory.
 * @param name       A bound name, or one of the three that always resolve.
 * @param factory_p  Receives a factory for you to destroy; NULL on any failure.
 * @retval ZJMS_ENOTFOUND  Nothing has that name; the detail gives the most similar known name.
 * @retval ZJMS_EINVAL     The name is that of a destination.
 * @retval ZJMS_ECONFIG    Its line in the file, or its settings file, holds a mistake or cannot be read.
 * @jms Context.lookup(String)
 */
ZJMS_API zjms_err_t zjms_directory_lookup_factory(zjms_directory_t *self, const char *name, zjms_factory_t **factory_p);

/**
 * Give a destination a new name in the group.
 * @param self         The directory.
 * @param name         The name.
 * @param destination  Any destination but a temporary one. It need not exist yet.
 * @retval ZJMS_EEXISTS        The name is bound in the group already.
 * @retval ZJMS_EINVAL         The name is malformed or reserved.
 * @retval ZJMS_ENODISPATCHER  No dispatcher answered within connect_timeout.
 * @jms Context.bind(String, Object)
 */
ZJMS_API zjms_err_t zjms_directory_bind_destination(zjms_directory_t *self, const char *name,
                                                    const zjms_destination_t *destination);

/**
 * Give a destination a name in the group, replacing any existing binding of that name.
 * @param self         The directory.
 * @param name         The name.
 * @param destination  Any destination but a temporary one. It need not exist yet.
 * @retval ZJMS_EINVAL         The name is malformed or reserved.
 * @retval ZJMS_ENODISPATCHER  No dispatcher answered within connect_timeout.
 * @jms Context.rebind(String, Object)
 */
ZJMS_API zjms_err_t zjms_directory_rebind_destination(zjms_directory_t *self, const char *name,
                                                      const zjms_destination_t *destination);

/**
 * Give a connection factory a new name in the group.
 * @param self  The directory.
 * @param name  The name.
 * @param path  The factory's settings file, or NULL for none. Its absolute path is kept, and read at each look-up.
 * @retval ZJMS_EEXISTS        The name is bound in the group already.
 * @retval ZJMS_EINVAL         The name is malformed.
 * @retval ZJMS_ECONFIG        The file cannot be read or holds a mistake.
 * @retval ZJMS_ENODISPATCHER  No dispatcher answered within connect_timeout.
 * @jms Context.bind(String, Object)
 */
ZJMS_API zjms_err_t zjms_directory_bind_factory(zjms_directory_t *self, const char *name, const char *path);

/**
 * Give a connection factory a name in the group, replacing any existing binding of that name.
 * @param self  The directory.
 * @param name  The name.
 * @param path  The factory's settings file, or NULL for none. Its absolute path is kept, and read at each look-up.
 * @retval ZJMS_EINVAL         The name is malformed.
 * @retval ZJMS_ECONFIG        The file cannot be read or holds a mistake.
 * @retval ZJMS_ENODISPATCHER  No dispatcher answered within connect_timeout.
 * @jms Context.rebind(String, Object)
 */
ZJMS_API zjms_err_t zjms_directory_rebind_factory(zjms_directory_t *self, const char *name, const char *path);

/**
 * Remove a name from the group. The destination or factory itself is not affected.
 * @param self  The directory.
 * @param name  The name.
 * @retval ZJMS_ENOTFOUND      It is not bound in the group.
 * @retval ZJMS_ENODISPATCHER  No dispatcher answered within connect_timeout.
 * @jms Context.unbind(String)
 */
ZJMS_API zjms_err_t zjms_directory_unbind(zjms_directory_t *self, const char *name);

/**
 * List names in the order of their bytes, each once and as a look-up would find it.
 * @param self    The directory.
 * @param prefix  List only the names that start with this, such as "jms/"; NULL for all.
 * @param visit   Called for each name before this returns. It may use the directory.
 * @param user    Passed to `visit`.
 * @jms Context.listBindings(String)
 */
ZJMS_API zjms_err_t zjms_directory_list(zjms_directory_t *self, const char *prefix, zjms_binding_visitor_t visit,
                                        void *user);

#endif
