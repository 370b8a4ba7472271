/*
 * The directory's rules for hosts: who is a member, who owns each queue, and how a host retires. This code does no I/O.
 */
#ifndef DIRECTORY_MEMBERSHIP_H
#define DIRECTORY_MEMBERSHIP_H

#include "directory/catalog.h"

bool host_is_gone(const catalog_t *catalog, uid128_t host);
/* Visit the other members that are not gone. */
void members_each(const catalog_t *catalog, void (*visit)(void *user, uid128_t host, slice_t label), void *user);

/*
 * Record the engine's claim to a queue. An existing claim stays unless an administrator `overrides` it, so a former
 * owner cannot take a queue back by announcing it again.
 */
void queue_claim(catalog_t *catalog, slice_t queue, claim_t claim, bool overrides);
/* Like queue_claim, for a subscription. */
void subscription_claim(catalog_t *catalog, const entry_t *proposal, bool overrides);
/* Delete this host's subscriptions that the engine did not announce at startup. */
void subscriptions_end_unclaimed(catalog_t *catalog);

typedef struct {
    bool (*is_reachable)(void *user, uid128_t host);
    void *user;
} reach_t;

/*
 * Retire the member with this label or id. An unreachable one is gone at once, and this host takes over its queues and
 * subscriptions. A reachable one is told to leave, and is gone once it has called retirement_finish.
 */
zjms_err_t retirement_begin(catalog_t *catalog, slice_t name, slice_t who, reach_t reach, uid128_t *host);
/* Append a sentence for the log on the host's retirement. */
void retirement_describe(const catalog_t *catalog, uid128_t host, buffer_t *out);
/* If this host is leaving, give its queues and subscriptions to its successor. */
void retirement_reassign(catalog_t *catalog);
/* Call it when the engine is drained. It marks this host as gone, if it is retiring and owns nothing. */
void retirement_finish(catalog_t *catalog);

#endif
