/*
 * Claims to client ids across a cluster. On one host, a lock keeps an id unique. Dispatchers copy these records to each
 * other, so that hosts see each other's claims.
 *
 *   claim = [client id, wall-clock ms when it was made, whether it was granted, pid, holder]
 *
 * It is keyed by the id of the connection whose lock keeps it alive. For a network client the dispatcher draws that id,
 * and `holder` is the client's own.
 */
#ifndef REGISTRY_CLIENT_ID_H
#define REGISTRY_CLIENT_ID_H

#include "registry/record.h"

typedef struct {
    uid128_t connection;
    uid128_t holder; /* none for a local connection */
    uid128_t host;   /* filled in by reading */
    int64_t made_ms;
    bool is_granted; /* false while its connection is still looking for rivals */
    uint64_t pid;    /* only for error messages */
} id_claim_t;

zjms_err_t id_claim_put(const home_t *home, const char *client_id, const id_claim_t *claim);
zjms_err_t id_claim_remove(const home_t *home, uid128_t connection);
/* Visit the other hosts' claims. */
void id_claims_each_mirrored(const home_t *home, void (*visit)(void *user, slice_t client_id, const id_claim_t *claim),
                             void *user);
/* Find the strongest of them to an id, leaving out those of the connection `own`. False when there is none. */
bool id_claim_find_rival(const home_t *home, const char *client_id, uid128_t own, id_claim_t *rival);
/* A granted claim wins, then the earlier one. Every host gets the same answer, even if their clocks differ. */
bool id_claim_beats(const id_claim_t *self, const id_claim_t *other);

#endif
