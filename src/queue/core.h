/*
 * The state that all parts of the engine share.
 *
 * A queue's messages are named by position (queue.h). Memory is only a cache of them (backlog.h), so all that refers
 * to messages does so by position: sets of places still to look at (walk.h), and spans that someone holds (span.h).
 * Whatever can outlive a queue or a client names it by number, and does nothing when it has gone.
 */
#ifndef QUEUE_CORE_H
#define QUEUE_CORE_H

#include "base/list.h"
#include "base/name.h"
#include "base/numbers.h"
#include "base/pack.h"
#include "queue/alarm.h"
#include "queue/engine.h"
#include "queue/memory.h"
#include "queue/muster.h"
#include "queue/ranges.h"

typedef struct connection connection_t;
typedef struct consumer consumer_t;
typedef struct host host_t;
typedef struct queue queue_t;
typedef struct record record_t;
typedef struct subscription subscription_t;
typedef struct view view_t;

/* Where an answer goes. */
typedef struct {
    uint64_t client;
    uint64_t request;
} asker_t;

/* State that is stored whole, once a batch, however often it changed. */
struct record {
    list_t link;
    void (*write)(record_t *record);
};

typedef struct {
    write_batch_t open;
    uint64_t taken;  /* the number of the last batch that the store was given */
    uint64_t synced; /* and of the last that it finished */
    size_t taken_size;
    bool is_urgent;
    int64_t opened_ms;
    list_t dirty_records;
    list_t sequels;
    uint64_t sequel_count;
    muster_t muster;
    list_t reads;
    uint64_t room;
    failure_t no_room;
    uint64_t wanted_room; /* by the last message that did not fit */
    int64_t wanted_until_ms;
} journal_t;

/* The store's delayed and expiring rows. */
typedef struct {
    alarm_t due_alarm;
    alarm_t expiry_alarm;
    bool is_reading_due;
    bool due_read_is_stale;
    bool is_reading_expired;
} schedule_t;

/* Published runs whose copies are not all made. */
typedef struct {
    list_t waiting;
    uint64_t bytes;
    uint64_t begun;       /* the number of the latest to be worked on */
    uint64_t served;      /* how many subscriptions have had that one */
    uint64_t write_batch; /* the copies of those that are finished can be seen by then */
} fanouts_t;

/* Transactions' sends that are in the store. */
typedef struct {
    zhashx_t *by_number;
    list_t committed; /* in the order of their commits */
    uint64_t uncommitted_bytes;
    uint64_t write_batch; /* the messages of those that are finished can be seen by then */
    bool is_reading;
    const struct spool *placing; /* whose row is being placed, and where that row is */
    uint64_t placing_position;
} spools_t;

struct engine {
    engine_config_t config;
    engine_driver_t driver;
    int64_t now_ms;
    int64_t wall_ms;
    uint64_t last_serial;
    alarms_t alarms;
    journal_t journal;
    schedule_t schedule;
    fanouts_t fanouts;
    spools_t spools;
    buffer_t unheard; /* takes the replies that nobody awaits */
    bool is_started;
    bool is_stopping;

    record_t record;
    uint64_t last_number;
    uint64_t counter_floor; /* rises at each start, past every position that may have been used */

    list_t queues;
    zhashx_t *queues_by_number;
    zhashx_t *queues_by_name; /* the newest of each */
    list_t awake_queues;
    uint32_t effort; /* how many more messages this round of work may look at */

    list_t cache;
    uint64_t cached_bytes;
    uint64_t transaction_bytes;
    uint64_t span_count;
    uint64_t job_count;
    uint32_t load_count;
    uint64_t load_row_bytes;
    list_t queues_to_load;
    list_t idle_groups;
    uint32_t idle_group_count;

    zhashx_t *clients;
    zhashx_t *connections;
    list_t absent_connections;
    list_t consumers;
    uint64_t consumer_count;
    list_t unbound_consumers;
    alarm_t bind_alarm;
    list_t watched_consumers;
    alarm_t watch_alarm;
    list_t room_requests;
    uint32_t room_request_count;
    alarm_t room_alarm;
    list_t arrivals; /* of large messages, which are awaited */
    bool is_arrival_refused;
    zhashx_t *tickets;

    list_t subscriptions;
    zhashx_t *subscriptions_by_name;
    zhashx_t *subscriptions_by_key; /* the first of those that have one key */
    zhashx_t *audiences;
    list_t roll_calls;
    struct {
        uint64_t replaced;
        uint64_t discarded; /* the messages that those held */
        uint64_t gaps;
    } subscription_counters;
    zhashx_t *named_transactions;
    zhashx_t *branches;

    list_t gatherings;

    standing_t standing;
    char *peers;
    list_t hosts;
    zhashx_t *owners;
};

static inline uint64_t engine_serial(engine_t *self)
{
    return ++self->last_serial;
}

/* How many there may be of each thing that clients can make: queues, consumers, browses, transactions, retries. */
static inline uint64_t engine_count_limit(const engine_t *self)
{
    return MAX(self->config.max_memory / (4 * KIB), 16 * KIB);
}

/* Whether there may be one more than `count` of `what`. */
zjms_err_t engine_check_count(const engine_t *self, uint64_t count, const char *what);
/* An id that no other engine draws. */
uid128_t engine_unique_id(engine_t *self);
/* A number that this store never uses again. */
uint64_t engine_number(engine_t *self);
/* At a start. */
void engine_raise_floor(engine_t *self);
/* A lane now reaches this position. */
void engine_note_position(engine_t *self, uint64_t position);
/* For a record with times on the boot clock. Reading gives what to add to those times now. */
void engine_pack_clocks(const engine_t *self, buffer_t *out);
int64_t engine_scan_clocks(const engine_t *self, scan_t *scan);
/* Store the engine's own record with the next batch. */
void engine_save(engine_t *self);
zjms_err_t engine_restore_own_record(engine_t *self, slice_t value);
void engine_warn(engine_t *self, const char *format, ...) __attribute__((format(printf, 2, 3)));

typedef struct {
    char text[64];
} record_key_t;

record_key_t record_key(const char *format, ...) __attribute__((format(printf, 1, 2)));

#define error_malformed() error_set(ZJMS_EPROTOCOL, "the command's fields are malformed")

#endif
