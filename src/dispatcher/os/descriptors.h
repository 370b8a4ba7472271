/* The process's file descriptors: clients may use up most of them, but never those that the store needs. */
#ifndef DISPATCHER_OS_DESCRIPTORS_H
#define DISPATCHER_OS_DESCRIPTORS_H

#include "base/error.h"

/* Raise the limit as far as it goes, and from now on count and log the connections that are turned away. */
zjms_err_t descriptors_claim(void);
uint64_t descriptors_refused_connections(void);

#endif
