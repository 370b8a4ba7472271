/* The catalog's rules about hosts: who is a member, who owns each queue, and how a host leaves. Pure. */
#ifndef DIRECTORY_MEMBERSHIP_H
#define DIRECTORY_MEMBERSHIP_H

#include "directory/catalog.h"

bool host_is_gone(const catalog_t *catalog, uid128_t host);
/* Visit the other members that are not gone. */
void members_each(const catalog_t *catalog, void (*visit)(void *user, uid128_t host, slice_t label), void *user);

/*
 * Take in the engine's word on a queue. A claim stands unless an administrator `overrules` it, so that a former owner
 * cannot take a queue back by mentioning it again.
 */
void queue_claim(catalog_t *catalog, slice_t queue, claim_t claim, bool overrides);
/* The same for a subscription. */
void subscription_claim(catalog_t *catalog, const entry_t *proposal, bool overrides);
/* The engine has announced all that it holds: end this host's other subscriptions. */
void subscriptions_end_unclaimed(catalog_t *catalog);

typedef struct {
    bool (*is_reachable)(void *user, uid128_t host);
    void *user;
} reach_t;

/*
 * Retire the member with this label or id. One that cannot be reached is gone at once, and this host inherits its
 * queues and subscriptions. One that can is told to leave, and is gone once it has called retirement_finish.
 */
zjms_err_t retirement_begin(catalog_t *catalog, slice_t name, reach_t reach, uid128_t *host);
/* If this host is leaving, give its queues and subscriptions to its heir. */
void retirement_reassign(catalog_t *catalog);
/* The engine holds nothing more. Does nothing unless this host is leaving and owns nothing. */
void retirement_finish(catalog_t *catalog);

#endif
