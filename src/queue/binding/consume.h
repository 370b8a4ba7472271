/* Opening and closing a consumer, and binding it to its source: a queue of this host, or the host that owns it. */
#ifndef QUEUE_BINDING_CONSUME_H
#define QUEUE_BINDING_CONSUME_H

#include "queue/binding/state.h"

/* Unbind it, and try to bind it again by that time. */
void consumer_rebind(consumer_t *self, int64_t at_ms);
/* Something that unbound consumers wait for may have happened. */
void consumers_bind_soon(engine_t *engine);
/* Answer its opener, if it has one. */
void consumer_answer_opener(consumer_t *self, uint64_t ticket);
/* Answer its opener with this thread's error, and release the consumer. */
void consumer_refuse_opener(consumer_t *self, zjms_err_t err);

/* This folder's share of delivery's hooks. */
consumer_binding_t *consumer_binding_new(consumer_t *self);
void consumer_binding_destroy(consumer_t *self);
void consumer_binding_note_unbound(consumer_t *self, queue_t *queue);
void consumer_binding_note_ending(consumer_t *self, zjms_err_t err);

handler_fn handle_consume, handle_cancel;

#endif
