#include "store/postgresql/checkpoint.h"

#include <stdlib.h>

/* Ranges that are this close share a query. */
enum { NEAR_POSITIONS = 256 };

/* A place in the sorted settles and marks. Those before it end before the last span that was raised. */
typedef struct {
    const operation_t **next;
    const operation_t **end;
} sweep_t;

typedef struct {
    stored_record_t record;
    const operation_t *operation;
} record_change_t;

static const operation_t **operations_in(const buffer_t *list)
{
    return (const operation_t **)(void *)list->data;
}

static size_t count_in(const buffer_t *list)
{
    return list->size / sizeof(operation_t *);
}

static int compare_spans(const void *left, const void *right)
{
    position_range_t a = (*(const operation_t *const *)left)->span, b = (*(const operation_t *const *)right)->span;
    return a.queue != b.queue ? (a.queue > b.queue) - (a.queue < b.queue) : (a.from > b.from) - (a.from < b.from);
}

static int compare_names(const stored_record_t *a, const stored_record_t *b)
{
    if (a->kind != b->kind || a->key.size != b->key.size)
        return a->kind != b->kind ? (int)a->kind - (int)b->kind : a->key.size < b->key.size ? -1 : 1;
    return memcmp(a->key.data, b->key.data, a->key.size);
}

static int compare_records(const void *left, const void *right)
{
    const record_change_t *a = left, *b = right;
    int order = compare_names(&a->record, &b->record);
    return order != 0 ? order : (a->operation > b->operation) - (a->operation < b->operation);
}

static void sort(checkpoint_t *self, buffer_t *list, size_t size, int (*compare)(const void *, const void *))
{
    if (list->failed)
        sql_fail(self->sql, error_no_memory());
    if (list->size > size)
        qsort(list->data, list->size / size, size, compare);
}

static void list_operations(checkpoint_t *self)
{
    for (size_t i = 0; i < pending_count(self->pending); i++) {
        const operation_t *operation = &pending_operations(self->pending)[i];
        if (operation_is_on_record(operation)) {
            record_change_t change = {.operation = operation};
            scan_t fields = pending_fields(self->pending, operation);
            operation_scan_record(&fields, operation->type, &change.record);
            buffer_append(&self->records, &change, sizeof change);
        } else if (operation->type == CHANGE_PUT) {
            buffer_append(&self->puts, &operation, sizeof(operation_t *));
            if (operation->shared_id != 0 && !operation->is_repeat)
                references_note_body(&self->references, operation);
        } else if (operation->type != CHANGE_DROP && !operation->superseded &&
                   operation->span.from < operation->span.to) {
            buffer_append(&self->updates, &operation, sizeof(operation_t *));
        }
    }
    sort(self, &self->puts, sizeof(operation_t *), compare_spans);
    sort(self, &self->updates, sizeof(operation_t *), compare_spans);
    sort(self, &self->records, sizeof(record_change_t), compare_records);
}

/* A queue's first reference at each level may extend a stored row, unless the queue's stored rows are being updated. */
static void ask_for_last_rows(checkpoint_t *self)
{
    const operation_t **puts = operations_in(&self->puts), **updates = operations_in(&self->updates);
    size_t count = count_in(&self->puts), update = 0;
    for (size_t i = 0; i < count && count >= LEAST_SHARING_STEPS; i++) {
        position_range_t span = puts[i]->span;
        while (update < count_in(&self->updates) && updates[update]->span.queue < span.queue)
            update++;
        bool is_updated = update < count_in(&self->updates) && updates[update]->span.queue == span.queue;
        bool is_first = i == 0 || puts[i - 1]->span.queue != span.queue ||
                        position_level(puts[i - 1]->span.from) != position_level(span.from);
        if (puts[i]->shared_id == 0 || puts[i]->superseded || is_updated || !is_first)
            continue;
        buffer_append(&self->extending, (const void *)&puts[i], sizeof(operation_t *));
        sql_send(self->sql,
                 "SELECT " ROW_COLUMNS " FROM zjms_rows WHERE host = $1 AND queue = $2 AND last < $3"
                 " ORDER BY last DESC LIMIT 1",
                 PARAMETERS(NUMBER(self->host), NUMBER(span.queue), NUMBER(span.from)));
    }
    if (self->extending.failed)
        sql_fail(self->sql, error_no_memory());
}

