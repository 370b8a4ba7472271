/* Any text is refused, or compiles to a selector that evaluates, explains itself and agrees with its key and bounds. */
#include <stdlib.h>

#include "base/utf8.h"
#include "selector/bounds.h"

/* b: true, i: int 7, l: -3, f: 1.5F, d: 2.5, s: "aé%", z: null; and the type "t". */
static const char encoded_bytes[] =
    "\x94\x00\xc0\x87\xa1\x62\xc3\xa1i\xd6\x03\0\0\0\x07\xa1l\xfd\xa1\x66\xca\x3f\xc0\0\0"
    "\xa1\x64\xcb\x40\x04\0\0\0\0\0\0\xa1s\xa4\x61é%\xa1z\xc0\x81\x02\xa1t";

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    encoded_message_t encoded;
    scan_t scan = scan_of((slice_t){encoded_bytes, sizeof encoded_bytes - 1});
    if (!encoded_message_scan(&scan, &encoded))
        abort();
    selector_t *selector;
    if (selector_compile((slice_t){(const char *)data, size}, &selector) != ZJMS_OK)
        return 0;
    const selector_input_t input = {.envelope = &(envelope_t){.priority = 4}, .encoded = &encoded, .delivery_count = 1};
    slice_t identifier;
    uint64_t key;
    bool keyed = selector_key(selector, &identifier, &key);
    if (selector_matches(selector, &input) && keyed && key != selector_key_of(identifier, &input))
        abort();
    bounds_t bounds = bounds_of(selector);
    for (const bound_t *bound = bounds.of; bound < bounds.of + bounds.count; bound++)
        if (selector_matches(selector, &input) && !ranges_contain(&bound->keys, sort_key_of(bound->identifier, &input)))
            abort();
    bounds_free(&bounds);
    buffer_t why = {0};
    selector_explain(selector, &input, &why);
    if (!utf8_is_printable(buffer_slice(&why)))
        abort();
    buffer_free(&why);
    selector_destroy(&selector);
    return 0;
}
