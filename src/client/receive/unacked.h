/*
 * The deliveries that a ZJMS_INDIVIDUAL_ACKNOWLEDGE session has handed over and not yet settled, by delivery tag. Tags
 * rise from 1 and are never used again, whatever becomes of a feed's own numbering. All of this needs the mutex.
 */
#ifndef CLIENT_RECEIVE_UNACKED_H
#define CLIENT_RECEIVE_UNACKED_H

#include <stdint.h>

#include "base/buffer.h"

/* Where a delivery came from. With neither a feed nor a tap, that is gone. */
typedef struct {
    struct queue_source *queue_source;
    uint64_t number; /* the feed's */
    struct live_source *live_source;
    struct retained *retained; /* the tap's */
    bool is_lost;              /* the dispatcher took it back */
} delivery_source_t;

typedef struct {
    buffer_t blocks;
    size_t spent_count; /* blocks with nothing left in them */
    size_t last_found;
    uint64_t last_tag;
    uint64_t lost_count;
} unacked_t;

/* Make sure that unacked_add cannot fail, and return the tag that it will give; 0 without memory. */
uint64_t unacked_reserve(unacked_t *self);
void unacked_add(unacked_t *self, delivery_source_t source);
/* False when it is settled, or never was. */
bool unacked_find(unacked_t *self, uint64_t tag, delivery_source_t *source_p);
/* It must have been the last one found. A feed that is left with none is settled. */
void unacked_remove(unacked_t *self, uint64_t tag);

/* Remove those that their feeds call settled. */
void unacked_remove_settled(unacked_t *self);
/* Remove those that have no feed. */
void unacked_remove_local(unacked_t *self);
/* The feed's deliveries are lost, or the tap is going. Give NULL for the other. */
void unacked_detach(unacked_t *self, const struct queue_source *queue_source, const struct live_source *live_source);

#endif
