#include "message/encoded_message.h"

#include <zjms/body.h>

#include "base/pack.h"
#include "message/codec.h"

enum { ENCODED_MESSAGE_LEAST_FIELDS = 2, ENCODED_MESSAGE_FIELDS = 4 };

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

__attribute__((noinline)) static bool scan_any(scan_t *scan, encoded_message_t *encoded)
{
    const uint8_t *start = scan->at;
    uint32_t fields = ENCODED_MESSAGE_LEAST_FIELDS + scan_fields(scan, ENCODED_MESSAGE_LEAST_FIELDS);
    encoded->kind = (uint8_t)scan_uint_up_to(scan, ZJMS_BODY_OBJECT);
    const uint8_t *part = scan->at;
    check_body(scan, encoded->kind);
    encoded->body = scanned_since(scan, part);
    encoded->properties = encoded->headers = (slice_t){0};
    if (fields > 2 && !scan_nil(scan)) {
        part = scan->at;
        check_pairs(scan, true);
        encoded->properties = scanned_since(scan, part);
    }
    if (fields > 3 && !scan_nil(scan)) {
        part = scan->at;
        check_headers(scan);
        encoded->headers = scanned_since(scan, part);
    }
    if (fields > ENCODED_MESSAGE_FIELDS)
        scan_skip(scan, fields - ENCODED_MESSAGE_FIELDS);
    encoded->whole = scanned_since(scan, start);
    if (scan->failed)
        *encoded = (encoded_message_t){0};
    return !scan->failed;
}

/* A message that is only a short text or byte array is checked in one step. */
bool encoded_message_scan(scan_t *scan, encoded_message_t *encoded)
{
    enum { BODY_AT = 2, CONTENT_AT = 4 };
    const uint8_t *at = scan->at;
    size_t left = (size_t)(scan->end - at);
    bool is_plain = left >= CONTENT_AT && at[0] == 0x92 && at[3] <= left - CONTENT_AT &&
                    ((at[1] == ZJMS_BODY_BYTES && at[2] == 0xc4) || (at[1] == ZJMS_BODY_TEXT && at[2] == 0xd9));
    if (!is_plain)
        return scan_any(scan, encoded);
    slice_t whole = {(const char *)at, CONTENT_AT + (size_t)at[3]};
    *encoded = (encoded_message_t){.kind = at[1], .body = slice_after(whole, BODY_AT), .whole = whole};
    scan->at = at + whole.size;
    return true;
}

slice_t encoded_message_property(const encoded_message_t *encoded, slice_t name)
{
    if (!encoded->properties.data)
        return (slice_t){0};
    scan_t scan = scan_of(encoded->properties);
    uint32_t count = codec_scan_map(&scan);
    return codec_find(scan_rest(&scan), count, name);
}

scan_token_t encoded_message_header(const encoded_message_t *encoded, header_key_t key)
{
    scan_t scan = scan_of(encoded->headers);
    for (uint32_t count = encoded->headers.data ? scan_map(&scan) : 0; count > 0; count--) {
        if (scan_uint(&scan) == key)
            return scan_token(&scan);
        scan_skip(&scan, 1);
    }
    return (scan_token_t){.type = SCAN_NIL};
}

/* Count the properties that stay, and append them if there is an `out`. */
static uint32_t keep_properties(const encoded_message_t *encoded, const char *drop_prefix, buffer_t *out)
{
    uint32_t kept = 0;
    scan_t scan = scan_of(encoded->properties);
    for (uint32_t count = encoded->properties.data ? scan_map(&scan) : 0; count > 0; count--) {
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

void encoded_message_repack(const encoded_message_t *encoded, const char *drop_prefix, slice_t added,
                            uint32_t added_count, buffer_t *out)
{
    pack_array(out, encoded->headers.data ? ENCODED_MESSAGE_FIELDS : ENCODED_MESSAGE_FIELDS - 1);
    pack_uint(out, encoded->kind);
    buffer_append(out, encoded->body.data, encoded->body.size);
    pack_map(out, (size_t)keep_properties(encoded, drop_prefix, NULL) + added_count);
    keep_properties(encoded, drop_prefix, out);
    buffer_append(out, added.data, added.size);
    buffer_append(out, encoded->headers.data, encoded->headers.size);
}

void encoded_message_repack_after_gap(const encoded_message_t *encoded, buffer_t *out)
{
    const slice_t parts[] = {encoded->body, encoded->properties, encoded->headers};
    pack_array(out, ENCODED_MESSAGE_FIELDS + 1);
    pack_uint(out, encoded->kind);
    for (size_t i = 0; i < ENCODED_MESSAGE_FIELDS - 1; i++) {
        if (parts[i].data)
            buffer_append(out, parts[i].data, parts[i].size);
        else
            pack_nil(out);
    }
    pack_bool(out, true);
}
