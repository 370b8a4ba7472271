#include "console/message_row.h"

#include "admin/rows.h"
#include "base/numbers.h"
#include "common/json_value.h"
#include "common/render.h"

enum { LARGEST_LISTED_BODY = 16 << 10, PREVIEW_SIZE = 256 };

static const char *const KINDS[] = {
    [ZJMS_BODY_NONE] = "none", [ZJMS_BODY_TEXT] = "text",     [ZJMS_BODY_BYTES] = "bytes",
    [ZJMS_BODY_MAP] = "map",   [ZJMS_BODY_STREAM] = "stream", [ZJMS_BODY_OBJECT] = "object"};

zjms_err_t message_row_write(zjms_message_t *message, bool is_whole, buffer_t *out)
{
    buffer_t body = {0};
    zjms_err_t err = render_body(message, &body);
    buffer_printf(out, "{\"kind\":\"%s\",\"size\":%zu,", KINDS[zjms_message_kind(message)], body.size);
    is_whole = is_whole || body.size <= LARGEST_LISTED_BODY;
    if (!is_whole) {
        json_t *preview = json_of_text((slice_t){body.data, PREVIEW_SIZE});
        buffer_printf(out, "\"preview\":");
        json_write(preview, out);
        buffer_printf(out, ",");
        json_decref(preview);
    }
    buffer_free(&body);
    buffer_printf(out, "\"message\":");
    if (err == ZJMS_OK)
        err = (is_whole ? render_json : render_json_without_body)(message, out);
    buffer_printf(out, "}");
    return err;
}
