/*
 * A ledger: memory that one consumer shares with its dispatcher, through a file that outlives both. It tells exactly
 * which prefetched messages the application has seen, with no round trip.
 *
 * A consumer's deliveries are numbered from 0. Handing one to the application is a compare-and-swap on `turn`, which
 * holds an epoch and the count handed over. The dispatcher takes back all that is not handed over by advancing the
 * epoch; the client then discards what it buffered in the old one, and numbering goes on from that count.
 *
 * The file may go on past the ledger_t. This extension starts with a ledger_acks_t for CONSUME_INDIVIDUAL, and has the
 * entries once they outgrow the ledger_t.
 */
#ifndef WIRE_LEDGER_H
#define WIRE_LEDGER_H

#include <stdatomic.h>

#include "base/uid.h"

enum { LEDGER_MAGIC = 0x7a4c6431, LEDGER_EPOCH_SHIFT = 48, LEDGER_ENTRIES = 678, LEDGER_ACKS = 8192 };

#define LEDGER_HANDED_MASK (((uint64_t)1 << LEDGER_EPOCH_SHIFT) - 1)
#define LEDGER_NO_NUDGE UINT64_MAX
#define LEDGER_CLOSED UINT64_MAX

/* Consecutive deliveries of consecutive persistent messages. */
typedef struct {
    uint64_t number;
    uint64_t queue;
    uint64_t position;
    _Atomic uint32_t count;
    _Atomic uint32_t kept; /* those from here on were given back, whatever `acknowledged` says */
    uint32_t unused;
    uint32_t delivery_count;
    uint64_t group; /* the hash of their JMSXGroupID, or 0 */
} ledger_entry_t;

typedef struct {
    /* Written by the client on its fast path. */
    _Alignas(64) _Atomic uint64_t turn;
    _Atomic uint64_t acknowledged; /* deliveries below this number are done with */
    _Atomic uint32_t waiting;      /* the application has nothing and would take a message at once */

    /* The dispatcher wants VERB_NUDGE once this many are handed over. */
    _Alignas(64) _Atomic uint64_t nudge_at;

    /* The rest is the dispatcher's note to its successor. */
    _Alignas(64) _Atomic uint32_t magic;
    uint32_t mode;
    uid128_t connection;
    uint64_t consumer;
    uint64_t queue; /* the last of this host's that it was bound to */
    _Atomic uint64_t first_entry;
    _Atomic uint64_t end_entry;
    _Atomic uint64_t forgotten; /* entries for deliveries below this number are gone; or LEDGER_CLOSED */
    _Alignas(64) ledger_entry_t entries[LEDGER_ENTRIES];
    _Atomic uint64_t area; /* 0, or where the entries are instead: their offset in the extension + log2 of the room */
} ledger_t;

_Static_assert(sizeof(ledger_t) == 32768, "running clients and stored ledgers depend on the layout");

/* The numbers of deliveries that were acknowledged one by one, on their way to the dispatcher. */
typedef struct {
    _Alignas(64) _Atomic uint64_t written;
    _Alignas(64) _Atomic uint64_t read;
    _Atomic uint64_t nudge_at; /* the dispatcher wants to be told once this many are written */
    _Alignas(64) _Atomic uint64_t numbers[LEDGER_ACKS];
} ledger_acks_t;

/* A mapping of what follows the ledger_t. All zeros is none. */
typedef struct {
    char *memory;
    size_t size;
} ledger_extension_t;

static inline uint64_t ledger_turn(uint16_t epoch, uint64_t handed)
{
    return (uint64_t)epoch << LEDGER_EPOCH_SHIFT | handed;
}

static inline uint16_t ledger_epoch(uint64_t turn)
{
    return (uint16_t)(turn >> LEDGER_EPOCH_SHIFT);
}

static inline uint64_t ledger_handed(uint64_t turn)
{
    return turn & LEDGER_HANDED_MASK;
}

/* Claim one delivery for the application. False when it was taken back. */
static inline bool ledger_hand_over(ledger_t *self, uint16_t epoch, uint64_t number)
{
    uint64_t expected = ledger_turn(epoch, number);
    return atomic_compare_exchange_strong(&self->turn, &expected, expected + 1);
}

static inline void ledger_acknowledge(ledger_t *self, uint64_t below)
{
    atomic_store_explicit(&self->acknowledged, below, memory_order_release);
}

/* Ask after each hand-over and before each wait. True at most once for each of the dispatcher's requests. */
static inline bool ledger_take_nudge(ledger_t *self)
{
    uint64_t nudge_at = atomic_load(&self->nudge_at);
    return ledger_handed(atomic_load(&self->turn)) >= nudge_at &&
           atomic_compare_exchange_strong(&self->nudge_at, &nudge_at, LEDGER_NO_NUDGE);
}

/* False when there is no room. */
static inline bool ledger_acks_add(ledger_acks_t *self, uint64_t number)
{
    uint64_t written = atomic_load_explicit(&self->written, memory_order_relaxed);
    if (written - atomic_load_explicit(&self->read, memory_order_acquire) >= LEDGER_ACKS)
        return false;
    atomic_store_explicit(&self->numbers[written % LEDGER_ACKS], number, memory_order_relaxed);
    atomic_store(&self->written, written + 1);
    return true;
}

/* Ask after each addition. True at most once for each of the dispatcher's requests. */
static inline bool ledger_acks_take_nudge(ledger_acks_t *self)
{
    uint64_t nudge_at = atomic_load(&self->nudge_at);
    return atomic_load(&self->written) >= nudge_at &&
           atomic_compare_exchange_strong(&self->nudge_at, &nudge_at, LEDGER_NO_NUDGE);
}

#endif