void checkpoint_prepare(checkpoint_t *self, pending_t *pending)
{
    self->pending = pending;
    self->first_expiry_ms = NEVER;
    operations_find_superseded(pending_operations(pending), pending_count(pending));
    list_operations(self);
    const operation_t **updates = operations_in(&self->updates);
    for (size_t i = 0; i < count_in(&self->updates); self->ranges_asked++) {
        position_range_t span = updates[i]->span;
        for (; i < count_in(&self->updates) && updates[i]->span.queue == span.queue &&
               updates[i]->span.from < span.to + NEAR_POSITIONS;
             i++)
            span.to = MAX(span.to, updates[i]->span.to);
        sql_send(self->sql,
                 "(SELECT " ROW_COLUMNS " FROM zjms_rows WHERE host = $1 AND queue = $2 AND last >= $3 AND last < $4"
                 " ORDER BY last) UNION ALL (SELECT " ROW_COLUMNS " FROM zjms_rows"
                 " WHERE host = $1 AND queue = $2 AND last >= $4 ORDER BY last LIMIT 1)",
                 PARAMETERS(NUMBER(self->host), NUMBER(span.queue), NUMBER(span.from), NUMBER(span.to)));
    }
    ask_for_last_rows(self);
    if (self->ranges_asked > 0 || self->extending.size > 0)
        sql_commit(self->sql);
}

static sweep_t sweep_begin(checkpoint_t *self)
{
    const operation_t **updates = operations_in(&self->updates);
    if (count_in(&self->updates) > 1)
        qsort((void *)updates, count_in(&self->updates), sizeof(operation_t *), compare_spans);
    return (sweep_t){updates, updates ? updates + count_in(&self->updates) : NULL};
}

/* Applies the updates that come after `put`, or all of them for NULL. Spans must come in order. */
static bool sweep_raise(sweep_t *self, position_range_t span, const operation_t *put, uint16_t *delivery_counts)
{
    bool has_changed = false;
    for (const operation_t **at = self->next; at != self->end; at++) {
        const operation_t *update = *at;
        if (update->span.queue > span.queue || (update->span.queue == span.queue && update->span.from >= span.to))
            break;
        if (update->span.queue < span.queue || update->span.to <= span.from) {
            *at = *self->next;
            *self->next++ = update;
            continue;
        }
        uint64_t to = put && update < put ? 0 : MIN(span.to, update->span.to);
        for (uint64_t position = MAX(span.from, update->span.from); position < to; position++) {
            uint16_t *count = &delivery_counts[position - span.from];
            has_changed |= *count < update->delivery_count;
            *count = MAX(*count, update->delivery_count);
        }
    }
    return has_changed;
}

static void send_totals(checkpoint_t *self)
{
    if (self->totals.count != 0 || self->totals.next_counter != 0 || self->totals_size != 0)
        tables_add_totals(self->sql, self->host, &self->totals, self->totals_size);
    self->size_change += self->totals_size;
    self->totals = (totals_t){0};
    self->totals_size = 0;
}

static totals_t *totals_of_queue(checkpoint_t *self, uint64_t queue)
{
    if (self->totals.queue != queue)
        send_totals(self);
    self->totals.queue = queue;
    return &self->totals;
}

static void count_change(checkpoint_t *self, const head_t *head, live_t before, live_t after)
{
    totals_t *totals = totals_of_queue(self, head->span.queue);
    uint64_t added = (uint64_t)after.count - before.count;
    totals->count += added;
    totals->delayed += position_level(head->span.from) == LEVEL_DELAYED ? added : 0;
    totals->bytes += after.bytes - before.bytes;
    self->totals_size += ((after.count > 0) - (before.count > 0)) * head->size;
    references_count(&self->references, head, before, after);
}

static void update_row(checkpoint_t *self, sweep_t *sweep, head_t *head)
{
    live_t before = head_live(head);
    if (!sweep_raise(sweep, head->span, NULL, head->delivery_counts))
        return;
    live_t after = head_live(head);
    count_change(self, head, before, after);
    if (after.count == 0)
        tables_delete_row(self->sql, self->host, head);
    else
        self->makes_garbage |= tables_update_row(self->sql, self->host, head);
}

/* Two ranges may return the same row. Damaged rows are never changed. */
static void update_stored_rows(checkpoint_t *self)
{
    sweep_t sweep = sweep_begin(self);
    position_range_t done = {0};
    head_t head;
    for (size_t i = 0; i < self->ranges_asked; i++) {
        sql_rows_t rows = sql_take(self->sql);
        while (sql_rows_next(&rows)) {
            tables_read_head(&rows, &head);
            if (!head.intact || (head.span.queue == done.queue && head.span.to <= done.to))
                continue;
            done = head.span;
            update_row(self, &sweep, &head);
        }
        sql_rows_free(&rows);
    }
}

static void insert_row(void *user, head_t *head, const buffer_t *body)
{
    checkpoint_t *self = user;
    if (body->failed)
        sql_fail(self->sql, error_no_memory());
    count_change(self, head, (live_t){0}, head_live(head));
    self->makes_garbage |= tables_insert_row(self->sql, self->host, head, buffer_slice(body));
}

