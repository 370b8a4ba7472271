/*
 * A connection's exclusive hold on its client id: a file lock on its own host, and a claim that the other hosts of the
 * cluster can see. A network connection's dispatcher holds both for it. Call these with the mutex held.
 */
#ifndef CLIENT_RPC_CLIENT_ID_H
#define CLIENT_RPC_CLIENT_ID_H

#include "client/rpc/scope.h"
#include "registry/client_id.h"
#include "registry/lock.h"

typedef struct {
    scope_t *scope;
    home_lock_t *lock;
    /* The rest is used only in a cluster. */
    id_claim_t claim;
    reactor_timer_t watch;
    uint64_t generation; /* of the registry's claims, when they were last read */
    bool has_lost;       /* the last check found a stronger claim */
} client_id_hold_t;

/* Fails with ZJMS_ECLIENTID when a connection on this host or a reachable one has the id. */
zjms_err_t client_id_claim(client_id_hold_t *self, const char *client_id);
/* The scope still knows the id afterwards, but others may take it. */
void client_id_release(client_id_hold_t *self);

#endif
