#include "store/postgresql/pending.h"

enum { KEPT_CAPACITY = 4 << 20 };

static void note_kind(pending_t *self, const operation_t *operation)
{
    bool is_on_record = operation_is_on_record(operation);
    self->has_record |= is_on_record;
    self->has_row_change |= !is_on_record;
    self->has_delayed_change |= !is_on_record && operation->span.to > level_start(LEVEL_DELAYED);
}

zjms_err_t pending_add(pending_t *self, slice_t changes, int64_t clock_offset_ms)
{
    size_t old_size = self->bytes.size, old_count = pending_count(self), repeats = 0;
    bool is_sound = true;
    for (scan_t scan = scan_of(changes); scan_more(&scan) && is_sound;) {
        const void *start = scan.at;
        operation_t operation;
        is_sound = operation_scan(&scan, &operation);
        if (!is_sound || !operation.persistent)
            continue;
        operation.clock_offset_ms = clock_offset_ms;
        operation.location.offset = self->bytes.size;
        buffer_append(&self->bytes, start, operation.size);
        operations_append(&self->operations, operation, (slice_t){start, operation.size});
        repeats += operation.extra_places;
    }
    if (is_sound && !self->bytes.failed && !self->operations.failed) {
        self->repeats += repeats;
        for (size_t i = old_count; i < pending_count(self); i++)
            note_kind(self, &pending_operations(self)[i]);
        return ZJMS_OK;
    }
    self->bytes.size = old_size;
    self->operations.size = old_count * sizeof(operation_t);
    self->bytes.failed = self->operations.failed = false;
    return is_sound ? error_no_memory() : error_set(ZJMS_EINVAL, "a change of a batch for the store is malformed");
}

void pending_clear(pending_t *self)
{
    if (self->bytes.capacity > KEPT_CAPACITY || self->operations.capacity > KEPT_CAPACITY)
        pending_free(self);
    *self = (pending_t){.bytes = self->bytes, .operations = self->operations};
    buffer_clear(&self->bytes);
    buffer_clear(&self->operations);
}

void pending_free(pending_t *self)
{
    buffer_free(&self->bytes);
    buffer_free(&self->operations);
    *self = (pending_t){0};
}

bool pending_touches(const pending_t *self, position_range_t span)
{
    for (size_t i = 0; i < pending_count(self); i++) {
        const operation_t *operation = &pending_operations(self)[i];
        if (!operation_is_on_record(operation) && operation->span.queue == span.queue &&
            operation->span.from < span.to && operation->span.to > span.from)
            return true;
    }
    return false;
}

scan_t pending_fields(const pending_t *self, const operation_t *operation)
{
    scan_t fields = scan_of((slice_t){self->bytes.data + operation->location.offset, operation->size});
    scan_array(&fields);
    scan_uint(&fields);
    return fields;
}
