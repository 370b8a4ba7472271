/* Collects the rows that answer one admin request, from several queues and from every reachable host. */
#ifndef QUEUE_ADMIN_SCATTER_GATHER_H
#define QUEUE_ADMIN_SCATTER_GATHER_H

#include "queue/core/client.h"

typedef struct gather scatter_gather_t;

struct gather {
    engine_t *engine;
    list_t link;
    uint64_t serial;
    reply_address_t reply_to;
    uint32_t awaited;
    uint32_t row_count;
    buffer_t rows;
    engine_timer_t read_timer; /* This runs while this host's part waits for the store. */
    bool has_own_part;
    void (*finish)(scatter_gather_t *self);
};

/*
 * The caller counts as one awaited part. Unless the client is another host, the other hosts are sent the same
 * VERB_ADMIN `fields`, if those are not absent.
 */
scatter_gather_t *scatter_gather_new(client_t *client, reply_address_t reply_to, slice_t fields,
                                     void (*finish)(scatter_gather_t *self));
scatter_gather_t *scatter_gather_find(engine_t *engine, uint64_t serial);
void scatter_gather_part_done(scatter_gather_t *self);
/* This `finish` operation replies with the rows unchanged. */
void scatter_gather_reply(scatter_gather_t *self);
void scatter_gathers_destroy(engine_t *engine);

#endif
