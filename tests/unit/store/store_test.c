/* What the store does with changes and reads, wherever they happen to rest: the journal, the database or both. */
#include <stdlib.h>
#include <sys/stat.h>

#include "base/numbers.h"
#include "base/pack.h"
#include "store/db/database.h"
#include "store/operation.h"
#include "support/postgresql.h"
#include "support/wait.h"
#include "unit/store/store_fixture.h"

TEST(a_store_keeps_its_host_id_and_has_one_writer)
{
    open_store();
    uid128_t host = store_host(the_store);
    ck_assert(!uid_is_none(host) && !store_saw_reboot(the_store));
    store_t *second;
    assert_err(store_open(&(store_config_t){.folder = TEST_STORE}, &second), ZJMS_EBUSY);
    crash_store(true);
    ck_assert(uid_equals(store_host(the_store), host) && !store_saw_reboot(the_store));
}

TEST_EACH(rows_are_settled_and_marked_by_position, MOMENTS)
{
    open_store();
    put_row(.queue = 1, .position = 0, .count = 10);
    put_row(.queue = 1, .position = 10, .count = 10);
    put_row(.queue = 2, .position = 0, .count = 3);
    apply_then(_i);
    settle_span(1, true, 3, 12);
    mark_span(1, true, 0, 15, 2);
    mark_span(1, true, 14, 17, 1);
    settle_span(1, true, 100, 200);
    settle_span(9, true, 0, 5);
    apply_then(_i);
    ck_assert_str_eq(messages_in(1), "0-2:2 12-14:2 15-16:1 17-19");
    ck_assert_str_eq(messages_in(2), "0-2");
    totals_t totals = totals_in(1);
    ck_assert(totals.count == 11 && totals.bytes == 11 * SAMPLE_MEAN_SIZE && totals.next_counter == 20);
}

TEST_EACH(a_row_settled_at_once_still_uses_up_its_positions, MOMENTS)
{
    open_store();
    put_row(.queue = 1, .position = level_start(5) + 40, .count = 2);
    apply_changes();
    settle_span(1, true, level_start(5), level_start(6));
    apply_then(_i);
    ck_assert_str_eq(messages_in(1), "");
    ck_assert(totals_in(1).count == 0 && totals_in(1).next_counter == 42);
}

TEST_EACH(settling_does_not_touch_a_row_that_is_put_afterwards, MOMENTS)
{
    open_store();
    settle_span(1, true, 0, 10);
    put_row(.queue = 1, .position = 0, .count = 10);
    apply_then(_i);
    ck_assert_str_eq(messages_in(1), "0-9");
}

TEST_EACH(transient_rows_are_read_in_their_place_and_do_not_outlive_the_process, LIVE_MOMENTS)
{
    open_store();
    for (uint64_t position = 0; position < 12; position += 2)
        put_row(.queue = 1, .position = position, .count = 2, .size = LONE_SIZE / 2, .transient = position % 4 == 0);
    settle_span(1, false, 4, 5);
    apply_then(_i);
    ck_assert_str_eq(messages_in(1), "0-3 5-11");
    crash_store(true);
    ck_assert_str_eq(messages_in(1), "2-3 6-7 10-11");
    ck_assert_uint_eq(totals_in(1).count, 6);
}

TEST(transient_rows_cost_no_sync)
{
    open_store();
    uint64_t syncs = store_stats(the_store).syncs;
    for (uint64_t i = 0; i < 50; i++) {
        put_row(.queue = 1, .position = i * 100, .count = 100, .size = 600, .transient = true);
        apply_changes();
    }
    ck_assert_uint_eq(store_stats(the_store).syncs, syncs);
    ck_assert_str_eq(messages_in(1), "0-4999");
}

TEST(a_read_stops_at_its_budget_with_whole_rows_and_always_gets_on)
{
    open_store();
    for (uint64_t position = 0; position < 50; position += 10)
        put_row(.queue = 1, .position = position, .count = 10, .size = LONE_SIZE / 10);
    apply_changes();
    scan_t scan = read_numbers(READ_ROWS, 1, 15, 45, 0);
    ck_assert_uint_eq(scan_uint(&scan), 20);
    ck_assert_str_eq(describe_rows(&scan), "10-19");
    scan = read_numbers(READ_ROWS, 1, 20, 31, LONE_SIZE * 3 / 2);
    ck_assert_uint_eq(scan_uint(&scan), 31);
    ck_assert_str_eq(describe_rows(&scan), "20-39");
}

