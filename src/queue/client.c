#include "queue/client.h"

#include "queue/journal.h"

/* An announcement that the directory has yet to confirm, or a reply that waits for one. */
typedef struct {
    list_t link;
    uint64_t number;
    uint64_t client;
    buffer_t reply;
} ticket_t;

static void send_deferred(engine_t *engine, slice_t data)
{
    scan_t scan = scan_of(data);
    client_t *client = client_find(engine, scan_uint(&scan));
    slice_t commands = scan_rest(&scan);
    if (client)
        buffer_append(client_outbox(client), commands.data, commands.size);
}

buffer_t *client_outbox_when_synced(engine_t *engine, uint64_t serial)
{
    buffer_t *out = journal_then(engine, send_deferred);
    pack_uint(out, serial);
    return out;
}

static buffer_t *unheard(engine_t *engine)
{
    buffer_free(&engine->unheard);
    return &engine->unheard;
}

static buffer_t *outbox_of(engine_t *engine, asker_t asker)
{
    client_t *client = asker.request != 0 ? client_find(engine, asker.client) : NULL;
    return client ? client_outbox(client) : unheard(engine);
}

buffer_t *reply_now(engine_t *engine, asker_t asker, uint32_t result_count)
{
    buffer_t *out = outbox_of(engine, asker);
    reply_pack(out, asker.request, result_count);
    return out;
}

buffer_t *reply_when_synced(engine_t *engine, asker_t asker, uint32_t result_count)
{
    buffer_t *out = asker.request != 0 ? client_outbox_when_synced(engine, asker.client) : unheard(engine);
    reply_pack(out, asker.request, result_count);
    return out;
}

void reply_error(engine_t *engine, asker_t asker, zjms_err_t err)
{
    reply_pack_error(outbox_of(engine, asker), asker.request, err, zjms_error_detail());
}

static ticket_t *ticket_new(engine_t *engine, uint64_t number, uint64_t client)
{
    ticket_t *ticket = NEW(ticket_t);
    ticket->number = number;
    ticket->client = client;
    list_append(&engine->tickets, &ticket->link);
    return ticket;
}

static void ticket_destroy(ticket_t *ticket)
{
    list_remove(&ticket->link);
    buffer_free(&ticket->reply);
    free(ticket);
}

uint64_t announce(engine_t *engine, const announcement_t *announcement)
{
    uint64_t number = ticket_new(engine, engine_serial(engine), 0)->number;
    engine->driver.announce(engine->driver.user, announcement, number);
    return number;
}

buffer_t *reply_when_announced(engine_t *engine, uint64_t ticket, asker_t asker, uint32_t result_count)
{
    LIST_EACH (ticket_t, open, &engine->tickets, link) {
        if (open->number != ticket || asker.request == 0)
            continue;
        buffer_t *out = &ticket_new(engine, ticket, asker.client)->reply;
        reply_pack(out, asker.request, result_count);
        return out;
    }
    return reply_when_synced(engine, asker, result_count);
}

void engine_announced(engine_t *self, uint64_t ticket)
{
    LIST_EACH (ticket_t, open, &self->tickets, link) {
        if (open->number != ticket)
            continue;
        if (open->reply.size > 0)
            buffer_append(client_outbox_when_synced(self, open->client), open->reply.data, open->reply.size);
        ticket_destroy(open);
    }
}

void tickets_free(engine_t *engine)
{
    LIST_EACH (ticket_t, ticket, &engine->tickets, link)
        ticket_destroy(ticket);
}
