/*
 * Clients and the replies to them. A client is the far end of one socket: either an application's connection or another
 * host's engine.
 */
#ifndef QUEUE_CORE_CLIENT_H
#define QUEUE_CORE_CLIENT_H

#include "queue/core/core.h"
#include "queue/core/user.h"
#include "wire/clock_gauge.h"

struct client {
    engine_t *engine;
    uint64_t serial;
    void *peer;
    int pid;
    char *who; /* This says who it is, for the log. For a host, it is the client that the host is acting for. */
    bool is_congested;
    const client_user_t *user; /* This is NULL unless the client has logged in. */
    bool is_network;
    clock_gauge_t clock; /* This converts a network client's times. */
    /* A driver that relays live topics sets these. It is told of each accepted send to a topic outside a transaction.
     */
    void (*on_publish)(void *relay_link, const batch_t *batch);
    void *relay_link;
    uint64_t relayed_count;   /* This many live subscribers count among its consumers. */
    connection_t *connection; /* This is NULL before the client's hello, and after another socket has replaced it. */
    host_t *host;             /* This is NULL unless the client is another host's engine. */
};

typedef zjms_err_t handler_fn(client_t *client, command_t *command);

static inline client_t *client_find(engine_t *engine, uint64_t serial)
{
    return map_find_number(engine->clients, serial);
}

/* `self` may be NULL. */
static inline const char *client_who(const client_t *self)
{
    return self && self->who ? self->who : "an unknown client";
}

static inline buffer_t *client_outbox(client_t *self)
{
    return self->engine->driver.outbox(self->engine->driver.user, self->peer);
}

static inline reply_address_t reply_address_of(const client_t *client, const command_t *command)
{
    return (reply_address_t){client->serial, command->request};
}

/* Return a buffer whose commands are sent once all changes so far are synced. */
buffer_t *client_outbox_when_synced(engine_t *engine, uint64_t serial);

/* Start a reply, and return the buffer to pack its results into. */
buffer_t *reply_now(engine_t *engine, reply_address_t reply_to, uint32_t result_count);
buffer_t *reply_when_synced(engine_t *engine, reply_address_t reply_to, uint32_t result_count);
/* Reply at once if that write batch is synced, so that a slow sync holds up only those whose changes it has. */
buffer_t *reply_after(engine_t *engine, uint64_t write_batch, reply_address_t reply_to, uint32_t result_count);
bool ticket_is_open(engine_t *engine, uint64_t ticket);
/*
 * Like reply_when_synced, but also wait until the directory has confirmed `ticket`. A ticket that is 0 or already
 * confirmed adds no wait. If the announcement needs no sync, only the directory is waited for.
 */
buffer_t *reply_when_announced(engine_t *engine, uint64_t ticket, reply_address_t reply_to, uint32_t result_count);
/* Reply with no results after the sync. A handler can return this as its last step. */
zjms_err_t confirm_when_synced(client_t *client, const command_t *command);
/* The same for reply_after. */
zjms_err_t confirm_after(client_t *client, const command_t *command, uint64_t write_batch);
/* Reply with an error and this thread's error detail. */
void reply_error(engine_t *engine, reply_address_t reply_to, zjms_err_t err);
void reply_error_when_synced(engine_t *engine, reply_address_t reply_to, zjms_err_t err);
/* Report an error for a command that had no request number. `destination` may be absent. */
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

/* Send an announcement to the directory, and return the ticket that it will confirm. */
uint64_t announce(engine_t *engine, const announcement_t *announcement);

#endif
