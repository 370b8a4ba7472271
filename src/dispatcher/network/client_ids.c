/*
 * Keeps a network client's id unique, with the lock and the claim that a local connection uses
 * (client/rpc/client_id.c). A claim has a key of its own and names its holder, so that a connection which moves to
 * another host does not take its own old claim for a rival.
 */
#include "dispatcher/network/state.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/name.h"
#include "base/pack.h"

enum { WATCH_PERIOD_MS = 250 };

static zjms_err_t put_claim(network_link_t *link, uid128_t connection)
{
    const home_t *home = link->network->config.home;
    link->claim = (id_claim_t){.holder = connection, .made_ms = clock_wall_ms(), .pid = (uint64_t)getpid()};
    zjms_err_t err = uid_random(&link->claim.connection);
    if (err == ZJMS_OK)
        err = lock_connection(home, link->claim.connection, &link->claim_lock);
    if (err == ZJMS_OK)
        err = id_claim_put(home, link->client_id, &link->claim);
    list_append(&link->network->claims, &link->claim_link);
    return err;
}

zjms_err_t client_ids_take(network_link_t *link, uid128_t connection, slice_t client_id)
{
    if (client_id.size > NAME_MAX_SIZE)
        return ZJMS_OK; /* The engine refuses it. */
    link->client_id = text_copy(client_id);
    zjms_err_t err = lock_client_id(link->network->config.home, link->client_id, &link->client_id_lock);
    if (err == ZJMS_OK && network_settings(link->network)->listen)
        err = put_claim(link, connection);
    if (err == ZJMS_OK)
        return ZJMS_OK;
    failure_t failure;
    error_save(&failure, err);
    client_ids_release(link);
    return error_restore(&failure);
}

void client_ids_release(network_link_t *link)
{
    if (link->claim_lock)
        id_claim_remove(link->network->config.home, link->claim.connection); /* it ends with its lock if this fails */
    lock_release(&link->claim_lock);
    lock_release(&link->client_id_lock);
    list_remove(&link->claim_link);
    free(link->client_id);
    link->client_id = NULL;
    link->has_lost = link->asks_for_grant = false;
}

static bool find_rival(const network_link_t *link, id_claim_t *rival)
{
    return id_claim_find_rival(link->network->config.home, link->client_id, link->claim.holder, rival);
}

static zjms_err_t grant(network_link_t *link)
{
    link->claim.is_granted = true;
    return id_claim_put(link->network->config.home, link->client_id, &link->claim);
}

static zjms_err_t error_taken(const network_link_t *link, const id_claim_t *rival)
{
    return error_set(ZJMS_ECLIENTID, "the client id '%s' is in use by a connection to the host %s", link->client_id,
                     uid_text(rival->host).text);
}

zjms_err_t client_ids_answer_claim(network_link_t *link, command_t *command)
{
    bool has_synced = scan_bool(&command->fields);
    if (command->fields.failed)
        return error_malformed_fields();
    link->asks_for_grant = true;
    id_claim_t rival;
    bool is_pending = link->claim_lock && !link->claim.is_granted;
    zjms_err_t err = ZJMS_OK;
    if (is_pending && has_synced && !find_rival(link, &rival))
        err = grant(link);
    else if (is_pending && has_synced && id_claim_beats(&rival, &link->claim))
        err = error_taken(link, &rival);
    if (err == ZJMS_OK)
        pack_bool(link_reply(link, command, 1), !link->claim_lock || link->claim.is_granted);
    return err;
}

static void close_connection(network_link_t *link, zjms_err_t err)
{
    buffer_t *out = peer_send_buffer(link->peer);
    command_pack(out, VERB_CLOSED, 0, 2);
    pack_uint(out, err);
    pack_text(out, zjms_error_detail());
    client_ids_release(link);
}

/* A client that reconnects does not ask again, so its claim is granted here once it has had time to be seen. */
static void watch(network_link_t *link, bool is_contested)
{
    /* One that does ask may still be waiting for a slow host. */
    bool is_due = !link->claim.is_granted && !link->asks_for_grant &&
                  clock_wall_ms() - link->claim.made_ms >= 8 * (int64_t)WATCH_PERIOD_MS;
    if (!is_due && (!link->claim.is_granted || (!is_contested && !link->has_lost)))
        return;
    id_claim_t rival;
    bool has_rival = find_rival(link, &rival);
    /* A stronger claim must be seen twice, because its mirror can briefly outlast the claim. */
    bool had_lost = link->has_lost;
    link->has_lost = has_rival && id_claim_beats(&rival, &link->claim);
    if (had_lost && link->has_lost)
        close_connection(link, error_taken(link, &rival));
    else if (is_due && !has_rival)
        grant(link);
}

static void note_contested(void *contested, slice_t client_id, const id_claim_t *claim)
{
    (void)claim;
    char *text = text_copy(client_id);
    zhashx_insert(contested, text, contested);
    free(text);
}

int64_t client_ids_watch(network_t *network)
{
    if (list_is_empty(&network->claims))
        return NEVER;
    if (network->now_ms < network->claims_check_ms)
        return network->claims_check_ms;
    /* Each claim would read every record, so first find out which ids the other hosts claim at all. */
    uint64_t generation = registry_generation(network->config.home, REGISTRY_CLIENT_IDS);
    bool has_changed = generation != network->claims_generation;
    zhashx_t *contested = zhashx_new();
    network->claims_generation = generation;
    if (has_changed)
        id_claims_each_mirrored(network->config.home, note_contested, contested);
    LIST_EACH (network_link_t, link, &network->claims, claim_link)
        watch(link, zhashx_lookup(contested, link->client_id) != NULL);
    zhashx_destroy(&contested);
    return network->claims_check_ms = network->now_ms + WATCH_PERIOD_MS;
}
