/* Messages with one JMSXGroupID go to one consumer at a time, in order. */
#include <stdlib.h>

#include "support/calls.h"

static void send_grouped(zjms_producer_t *producer, const char *word)
{
    send_marked(producer, word, "JMSXGroupID", zjms_string_n(word, 1));
}

static void send_two_groups(route_t route)
{
    zjms_producer_t *producer = open_sender(route, ZJMS_AUTO_ACKNOWLEDGE).producer;
    const char *const words[] = {"x1", "x2", "y1", "x3"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        send_grouped(producer, words[i]);
    send_words(producer, "plain");
    hosts_settle();
}

TEST_EACH(a_group_is_kept_from_others_while_one_consumer_holds_a_message_of_it, COMPETING_ROUTES)
{
    test_receiver_t first = open_receiver(_i, ZJMS_CLIENT_ACKNOWLEDGE);
    send_two_groups(_i);
    expect_words(first.consumer, "x1");

    zjms_consumer_t *second = open_receiver(_i, ZJMS_AUTO_ACKNOWLEDGE).consumer;

    expect_words(second, "y1 plain");
    expect_nothing(second);
    hosts_crash();
    expect_nothing(second);
    expect_words(first.consumer, "x2");
    assert_ok(zjms_connection_close(first.connection));
    expect_words(second, "x1:2 x2:2 x3");
}

TEST_EACH(a_group_goes_on_after_a_redelivery_delay_though_its_consumer_holds_an_earlier_message, COMPETING_ROUTES)
{
    zjms_consumer_t *consumer = open_receiver(_i, ZJMS_INDIVIDUAL_ACKNOWLEDGE).consumer;
    send_two_groups(_i);
    expect_words(consumer, "x1");
    zjms_message_t *released = expect_words(consumer, "x2");
    expect_words(consumer, "y1 x3 plain");
    assert_ok(zjms_message_release(released, 20));
    expect_words(consumer, "x2:2");
}

TEST(a_group_waits_behind_its_message_that_awaits_a_retry)
{
    test_receiver_t receiver = open_receiver(ROUTE_QUEUE, ZJMS_CLIENT_ACKNOWLEDGE);
    send_two_groups(ROUTE_QUEUE);
    expect_words(receiver.consumer, "x1");
    assert_ok(zjms_session_recover_after(receiver.session, 3600000));
    expect_words(receiver.consumer, "y1 plain");
    expect_nothing(receiver.consumer);
}

enum { GROUPS = 7, WORKERS = 3, SENDS_PER_GROUP = 150 };

static atomic_int working_on[GROUPS];

/* All workers are one reader, so the tally checks each group's order across them. */
static zjms_err_t work_alone_on_the_group(zjms_message_t *message, void *tally)
{
    long group = strtol(text_of(message), NULL, 10);
    ck_assert_int_eq(++working_on[group], 1);
    let_others_run();
    tally_message(tally, 0, message);
    working_on[group]--;
    return ZJMS_OK;
}

TEST_EACH(groups_stay_in_order_while_workers_come_and_go, COMPETING_ROUTES)
{
    tally_t *tally = open_tally();
    test_receiver_t workers[WORKERS];
    for (int i = 0; i < WORKERS; i++) {
        workers[i] = open_receiver(_i, ZJMS_AUTO_ACKNOWLEDGE);
        assert_ok(zjms_consumer_set_listener(workers[i].consumer, work_alone_on_the_group, tally));
    }
    test_sender_t sender = open_sender(_i, ZJMS_SESSION_TRANSACTED);
    for (int number = 0; number < SENDS_PER_GROUP; number++) {
        for (int group = 0; group < GROUPS; group++) {
            send_grouped(sender.producer, test_format("%d.%d", group, number));
            tally_sent(tally, group, number, 1, TALLY_CONFIRMED);
        }
        if (number % 10 < 9)
            continue;
        assert_ok(zjms_session_commit(sender.session));
        test_receiver_t *replaced = &workers[number / 10 % WORKERS];
        *replaced = reopen_receiver(_i, *replaced);
        assert_ok(zjms_consumer_set_listener(replaced->consumer, work_alone_on_the_group, tally));
    }
    WAIT_UNTIL(tally_result(tally).lost == 0);
    assert_tally(tally, 0);
}
