#include "wire/fragment.h"

#include "base/numbers.h"
#include "base/pack.h"

size_t fragment_pack(buffer_t *out, slice_t frame, size_t offset)
{
    size_t size = MIN(frame.size - offset, (size_t)FRAGMENT_SIZE);
    command_pack(out, VERB_FRAGMENT, 0, 2);
    pack_uint(out, frame.size);
    pack_bin(out, frame.data + offset, size);
    return offset + size;
}

bool fragment_scan(scan_t *fields, uint64_t *frame_size, slice_t *bytes)
{
    *frame_size = scan_uint(fields);
    *bytes = scan_bin(fields);
    return !fields->failed && bytes->size > 0 && bytes->size <= *frame_size;
}
