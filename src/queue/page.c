#include "queue/page.h"

#include "base/pack.h"
#include "queue/memory.h"

enum { ALLOCATOR_OVERHEAD = 32 };

static uint64_t group_of(const item_t *item)
{
    slice_t encoded = item->properties.data ? item_property(item, slice_of("JMSXGroupID")) : (slice_t){0};
    if (!encoded.data)
        return 0;
    scan_t scan = scan_of(encoded);
    scan_token_t token = scan_token(&scan);
    if (token.type == SCAN_INVALID || token.type == SCAN_NIL)
        return 0;
    uint64_t hash = hash_bytes(token.type == SCAN_STR ? token.bytes : encoded);
    return hash ? hash : 1;
}

static void note_group(page_t *self, uint32_t index, uint64_t group)
{
    if (group == 0)
        return;
    if (!self->groups) {
        self->groups = must_have(calloc(self->run.count, sizeof *self->groups));
        self->memory += self->run.count * sizeof *self->groups + ALLOCATOR_OVERHEAD;
    }
    self->groups[index] = group;
}

static bool index_items(page_t *self)
{
    scan_t scan = scan_of(self->run.items);
    for (uint32_t i = 0; i < self->run.count; i++) {
        item_t item;
        if (!item_scan(&scan, &item))
            return false;
        self->offsets[i + 1] = (uint32_t)(self->run.items.size - scan_rest(&scan).size);
        note_group(self, i, group_of(&item));
    }
    return !scan_more(&scan);
}

page_t *page_new(const run_t *run, uint16_t mark)
{
    slice_t destination = run->envelope.destination;
    size_t tables = (run->count + 1) * sizeof(uint32_t) + run->count * sizeof(uint16_t);
    size_t size = sizeof(page_t) + tables + destination.size + run->items.size;
    page_t *self = must_have(malloc(size));
    *self = (page_t){
        .run = *run,
        .memory = size + ALLOCATOR_OVERHEAD,
        .weight = (uint32_t)((run->items.size + run->count - 1) / run->count),
        .live = run->count,
        .offsets = (uint32_t *)(self + 1),
    };
    self->marks = (uint16_t *)(self->offsets + run->count + 1);
    char *bytes = (char *)(self + 1) + tables;
    self->run.envelope.destination.data = memcpy(bytes, destination.data, destination.size);
    self->run.items.data = memcpy(bytes + destination.size, run->items.data, run->items.size);
    self->offsets[0] = 0;
    for (uint32_t i = 0; i < run->count; i++)
        self->marks[i] = mark;
    if (index_items(self))
        return self;
    page_destroy(self);
    return NULL;
}

page_t *page_from_row(const row_t *row)
{
    page_t *self = page_new(&row->run, 0);
    if (!self)
        return NULL;
    self->position = row->position;
    self->weight = row->weight;
    self->is_stored = true;
    const uint8_t *marks = (const uint8_t *)row->marks.data;
    for (size_t i = 0; marks && i < self->run.count; i++) {
        self->marks[i] = (uint16_t)(marks[2 * i] | marks[2 * i + 1] << 8);
        self->live -= self->marks[i] == MARK_GONE;
    }
    return self;
}

void page_destroy(page_t *self)
{
    list_remove(&self->link);
    free(self->groups);
    free(self);
}

void page_pack_put(buffer_t *out, const page_t *self, uint64_t queue)
{
    row_t row = {.queue = queue, .position = self->position, .weight = self->weight, .run = self->run};
    uint8_t marks[RUN_MAX_COUNT * sizeof(uint16_t)];
    uint16_t any = 0;
    for (size_t i = 0; i < self->run.count; i++) {
        marks[2 * i] = (uint8_t)self->marks[i];
        marks[2 * i + 1] = (uint8_t)(self->marks[i] >> 8);
        any |= self->marks[i];
    }
    if (any)
        row.marks = (slice_t){(const char *)marks, self->run.count * sizeof(uint16_t)};
    pack_array(out, 2);
    pack_uint(out, CHANGE_PUT);
    row_pack(out, &row);
}

run_t stretch_run(stretch_t stretch)
{
    const uint32_t *offsets = stretch.page->offsets + stretch.index;
    run_t run = stretch.page->run;
    run.envelope.sequence += stretch.index;
    run.count = stretch.count;
    run.items = (slice_t){run.items.data + offsets[0], offsets[stretch.count] - offsets[0]};
    return run;
}

page_t *stretch_copy(stretch_t stretch, uint16_t mark)
{
    run_t run = stretch_run(stretch);
    return must_have(page_new(&run, mark));
}

item_t page_item(const page_t *self, uint32_t index)
{
    const uint32_t *offsets = self->offsets + index;
    scan_t scan = scan_of((slice_t){self->run.items.data + offsets[0], offsets[1] - offsets[0]});
    item_t item;
    item_scan(&scan, &item);
    return item;
}

selector_input_t page_input(const page_t *self, uint32_t index, const item_t *item)
{
    return (selector_input_t){&self->run.envelope, index, item, self->marks[index] + 1U};
}

bool page_matches(const page_t *self, uint32_t index, const selector_t *selector)
{
    if (!selector)
        return true;
    item_t item = page_item(self, index);
    selector_input_t input = page_input(self, index, &item);
    return selector_matches(selector, &input);
}
