#include "store/rows.h"

#include "store/account.h"
#include "store/checksum.h"

/* `head` comes with its span, weight and marks. */
static void insert(database_t *database, head_t *head, const run_t *run)
{
    uint64_t queue = head->span.queue;
    head->count = run->count;
    account_pass(database, queue, head->span.to - 1);
    uint32_t live = head_live_count(head);
    if (live == 0)
        return;

    buffer_clear(&database->packed);
    run_pack(&database->packed, run);
    if (database->packed.failed) {
        database_fail(database, error_no_memory());
        return;
    }
    slice_t body = buffer_slice(&database->packed);
    database_run(database, "INSERT INTO bodies (run) VALUES (?)", PARAMETERS(BLOB(body)));
    bool delayed = position_lane(head->span.from) == LANE_DELAYED;
    head->body = sqlite3_last_insert_rowid(database->handle);
    head->size = (int64_t)body.size;
    head->body_checksum = checksum_bytes(0, body);
    head->expires_ms = delayed ? NEVER : run->expires_ms;
    head->due_ms = delayed ? run->due_ms : NEVER;
    if (head_insert(database, head))
        account_count(database, queue, head->span.from, live, head->weight);
    else
        database_run(database, "DELETE FROM bodies WHERE id = ?1", PARAMETERS(NUMBER(head->body)));
    if (database->packed.capacity > MIB)
        buffer_free(&database->packed);
}

void rows_put(database_t *database, const row_t *row)
{
    head_t head;
    head.span = (span_t){row->queue, row->position, row->position + row->run.count};
    head.weight = row->weight;
    const uint8_t *marks = (const uint8_t *)row->marks.data;
    for (size_t i = 0; i < row->run.count; i++)
        head.marks[i] = marks ? (uint16_t)(marks[2 * i] | marks[2 * i + 1] << 8) : 0;
    insert(database, &head, &row->run);
}

void rows_put_part(database_t *database, const head_t *head, uint32_t from, uint32_t to, const run_t *run)
{
    head_t part;
    part.span = (span_t){head->span.queue, head->span.from + from, head->span.from + to};
    part.weight = head->weight;
    memcpy(part.marks, &head->marks[from], (to - from) * sizeof *part.marks);
    insert(database, &part, run);
}

/* The first sound head that overlaps `span`. Damaged ones are passed over, and so never changed. */
static bool find_head(database_t *database, span_t span, head_t *head)
{
    bool found;
    sqlite3_stmt *query = head_seek(database, span.queue, span.from);
    while ((found = head_next(database, query, head)) && !head->sound)
        head_report_damage(database, head->span);
    sqlite3_reset(query);
    return found && head->span.queue == span.queue && head->span.from < span.to && head->span.to > span.from;
}

static void mark_row(database_t *database, head_t *head, span_t span, uint16_t mark)
{
    uint64_t end = MIN(span.to, head->span.to) - head->span.from;
    int64_t raised = 0;
    for (uint64_t i = less_or_zero(span.from, head->span.from); i < end; i++)
        if (head->marks[i] < mark) {
            head->marks[i] = mark;
            raised++;
        }
    if (raised == 0)
        return;
    if (mark == MARK_GONE)
        account_count(database, span.queue, head->span.from, -raised, head->weight);
    if (head_live_count(head) == 0)
        head_delete(database, head);
    else
        head_save_marks(database, head);
}

void rows_mark(database_t *database, span_t *span, uint16_t mark, uint64_t most_work)
{
    head_t head;
    do {
        if (!find_head(database, *span, &head)) {
            span->from = span->to;
            return;
        }
        if (!positions_overlap(&database->damaged, head.span))
            mark_row(database, &head, *span, mark);
        span->from = MIN(head.span.to, span->to);
    } while (span->from < span->to && database_work(database) < most_work);
}

/* False if its run is damaged or its items cannot be told apart. */
static bool split_row(database_t *database, const head_t *head, buffer_t *copy)
{
    run_t whole;
    if (!head_fetch_run(database, head, &whole))
        return false;
    buffer_clear(copy);
    run_pack(copy, &whole);
    database_rest(database);
    scan_t packed = scan_of(buffer_slice(copy));
    if (copy->failed || !run_scan(&packed, &whole))
        return false;
    scan_t items = scan_of(whole.items);
    scan_skip(&items, whole.count);
    if (items.failed || scan_more(&items))
        return false;

    head_delete(database, head);
    account_count(database, head->span.queue, head->span.from, -(int64_t)head_live_count(head), head->weight);
    items = scan_of(whole.items);
    for (uint32_t from = 0, to = 0; from < head->count; from = to) {
        bool gone = head->marks[from] == MARK_GONE;
        while (to < head->count && (head->marks[to] == MARK_GONE) == gone)
            to++;
        run_t part = whole;
        part.envelope.sequence += from;
        part.count = to - from;
        part.items = scan_skip(&items, part.count);
        if (!gone)
            rows_put_part(database, head, from, to, &part);
    }
    return true;
}

bool rows_split_sparse(database_t *database, uint64_t most_work)
{
    head_t head;
    buffer_t copy = {0};
    bool more = true;
    while (more && database_work(database) < most_work) {
        sqlite3_stmt *query = database_query(
            database, "SELECT " HEAD_COLUMNS " FROM heads INDEXED BY heads_sparse WHERE sparse LIMIT 1", NO_PARAMETERS);
        more = head_next(database, query, &head);
        sqlite3_reset(query);
        if (more && !split_row(database, &head, &copy)) {
            database_run(database, "UPDATE heads SET sparse = 0 WHERE queue = ? AND last = ?",
                         PARAMETERS(NUMBER(head.span.queue), NUMBER(head.span.to - 1)));
            more = sqlite3_changes(database->handle) > 0;
        }
    }
    buffer_free(&copy);
    return more;
}

bool rows_delete_dropped(database_t *database, uint64_t most_work)
{
    head_t head;
    while (database_work(database) < most_work) {
        account_save(database);
        int64_t queue = database_number(database, "SELECT id FROM queues WHERE dropped LIMIT 1", NO_PARAMETERS);
        if (queue == NEVER || !account_of(database, (uint64_t)queue)->dropped)
            return false;
        span_t all = {(uint64_t)queue, 0, lane_start(LANE_COUNT)};
        while (find_head(database, all, &head)) {
            head_delete(database, &head);
            if (database_work(database) >= most_work)
                return true;
        }
        account_delete(database, all.queue);
    }
    return true;
}
