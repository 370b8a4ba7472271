/*
 * One thread and one poll() serve two consumers: it prints prices until a control message comes. Try
 * zjms-send topic:prices.ACME 12.5, then zjms-send topic:control stop. Your own descriptors would join the same array.
 */
#include <errno.h>
#include <poll.h>

#include "check.h"

enum { PRICES, CONTROL, SOURCES };

/* The descriptor is level-triggered, so one receive for each wake-up is enough. */
static bool print_next(zjms_consumer_t *consumer)
{
    zjms_message_t *message;
    zjms_err_t err = zjms_consumer_receive(consumer, ZJMS_NO_WAIT, &message);
    if (err == ZJMS_ETIMEDOUT)
        return false;
    check(err);

    const zjms_destination_t *topic;
    const char *text;
    check(zjms_message_get_destination(message, &topic));
    if (zjms_message_get_text(message, &text, NULL) != ZJMS_OK)
        text = "(not text)";
    printf("%s: %s\n", zjms_destination_name(topic), text ? text : "");
    fflush(stdout);
    zjms_message_destroy(&message);
    return true;
}

int main(void)
{
    const char *const topics[SOURCES] = {"topic:prices.*", "topic:control"};
    zjms_context_t *jms;
    zjms_consumer_t *consumers[SOURCES];
    struct pollfd waits[SOURCES];
    check(zjms_context_new(NULL, ZJMS_AUTO_ACKNOWLEDGE, &jms));
    for (int i = 0; i < SOURCES; i++) {
        check(zjms_context_new_consumer(jms, topics[i], NULL, &consumers[i]));
        check(zjms_consumer_fd(consumers[i], &waits[i].fd));
        waits[i].events = POLLIN;
    }
    puts("Event loop is ready");
    fflush(stdout);

    for (bool is_stopped = false; !is_stopped;) {
        if (poll(waits, SOURCES, -1) < 0 && errno != EINTR) {
            perror("poll");
            break;
        }
        if (waits[PRICES].revents)
            print_next(consumers[PRICES]);
        if (waits[CONTROL].revents)
            is_stopped = print_next(consumers[CONTROL]);
    }

    for (int i = 0; i < SOURCES; i++)
        zjms_consumer_destroy(&consumers[i]);
    zjms_context_destroy(&jms);
    return 0;
}
