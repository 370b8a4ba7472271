/* The calls that bindings to other languages are built on. */
#include <poll.h>
#include <sched.h>
#include <stdlib.h>

#include "base/scan.h"
#include "base/uid.h"

#include "support/jms.h"
#include "support/threads.h"

static zjms_message_t *receive_deferred(zjms_consumer_t *consumer)
{
    zjms_message_t *message;
    assert_ok(zjms_consumer_receive_deferred(consumer, ZJMS_FOREVER, &message));
    return OWN(message);
}

TEST_EACH(a_deferred_message_comes_again_until_it_is_handled, ALL_ROUTES)
{
    test_receiver_t receiver = open_receiver(_i, ZJMS_AUTO_ACKNOWLEDGE);
    test_sender_t sender = open_sender(_i, ZJMS_AUTO_ACKNOWLEDGE);
    send_words(sender.producer, "a");

    ck_assert_str_eq(word_of(receive_deferred(receiver.consumer)), "a");
    zjms_message_t *none;
    assert_err(zjms_consumer_receive(receiver.consumer, ZJMS_NO_WAIT, &none), ZJMS_ESTATE);
    assert_ok(zjms_consumer_settle(receiver.consumer, false));
    ck_assert_str_eq(word_of(receive_deferred(receiver.consumer)), "a:2");
    assert_ok(zjms_consumer_settle(receiver.consumer, true));

    assert_ok(zjms_session_recover(receiver.session));
    expect_no_more(sender.producer, receiver.consumer);
}

TEST_EACH(a_deferred_message_can_be_settled_after_its_consumer_closes, 2)
{
    bool is_handled = _i;
    test_receiver_t receiver = open_receiver(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE);
    test_sender_t sender = open_sender(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE);
    send_words(sender.producer, "a");
    receive_deferred(receiver.consumer);

    assert_ok(zjms_consumer_close(receiver.consumer));
    assert_ok(zjms_consumer_settle(receiver.consumer, is_handled));

    receiver = reopen_receiver(ROUTE_QUEUE, receiver);
    if (!is_handled)
        expect_words(receiver.consumer, "a:2");
    expect_no_more(sender.producer, receiver.consumer);
}

TEST(destroying_a_consumer_gives_back_its_deferred_message)
{
    send_words(open_sender(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE).producer, "a");
    zjms_session_t *session = open_session_on(RECEIVING_SIDE, ZJMS_AUTO_ACKNOWLEDGE);
    zjms_consumer_t *consumer;
    assert_ok(zjms_consumer_new(session, route_destination(ROUTE_QUEUE), NULL, &consumer));
    receive_deferred(consumer);

    zjms_consumer_destroy(&consumer);

    expect_words(route_consumer(ROUTE_QUEUE, session, NULL), "a:2");
}

static zjms_err_t receive_for_ever(void *consumer)
{
    zjms_message_t *message;
    zjms_err_t err = zjms_consumer_receive(consumer, ZJMS_FOREVER, &message);
    zjms_message_destroy(&message);
    return err;
}

static zjms_err_t close_session(void *session)
{
    return zjms_session_close(session);
}

/* The close lets go of the mutex while it waits for the other receive, and the destroy aims at that moment. */
TEST(a_consumer_with_a_deferred_message_can_be_destroyed_while_its_session_closes)
{
    zjms_producer_t *producer = open_sender(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE).producer;
    zjms_connection_t *connection = open_connection(RECEIVING_SIDE, NULL);
    assert_ok(zjms_connection_start(connection));
    for (int round = 0; round < 30; round++) {
        send_words(producer, "a");
        zjms_session_t *session = open_session(connection, ZJMS_AUTO_ACKNOWLEDGE);
        zjms_consumer_t *consumer;
        assert_ok(zjms_consumer_new(session, route_destination(ROUTE_QUEUE), NULL, &consumer));
        receive_deferred(consumer);
        task_t *receiving = task_start(receive_for_ever, open_consumer(session, queue_named("idle"), NULL));
        task_await_blocked(receiving);
        task_t *closing = task_start(close_session, session);
        for (zjms_session_mode_t mode; zjms_session_get_mode(session, &mode) == ZJMS_OK;)
            sched_yield();

        zjms_consumer_destroy(&consumer);

        assert_ok(task_finish(closing));
        assert_err(task_finish(receiving), ZJMS_ECLOSED);
        session = open_session(connection, ZJMS_AUTO_ACKNOWLEDGE);
        expect_words(route_consumer(ROUTE_QUEUE, session, NULL), "a:2");
        assert_ok(zjms_session_close(session));
    }
}

