#include "client/receive/unacked.h"

#include "base/numbers.h"
#include "client/receive/queue_source.h"

enum { BLOCK_TAGS = 64, WORTH_COMPACTING = 16 };

/* Consecutive tags: either consecutive deliveries of one queue source, or one delivery of a live source. */
typedef struct {
    uint64_t first_tag;
    uint64_t bits; /* one for each tag that is still unacknowledged, lowest first */
    uint32_t count;
    delivery_source_t source; /* that of the first tag */
} tag_block_t;

static tag_block_t *block_at(const unacked_t *self, size_t index)
{
    return (tag_block_t *)(void *)self->blocks.data + index;
}

static size_t block_count(const unacked_t *self)
{
    return self->blocks.size / sizeof(tag_block_t);
}

uint64_t unacked_reserve(unacked_t *self)
{
    if (buffer_reserve(&self->blocks, sizeof(tag_block_t)))
        return self->last_tag + 1;
    self->blocks.failed = false;
    return 0;
}

void unacked_add(unacked_t *self, delivery_source_t source)
{
    uint64_t tag = ++self->last_tag;
    tag_block_t *last = block_count(self) > 0 ? block_at(self, block_count(self) - 1) : NULL;
    if (source.queue_source)
        source.queue_source->unacked_count++;
    if (last && source.queue_source && last->source.queue_source == source.queue_source && last->count < BLOCK_TAGS &&
        last->first_tag + last->count == tag && last->source.number + last->count == source.number) {
        self->spent_count -= last->bits == 0;
        last->bits |= (uint64_t)1 << last->count++;
        return;
    }
    *block_at(self, block_count(self)) = (tag_block_t){tag, 1, 1, source};
    self->blocks.size += sizeof(tag_block_t);
}

static bool block_has(const unacked_t *self, size_t index, uint64_t tag)
{
    return index < block_count(self) && tag - block_at(self, index)->first_tag < block_at(self, index)->count;
}

/* Find the last block that starts at or before the tag, or else block 0. There must be a block. */
static size_t search(const unacked_t *self, uint64_t tag)
{
    /* Most blocks are full, so first guess the index from the distance to the last block found. */
    size_t last = MIN(self->last_found, block_count(self) - 1);
    int64_t distance = (int64_t)(tag - block_at(self, last)->first_tag);
    size_t index = last + (size_t)(distance / BLOCK_TAGS - (distance % BLOCK_TAGS < 0));
    if (block_has(self, index, tag))
        return index;
    index = 0;
    for (size_t count = block_count(self); count > 1; count -= count / 2)
        index += block_at(self, index + count / 2)->first_tag <= tag ? count / 2 : 0;
    return index;
}

bool unacked_find(unacked_t *self, uint64_t tag, delivery_source_t *source_p)
{
    if (block_count(self) == 0)
        return false;
    self->last_found = search(self, tag);
    const tag_block_t *block = block_at(self, self->last_found);
    if (!block_has(self, self->last_found, tag) || !(block->bits >> (tag - block->first_tag) & 1))
        return false;
    *source_p = block->source;
    source_p->number += tag - block->first_tag;
    return true;
}

static void clear(unacked_t *self, tag_block_t *block, uint64_t bits)
{
    bits &= block->bits;
    if (bits == 0)
        return;
    uint64_t count = bits & (bits - 1) ? (uint64_t)__builtin_popcountll(bits) : 1;
    queue_source_t *queue_source = block->source.queue_source;
    block->bits &= ~bits;
    self->spent_count += block->bits == 0;
    self->lost_count -= block->source.is_lost ? count : 0;
    if (queue_source && (queue_source->unacked_count -= count) == 0)
        queue_source->settled = queue_source->delivered;
}

static void compact(unacked_t *self)
{
    if (self->spent_count < WORTH_COMPACTING || self->spent_count < block_count(self) / 2)
        return;
    size_t count = 0;
    for (size_t i = 0; i < block_count(self); i++)
        if (block_at(self, i)->bits != 0)
            *block_at(self, count++) = *block_at(self, i);
    self->blocks.size = count * sizeof(tag_block_t);
    self->spent_count = 0;
}

void unacked_remove(unacked_t *self, uint64_t tag)
{
    tag_block_t *block = block_at(self, self->last_found);
    clear(self, block, (uint64_t)1 << (tag - block->first_tag));
    compact(self);
}

void unacked_remove_settled(unacked_t *self)
{
    for (size_t i = 0; i < block_count(self); i++) {
        tag_block_t *block = block_at(self, i);
        const queue_source_t *queue_source = block->bits != 0 ? block->source.queue_source : NULL;
        uint64_t count = queue_source ? less_or_zero(queue_source->settled, block->source.number) : 0;
        clear(self, block, count < BLOCK_TAGS ? ((uint64_t)1 << count) - 1 : UINT64_MAX);
    }
    compact(self);
}

void unacked_remove_local(unacked_t *self)
{
    for (size_t i = 0; i < block_count(self); i++)
        if (!block_at(self, i)->source.queue_source)
            clear(self, block_at(self, i), UINT64_MAX);
    compact(self);
}

void unacked_detach(unacked_t *self, const struct queue_source *queue_source, const struct live_source *live_source)
{
    for (size_t i = 0; i < block_count(self); i++) {
        tag_block_t *block = block_at(self, i);
        if (block->source.queue_source != queue_source || block->source.live_source != live_source)
            continue;
        block->source = (delivery_source_t){.is_lost = queue_source != NULL};
        self->lost_count += queue_source ? (uint64_t)__builtin_popcountll(block->bits) : 0;
    }
}
