/* Keeps the last few file descriptors free for the program, the store and the registry. No socket may take them. */
#ifndef LINK_OS_HEADROOM_H
#define LINK_OS_HEADROOM_H

#include "base/error.h"

/* These need no mutex. */
int descriptor_limit(void);
bool headroom_is_left(void);
/* Like headroom_is_left, but it fails with ZJMS_ERESOURCE and says how to raise the limit. */
zjms_err_t headroom_check(void);

#endif
