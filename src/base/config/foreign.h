/*
 * Detects destination names that have a special meaning in another broker, such as orders?consumer.prefetchSize=1 or
 * home.#. In zjms they are ordinary names, so the user would silently get a destination that nobody else uses. They
 * stay valid, because a store may hold them, but a new one is created only if its literal_names setting is true.
 */
#ifndef BASE_CONFIG_FOREIGN_H
#define BASE_CONFIG_FOREIGN_H

#include "base/error.h"
#include "base/slice.h"

/* What the canonical `destination` means elsewhere and what to write here, or NULL for an ordinary name. */
const char *foreign_meaning(slice_t destination);
/* Returns ZJMS_EDESTINATION, with that explanation, unless the name is ordinary. */
zjms_err_t foreign_check(slice_t destination);

#endif
