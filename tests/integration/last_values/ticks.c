#include "ticks.h"

#include <string.h>

enum { LARGEST_TICK = 64 * 1024 };

void send_quotes(zjms_producer_t *producer, const char *words)
{
    char *rest = test_format("%s", words);
    for (char *word; (word = strtok_r(rest, " ", &rest));) {
        if (word[0] == '_')
            send_words(producer, word);
        else
            send_marked(producer, word, "symbol", zjms_string(test_format("%c", word[0])));
    }
}

void send_removal(zjms_producer_t *producer, const char *key)
{
    zjms_message_t *message = text_message("removed");
    assert_ok(zjms_message_set_property(message, "symbol", zjms_string(key)));
    assert_ok(zjms_message_set_property(message, "JMS_zjms_remove", zjms_bool(true)));
    assert_ok(zjms_producer_send(producer, message));
}

zjms_err_t send_tick(zjms_producer_t *producer, int64_t key, int64_t number, size_t size)
{
    static const char body[LARGEST_TICK];
    zjms_message_t *message;
    zjms_err_t err = zjms_message_new_bytes(body, size, &message);
    if (err == ZJMS_OK)
        err = zjms_message_set_property(message, "symbol", zjms_long(key));
    if (err == ZJMS_OK)
        err = zjms_message_set_property(message, "number", zjms_long(number));
    if (err == ZJMS_OK)
        err = zjms_producer_send(producer, message);
    zjms_message_destroy(&message);
    return err;
}

static int64_t long_property(zjms_message_t *message, const char *name)
{
    zjms_value_t value;
    assert_ok(zjms_message_get_property(message, name, ZJMS_LONG, &value));
    return value.integer;
}

int64_t tick_number(zjms_message_t *message)
{
    return long_property(message, "number");
}

int64_t tick_key(zjms_message_t *message)
{
    return long_property(message, "symbol");
}

zjms_producer_t *open_publisher(side_t side, const char *topic, zjms_delivery_mode_t mode, zjms_session_t **session_p)
{
    *session_p = open_session_on(side, ZJMS_AUTO_ACKNOWLEDGE);
    zjms_producer_t *producer = open_producer(*session_p, topic_named(topic));
    assert_ok(zjms_producer_set_delivery_mode(producer, mode));
    return producer;
}

zjms_consumer_t *open_subscriber(side_t side, const char *topic, const char *selector)
{
    return open_consumer(open_session_on(side, ZJMS_AUTO_ACKNOWLEDGE), topic_named(topic), selector);
}
