/* Damage, versions, and what an administrator can do about them. */
#include <pthread.h>
#include <unistd.h>

#include "store/db/schema.h"
#include "store/util/checksum.h"
#include "support/process.h"
#include "unit/store/store_fixture.h"

static void store_three_rows_of(uint32_t size)
{
    open_store();
    set_record(RECORD_QUEUE, "q", "the queue's record", NEVER);
    for (uint64_t position = 0; position < 30; position += 10) {
        put_row(.queue = 1, .position = position, .count = 10, .size = size);
        apply_changes();
    }
}

static void store_three_rows(void)
{
    store_three_rows_of(0);
}

static void batch_sql(const char *sql)
{
    sqlite3 *handle;
    ck_assert_int_eq(sqlite3_open(TEST_STORE "/store.db", &handle), SQLITE_OK);
    ck_assert_int_eq(sqlite3_exec(handle, sql, NULL, NULL, NULL), SQLITE_OK);
    sqlite3_close(handle);
}

static const char *fingerprint(void)
{
    return output_of("cd " TEST_STORE " && cksum *");
}

static store_report_t *salvage_and_open(void)
{
    store_close(&the_store);
    store_report_t *report = fresh_report();
    assert_err(store_check(TEST_STORE, report), ZJMS_ECORRUPT);
    assert_ok(store_salvage(TEST_STORE, report));
    ck_assert_int_eq(access(test_format("%s/store.db", report->kept), F_OK), 0);
    assert_ok(store_check(TEST_STORE, &(store_report_t){0}));
    open_store();
    return report;
}

TEST(the_checksum_is_crc32c_with_or_without_the_processor)
{
    ck_assert_uint_eq(checksum_bytes(0, slice_of("123456789")), 0xe3069283);
    const char *text = "Pack my box with five dozen liquor jugs";
    for (size_t size = 0; size < strlen(text); size++)
        ck_assert_uint_eq(checksum_bytes(7, (slice_t){text + 1, size}),
                          checksum_bytes_portably(7, (slice_t){text + 1, size}));
}

TEST_EACH(a_torn_tail_of_the_journal_heals, 2)
{
    store_three_rows();
    crash_store(false);
    output_of("cd store && truncate -s $(grep -abo '<1.25>' journal-0 | cut -d: -f1) journal-0");
    if (_i == 1)
        output_of("seq 1000 >>store/journal-0");
    open_store();
    assert_contains(the_warnings.data, "incomplete");
    put_row(.queue = 1, .position = 20);
    apply_changes();
    crash_store(true);
    ck_assert_str_eq(messages_in(1), "0-20");
}

TEST_EACH(damage_to_any_confirmed_entry_of_the_journal_is_refused_until_it_is_salvaged, 2)
{
    store_three_rows();
    uid128_t host = store_host(the_store);
    crash_store(false);
    flip_bit_at("journal-0", _i ? "<1.25>" : "<1.15>");
    assert_err(try_open_store(TEST_STORE, 0), ZJMS_ECORRUPT);
    assert_contains(zjms_error_detail(), "zjms-admin store salvage");
    ck_assert_uint_eq(salvage_and_open()->messages, 20);
    ck_assert_str_eq(messages_in(1), _i ? "0-19" : "0-9 20-29");
    ck_assert(uid_equals(store_host(the_store), host));
}

TEST(a_journal_damaged_while_the_store_is_open_never_reaches_the_database)
{
    store_three_rows();
    flip_bit_at("journal-0", "<1.15>");
    tidy_store();
    uint64_t room;
    assert_err(store_free_space(the_store, &room), ZJMS_ECORRUPT);
    salvage_and_open();
    ck_assert_str_eq(messages_in(1), "0-9 20-29");
}

