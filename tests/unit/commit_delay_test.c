#include "queue/util/commit_delay.h"

#include "support/test.h"

enum { SENDERS = 16, SLOW_MS = 6 };

static commit_delay_t commit_delay;
static int64_t now_ms = 1000;

/* A sync that answers `answered`, during which `others` come. */
static void sync_for(uint64_t answered, uint64_t others, int64_t duration_ms)
{
    now_ms = commit_delay_deadline(&commit_delay, answered, now_ms);
    commit_delay_begin_sync(&commit_delay, answered, now_ms);
    now_ms += duration_ms;
    commit_delay_end_sync(&commit_delay, answered + others, now_ms);
}

static int64_t wait_with(uint64_t waiting)
{
    return commit_delay_deadline(&commit_delay, waiting, now_ms) - now_ms;
}

TEST(after_slow_syncs_the_next_waits_for_all_senders_but_not_as_long_as_a_sync)
{
    sync_for(SENDERS / 2, SENDERS / 2, SLOW_MS);
    ck_assert_int_eq(wait_with(SENDERS / 2), 0);
    sync_for(SENDERS / 2, SENDERS / 2, SLOW_MS);

    ck_assert_int_gt(wait_with(SENDERS - 1), 0);
    ck_assert_int_lt(wait_with(SENDERS - 1), SLOW_MS);
    ck_assert_int_eq(wait_with(SENDERS), 0);
}

TEST(a_lone_sender_and_a_quick_disk_never_wait)
{
    for (int i = 0; i < 5; i++) {
        sync_for(1, 0, SLOW_MS);
        ck_assert_int_eq(wait_with(1), 0);
    }
    for (int i = 0; i < 5; i++) {
        sync_for(SENDERS / 2, SENDERS / 2, i % 2);
        ck_assert_int_eq(wait_with(SENDERS / 2), 0);
    }
}

TEST(senders_that_do_not_come_back_are_seldom_waited_for_until_they_do)
{
    enum { SYNCS = 1000 };
    int waits = 0;
    for (int i = 0; i < SYNCS; i++) {
        waits += wait_with(SENDERS) > 0;
        sync_for(SENDERS, SENDERS, SLOW_MS);
    }
    ck_assert_int_lt(waits, SYNCS / 50);

    for (int i = 0; i < SYNCS; i++)
        sync_for(SENDERS, 0, SLOW_MS);
    ck_assert_int_gt(wait_with(SENDERS / 2), 0);
}
