/*
 * The records of temporary destinations. Each has a nil value, is keyed by the canonical name, and dies with its
 * connection.
 */
#ifndef REGISTRY_TEMPORARY_H
#define REGISTRY_TEMPORARY_H

#include "registry/record.h"

/* `destination` comes from name_format_temporary. */
zjms_err_t temporary_add(const home_t *home, slice_t destination);
zjms_err_t temporary_remove(const home_t *home, slice_t destination);
/*
 * ZJMS_EDESTINATION once it is deleted or its connection is gone. One on another host always passes. It costs two
 * system calls.
 */
zjms_err_t temporary_check(const home_t *home, slice_t destination);
/* Whether it belongs to another host, and this host has no record of it. */
bool temporary_is_unheard_of(const home_t *home, slice_t destination);

#endif
