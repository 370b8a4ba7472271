/* Room: the credit that senders ask for, and what happens when a queue, the memory or the disk is full. */
#ifndef QUEUE_ROOM_H
#define QUEUE_ROOM_H

#include "queue/client.h"
#include "queue/queue.h"

/* Whether senders are turned away from it when it is full. */
static inline bool room_is_limited(const queue_t *queue)
{
    return queue->policy.max_size > 0 && queue->policy.when_full != WHEN_FULL_DROP_OLDEST;
}

/* How many bytes may be on their way to the store before senders wait for it. */
static inline uint64_t room_backlog_limit(const engine_t *engine)
{
    return MIN(engine->config.max_memory / 8, 16 * MIB);
}

/* Give the client credit for a queue. Returns 0 when `needed` bytes do not fit now. */
uint64_t room_grant(queue_t *queue, uint64_t client, uint64_t needed);
/* Take the bytes out of the client's credit, or else out of the queue's room. */
zjms_err_t room_use(queue_t *queue, uint64_t client, uint64_t bytes);
/* A command of this size has come from the client, and may be a large message that was awaited. */
void room_note_arrival(engine_t *engine, uint64_t client, uint64_t bytes);
/* Whether the store is so far behind that senders should wait for it. */
bool room_is_backed_up(const engine_t *engine);
/* Answer the requests for room that can be answered now. */
void room_review(engine_t *engine);
void grants_forget_queue(queue_t *queue);
void room_requests_free(engine_t *engine);

handler_fn handle_credit;

#endif
