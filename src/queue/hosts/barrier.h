/* A barrier asks each other member whether its publishers feed a subscription, and keeps asking until all say yes. */
#ifndef QUEUE_HOSTS_BARRIER_H
#define QUEUE_HOSTS_BARRIER_H

#include "queue/core/client.h"

typedef struct barrier barrier_t;

/* `answered` has just said yes. It is NULL if only links or members may have changed. This may stop the barrier. */
typedef void barrier_fn(barrier_t *self, const host_t *answered);

/* A zeroed barrier has not started, and waits for nobody. */
struct barrier {
    engine_t *engine;
    list_t link;
    uint64_t serial;
    const char *subscription; /* This names the subscription's queue. If it is NULL, any answer counts as yes. */
    barrier_fn *on_change;
    deque_t entries;
    bool takes_new_members;
    bool awaits_joining; /* This host does not yet know who the members are. */
    engine_timer_t timer;
    int64_t pause_ms;
};

/* Start the barrier with no hosts. `subscription` is not copied. */
void barrier_start(barrier_t *self, engine_t *engine, const char *subscription, barrier_fn *on_change);
void barrier_stop(barrier_t *self);
void barrier_add(barrier_t *self, host_t *host);
/* Add every member, and also those that become known while `takes_new_members` is set. */
void barrier_add_everyone(barrier_t *self);
void barrier_take_new_members(barrier_t *self, bool takes_new_members);
/* Note that the host is known, by other means, to feed the subscription. */
void barrier_note_answer(barrier_t *self, const host_t *host);
/* Ask again now, since a link was made or the members have changed. */
void barriers_wake(engine_t *engine);

bool barrier_is_complete(const barrier_t *self);
/* Return whether a reachable host has yet to say yes. */
bool barrier_awaits_linked_host(const barrier_t *self);
/* Append what the barrier is waiting for, such as "host b is cut off". */
void barrier_explain(const barrier_t *self, buffer_t *out);

/* Pack and read the barrier for a record. Reading adds to a barrier that has already started. */
void barrier_pack(buffer_t *out, const barrier_t *self);
void barrier_scan(scan_t *scan, barrier_t *self);

#endif
