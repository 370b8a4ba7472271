/* zjms-admin's commands for queues, topics, subscriptions, names and keys. */
#include <sys/stat.h>

#include <zjms.h>

#include "support/home.h"

static const char *column(const char *listing, const char *name, const char *key)
{
    return output_of("zjms-admin %s --json | python3 -c 'import json, sys\n"
                     "print(*(row[sys.argv[2]] for row in map(json.loads, sys.stdin) if row[\"name\"] == sys.argv[1]),"
                     " end=\"\")' %s %s",
                     listing, quoted(name), key);
}

static const char *refusal(int status, const char *arguments)
{
    process_t *admin = assert_exit(process_run("zjms-admin %s", arguments), status);
    ck_assert_str_eq(process_output(admin), "");
    return process_errors(admin);
}

static process_t *start_subscriber(const char *name, const char *arguments)
{
    struct stat ready;
    process_t *subscriber = process_start("zjms-recv %s --ready-file %s", arguments, name);
    WAIT_UNTIL(stat(name, &ready) == 0);
    return subscriber;
}

static const struct {
    const char *arguments;
    const char *complaint;
} MISTAKES[] = {
    {"", "a command is missing"},
    {"stauts", "did you mean status?"},
    {"queue", "queue needs one of list, create"},
    {"queue drop jobs", "there is no 'queue drop'"},
    {"queue move jobs", "TO is missing"},
    {"queue purge a b", "'b' is one operand too many"},
    {"queue list --owner x", "--owner does not go with: queue list"},
    {"queue purge topic:news", "topic:news is not a queue"},
    {"topic create queue:jobs", "queue:jobs is not a topic"},
    {"subscription delete $'\\xff'", "NAME is not UTF-8"},
    {"queue create a --owner $'\\xff'", "--owner is not UTF-8"},
    {"top --interval 0", "--interval needs a duration above 0"},
    {"metrics --json", "--json does not go with: metrics"},
};

TEST_EACH(a_mistake_is_explained_without_a_dispatcher, COUNT_OF(MISTAKES))
{
    assert_contains(refusal(2, MISTAKES[_i].arguments), MISTAKES[_i].complaint);
}

TEST(status_with_no_dispatcher_says_how_to_start_one)
{
    test_home_new("connect_timeout = 50ms\n");
    assert_contains(refusal(4, "status"), "zjms-dispatcher");
}

static const char *const WAITERS[] = {"status", "queue create q", "queue list", "bind Orders queue:q"};

TEST_EACH(a_command_waits_for_a_dispatcher_to_start, COUNT_OF(WAITERS))
{
    process_t *terminal =
        process_start("ZJMS_CONNECT_TIMEOUT=forever script -qec 'zjms-admin %s' /dev/null", WAITERS[_i]);
    process_await_output(terminal, "waiting for a dispatcher");

    test_home_start(NULL);

    assert_exit(terminal, 0);
}

TEST(status_names_the_host_and_its_process)
{
    test_home_t *home = test_home_start("host = alpha\n");
    assert_contains(output_of("zjms-admin status | tr -s ' '"), "host alpha\n");
    const char *json = output_of("zjms-admin --json status");
    assert_contains(json, test_format("\"pid\":%d,", (int)process_pid(test_dispatcher(home))));
    assert_contains(json, "\"peers\":[]");
}

TEST(a_queue_is_created_listed_purged_and_deleted)
{
    test_home_start("host = alpha\nauto_create = false\n");
    ck_assert_str_eq(output_of("zjms-admin queue list"), "");
    output_of("zjms-admin queue create jobs && zjms-send queue:jobs a b c");
    ck_assert_str_eq(column("queue list", "jobs", "depth"), "3");
    ck_assert_str_eq(column("queue list", "jobs", "owner"), "alpha");
    ck_assert_str_eq(output_of("zjms-admin queue list | awk '{ print $1, $2, $3, $4 }'"),
                     "NAME OWNER DEPTH IN_FLIGHT\njobs alpha 3 0\n");
    ck_assert_str_eq(output_of("zjms-admin queue purge queue://jobs"), "3 messages purged\n");
    ck_assert_str_eq(column("queue list", "jobs", "depth"), "0");
    output_of("zjms-admin queue delete queue:jobs");
    ck_assert_str_eq(output_of("zjms-admin queue list --json"), "");
    assert_contains(refusal(2, "queue purge jobs"), "jobs");
}

