/* The database's tables and their versions, and the one row that says how far it has come. */
#ifndef STORE_DB_SCHEMA_H
#define STORE_DB_SCHEMA_H

#include "store/db/database.h"
#include "store/util/clock_anchor.h"

/* steps[n] is the SQL that takes version n to n + 1, where 0 is an empty file. A released step never changes. */
typedef struct {
    const char *const *steps;
    uint32_t version;
} schema_t;

extern const schema_t store_schema;

typedef struct {
    uid128_t host;
    uint64_t sequence;           /* it has every journal entry up to this one, and perhaps part of the next */
    uint64_t confirmed_sequence; /* and it may lack what the entries up to this one undo */
    clock_anchor_t clock_anchor;
} progress_t;

/* Refuse a newer store by its first bytes, since even reading through SQLite makes files. */
zjms_err_t schema_check_file(const folder_t *folder);
/* Read the version, which is 0 for an empty file, and fail for another program's database or a newer version. */
uint32_t schema_version(database_t *database, const schema_t *schema);
/* Begin a transaction that brings the tables up to date. */
void schema_upgrade(database_t *database, const schema_t *schema);

void progress_load(database_t *database, progress_t *progress);
void progress_save(database_t *database, const progress_t *progress);

#endif
