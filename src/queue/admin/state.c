#include "queue/admin/state.h"

admin_state_t *admin_state_new(engine_t *engine)
{
    admin_state_t *self = NEW(admin_state_t);
    self->engine = engine;
    list_init(&self->gathers);
    return self;
}

void admin_state_destroy(admin_state_t *self)
{
    free(self);
}
