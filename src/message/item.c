#include "message/item.h"

#include <zjms/body.h>

#include "base/pack.h"
#include "message/codec.h"

enum { ITEM_LEAST_FIELDS = 2, ITEM_FIELDS = 4 };

static slice_t scanned_since(const scan_t *scan, const uint8_t *start)
{
    return (slice_t){(const char *)start, (size_t)(scan->at - start)};
}

static inline void check_pairs(scan_t *scan, bool are_properties)
{
    uint32_t count = codec_scan_map(scan);
    scan_t plain = *scan;
    for (slice_t name, value; count > 0 && codec_scan_plain_pair(&plain, &name, &value);)
        count--;
    for (scan->at = plain.at; count > 0 && !scan->failed; count--) {
        codec_scan_name(scan);
        if (!codec_skip(scan) && are_properties)
            scan_fail(scan);
    }
}

/* Pass over a str or bin, given the code of its form with an 8-bit size. */
static inline void check_sized(scan_t *scan, uint8_t code, scan_type_t type)
{
    size_t left = (size_t)(scan->end - scan->at);
    if (left >= 2 && scan->at[0] == code && scan->at[1] <= left - 2)
        scan->at += 2 + scan->at[1];
    else
        scan_expect(scan, type);
}

static inline void check_body(scan_t *scan, uint8_t kind)
{
    if (scan_nil(scan))
        return;
    switch (kind) {
    case ZJMS_BODY_TEXT:
        check_sized(scan, 0xd9, SCAN_STR);
        break;
    case ZJMS_BODY_BYTES:
    case ZJMS_BODY_OBJECT:
        check_sized(scan, 0xc4, SCAN_BIN);
        break;
    case ZJMS_BODY_MAP:
        check_pairs(scan, false);
        break;
    case ZJMS_BODY_STREAM:
        for (uint32_t count = scan_array(scan); count > 0 && !scan->failed; count--)
            codec_skip(scan);
        break;
    default:
        scan_fail(scan);
    }
}

/* Headers that a later version adds are passed over. */
static void check_headers(scan_t *scan)
{
    for (uint32_t count = scan_map(scan); count > 0 && !scan->failed; count--) {
        uint64_t key = scan_uint(scan);
        if (key < HEADER_CORRELATION_ID || key > HEADER_REPLY_TO) {
            scan_skip(scan, 1);
            continue;
        }
        scan_type_t type = scan_token(scan).type;
        if (type != SCAN_STR && type != SCAN_NIL && (type != SCAN_BIN || key != HEADER_CORRELATION_ID))
            scan_fail(scan);
    }
}

bool item_scan(scan_t *scan, item_t *item)
{
    const uint8_t *start = scan->at;
    uint32_t fields = ITEM_LEAST_FIELDS + scan_fields(scan, ITEM_LEAST_FIELDS);
    item->kind = (uint8_t)scan_uint_up_to(scan, ZJMS_BODY_OBJECT);
    const uint8_t *part = scan->at;
    check_body(scan, item->kind);
    item->body = scanned_since(scan, part);
    item->properties = item->headers = (slice_t){0};
    if (fields > 2 && !scan_nil(scan)) {
        part = scan->at;
        check_pairs(scan, true);
        item->properties = scanned_since(scan, part);
    }
    if (fields > 3 && !scan_nil(scan)) {
        part = scan->at;
        check_headers(scan);
        item->headers = scanned_since(scan, part);
    }
    if (fields > ITEM_FIELDS)
        scan_skip(scan, fields - ITEM_FIELDS);
    item->whole = scanned_since(scan, start);
    if (scan->failed)
        *item = (item_t){0};
    return !scan->failed;
}

slice_t item_property(const item_t *item, slice_t name)
{
    if (!item->properties.data)
        return (slice_t){0};
    scan_t scan = scan_of(item->properties);
    uint32_t count = codec_scan_map(&scan);
    return codec_find(scan_rest(&scan), count, name);
}

scan_token_t item_header(const item_t *item, header_key_t key)
{
    scan_t scan = scan_of(item->headers);
    for (uint32_t count = item->headers.data ? scan_map(&scan) : 0; count > 0; count--) {
        if (scan_uint(&scan) == key)
            return scan_token(&scan);
        scan_skip(&scan, 1);
    }
    return (scan_token_t){.type = SCAN_NIL};
}

/* Count the properties that stay, and append them if there is an `out`. */
static uint32_t keep_properties(const item_t *item, const char *drop_prefix, buffer_t *out)
{
    uint32_t kept = 0;
    scan_t scan = scan_of(item->properties);
    for (uint32_t count = item->properties.data ? scan_map(&scan) : 0; count > 0; count--) {
        const uint8_t *pair = scan.at;
        slice_t name = codec_scan_name(&scan);
        codec_skip(&scan);
        if (drop_prefix && slice_starts_with(name, drop_prefix))
            continue;
        kept++;
        if (out)
            buffer_append(out, pair, (size_t)(scan.at - pair));
    }
    return kept;
}

void item_repack(const item_t *item, const char *drop_prefix, slice_t added, uint32_t added_count, buffer_t *out)
{
    pack_array(out, item->headers.data ? ITEM_FIELDS : ITEM_FIELDS - 1);
    pack_uint(out, item->kind);
    buffer_append(out, item->body.data, item->body.size);
    pack_map(out, (size_t)keep_properties(item, drop_prefix, NULL) + added_count);
    keep_properties(item, drop_prefix, out);
    buffer_append(out, added.data, added.size);
    buffer_append(out, item->headers.data, item->headers.size);
}

void item_repack_after_gap(const item_t *item, buffer_t *out)
{
    const slice_t parts[] = {item->body, item->properties, item->headers};
    pack_array(out, ITEM_FIELDS + 1);
    pack_uint(out, item->kind);
    for (size_t i = 0; i < ITEM_FIELDS - 1; i++) {
        if (parts[i].data)
            buffer_append(out, parts[i].data, parts[i].size);
        else
            pack_nil(out);
    }
    pack_bool(out, true);
}
