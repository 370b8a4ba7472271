/*
 * A transport is how a connection reaches the rest of zjms. The local one shares a home with its dispatcher, and reads
 * the registry there. The network one has no files at all, and asks its dispatcher instead. Call these with the mutex
 * held; those that take a deadline may release it.
 */
#ifndef CLIENT_RPC_TRANSPORT_H
#define CLIENT_RPC_TRANSPORT_H

#include "client/util/close_guard.h"
#include "link/uplink/uplink.h"
#include "registry/record.h"
#include "wire/delivery_log.h"

struct scope;

typedef struct {
    zjms_err_t (*dial)(struct scope *scope, const uplink_handlers_t *handlers, void *user, uplink_t **uplink_p);
    /* False if it is known that no dispatcher runs, so that there is no need to wait for one. */
    bool (*may_have_dispatcher)(const struct scope *scope);
    /* Say why no dispatcher has answered. */
    zjms_err_t (*explain_outage)(const struct scope *scope);
    /* The id of the dispatcher's host, or none if that is not known yet. */
    uid128_t (*host)(const struct scope *scope);
    /* Map a consumer's delivery log, and `extension_size` bytes of its extension. */
    zjms_err_t (*map_delivery_log)(const struct scope *scope, const char *name, size_t extension_size,
                                   delivery_log_t **delivery_log_p, delivery_log_extension_t *extension);
    /* Fail with ZJMS_EDESTINATION for a topic that auto_create forbids. Other destinations pass. */
    zjms_err_t (*check_topic)(const struct scope *scope, slice_t destination);
    /*
     * Fail with ZJMS_EDESTINATION if a temporary destination is gone. `is_unheard_of_p` says that it belongs to another
     * host of the cluster, and that this host has no record of it.
     */
    zjms_err_t (*check_temporary)(struct scope *scope, slice_t destination, const deadline_t *deadline,
                                  bool *is_unheard_of_p);
    /* How long that check holds, if `temporaries_generation` stays the same. */
    int64_t temporary_trusted_ms;
} transport_t;

extern const transport_t local_transport;
extern const transport_t network_transport;

#endif
