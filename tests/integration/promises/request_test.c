/* Requests: their expiry, failing at once when nobody consumes, and many in flight on one requestor. */
#include <stdlib.h>

#include "support/calls.h"

static const route_t both_kinds[] = {ROUTE_QUEUE, ROUTE_LIVE};

static zjms_requestor_t *open_requestor(route_t route)
{
    zjms_requestor_t *requestor;
    assert_ok(
        zjms_requestor_new(open_session_on(SENDING_SIDE, ZJMS_AUTO_ACKNOWLEDGE), route_destination(route), &requestor));
    return OWN(requestor);
}

static void note_reply(zjms_message_t *reply, zjms_err_t err, const char *detail, void *word)
{
    if (err != ZJMS_OK) {
        assert_contains(detail, ":" ROUTE_NAME);
        ck_assert_ptr_null(strstr(detail, "$tmp"));
    }
    note(test_format("%s=%s", (const char *)word, reply ? text_of(reply) : zjms_strerror(err)));
    zjms_message_destroy(&reply);
}

static void request_async(zjms_requestor_t *requestor, const char *word, int64_t timeout_ms)
{
    assert_ok(zjms_requestor_request_async(requestor, text_message(word), timeout_ms, note_reply, (void *)word));
}

/* Echo the text, with the request's correlation id or else its message id. */
static zjms_err_t echo(zjms_message_t *request, void *producer)
{
    const zjms_destination_t *reply_to;
    const char *id;
    zjms_message_t *reply;
    assert_ok(zjms_message_get_reply_to(request, &reply_to));
    assert_ok(zjms_message_get_correlation_id(request, &id));
    if (!id)
        assert_ok(zjms_message_get_id(request, &id));
    assert_ok(zjms_message_new_text(text_of(request), &reply));
    assert_ok(zjms_message_set_correlation_id(reply, id));
    assert_ok(zjms_producer_send_to(producer, reply_to, reply));
    zjms_message_destroy(&reply);
    return ZJMS_OK;
}

TEST_EACH(a_request_that_timed_out_is_never_served_and_its_error_names_the_service, COUNT_OF(both_kinds))
{
    test_receiver_t service = open_receiver(both_kinds[_i], ZJMS_AUTO_ACKNOWLEDGE);
    zjms_requestor_t *requestor = open_requestor(both_kinds[_i]);
    zjms_message_t *reply;

    assert_err(zjms_requestor_request(requestor, text_message("a"), 20, &reply), ZJMS_ETIMEDOUT);
    ck_assert_str_eq(zjms_error_detail(), test_format("no reply came from %s within 20 ms",
                                                      zjms_destination_text(route_destination(both_kinds[_i]))));
    request_async(requestor, "b", 20);
    expect_notes("b=timed out");

    /* Between hosts, a lifetime is only as exact as the estimate of the other clock. */
    let_time_pass(hosts_are_one() ? 0 : 100);
    expect_no_more(zjms_requestor_producer(requestor), service.consumer);
}

TEST(a_request_lives_as_long_as_the_shorter_of_its_timeout_and_the_time_to_live)
{
    static const int64_t cases[][3] = {
        {0, ZJMS_FOREVER, 0}, {90000, ZJMS_FOREVER, 90000}, {90000, 60000, 60000}, {60000, 90000, 60000}};
    zjms_requestor_t *requestor = open_requestor(ROUTE_LIVE);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        zjms_message_t *request = text_message("a");
        int64_t sent_ms, expiration_ms;
        assert_ok(zjms_producer_set_time_to_live(zjms_requestor_producer(requestor), cases[i][0]));
        assert_ok(zjms_requestor_request_async(requestor, request, cases[i][1], note_reply, (void *)"a"));
        assert_ok(zjms_message_get_timestamp(request, &sent_ms));
        assert_ok(zjms_message_get_expiration(request, &expiration_ms));
        ck_assert_int_eq(expiration_ms ? expiration_ms - sent_ms : 0, cases[i][2]);
    }
    assert_ok(zjms_requestor_close(requestor));
}

TEST_EACH(a_request_can_fail_at_once_while_nobody_consumes, 2 * ALL_ROUTES)
{
    route_t route = (route_t)(_i % ALL_ROUTES);
    if (_i >= ALL_ROUTES)
        ck_assert_int_eq(setenv("TEST_HOSTS", "3", 1), 0);
    if (route < LASTING_ROUTES)
        establish_route(route);
    zjms_requestor_t *requestor = open_requestor(route);
    zjms_session_t *session = open_session_on(SENDING_SIDE, ZJMS_AUTO_ACKNOWLEDGE);
    zjms_message_t *reply;
    assert_ok(zjms_requestor_set_require_consumer(requestor, true));

    WAIT_UNTIL(zjms_session_check_consumer(session, route_destination(route)) == ZJMS_ENOCONSUMER);
    assert_err(zjms_requestor_request(requestor, text_message("a"), ZJMS_FOREVER, &reply), ZJMS_ENOCONSUMER);
    assert_contains(zjms_error_detail(), zjms_destination_text(route_destination(route)));
    assert_err(zjms_requestor_request_async(requestor, text_message("b"), ZJMS_FOREVER, note_reply, (void *)"b"),
               ZJMS_ENOCONSUMER);

    test_receiver_t service = open_receiver(route, ZJMS_AUTO_ACKNOWLEDGE);
    request_async(requestor, "c", ZJMS_FOREVER);
    echo(expect_words(service.consumer, "c"), open_producer(service.session, NULL));
    expect_notes("c=c");
}

