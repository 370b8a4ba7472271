/* A publish to many stored subscriptions is stored once, and its space comes back with the last of them. */
#include <stdlib.h>

#include "support/jms.h"
#include "support/postgresql.h"

enum { CROWD = 12, COUNT = 4, SIZE = 256 * 1024, ONE_COPY = COUNT * SIZE, SLACK = ONE_COPY / 2 };

static test_home_t *home;
static zjms_session_t *session;
static int64_t empty_size;

/* What a backup holds is what the store holds, without the journal's files and free pages. */
static int64_t stored_size(void)
{
    admin_on(OWNING_SIDE, test_format("store backup %s", quoted(test_path("sized.zjms"))));
    return strtoll(output_of("stat -c %%s sized.zjms && rm sized.zjms"), NULL, 10);
}

/* This leaves out the embedded store's journal and reserve, whose sizes do not depend on the messages. */
static int64_t disk_bytes(void)
{
    if (!test_store_is_postgresql())
        return strtoll(output_of("stat -c %%s %s/store/store.db", quoted(test_home_path(home))), NULL, 10);
    return strtoll(output_of("ZJMS_HOME=%s zjms-admin status --json | jq .disk_bytes", quoted(test_home_path(home))),
                   NULL, 10);
}

/* The last subscription takes only the odd messages, and through a wildcard. */
static zjms_consumer_t *subscribe(zjms_session_t *on, int member)
{
    zjms_consumer_t *consumer;
    bool selects = member == CROWD - 1;
    assert_ok(zjms_consumer_new_shared_durable(on, topic_named(selects ? "news.*" : "news.today"),
                                               test_format("s%d", member), selects ? "n = 1 OR n = 3" : NULL,
                                               &consumer));
    return consumer;
}

/* max_disk is far too small for a copy each. */
static zjms_producer_t *begin(zjms_session_mode_t mode, const char *settings)
{
    home = hosts_configure_home(test_format("max_disk = 8MiB\n%s", settings));
    hosts_start_dispatchers();
    session = open_session_on(RECEIVING_SIDE, mode);
    for (int i = 0; i < CROWD; i++) {
        zjms_consumer_t *consumer = subscribe(session, i);
        zjms_consumer_destroy(&consumer);
    }
    empty_size = stored_size();
    return open_producer(session, topic_named("news.today"));
}

static const char *body_of(int number)
{
    return test_format("%*d", SIZE, number);
}

static void publish(zjms_producer_t *producer)
{
    for (int n = 0; n < COUNT; n++)
        send_marked(producer, body_of(n), "n", zjms_int(n));
}

static void expect_one_copy(void)
{
    int64_t size = stored_size() - empty_size;
    ck_assert_msg(size >= ONE_COPY && size < ONE_COPY + SLACK, "%lld bytes are stored", (long long)size);
}

static void drain(int member)
{
    zjms_session_t *own = open_session_on(RECEIVING_SIDE, ZJMS_INDIVIDUAL_ACKNOWLEDGE);
    zjms_consumer_t *consumer = subscribe(own, member);
    zjms_message_t *messages[COUNT];
    int count = 0;
    for (int n = member == CROWD - 1; n < COUNT; n += member == CROWD - 1 ? 2 : 1) {
        messages[count] = receive(consumer);
        ck_assert(strcmp(text_of(messages[count++]), body_of(n)) == 0);
    }
    while (count > 0)
        assert_ok(zjms_message_acknowledge(messages[--count]));
    expect_nothing(consumer);
    zjms_consumer_destroy(&consumer);
}

static void expect_space_back(void)
{
    WAIT_UNTIL(stored_size() < empty_size + SIZE / 2);
    WAIT_UNTIL(disk_bytes() < empty_size + SIZE / 2);
    admin_on(OWNING_SIDE, "store check");
}

enum { BY_ACKNOWLEDGING, BY_PURGING, BY_UNSUBSCRIBING, REMOVALS };

