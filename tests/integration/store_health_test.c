/* A store that is removed under its dispatcher, pinned by a backup, or on a file system that copies on write. */
#include <sqlite3.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/numbers.h"
#include "support/child.h"
#include "support/jms.h"

#define HEALTHY "zjms-admin metrics | sed -n 's/^zjms_dispatcher_store_healthy //p'"

static const char *refusal_of(const char *command)
{
    return process_errors(assert_exit(process_run("%s", command), 1));
}

static const char *const REMOVALS[] = {
    "rm -r home/store",
    "mv home/store moved",
    "rm home/store/store.db",
    "rm home/store/journal-0 home/store/journal-1",
    "cp -a home/store copy && rm -r home/store && mv copy home/store",
};

TEST_EACH(a_store_that_is_removed_confirms_nothing_more_and_is_rescued, COUNT_OF(REMOVALS))
{
    test_home_t *home = test_home_start(NULL);
    output_of("zjms-send queue:q confirmed");
    output_of("%s", REMOVALS[_i]);
    ck_assert_str_eq(output_of(HEALTHY), "0\n");
    assert_contains(output_of("zjms-admin status"), "was removed or replaced");
    assert_contains(refusal_of("zjms-send queue:q --timeout 1h unconfirmed"), "was removed or replaced");
    process_await_errors(test_dispatcher(home), "all that they held is saved in");

    test_dispatcher_kill(home);
    output_of("zjms-admin store restore home/store-rescued-*");
    test_dispatcher_start(home);
    ck_assert_str_eq(output_of("zjms-recv --drain queue:q"), "confirmed\n");
}

TEST_EACH(consumers_drain_a_store_that_is_removed, COUNT_OF(REMOVALS))
{
    test_home_t *home = test_home_start(NULL);
    output_of("zjms-send queue:a 1 2 && zjms-send queue:b kept");
    output_of("%s", REMOVALS[_i]);
    refusal_of("zjms-send queue:a 3");
    ck_assert_str_eq(output_of("zjms-recv --drain queue:a"), "1\n2\n");

    test_dispatcher_stop(home);
    output_of("zjms-admin store restore home/store-rescued-*");
    test_dispatcher_start(home);
    ck_assert_str_eq(output_of("zjms-recv --drain queue:a && zjms-recv --drain queue:b"), "kept\n");
}

static const char *const REGISTRY_REMOVALS[] = {
    "rm -r home/registry",
    "mv home/registry moved",
    "rm -r home/registry/subscriptions home/registry/names",
    "rm home/registry/subscriptions/* home/registry/names/*",
};

TEST_EACH(a_registry_that_is_removed_loses_no_publish_and_is_written_again, COUNT_OF(REGISTRY_REMOVALS))
{
    test_home_t *home = test_home_start(NULL);
    output_of("zjms-recv topic:t --durable d --subscribe-only && zjms-admin bind T topic:t");
    for (int round = 0; round < 2; round++) {
        /* Or it could write a file again while rm is at work, which would fail. */
        process_pause(test_dispatcher(home));
        output_of("rm -rf moved && %s", REGISTRY_REMOVALS[_i]);
        process_resume(test_dispatcher(home));
        output_of("zjms-send topic:t x");
        WAIT_UNTIL(process_wait(process_run("zjms-admin lookup T && ls home/registry/subscriptions/*")) == 0);
    }
    ck_assert_str_eq(output_of("zjms-recv topic:t --durable d --drain"), "x\nx\n");
}

/* Without its lock, a new program may also conclude that no dispatcher runs. */
TEST(a_dispatcher_that_has_lost_its_locks_confirms_nothing_more)
{
    test_home_t *home = test_home_start(NULL);
    zjms_context_t *context;
    assert_ok(zjms_context_new(NULL, ZJMS_AUTO_ACKNOWLEDGE, &context));
    assert_ok(zjms_context_send_text(OWN(context), "queue:q", "kept"));
    output_of("rm home/locks");
    WAIT_UNTIL(zjms_context_send_text(context, "queue:q", "x") != ZJMS_OK);
    assert_contains(zjms_error_detail(), "restart the dispatcher");
    process_await_errors(test_dispatcher(home), "locks was removed or replaced");
}

TEST(a_dispatcher_that_has_lost_its_generations_confirms_nothing_more)
{
    test_home_start(NULL);
    output_of("zjms-send queue:q kept && rm home/generations");
    assert_contains(refusal_of("zjms-send queue:q x"), "restart the dispatcher");
    assert_contains(refusal_of("zjms-recv topic:t --durable d --subscribe-only"), "restart the dispatcher");
    ck_assert_str_eq(output_of("zjms-recv --drain queue:q"), "kept\n");
}

TEST(a_max_disk_that_holds_no_message_is_refused)
{
    test_home_new("max_disk = 1KiB");
    process_t *check = process_run("zjms-dispatcher --check");
    ck_assert_int_ne(process_wait(check), 0);
    assert_contains(process_errors(check), "the least is 256KiB");
}

TEST(a_dispatcher_does_not_start_empty_in_a_home_that_has_lost_its_store)
{
    test_home_t *home = test_home_start(NULL);
    test_dispatcher_stop(home);
    output_of("zjms-dispatcher --check && rm -r home/store");
    assert_contains(process_errors(assert_exit(process_run("zjms-dispatcher --check"), 1)), "is missing; put it back");
    assert_contains(process_errors(assert_exit(process_run("zjms-dispatcher"), 1)), "is missing; put it back");
    output_of("rm home/host.id && zjms-dispatcher --check");
    test_dispatcher_start(home);
}

