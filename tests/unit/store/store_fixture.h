/* A store in the test's scratch directory, driven as the engine drives it. Every call fails the test on an error. */
#ifndef UNIT_STORE_STORE_FIXTURE_H
#define UNIT_STORE_STORE_FIXTURE_H

#include "store/admin.h"
#include "support/test.h"

#define TEST_STORE "store"

/* Each message is a text of `size` bytes that starts with "<queue.counter>". Zeros mean the plainest row. */
typedef struct {
    uint64_t queue;
    uint64_t position;
    uint32_t count;
    uint32_t size;
    bool transient;
    int64_t expires_ms;
    int64_t due_ms;
    /* With an id, `copies` queues from `queue` on refer to one shared body, whose texts name queue 0. */
    uint64_t shared_id;
    uint32_t copies;
} sample_row_t;

/* Runs of this size do not share a row of the database. */
enum { LONE_SIZE = BATCH_TARGET_SIZE * 5 / 8 };
enum { SAMPLE_MEAN_SIZE = 10, SAMPLE_BORN_MS = 1234 };

extern store_t *the_store;
extern buffer_t the_changes;
/* All that the store, or an administrator's call, has warned of. */
extern buffer_t the_warnings;

/* From now on the store is the host "h" of this database, as it is by itself with TEST_STORE=postgresql. */
void use_postgresql(const char *store);
zjms_err_t try_open_store(const char *folder, uint64_t max_disk);
void open_store(void);
void reopen_store(void);
/* Go on from the files as they are now, as after a kill. With `open` false the store stays closed. */
void crash_store(bool open);
/* Run upkeep until the store has done all that a quiet spell would let it. */
void tidy_store(void);
store_report_t *fresh_report(void);
zjms_err_t check_store(store_report_t *report);

/* These add to the batch that apply_changes applies. */
#define put_row(...) add_row((sample_row_t){__VA_ARGS__})
void add_row(sample_row_t sample);
void settle_span(uint64_t queue, bool persistent, uint64_t from, uint64_t to);
void mark_span(uint64_t queue, bool persistent, uint64_t from, uint64_t to, uint32_t count);
void drop_queue(uint64_t queue);
/* A NULL value unsets it. */
void set_record(record_kind_t kind, const char *key, const char *value, int64_t expires_ms);
void apply_changes(void);
enum { AT_ONCE, AFTER_UPKEEP, AFTER_CLOSE, AFTER_CRASH, MOMENTS, LIVE_MOMENTS = AFTER_CLOSE };
/* Apply them, and go on to one of those moments. */
void apply_then(int moment);

/* Make a read of numbers, and give its results, which last until the next read. */
#define read_numbers(type, ...) \
    read_with(type, (const int64_t[]){__VA_ARGS__}, COUNT_OF(((const int64_t[]){__VA_ARGS__})))
scan_t read_with(read_t type, const int64_t *numbers, size_t count);
/* Check each row's messages, and list the live ones by counter: "0-4 7:2 !10-19" has a mark of 2, then damage. */
const char *describe_rows(scan_t *scan);
const char *messages_in(uint64_t queue);
/* NULL if there is none. */
const char *record_value(record_kind_t kind, const char *key);
/* As "kind:key=value", with spaces between. */
const char *lasting_records(void);
totals_t totals_in(uint64_t queue);

/* The answer to a query on the store's database, after a vacuum. */
int64_t number_in_postgresql(const char *query);
/* Wait for this to fall: PostgreSQL keeps deleted rows while any older transaction is open, even another test's. */
uint64_t store_size_on_disk(void);
/* How many are in the tables, which tidy_store brings up to date. */
int64_t row_count(void);
int64_t shared_body_count(void);
/* Flip a bit in the first place where a file of the store has this text. */
void flip_bit_at(const char *file, const char *text);

#endif
