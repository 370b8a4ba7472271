/* Handles VERB_SEND: checks what clients send, and passes it to a queue, a topic's subscriptions or a transaction. */
#ifndef QUEUE_INGEST_SEND_H
#define QUEUE_INGEST_SEND_H

#include "queue/core/client.h"
#include "queue/util/page.h"

/*
 * Put the page in its queue, or in each matching subscription, and take ownership of it. `client_id` is the sender's.
 */
void send_enqueue(engine_t *engine, page_t *page, const char *client_id, bool must_sync);

handler_fn handle_send;

#endif
