/*
 * The unacknowledged deliveries of a ZJMS_INDIVIDUAL_ACKNOWLEDGE session, by delivery tag. Tags count up from 1 and are
 * never reused, even when a queue source's own numbering starts again. Call these with the mutex held.
 */
#ifndef CLIENT_RECEIVE_UNACKED_H
#define CLIENT_RECEIVE_UNACKED_H

#include <stdint.h>

#include "base/buffer.h"

/* Where a delivery came from. Both sources are NULL once its source has closed or has lost it. */
typedef struct {
    struct queue_source *queue_source;
    uint64_t number; /* its number at the queue source */
    struct live_source *live_source;
    struct retained *retained; /* its copy at the live source */
    bool is_lost;              /* the dispatcher took it back */
} delivery_source_t;

typedef struct {
    buffer_t blocks;
    size_t spent_count; /* how many blocks have no tag left */
    size_t last_found;
    uint64_t last_tag;
    uint64_t lost_count;
} unacked_t;

/* Allocate, so that unacked_add cannot fail, and return the tag that it will use. Returns 0 when memory runs out. */
uint64_t unacked_reserve(unacked_t *self);
void unacked_add(unacked_t *self, delivery_source_t source);
/* Returns false when the tag is settled or unknown. */
bool unacked_find(unacked_t *self, uint64_t tag, delivery_source_t *source_p);
/* The tag must be the last one that unacked_find found. A queue source with no tags left is marked as settled. */
void unacked_remove(unacked_t *self, uint64_t tag);

/* Remove the deliveries that their queue sources have marked as settled. */
void unacked_remove_settled(unacked_t *self);
/* Remove the deliveries that have no queue source. */
void unacked_remove_local(unacked_t *self);
/*
 * Detach the deliveries of a queue source that lost them, or of a live source that is closing. Give NULL for the other.
 */
void unacked_detach(unacked_t *self, const struct queue_source *queue_source, const struct live_source *live_source);

#endif
