/*
 * queue-receiver: two listeners share Queue1, each message going to one of them, up to the sender's end marker.
 * Run zjms-dispatcher, and set ZJMS_JNDI to the jndi.properties beside this file.
 */
#include <semaphore.h>

#include "check.h"
#include "drain.h"

enum { RECEIVERS = 2 };

typedef struct {
    int number;
    long count;
    zjms_session_t *session;
    zjms_consumer_t *consumer;
} receiver_t;

static sem_t ended;

/* Returning ZJMS_OK acknowledges the message; anything else has it delivered again. */
static zjms_err_t on_message(zjms_message_t *message, void *user)
{
    receiver_t *receiver = (receiver_t *)user;
    if (zjms_message_kind(message) == ZJMS_BODY_NONE) {
        sem_post(&ended);
        return ZJMS_OK;
    }
    const char *text;
    zjms_err_t err = zjms_message_get_text(message, &text, NULL);
    if (err != ZJMS_OK)
        return err;
    printf("Receiver %d: %s\n", receiver->number, text ? text : "");
    receiver->count++;
    return ZJMS_OK;
}

int main(void)
{
    zjms_directory_t *directory;
    zjms_destination_t *queue;
    zjms_connection_t *connection;
    check(zjms_directory_new(NULL, &directory));
    check(zjms_directory_lookup_destination(directory, "Queue1", &queue));
    check(zjms_connection_new(NULL, &connection));
    sem_init(&ended, 0, 0);

    /* Listeners of different sessions run in parallel. */
    receiver_t receivers[RECEIVERS];
    for (int i = 0; i < RECEIVERS; i++) {
        receivers[i].number = i + 1;
        receivers[i].count = 0;
        check(zjms_session_new(connection, ZJMS_AUTO_ACKNOWLEDGE, &receivers[i].session));
        check(zjms_consumer_new(receivers[i].session, queue, NULL, &receivers[i].consumer));
        check(zjms_consumer_set_listener(receivers[i].consumer, on_message, &receivers[i]));
    }
    puts("Receivers are ready");
    fflush(stdout);
    check(zjms_connection_start(connection));
    sem_wait(&ended);

    /* The marker may have overtaken messages that were on their way to the other receiver. */
    for (int i = 0; i < RECEIVERS; i++)
        check(zjms_consumer_set_listener(receivers[i].consumer, NULL, NULL));
    for (int i = 0; i < RECEIVERS; i++) {
        zjms_message_t *message;
        while (receive_until_drained(receivers[i].consumer, &message) == ZJMS_OK) {
            if (on_message(message, &receivers[i]) != ZJMS_OK)
                fprintf(stderr, "Skipped a message: %s\n", zjms_error_detail());
            zjms_message_destroy(&message);
        }
    }
    check(zjms_connection_close(connection));
    printf("Received %ld messages: %ld and %ld\n", receivers[0].count + receivers[1].count, receivers[0].count,
           receivers[1].count);

    for (int i = 0; i < RECEIVERS; i++) {
        zjms_consumer_destroy(&receivers[i].consumer);
        zjms_session_destroy(&receivers[i].session);
    }
    zjms_connection_destroy(&connection);
    zjms_destination_destroy(&queue);
    zjms_directory_destroy(&directory);
    return 0;
}
