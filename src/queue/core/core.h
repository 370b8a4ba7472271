/*
 * The state that all parts of the engine share.
 *
 * A message is identified by its position in its queue (backlog/queue.h). Memory is only a cache of the messages
 * (backlog/backlog.h), so everything refers to them by position and never by pointer. That includes the sets of
 * positions still to be scanned (backlog/queue_scan.h) and the ranges that are held (delivery/delivery_range.h).
 * Anything that can outlive a queue or a client refers to it by number, and does nothing if it has gone.
 */
#ifndef QUEUE_CORE_CORE_H
#define QUEUE_CORE_CORE_H

#include "base/list.h"
#include "base/name.h"
#include "base/numbers.h"
#include "base/pack.h"
#include "queue/engine.h"
#include "queue/util/commit_delay.h"
#include "queue/util/memory.h"
#include "queue/util/ranges.h"
#include "queue/util/timer.h"

typedef struct connection connection_t;
typedef struct consumer consumer_t;
typedef struct host host_t;
typedef struct queue queue_t;
typedef struct record engine_record_t;
typedef struct subscription subscription_t;
typedef struct cursor selector_cursor_t;

/* This says where a reply goes. */
typedef struct {
    uint64_t client;
    uint64_t request;
} reply_address_t;

/* A record is state that is stored whole. It is written once per write batch, however often it changed. */
struct record {
    list_t link;
    void (*write)(engine_record_t *record);
};

typedef struct {
    write_batch_t open;
    uint64_t submitted; /* This is the number of the last write batch given to the store. */
    uint64_t synced;    /* This is the number of the last write batch that the store finished. */
    size_t submitted_size;
    size_t open_weight; /* The open write batch counts as this much more than its size. */
    bool is_urgent;
    int64_t opened_ms;
    list_t dirty_records;
    list_t callbacks;
    uint64_t callback_count;
    commit_delay_t commit_delay;
    list_t reads;
    uint64_t free_space;
    uint64_t returning_space; /* what the store holds only until it has finished its writes */
    failure_t no_space;
} write_state_t;

struct engine {
    engine_config_t config;
    engine_driver_t driver;
    int64_t now_ms;
    int64_t wall_ms;
    uint64_t last_serial;
    timers_t timers;
    write_state_t writes;
    buffer_t discarded_replies; /* Replies that nobody is waiting for are packed here. */
    bool is_started;
    bool is_stopping;

    engine_record_t record;
    uint64_t last_number;
    uint64_t position_base; /* Each start raises this past every position that may have been used. */

    struct {
        uint64_t begun;  /* This is the number of the latest fan-out that was begun. */
        uint64_t served; /* This many subscriptions have had their copy of it. */
    } fanout_progress;

    /* How many more messages this round of work, or the commands before the next, may look at. */
    uint32_t work_budget;
    zhashx_t *clients;
    zhashx_t *tickets;
    uint64_t key_bytes; /* This is the memory of the last values, and of the indexes of queues with keys. */

    /* Each later folder defines its own state in its state.h, and only that folder writes it. */
    struct backlog_state *backlog;
    struct delivery_state *delivery;
    struct hosts_state *hosts;
    struct binding_state *binding;
    struct values_state *values;
    struct ingest_state *ingest;
    struct admin_state *admin;
};

/* A callback's arguments are a struct, which is copied when the callback is registered. */
#define ARGS(type, ...) ((slice_t){(const char *)&(type){__VA_ARGS__}, sizeof(type)})
#define NO_ARGS ((slice_t){0})
#define ARGS_AS(type, args) (*(const type *)(const void *)(args).data)
/* This gives the bytes that were appended after the struct. */
#define ARGS_TAIL(type, args) ((slice_t){(args).data + sizeof(type), (args).size - sizeof(type)})

static inline void args_copy(buffer_t *copy, slice_t args)
{
    if (args.size > 0)
        buffer_append(copy, args.data, args.size);
    if (copy->failed)
        abort();
}

static inline void engine_spend_work_budget(engine_t *self, uint64_t messages)
{
    self->work_budget = (uint32_t)less_or_zero(self->work_budget, messages);
}

static inline uint64_t engine_serial(engine_t *self)
{
    return ++self->last_serial;
}

/*
 * Return the limit on each kind of thing that clients can create: queues, consumers, browses, transactions and
 * redelivery delays.
 */
static inline uint64_t engine_count_limit(const engine_t *self)
{
    return MAX(self->config.max_memory / (4 * KIB), 16 * KIB);
}

/* Return whether `key_bytes` may grow by this much. */
static inline bool engine_keys_fit(const engine_t *self, uint64_t growth)
{
    return self->key_bytes + growth <= self->config.max_memory / 2;
}

/* Fail with ZJMS_ERESOURCE if `count` has reached that limit. `what` names the things in the error. */
zjms_err_t engine_check_count(const engine_t *self, uint64_t count, const char *what);
/* Return an id that no other engine will generate. */
uid128_t engine_unique_id(engine_t *self);
/* Return a number that this store will never use again. */
uint64_t engine_number(engine_t *self);
/* At start-up, skip past every position that may have been used before. */
void engine_raise_position_base(engine_t *self);
/* Note that the store uses this number, so that engine_number does not return it. */
void engine_note_number(engine_t *self, uint64_t number);
/* Note that one more subscription has had its copy of the fan-out with this number. */
void engine_note_fanout_step(engine_t *self, uint64_t number);
/* Note that a priority level has reached this position. */
void engine_note_position(engine_t *self, uint64_t position);
/*
 * A record that contains boot-clock times also stores both clocks. Scanning them returns the offset that converts those
 * times to the present boot clock.
 */
void engine_pack_clocks(const engine_t *self, buffer_t *out);
int64_t engine_scan_clocks(const engine_t *self, scan_t *scan);
/* Store the engine's own record with the next write batch. */
void engine_save(engine_t *self);
zjms_err_t engine_restore_own_record(engine_t *self, slice_t value);
void engine_warn(engine_t *self, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Log a drop or an administrator's change. The caller bounds the rate. */
void engine_log(engine_t *self, bool is_warning, const char *format, ...) __attribute__((format(printf, 3, 4)));

typedef struct {
    char text[64];
} record_key_t;

record_key_t record_key(const char *format, ...) __attribute__((format(printf, 1, 2)));

#define error_malformed() error_set(ZJMS_EPROTOCOL, "the command's fields are malformed")

#endif
