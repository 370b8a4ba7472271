/* The hosts folder's part of the engine: the other hosts, and which of them owns each queue. */
#ifndef QUEUE_HOSTS_STATE_H
#define QUEUE_HOSTS_STATE_H

#include "queue/core/core.h"

/* What a joining host waits for. It takes the addresses of the peers. */
#define JOINING_FORMAT "it waits to reach its peers (%s), and for any that are new to reach all of their own"

typedef struct hosts_state {
    engine_t *engine;
    join_state_t join_state;
    char *peers;
    list_t members;
    zhashx_t *owners; /* This has an entry for each queue that has an owner, by name. */
    list_t barriers;

    /* The cluster folder owns these. */
    list_t forward_waits;
    uint32_t forward_wait_count;
} hosts_state_t;

hosts_state_t *hosts_state_new(engine_t *engine);
/* Its lists and maps must be empty. */
void hosts_state_destroy(hosts_state_t *self);

#endif
