/*
 * Finds other hosts on a LAN by UDP broadcast. A beacon only suggests an address to dial; the link still needs the key.
 *
 *   beacon = "ZJMS", version, digest, address as text
 *
 * The digest covers the key, the cluster's name and the address. It keeps apart clusters that share a LAN, and stops
 * outsiders from making this host dial addresses of their choice.
 */
#include "dispatcher/mesh/mesh_state.h"

#include <net/if.h>

#include "registry/digest.h"

#define MAGIC "ZJMS\x01"

enum {
    BEACON_PORT = 7645,
    INTERVAL_MS = 1000,
    HINT_LIFETIME_MS = 5000,
    MAGIC_SIZE = sizeof MAGIC - 1,
    HEAD_SIZE = MAGIC_SIZE + DIGEST_SIZE,
    LARGEST_BEACON = 255,
};

static digest_t beacon_digest(const mesh_t *mesh, slice_t address)
{
    char text[LARGEST_BEACON + NAME_MAX_SIZE + 2 * CURVE_KEY_TEXT_SIZE + 8];
    snprintf(text, sizeof text, "%s\n%s\n%.*s\n%s", mesh->key.secret_text, mesh->settings->group, SLICE_ARGS(address),
             mesh->key.secret_text);
    digest_t digest = digest_of(slice_of(text));
    explicit_bzero(text, sizeof text);
    return digest;
}

static zjms_err_t refuse_interface(const char *name)
{
    return error_set(ZJMS_ECONFIG, "beacon: %s is down, or has no IPv4 broadcast address", name);
}

zjms_err_t mesh_check_beacon(const settings_t *settings)
{
    if (HEAD_SIZE + strlen(settings->advertise) > LARGEST_BEACON)
        return error_set(ZJMS_ECONFIG, "beacon: the advertised address is too long for a beacon");
    if (if_nametoindex(settings->beacon) == 0)
        return error_set(ZJMS_ECONFIG, "beacon: this machine has no interface called %s", settings->beacon);
    ziflist_t *usable = ziflist_new();
    const char *name = ziflist_first(usable);
    while (name && strcmp(name, settings->beacon) != 0)
        name = ziflist_next(usable);
    zjms_err_t err = name ? ZJMS_OK : refuse_interface(settings->beacon);
    ziflist_destroy(&usable);
    return err;
}

zjms_err_t beacon_open(mesh_t *mesh)
{
    const settings_t *settings = mesh->settings;
    zjms_err_t err = mesh_check_beacon(settings);
    if (err != ZJMS_OK)
        return err;
    zsys_set_interface(settings->beacon);
    mesh->beacon = zactor_new(zbeacon, NULL);
    zsock_send(mesh->beacon, "si", "CONFIGURE", BEACON_PORT);
    char *own_address = zstr_recv(mesh->beacon);
    bool can_broadcast = own_address && *own_address;
    zstr_free(&own_address);
    if (!can_broadcast)
        return refuse_interface(settings->beacon);
    return mesh_watch(mesh, zsock_fd(mesh->beacon), NULL);
}

void beacon_publish(mesh_t *mesh)
{
    slice_t address = slice_of(mesh->settings->advertise);
    char beacon[LARGEST_BEACON] = MAGIC;
    memcpy(beacon + MAGIC_SIZE, beacon_digest(mesh, address).bytes, DIGEST_SIZE);
    memcpy(beacon + HEAD_SIZE, address.data, address.size);
    zsock_send(mesh->beacon, "sb", "SUBSCRIBE", MAGIC, (size_t)MAGIC_SIZE);
    zsock_send(mesh->beacon, "sbi", "PUBLISH", beacon, HEAD_SIZE + address.size, INTERVAL_MS);
    beacon_read(mesh);
}

static void take_beacon(mesh_t *mesh, slice_t beacon)
{
    if (beacon.size <= HEAD_SIZE || beacon.size > LARGEST_BEACON)
        return;
    slice_t address = {beacon.data + HEAD_SIZE, beacon.size - HEAD_SIZE};
    if (!memchr(address.data, '\0', address.size) && slice_starts_with(address, "tcp://") &&
        memcmp(beacon.data + MAGIC_SIZE, beacon_digest(mesh, address).bytes, DIGEST_SIZE) == 0)
        dial_address_open(mesh, address)->hinted_until_ms = mesh->now_ms + HINT_LIFETIME_MS;
}

/* Each message is the sender's IP address, then its beacon. */
void beacon_read(mesh_t *mesh)
{
    for (zmsg_t *message; (zsock_events(mesh->beacon) & ZMQ_POLLIN) && (message = zmsg_recv(mesh->beacon));) {
        zframe_t *beacon = zmsg_last(message);
        if (beacon)
            take_beacon(mesh, (slice_t){(const char *)zframe_data(beacon), zframe_size(beacon)});
        zmsg_destroy(&message);
    }
}
