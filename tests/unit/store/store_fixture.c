#include "unit/store/store_fixture.h"

#include <inttypes.h>
#include <sqlite3.h>
#include <stdlib.h>

#include "base/pack.h"
#include "store/postgresql/admin.h"
#include "store/postgresql/postgresql.h"
#include "support/postgresql.h"

enum { READ_TAG = 77, LEAST_SAMPLE_SIZE = 24 };

store_t *the_store;
buffer_t the_changes;
buffer_t the_warnings;
static buffer_t results;
static const char *conninfo;
static lease_t *lease;

static void note_warning(void *user, const char *sentence)
{
    (void)user;
    buffer_printf(&the_warnings, "%s\n", sentence);
}

static void release_lease(void *unused __attribute__((unused)))
{
    store_close(&the_store);
    lease_destroy(&lease);
}

void use_postgresql(const char *store)
{
    lease_config_t config = {.conninfo = conninfo = store,
                             .host = "h",
                             .home = "home",
                             .dispatcher = "d",
                             .membership = "",
                             .client_url = "",
                             .timeout_ms = 2 * WAIT_LIMIT_MS,
                             .may_add_host = true,
                             .wake_fd = -1};
    assert_ok(lease_new(&config, &lease));
    ck_assert_msg(lease_begin_term(lease), "%s", lease_report(lease).problem);
    test_defer(release_lease, NULL);
}

zjms_err_t check_store(store_report_t *report)
{
    return lease ? postgresql_check(&(postgresql_host_t){conninfo, "h", "."}, report) : store_check(TEST_STORE, report);
}

zjms_err_t try_open_store(const char *folder, uint64_t max_disk)
{
    buffer_printf(&the_warnings, "%s", "");
    if (!lease && test_store_is_postgresql())
        use_postgresql(test_store_new());
    store_config_t config = {.folder = folder, .max_disk = max_disk, .warn = note_warning};
    return lease ? postgresql_open(&config, lease, &the_store) : store_open(&config, &the_store);
}

void open_store(void)
{
    assert_ok(try_open_store(TEST_STORE, 0));
}

void reopen_store(void)
{
    store_close(&the_store);
    open_store();
}

void crash_store(bool open)
{
    if (!lease)
        output_of("cp -a " TEST_STORE " crashed");
    store_close(&the_store);
    if (!lease)
        output_of("rm -r " TEST_STORE " && mv crashed " TEST_STORE);
    if (open)
        open_store();
}

void tidy_store(void)
{
    store_upkeep(the_store);
    do
        store_upkeep(the_store);
    while (store_deadline(the_store) <= clock_boot_ms());
}

store_report_t *fresh_report(void)
{
    static store_report_t report;
    report = (store_report_t){.finding = note_warning};
    return &report;
}

static void add_shared_put(sample_row_t sample, batch_t batch)
{
    buffer_t places = {0};
    row_place_t last = {0};
    for (uint32_t i = 0; i < sample.copies; i++)
        row_place_pack(&places, (row_place_t){sample.queue + i, sample.position}, &last);
    batch.envelope.destination = slice_of("topic:t");
    pack_array(&the_changes, 5);
    pack_uint(&the_changes, CHANGE_PUT_SHARED);
    pack_uint(&the_changes, sample.shared_id);
    pack_uint(&the_changes, batch.messages.size / batch.count);
    batch_pack(&the_changes, &batch);
    pack_bin(&the_changes, places.data, places.size);
    buffer_free(&places);
}

static void add_put(sample_row_t sample, batch_t batch)
{
    pack_array(&the_changes, 2);
    pack_uint(&the_changes, CHANGE_PUT);
    row_pack(
        &the_changes,
        &(row_t){.queue = sample.queue, .position = sample.position, .mean_size = SAMPLE_MEAN_SIZE, .batch = batch});
}

void add_row(sample_row_t sample)
{
    uint64_t counter = sample.position & POSITION_COUNTER_MASK;
    uint32_t count = sample.count ? sample.count : 1;
    buffer_t messages = {0}, text = {0};
    for (uint32_t i = 0; i < count; i++) {
        buffer_clear(&text);
        buffer_printf(&text, "<%" PRIu64 ".%" PRIu64 ">%*s", sample.shared_id ? 0 : sample.queue, counter + i,
                      (int)sample.size + LEAST_SAMPLE_SIZE, "");
        pack_array(&messages, 2);
        pack_uint(&messages, 1);
        pack_str(&messages, (slice_t){text.data, sample.size ? sample.size : LEAST_SAMPLE_SIZE});
    }
    batch_t batch = {
        .envelope = {.destination = slice_of("queue:q"), .sequence = counter, .persistent = !sample.transient},
        .born_ms = SAMPLE_BORN_MS,
        .expires_ms = sample.expires_ms ? sample.expires_ms : NEVER,
        .due_ms = sample.due_ms ? sample.due_ms : BATCH_AT_ONCE,
        .count = count,
        .messages = buffer_slice(&messages)};
    (sample.shared_id ? add_shared_put : add_put)(sample, batch);
    buffer_free(&messages);
    buffer_free(&text);
}

