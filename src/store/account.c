#include "store/account.h"

#include <inttypes.h>

#include "store/checksum.h"

static uint32_t account_checksum(const account_t *account)
{
    const totals_t *totals = &account->totals;
    const int64_t numbers[] = {(int64_t)totals->queue, (int64_t)totals->count,        (int64_t)totals->delayed,
                               (int64_t)totals->bytes, (int64_t)totals->next_counter, account->dropped};
    return checksum_numbers(0, numbers, COUNT_OF(numbers));
}

bool account_from_columns(sqlite3_stmt *row, account_t *account)
{
    *account = (account_t){.totals = {.queue = (uint64_t)sqlite3_column_int64(row, 0),
                                      .count = (uint64_t)sqlite3_column_int64(row, 1),
                                      .delayed = (uint64_t)sqlite3_column_int64(row, 2),
                                      .bytes = (uint64_t)sqlite3_column_int64(row, 3),
                                      .next_counter = (uint64_t)sqlite3_column_int64(row, 4)},
                           .dropped = sqlite3_column_int64(row, 5) != 0,
                           .loaded = true};
    return sqlite3_column_int64(row, 6) == account_checksum(account);
}

static bool next_account(database_t *database, sqlite3_stmt *row, account_t *account)
{
    if (!database_step(database, row))
        return false;
    if (!account_from_columns(row, account))
        database_fail(database, error_set(ZJMS_ECORRUPT,
                                          "the totals of queue number %" PRIu64 " in %s are damaged; " SALVAGE_ADVICE,
                                          account->totals.queue, database->path));
    return database_is_ok(database);
}

void account_save(database_t *database)
{
    account_t *account = &database->account;
    if (!account->changed)
        return;
    const totals_t *totals = &account->totals;
    uint32_t checksum = account_checksum(account);
    database_run(database, "REPLACE INTO queues VALUES (?, ?, ?, ?, ?, ?, ?)",
                 PARAMETERS(NUMBER(totals->queue), NUMBER(totals->count), NUMBER(totals->delayed),
                            NUMBER(totals->bytes), NUMBER(totals->next_counter), NUMBER(account->dropped),
                            NUMBER(checksum)));
    account->changed = false;
}

account_t *account_of(database_t *database, uint64_t queue)
{
    account_t *account = &database->account;
    if (account->loaded && account->totals.queue == queue)
        return account;
    account_save(database);
    sqlite3_stmt *row =
        database_query(database, "SELECT " ACCOUNT_COLUMNS " FROM queues WHERE id = ?", PARAMETERS(NUMBER(queue)));
    if (!next_account(database, row, account))
        *account = (account_t){.totals.queue = queue, .loaded = database_is_ok(database)};
    sqlite3_reset(row);
    return account;
}

void account_count(database_t *database, uint64_t queue, uint64_t position, int64_t count, int64_t bytes)
{
    account_t *account = account_of(database, queue);
    account->totals.count += (uint64_t)count;
    account->totals.bytes += (uint64_t)bytes;
    if (position_level(position) == LEVEL_DELAYED)
        account->totals.delayed += (uint64_t)count;
    account->changed = true;
}

void account_pass(database_t *database, uint64_t queue, uint64_t position)
{
    account_t *account = account_of(database, queue);
    account->totals.next_counter = MAX(account->totals.next_counter, (position & POSITION_COUNTER_MASK) + 1);
    account->changed = true;
}

void account_drop(database_t *database, uint64_t queue)
{
    account_t *account = account_of(database, queue);
    account->dropped = account->changed = true;
    if (account->totals.count == 0)
        account_delete(database, queue);
}

void account_delete(database_t *database, uint64_t queue)
{
    if (database->account.totals.queue == queue)
        database->account = (account_t){0};
    database_run(database, "DELETE FROM queues WHERE id = ?", PARAMETERS(NUMBER(queue)));
}

void account_each(database_t *database, void (*visit)(void *user, const totals_t *totals), void *user)
{
    account_save(database);
    sqlite3_stmt *row = database_query(database, "SELECT " ACCOUNT_COLUMNS " FROM queues", NO_PARAMETERS);
    for (account_t account; next_account(database, row, &account);)
        if (!account.dropped)
            visit(user, &account.totals);
}
