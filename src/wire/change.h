/*
 * The protocol between the queue engine and the store. The engine sends a write batch, whose changes are applied in
 * order, atomically and with a sync, and then reads, which see those changes. Both are MessagePack, so they could also
 * feed a log or a replica.
 *
 * A queue is identified by a number. Each message has a position, and messages are delivered in order of position. A
 * row is a message batch at consecutive positions. Each message in it has a mark: its delivery count so far, or
 * MARK_GONE once it is settled. Rows never overlap, and the store may split one to drop settled messages.
 *
 * Within a level, persistent rows must be put in order of position, and so must non-persistent rows. Non-persistent
 * rows need no sync and do not outlive the process. Times are on the boot clock, and the store adjusts them across a
 * reboot.
 *
 * Rows of many queues may refer to one shared body, which is a message batch with an id. The store keeps it once, and
 * deletes it when no row refers to it any more. An id always stands for the same batch. Each change that uses an id
 * carries that batch, so the engine need not know whether the store still has it.
 */
#ifndef WIRE_CHANGE_H
#define WIRE_CHANGE_H

#include "wire/batch.h"

/*
 * A position is a level followed by a counter. Level 0 is priority 9, and level 10 holds messages that are not yet due.
 */
enum { POSITION_LEVEL_SHIFT = 59, LEVEL_DELAYED = PRIORITY_COUNT, LEVEL_COUNT };
enum { MARK_MAX = 0xfffe, MARK_GONE = 0xffff };

#define POSITION_COUNTER_MASK (((uint64_t)1 << POSITION_LEVEL_SHIFT) - 1)

static inline unsigned position_level(uint64_t position)
{
    return (unsigned)(position >> POSITION_LEVEL_SHIFT);
}

static inline uint64_t level_start(unsigned level)
{
    return (uint64_t)level << POSITION_LEVEL_SHIFT;
}

/* row = [queue, position, mean size, marks | nil, batch, shared id], where the last is left off if it is 0 */
typedef struct {
    uint64_t queue;
    uint64_t position;
    uint32_t mean_size; /* the bytes that each message counts for in its queue's size */
    slice_t marks;      /* one little-endian uint16_t for each message; absent when all are 0 */
    batch_t batch;
    uint64_t shared_id; /* reads set it if the batch is a shared body; CHANGE_PUT ignores it */
} row_t;

void row_pack(buffer_t *out, const row_t *row);
bool row_scan(scan_t *scan, row_t *row);

/* Where a row starts. */
typedef struct {
    uint64_t queue;
    uint64_t position;
} row_place_t;

/* The fields of CHANGE_PUT_SHARED: one row at each of the places, with no marks. */
typedef struct {
    uint64_t id; /* from 1 to INT64_MAX */
    uint32_t mean_size;
    batch_t batch;
    slice_t places; /* at least one, end to end */
} shared_put_t;

bool shared_put_scan(scan_t *fields, shared_put_t *put);
/* A place is two integers, which are its differences from the place before. `last` starts as all zeros. */
void row_place_pack(buffer_t *out, row_place_t place, row_place_t *last);
/* Advances `place`, which starts as all zeros. False at the end, and if the scan fails. */
bool row_place_scan(scan_t *places, row_place_t *place);

/* Each change is [change_t, fields...]. Settling or marking a settled or absent message does nothing. */
typedef enum {
    CHANGE_PUT = 1,        /* row */
    CHANGE_SETTLE = 2,     /* queue, persistent, from, to: these messages are settled */
    CHANGE_MARK = 3,       /* queue, persistent, from, to, count: raises their delivery counts to `count` */
    CHANGE_DROP = 4,       /* queue: all its rows go, and its number is never used again */
    CHANGE_SET = 5,        /* record kind, key as bin, value as bin, expires | nil */
    CHANGE_UNSET = 6,      /* record kind, key as bin */
    CHANGE_PUT_SHARED = 7, /* id, mean size, batch, places as bin */
} change_t;

/* Records that expire are only looked up; all others are read at start, in this order of kinds. */
typedef enum {
    RECORD_ENGINE = 1,
    RECORD_QUEUE = 2,
    RECORD_CONNECTION = 3,
    RECORD_BRANCH = 4,
    RECORD_OUTCOME = 5,
    RECORD_INFLOW = 6,
    RECORD_LOAN = 7,
    RECORD_REST = 8,
    RECORD_DIRECTORY = 9,
    RECORD_FANOUT = 10,
    RECORD_SPOOL = 11,
    RECORD_TRANSFER = 20,
    RECORD_INHERITANCE = 21,
    RECORD_AFFINITY = 22,
    RECORD_FAILURE = 23,
    RECORD_LAST_VALUE = 25,
} record_kind_t;

/* Each read is [read_t, tag, fields...] and gives [read_t, tag, results...], in the same order. */
typedef enum {
    /*
     * queue, from, to, bytes -> reached, [row...], [[from, to]...]
     * Returns every row with a position in [from, reached), whole. Where persistent rows and others take turns, it may
     * return more, up to `to`. Each of the two kinds is in order. Then come the positions of damaged rows, which stay
     * in the store. `reached` is `to` unless `bytes` ran out first. It equals `from` if earlier reads in this write
     * batch returned far more than they asked for; then ask again.
     */
    READ_ROWS = 1,
    /*
     * now, bytes -> next due | nil, [row...]
     * Returns the intact rows of LEVEL_DELAYED that are due, by due time and then position. If `bytes` runs out, a row
     * that is left out may be due earlier than these only if its position is later.
     */
    READ_DUE = 2,
    /* now -> next expiry after now | nil, [queue...]: the queues that have expired rows outside LEVEL_DELAYED. */
    READ_EXPIRED_QUEUES = 3,
    /*
     * queue, now, most -> [[from, to]...], unexpired: up to `most` ranges with expired rows outside LEVEL_DELAYED, and
     * how many other rows are stored together with those.
     */
    READ_EXPIRED = 4,
    /* record kind, key -> value | nil */
    READ_RECORD = 5,
} read_t;

/* What a queue has in the store, known without reading its rows. */
typedef struct {
    uint64_t queue;
    uint64_t count;        /* unsettled messages, including delayed ones */
    uint64_t delayed;      /* those in LEVEL_DELAYED */
    uint64_t bytes;        /* the sum of their mean sizes */
    uint64_t next_counter; /* above the counter of every persistent position that it ever had */
} totals_t;

#endif
