/* Encodes a message into memory that needs its own way of copying. message.h has the usual ways. */
#ifndef MESSAGE_PACK_H
#define MESSAGE_PACK_H

#include "message/message.h"

/* It returns 0. */
typedef int message_write_fn(void *user, const char *data, size_t size);

/* Give `write` the bytes that message_pack would append, piece by piece. */
void message_pack_through(const zjms_message_t *self, message_write_fn *write, void *user);

#endif
