/* The rules of JMS on distributed transactions. */
#include <stdio.h>
#include <string.h>

#include "integration/rules/arrival.h"
#include "support/calls.h"
#include "support/child.h"

typedef struct {
    zjms_connection_t *connection;
    zjms_session_t *session;
    zjms_xa_t *xa;
} resource_t;

static resource_t open_resource_on(zjms_connection_t *connection)
{
    hosts_start_dispatchers();
    resource_t resource = {.connection = connection};
    assert_ok(zjms_session_new_xa(connection, &resource.session));
    assert_ok(zjms_session_get_xa(OWN(resource.session), &resource.xa));
    assert_ok(zjms_connection_start(connection));
    return resource;
}

static resource_t open_resource(void)
{
    return open_resource_on(open_connection(RECEIVING_SIDE, NULL));
}

/* The qualifier is not text, as a manager's seldom is. */
static const zjms_xid_t *xid(const char *name)
{
    zjms_xid_t *made;
    assert_ok(zjms_xid_new(7, name, strlen(name), "\0\xff", 2, &made));
    return OWN(made);
}

static void start(resource_t resource, const char *name)
{
    assert_ok(zjms_xa_start(resource.xa, xid(name), ZJMS_XA_NO_FLAGS));
}

static void end(resource_t resource, const char *name)
{
    assert_ok(zjms_xa_end(resource.xa, xid(name), ZJMS_XA_SUCCESS));
}

static void prepare(resource_t resource, const char *name)
{
    bool read_only = true;
    assert_ok(zjms_xa_prepare(resource.xa, xid(name), &read_only));
    ck_assert(!read_only);
}

static const zjms_destination_t *out_queue(void)
{
    return queue_named("out");
}

/* A branch that sends its own name to the queue "out", and has ended. */
static void send_in_branch(resource_t resource, const char *name)
{
    start(resource, name);
    send_words(open_producer(resource.session, out_queue()), name);
    end(resource, name);
}

static bool is_listed(resource_t resource, const char *name)
{
    const zjms_xid_t *const *xids;
    size_t count;
    assert_ok(zjms_xa_recover(resource.xa, &xids, &count));
    for (size_t i = 0; i < count; i++)
        if (zjms_xid_equals(xids[i], xid(name)))
            return true;
    return false;
}

/* XA-1 */
TEST_EACH(the_work_of_an_xa_session_belongs_to_the_branch_that_it_is_in, 2 * ALL_ROUTES)
{
    route_t route = _i / 2;
    bool commits = _i % 2;
    resource_t resource = open_resource_on(route_connection(route));
    zjms_consumer_t *consumer = route_consumer(route, resource.session, NULL);
    zjms_producer_t *producer = open_producer(resource.session, route_destination(route));
    send_words(producer, "outside in");
    expect_words(consumer, "outside");

    start(resource, "x");
    expect_words(consumer, "in");
    send_words(producer, "out");
    end(resource, "x");
    prepare(resource, "x");
    expect_no_more(producer, consumer);
    assert_ok(commits ? zjms_xa_commit(resource.xa, xid("x"), false) : zjms_xa_rollback(resource.xa, xid("x")));

    expect_words(consumer, commits ? "out" : "in:2");
    expect_no_more(producer, consumer);
    if (route < LASTING_ROUTES)
        expect_nothing(reopen_receiver(route, (test_receiver_t){.connection = resource.connection}).consumer);
}

/* XA-2 */
TEST(an_xa_session_is_transacted_but_cannot_end_its_own_transactions)
{
    resource_t resource = open_resource();
    zjms_session_mode_t mode;
    assert_ok(zjms_session_get_mode(resource.session, &mode));
    ck_assert_int_eq(mode, ZJMS_SESSION_TRANSACTED);
    assert_err(zjms_session_commit(resource.session), ZJMS_ETXINPROGRESS);
    start(resource, "x");
    assert_err(zjms_session_commit(resource.session), ZJMS_ETXINPROGRESS);
    assert_err(zjms_session_rollback(resource.session), ZJMS_ETXINPROGRESS);

    zjms_context_t *context;
    zjms_xa_t *xa;
    assert_ok(zjms_context_new_xa(factory_of(RECEIVING_SIDE), &context));
    assert_err(zjms_context_commit(OWN(context)), ZJMS_ETXINPROGRESS);
    assert_ok(zjms_session_get_xa(zjms_context_session(context), &xa));
    ck_assert(zjms_xa_is_same_manager(xa, resource.xa));
    assert_err(zjms_session_get_xa(open_session(resource.connection, ZJMS_SESSION_TRANSACTED), &xa), ZJMS_ESTATE);
}

