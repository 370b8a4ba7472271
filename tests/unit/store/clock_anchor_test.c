/* How much time the store counts between two stamps. */
#include "base/clock.h"
#include "store/util/clock_anchor.h"
#include "support/test.h"

#define HOUR INT64_C(3600000)
#define TODAY INT64_C(1800000000000)

static clock_anchor_t clocks(uint8_t boot, int64_t boot_ms, int64_t wall_ms)
{
    return (clock_anchor_t){.boot = {{boot}}, .boot_ms = boot_ms, .wall_ms = wall_ms, .likely_wall_ms = wall_ms};
}

/* Move `stamp` on, through its stored form, and return the time that the store counted. */
static int64_t pass_to(clock_anchor_t *clock_anchor, clock_anchor_t now)
{
    char bytes[CLOCK_ANCHOR_SIZE];
    clock_anchor_encode(clock_anchor, bytes);
    clock_anchor_t last = clock_anchor_decode(bytes);
    *clock_anchor = clock_anchor_resume(&last, &now);
    return clock_anchor->boot_ms + clock_anchor->offset_ms - (last.boot_ms + last.offset_ms);
}

TEST(within_a_boot_the_wall_clock_is_ignored)
{
    clock_anchor_t clock_anchor = clocks(1, 1000, TODAY);
    ck_assert_int_eq(pass_to(&clock_anchor, clocks(1, 1500, TODAY - HOUR)), 500);
    ck_assert_int_eq(pass_to(&clock_anchor, clocks(1, 1600, TODAY + 999 * HOUR)), 100);
    ck_assert_int_eq(clock_anchor.offset_ms, 0);
}

TEST(across_a_reboot_the_wall_clock_counts_but_never_backwards)
{
    clock_anchor_t clock_anchor = clocks(1, 50 * HOUR, TODAY);
    ck_assert_int_eq(pass_to(&clock_anchor, clocks(2, 20, TODAY + HOUR)), HOUR);
    ck_assert_int_eq(pass_to(&clock_anchor, clocks(3, 30, TODAY)), 0);
    ck_assert_int_eq(pass_to(&clock_anchor, clocks(4, 30, TODAY + 5)), 5);
}

TEST_EACH(the_boot_after_one_with_a_lost_clock_counts_only_the_time_that_really_passed, 2)
{
    int64_t lost_ms = _i ? TODAY - 9000 * HOUR : 0;
    clock_anchor_t clock_anchor = clocks(1, 1000, TODAY);
    ck_assert_int_eq(pass_to(&clock_anchor, clocks(2, 0, lost_ms)), 0);
    ck_assert_int_eq(pass_to(&clock_anchor, clocks(2, HOUR, lost_ms + HOUR)), HOUR);
    ck_assert_int_eq(pass_to(&clock_anchor, clocks(3, 0, TODAY + 3 * HOUR)), 2 * HOUR);
}

TEST(a_store_made_in_1970_does_not_age_when_the_clock_is_set)
{
    clock_anchor_t clock_anchor = clocks(1, 1000, 1000);
    ck_assert_int_eq(pass_to(&clock_anchor, clocks(2, 1000, TODAY)), 0);
    ck_assert_int_eq(pass_to(&clock_anchor, clocks(3, 1000, TODAY + HOUR)), HOUR);
}

TEST(a_clock_that_was_once_far_ahead_does_not_stop_time_for_ever)
{
    clock_anchor_t clock_anchor = clocks(1, 1000, 2 * TODAY);
    pass_to(&clock_anchor, clocks(1, 2000, TODAY));
    ck_assert_int_eq(pass_to(&clock_anchor, clocks(2, 0, TODAY + HOUR)), HOUR);
}

TEST(a_stamp_on_a_time_namespaces_own_clock_ages_nothing)
{
    enum { WEEK_MS = 7 * 24 * 3600 * 1000 };
    clock_namespace_offset_ns = INT64_C(-1000000) * WEEK_MS;
    const clock_anchor_t shifted = {.boot = {{1}}, .boot_ms = 5000, .wall_ms = 100000};
    const clock_anchor_t unshifted = {.boot = {{1}}, .boot_ms = WEEK_MS + 5000, .wall_ms = 100000};
    const clock_anchor_t now = {.boot = {{1}}, .boot_ms = WEEK_MS + 6000, .wall_ms = 101000};

    ck_assert_int_eq(now.boot_ms + clock_anchor_resume(&shifted, &now).offset_ms, shifted.boot_ms + 1000);
    ck_assert_int_eq(clock_anchor_resume(&unshifted, &now).offset_ms, 0);
}
