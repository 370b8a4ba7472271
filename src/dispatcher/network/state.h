/* The private state of this folder. */
#ifndef DISPATCHER_NETWORK_STATE_H
#define DISPATCHER_NETWORK_STATE_H

#include "base/list.h"
#include "dispatcher/network/network.h"
#include "queue/util/memory.h"
#include "registry/client_id.h"
#include "registry/lock.h"

typedef struct network_connection network_connection_t;

/* One client's tcp link. */
typedef struct {
    network_t *network;
    uint64_t key;
    list_t link;
    peer_t *peer;
    client_t *client;
    network_connection_t *connection; /* NULL before HELLO, and once another link has taken it over */
    bool is_dropped;
    bool is_messaging; /* it has done more than administer and look up */
    int64_t pinged_ms;
    int64_t listings_paid_ms; /* when the time that its listings took will have been made up for */

    /* The client id is let go with the link, so that a program that is restarted can have it at once. */
    char *client_id;
    home_lock_t *client_id_lock;
    home_lock_t *claim_lock; /* keeps `claim` alive in the registry; only in a cluster */
    id_claim_t claim;
    list_t claim_link;
    bool has_lost;       /* the last check found a stronger claim */
    bool asks_for_grant; /* it has sent VERB_CLAIM for this claim */
} network_link_t;

/* It outlasts its link by heartbeat_timeout if it has temporary destinations. */
struct network_connection {
    uid128_t id;
    network_link_t *link;
    list_t absent_link;
    int64_t ends_ms;       /* while it has no link */
    home_lock_t *lock;     /* keeps its records alive; taken with the first of them */
    zhashx_t *temporaries; /* a set of names, or NULL */
    uint64_t *users_count; /* of its user's temporary destinations; set with `temporaries` */
};

struct network {
    network_config_t config;
    zhashx_t *links_by_client;
    list_t links;
    zhashx_t *connections;
    list_t absent_connections; /* the longest absent first */
    list_t ending_connections; /* those whose temporary destinations are being removed */
    list_t claims;             /* the links that have one */
    bool is_retiring;
    uint64_t claims_generation;
    int64_t heartbeat_timeout_ms;
    int64_t silence_limit_ms;
    int64_t started_ms;
    int64_t now_ms;
    int64_t sweep_ms;
    int64_t claims_check_ms;
    int64_t deaf_until_ms; /* the dispatcher itself was not reading, so silence proves nothing before this */
};

static inline const settings_t *network_settings(const network_t *self)
{
    return *self->config.settings;
}

/* network.c: start a reply and return the buffer for its results. The command must have a request number. */
buffer_t *link_reply(network_link_t *self, const command_t *command, uint32_t result_count);

/* client_ids.c */
zjms_err_t client_ids_take(network_link_t *link, uid128_t connection, slice_t client_id);
void client_ids_release(network_link_t *link);
zjms_err_t client_ids_answer_claim(network_link_t *link, command_t *command);
/* Close the connections whose ids another host has a better claim to. Returns when to call again. */
int64_t client_ids_watch(network_t *network);

/* temporaries.c. The first two leave a queue's reply to the engine. */
zjms_err_t temporaries_create(network_link_t *link, slice_t name);
zjms_err_t temporaries_delete(network_link_t *link, slice_t name);
/* There may be thousands, so each call removes a few. Returns true once all are gone. */
bool temporaries_end(const network_t *network, network_connection_t *connection);
zjms_err_t temporaries_answer_check(network_link_t *link, command_t *command);

/* retiring.c */
bool retiring_turns_clients_away(const network_t *network);

/* records.c */
zjms_err_t records_answer(network_link_t *link, command_t *command);

#define error_malformed_fields() error_set(ZJMS_EPROTOCOL, "the command's fields are malformed")

#endif
