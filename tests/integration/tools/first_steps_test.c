/* The two ways to begin, call for call as they are taught. */
#include <stdlib.h>

#include "support/jms.h"

TEST(the_short_way_sends_and_receives_a_text)
{
    test_home_start(NULL);
    zjms_context_t *jms;
    zjms_consumer_t *consumer;
    zjms_message_t *message;
    const char *text;
    size_t size;

    assert_ok(zjms_context_new(NULL, ZJMS_AUTO_ACKNOWLEDGE, &jms));
    assert_ok(zjms_context_send_text(jms, "queue:orders", "hello"));
    assert_ok(zjms_context_new_consumer(jms, "queue:orders", NULL, &consumer));
    assert_ok(zjms_consumer_receive(consumer, WAIT_LIMIT_MS, &message));
    assert_ok(zjms_message_get_text(message, &text, &size));

    zjms_context_destroy(&jms);
    zjms_consumer_destroy(&consumer);
    ck_assert_str_eq(text, "hello");
    ck_assert_uint_eq(size, 5);
    zjms_message_destroy(&message);
}

TEST(the_five_classic_steps_commit_a_message_that_a_selector_then_takes)
{
    test_home_start(NULL);
    test_write_file("jndi.properties", "queue.Q1 = orders\n");
    setenv("ZJMS_JNDI", "jndi.properties", 1);
    zjms_directory_t *directory;
    zjms_factory_t *factory;
    zjms_destination_t *queue;
    zjms_connection_t *connection;
    zjms_session_t *session;
    zjms_producer_t *producer;
    zjms_consumer_t *consumer;
    zjms_message_t *message;

    assert_ok(zjms_directory_new(NULL, &directory));
    assert_ok(zjms_directory_lookup_factory(directory, "ConnectionFactory", &factory));
    assert_ok(zjms_directory_lookup_destination(directory, "Q1", &queue));
    assert_ok(zjms_connection_new(factory, &connection));
    assert_ok(zjms_session_new(connection, ZJMS_SESSION_TRANSACTED, &session));
    assert_ok(zjms_producer_new(session, queue, &producer));
    assert_ok(zjms_consumer_new(session, queue, "qty > 10", &consumer));
    assert_ok(zjms_connection_start(connection));
    zjms_directory_destroy(&directory);
    zjms_factory_destroy(&factory);
    zjms_destination_destroy(&queue);

    assert_ok(zjms_message_new_text("hello", &message));
    assert_ok(zjms_message_set_property(message, "qty", zjms_int(12)));
    assert_ok(zjms_producer_send(producer, OWN(message)));
    expect_nothing(consumer);
    assert_ok(zjms_session_commit(session));

    zjms_value_t value;
    assert_ok(zjms_message_get_property(expect_words(consumer, "hello"), "qty", ZJMS_LONG, &value));
    ck_assert_int_eq(value.integer, 12);
    zjms_connection_destroy(&connection);
    zjms_session_destroy(&session);
    zjms_producer_destroy(&producer);
    zjms_consumer_destroy(&consumer);
}
