#include "admin/table.h"

#include <ctype.h>

#include "admin/text.h"
#include "base/numbers.h"

enum { MAX_COLUMNS = 48, GAP = 2, NARROWEST_NAME = 12, WIDEST_TEXT = 60 };

static const char ONLY_WHEN_WIDE[] = "enqueued dequeued subscriber_id ";
static const char RARE[] = "delayed expired dropped dead_lettered damaged forwarding temporary declared client_id "
                           "selector no_local relayed unknown_gaps reachable pending paused replaced subscription ";
/* These say nothing of a host with the embedded store, even in a wide table. */
static const char ONLY_WITH_FAILOVER[] = "role standbys synchronous_standby ";

typedef struct {
    const char *name;
    size_t width;
    bool is_text; /* else it is aligned right */
} column_t;

typedef struct {
    column_t columns[MAX_COLUMNS];
    size_t count;
    buffer_t cell;
} table_t;

static bool is_listed(const char *list, const char *name)
{
    for (const char *at = list; *at; at = strchr(at, ' ') + 1) {
        if (slice_is((slice_t){at, strcspn(at, " ")}, name))
            return true;
    }
    return false;
}

static bool is_as_usual_throughout(const json_t *rows, const char *column)
{
    double usual = strcmp(column, "reachable") == 0;
    const json_t *row;
    ROWS_EACH (row, rows) {
        if (row_number(row, column) != usual || *row_text(row, column))
            return false;
    }
    return true;
}

static bool is_shown(const json_t *rows, const char *column, const table_style_t *style)
{
    if (style->hidden && is_listed(style->hidden, column))
        return false;
    if (is_listed(ONLY_WITH_FAILOVER, column))
        return !is_as_usual_throughout(rows, "role");
    return style->wide ||
           !(is_listed(ONLY_WHEN_WIDE, column) || (is_listed(RARE, column) && is_as_usual_throughout(rows, column)));
}

static void choose_columns(table_t *self, const json_t *rows, const table_style_t *style)
{
    json_t *seen = json_object();
    json_t *row;
    ROWS_EACH (row, rows) {
        const char *name;
        json_t *value;
        json_object_foreach (row, name, value) {
            if (json_object_get(seen, name))
                continue;
            json_object_set_new(seen, name, json_true());
            if (self->count < MAX_COLUMNS && is_shown(rows, name, style))
                self->columns[self->count++] = (column_t){.name = name};
        }
    }
    json_decref(seen);
}

/* The unit is left out where the values carry their own. */
static slice_t label_of(const char *column)
{
    return (slice_t){column, strlen(column) - (column_is_duration(column) ? strlen("_ms") : 0)};
}

/* The heading, if `row` is NULL. */
static slice_t format_cell(table_t *self, const column_t *column, const json_t *row)
{
    buffer_clear(&self->cell);
    if (row) {
        text_append_value(&self->cell, column->name, json_object_get(row, column->name));
    } else {
        slice_t label = label_of(column->name);
        for (size_t i = 0; i < label.size; i++)
            buffer_printf(&self->cell, "%c", toupper((unsigned char)label.data[i]));
    }
    return buffer_slice(&self->cell);
}

static void measure_columns(table_t *self, const json_t *rows, size_t shown, const table_style_t *style)
{
    size_t total = 0;
    for (column_t *column = self->columns; column < self->columns + self->count; column++) {
        column->width = text_width(format_cell(self, column, NULL));
        for (size_t i = 0; i < shown; i++) {
            const json_t *row = json_array_get(rows, i);
            size_t width = text_width(format_cell(self, column, row));
            column->width = MAX(column->width, width);
            const json_t *value = json_object_get(row, column->name);
            column->is_text |= value && !json_is_number(value) && !json_is_null(value);
        }
        if (!style->wide && strcmp(column->name, "selector") == 0)
            column->width = MIN(column->width, WIDEST_TEXT);
        total += column->width + GAP;
    }
    column_t *first = self->columns;
    if (style->max_width && first->width > NARROWEST_NAME)
        first->width = MAX(NARROWEST_NAME, less_or_zero(first->width, less_or_zero(total - GAP, style->max_width)));
}

static void write_line(table_t *self, buffer_t *out, const json_t *row)
{
    size_t spaces = 0;
    for (const column_t *column = self->columns; column < self->columns + self->count; column++) {
        slice_t cell = format_cell(self, column, row);
        size_t padding = column->is_text ? 0 : less_or_zero(column->width, text_width(cell));
        buffer_printf(out, "%*s", (int)(spaces + padding), "");
        spaces = column->width - padding - text_append(out, cell, column->width) + GAP;
        out->failed |= self->cell.failed;
    }
    buffer_append(out, "\n", 1);
}

void table_write(buffer_t *out, const json_t *rows, const table_style_t *style)
{
    table_t table = {0};
    size_t count = json_array_size(rows);
    size_t shown = style->max_rows && count > style->max_rows ? style->max_rows - 1 : count;
    choose_columns(&table, rows, style);
    measure_columns(&table, rows, shown, style);
    write_line(&table, out, NULL);
    for (size_t i = 0; i < shown; i++)
        write_line(&table, out, json_array_get(rows, i));
    if (shown < count)
        buffer_printf(out, "and %zu more\n", count - shown);
    buffer_free(&table.cell);
}

void table_write_record(buffer_t *out, json_t *row)
{
    const char *name;
    json_t *value;
    size_t width = 0;
    json_object_foreach (row, name, value)
        width = MAX(width, text_width(label_of(name)));
    json_object_foreach (row, name, value) {
        size_t padding = width + GAP - text_append(out, label_of(name), 0);
        buffer_printf(out, "%*s", (int)padding, "");
        text_append_value(out, name, value);
        buffer_append(out, "\n", 1);
    }
}
