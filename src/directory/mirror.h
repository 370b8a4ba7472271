/*
 * Copies live records (subscribers, temporary destinations, client ids and end records) between the registries of a
 * cluster. They are never stored or relayed: each host sends only its own. A copy has its origin's host id and no
 * connection, so live topics keep working while a link or a dispatcher is down.
 *
 *   records = registry_kind_t, key as bin, value as bin | nil, laid end to end; nil removes
 */
#ifndef DIRECTORY_MIRROR_H
#define DIRECTORY_MIRROR_H

#include "registry/home.h"

typedef struct mirror mirror_t;

mirror_t *mirror_new(const home_t *home);
void mirror_destroy(mirror_t **self_p);

/* Append the changes in this host's own records since the last scan. It is cheap when there are none. */
void mirror_scan(mirror_t *self, buffer_t *records);
/* Append all of this host's records, as of the last scan. */
void mirror_list(mirror_t *self, buffer_t *records);
bool mirror_is_empty(const mirror_t *self);

/* Copy another host's records. If `whole`, they are its full set, and its other copies here are removed. */
zjms_err_t mirror_apply(const home_t *home, uid128_t origin, bool whole, slice_t records);
/* Remove the copies of a host's client ids, which are unique only among linked hosts. None means every host. */
void mirror_drop_client_ids(const home_t *home, uid128_t origin);

#endif
