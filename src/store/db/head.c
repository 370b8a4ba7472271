/*
 * Delivery counts are run-length encoded in the `marks` column, as pairs of little-endian uint16_t: a length and a
 * count. If the row has several batches, four MessagePack integers follow for each: the positions skipped before it,
 * its message count, its mean message size, and its time minus that of the previous batch. The body is the batches end
 * to end.
 *
 * If any batch is a shared body, a nil comes first, and each batch has a fifth integer: its id minus that of the
 * previous batch. The integers are then preceded by a set of bits for those that differ from the previous batch's, and
 * the others are left out. So a reference usually takes one byte.
 */
#include "store/db/head.h"

#include <endian.h>
#include <inttypes.h>

#include "base/pack.h"
#include "store/util/checksum.h"

enum {
    PIECE_OVERHEAD = 160, /* roughly the bytes that a row takes besides its messages */
    LEAST_SPARSE_SIZE = 1024,
};

typedef struct {
    uint16_t length;
    uint16_t delivery_count;
} live_range_t;

enum { FIELD_SKIPPED, FIELD_COUNT, FIELD_MEAN_SIZE, FIELD_TIME, FIELD_SHARED_ID, PART_FIELDS };

static bool has_shared_part(const head_t *head)
{
    for (uint32_t i = 0; i < head->part_count; i++)
        if (head->parts[i].shared_id != 0)
            return true;
    return false;
}

static void encode_parts(const head_t *head, buffer_t *out)
{
    bool has_shared = has_shared_part(head);
    if (has_shared)
        pack_nil(out);
    row_part_t before = {0};
    int64_t last[PART_FIELDS] = {0};
    for (uint32_t i = 0; i < head->part_count && (has_shared || head->part_count > 1); before = head->parts[i++]) {
        const row_part_t *part = &head->parts[i];
        const int64_t fields[PART_FIELDS] = {part->index - before.index - before.count, part->count, part->mean_size,
                                             (int64_t)((uint64_t)part->time_ms - (uint64_t)before.time_ms),
                                             (int64_t)(part->shared_id - before.shared_id)};
        unsigned present = 0;
        for (unsigned field = 0; field < PART_FIELDS; field++)
            present |= (unsigned)(has_shared ? fields[field] != last[field] : field != FIELD_SHARED_ID) << field;
        if (has_shared)
            pack_uint(out, present);
        for (unsigned field = 0; present >> field; field++)
            if (present >> field & 1)
                pack_int(out, last[field] = fields[field]);
    }
}

static slice_t encode_delivery_counts(const head_t *head, buffer_t *out)
{
    buffer_clear(out);
    for (uint32_t from = 0, to = 0; from < head->count; from = to) {
        while (to < head->count && head->delivery_counts[to] == head->delivery_counts[from])
            to++;
        buffer_append(out, &(live_range_t){htole16((uint16_t)(to - from)), htole16(head->delivery_counts[from])},
                      sizeof(live_range_t));
    }
    encode_parts(head, out);
    return buffer_slice(out);
}

static bool decode_parts(slice_t encoded, head_t *head)
{
    scan_t scan = scan_of(encoded);
    bool has_shared = scan_nil(&scan);
    uint64_t end = 0, time_ms = 0, shared_id = 0, fields[PART_FIELDS] = {0};
    for (head->part_count = 0; scan_more(&scan) && head->part_count < HEAD_MAX_PARTS; head->part_count++) {
        uint64_t present = has_shared ? scan_uint_up_to(&scan, (1U << PART_FIELDS) - 1) : (1U << FIELD_SHARED_ID) - 1;
        for (unsigned field = 0; present >> field; field++)
            if (present >> field & 1)
                fields[field] = (uint64_t)scan_int(&scan);
        if (fields[FIELD_SKIPPED] >= head->count - end ||
            fields[FIELD_COUNT] > head->count - end - fields[FIELD_SKIPPED] || fields[FIELD_MEAN_SIZE] > UINT32_MAX)
            return false;
        time_ms += fields[FIELD_TIME];
        shared_id += fields[FIELD_SHARED_ID];
        head->parts[head->part_count] =
            (row_part_t){(uint16_t)(end + fields[FIELD_SKIPPED]), (uint16_t)fields[FIELD_COUNT],
                         (uint32_t)fields[FIELD_MEAN_SIZE], (int64_t)time_ms, shared_id};
        end += fields[FIELD_SKIPPED] + fields[FIELD_COUNT];
    }
    return !scan.failed && !scan_more(&scan) && end == head->count;
}