TEST_EACH(a_damaged_row_is_reported_once_and_neither_delivered_nor_deleted, 2)
{
    store_three_rows_of(LONE_SIZE / 10);
    store_close(&the_store);
    if (_i == 0)
        flip_bit_at("store.db", "<1.15>");
    else
        batch_sql("UPDATE heads SET marks = x'0a00ffff' WHERE last = 19");
    open_store();
    ck_assert_str_eq(messages_in(1), "0-9 20-29 !10-19");
    settle_span(1, true, 0, 25);
    apply_changes();
    tidy_store();
    ck_assert_str_eq(messages_in(1), "25-29 !10-19");
    assert_contains(the_warnings.data, "10 stored messages of queue number 1");
    ck_assert_ptr_eq(strchr(the_warnings.data, '\n'), the_warnings.data + the_warnings.size - 1);

    store_report_t *report = salvage_and_open();
    ck_assert(report->messages == 5 && report->damaged_messages == 10);
    ck_assert_str_eq(messages_in(1), "25-29");
    ck_assert(totals_in(1).count == 5 && totals_in(1).next_counter == 30);
}

static zjms_err_t ignore_record(void *user, record_kind_t kind, slice_t key, slice_t value)
{
    (void)user, (void)kind, (void)key, (void)value;
    return ZJMS_OK;
}

TEST(a_damaged_record_stops_the_start)
{
    store_three_rows();
    store_close(&the_store);
    flip_bit_at("store.db", "the queue's record");
    open_store();
    assert_err(store_each_record(the_store, ignore_record, NULL), ZJMS_ECORRUPT);
    salvage_and_open();
    ck_assert_str_eq(lasting_records(), "");
    ck_assert_str_eq(messages_in(1), "0-29");
}

TEST(rows_on_both_sides_of_a_destroyed_page_are_salvaged)
{
    open_store();
    for (uint64_t position = 0; position < 2000; position++) {
        put_row(.queue = 1, .position = position);
        apply_changes();
        totals_in(1); /* which gives each a row of its own */
    }
    store_close(&the_store);
    size_t size;
    char *bytes = test_read_file(TEST_STORE "/store.db", &size);
    enum { INDEX_LEAF = 10, MANY_CELLS = 100 };
    size_t page = size / DATABASE_PAGE_SIZE / 2;
    while (bytes[page * DATABASE_PAGE_SIZE] != INDEX_LEAF || (uint8_t)bytes[page * DATABASE_PAGE_SIZE + 4] < MANY_CELLS)
        ck_assert_uint_lt(++page, size / DATABASE_PAGE_SIZE);
    memset(bytes + page * DATABASE_PAGE_SIZE, 0, DATABASE_PAGE_SIZE);
    test_write_bytes(TEST_STORE "/store.db", bytes, size);

    open_store();
    assert_contains(messages_in(1), "!");
    store_report_t *report = salvage_and_open();
    ck_assert_uint_gt(report->messages, 1700);
    ck_assert_uint_eq(report->messages + report->damaged_messages, 2000);
    assert_contains(messages_in(1), "-1999");
}

TEST_EACH(a_store_that_lost_a_file_is_not_taken_for_a_new_one, 3)
{
    static const char *const accidents[] = {"rm store.db*", "truncate -s 0 store.db", "rm journal-1"};
    store_three_rows();
    store_close(&the_store);
    output_of("cd " TEST_STORE " && %s", accidents[_i]);
    assert_err(try_open_store(TEST_STORE, 0), ZJMS_ECORRUPT);
}

TEST(a_newer_store_is_refused_untouched)
{
    store_three_rows();
    store_close(&the_store);
    batch_sql("PRAGMA user_version = 1000");
    const char *before = fingerprint();
    assert_err(try_open_store(TEST_STORE, 0), ZJMS_EUNSUPPORTED);
    assert_contains(zjms_error_detail(), "version 1000");
    assert_err(store_check(TEST_STORE, fresh_report()), ZJMS_EUNSUPPORTED);
    assert_err(store_salvage(TEST_STORE, fresh_report()), ZJMS_EUNSUPPORTED);
    ck_assert_str_eq(fingerprint(), before);
}

