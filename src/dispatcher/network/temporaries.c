/* Keeps the registry's records of a network client's temporary destinations, by which senders know that they exist. */
#include "dispatcher/network/state.h"

#include "base/name.h"
#include "base/pack.h"
#include "dispatcher/os/descriptors.h"
#include "registry/temporary.h"

enum { REMOVED_AT_ONCE = 64 };

static zjms_err_t check_own(const network_link_t *link, slice_t name, char text[NAME_BUFFER_SIZE])
{
    uid128_t host, owner;
    zjms_err_t err = name_check(name, false);
    if (err != ZJMS_OK)
        return err;
    snprintf(text, NAME_BUFFER_SIZE, "%.*s", SLICE_ARGS(name));
    if (name_parse_temporary(name, &host, &owner) && uid_equals(owner, link->connection->id) &&
        uid_equals(host, home_host(link->network->config.home)))
        return ZJMS_OK;
    return error_set(ZJMS_EDESTINATION, "%s is not a temporary destination of this connection on this host", text);
}

zjms_err_t temporaries_create(network_link_t *link, slice_t name)
{
    const home_t *home = link->network->config.home;
    network_connection_t *connection = link->connection;
    char text[NAME_BUFFER_SIZE];
    zjms_err_t err = check_own(link, name, text);
    if (err != ZJMS_OK || (connection->temporaries && zhashx_lookup(connection->temporaries, text)))
        return err;
    if (!connection->temporaries) {
        connection->temporaries = zhashx_new();
        connection->users_count = access_temporary_count(link->network->config.access, link->client);
    }
    if (*connection->users_count >= network_settings(link->network)->user_max_objects)
        return error_set(ZJMS_ERESOURCE, "the user has as many temporary destinations as user_max_objects allows; "
                                         "delete some of them");
    if (!connection->lock && (err = descriptors_check_for_user()) != ZJMS_OK)
        return err;
    if (!connection->lock && (err = lock_connection(home, connection->id, &connection->lock)) != ZJMS_OK)
        return err;
    if ((err = temporary_add(home, name)) != ZJMS_OK)
        return err;
    zhashx_insert(connection->temporaries, text, connection);
    ++*connection->users_count;
    return ZJMS_OK;
}

zjms_err_t temporaries_delete(network_link_t *link, slice_t name)
{
    char text[NAME_BUFFER_SIZE];
    zjms_err_t err = check_own(link, name, text);
    if (err == ZJMS_OK)
        err = temporary_remove(link->network->config.home, name);
    if (err == ZJMS_OK && link->connection->temporaries && zhashx_lookup(link->connection->temporaries, text)) {
        zhashx_delete(link->connection->temporaries, text);
        --*link->connection->users_count;
    }
    return err;
}

bool temporaries_end(const network_t *network, network_connection_t *connection)
{
    zhashx_t *names = connection->temporaries;
    const char *some[REMOVED_AT_ONCE];
    size_t count = 0;
    for (void *item = names ? zhashx_first(names) : NULL; item && count < REMOVED_AT_ONCE; item = zhashx_next(names))
        some[count++] = zhashx_cursor(names);
    for (size_t i = 0; i < count; i++) {
        /* The lock ends a record that cannot be removed. */
        temporary_remove(network->config.home, slice_of(some[i]));
        zhashx_delete(names, some[i]);
        --*connection->users_count;
    }
    if (names && zhashx_size(names) > 0)
        return false;
    zhashx_destroy(&connection->temporaries);
    lock_release(&connection->lock);
    return true;
}

zjms_err_t temporaries_answer_check(network_link_t *link, command_t *command)
{
    const network_t *network = link->network;
    const home_t *home = network->config.home;
    slice_t name = scan_str(&command->fields);
    zjms_err_t err = command->fields.failed ? error_malformed_fields() : name_check(name, false);
    if (err != ZJMS_OK)
        return err;
    uid128_t host, owner;
    bool is_unheard_of = network_settings(network)->listen && temporary_is_unheard_of(home, name);
    /* After a restart, the engine keeps a queue for an owner that has yet to return and record it again. */
    bool is_left_to_engine = name_is_queue(name) && name_parse_temporary(name, &host, &owner) &&
                             network->now_ms < network->started_ms + network->heartbeat_timeout_ms &&
                             !connection_is_alive(home, owner);
    err = is_unheard_of || is_left_to_engine ? ZJMS_OK : temporary_check(home, name);
    if (err == ZJMS_OK)
        pack_bool(link_reply(link, command, 1), is_unheard_of);
    return err;
}