static uint16_t *put_row(checkpoint_t *self, row_writer_t *writer, const operation_t *put)
{
    if (put->shared_id != 0)
        return row_writer_refer(writer, put->span, operation_reference(put));
    row_t row;
    scan_t fields = pending_fields(self->pending, put);
    if (!row_scan(&fields, &row))
        return NULL;
    batch_shift_clock(&row.batch, put->clock_offset_ms);
    return row_writer_put(writer, &row);
}

static void extend_last_row(checkpoint_t *self, row_writer_t *writer, const operation_t *put)
{
    head_t head;
    sql_rows_t rows = sql_take(self->sql);
    bool is_found = sql_rows_next(&rows);
    if (is_found)
        tables_read_head(&rows, &head);
    sql_rows_free(&rows);
    if (!is_found || !row_can_be_extended(&head, put->span, operation_reference(put)))
        return;
    row_writer_flush(writer);
    tables_delete_row(self->sql, self->host, &head);
    count_change(self, &head, head_live(&head), (live_t){0});
    row_writer_reopen(writer, &head);
}

static void insert_new_rows(checkpoint_t *self)
{
    sweep_t sweep = sweep_begin(self);
    row_writer_t writer = {.insert = insert_row, .user = self};
    for (size_t i = 0, extended = 0; i < count_in(&self->puts); i++) {
        const operation_t *put = operations_in(&self->puts)[i];
        if (put->span.queue != self->totals.queue)
            row_writer_flush(&writer);
        totals_t *totals = totals_of_queue(self, put->span.queue);
        totals->next_counter = MAX(totals->next_counter, ((put->span.to - 1) & POSITION_COUNTER_MASK) + 1);
        if (extended < count_in(&self->extending) && operations_in(&self->extending)[extended] == put) {
            extend_last_row(self, &writer, put);
            extended++;
        }
        uint16_t *delivery_counts = put->superseded ? NULL : put_row(self, &writer, put);
        if (delivery_counts)
            sweep_raise(&sweep, put->span, put, delivery_counts);
    }
    row_writer_close(&writer);
}

static void write_records(checkpoint_t *self)
{
    const record_change_t *changes = (const record_change_t *)(void *)self->records.data;
    for (size_t i = 0, count = self->records.size / sizeof *changes; i < count; i++) {
        stored_record_t record = changes[i].record;
        if (i + 1 < count && compare_names(&record, &changes[i + 1].record) == 0)
            continue;
        if (record.expires_ms != NEVER &&
            __builtin_add_overflow(record.expires_ms, changes[i].operation->clock_offset_ms, &record.expires_ms))
            record.expires_ms = NEVER - 1;
        self->first_expiry_ms = MIN(self->first_expiry_ms, record.expires_ms);
        if (changes[i].operation->type == CHANGE_SET)
            tables_set_record(self->sql, self->host, &record);
        else
            sql_send(self->sql, "DELETE FROM zjms_records WHERE host = $1 AND kind = $2 AND key = $3",
                     PARAMETERS(NUMBER(self->host), NUMBER(record.kind), BLOB(record.key)));
    }
}

/* A queue may have too many rows to delete at once, so upkeep does that. */
static void drop_queues(checkpoint_t *self)
{
    for (size_t i = 0; i < pending_count(self->pending); i++) {
        const operation_t *operation = &pending_operations(self->pending)[i];
        if (operation->type != CHANGE_DROP)
            continue;
        sql_send(self->sql, "UPDATE zjms_queues SET dropped = true WHERE host = $1 AND queue = $2",
                 PARAMETERS(NUMBER(self->host), NUMBER(operation->span.queue)));
        self->needs_size = self->makes_garbage = true;
    }
}

void checkpoint_send_references(checkpoint_t *self)
{
    self->needs_size |= references_send(&self->references, self->sql, self->host, self->pending);
}

void checkpoint_send(checkpoint_t *self)
{
    update_stored_rows(self);
    insert_new_rows(self);
    send_totals(self);
    checkpoint_send_references(self);
    write_records(self);
    drop_queues(self);
    buffer_free(&self->puts);
    buffer_free(&self->extending);
    buffer_free(&self->updates);
    buffer_free(&self->records);
}

void checkpoint_split_row(checkpoint_t *self, const head_t *head, const sparse_row_t *row)
{
    tables_delete_row(self->sql, self->host, head);
    count_change(self, head, head_live(head), (live_t){0});
    row_writer_t writer = {.insert = insert_row, .user = self};
    row_writer_copy_live(&writer, row);
    row_writer_close(&writer);
    send_totals(self);
}

void checkpoint_delete_dropped_row(checkpoint_t *self, const head_t *head)
{
    tables_delete_row(self->sql, self->host, head);
    if (head->intact)
        references_count(&self->references, head, head_live(head), (live_t){0});
}
