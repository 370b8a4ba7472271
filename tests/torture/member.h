/* Which member a network connection uses. No program needs to know that, so this looks inside the library. */
#ifndef TORTURE_MEMBER_H
#define TORTURE_MEMBER_H

#include <zjms.h>

/* The start of the host's id. */
uint32_t member_of(zjms_connection_t *connection);

#endif
