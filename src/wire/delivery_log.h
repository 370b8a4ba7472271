/*
 * A delivery log is a memory-mapped file that one consumer shares with its dispatcher, and that outlives both. It tells
 * the dispatcher exactly which prefetched messages the application has seen, without a round trip.
 *
 * A consumer's deliveries are numbered from 0. The client claims each one for the application with a compare-and-swap
 * on `turn`, which holds an epoch and the delivered count. The dispatcher recalls all unclaimed messages by advancing
 * the epoch. The client then discards what it buffered in the old epoch, and numbering continues from the delivered
 * count.
 *
 * The file may have an extension after the delivery_log_t. For CONSUME_INDIVIDUAL it starts with a delivery_log_acks_t.
 * It also holds the entries once they no longer fit in the delivery_log_t.
 */
#ifndef WIRE_DELIVERY_LOG_H
#define WIRE_DELIVERY_LOG_H

#include <stdatomic.h>

#include "base/uid.h"

enum {
    DELIVERY_LOG_MAGIC = 0x7a4c6431,
    DELIVERY_LOG_EPOCH_SHIFT = 48,
    DELIVERY_LOG_ENTRIES = 678,
    DELIVERY_LOG_ACKS = 8192,
    /* These are the modes of files that only the dispatcher uses. */
    DELIVERY_LOG_OF_COMMITS = 256, /* queue/ingest/commit_log.h */
    DELIVERY_LOG_OF_FAILURES = 257 /* queue/backlog/failure_log.h */
};

#define DELIVERY_LOG_DELIVERED_MASK (((uint64_t)1 << DELIVERY_LOG_EPOCH_SHIFT) - 1)
#define DELIVERY_LOG_NO_FLOW_REQUEST UINT64_MAX
#define DELIVERY_LOG_CLOSED UINT64_MAX

/* Consecutive deliveries of consecutive persistent messages. */
typedef struct {
    uint64_t number;
    uint64_t queue;
    uint64_t position;
    _Atomic uint32_t count;
    _Atomic uint32_t kept; /* messages from this index on were returned, whatever `acknowledged` says */
    uint32_t unused;
    uint32_t delivery_count;
    uint64_t group; /* the hash of their JMSXGroupID, or 0 */
} delivery_log_entry_t;

typedef struct {
    /* Written by the client on its fast path. */
    _Alignas(64) _Atomic uint64_t turn;
    _Atomic uint64_t acknowledged; /* deliveries below this number are acknowledged */
    _Atomic uint32_t waiting;      /* the application has no message and is waiting for one */
    uint32_t is_network;           /* the dispatcher writes these words, from its client's reports */

    /* The client sends VERB_FLOW once this many messages are delivered. */
    _Alignas(64) _Atomic uint64_t flow_request_at;

    /* The dispatcher writes the rest, so that it can recover after a restart. */
    _Alignas(64) _Atomic uint32_t magic;
    uint32_t mode;
    uid128_t connection;
    uint64_t consumer;
    uint64_t queue; /* the local queue that the consumer was last bound to */
    _Atomic uint64_t first_entry;
    _Atomic uint64_t end_entry;
    _Atomic uint64_t forgotten; /* entries for deliveries below this number are gone; or DELIVERY_LOG_CLOSED */
    _Alignas(64) delivery_log_entry_t entries[DELIVERY_LOG_ENTRIES];
    /* 0 while `entries` is used; otherwise the entries' offset in the extension plus log2 of their capacity. */
    _Atomic uint64_t area;
    uid128_t subscription; /* the id of the subscription that `queue` holds, or none */
    uint32_t is_cancelled; /* the consumer is closed, and the log stays only for the messages that it holds */
} delivery_log_t;

_Static_assert(sizeof(delivery_log_t) == 32768, "running clients and stored delivery logs depend on the layout");

/* The numbers of deliveries that were acknowledged one by one, on their way to the dispatcher. */
typedef struct {
    _Alignas(64) _Atomic uint64_t written;
    _Alignas(64) _Atomic uint64_t read;
    _Atomic uint64_t flow_request_at; /* the dispatcher wants to be told once this many are written */
    _Alignas(64) _Atomic uint64_t numbers[DELIVERY_LOG_ACKS];
} delivery_log_acks_t;

/* A mapping of what follows the delivery_log_t. All zeros is none. */
typedef struct {
    char *memory;
    size_t size;
} delivery_log_extension_t;

static inline uint64_t delivery_log_turn(uint16_t epoch, uint64_t delivered)
{
    return (uint64_t)epoch << DELIVERY_LOG_EPOCH_SHIFT | delivered;
}

static inline uint16_t delivery_log_epoch(uint64_t turn)
{
    return (uint16_t)(turn >> DELIVERY_LOG_EPOCH_SHIFT);
}

static inline uint64_t delivery_log_delivered(uint64_t turn)
{
    return turn & DELIVERY_LOG_DELIVERED_MASK;
}

/* Claims one delivery for the application. Returns false if the dispatcher has recalled it. */
static inline bool delivery_log_claim(delivery_log_t *self, uint16_t epoch, uint64_t number)
{
    uint64_t expected = delivery_log_turn(epoch, number);
    return atomic_compare_exchange_strong(&self->turn, &expected, expected + 1);
}

static inline void delivery_log_acknowledge(delivery_log_t *self, uint64_t below)
{
    atomic_store_explicit(&self->acknowledged, below, memory_order_release);
}

/* Whether to send VERB_FLOW now. Call it after each claim and before each wait. It is true at most once per request. */
static inline bool delivery_log_take_flow_request(delivery_log_t *self)
{
    uint64_t flow_request_at = atomic_load(&self->flow_request_at);
    return delivery_log_delivered(atomic_load(&self->turn)) >= flow_request_at &&
           atomic_compare_exchange_strong(&self->flow_request_at, &flow_request_at, DELIVERY_LOG_NO_FLOW_REQUEST);
}

/* Returns false if the ring is full. */
static inline bool delivery_log_acks_add(delivery_log_acks_t *self, uint64_t number)
{
    uint64_t written = atomic_load_explicit(&self->written, memory_order_relaxed);
    if (written - atomic_load_explicit(&self->read, memory_order_acquire) >= DELIVERY_LOG_ACKS)
        return false;
    atomic_store_explicit(&self->numbers[written % DELIVERY_LOG_ACKS], number, memory_order_relaxed);
    atomic_store(&self->written, written + 1);
    return true;
}

/* Whether to notify the dispatcher now. Call it after each addition. It is true at most once per request. */
static inline bool delivery_log_acks_take_flow_request(delivery_log_acks_t *self)
{
    uint64_t flow_request_at = atomic_load(&self->flow_request_at);
    return atomic_load(&self->written) >= flow_request_at &&
           atomic_compare_exchange_strong(&self->flow_request_at, &flow_request_at, DELIVERY_LOG_NO_FLOW_REQUEST);
}

#endif
