/*
 * The records of temporary destinations. Each is keyed by the canonical name, and dies with its connection. Its value
 * is true if that is a network client's, and otherwise nil.
 */
#ifndef REGISTRY_TEMPORARY_H
#define REGISTRY_TEMPORARY_H

#include "registry/record.h"

/* `destination` comes from name_format_temporary. */
zjms_err_t temporary_add(const home_t *home, slice_t destination);
/* The dispatcher holds a network client's lock, so the record dies with the dispatcher too. */
zjms_err_t temporary_add_for_network(const home_t *home, slice_t destination);
zjms_err_t temporary_remove(const home_t *home, slice_t destination);
/*
 * ZJMS_EDESTINATION once it is deleted or its connection is gone. One on another host always passes. It costs two
 * system calls.
 */
zjms_err_t temporary_check(const home_t *home, slice_t destination);

typedef void temporary_visit_fn(void *user, slice_t destination, bool is_network);

/* For a dispatcher's start: visit those whose owners are alive, or are network clients and so may return. */
void temporaries_each(const home_t *home, temporary_visit_fn *visit, void *user);
/* Whether it belongs to another host, and this host has no record of it. */
bool temporary_is_unheard_of(const home_t *home, slice_t destination);

#endif
