/*
 * Grants credit, which is a sender's right to send a number of bytes, and decides what happens when a queue, the memory
 * or the disk is full.
 */
#ifndef QUEUE_INGEST_CREDIT_H
#define QUEUE_INGEST_CREDIT_H

#include "queue/backlog/queue.h"
#include "queue/core/client.h"

/* Grant the client credit for a queue. Returns 0 if `needed` bytes do not fit now. */
uint64_t credit_grant(queue_t *queue, uint64_t client, uint64_t needed);
/* Charge the bytes to the client's credit, or else to the queue's free space. */
zjms_err_t credit_use(queue_t *queue, uint64_t client, uint64_t bytes);
/* Whether a queue that has a max_size has that much free space. */
bool credit_is_free(const queue_t *queue, uint64_t bytes);
/* Note a command of this size from the client. It may be a large message that was expected. */
void credit_note_arrival(engine_t *engine, uint64_t client, uint64_t bytes);
/* Answer the credit requests that can be answered now. */
void credit_review(engine_t *engine);
void grants_forget_queue(queue_t *queue);
void credit_requests_free(engine_t *engine);

handler_fn handle_credit;

/* New settings take back no credit, since its holder may already have spent it. These two note what it may be. */
void credit_note_new_limit(queue_t *queue);
void credit_note_message_size(engine_t *engine, uint64_t new_max_message_size);
/* Return the largest message that the client may have been allowed to send. */
uint64_t credit_max_message_size(const client_t *client);

#endif