TEST_EACH(a_dropped_queue_is_gone_from_every_read, MOMENTS)
{
    open_store();
    put_row(.queue = 1, .count = 5, .expires_ms = 100);
    put_row(.queue = 1, .position = 5, .transient = true);
    put_row(.queue = 1, .position = level_start(LEVEL_DELAYED) + 6, .due_ms = 100);
    put_row(.queue = 2);
    apply_then(_i);
    drop_queue(1);
    apply_then(_i);
    ck_assert_str_eq(messages_in(1), "");
    ck_assert_str_eq(messages_in(2), "0");
    ck_assert_uint_eq(totals_in(1).next_counter, 0);
    scan_t scan = read_numbers(READ_DUE, 200, 1000);
    ck_assert(scan_nil(&scan) && scan_array(&scan) == 0);
    scan = read_numbers(READ_EXPIRED_QUEUES, 200);
    ck_assert(scan_nil(&scan) && scan_array(&scan) == 0);
}

TEST_EACH(delayed_rows_come_by_due_time_and_then_position, LIVE_MOMENTS)
{
    open_store();
    const int64_t due_ms[] = {300, 100, 200, 100, 900};
    for (uint64_t i = 0; i < COUNT_OF(due_ms); i++)
        put_row(.queue = 9 - i, .position = level_start(LEVEL_DELAYED) + 2 * i, .due_ms = due_ms[i],
                .transient = i == 1);
    apply_then(_i);
    ck_assert_uint_eq(totals_in(9).delayed, 1);
    scan_t scan = read_numbers(READ_DUE, 300, 10000);
    ck_assert_int_eq(scan_int(&scan), 900);
    ck_assert_str_eq(describe_rows(&scan), "2 6 4 0");
    scan = read_numbers(READ_DUE, 300, 1);
    ck_assert_int_eq(scan_int(&scan), 100);
    ck_assert_str_eq(describe_rows(&scan), "2");
}

TEST_EACH(expired_rows_are_found_by_queue, LIVE_MOMENTS)
{
    open_store();
    put_row(.queue = 1, .count = 4, .expires_ms = 500);
    put_row(.queue = 2, .count = 4, .expires_ms = 100, .transient = true);
    put_row(.queue = 3, .count = 4);
    put_row(.queue = 3, .position = 4, .count = 4, .expires_ms = 200);
    put_row(.queue = 4, .position = level_start(LEVEL_DELAYED), .expires_ms = 100, .due_ms = 50);
    apply_then(_i);
    scan_t scan = read_numbers(READ_EXPIRED_QUEUES, 200);
    ck_assert_int_eq(scan_int(&scan), 500);
    ck_assert(scan_array(&scan) == 2 && scan_uint(&scan) == 2 && scan_uint(&scan) == 3);
    scan = read_numbers(READ_EXPIRED, 3, 200, 10);
    ck_assert_uint_eq(scan_array(&scan), 1);
    ck_assert_uint_eq(scan_array(&scan), 2);
    ck_assert_uint_eq(scan_uint(&scan), 4);
    ck_assert_uint_eq(scan_uint(&scan), 8);
}

TEST_EACH(records_are_listed_by_kind_and_key_but_for_those_that_expire, MOMENTS)
{
    open_store();
    const char *long_key = "a key that is longer than those kept inline";
    set_record(RECORD_QUEUE, "b", "old", NEVER);
    set_record(RECORD_QUEUE, "gone", "x", NEVER);
    set_record(RECORD_OUTCOME, "t", "committed", clock_boot_ms() + 3600000);
    apply_then(_i);
    set_record(RECORD_QUEUE, "b", "newer", NEVER);
    set_record(RECORD_QUEUE, "b", "newest", NEVER);
    set_record(RECORD_QUEUE, long_key, "", NEVER);
    set_record(RECORD_QUEUE, "gone", NULL, NEVER);
    set_record(RECORD_ENGINE, "", "'; --", NEVER);
    apply_then(_i);
    ck_assert_str_eq(lasting_records(), test_format("1:='; -- 2:%s= 2:b=newest", long_key));
    ck_assert_pstr_eq(record_value(RECORD_OUTCOME, "t"), "committed");
    ck_assert_pstr_eq(record_value(RECORD_OUTCOME, "b"), NULL);
}

