/* A roll call: asking each other member whether it feeds a subscription, again and again until all have said so. */
#ifndef QUEUE_HOSTS_BARRIER_H
#define QUEUE_HOSTS_BARRIER_H

#include "queue/core/client.h"

typedef struct roll_call roll_call_t;

/* `answered` has just said yes, or is NULL when only links or members may have changed. It may stop the roll call. */
typedef void roll_call_fn(roll_call_t *self, const host_t *answered);

/* All zeros is one that has not started, and awaits nobody. */
struct roll_call {
    engine_t *engine;
    list_t link;
    uint64_t serial;
    const char *subscription; /* the name of its queue; with NULL, any answer will do */
    roll_call_fn *on_change;
    deque_t entries;
    bool takes_new_members;
    bool awaits_joining; /* this host has yet to learn who the members are */
    alarm_t alarm;
    int64_t pause_ms;
};

/* Start with no hosts. `subscription` is borrowed. */
void roll_call_start(roll_call_t *self, engine_t *engine, const char *subscription, roll_call_fn *on_change);
void roll_call_stop(roll_call_t *self);
void roll_call_add(roll_call_t *self, host_t *host);
/* Add every member, and those that become known while `takes_new_members` holds. */
void roll_call_add_everyone(roll_call_t *self);
void roll_call_take_new_members(roll_call_t *self, bool takes_new_members);
/* The host is known by other means to feed the subscription. */
void roll_call_note_answer(roll_call_t *self, const host_t *host);
/* A link was made, or the members have changed. */
void roll_calls_wake(engine_t *engine);

bool roll_call_is_complete(const roll_call_t *self);
/* Whether a host that can be reached has yet to say yes. */
bool roll_call_awaits_linked_host(const roll_call_t *self);
/* Append who is awaited, such as "host b is cut off". */
void roll_call_explain(const roll_call_t *self, buffer_t *out);

/* For a record. Scanning adds to one that has started. */
void roll_call_pack(buffer_t *out, const roll_call_t *self);
void roll_call_scan(scan_t *scan, roll_call_t *self);



#endif
