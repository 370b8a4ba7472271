/* Encodes and decodes single values, in the format that encoded_message.h describes. */
#ifndef MESSAGE_CODEC_H
#define MESSAGE_CODEC_H

#include "base/scan.h"
#include "message/value.h"

/* The largest encoding of a number, and more than any str, bin, array or map takes before its content. */
enum { CODEC_MAX_HEAD_SIZE = 9 };

/*
 * Writes a value that has passed value_check, except for the content of a string or byte array. Returns the bytes
 * written, at most CODEC_MAX_HEAD_SIZE.
 */
size_t codec_write_head(const zjms_value_t *value, char *out);
/*
 * Decodes the next value without copying its bytes. Anything that is not a valid value fails the scan and gives a null.
 */
void codec_scan(scan_t *scan, zjms_value_t *value);
/* Decode, with msgpack-c, the value at `*offset` among some that codec_scan accepts, and move past it. */
zjms_value_t codec_unpack(slice_t values, size_t *offset);
/* Find a name among well-formed name and value pairs and return its encoded value; absent when there is none. */
slice_t codec_find(slice_t pairs, size_t count, slice_t name);

/* A msgpack_packer_write that moves a `char *` through memory that is known to suffice. */
static inline int codec_write_at(void *cursor, const char *data, size_t size)
{
    char **at = cursor;
    if (size > 0)
        memcpy(*at, data, size); // NOLINT(clang-analyzer-core.NonNullParamChecker): only what is empty is NULL
    *at += size;
    return 0;
}

/* What follows the head of a value. */
static inline slice_t codec_content(const zjms_value_t *value)
{
    return value_has_data(value) && value->data ? value_slice(value) : (slice_t){0};
}

/* Names and most strings are so short that calling memcpy would be slower. Returns the end of what was written. */
static inline char *codec_write_text(slice_t text, char *out)
{
    enum { WORD = sizeof(uint32_t) };
    if (text.size < WORD || text.size > 2 * (size_t)WORD) {
        codec_write_at((void *)&out, text.data, text.size);
        return out;
    }
    memcpy(out, text.data, WORD);
    memcpy(out + text.size - WORD, text.data + text.size - WORD, WORD);
    return out + text.size;
}

/* Returns the end of what was written. */
static inline char *codec_write(const zjms_value_t *value, char *out)
{
    slice_t content = codec_content(value);
    out += codec_write_head(value, out);
    return codec_write_text(content, out);
}

/* codec_write for a string, quicker for the short ones that names are. */
static inline char *codec_write_name(slice_t name, char *out)
{
    if (name.size > 0x1f)
        return codec_write(&(zjms_value_t){.type = ZJMS_STRING, .data = name.data, .size = name.size}, out);
    *out++ = (char)(0xa0 | name.size);
    return codec_write_text(name, out);
}

static inline size_t codec_size(const zjms_value_t *value)
{
    char head[CODEC_MAX_HEAD_SIZE];
    return codec_write_head(value, head) + codec_content(value).size;
}

/* A faster scan_map for small maps. It does not check the count, since reading the pairs will. */
static inline uint32_t codec_scan_map(scan_t *scan)
{
    return scan_more(scan) && (*scan->at & 0xf0) == 0x80 ? *scan->at++ & 0x0fU : scan_map(scan);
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

/*
 * Take the next pair if it has a short name and a plain value, as nearly all do; otherwise leave `scan` as it is. It
 * makes no call, so a loop around it keeps its cursor in a register.
 */
static inline bool codec_scan_plain_pair(scan_t *scan, slice_t *name, slice_t *value)
{
    size_t left = (size_t)(scan->end - scan->at);
    size_t name_size = left > 0 ? *scan->at ^ 0xa0U : 0;
    if (name_size > 0x1f || name_size + 1 >= left)
        return false;
    const scan_t rest = {scan->at + 1 + name_size, scan->end, false};
    size_t size = codec_plain_size(&rest);
    if (size == 0 || size > left - 1 - name_size)
        return false;
    *name = (slice_t){(const char *)scan->at + 1, name_size};
    *value = (slice_t){(const char *)rest.at, size};
    scan->at = rest.at + size;
    return true;
}

/* Decode a plain value if it has one of the commonest forms, as selectors do for every property that they read. */
static inline bool codec_decode_common(slice_t plain, zjms_value_t *value)
{
    unsigned code = (uint8_t)plain.data[0];
    const char *content = plain.data + 1;
    if (code < 0x80)
        *value = (zjms_value_t){.type = ZJMS_LONG, .integer = code};
    else if (code < 0xc0)
        *value = (zjms_value_t){.type = ZJMS_STRING, .data = content, .size = plain.size - 1};
    else if (code == 0xd6)
        *value = (zjms_value_t){.type = ZJMS_INT, .integer = (int32_t)big_endian_read(content + 1, sizeof(int32_t))};
    else if (code == 0xcb)
        *value = (zjms_value_t){.type = ZJMS_DOUBLE,
                                .real = (double_bits_t){.bits = big_endian_read(content, sizeof(double))}.real};
    else
        return false;
    return true;
}

/* A faster slice_equals for short texts, which compares two words that may overlap. */
static inline bool codec_same_text(slice_t a, slice_t b)
{
    enum { WORD = sizeof(uint32_t) };
    if (a.size != b.size)
        return false;
    if (a.size < WORD || a.size > 2 * (size_t)WORD)
        return slice_equals(a, b);
    return memcmp(a.data, b.data, WORD) == 0 && memcmp(a.data + a.size - WORD, b.data + a.size - WORD, WORD) == 0;
}

/* Check and pass over the next value. False if it is of a type that only a body may hold. */
static inline bool codec_skip(scan_t *scan)
{
    size_t size = scan_more(scan) ? codec_plain_size(scan) : 0;
    if (size > 0 && size <= (size_t)(scan->end - scan->at)) {
        scan->at += size;
        return true;
    }
    zjms_value_t value;
    codec_scan(scan, &value);
    return value.type != ZJMS_CHAR && value.type != ZJMS_BYTES;
}

#endif
