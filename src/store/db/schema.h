/* The database's tables and their upgrades, and the progress row that says how much of the journal is applied. */
#ifndef STORE_DB_SCHEMA_H
#define STORE_DB_SCHEMA_H

#include "store/db/database.h"
#include "store/util/clock_anchor.h"

enum { SCHEMA_APPLICATION_ID = 0x7a6a6d73 };

/* steps[n] is the SQL that takes version n to n + 1, where 0 is an empty file. A released step never changes. */
typedef struct {
    const char *const *steps;
    uint32_t version;
} schema_t;

extern const schema_t store_schema;

typedef struct {
    uid128_t host;
    uint64_t sequence; /* every journal entry up to this one is applied, and perhaps part of the next */
    /* the journal must reach this far: changes that those entries supersede were skipped */
    uint64_t confirmed_sequence;
    clock_anchor_t clock_anchor;
} progress_t;

/* Refuses a newer store by reading its first bytes directly, because even a read through SQLite creates files. */
zjms_err_t schema_check_file(const folder_t *folder);
/* Read the version, which is 0 for an empty file, and fail for another program's database or a newer version. */
uint32_t schema_version(database_t *database, const schema_t *schema);
/* Begin a transaction that brings the tables up to date. */
void schema_upgrade(database_t *database, const schema_t *schema);

void progress_load(database_t *database, progress_t *progress);
void progress_save(database_t *database, const progress_t *progress);

#endif
