#include "queue/hosts/state.h"

hosts_state_t *hosts_state_new(engine_t *engine)
{
    hosts_state_t *self = NEW(hosts_state_t);
    self->engine = engine;
    list_init(&self->members);
    list_init(&self->barriers);
    list_init(&self->forward_waits);
    self->owners = must_have(zhashx_new());
    return self;
}

void hosts_state_destroy(hosts_state_t *self)
{
    zhashx_destroy(&self->owners);
    free(self->peers);
    free(self);
}
