/* msgpack-c's packer, writing into a buffer_t. Check the buffer's `failed` afterwards. */
#ifndef BASE_PACK_H
#define BASE_PACK_H

#include <msgpack.h>

#include "base/buffer.h"

static inline int pack_write(void *buffer, const char *data, size_t size)
{
    buffer_append(buffer, data, size);
    return 0;
}

/* A packer for any msgpack_pack_* call. */
#define PACKER(buffer) (&(msgpack_packer){(buffer), pack_write})

static inline void pack_nil(buffer_t *out)
{
    msgpack_pack_nil(PACKER(out));
}

static inline void pack_bool(buffer_t *out, bool value)
{
    if (value)
        msgpack_pack_true(PACKER(out));
    else
        msgpack_pack_false(PACKER(out));
}

static inline void pack_uint(buffer_t *out, uint64_t value)
{
    msgpack_pack_uint64(PACKER(out), value);
}

static inline void pack_int(buffer_t *out, int64_t value)
{
    msgpack_pack_int64(PACKER(out), value);
}

static inline void pack_array(buffer_t *out, size_t count)
{
    msgpack_pack_array(PACKER(out), count);
}

static inline void pack_map(buffer_t *out, size_t count)
{
    msgpack_pack_map(PACKER(out), count);
}

/* An absent slice is packed as nil. */
static inline void pack_str(buffer_t *out, slice_t text)
{
    if (!text.data) {
        pack_nil(out);
        return;
    }
    msgpack_pack_str(PACKER(out), text.size);
    buffer_append(out, text.data, text.size);
}

static inline void pack_text(buffer_t *out, const char *text)
{
    pack_str(out, slice_of(text));
}

static inline void pack_bin(buffer_t *out, const void *data, size_t size)
{
    msgpack_pack_bin(PACKER(out), size);
    buffer_append(out, data, size);
}

#endif