TEST(running_totals_are_shown_only_when_wide)
{
    test_home_start(NULL);
    output_of("zjms-send queue:jobs a");
    ck_assert_ptr_null(strstr(output_of("zjms-admin queue list"), "ENQUEUED"));
    assert_contains(output_of("zjms-admin queue list --wide"), "ENQUEUED");
}

TEST(wide_characters_keep_a_table_aligned)
{
    test_home_start("host = h\n");
    output_of("zjms-admin queue create 注文 && zjms-admin queue create orders");
    const char *table = output_of("zjms-admin queue list");
    assert_contains(table, "\norders  h ");
    assert_contains(table, "\n注文    h ");
}

TEST(moved_messages_keep_their_order)
{
    test_home_start(NULL);
    output_of("zjms-send queue:old a b c && zjms-admin queue create new");
    ck_assert_str_eq(output_of("zjms-admin queue move old new --json"), "{\"count\":3}\n");
    ck_assert_str_eq(output_of("zjms-recv queue:new --drain"), "a\nb\nc\n");
    ck_assert_str_eq(column("queue list", "old", "depth"), "0");
}

TEST(requeue_brings_a_dead_letter_back)
{
    test_home_start("max_deliveries = 1\n");
    output_of("zjms-send queue:jobs poison && zjms-recv queue:jobs --drain --exec false --retry-delay 0");
    ck_assert_str_eq(column("queue list", "DLQ.jobs", "depth"), "1");
    ck_assert_str_eq(output_of("zjms-admin queue requeue jobs"), "1 message moved\n");
    assert_contains(output_of("zjms-recv queue:jobs --count 1 --json"), "\"delivery_count\":1");
}

TEST(a_stored_subscription_is_listed_and_deleted_by_its_client_id)
{
    test_home_start(NULL);
    output_of("zjms-recv topic:news --durable reader --client-id desk --subscribe-only && zjms-send topic:news a b");
    ck_assert_str_eq(column("subscription list", "reader", "depth"), "2");
    ck_assert_str_eq(column("topic list", "news", "subscriptions"), "1");
    assert_contains(refusal(2, "subscription delete reader --client-id other"), "no such");
    output_of("zjms-admin subscription delete reader --client-id desk");
    ck_assert_str_eq(output_of("zjms-admin subscription list --json"), "");
}

TEST(a_declared_topic_is_listed_while_the_dispatcher_is_down)
{
    test_home_t *home = test_home_start(NULL);
    output_of("zjms-admin topic create news && zjms-admin topic create topic:old && zjms-admin topic delete old");
    test_dispatcher_stop(home);
    ck_assert_str_eq(column("topic list", "news", "declared"), "True");
    ck_assert_str_eq(column("topic list", "old", "declared"), "");
}

TEST(live_subscribers_are_listed_with_no_dispatcher_until_they_die)
{
    process_t *first = start_subscriber("first", "'topic:prices.*'");
    start_subscriber("second", "'topic:prices.*' --selector 'qty > 1'");
    output_of("zjms-send topic:prices.tin a b c");
    process_await_output(first, "c\n");
    ck_assert_str_eq(column("topic list", "prices.*", "subscribers"), "2");
    ck_assert_str_eq(column("topic list", "prices.*", "received"), "3");
    assert_contains(output_of("zjms-admin topic subscribers --json"), test_format("\"pid\":%d,", process_pid(first)));
    process_kill(first);
    ck_assert_str_eq(column("topic list", "prices.*", "subscribers"), "1");
}

TEST(a_slow_subscribers_gap_is_listed)
{
    enum { PUBLISHED = 20000 };
    test_home_new("stall_timeout = 200ms\n");
    process_t *subscriber = start_subscriber("ready", "topic:ticks --on-slow drop --raw >/dev/null");
    process_pause(subscriber);
    process_t *publisher =
        process_start("head -n %d < <(yes \"$(printf %%02000d 0)\") | zjms-send topic:ticks", PUBLISHED);
    process_wait(publisher);
    process_resume(subscriber);
    WAIT_UNTIL(strcmp(column("topic list", "ticks", "gaps"), "0") != 0);
}