/* XA-3 */
TEST(branches_can_be_interleaved_suspended_and_joined)
{
    resource_t resource = open_resource(), partner = open_resource();
    zjms_producer_t *producer = open_producer(resource.session, out_queue());
    start(resource, "x");
    send_words(producer, "x1");
    assert_ok(zjms_xa_end(resource.xa, xid("x"), ZJMS_XA_SUSPEND));
    send_in_branch(resource, "y");
    send_in_branch(resource, "z");
    assert_ok(zjms_xa_start(resource.xa, xid("x"), ZJMS_XA_RESUME));
    send_words(producer, "x2");
    assert_ok(zjms_xa_commit(resource.xa, xid("z"), true));
    end(resource, "x");
    assert_ok(zjms_xa_start(partner.xa, xid("x"), ZJMS_XA_JOIN));
    send_words(open_producer(partner.session, out_queue()), "x3");
    end(partner, "x");

    prepare(resource, "y");
    prepare(partner, "x");
    assert_ok(zjms_xa_rollback(partner.xa, xid("y")));
    ck_assert_str_eq(browse_words(out_queue(), NULL), "z");
    assert_ok(zjms_xa_commit(resource.xa, xid("x"), false));
    ck_assert_str_eq(browse_words(out_queue(), NULL), "z x1 x2 x3");
}

/* XA-3 */
TEST_EACH(interleaved_branches_each_keep_the_messages_that_they_received, ALL_ROUTES)
{
    resource_t resource = open_resource_on(route_connection(_i));
    zjms_consumer_t *consumer = route_consumer(_i, resource.session, NULL);
    zjms_producer_t *producer = open_sender(_i, ZJMS_AUTO_ACKNOWLEDGE).producer;
    send_words(producer, "a b c");
    for (const char *name = "abc"; *name; name++) {
        start(resource, name);
        expect_words(consumer, test_format("%c", *name));
        end(resource, name);
    }
    assert_ok(zjms_xa_commit(resource.xa, xid("c"), true));
    assert_ok(zjms_xa_rollback(resource.xa, xid("bc")));
    assert_ok(zjms_xa_commit(resource.xa, xid("abc"), true));
    expect_words(consumer, "b:2");
    expect_no_more(producer, consumer);
}

/* XA-3 */
TEST(steps_out_of_order_are_refused_and_do_no_harm)
{
    resource_t resource = open_resource(), other = open_resource();
    zjms_xa_t *xa = resource.xa;
    const zjms_xid_t *x = xid("x");
    assert_err(zjms_xa_start(xa, x, ZJMS_XA_JOIN), ZJMS_ENOTFOUND);
    assert_err(zjms_xa_start(xa, x, ZJMS_XA_FAIL), ZJMS_EINVAL);
    assert_err(zjms_xa_prepare(xa, x, NULL), ZJMS_ENOTFOUND);
    assert_err(zjms_xa_commit(xa, x, true), ZJMS_ENOTFOUND);
    assert_err(zjms_xa_rollback(xa, x), ZJMS_ENOTFOUND);
    assert_err(zjms_xa_forget(xa, x), ZJMS_ENOTFOUND);
    start(resource, "x");
    send_words(open_producer(resource.session, out_queue()), "a");
    assert_err(zjms_xa_start(other.xa, x, ZJMS_XA_NO_FLAGS), ZJMS_EEXISTS);
    assert_err(zjms_xa_start(xa, xid("y"), ZJMS_XA_NO_FLAGS), ZJMS_ESTATE);
    assert_err(zjms_xa_end(other.xa, x, ZJMS_XA_SUCCESS), ZJMS_ESTATE);
    assert_err(zjms_xa_prepare(other.xa, x, NULL), ZJMS_ESTATE);
    end(resource, "x");
    assert_err(zjms_xa_commit(xa, x, false), ZJMS_ESTATE);
    prepare(resource, "x");
    assert_err(zjms_xa_start(xa, x, ZJMS_XA_JOIN), ZJMS_ESTATE);
    assert_err(zjms_xa_commit(xa, x, true), ZJMS_ESTATE);
    ck_assert_int_ne(zjms_xa_forget(xa, x), ZJMS_OK);

    assert_ok(zjms_xa_commit(xa, x, false));

    assert_err(zjms_xa_commit(xa, x, false), ZJMS_ENOTFOUND);
    ck_assert_str_eq(browse_words(out_queue(), NULL), "a");
}

