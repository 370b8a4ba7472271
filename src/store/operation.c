#include "store/operation.h"

#include <stdlib.h>

#include "store/util/checksum.h"

enum { RECENT_NAMES = 1021, NAME_PROBES = 4 };
enum { RECENT_LEVELS = 61, NEAR_POSITIONS = 16, NEIGHBOURS_PER_ROW = 4, REFERENCES_PER_ROW = 8 };

static position_range_t scan_span(scan_t *fields, bool *persistent)
{
    position_range_t span = {.queue = scan_uint_up_to(fields, INT64_MAX)};
    *persistent = scan_bool(fields);
    uint64_t from = scan_uint(fields), to = scan_uint(fields);
    span.to = MIN(to, level_start(LEVEL_COUNT));
    span.from = MIN(from, span.to);
    return span;
}

bool operation_scan_record(scan_t *fields, change_t type, stored_record_t *record)
{
    *record = (stored_record_t){.kind = (record_kind_t)scan_uint_up_to(fields, UINT8_MAX), .expires_ms = NEVER};
    record->key = scan_bin(fields);
    if (type == CHANGE_SET) {
        record->value = scan_bin(fields);
        if (!scan_nil(fields))
            record->expires_ms = scan_int(fields);
    }
    return !fields->failed;
}

static void scan_shared_put(scan_t *fields, operation_t *operation)
{
    shared_put_t put;
    if (!shared_put_scan(fields, &put))
        return;
    uint32_t count = 0;
    scan_t places = scan_of(put.places);
    for (row_place_t place = {0}; row_place_scan(&places, &place);)
        count++;
    if (places.failed)
        scan_fail(fields);
    operation->span = (position_range_t){.to = put.batch.count};
    operation->persistent = put.batch.envelope.persistent;
    operation->shared_id = put.id;
    operation->shared_mean_size = put.mean_size;
    operation->extra_places = count - 1;
}

static void scan_by_type(scan_t *fields, operation_t *operation)
{
    row_t row;
    stored_record_t record;
    switch (operation->type) {
    case CHANGE_PUT:
        if (!row_scan(fields, &row))
            return;
        operation->span = (position_range_t){row.queue, row.position, row.position + row.batch.count};
        operation->persistent = row.batch.envelope.persistent;
        return;
    case CHANGE_PUT_SHARED:
        scan_shared_put(fields, operation);
        return;
    case CHANGE_SETTLE:
    case CHANGE_MARK:
        operation->span = scan_span(fields, &operation->persistent);
        uint64_t count = operation->type == CHANGE_MARK ? scan_uint(fields) : 0;
        operation->delivery_count = operation->type == CHANGE_MARK ? (uint16_t)MIN(count, MARK_MAX) : MARK_GONE;
        return;
    case CHANGE_DROP:
        operation->span = (position_range_t){scan_uint_up_to(fields, INT64_MAX), 0, level_start(LEVEL_COUNT)};
        return;
    case CHANGE_SET:
    case CHANGE_UNSET:
        if (operation_scan_record(fields, operation->type, &record) && record.key.size <= SHORT_KEY_SIZE) {
            operation->name = (short_name_t){.kind = (uint8_t)record.kind, .size = (uint8_t)record.key.size};
            memcpy(operation->name.key, record.key.data, record.key.size);
        }
        return;
    default:
        scan_fail(fields);
    }
}

bool operation_scan(scan_t *changes, operation_t *operation)
{
    slice_t encoded = scan_skip(changes, 1);
    scan_t fields = scan_of(encoded);
    scan_fields(&fields, 1);
    *operation = (operation_t){.size = (uint32_t)encoded.size, .persistent = true};
    operation->type = (uint8_t)scan_uint_up_to(&fields, UINT8_MAX);
    scan_by_type(&fields, operation);
    if (fields.failed || encoded.size > UINT32_MAX)
        return false;
    operation->checksum = checksum_bytes(0, encoded);
    return true;
}

