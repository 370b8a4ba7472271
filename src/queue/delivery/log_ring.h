/*
 * The dispatcher's half of a ledger: a ring of entries that say which stored messages a consumer's deliveries were.
 * An entry stays until the store knows its fate, so a successor can tell what was acknowledged, and what was seen.
 * The ring moves to a larger area of the ledger's extension when it is full.
 */
#ifndef QUEUE_DELIVERY_LOG_LOG_RING_H
#define QUEUE_DELIVERY_LOG_LOG_RING_H

#include "queue/delivery/consumer.h"

enum { DISPOSITION_BITS = 64, LOG_RING_ENTRIES_OF_BATCH = BATCH_MAX_COUNT / DISPOSITION_BITS + 1 };

/* For CONSUME_INDIVIDUAL, what became of each of an entry's deliveries. The lowest bit is for its first. */
struct log_ring_dispositions {
    _Atomic uint64_t acknowledged;
    _Atomic uint64_t returned;
    uint64_t applied; /* they have left `taken`, and the store knows their fate once `batch` is synced */
    uint64_t write_batch;
};

zjms_err_t log_ring_open(consumer_t *consumer);
/* Find the ring that a predecessor left in the consumer's ledger. False if it makes no sense. */
bool log_ring_reopen(consumer_t *consumer);
/* Have a ledger that no consumer has go, once all changes so far are synced. */
void log_ring_discard(engine_t *engine, const char *name, delivery_log_t *delivery_log);
/* The consumer is being freed. */
void log_ring_unmap(consumer_t *consumer);
/* The ledger goes once all changes so far are synced. */
void log_ring_close(consumer_t *consumer);
/* Whether one more run fits. If not, ask again later. */
bool log_ring_has_space(consumer_t *consumer);
/* The span is about to be the consumer's next deliveries. */
void log_ring_note_sent(consumer_t *consumer, const delivery_range_t *sent);
/* All that was prefetched is taken back. */
void log_ring_note_recalled(consumer_t *consumer);
/* All that was taken and not settled is given back. */
void log_ring_note_returned(consumer_t *consumer);
/* It can be resumed again, once the store knows the fate of all that the ring forgot. */
void log_ring_note_settled(consumer_t *consumer);
/* Start a new epoch, and return how many deliveries were handed over in the earlier ones. */
uint64_t log_ring_fence(consumer_t *consumer);

/* The client can write anywhere in its ledger, so every index is reduced and every loop is bounded. */
static inline uint64_t log_ring_used(const log_ring_t *self)
{
    uint64_t used = self->capacity > 0 ? *self->end - *self->first : 0;
    return MIN(used, self->capacity);
}

static inline delivery_log_entry_t *log_ring_entry(const log_ring_t *self, uint64_t index)
{
    return &self->entries[self->area ? index & (self->capacity - 1) : index % DELIVERY_LOG_ENTRIES];
}

static inline log_ring_dispositions_t *log_ring_dispositions(const log_ring_t *self, uint64_t index)
{
    return &self->dispositions[index & (self->capacity - 1)];
}

/* The fate bits [from, to). */
static inline uint64_t log_ring_bits(uint64_t from, uint64_t to)
{
    to = MIN(to, DISPOSITION_BITS);
    return from >= to ? 0 : UINT64_MAX >> (DISPOSITION_BITS - (to - from)) << from;
}

/* The lowest run of set bits, of which there must be one. */
static inline range_t log_ring_first_bits(uint64_t bits)
{
    uint64_t from = (uint64_t)__builtin_ctzll(bits);
    uint64_t above = ~bits & log_ring_bits(from, DISPOSITION_BITS);
    return (range_t){from, above ? (uint64_t)__builtin_ctzll(above) : DISPOSITION_BITS};
}

#endif
