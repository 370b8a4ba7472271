/* The places where zjms must work: a home that two users share, a very long path, and a program with its own ZeroMQ. */
#include <czmq.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/jms.h"

enum { FIRST_USER = 61001, SECOND_USER = 61002, STRANGER = 61003, SHARED_GROUP = 61000 };

/* The start of a command that runs one of the tools. They are copied, as the build may be closed to other users. */
static const char *as_user(int user)
{
    return test_format("umask 077; exec setpriv --reuid %d --regid %d --groups %d tools/zjms", user, user,
                       user == STRANGER ? user : SHARED_GROUP);
}

static void make_shared_home(void)
{
    if (geteuid() != 0 ||
        process_wait(process_run("setpriv --reuid %d --regid %d --clear-groups true", STRANGER, STRANGER)) != 0)
        test_skip("acting as two users needs root and setpriv");
    output_of("chmod 755 . && install -d -m 755 tools && install -d -m 2770 -g %d home && "
              "for tool in dispatcher send recv admin; do install \"$(command -v zjms-$tool)\" tools; done",
              SHARED_GROUP);
    if (process_wait(
            process_run("setpriv --reuid %d --clear-groups test -d %s", STRANGER, quoted(test_path("home")))) != 0)
        test_skip("other users cannot reach the scratch directory");
}

static process_t *start_dispatcher_as(int user)
{
    process_t *dispatcher = process_start("%s-dispatcher", as_user(user));
    process_await_errors(dispatcher, "info: ready");
    return dispatcher;
}

TEST(two_users_of_a_setgid_home_share_a_live_topic_and_a_stranger_is_refused)
{
    make_shared_home();
    process_t *subscriber = process_start("%s-recv topic:t --count 1 --ready-file home/ready", as_user(FIRST_USER));
    WAIT_UNTIL(access("home/ready", F_OK) == 0);

    assert_contains(process_errors(assert_exit(process_run("%s-send topic:t no", as_user(STRANGER)), 5)),
                    "join its Unix group");
    assert_contains(output_of("%s-admin topic subscribers --json", as_user(SECOND_USER)), "\"received\":0");
    output_of("%s-send topic:t yes", as_user(SECOND_USER));

    ck_assert_str_eq(process_output(assert_exit(subscriber, 0)), "yes\n");
}

TEST(either_user_of_a_setgid_home_can_run_its_dispatcher_and_use_the_others)
{
    make_shared_home();
    process_t *dispatcher = start_dispatcher_as(FIRST_USER);
    output_of("%s-admin bind Work queue:work", as_user(SECOND_USER));
    output_of("%s-recv topic:t --durable kept --subscribe-only", as_user(SECOND_USER));
    output_of("%s-send Work a b", as_user(SECOND_USER));
    output_of("%s-send topic:t c", as_user(FIRST_USER));
    ck_assert_str_eq(output_of("%s-recv Work --count 1", as_user(SECOND_USER)), "a\n");
    output_of("%s-admin store check", as_user(SECOND_USER));

    process_kill(dispatcher);
    dispatcher = start_dispatcher_as(SECOND_USER);

    ck_assert_str_eq(output_of("%s-recv Work --drain", as_user(FIRST_USER)), "b\n");
    ck_assert_str_eq(output_of("%s-recv topic:t --durable kept --drain", as_user(FIRST_USER)), "c\n");
    process_signal(dispatcher, SIGTERM);
    assert_exit(dispatcher, 0);
    output_of("%s-admin store check", as_user(FIRST_USER));
    ck_assert_str_eq(output_of("find home -perm /007 -o ! -perm -060 -o ! -group %d", SHARED_GROUP), "");
}

static void expect_round_trip(zjms_context_t *context, const char *destination)
{
    zjms_consumer_t *consumer;
    assert_ok(zjms_context_new_consumer(context, destination, NULL, &consumer));
    assert_ok(zjms_context_send_text(context, destination, "hello"));
    expect_words(consumer, "hello");
    zjms_consumer_destroy(&consumer);
}

/* Past what a socket's address, and then what SQLite, can hold. */
TEST_EACH(everything_works_in_a_home_with_a_very_long_path, 2)
{
    const char *home = test_path(test_format("%0120d", 0));
    while (_i == 1 && strlen(home) < 3000)
        home = test_format("%s/%0200d with spaces", home, 0);
    setenv("ZJMS_HOME", home, 1);
    process_t *dispatcher = process_start("zjms-dispatcher");
    process_await_errors(dispatcher, "info: ready");
    zjms_context_t *context;
    assert_ok(zjms_context_new(NULL, ZJMS_AUTO_ACKNOWLEDGE, &context));
    zjms_consumer_t *subscriber;
    assert_ok(zjms_context_new_consumer(OWN(context), "topic:t", NULL, &subscriber));

    output_of("zjms-send topic:t live && zjms-admin bind Work queue:work && zjms-send Work kept");
    expect_words(OWN(subscriber), "live");
    output_of("zjms-admin store backup \"$ZJMS_HOME/backup\"");
    process_kill(dispatcher);
    output_of("zjms-admin store restore \"$ZJMS_HOME/backup\"");
    dispatcher = process_start("zjms-dispatcher");
    process_await_errors(dispatcher, "info: ready");

    ck_assert_str_eq(output_of("zjms-recv Work --drain"), "kept\n");
    expect_round_trip(context, "Work");
}

static void expect_own_sockets_to_work(void)
{
    zsock_t *pull = zsock_new_pull("inproc://own"), *push = zsock_new_push("inproc://own");
    ck_assert_int_eq(zstr_send(push, "own"), 0);
    char *text = zstr_recv(pull);
    ck_assert_pstr_eq(text, "own");
    zstr_free(&text);
    zsock_destroy(&push);
    zsock_destroy(&pull);
}

/* Either may start first and end first. */
TEST_EACH(a_program_keeps_its_own_zeromq_and_czmq_beside_zjms, 2)
{
    test_home_start(NULL);
    zsys_handler_set(NULL);
    if (_i == 0)
        expect_own_sockets_to_work();
    zjms_context_t *context;
    assert_ok(zjms_context_new(NULL, ZJMS_AUTO_ACKNOWLEDGE, &context));
    void *zeromq = zmq_ctx_new();
    zactor_t *authenticator = zactor_new(zauth, NULL);
    expect_own_sockets_to_work();
    expect_round_trip(OWN(context), "topic:t");
    expect_round_trip(context, "queue:q");

    if (_i == 0) {
        assert_ok(zjms_context_close(context));
        expect_own_sockets_to_work();
    }
    zactor_destroy(&authenticator);
    ck_assert_int_eq(zmq_ctx_term(zeromq), 0);
    zsys_shutdown();
    if (_i == 1) {
        zsys_interrupted = 1;
        expect_round_trip(context, "topic:t");
        expect_round_trip(context, "queue:q");
    }
}