void operations_append(buffer_t *list, operation_t operation, slice_t encoded)
{
    if (operation.type != CHANGE_PUT_SHARED) {
        buffer_append(list, &operation, sizeof operation);
        return;
    }
    shared_put_t put;
    scan_t fields = scan_of(encoded);
    scan_array(&fields);
    scan_uint(&fields);
    shared_put_scan(&fields, &put);
    batch_shift_clock(&put.batch, operation.clock_offset_ms);
    operation.type = CHANGE_PUT;
    operation.extra_places = 0;
    scan_t places = scan_of(put.places);
    for (row_place_t place = {0}; row_place_scan(&places, &place); operation.is_repeat = true) {
        operation.span = (position_range_t){place.queue, place.position, place.position + put.batch.count};
        operation.shared_time_ms = row_part_time(place.position, &put.batch);
        buffer_append(list, &operation, sizeof operation);
    }
}

row_part_t operation_reference(const operation_t *operation)
{
    return (row_part_t){.count = (uint16_t)(operation->span.to - operation->span.from),
                        .mean_size = operation->shared_mean_size,
                        .time_ms = operation->shared_time_ms,
                        .shared_id = operation->shared_id};
}

bool operation_pack_shared_body(const operation_t *operation, scan_t *fields, buffer_t *out)
{
    shared_put_t put;
    if (!shared_put_scan(fields, &put))
        return false;
    batch_shift_clock(&put.batch, operation->clock_offset_ms);
    buffer_clear(out);
    batch_pack(out, &put.batch);
    return true;
}

bool operation_is_put(const operation_t *operation)
{
    return operation->type == CHANGE_PUT || operation->type == CHANGE_PUT_SHARED;
}

/* A row takes references until their bodies reach BATCH_TARGET_SIZE, and each counts a little for its memory. */
static size_t shared_put_cost(const operation_t *operation)
{
    row_part_t part = operation_reference(operation);
    uint64_t size = MIN(MAX(row_part_size(&part), BATCH_TARGET_SIZE / REFERENCES_PER_ROW), BATCH_TARGET_SIZE);
    return (size_t)(1 + (1 + (uint64_t)operation->extra_places) * size / BATCH_TARGET_SIZE);
}

bool operation_is_on_record(const operation_t *operation)
{
    return operation->type == CHANGE_SET || operation->type == CHANGE_UNSET;
}

size_t operations_cost(const operation_t *operations, size_t count)
{
    position_range_t recent[RECENT_LEVELS] = {0};
    size_t rows = 0, neighbours = 0;
    for (const operation_t *operation = operations; operation < operations + count; operation++) {
        if (!operation->persistent)
            continue;
        if (operation_is_on_record(operation)) {
            rows++;
            continue;
        }
        if (operation->type == CHANGE_PUT_SHARED) {
            rows += shared_put_cost(operation);
            continue;
        }
        position_range_t span = operation->span;
        position_range_t *last = &recent[(span.queue * LEVEL_COUNT + position_level(span.from)) % RECENT_LEVELS];
        if (last->queue == span.queue && span.from >= last->to && span.from - last->to < NEAR_POSITIONS)
            neighbours++;
        else
            rows++;
        *last = span;
    }
    return rows + (neighbours + NEIGHBOURS_PER_ROW - 1) / NEIGHBOURS_PER_ROW;
}

/* Returns whether the name was there. Trying a few slots keeps two busy records from evicting each other. */
static bool note_name(const short_name_t *names[RECENT_NAMES], const short_name_t *name)
{
    size_t first = checksum_bytes(0, (slice_t){(const char *)name, sizeof *name}) % RECENT_NAMES;
    for (size_t i = 0; i < NAME_PROBES; i++) {
        const short_name_t **slot = &names[(first + i) % RECENT_NAMES];
        if (!*slot) {
            *slot = name;
            return false;
        }
        if (memcmp(*slot, name, sizeof *name) == 0)
            return true;
    }
    names[first] = name;
    return false;
}