TEST(a_selector_cannot_drive_the_terminal_or_break_a_row)
{
    start_subscriber("ready", "topic:news --selector $'a = \\'\\e[2J\\'\\nOR b = 1'");
    assert_contains(output_of("zjms-admin topic subscribers"), "a = '?[2J' OR b = 1\n");
    assert_contains(output_of("zjms-admin topic subscribers --json"), "\\u001B[2J'\\nOR");
}

TEST(a_name_is_bound_replaced_looked_up_and_unbound)
{
    test_home_start(NULL);
    output_of("zjms-admin bind jms/Orders queue:orders");
    assert_contains(refusal(2, "bind jms/Orders queue:other"), "--replace");
    ck_assert_str_eq(output_of("zjms-admin lookup jms/Orders"), "queue:orders\n");
    output_of("zjms-admin bind jms/Orders topic://orders --replace");
    ck_assert_str_eq(
        output_of("zjms-admin names jms/ --json"),
        "{\"name\":\"jms/Orders\",\"kind\":\"destination\",\"target\":\"topic:orders\",\"source\":\"group\"}\n");
    assert_contains(refusal(2, "lookup jms/Order"), "jms/Orders");
    output_of("zjms-admin unbind jms/Orders");
    refusal(2, "lookup jms/Orders");
}

TEST(a_factory_is_created_listed_and_deleted)
{
    test_home_start(NULL);
    test_write_file("billing.conf", "client_id = billing\n");
    output_of("zjms-admin factory create Billing billing.conf && zjms-admin bind Orders queue:orders");
    ck_assert_str_eq(column("factory list", "Billing", "target"), test_path("billing.conf"));
    ck_assert_str_eq(column("factory list", "ConnectionFactory", "source"), "built-in");
    ck_assert_str_eq(column("factory list", "Orders", "kind"), "");
    assert_contains(output_of("zjms-admin lookup Billing"), "billing.conf");
    refusal(2, "factory delete Orders");
    output_of("zjms-admin factory delete Billing");
    refusal(2, "lookup Billing");
}

TEST(keygen_writes_a_private_key_and_never_overwrites_one)
{
    output_of("umask 0 && zjms-admin keygen first.key && zjms-admin keygen second.key");
    ck_assert_str_eq(output_of("stat -c %%a first.key"), "600\n");
    const char *key = test_read_file("first.key", NULL);
    assert_contains(key, "secret-key = \"");
    ck_assert_str_ne(output_of("grep secret-key first.key"), output_of("grep secret-key second.key"));
    assert_contains(refusal(2, "keygen first.key"), "first.key exists");
    ck_assert_str_eq(test_read_file("first.key", NULL), key);
}

TEST(keygen_leaves_no_file_when_it_cannot_write)
{
    process_t *keygen = process_run("(trap '' XFSZ; ulimit -f 0; zjms-admin keygen group.key) 2>&1 | cat");
    ck_assert_int_ne(process_wait(keygen), 0);
    assert_contains(process_output(keygen), "cannot write group.key");
    output_of("test ! -e group.key");
}

TEST(a_backup_of_a_running_store_is_restored)
{
    test_home_t *home = test_home_start(NULL);
    output_of("zjms-send queue:jobs a b");
    assert_contains(output_of("zjms-admin store backup saved --json"), "\"messages\":2,");
    output_of("zjms-send queue:jobs c");
    assert_contains(output_of("zjms-admin store check | tr -s ' '"), "\nmessages 3\n");
    assert_contains(refusal(1, "store restore saved"), "dispatcher");
    test_dispatcher_stop(home);
    assert_contains(output_of("zjms-admin store restore saved"), "old_store");
    test_dispatcher_start(home);
    ck_assert_str_eq(output_of("zjms-recv queue:jobs --drain"), "a\nb\n");
}

