/* Typed values in JSON lines, as zjms-send(1) describes them. Every value comes back as it went, even through jq. */
#ifndef COMMON_JSON_VALUE_H
#define COMMON_JSON_VALUE_H

#include <jansson.h>
#include <zjms.h>

#include "base/buffer.h"

/* On one line. NULL, as from a constructor that had no memory, fails the buffer. */
void json_write(const json_t *json, buffer_t *out);
/* `text` is valid UTF-8. */
void json_write_text(slice_t text, buffer_t *out);
/* As a string of base64, or null when absent. */
void json_write_base64(slice_t bytes, buffer_t *out);
void json_write_value(zjms_value_t value, buffer_t *out);

/* Accepts 7.0 too, which is how tools built on floating point write 7. */
bool json_read_whole_number(const json_t *json, int64_t *number);
/* The value borrows from `json`, or from `scratch` until that is next used. */
zjms_err_t json_read_base64(const json_t *json, buffer_t *scratch, zjms_value_t *value);
zjms_err_t json_read_value(json_t *json, buffer_t *scratch, zjms_value_t *value);

#endif
