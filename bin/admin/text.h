/* Formats text for a terminal, so that users' names and selectors cannot inject escape codes or misalign columns. */
#ifndef ADMIN_TEXT_H
#define ADMIN_TEXT_H

#include "admin/rows.h"

/* The columns that text_append would fill. */
size_t text_width(slice_t text);
/* Append with control characters made harmless, cut with an ellipsis to at most `most` columns; 0 is no limit. */
size_t text_append(buffer_t *out, slice_t text, size_t most);
/* Append a value as people read it. The column's name tells durations and sizes from counts. */
void text_append_value(buffer_t *out, const char *column, const json_t *value);
/* Write to stdout, and free. */
zjms_err_t text_print(buffer_t *text);

bool column_is_duration(const char *column);
bool column_is_size(const char *column);

#endif
