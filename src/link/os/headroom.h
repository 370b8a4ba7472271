/* The last few descriptors are left for the program, the store and the registry: no socket or connection takes them. */
#ifndef LINK_OS_HEADROOM_H
#define LINK_OS_HEADROOM_H

#include "base/error.h"

/* These need no mutex. */
int descriptor_limit(void);
bool headroom_is_left(void);
/* The same, as ZJMS_ERESOURCE with advice. */
zjms_err_t headroom_check(void);

#endif