static bool decode_delivery_counts(slice_t encoded, head_t *head)
{
    size_t at = 0;
    for (uint32_t count = 0; count < head->count; at += sizeof(live_range_t)) {
        live_range_t live_range;
        if (at + sizeof live_range > encoded.size)
            return false;
        memcpy(&live_range, encoded.data + at, sizeof live_range);
        uint32_t end = count + le16toh(live_range.length);
        if (end > head->count)
            return false;
        while (count < end)
            head->delivery_counts[count++] = le16toh(live_range.delivery_count);
    }
    return at == encoded.size || decode_parts((slice_t){encoded.data + at, encoded.size - at}, head);
}

static uint32_t head_checksum(const head_t *head, slice_t delivery_counts)
{
    const int64_t numbers[] = {(int64_t)head->span.queue,
                               (int64_t)head->span.to,
                               head->count,
                               head->parts[0].mean_size,
                               head->body,
                               head->size,
                               head->body_checksum,
                               head->expires_ms,
                               head->due_ms};
    return checksum_bytes(checksum_numbers(0, numbers, COUNT_OF(numbers)), delivery_counts);
}

static uint32_t live_in(const head_t *head, const row_part_t *part)
{
    uint32_t live = 0;
    for (uint32_t i = 0; i < part->count; i++)
        live += head->delivery_counts[part->index + i] != MARK_GONE;
    return live;
}

bool head_part_is_live(const head_t *head, const row_part_t *part)
{
    return head->delivery_counts[part->index] != MARK_GONE || live_in(head, part) > 0;
}

position_range_t head_part_span(const head_t *head, const row_part_t *part)
{
    uint64_t from = head->span.from + part->index;
    return (position_range_t){head->span.queue, from, from + part->count};
}

uint32_t head_settle_part(head_t *head, const row_part_t *part)
{
    uint32_t live = live_in(head, part);
    for (uint32_t i = 0; i < part->count; i++)
        head->delivery_counts[part->index + i] = MARK_GONE;
    return live;
}

live_t head_live(const head_t *head)
{
    live_t live = {0};
    for (uint32_t i = 0; i < head->part_count; i++) {
        const row_part_t *part = &head->parts[i];
        uint32_t count = live_in(head, part);
        live.count += count;
        live.bytes += (uint64_t)count * part->mean_size;
        live.references[i / 64] |= (uint64_t)(count > 0 && part->shared_id != 0) << i % 64;
    }
    return live;
}

uint64_t head_reference(const head_t *head, uint32_t part)
{
    uint64_t id = head->parts[part].shared_id;
    return id != 0 && head_part_is_live(head, &head->parts[part]) ? id : 0;
}

void head_compare_references(const head_t *head, live_t before, live_t after,
                             void (*add)(void *user, uint64_t id, int change), void *user)
{
    for (size_t word = 0; word < COUNT_OF(after.references); word++)
        for (uint64_t bits = before.references[word] ^ after.references[word]; bits != 0; bits &= bits - 1) {
            unsigned bit = (unsigned)__builtin_ctzll(bits);
            add(user, head->parts[64 * word + bit].shared_id, after.references[word] >> bit & 1 ? 1 : -1);
        }
}

uint64_t head_read_size(const head_t *head)
{
    uint64_t size = (uint64_t)head->size;
    for (uint32_t i = 0; i < head->part_count; i++)
        size += head_reference(head, i) != 0 ? row_part_size(&head->parts[i]) : 0;
    return size;
}

static void find_times(head_t *head)
{
    int64_t first_ms = NEVER;
    for (const row_part_t *part = head->parts; part < head->parts + head->part_count; part++)
        if (part->time_ms < first_ms && head_part_is_live(head, part))
            first_ms = part->time_ms;
    bool delayed = position_level(head->span.from) == LEVEL_DELAYED;
    head->expires_ms = delayed ? NEVER : first_ms;
    head->due_ms = delayed ? first_ms : NEVER;
}

static uint32_t added_pieces_of(const head_t *head, const row_part_t *part)
{
    const uint16_t *delivery_counts = head->delivery_counts + part->index;
    uint32_t pieces = 0;
    for (uint32_t i = 1; i < part->count; i++)
        pieces += delivery_counts[i] != MARK_GONE && delivery_counts[i - 1] == MARK_GONE;
    return pieces;
}