TEST(expired_records_are_removed)
{
    open_store();
    for (int i = 0; i < 100; i++)
        set_record(RECORD_OUTCOME, test_format("%d", i), "x", clock_boot_ms() + (i == 0 ? 3600000 : -1));
    apply_changes();
    ck_assert_pstr_eq(record_value(RECORD_OUTCOME, "1"), NULL);
    tidy_store();
    store_report_t *report = fresh_report();
    assert_ok(check_store(report));
    ck_assert_uint_eq(report->records, 1);
    ck_assert_int_lt(store_deadline(the_store), NEVER);
}

TEST(a_malformed_batch_changes_nothing)
{
    open_store();
    put_row(.queue = 1);
    pack_array(&the_changes, 1);
    pack_uint(&the_changes, CHANGE_SETTLE);
    assert_err(store_apply(the_store, buffer_slice(&the_changes)), ZJMS_EINVAL);
    buffer_t results = {0};
    assert_err(store_read(the_store, slice_of("\x92\x01\x01"), &results), ZJMS_EINVAL);
    ck_assert_uint_eq(results.size, 0);
    buffer_free(&results);
    ck_assert_str_eq(messages_in(1), "");
}

TEST(an_idle_store_wants_no_upkeep)
{
    open_store();
    tidy_store(); /* or a slow write would do the upkeep that had become overdue */
    put_row(.queue = 1);
    apply_changes();
    ck_assert_int_lt(store_deadline(the_store), NEVER);
    tidy_store();
    ck_assert_int_eq(store_deadline(the_store), NEVER);
}

TEST(a_row_larger_than_the_journal_survives_and_its_space_comes_back)
{
    open_store();
    put_row(.queue = 1, .size = 10 * MIB);
    apply_then(AFTER_CRASH);
    ck_assert_str_eq(messages_in(1), "0");
    tidy_store();
    settle_span(1, true, 0, 1);
    apply_then(AFTER_UPKEEP);
    WAIT_UNTIL(store_size_on_disk() < 2 * MIB);
}

TEST_EACH(sparse_rows_are_rewritten_so_that_disk_use_follows_the_live_data, 2)
{
    open_store();
    for (uint64_t position = 0; position < 20000; position += 100) {
        put_row(.queue = 1, .position = position, .count = 100, .size = 600, .transient = _i);
        apply_changes();
    }
    tidy_store();
    ck_assert_uint_gt(store_size_on_disk(), 11 * MIB);
    const char *expected = "";
    for (uint64_t position = 0; position < 20000; position += 100) {
        mark_span(1, !_i, position + 50, position + 51, 3);
        settle_span(1, !_i, position, position + 50);
        settle_span(1, !_i, position + 51, position + 100);
        expected = test_format("%s %d:3", expected, (int)position + 50);
    }
    apply_then(AFTER_UPKEEP);
    WAIT_UNTIL(store_size_on_disk() < 2 * MIB);
    ck_assert_str_eq(messages_in(1), expected + 1);
    assert_ok(check_store(fresh_report()));
}

TEST(max_disk_is_kept_and_room_returns_when_messages_go)
{
    assert_ok(try_open_store(TEST_STORE, 4 * MIB));
    uint64_t room, position = 0;
    for (; store_free_space(the_store, &room) == ZJMS_OK; position += 4) {
        put_row(.queue = 1, .position = position, .count = 4, .size = 4000);
        apply_changes();
    }
    assert_err(store_free_space(the_store, &room), ZJMS_EFULL);
    assert_contains(zjms_error_detail(), "max_disk");
    ck_assert_uint_eq(room, 0);
    ck_assert_uint_gt(position * 4000, 2 * MIB);
    WAIT_UNTIL(store_size_on_disk() <= 4 * MIB + (test_store_is_postgresql() ? MIB : 256 * KIB));
    settle_span(1, true, 0, position / 2);
    apply_then(AFTER_UPKEEP);
    assert_ok(store_free_space(the_store, &room));
    ck_assert_uint_gt(room, MIB);
}

