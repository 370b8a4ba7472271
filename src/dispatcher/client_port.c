/* Sets up the checks on users, and the port for clients over the network. */
#include "dispatcher/dispatcher_state.h"

#include <stdlib.h>
#include <zmq.h>

#include "base/log.h"
#include "dispatcher/access/server_key.h"
#include "dispatcher/net/meter.h"
#include "link/io/network.h"
#include "wire/fragment.h"

/* Besides its queue, libzmq holds the frame that it is reading, and so does the dispatcher. */
enum { MOST_UNREAD = (PORT_CLIENT_FRAMES + 4) * FRAGMENT_FRAME_MOST, FRAME_ALLOWANCE = 64 };

static peer_t *find_peer(void *self, uint64_t number)
{
    return driver_find_peer(self, number);
}

void client_port_prepare(dispatcher_t *self)
{
    self->access = access_new(&(access_config_t){.settings = &self->settings,
                                                 .engine = &self->engine,
                                                 .naming = &self->naming,
                                                 .host_label = self->label,
                                                 .server_key = self->server_key,
                                                 .wake_fd = self->wake_fd,
                                                 .user = self,
                                                 .find_peer = find_peer});
}

/* Z85 has signs that shells and YAML take for their own, so users get the key in hexadecimal. */
static void keep_public_key(dispatcher_t *self, const curve_key_t *key)
{
    uid128_t halves[2];
    zmq_z85_decode((uint8_t *)halves, key->public_text);
    snprintf(self->server_key, sizeof self->server_key, "%s%s", uid_text(halves[0]).text, uid_text(halves[1]).text);
}

static zjms_err_t listen_with(dispatcher_t *self, const curve_key_t *key)
{
    char endpoint[NETWORK_ENDPOINT_SIZE];
    settings_t settings = *self->settings;
    settings.listen = settings.client_listen;
    if (network_resolve_listen(&settings, NULL, endpoint) != ZJMS_OK)
        return error_set(ZJMS_ECONFIG, "client_%s", zjms_error_detail());
    zjms_err_t err = meter_start((uint16_t)strtol(strrchr(endpoint, ':') + 1, NULL, 10), MOST_UNREAD);
    port_config_t config = {.endpoint = endpoint,
                            .max_frame_size = FRAGMENT_FRAME_MOST + FRAME_ALLOWANCE,
                            .key = key,
                            .is_client_port = true};
    self->network =
        network_new(&(network_config_t){self->home, &self->settings, self->engine, self->access}, clock_boot_ms());
    if (err == ZJMS_OK)
        err = relay_new(&(relay_config_t){self->home, &self->settings, self->engine, self->access}, &self->relay);
    router_handler_t handler = driver_for_router(self);
    return err != ZJMS_OK ? err : router_new(&config, self->wake_fd, &handler, &self->client_router);
}

/* A member with no port of its own still derives the key, to give to the users of the other members. */
zjms_err_t client_port_open(dispatcher_t *self)
{
    const settings_t *settings = self->settings;
    if (!settings->client_listen && !settings->listen)
        return ZJMS_OK;
    curve_key_t key;
    zjms_err_t err = server_key_derive(settings->key_file, self->client_port_secret, &key);
    if (err == ZJMS_OK)
        keep_public_key(self, &key);
    if (err == ZJMS_OK && settings->client_listen && (err = listen_with(self, &key)) == ZJMS_OK)
        log_info("listening for clients at %s, with server_key %s", settings->client_listen, self->server_key);
    curve_key_wipe(&key);
    return settings->client_listen ? err : ZJMS_OK;
}
