/* libzmq aborts the process when it cannot accept or start for want of a descriptor, so stop well short of that. */
#ifndef LINK_HEADROOM_H
#define LINK_HEADROOM_H

#include "base/error.h"

int descriptor_limit(void);
/* ZJMS_ERESOURCE when only a few descriptors are left. Needs no mutex. */
zjms_err_t headroom_check(void);

#endif
