/*
 * What the dispatcher tells the programs of a home about its dealings with the group.
 *
 * A host that has never reached its `peers` knows none of their subscriptions, so it must take no persistent publish.
 * The file registry/joined is empty until it has, and then names the host and the peers of that time.
 *
 * A record of REGISTRY_CAUGHT_UP, keyed by another host's id, holds a generation of REGISTRY_SUBSCRIBERS. That host's
 * publishers know every subscriber that this home had by then.
 */
#ifndef REGISTRY_JOINED_H
#define REGISTRY_JOINED_H

#include "registry/record.h"

/* For a home that has `peers`. Without the file, it has if the registry shows another member. */
bool home_has_joined(const home_t *home);
/* Append the file's content. False when there is no file. */
bool home_read_joined(const home_t *home, buffer_t *out);
zjms_err_t home_write_joined(const home_t *home, slice_t content);

zjms_err_t caught_up_put(const home_t *home, uid128_t host, uint64_t generation);
bool caught_up_parse(const record_t *record, uid128_t *host, uint64_t *generation);

#endif
