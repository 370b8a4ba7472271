#include "admin/rows.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "base/pack.h"
#include "base/scan.h"
#include "base/utf8.h"
#include "common/json_value.h"
#include "common/tool.h"

enum { MAX_DEPTH = 8 };

static void *exit_if_null(void *memory)
{
    if (!memory)
        exit(tool_report(error_no_memory()));
    return memory;
}

static void *allocate_or_exit(size_t size)
{
    return exit_if_null(malloc(MAX(size, 1)));
}

void *rows_allocate(size_t size)
{
    return exit_if_null(calloc(1, MAX(size, 1)));
}

void rows_start(void)
{
    json_set_alloc_funcs(allocate_or_exit, free);
}

json_t *json_of_text(slice_t text)
{
    static const char replacement[] = "\xef\xbf\xbd";
    if (!text.data)
        return json_null();
    char *mended = allocate_or_exit(text.size * strlen(replacement));
    size_t size = 0;
    for (size_t at = 0; at < text.size;) {
        uint32_t code_point;
        size_t length = utf8_decode(slice_after(text, at), &code_point);
        slice_t piece = length ? (slice_t){text.data + at, length} : slice_of(replacement);
        memcpy(mended + size, piece.data, piece.size);
        size += piece.size;
        at += MAX(length, 1);
    }
    json_t *value = json_stringn_nocheck(mended, size);
    free(mended);
    return value;
}

static json_t *scan_value(scan_t *scan, int depth);

static json_t *scan_elements(scan_t *scan, uint64_t count, int depth)
{
    json_t *array = json_array();
    while (count-- > 0 && !scan->failed)
        json_array_append_new(array, scan_value(scan, depth));
    return array;
}

/* Most values equal those of the row above. Sharing them saves much memory in a table of many rows. */
static json_t *scan_members(scan_t *scan, uint64_t count, int depth, const json_t *above)
{
    json_t *object = json_object();
    while (count-- > 0 && !scan->failed) {
        json_t *key = json_of_text(scan_str(scan));
        json_t *value = scan_value(scan, depth);
        json_t *earlier = json_object_get(above, json_string_value(key));
        bool is_shared = (json_is_integer(value) || json_is_string(value)) && json_equal(value, earlier);
        json_object_set(object, json_string_value(key), is_shared ? earlier : value);
        json_decref(value);
        json_decref(key);
    }
    return object;
}

/* A kind of value that only a later dispatcher sends is shown as null. */
static json_t *scan_value(scan_t *scan, int depth)
{
    if (depth > MAX_DEPTH)
        scan_fail(scan);
    scan_token_t token = scan_token(scan);
    switch (token.type) {
    case SCAN_BOOL:
        return json_boolean(token.number);
    case SCAN_INTEGER:
        return json_integer(token.negative ? (int64_t)token.number : (int64_t)MIN(token.number, (uint64_t)INT64_MAX));
    case SCAN_FLOAT:
    case SCAN_DOUBLE:
        return json_real(token.real);
    case SCAN_STR:
        return json_of_text(token.bytes);
    case SCAN_ARRAY:
        return scan_elements(scan, token.number, depth + 1);
    case SCAN_MAP:
        return scan_members(scan, token.number, depth + 1, NULL);
    default:
        return json_null();
    }
}

zjms_err_t rows_parse(slice_t packed, json_t **rows_p)
{
    scan_t scan = scan_of(packed);
    *rows_p = json_array();
    for (uint32_t count = scan_array(&scan); count > 0 && !scan.failed; count--) {
        const json_t *above = json_array_get(*rows_p, json_array_size(*rows_p) - 1);
        json_array_append_new(*rows_p, scan_members(&scan, scan_map(&scan), 0, above));
    }
    if (!scan.failed)
        return ZJMS_OK;
    json_decref(*rows_p);
    *rows_p = NULL;
    return error_set(ZJMS_EPROTOCOL, "the dispatcher's answer is not a list of rows; is it of another version?");
}

void rows_write_json(buffer_t *out, const json_t *rows)
{
    const json_t *row;
    ROWS_EACH (row, rows) {
        json_write(row, out);
        buffer_append(out, "\n", 1);
    }
}

typedef struct {
    const char *column;
    bool descending;
} order_t;

static int compare_rows(const void *a_p, const void *b_p, void *user)
{
    const json_t *a = *(json_t *const *)a_p;
    const json_t *b = *(json_t *const *)b_p;
    const order_t *order = user;
    if (!order->descending)
        return strcmp(row_text(a, order->column), row_text(b, order->column));
    double difference = row_number(b, order->column) - row_number(a, order->column);
    return difference > 0 ? 1 : difference < 0 ? -1 : strcmp(row_text(a, "name"), row_text(b, "name"));
}

void rows_sort(json_t *rows, const char *column, bool descending)
{
    size_t count = json_array_size(rows);
    json_t **sorted = allocate_or_exit(count * sizeof(json_t *));
    for (size_t i = 0; i < count; i++)
        sorted[i] = json_incref(json_array_get(rows, i));
    qsort_r(sorted, count, sizeof(json_t *), compare_rows, &(order_t){column, descending});
    for (size_t i = 0; i < count; i++)
        json_array_set_new(rows, i, sorted[i]);
    free(sorted);
}

void arguments_pack(buffer_t *out, json_t *row)
{
    const char *name;
    json_t *value;
    pack_map(out, json_object_size(row));
    json_object_foreach (row, name, value) {
        pack_text(out, name);
        pack_text(out, json_string_value(value));
    }
}

const char *row_text(const json_t *row, const char *column)
{
    const char *text = json_string_value(json_object_get(row, column));
    return text ? text : "";
}

double row_number(const json_t *row, const char *column)
{
    const json_t *value = json_object_get(row, column);
    return json_is_true(value) ? 1 : json_number_value(value);
}
