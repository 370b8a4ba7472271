/*
 * Tracks the other hosts of the cluster: which queues each owns, the link to it, and the requests sent over that link.
 */
#ifndef QUEUE_HOSTS_HOST_H
#define QUEUE_HOSTS_HOST_H

#include "base/clock_offset.h"
#include "queue/core/client.h"
#include "wire/host_command.h"

struct host {
    engine_t *engine;
    list_t link;
    uid128_t id;
    char *label;
    bool is_retired;
    client_t *client; /* This is NULL while the host is cut off. */

    zhashx_t *calls;
    clock_offset_t clock;
    int64_t clock_told_ms;

    /* The cluster folder owns the contents of these. */
    struct {
        zhashx_t *inbounds;
        list_t loans;
        list_t remote_acks;
        zhashx_t *remote_acks_by_number;
        uint64_t newest_remote_ack_write_batch;
        zhashx_t *proxies; /* These are this host's proxy consumers of its queues. */
    } cluster;
};

/* If `err` is not ZJMS_OK, `results` is empty and this thread's error detail has the cause. */
typedef void call_fn(host_t *host, slice_t args, zjms_err_t err, scan_t *results);

host_t *host_open(engine_t *engine, uid128_t id);
/* Find a host by its label or id. `*self_p` is NULL for this host. */
zjms_err_t host_find_labelled(engine_t *engine, slice_t label, host_t **self_p);
/* `self` is NULL for this host. */
const char *host_label(const engine_t *engine, const host_t *self);
/* Append "host LABEL" for another host. Its id is added if the label alone could also mean a different host. */
void host_describe(const host_t *self, buffer_t *out);
/* Return the other host that owns a queue or a subscription's queue. Returns NULL if this host or no host owns it. */
host_t *host_owning(engine_t *engine, slice_t name);
/* Note a queue's owner, or all zeros for none. Returns whether that is a change. */
bool owner_set(engine_t *engine, const char *queue, uid128_t owner);
void owner_forget(engine_t *engine, const char *queue);

/* These are the steps of a change of links or members. cluster/membership.c calls them in the right order. */
void host_attach(host_t *self, client_t *client);
void host_detach(host_t *self);
void host_fail_calls(host_t *self);
void host_retire(host_t *self);
void hosts_destroy(engine_t *engine);

/* The host must be linked for these. Each returns the buffer to pack `field_count` fields into. */
buffer_t *host_send(host_t *self, unsigned verb, uint32_t field_count);
/* `done` runs exactly once. It gets a copy of `args`. */
buffer_t *host_call(host_t *self, unsigned verb, uint32_t field_count, call_fn *done, slice_t args);
/* Say for which client the next commands are sent. */
void host_act_as(host_t *self, const char *client_id, const char *who);
/* Call this before sending the host message batches, since their times are on this host's clock. */
void host_tell_clock(host_t *self);

handler_fn handle_host_reply, handle_host_clock, handle_acting_as;

#endif
