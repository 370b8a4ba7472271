/* Bodies that the rows of many queues share, in either store. */
#include "base/numbers.h"
#include "support/postgresql.h"
#include "unit/store/store_fixture.h"

enum { QUEUES = 100, LAST = QUEUES, SIZE = 1000 };

static void publish(uint64_t position, uint32_t count, uint32_t size)
{
    put_row(.queue = 1, .copies = QUEUES, .position = position, .count = count, .size = size,
            .shared_id = 1 + position);
}

static void expect_shared_bodies(int64_t count)
{
    tidy_store();
    ck_assert_int_eq(shared_body_count(), count);
    assert_ok(check_store(fresh_report()));
    ck_assert_str_eq(the_warnings.data, "");
}

static uint64_t free_space(void)
{
    uint64_t bytes;
    assert_ok(store_free_space(the_store, &bytes));
    return bytes;
}

TEST(a_shared_body_takes_its_space_once_and_gives_it_back)
{
    enum { COUNT = 500 };
    assert_ok(try_open_store(TEST_STORE, 16 * MIB));
    tidy_store();
    uint64_t empty_size = store_size_on_disk(), room = free_space();
    for (uint64_t position = 0; position < COUNT; position++) {
        publish(position, 1, SIZE);
        if (position % 50 == 49)
            apply_changes();
    }
    expect_shared_bodies(COUNT);
    ck_assert_uint_lt(store_size_on_disk() - empty_size, 2L * COUNT * SIZE);
    ck_assert(room - free_space() >= 1L * COUNT * SIZE && room - free_space() < 2L * COUNT * SIZE);
    ck_assert_str_eq(messages_in(LAST), "0-499");

    for (uint64_t queue = 1; queue <= QUEUES; queue++)
        settle_span(queue, true, 0, COUNT);
    apply_changes();
    expect_shared_bodies(0);
    ck_assert_uint_lt(room - free_space(), 32 * KIB);
}

TEST(references_that_come_one_at_a_time_still_share_rows)
{
    open_store();
    for (uint64_t position = 0; position < 6; position++) {
        publish(position, 1, SIZE);
        if (position == 3)
            settle_span(1, true, 0, 2);
        apply_then(position == 4 ? AFTER_CRASH : AFTER_UPKEEP);
    }
    expect_shared_bodies(6);
    ck_assert_int_le(row_count(), QUEUES + 1);
    ck_assert_str_eq(messages_in(1), "2-5");
    ck_assert_str_eq(messages_in(LAST), "0-5");
    ck_assert_uint_eq(totals_in(LAST).count, 6);
}

TEST_EACH(a_shared_body_goes_with_its_last_reference_and_no_sooner, 2 * MOMENTS)
{
    int moment = _i / 2;
    open_store();
    publish(0, 2, 100);
    publish(2, 1, SIZE);
    apply_then(moment);
    for (uint64_t queue = 1; queue < LAST; queue++)
        queue % 2 ? drop_queue(queue) : settle_span(queue, true, 0, 3);
    mark_span(LAST, true, 2, 3, 5);
    settle_span(LAST, true, 0, 1);
    apply_then(moment);
    ck_assert_str_eq(messages_in(LAST), "1 2:5");
    ck_assert(totals_in(LAST).count == 2 && totals_in(2).count == 0);
    expect_shared_bodies(2);

    settle_span(LAST, true, 1, 2);
    apply_then(moment);
    expect_shared_bodies(1);
    ck_assert_str_eq(messages_in(LAST), "2:5");

    _i % 2 ? drop_queue(LAST) : settle_span(LAST, true, 2, 3);
    apply_then(moment);
    expect_shared_bodies(0);
}

TEST_EACH(an_id_may_be_put_again_whether_or_not_the_store_still_has_it, MOMENTS)
{
    open_store();
    put_row(.queue = 1, .copies = 2, .shared_id = 7);
    apply_then(_i);
    put_row(.queue = 3, .copies = 1, .shared_id = 7);
    settle_span(1, true, 0, 1);
    apply_then(_i);
    expect_shared_bodies(1);
    settle_span(2, true, 0, 1);
    settle_span(3, true, 0, 1);
    apply_then(_i);
    put_row(.queue = 4, .copies = 2, .shared_id = 7);
    apply_then(_i);
    ck_assert_str_eq(messages_in(5), "0");
    expect_shared_bodies(1);
}

TEST_EACH(references_come_due_and_expire_like_other_rows, MOMENTS)
{
    open_store();
    int64_t now_ms = clock_boot_ms();
    for (uint64_t i = 0; i < 3; i++) {
        put_row(.queue = 1, .copies = 40, .position = level_start(LEVEL_DELAYED) + i,
                .due_ms = now_ms + 100 * (3 - (int64_t)i), .shared_id = 1 + i);
        put_row(.queue = 1, .copies = 40, .position = 10 + i, .expires_ms = now_ms + 100 * (int64_t)i,
                .shared_id = 10 + i);
    }
    apply_then(_i);

    scan_t scan = read_numbers(READ_DUE, now_ms + 150, INT32_MAX);
    ck_assert_int_eq(scan_int(&scan), now_ms + 200);
    ck_assert_uint_eq(scan_array(&scan), 40);
    for (row_t row; scan_more(&scan) && row_scan(&scan, &row);)
        ck_assert(row.shared_id == 3 && row.batch.due_ms == now_ms + 100 && row.batch.envelope.sequence == 2);
    scan = read_numbers(READ_EXPIRED, 40, now_ms + 50, 100);
    ck_assert_uint_eq(scan_array(&scan), 1);
    ck_assert(scan_array(&scan) == 2 && scan_uint(&scan) == 10 && scan_uint(&scan) == 11);
}

