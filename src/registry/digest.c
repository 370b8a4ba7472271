#include "registry/digest.h"

#include <czmq.h>

digest_t digest_of(slice_t content)
{
    static const char digits[] = "0123456789abcdef";
    digest_t result = {0};
    zdigest_t *digest = zdigest_new();
    if (content.size > 0)
        zdigest_update(digest, (const byte *)content.data, content.size);
    memcpy(result.bytes, zdigest_data(digest), DIGEST_SIZE);
    zdigest_destroy(&digest);
    for (size_t i = 0; i < DIGEST_SIZE; i++) {
        result.text[2 * i] = digits[result.bytes[i] >> 4];
        result.text[2 * i + 1] = digits[result.bytes[i] & 0x0f];
    }
    return result;
}
