#include "client/rpc/credentials.h"

#include <pwd.h>
#include <stdlib.h>
#include <unistd.h>

#include "wire/login.h"

static bool is_given(const char *text)
{
    return text && *text;
}

static bool is_own_user(const char *user)
{
    char storage[16384];
    struct passwd entry;
    struct passwd *found = NULL;
    return getpwuid_r(geteuid(), &entry, storage, sizeof storage, &found) == 0 && found &&
           strcmp(found->pw_name, user) == 0;
}

static zjms_err_t prepare_login(scope_t *scope, const char *user, const char *password)
{
    if (!is_given(user) || !is_given(password))
        return error_set(ZJMS_ESECURITY,
                         "logging in needs both a user and a password, and the %s is missing; 'zjms-admin user add "
                         "NAME --out FILE' writes a settings file that has them",
                         is_given(user) ? "password" : "user");
    if (strlen(user) > LOGIN_NAME_MOST || strlen(password) > LOGIN_PASSWORD_MOST)
        return error_set(ZJMS_ESECURITY, "a user's name has at most %d bytes, and a password %d", LOGIN_NAME_MOST,
                         LOGIN_PASSWORD_MOST);
    scope->user = strdup(user);
    scope->password = strdup(password);
    zjms_err_t err = scope->user && scope->password ? uid_random(&scope->secret) : error_no_memory();
    scope->id = login_connection_id(scope->secret);
    return err;
}

zjms_err_t credentials_choose(scope_t *scope, const char *user, const char *password)
{
    const settings_t *settings = scope->settings;
    if (settings->url[0] && !settings->server_key)
        return error_set(ZJMS_ECONFIG, "url is set but server_key is not, so the dispatcher cannot be told from an "
                                       "impostor; the file that 'zjms-admin user add NAME --out FILE' writes has both");
    /* Otherwise the program would publish in a home of its own, where nobody listens. */
    if (settings->server_key && !settings_is_given(settings, "url"))
        return error_set(ZJMS_ECONFIG, "server_key is set but url is not: give the dispatcher's address as url or "
                                       "ZJMS_URL, or set that to none to use the home on this machine");
    if (settings->url[0] && !is_given(user) && !is_given(password))
        return prepare_login(scope, settings->user, settings->password);
    if (settings->url[0] || is_given(password))
        return prepare_login(scope, user, password);
    if (is_given(user) && !is_own_user(user))
        return error_set(ZJMS_ESECURITY, "the user is not this process's own: give that user's password, or none and "
                                         "run the program as a Unix user that has access to the home");
    return uid_random(&scope->id);
}

void credentials_free(scope_t *scope)
{
    if (scope->password)
        explicit_bzero(scope->password, strlen(scope->password));
    free(scope->password);
    free(scope->user);
}
