/* Room: the credit that senders ask for, and what happens when a queue, the memory or the disk is full. */
#ifndef QUEUE_ROOM_H
#define QUEUE_ROOM_H

#include "queue/client.h"
#include "queue/queue.h"

/* Give the client credit for a queue. Returns 0, with the error detail set, when `needed` bytes do not fit. */
uint64_t room_grant(queue_t *queue, uint64_t client, uint64_t needed);
/* Take the bytes out of the client's credit, or else out of the queue's room. */
zjms_err_t room_use(queue_t *queue, uint64_t client, uint64_t bytes);
/* Whether the store is so far behind that senders should wait for it. */
bool room_is_backed_up(const engine_t *engine);
/* Answer the requests for room that can be answered now. */
void room_review(engine_t *engine);
/* Enforce when_full = drop_oldest. Returns false while that waits for a read. */
bool room_drop_oldest(queue_t *queue);
void grants_forget_queue(queue_t *queue);
void room_requests_free(engine_t *engine);

handler_fn handle_room;

#endif