TEST_EACH(a_service_that_was_killed_is_no_consumer, COUNT_OF(both_kinds))
{
    const zjms_destination_t *destination = route_destination(both_kinds[_i]);
    zjms_session_t *session = open_session_on(SENDING_SIDE, ZJMS_AUTO_ACKNOWLEDGE);
    process_t *service = start_worker(both_kinds[_i], ZJMS_CLIENT_ACKNOWLEDGE, "");
    assert_ok(zjms_session_check_consumer(session, destination));

    process_kill(service);

    WAIT_UNTIL(zjms_session_check_consumer(session, destination) == ZJMS_ENOCONSUMER);
}

TEST_EACH(replies_in_any_order_find_their_requests_and_late_or_extra_ones_are_dropped, COUNT_OF(both_kinds))
{
    test_receiver_t service = open_receiver(both_kinds[_i], ZJMS_AUTO_ACKNOWLEDGE);
    zjms_producer_t *replier = open_producer(service.session, NULL);
    zjms_requestor_t *requestor = open_requestor(both_kinds[_i]);
    zjms_message_t *named = text_message("b");
    assert_ok(zjms_message_set_correlation_id(named, "mine"));
    request_async(requestor, "a", ZJMS_FOREVER);
    assert_ok(zjms_requestor_request_async(requestor, named, ZJMS_FOREVER, note_reply, (void *)"b"));
    assert_err(zjms_requestor_request_async(requestor, named, ZJMS_FOREVER, note_reply, (void *)"b"), ZJMS_EEXISTS);
    request_async(requestor, "c", ZJMS_FOREVER);
    zjms_message_t *a = receive(service.consumer), *b = receive(service.consumer);
    request_async(requestor, "d", 1);
    expect_notes("d=timed out");

    echo(b, replier);
    echo(b, replier);
    echo(a, replier);
    expect_notes("d=timed out b=b a=a");

    assert_ok(zjms_requestor_close(requestor));
    ck_assert_str_eq(notes(), "d=timed out b=b a=a c=closed");
}

TEST(requests_in_flight_survive_a_crash_of_the_dispatcher)
{
    zjms_session_t *session = open_session_on(SENDING_SIDE, ZJMS_AUTO_ACKNOWLEDGE);
    zjms_requestor_t *requestor;
    assert_ok(zjms_requestor_new(session, route_destination(ROUTE_QUEUE), &requestor));
    request_async(OWN(requestor), "a", ZJMS_FOREVER);
    request_async(requestor, "b", ZJMS_FOREVER);
    settle(session);

    hosts_crash();

    test_receiver_t service = open_receiver(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE);
    assert_ok(zjms_consumer_set_listener(service.consumer, echo, open_producer(service.session, NULL)));
    expect_notes("a=a b=b");
}

enum { THREADS = 4, REQUESTS_EACH = 50 };

static zjms_err_t ask_many_times(void *requestor)
{
    static atomic_int next;
    for (int i = 0; i < REQUESTS_EACH; i++) {
        zjms_message_t *reply;
        const char *word = test_format("%d", next++);
        assert_ok(zjms_requestor_request(requestor, text_message(word), WAIT_LIMIT_MS, &reply));
        ck_assert_str_eq(text_of(reply), word);
        zjms_message_destroy(&reply);
    }
    return ZJMS_OK;
}

TEST_EACH(threads_that_share_a_requestor_wait_side_by_side_and_each_get_their_own_reply, COUNT_OF(both_kinds))
{
    test_receiver_t service = open_receiver(both_kinds[_i], ZJMS_AUTO_ACKNOWLEDGE);
    zjms_producer_t *replier = open_producer(service.session, NULL);
    zjms_requestor_t *requestor = open_requestor(both_kinds[_i]);
    task_t *tasks[THREADS];
    zjms_message_t *first[THREADS];
    for (int i = 0; i < THREADS; i++)
        tasks[i] = task_start(ask_many_times, requestor);

    for (int i = 0; i < THREADS; i++)
        first[i] = receive(service.consumer);
    for (int i = THREADS; i-- > 0;)
        echo(first[i], replier);
    assert_ok(zjms_consumer_set_listener(service.consumer, echo, replier));

    for (int i = 0; i < THREADS; i++)
        assert_ok(task_finish(tasks[i]));
}

static void destroy_requestor(zjms_message_t *reply, zjms_err_t err, const char *detail, void *requestor_p)
{
    (void)err, (void)detail;
    assert_err(zjms_requestor_request(*(zjms_requestor_t **)requestor_p, text_message("a"), 1, &reply), ZJMS_ESTATE);
    gate_wait();
    zjms_requestor_destroy(requestor_p);
    note("destroyed");
}

TEST(a_replys_callback_cannot_block_on_its_requestor_but_can_destroy_it)
{
    zjms_requestor_t *requestor;
    assert_ok(zjms_requestor_new(open_session_on(SENDING_SIDE, ZJMS_AUTO_ACKNOWLEDGE), route_destination(ROUTE_LIVE),
                                 &requestor));
    request_async(requestor, "a", ZJMS_FOREVER);
    assert_ok(zjms_requestor_request_async(requestor, text_message("b"), 1, destroy_requestor, (void *)&requestor));
    gate_open();

    expect_notes("destroyed a=closed");
}
