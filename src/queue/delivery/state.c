#include "queue/delivery/state.h"

delivery_state_t *delivery_state_new(engine_t *engine, const delivery_hooks_t *hooks)
{
    delivery_state_t *self = NEW(delivery_state_t);
    self->engine = engine;
    self->hooks = hooks;
    list_init(&self->absent_connections);
    list_init(&self->consumers);
    list_init(&self->watched_consumers);
    list_init(&self->idle_groups);
    self->connections = map_by_text();
    return self;
}

void delivery_state_destroy(delivery_state_t *self)
{
    zhashx_destroy(&self->connections);
    free(self);
}

queue_delivery_t *queue_delivery_new(void)
{
    queue_delivery_t *self = NEW(queue_delivery_t);
    list_init(&self->consumers);
    list_init(&self->cursors);
    list_init(&self->unindexed_cursors);
    list_init(&self->awake_cursors);
    list_init(&self->indexes);
    list_init(&self->jobs);
    list_init(&self->redeliveries);
    list_init(&self->group_owners);
    return self;
}

void queue_delivery_destroy(queue_delivery_t *self)
{
    ranges_free(&self->blocked);
    deque_free(&self->redeliveries_by_position);
    free(self);
}
