#include "queue/util/page.h"

#include "base/pack.h"
#include "queue/util/memory.h"

/* So many steps of a selector take about as long as looking at one ordinary message. */
enum { SELECTOR_STEPS_PER_MESSAGE = 256 };

enum { ALLOCATOR_OVERHEAD = 32 };

static uint64_t group_of(const encoded_message_t *encoded)
{
    slice_t value =
        encoded->properties.data ? encoded_message_property(encoded, slice_of("JMSXGroupID")) : (slice_t){0};
    if (!value.data)
        return 0;
    scan_t scan = scan_of(value);
    scan_token_t token = scan_token(&scan);
    if (token.type == SCAN_INVALID || token.type == SCAN_NIL)
        return 0;
    uint64_t hash = hash_bytes(token.type == SCAN_STR ? token.bytes : value);
    return hash ? hash : 1;
}

static void note_group(page_t *self, uint32_t index, uint64_t group)
{
    if (group == 0)
        return;
    if (!self->groups) {
        self->groups = must_have(calloc(self->batch.count, sizeof *self->groups));
        self->memory += self->batch.count * sizeof *self->groups + ALLOCATOR_OVERHEAD;
    }
    self->groups[index] = group;
}

static bool index_messages(page_t *self)
{
    scan_t scan = scan_of(self->batch.messages);
    for (uint32_t i = 0; i < self->batch.count; i++) {
        encoded_message_t encoded;
        if (!encoded_message_scan(&scan, &encoded))
            return false;
        self->offsets[i + 1] = (uint32_t)(self->batch.messages.size - scan_rest(&scan).size);
        note_group(self, i, group_of(&encoded));
    }
    return !scan_more(&scan);
}

page_t *page_new(const batch_t *batch, uint16_t mark)
{
    slice_t destination = batch->envelope.destination, user = batch->envelope.user;
    size_t tables = (batch->count + 1) * sizeof(uint32_t) + batch->count * sizeof(uint16_t);
    size_t size = sizeof(page_t) + tables + destination.size + batch->messages.size + user.size;
    page_t *self = must_have(malloc(size));
    *self = (page_t){
        .batch = *batch,
        .memory = size + ALLOCATOR_OVERHEAD,
        .mean_size = (uint32_t)((batch->messages.size + batch->count - 1) / batch->count),
        .holders = 1,
        .live = batch->count,
        .offsets = (uint32_t *)(self + 1),
    };
    self->marks = (uint16_t *)(self->offsets + batch->count + 1);
    char *bytes = (char *)(self + 1) + tables;
    self->batch.envelope.destination.data = memcpy(bytes, destination.data, destination.size);
    self->batch.messages.data = memcpy(bytes + destination.size, batch->messages.data, batch->messages.size);
    if (user.data)
        self->batch.envelope.user.data = memcpy(bytes + destination.size + batch->messages.size, user.data, user.size);
    self->offsets[0] = 0;
    for (uint32_t i = 0; i < batch->count; i++)
        self->marks[i] = mark;
    if (index_messages(self))
        return self;
    page_destroy(self);
    return NULL;
}

page_t *page_from_row(const row_t *row)
{
    page_t *self = page_new(&row->batch, 0);
    if (!self)
        return NULL;
    self->position = row->position;
    self->mean_size = row->mean_size;
    self->is_stored = true;
    const uint8_t *marks = (const uint8_t *)row->marks.data;
    for (size_t i = 0; marks && i < self->batch.count; i++) {
        self->marks[i] = (uint16_t)(marks[2 * i] | marks[2 * i + 1] << 8);
        self->live -= self->marks[i] == MARK_GONE;
    }
    return self;
}

page_t *page_view(page_t *source)
{
    size_t marks_size = source->batch.count * sizeof(uint16_t);
    page_t *self = must_have(malloc(sizeof(page_t) + marks_size));
    *self = (page_t){
        .batch = source->batch,
        .memory = sizeof(page_t) + marks_size + ALLOCATOR_OVERHEAD,
        .source = source,
        .shared_id = source->shared_id,
        .mean_size = source->mean_size,
        .live = source->live,
        .groups = source->groups,
        .offsets = source->offsets,
        .marks = memset(self + 1, 0, marks_size),
    };
    source->holders++;
    return self;
}

void page_destroy(page_t *self)
{
    list_remove(&self->link);
    page_t *source = self->source ? self->source : self;
    if (source != self)
        free(self);
    if (--source->holders > 0)
        return;
    free(source->groups);
    free(source);
}

bool page_has_marks(const page_t *self)
{
    for (uint32_t i = 0; i < self->batch.count; i++)
        if (self->marks[i] != 0)
            return true;
    return false;
}

void page_pack_put(buffer_t *out, const page_t *self, uint64_t queue)
{
    row_t row = {.queue = queue, .position = self->position, .mean_size = self->mean_size, .batch = self->batch};
    uint8_t marks[BATCH_MAX_COUNT * sizeof(uint16_t)];
    uint16_t any = 0;
    for (size_t i = 0; i < self->batch.count; i++) {
        marks[2 * i] = (uint8_t)self->marks[i];
        marks[2 * i + 1] = (uint8_t)(self->marks[i] >> 8);
        any |= self->marks[i];
    }
    if (any)
        row.marks = (slice_t){(const char *)marks, self->batch.count * sizeof(uint16_t)};
    pack_array(out, 2);
    pack_uint(out, CHANGE_PUT);
    row_pack(out, &row);
}

batch_t page_slice_batch(page_slice_t slice)
{
    const uint32_t *offsets = slice.page->offsets + slice.index;
    batch_t batch = slice.page->batch;
    batch.envelope.sequence += slice.index;
    batch.count = slice.count;
    batch.messages = (slice_t){batch.messages.data + offsets[0], offsets[slice.count] - offsets[0]};
    return batch;
}

page_t *page_slice_copy(page_slice_t slice, uint16_t mark)
{
    batch_t batch = page_slice_batch(slice);
    return must_have(page_new(&batch, mark));
}

encoded_message_t page_encoded_message(const page_t *self, uint32_t index)
{
    const uint32_t *offsets = self->offsets + index;
    scan_t scan = scan_of((slice_t){self->batch.messages.data + offsets[0], offsets[1] - offsets[0]});
    encoded_message_t encoded;
    encoded_message_scan(&scan, &encoded);
    return encoded;
}

selector_input_t page_input(const page_t *self, uint32_t index, const encoded_message_t *encoded)
{
    return (selector_input_t){&self->batch.envelope, index, encoded, self->marks[index] + 1U};
}

bool page_matches(const page_t *self, uint32_t index, const selector_t *selector, uint32_t *work_budget)
{
    if (!selector)
        return true;
    encoded_message_t encoded = page_encoded_message(self, index);
    selector_input_t input = page_input(self, index, &encoded);
    uint64_t steps;
    bool matches = selector_matches_counting(selector, &input, &steps);
    *work_budget -= (uint32_t)MIN(steps / SELECTOR_STEPS_PER_MESSAGE, *work_budget);
    return matches;
}
