#include "queue/binding/state.h"

binding_state_t *binding_state_new(engine_t *engine, const binding_hooks_t *hooks)
{
    binding_state_t *self = NEW(binding_state_t);
    self->engine = engine;
    self->hooks = hooks;
    list_init(&self->unbound_consumers);
    list_init(&self->subscriptions);
    self->subscriptions_by_name = map_by_text();
    self->subscriptions_by_key = map_by_text();
    self->topic_matches = map_by_text();
    return self;
}

void binding_state_destroy(binding_state_t *self)
{
    zhashx_destroy(&self->subscriptions_by_name);
    zhashx_destroy(&self->subscriptions_by_key);
    zhashx_destroy(&self->topic_matches);
    free(self);
}
