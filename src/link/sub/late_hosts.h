/*
 * Tracks the hosts that did not know of a live subscriber when it was created. When one of them catches up, the
 * subscriber reports a gap of unknown size.
 */
#ifndef LINK_SUB_LATE_HOSTS_H
#define LINK_SUB_LATE_HOSTS_H

#include "registry/home.h"

/* All zeros is an empty set. */
typedef struct {
    buffer_t ids;        /* host ids, laid end to end */
    bool is_all_others;  /* the members were unknown, so `ids` lists the hosts that are not late */
    uint64_t subscribed; /* the generation of REGISTRY_SUBSCRIBERS that included the subscriber */
    uint64_t read_up_to; /* one more than the generation of REGISTRY_CAUGHT_UP that was last read */
} late_hosts_t;

static inline bool late_hosts_remain(const late_hosts_t *self)
{
    return self->ids.size > 0 || self->is_all_others;
}

/* Call it when the host knows of the subscriber. Returns true if it was late until now. */
bool late_hosts_remove(late_hosts_t *self, uid128_t host);
/* Remove the hosts that the dispatcher has seen catch up, and return whether there were any. It is cheap if not. */
bool late_hosts_read(late_hosts_t *self, const home_t *home);

#endif
