/*
 * The persistent changes that are in the journal table, or about to be, and not yet in the other tables. All zeros is
 * an empty list.
 */
#ifndef STORE_POSTGRESQL_PENDING_H
#define STORE_POSTGRESQL_PENDING_H

#include "store/operation.h"

typedef struct {
    buffer_t bytes;
    buffer_t operations;
    size_t repeats; /* how many of the operations are further places of a shared body */
    bool has_record;
    bool has_row_change;
    bool has_delayed_change;
} pending_t;

/* Add the persistent changes of a batch, whose times need `clock_offset_ms`. A failure adds none. */
zjms_err_t pending_add(pending_t *self, slice_t changes, int64_t clock_offset_ms);
void pending_clear(pending_t *self);
void pending_free(pending_t *self);
/* Whether any of them concerns these positions. */
bool pending_touches(const pending_t *self, position_range_t span);
/* The change's fields, after its type. */
scan_t pending_fields(const pending_t *self, const operation_t *operation);

static inline size_t pending_count(const pending_t *self)
{
    return self->operations.size / sizeof(operation_t);
}

static inline operation_t *pending_operations(const pending_t *self)
{
    return (operation_t *)(void *)self->operations.data;
}

#endif
