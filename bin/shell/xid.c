#include "shell/xid.h"

#include <inttypes.h>

#include "base/error.h"
#include "message/number.h"

/* Take the pairs of hexadecimal digits that start the text. */
static void take_hex(const char **at, buffer_t *out)
{
    for (; number_digit((*at)[0]) < 16 && number_digit((*at)[1]) < 16; *at += 2)
        buffer_append(out, &(uint8_t){(uint8_t)(number_digit((*at)[0]) << 4 | number_digit((*at)[1]))}, 1);
}

zjms_err_t xid_parse(const char *text, zjms_xid_t **xid_p)
{
    const char *at = strchr(text, ':');
    if (!at)
        return zjms_xid_new(0, text, strlen(text), "", 0, xid_p);

    int64_t format = 0;
    bool has_format =
        number_parse_integer((slice_t){text, (size_t)(at++ - text)}, &format) && format == (int32_t)format;
    buffer_t bytes = {0};
    take_hex(&at, &bytes);
    size_t global_size = bytes.size;
    bool has_branch = *at == ':';
    at += has_branch;
    take_hex(&at, &bytes);

    const char *data = buffer_slice(&bytes).data;
    zjms_err_t err;
    if (bytes.failed)
        err = error_no_memory();
    else if (!has_format || !has_branch || *at)
        err = error_set(ZJMS_EINVAL, "an xid is a word with no colon, or FORMAT:HEX:HEX, not '%.200s'", text);
    else
        err = zjms_xid_new((int32_t)format, data, global_size, data + global_size, bytes.size - global_size, xid_p);
    buffer_free(&bytes);
    return err;
}

static void append_part(const uint8_t *bytes, size_t size, buffer_t *out)
{
    buffer_printf(out, ":");
    for (size_t i = 0; i < size; i++)
        buffer_printf(out, "%02x", bytes[i]);
}

void xid_format(const zjms_xid_t *xid, buffer_t *out)
{
    size_t size;
    buffer_printf(out, "%" PRId32, zjms_xid_format_id(xid));
    const void *part = zjms_xid_global_id(xid, &size);
    append_part(part, size, out);
    part = zjms_xid_branch(xid, &size);
    append_part(part, size, out);
}
