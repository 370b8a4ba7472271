/* The other hosts of the group: who owns what, the link to each, and requests over it. */
#ifndef QUEUE_HOST_H
#define QUEUE_HOST_H

#include "base/clock_offset.h"
#include "queue/client.h"
#include "wire/host_command.h"

struct host {
    engine_t *engine;
    list_t link;
    uid128_t id;
    char *label;
    bool is_retired;
    client_t *client; /* NULL while it is cut off */

    zhashx_t *calls;
    char *acting_as; /* the client id that it last heard from us */
    clock_offset_t clock;
    int64_t clock_told_ms;

    zhashx_t *inflows;
    list_t loans;
    list_t debts;
    zhashx_t *debts_by_number;
    uint64_t newest_debt_write_batch;
    zhashx_t *borrowers; /* our consumers that borrow from it */
};

/* `results` is empty unless `err` is ZJMS_OK; else this thread's error detail has the cause. */
typedef void call_fn(host_t *host, slice_t context, zjms_err_t err, scan_t *results);

host_t *host_open(engine_t *engine, uid128_t id);
/* Gives NULL for this host. */
zjms_err_t host_find_labelled(engine_t *engine, slice_t label, host_t **self_p);
/* `self` is NULL for this host. */
const char *host_label(const engine_t *engine, const host_t *self);
/* The other host that owns a queue or a subscription's queue; NULL when this host does, or none. */
host_t *host_owning(engine_t *engine, slice_t name);
/* Its link has gone. */
void host_disconnect(host_t *self);
void hosts_destroy(engine_t *engine);

/* These need the link. Each returns the buffer for `field_count` fields. */
buffer_t *host_send(host_t *self, unsigned verb, uint32_t field_count);
/* `done` runs exactly once. Unless NULL, `context_p` gets a buffer for what it must know. */
buffer_t *host_call(host_t *self, unsigned verb, uint32_t field_count, call_fn *done, buffer_t **context_p);
void host_act_as(host_t *self, const char *client_id);
/* Before sending it runs. */
void host_tell_clock(host_t *self);

handler_fn handle_host_reply, handle_host_clock, handle_acting_as;

#endif
