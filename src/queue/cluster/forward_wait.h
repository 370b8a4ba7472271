/*
 * Holds up a request until the owners have the messages that this host has yet to forward. So a program that sends and
 * then looks finds what it sent, wherever the queue is.
 *
 * Nothing waits for an owner that is cut off or full, or for longer than two seconds. An outbox that took longer is not
 * waited for again until it has passed on those messages, so a long backlog or a stalled owner delays few requests.
 */
#ifndef QUEUE_CLUSTER_FORWARD_WAIT_H
#define QUEUE_CLUSTER_FORWARD_WAIT_H

#include "queue/core/client.h"
#include "queue/core/write_batch.h"

typedef enum {
    UNTIL_SENT,   /* A command that follows on the same link then arrives after them. */
    UNTIL_STORED, /* The owner has confirmed them. */
} forward_stage_t;

/*
 * Run `callback` with a copy of `args` once the outboxes of that queue or subscription have reached the stage with the
 * messages that they have now. That may be within this call.
 */
void forward_wait(engine_t *engine, slice_t name, forward_stage_t stage, on_sync_fn *callback, slice_t args);
void forward_waits_destroy(engine_t *engine);

/* This answers once the outboxes that the connection sent to have reached UNTIL_STORED. */
handler_fn handle_bye;

#endif
