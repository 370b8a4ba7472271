/* Showing a received message: its body alone, or all of it as a JSON line. */
#ifndef COMMON_RENDER_H
#define COMMON_RENDER_H

#include <zjms.h>

#include "base/buffer.h"

typedef struct {
    const char *key; /* as in JSON lines */
    zjms_value_t value;
} header_t;

typedef struct {
    header_t list[14];
    size_t count;
} headers_t;

/* The headers that the message has. They borrow from it. */
zjms_err_t render_list_headers(zjms_message_t *message, headers_t *headers);
/* Append a text, bytes or object body as it is, and a map or a stream as JSON. */
zjms_err_t render_body(zjms_message_t *message, buffer_t *out);
/* Append one JSON object, with no newline. */
zjms_err_t render_json(zjms_message_t *message, buffer_t *out);
zjms_err_t render_json_without_body(zjms_message_t *message, buffer_t *out);

#endif
