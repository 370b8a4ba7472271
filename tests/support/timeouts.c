#include "support/timeouts.h"

#include "client/api/connection.h"
#include "support/hosts.h"

static void use_settings(zjms_connection_t *connection, const settings_t *settings)
{
    scope_lock(&connection->scope);
    connection->scope.settings = settings;
    scope_unlock(&connection->scope);
}

static void destroy_settings(void *object)
{
    const settings_t *settings = object;
    settings_destroy(&settings);
}

void shorten_timeout(zjms_connection_t *connection, const char *key, const char *duration)
{
    const settings_t *settings;
    assert_ok(settings_load_with(factory_path_of(SENDING_SIDE), (const char *[]){key, duration, NULL}, &settings));
    test_defer_last(destroy_settings, (void *)settings);
    use_settings(connection, settings);
}

void restore_timeouts(zjms_connection_t *connection)
{
    use_settings(connection, factory_settings(connection->factory));
}