TEST(a_store_works_at_the_end_of_a_long_path)
{
    const char *folder = test_format("%0250d/%0250d/file:%0200d?x", 1, 2, 3);
    output_of("mkdir -p '%s'", folder);
    assert_ok(try_open_store(folder, 0));
    put_row(.queue = 1);
    apply_then(AFTER_UPKEEP);
    store_report_t *report = fresh_report();
    assert_ok(store_check(folder, report));
    ck_assert_uint_eq(report->messages, 1);
}

TEST_EACH(its_files_follow_the_access_of_the_home, 2)
{
    ck_assert_int_eq(mkdir("place", 0700) | chmod("place", _i ? 02770 : 0700), 0);
    umask(_i ? 077 : 0);
    assert_ok(try_open_store("place/store", 0));
    ck_assert_str_eq(output_of("stat -c %%a place/store/* | sort -u"), _i ? "660\n" : "600\n");
}

static int64_t rows_in_database(void)
{
    if (test_store_is_postgresql())
        return number_in_postgresql("SELECT count(*) FROM zjms_rows");
    database_t database;
    assert_ok(database_open(&database, TEST_STORE "/store.db", DATABASE_READ_ONLY, (reporter_t){0}));
    int64_t count = database_number(&database, "SELECT count(*) FROM heads", NO_PARAMETERS);
    database_close(&database);
    return count;
}

enum { BY_LIFETIME, BY_DELAY, BY_PRIORITY, BY_QUEUE, BY_PERSISTENCE, VARIATIONS, VARIED_COUNT = 10000 };

TEST_EACH(messages_that_share_no_envelope_still_share_rows, VARIATIONS)
{
    open_store();
    for (uint64_t i = 0; i < VARIED_COUNT; i++) {
        int64_t time_ms = 1 + (int64_t)(i * 7919 % VARIED_COUNT);
        unsigned level = _i == BY_DELAY ? LEVEL_DELAYED : _i == BY_PRIORITY ? i % 10 : 0;
        put_row(.queue = _i == BY_QUEUE ? 1 + i % 10 : 1, .position = level_start(level) + i,
                .transient = _i == BY_PERSISTENCE && i % 2, .expires_ms = _i == BY_LIFETIME ? time_ms : 0,
                .due_ms = _i == BY_DELAY ? time_ms : 0);
        if (i % 100 == 99)
            apply_changes();
    }
    crash_store(true);
    tidy_store();
    ck_assert_int_le(rows_in_database(), VARIED_COUNT / 50);
    store_report_t *report = fresh_report();
    assert_ok(check_store(report));
    ck_assert_uint_eq(report->messages, VARIED_COUNT / (_i == BY_PERSISTENCE ? 2 : 1));
}

TEST(a_read_misses_nothing_where_persistent_and_transient_runs_alternate)
{
    open_store();
    for (uint64_t position = 0; position < 1000; position++)
        put_row(.queue = 1, .position = position, .transient = position % 3 == 0);
    apply_changes();
    bool was_read[1000] = {false};
    for (uint64_t from = 0, reached; from < 1000; from = reached) {
        scan_t scan = read_numbers(READ_ROWS, 1, (int64_t)from, 1000, 1);
        reached = scan_uint(&scan);
        ck_assert_uint_gt(reached, from);
        row_t row;
        for (uint32_t count = scan_array(&scan); count > 0 && row_scan(&scan, &row); count--)
            was_read[row.position] = true;
        for (uint64_t position = from; position < reached; position++)
            ck_assert(was_read[position]);
    }
}

