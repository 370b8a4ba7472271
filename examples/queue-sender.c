/*
 * queue-sender [N]: sends N persistent messages and an end marker to Queue1, before or after a receiver starts.
 * Run zjms-dispatcher, and set ZJMS_JNDI to the jndi.properties beside this file.
 */
#include "check.h"

int main(int argc, char **argv)
{
    long count = count_argument(argc, argv, 10);

    zjms_context_t *jms;
    check(zjms_context_new(NULL, ZJMS_AUTO_ACKNOWLEDGE, &jms));

    /* Each send returns once its message is on disk. */
    for (long i = 1; i <= count; i++) {
        char text[32];
        snprintf(text, sizeof text, "Message %ld", i);
        check(zjms_context_send_text(jms, "Queue1", text));
    }

    zjms_message_t *end_marker;
    check(zjms_message_new(&end_marker));
    check(zjms_context_send(jms, "Queue1", end_marker));
    printf("Sent %ld messages\n", count);

    zjms_message_destroy(&end_marker);
    zjms_context_destroy(&jms);
    return 0;
}
