/* Builds a draft from one record of input. A draft is a message to send, together with its delivery options. */
#ifndef COMMON_DRAFT_H
#define COMMON_DRAFT_H

#include "base/slice.h"
#include "common/delivery.h"

typedef struct {
    zjms_message_t *message;
    delivery_t delivery;
} draft_t;

/* A text message, or a bytes message if `body` is not UTF-8. */
zjms_err_t draft_new_message(slice_t body, zjms_message_t **message);
/* Read one JSON line. `directory` resolves its reply_to. The message is yours to destroy, and NULL on failure. */
zjms_err_t draft_from_json(slice_t line, zjms_directory_t *directory, draft_t *self);

#endif