static void add_span(change_t type, uint64_t queue, bool persistent, uint64_t from, uint64_t to)
{
    pack_array(&the_changes, type == CHANGE_MARK ? 6 : 5);
    pack_uint(&the_changes, type);
    pack_uint(&the_changes, queue);
    pack_bool(&the_changes, persistent);
    pack_uint(&the_changes, from);
    pack_uint(&the_changes, to);
}

void settle_span(uint64_t queue, bool persistent, uint64_t from, uint64_t to)
{
    add_span(CHANGE_SETTLE, queue, persistent, from, to);
}

void mark_span(uint64_t queue, bool persistent, uint64_t from, uint64_t to, uint32_t count)
{
    add_span(CHANGE_MARK, queue, persistent, from, to);
    pack_uint(&the_changes, count);
}

void drop_queue(uint64_t queue)
{
    pack_array(&the_changes, 2);
    pack_uint(&the_changes, CHANGE_DROP);
    pack_uint(&the_changes, queue);
}

void set_record(record_kind_t kind, const char *key, const char *value, int64_t expires_ms)
{
    pack_array(&the_changes, value ? 5 : 3);
    pack_uint(&the_changes, value ? CHANGE_SET : CHANGE_UNSET);
    pack_uint(&the_changes, kind);
    pack_bin(&the_changes, key, strlen(key));
    if (!value)
        return;
    pack_bin(&the_changes, value, strlen(value));
    if (expires_ms == NEVER)
        pack_nil(&the_changes);
    else
        pack_int(&the_changes, expires_ms);
}

void apply_changes(void)
{
    assert_ok(store_apply(the_store, buffer_slice(&the_changes)));
    buffer_clear(&the_changes);
}

void apply_then(int moment)
{
    apply_changes();
    if (moment == AFTER_UPKEEP)
        tidy_store();
    else if (moment == AFTER_CLOSE)
        reopen_store();
    else if (moment == AFTER_CRASH)
        crash_store(true);
}

static buffer_t begin_read(read_t type, size_t field_count)
{
    buffer_t read = {0};
    pack_array(&read, 2 + field_count);
    pack_uint(&read, type);
    pack_uint(&read, READ_TAG);
    return read;
}

static scan_t finish_read(read_t type, buffer_t *read)
{
    buffer_clear(&results);
    assert_ok(store_read(the_store, buffer_slice(read), &results));
    buffer_free(read);
    scan_t whole = scan_of(buffer_slice(&results)), scan = whole;
    scan_skip(&whole, 1);
    scan_array(&scan);
    ck_assert(!whole.failed && !scan_more(&whole) && scan_uint(&scan) == type && scan_uint(&scan) == READ_TAG);
    return scan;
}

scan_t read_with(read_t type, const int64_t *numbers, size_t count)
{
    buffer_t read = begin_read(type, count);
    for (size_t i = 0; i < count; i++)
        pack_int(&read, numbers[i]);
    return finish_read(type, &read);
}

/* Consecutive counters with one mark. */
typedef struct {
    uint64_t from;
    uint64_t to;
    unsigned mark;
} stretch_t;

static void describe_stretch(buffer_t *text, const char *prefix, stretch_t stretch)
{
    if (stretch.from == stretch.to)
        return;
    buffer_printf(text, "%s%s%" PRIu64, text->size ? " " : "", prefix, stretch.from);
    if (stretch.to > stretch.from + 1)
        buffer_printf(text, "-%" PRIu64, stretch.to - 1);
    if (stretch.mark)
        buffer_printf(text, ":%u", stretch.mark);
}

static void describe_row(buffer_t *text, const row_t *row, stretch_t *open)
{
    uint64_t counter = row->position & POSITION_COUNTER_MASK;
    const uint8_t *marks = (const uint8_t *)row->marks.data;
    scan_t messages = scan_of(row->batch.messages);
    for (size_t i = 0; i < row->batch.count; i++, counter++) {
        char label[64];
        snprintf(label, sizeof label, "<%" PRIu64 ".%" PRIu64 ">",
                 slice_is(row->batch.envelope.destination, "topic:t") ? 0 : row->queue, counter);
        scan_array(&messages);
        scan_uint(&messages);
        if (!slice_starts_with(scan_str(&messages), label) || row->batch.envelope.sequence + i != counter)
            ck_abort_msg("another message is in the place of %s", label);
        unsigned mark = marks ? marks[2 * i] | (unsigned)marks[2 * i + 1] << 8 : 0;
        if (mark == MARK_GONE)
            continue;
        if (counter != open->to || mark != open->mark) {
            describe_stretch(text, "", *open);
            *open = (stretch_t){counter, counter, mark};
        }
        open->to++;
    }
}

