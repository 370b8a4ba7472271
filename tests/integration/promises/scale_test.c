/* Very many of one thing works or gives an error, and never an abort. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "support/calls.h"
#include "support/child.h"

TEST(a_huge_transaction_commits_and_rolls_back_whole)
{
    enum { SENDS = SANITIZED ? 10000 : 100000 };
    hosts_configure("send_timeout = 1m\n");
    test_sender_t sender = open_sender(ROUTE_QUEUE, ZJMS_SESSION_TRANSACTED);
    test_receiver_t receiver = open_receiver(ROUTE_QUEUE, ZJMS_SESSION_TRANSACTED);
    tally_t *tally = open_tally();
    send_numbered(sender.producer, tally, 0, 0, SENDS);
    assert_ok(zjms_session_commit(sender.session));
    receive_numbered(receiver.consumer, tally, 0, SENDS);
    assert_ok(zjms_session_rollback(receiver.session));
    receive_numbered(receiver.consumer, tally, 0, SENDS);
    assert_ok(zjms_session_commit(receiver.session));
    assert_tally(tally, SENDS);
    hosts_crash();
    expect_nothing(receiver.consumer);
}

TEST(thousands_of_queues_each_keep_their_own)
{
    enum { QUEUES = 2000, CHECKED_EVERY = 7 };
    hosts_configure_one("send_timeout = 1m\n");
    zjms_session_t *sending = open_session_on(SENDING_SIDE, ZJMS_SESSION_TRANSACTED);
    zjms_producer_t *producer = open_producer(sending, NULL);
    for (int i = 0; i < QUEUES; i++) {
        const char *name = test_format("q%d", i);
        assert_ok(zjms_producer_send_to(producer, queue_named(name), text_message(name)));
    }
    assert_ok(zjms_session_commit(sending));
    hosts_crash();

    ck_assert_str_eq(output_of("zjms-admin queue list --json | wc -l"), test_format("%d\n", QUEUES));
    zjms_session_t *receiving = open_session_on(RECEIVING_SIDE, ZJMS_AUTO_ACKNOWLEDGE);
    for (int i = 0; i < QUEUES; i += CHECKED_EVERY) {
        const char *name = test_format("q%d", i);
        expect_words(open_consumer(receiving, queue_named(name), NULL), name);
    }
}

static rlim_t limit_descriptors(rlim_t most)
{
    struct rlimit limit;
    ck_assert_int_eq(getrlimit(RLIMIT_NOFILE, &limit), 0);
    limit.rlim_cur = most < limit.rlim_max ? most : limit.rlim_max;
    ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &limit), 0);
    return limit.rlim_cur;
}

TEST(hundreds_of_clients_are_all_served_across_a_crash)
{
    enum { CLIENTS = 200, DESCRIPTORS = 4096 };
    if (limit_descriptors(DESCRIPTORS) < DESCRIPTORS)
        test_skip("the hard limit on descriptors is below 4096");
    hosts_configure_one("connect_timeout = 1m\nsend_timeout = 1m\n");
    static test_receiver_t clients[CLIENTS];
    tally_t *tally = open_tally();
    for (int i = 0; i < CLIENTS; i++) {
        clients[i] = open_receiver(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE);
        send_numbered(open_producer(clients[i].session, route_destination(ROUTE_QUEUE)), tally, i, 0, 1);
    }
    hosts_crash();
    for (int i = 0; i < CLIENTS; i++)
        receive_numbered(clients[i].consumer, tally, i, 1);
    assert_tally(tally, 0);
    WAIT_UNTIL(queue_figure(ROUTE_NAME, "consumers") == CLIENTS);
}

/* Everything that takes descriptors, up to the first error. */
static zjms_err_t use_descriptors(const zjms_factory_t *factory, const char *destination)
{
    zjms_context_t *context;
    zjms_consumer_t *consumer = NULL;
    zjms_message_t *message = NULL;
    int fd;
    zjms_err_t err = zjms_context_new(factory, ZJMS_AUTO_ACKNOWLEDGE, &context);
    if (err == ZJMS_OK)
        err = zjms_context_new_consumer(context, destination, NULL, &consumer);
    if (err == ZJMS_OK)
        err = zjms_consumer_fd(consumer, &fd);
    if (err == ZJMS_OK)
        err = zjms_context_send_text(context, destination, "a");
    if (err == ZJMS_OK)
        err = zjms_consumer_receive(consumer, 200, &message);
    zjms_message_destroy(&message);
    zjms_consumer_destroy(&consumer);
    zjms_context_destroy(&context);
    return err;
}