static void copy_version_1(void)
{
    output_of("cp -r %s " TEST_STORE " && chmod -R u+w " TEST_STORE, quoted(test_source_path("tests/unit/store-v1")));
}

/* The fixture was killed with some changes in its database and some in its journal. It must never be made again. */
TEST(a_version_1_store_opens_with_all_that_it_held)
{
    copy_version_1();
    assert_ok(store_check(TEST_STORE, fresh_report()));
    open_store();
    ck_assert_str_eq(messages_in(1), "2-4:2 5-14");
    ck_assert_str_eq(messages_in(2), "7");
    ck_assert_uint_eq(totals_in(2).delayed, 1);
    ck_assert_str_eq(lasting_records(), "2:first=in the database 2:second=in the journal");
    ck_assert(store_saw_reboot(the_store));
    assert_ok(store_check(TEST_STORE, fresh_report()));
}

TEST_EACH(an_upgrade_takes_every_step_or_none, 2)
{
    copy_version_1();
    const char *const steps[] = {store_schema.steps[0], "ALTER TABLE heads ADD colour",
                                 _i ? "UPDATE heads SET colour = 5" : "UPDATE nothing SET colour = 5"};
    const schema_t later = {steps, COUNT_OF(steps)};
    database_t database;
    assert_ok(database_open(&database, TEST_STORE "/store.db", DATABASE_SYNCED, (reporter_t){0}));
    schema_upgrade(&database, &later);
    database_commit(&database);
    ck_assert_int_eq(database_is_ok(&database), _i);
    database_rollback(&database);
    ck_assert_uint_eq(schema_version(&database, &later), _i ? 3 : 1);
    ck_assert_int_eq(database_number(&database, "SELECT min(colour) FROM heads", NO_PARAMETERS), _i ? 5 : NEVER);
    database_close(&database);
    assert_err(try_open_store(TEST_STORE, 0), _i ? ZJMS_EUNSUPPORTED : ZJMS_OK);
}

TEST(a_check_counts_the_database_and_the_journal_together)
{
    assert_err(store_check(TEST_STORE, fresh_report()), ZJMS_ENOTFOUND);
    store_three_rows();
    tidy_store();
    settle_span(1, true, 0, 4);
    put_row(.queue = 2, .count = 7);
    apply_changes();
    store_report_t *report = fresh_report();
    assert_ok(store_check(TEST_STORE, report));
    ck_assert(report->version == 2 && report->queues == 2 && report->messages == 33 && report->records == 1);
    assert_err(store_salvage(TEST_STORE, report), ZJMS_EBUSY);
    store_close(&the_store);
    assert_ok(store_salvage(TEST_STORE, report));
    ck_assert_str_eq(report->kept, "");
}

TEST(a_backup_is_restored_and_the_store_that_it_replaces_is_kept)
{
    store_three_rows();
    uid128_t host = store_host(the_store);
    assert_ok(store_backup(TEST_STORE, "backup", fresh_report()));
    assert_err(store_backup(TEST_STORE, "backup", fresh_report()), ZJMS_EEXISTS);
    ck_assert_str_eq(output_of("ls -d backup*"), "backup\n");
    settle_span(1, true, 0, 15);
    apply_changes();
    assert_err(store_restore(TEST_STORE, "backup", fresh_report()), ZJMS_EBUSY);
    crash_store(false);

    store_report_t *report = fresh_report();
    assert_ok(store_restore(TEST_STORE, "backup", report));
    open_store();
    ck_assert_str_eq(messages_in(1), "0-29");
    ck_assert(store_saw_reboot(the_store) && uid_equals(store_host(the_store), host));
    store_close(&the_store);
    assert_ok(try_open_store(report->kept, 0));
    ck_assert_str_eq(messages_in(1), "15-29");
}

