/* Turns messages into dead letters, and dead letters back into ordinary messages. Bodies and headers are unchanged. */
#ifndef QUEUE_BACKLOG_DEAD_LETTER_H
#define QUEUE_BACKLOG_DEAD_LETTER_H

#include "queue/backlog/queue.h"
#include "queue/util/page.h"

/* Copy the slice to the queue's dead-letter queue. */
void dead_letter_send(queue_t *queue, page_slice_t slice);
/* Do the same for messages that a consumer of `source` rejected and sent back in `page`. The caller frees the page. */
void dead_letter_reject(engine_t *engine, const definition_t *source, page_t *page, slice_t reason);
/* Return when the page's messages expire. Dead letters never do, so for them return when the originals would have. */
int64_t dead_letter_expiry(const page_t *page);
/* Return a copy of the slice without the properties that mark a dead letter. */
page_t *dead_letter_revive(page_slice_t slice);
/* Return the name of the subscription's queue that the first message came from. It is absent if there was none. */
slice_t dead_letter_subscription(page_slice_t slice);

#endif
