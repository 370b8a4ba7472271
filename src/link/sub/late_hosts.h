/*
 * The hosts that did not know of a live subscriber when it was made. When one learns of it, the subscriber has missed
 * an unknown number of that host's messages.
 */
#ifndef LINK_SUB_LATE_HOSTS_H
#define LINK_SUB_LATE_HOSTS_H

#include "registry/home.h"

/* All zeros is none. */
typedef struct {
    buffer_t ids;        /* end to end */
    bool is_all_others;  /* the members were not known, so `ids` has those that are no longer late */
    uint64_t subscribed; /* the generation of REGISTRY_SUBSCRIBERS that included the subscriber */
    uint64_t read_up_to; /* one more than the generation of REGISTRY_CAUGHT_UP that was last read */
} late_hosts_t;

static inline bool late_hosts_remain(const late_hosts_t *self)
{
    return self->ids.size > 0 || self->is_all_others;
}

/* The host knows of the subscriber now. True if it was late, which it then no longer is. */
bool late_hosts_remove(late_hosts_t *self, uid128_t host);
/* Strike those that the dispatcher has seen catch up, and say whether there were any. It costs one load if not. */
bool late_hosts_read(late_hosts_t *self, const home_t *home);

#endif