TEST(check_finds_damage_and_salvage_keeps_the_rest)
{
    test_home_t *home = test_home_start(NULL);
    output_of("zjms-send queue:sound intact && zjms-send queue:hurt BODY-TO-DAMAGE");
    test_dispatcher_stop(home);
    output_of("grep -rla BODY-TO-DAMAGE $ZJMS_HOME/store | LC_ALL=C xargs sed -i s/BODY-TO-DAMAGE/BODY-TO-DAMAGX/g");
    process_t *check = assert_exit(process_run("zjms-admin store check --json"), 1);
    assert_contains(process_output(check), "\"damaged_messages\":1,");
    output_of("zjms-admin store salvage && zjms-admin store check");
    test_dispatcher_start(home);
    ck_assert_str_eq(output_of("zjms-recv queue:sound --drain"), "intact\n");
}

static void prepare_branch(const char *global_id, const char *text)
{
    zjms_context_t *jms;
    zjms_xid_t *xid;
    zjms_xa_t *xa;
    bool is_finished;
    assert_ok(zjms_context_new_xa(NULL, &jms));
    assert_ok(zjms_session_get_xa(zjms_context_session(jms), &xa));
    assert_ok(zjms_xid_new(7, global_id, strlen(global_id), "b", 1, &xid));
    assert_ok(zjms_xa_start(xa, xid, ZJMS_XA_NO_FLAGS));
    assert_ok(zjms_context_send_text(jms, "queue:jobs", text));
    assert_ok(zjms_xa_end(xa, xid, ZJMS_XA_SUCCESS));
    assert_ok(zjms_xa_prepare(xa, xid, &is_finished));
    zjms_xid_destroy(&xid);
    zjms_context_destroy(&jms);
}

TEST(prepared_branches_are_listed_and_completed_by_hand)
{
    test_home_start(NULL);
    prepare_branch("A", "committed");
    prepare_branch("B", "rolled back");
    ck_assert_str_eq(output_of("zjms-admin xa list | awk 'NR > 1 { print $1, $2 }'"),
                     "7:41:62 prepared\n7:42:62 prepared\n");
    output_of("zjms-admin xa commit 7:41:62 && zjms-admin xa rollback 7:42:62");
    ck_assert_str_eq(output_of("zjms-recv queue:jobs --drain"), "committed\n");
    refusal(2, "xa commit 7:43:62");
}

TEST(why_says_that_a_queue_has_no_consumer_by_any_of_its_names)
{
    test_home_start(NULL);
    output_of("zjms-send queue:jobs a && zjms-admin bind Jobs queue:jobs");
    assert_contains(output_of("zjms-admin why queue:jobs"), "no consumer");
    assert_contains(output_of("zjms-admin why jobs"), "no consumer");
    assert_contains(output_of("zjms-admin why Jobs --json"), "\"destination\":\"queue:jobs\"");
    assert_contains(refusal(2, "why jbos"), "there is no queue:jbos");
}

TEST(why_finds_a_delayed_message_by_its_id)
{
    test_home_start(NULL);
    output_of("zjms-send queue:jobs first");
    assert_contains(output_of("zjms-admin why jobs \"$(zjms-send queue:jobs later --delay 1h --print-ids)\""),
                    "delayed");
}

TEST(why_names_the_process_that_holds_a_message)
{
    test_home_start(NULL);
    output_of("zjms-send queue:jobs a");
    process_t *worker = process_start("zjms-recv queue:jobs --exec 'echo working >&2; sleep 1000'");
    process_await_errors(worker, "working");
    assert_contains(output_of("zjms-admin why jobs"), test_format("process %d", (int)process_pid(worker)));
}

TEST(why_says_that_a_selector_rejects_a_string)
{
    test_home_start(NULL);
    output_of("zjms-send queue:jobs a -H qty=12");
    start_subscriber("ready", "queue:jobs --selector 'qty > 10'");
    const char *answer = output_of("zjms-admin why jobs");
    assert_contains(answer, "qty");
    assert_contains(answer, "string");
}

TEST(why_explains_a_live_topic_with_no_dispatcher)
{
    assert_contains(output_of("zjms-admin why topic:prices.tin"), "nobody subscribes");
    process_t *subscriber = start_subscriber("ready", "'topic:prices.>' --selector 'qty > 1'");
    const char *answer = output_of("zjms-admin why topic:prices.tin");
    assert_contains(answer, test_format("process %d", (int)process_pid(subscriber)));
    assert_contains(answer, "qty > 1");
    assert_contains(output_of("zjms-admin why topic:news"), "nobody subscribes");
}
