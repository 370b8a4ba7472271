/* Messages for tests that have no connection. */
#ifndef UNIT_SAMPLE_H
#define UNIT_SAMPLE_H

#include "message/message.h"
#include "selector/selector.h"
#include "support/owned.h"

/* What a receiver would be given for this item: message 7 of a run to "queue:sample". The caller destroys it. */
zjms_message_t *sample_receive_encoded_message(slice_t encoded, acknowledger_t *acknowledger);
/* The same for a message, with its priority, delivery mode and timestamp. */
zjms_message_t *sample_receive(const zjms_message_t *sent);
/* It borrows from a received message. */
selector_input_t sample_input(const zjms_message_t *received);

#endif
