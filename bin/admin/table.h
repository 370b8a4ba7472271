/* Rows as aligned text. A table has whatever columns its rows have, so it shows those of a later dispatcher too. */
#ifndef ADMIN_TABLE_H
#define ADMIN_TABLE_H

#include "admin/rows.h"

typedef struct {
    const char *hidden; /* columns to leave out, each followed by a space, or NULL */
    bool wide;          /* also show the running totals, and optional columns that are all empty */
    size_t max_width;   /* to which the first column is shortened; 0 for any */
    size_t max_rows;    /* the last of which says how many more there are; 0 for any */
} table_style_t;

void table_write(buffer_t *out, const json_t *rows, const table_style_t *style);
/* One row, as a line for each column. */
void table_write_record(buffer_t *out, json_t *row);

#endif
