/* A real dispatcher whose disk fills, fails, loses power or is damaged, and whose wall clock is wrong. */
#include <stdio.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "support/faults.h"
#include "support/jms.h"

#define HOUR_MS INT64_C(3600000)
#define SEND "zjms-send queue:q"
#define DRAIN "zjms-recv --drain queue:q"

static test_home_t *home;
static faults_t *faults;

static void start_dispatcher(void)
{
    test_dispatcher_start_with(home, faults_variables(faults));
}

static void start_host(const char *settings)
{
    home = test_home_new(settings);
    faults = faults_new(test_home_path(home));
    ck_assert_ptr_nonnull(faults);
    start_dispatcher();
}

static void cut_power(unsigned seed)
{
    test_dispatcher_kill(home);
    ck_assert(faults_cut_power(faults, seed));
    start_dispatcher();
}

static zjms_context_t *open_context(zjms_session_mode_t mode)
{
    zjms_context_t *context;
    assert_ok(zjms_context_new(NULL, mode, &context));
    return OWN(context);
}

static zjms_err_t send_padded(zjms_context_t *context, int number)
{
    char text[8000];
    snprintf(text, sizeof text, "%-7000d", number);
    return zjms_context_send_text(context, "queue:q", text);
}

TEST_EACH(f9_on_a_full_disk_sends_are_refused_and_consumers_drain_and_sends_resume, 2)
{
    start_host("when_full = refuse");
    zjms_context_t *context = open_context(ZJMS_AUTO_ACKNOWLEDGE);
    int accepted = 0;
    for (; accepted < 300; accepted++)
        assert_ok(send_padded(context, accepted));
    faults_fill_disk(faults, _i ? 4 * MIB : 0);
    zjms_err_t err;
    while ((err = send_padded(context, accepted)) == ZJMS_OK)
        ck_assert_int_lt(++accepted, 2000);
    assert_err(err, ZJMS_EFULL);
    assert_contains(zjms_error_detail(), "disk");

    ck_assert_str_eq(output_of("zjms-recv --count 10 queue:q | tr -d ' '"), output_of("seq 0 9"));
    test_dispatcher_kill(home);
    start_dispatcher();
    ck_assert_str_eq(output_of(DRAIN " | tr -d ' '"), output_of("seq 10 %d", accepted - 1));
    /* The room that its own messages took is enough. */
    WAIT_UNTIL(send_padded(context, -1) == ZJMS_OK);
    ck_assert_str_eq(output_of(DRAIN " | tr -d ' '"), "-1\n");
}

TEST_EACH(f10_what_was_confirmed_survives_a_power_cut, 3)
{
    start_host(NULL);
    output_of("zjms-recv --durable d --subscribe-only topic:t && zjms-send topic:t event");
    output_of("seq 1 3000 | " SEND " && seq 3001 3100 | " SEND " --transaction");
    ck_assert_str_eq(output_of("zjms-recv --count 100 queue:q"), output_of("seq 1 100"));
    cut_power((unsigned)_i);
    output_of(SEND " 3101");
    cut_power((unsigned)_i);
    ck_assert_str_eq(output_of(DRAIN), output_of("seq 101 3101"));
    ck_assert_str_eq(output_of("zjms-recv --durable d --drain topic:t"), "event\n");
}

TEST(f10_without_syncs_a_power_cut_does_lose_messages)
{
    start_host(NULL);
    output_of(SEND " kept");
    faults_ignore_syncs(faults, true);
    output_of(SEND " lost");
    cut_power(0);
    ck_assert_str_eq(output_of(DRAIN), "kept\n");
}

TEST(f10_a_failed_sync_is_never_a_success)
{
    start_host(NULL);
    output_of(SEND " before");
    faults_fail_syncs(faults, 0, FAULTS_FOREVER);
    /* On a busy machine, the sender may give up before it has sent anything. */
    do
        ck_assert_int_ne(process_wait(process_run(SEND " --timeout 300ms doubtful")), 0);
    while (faults_syncs_to_fail(faults) == FAULTS_FOREVER);

    faults_fail_syncs(faults, 0, 0);
    WAIT_UNTIL(process_wait(process_run(SEND " after")) == 0);
    cut_power(0);
    ck_assert_str_eq(output_of(DRAIN " | grep -v doubtful"), "before\nafter\n");
}

/* Change a byte of the first place where one of the store's files has this text. */
static void damage(const char *file, const char *text)
{
    size_t size;
    const char *path = test_format("%s/store/%s", test_home_path(home), file);
    char *bytes = test_read_file(path, &size);
    char *found = memmem(bytes, size, text, strlen(text));
    ck_assert_msg(found, "%s does not have %s", path, text);
    *found ^= 1;
    test_write_bytes(path, bytes, size);
}

