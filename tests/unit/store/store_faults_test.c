/* The store alone, in a process whose disk fails at every possible moment. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/numbers.h"
#include "support/child.h"
#include "support/faults.h"
#include "unit/store/store_fixture.h"

#define HOUR_MS INT64_C(3600000)

enum { WRITE_BATCHES = 14, ROW_COUNT = 10, ROWS_HELD = 6, SWEEPS = 4 };

static faults_t *faults;

/* Make a folder for a host, and work in it. */
static void enter_host(const char *name)
{
    store_close(&the_store);
    faults_destroy(&faults);
    const char *home = test_path(name);
    ck_assert(mkdir(home, 0700) == 0 && chdir(home) == 0 && (faults = faults_new(home)));
}

static process_t *start(const TTest *child, const char *argument)
{
    return process_start("%s %s", faults_variables(faults), child_command(child, argument));
}

static void say(const char *text)
{
    printf("%s\n", text);
    fflush(stdout);
}

static void ask_parent(const char *text)
{
    say(text);
    ck_assert(child_await_parent());
}

static void await_question(process_t *child, const char *text)
{
    process_await_output(child, test_format("%s\n", text));
}

/* Each batch counts itself in a record, puts a row and a shared one, and settles earlier ones. It ends as if it were
 * killed. */
CHILD(store_writer)
{
    if (try_open_store(TEST_STORE, MIB) != ZJMS_OK)
        _exit(0);
    const char *count = record_value(RECORD_ENGINE, "count");
    int write_batch = count ? (int)strtol(count, NULL, 10) : 0;
    say(test_format("has %d", write_batch));
    for (; write_batch < strtol(argument, NULL, 10); write_batch++) {
        set_record(RECORD_ENGINE, "count", test_format("%d", write_batch + 1), NEVER);
        put_row(.queue = 1, .position = (uint64_t)write_batch * ROW_COUNT, .count = ROW_COUNT, .size = 2500);
        settle_span(1, true, 0, less_or_zero((uint64_t)write_batch + 1, ROWS_HELD) * ROW_COUNT);
        put_row(.queue = 2, .copies = 2, .position = (uint64_t)write_batch, .size = 2500,
                .shared_id = 1 + (uint64_t)write_batch);
        settle_span(2, true, 0, (uint64_t)write_batch);
        settle_span(3, true, 0, less_or_zero((uint64_t)write_batch, 1));
        while (store_apply(the_store, buffer_slice(&the_changes)) != ZJMS_OK)
            assert_err(store_free_space(the_store, &(uint64_t){0}), ZJMS_EIO);
        buffer_clear(&the_changes);
        say(test_format("has %d", write_batch + 1));
        if (write_batch == WRITE_BATCHES - 4)
            tidy_store();
    }
    _exit(0);
}

/* Returns the last count that it vouched for, or `known` if that is more. */
static int batch_writer(int write_batches, int known, bool *killed)
{
    process_t *writer = start(store_writer, test_format("%d", write_batches));
    int status = process_wait(writer);
    *killed = status == 128 + SIGKILL;
    ck_assert_msg(status == 0 || *killed, "%s", process_errors(writer));
    const char *last = strrchr(process_output(writer), ' ');
    int count = last ? (int)strtol(last, NULL, 10) : 0;
    return MAX(count, known);
}

static void expect_after_power_cut(int confirmed, unsigned seed)
{
    ck_assert(faults_cut_power(faults, seed));
    open_store();
    const char *text = record_value(RECORD_ENGINE, "count");
    int count = text ? (int)strtol(text, NULL, 10) : 0;
    ck_assert_msg(count == confirmed || count == confirmed + 1, "%d of %d batches with seed %u", count, confirmed,
                  seed);
    ck_assert_str_eq(messages_in(1),
                     count ? test_format("%d-%d", MAX(count - ROWS_HELD, 0) * ROW_COUNT, count * ROW_COUNT - 1) : "");
    ck_assert_str_eq(messages_in(3), count > 1 ? test_format("%d-%d", count - 2, count - 1) : count ? "0" : "");
    assert_ok(store_check(TEST_STORE, fresh_report()));
}

TEST_EACH(a_power_cut_at_any_write_keeps_what_was_confirmed_and_tears_no_batch, SWEEPS)
{
    int rounds = 0;
    /* Runs of like writes are sampled; the sweeps are out of step with each other. */
    for (bool killed = true; killed; rounds++) {
        int call = 1 + _i * 5 + rounds * 19;
        enter_host(test_format("host-%d", call));
        faults_kill_at(faults, call);
        expect_after_power_cut(batch_writer(WRITE_BATCHES, 0, &killed), (unsigned)(rounds % 2 * call));
    }
    ck_assert_int_gt(rounds, 5);
}

/* Fail each sync in turn, restart, go one batch further, and cut the power. */
static void sweep_failed_syncs(int first, bool fatal)
{
    int passing = first;
    for (bool killed, reached = true; reached; passing += SWEEPS) {
        enter_host(test_format("host-%d", passing));
        int failing = 1 + passing % 3;
        faults_fail_syncs(faults, passing, failing);
        faults_kill_on_failed_sync(faults, fatal);
        int confirmed = batch_writer(WRITE_BATCHES, 0, &killed);
        reached = faults_syncs_to_fail(faults) < failing;
        faults_fail_syncs(faults, 0, 0);
        expect_after_power_cut(batch_writer(confirmed + 1, confirmed, &killed), 0);
    }
    ck_assert_int_gt(passing, WRITE_BATCHES);
}

