/* One message through a topic, which needs no dispatcher and no settings. */
#include "check.h"

int main(void)
{
    zjms_context_t *jms;
    zjms_consumer_t *consumer;
    check(zjms_context_new(NULL, ZJMS_AUTO_ACKNOWLEDGE, &jms));
    check(zjms_context_new_consumer(jms, "topic:greetings", NULL, &consumer));

    /* The consumer gets everything that is published from here on, so there is nothing to wait for. */
    check(zjms_context_send_text(jms, "topic:greetings", "Hello, world"));

    zjms_message_t *message;
    const char *text;
    check(zjms_consumer_receive(consumer, ZJMS_FOREVER, &message));
    check(zjms_message_get_text(message, &text, NULL));
    puts(text);

    zjms_message_destroy(&message);
    zjms_consumer_destroy(&consumer);
    zjms_context_destroy(&jms);
    return 0;
}
