/* Delivery logs that no longer describe the store beside them. */
#include <stdio.h>

#include "support/calls.h"

static void move_store(const test_home_t *from, const test_home_t *to)
{
    ck_assert_int_eq(rename(test_format("%s/store", test_home_path(from)), test_format("%s/store", test_home_path(to))),
                     0);
}

TEST(a_store_that_ran_in_another_home_and_came_back_hides_nothing)
{
    test_home_t *home = hosts_configure_one(NULL);
    test_receiver_t receiver = open_receiver(ROUTE_QUEUE, ZJMS_CLIENT_ACKNOWLEDGE);
    test_sender_t sender = open_sender(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE);
    send_words(sender.producer, "a b c d");
    expect_words(receiver.consumer, "a b c");
    test_dispatcher_kill(home);

    test_home_t *other = test_home_new(NULL);
    move_store(home, other);
    test_dispatcher_start(other);
    test_home_use(other);
    output_of("zjms-recv queue:" ROUTE_NAME " --count 2");
    test_dispatcher_stop(other);
    test_home_use(home);
    move_store(other, home);

    test_dispatcher_start(home);
    send_words(sender.producer, "e");
    assert_err(zjms_session_acknowledge(receiver.session), ZJMS_EROLLEDBACK);
    ck_assert_int_eq(route_figure(ROUTE_QUEUE, "depth"), 3);
    expect_words(receiver.consumer, "c:+ d:? e:?");
}

/* A copy that was made while the dispatcher ran lacks messages that a delivery log of that incarnation names. */
TEST_EACH(an_earlier_copy_of_the_store_keeps_exact_totals, 2)
{
    test_home_t *home = hosts_configure_one(NULL);
    const char *store = test_format("%s/store", test_home_path(home));
    test_receiver_t receiver = open_receiver(ROUTE_QUEUE, _i ? ZJMS_INDIVIDUAL_ACKNOWLEDGE : ZJMS_CLIENT_ACKNOWLEDGE);
    test_sender_t sender = open_sender(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE);
    send_words(sender.producer, "a");
    expect_words(receiver.consumer, "a");
    process_pause(test_dispatcher(home));
    output_of("cp -a '%s' copy", store);
    process_resume(test_dispatcher(home));
    send_words(sender.producer, "b c");
    expect_words(receiver.consumer, "b c");
    test_dispatcher_kill(home);
    output_of("rm -r '%s' && mv copy '%s'", store, store);

    test_dispatcher_start(home);
    send_words(sender.producer, "d e");
    assert_ok(zjms_session_acknowledge(receiver.session));
    ck_assert_int_eq(route_figure(ROUTE_QUEUE, "depth"), 2);
    expect_words(reopen_receiver(ROUTE_QUEUE, receiver).consumer, "d e");
}