static void remove_from(int member, int how)
{
    if (how == BY_ACKNOWLEDGING)
        drain(member);
    else if (how == BY_PURGING)
        admin_on(OWNING_SIDE, test_format("subscription purge s%d", member));
    else
        assert_ok(zjms_session_unsubscribe(session, test_format("s%d", member)));
}

TEST_EACH(one_copy_outlasts_crashes_until_the_last_subscription_is_done_with_it, REMOVALS)
{
    publish(begin(ZJMS_AUTO_ACKNOWLEDGE, ""));
    hosts_crash();
    expect_one_copy();
    ck_assert_int_eq(subscription_figure("s1", "bytes") / SIZE, COUNT);

    for (int member = 1; member < CROWD; member++)
        remove_from(member, (member + 1) % REMOVALS);
    hosts_crash();
    expect_one_copy();

    remove_from(0, _i);
    expect_space_back();
}

TEST(a_transaction_s_messages_are_stored_once)
{
    publish(begin(ZJMS_SESSION_TRANSACTED, "max_memory = 8MiB\n"));
    assert_ok(zjms_session_commit(session));
    drain(CROWD - 1);
    drain(0);
    WAIT_UNTIL(subscription_figure("s1", "depth") == COUNT);
    expect_one_copy();
}

TEST(delayed_messages_are_still_stored_once_when_they_have_come_due)
{
    zjms_producer_t *producer = begin(ZJMS_AUTO_ACKNOWLEDGE, "");
    assert_ok(zjms_producer_set_delivery_delay(producer, 100));
    publish(producer);
    for (int member = 1; member < CROWD; member++)
        WAIT_UNTIL(subscription_figure(test_format("s%d", member), "delayed") == 0);
    drain(0);
    expect_one_copy();
    drain(CROWD - 1);
}

TEST(expiry_gives_the_space_back)
{
    zjms_producer_t *producer = begin(ZJMS_AUTO_ACKNOWLEDGE, "");
    assert_ok(zjms_producer_set_time_to_live(producer, 200));
    publish(producer);
    expect_space_back();
}

TEST(dropping_the_oldest_gives_their_space_back)
{
    zjms_producer_t *producer = begin(ZJMS_AUTO_ACKNOWLEDGE, "max_size = 1100KiB\nwhen_full = drop_oldest\n");
    for (int round = 0; round < 3; round++)
        publish(producer);
    WAIT_UNTIL(stored_size() - empty_size < ONE_COPY + 2 * SIZE + SLACK);
    WAIT_UNTIL(subscription_figure("s0", "depth") == COUNT);
    drain(0);
}

TEST(a_dead_letter_outlasts_the_shared_body_that_it_came_from)
{
    publish(begin(ZJMS_INDIVIDUAL_ACKNOWLEDGE, ""));
    zjms_consumer_t *consumer = subscribe(session, 0);
    assert_ok(zjms_message_reject(receive(consumer), "no"));
    zjms_consumer_destroy(&consumer);
    for (int member = 0; member < CROWD; member++)
        remove_from(member, BY_UNSUBSCRIBING);
    hosts_crash();
    ck_assert(strcmp(text_of(receive(open_consumer(session, queue_named("DLQ.news.today"), NULL))), body_of(0)) == 0);
}

TEST(a_restored_backup_still_has_one_copy)
{
    publish(begin(ZJMS_AUTO_ACKNOWLEDGE, ""));
    remove_from(1, BY_UNSUBSCRIBING);
    admin_on(OWNING_SIDE, test_format("store backup %s", quoted(test_path("backup.zjms"))));
    test_dispatcher_stop(home);
    output_of("ZJMS_HOME=%s zjms-admin store restore backup.zjms", quoted(test_home_path(home)));
    test_dispatcher_start(home);
    expect_one_copy();
    ck_assert_int_ge(disk_bytes(), ONE_COPY);
    drain(0);
    for (int member = 2; member < CROWD; member++)
        remove_from(member, member < CROWD - 1 ? BY_UNSUBSCRIBING : BY_ACKNOWLEDGING);
    expect_space_back();
}
