/* The dispatcher's limit on file descriptors. Clients may use most of them, but some are kept for the store. */
#ifndef DISPATCHER_OS_DESCRIPTORS_H
#define DISPATCHER_OS_DESCRIPTORS_H

#include "base/error.h"

/* Raise the limit to its maximum, and start to count and log the connections that are refused for lack of one. */
zjms_err_t descriptors_claim(void);
uint64_t descriptors_refused_connections(void);
/* Call it before a user takes a descriptor. The last quarter is kept for logins, local programs and the store. */
zjms_err_t descriptors_check_for_user(void);

#endif
