#include "queue/values/state.h"

values_state_t *values_state_new(engine_t *engine)
{
    values_state_t *self = NEW(values_state_t);
    self->engine = engine;
    self->table.seed = hash_bytes(uid_slice(&engine->config.incarnation));
    list_init(&self->values);
    list_init(&self->notified_hosts);
    return self;
}

void values_state_destroy(values_state_t *self)
{
    key_table_clear(&self->table, free);
    LIST_EACH (notified_host_t, notified, &self->notified_hosts, link)
        free(notified);
    buffer_free(&self->keys);
    free(self);
}
