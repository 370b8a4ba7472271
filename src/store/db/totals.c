#include "store/db/totals.h"

#include <inttypes.h>

#include "store/util/checksum.h"

static uint32_t totals_checksum(const totals_entry_t *cached)
{
    const totals_t *totals = &cached->totals;
    const int64_t numbers[] = {(int64_t)totals->queue, (int64_t)totals->count,        (int64_t)totals->delayed,
                               (int64_t)totals->bytes, (int64_t)totals->next_counter, cached->dropped};
    return checksum_numbers(0, numbers, COUNT_OF(numbers));
}

bool totals_from_columns(sqlite3_stmt *row, totals_entry_t *cached)
{
    *cached = (totals_entry_t){.totals = {.queue = (uint64_t)sqlite3_column_int64(row, 0),
                                          .count = (uint64_t)sqlite3_column_int64(row, 1),
                                          .delayed = (uint64_t)sqlite3_column_int64(row, 2),
                                          .bytes = (uint64_t)sqlite3_column_int64(row, 3),
                                          .next_counter = (uint64_t)sqlite3_column_int64(row, 4)},
                               .dropped = sqlite3_column_int64(row, 5) != 0,
                               .loaded = true};
    return sqlite3_column_int64(row, 6) == totals_checksum(cached);
}

static bool next_totals(database_t *database, sqlite3_stmt *row, totals_entry_t *cached)
{
    if (!database_step(database, row))
        return false;
    if (!totals_from_columns(row, cached))
        database_fail(database, error_set(ZJMS_ECORRUPT,
                                          "the totals of queue number %" PRIu64 " in %s are damaged; " SALVAGE_ADVICE,
                                          cached->totals.queue, database->path));
    return database_is_ok(database);
}

void totals_save(database_t *database)
{
    totals_entry_t *cached = &database->cached;
    if (!cached->changed)
        return;
    const totals_t *totals = &cached->totals;
    uint32_t checksum = totals_checksum(cached);
    database_run(database, "REPLACE INTO queues VALUES (?, ?, ?, ?, ?, ?, ?)",
                 PARAMETERS(NUMBER(totals->queue), NUMBER(totals->count), NUMBER(totals->delayed),
                            NUMBER(totals->bytes), NUMBER(totals->next_counter), NUMBER(cached->dropped),
                            NUMBER(checksum)));
    cached->changed = false;
}

totals_entry_t *totals_of(database_t *database, uint64_t queue)
{
    totals_entry_t *cached = &database->cached;
    if (cached->loaded && cached->totals.queue == queue)
        return cached;
    totals_save(database);
    sqlite3_stmt *row =
        database_query(database, "SELECT " TOTALS_COLUMNS " FROM queues WHERE id = ?", PARAMETERS(NUMBER(queue)));
    if (!next_totals(database, row, cached))
        *cached = (totals_entry_t){.totals.queue = queue, .loaded = database_is_ok(database)};
    sqlite3_reset(row);
    return cached;
}

void totals_add(database_t *database, uint64_t queue, uint64_t position, int64_t count, int64_t bytes)
{
    totals_entry_t *cached = totals_of(database, queue);
    cached->totals.count += (uint64_t)count;
    cached->totals.bytes += (uint64_t)bytes;
    if (position_level(position) == LEVEL_DELAYED)
        cached->totals.delayed += (uint64_t)count;
    cached->changed = true;
}

void totals_note_position(database_t *database, uint64_t queue, uint64_t position)
{
    totals_entry_t *cached = totals_of(database, queue);
    cached->totals.next_counter = MAX(cached->totals.next_counter, (position & POSITION_COUNTER_MASK) + 1);
    cached->changed = true;
}

void totals_drop(database_t *database, uint64_t queue)
{
    totals_entry_t *cached = totals_of(database, queue);
    cached->dropped = cached->changed = true;
    if (cached->totals.count == 0)
        totals_delete(database, queue);
}

void totals_delete(database_t *database, uint64_t queue)
{
    if (database->cached.totals.queue == queue)
        database->cached = (totals_entry_t){0};
    database_run(database, "DELETE FROM queues WHERE id = ?", PARAMETERS(NUMBER(queue)));
}

void totals_each(database_t *database, void (*visit)(void *user, const totals_t *totals), void *user)
{
    totals_save(database);
    sqlite3_stmt *row = database_query(database, "SELECT " TOTALS_COLUMNS " FROM queues", NO_PARAMETERS);
    for (totals_entry_t cached; next_totals(database, row, &cached);)
        if (!cached.dropped)
            visit(user, &cached.totals);
}
