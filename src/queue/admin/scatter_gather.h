/* A gathering: rows for one administrator's question, from several queues and from every host that can be reached. */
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
    void (*finish)(scatter_gather_t *self);
};

/* It awaits one part: its maker's. Unless a host is asking, the other hosts get the same VERB_ADMIN `fields`. */
scatter_gather_t *scatter_gather_new(client_t *client, reply_address_t reply_to, slice_t fields,
                                     void (*finish)(scatter_gather_t *self));
scatter_gather_t *scatter_gather_find(engine_t *engine, uint64_t serial);
void scatter_gather_part_done(scatter_gather_t *self);
/* A `finish` that replies with the rows as they are. */
void scatter_gather_reply(scatter_gather_t *self);
void scatter_gathers_destroy(engine_t *engine);

#endif