TEST_EACH(any_sync_may_fail_and_what_was_confirmed_still_survives, SWEEPS)
{
    sweep_failed_syncs(_i, false);
}

TEST_EACH(what_a_restart_finds_after_a_failed_sync_is_synced_before_it_is_built_on, SWEEPS)
{
    sweep_failed_syncs(_i, true);
}

CHILD(store_that_spares_its_reserve)
{
    open_store();
    ask_parent("fill");
    ck_assert(store_spare_disk(the_store) && !store_spare_disk(the_store));
    assert_err(store_free_space(the_store, &(uint64_t){0}), ZJMS_EFULL);
    ask_parent("free");
    tidy_store();
    assert_ok(store_free_space(the_store, &(uint64_t){0}));
    ck_assert(store_spare_disk(the_store));
    store_close(&the_store);
}

static void fill_then_free(process_t *child, uint64_t free_bytes)
{
    await_question(child, "fill");
    faults_fill_disk(faults, free_bytes);
    process_write(child, "\n");
    await_question(child, "free");
    faults_free_disk(faults);
    process_write(child, "\n");
    assert_exit(child, 0);
}

TEST(the_reserve_can_be_spared_for_other_files_and_is_made_again)
{
    enter_host("host");
    fill_then_free(start(store_that_spares_its_reserve, ""), 0);
}

TEST(the_shim_loses_what_was_not_synced)
{
    enter_host("host");
    bool killed;
    batch_writer(2, 0, &killed);
    faults_ignore_syncs(faults, true);
    ck_assert_int_eq(batch_writer(5, 0, &killed), 5);
    expect_after_power_cut(2, 0);
}

static uint64_t fill_while_there_is_room(uint64_t position, uint64_t most, uint32_t count, bool transient)
{
    for (uint64_t room; position < most && store_free_space(the_store, &room) == ZJMS_OK; position += count) {
        put_row(.queue = 1, .position = position, .count = count, .size = 500, .transient = transient);
        apply_changes();
    }
    return position;
}

CHILD(store_on_a_filling_disk)
{
    bool transient = strchr(argument, 't');
    uint32_t count = strchr(argument, 's') ? 4 : 100;
    open_store();
    uint64_t end = fill_while_there_is_room(0, count * 200, count, transient);
    ask_parent("fill");
    end = fill_while_there_is_room(end, UINT64_MAX, count, transient);
    assert_err(store_free_space(the_store, &(uint64_t){0}), ZJMS_EFULL);
    if (!transient)
        reopen_store();
    for (uint64_t position = 0; position < end;) {
        scan_t scan = read_numbers(READ_ROWS, 1, (int64_t)position, (int64_t)end, 1);
        uint64_t reached = scan_uint(&scan);
        ck_assert_uint_gt(reached, position);
        ck_assert_uint_eq(scan_array(&scan), (reached - position) / count);
        for (; position < reached; position += count) {
            settle_span(1, !transient, position, position + count);
            apply_changes();
        }
    }
    ck_assert_str_eq(messages_in(1), "");
    ask_parent("free");
    tidy_store();
    assert_ok(store_free_space(the_store, &(uint64_t){0}));
    store_close(&the_store);
}

TEST_EACH(on_a_full_disk_the_store_restarts_and_drains_and_then_takes_more, 6)
{
    static const char *const kinds[] = {"large", "s", "t"};
    enter_host("host");
    fill_then_free(start(store_on_a_filling_disk, kinds[_i % 3]), _i < 3 ? 0 : 3 * MIB);
}

CHILD(store_with_a_delayed_row)
{
    open_store();
    if (*argument)
        put_row(.queue = 1, .position = level_start(LEVEL_DELAYED),
                .due_ms = clock_boot_ms() + 10 * HOUR_MS + HOUR_MS / 2);
    set_record(RECORD_ENGINE, "", "", NEVER);
    apply_changes();
    scan_t scan = read_numbers(READ_DUE, clock_boot_ms(), 1);
    int64_t hours = (scan_int(&scan) - clock_boot_ms()) / HOUR_MS;
    say(test_format("%d hours%s", (int)hours, store_saw_reboot(the_store) ? " after a reboot" : ""));
    _exit(0);
}

static const char *hours_left_with_clock(int64_t shift_ms, bool reboot)
{
    faults_shift_wall_clock(faults, shift_ms);
    ck_assert(!reboot || faults_cut_power(faults, 0));
    return process_output(assert_exit(start(store_with_a_delayed_row, ""), 0));
}

TEST(stored_times_are_carried_across_reboots)
{
    enter_host("host");
    assert_exit(start(store_with_a_delayed_row, "put"), 0);
    ck_assert_str_eq(hours_left_with_clock(-HOUR_MS, false), "10 hours\n");
    ck_assert_str_eq(hours_left_with_clock(2 * HOUR_MS, true), "7 hours after a reboot\n");
    ck_assert_str_eq(hours_left_with_clock(1000 - clock_wall_ms(), true), "7 hours after a reboot\n");
    ck_assert_str_eq(hours_left_with_clock(3 * HOUR_MS, true), "6 hours after a reboot\n");
}
