/*
 * publisher [N]: publishes N text messages and an end marker to Topic1, in the five classic steps of JMS.
 * Start a subscriber first, and set ZJMS_JNDI to the jndi.properties beside this file.
 */
#include "check.h"

int main(int argc, char **argv)
{
    long count = count_argument(argc, argv, 10);

    zjms_directory_t *directory;
    zjms_factory_t *factory;
    zjms_destination_t *topic;
    check(zjms_directory_new(NULL, &directory));
    check(zjms_directory_lookup_factory(directory, "ConnectionFactory", &factory));
    check(zjms_directory_lookup_destination(directory, "Topic1", &topic));

    zjms_connection_t *connection;
    zjms_session_t *session;
    zjms_producer_t *producer;
    check(zjms_connection_new(factory, &connection));
    check(zjms_session_new(connection, ZJMS_AUTO_ACKNOWLEDGE, &session));
    check(zjms_producer_new(session, topic, &producer));

    /* Send only borrows the message, so one will do. */
    zjms_message_t *message;
    check(zjms_message_new_text(NULL, &message));
    for (long i = 1; i <= count; i++) {
        char text[32];
        snprintf(text, sizeof text, "Message %ld", i);
        check(zjms_message_set_text(message, text));
        check(zjms_producer_send(producer, message));
    }

    zjms_message_t *end_marker;
    check(zjms_message_new(&end_marker));
    check(zjms_producer_send(producer, end_marker));

    /* Close returns once every subscriber has the messages. */
    check(zjms_connection_close(connection));
    printf("Published %ld messages\n", count);

    zjms_message_destroy(&end_marker);
    zjms_message_destroy(&message);
    zjms_producer_destroy(&producer);
    zjms_session_destroy(&session);
    zjms_connection_destroy(&connection);
    zjms_destination_destroy(&topic);
    zjms_factory_destroy(&factory);
    zjms_directory_destroy(&directory);
    return 0;
}
