/* Marks are stored as stretches of equal ones, each a little-endian uint16_t length and mark. */
#include "store/head.h"

#include <endian.h>
#include <inttypes.h>

#include "store/checksum.h"

enum {
    PIECE_OVERHEAD = 160, /* roughly what a row costs beside its items */
    LEAST_SPARSE_SIZE = 1024,
};

typedef struct {
    uint16_t length;
    uint16_t mark;
} stretch_t;

static slice_t encode_marks(const head_t *head, stretch_t stretches[RUN_MAX_COUNT])
{
    size_t count = 0;
    for (uint32_t from = 0, to = 0; from < head->count; from = to) {
        while (to < head->count && head->marks[to] == head->marks[from])
            to++;
        stretches[count++] = (stretch_t){htole16((uint16_t)(to - from)), htole16(head->marks[from])};
    }
    return (slice_t){(const char *)stretches, count * sizeof *stretches};
}

static bool decode_marks(slice_t encoded, head_t *head)
{
    uint32_t count = 0;
    for (size_t at = 0; at + sizeof(stretch_t) <= encoded.size; at += sizeof(stretch_t)) {
        stretch_t stretch;
        memcpy(&stretch, encoded.data + at, sizeof stretch);
        uint32_t end = count + le16toh(stretch.length);
        if (end > head->count)
            return false;
        while (count < end)
            head->marks[count++] = le16toh(stretch.mark);
    }
    return count == head->count;
}

static uint32_t head_checksum(const head_t *head, slice_t marks)
{
    const int64_t numbers[] = {
        (int64_t)head->span.queue, (int64_t)head->span.to, head->count, head->weight, head->body, head->size,
        head->body_checksum,       head->expires_ms,       head->due_ms};
    return checksum_bytes(checksum_numbers(0, numbers, COUNT_OF(numbers)), marks);
}

uint32_t head_live_count(const head_t *head)
{
    uint32_t live = 0;
    for (uint32_t i = 0; i < head->count; i++)
        live += head->marks[i] != MARK_GONE;
    return live;
}

/* Whether splitting the row into its live stretches would at least halve it. */
static bool is_sparse(const head_t *head)
{
    if (head->size < LEAST_SPARSE_SIZE || head->count == 0)
        return false;
    int64_t pieces = 0;
    for (uint32_t i = 0; i < head->count; i++)
        pieces += head->marks[i] != MARK_GONE && (i == 0 || head->marks[i - 1] == MARK_GONE);
    return head->size * head_live_count(head) / head->count + pieces * PIECE_OVERHEAD <= head->size / 2;
}

bool head_next(database_t *database, sqlite3_stmt *query, head_t *head)
{
    if (!database_step(database, query))
        return false;
    uint64_t end = (uint64_t)sqlite3_column_int64(query, 1) + 1;
    int64_t count = sqlite3_column_int64(query, 2);
    head->count = count >= 1 && count <= RUN_MAX_COUNT ? (uint32_t)count : 1;
    head->span = (span_t){(uint64_t)sqlite3_column_int64(query, 0), less_or_zero(end, head->count), end};
    head->weight = (uint32_t)sqlite3_column_int64(query, 3);
    head->body = sqlite3_column_int64(query, 4);
    head->size = sqlite3_column_int64(query, 5);
    head->body_checksum = sqlite3_column_int64(query, 6);
    head->expires_ms = column_time(query, 7);
    head->due_ms = column_time(query, 8);
    slice_t marks = column_blob(query, 10);
    head->sound = sqlite3_column_int64(query, 9) == head_checksum(head, marks) && decode_marks(marks, head);
    return true;
}

sqlite3_stmt *head_seek(database_t *database, uint64_t queue, uint64_t position)
{
    return database_query(database,
                          "SELECT " HEAD_COLUMNS " FROM heads WHERE (queue, last) >= (?, ?) ORDER BY queue, last",
                          PARAMETERS(NUMBER(queue), NUMBER(position)));
}

bool head_insert(database_t *database, const head_t *head)
{
    stretch_t stretches[RUN_MAX_COUNT];
    slice_t marks = encode_marks(head, stretches);
    uint32_t checksum = head_checksum(head, marks);
    bool sparse = is_sparse(head);
    database_run(database,
                 "INSERT OR IGNORE INTO heads (" HEAD_COLUMNS ", sparse) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                 PARAMETERS(NUMBER(head->span.queue), NUMBER(head->span.to - 1), NUMBER(head->count),
                            NUMBER(head->weight), NUMBER(head->body), NUMBER(head->size), NUMBER(head->body_checksum),
                            TIME(head->expires_ms), TIME(head->due_ms), NUMBER(checksum), BLOB(marks), NUMBER(sparse)));
    database->work += (uint64_t)head->size + PIECE_OVERHEAD;
    return sqlite3_changes(database->handle) > 0;
}

void head_save_marks(database_t *database, const head_t *head)
{
    stretch_t stretches[RUN_MAX_COUNT];
    slice_t marks = encode_marks(head, stretches);
    uint32_t checksum = head_checksum(head, marks);
    bool sparse = is_sparse(head);
    database_run(
        database, "UPDATE heads SET checksum = ?, marks = ?, sparse = ? WHERE queue = ? AND last = ?",
        PARAMETERS(NUMBER(checksum), BLOB(marks), NUMBER(sparse), NUMBER(head->span.queue), NUMBER(head->span.to - 1)));
    database->work += PIECE_OVERHEAD;
}

void head_delete(database_t *database, const head_t *head)
{
    database_run(database, "DELETE FROM heads WHERE queue = ? AND last = ?",
                 PARAMETERS(NUMBER(head->span.queue), NUMBER(head->span.to - 1)));
    database_run(database, "DELETE FROM bodies WHERE id = ?", PARAMETERS(NUMBER(head->body)));
    /* A body's overflow pages are freed without being written. */
    database->work += (uint64_t)MIN(head->size, DATABASE_PAGE_SIZE) + PIECE_OVERHEAD;
}

bool head_fetch_run(database_t *database, const head_t *head, run_t *run)
{
    if (!database_is_ok(database))
        return false;
    if (head->sound) {
        sqlite3_stmt *row =
            database_query(database, "SELECT run FROM bodies WHERE id = ?", PARAMETERS(NUMBER(head->body)));
        slice_t body = database_step(database, row) ? column_blob(row, 0) : slice_of("");
        scan_t scan = scan_of(body);
        if (checksum_bytes(0, body) == head->body_checksum && run_scan(&scan, run) && run->count == head->count)
            return true;
    }
    if (database_is_ok(database) || database_forgive_damage(database))
        head_report_damage(database, head->span);
    return false;
}

void head_report_damage(database_t *database, span_t span)
{
    if (positions_cover(&database->damaged, span) || !positions_add(&database->damaged, span))
        return;
    uint64_t count = span.to - span.from;
    listener_tell(database->listener,
                  "%s is damaged: %" PRIu64 " stored message%s of queue number %" PRIu64 ", from position %u:%" PRIu64
                  ", cannot be delivered",
                  database->path, count, count == 1 ? "" : "s", span.queue, position_lane(span.from),
                  span.from & POSITION_COUNTER_MASK);
}
