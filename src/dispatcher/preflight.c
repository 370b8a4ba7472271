#include "dispatcher/preflight.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <netdb.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "dispatcher/access/crypto.h"
#include "dispatcher/dispatcher.h"
#include "dispatcher/mesh/mesh.h"
#include "link/io/network.h"
#include "store/postgresql/postgresql.h"

/* The store's own files take this much before it holds any message. */
enum { LEAST_MAX_DISK = 256 * 1024 };

zjms_err_t preflight_check_settings(const settings_t *settings)
{
    if (settings->max_disk > 0 && settings->max_disk < LEAST_MAX_DISK)
        return error_set(ZJMS_ECONFIG, "max_disk is %u bytes, which leaves no space for messages; the least is %dKiB",
                         (unsigned)settings->max_disk, LEAST_MAX_DISK / 1024);
    if (settings->store && !settings->host)
        return error_set(ZJMS_ECONFIG, "store is set but host is not; give this host a name, which its standbys share");
    if (settings->listen && !settings->key_file)
        return error_set(ZJMS_ECONFIG, "listen is set but key_file is not; make a key with zjms-admin keygen");
    if (!settings->listen && (settings->peers[0] || settings->beacon))
        return error_set(ZJMS_ECONFIG, "%s is set but listen is not; a host must listen to join a group",
                         settings->beacon ? "beacon" : "peers");
    if (settings->client_listen && settings->listen &&
        strcmp(strrchr(settings->client_listen, ':'), strrchr(settings->listen, ':')) == 0)
        return error_set(ZJMS_ECONFIG, "client_listen and listen have the same port; give each its own");
    return settings->client_listen && crypto_start("client_listen") != ZJMS_OK ? ZJMS_ECONFIG : ZJMS_OK;
}

/* The home, or else the nearest folder above it that exists, must be writable. */
static zjms_err_t check_home(const char *home)
{
    char copy[PATH_MAX];
    snprintf(copy, sizeof copy, "%s", home);
    char *path = copy;
    struct stat status;
    int cause;
    while ((cause = stat(path, &status) == 0 ? 0 : errno) == ENOENT && path[1])
        path = dirname(path);
    if (cause == 0 && !S_ISDIR(status.st_mode))
        cause = ENOTDIR;
    if (cause == 0 && faccessat(AT_FDCWD, path, W_OK | X_OK, AT_EACCESS) != 0)
        cause = errno;
    return cause == 0 ? ZJMS_OK : error_from_errno(cause, "cannot use the home %s", home);
}

/*
 * Binds without listening, and returns an errno or 0. An interface name is not a numeric address, and is not checked.
 */
static int try_bind(char *endpoint)
{
    char *host = endpoint + strlen("tcp://"), *colon = strrchr(endpoint, ':');
    *colon = '\0';
    if (*host == '[') {
        host++;
        colon[-1] = '\0';
    }
    const struct addrinfo hints = {.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    struct addrinfo *address;
    if (getaddrinfo(strcmp(host, "*") == 0 ? "0.0.0.0" : host, colon + 1, &hints, &address) != 0)
        return 0;
    int fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    bool is_bound = fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
                    bind(fd, address->ai_addr, address->ai_addrlen) == 0;
    int cause = is_bound ? 0 : errno;
    if (fd >= 0)
        close(fd);
    freeaddrinfo(address);
    return cause;
}

static bool has_dispatcher(const char *home)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/" HOME_DISPATCHER_PID, home);
    return access(path, F_OK) == 0 && dispatcher_find(home) > 0;
}

static zjms_err_t check_listen(const settings_t *settings)
{
    char endpoint[NETWORK_ENDPOINT_SIZE];
    zjms_err_t err = network_resolve_listen(settings, NULL, endpoint);
    int cause = err == ZJMS_OK ? try_bind(endpoint) : 0;
    /* The port is presumably held by the dispatcher that a new one would replace. */
    if (cause == 0 || (cause == EADDRINUSE && has_dispatcher(settings->home)))
        return err;
    error_record(cause, "listen: cannot bind %s", settings->listen);
    return ZJMS_ECONFIG;
}

static zjms_err_t check_client_listen(const settings_t *settings)
{
    settings_t as_listen = *settings;
    as_listen.listen = settings->client_listen;
    return check_listen(&as_listen) == ZJMS_OK ? ZJMS_OK : error_set(ZJMS_ECONFIG, "client_%s", zjms_error_detail());
}

/* Its messages would never be delivered, or only when `store` is taken out of the settings again. */
static zjms_err_t check_no_embedded_store(const settings_t *settings)
{
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s/" STORE_FOLDER, settings->home);
    if (!store_exists(folder))
        return ZJMS_OK;
    return error_set(ZJMS_ECONFIG,
                     "store names a database, but the home still has an embedded store; take store out to run "
                     "'zjms-admin store backup', then put it back and run 'store restore'; or, for a standby, remove "
                     "the home's host.id and %s",
                     folder);
}

/* A home with a host id has had a store. If that is missing, starting with an empty one would hide the loss. */
zjms_err_t preflight_check_store_not_lost(const char *home)
{
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s/" STORE_FOLDER, home);
    if (store_exists(folder) || uid_is_none(home_host_at(home)))
        return ZJMS_OK;
    return error_set(ZJMS_ECORRUPT,
                     "the store in %s is missing; put it back, restore a backup with 'zjms-admin store restore', or "
                     "remove the home's " HOME_HOST_ID " to start as a new, empty host",
                     folder);
}

static zjms_err_t check_embedded_store(const char *home)
{
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s/" STORE_FOLDER, home);
    return store_exists(folder) ? store_check_version(folder) : preflight_check_store_not_lost(home);
}

zjms_err_t preflight_check_machine(const settings_t *settings)
{
    zjms_err_t err = preflight_check_settings(settings);
    if (err == ZJMS_OK)
        err = check_home(settings->home);
    if (err == ZJMS_OK && settings->store)
        err = check_no_embedded_store(settings);
    if (err == ZJMS_OK && settings->client_listen)
        err = check_client_listen(settings);
    if (err != ZJMS_OK || !settings->listen)
        return err;
    curve_key_t key;
    err = curve_key_load(settings->key_file, &key);
    curve_key_wipe(&key);
    if (err == ZJMS_OK)
        err = check_listen(settings);
    return err == ZJMS_OK && settings->beacon ? mesh_check_beacon(settings) : err;
}

zjms_err_t preflight_check_all(const settings_t *settings)
{
    zjms_err_t err = preflight_check_machine(settings);
    if (err != ZJMS_OK)
        return err;
    return settings->store ? postgresql_probe(settings->store) : check_embedded_store(settings->home);
}