bool head_body_is_sparse(const head_t *head)
{
    if (head->size < LEAST_SPARSE_SIZE)
        return false;
    int64_t added_pieces = 0;
    uint64_t bytes = 0, live_bytes = 0;
    for (const row_part_t *part = head->parts; part < head->parts + head->part_count; part++) {
        if (part->shared_id != 0)
            continue;
        added_pieces += added_pieces_of(head, part);
        bytes += row_part_size(part);
        live_bytes += (uint64_t)live_in(head, part) * part->mean_size;
    }
    double live_share = bytes > 0 ? (double)live_bytes / (double)bytes : 1;
    return (int64_t)((double)head->size * live_share) + (1 + added_pieces) * PIECE_OVERHEAD <= head->size / 2;
}

uint64_t head_most_references(const head_t *head, uint32_t index)
{
    const row_part_t *part = &head->parts[index];
    if (part->count == 1 || row_part_size(part) < LEAST_SPARSE_SIZE || head_reference(head, index) == 0)
        return 0;
    uint64_t copy_size =
        (uint64_t)live_in(head, part) * part->mean_size + (1 + (uint64_t)added_pieces_of(head, part)) * PIECE_OVERHEAD;
    return row_part_size(part) / 2 / copy_size;
}

static bool is_sparse(const head_t *head)
{
    for (uint32_t i = 0; i < head->part_count; i++)
        if (head_most_references(head, i) > 0)
            return true;
    return head_body_is_sparse(head);
}

head_columns_t head_to_columns(head_t *head, buffer_t *scratch)
{
    find_times(head);
    slice_t marks = encode_delivery_counts(head, scratch);
    return (head_columns_t){.queue = (int64_t)head->span.queue,
                            .last = (int64_t)head->span.to - 1,
                            .count = head->count,
                            .mean_size = head->parts[0].mean_size,
                            .body = head->body,
                            .size = head->size,
                            .body_checksum = head->body_checksum,
                            .expires_ms = head->expires_ms,
                            .due_ms = head->due_ms,
                            .checksum = head_checksum(head, marks),
                            .marks = marks,
                            .sparse = is_sparse(head)};
}

void head_from_columns(const head_columns_t *columns, head_t *head)
{
    uint64_t end = (uint64_t)columns->last + 1;
    head->count = columns->count >= 1 && columns->count <= BATCH_MAX_COUNT ? (uint32_t)columns->count : 1;
    head->span = (position_range_t){(uint64_t)columns->queue, less_or_zero(end, head->count), end};
    head->body = columns->body;
    head->size = columns->size;
    head->body_checksum = columns->body_checksum;
    head->expires_ms = columns->expires_ms;
    head->due_ms = columns->due_ms;
    head->part_count = 1;
    head->parts[0] =
        (row_part_t){0, (uint16_t)head->count, (uint32_t)columns->mean_size, MIN(head->expires_ms, head->due_ms), 0};
    head->intact =
        columns->checksum == head_checksum(head, columns->marks) && decode_delivery_counts(columns->marks, head);
}

bool head_next(database_t *database, sqlite3_stmt *query, head_t *head)
{
    if (!database_step(database, query))
        return false;
    head_from_columns(&(head_columns_t){.queue = sqlite3_column_int64(query, 0),
                                        .last = sqlite3_column_int64(query, 1),
                                        .count = sqlite3_column_int64(query, 2),
                                        .mean_size = sqlite3_column_int64(query, 3),
                                        .body = sqlite3_column_int64(query, 4),
                                        .size = sqlite3_column_int64(query, 5),
                                        .body_checksum = sqlite3_column_int64(query, 6),
                                        .expires_ms = column_time(query, 7),
                                        .due_ms = column_time(query, 8),
                                        .checksum = sqlite3_column_int64(query, 9),
                                        .marks = column_blob(query, 10)},
                      head);
    return true;
}

static head_columns_t columns_in(database_t *database, head_t *head)
{
    head_columns_t columns = head_to_columns(head, &database->packed);
    if (database->packed.failed)
        database_fail(database, error_no_memory());
    return columns;
}

sqlite3_stmt *head_seek(database_t *database, uint64_t queue, uint64_t position)
{
    return database_query(database,
                          "SELECT " HEAD_COLUMNS " FROM heads WHERE (queue, last) >= (?, ?) ORDER BY queue, last",
                          PARAMETERS(NUMBER(queue), NUMBER(position)));
}