TEST_EACH(a_shared_row_expires_and_comes_due_by_its_live_runs, MOMENTS)
{
    open_store();
    const int64_t times_ms[] = {300, 100, 200};
    for (uint64_t i = 0; i < 100; i++)
        put_row(.queue = 2, .position = i); /* enough load for runs to share rows */
    for (uint64_t i = 0; i < COUNT_OF(times_ms); i++) {
        put_row(.queue = 1, .position = i, .expires_ms = times_ms[i]);
        put_row(.queue = 1, .position = level_start(LEVEL_DELAYED) + i, .due_ms = times_ms[i]);
    }
    apply_then(_i);
    scan_t scan = read_numbers(READ_DUE, 200, 1);
    ck_assert_int_eq(scan_int(&scan), 300);
    ck_assert_str_eq(describe_rows(&scan), "1-2");
    settle_span(1, true, 1, 2);
    settle_span(1, true, level_start(LEVEL_DELAYED) + 1, level_start(LEVEL_DELAYED) + 2);
    apply_then(_i);
    scan = read_numbers(READ_DUE, 150, 1);
    ck_assert(scan_int(&scan) == 200 && scan_array(&scan) == 0);
    scan = read_numbers(READ_EXPIRED_QUEUES, 150);
    ck_assert(scan_int(&scan) == 200 && scan_array(&scan) == 0);
    ck_assert(totals_in(1).count == 4 && totals_in(1).delayed == 2 && totals_in(1).bytes == 4 * SAMPLE_MEAN_SIZE);
}

TEST(overdue_messages_take_few_reads_and_none_passes_an_earlier_one_that_was_due_no_later)
{
    enum { COUNT = 2000, BUDGET = 30000 };
    static int64_t due_ms[COUNT];
    unsigned seed = 1, reads = 0;
    open_store();
    for (uint64_t i = 0; i < COUNT; i++)
        put_row(.queue = 1, .position = level_start(LEVEL_DELAYED) + i, .due_ms = due_ms[i] = 1 + rand_r(&seed) % 500);
    for (apply_changes(); totals_in(1).delayed > 0; apply_changes(), reads++) {
        scan_t scan = read_numbers(READ_DUE, 500, BUDGET);
        scan_skip(&scan, 1);
        row_t row;
        for (uint32_t count = scan_array(&scan); count > 0 && row_scan(&scan, &row); count--) {
            uint64_t index = row.position & POSITION_COUNTER_MASK, passed = 0;
            for (uint64_t i = 0; i < index; i++)
                passed += due_ms[i] <= due_ms[index];
            ck_assert_uint_eq(passed, 0);
            due_ms[index] = NEVER;
            settle_span(1, true, row.position, row.position + 1);
        }
    }
    ck_assert_uint_le(reads, 10);
}

enum { MODEL_QUEUES = 3, MODEL_POSITIONS = 3000 };

typedef struct {
    uint16_t marks[MODEL_POSITIONS];
    uint64_t end;
} model_queue_t;

/* Some neighbouring queues get the same messages, at the first position that all of them have free. */
static void share_at_random(model_queue_t *models, uint64_t queue, unsigned *seed)
{
    uint32_t copies = 1 + (uint32_t)rand_r(seed) % (MODEL_QUEUES - (uint32_t)queue),
             count = 1 + (uint32_t)rand_r(seed) % 9;
    uint64_t position = 0;
    for (uint32_t i = 0; i < copies; i++)
        position = MAX(position, models[queue + i].end);
    if (position + count > MODEL_POSITIONS)
        return;
    put_row(.queue = queue, .position = position, .count = count, .size = 30 + rand_r(seed) % 2000,
            .shared_id = 1 + position * MODEL_QUEUES + queue, .copies = copies);
    for (model_queue_t *model = models + queue; model < models + queue + copies; model++) {
        while (model->end < position)
            model->marks[model->end++] = MARK_GONE;
        model->end += count;
    }
}

