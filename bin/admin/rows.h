/* Every listing is a JSON array of objects, whether the dispatcher or the registry supplied it. */
#ifndef ADMIN_ROWS_H
#define ADMIN_ROWS_H

#include <jansson.h>

#include "base/buffer.h"
#include "base/error.h"

#define ROWS_EACH(row, rows) for (size_t row##_index = 0; ((row) = json_array_get(rows, row##_index)); row##_index++)

/* Make Jansson end the program when memory runs out, so that no listing is silently cut short. */
void rows_start(void);
/* Zeroed memory for you to free, on the same terms. */
void *rows_allocate(size_t size);

/* From the dispatcher's array of maps. */
zjms_err_t rows_parse(slice_t packed, json_t **rows_p);
void rows_write_json(buffer_t *out, const json_t *rows);
/* By a text column, or with `descending` by a number column and then by name. */
void rows_sort(json_t *rows, const char *column, bool descending);

/* An object of strings, or NULL, as a MessagePack map. */
void arguments_pack(buffer_t *out, json_t *row);
/* Null if absent. Bytes that are not UTF-8 become U+FFFD. */
json_t *json_of_text(slice_t text);
/* "" and 0 for a column that is missing or of another type. A boolean counts as 0 or 1. */
const char *row_text(const json_t *row, const char *column);
double row_number(const json_t *row, const char *column);

#endif