TEST_EACH(a_wake_ends_one_wait_whether_it_comes_during_or_before_it, ALL_ROUTES)
{
    test_receiver_t receiver = open_receiver(_i, ZJMS_AUTO_ACKNOWLEDGE);
    task_t *task = task_start(receive_for_ever, receiver.consumer);
    task_await_blocked(task);
    assert_ok(zjms_consumer_wake(receiver.consumer));
    assert_err(task_finish(task), ZJMS_ETIMEDOUT);

    assert_ok(zjms_consumer_wake(receiver.consumer));
    assert_err(receive_for_ever(receiver.consumer), ZJMS_ETIMEDOUT);

    task = task_start(receive_for_ever, receiver.consumer);
    task_await_blocked(task);
    send_words(open_sender(_i, ZJMS_AUTO_ACKNOWLEDGE).producer, "a");
    assert_ok(task_finish(task));
}

#define BYTES(literal)                 \
    {                                  \
        (literal), sizeof(literal) - 1 \
    }

TEST(content_of_every_kind_is_decoded_and_encoded_unchanged)
{
    static const slice_t contents[] = {
        BYTES("\x92\x00\xc0"),
        BYTES("\x92\x01\xc0"),
        BYTES("\x92\x01\xa0"),
        BYTES("\x93\x01\xa2hi\x82\xa1n\xd6\x03\x00\x00\x00\x07\xa1s\xc0"),
        BYTES("\x94\x02\xc4\x02\x00\xff\x80\x83\x01\xc4\x01\x00\x02\xa1t\x03\xa7queue:r"),
        BYTES("\x92\x03\x82\xa1x\xd5\x04\x00\x41\xa1y\xc4\x00"),
        BYTES("\x92\x04\x93\xc3\xca\x3f\x80\x00\x00\xa1z"),
        BYTES("\x92\x05\xc4\x01\x2a"),
    };
    for (size_t i = 0; i < COUNT_OF(contents); i++) {
        zjms_message_t *message;
        assert_ok(zjms_message_decode(contents[i].data, contents[i].size, &message));
        char encoded[64];
        size_t size;
        assert_err(zjms_message_encode(OWN(message), ZJMS_ENCODE_CONTENT, NULL, 0, &size), ZJMS_ETOOLARGE);
        ck_assert_uint_eq(size, contents[i].size);
        assert_ok(zjms_message_encode(message, ZJMS_ENCODE_CONTENT, encoded, size, &size));
        ck_assert_mem_eq(encoded, contents[i].data, size);
    }
}

TEST(content_that_a_setter_would_refuse_is_refused)
{
    static const struct {
        slice_t content;
        zjms_err_t err;
    } cases[] = {
        {BYTES(""), ZJMS_EFORMAT},
        {BYTES("\x92\x01\xa2h"), ZJMS_EFORMAT},
        {BYTES("\x92\x00\xc0\xc0"), ZJMS_EFORMAT},
        {BYTES("\x92\x01\xa1\xff"), ZJMS_EINVAL},
        {BYTES("\x93\x00\xc0\x81\xa2OR\x01"), ZJMS_EINVAL},
        {BYTES("\x93\x00\xc0\x81\xa2x\x00\x01"), ZJMS_EINVAL},
        {BYTES("\x92\x03\x81\xa0\x01"), ZJMS_EINVAL},
        {BYTES("\x94\x00\xc0\xc0\x81\x03\xa1r"), ZJMS_EDESTINATION},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        zjms_message_t *message;
        assert_err(zjms_message_decode(cases[i].content.data, cases[i].content.size, &message), cases[i].err);
        ck_assert_ptr_null(message);
    }
}

TEST(an_encoded_envelope_has_what_the_getters_give)
{
    test_sender_t sender = open_sender(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE);
    assert_ok(zjms_producer_set_priority(sender.producer, 7));
    assert_ok(zjms_producer_set_time_to_live(sender.producer, 600000));
    send_words(sender.producer, "a");
    zjms_message_t *message = receive(open_receiver(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE).consumer);
    const char *id;
    int64_t timestamp_ms;
    assert_ok(zjms_message_get_id(message, &id));
    assert_ok(zjms_message_get_timestamp(message, &timestamp_ms));

    char encoded[256];
    size_t size;
    assert_ok(zjms_message_encode(message, ZJMS_ENCODE_ALL, encoded, sizeof encoded, &size));

    scan_t scan = scan_of((slice_t){encoded, size});
    uint32_t later_fields = scan_fields(&scan, 11);
    uid_text_t origin = uid_text(scan_uid(&scan));
    ck_assert_str_eq(test_format("ID:%s-%llu", origin.text, (unsigned long long)scan_uint(&scan)), id);
    ck_assert(slice_is(scan_str(&scan), "queue:" ROUTE_NAME));
    ck_assert(scan_bool(&scan));
    ck_assert_uint_eq(scan_uint(&scan), 7);
    ck_assert_int_eq(scan_int(&scan), timestamp_ms);
    ck_assert_int_eq(scan_int(&scan), timestamp_ms + 600000);
    ck_assert_int_eq(scan_int(&scan), timestamp_ms);
    ck_assert_uint_eq(scan_uint(&scan), 1);
    ck_assert_uint_eq(scan_uint(&scan), 0);
    ck_assert(!scan_bool(&scan));
    scan_skip(&scan, later_fields);
    ck_assert(slice_is(scan_rest(&scan), "\x92\x01\xa1\x61"));
}

