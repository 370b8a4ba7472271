/* Making dead letters, and making ordinary messages of them again. Bodies and headers pass unchanged. */
#ifndef QUEUE_BACKLOG_DEAD_LETTER_H
#define QUEUE_BACKLOG_DEAD_LETTER_H

#include "queue/backlog/queue.h"
#include "queue/util/page.h"

/* Copy the stretch to the queue's dead-letter queue. */
void dead_letter_send(queue_t *queue, page_slice_t slice);
/* The same for messages that a consumer of `source` rejected, and sent back in `page`. The caller frees that. */
void dead_letter_reject(engine_t *engine, const definition_t *source, page_t *page, slice_t reason);
/* When its messages expire, or would if they were not dead letters, which are kept for ever. */
int64_t dead_letter_expiry(const page_t *page);
/* A copy of the stretch without the properties that mark a dead letter. */
page_t *dead_letter_revive(page_slice_t slice);
/* The subscription's queue that the stretch's first message came from, or an absent slice. */
slice_t dead_letter_subscription(page_slice_t slice);

#endif
