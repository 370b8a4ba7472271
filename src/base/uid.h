/* Random 128-bit identities, for hosts, connections and subscriptions. All zeros means none. */
#ifndef BASE_UID_H
#define BASE_UID_H

#include "base/buffer.h"
#include "base/error.h"
#include "base/scan.h"

enum { UID_SIZE = 16, UID_TEXT_SIZE = 2 * UID_SIZE };

typedef struct {
    uint8_t bytes[UID_SIZE];
} uid128_t;

/* Lowercase hexadecimal, by value so that it can be written inside a printf call. */
typedef struct {
    char text[UID_TEXT_SIZE + 1];
} uid_text_t;

zjms_err_t uid_random(uid128_t *uid);
uid_text_t uid_text(uid128_t uid);
bool uid_parse(slice_t text, uid128_t *uid);
void pack_uid(buffer_t *out, uid128_t uid);
uid128_t scan_uid(scan_t *scan);

static inline slice_t uid_slice(const uid128_t *uid)
{
    return (slice_t){(const char *)uid->bytes, UID_SIZE};
}

static inline int uid_compare(uid128_t a, uid128_t b)
{
    return memcmp(a.bytes, b.bytes, UID_SIZE);
}

static inline bool uid_equals(uid128_t a, uid128_t b)
{
    return memcmp(a.bytes, b.bytes, UID_SIZE) == 0;
}

static inline bool uid_is_none(uid128_t uid)
{
    return uid_equals(uid, (uid128_t){0});
}

#endif
