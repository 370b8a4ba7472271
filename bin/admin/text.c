#include "admin/text.h"

#include <inttypes.h>
#include <wchar.h>

#include "base/numbers.h"
#include "base/utf8.h"
#include "common/output.h"

typedef struct {
    slice_t shown;
    size_t width;
} glyph_t;

static glyph_t take_glyph(slice_t *text)
{
    uint32_t code_point = 0;
    slice_t bytes = {text->data, MAX(utf8_decode(*text, &code_point), 1)};
    *text = slice_after(*text, bytes.size);
    if (!utf8_is_printable(bytes))
        return (glyph_t){slice_of(code_point == '\n' || code_point == '\t' || code_point == '\r' ? " " : "?"), 1};
    int width = wcwidth((wchar_t)code_point);
    return (glyph_t){bytes, width < 0 ? 1 : (size_t)width};
}

size_t text_width(slice_t text)
{
    size_t width = 0;
    while (text.size > 0)
        width += take_glyph(&text).width;
    return width;
}

size_t text_append(buffer_t *out, slice_t text, size_t most)
{
    bool is_cut = most > 0 && text_width(text) > most;
    size_t width = 0;
    while (text.size > 0) {
        glyph_t glyph = take_glyph(&text);
        if (is_cut && width + glyph.width >= most) {
            buffer_printf(out, "…");
            return width + 1;
        }
        buffer_append(out, glyph.shown.data, glyph.shown.size);
        width += glyph.width;
    }
    return width;
}

static bool ends_with(const char *text, const char *end)
{
    return strlen(text) >= strlen(end) && strcmp(text + strlen(text) - strlen(end), end) == 0;
}

bool column_is_duration(const char *column)
{
    return ends_with(column, "_ms");
}

bool column_is_size(const char *column)
{
    return ends_with(column, "bytes") || ends_with(column, "memory") || ends_with(column, "_disk") ||
           ends_with(column, "_size");
}

static void append_duration(buffer_t *out, int64_t ms)
{
    int64_t seconds = ms / 1000;
    int64_t minutes = seconds / 60;
    int64_t hours = minutes / 60;
    if (ms < 0)
        buffer_printf(out, "forever");
    else if (seconds == 0)
        buffer_printf(out, ms ? "%" PRId64 "ms" : "%" PRId64, ms);
    else if (minutes == 0)
        buffer_printf(out, "%" PRId64 ".%" PRId64 "s", seconds, ms % 1000 / 100);
    else if (hours == 0)
        buffer_printf(out, "%" PRId64 "m%02" PRId64 "s", minutes, seconds % 60);
    else if (hours < 24)
        buffer_printf(out, "%" PRId64 "h%02" PRId64 "m", hours, minutes % 60);
    else
        buffer_printf(out, "%" PRId64 "d%02" PRId64 "h", hours / 24, hours % 24);
}

static void append_size(buffer_t *out, double size)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    size_t unit = 0;
    for (; size >= KIB && unit + 1 < COUNT_OF(units); unit++)
        size /= KIB;
    buffer_printf(out, "%.*f%s", unit > 0 && size < 100, size, size == 0 ? "" : units[unit]);
}

static void append_list(buffer_t *out, const char *column, const json_t *list)
{
    const json_t *element;
    ROWS_EACH (element, list) {
        buffer_printf(out, "%s", element_index ? ", " : "");
        text_append_value(out, column, element);
    }
}

void text_append_value(buffer_t *out, const char *column, const json_t *value)
{
    if (json_string_length(value) > 0)
        text_append(out, (slice_t){json_string_value(value), json_string_length(value)}, 0);
    else if (json_is_boolean(value))
        buffer_printf(out, json_is_true(value) ? "yes" : "no");
    else if (json_array_size(value) > 0)
        append_list(out, column, value);
    else if (!json_is_number(value))
        buffer_printf(out, "-");
    else if (json_is_real(value))
        buffer_printf(out, "%.*f", json_real_value(value) > 0 && json_real_value(value) < 10, json_real_value(value));
    else if (json_integer_value(value) == 0 && strncmp(column, "max_", strlen("max_")) == 0)
        buffer_printf(out, "none");
    else if (column_is_duration(column))
        append_duration(out, json_integer_value(value));
    else if (column_is_size(column))
        append_size(out, json_number_value(value));
    else
        buffer_printf(out, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
}

zjms_err_t text_print(buffer_t *text)
{
    zjms_err_t err = text->failed ? error_no_memory() : output_flush(text);
    buffer_free(text);
    return err;
}
