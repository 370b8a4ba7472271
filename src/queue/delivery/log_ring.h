/*
 * The dispatcher's side of a delivery log: a ring of entries that map a consumer's deliveries to stored messages.
 *
 * An entry stays until the store has the outcome of its messages, so that after a restart the dispatcher can tell what
 * was delivered and what was acknowledged. A full ring moves to a larger area of the delivery log's extension.
 */
#ifndef QUEUE_DELIVERY_LOG_LOG_RING_H
#define QUEUE_DELIVERY_LOG_LOG_RING_H

#include "queue/delivery/consumer.h"

enum { DISPOSITION_BITS = 64, LOG_RING_ENTRIES_OF_BATCH = BATCH_MAX_COUNT / DISPOSITION_BITS + 1 };

/* For CONSUME_INDIVIDUAL, this has the outcome of each delivery in an entry. The lowest bit is the first delivery. */
struct log_ring_dispositions {
    _Atomic uint64_t acknowledged;
    _Atomic uint64_t returned;
    uint64_t applied; /* These have left `unacked`. The store has their outcome once `write_batch` is synced. */
    uint64_t write_batch;
};

zjms_err_t log_ring_open(consumer_t *consumer);
/* After a restart, find the ring in the consumer's delivery log. Returns false if it is invalid. */
bool log_ring_reopen(consumer_t *consumer);
/* Unmap the extension of a consumer that is being freed. */
void log_ring_unmap(consumer_t *consumer);
/* Delete the consumer's delivery log once all changes so far are synced. */
void log_ring_close(consumer_t *consumer);
/* Return whether the entries for one more message batch fit. If they do not, ask again later. */
bool log_ring_has_space(consumer_t *consumer);
/* Record the range as the consumer's next deliveries. */
void log_ring_note_sent(consumer_t *consumer, const delivery_range_t *sent);
/* Record that all prefetched messages were taken back. */
void log_ring_note_recalled(consumer_t *consumer);
/* The same for deliveries that had been noted as delivered, whose numbers will be used again. */
void log_ring_note_rewound(consumer_t *consumer);
/* Return the number after the last delivery that has an entry, or 0. */
uint64_t log_ring_end_number(const consumer_t *consumer);
/* Record that all unacknowledged messages were given back. */
void log_ring_note_returned(consumer_t *consumer);
/* If the ring had to drop entries, make the consumer resumable again once the store has their outcome. */
void log_ring_note_settled(consumer_t *consumer);
/* Start a new epoch, and return how many messages were delivered in the earlier ones. */
uint64_t log_ring_fence(consumer_t *consumer);

/* The client can write anywhere in its delivery log, so every index is wrapped and every loop is bounded. */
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

/* Return a mask of the bits [from, to). */
static inline uint64_t log_ring_bits(uint64_t from, uint64_t to)
{
    to = MIN(to, DISPOSITION_BITS);
    return from >= to ? 0 : UINT64_MAX >> (DISPOSITION_BITS - (to - from)) << from;
}

/* Return the lowest range of set bits. At least one bit must be set. */
static inline range_t log_ring_first_bits(uint64_t bits)
{
    uint64_t from = (uint64_t)__builtin_ctzll(bits);
    uint64_t above = ~bits & log_ring_bits(from, DISPOSITION_BITS);
    return (range_t){from, above ? (uint64_t)__builtin_ctzll(above) : DISPOSITION_BITS};
}

#endif
