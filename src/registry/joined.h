/*
 * Tells a home's programs whether the host has joined its cluster, and which other hosts know its subscribers.
 *
 * A host that has never reached its `peers` knows none of their subscriptions, so it must not accept a persistent
 * publish. The file registry/joined is empty until it has reached them, and then names the host and those peers.
 *
 * A record of REGISTRY_CAUGHT_UP is keyed by another host's id, and holds a generation of REGISTRY_SUBSCRIBERS. That
 * host's publishers know every subscriber that this home had at that generation.
 */
#ifndef REGISTRY_JOINED_H
#define REGISTRY_JOINED_H

#include "registry/record.h"

/*
 * Until the host has joined, REGISTRY_SUBSCRIPTIONS has an empty record with this key. A publisher that does not read
 * the joined file cannot parse it, and so sends everything to the dispatcher, which refuses what is persistent.
 */
#define JOINING_SUBSCRIPTION_KEY "joining"

/* Call it only for a home that has `peers`. Without the file, a host has joined if it knows another member. */
bool home_has_joined(const home_t *home);
/* Whether this host has been linked with another, which may itself be new. */
bool home_knows_other_hosts(const home_t *home);
/* Append the file's content. False when there is no file. */
bool home_read_joined(const home_t *home, buffer_t *out);
/* It also writes or removes the record of JOINING_SUBSCRIPTION_KEY. */
zjms_err_t home_write_joined(const home_t *home, slice_t content);

/* Note that something is being published before the host has joined, which no other host's subscriber will get. */
void home_note_unjoined_publish(const home_t *home);
/* Whether that has happened. The note is dropped a while after joining, when every running member has been linked. */
bool home_has_unjoined_publishes(const home_t *home);

zjms_err_t caught_up_put(const home_t *home, uid128_t host, uint64_t generation);
bool caught_up_parse(const record_t *record, uid128_t *host, uint64_t *generation);

#endif