TEST(f11_a_torn_tail_heals)
{
    start_host(NULL);
    output_of(SEND " first && " SEND " second");
    /* The next call after the entry's write is its sync. */
    faults_kill_at(faults, 2);
    process_t *sender = process_start(SEND " --timeout 1h unconfirmed");
    WAIT_UNTIL(!process_is_running(test_dispatcher(home)));
    process_kill(sender);
    if (process_wait(process_run("grep -q unconfirmed %s/store/journal-0", quoted(test_home_path(home)))) == 0)
        damage("journal-0", "unconfirmed");
    start_dispatcher();
    output_of(SEND " third");
    ck_assert_str_eq(output_of(DRAIN " | grep -vx unconfirmed"), "first\nsecond\nthird\n");
    output_of("zjms-admin store check");
}

TEST(f11_damage_is_reported_and_never_delivered_or_deleted_and_the_rest_is_salvaged)
{
    start_host(NULL);
    output_of("for word in first harmed third fourth; do " SEND " $word; done");
    test_dispatcher_stop(home);
    damage("store.db", "harmed");
    start_dispatcher();
    ck_assert_str_eq(output_of("zjms-recv --count 2 queue:q"), "first\nthird\n");
    process_await_errors(test_dispatcher(home), "damaged");
    assert_contains(output_of("zjms-admin queue list --json"), "\"damaged\":1");
    ck_assert_int_ne(process_wait(process_run("zjms-admin store check")), 0);
    test_dispatcher_stop(home);

    output_of("zjms-admin store salvage; zjms-admin store check");
    output_of("grep -q iarmed %s/store/replaced-*/store.db", quoted(test_home_path(home)));
    test_dispatcher_start(home);
    ck_assert_str_eq(output_of(DRAIN), "fourth\n");
}

TEST(a_backup_taken_while_the_dispatcher_runs_brings_the_messages_back)
{
    home = test_home_start(NULL);
    output_of("seq 1 1000 | " SEND " && zjms-admin store backup saved && " DRAIN);
    test_dispatcher_stop(home);
    output_of("zjms-admin store restore saved");
    test_dispatcher_start(home);
    ck_assert_str_eq(output_of(DRAIN), output_of("seq 1 1000"));
}

TEST_EACH(f16_steps_of_the_wall_clock_change_no_lifetime_or_delay, 2)
{
    start_host(NULL);
    output_of(SEND " --ttl 30m lasting && " SEND " --delay 30m later && " SEND " --ttl 1ms brief");
    faults_shift_wall_clock(faults, _i ? HOUR_MS : -HOUR_MS);
    output_of("%s " SEND " --delay 50ms --ttl 10m soon", faults_variables(faults));
    ck_assert_str_eq(output_of("zjms-recv --count 2 queue:q"), "lasting\nsoon\n");
    ck_assert_str_eq(output_of("zjms-recv --idle-timeout 50ms queue:q"), "");
}

TEST(f16_time_passes_while_the_host_is_off)
{
    start_host(NULL);
    output_of(SEND " --ttl 30m stale && " SEND " --ttl 2h fresh && " SEND " --delay 30m due && " SEND
                   " --delay 2h later");
    test_dispatcher_kill(home);
    faults_shift_wall_clock(faults, HOUR_MS);
    cut_power(0);
    ck_assert_str_eq(output_of("zjms-recv --count 2 queue:q | sort"), "due\nfresh\n");
    ck_assert_str_eq(output_of("zjms-recv --idle-timeout 50ms queue:q"), "");
}

TEST_EACH(a_redelivery_delay_follows_the_wall_clock_only_across_a_reboot, 2)
{
    bool reboots = _i;
    start_host("redelivery_delay = 30m");
    output_of(SEND " retried");
    assert_exit(process_run("zjms-recv --idle-timeout 1s --exec false --count 1 queue:q"), 3);
    /* This send is confirmed only once the delay is stored too. */
    output_of(SEND " next");
    test_dispatcher_kill(home);
    faults_shift_wall_clock(faults, HOUR_MS);
    if (reboots)
        cut_power(0);
    else
        start_dispatcher();
    ck_assert_str_eq(output_of("zjms-recv --count 1 queue:q"), reboots ? "retried\n" : "next\n");
}

TEST(f16_a_boot_in_1970_and_the_boot_after_it_lose_no_backlog_and_repeat_no_id)
{
    start_host(NULL);
    output_of(SEND " --print-ids --ttl 1h before >ids");
    for (int boot = 0; boot < 2; boot++) {
        test_dispatcher_kill(home);
        faults_shift_wall_clock(faults, 1000 - clock_wall_ms());
        cut_power(0);
        output_of("%s " SEND " --print-ids --ttl 1h in-1970 >>ids", faults_variables(faults));
    }
    test_dispatcher_kill(home);
    faults_shift_wall_clock(faults, 0);
    cut_power(0);
    ck_assert_str_eq(output_of(DRAIN), "before\nin-1970\nin-1970\n");
    ck_assert_str_eq(output_of("sort -u ids | wc -l"), "3\n");
}