/* XA-3 */
TEST(a_branch_that_failed_can_only_roll_back_and_one_with_no_work_is_read_only)
{
    resource_t resource = open_resource();
    start(resource, "failed");
    send_words(open_producer(resource.session, out_queue()), "a");
    assert_ok(zjms_xa_end(resource.xa, xid("failed"), ZJMS_XA_FAIL));
    assert_err(zjms_xa_prepare(resource.xa, xid("failed"), NULL), ZJMS_EROLLEDBACK);
    ck_assert_str_eq(browse_words(out_queue(), NULL), "");

    bool read_only = false;
    start(resource, "empty");
    end(resource, "empty");
    assert_ok(zjms_xa_prepare(resource.xa, xid("empty"), &read_only));
    ck_assert(read_only && !is_listed(resource, "empty"));
}

/* XA-3 */
TEST(a_branch_that_is_not_prepared_in_time_is_rolled_back)
{
    resource_t resource = open_resource();
    send_words(open_sender(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE).producer, "a");
    zjms_consumer_t *consumer = route_consumer(ROUTE_QUEUE, resource.session, NULL);
    assert_ok(zjms_xa_set_timeout(resource.xa, 500));
    start(resource, "x");
    expect_words(consumer, "a");
    zjms_err_t ended = zjms_xa_end(resource.xa, xid("x"), ZJMS_XA_SUCCESS);
    ck_assert(ended == ZJMS_OK || ended == ZJMS_EROLLEDBACK);

    expect_words(consumer, "a:2");

    zjms_err_t prepared = zjms_xa_prepare(resource.xa, xid("x"), NULL);
    ck_assert(prepared == ZJMS_EROLLEDBACK || prepared == ZJMS_ENOTFOUND);
}

/* XA-3 */
TEST(a_branch_that_an_administrator_completed_is_listed_until_it_is_forgotten)
{
    resource_t resource = open_resource();
    send_in_branch(resource, "x");
    prepare(resource, "x");
    assert_contains(admin_on(RECEIVING_SIDE, "xa list"), "7:78:00");

    output_of("export ZJMS_HOME=%s; zjms-admin xa commit $(zjms-admin xa list | grep -o '7:78:00..')",
              quoted(zjms_factory_home(factory_of(RECEIVING_SIDE))));

    hosts_crash();
    ck_assert_str_eq(browse_words(out_queue(), NULL), "x");
    assert_err(zjms_xa_rollback(resource.xa, xid("x")), ZJMS_EHEURCOM);
    assert_err(zjms_xa_commit(resource.xa, xid("x"), false), ZJMS_EHEURCOM);
    ck_assert(is_listed(resource, "x"));
    assert_ok(zjms_xa_forget(resource.xa, xid("x")));
    ck_assert(!is_listed(resource, "x"));
}

TEST(an_administrator_sees_and_can_forget_a_heuristic_outcome)
{
    resource_t resource = open_resource();
    send_in_branch(resource, "x");
    prepare(resource, "x");

    admin_on(RECEIVING_SIDE, "xa rollback 7:78:00ff");

    assert_err(zjms_xa_commit(resource.xa, xid("x"), false), ZJMS_EHEURRB);
    assert_contains(admin_on(RECEIVING_SIDE, "xa list"), "rolled-back");
    admin_on(RECEIVING_SIDE, "xa forget 7:78:00ff");
    ck_assert(!is_listed(resource, "x"));
}

CHILD(prepares_two_branches)
{
    route_t route = (route_t)(*argument - '0');
    resource_t resource = open_resource_on(route_connection(route));
    zjms_consumer_t *consumer = route_consumer(route, resource.session, NULL);
    zjms_producer_t *producer = open_producer(resource.session, route_destination(route));
    const char *const names[] = {"committed", "abandoned", "unprepared"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        start(resource, names[i]);
        receive(consumer);
        send_words(producer, names[i]);
        end(resource, names[i]);
    }
    prepare(resource, "committed");
    prepare(resource, "abandoned");
    puts("prepared");
    child_await_parent();
}

