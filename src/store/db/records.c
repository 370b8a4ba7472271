#include "store/db/records.h"

#include "base/numbers.h"
#include "store/util/checksum.h"

/*
 * SQLite limits the size of a row, so a long value is stored in parts. They have one key, and each has a kind that is
 * KIND_LIMIT above that of the part before it.
 */
enum { RECORD_OVERHEAD = 256, PART_SIZE = 4 << 20, KIND_LIMIT = 256 };

static uint32_t record_checksum(const stored_record_t *record)
{
    const int64_t numbers[] = {record->kind, (int64_t)record->key.size, record->expires_ms};
    return checksum_bytes(checksum_bytes(checksum_numbers(0, numbers, COUNT_OF(numbers)), record->key), record->value);
}

static void put_row(database_t *database, const stored_record_t *record)
{
    uint32_t checksum = record_checksum(record);
    database_run(database, "REPLACE INTO records (kind, key, value, expires, checksum) VALUES (?, ?, ?, ?, ?)",
                 PARAMETERS(NUMBER(record->kind), BLOB(record->key), BLOB(record->value), TIME(record->expires_ms),
                            NUMBER(checksum)));
    database->work += record->value.size + RECORD_OVERHEAD;
}

static record_kind_t kind_of_part(record_kind_t kind, uint32_t part)
{
    return (record_kind_t)(kind + part * KIND_LIMIT);
}

static void delete_parts(database_t *database, record_kind_t kind, slice_t key, uint32_t first)
{
    uint32_t part = first;
    do
        database_run(database, "DELETE FROM records WHERE kind = ? AND key = ?",
                     PARAMETERS(NUMBER(kind_of_part(kind, part++)), BLOB(key)));
    while (database_is_ok(database) && sqlite3_changes(database->handle) > 0);
}

void records_set(database_t *database, const stored_record_t *record)
{
    if (record->id != 0) {
        put_row(database, record);
        return;
    }
    stored_record_t row = *record;
    uint32_t part = 0;
    size_t done = 0;
    do {
        row.kind = kind_of_part(record->kind, part++);
        row.value = (slice_t){record->value.data + done, MIN(record->value.size - done, PART_SIZE)};
        put_row(database, &row);
        done += row.value.size;
    } while (done < record->value.size);
    delete_parts(database, record->kind, record->key, part);
}

void records_unset(database_t *database, record_kind_t kind, slice_t key)
{
    delete_parts(database, kind, key, 0);
    database->work += RECORD_OVERHEAD;
}

bool record_next(database_t *database, sqlite3_stmt *query, stored_record_t *record)
{
    if (!database_step(database, query))
        return false;
    *record = (stored_record_t){.kind = (record_kind_t)sqlite3_column_int(query, 0),
                                .key = column_blob(query, 1),
                                .value = column_blob(query, 2),
                                .expires_ms = column_time(query, 3),
                                .id = sqlite3_column_int64(query, 5)};
    record->intact = sqlite3_column_int64(query, 4) == record_checksum(record);
    return true;
}

static zjms_err_t explain_damage(const database_t *database, record_kind_t kind)
{
    return error_set(ZJMS_ECORRUPT, "a record of kind %d in %s is damaged; " SALVAGE_ADVICE, (int)kind, database->path);
}

static bool find_row(database_t *database, record_kind_t kind, slice_t key, stored_record_t *record)
{
    sqlite3_stmt *query = database_query(database, "SELECT " RECORD_COLUMNS " FROM records WHERE kind = ? AND key = ?",
                                         PARAMETERS(NUMBER(kind), BLOB(key)));
    return record_next(database, query, record);
}

/* Completes a record that was read from its first row by appending its other parts. `whole` owns the value. */
static void join_parts(database_t *database, stored_record_t *record, slice_t key, buffer_t *whole)
{
    if (!record->intact || record->value.size != PART_SIZE)
        return;
    buffer_clear(whole);
    stored_record_t row = *record;
    uint32_t part = 0;
    do {
        buffer_append(whole, row.value.data, row.value.size);
        record->intact = record->intact && row.intact;
    } while (find_row(database, kind_of_part(record->kind, ++part), key, &row));
    if (whole->failed)
        database_fail(database, error_no_memory());
    record->value = buffer_slice(whole);
}

slice_t records_find(database_t *database, record_kind_t kind, slice_t key, int64_t now_ms)
{
    stored_record_t record;
    bool found = find_row(database, kind, key, &record);
    if (found)
        join_parts(database, &record, key, &database->packed);
    if (found && record.intact)
        return record.expires_ms > now_ms ? record.value : (slice_t){0};
    if (found || database_clear_corruption(database)) {
        explain_damage(database, kind);
        reporter_printf(database->reporter, "%s", zjms_error_detail());
    }
    return (slice_t){0};
}

zjms_err_t records_each(database_t *database,
                        zjms_err_t (*visit)(void *user, record_kind_t kind, slice_t key, slice_t value), void *user)
{
    sqlite3_stmt *query = database_query(database,
                                         "SELECT " RECORD_COLUMNS " FROM records INDEXED BY records_lasting"
                                         " WHERE expires IS NULL AND kind < ? ORDER BY kind, key",
                                         PARAMETERS(NUMBER(KIND_LIMIT)));
    buffer_t whole = {0};
    zjms_err_t err = ZJMS_OK;
    for (stored_record_t record; err == ZJMS_OK && record_next(database, query, &record);) {
        join_parts(database, &record, record.key, &whole);
        if (!database_is_ok(database))
            break;
        err =
            record.intact ? visit(user, record.kind, record.key, record.value) : explain_damage(database, record.kind);
    }
    buffer_free(&whole);
    sqlite3_reset(query);
    return err != ZJMS_OK ? err : database_status(database);
}

int64_t records_delete_expired(database_t *database, int64_t now_ms, uint64_t most_work)
{
    enum { STEP = 32 };
    for (;;) {
        int64_t next_ms =
            database_number(database, "SELECT min(expires) FROM records WHERE expires IS NOT NULL", NO_PARAMETERS);
        if (next_ms > now_ms || database_work(database) >= most_work)
            return next_ms;
        database_run(database, "DELETE FROM records WHERE id IN (SELECT id FROM records WHERE expires <= ? LIMIT ?)",
                     PARAMETERS(NUMBER(now_ms), NUMBER(STEP)));
        database->work += (uint64_t)STEP * RECORD_OVERHEAD;
    }
}
