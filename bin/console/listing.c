#include "console/listing.h"

#include <stdlib.h>

#include "base/name.h"
#include "base/numbers.h"
#include "common/tool.h"

enum { DEFAULT_LIMIT = 100, MAX_LIMIT = 1000 };

static const char *const EXACT_COLUMNS[] = {"name", "client_id", "kind", "topic", "owner"};

bool row_is_dead_letters(const json_t *row)
{
    return slice_starts_with(slice_of(row_text(row, "name")), NAME_DEAD_LETTERS) && !json_object_get(row, "topic");
}

bool row_is_unconsumed(const json_t *row)
{
    return row_number(row, "depth") > row_number(row, "delayed") && row_number(row, "consumers") == 0 &&
           !row_is_dead_letters(row);
}

static bool has_messages(const json_t *row)
{
    return row_number(row, "depth") + row_number(row, "in_flight") + row_number(row, "forwarding") > 0;
}

static bool has_dead_letters(const json_t *row)
{
    return row_is_dead_letters(row) && has_messages(row);
}

static bool is_paused(const json_t *row)
{
    return row_number(row, "paused") > 0;
}

typedef struct {
    const char *name;
    bool (*accepts)(const json_t *row);
} filter_t;

static const filter_t FILTERS[] = {
    {"", NULL},
    {"messages", has_messages},
    {"unconsumed", row_is_unconsumed},
    {"dead", has_dead_letters},
    {"paused", is_paused},
};

bool listing_takes(const char *argument)
{
    static const char *const names[] = {"search", "only", "sort", "offset", "limit"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcmp(argument, names[i]) == 0)
            return true;
    for (size_t i = 0; i < COUNT_OF(EXACT_COLUMNS); i++)
        if (strcmp(argument, EXACT_COLUMNS[i]) == 0)
            return true;
    return false;
}

zjms_err_t argument_number(const json_t *arguments, const char *name, int64_t least, int64_t most, int64_t *number)
{
    const char *text = json_string_value(json_object_get(arguments, name));
    return text ? tool_parse_number(name, text, least, most, number) : ZJMS_OK;
}

static bool has_text(json_t *row, const char *search)
{
    for (void *at = json_object_iter(row); at; at = json_object_iter_next(row, at)) {
        const char *text = json_string_value(json_object_iter_value(at));
        if (text && strcasestr(text, search))
            return true;
    }
    return false;
}

zjms_err_t listing_select(const json_t *rows, const json_t *arguments, json_t **selected_p)
{
    *selected_p = NULL;
    const filter_t *filter = FILTERS;
    while (strcmp(filter->name, row_text(arguments, "only")) != 0)
        if (++filter == FILTERS + COUNT_OF(FILTERS))
            return error_set(ZJMS_EINVAL, "only is messages, unconsumed, dead or paused");
    const char *search = row_text(arguments, "search");
    const char *exact[COUNT_OF(EXACT_COLUMNS)];
    for (size_t i = 0; i < COUNT_OF(exact); i++)
        exact[i] = json_string_value(json_object_get(arguments, EXACT_COLUMNS[i]));

    json_t *row;
    *selected_p = json_array();
    ROWS_EACH (row, rows) {
        bool is_wanted = !filter->accepts || filter->accepts(row);
        for (size_t i = 0; is_wanted && i < COUNT_OF(exact); i++)
            is_wanted = !exact[i] || strcmp(row_text(row, EXACT_COLUMNS[i]), exact[i]) == 0;
        if (is_wanted && (!*search || has_text(row, search)))
            json_array_append(*selected_p, row);
    }
    return ZJMS_OK;
}

/* The column is looked up once for each row, and not in each comparison. */
typedef struct {
    const char *text;
    double number;
    size_t index;
} sort_key_t;

static int compare_keys(const void *a_p, const void *b_p, void *direction)
{
    const sort_key_t *a = a_p;
    const sort_key_t *b = b_p;
    int order = a->number != b->number ? (a->number < b->number ? -1 : 1) : strverscmp(a->text, b->text);
    return order != 0 ? order * *(const int *)direction : (a->index > b->index) - (a->index < b->index);
}

static json_t *sorted_part(const json_t *rows, const char *sort, size_t offset, size_t limit)
{
    int direction = *sort == '-' ? -1 : 1;
    const char *column = sort + (*sort == '-');
    size_t count = json_array_size(rows);
    sort_key_t *keys = rows_allocate(count * sizeof *keys);
    const json_t *row;
    ROWS_EACH (row, rows)
        keys[row_index] = (sort_key_t){row_text(row, column), row_number(row, column), row_index};
    if (*column)
        qsort_r(keys, count, sizeof *keys, compare_keys, &direction);
    json_t *part = json_array();
    for (size_t i = offset; i < count && i - offset < limit; i++)
        json_array_append(part, json_array_get(rows, keys[i].index));
    free(keys);
    return part;
}

zjms_err_t listing_page(const json_t *rows, const json_t *arguments, json_t **page_p)
{
    int64_t offset = 0;
    int64_t limit = DEFAULT_LIMIT;
    json_t *selected = NULL;
    *page_p = NULL;
    zjms_err_t err = argument_number(arguments, "offset", 0, INT32_MAX, &offset);
    if (err == ZJMS_OK)
        err = argument_number(arguments, "limit", 1, MAX_LIMIT, &limit);
    if (err == ZJMS_OK)
        err = listing_select(rows, arguments, &selected);
    if (err == ZJMS_OK)
        *page_p = json_pack("{sI sI sI so}", "total", (json_int_t)json_array_size(rows), "matched",
                            (json_int_t)json_array_size(selected), "offset", (json_int_t)offset, "rows",
                            sorted_part(selected, row_text(arguments, "sort"), (size_t)offset, (size_t)limit));
    json_decref(selected);
    return err;
}
