/* Messages with a key, which is the property "symbol". */
#ifndef LAST_VALUES_TICKS_H
#define LAST_VALUES_TICKS_H

#include "support/jms.h"

/* Send a text message for each word, with its first letter as the key. A word that starts with "_" has no key. */
void send_quotes(zjms_producer_t *producer, const char *words);
void send_removal(zjms_producer_t *producer, const char *key);

/* A tick has the property "number", a whole number as its key, and a body of `size` bytes. */
zjms_err_t send_tick(zjms_producer_t *producer, int64_t key, int64_t number, size_t size);
int64_t tick_number(zjms_message_t *message);
int64_t tick_key(zjms_message_t *message);

/* On a new connection. */
zjms_producer_t *open_publisher(side_t side, const char *topic, zjms_delivery_mode_t mode, zjms_session_t **session_p);
zjms_consumer_t *open_subscriber(side_t side, const char *topic, const char *selector);

#endif
