/* A message on its way out, made from a record of input, with what it asks of its delivery. */
#ifndef COMMON_DRAFT_H
#define COMMON_DRAFT_H

#include <zjms.h>

#include "base/slice.h"

enum { DELIVERY_UNSET = INT32_MIN };

/* Each is DELIVERY_UNSET where nothing was asked for. */
typedef struct {
    int64_t priority;
    int64_t mode;
    int64_t ttl_ms;
    int64_t delay_ms;
} delivery_t;

#define DELIVERY_NOTHING_SET ((delivery_t){DELIVERY_UNSET, DELIVERY_UNSET, DELIVERY_UNSET, DELIVERY_UNSET})

typedef struct {
    zjms_message_t *message;
    delivery_t delivery;
} draft_t;

/* What `first` sets, and for the rest what `second` does. */
delivery_t delivery_merge(delivery_t first, delivery_t second);
zjms_err_t delivery_of(zjms_producer_t *producer, delivery_t *self);
/* Give the producer those settings that are set. */
zjms_err_t delivery_apply(delivery_t self, zjms_producer_t *producer);

/* A text message, or a bytes message if `body` is not UTF-8. */
zjms_err_t draft_new_message(slice_t body, zjms_message_t **message);
/* Read one JSON line. `directory` resolves its reply_to. The message is yours to destroy, and NULL on failure. */
zjms_err_t draft_from_json(slice_t line, zjms_directory_t *directory, draft_t *self);

#endif
