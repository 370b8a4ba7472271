/* Processes that share a home from different time namespaces, as containers may. */
#include <unistd.h>

#include "support/jms.h"

/* The start of a command that runs in a time namespace of its own. */
static const char *shifted_by(long seconds)
{
    const char *prefix =
        test_format("unshare %s --time --boottime %ld --fork --kill-child", geteuid() == 0 ? "" : "-r", seconds);
    if (process_wait(process_run("%s true", prefix)) != 0)
        test_skip("this machine has no such time namespace");
    return prefix;
}

static const char *ahead(void)
{
    return shifted_by(1000000);
}

/* A namespace's clock may not be negative, so this is as far back as one can go. */
static const char *behind(void)
{
    return shifted_by(-(long)(clock_ns(CLOCK_BOOTTIME) / 1000000000));
}

TEST_EACH(a_lifetime_holds_for_a_receiver_whose_clock_is_ahead, 2)
{
    test_home_start(NULL);
    const char *destination = _i ? "topic:t" : "queue:q";
    process_t *receiver = process_start("%s zjms-recv %s --count 1 --ready-file ready", ahead(), destination);
    WAIT_UNTIL(access("ready", F_OK) == 0);

    output_of("%s zjms-send %s --ttl 1m alive", behind(), destination);

    ck_assert_str_eq(process_output(assert_exit(receiver, 0)), "alive\n");
}

TEST_EACH(a_delay_is_neither_stretched_nor_skipped, 4)
{
    test_home_start(NULL);
    const char *destination = _i & 1 ? "topic:t" : "queue:q";
    process_t *receiver =
        process_start("%s zjms-recv %s --count 1 --ready-file ready", _i & 2 ? ahead() : behind(), destination);
    WAIT_UNTIL(access("ready", F_OK) == 0);
    const char *sender_prefix = _i & 2 ? behind() : ahead();

    int64_t start_ms = clock_boot_ms();
    output_of("%s zjms-send %s --delay 300ms late", sender_prefix, destination);

    ck_assert_str_eq(process_output(assert_exit(receiver, 0)), "late\n");
    ck_assert_int_ge(clock_boot_ms() - start_ms, 300);
}
