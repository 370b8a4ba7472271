#include "client/receive/receiver.h"

#include <czmq.h>

#include "client/receive/source.h"

static size_t hash_number(const void *key)
{
    return (size_t) * (const uint64_t *)key;
}

static int compare_numbers(const void *a, const void *b)
{
    return *(const uint64_t *)a != *(const uint64_t *)b;
}

static zhashx_t *table_by_number(void)
{
    zhashx_t *table = zhashx_new();
    zhashx_set_key_hasher(table, hash_number);
    zhashx_set_key_comparator(table, compare_numbers);
    zhashx_set_key_duplicator(table, NULL);
    zhashx_set_key_destructor(table, NULL);
    return table;
}

void receivers_init(receivers_t *self, scope_t *scope)
{
    *self = (receivers_t){.scope = scope, .queue_sources = table_by_number(), .relay_clients = table_by_number()};
    list_init(&self->list);
    list_init(&self->reports_due);
}

void receivers_free(receivers_t *self)
{
    zhashx_destroy(&self->queue_sources);
    zhashx_destroy(&self->relay_clients);
}

void session_receiver_init(session_receiver_t *self, receivers_t *all, close_guard_t *guard, zjms_session_mode_t mode)
{
    *self = (session_receiver_t){.scope = all->scope, .guard = guard, .all = all, .mode = mode};
    list_init(&self->sources);
    list_init(&self->queue_sources);
    list_init(&self->background_requests);
    list_append(&all->list, &self->link);
}

void session_receiver_unlink(session_receiver_t *self)
{
    list_remove(&self->link);
}

void session_receiver_free(session_receiver_t *self)
{
    block_release(self->acknowledger ? &self->acknowledger->life : NULL);
    buffer_free(&self->unacked.blocks);
}

void session_receiver_wake(session_receiver_t *self)
{
    condition_signal(&self->guard->changed);
    LIST_EACH (source_t, source, &self->sources, link)
        source_wake(source);
}
