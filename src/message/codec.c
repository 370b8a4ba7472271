#include "message/codec.h"

#include <msgpack.h>

enum { EXT_BYTE = 1, EXT_SHORT = 2, EXT_INT = 3, EXT_CHAR = 4 };

static const zjms_type_t ext_types[] = {
    [EXT_BYTE] = ZJMS_BYTE, [EXT_SHORT] = ZJMS_SHORT, [EXT_INT] = ZJMS_INT, [EXT_CHAR] = ZJMS_CHAR};

static inline void pack_ext(msgpack_packer *packer, int8_t ext_type, int64_t integer, size_t width)
{
    char bytes[sizeof(int32_t)];
    big_endian_write(bytes, (uint64_t)integer, width);
    msgpack_pack_ext(packer, width, ext_type);
    msgpack_pack_ext_body(packer, bytes, width);
}

/* Flattening turns the packer's calls through a pointer into plain stores. */
__attribute__((flatten)) size_t codec_write_head(const zjms_value_t *value, char *out)
{
    char *at = out;
    msgpack_packer packer = {(void *)&at, codec_write_at};
    switch (value->type) {
    case ZJMS_BOOL:
        (value->integer ? msgpack_pack_true : msgpack_pack_false)(&packer);
        break;
    case ZJMS_BYTE:
        pack_ext(&packer, EXT_BYTE, value->integer, sizeof(int8_t));
        break;
    case ZJMS_SHORT:
        pack_ext(&packer, EXT_SHORT, value->integer, sizeof(int16_t));
        break;
    case ZJMS_CHAR:
        pack_ext(&packer, EXT_CHAR, value->integer, sizeof(uint16_t));
        break;
    case ZJMS_INT:
        pack_ext(&packer, EXT_INT, value->integer, sizeof(int32_t));
        break;
    case ZJMS_LONG:
        msgpack_pack_int64(&packer, value->integer);
        break;
    case ZJMS_FLOAT:
        msgpack_pack_float(&packer, (float)value->real);
        break;
    case ZJMS_DOUBLE:
        msgpack_pack_double(&packer, value->real);
        break;
    case ZJMS_STRING:
        msgpack_pack_str(&packer, value->size);
        break;
    case ZJMS_BYTES:
        msgpack_pack_bin(&packer, value->size);
        break;
    default:
        msgpack_pack_nil(&packer);
    }
    return (size_t)(at - out);
}

/* Returns a null value unless the extension type is one of ours and has the right size. */
static zjms_value_t ext_value(int8_t ext_type, slice_t bytes)
{
    if (ext_type < EXT_BYTE || ext_type > EXT_CHAR || bytes.size != value_width(ext_types[ext_type]))
        return (zjms_value_t){0};
    return value_from_bits(ext_types[ext_type], big_endian_read(bytes.data, bytes.size));
}

static zjms_value_t scan_any(scan_t *scan)
{
    scan_token_t token = scan_token(scan);
    zjms_value_t value = {0};
    switch (token.type) {
    case SCAN_NIL:
        return value;
    case SCAN_BOOL:
        return (zjms_value_t){.type = ZJMS_BOOL, .integer = (int64_t)token.number};
    case SCAN_INTEGER:
        if (token.negative || token.number <= INT64_MAX)
            return (zjms_value_t){.type = ZJMS_LONG, .integer = (int64_t)token.number};
        break;
    case SCAN_FLOAT:
    case SCAN_DOUBLE:
        return (zjms_value_t){.type = token.type == SCAN_FLOAT ? ZJMS_FLOAT : ZJMS_DOUBLE, .real = token.real};
    case SCAN_STR:
    case SCAN_BIN:
        return value_of_slice(token.type == SCAN_STR ? ZJMS_STRING : ZJMS_BYTES, token.bytes);
    case SCAN_EXT:
        value = ext_value(token.ext_type, token.bytes);
        break;
    default:
        break;
    }
    if (value.type == ZJMS_NULL)
        scan_fail(scan);
    return value;
}

void codec_scan(scan_t *scan, zjms_value_t *value)
{
    size_t size = scan_more(scan) ? codec_plain_size(scan) : 0;
    if (size > 0 && size <= scan_rest(scan).size && codec_decode_common((slice_t){(const char *)scan->at, size}, value))
        scan->at += size;
    else
        *value = scan_any(scan);
}

zjms_value_t codec_unpack(slice_t values, size_t *offset)
{
    msgpack_zone unused = {0}; /* only arrays and maps take memory, and no value is one */
    msgpack_object object = {0};
    msgpack_unpack(values.data, values.size, offset, &unused, &object);
    /* Content is found from its end, since msgpack-c gives no pointer to what is empty. */
    const char *end = values.data + *offset;
    switch (object.type) {
    case MSGPACK_OBJECT_BOOLEAN:
        return zjms_bool(object.via.boolean);
    case MSGPACK_OBJECT_POSITIVE_INTEGER:
    case MSGPACK_OBJECT_NEGATIVE_INTEGER:
        return zjms_long(object.via.i64);
    case MSGPACK_OBJECT_FLOAT32:
        return zjms_float((float)object.via.f64);
    case MSGPACK_OBJECT_FLOAT64:
        return zjms_double(object.via.f64);
    case MSGPACK_OBJECT_STR:
        return zjms_string_n(end - object.via.str.size, object.via.str.size);
    case MSGPACK_OBJECT_BIN:
        return zjms_bytes(end - object.via.bin.size, object.via.bin.size);
    case MSGPACK_OBJECT_EXT:
        return ext_value(object.via.ext.type, (slice_t){object.via.ext.ptr, object.via.ext.size});
    default:
        return zjms_null();
    }
}

slice_t codec_find(slice_t pairs, size_t count, slice_t name)
{
    scan_t scan = scan_of(pairs);
    for (; count > 0 && scan_more(&scan); count--) {
        slice_t found = codec_scan_name(&scan);
        const uint8_t *value = scan.at;
        codec_skip(&scan);
        if (codec_same_text(found, name) && !scan.failed)
            return (slice_t){(const char *)value, (size_t)(scan.at - value)};
    }
    return (slice_t){0};
}
