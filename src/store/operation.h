/*
 * A change that waits to be applied to a database. It is small: the row or record stays in the journal or in a buffer.
 *
 * A CHANGE_PUT_SHARED is scanned as one operation, but waits as a CHANGE_PUT for each of its places. Those have a
 * `shared_id`, and their location, size and checksum are those of the whole change.
 */
#ifndef STORE_OPERATION_H
#define STORE_OPERATION_H

#include "store/db/head.h"
#include "store/db/records.h"
#include "store/journal/journal.h"

/* This covers a connection's key, since each synchronous send rewrites that record. */
enum { SHORT_KEY_SIZE = 38 };

/* A record's name, if its key is short; otherwise all zeros. */
typedef struct {
    uint8_t kind;
    uint8_t size;
    char key[SHORT_KEY_SIZE];
} short_name_t;

typedef struct {
    uint64_t sequence;
    int64_t clock_offset_ms;     /* from its times to the store's clock */
    journal_location_t location; /* of the encoded change */
    uint32_t size;
    uint32_t checksum;
    union {
        position_range_t span;
        short_name_t name;
    };
    uint64_t shared_id;
    int64_t shared_time_ms; /* as in row_part_t, and already on the store's clock */
    uint32_t shared_mean_size;
    uint32_t extra_places; /* of a CHANGE_PUT_SHARED: how many it has after the first */
    uint16_t delivery_count;
    uint8_t type;
    bool persistent; /* true for CHANGE_DROP, which also applies to non-persistent rows */
    bool superseded; /* a later change cancels it, so it is not applied */
    bool is_repeat;  /* it comes from the same change as the one before */
} operation_t;

/* Validates and parses the next change. The sequence, clock offset and location are left at 0. */
bool operation_scan(scan_t *changes, operation_t *operation);
/* Appends it to a list of those that wait, where it takes 1 + `extra_places` entries. Set its other members first. */
void operations_append(buffer_t *list, operation_t operation, slice_t encoded);
/* The part of a row that an operation with a `shared_id` stores. */
row_part_t operation_reference(const operation_t *operation);
/* Packs its shared body as the store keeps it, given its change from just after the type. */
bool operation_pack_shared_body(const operation_t *operation, scan_t *fields, buffer_t *out);
/* Read a CHANGE_SET or CHANGE_UNSET from just after its type. */
bool operation_scan_record(scan_t *fields, change_t type, stored_record_t *record);
bool operation_is_on_record(const operation_t *operation);
bool operation_is_put(const operation_t *operation);
/* About how many rows the persistent ones touch. Neighbours share a row, but count a little for their memory. */
size_t operations_cost(const operation_t *operations, size_t count);
/* Sets `superseded` on rows that are later settled or dropped entirely, and on records that are later rewritten. */
void operations_find_superseded(operation_t *operations, size_t count);

/* An operation on rows, by its index. */
typedef struct {
    uint64_t queue;
    uint64_t from;
    uint32_t index;
    bool is_put;
} step_t;

/*
 * Chooses how many operations to apply together, and lists those on rows in `steps`, sorted by queue and level. Within
 * that many, inserting a level's rows first and updating their counts afterwards gives the same result as the original
 * order.
 */
size_t operations_plan(const operation_t *operations, size_t count, buffer_t *steps);
void steps_sort_by_position(step_t *steps, size_t count);

static inline bool steps_share_level(const step_t *a, const step_t *b)
{
    return a->queue == b->queue && position_level(a->from) == position_level(b->from);
}

#endif
