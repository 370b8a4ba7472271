/*
 * Prints what was published to topic:news since it last ran. Run zjms-dispatcher, run this once to subscribe, publish
 * with zjms-send topic:news TEXT, and run it again.
 */
#include "check.h"
#include "drain.h"

int main(void)
{
    /* The client id and the subscription's name together find the same subscription next time. */
    zjms_context_t *jms;
    zjms_consumer_t *consumer;
    check(zjms_context_new(NULL, ZJMS_CLIENT_ACKNOWLEDGE, &jms));
    check(zjms_context_set_client_id(jms, "news-reader"));
    check(zjms_context_new_consumer_durable(jms, "topic:news", "headlines", NULL, false, &consumer));

    long count = 0;
    zjms_message_t *message;
    zjms_err_t err;
    while ((err = receive_until_drained(consumer, &message)) == ZJMS_OK) {
        const char *text;
        puts(zjms_message_get_text(message, &text, NULL) == ZJMS_OK && text ? text : "(no text)");
        zjms_message_destroy(&message);
        count++;
    }
    if (err != ZJMS_EEOF)
        check(err);

    /* If the program dies before this, the next run prints the same messages again. */
    if (fflush(stdout) == 0)
        check(zjms_context_acknowledge(jms));
    printf("%ld since the last run\n", count);

    zjms_consumer_destroy(&consumer);
    zjms_context_destroy(&jms);
    return 0;
}
