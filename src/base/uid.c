#include "base/uid.h"

#include <errno.h>
#include <sys/random.h>

#include "base/pack.h"

static const char digits[16] = "0123456789abcdef";

zjms_err_t uid_random(uid128_t *uid)
{
    while (getrandom(uid->bytes, UID_SIZE, 0) != UID_SIZE)
        if (errno != EINTR)
            return error_from_errno(errno, "cannot draw a random id");
    return ZJMS_OK;
}

uid_text_t uid_text(uid128_t uid)
{
    uid_text_t result = {0};
    for (size_t i = 0; i < UID_SIZE; i++) {
        result.text[2 * i] = digits[uid.bytes[i] >> 4];
        result.text[2 * i + 1] = digits[uid.bytes[i] & 0x0f];
    }
    return result;
}

bool uid_parse(slice_t text, uid128_t *uid)
{
    *uid = (uid128_t){0};
    if (text.size != UID_TEXT_SIZE)
        return false;
    for (size_t i = 0; i < UID_TEXT_SIZE; i++) {
        const char *digit = memchr(digits, text.data[i], sizeof digits);
        if (!digit)
            return false;
        uid->bytes[i / 2] = (uint8_t)(uid->bytes[i / 2] << 4 | (digit - digits));
    }
    return true;
}

void pack_uid(buffer_t *out, uid128_t uid)
{
    pack_bin(out, uid.bytes, UID_SIZE);
}

uid128_t scan_uid(scan_t *scan)
{
    uid128_t uid = {0};
    slice_t bytes = scan_bin(scan);
    if (bytes.size == UID_SIZE)
        memcpy(uid.bytes, bytes.data, UID_SIZE);
    else
        scan_fail(scan);
    return uid;
}
