/* Reads the last values for a new live subscriber, from the dispatcher and through it from the other hosts. */
#ifndef CLIENT_RECEIVE_LAST_VALUES_H
#define CLIENT_RECEIVE_LAST_VALUES_H

#include "client/receive/source.h"
#include "link/sub/snapshot.h"

/*
 * Call it with the mutex held, once every publisher can see the subscriber. `*snapshot_p` is NULL if none of the topics
 * has a last_value_key. A host that does not answer makes the snapshot incomplete, but this host's dispatcher is
 * needed.
 */
zjms_err_t last_values_fetch(scope_t *scope, close_guard_t *guard, slice_t topic, criteria_t criteria,
                             snapshot_t **snapshot_p);

#endif