TEST(a_check_refuses_a_store_from_a_newer_zjms_as_the_start_does)
{
    test_dispatcher_stop(test_home_start(NULL));
    output_of("printf c | dd of=home/store/store.db bs=1 seek=63 conv=notrunc 2>&1");
    assert_contains(output_of("! zjms-dispatcher --check 2>&1"), "use the newer zjms");
    assert_contains(output_of("! zjms-dispatcher 2>&1"), "use the newer zjms");
}

static zjms_err_t send_sized(zjms_context_t *context, int size)
{
    return zjms_context_send_text(context, "queue:q", test_format("%*s", size, ""));
}

static zjms_context_t *open_context(void)
{
    zjms_context_t *context;
    assert_ok(zjms_context_new(NULL, ZJMS_AUTO_ACKNOWLEDGE, &context));
    return OWN(context);
}

static long number_from(const char *command)
{
    return strtol(output_of("%s", command), NULL, 10);
}

TEST(max_disk_holds_and_the_size_is_true_while_a_backup_reads)
{
    test_home_start("max_disk = 16MiB\nwhen_full = refuse");
    zjms_context_t *context = open_context();
    sqlite3 *reader;
    ck_assert_int_eq(sqlite3_open_v2("home/store/store.db", &reader, SQLITE_OPEN_READONLY, NULL), SQLITE_OK);
    ck_assert_int_eq(sqlite3_exec(reader, "BEGIN; SELECT * FROM sqlite_master", NULL, NULL, NULL), SQLITE_OK);
    zjms_err_t err = ZJMS_OK;
    for (int sent = 1; sent <= 400 && (err = send_sized(context, 100000)) == ZJMS_OK; sent++)
        if (sent % 30 == 0)
            output_of("zjms-recv --drain queue:q >/dev/null");
    assert_err(err, ZJMS_EFULL);
    output_of("zjms-recv --drain queue:q >/dev/null");
    const char *on_disk = "du -sb home/store";
    ck_assert_int_le(number_from(on_disk), 16 * MIB);
    WAIT_UNTIL(labs(number_from("zjms-admin status --json | jq .disk_bytes") - number_from(on_disk)) < 256 * 1024);

    sqlite3_close(reader);
    WAIT_UNTIL(number_from(on_disk) < 4 * 1024 * 1024);
    WAIT_UNTIL(send_sized(context, 100000) == ZJMS_OK);
}

TEST(a_store_that_refuses_messages_as_full_is_not_healthy)
{
    test_home_start("max_disk = 8MiB\nwhen_full = refuse");
    zjms_context_t *context = open_context();
    for (int sent = 0; send_sized(context, 500000) == ZJMS_OK; sent++)
        ck_assert_int_lt(sent, 20);
    WAIT_UNTIL(send_sized(context, 500000) == ZJMS_EFULL && number_from(HEALTHY) == 0);
    output_of("zjms-admin queue purge q");
    WAIT_UNTIL(number_from(HEALTHY) == 1);
}

TEST(a_burst_is_not_refused_for_the_space_that_its_own_writes_take_meanwhile)
{
    test_home_start("max_disk = 20MiB\nwhen_full = refuse");
    output_of("for i in $(seq 150); do printf '%%100000s\\n' x; done >lines && zjms-send queue:q <lines");
    assert_contains(process_errors(process_run("zjms-send queue:q <lines")), "max_disk");
}

/* Runs in a mount namespace of its own, with a small btrfs as its home. */
CHILD(host_on_btrfs)
{
    test_home_t *home = test_home_new(NULL);
    output_of("mount -o loop %s home", quoted(argument));
    test_dispatcher_start(home);
    zjms_context_t *context = open_context();
    zjms_consumer_t *queued, *live;
    assert_ok(zjms_context_new_consumer(context, "queue:q", NULL, &queued));
    assert_ok(zjms_context_new_consumer(context, "topic:t", NULL, &live));
    output_of("zjms-send queue:q one two");
    assert_ok(zjms_context_send_text(context, "topic:t", "three"));
    output_of("sync -f home; for size in 1M 4k 4k; do dd if=/dev/zero bs=$size >>home/filler; sync -f home; done");

    ck_assert_str_eq(output_of("lsattr home/generations home/store/*-shm home/ledgers/* | grep -v '^[^ ]*C' || true"),
                     "");
    expect_words(OWN(queued), "one two");
    expect_words(OWN(live), "three");
    ck_assert(process_is_running(test_dispatcher(home)));
    output_of("rm home/filler && sync -f home");
    WAIT_UNTIL(zjms_context_send_text(context, "queue:q", "four") == ZJMS_OK);
    expect_words(queued, "four");
}

TEST(a_full_btrfs_kills_nobody)
{
    /* Older kernels want new space even for a page that they could overwrite. */
    if (process_wait(process_run("(uname -r; echo 6.17) | sort -V | head -n 1 | grep -qx 6.17 && mkdir probe && "
                                 "truncate -s 128M image && mkfs.btrfs -q image && "
                                 "unshare -m mount -o loop image probe")) != 0)
        test_skip("this needs root, loop devices, mkfs.btrfs and Linux 6.17");
    assert_exit(process_run("unshare -m bash -c %s", quoted(child_command(host_on_btrfs, test_path("image")))), 0);
}
