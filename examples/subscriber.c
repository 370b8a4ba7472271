/*
 * subscriber: counts the messages on Topic1 up to the publisher's end marker, in the five classic steps of JMS.
 * Set ZJMS_JNDI to the jndi.properties beside this file.
 */
#include <time.h>

#include "check.h"

static double now_seconds(void)
{
    struct timespec now;
    timespec_get(&now, TIME_UTC);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

int main(void)
{
    zjms_directory_t *directory;
    zjms_factory_t *factory;
    zjms_destination_t *topic;
    check(zjms_directory_new(NULL, &directory));
    check(zjms_directory_lookup_factory(directory, "ConnectionFactory", &factory));
    check(zjms_directory_lookup_destination(directory, "Topic1", &topic));

    zjms_connection_t *connection;
    zjms_session_t *session;
    zjms_consumer_t *consumer;
    check(zjms_connection_new(factory, &connection));
    check(zjms_session_new(connection, ZJMS_AUTO_ACKNOWLEDGE, &session));
    check(zjms_consumer_new(session, topic, NULL, &consumer));
    check(zjms_connection_start(connection));
    puts("Subscriber is ready");
    fflush(stdout);

    zjms_message_t *message;
    check(zjms_consumer_receive(consumer, ZJMS_FOREVER, &message));
    double started = now_seconds();
    long count = 0;
    while (zjms_message_kind(message) != ZJMS_BODY_NONE) {
        count++;
        zjms_message_destroy(&message);
        check(zjms_consumer_receive(consumer, ZJMS_FOREVER, &message));
    }
    double seconds = now_seconds() - started;
    printf("Received %ld messages in %.3f ms, %.0f a second\n", count, seconds * 1000, (double)count / seconds);

    zjms_message_destroy(&message);
    zjms_consumer_destroy(&consumer);
    zjms_session_destroy(&session);
    zjms_connection_destroy(&connection);
    zjms_destination_destroy(&topic);
    zjms_factory_destroy(&factory);
    zjms_directory_destroy(&directory);
    return 0;
}
