/* Answers the engine's reads from the durable and the scratch source as if they were one. */
#ifndef STORE_DB_READS_H
#define STORE_DB_READS_H

#include "store/db/source.h"

enum { READ_SOURCES = 2 };

typedef struct {
    source_t sources[READ_SOURCES]; /* only the first holds records */
    int64_t clock_offset_ms;        /* from the boot clock to the store's */
    uint64_t *excess;               /* the bytes that this write batch's reads have returned beyond their budgets */
} reader_t;

/* If a source fails, the failure stays recorded in it and the results must not be used. */
zjms_err_t reader_answer(const reader_t *self, slice_t reads, buffer_t *results);

#endif