const char *describe_rows(scan_t *scan)
{
    buffer_t text = {0};
    stretch_t open = {0};
    row_t row;
    for (uint32_t rows = scan_array(scan); rows > 0 && row_scan(scan, &row); rows--)
        describe_row(&text, &row, &open);
    describe_stretch(&text, "", open);
    for (uint32_t spans = scan_more(scan) ? scan_array(scan) : 0; spans > 0; spans--) {
        scan_array(scan);
        uint64_t from = scan_uint(scan), to = scan_uint(scan);
        describe_stretch(&text, "!", (stretch_t){from & POSITION_COUNTER_MASK, to & POSITION_COUNTER_MASK, 0});
    }
    ck_assert(!scan->failed);
    const char *description = test_format("%.*s", SLICE_ARGS(buffer_slice(&text)));
    buffer_free(&text);
    return description;
}

const char *messages_in(uint64_t queue)
{
    scan_t scan = read_numbers(READ_ROWS, (int64_t)queue, 0, (int64_t)level_start(LEVEL_COUNT), INT64_MAX);
    ck_assert_uint_eq(scan_uint(&scan), level_start(LEVEL_COUNT));
    return describe_rows(&scan);
}

const char *record_value(record_kind_t kind, const char *key)
{
    buffer_t read = begin_read(READ_RECORD, 2);
    pack_uint(&read, kind);
    pack_bin(&read, key, strlen(key));
    scan_t scan = finish_read(READ_RECORD, &read);
    if (scan_nil(&scan))
        return NULL;
    slice_t value = scan_bin(&scan);
    return test_format("%.*s", SLICE_ARGS(value));
}

static zjms_err_t describe_record(void *user, record_kind_t kind, slice_t key, slice_t value)
{
    const char **text = user;
    *text = test_format("%s%s%d:%.*s=%.*s", *text, **text ? " " : "", (int)kind, SLICE_ARGS(key), SLICE_ARGS(value));
    return ZJMS_OK;
}

const char *lasting_records(void)
{
    const char *text = "";
    assert_ok(store_each_record(the_store, describe_record, (void *)&text));
    return text;
}

static void keep_totals(void *user, const totals_t *totals)
{
    totals_t *wanted = user;
    if (totals->queue == wanted->queue)
        *wanted = *totals;
}

totals_t totals_in(uint64_t queue)
{
    totals_t totals = {.queue = queue};
    assert_ok(store_each_totals(the_store, keep_totals, &totals));
    return totals;
}

int64_t number_in_postgresql(const char *query)
{
    return strtoll(output_of("psql=$(%s find)/psql; \"$psql\" -XAtq %s -c 'VACUUM FULL zjms_rows, zjms_journal, "
                             "zjms_shared_bodies' -c %s",
                             quoted(test_source_path("examples/postgresql.sh")), quoted(conninfo), quoted(query)),
                   NULL, 10);
}

uint64_t store_size_on_disk(void)
{
    if (lease)
        return (uint64_t)number_in_postgresql(
                   "SELECT pg_total_relation_size('zjms_rows') + pg_total_relation_size('zjms_journal')"
                   " + pg_total_relation_size('zjms_shared_bodies')") +
               strtoull(output_of("mkdir -p " TEST_STORE "; du -sb " TEST_STORE), NULL, 10);
    return strtoull(output_of("du -sb " TEST_STORE), NULL, 10);
}

static int64_t number_in_sqlite(const char *sql)
{
    sqlite3 *handle;
    sqlite3_stmt *query;
    ck_assert_int_eq(sqlite3_open_v2(TEST_STORE "/store.db", &handle, SQLITE_OPEN_READONLY, NULL), SQLITE_OK);
    ck_assert_int_eq(sqlite3_prepare_v2(handle, sql, -1, &query, NULL), SQLITE_OK);
    ck_assert_int_eq(sqlite3_step(query), SQLITE_ROW);
    int64_t number = sqlite3_column_int64(query, 0);
    sqlite3_finalize(query);
    sqlite3_close(handle);
    return number;
}

int64_t row_count(void)
{
    return lease ? number_in_postgresql("SELECT count(*) FROM zjms_rows")
                 : number_in_sqlite("SELECT count(*) FROM heads");
}

int64_t shared_body_count(void)
{
    if (lease)
        return number_in_postgresql("SELECT count(*) FROM zjms_shared FULL JOIN zjms_shared_bodies USING (host, id)");
    return number_in_sqlite("SELECT count(*) FROM bodies WHERE id NOT IN (SELECT body FROM heads)");
}

void flip_bit_at(const char *file, const char *text)
{
    size_t size;
    const char *path = test_format(TEST_STORE "/%s", file);
    char *bytes = test_read_file(path, &size);
    char *found = memmem(bytes, size, text, strlen(text));
    ck_assert_msg(found, "%s does not have %s", path, text);
    found[1] ^= 4;
    test_write_bytes(path, bytes, size);
}
