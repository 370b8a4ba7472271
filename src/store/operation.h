/* A change as it waits for its database: small, with the bytes of a row or record left where they lie. */
#ifndef STORE_OPERATION_H
#define STORE_OPERATION_H

#include "store/db/records.h"
#include "store/journal/journal.h"

enum { SHORT_KEY_SIZE = 22 };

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
    uint16_t delivery_count;
    uint8_t type;
    bool persistent; /* a CHANGE_DROP is, and concerns the other rows too */
    bool superseded; /* by a later one, so that it need not reach the database */
} operation_t;

/* Check the next change and describe it, leaving its sequence, clock offset and place at 0. */
bool operation_scan(scan_t *changes, operation_t *operation);
/* Read a CHANGE_SET or CHANGE_UNSET from just after its type. */
bool operation_scan_record(scan_t *fields, change_t type, stored_record_t *record);
bool operation_is_on_record(const operation_t *operation);
/* Set `undone` on the rows that are settled or dropped whole, and the records that are written again. */
void operations_find_superseded(operation_t *operations, size_t count);

/* An operation on rows, by its index. */
typedef struct {
    uint64_t queue;
    uint64_t from;
    size_t index;
} step_t;

/*
 * Choose how many of the operations are applied together, and list those that are on rows in `steps`, by queue and
 * lane. For those, putting a lane's rows first and marking them afterwards gives the same result as their own order
 * does.
 */
size_t operations_plan(const operation_t *operations, size_t count, buffer_t *steps);
void steps_sort_by_position(step_t *steps, size_t count);

static inline bool steps_share_level(const step_t *a, const step_t *b)
{
    return a->queue == b->queue && position_level(a->from) == position_level(b->from);
}

#endif