TEST_EACH(a_sparse_row_keeps_its_references_when_it_is_rewritten, MOMENTS)
{
    open_store();
    put_row(.queue = 1, .position = 0, .count = 200, .size = 100);
    publish(200, 1, SIZE);
    put_row(.queue = 1, .position = 201, .count = 200, .size = 100);
    publish(401, 1, SIZE);
    apply_then(_i);
    for (uint64_t queue = 2; queue <= QUEUES; queue++)
        drop_queue(queue);
    settle_span(1, true, 1, 200);
    settle_span(1, true, 202, 402);
    apply_then(_i);
    expect_shared_bodies(1);
    ck_assert_str_eq(messages_in(1), "0 200-201");
}

TEST_EACH(the_last_messages_of_a_shared_body_leave_it_if_their_copies_take_less_space, MOMENTS)
{
    open_store();
    put_row(.queue = 1, .copies = 3, .count = 60, .size = SIZE, .shared_id = 1000);
    publish(60, 60, SIZE);
    apply_then(_i);
    for (uint64_t queue = 1; queue <= QUEUES; queue++) {
        settle_span(queue, true, 0, 7);
        settle_span(queue, true, 8, 119);
    }
    mark_span(2, true, 7, 8, 3);
    apply_then(_i);
    expect_shared_bodies(1);
    ck_assert_str_eq(messages_in(2), "7:3 119");
    ck_assert_str_eq(messages_in(LAST), "119");
    ck_assert_uint_eq(totals_in(2).count, 2);
}

/* The body of the message at position 1, which the store has in its tables. */
static void damage_second_body(void)
{
    tidy_store();
    store_close(&the_store);
    if (test_store_is_postgresql())
        number_in_postgresql("UPDATE zjms_shared_bodies SET checksum = checksum + 1 WHERE id = 2");
    else
        flip_bit_at("store.db", "<0.1>");
    open_store();
}

TEST(a_damaged_shared_body_takes_no_earlier_or_later_message_with_it)
{
    open_store();
    for (uint64_t position = 0; position < 3; position++)
        publish(position, 1, 100);
    apply_changes();
    damage_second_body();
    publish(3, 1, 100);
    apply_then(AFTER_UPKEEP);

    ck_assert_str_eq(messages_in(LAST), "0 2-3 !1");
    store_report_t *report = fresh_report();
    assert_err(check_store(report), ZJMS_ECORRUPT);
    ck_assert(report->messages == 3L * QUEUES && report->damaged_messages == QUEUES);
    settle_span(LAST, true, 2, 3);
    apply_then(AFTER_CLOSE);
    ck_assert_str_eq(messages_in(LAST), "0 3 !1");
}

TEST(a_damaged_shared_body_holds_back_no_message_that_is_delayed_later)
{
    open_store();
    int64_t now_ms = clock_boot_ms();
    for (uint64_t i = 1; i <= 2; i++) {
        put_row(.queue = 1, .copies = QUEUES, .position = level_start(LEVEL_DELAYED) + i,
                .due_ms = now_ms + 100 * (int64_t)i, .shared_id = 1 + i);
        apply_then(AFTER_UPKEEP);
        if (i == 1)
            damage_second_body();
    }
    for (int64_t i = 1; i <= 2; i++) {
        scan_t scan = read_numbers(READ_DUE, now_ms + 100 * i + 50, INT32_MAX);
        scan_skip(&scan, 1);
        ck_assert_uint_eq(scan_array(&scan), i == 1 ? 0 : QUEUES);
    }
}

TEST_EACH(non_persistent_rows_share_a_body_too, LIVE_MOMENTS)
{
    open_store();
    uint64_t empty_size = store_size_on_disk();
    put_row(.queue = 1, .copies = QUEUES, .size = 100000, .shared_id = 1, .transient = true);
    settle_span(1, false, 0, 1);
    apply_then(_i);
    ck_assert_str_eq(messages_in(1), "");
    ck_assert_str_eq(messages_in(LAST), "0");
    ck_assert_uint_lt(store_size_on_disk(), empty_size + MIB);
    reopen_store();
    ck_assert_str_eq(messages_in(LAST), "");
}

TEST_EACH(a_malformed_shared_put_changes_nothing, 3)
{
    open_store();
    put_row(.queue = 1);
    if (_i == 0)
        put_row(.queue = 2, .copies = 0, .shared_id = 1);
    else if (_i == 1)
        put_row(.queue = INT64_MAX, .copies = 2, .shared_id = 1);
    else
        put_row(.queue = 2, .copies = 2, .position = level_start(LEVEL_COUNT), .shared_id = 1);
    assert_err(store_apply(the_store, buffer_slice(&the_changes)), ZJMS_EINVAL);
    ck_assert_str_eq(messages_in(1), "");
}