/* XA-4 */
TEST_EACH(prepared_branches_survive_any_crash_and_another_process_can_complete_them, LASTING_ROUTES)
{
    establish_route(_i);
    zjms_producer_t *producer = open_sender(_i, ZJMS_AUTO_ACKNOWLEDGE).producer;
    send_words(producer, "a b c");
    process_t *worker = child_start(prepares_two_branches, test_format("%d", _i));
    process_await_output(worker, "prepared");

    process_kill(worker);
    hosts_crash();
    hosts_crash();

    resource_t manager = open_resource();
    ck_assert(is_listed(manager, "committed") && is_listed(manager, "abandoned") && !is_listed(manager, "unprepared"));
    zjms_consumer_t *consumer = open_receiver(_i, ZJMS_AUTO_ACKNOWLEDGE).consumer;
    expect_words(consumer, "c:+");
    expect_nothing(consumer);
    assert_ok(zjms_xa_commit(manager.xa, xid("committed"), false));
    expect_words(consumer, "committed");
    assert_ok(zjms_xa_rollback(manager.xa, xid("abandoned")));
    expect_words(consumer, "b:+");
    report_acknowledgements(_i, consumer);
    hosts_crash();
    ck_assert(!is_listed(manager, "committed") && !is_listed(manager, "abandoned"));
    expect_no_more(producer, consumer);
}

/* XA-5 */
TEST_EACH(a_message_cannot_be_received_in_the_branch_that_sent_it, ALL_ROUTES)
{
    resource_t resource = open_resource_on(route_connection(_i));
    zjms_consumer_t *consumer = route_consumer(_i, resource.session, NULL);
    start(resource, "x");
    send_words(open_producer(resource.session, route_destination(_i)), "a");
    settle(resource.session);
    expect_no_more(open_sender(_i, ZJMS_AUTO_ACKNOWLEDGE).producer, consumer);
    end(resource, "x");
    assert_ok(zjms_xa_commit(resource.xa, xid("x"), true));
    expect_words(consumer, "a");
}

/* XA-6 */
TEST_EACH(closing_leaves_the_outcome_to_the_transaction_manager, 4)
{
    bool commits = _i & 1, whole_connection = _i & 2;
    resource_t resource = open_resource(), manager = open_resource();
    send_words(open_sender(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE).producer, "in");
    start(resource, "x");
    expect_words(route_consumer(ROUTE_QUEUE, resource.session, NULL), "in");
    send_words(open_producer(resource.session, route_destination(ROUTE_QUEUE)), "out");
    end(resource, "x");

    assert_ok(whole_connection ? zjms_connection_close(resource.connection) : zjms_session_close(resource.session));

    zjms_consumer_t *consumer = open_receiver(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE).consumer;
    expect_nothing(consumer);
    prepare(manager, "x");
    assert_ok(commits ? zjms_xa_commit(manager.xa, xid("x"), false) : zjms_xa_rollback(manager.xa, xid("x")));
    expect_words(consumer, commits ? "out" : "in:2");
    expect_nothing(consumer);
}

static zjms_consumer_t *prepare_a_live_publish(resource_t resource)
{
    zjms_consumer_t *consumer = open_receiver(ROUTE_LIVE, ZJMS_AUTO_ACKNOWLEDGE).consumer;
    start(resource, "x");
    send_words(open_producer(resource.session, route_destination(ROUTE_LIVE)), "live");
    end(resource, "x");
    prepare(resource, "x");
    return consumer;
}

TEST(a_prepared_branch_with_only_live_work_is_listed_until_it_is_completed)
{
    resource_t resource = open_resource();
    zjms_consumer_t *consumer = prepare_a_live_publish(resource);
    hosts_crash();
    ck_assert(is_listed(open_resource(), "x"));
    /* A subscriber over the network misses what is published before it is back. */
    WAIT_UNTIL(zjms_session_check_consumer(resource.session, route_destination(ROUTE_LIVE)) == ZJMS_OK);

    assert_ok(zjms_xa_commit(resource.xa, xid("x"), false));

    expect_words(consumer, "live");
    ck_assert(!is_listed(resource, "x"));
}

TEST(a_commit_that_is_repeated_after_doubt_still_reaches_live_subscribers)
{
    test_home_t *home = hosts_configure_one("heartbeat_timeout = 1m\n");
    resource_t resource = open_resource();
    zjms_consumer_t *consumer = prepare_a_live_publish(resource);
    process_pause(test_dispatcher(home));
    shorten_timeout(resource.connection, "send_timeout", "1ms");
    assert_err(zjms_xa_commit(resource.xa, xid("x"), false), ZJMS_EINDOUBT);
    restore_timeouts(resource.connection);
    process_resume(test_dispatcher(home));

    ck_assert_int_ne(zjms_xa_commit(resource.xa, xid("x"), false), ZJMS_EROLLEDBACK);

    expect_words(consumer, "live");
}