static void change_at_random(model_queue_t *model, uint64_t queue, unsigned *seed)
{
    uint64_t count = 1 + (uint64_t)rand_r(seed) % 40;
    if (rand_r(seed) % 3 == 0 && model->end + count <= MODEL_POSITIONS) {
        put_row(.queue = queue, .position = model->end, .count = (uint32_t)count, .size = 30 + rand_r(seed) % 900);
        model->end += count;
        return;
    }
    uint64_t from = (uint64_t)rand_r(seed) % (model->end + 1), to = MIN(from + count, model->end);
    uint16_t mark = rand_r(seed) % 2 ? MARK_GONE : 1 + rand_r(seed) % 5;
    if (mark == MARK_GONE)
        settle_span(queue, true, from, to);
    else
        mark_span(queue, true, from, to, mark);
    for (; from < to; from++)
        model->marks[from] = MAX(model->marks[from], mark);
}

static void compare_with(const model_queue_t *model, uint64_t queue)
{
    buffer_t text = {0};
    uint64_t live = 0;
    buffer_printf(&text, " ");
    for (uint64_t from = 0, to = 0; from < model->end; from = to) {
        while (to < model->end && model->marks[to] == model->marks[from])
            to++;
        if (model->marks[from] == MARK_GONE)
            continue;
        buffer_printf(&text, "%s%d", live ? " " : "", (int)from);
        if (to > from + 1)
            buffer_printf(&text, "-%d", (int)to - 1);
        if (model->marks[from])
            buffer_printf(&text, ":%d", model->marks[from]);
        live += to - from;
    }
    ck_assert_str_eq(messages_in(queue), text.data + 1);
    ck_assert(totals_in(queue).count == live && totals_in(queue).next_counter == model->end);
    buffer_free(&text);
}

/* A small max_disk makes the journal turn often, and transactions end in the middle of batches. */
TEST_EACH(random_changes_and_crashes_agree_with_a_model, 8)
{
    static model_queue_t models[MODEL_QUEUES];
    unsigned seed = (unsigned)_i;
    assert_ok(try_open_store(TEST_STORE, MIB));
    for (int write_batch = 0; write_batch < 150; write_batch++) {
        for (int changes = 1 + rand_r(&seed) % (write_batch % 10 ? 10 : 100); changes > 0; changes--) {
            uint64_t queue = (uint64_t)rand_r(&seed) % MODEL_QUEUES;
            if (_i >= 4 && rand_r(&seed) % 4 == 0)
                share_at_random(models, queue, &seed);
            else
                change_at_random(&models[queue], queue, &seed);
        }
        apply_changes();
        int event = rand_r(&seed) % 30;
        if (event == 0)
            tidy_store();
        if (event >= 1 && event < 4)
            compare_with(&models[event - 1], (uint64_t)event - 1);
        if (event == 3 || event == 4) {
            crash_store(false);
            assert_ok(try_open_store(TEST_STORE, MIB));
        }
    }
    for (uint64_t queue = 0; queue < MODEL_QUEUES; queue++)
        compare_with(&models[queue], queue);
    assert_ok(check_store(fresh_report()));
    for (uint64_t queue = 0; queue < MODEL_QUEUES; queue++)
        settle_span(queue, true, 0, MODEL_POSITIONS);
    apply_then(AFTER_UPKEEP);
    ck_assert_int_eq(shared_body_count(), 0);
    ck_assert_str_eq(the_warnings.data, "");
}

TEST(operations_that_share_rows_cost_less_than_those_that_do_not)
{
    enum { COUNT = 1000, QUEUES = 10 };
    static operation_t alternating[COUNT], scattered[COUNT], on_many_queues[COUNT];
    for (uint64_t i = 0; i < COUNT; i++) {
        operation_t settle = {.type = CHANGE_SETTLE, .persistent = true};
        alternating[i] = scattered[i] = on_many_queues[i] = settle;
        alternating[i].span = (position_range_t){1 + i % QUEUES, i, i + 1};
        scattered[i].span = (position_range_t){1, i * BATCH_MAX_COUNT, i * BATCH_MAX_COUNT + 1};
        on_many_queues[i].span = (position_range_t){1 + i, 0, 1};
    }
    ck_assert_uint_lt(operations_cost(alternating, COUNT), COUNT / 3);
    ck_assert_uint_eq(operations_cost(scattered, COUNT), COUNT);
    ck_assert_uint_eq(operations_cost(on_many_queues, COUNT), COUNT);
}
