/* A gathering: rows for one administrator's question, from several queues and from every host that can be reached. */
#ifndef QUEUE_ADMIN_SCATTER_GATHER_H
#define QUEUE_ADMIN_SCATTER_GATHER_H

#include "queue/core/client.h"

typedef struct gathering gathering_t;

struct gathering {
    engine_t *engine;
    list_t link;
    uint64_t serial;
    asker_t asker;
    uint32_t awaited;
    uint32_t row_count;
    buffer_t rows;
    void (*finish)(gathering_t *self);
};

/* It awaits one part: its maker's. Unless a host is asking, the other hosts get the same VERB_ADMIN `fields`. */
gathering_t *gathering_new(client_t *client, asker_t asker, slice_t fields, void (*finish)(gathering_t *self));
gathering_t *gathering_find(engine_t *engine, uint64_t serial);
void gathering_part_done(gathering_t *self);
/* A `finish` that replies with the rows as they are. */
void gathering_reply(gathering_t *self);
void gatherings_destroy(engine_t *engine);

#endif