TEST(settings_from_code_win_over_a_file_and_the_environment)
{
    test_write_file("factory.conf", "client_id = filed\nhome = filed\n");
    setenv("ZJMS_MAX_MESSAGE_SIZE", "1MiB", 1);
    const char *entries[] = {"client_id", "coded", "home", test_path("coded"), "max_message_size", "8", NULL};
    zjms_factory_t *factory;
    assert_ok(zjms_factory_new_with("factory.conf", entries, &factory));
    ck_assert_str_eq(zjms_factory_client_id(OWN(factory)), "coded");
    ck_assert_str_eq(zjms_factory_home(factory), test_path("coded"));
    zjms_context_t *context;
    assert_ok(zjms_context_new(factory, ZJMS_AUTO_ACKNOWLEDGE, &context));
    assert_err(zjms_context_send_text(OWN(context), "topic:t", "more than eight bytes"), ZJMS_ETOOLARGE);

    assert_err(zjms_factory_new_with(NULL, (const char *[]){"send_timout", "1s", NULL}, &factory), ZJMS_ECONFIG);
    assert_contains(zjms_error_detail(), "send_timeout");
    assert_err(zjms_factory_new_with(NULL, (const char *[]){"send_timeout", NULL}, &factory), ZJMS_EINVAL);
}

TEST(names_from_code_hide_those_of_the_file)
{
    test_write_file("jndi.properties", "queue.jms/Orders = filed\n");
    zjms_directory_t *directory;
    assert_ok(zjms_directory_new_with(NULL, "jndi.properties", (const char *[]){"topic.jms/Orders", "coded", NULL},
                                      &directory));
    zjms_destination_t *destination;
    assert_ok(zjms_directory_lookup_destination(directory, "jms/Orders", &destination));
    ck_assert_str_eq(zjms_destination_text(OWN(destination)), "topic:coded");
    zjms_directory_destroy(&directory);
}

TEST(a_send_that_is_only_tried_sends_nothing_if_it_would_wait)
{
    test_receiver_t receiver = open_receiver(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE);
    test_sender_t sender = open_sender(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE);
    send_words(sender.producer, "a");

    assert_err(zjms_producer_try_send(sender.producer, text_message("persistent"), NULL), ZJMS_ETIMEDOUT);
    assert_ok(zjms_producer_set_delivery_mode(sender.producer, ZJMS_NON_PERSISTENT));
    assert_ok(zjms_producer_try_send(sender.producer, text_message("b"), NULL));

    expect_words(receiver.consumer, "a b");
    expect_no_more(sender.producer, receiver.consumer);
}

TEST_EACH(a_receive_that_is_only_tried_takes_what_the_descriptor_announces, ALL_ROUTES)
{
    test_receiver_t receiver = open_receiver(_i, ZJMS_AUTO_ACKNOWLEDGE);
    struct pollfd ready = {.events = POLLIN};
    zjms_message_t *message;
    assert_ok(zjms_consumer_fd(receiver.consumer, &ready.fd));
    assert_err(zjms_consumer_try_receive(receiver.consumer, &message), ZJMS_ETIMEDOUT);

    send_words(open_sender(_i, ZJMS_AUTO_ACKNOWLEDGE).producer, "a");

    ck_assert_int_eq(poll(&ready, 1, -1), 1);
    assert_ok(zjms_consumer_try_receive(receiver.consumer, &message));
    ck_assert_str_eq(word_of(OWN(message)), "a");
    ck_assert_int_eq(poll(&ready, 1, 0), 0);
}

TEST_EACH(waiting_for_a_message_leaves_it_to_be_received, ALL_ROUTES)
{
    test_receiver_t receiver = open_receiver(_i, ZJMS_AUTO_ACKNOWLEDGE);
    assert_err(zjms_consumer_wait(receiver.consumer, 1), ZJMS_ETIMEDOUT);
    assert_ok(zjms_consumer_wake(receiver.consumer));
    assert_err(zjms_consumer_wait(receiver.consumer, ZJMS_FOREVER), ZJMS_ETIMEDOUT);

    send_words(open_sender(_i, ZJMS_AUTO_ACKNOWLEDGE).producer, "a");

    assert_ok(zjms_consumer_wait(receiver.consumer, ZJMS_FOREVER));
    expect_words(receiver.consumer, "a");
}

TEST_EACH(a_wait_of_no_time_asks_the_dispatcher_and_takes_nothing, LASTING_ROUTES)
{
    test_receiver_t receiver = open_receiver(_i, ZJMS_AUTO_ACKNOWLEDGE);
    assert_err(zjms_consumer_wait(receiver.consumer, ZJMS_NO_WAIT), ZJMS_ETIMEDOUT);
    send_words(open_sender(_i, ZJMS_AUTO_ACKNOWLEDGE).producer, "a");

    WAIT_UNTIL(zjms_consumer_wait(receiver.consumer, ZJMS_NO_WAIT) == ZJMS_OK);

    expect_words(reopen_receiver(_i, receiver).consumer, "a:~");
}
