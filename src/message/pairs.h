/* A part that holds name and value pairs: the properties, or a map body. */
#ifndef MESSAGE_PAIRS_H
#define MESSAGE_PAIRS_H

#include "message/part.h"

/* Names are followed by a NUL. The value must have passed value_check. The part may grow to `limit` bytes. */
zjms_err_t pairs_set(part_t *self, slice_t name, const zjms_value_t *value, size_t limit);
/* The value, which lies in the part, is null when there is no such name. */
bool pairs_find(part_t *self, slice_t name, zjms_value_t *value);
/* Lend the name at a position below `count`, and give its value as it lies in the part. */
zjms_err_t pairs_at(part_t *self, size_t position, const char **name, zjms_value_t *value);
void pairs_drop_index(part_t *self);

#endif
