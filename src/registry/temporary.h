/* Temporary destinations: records with a nil value, keyed by the canonical name, that live by their connection. */
#ifndef REGISTRY_TEMPORARY_H
#define REGISTRY_TEMPORARY_H

#include "registry/record.h"

/* `destination` comes from name_format_temporary. */
zjms_err_t temporary_add(const home_t *home, slice_t destination);
zjms_err_t temporary_remove(const home_t *home, slice_t destination);
/* ZJMS_EDESTINATION once it is deleted or its connection is gone. Another host's passes. Two system calls. */
zjms_err_t temporary_check(const home_t *home, slice_t destination);

#endif
