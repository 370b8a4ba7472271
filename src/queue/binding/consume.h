/* Opens and closes consumers, and binds each to its source: a queue on this host, or the host that owns the queue. */
#ifndef QUEUE_BINDING_CONSUME_H
#define QUEUE_BINDING_CONSUME_H

#include "queue/binding/state.h"

/* Unbind the consumer, and try to bind it again no later than `at_ms`. */
void consumer_rebind(consumer_t *self, int64_t at_ms);
/* Try again to bind the unbound consumers, since something that they wait for may have happened. */
void consumers_bind_soon(engine_t *engine);
/* Answer the consumer's VERB_CONSUME, if that is still unanswered. */
void consumer_answer_opener(consumer_t *self, uint64_t ticket);
/* Answer the consumer's VERB_CONSUME with this thread's error, and release the consumer. */
void consumer_refuse_opener(consumer_t *self, zjms_err_t err);

/* These are this folder's part of the hooks in delivery/state.h. */
consumer_binding_t *consumer_binding_new(consumer_t *self);
void consumer_binding_destroy(consumer_t *self);
void consumer_binding_note_unbound(consumer_t *self, queue_t *queue);
void consumer_binding_note_ending(consumer_t *self, zjms_err_t err);

handler_fn handle_consume, handle_cancel;

#endif
