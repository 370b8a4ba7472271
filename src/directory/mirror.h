/*
 * The records that live by a connection (subscribers, temporary destinations, client ids), copied between the
 * registries of a group. They are never stored or relayed: each host tells its own. A copy has its origin's host id and
 * no connection, so it outlasts links and dispatchers, as live topics must.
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
/* Append all of them, as of the last scan. */
void mirror_list(mirror_t *self, buffer_t *records);
bool mirror_is_empty(const mirror_t *self);

/* Copy another host's records. If they are `whole`, its other copies go. */
zjms_err_t mirror_apply(const home_t *home, uid128_t origin, bool whole, slice_t records);
/* Client ids are unique only among hosts that reach each other. An origin of none stands for every host. */
void mirror_drop_client_ids(const home_t *home, uid128_t origin);

#endif
