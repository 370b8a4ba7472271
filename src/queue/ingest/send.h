/* Taking in what clients send. */
#ifndef QUEUE_INGEST_SEND_H
#define QUEUE_INGEST_SEND_H

#include "queue/core/client.h"
#include "queue/util/page.h"

/* Take the page, and put it in its queue or in each subscription that wants it. `client_id` is its sender's. */
void send_enqueue(engine_t *engine, page_t *page, const char *client_id, bool must_sync);

handler_fn handle_send;

#endif
