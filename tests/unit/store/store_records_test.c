/* Records whose values are too long for one of SQLite's rows. */
#include <sqlite3.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "store/operation.h"
#include "unit/store/store_fixture.h"

static const char *text_of_size(size_t size)
{
    char *text = (char *)test_format("%*s", (int)size, "");
    for (size_t i = 0; i < size; i++)
        text[i] = (char)('a' + i % 23);
    return text;
}

static void expect_value(const char *value)
{
    ck_assert(strcmp(record_value(RECORD_BRANCH, "k"), value) == 0);
    ck_assert(strcmp(lasting_records(), test_format("%d:k=%s", RECORD_BRANCH, value)) == 0);
}

static int64_t longest_row(const char *path)
{
    sqlite3 *database;
    sqlite3_stmt *query;
    ck_assert_int_eq(sqlite3_open_v2(path, &database, SQLITE_OPEN_READONLY, NULL), SQLITE_OK);
    ck_assert_int_eq(sqlite3_prepare_v2(database, "SELECT max(length(value)) FROM records", -1, &query, NULL), 0);
    ck_assert_int_eq(sqlite3_step(query), SQLITE_ROW);
    int64_t size = sqlite3_column_int64(query, 0);
    sqlite3_finalize(query);
    sqlite3_close(database);
    return size;
}

TEST(a_long_record_is_stored_in_parts_that_a_backup_keeps)
{
    const char *value = text_of_size(9 * MIB);
    open_store();
    set_record(RECORD_BRANCH, "k", value, NEVER);
    apply_changes();
    tidy_store();

    assert_ok(store_backup(TEST_STORE, "backup.db", fresh_report()));
    store_close(&the_store);
    assert_ok(store_restore(TEST_STORE, "backup.db", fresh_report()));

    ck_assert_int_le(longest_row("backup.db"), 4 * MIB);
    open_store();
    expect_value(value);
}

TEST(a_record_that_gets_shorter_leaves_no_part_behind)
{
    static const size_t sizes[] = {9 * MIB, 8 * MIB, 4 * MIB, 4 * MIB + 1, 1, 5 * MIB};
    open_store();
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        const char *value = text_of_size(sizes[i]);
        set_record(RECORD_BRANCH, "k", value, NEVER);
        apply_changes();
        expect_value(value);
    }

    set_record(RECORD_BRANCH, "k", NULL, NEVER);
    apply_changes();

    store_report_t *report = fresh_report();
    assert_ok(store_check(TEST_STORE, report));
    ck_assert_uint_eq(report->records, 0);
}

TEST(of_the_records_that_synchronous_senders_keep_rewriting_only_the_last_reach_the_database)
{
    enum { SENDERS = 64, SENDS = 3 * SENDERS };
    operation_t operations[SENDS];
    open_store();
    for (int i = 0; i < SENDS; i++)
        set_record(RECORD_CONNECTION, uid_text((uid128_t){{(uint8_t)(i % SENDERS)}}).text, "done", NEVER);
    scan_t changes = scan_of(buffer_slice(&the_changes));
    for (int i = 0; i < SENDS; i++)
        ck_assert(operation_scan(&changes, &operations[i]));

    operations_find_superseded(operations, SENDS);

    for (int i = 0; i < SENDS; i++)
        ck_assert_int_eq(operations[i].superseded, i < SENDS - SENDERS);
}
