/*
 * Handles VERB_LAST_VALUES, once all that was published before it has arrived.
 *
 * A message that was sent just before a subscriber appeared is not sent to it live, and may still be on its way here.
 * So each client that publishes those last values is first sent VERB_FLUSH, which it answers behind those messages. One
 * that does not answer in time, such as a stopped process, makes the reply incomplete, and is not waited for again
 * until it has answered.
 */
#ifndef QUEUE_INGEST_FLUSH_H
#define QUEUE_INGEST_FLUSH_H

#include "queue/core/client.h"

/* Call it when a client has got credit for a topic with last values, or has sent to one. */
void flush_note_publisher(client_t *client, slice_t topic);
void flush_forget_client(engine_t *engine, const client_t *client);
void flushes_destroy(engine_t *engine);

handler_fn handle_last_values, handle_flushed;

#endif
