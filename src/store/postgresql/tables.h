/* The tables, which many hosts share, and the statements on them that several units need. */
#ifndef STORE_POSTGRESQL_TABLES_H
#define STORE_POSTGRESQL_TABLES_H

#include "store/db/head.h"
#include "store/postgresql/pending.h"
#include "store/postgresql/sql.h"

enum { TABLES_VERSION = 1 };

/* The columns of zjms_rows that tables_read_head reads. A query that has the body too puts it next. */
#define ROW_COLUMNS "queue, last, count, mean_size, size, body_checksum, expires, due, checksum, marks"
enum { ROW_BODY_COLUMN = 10 };

/* A condition on a row of the host $1. */
#define NOT_DROPPED "queue NOT IN (SELECT queue FROM zjms_queues WHERE host = $1 AND dropped)"
/* For tables_read_totals. */
#define TOTALS_QUERY \
    "SELECT queue, count, delayed, bytes, next_counter FROM zjms_queues WHERE host = $1 AND NOT dropped"
#define DATABASE_CLOCK_MS "(extract(epoch FROM clock_timestamp()) * 1000)::bigint"

/* Checks their version. If they are missing it creates them, or without `may_create` gives ZJMS_ENOTFOUND. */
zjms_err_t tables_open(sql_t *sql, bool may_create);
zjms_err_t tables_check_may_create(sql_t *sql);

/* Gives the head's columns too, which are right even if the head is damaged. */
head_columns_t tables_read_head(const sql_rows_t *rows, head_t *head);
totals_t tables_read_totals(const sql_rows_t *rows);
zjms_err_t tables_read_journal(sql_t *sql, int64_t host, pending_t *pending);

/* These queue a statement. Those on a row return whether it is sparse. */
void tables_add_host(sql_t *sql, const char *name, uid128_t identity);
bool tables_insert_row(sql_t *sql, int64_t host, head_t *head, slice_t body);
bool tables_update_row(sql_t *sql, int64_t host, head_t *head);
void tables_delete_row(sql_t *sql, int64_t host, const head_t *head);
/* Adds to a queue's totals and stored size, and raises its next counter. A decrease wraps round. */
void tables_add_totals(sql_t *sql, int64_t host, const totals_t *change, int64_t size);
void tables_set_record(sql_t *sql, int64_t host, const stored_record_t *record);
/* Gives one row: the sum of the host's stored sizes. */
void tables_ask_size(sql_t *sql, int64_t host);

/* Ends every other session whose application_name starts with `name`, since a frozen or lost one may hold locks. */
void tables_end_sessions(sql_t *sql, const char *name);
/* What to add to the boot clock to get the database's clock. */
zjms_err_t tables_measure_clock(sql_t *sql, int64_t *offset_ms);

#endif