bool head_insert(database_t *database, head_t *head)
{
    head_columns_t columns = columns_in(database, head);
    database_run(database,
                 "INSERT OR IGNORE INTO heads (" HEAD_COLUMNS ", sparse) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                 PARAMETERS(NUMBER(head->span.queue), NUMBER(head->span.to - 1), NUMBER(head->count),
                            NUMBER(head->parts[0].mean_size), NUMBER(head->body), NUMBER(head->size),
                            NUMBER(head->body_checksum), TIME(head->expires_ms), TIME(head->due_ms),
                            NUMBER(columns.checksum), BLOB(columns.marks), NUMBER(columns.sparse)));
    database->work += (uint64_t)head->size + PIECE_OVERHEAD;
    return sqlite3_changes(database->handle) > 0;
}

void head_save_delivery_counts(database_t *database, head_t *head)
{
    int64_t old_ms = MIN(head->expires_ms, head->due_ms);
    head_columns_t columns = columns_in(database, head);
    database_run(database, "UPDATE heads SET checksum = ?, marks = ?, sparse = ? WHERE queue = ? AND last = ?",
                 PARAMETERS(NUMBER(columns.checksum), BLOB(columns.marks), NUMBER(columns.sparse),
                            NUMBER(head->span.queue), NUMBER(head->span.to - 1)));
    /* Setting these columns rewrites their indexes even if the values are the same. */
    if (MIN(head->expires_ms, head->due_ms) != old_ms)
        database_run(database, "UPDATE heads SET expires = ?, due = ? WHERE queue = ? AND last = ?",
                     PARAMETERS(TIME(head->expires_ms), TIME(head->due_ms), NUMBER(head->span.queue),
                                NUMBER(head->span.to - 1)));
    database->work += PIECE_OVERHEAD;
}

void head_delete(database_t *database, const head_t *head)
{
    database_run(database, "DELETE FROM heads WHERE queue = ? AND last = ?",
                 PARAMETERS(NUMBER(head->span.queue), NUMBER(head->span.to - 1)));
    if (head->body != 0)
        database_run(database, "DELETE FROM bodies WHERE id = ?", PARAMETERS(NUMBER(head->body)));
    /* A body's overflow pages are freed without being written. */
    database->work += (uint64_t)MIN(head->size, DATABASE_PAGE_SIZE) + PIECE_OVERHEAD;
}

bool head_scan_batches(const head_t *head, slice_t body, batch_t batches[HEAD_MAX_PARTS])
{
    if (!head->intact || checksum_bytes(0, body) != head->body_checksum)
        return false;
    scan_t scan = scan_of(body);
    for (uint32_t i = 0; i < head->part_count; i++)
        if (head->parts[i].shared_id != 0)
            batches[i] = (batch_t){0};
        else if (!batch_scan(&scan, &batches[i]) || batches[i].count != head->parts[i].count)
            return false;
    return true;
}

bool head_scan_shared_batches(const head_t *head, slice_t bodies, batch_t batches[HEAD_MAX_PARTS])
{
    scan_t scan = scan_of(bodies);
    for (uint32_t i = 0; i < head->part_count; i++)
        if (head_reference(head, i) != 0 && !scan_nil(&scan) &&
            (!batch_scan(&scan, &batches[i]) || batches[i].count != head->parts[i].count))
            return false;
    return true;
}

bool head_fetch_batches(database_t *database, const head_t *head, batch_t batches[HEAD_MAX_PARTS])
{
    if (!database_is_ok(database))
        return false;
    if (head->intact) {
        sqlite3_stmt *row = head->body == 0 ? NULL
                                            : database_query(database, "SELECT run FROM bodies WHERE id = ?",
                                                             PARAMETERS(NUMBER(head->body)));
        slice_t body = database_step(database, row) ? column_blob(row, 0) : slice_of("");
        if (head_scan_batches(head, body, batches))
            return true;
    }
    if (database_is_ok(database) || database_clear_corruption(database))
        head_report_damage(database, head->span);
    return false;
}

void head_report_damage(database_t *database, position_range_t span)
{
    head_report_damage_in(database->path, database->reporter, &database->damaged, span);
}

void head_report_damage_in(const char *place, reporter_t reporter, positions_t *reported, position_range_t span)
{
    if (positions_cover(reported, span) || !positions_add(reported, span))
        return;
    uint64_t count = span.to - span.from;
    reporter_printf(reporter,
                    "%s is damaged: %" PRIu64 " stored message%s of queue number %" PRIu64 ", from position %u:%" PRIu64
                    ", cannot be delivered",
                    place, count, count == 1 ? "" : "s", span.queue, position_level(span.from),
                    span.from & POSITION_COUNTER_MASK);
}
