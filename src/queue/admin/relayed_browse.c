#include "queue/admin/relayed_browse.h"

#include "queue/admin/state.h"
#include "queue/backlog/queue.h"
#include "queue/cluster/forward_link.h"
#include "queue/cluster/state.h"
#include "queue/delivery/connection.h"
#include "queue/hosts/relay.h"

/* A long backlog must not make the browse fail, so after a while it goes ahead. */
enum { CHECK_MS = 2, LONGEST_WAIT_MS = 2000 };

typedef struct {
    list_t link;
    engine_timer_t timer;
    host_t *owner;
    reply_address_t reply_to;
    uint64_t outbox;
    uint64_t ends[PRIORITY_COUNT]; /* It waits for the messages below these. */
    int64_t give_up_ms;
    buffer_t fields;
} relayed_browse_t;

/* A message that has been sent stays busy until the owner has confirmed it. */
static bool must_wait(const relayed_browse_t *self)
{
    engine_t *engine = self->owner->engine;
    const queue_t *queue = queue_find(engine, self->outbox);
    const forwarder_t *forwarder = queue ? queue->cluster->forwarder : NULL;
    if (!forwarder || queue->count == 0 || !self->owner->client || forward_link_lacks_credit(forwarder) ||
        engine->now_ms >= self->give_up_ms)
        return false;
    for (unsigned i = 0; i < PRIORITY_COUNT; i++)
        if (ranges_next(&forwarder->unscanned, level_start(i)).from < self->ends[i] ||
            ranges_next(&queue->busy, level_start(i)).from < self->ends[i])
            return true;
    return false;
}

static void destroy(relayed_browse_t *self)
{
    timer_cancel(&self->owner->engine->timers, &self->timer);
    list_remove(&self->link);
    buffer_free(&self->fields);
    free(self);
}

static void review(engine_timer_t *timer)
{
    relayed_browse_t *self = CONTAINER_OF(timer, relayed_browse_t, timer);
    engine_t *engine = self->owner->engine;
    const client_t *client = client_find(engine, self->reply_to.client);
    if (client && must_wait(self)) {
        timer_set(&engine->timers, timer, engine->now_ms + CHECK_MS, review);
        return;
    }
    if (client && client->connection)
        relay_ask(self->owner, self->reply_to, client->connection->client_id, VERB_BROWSE, buffer_slice(&self->fields));
    destroy(self);
}

zjms_err_t relay_browse(client_t *client, const command_t *command, slice_t name, slice_t fields, host_t *owner)
{
    engine_t *engine = client->engine;
    const queue_t *outbox = queue_newest(engine, name);
    while (outbox && !outbox->cluster->forwarder)
        outbox = outbox->older;
    if (!outbox || client->host)
        return relay_command(client, command, fields, owner);
    relayed_browse_t *self = NEW(relayed_browse_t);
    self->owner = owner;
    self->reply_to = reply_address_of(client, command);
    self->outbox = outbox->number;
    for (unsigned i = 0; i < PRIORITY_COUNT; i++)
        self->ends[i] = outbox->levels[i].offered;
    self->give_up_ms = engine->now_ms + LONGEST_WAIT_MS;
    buffer_append(&self->fields, fields.data, fields.size);
    list_append(&engine->admin->relayed_browses, &self->link);
    review(&self->timer);
    return ZJMS_OK;
}

void relayed_browses_destroy(engine_t *engine)
{
    LIST_EACH (relayed_browse_t, browse, &engine->admin->relayed_browses, link)
        destroy(browse);
}
