/* Answering the engine's reads from the persistent and the scratch database as if they were one. */
#ifndef STORE_DB_READS_H
#define STORE_DB_READS_H

#include "store/db/database.h"

enum { READ_SOURCES = 2 };

typedef struct {
    database_t *sources[READ_SOURCES]; /* the first has the records */
    int64_t clock_offset_ms;           /* from the boot clock to the store's */
    uint64_t *excess;                  /* how much more the batch's reads have given than they asked for */
} reader_t;

/* A database's failure is left in it, and makes the results meaningless. */
zjms_err_t reader_answer(const reader_t *self, slice_t reads, buffer_t *results);

#endif
