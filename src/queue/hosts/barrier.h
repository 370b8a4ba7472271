/* A roll call: asking each other member whether it feeds a subscription, again and again until all have said so. */
#ifndef QUEUE_HOSTS_BARRIER_H
#define QUEUE_HOSTS_BARRIER_H

#include "queue/core/client.h"

typedef struct barrier barrier_t;

/* `answered` has just said yes, or is NULL when only links or members may have changed. It may stop the roll call. */
typedef void barrier_fn(barrier_t *self, const host_t *answered);

/* All zeros is one that has not started, and awaits nobody. */
struct barrier {
    engine_t *engine;
    list_t link;
    uint64_t serial;
    const char *subscription; /* the name of its queue; with NULL, any answer will do */
    barrier_fn *on_change;
    deque_t entries;
    bool takes_new_members;
    bool awaits_joining; /* this host has yet to learn who the members are */
    engine_timer_t timer;
    int64_t pause_ms;
};

/* Start with no hosts. `subscription` is borrowed. */
void barrier_start(barrier_t *self, engine_t *engine, const char *subscription, barrier_fn *on_change);
void barrier_stop(barrier_t *self);
void barrier_add(barrier_t *self, host_t *host);
/* Add every member, and those that become known while `takes_new_members` holds. */
void barrier_add_everyone(barrier_t *self);
void barrier_take_new_members(barrier_t *self, bool takes_new_members);
/* The host is known by other means to feed the subscription. */
void barrier_note_answer(barrier_t *self, const host_t *host);
/* A link was made, or the members have changed. */
void barriers_wake(engine_t *engine);

bool barrier_is_complete(const barrier_t *self);
/* Whether a host that can be reached has yet to say yes. */
bool barrier_awaits_linked_host(const barrier_t *self);
/* Append who is awaited, such as "host b is cut off". */
void barrier_explain(const barrier_t *self, buffer_t *out);

/* For a record. Scanning adds to one that has started. */
void barrier_pack(buffer_t *out, const barrier_t *self);
void barrier_scan(scan_t *scan, barrier_t *self);

#endif
