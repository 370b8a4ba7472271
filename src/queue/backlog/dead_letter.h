/* Turns messages into dead letters, and dead letters back into ordinary messages. Bodies and headers are unchanged. */
#ifndef QUEUE_BACKLOG_DEAD_LETTER_H
#define QUEUE_BACKLOG_DEAD_LETTER_H

#include "queue/backlog/failure_note.h"
#include "queue/util/page.h"

typedef enum {
    DEAD_LETTER_MAX_DELIVERIES,
    DEAD_LETTER_REJECTED,
    DEAD_LETTER_EXPIRED,
    DEAD_LETTER_MAX_AGE,
} dead_letter_cause_t;

/* Copy the slice to the queue's dead-letter queue. */
void dead_letter_send(queue_t *queue, page_slice_t slice, dead_letter_cause_t cause);
/*
 * Do the same for messages that a consumer of `source` rejected and sent back in `page`, whose marks are their delivery
 * counts. The caller frees the page.
 */
void dead_letter_reject(engine_t *engine, const definition_t *source, page_t *page, delivery_failure_t failure);
/* Return when the slice's messages expire. Dead letters never do, so for them return when the originals would have. */
int64_t dead_letter_expiry(page_slice_t slice);
/* Return a copy of the slice without the properties that mark a dead letter. */
page_t *dead_letter_revive(page_slice_t slice);
/* Return the name of the subscription's queue that the first message came from. It is absent if there was none. */
slice_t dead_letter_subscription(page_slice_t slice);

#endif
