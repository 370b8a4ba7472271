/* Base64 of RFC 4648. CZMQ's zarmour will not do, as it passes over bad characters in silence. */
#ifndef COMMON_BASE64_H
#define COMMON_BASE64_H

#include "base/buffer.h"

void base64_encode(slice_t bytes, buffer_t *out);
/* False unless `text` is base64. Padding is optional, and line breaks such as base64(1) makes are skipped. */
bool base64_decode(slice_t text, buffer_t *out);

#endif