TEST_EACH(a_bad_backup_changes_nothing, 3)
{
    store_three_rows();
    store_close(&the_store);
    assert_ok(store_backup(TEST_STORE, TEST_STORE "/backup", fresh_report()));
    if (_i == 0)
        flip_bit_at("backup", "<1.15>");
    else
        test_write_file(TEST_STORE "/backup", _i == 1 ? "" : "This is a letter, and not a backup of anything at all.");
    const char *before = fingerprint();
    assert_err(store_restore(TEST_STORE, TEST_STORE "/backup", fresh_report()), ZJMS_ECORRUPT);
    ck_assert_str_eq(fingerprint(), before);
}

static atomic_bool backups_are_done;

/* Every batch puts one row and settles another, so each moment of the store has exactly as many. */
static void *keep_writing(void *unused)
{
    for (uint64_t position = 30; !backups_are_done; position += 10) {
        put_row(.queue = 1, .position = position, .count = 10, .size = 2000);
        settle_span(1, true, position - 30, position - 20);
        if (store_apply(the_store, buffer_slice(&the_changes)) != ZJMS_OK)
            return &backups_are_done;
        buffer_clear(&the_changes);
    }
    return unused;
}

TEST(a_backup_of_a_busy_store_is_of_one_moment)
{
    store_three_rows();
    store_close(&the_store);
    assert_ok(try_open_store(TEST_STORE, MIB));
    pthread_t writer;
    ck_assert_int_eq(pthread_create(&writer, NULL, keep_writing, NULL), 0);
    for (int i = 0; i < 10; i++) {
        store_report_t report = {0};
        assert_ok(store_backup(TEST_STORE, test_format("backup-%d", i), &report));
        ck_assert(report.messages == 30 && report.findings == 0);
    }
    backups_are_done = true;
    void *failed;
    pthread_join(writer, &failed);
    ck_assert_ptr_null(failed);
}

/* Each message is too large to share a row with another. */
static void store_three_shared_bodies(void)
{
    open_store();
    for (uint64_t position = 0; position < 3; position++)
        put_row(.queue = 1, .copies = 2, .position = position, .size = LONE_SIZE, .shared_id = 1 + position);
    apply_changes();
    store_close(&the_store);
}

TEST_EACH(a_damaged_shared_body_is_not_delivered_and_salvage_keeps_the_others, 3)
{
    store_three_shared_bodies();
    if (_i == 0)
        flip_bit_at("store.db", "<0.1>");
    else
        batch_sql(_i == 1 ? "UPDATE shared SET refs = 1 WHERE id = 2" : "DELETE FROM shared WHERE id = 2");
    open_store();
    ck_assert_str_eq(messages_in(2), "0 2 !1");
    settle_span(1, true, 0, 2);
    apply_changes();
    ck_assert_uint_eq(salvage_and_open()->messages, 3);
    ck_assert_str_eq(messages_in(2), "0 2");
    ck_assert_int_eq(shared_body_count(), 2);
}

TEST(salvage_keeps_the_messages_that_share_a_row_with_a_damaged_shared_body)
{
    open_store();
    for (uint64_t position = 0; position < 3; position++)
        put_row(.queue = 1, .copies = 100, .position = position, .shared_id = 1 + position);
    apply_changes();
    store_close(&the_store);
    flip_bit_at("store.db", "<0.1>");
    store_report_t *report = salvage_and_open();
    ck_assert(report->messages == 200 && report->damaged_messages == 100);
    ck_assert_str_eq(messages_in(2), "0 2");
    ck_assert_int_eq(shared_body_count(), 2);
}

TEST(a_check_finds_a_shared_body_that_has_lost_its_rows_and_salvage_frees_it)
{
    store_three_shared_bodies();
    batch_sql("DELETE FROM heads; DELETE FROM queues");
    salvage_and_open();
    assert_contains(the_warnings.data, "shared bodies");
    ck_assert_int_eq(shared_body_count(), 0);
}
