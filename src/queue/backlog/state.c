#include "queue/backlog/state.h"

backlog_state_t *backlog_state_new(engine_t *engine, const backlog_hooks_t *hooks)
{
    backlog_state_t *self = NEW(backlog_state_t);
    self->engine = engine;
    self->hooks = hooks;
    list_init(&self->queues);
    list_init(&self->awake_queues);
    list_init(&self->drop_log.queues);
    list_init(&self->cache);
    list_init(&self->segments);
    list_init(&self->queues_to_load);
    self->queues_by_number = map_by_number();
    return self;
}

void backlog_state_destroy(backlog_state_t *self)
{
    zhashx_destroy(&self->queues_by_number);
    key_table_clear(&self->queues_by_name, NULL);
    free(self);
}
