/*
 * Names that mean something special to another broker, such as orders?consumer.prefetchSize=1 or home.#. To zjms they
 * are only names, so whoever wrote one would get a destination that nobody else uses. They are valid, since stores may
 * hold them, but no destination is created under one unless its literal_names setting says so.
 */
#ifndef BASE_CONFIG_FOREIGN_H
#define BASE_CONFIG_FOREIGN_H

#include "base/error.h"
#include "base/slice.h"

/* What the canonical `destination` means elsewhere and what to write here, or NULL for an ordinary name. */
const char *foreign_meaning(slice_t destination);
/* The same as ZJMS_EDESTINATION. */
zjms_err_t foreign_check(slice_t destination);

#endif
