#include "queue/ingest/state.h"

ingest_state_t *ingest_state_new(engine_t *engine)
{
    ingest_state_t *self = NEW(ingest_state_t);
    self->engine = engine;
    list_init(&self->fanouts.waiting);
    list_init(&self->flushes.publishers);
    list_init(&self->flushes.waiting);
    self->flushes.by_client = map_by_number();
    list_init(&self->staging_areas.committed);
    list_init(&self->recent_pages.pages);
    self->recent_pages.by_key = map_by_number();
    list_init(&self->credit_requests);
    list_init(&self->arrivals);
    self->staging_areas.by_number = map_by_number();
    self->named_transactions = map_by_text();
    self->branches = map_by_text();
    return self;
}

void ingest_state_destroy(ingest_state_t *self)
{
    zhashx_destroy(&self->flushes.by_client);
    zhashx_destroy(&self->staging_areas.by_number);
    zhashx_destroy(&self->recent_pages.by_key);
    zhashx_destroy(&self->named_transactions);
    zhashx_destroy(&self->branches);
    free(self);
}

queue_ingest_t *queue_ingest_new(void)
{
    queue_ingest_t *self = NEW(queue_ingest_t);
    list_init(&self->grants);
    return self;
}

connection_ingest_t *connection_ingest_new(void)
{
    connection_ingest_t *self = NEW(connection_ingest_t);
    list_init(&self->transactions);
    self->transactions_by_number = map_by_number();
    return self;
}

void connection_ingest_destroy(connection_ingest_t *self)
{
    zhashx_destroy(&self->transactions_by_number);
    ranges_free(&self->outboxes);
    free(self);
}
