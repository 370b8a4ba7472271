#include "queue/core/client.h"

#include "queue/core/write_batch.h"

/* A ticket is an announcement that the directory has not yet confirmed, with the replies that wait for it. */
typedef struct {
    uint64_t number;
    bool needs_no_sync;
    deque_t replies;
} ticket_t;

typedef struct {
    uint64_t client;
    buffer_t bytes;
} held_reply_t;

static void send_deferred(engine_t *engine, slice_t args)
{
    client_t *client = client_find(engine, ARGS_AS(uint64_t, args));
    slice_t commands = ARGS_TAIL(uint64_t, args);
    if (client)
        buffer_append(client_outbox(client), commands.data, commands.size);
}

buffer_t *client_outbox_when_synced(engine_t *engine, uint64_t serial)
{
    buffer_t *out = on_sync_newest(engine, send_deferred);
    if (out && ARGS_AS(uint64_t, buffer_slice(out)) == serial && on_sync_join(engine, out))
        return out;
    return on_sync(engine, send_deferred, ARGS(uint64_t, serial));
}

static buffer_t *discarded_replies(engine_t *engine)
{
    buffer_free(&engine->discarded_replies);
    return &engine->discarded_replies;
}

static buffer_t *outbox_of(engine_t *engine, reply_address_t reply_to)
{
    client_t *client = reply_to.request != 0 ? client_find(engine, reply_to.client) : NULL;
    return client ? client_outbox(client) : discarded_replies(engine);
}

buffer_t *reply_now(engine_t *engine, reply_address_t reply_to, uint32_t result_count)
{
    buffer_t *out = outbox_of(engine, reply_to);
    reply_pack(out, reply_to.request, result_count);
    return out;
}

buffer_t *reply_when_synced(engine_t *engine, reply_address_t reply_to, uint32_t result_count)
{
    buffer_t *out =
        reply_to.request != 0 ? client_outbox_when_synced(engine, reply_to.client) : discarded_replies(engine);
    reply_pack(out, reply_to.request, result_count);
    return out;
}

zjms_err_t confirm_when_synced(client_t *client, const command_t *command)
{
    reply_when_synced(client->engine, reply_address_of(client, command), 0);
    return ZJMS_OK;
}

buffer_t *reply_after(engine_t *engine, uint64_t write_batch, reply_address_t reply_to, uint32_t result_count)
{
    return (engine_is_synced(engine, write_batch) ? reply_now : reply_when_synced)(engine, reply_to, result_count);
}

zjms_err_t confirm_after(client_t *client, const command_t *command, uint64_t write_batch)
{
    reply_after(client->engine, write_batch, reply_address_of(client, command), 0);
    return ZJMS_OK;
}

void reply_error(engine_t *engine, reply_address_t reply_to, zjms_err_t err)
{
    reply_pack_error(outbox_of(engine, reply_to), reply_to.request, err, zjms_error_detail());
}

void reply_error_when_synced(engine_t *engine, reply_address_t reply_to, zjms_err_t err)
{
    reply_pack_error(client_outbox_when_synced(engine, reply_to.client), reply_to.request, err, zjms_error_detail());
}

void client_tell_refused(client_t *self, zjms_err_t err, slice_t destination, uint32_t message_count)
{
    buffer_t *out = client_outbox(self);
    command_pack(out, VERB_REFUSED, 0, 4);
    pack_uint(out, err);
    pack_text(out, zjms_error_detail());
    pack_str(out, destination);
    pack_uint(out, message_count);
}

static void ticket_destroy(void *entry)
{
    ticket_t *self = entry;
    for (uint32_t i = 0; i < self->replies.count; i++)
        buffer_free(&DEQUE_AT(held_reply_t, &self->replies, i)->bytes);
    deque_free(&self->replies);
    free(self);
}

uint64_t announce(engine_t *engine, const announcement_t *announcement)
{
    ticket_t *ticket = NEW(ticket_t);
    ticket->number = engine_serial(engine);
    ticket->needs_no_sync = announcement->needs_no_sync;
    zhashx_insert(engine->tickets, &ticket->number, ticket);
    zhashx_freefn(engine->tickets, &ticket->number, ticket_destroy);
    engine->driver.announce(engine->driver.user, announcement, ticket->number);
    return ticket->number;
}

bool ticket_is_open(engine_t *engine, uint64_t ticket)
{
    return map_find_number(engine->tickets, ticket) != NULL;
}

buffer_t *reply_when_announced(engine_t *engine, uint64_t ticket, reply_address_t reply_to, uint32_t result_count)
{
    ticket_t *open = map_find_number(engine->tickets, ticket);
    if (!open || reply_to.request == 0)
        return reply_when_synced(engine, reply_to, result_count);
    held_reply_t *reply = DEQUE_INSERT(held_reply_t, &open->replies, open->replies.count);
    *reply = (held_reply_t){.client = reply_to.client};
    reply_pack(&reply->bytes, reply_to.request, result_count);
    return &reply->bytes;
}

void engine_announced(engine_t *self, uint64_t ticket)
{
    const ticket_t *open = map_find_number(self->tickets, ticket);
    for (uint32_t i = 0; open && i < open->replies.count; i++) {
        const held_reply_t *reply = DEQUE_AT(held_reply_t, &open->replies, i);
        client_t *client = client_find(self, reply->client);
        if (client)
            buffer_append(open->needs_no_sync ? client_outbox(client) : client_outbox_when_synced(self, reply->client),
                          reply->bytes.data, reply->bytes.size);
    }
    zhashx_delete(self->tickets, &ticket);
}

void engine_client_set_who(client_t *client, const char *who)
{
    free(client->who);
    client->who = text_copy(slice_of(who));
}

const char *engine_client_who(const client_t *client)
{
    return client_who(client);
}
