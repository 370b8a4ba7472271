/* The admin folder's part of the engine: the administrators' questions that await answers. */
#ifndef QUEUE_ADMIN_STATE_H
#define QUEUE_ADMIN_STATE_H

#include "queue/core/core.h"

typedef struct admin_state {
    engine_t *engine;
    list_t gathers;
} admin_state_t;

admin_state_t *admin_state_new(engine_t *engine);
/* Its lists and maps must be empty. */
void admin_state_destroy(admin_state_t *self);

#endif