CHILD(has_few_descriptors)
{
    enum { ENOUGH = 40 };
    const zjms_factory_t *factory = factory_of(SENDING_SIDE);
    int lowest_free = open("/dev/null", O_RDONLY | O_CLOEXEC);
    close(lowest_free);
    zjms_err_t err = ZJMS_ERESOURCE;
    for (int spare = 0; spare < ENOUGH && err != ZJMS_OK; spare++) {
        limit_descriptors((rlim_t)lowest_free + (rlim_t)spare);
        err = use_descriptors(factory, argument);
        fprintf(stderr, "%d spare: %s: %s\n", spare, zjms_strerror(err), zjms_error_detail());
        /* libzmq retries a connect or accept that fails, and does not say why. A slow sync leaves a doubt. */
        if (err != ZJMS_OK && err != ZJMS_ETIMEDOUT && err != ZJMS_ENODISPATCHER && err != ZJMS_EINDOUBT)
            assert_err(err, ZJMS_ERESOURCE);
    }
    limit_descriptors(1024);
    WAIT_UNTIL(use_descriptors(factory, argument) == ZJMS_OK);
}

/* ERR-1 */
TEST_EACH(a_client_that_runs_out_of_descriptors_gets_errors_and_recovers, 2)
{
    hosts_configure_one(
        "connect_timeout = 300ms\nsend_timeout = 300ms\nclose_timeout = 300ms\nstall_timeout = 300ms\n");
    const char *destination = zjms_destination_text(route_destination(_i ? ROUTE_LIVE : ROUTE_QUEUE));
    assert_exit(child_start(has_few_descriptors, destination), 0);
}

TEST(a_dispatcher_that_runs_out_of_descriptors_serves_its_clients_and_recovers)
{
    enum { TOO_MANY = 80 };
    test_home_t *home = hosts_configure_one(NULL);
    hosts_start_dispatchers();
    test_dispatcher_stop(home);
    test_dispatcher_start_with(home, "ulimit -n 64;");
    test_receiver_t early = open_receiver(ROUTE_QUEUE, ZJMS_CLIENT_ACKNOWLEDGE);
    zjms_producer_t *producer = open_producer(early.session, route_destination(ROUTE_QUEUE));
    test_write_file("hasty.conf", "connect_timeout = 1s\nclose_timeout = 100ms\n");
    zjms_factory_t *hasty;
    assert_ok(zjms_factory_new("hasty.conf", &hasty));
    OWN(hasty);

    zjms_context_t *crowd[TOO_MANY] = {0};
    zjms_err_t err = ZJMS_OK;
    for (int i = 0; err == ZJMS_OK; i++) {
        ck_assert_int_lt(i, TOO_MANY);
        zjms_consumer_t *consumer;
        assert_ok(zjms_context_new(hasty, ZJMS_AUTO_ACKNOWLEDGE, &crowd[i]));
        err = zjms_context_new_consumer(crowd[i], "queue:crowd", NULL, &consumer);
        OWN(consumer);
    }

    ck_assert_msg(err == ZJMS_ERESOURCE || err == ZJMS_ENODISPATCHER, "%s", zjms_error_detail());
    assert_ok(zjms_message_acknowledge(expect_no_more(producer, early.consumer)));
    for (int i = 0; i < TOO_MANY; i++)
        zjms_context_destroy(&crowd[i]);
    expect_no_more(open_sender(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE).producer, early.consumer);
}
