/* One value in its encoded form, which item.h describes. */
#ifndef MESSAGE_CODEC_H
#define MESSAGE_CODEC_H

#include <zjms/value.h>

#include "base/scan.h"

/* The largest encoding of a number, and more than any str, bin, array or map takes before its content. */
enum { CODEC_MAX_HEAD_SIZE = 9 };

/* A value ready to be written: `head`, then the string or byte array that it borrows. */
typedef struct {
    char head[CODEC_MAX_HEAD_SIZE];
    uint8_t head_size;
    slice_t content;
} encoding_t;

/* The value must have passed value_check. */
void codec_encode(const zjms_value_t *value, encoding_t *encoding);
/* Decode the next value, borrowing its bytes. What is no value fails the scan and gives a null. */
zjms_value_t codec_scan(scan_t *scan);
/* Decode, with msgpack-c, the value at `*offset` among some that codec_scan accepts, and move past it. */
zjms_value_t codec_unpack(slice_t values, size_t *offset);
/* Find a name among well-formed name and value pairs and return its encoded value; absent when there is none. */
slice_t codec_find(slice_t pairs, size_t count, slice_t name);

static inline size_t encoding_size(const encoding_t *self)
{
    return self->head_size + self->content.size;
}

/* Returns the end of what was written. */
static inline char *encoding_write(const encoding_t *self, char *out)
{
    memcpy(out, self->head, self->head_size);
    if (self->content.size > 0)
        memcpy(out + self->head_size, self->content.data, self->content.size);
    return out + encoding_size(self);
}

/* scan_str, quicker for the short strings that names are. */
static inline slice_t codec_scan_name(scan_t *scan)
{
    if (!scan_more(scan) || (*scan->at & 0xe0) != 0xa0 || (*scan->at & 0x1f) >= scan->end - scan->at)
        return scan_str(scan);
    slice_t name = {(const char *)scan->at + 1, *scan->at & 0x1fU};
    scan->at += 1 + name.size;
    return name;
}

/* The size of the next value, if its first bytes show it to be a valid property; otherwise 0. */
static inline size_t codec_plain_size(const scan_t *scan)
{
    static const uint8_t sizes[0x20] = {
        [0x00] = 1, [0x02] = 1, [0x03] = 1, [0x0a] = 5, [0x0b] = 9, [0x0c] = 2,
        [0x0d] = 3, [0x0e] = 5, [0x10] = 2, [0x11] = 3, [0x12] = 5, [0x13] = 9,
    };
    unsigned code = *scan->at;
    if (code < 0x80 || code >= 0xe0)
        return 1;
    if (code < 0xc0)
        return code < 0xa0 ? 0 : 1 + (code & 0x1f);
    /* A byte, short or int is the fixext of its width, and their types count up as those codes do. */
    if (code >= 0xd4 && code <= 0xd6 && scan->end - scan->at > 1 && scan->at[1] == code - 0xd3)
        return 2 + (1U << (code - 0xd4));
    return sizes[code - 0xc0];
}

/* Check and pass over the next value. False if it is of a type that only a body may hold. */
static inline bool codec_skip(scan_t *scan)
{
    size_t size = scan_more(scan) ? codec_plain_size(scan) : 0;
    if (size > 0 && size <= (size_t)(scan->end - scan->at)) {
        scan->at += size;
        return true;
    }
    int32_t type = codec_scan(scan).type;
    return type != ZJMS_CHAR && type != ZJMS_BYTES;
}

#endif
