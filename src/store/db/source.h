/* Where reads find stored rows and records. A source has one scan open at a time, and remembers its own failure. */
#ifndef STORE_DB_SOURCE_H
#define STORE_DB_SOURCE_H

#include "store/db/head.h"

typedef enum {
    SCAN_POSITIONS,       /* the rows that overlap `span`, in order, with those that are damaged */
    SCAN_DUE_BY_TIME,     /* every delayed row, by due time and then position */
    SCAN_DUE_BY_POSITION, /* the delayed rows that are due at `now_ms`, by queue and then position */
    SCAN_EXPIRED,         /* the rows of the span's queue that have expired at `now_ms`, by expiry */
} row_scan_kind_t;

/* No scan finds the rows of a dropped queue. Times are on the store's clock. */
typedef struct {
    row_scan_kind_t kind;
    position_range_t span;
    int64_t now_ms;
    uint64_t bytes; /* about how many bytes of batches will be fetched */
} row_scan_t;

typedef struct {
    void (*begin)(void *self, const row_scan_t *scan);
    bool (*next)(void *self, head_t *head);
    /*
     * Reads the unsettled batches of the scan's current row, which are valid until the next call. False if the row is
     * damaged. A damaged shared body only leaves its own batch empty.
     */
    bool (*fetch)(void *self, const head_t *head, batch_t batches[HEAD_MAX_PARTS]);
    /* The lowest queue from `first` on that has an expired row, or NEVER. `first` starts at 0 and only rises. */
    int64_t (*expired_queue)(void *self, int64_t first, int64_t now_ms);
    int64_t (*first_expiry_after)(void *self, int64_t time_ms);
    /* The value is valid until the next call. It is absent if the record is missing, expired or damaged. */
    slice_t (*find_record)(void *self, record_kind_t kind, slice_t key, int64_t now_ms);
    /* Ends the last scan. */
    void (*finish)(void *self);
} source_ops_t;

typedef struct {
    const source_ops_t *ops;
    void *self;
} source_t;

#endif
