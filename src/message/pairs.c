/* A few pairs are searched linearly. Many get an index, which is optional and is dropped if memory runs out. */
#include "message/pairs.h"

#include <czmq.h>

#include "base/buffer.h"
#include "base/error.h"
#include "message/codec.h"
#include "message/value.h"

enum { MOST_UNINDEXED = 32 };

struct pair_index {
    zhashx_t *positions; /* from a name to one more than its position */
    buffer_t offsets;    /* a uint32_t for each pair that has been indexed so far */
    size_t end;          /* of the last of those */
};

void pairs_drop_index(part_t *self)
{
    zhashx_destroy(&self->index->positions);
    buffer_free(&self->index->offsets);
    free(self->index);
    self->index = NULL;
}

static uint32_t *offsets_of(const struct pair_index *index)
{
    return (uint32_t *)(void *)index->offsets.data;
}

static bool index_next_pair(part_t *self)
{
    struct pair_index *index = self->index;
    scan_t scan = scan_of(slice_after(part_slice(self), index->end));
    slice_t name = codec_scan_name(&scan);
    codec_skip(&scan);
    buffer_append(&index->offsets, &(uint32_t){(uint32_t)index->end}, sizeof(uint32_t));
    index->end = self->size - scan_rest(&scan).size;
    char *key = strndup(name.data, name.size);
    bool done = key && !index->offsets.failed;
    /* No caller can ask for a name with a NUL in it. Of two equal names, the first stays. */
    if (done && strlen(key) == name.size)
        // NOLINTNEXTLINE(performance-no-int-to-ptr): the table holds only pointers
        zhashx_insert(index->positions, key, (void *)(index->offsets.size / sizeof(uint32_t)));
    free(key);
    return done;
}

static bool bring_index_up_to_date(part_t *self)
{
    if (!self->index) {
        self->index = calloc(1, sizeof *self->index);
        if (!self->index)
            return false;
        self->index->positions = zhashx_new();
    }
    while (self->index->end < self->size) {
        if (!index_next_pair(self)) {
            pairs_drop_index(self);
            return false;
        }
    }
    return true;
}

static inline bool is_indexed(part_t *self)
{
    return self->count > MOST_UNINDEXED && bring_index_up_to_date(self);
}

static void shift_index(struct pair_index *index, size_t after, size_t old_size, size_t new_size)
{
    uint32_t *offsets = offsets_of(index);
    for (size_t i = index->offsets.size / sizeof *offsets; i > 0 && offsets[i - 1] > after; i--)
        offsets[i - 1] = (uint32_t)(offsets[i - 1] - old_size + new_size);
    index->end = index->end - old_size + new_size;
}

static inline slice_t find_encoded(part_t *self, slice_t name)
{
    if (!is_indexed(self))
        return self->count > 0 ? codec_find(part_slice(self), self->count, name) : (slice_t){0};
    uintptr_t found = (uintptr_t)zhashx_lookup(self->index->positions, name.data);
    return found ? codec_find(slice_after(part_slice(self), offsets_of(self->index)[found - 1]), 1, name)
                 : (slice_t){0};
}

bool pairs_find(part_t *self, slice_t name, zjms_value_t *value)
{
    slice_t encoded = find_encoded(self, name);
    *value = encoded.data ? codec_unpack(encoded, &(size_t){0}) : zjms_null();
    return encoded.data != NULL;
}

zjms_err_t pairs_at(part_t *self, size_t position, const char **name, zjms_value_t *value)
{
    scan_t scan = scan_of(part_slice(self));
    size_t offset = is_indexed(self) ? offsets_of(self->index)[position] : scan_skip(&scan, 2 * position).size;
    zjms_value_t lent;
    zjms_err_t err = part_lend(self, codec_unpack(part_slice(self), &offset), ZJMS_STRING, &lent);
    *name = lent.data;
    *value = codec_unpack(part_slice(self), &offset);
    return err;
}

/* Make room for `size` bytes in place of `old`, or at the end if that is absent. */
static zjms_err_t make_space(part_t *self, slice_t old, size_t size, size_t limit, char **space)
{
    if (size > limit || self->size - old.size + size > limit)
        return error_set(ZJMS_ETOOLARGE, "with this value the message's %s would pass the limit of %zu bytes",
                         limit == PART_MAX_SIZE ? "map" : "properties", limit);
    size_t offset = old.data ? (size_t)(old.data - self->data) : self->size;
    zjms_err_t err = part_splice(self, offset, old.size, size);
    if (err != ZJMS_OK)
        return err;
    if (old.data && self->index && size != old.size)
        shift_index(self->index, offset, old.size, size);
    *space = self->data + offset;
    return ZJMS_OK;
}

static inline uint64_t name_bit(slice_t name)
{
    size_t ends = name.size > 0 ? (uint8_t)name.data[0] + 3U * (uint8_t)name.data[name.size - 1] : 0;
    return (uint64_t)1 << (ends + 7 * name.size) % 64;
}

zjms_err_t pairs_set(part_t *self, slice_t name, const zjms_value_t *value, size_t limit)
{
    if (codec_content(value).size > PART_MAX_SIZE)
        return part_too_large();
    uint64_t bit = name_bit(name);
    slice_t old = self->name_bits & bit ? find_encoded(self, name) : (slice_t){0};
    self->name_bits |= bit;
    size_t most = self->size + name.size + codec_content(value).size + (size_t)2 * CODEC_MAX_HEAD_SIZE;
    if (!old.data && self->data && most <= self->capacity && most <= limit) {
        /* The usual case needs no measuring. */
        self->size = (uint32_t)(codec_write(value, codec_write_name(name, self->data + self->size)) - self->data);
    } else {
        const zjms_value_t key = {.type = ZJMS_STRING, .data = name.data, .size = name.size};
        char *space = NULL;
        zjms_err_t err = make_space(self, old, codec_size(value) + (old.data ? 0 : codec_size(&key)), limit, &space);
        if (err != ZJMS_OK)
            return err;
        codec_write(value, old.data ? space : codec_write(&key, space));
    }
    self->count += !old.data;
    part_changed(self);
    return ZJMS_OK;
}
