#ifndef SUPPORT_RECALLS_H
#define SUPPORT_RECALLS_H

#include <zjms.h>

/* How often the dispatcher has taken back what this consumer of a queue or a stored subscription had prefetched. */
uint64_t recalls_of(zjms_consumer_t *consumer);

#endif
