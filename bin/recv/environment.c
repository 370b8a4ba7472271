#include "recv/environment.h"

#include <ctype.h>

#include "common/base64.h"
#include "common/render.h"
#include "common/tool.h"
#include "recv/process.h"

/* Linux's limit on one NAME=VALUE. */
enum { MAX_VARIABLE_SIZE = 128 * 1024 };

static void add_variable(buffer_t *out, const char *name, bool is_header, zjms_value_t value)
{
    char text[ZJMS_VALUE_TEXT_SIZE];
    if (value.type != ZJMS_BYTES)
        zjms_value_convert(value, ZJMS_STRING, text, &value);

    size_t start = out->size;
    buffer_printf(out, "%s%s=", is_header ? PROCESS_HEADER_PREFIX : PROCESS_PROPERTY_PREFIX, name);
    for (size_t i = start; is_header && i < out->size; i++)
        out->data[i] = (char)toupper((unsigned char)out->data[i]);
    size_t name_size = out->size - start - 1;
    if (value.type == ZJMS_BYTES)
        base64_encode((slice_t){value.data, value.size}, out);
    else
        buffer_append(out, value.data, value.size);
    if (out->failed)
        return;

    size_t size = out->size - start;
    if (size < MAX_VARIABLE_SIZE && !memchr(out->data + start, '\0', size)) {
        buffer_append(out, "", 1);
        return;
    }
    tool_say("%.*s is left unset, as its value %s; --json passes it on standard input", (int)name_size,
             out->data + start, size < MAX_VARIABLE_SIZE ? "has a NUL" : "is too long");
    out->size = start;
}

zjms_err_t environment_list(zjms_message_t *message, buffer_t *variables)
{
    headers_t headers;
    zjms_err_t err = render_list_headers(message, &headers);
    for (size_t i = 0; err == ZJMS_OK && i < headers.count; i++)
        add_variable(variables, headers.list[i].key, true, headers.list[i].value);
    for (size_t i = 0; err == ZJMS_OK && i < zjms_message_property_count(message); i++) {
        const char *name;
        zjms_value_t value;
        err = zjms_message_get_property_at(message, i, &name, &value);
        if (err == ZJMS_OK && value.type != ZJMS_NULL)
            add_variable(variables, name, false, value);
    }
    return variables->failed ? error_no_memory() : err;
}