void operations_find_superseded(operation_t *operations, size_t count)
{
    /* Both sets may drop entries, which only causes some unnecessary work. */
    positions_t gone = {0};
    const short_name_t *written[RECENT_NAMES] = {0};
    size_t first_put = 0;
    while (first_put < count && operations[first_put].type != CHANGE_PUT)
        first_put++;
    while (count-- > 0) {
        operation_t *operation = &operations[count];
        if (!operation_is_on_record(operation)) {
            if (count < first_put)
                continue;
            if (operation->type == CHANGE_SETTLE || operation->type == CHANGE_DROP)
                positions_add(&gone, operation->span);
            else
                operation->superseded = positions_cover(&gone, operation->span);
        } else if (operation->name.kind != 0) {
            operation->superseded = note_name(written, &operation->name);
        }
    }
    positions_free(&gone);
}

static int compare_numbers(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

static int compare_positions(const void *left, const void *right)
{
    return compare_numbers(((const step_t *)left)->from, ((const step_t *)right)->from);
}

void steps_sort_by_position(step_t *steps, size_t count)
{
    size_t sorted = 1;
    while (sorted < count && steps[sorted - 1].from <= steps[sorted].from)
        sorted++;
    if (sorted < count)
        qsort(steps, count, sizeof *steps, compare_positions);
}

/* Digit 0 is the level, and the others are the bytes of the queue's number. */
static unsigned digit_of(const step_t *step, unsigned digit)
{
    return digit == 0 ? position_level(step->from) : (unsigned)(step->queue >> 8 * (digit - 1) & 0xff);
}

/* A radix sort, since the references of a few publishes to many subscriptions are a long list with few distinct digits.
 */
static void sort_by_level(buffer_t *steps)
{
    size_t count = steps->size / sizeof(step_t);
    step_t differences = {0};
    for (const step_t *first = (step_t *)(void *)steps->data, *step = first; count > 0 && step < first + count;
         step++) {
        differences.queue |= step->queue ^ first->queue;
        differences.from |= step->from ^ first->from;
    }
    buffer_t spare = {0};
    for (unsigned digit = 0; digit <= sizeof(uint64_t) && !steps->failed; digit++) {
        if (digit_of(&differences, digit) == 0)
            continue;
        buffer_clear(&spare);
        if (!buffer_reserve(&spare, steps->size)) {
            steps->failed = true;
            break;
        }
        const step_t *from = (step_t *)(void *)steps->data;
        size_t starts[UINT8_MAX + 2] = {0};
        for (size_t i = 0; i < count; i++)
            starts[digit_of(&from[i], digit) + 1]++;
        for (size_t i = 1; i < COUNT_OF(starts); i++)
            starts[i] += starts[i - 1];
        for (size_t i = 0; i < count; i++)
            ((step_t *)(void *)spare.data)[starts[digit_of(&from[i], digit)]++] = from[i];
        spare.size = steps->size;
        buffer_t sorted = spare;
        spare = *steps;
        *steps = sorted;
    }
    buffer_free(&spare);
}

static bool crosses_levels(position_range_t span)
{
    return span.to > level_start(position_level(span.from) + 1);
}

size_t operations_plan(const operation_t *operations, size_t count, buffer_t *steps)
{
    bool has_update = false;
    buffer_clear(steps);
    for (size_t i = 0; i < count; i++) {
        const operation_t *operation = &operations[i];
        if (operation_is_on_record(operation))
            continue;
        if (crosses_levels(operation->span))
            count = MAX(i, 1);
        step_t step = {operation->span.queue, operation->span.from, (uint32_t)i, operation->type == CHANGE_PUT};
        if (operation->type != CHANGE_DROP)
            buffer_append(steps, &step, sizeof step);
        has_update |= !step.is_put;
    }
    sort_by_level(steps);
    step_t *list = (step_t *)(void *)steps->data;
    size_t step_count = steps->size / sizeof *list;
    uint64_t updated_to = 0;
    for (size_t i = 0; i < step_count && has_update; i++) {
        if (i > 0 && !steps_share_level(&list[i - 1], &list[i]))
            updated_to = 0;
        if (!list[i].is_put)
            updated_to = MAX(updated_to, operations[list[i].index].span.to);
        else if (list[i].from < updated_to)
            count = MIN(count, list[i].index);
    }
    size_t kept = 0;
    for (size_t i = 0; i < step_count; i++)
        if (list[i].index < count)
            list[kept++] = list[i];
    steps->size = kept * sizeof *list;
    return count;
}
