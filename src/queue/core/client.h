/* A client: the far end of one socket, be it an application's connection or another host's engine. And answering it. */
#ifndef QUEUE_CORE_CLIENT_H
#define QUEUE_CORE_CLIENT_H

#include "queue/core/core.h"

struct client {
    engine_t *engine;
    uint64_t serial;
    void *peer;
    int pid;
    bool is_congested;
    connection_t *connection; /* NULL before its hello, and after it was replaced */
    host_t *host;             /* for another host's engine */
};

typedef zjms_err_t handler_fn(client_t *client, command_t *command);

static inline client_t *client_find(engine_t *engine, uint64_t serial)
{
    return map_find_number(engine->clients, serial);
}

static inline buffer_t *client_outbox(client_t *self)
{
    return self->engine->driver.outbox(self->engine->driver.user, self->peer);
}

static inline reply_address_t reply_address_of(const client_t *client, const command_t *command)
{
    return (reply_address_t){client->serial, command->request};
}

/* A buffer whose commands are sent once all changes so far are synced. */
buffer_t *client_outbox_when_synced(engine_t *engine, uint64_t serial);

/* Each returns the buffer for the results. */
buffer_t *reply_now(engine_t *engine, reply_address_t reply_to, uint32_t result_count);
buffer_t *reply_when_synced(engine_t *engine, reply_address_t reply_to, uint32_t result_count);
bool ticket_is_open(engine_t *engine, uint64_t ticket);
/* Once the directory has answered `ticket` as well. A ticket that is answered already, or 0, adds no wait. */
buffer_t *reply_when_announced(engine_t *engine, uint64_t ticket, reply_address_t reply_to, uint32_t result_count);
/* A reply with no results, as a handler's last step. */
zjms_err_t confirm_when_synced(client_t *client, const command_t *command);
/* With this thread's error detail. */
void reply_error(engine_t *engine, reply_address_t reply_to, zjms_err_t err);
void reply_error_when_synced(engine_t *engine, reply_address_t reply_to, zjms_err_t err);
/* The same for a command that had no request number. `destination` may be absent. */
void client_tell_refused(client_t *self, zjms_err_t err, slice_t destination, uint32_t message_count);

static inline void pack_text_column(buffer_t *out, const char *column, const char *text)
{
    pack_text(out, column);
    pack_text(out, text);
}

static inline void pack_uint_column(buffer_t *out, const char *column, uint64_t number)
{
    pack_text(out, column);
    pack_uint(out, number);
}

/* Tell the directory, and return the ticket. */
uint64_t announce(engine_t *engine, const announcement_t *announcement);

#endif
